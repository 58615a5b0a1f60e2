/* The built-in functions on matrices. kernels/std_matrix.pk turns elements into words for them. */
#include "kernel/lower.h"

static IrValue operand(Lowerer *lowerer, Value value, int dtype) {
    return value_fit(lowerer, value, (plait_dtype)dtype, 1).scalar;
}

static void note_factor_type(Lowerer *lowerer, plait_dtype dtype) {
    Builder *builder = &lowerer->builder;
    if (!target_has_matrices(builder->target, dtype)) {
        failure_raise(&lowerer->failure, PLAIT_ERROR_UNSUPPORTED,
                      "the device has no matrices of %s", plait_dtype_name(dtype));
    }
    if (builder->matrix_dtype && builder->matrix_dtype != dtype) {
        REJECT(lowerer, "the factors in one kernel must all have one type");
    }
    builder->matrix_dtype = dtype;
}

/* Takes (memory, index, stride, by columns, the type to load or the sums to store). */
static IrInstruction describe_access(Lowerer *lowerer, IrOp op, const Value *arguments) {
    Value memory = value_require(lowerer, arguments[0], VALUE_MEMORY);
    IrInstruction access = {op, IR_VOID, 2, .memory = memory.memory};
    access.operands[0] = value_settle(lowerer, arguments[1]).scalar;
    access.operands[1] = operand(lowerer, arguments[2], PLAIT_U32);
    access.immediate = value_count(lowerer, arguments[3], 0, 1, "the choice of rows or columns");
    if (op == IR_MATRIX_STORE) {
        access.operands[access.operand_count++] = operand(lowerer, arguments[4], DTYPE_MATRIX_C);
    } else {
        plait_dtype type = value_require(lowerer, arguments[4], VALUE_TYPE).dtype;
        if (!is_matrix_type(type)) REJECT(lowerer, "%s is no matrix", plait_dtype_name(type));
        access.type = value_ir_type(type);
    }
    if (access.type == IR_MATRIX_A || access.type == IR_MATRIX_B) {
        note_factor_type(lowerer, memory.dtype);
    } else if (memory.dtype != PLAIT_F32) {
        REJECT(lowerer, "a matrix_c lies in memory of f32");
    }
    return access;
}

static IrInstruction describe(Lowerer *lowerer, IrOp op, const Value *arguments) {
    if (op == IR_MATRIX_LOAD || op == IR_MATRIX_STORE)
        return describe_access(lowerer, op, arguments);
    if (op == IR_MATRIX_BARRIER) return (IrInstruction){.op = op};
    IrInstruction result = {op, op == IR_MATRIX_ELEMENT ? IR_F32 : IR_MATRIX_C, .operand_count = 1};
    if (op == IR_MATRIX_MULTIPLY_ADD) {
        result.operand_count = 3;
        for (int i = 0; i < 3; i++) {
            result.operands[i] = operand(lowerer, arguments[i], DTYPE_MATRIX_A + i);
        }
        return result;
    }
    uint32_t last = ir_matrix_length(lowerer->builder.target) - 1;
    result.operands[0] = operand(lowerer, arguments[0], DTYPE_MATRIX_C);
    result.immediate = value_count(lowerer, arguments[1], 0, last, "the element");
    if (op == IR_MATRIX_REPLACE) {
        result.operands[result.operand_count++] = operand(lowerer, arguments[2], PLAIT_F32);
    }
    return result;
}

Value matrix_lower(Lowerer *lowerer, IrOp op, const Value *arguments) {
    if (!lowerer->builder.target->matrix_side) {
        failure_raise(&lowerer->failure, PLAIT_ERROR_UNSUPPORTED, "the device has no matrices");
    }
    IrInstruction instruction = describe(lowerer, op, arguments);
    IrValue value = builder_emit(&lowerer->builder, &instruction);
    return instruction.type == IR_VOID ? (Value){0} : value_of(lowerer, value);
}
