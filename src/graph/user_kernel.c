#include "graph/user_kernel.h"

#include "core/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONSTANTS = 4096, MAX_NATIVE_BYTES = 64 << 20 };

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
    kernel->source =
        (UserSource){keep_text(kernel, text), constants, count, .is_checked = !options->unchecked};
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

static plait_status create(const char *text, const plait_kernel_options *options, bool is_trusted,
                           UserKernel **kernel) {
    UserKernel *fresh = malloc(sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    *fresh = (UserKernel){.references = 1,
                          .gradient = options->gradient,
                          .gradient_context = options->gradient_context};
    plait_status status = keep_source(fresh, text, options);
    fresh->source.is_trusted = is_trusted;
    if (status == PLAIT_OK) status = user_inspect(&fresh->source, &fresh->interface);
    if (status == PLAIT_OK) {
        *kernel = fresh;
    } else {
        user_kernel_release(fresh);
    }
    return status;
}

plait_status user_kernel_create(const char *text, const plait_kernel_options *options,
                                UserKernel **kernel) {
    return create(text, options, false, kernel);
}

plait_status user_kernel_create_trusted(const char *text, const plait_kernel_options *options,
                                        UserKernel **kernel) {
    return create(text, options, true, kernel);
}

/* Moves each param to where a C struct would have it. */
static plait_status lay_out_foreign(UserKernel *kernel) {
    Interface *interface = &kernel->interface;
    ForeignArgument *arguments =
        ARENA_ARRAY(&kernel->arena, ForeignArgument, interface->declared.count);
    if (!arguments) return PLAIT_ERROR_MEMORY;
    uint32_t end = 0;
    for (size_t i = 0; i < interface->declared.count; i++) {
        Declared *declared = &interface->declared.items[i];
        if (declared->texture_rank)
            return FAIL(PLAIT_ERROR_UNSUPPORTED, "a native kernel cannot take the texture `%s`",
                        declared->name);
        arguments[i] = (ForeignArgument){true, declared->role == ROLE_OUTPUT, declared->place, 0};
        if (declared->role != ROLE_PARAM) continue;
        uint32_t bytes = (uint32_t)plait_dtype_size(declared->dtype);
        if (bytes < 4)
            return FAIL(PLAIT_ERROR_DTYPE, "param `%s` of a native kernel must have 32 or 64 bits",
                        declared->name);
        arguments[i] = (ForeignArgument){false, false, (uint32_t)round_up(end, bytes), bytes};
        declared->place = arguments[i].place / sizeof(uint32_t);
        end = arguments[i].place + bytes;
    }
    if (end > MAX_PARAM_WORDS * sizeof(uint32_t))
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d words of params", MAX_PARAM_WORDS);
    kernel->foreign.arguments = arguments;
    kernel->foreign.argument_count = interface->declared.count;
    kernel->foreign.buffer_count = interface->buffer_count;
    kernel->foreign.argument_bytes = end;
    return PLAIT_OK;
}

static plait_status keep_foreign(UserKernel *kernel, const plait_native_source *source) {
    size_t size = source->code_bytes ? source->code_bytes : strlen(source->code);
    if (size > MAX_NATIVE_BYTES)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d bytes of code", MAX_NATIVE_BYTES);
    kernel->language = source->language;
    bytes_append(&kernel->code, source->code, size);
    kernel->foreign =
        (ForeignKernel){.code = &kernel->code, .entry = keep_text(kernel, source->entry)};
    for (int axis = 0; axis < 3; axis++)
        kernel->foreign.group_size[axis] = source->group_size[axis] ? source->group_size[axis] : 1;
    snprintf(kernel->interface.name, sizeof kernel->interface.name, "%s", source->entry);
    bytes_append(&kernel->key, &kernel->language, sizeof kernel->language);
    bytes_append(&kernel->key, kernel->foreign.group_size, sizeof kernel->foreign.group_size);
    bytes_append(&kernel->key, source->code, size);
    TRY(bytes_status(&kernel->code));
    TRY(bytes_status(&kernel->key));
    return kernel->foreign.entry ? lay_out_foreign(kernel) : PLAIT_ERROR_MEMORY;
}

static plait_status check_native(const plait_native_source *source) {
    static const char NAME_CHARACTERS[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (source->language < PLAIT_LANGUAGE_CUDA || source->language > PLAIT_LANGUAGE_SPIRV) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a language", (int)source->language);
    }
    if (!source->code || !source->entry || !source->signature)
        return FAIL(PLAIT_ERROR_ARGUMENT, "`code`, `entry` or `signature` is NULL");
    if (source->language == PLAIT_LANGUAGE_SPIRV && !source->code_bytes)
        return FAIL(PLAIT_ERROR_ARGUMENT, "SPIR-V needs `code_bytes`");
    if (*source->entry && !source->entry[strspn(source->entry, NAME_CHARACTERS)]) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the entry point \"%.64s\" is not an identifier",
                source->entry);
}

plait_status user_kernel_create_native(const plait_native_source *source,
                                       plait_kernel_options options, UserKernel **kernel) {
    TRY(check_native(source));
    Bytes text = {0};
    bytes_print(&text, "%s\nkernel(1) void native_entry_point() {}\n", source->signature);
    options.unchecked = true;
    plait_status status = bytes_status(&text);
    if (status == PLAIT_OK) status = user_kernel_create(text.data, &options, kernel);
    bytes_free(&text);
    if (status != PLAIT_OK) return FAIL(status, "in the signature: %s", error_detail());
    status = keep_foreign(*kernel, source);
    if (status != PLAIT_OK) user_kernel_release(*kernel);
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
    bytes_free(&kernel->code);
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
