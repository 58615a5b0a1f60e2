/* What names stand for. A file-level declaration is evaluated at its first use. */
#include "kernel/lower.h"

#include <stdio.h>

enum { MAX_SHARED_LENGTH = 1 << 24 };

void name_bind(Lowerer *lowerer, Name name, Value value) {
    if (lowerer->locals.count == MAX_LOCALS) {
        REJECT(lowerer, "more than %d local names are in scope", MAX_LOCALS);
    }
    PUSH_OR_FAIL(&lowerer->failure, lowerer->locals, (Local){name, value});
}

void lower_check_supported(Lowerer *lowerer, plait_dtype dtype) {
    if (dtype == PLAIT_F64 && !target_has(lowerer->builder.target, PLAIT_FEATURE_F64)) {
        failure_raise(&lowerer->failure, PLAIT_ERROR_UNSUPPORTED,
                      "the device lacks the feature f64");
    }
}

static plait_dtype element_type(Lowerer *lowerer, const Node *declaration) {
    Value type = value_require(lowerer, lower_expression(lowerer, declaration->type), VALUE_TYPE);
    if (type.length != 1 || is_matrix_type(type.dtype)) {
        REJECT(lowerer, "'%s' needs a scalar type", declaration->name.text);
    }
    return type.dtype;
}

static uint32_t words_of(plait_dtype dtype) {
    return plait_dtype_size(dtype) == 8 ? 2 : 1;
}

static uint16_t add_memory(Lowerer *lowerer, const Node *declaration, IrMemory facts) {
    Builder *builder = &lowerer->builder;
    if (builder->memories.count == MAX_MEMORIES) {
        REJECT(lowerer, "there are more than %d buffers and shared arrays", MAX_MEMORIES);
    }
    facts.widest_access = 1;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
    PUSH_OR_FAIL(&lowerer->failure, lowerer->memory_declarations, declaration);
    PUSH_OR_FAIL(&lowerer->failure, builder->memories, (DraftMemory){.facts = facts});
    return (uint16_t)(builder->memories.count - 1);
}

static Value define_shared(Lowerer *lowerer, const Node *declaration) {
    Value array = {.kind = VALUE_MEMORY, .dtype = element_type(lowerer, declaration)};
    bool is_half = array.dtype == PLAIT_F16 || array.dtype == PLAIT_BF16;
    if (!(FAMILY_NUMBER >> array.dtype & 1) && !(is_half && lowerer->is_trusted)) {
        REJECT(lowerer, "a shared array cannot hold %s", plait_dtype_name(array.dtype));
    }
    Value length = lower_expression(lowerer, declaration->length);
    array.length = value_count(lowerer, length, 1, MAX_SHARED_LENGTH, "a shared array's length");
    uint32_t words = (uint32_t)ceil_div(array.length * (int64_t)plait_dtype_size(array.dtype), 4);
    array.memory = add_memory(lowerer, declaration, (IrMemory){.is_shared = true, .words = words});
    return array;
}

/* A param gives its type. */
static Value define(Lowerer *lowerer, const Node *declaration, const Global *global) {
    if (declaration->kind == NODE_SHARED) return define_shared(lowerer, declaration);
    if (declaration->kind == NODE_PARAM) return value_type(element_type(lowerer, declaration), 1);
    if (declaration->kind == NODE_BUFFER) {
        plait_dtype dtype = element_type(lowerer, declaration);
        if (declaration->left)
            return texture_define(lowerer, declaration, dtype, (uint16_t)global->place);
        return (Value){.kind = VALUE_MEMORY, .dtype = dtype, .memory = (uint16_t)global->place};
    }
    Value value = lower_definition(lowerer, declaration);
    if (value.kind == VALUE_DATA && !value_is_constant(lowerer, value)) {
        REJECT(lowerer, "'%s' is not known at compile time", declaration->name.text);
    }
    return value;
}

/* It may load from memory, since a constant or a type cannot need that load in the end. */
static Value define_without_effect(Lowerer *lowerer, const Node *declaration,
                                   const Global *global) {
    Builder *builder = &lowerer->builder;
    const IrValue start = (IrValue)builder->code.count;
    const bool noted_faults = lowerer->notes_faults;
    lowerer->notes_faults = false;
    Value value = define(lowerer, declaration, global);
    lowerer->notes_faults = noted_faults;
    for (IrValue at = start; at < builder->code.count; at++) {
        if (!ir_has_effect(builder_at(builder, at)->op)) continue;
        REJECT(lowerer, "declaring '%s' cannot write memory or meet a barrier",
               declaration->name.text);
    }
    builder_discard(builder, start);
    return value;
}

const char *name_override_subject(Lowerer *lowerer, const Node *declaration) {
    size_t size = strlen(declaration->name.text) + 32;
    char *subject = failure_allocate(&lowerer->failure, &lowerer->arena, size);
    snprintf(subject, size, "the value given for '%s'", declaration->name.text);
    return subject;
}

static Value evaluate_global(Lowerer *lowerer, const Node *declaration, Global *global) {
    if (global->value.kind != VALUE_NOTHING) return global->value;
    if (global->is_evaluating) {
        REJECT(lowerer, "'%s' is defined in terms of itself", declaration->name.text);
    }
    global->is_evaluating = true;
    Position outer = lower_enter(lowerer, declaration);
    Frame *user = lowerer->frame;
    Frame frame = {.is_library = declaration->position.line == 0,
                   .first_local = lowerer->locals.count};
    lowerer->frame = &frame;
    const char *subject = lowerer->failure.subject;
    if (declaration->is_overridden) {
        lowerer->failure.subject = name_override_subject(lowerer, declaration);
    }
    global->value = define_without_effect(lowerer, declaration, global);
    lowerer->failure.subject = subject;
    lowerer->frame = user;
    lower_exit(lowerer, outer);
    return global->value;
}

Value name_evaluate(Lowerer *lowerer, const Node *declaration) {
    return evaluate_global(lowerer, declaration, &lowerer->program_globals[declaration->number]);
}

static Value read_param(Lowerer *lowerer, plait_dtype dtype, uint32_t first_word) {
    Value arguments[2] = {value_type(dtype_computed(dtype), 1)};
    IrValue *words = value_start(lowerer, &arguments[1], PLAIT_U32, words_of(dtype));
    for (uint32_t i = 0; i < words_of(dtype); i++) {
        IrInstruction word = {IR_PARAM, IR_U32, .immediate = first_word + i};
        words[i] = builder_emit(&lowerer->builder, &word);
    }
    return lower_library_call(lowerer, "_from_words", arguments, 2);
}

static Value use_global(Lowerer *lowerer, const Node *declaration, Global *globals) {
    switch (declaration->kind) {
    case NODE_KERNEL: REJECT(lowerer, "the kernel cannot be called or passed");
    case NODE_FUNCTION: return (Value){.kind = VALUE_FUNCTION, .node = declaration};
    case NODE_BUILTIN: return builtin_look_up(lowerer, declaration);
    case NODE_TYPE: return value_type(declaration->dtype, (uint32_t)declaration->bits);
    default: break;
    }
    Global *global = &globals[declaration->number];
    Value value = evaluate_global(lowerer, declaration, global);
    if (value.kind == VALUE_MEMORY) lower_check_supported(lowerer, value.dtype);
    if (declaration->kind != NODE_PARAM) return value;
    return read_param(lowerer, value.dtype, global->place);
}

Local *name_find_local(Lowerer *lowerer, Name name, size_t first) {
    size_t end = lowerer->locals.count;
    while (end > first && !name_equals(lowerer->locals.items[end - 1].name, name)) end--;
    lower_spend_on_search(lowerer, lowerer->locals.count - end);
    return end > first ? &lowerer->locals.items[end - 1] : NULL;
}

/* Helps those who come from C or CUDA. */
static _Noreturn void refuse_unknown(Lowerer *lowerer, Name name) {
    static const char *const SPELLINGS[][2] = {{"float", "f32"},
                                               {"double", "f64"},
                                               {"half", "f16"},
                                               {"int", "i32"},
                                               {"unsigned", "u32"},
                                               {"uint", "u32"},
                                               {"long", "i64"},
                                               {"size_t", "u64"},
                                               {"int32_t", "i32"},
                                               {"uint32_t", "u32"},
                                               {"int64_t", "i64"},
                                               {"uint64_t", "u64"},
                                               {"fabs", "abs"},
                                               {"fabsf", "abs"},
                                               {"fmin", "min"},
                                               {"fminf", "min"},
                                               {"fmax", "max"},
                                               {"fmaxf", "max"},
                                               {"sqrtf", "sqrt"},
                                               {"expf", "exp"},
                                               {"logf", "log"},
                                               {"powf", "pow"},
                                               {"sinf", "sin"},
                                               {"cosf", "cos"},
                                               {"tanhf", "tanh"},
                                               {"fmaf", "fma"},
                                               {"floorf", "floor"},
                                               {"threadIdx", "thread_id"},
                                               {"blockIdx", "group_id"},
                                               {"blockDim", "group_size"},
                                               {"gridDim", "group_count"},
                                               {"__syncthreads", "barrier"},
                                               {"atomicAdd", "atomic_add"}};
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        if (strcmp(name.text, SPELLINGS[i][0]) != 0) continue;
        REJECT(lowerer, "unknown name '%s': write '%s'", name.text, SPELLINGS[i][1]);
    }
    REJECT(lowerer, "unknown name '%s'", name.text);
}

/* These cannot be checked, and the CPU cannot run them. */
static bool needs_trust(const char *name) {
    return strncmp(name, "matrix_", 7) == 0 || strncmp(name, "MATRIX_", 7) == 0 ||
           strcmp(name, "reinterpret") == 0;
}

Value name_look_up(Lowerer *lowerer, Name name) {
    const Frame *frame = lowerer->frame;
    const Local *local = name_find_local(lowerer, name, frame->first_local);
    if (local) return local->value;
    const Node *declaration = frame->is_library ? NULL : module_find(lowerer->program, name);
    if (declaration) return use_global(lowerer, declaration, lowerer->program_globals);
    if (frame->is_library || lowerer->is_trusted || name.text[0] != '_')
        declaration = module_find(lowerer->library, name);
    if (!declaration) refuse_unknown(lowerer, name);
    if (!lowerer->is_trusted && !frame->is_library && needs_trust(name.text)) {
        REJECT(lowerer, "'%s' is only for the library's own kernels", name.text);
    }
    return use_global(lowerer, declaration, lowerer->library_globals);
}

void name_lay_out(Lowerer *lowerer, Ir *ir) {
    const Module *program = lowerer->program;
    for (size_t i = 0; i < program->declarations.count; i++) {
        const Node *declaration = program->declarations.items[i];
        if (declaration->kind != NODE_BUFFER) continue;
        lowerer->failure.position = declaration->position;
        lowerer->program_globals[i].place = add_memory(lowerer, declaration, (IrMemory){0});
        ir->buffer_count++;
    }
    uint32_t length_words = lowerer->mode == MODE_TEMPLATE ? 0 : 2 * ir->buffer_count;
    if (lowerer->mode == MODE_CHECKED) {
        add_memory(lowerer, NULL, (IrMemory){0});
        ir->buffer_count++;
    }
    for (size_t i = 0; i < program->declarations.count; i++) {
        const Node *declaration = program->declarations.items[i];
        if (declaration->kind != NODE_PARAM) continue;
        Global *global = &lowerer->program_globals[i];
        global->place = ir->param_words;
        ir->param_words += words_of(evaluate_global(lowerer, declaration, global).dtype);
    }
    lowerer->lengths_word = ir->param_words;
    ir->param_words += length_words + (lowerer->mode == MODE_CHECKED);
    texture_define_all(lowerer);
}
