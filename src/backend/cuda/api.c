#include "backend/cuda/api.h"

#include "core/error.h"
#include "core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CudaApi cuda_api;

const char *cuda_find_symbols(void *library, const CudaSymbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!library_function(library, symbols[i].name, symbols[i].slot)) return symbols[i].name;
    }
    return NULL;
}

bool cuda_api_load(char *reason, size_t reason_size) {
    static const char *const names[] = {"libcuda.so.1", "nvcuda.dll", NULL};
    char complaint[192] = "";
    void *library = library_open(names, complaint, sizeof complaint);
    if (!library) {
        snprintf(reason, reason_size, "no NVIDIA driver (%s)", complaint);
        return false;
    }
#define DRIVER_SYMBOL(name, suffix, ...) CUDA_SYMBOL(cuda_api, name, suffix)
    static const CudaSymbol symbols[] = {CUDA_FUNCTIONS(DRIVER_SYMBOL)};
    const char *missing = cuda_find_symbols(library, symbols, COUNT_OF(symbols));
    if (missing)
        snprintf(reason, reason_size, "the NVIDIA driver is too old: it lacks %s", missing);
    return !missing;
}

#ifdef _WIN32
/* Such as nvrtc64_120_0.dll and cublasLt64_12.dll. The toolkit's installer sets CUDA_PATH. */
void *cuda_toolkit_library(const char *name, int major) {
    const char *toolkit = getenv("CUDA_PATH");
    char file[64];
    char paths[2][512];
    snprintf(file, sizeof file, "%s64_%d%s.dll", name, major, strcmp(name, "nvrtc") ? "" : "0_0");
    const char *names[] = {file, NULL, NULL, NULL};
    for (int i = 0; i < 2 && toolkit && *toolkit; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/bin/%s%s", toolkit, i ? "" : "x64/", file);
        names[i + 1] = paths[i];
    }
    return library_open(names, NULL, 0);
}
#else
void *cuda_toolkit_library(const char *name, int major) {
    char paths[3][96];
    snprintf(paths[0], sizeof paths[0], "lib%s.so.%d", name, major);
    snprintf(paths[1], sizeof paths[1], "/usr/local/cuda/lib64/lib%s.so.%d", name, major);
    snprintf(paths[2], sizeof paths[2], "/usr/local/cuda-%d/lib64/lib%s.so.%d", major, name, major);
    const char *const names[] = {paths[0], paths[1], paths[2], NULL};
    return library_open(names, NULL, 0);
}
#endif

const char *cuda_result_text(CudaResult result) {
    const char *text = NULL;
    bool is_known = cuda_api.cuGetErrorString(result, &text) == CUDA_OK && text;
    return is_known ? text : "unknown error";
}

plait_status cuda_check(CudaResult result, const char *function) {
    if (result == CUDA_OK) return PLAIT_OK;
    plait_status status = result == CUDA_OUT_OF_MEMORY ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE;
    return FAIL(status, "CUDA: %s failed: %s (%d)", function, cuda_result_text(result), result);
}
