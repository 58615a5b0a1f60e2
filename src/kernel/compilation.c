/* One run of the front end: what it owns, and the steps from a parsed kernel to IR. */
#include "core/error.h"
#include "kernel/lower.h"

#include <stdlib.h>

typedef struct {
    Lowerer lowerer;
    Module program;
    Frame file_level;
    const char *source;
    void (*work)(Lowerer *lowerer, void *context);
    void *context;
} Compilation;

static Global *new_globals(Lowerer *lowerer, const Module *module) {
    size_t size = module->declarations.count * sizeof(Global);
    return failure_allocate(&lowerer->failure, &lowerer->arena, size);
}

static void parse_and_work(void *context) {
    Compilation *compilation = context;
    Lowerer *lowerer = &compilation->lowerer;
    module_parse(&compilation->program, &lowerer->failure, compilation->source);
    lowerer->program = &compilation->program;
    lowerer->program_globals = new_globals(lowerer, lowerer->program);
    lowerer->library_globals = new_globals(lowerer, lowerer->library);
    lowerer->frame = &compilation->file_level;
    builder_start(&lowerer->builder);
    compilation->work(lowerer, compilation->context);
}

plait_status compilation_run(const char *source, const Target *target, Mode mode,
                             void (*work)(Lowerer *lowerer, void *context), void *context) {
    const Module *library = NULL;
    TRY(library_get(&library));
    Compilation *compilation = calloc(1, sizeof *compilation);
    if (!compilation) return FAIL_HOST_MEMORY();
    compilation->source = source;
    compilation->work = work;
    compilation->context = context;
    Lowerer *lowerer = &compilation->lowerer;
    lowerer->mode = mode;
    lowerer->is_trusted = mode == MODE_TEMPLATE;
    lowerer->library = library;
    lowerer->builder.failure = &lowerer->failure;
    lowerer->builder.target = target;
    lowerer->builder.emulate = operator_emulate;

    plait_status status = failure_catch(&lowerer->failure, parse_and_work, compilation);
    builder_free(&lowerer->builder);
    free(lowerer->locals.items);
    free(lowerer->facts.items);
    free((void *)lowerer->memory_declarations.items);
    arena_free(&lowerer->arena);
    module_free(&compilation->program);
    free(compilation);
    return status;
}

static void check_limit(Lowerer *lowerer, const Node *blamed, const char *what, uint64_t used,
                        uint32_t limit) {
    if (used <= limit) return;
    lowerer->failure.position = blamed->position;
    failure_raise(&lowerer->failure, PLAIT_ERROR_UNSUPPORTED,
                  "the kernel needs %llu %s, and the device allows %u", (unsigned long long)used,
                  what, limit);
}

static const Node *last_declared(const Module *program, NodeKind kind) {
    for (size_t i = program->declarations.count; i > 0; i--) {
        const Node *declaration = program->declarations.items[i - 1];
        if (declaration->kind == kind) return declaration;
    }
    return program->kernel;
}

static void check_layout(Lowerer *lowerer, const Ir *ir) {
    const Module *program = lowerer->program;
    const Target *target = lowerer->builder.target;
    check_limit(lowerer, program->kernel->length, "threads in a group", ir->group_size,
                target->max_group_size);
    check_limit(lowerer, last_declared(program, NODE_BUFFER),
                lowerer->mode == MODE_CHECKED ? "buffers, counting one for its index checks"
                                              : "buffers",
                ir->buffer_count, target->max_bindings);
    check_limit(lowerer, last_declared(program, NODE_PARAM), "words of parameters", ir->param_words,
                MAX_PARAM_WORDS);
}

/* Blames the largest array. */
static void check_shared(Lowerer *lowerer, const Ir *ir) {
    const Builder *builder = &lowerer->builder;
    if (ir->memories.count == ir->buffer_count) return;
    uint64_t bytes = 0;
    for (size_t i = ir->buffer_count; i < ir->memories.count; i++) {
        bytes += 4 * (uint64_t)ir->memories.items[i].words;
    }
    const DraftMemory *memories = builder->memories.items;
    size_t largest = ir->buffer_count;
    for (size_t i = largest; i < builder->memories.count; i++) {
        if (memories[i].facts.words > memories[largest].facts.words) largest = i;
    }
    check_limit(lowerer, lowerer->memory_declarations.items[largest], "bytes of shared memory",
                bytes, builder->target->max_shared_bytes);
}

static void check_nesting(Lowerer *lowerer, const Ir *ir) {
    int depth = 0;
    for (size_t i = 0; i < ir->code.count; i++) {
        IrOp op = ir->code.items[i].op;
        depth += (op == IR_IF || op == IR_LOOP || op == IR_BLOCK) - (op == IR_END);
        if (depth <= IR_MAX_NESTING) continue;
        lowerer->failure.position = lowerer->builder.deepest_position;
        REJECT(lowerer, "branches and loops are nested more than %d deep", IR_MAX_NESTING);
    }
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

void compilation_lower_kernel(Lowerer *lowerer, Ir *ir) {
    const Node *kernel = lowerer->program->kernel;
    if (!kernel) REJECT(lowerer, "there is no kernel");
    describe_kernel(lowerer, kernel, ir);
    check_layout(lowerer, ir);
    if (lowerer->mode == MODE_CHECKED) check_start(lowerer);
    lower_inline(lowerer, kernel, NULL, 0);
    if (lowerer->mode == MODE_CHECKED) check_finish(lowerer, ir);
    builder_finish(&lowerer->builder, &lowerer->arena, ir);
    check_shared(lowerer, ir);
    check_nesting(lowerer, ir);
}

plait_status compilation_conclude(plait_status status, const Target *target, Ir *ir) {
    if (status == PLAIT_OK) status = ir_validate(ir, target);
    if (status != PLAIT_OK) ir_free(ir);
    return status;
}
