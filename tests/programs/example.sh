#!/usr/bin/env bash
# An example prints what references.c does for it, and reports a missing device.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
example=$1 references=$2 plait=$3 backend=$4
name=$(basename "$example")

find_device "$plait" "$backend"
if [[ $backend.$name == opencl.classifier && ${PLAIT_TEST_FULL:-0} == 0 ]] && ! is_real_gpu; then
    skip "PoCL builds its kernels slowly, and so runs this only in a full run"
fi
expect_status 0 "$references" "$name"
read -ra expected <<<"${out//$'\n'/ }"
expect_status 0 "$example" --device "$device"
read -ra words <<<"${out//$'\n'/ }"

expect_equal ${#words[@]} ${#expected[@]}
for i in "${!expected[@]}"; do
    if [[ ${expected[i]} == *.* ]]; then
        expect_match "${words[i]}" '^-?[0-9]+[.][0-9]+$'
        expect_true "(${words[i]} - (${expected[i]})) ^ 2 < 1e-5 ^ 2"
    else
        expect_equal "${words[i]}" "${expected[i]}"
    fi
done

expect_status 2 "$example" --devise cpu
expect_status 1 "$example" --device abacus
expect_equal "$out" ""
expect_match "$err" "^$name: .*abacus"
