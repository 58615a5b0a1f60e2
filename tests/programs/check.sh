#!/usr/bin/env bash
# `plait check` passes on one back end, and its report is whole.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
plait=$1 backend=$2

find_device "$plait" "$backend"
expect_status 0 "$plait" check --device "$device"
expect_match "$out" "^plait [0-9.]+ for "
expect_match "$out" "^$device"
expect_equal "$(grep -c "^  features" <<<"$out")" 1
for feature in "${check_features[@]}"; do expect_match "$out" "^  $feature +ok"; done
expect_match "$out" "^All checks passed\.$"
