/* Communicators and collective operations, in a build that has MPI. */
#include "binding.h"

#ifdef HAS_PLAIT_MPI
#include <plait/mpi.h>

#define COMMUNICATOR ((plait_communicator){v[0].handle})

plait_status replicas_of(uint64_t communicator, plait_replicas *replicas) {
    return plait_mpi_replicas((plait_communicator){communicator}, replicas);
}

MODULE_FUNCTION(mpi_is_launched, "") {
    return PyBool_FromLong(plait_mpi_is_launched());
}

/* (whether it is the world, or else a Fortran handle, transport, timeout) */
MODULE_FUNCTION(communicator_create, "blif") {
    const plait_communicator_options *options =
        OPTIONS(communicator, (plait_transport)v[2].integer, v[3].real);
    plait_communicator made;
    plait_status status;
    WITHOUT_GIL(made = v[0].integer ? plait_communicator_world(options)
                                    : plait_communicator_from_mpi(v[1].integer, options);
                status = plait_communicator_status(made));
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(made.id) : raise_status(status);
}

MODULE_FUNCTION(communicator_describe, "h") {
    plait_communicator_info info = {.size = sizeof info};
    plait_status status;
    WITHOUT_GIL(status = plait_communicator_describe(COMMUNICATOR, &info));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("iiiidKKs", info.rank, info.rank_count, info.local_rank,
                         info.local_rank_count, info.timeout_seconds,
                         (unsigned long long)info.mpi_calls, (unsigned long long)info.nccl_calls,
                         info.reason);
}

MODULE_FUNCTION(mpi_device_open, "hz") {
    plait_device device;
    plait_status status;
    WITHOUT_GIL(device = plait_mpi_device_open(COMMUNICATOR, v[1].text, NULL);
                status = plait_device_status(device));
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(device.id) : raise_status(status);
}

STATUS_FUNCTION(communicator_release, "h", COMMUNICATOR)
STATUS_FUNCTION(mpi_barrier, "h", COMMUNICATOR)

#define COLLECTIVE(name, letters, ...)                                                             \
    MODULE_FUNCTION(name, letters) {                                                               \
        Claim claim;                                                                               \
        WITHOUT_GIL(claim = claim_result(plait_##name(COMMUNICATOR, v[1].tensor, __VA_ARGS__)));   \
        return array_from_claim(claim);                                                            \
    }

COLLECTIVE(mpi_all_reduce, "hti", (plait_mpi_reduction)v[2].integer)
COLLECTIVE(mpi_all_gather, "hti", (int)v[2].integer)
COLLECTIVE(mpi_reduce_scatter, "htii", (plait_mpi_reduction)v[2].integer, (int)v[3].integer)
COLLECTIVE(mpi_broadcast, "hti", (int)v[2].integer)

PyMethodDef MPI_METHODS[] = {METHOD(mpi_is_launched),
                             METHOD(communicator_create),
                             METHOD(communicator_describe),
                             METHOD(mpi_device_open),
                             METHOD(communicator_release),
                             METHOD(mpi_barrier),
                             METHOD(mpi_all_reduce),
                             METHOD(mpi_all_gather),
                             METHOD(mpi_reduce_scatter),
                             METHOD(mpi_broadcast),
                             {0}};

#else

plait_status replicas_of(uint64_t communicator, plait_replicas *replicas) {
    (void)communicator;
    (void)replicas;
    return plait_status_of(plait_error(PLAIT_ERROR_UNSUPPORTED, "this build has no MPI"));
}

PyMethodDef MPI_METHODS[] = {{0}};

#endif
