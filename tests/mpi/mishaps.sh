#!/usr/bin/env bash
# A job whose rank leaves early or is stuck ends with an error that says so.
# shellcheck source=tests/mpi/launcher.sh
source "$(dirname "$0")/launcher.sh"
program=$2

expect_status 0 "${mpirun[@]}" -n 2 "$program" none
expect_equal "$err" ""
expect_job_failure "${mpirun[@]}" -n 2 "$program" stuck
expect_match "$out" "did not answer within the timeout of 1 s"
# The leaver lingers, since mpirun would otherwise end the other before it has printed.
expect_job_failure "${mpirun[@]}" -n 1 "$program" exit : -n 1 bash -c "'$program' exit; sleep 60"
expect_match "$out" "rank 1 has left"
