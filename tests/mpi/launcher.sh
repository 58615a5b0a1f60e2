#!/usr/bin/env bash
# What the tests with several ranks share. They get mpirun as their first argument.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/../programs/common.sh"
[[ $("$1" --version) =~ Open\ ?(MPI|RTE) ]] || skip "these tests start ranks with Open MPI"

# Ranks keep to this machine's shared memory and loopback.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_odls_base_sigkill_timeout=0
export OMPI_MCA_btl_vader_backing_directory=$scratch TMPDIR=$scratch HWLOC_COMPONENTS=-gl,-opencl
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
export OMP_NUM_THREADS=1 PLAIT_MPI_TIMEOUT=120
unset PLAIT_MPI_TRANSPORT
# Open MPI leaks, from plug-ins that are gone by the time that they could be named.
export LSAN_OPTIONS=detect_leaks=0

# shellcheck disable=SC2034
mpirun=(timeout 300 "$1" --allow-run-as-root --oversubscribe --bind-to none)

# expect_job_failure COMMAND...: it must fail by itself. Leaves what it printed in $out.
expect_job_failure() {
    local status=0
    out=$("$@" 2>&1) || status=$?
    echo "$out"
    [[ $status -ne 0 && $status -ne 124 ]] || fail "the exit status is $status"
}
