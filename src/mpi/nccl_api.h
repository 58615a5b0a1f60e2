/* The parts of NCCL 2.14 and of the CUDA driver that are used, which are loaded at run time. */
#ifndef MPI_NCCL_API_H
#define MPI_NCCL_API_H

#include <stddef.h>

enum { NCCL_SUCCESS = 0, NCCL_IN_PROGRESS = 7 };
enum { NCCL_SUM = 0 };
enum { NCCL_U8 = 1, NCCL_F32 = 7, NCCL_F64 = 8 };
enum { NCCL_OLDEST_VERSION = 21400 };
#define NCCL_CONFIG_MAGIC 0xcafebeefU

typedef struct NcclComm NcclComm;

typedef struct {
    char bytes[128];
} NcclId;

/* Later versions give the fields that this lacks their defaults. */
typedef struct {
    size_t size;
    unsigned magic;
    unsigned version;
    int blocking;
} NcclConfig;

/* Each gives 0 for success. A collective's last parameter is the stream. */
#define NCCL_FUNCTIONS(X)                                                                          \
    X(ncclGetVersion, int *)                                                                       \
    X(ncclGetUniqueId, NcclId *)                                                                   \
    X(ncclCommInitRankConfig, NcclComm **, int, NcclId, int, NcclConfig *)                         \
    X(ncclCommGetAsyncError, NcclComm *, int *)                                                    \
    X(ncclCommAbort, NcclComm *)                                                                   \
    X(ncclGroupStart, void)                                                                        \
    X(ncclGroupEnd, void)                                                                          \
    X(ncclAllReduce, const void *, void *, size_t, int, int, NcclComm *, void *)                   \
    X(ncclBroadcast, const void *, void *, size_t, int, int, NcclComm *, void *)                   \
    X(ncclAllGather, const void *, void *, size_t, int, NcclComm *, void *)                        \
    X(ncclSend, const void *, size_t, int, int, NcclComm *, void *)                                \
    X(ncclRecv, void *, size_t, int, int, NcclComm *, void *)

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxPushCurrent_v2, void *)                                                                 \
    X(cuCtxPopCurrent_v2, void **)                                                                 \
    X(cuCtxGetDevice, int *)                                                                       \
    X(cuDeviceGetUuid_v2, unsigned char *, int)                                                    \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuDevicePrimaryCtxRelease_v2, int)

typedef struct {
#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
    NCCL_FUNCTIONS(DECLARE)
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    const char *(*ncclGetErrorString)(int);
    const char *(*ncclGetLastError)(NcclComm *);
} NcclApi;

extern NcclApi nccl_api;

/* Fills `nccl_api`, once. Gives why it cannot, or NULL. */
const char *nccl_load(void);

#endif
