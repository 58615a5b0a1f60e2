#include "kernel/user.h"

#include "core/error.h"
#include "kernel/formula.h"

#include <stdio.h>
#include <stdlib.h>

/* What is refused here is refused by every device. */
static const Target UNLIMITED = {
    .features = UINT64_MAX,
    .max_buffer_bytes = UINT64_MAX,
    .max_group_size = UINT32_MAX,
    .max_shared_bytes = UINT32_MAX,
    .max_bindings = MAX_BINDINGS,
    .matrix_dtypes = 1 << PLAIT_F16 | 1 << PLAIT_BF16,
};

typedef struct {
    const UserSource *source;
    Ir *ir;
    Interface *interface;
    Formula *formula;
    const plait_dtype *dtypes;
    size_t dtype_count;
    bool has_read_subgroup_size;
} Request;

#define REFUSE_ARGUMENT(lowerer, ...)                                                              \
    failure_pass(&(lowerer)->failure, FAIL(PLAIT_ERROR_ARGUMENT, __VA_ARGS__))

static void apply_constant(Lowerer *lowerer, plait_constant constant) {
    if (!constant.name) REFUSE_ARGUMENT(lowerer, "a constant's name is NULL");
    Node *declaration = module_find(lowerer->program, name_of(constant.name));
    if (!declaration || (declaration->kind != NODE_CONST && declaration->kind != NODE_TYPEDEF)) {
        REFUSE_ARGUMENT(lowerer, "the source has no file-level const or typedef called '%.255s'",
                        constant.name);
    }
    if (!constant.value) REFUSE_ARGUMENT(lowerer, "the value of '%s' is NULL", constant.name);
    if (declaration->is_overridden) REFUSE_ARGUMENT(lowerer, "'%s' is given twice", constant.name);
    lowerer->failure.subject = name_override_subject(lowerer, declaration);
    module_override(lowerer->program, &lowerer->failure, declaration, constant.value);
    lowerer->failure.subject = NULL;
}

static void apply_options(Lowerer *lowerer, const UserSource *source) {
    lowerer->is_trusted = source->is_trusted;
    Position end = lowerer->failure.position;
    for (size_t i = 0; i < source->constant_count; i++)
        apply_constant(lowerer, source->constants[i]);
    lowerer->failure.position = end;
}

/* A wrong value is an error even if nothing uses it. */
static void evaluate_overrides(Lowerer *lowerer) {
    for (size_t i = 0; i < lowerer->program->declarations.count; i++) {
        const Node *declaration = lowerer->program->declarations.items[i];
        if (declaration->is_overridden) name_evaluate(lowerer, declaration);
    }
}

static bool is_argument(const Node *declaration) {
    return declaration->kind == NODE_BUFFER || declaration->kind == NODE_PARAM;
}

static void describe_arguments(Lowerer *lowerer, Interface *interface) {
    bool has_output = false;
    for (size_t i = 0; i < lowerer->program->declarations.count; i++) {
        const Node *declaration = lowerer->program->declarations.items[i];
        if (!is_argument(declaration)) continue;
        Value value = name_evaluate(lowerer, declaration);
        Declared declared = {.role = declaration->is_const ? ROLE_INPUT : ROLE_OUTPUT,
                             .dtype = value.dtype,
                             .place = lowerer->program_globals[i].place};
        if (declaration->kind == NODE_PARAM) declared.role = ROLE_PARAM;
        if (value.kind == VALUE_TEXTURE) {
            declared.texture_rank = value.texture_rank;
            declared.texture_channels = value.length;
        }
        snprintf(declared.name, sizeof declared.name, "%.63s", declaration->name.text);
        PUSH_OR_FAIL(&lowerer->failure, interface->declared, declared);
        interface->buffer_count += declared.role != ROLE_PARAM;
        has_output |= declared.role == ROLE_OUTPUT;
        if (!*lowerer->has_read_subgroup_size) continue;
        lowerer->failure.position = declaration->position;
        REJECT(lowerer, "the type of a buffer or param cannot depend on SUBGROUP_SIZE");
    }
    lowerer->failure.position = lowerer->program->kernel->position;
    if (!has_output) REJECT(lowerer, "a kernel needs a buffer that is not const, for its result");
    interface->lengths_word = lowerer->lengths_word;
}

static void compile(Lowerer *lowerer, void *context) {
    Request *request = context;
    apply_options(lowerer, request->source);
    name_lay_out(lowerer, request->ir);
    compilation_lower_kernel(lowerer, request->ir);
}

static const Node *last_function(Lowerer *lowerer) {
    const Node *function = NULL;
    for (size_t i = 0; i < lowerer->program->declarations.count; i++) {
        const Node *declaration = lowerer->program->declarations.items[i];
        NodeKind kind = declaration->kind;
        if (kind == NODE_FUNCTION) function = declaration;
        if (!is_argument(declaration) && kind != NODE_SHARED && kind != NODE_KERNEL) continue;
        lowerer->failure.position = declaration->position;
        if (lowerer->program->kernel)
            REJECT(lowerer, "a source with a kernel is for plait_launch()");
        REJECT(lowerer, "'%s' is for a kernel, and there is no kernel", declaration->name.text);
    }
    if (!function) REJECT(lowerer, "there is no kernel and no function");
    return function;
}

/* A function with an `auto` parameter cannot be checked until its arguments are known. */
static void inspect_function(Lowerer *lowerer, Formula *formula) {
    lowerer->mode = MODE_FORMULA;
    const Node *function = last_function(lowerer);
    plait_dtype dtypes[MAX_ARGUMENTS];
    size_t count = 0;
    for (const Node *parameter = function->items; parameter; parameter = parameter->next) {
        if (!parameter->type) return;
        dtypes[count++] = PLAIT_F32;
    }
    formula_lower(lowerer, function, dtypes, formula);
}

static void inspect(Lowerer *lowerer, void *context) {
    Request *request = context;
    Interface *interface = request->interface;
    lowerer->has_read_subgroup_size = &request->has_read_subgroup_size;
    apply_options(lowerer, request->source);
    interface->has_kernel = lowerer->program->kernel != NULL;
    if (interface->has_kernel) {
        name_lay_out(lowerer, request->ir);
        describe_arguments(lowerer, interface);
        compilation_lower_kernel(lowerer, request->ir);
        memcpy(interface->name, request->ir->name, sizeof interface->name);
    } else {
        inspect_function(lowerer, request->formula);
    }
    evaluate_overrides(lowerer);
}

static Mode mode_of(const UserSource *source) {
    return source->is_checked ? MODE_CHECKED : MODE_UNCHECKED;
}

static plait_status inspect_for(const UserSource *source, const Target *target,
                                Interface *interface, bool *depends_on_subgroups) {
    Ir ir = {0};
    Formula formula = {0};
    Request request = {source, &ir, interface, .formula = &formula};
    plait_status status = compilation_run(source->text, target, mode_of(source), inspect, &request);
    *depends_on_subgroups = request.has_read_subgroup_size || source->is_trusted;
    ir_free(&ir);
    free(formula.items);
    if (status == PLAIT_OK) return status;
    free(interface->declared.items);
    *interface = (Interface){0};
    return status;
}

/* A source may suit some sizes of subgroup and not others. */
plait_status user_inspect(const UserSource *source, Interface *interface) {
    static const uint32_t SUBGROUP_SIZES[] = {1, 8, 32};
    *interface = (Interface){0};
    Target target = UNLIMITED;
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < COUNT_OF(SUBGROUP_SIZES); i++) {
        bool depends_on_subgroups = false;
        target.subgroup_size = SUBGROUP_SIZES[i];
        target.matrix_side = target.subgroup_size == 32 ? 16 : 8;
        status = inspect_for(source, &target, interface, &depends_on_subgroups);
        if (status != PLAIT_ERROR_KERNEL || !depends_on_subgroups) break;
    }
    return status;
}

plait_status user_compile(const UserSource *source, const Target *target, Ir *ir) {
    *ir = (Ir){0};
    Request request = {source, .ir = ir};
    plait_status status = compilation_run(source->text, target, mode_of(source), compile, &request);
    return compilation_conclude(status, target, ir);
}

static void derive_formula(Lowerer *lowerer, void *context) {
    Request *request = context;
    apply_options(lowerer, request->source);
    const char *name = request->source->function;
    const Node *function =
        name ? module_find(lowerer->program, name_of(name)) : last_function(lowerer);
    if (!function) REJECT(lowerer, "there is no function '%s'", name);
    uint32_t wanted = function->item_count;
    if (request->dtype_count != wanted) {
        REFUSE_ARGUMENT(lowerer, "'%s' takes %u argument%s, not %zu", function->name.text, wanted,
                        wanted == 1 ? "" : "s", request->dtype_count);
    }
    formula_lower(lowerer, function, request->dtypes, request->formula);
}

plait_status user_formula(const UserSource *source, const plait_dtype *dtypes, size_t count,
                          Formula *formula) {
    *formula = (Formula){0};
    for (size_t i = 0; i < count; i++) {
        if (is_value_type(dtypes[i])) continue;
        return FAIL(PLAIT_ERROR_DTYPE, "argument %zu is %s, which the kernel language lacks", i,
                    plait_dtype_name(dtypes[i]));
    }
    Request request = {source, .formula = formula, .dtypes = dtypes, .dtype_count = count};
    plait_status status =
        compilation_run(source->text, &UNLIMITED, MODE_FORMULA, derive_formula, &request);
    if (status == PLAIT_OK) return status;
    free(formula->items);
    *formula = (Formula){0};
    return status;
}
