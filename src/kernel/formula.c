/* The function is lowered as for a device with every feature, except that what a ScalarOp can do in
 * one step stays whole. The draft is then flattened, and what the result needs is translated. */
#include "kernel/formula.h"
#include "kernel/ir_scalar_op.h"

void formula_refuse(Lowerer *lowerer, const char *name) {
    REJECT(lowerer, "a function for plait_map() cannot use '%s'", name);
}

/* The library's functions have the names of their operations. */
ScalarOp formula_op_of(const Node *function) {
    const char *name = function->name.text;
    if (strcmp(name, "maximum") == 0) return OP_MAX;
    if (strcmp(name, "minimum") == 0) return OP_MIN;
    ScalarOp op = OP_CAST;
    while (op < OP_COUNT && strcmp(op_name(op), name) != 0) op++;
    return op;
}

static Scalar constant_of(const Lowerer *lowerer, IrValue value) {
    const IrInstruction *constant = builder_at(&lowerer->builder, value);
    uint64_t bits = constant->immediate;
    if (ir_is_float(constant->type)) return (Scalar){.real = fold_to_double(constant->type, bits)};
    return (Scalar){.integer = constant->type == IR_I32 ? (int32_t)bits : (int64_t)bits};
}

static IrValue emit_whole(Lowerer *lowerer, const IrInstruction *instruction, ScalarOp op,
                          plait_dtype dtype) {
    Builder *builder = &lowerer->builder;
    Scalar operands[2] = {{0}};
    for (int i = 0; i < instruction->operand_count; i++) {
        IrValue operand = instruction->operands[i];
        if (!builder_is_constant(builder, operand)) return builder_emit(builder, instruction);
        operands[i] = constant_of(lowerer, operand);
    }
    plait_dtype from = value_of(lowerer, instruction->operands[0]).dtype;
    Scalar folded =
        op == OP_CAST ? scalar_cast(operands[0], from, dtype) : scalar_apply(op, from, operands);
    return builder_constant(builder, instruction->type, scalar_kernel_bits(folded, dtype));
}

Value formula_apply(Lowerer *lowerer, ScalarOp op, plait_dtype dtype, const Value *operands) {
    uint16_t count = (uint16_t)op_arity(op);
    uint32_t length = value_common_length(lowerer, operands, count);
    Value result;
    IrValue *elements = value_start(lowerer, &result, dtype_computed(dtype), length);
    for (uint32_t i = 0; i < length; i++) {
        IrInstruction instruction = {WHOLE_OP, value_ir_type(result.dtype), count,
                                     .immediate = op | (unsigned)dtype << 8};
        for (int k = 0; k < count; k++) instruction.operands[k] = value_at(operands[k], i);
        elements[i] = emit_whole(lowerer, &instruction, op, dtype);
    }
    return result;
}

/* The operation of a look-up, which is no ScalarOp. */
enum { LOOK_UP = OP_COUNT };

Value formula_look_up(Lowerer *lowerer, plait_dtype dtype, IrValue index) {
    IrInstruction instruction = {WHOLE_OP, value_ir_type(dtype), 1, .operands = {index},
                                 .immediate = LOOK_UP | (unsigned)dtype << 8};
    return value_of(lowerer, builder_emit(&lowerer->builder, &instruction));
}

Value formula_argument(Lowerer *lowerer, Value argument, plait_dtype declared) {
    IrType type = value_ir_type(declared ? declared : argument.dtype);
    IrInstruction param = {IR_PARAM, type, .immediate = argument.variable};
    return value_of(lowerer, builder_emit(&lowerer->builder, &param));
}

static uint32_t add_step(Lowerer *lowerer, Formula *formula, FormulaStep step) {
    if (formula->count == MAX_FORMULA_STEPS) {
        REJECT(lowerer, "a function for plait_map() has at most %d operations", MAX_FORMULA_STEPS);
    }
    PUSH_OR_FAIL(&lowerer->failure, *formula, step);
    return (uint32_t)formula->count - 1;
}

static uint32_t add_cast(Lowerer *lowerer, Formula *formula, uint32_t step, plait_dtype dtype) {
    FormulaStep source = formula->items[step];
    if (source.dtype == dtype) return step;
    return add_step(lowerer, formula, (FormulaStep){FORMULA_APPLY, dtype, OP_CAST, .args = {step}});
}

/* Low halves come only from conversions between integers. */
static ScalarOp op_of(const IrInstruction *instruction) {
    if (instruction->op == WHOLE_OP) return (ScalarOp)(instruction->immediate & 0xFF);
    if (instruction->op == IR_BITCAST) return OP_BITCAST;
    if (instruction->op == IR_DIV && !ir_is_float(instruction->type)) return OP_FLOOR_DIVIDE;
    return ir_scalar_op(instruction->op);
}

static uint32_t translate(Lowerer *lowerer, Formula *formula, IrValue value,
                          const uint32_t *steps) {
    const IrInstruction *instruction = builder_at(&lowerer->builder, value);
    plait_dtype dtype = value_of(lowerer, value).dtype;
    FormulaStep step = {FORMULA_APPLY, .dtype = dtype};
    if (instruction->op == IR_CONSTANT) {
        step.kind = FORMULA_CONSTANT;
        step.constant = constant_of(lowerer, value);
    } else if (instruction->op == IR_PARAM) {
        step.kind = FORMULA_ARGUMENT;
        step.args[0] = (uint32_t)instruction->immediate;
    } else {
        step.op = op_of(instruction);
        if ((int)step.op == LOOK_UP) step.kind = FORMULA_LOOK_UP;
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        step.args[i] = steps[instruction->operands[i]];
    }
    if (step.op == OP_SHIFT_LEFT || step.op == OP_SHIFT_RIGHT) {
        step.args[1] = add_cast(lowerer, formula, step.args[1], dtype);
    }
    if (instruction->op == WHOLE_OP) step.dtype = (plait_dtype)(instruction->immediate >> 8);
    return add_cast(lowerer, formula, add_step(lowerer, formula, step), dtype);
}

static void translate_needed(Lowerer *lowerer, Formula *formula, IrValue result) {
    size_t count = (size_t)result + 1;
    bool *is_needed = failure_allocate(&lowerer->failure, &lowerer->arena, count);
    uint32_t *steps = failure_allocate(&lowerer->failure, &lowerer->arena, count * sizeof *steps);
    is_needed[result] = true;
    for (IrValue value = result; value > 0; value--) {
        const IrInstruction *instruction = builder_at(&lowerer->builder, value);
        for (int i = 0; is_needed[value] && i < instruction->operand_count; i++) {
            is_needed[instruction->operands[i]] = true;
        }
    }
    for (IrValue value = 1; value <= result; value++) {
        if (is_needed[value]) steps[value] = translate(lowerer, formula, value, steps);
    }
}

/* Undoes the widening of a value that has just been narrowed, rather than narrow it again. */
static void narrow_result(Lowerer *lowerer, Formula *formula, plait_dtype dtype) {
    uint32_t last = (uint32_t)formula->count - 1;
    if (last > 0 && formula->items[last - 1].dtype == dtype) {
        formula->count--;
    } else {
        add_cast(lowerer, formula, last, dtype);
    }
}

void formula_lower(Lowerer *lowerer, const Node *function, const plait_dtype *dtypes,
                   Formula *formula) {
    Value arguments[MAX_ARGUMENTS];
    for (uint32_t i = 0; i < function->item_count; i++) {
        arguments[i] = (Value){VALUE_ARGUMENT, dtypes[i], .length = 1, .variable = i};
    }
    lowerer->failure.position = function->position;
    /* Flattening guards the gradient of only what is computed inside a branch. */
    lowerer->builder.keeps_sides_apart = !lowerer->is_trusted;
    Value result = lower_inline(lowerer, function, arguments, function->item_count);
    if (result.kind != VALUE_DATA || result.length != 1) {
        REJECT(lowerer, "'%s' must return a scalar, for plait_map()", function->name.text);
    }
    IrValue scalar = value_settle(lowerer, result).scalar;
    translate_needed(lowerer, formula, flatten_draft(lowerer, scalar));
    if (result.narrow) narrow_result(lowerer, formula, result.narrow);
}
