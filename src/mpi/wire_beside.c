/* In the Python package this stands in for wire.c, which is the file WIRE_FILE beside it. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr() */
#include "wire.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const Wire *wire_find(const char **problem) {
    static const char FILE_NAME[] = WIRE_FILE;
    Dl_info own = {0};
    const char *slash = dladdr(FILE_NAME, &own) ? strrchr(own.dli_fname, '/') : NULL;
    char path[4096];
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - own.dli_fname) : 0,
             slash ? own.dli_fname : "", FILE_NAME);
    /* MPI's own plug-ins may expect its symbols to be global. */
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const Wire *wire = library ? dlsym(library, "plait_wire") : NULL;
    *problem = wire ? NULL : dlerror();
    return wire;
}
