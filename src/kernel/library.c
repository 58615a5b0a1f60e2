/* The library: the built-in names, and the functions written in the language over them. */
#include "core/error.h"
#include "kernel/compile.h"
#include "kernel/lower.h"

#include <stdatomic.h>
#include <stdlib.h>

static const char *const FILES[] = {"std_convert.pk", "std_exp.pk",     "std_float.pk",
                                    "std_image.pk",   "std_integer.pk", "std_matrix.pk",
                                    "std_memory.pk",  "std_special.pk", "std_texture.pk",
                                    "std_trig.pk",    "std_wide.pk"};

static _Atomic(Module *) published;

typedef struct {
    Module *module;
    Failure failure;
} Loader;

static void load(void *context) {
    Loader *loader = context;
    builtin_declare_all(loader->module, &loader->failure);
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        const char *source = kernel_file(FILES[i]);
        loader->failure.subject = FILES[i];
        if (!source) REFUSE(&loader->failure, "this file was not built into the library");
        module_parse(loader->module, &loader->failure, source);
    }
}

/* Threads that race each parse a copy, and one is kept. So there is no lock for a fork to catch. */
plait_status library_get(const Module **library) {
    Module *existing = atomic_load(&published);
    *library = existing;
    if (existing) return PLAIT_OK;
    Loader loader = {.module = calloc(1, sizeof(Module))};
    if (!loader.module) return FAIL_HOST_MEMORY();
    loader.module->is_library = true;
    plait_status status = failure_catch(&loader.failure, load, &loader);
    if (status != PLAIT_OK ||
        !atomic_compare_exchange_strong(&published, &existing, loader.module)) {
        module_free(loader.module);
        free(loader.module);
    }
    *library = atomic_load(&published);
    return status;
}
