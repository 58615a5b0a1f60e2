#include "kernel/compile.h"

#include "core/error.h"
#include "kernel/lower.h"

#include <stdlib.h>

typedef struct {
    Lowerer lowerer;
    Module program;
    Frame file_level;
    const char *source;
    Ir *ir;
} Compilation;

static Global *new_globals(Lowerer *lowerer, const Module *module) {
    size_t size = module->declarations.count * sizeof(Global);
    return failure_allocate(&lowerer->failure, &lowerer->arena, size);
}

static void describe_kernel(Lowerer *lowerer, const Node *kernel, Ir *ir) {
    lowerer->failure.position = kernel->position;
    size_t size = strlen(kernel->name.text);
    if (size >= sizeof ir->name) {
        REJECT(lowerer, "a kernel's name has at most %zu characters", sizeof ir->name - 1);
    }
    memcpy(ir->name, kernel->name.text, size);
    Value group_size = lower_expression(lowerer, kernel->length);
    ir->group_size = value_count(lowerer, group_size, 1, INT32_MAX, "the group size");
    lowerer->builder.group_size = ir->group_size;
}

static void compile(void *context) {
    Compilation *compilation = context;
    Lowerer *lowerer = &compilation->lowerer;
    module_parse(&compilation->program, &lowerer->failure, compilation->source);
    const Node *kernel = compilation->program.kernel;
    if (!kernel) REJECT(lowerer, "there is no kernel");
    lowerer->program = &compilation->program;
    lowerer->program_globals = new_globals(lowerer, lowerer->program);
    lowerer->library_globals = new_globals(lowerer, lowerer->library);
    lowerer->frame = &compilation->file_level;
    builder_start(&lowerer->builder);
    name_lay_out(lowerer, compilation->ir);
    describe_kernel(lowerer, kernel, compilation->ir);
    lower_inline(lowerer, kernel, NULL, 0);
    builder_finish(&lowerer->builder, &lowerer->arena, compilation->ir);
}

plait_status kernel_compile(const char *source, const Target *target, Ir *ir) {
    *ir = (Ir){0};
    const Module *library = NULL;
    TRY(library_get(&library));
    Compilation *compilation = calloc(1, sizeof *compilation);
    if (!compilation) return FAIL_HOST_MEMORY();
    compilation->source = source;
    compilation->ir = ir;
    Lowerer *lowerer = &compilation->lowerer;
    lowerer->library = library;
    lowerer->builder.failure = &lowerer->failure;
    lowerer->builder.target = target;
    lowerer->builder.emulate = operator_emulate;

    plait_status status = failure_catch(&lowerer->failure, compile, compilation);
    builder_free(&lowerer->builder);
    free(lowerer->locals.items);
    arena_free(&lowerer->arena);
    module_free(&compilation->program);
    free(compilation);
    if (status == PLAIT_OK) status = ir_validate(ir, target);
    if (status != PLAIT_OK) ir_free(ir);
    return status;
}
