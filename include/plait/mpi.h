/* The library plait-mpi: operations among processes, on MPI, with NCCL for CUDA tensors. This needs
 * no header of either.
 *
 * A collective function must be called by every rank, in the same order and with the same options,
 * shape and dtype. The ranks check that first. If they differ, or one has an error tensor, the call
 * fails on all of them with one status and message, and the communicator can still be used.
 *
 * If MPI or NCCL fails, a rank leaves, or the timeout passes, the call fails with
 * PLAIT_ERROR_COMMUNICATION, and so does every later one: the communicator is broken. So does every
 * call on it in a child of fork(). */
#ifndef PLAIT_MPI_H
#define PLAIT_MPI_H

#include <plait/device.h>
#include <plait/training.h>

/** A group of processes, each with a rank. The caller owns it, and scopes do not. While it is in a
 *  collective call, any other call on it is PLAIT_ERROR_ARGUMENT. */
typedef struct plait_communicator {
    uint64_t id;
} plait_communicator;

/** What carries tensors. Later versions may add transports. */
typedef enum plait_transport {
    /** NCCL if every rank can load it and has its tensor on a CUDA card of its own, the same in
     *  every call. Else MPI. */
    PLAIT_TRANSPORT_AUTO = 0,
    PLAIT_TRANSPORT_MPI = 1, /**< Through host memory. The call waits for the device. */
    /** On the device's queue. The call waits for the other ranks to make it, and for the device
     *  only as plait_to_native() does. Where this cannot be, it is PLAIT_ERROR_UNSUPPORTED. */
    PLAIT_TRANSPORT_NCCL = 2
} plait_transport;

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_communicator_options {
    size_t size;
    /** With PLAIT_TRANSPORT_AUTO, the environment's PLAIT_MPI_TRANSPORT may say "mpi" or "nccl". */
    plait_transport transport;
    /** The longest wait for other ranks, which may be INFINITY. 0 stands for the environment's
     *  PLAIT_MPI_TIMEOUT, in whole seconds, or else 600. If it passes while NCCL is at work, the
     *  device is lost, so that no unfinished result can be read. */
    double timeout_seconds;
} plait_communicator_options;

/** What plait_communicator_describe() tells. */
typedef struct plait_communicator_info {
    size_t size;
    int32_t rank;
    int32_t rank_count;
    int32_t local_rank; /**< Among the ranks on this machine. */
    int32_t local_rank_count;
    double timeout_seconds;
    uint64_t mpi_calls;  /**< The calls on tensors that MPI has carried. */
    uint64_t nccl_calls; /**< Those that NCCL has. */
    char reason[256];    /**< Why NCCL did not carry the latest, or "". */
} plait_communicator_info;

/** Whether mpirun, mpiexec or srun started this process, by its environment. Starts nothing. */
PLAIT_API bool plait_mpi_is_launched(void);

/** Collective: a communicator of all the job's processes. `options` may be NULL.
 *
 *  It initialises MPI if the program has not, which is the one step at which MPI may end the
 *  process. Then, at exit, the library releases what communicators are left, and finalises MPI
 *  unless one was broken. That omission is what makes mpirun end the other ranks. */
PLAIT_API plait_communicator plait_communicator_world(const plait_communicator_options *options);

/** Collective: a communicator of the processes of your own, which you pass as MPI_Comm_c2f(comm).
 *  It works on a duplicate, so yours may be freed. Release it before MPI_Finalize(). */
PLAIT_API plait_communicator plait_communicator_from_mpi(int64_t fortran_handle,
                                                         const plait_communicator_options *options);

/** PLAIT_OK, or the error that the handle carries or that broke the communicator. */
PLAIT_API plait_status plait_communicator_status(plait_communicator communicator);

/** Fills `info`, even for a broken communicator. */
PLAIT_API plait_status plait_communicator_describe(plait_communicator communicator,
                                                   plait_communicator_info *info);

/** Collective, unless it is broken. Ranks that are in another call fail at once, and so does this
 *  one, but the handle is released. Releasing "none" or an error is PLAIT_OK; releasing twice is
 *  PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_communicator_release(plait_communicator communicator);

/** plait_device_open_with(), except that a selector without a number deals the equally good devices
 *  of a back end to the local ranks in turn. Unless OMP_NUM_THREADS is set, it also limits the
 *  calling thread to this rank's share of the cores. The caller owns the handle. */
PLAIT_API plait_device plait_mpi_device_open(plait_communicator communicator, const char *selector,
                                             const plait_device_options *options);

/** Later versions may add reductions. */
typedef enum plait_mpi_reduction {
    PLAIT_MPI_SUM = 0,  /**< Integers wrap, and of bools it is "or". */
    PLAIT_MPI_MEAN = 1, /**< Of real or complex floats. */
    PLAIT_MPI_MIN = 2,  /**< Not of complex numbers. NaN wins. */
    PLAIT_MPI_MAX = 3,  /**< Likewise. */
    PLAIT_MPI_PROD = 4
} plait_mpi_reduction;

/* Collectives on tensors. The result has the dtype and device of `x`, and ranks may use different
 * back ends. f16 and bf16 accumulate in f32. They evaluate `x`, so a compiled program refuses them
 * with PLAIT_ERROR_TRACE. A tensor on a group is taken whole, and its result is replicated.
 *
 * Gradients are those of the sum of all ranks' functions, and finding them is collective too. Only
 * PLAIT_MPI_SUM and PLAIT_MPI_MEAN have one. */

/** The elementwise reduction of every rank's `x`, with the same bits on each. */
PLAIT_API plait_tensor plait_mpi_all_reduce(plait_communicator communicator, plait_tensor x,
                                            plait_mpi_reduction reduction);

/** Every rank's `x`, joined along `axis` in the order of the ranks. */
PLAIT_API plait_tensor plait_mpi_all_gather(plait_communicator communicator, plait_tensor x,
                                            int axis);

/** This rank's equal part of plait_mpi_all_reduce() along `axis`, whose size the number of ranks
 *  must divide. */
PLAIT_API plait_tensor plait_mpi_reduce_scatter(plait_communicator communicator, plait_tensor x,
                                                plait_mpi_reduction reduction, int axis);

/** The `x` of rank `root`. That of the others is not evaluated, so plait_empty() will do. */
PLAIT_API plait_tensor plait_mpi_broadcast(plait_communicator communicator, plait_tensor x,
                                           int root);

/** Collective: returns once every rank has called it, and NCCL has finished what they gave it. */
PLAIT_API plait_status plait_mpi_barrier(plait_communicator communicator);

/** Fills `replicas`, for a trainer on each rank. Release the trainer before the communicator. */
PLAIT_API plait_status plait_mpi_replicas(plait_communicator communicator,
                                          plait_replicas *replicas);

#endif
