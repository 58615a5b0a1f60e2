#include "backend/webgpu/device.h"

#include "core/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

WgpuApi wgpu;

static void *open_library(char *complaint, size_t size) {
    const char *chosen = getenv("PLAIT_WGPU_LIBRARY");
    const char *const names[] = {chosen, "libwgpu_native.so", "libwgpu_native.dylib",
                                 "wgpu_native.dll", NULL};
    return library_open(chosen && chosen[0] ? names : names + 1, complaint, size);
}

/* Gives the name of a function that is missing, or NULL. */
static const char *find_functions(void *library) {
#define WGPU_SYMBOL(Result, name, ...) {"wgpu" #name, &wgpu.name},
    static const struct {
        const char *name;
        void *slot;
    } symbols[] = {WGPU_FUNCTIONS(WGPU_SYMBOL)};
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(symbols) && !missing; i++) {
        if (!library_function(library, symbols[i].name, symbols[i].slot)) missing = symbols[i].name;
    }
    return missing;
}

static bool load(char *reason, size_t size) {
    char complaint[192] = "";
    void *library = open_library(complaint, sizeof complaint);
    if (!library) {
        snprintf(reason, size, "wgpu-native was not found (%s)", complaint);
        return false;
    }
    uint32_t (*get_version)(void) = NULL;
    if (library_function(library, "wgpuGetVersion", &get_version)) wgpu.version = get_version();
    if (!wgpu.version) {
        snprintf(reason, size, "the WebGPU library does not say which wgpu-native it is");
        return false;
    }
    if (wgpu.version >> 24 != WGPU_MAJOR_VERSION) {
        snprintf(reason, size, "wgpu-native %" PRIu32 " has another interface than version %d",
                 wgpu.version >> 24, WGPU_MAJOR_VERSION);
        return false;
    }
    const char *missing = find_functions(library);
    if (missing) snprintf(reason, size, "wgpu-native lacks %s", missing);
    return !missing;
}

bool webgpu_api_load(Census *census) {
    wgpu.is_loaded = load(census->reason, sizeof census->reason);
    if (wgpu.is_loaded) return true;
    snprintf(census->remedy, sizeof census->remedy,
             "install wgpu-native 27 (conda-forge has wgpu-native=27.0.4.0), and put its library "
             "on the loader's path or name that file in PLAIT_WGPU_LIBRARY");
    return false;
}
