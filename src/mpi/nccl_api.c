#include "nccl_api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

NcclApi nccl_api;
static char problem[256];

static void find(void *library, const char *name, void *slot) {
    void *function = dlsym(library, name);
    memcpy(slot, &function, sizeof function);
    if (!function) snprintf(problem, sizeof problem, "NCCL or the driver lacks %s", name);
}

static void load(void) {
    const char *path = getenv("PLAIT_NCCL_LIBRARY");
    void *library = dlopen(path && *path ? path : "libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    void *driver = library ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!driver) {
        snprintf(problem, sizeof problem, "it does not load: %s", dlerror());
        return;
    }
#define FIND(name, ...) find(library, #name, (void *)&nccl_api.name);
    NCCL_FUNCTIONS(FIND)
    FIND(ncclGetErrorString, )
    FIND(ncclGetLastError, )
    library = driver;
    DRIVER_FUNCTIONS(FIND)
    int version = 0;
    if (!*problem && (nccl_api.ncclGetVersion(&version) != 0 || version < NCCL_OLDEST_VERSION))
        snprintf(problem, sizeof problem, "its version, %d, is older than 2.14", version);
}

const char *nccl_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *problem ? problem : NULL;
}
