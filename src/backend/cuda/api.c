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

static void *open_in(const char *toolkit, const char *file) {
    static const char *const FOLDERS[] = {"lib64", "lib", "bin/x64", "bin"};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(FOLDERS) && !library; i++) {
        char path[1024];
        snprintf(path, sizeof path, "%s/%s/%s", toolkit, FOLDERS[i], file);
        library = library_open((const char *const[]){path, NULL}, NULL, 0);
    }
    return library;
}

/* On Windows, the toolkit's installer sets CUDA_PATH. */
static void *open_toolkit_file(const char *file) {
    const char *chosen = getenv("CUDA_PATH");
    void *library = library_open((const char *const[]){file, NULL}, NULL, 0);
    if (!library && chosen && *chosen) library = open_in(chosen, file);
#ifndef _WIN32
    if (!library) library = open_in("/usr/local/cuda", file);
    if (!library) library = open_in("/opt/cuda", file);
    for (int major = CUDA_NEWEST_MAJOR; major >= CUDA_OLDEST_MAJOR && !library; major--) {
        char toolkit[32];
        snprintf(toolkit, sizeof toolkit, "/usr/local/cuda-%d", major);
        library = open_in(toolkit, file);
    }
#endif
    return library;
}

void *cuda_toolkit_library(const char *name, int major) {
    char file[64];
#ifdef _WIN32
    /* Such as nvrtc64_120_0.dll and cublasLt64_12.dll. */
    snprintf(file, sizeof file, "%s64_%d%s.dll", name, major, strcmp(name, "nvrtc") ? "" : "0_0");
#else
    snprintf(file, sizeof file, "lib%s.so.%d", name, major);
#endif
    return open_toolkit_file(file);
}

void cuda_load_nvrtc_builtins(int major, int minor) {
    char file[64];
#ifdef _WIN32
    snprintf(file, sizeof file, "nvrtc-builtins64_%d%d.dll", major, minor);
#else
    snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", major, minor);
#endif
    (void)open_toolkit_file(file);
}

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
