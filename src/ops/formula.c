#include "ops/formula.h"

#include "kernel/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Node *take_step(const FormulaStep *step, Node *const *arguments, Node *const *values,
                       const FormulaTable *table) {
    if (step->kind == FORMULA_ARGUMENT) return op_convert(arguments[step->args[0]], step->dtype);
    if (step->kind == FORMULA_CONSTANT) return host_scalar(step->dtype, step->constant);
    if (step->kind == FORMULA_LOOK_UP)
        return op_cast(table->look_up(table, values[step->args[0]]), step->dtype);
    Node *operands[MAX_SOURCES] = {NULL};
    for (int i = 0; i < op_arity(step->op); i++) operands[i] = values[step->args[i]];
    if (step->op == OP_CAST) return op_cast(operands[0], step->dtype);
    return op_apply(step->op, step->dtype, operands[0], operands[1], operands[2]);
}

Node *follow_formula(const Formula *formula, Node *const *arguments, const FormulaTable *table) {
    Node **values = calloc(formula->count + 1, sizeof(Node *));
    if (!values) return REFUSE(PLAIT_ERROR_MEMORY, "out of host memory");
    Node *value = NULL;
    for (size_t i = 0; i < formula->count && (i == 0 || value); i++) {
        value = values[i] = take_step(&formula->items[i], arguments, values, table);
    }
    free(values);
    return value;
}

typedef struct {
    LibraryFunction function;
    plait_dtype dtypes[MOST_FUNCTION_ARGUMENTS];
    Formula formula;
} Variant;

static bool is_same_variant(const Variant *a, const Variant *b) {
    for (int i = 0; i < MOST_FUNCTION_CONSTANTS; i++) {
        if (a->function.constants[i].value != b->function.constants[i].value) return false;
    }
    return memcmp(a->dtypes, b->dtypes, sizeof a->dtypes) == 0 &&
           strcmp(a->function.name, b->function.name) == 0 &&
           strcmp(a->function.file, b->function.file) == 0;
}

static plait_status derive(Variant *variant, size_t argument_count) {
    const LibraryFunction *function = &variant->function;
    plait_constant constants[MOST_FUNCTION_CONSTANTS];
    char texts[MOST_FUNCTION_CONSTANTS][16];
    size_t count = 0;
    for (; count < MOST_FUNCTION_CONSTANTS && function->constants[count].name; count++) {
        snprintf(texts[count], sizeof texts[count], "%d", function->constants[count].value);
        constants[count] = (plait_constant){function->constants[count].name, texts[count]};
    }
    const UserSource source = {kernel_file(function->file), constants, count, .is_trusted = true,
                               .function = function->name};
    return user_formula(&source, variant->dtypes, argument_count, &variant->formula);
}

/* The library has only so many variants, so each is derived once and kept. */
static plait_status find_formula(Variant *wanted, size_t argument_count) {
    static LIST(Variant) known;
    for (size_t i = 0; i < known.count; i++) {
        if (!is_same_variant(&known.items[i], wanted)) continue;
        wanted->formula = known.items[i].formula;
        return PLAIT_OK;
    }
    TRY(derive(wanted, argument_count));
    if (LIST_PUSH(known, *wanted)) return PLAIT_OK;
    free(wanted->formula.items);
    return FAIL_HOST_MEMORY();
}

Node *op_library_function(const LibraryFunction *function, Node *const *arguments, size_t count,
                          const FormulaTable *table) {
    Variant variant = {.function = *function};
    for (size_t i = 0; i < count; i++) {
        if (!arguments[i]) return NULL;
        variant.dtypes[i] = arguments[i]->dtype;
    }
    if (find_formula(&variant, count) != PLAIT_OK) return NULL;
    return follow_formula(&variant.formula, arguments, table);
}
