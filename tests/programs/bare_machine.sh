#!/usr/bin/env bash
# The same binaries start where no GPU library can be loaded, say why, and run on the CPU.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
bare=(env LD_AUDIT="$1") plait=$2 hello=$3
getconf GNU_LIBC_VERSION || skip "hiding libraries needs glibc's loader"

expect_status 0 "${bare[@]}" "$hello"
expect_hello_output

expect_status 0 "${bare[@]}" "$plait" check
expect_equal "$err" ""
expect_match "$out" "^cpu"
expect_equal "$(grep -cE "^  matmul +ok" <<<"$out")" 1
for backend in cuda vulkan opencl webgpu; do expect_match "$out" "^$backend +absent"; done
expect_match "$out" "^  reason +no Vulkan 1.1 loader"

expect_status 1 "${bare[@]}" "$plait" check --device vulkan
expect_match "$err" "no Vulkan 1.1 loader"
