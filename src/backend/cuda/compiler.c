#include "backend/cuda/compiler.h"

#include "core/error.h"

#include <stdio.h>
#include <stdlib.h>

enum { NVRTC_OK = 0, NVRTC_OUT_OF_MEMORY = 1 };

static bool load_version(CudaCompiler *compiler, int major) {
    void *library = cuda_toolkit_library("nvrtc", major);
#define COMPILER_SYMBOL(name, suffix, ...) CUDA_SYMBOL(*compiler, name, suffix)
    const CudaSymbol symbols[] = {NVRTC_FUNCTIONS(COMPILER_SYMBOL)};
    return library && !cuda_find_symbols(library, symbols, COUNT_OF(symbols)) &&
           compiler->nvrtcVersion(&compiler->major, &compiler->minor) == NVRTC_OK &&
           compiler->nvrtcGetNumSupportedArchs(&compiler->chip_count) == NVRTC_OK &&
           compiler->chip_count > 0 && compiler->chip_count <= (int)COUNT_OF(compiler->chips) &&
           compiler->nvrtcGetSupportedArchs(compiler->chips) == NVRTC_OK;
}

bool cuda_compiler_load(CudaCompiler *compiler, int major) {
    for (; major >= CUDA_OLDEST_MAJOR; major--) {
        CudaCompiler candidate = {0};
        if (!load_version(&candidate, major)) continue;
        cuda_load_nvrtc_builtins(candidate.major, candidate.minor);
        *compiler = candidate;
        return true;
    }
    return false;
}

bool cuda_compiler_knows(const CudaCompiler *compiler, int chip) {
    for (int i = 0; i < compiler->chip_count; i++) {
        if (compiler->chips[i] == chip) return true;
    }
    return false;
}

static plait_status fail_with_log(const CudaCompiler *compiler, NvrtcProgram *program,
                                  const char *name, int result) {
    if (result == NVRTC_OUT_OF_MEMORY) return FAIL_HOST_MEMORY();
    Bytes log = {0};
    size_t size = 0;
    bool has_log = program && compiler->nvrtcGetProgramLogSize(program, &size) == NVRTC_OK &&
                   bytes_extend(&log, size) &&
                   compiler->nvrtcGetProgramLog(program, log.data) == NVRTC_OK;
    error_record(PLAIT_ERROR_KERNEL, "NVRTC %d.%d could not compile %s (error %d): %s",
                 compiler->major, compiler->minor, name, result, has_log ? log.data : "no log");
    bytes_free(&log);
    return PLAIT_ERROR_KERNEL;
}

enum { MAX_OPTIONS = 8 };

typedef struct {
    int count;
    const char *items[MAX_OPTIONS];
} Options;

static int compile_program(const CudaCompiler *compiler, NvrtcProgram *program, int chip,
                           Options options, Bytes *cubin) {
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d", chip);
    options.items[options.count++] = architecture;
    /* Warnings about unused helpers would crowd errors out of the log. */
    options.items[options.count++] = "--disable-warnings";
    int result = compiler->nvrtcCompileProgram(program, options.count, options.items);
    size_t size = 0;
    if (result == NVRTC_OK) result = compiler->nvrtcGetCUBINSize(program, &size);
    if (result != NVRTC_OK) return result;
    char *room = bytes_extend(cubin, size);
    return room ? compiler->nvrtcGetCUBIN(program, room) : NVRTC_OUT_OF_MEMORY;
}

static plait_status compile_with(const CudaCompiler *compiler, const char *name, const char *source,
                                 int chip, Options options, Bytes *cubin) {
    NvrtcProgram *program = NULL;
    int result = compiler->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result == NVRTC_OK) result = compile_program(compiler, program, chip, options, cubin);
    plait_status status = PLAIT_OK;
    if (result != NVRTC_OK) status = fail_with_log(compiler, program, name, result);
    if (program) compiler->nvrtcDestroyProgram(&program);
    return status;
}

plait_status cuda_compile(const CudaCompiler *compiler, const char *name, const char *source,
                          int chip, Bytes *cubin) {
    Options options = {4, {"--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"}};
    /* This saves parsing declarations that kernels never use. */
    if (compiler->major > 12 || compiler->minor >= 4) options.items[options.count++] = "--minimal";
    return compile_with(compiler, name, source, chip, options, cubin);
}

plait_status cuda_compile_foreign(const CudaCompiler *compiler, const char *name,
                                  const char *source, int chip, Bytes *cubin) {
    const char *toolkit = getenv("CUDA_PATH");
    if (!toolkit || !*toolkit) toolkit = "/usr/local/cuda";
    char headers[2][1024];
    snprintf(headers[0], sizeof headers[0], "--include-path=%s/include", toolkit);
    /* Since CUDA 13, libcu++ and CUB are there. */
    snprintf(headers[1], sizeof headers[1], "--include-path=%s/include/cccl", toolkit);
    return compile_with(compiler, name, source, chip, (Options){2, {headers[0], headers[1]}},
                        cubin);
}

Target cuda_target(int chip, uint64_t memory_bytes) {
    bool has_matrices = chip >= 80;
    return (Target){
        .features = PLAIT_FEATURE_F64 | PLAIT_FEATURE_I64 | PLAIT_FEATURE_NARROW_STORAGE |
                    PLAIT_FEATURE_F16_CONVERSION | PLAIT_FEATURE_SUBGROUPS |
                    PLAIT_FEATURE_F32_ATOMICS | PLAIT_FEATURE_I64_ATOMICS |
                    PLAIT_FEATURE_EXACT_DIVISION | PLAIT_FEATURE_BUFFER_ADDRESSES |
                    PLAIT_FEATURE_TEXTURES | PLAIT_FEATURE_F32_TEXTURES,
        .max_buffer_bytes = memory_bytes / 256 * 256,
        .max_group_size = 1024,
        .max_shared_bytes = 48 << 10,
        .max_groups = {INT32_MAX, 65535, 65535},
        .max_bindings = MAX_BINDINGS,
        .subgroup_size = 32,
        .matrix_side = has_matrices ? 16 : 0,
        .matrix_dtypes = has_matrices ? 1 << PLAIT_F16 | 1 << PLAIT_BF16 : 0,
        .max_flat_texture_side = 65536,
        .max_solid_texture_side = chip >= 60 ? 16384 : 4096,
        .has_ample_shared = true,
        .has_fused_fma = true,
        /* In older chips, a thread that waits holds up the rest of its subgroup. */
        .has_forward_progress = chip >= 70,
    };
}
