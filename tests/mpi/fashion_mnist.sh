#!/usr/bin/env bash
# The example under mpirun follows one process, and survives the death of a rank by its checkpoint.
# shellcheck source=tests/mpi/launcher.sh
source "$(dirname "$0")/launcher.sh"
example=("$2" --device cpu --data .)

compgen -G "$data/train-images*" >/dev/null || skip_unless_required cpu "$data has no data set"
copy_slice train 1024
copy_slice t10k 100

# In units of the last digit that is printed.
losses() { awk '/^epoch/ { printf "%d ", $4 * 10000 + 0.5 }' <<<"$out"; }

expect_status 0 "${example[@]}" --epochs 2
read -r first second <<<"$(losses)"
for count in 2 4; do
    expect_status 0 "${mpirun[@]}" -n $count "${example[@]}" --epochs 2
    expect_match "$out" "^$count ranks, on MPI"
    expect_equal "$(wc -l <<<"$out")" 5
    read -r own_first own_second <<<"$(losses)"
    expect_true "($own_first - $first) ^ 2 <= 1 && ($own_second - $second) ^ 2 <= 1"
done

# Rank 1 is killed while rank 0, which saves every eight steps, is at any point of that.
long=("${example[@]}" --epochs 100000)
(
    until [[ -f saved.safetensors ]]; do sleep 0.05; done
    kill -KILL "$(<victim)"
) &
killer=$!
trap 'kill $killer 2>/dev/null || true; rm -rf "$scratch"' EXIT
# shellcheck disable=SC2016
expect_job_failure "${mpirun[@]}" -n 1 "${long[@]}" --save saved.safetensors : \
    -n 1 bash -c 'echo $$ >victim; exec "$@"' - "${long[@]}"
expect_match "$out" "signal 9"

# The checkpoint is of the last epoch that was printed, or of the one before.
last=$(grep -c ^epoch <<<"$out")
expect_status 0 "${mpirun[@]}" -n 2 "${long[@]}" --resume saved.safetensors --stop-after $((last + 2))
expect_match "$out" "^epoch $((last + 2))/"
[[ $out != *"epoch 1/"* ]] || fail "it began again"
