#!/usr/bin/env bash
# The example's arguments, files and progress bar, on a small made-up data set.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
example=$1
train=("$example" --device cpu --epochs 2 --data data)
images=data/train-images-idx3-ubyte
labels=data/train-labels-idx1-ubyte

zeros() { head -c "$1" /dev/zero; }

# make_data COUNT: blank images, all of class 0.
make_data() {
    rm -rf data
    mkdir data
    for part in train t10k; do
        { idx_header 3 "$1" 28 28 && zeros $(($1 * 784)); } >data/$part-images-idx3-ubyte
        { idx_header 1 "$1" && zeros "$1"; } >data/$part-labels-idx1-ubyte
    done
}

# The files as they are must be refused with this cause and the remedy. Then makes them good again.
expect_refusal() {
    expect_status 1 "${train[@]}"
    expect_match "$err" "$1"
    expect_match "$err" "apt-get install .*dataset-fashion-mnist"
    make_data 2100
}

expect_status 0 "$example" --help
expect_match "$out" "^Usage: fashion_mnist"
for arguments in "--epochs" "--epochs 0" "--epochs -1" "--epochs 2x" "--model tree" "--fast" \
    "--epochs 99999999999999999999" "--precision f8" "--stop-after 0"; do
    # shellcheck disable=SC2086
    expect_status 2 "$example" $arguments
    expect_match "$err" "^error: .*'${arguments##* }'"
done

make_data 2100
expect_status 1 "$example" --device abacus --data data
expect_match "$err" "^error: .*abacus"

expect_status 0 "${train[@]}"
expect_match "$out" "^device cpu"
expect_match "$out" "^epoch 2/2  loss [0-9.]+  [0-9.]+ s$"
expect_equal "${out##*$'\n'}" "test accuracy 1.0000"
expect_equal "$err" ""
plain_losses=$(grep -oE "loss [0-9.]+" <<<"$out")

expect_status 0 "${train[@]}" --save unbroken
expect_status 0 "${train[@]}" --stop-after 1 --save resumed
expect_status 0 "${train[@]}" --resume resumed --save resumed
expect_equal "$(grep -oE "loss [0-9.]+" <<<"$out")" "${plain_losses##*$'\n'}"
expect_status 0 cmp unbroken resumed
expect_status 1 "${train[@]}" --resume resumed --model cnn
expect_match "$err" '^error: .*"[13]\.(weight|bias)"'

gzip data/*
expect_status 0 env FASHION_MNIST_DIR=data "$example" --device cpu --epochs 2
expect_equal "$(grep -oE "loss [0-9.]+" <<<"$out")" "$plain_losses"

if script --version >/dev/null 2>&1; then
    expect_status 0 env TERM=xterm script -qec "$(printf '%q ' "${train[@]}")" /dev/null </dev/null
    expect_match "$out" "epoch 1/2  \[#{30}\] 100%"
fi

rm -r data
expect_refusal "$images: no such file"
rm data/t10k-labels-idx1-ubyte
expect_refusal "t10k-labels-idx1-ubyte: no such file"
rm $images && mkdir $images
expect_refusal "$images: Is a directory"

: >$images
expect_refusal "$images: the file is truncated"
{ idx_header 3 2100 28 28 && zeros 1000; } >$images
expect_refusal "$images: the file is truncated"
zeros 1 >>$labels
expect_refusal "$labels: .*more than its header says"

gzip -c $images >whole.gz
head -c 500 whole.gz >$images.gz
expect_refusal "$images.gz: the file is truncated"
head -c $(($(wc -c <whole.gz) - 4)) whole.gz >$images.gz
expect_refusal "$images.gz: the file is truncated"
{ head -c $(($(wc -c <whole.gz) - 8)) whole.gz && printf 'sum?' && tail -c 4 whole.gz; } >$images.gz
expect_refusal "$images.gz: the compressed data is damaged"

cp $labels $images
expect_refusal "not an IDX file of images"
idx_header 3 4000000000 28 28 >$images
expect_refusal "claims 4000000000 items"
idx_header 3 0 28 28 >$images
expect_refusal "claims 0 items"
idx_header 3 2100 28 32 >$images
expect_refusal "a side of 32"
{ idx_header 1 7 && zeros 7; } >$labels
expect_refusal "7 labels for 2100 images"
{ idx_header 1 2100 && zeros 2099 && printf '\x0a'; } >$labels
expect_refusal "label 2099 is 10"

make_data 128
expect_status 0 "${train[@]}" --model cnn --precision bf16
expect_equal "${out##*$'\n'}" "test accuracy 1.0000"

make_data 127
expect_status 1 "${train[@]}"
expect_match "$err" "smaller than one batch"
