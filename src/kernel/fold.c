#include "kernel/fold.h"

#include "core/half.h"

#include <math.h>

double fold_to_double(IrType type, uint64_t bits) {
    return type == IR_F32 ? f32_from_bits((uint32_t)bits) : f64_from_bits(bits);
}

uint64_t fold_from_double(IrType type, double value) {
    return type == IR_F32 ? f32_bits((float)value) : f64_bits(value);
}

static int64_t to_signed(IrType type, uint64_t bits) {
    return type == IR_I32 ? (int32_t)(uint32_t)bits : (int64_t)bits;
}

/* f64 has over twice the precision of f32, so rounding these twice equals rounding once. */
static double float_arithmetic(IrOp op, double a, double b) {
    switch (op) {
    case IR_SQRT: return sqrt(a);
    case IR_FLOOR: return floor(a);
    case IR_CEIL: return ceil(a);
    case IR_TRUNC: return trunc(a);
    case IR_ROUND: return nearbyint(a);
    case IR_FAST_EXP2: return exp2(a);
    case IR_FAST_LOG2: return log2(a);
    case IR_FAST_RECIPROCAL: return 1 / a;
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return a / b;
    case IR_MIN: return a < b ? a : b;
    default: return a > b ? a : b;
    }
}

static uint64_t fold_float(IrOp op, IrType type, const uint64_t operands[3]) {
    uint64_t magnitude_mask = ir_all_ones(type) >> 1;
    if (op == IR_NEG) return operands[0] ^ (magnitude_mask + 1);
    if (op == IR_ABS) return operands[0] & magnitude_mask;
    double a = fold_to_double(type, operands[0]);
    double b = fold_to_double(type, operands[1]);
    if (op != IR_FMA) return fold_from_double(type, float_arithmetic(op, a, b));
    double c = fold_to_double(type, operands[2]);
    return type == IR_F32 ? f32_bits(fmaf((float)a, (float)b, (float)c)) : f64_bits(fma(a, b, c));
}

static bool is_less(IrType type, uint64_t a, uint64_t b) {
    if (ir_is_float(type)) return fold_to_double(type, a) < fold_to_double(type, b);
    return ir_is_signed(type) ? to_signed(type, a) < to_signed(type, b) : a < b;
}

static bool is_equal(IrType type, uint64_t a, uint64_t b) {
    return ir_is_float(type) ? fold_to_double(type, a) == fold_to_double(type, b) : a == b;
}

static uint64_t fold_integer(IrOp op, IrType type, uint64_t a, uint64_t b) {
    unsigned count = b & (ir_width(type) - 1);
    switch (op) {
    case IR_NEG: return 0 - a;
    case IR_NOT: return ~a;
    case IR_LEADING_ZEROS: return a ? (uint64_t)__builtin_clz((uint32_t)a) : 32;
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return b ? a / b : 0;
    case IR_REM: return b ? a % b : 0;
    case IR_MUL_HIGH: return a * b >> 32;
    case IR_MIN: return is_less(type, a, b) ? a : b;
    case IR_MAX: return is_less(type, a, b) ? b : a;
    case IR_AND: return a & b;
    case IR_OR: return a | b;
    case IR_XOR: return a ^ b;
    case IR_SHIFT_LEFT: return a << count;
    default: return ir_is_signed(type) ? (uint64_t)(to_signed(type, a) >> count) : a >> count;
    }
}

static uint64_t convert(IrType to, IrType from, uint64_t bits) {
    if (ir_is_float(from)) {
        double value = fold_to_double(from, bits);
        if (ir_is_float(to)) return fold_from_double(to, value);
        if (value >= 0 && value < 0x1p64) return (uint64_t)value;
        return value < 0 && value >= -0x1p63 ? (uint64_t)(int64_t)value : 0;
    }
    bool is_signed = ir_is_signed(from);
    if (to == IR_F32) return f32_bits(is_signed ? (float)to_signed(from, bits) : (float)bits);
    if (to == IR_F64) return f64_bits(is_signed ? (double)to_signed(from, bits) : (double)bits);
    return is_signed ? (uint64_t)to_signed(from, bits) : bits;
}

uint64_t fold_arithmetic(IrOp op, IrType type, IrType from, const uint64_t operands[3]) {
    uint64_t a = operands[0];
    uint64_t b = operands[1];
    switch (op) {
    case IR_EQUAL: return is_equal(from, a, b);
    case IR_NOT_EQUAL: return !is_equal(from, a, b);
    case IR_LESS: return is_less(from, a, b);
    case IR_LESS_EQUAL: return is_less(from, a, b) || is_equal(from, a, b);
    case IR_SELECT: return a ? b : operands[2];
    case IR_CONVERT: return convert(type, from, a) & ir_all_ones(type);
    case IR_BITCAST: return a;
    case IR_JOIN: return a | b << 32;
    case IR_LOW: return (uint32_t)a;
    case IR_HIGH: return a >> 32;
    case IR_TO_F16_BITS: return f32_to_f16(f32_from_bits((uint32_t)a));
    case IR_FROM_F16_BITS: return f32_bits(f16_to_f32((uint16_t)a));
    default:
        if (ir_is_float(type)) return fold_float(op, type, operands);
        return fold_integer(op, type, a, b) & ir_all_ones(type);
    }
}
