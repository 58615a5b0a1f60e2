#!/usr/bin/env bash
# The smallest example gives the right answer, and reports a missing device at its one check.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
hello=$1

expect_status 0 "$hello"
expect_hello_output

expect_status 0 env PLAIT_DEVICE=cpu "$hello"
expect_hello_output

expect_status 1 env PLAIT_DEVICE=abacus "$hello"
expect_equal "$out" ""
expect_match "$err" "abacus"
