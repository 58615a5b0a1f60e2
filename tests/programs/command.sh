#!/usr/bin/env bash
# The `plait` command.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
plait=$1 version=$2 cmake=$3

# Checks the JSON in $out with CMake's parser, and leaves the selectors that it lists in $out.
expect_valid_report() {
    echo "$out" >report.json
    expect_status 0 "$cmake" -DREPORT=report.json -P "$here/device_report.cmake"
}

expect_status 0 "$plait" --version
expect_equal "$out" "plait $version"
expect_status 0 "$plait" --help
expect_match "$out" "^Usage: plait devices"

expect_status 2 "$plait"
expect_match "$err" "^Usage:"
expect_status 2 "$plait" frobnicate
expect_match "$err" "unknown command 'frobnicate'"
expect_status 2 "$plait" devices --jsno
expect_match "$err" "'--jsno'"
expect_equal "$out" ""
expect_status 2 "$plait" check cpu
expect_match "$err" "'cpu'"
expect_status 2 "$plait" check --device
expect_match "$err" "selector must follow"
expect_status 2 "$plait" check --device cpu --device cpu
expect_match "$err" "only one"
expect_status 1 "$plait" check --device abacus
expect_match "$err" "abacus"

expect_status 0 "$plait" devices
text=$out
expect_match "$text" "^cpu"
expect_match "$text" "^  memory +[0-9.]+ [MG]iB"
expect_match "$text" "^  features .*f64"

expect_status 0 "$plait" devices --json
expect_valid_report
expect_match "$out" "^-- cpu"
while read -r _ selector; do expect_match "$text" "^$selector "; done <<<"$out"

# With every GPU hidden it still runs, and says why each back end is absent.
no_gpu=(env CUDA_VISIBLE_DEVICES= VK_ICD_FILENAMES="$scratch/none" VK_DRIVER_FILES="$scratch/none"
    OCL_ICD_VENDORS="$scratch/none" OCL_ICD_FILENAMES= PLAIT_WGPU_LIBRARY="$scratch/none")
expect_status 0 "${no_gpu[@]}" "$plait" devices
for backend in cuda vulkan opencl webgpu; do
    entry=$(grep -A2 -E "^$backend +absent" <<<"$out") || fail "$backend is not shown as absent"
    expect_match "$entry" "^  reason +[^ ]"
    expect_match "$entry" "^  remedy +[^ ]"
done
expect_status 0 "${no_gpu[@]}" "$plait" devices --json
expect_valid_report
expect_equal "$(grep -vc "^-- cpu" <<<"$out")" 0

if [[ -w /dev/full ]]; then
    # shellcheck disable=SC2016
    expect_status 1 sh -c '"$0" --version >/dev/full' "$plait"
    expect_match "$err" "cannot write"
fi
