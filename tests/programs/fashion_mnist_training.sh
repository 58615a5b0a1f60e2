#!/usr/bin/env bash
# The example reaches 0.86 on the real data set, and on a real GPU its CNN reaches 0.90. Where that
# would take minutes, the sampled suite trains on a slice instead, and compares with the CPU.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
example=$1 plait=$2 backend=$3

# train DEVICE ARGUMENT...: leaves the results in $loss and $accuracy.
train() {
    expect_status 0 "$example" --device "$@"
    expect_match "$out" "^device $1"
    expect_match "${out##*$'\n'}" "^test accuracy 0\.[0-9]{4}$"
    accuracy=${out##* }
    loss=$(awk '/^epoch/ { loss = $4 } END { print loss }' <<<"$out")
}

find_device "$plait" "$backend"
compgen -G "$data/train-images*" >/dev/null ||
    skip_unless_required "$backend" "$data has no data set"

is_slow=${PLAIT_TEST_SLOW_BUILD:-}
[[ $backend == cpu ]] || is_real_gpu || is_slow=1

if [[ -z $is_slow || ${PLAIT_TEST_FULL:-0} != 0 ]]; then
    train "$device"
    expect_match "$out" "^epoch 5/5 "
    expect_true "$accuracy >= 0.86"
    if [[ -z $is_slow && $backend != cpu ]]; then
        train "$device" --model cnn
        expect_true "$accuracy >= 0.90"
    fi
elif [[ $backend == opencl || $backend == webgpu ]]; then
    skip "a software driver runs this only in a full run"
else
    copy_slice train 1024
    copy_slice t10k 500
    train cpu --epochs 2 --data .
    cpu_loss=$loss cpu_accuracy=$accuracy
    train "$device" --epochs 2 --data .
    expect_true "($loss - $cpu_loss) ^ 2 < 0.002 ^ 2"
    expect_true "($accuracy - $cpu_accuracy) ^ 2 < 0.01 ^ 2 && $accuracy > 0.5"
fi
