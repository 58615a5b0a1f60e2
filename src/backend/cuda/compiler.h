/* NVRTC, which turns CUDA C into machine code. It needs no driver and no GPU. */
#ifndef PLAIT_BACKEND_CUDA_COMPILER_H
#define PLAIT_BACKEND_CUDA_COMPILER_H

#include "backend/cuda/api.h"
#include "core/bytes.h"
#include "kernel/target.h"

typedef struct NvrtcProgram NvrtcProgram;

/* clang-format off */
#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion, "", int *, int *)                                                              \
    X(nvrtcGetNumSupportedArchs, "", int *)                                                        \
    X(nvrtcGetSupportedArchs, "", int *)                                                           \
    X(nvrtcCreateProgram, "", NvrtcProgram **, const char *, const char *, int,                    \
      const char *const *, const char *const *)                                                    \
    X(nvrtcDestroyProgram, "", NvrtcProgram **)                                                    \
    X(nvrtcCompileProgram, "", NvrtcProgram *, int, const char *const *)                           \
    X(nvrtcGetProgramLogSize, "", NvrtcProgram *, size_t *)                                        \
    X(nvrtcGetProgramLog, "", NvrtcProgram *, char *)                                              \
    X(nvrtcGetCUBINSize, "", NvrtcProgram *, size_t *)                                             \
    X(nvrtcGetCUBIN, "", NvrtcProgram *, char *)
/* clang-format on */

/* A chip is named by its compute capability: 90 for 9.0. */
typedef struct {
    NVRTC_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    int major;
    int minor;
    int chip_count;
    int chips[128]; /* Those it compiles for, in ascending order. */
} CudaCompiler;

/* Loads the newest NVRTC from version `major` down to CUDA_OLDEST_MAJOR. False if there is none. */
bool cuda_compiler_load(CudaCompiler *compiler, int major);

bool cuda_compiler_knows(const CudaCompiler *compiler, int chip);

/* Appends the cubin of `source`, whose kernel is called `name` in errors. Thread-safe. */
plait_status cuda_compile(const CudaCompiler *compiler, const char *name, const char *source,
                          int chip, Bytes *cubin);

/* The same for a user's source, with NVRTC's usual arithmetic and the toolkit's headers. */
plait_status cuda_compile_foreign(const CudaCompiler *compiler, const char *name,
                                  const char *source, int chip, Bytes *cubin);

/* What kernels may assume of a chip with this much memory. */
Target cuda_target(int chip, uint64_t memory_bytes);

#endif
