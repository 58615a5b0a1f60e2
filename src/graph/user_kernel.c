#include "graph/user_kernel.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CONSTANTS = 4096 };

/* Copies a string, and makes it part of the key. */
static const char *keep_text(UserKernel *kernel, const char *text) {
    bytes_append(&kernel->key, text, strlen(text) + 1);
    return arena_copy(&kernel->arena, text, strlen(text) + 1);
}

static plait_status keep_source(UserKernel *kernel, const char *text,
                                const plait_kernel_options *options) {
    size_t count = options->constant_count;
    if (count > MAX_CONSTANTS)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d constants", MAX_CONSTANTS);
    if (count > 0 && !options->constants) return FAIL(PLAIT_ERROR_ARGUMENT, "`constants` is NULL");
    bytes_print(&kernel->key, "user kernel, %s\n", options->unchecked ? "unchecked" : "checked");
    plait_constant *constants = ARENA_ARRAY(&kernel->arena, plait_constant, count);
    kernel->source = (UserSource){keep_text(kernel, text), constants, count, !options->unchecked};
    if (!constants || !kernel->source.text) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        plait_constant given = options->constants[i];
        if (!given.name || !given.value)
            return FAIL(PLAIT_ERROR_ARGUMENT, "constant %zu lacks its name or value", i);
        constants[i].name = keep_text(kernel, given.name);
        constants[i].value = keep_text(kernel, given.value);
        if (!constants[i].name || !constants[i].value) return PLAIT_ERROR_MEMORY;
    }
    return bytes_status(&kernel->key);
}

plait_status user_kernel_create(const char *text, const plait_kernel_options *options,
                                UserKernel **kernel) {
    UserKernel *fresh = malloc(sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    *fresh = (UserKernel){.references = 1,
                          .gradient = options->gradient,
                          .gradient_context = options->gradient_context};
    plait_status status = keep_source(fresh, text, options);
    if (status == PLAIT_OK) status = user_inspect(&fresh->source, &fresh->interface);
    if (status == PLAIT_OK) {
        *kernel = fresh;
    } else {
        user_kernel_release(fresh);
    }
    return status;
}

static void forget_formula(UserKernel *kernel) {
    free(kernel->formula.items);
    kernel->formula = (Formula){0};
    bytes_free(&kernel->formula_dtypes);
}

void user_kernel_release(UserKernel *kernel) {
    if (!kernel || --kernel->references > 0) return;
    forget_formula(kernel);
    free(kernel->interface.declared.items);
    bytes_free(&kernel->key);
    arena_free(&kernel->arena);
    free(kernel);
}

plait_status user_kernel_formula(UserKernel *kernel, const plait_dtype *dtypes, size_t count,
                                 const Formula **formula) {
    Bytes *known = &kernel->formula_dtypes;
    size_t size = count * sizeof *dtypes;
    *formula = &kernel->formula;
    if (known->data && known->size == size && memcmp(known->data, dtypes, size) == 0)
        return PLAIT_OK;
    forget_formula(kernel);
    TRY(user_formula(&kernel->source, dtypes, count, &kernel->formula));
    bytes_append(known, dtypes, size);
    return bytes_status(known);
}
