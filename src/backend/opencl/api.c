#include "backend/opencl/api.h"

#include "core/error.h"
#include "core/system.h"

#include <stdio.h>

OpenclApi opencl_api;

static const char *const LIBRARY_NAMES[] = {
#if defined(_WIN32)
    "OpenCL.dll",
#elif defined(__APPLE__)
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
#elif defined(__ANDROID__)
    "libOpenCL.so",
    "/vendor/lib64/libOpenCL.so",
    "libGLES_mali.so",
#else
    "libOpenCL.so.1",
    "libOpenCL.so",
#endif
    NULL,
};

#define FUNCTION_SLOT(Result, name, ...) {#name, (void *)&opencl_api.name},

static const struct {
    const char *name;
    void *slot;
} FUNCTIONS[] = {OPENCL_FUNCTIONS(FUNCTION_SLOT)};

bool opencl_api_load(char *reason, size_t reason_size) {
    char complaint[192] = "";
    void *library = library_open(LIBRARY_NAMES, complaint, sizeof complaint);
    if (!library) {
        snprintf(reason, reason_size, "no OpenCL library (%s)", complaint);
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        if (library_function(library, FUNCTIONS[i].name, FUNCTIONS[i].slot)) continue;
        snprintf(reason, reason_size, "the OpenCL library is older than version 1.2: it lacks %s",
                 FUNCTIONS[i].name);
        return false;
    }
    if (library_function(library, "clSVMFree", (void *)&opencl_api.clSVMFree)) {
        (void)library_function(library, "clSVMAlloc", (void *)&opencl_api.clSVMAlloc);
    }
    opencl_api.is_loaded = true;
    return true;
}

static const char *result_text(ClResult result) {
    switch (result) {
    case OPENCL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case OPENCL_MEM_OBJECT_ALLOCATION_FAILURE: return "out of device memory";
    case OPENCL_OUT_OF_RESOURCES: return "the device is out of resources, or a kernel faulted";
    case OPENCL_OUT_OF_HOST_MEMORY: return "out of host memory";
    case OPENCL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case OPENCL_INVALID_COMMAND_QUEUE: return "earlier work on the device failed";
    case OPENCL_INVALID_WORK_GROUP_SIZE: return "the kernel cannot run at its group size";
    default: return "driver error";
    }
}

plait_status opencl_check(ClResult result, const char *function) {
    if (result == OPENCL_SUCCESS) return PLAIT_OK;
    bool is_memory =
        result == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE || result == OPENCL_OUT_OF_HOST_MEMORY;
    return FAIL(is_memory ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE, "OpenCL: %s failed: %s (%d)",
                function, result_text(result), (int)result);
}
