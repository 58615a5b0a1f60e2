#!/usr/bin/env bash
# plait.mpi on two ranks, of which one then raises an exception.
# shellcheck source=tests/mpi/launcher.sh
source "$(dirname "$0")/launcher.sh"
export PYTHONPATH=${2%/plait/*} PYTHONDONTWRITEBYTECODE=1
rank=("$3" "$here/../mpi/python_ranks.py")

expect_status 0 "${mpirun[@]}" -n 2 "${rank[@]}"
expect_equal "$(grep -o 'done' <<<"$out" | wc -l)" 2
# shellcheck disable=SC2016
expect_job_failure "${mpirun[@]}" -n 1 "${rank[@]}" raise : \
    -n 1 bash -c '"$@"; sleep 60' - "${rank[@]}" raise
expect_match "$out" "told: True"
