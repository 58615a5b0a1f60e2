#!/usr/bin/env bash
# `plait check` notices one wrong element in any of its results, and names the feature.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
spoilt=$1

expect_status 0 "$spoilt" check --device cpu
reads=$(grep -c "^read" <<<"$err")
named=
for ((read = 1; read <= reads; read++)); do
    expect_status 1 env SPOILT_READ=$read "$spoilt" check --device cpu
    feature=$(sed -n 's/^plait: \(.*\) failed on cpu.*/\1/p' <<<"$err")
    expect_match "$out" "^  $feature +FAILED: .*: element [0-9]+ of [0-9]+ is .*, not "
    expect_match "$out" "^1 check FAILED\.$"
    named+=$feature$'\n'
done
expect_equal "$(printf %s "$named" | uniq)" "$(printf '%s\n' "${check_features[@]}")"
