/* SPIR-V for the instructions that compute one value from others. */
#include "codegen/spirv_writer.h"

#include <spirv/unified1/GLSL.std.450.h>

/* An opcode for each class of operand. */
typedef struct {
    uint16_t for_float, for_signed, for_unsigned, for_bool;
} Opcodes;

static const Opcodes CORE_OPCODES[IR_OP_COUNT] = {
    [IR_NEG] = {SpvOpFNegate, SpvOpSNegate, SpvOpSNegate, 0},
    [IR_NOT] = {0, SpvOpNot, SpvOpNot, SpvOpLogicalNot},
    [IR_ADD] = {SpvOpFAdd, SpvOpIAdd, SpvOpIAdd, 0},
    [IR_SUB] = {SpvOpFSub, SpvOpISub, SpvOpISub, 0},
    [IR_MUL] = {SpvOpFMul, SpvOpIMul, SpvOpIMul, 0},
    [IR_DIV] = {SpvOpFDiv, 0, SpvOpUDiv, 0},
    [IR_REM] = {0, 0, SpvOpUMod, 0},
    [IR_AND] = {0, SpvOpBitwiseAnd, SpvOpBitwiseAnd, SpvOpLogicalAnd},
    [IR_OR] = {0, SpvOpBitwiseOr, SpvOpBitwiseOr, SpvOpLogicalOr},
    [IR_XOR] = {0, SpvOpBitwiseXor, SpvOpBitwiseXor, SpvOpLogicalNotEqual},
    [IR_SHIFT_LEFT] = {0, SpvOpShiftLeftLogical, SpvOpShiftLeftLogical, 0},
    [IR_SHIFT_RIGHT] = {0, SpvOpShiftRightArithmetic, SpvOpShiftRightLogical, 0},
    [IR_EQUAL] = {SpvOpFOrdEqual, SpvOpIEqual, SpvOpIEqual, SpvOpLogicalEqual},
    [IR_NOT_EQUAL] = {SpvOpFUnordNotEqual, SpvOpINotEqual, SpvOpINotEqual, SpvOpLogicalNotEqual},
    [IR_LESS] = {SpvOpFOrdLessThan, SpvOpSLessThan, SpvOpULessThan, 0},
    [IR_LESS_EQUAL] = {SpvOpFOrdLessThanEqual, SpvOpSLessThanEqual, SpvOpULessThanEqual, 0},
    [IR_SELECT] = {0, 0, 0, SpvOpSelect},
};

static const Opcodes GLSL_OPCODES[IR_OP_COUNT] = {
    [IR_ABS] = {.for_float = GLSLstd450FAbs},
    [IR_SQRT] = {.for_float = GLSLstd450Sqrt},
    [IR_FLOOR] = {.for_float = GLSLstd450Floor},
    [IR_CEIL] = {.for_float = GLSLstd450Ceil},
    [IR_TRUNC] = {.for_float = GLSLstd450Trunc},
    [IR_ROUND] = {.for_float = GLSLstd450RoundEven},
    [IR_FAST_EXP2] = {.for_float = GLSLstd450Exp2},
    [IR_FAST_LOG2] = {.for_float = GLSLstd450Log2},
    [IR_FMA] = {.for_float = GLSLstd450Fma},
    [IR_MIN] = {GLSLstd450FMin, GLSLstd450SMin, GLSLstd450UMin, 0},
    [IR_MAX] = {GLSLstd450FMax, GLSLstd450SMax, GLSLstd450UMax, 0},
};

static uint32_t opcode_for(const Opcodes *opcodes, IrType type) {
    if (type == IR_BOOL) return opcodes->for_bool;
    if (ir_is_float(type)) return opcodes->for_float;
    return ir_is_signed(type) ? opcodes->for_signed : opcodes->for_unsigned;
}

/* Without this, Vulkan lets the driver contract, reassociate and drop roundings. */
static SpvId exact(SpirvModule *module, SpvId value) {
    spirv_decorate(module, value, WORDS(SpvDecorationNoContraction));
    return value;
}

static SpvId bitcast(SpirvModule *module, SpvId value, IrType from, IrType to) {
    if (from == to) return value;
    return spirv_value(module, SpvOpBitcast, spirv_scalar_type(module, to), WORDS(value));
}

static SpvId join(SpirvModule *module, SpvId low, SpvId high, IrType type) {
    SpvId pair = spirv_words_type(module, 2);
    SpvId halves = spirv_value(module, SpvOpCompositeConstruct, pair, WORDS(low, high));
    return spirv_value(module, SpvOpBitcast, spirv_scalar_type(module, type), WORDS(halves));
}

static SpvId half_of(SpirvModule *module, SpvId value, bool is_high) {
    SpvId halves = spirv_value(module, SpvOpBitcast, spirv_words_type(module, 2), WORDS(value));
    return spirv_value(module, SpvOpCompositeExtract, spirv_words_type(module, 1),
                       WORDS(halves, is_high));
}

/* lavapipe rounds and truncates a small negative f64 to +0. */
static SpvId restore_sign(SpirvModule *module, SpvId rounded, SpvId original) {
    SpvId word = spirv_words_type(module, 1);
    SpvId high = half_of(module, original, true);
    SpvId sign =
        spirv_value(module, SpvOpBitwiseAnd, word, WORDS(high, spirv_u32(module, 1U << 31)));
    high = spirv_value(module, SpvOpBitwiseOr, word, WORDS(half_of(module, rounded, true), sign));
    return join(module, half_of(module, rounded, false), high, IR_F64);
}

/* lavapipe takes x * 0 and x / 0 for 0, and x + 0 for x, whatever the module asks. So arithmetic
 * gets a zero that is not a constant: the top bit of a group count. */
static SpvId hidden_zero(SpirvWriter *writer, IrType type) {
    SpirvModule *module = &writer->module;
    SpvId count = spirv_load_axis(writer, SpvBuiltInNumWorkgroups, 2);
    SpvId zero = spirv_value(module, SpvOpShiftRightLogical, spirv_words_type(module, 1),
                             WORDS(count, spirv_u32(module, 31)));
    return type == IR_F64 ? join(module, zero, zero, type) : bitcast(module, zero, IR_U32, type);
}

static SpvId arithmetic_operand(SpirvWriter *writer, const IrInstruction *instruction, int index) {
    const IrInstruction *operand = &writer->ir->code.items[instruction->operands[index]];
    IrOp op = instruction->op;
    bool is_zero = operand->op == IR_CONSTANT && ir_is_float(operand->type) && !operand->immediate;
    if (is_zero && (op == IR_FMA || (op >= IR_ADD && op <= IR_DIV))) {
        return hidden_zero(writer, operand->type);
    }
    return spirv_operand(writer, instruction, index);
}

static SpvId from_tables(SpirvWriter *writer, const IrInstruction *instruction, SpvId type) {
    SpirvModule *module = &writer->module;
    IrType operand_type = spirv_operand_type(writer, instruction, 0);
    uint32_t core = opcode_for(&CORE_OPCODES[instruction->op], operand_type);
    uint32_t words[2 + IR_MAX_OPERANDS] = {
        writer->glsl, opcode_for(&GLSL_OPCODES[instruction->op], operand_type)};
    size_t count = instruction->operand_count;
    for (size_t i = 0; i < count; i++)
        words[2 + i] = arithmetic_operand(writer, instruction, (int)i);
    SpvId value = core ? spirv_value(module, (SpvOp)core, type, (SpirvWords){words + 2, count})
                       : spirv_value(module, SpvOpExtInst, type, (SpirvWords){words, 2 + count});
    return ir_is_float(operand_type) ? exact(module, value) : value;
}

/* Not OpSConvert: Mesa 22 miscompiles a comparison of its result with a constant. */
static SpvId extend_sign(SpirvModule *module, SpvId value, IrType to) {
    SpvId low = bitcast(module, value, IR_I32, IR_U32);
    SpvId high = spirv_value(module, SpvOpShiftRightArithmetic, spirv_scalar_type(module, IR_I32),
                             WORDS(value, spirv_u32(module, 31)));
    return join(module, low, bitcast(module, high, IR_I32, IR_U32), to);
}

static SpvId convert_integer(SpirvModule *module, SpvId value, IrType from, IrType to) {
    if (ir_is_wide(from) == ir_is_wide(to)) return bitcast(module, value, from, to);
    if (from == IR_I32) return extend_sign(module, value, to);
    if (from == IR_I64) value = bitcast(module, value, from, IR_U64);
    IrType resized = ir_is_wide(to) ? IR_U64 : IR_U32;
    value = spirv_value(module, SpvOpUConvert, spirv_scalar_type(module, resized), WORDS(value));
    return bitcast(module, value, resized, to);
}

static SpvId convert(SpirvModule *module, SpvId value, IrType from, IrType to) {
    if (from == to) return value;
    if (!ir_is_float(from) && !ir_is_float(to)) return convert_integer(module, value, from, to);
    SpvOp op = SpvOpFConvert;
    if (!ir_is_float(from)) op = ir_is_signed(from) ? SpvOpConvertSToF : SpvOpConvertUToF;
    if (!ir_is_float(to)) op = ir_is_signed(to) ? SpvOpConvertFToS : SpvOpConvertFToU;
    return exact(module, spirv_value(module, op, spirv_scalar_type(module, to), WORDS(value)));
}

/* The bits pass through a pair of halves, which needs no 16-bit integers. PackHalf2x16 would not
 * do: its rounding is unspecified. */
static SpvId convert_half(SpirvWriter *writer, IrOp op, SpvId type, SpvId value) {
    SpirvModule *module = &writer->module;
    spirv_require(module, SpvCapabilityFloat16, NULL);
    SpvId half = spirv_type(module, SpvOpTypeFloat, WORDS(16));
    SpvId pair = spirv_type(module, SpvOpTypeVector, WORDS(half, 2));
    if (op == IR_FROM_F16_BITS) {
        value = spirv_value(module, SpvOpBitcast, pair, WORDS(value));
        value = spirv_value(module, SpvOpCompositeExtract, half, WORDS(value, 0));
        return exact(module, spirv_value(module, SpvOpFConvert, type, WORDS(value)));
    }
    value = exact(module, spirv_value(module, SpvOpFConvert, half, WORDS(value)));
    value = spirv_value(module, SpvOpCompositeConstruct, pair, WORDS(value, value));
    value = spirv_value(module, SpvOpBitcast, type, WORDS(value));
    /* NVIDIA's compiler drops a round trip through f16 that it can see, and the rounding with it.
     */
    SpvId mask = spirv_value(module, SpvOpBitwiseXor, type,
                             WORDS(spirv_u32(module, 0xFFFF), hidden_zero(writer, IR_U32)));
    return spirv_value(module, SpvOpBitwiseAnd, type, WORDS(value, mask));
}

SpvId spirv_arithmetic(SpirvWriter *writer, const IrInstruction *instruction) {
    SpirvModule *module = &writer->module;
    SpvId type = spirv_scalar_type(module, instruction->type);
    IrType from = spirv_operand_type(writer, instruction, 0);
    SpvId a = spirv_operand(writer, instruction, 0);
    SpvId b = instruction->operand_count > 1 ? spirv_operand(writer, instruction, 1) : 0;
    switch (instruction->op) {
    case IR_FAST_RECIPROCAL: {
        SpvId one = spirv_constant(module, IR_F32, 0x3F800000);
        return exact(module, spirv_value(module, SpvOpFDiv, type, WORDS(one, a)));
    }
    case IR_LEADING_ZEROS: { /* The highest bit of 0 is bit -1. */
        SpvId highest =
            spirv_value(module, SpvOpExtInst, type, WORDS(writer->glsl, GLSLstd450FindUMsb, a));
        return spirv_value(module, SpvOpISub, type, WORDS(spirv_u32(module, 31), highest));
    }
    case IR_MUL_HIGH: {
        SpvId halves = spirv_type(module, SpvOpTypeStruct, WORDS(type, type));
        SpvId product = spirv_value(module, SpvOpUMulExtended, halves, WORDS(a, b));
        return spirv_value(module, SpvOpCompositeExtract, type, WORDS(product, 1));
    }
    case IR_JOIN: return join(module, a, b, instruction->type);
    case IR_LOW:
    case IR_HIGH: return half_of(module, a, instruction->op == IR_HIGH);
    case IR_TRUNC:
    case IR_ROUND: {
        SpvId rounded = from_tables(writer, instruction, type);
        return from == IR_F64 ? restore_sign(module, rounded, a) : rounded;
    }
    case IR_CONVERT: return convert(module, a, from, instruction->type);
    case IR_BITCAST: return bitcast(module, a, from, instruction->type);
    case IR_TO_F16_BITS:
    case IR_FROM_F16_BITS: return convert_half(writer, instruction->op, type, a);
    default: return from_tables(writer, instruction, type);
    }
}
