#!/usr/bin/env bash
# Runs a test program with one rank for each back end that is named.
# shellcheck source=tests/mpi/launcher.sh
source "$(dirname "$0")/launcher.sh"
program=$2 plait=$3

ranks=()
for backend in "${@:4}"; do
    [[ ${device:-} == "$backend"* ]] || find_device "$plait" "$backend"
    [[ $device == cpu || $device == *:* ]] || device+=:0
    ranks+=(: -n 1 env PLAIT_TEST_DEVICES="$device" "$program" "$backend")
done
if [[ ${*:4} == cuda ]]; then
    [[ -n ${PLAIT_NCCL_LIBRARY:-} || $(PATH=$PATH:/sbin ldconfig -p) == *libnccl.so.2* ]] ||
        skip "NCCL is absent"
fi
expect_status 0 "${mpirun[@]}" "${ranks[@]:1}"
expect_equal "$(grep -c '^\[  PASSED  \]' <<<"$out"$'\n'"$err")" $(($# - 3))
