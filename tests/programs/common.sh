#!/usr/bin/env bash
# What the script tests share. Each runs in a scratch folder of its own.
set -euo pipefail

# shellcheck disable=SC2034
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PLAIT_DEVICE
export LC_ALL=C PLAIT_CACHE_DIR=$scratch/cache

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# skip_unless_required BACKEND REASON
skip_unless_required() {
    [[ ,${PLAIT_TEST_REQUIRE:-}, != *,"$1",* ]] || fail "$1 is required, but $2"
    skip "$2"
}

# find_device PLAIT BACKEND: leaves in $device the back end, or its first entry in
# PLAIT_TEST_DEVICES if that is set, and in $out the list of devices.
find_device() {
    # shellcheck disable=SC2034
    device=$(tr , '\n' <<<"${PLAIT_TEST_DEVICES:-$2}" | grep -m 1 "^$2") ||
        skip "PLAIT_TEST_DEVICES leaves out $2"
    expect_status 0 "$1" devices
    if grep -qE "^$2 +absent" <<<"$out"; then skip_unless_required "$2" "it is absent"; fi
}

# Of the device that find_device has just found.
is_real_gpu() { grep -A1 "^$device" <<<"$out" | grep -E "(discrete|integrated)-gpu"; }

# expect_status STATUS COMMAND...: runs it, and leaves what it printed in $out and $err.
expect_status() {
    local status=0
    echo "\$ ${*:2}"
    err=$("${@:2}" 2>&1 >"$scratch/stdout") || status=$?
    out=$(<"$scratch/stdout")
    printf '%s\n' "$out" "$err"
    [[ $status -eq $1 ]] || fail "the exit status is $status, not $1"
}

# expect_match TEXT PATTERN: some line of the text must match the extended regular expression.
expect_match() {
    grep -qE -- "$2" <<<"$1" || fail "nothing matches '$2' in: $1"
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', not '$2'"
}

# expect_true CONDITION: for arithmetic with fractions.
expect_true() {
    awk "BEGIN { exit !($1) }" || fail "not true: $1"
}

# idx_header RANK SIZE...: the start of an IDX file of bytes.
idx_header() {
    local word shift
    for word in $((0x800 + $1)) "${@:2}"; do
        for shift in 24 16 8 0; do printf '%b' "\\x$(printf %02x $((word >> shift & 255)))"; done
    done
}

data=${FASHION_MNIST_DIR:-/usr/share/datasets/fashion-mnist}

# copy_slice PART COUNT: the first images of Fashion-MNIST.
copy_slice() {
    local images=$1-images-idx3-ubyte labels=$1-labels-idx1-ubyte
    gzip -dcf "$data/$images"* >whole
    { idx_header 3 "$2" 28 28 && head -c $((16 + $2 * 784)) whole | tail -c +17; } >"$images"
    gzip -dcf "$data/$labels"* >whole
    { idx_header 1 "$2" && head -c $((8 + $2)) whole | tail -c +9; } >"$labels"
}

# What examples/hello.c prints: the sums of x tanh(x) over 1, 2, 3 and over 4, 5, 6.
expect_hello_output() {
    local first second
    read -r first second <<<"$out"
    expect_true "(${first:-0} - 5.674814) ^ 2 < 1e-9 && (${second:-0} - 14.996790) ^ 2 < 1e-8"
}

# The lines of `plait check`.
# shellcheck disable=SC2034
check_features=("elementwise maths" NaN "64-bit integers" "narrow types" "f16 rounding" f64
    "random bits" reductions rows transpose matmul gather/scatter gradients replay)
