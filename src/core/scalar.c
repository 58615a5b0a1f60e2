#include "core/scalar.h"

#include "core/dtype.h"
#include "core/half.h"
#include "core/philox.h"
#include "core/special.h"

#include <math.h>

static Scalar real(double value) {
    return (Scalar){.real = value};
}

static Scalar integer(int64_t value) {
    return (Scalar){.integer = value};
}

static Scalar round_real(double value, plait_dtype dtype) {
    switch (dtype) {
    case PLAIT_F16: return real(f16_to_f32(f32_to_f16(f64_to_f32_odd(value))));
    case PLAIT_BF16: return real(bf16_to_f32(f32_to_bf16(f64_to_f32_odd(value))));
    case PLAIT_F32: return real((float)value);
    default: return real(value);
    }
}

static Scalar wrap_integer(uint64_t value, plait_dtype dtype) {
    int spare_bits = 64 - 8 * (int)plait_dtype_size(dtype);
    value <<= spare_bits;
    return integer(dtype_is_signed(dtype) ? (int64_t)value >> spare_bits
                                          : (int64_t)(value >> spare_bits));
}

static Scalar saturate(double value, plait_dtype dtype) {
    if (isnan(value)) return integer(0);
    if (value <= (double)dtype_lowest(dtype)) return integer(dtype_lowest(dtype));
    if (value >= (double)dtype_highest(dtype)) return integer((int64_t)dtype_highest(dtype));
    return integer(dtype == PLAIT_U64 ? (int64_t)(uint64_t)value : (int64_t)value);
}

static Scalar integer_to_real(int64_t value, plait_dtype from, plait_dtype to) {
    bool is_negative = value < 0 && from != PLAIT_U64;
    uint64_t magnitude = is_negative ? -(uint64_t)value : (uint64_t)value;
    /* Folds the bits that f64 would round away into one, so that a narrower float rounds once. */
    if (to != PLAIT_F64 && magnitude >> 53) {
        magnitude = (magnitude & ~UINT64_C(0x7FF)) | (magnitude & 0x7FF ? 0x800 : 0);
    }
    return round_real(is_negative ? -(double)magnitude : (double)magnitude, to);
}

Scalar scalar_cast(Scalar value, plait_dtype from, plait_dtype to) {
    if (to == PLAIT_BOOL)
        return integer(dtype_is_float(from) ? value.real != 0 : value.integer != 0);
    if (dtype_is_float(from)) {
        return dtype_is_float(to) ? round_real(value.real, to) : saturate(value.real, to);
    }
    if (dtype_is_float(to)) return integer_to_real(value.integer, from, to);
    return wrap_integer((uint64_t)value.integer, to);
}

Scalar scalar_bitcast(Scalar value, plait_dtype from, plait_dtype to) {
    uint64_t bits = scalar_kernel_bits(value, from);
    return scalar_load(&bits, to);
}

static double real_remainder(double a, double b) {
    double remainder = fmod(a, b);
    if (remainder == 0) return copysign(0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static double real_floor_divide(double a, double b) {
    if (b == 0 || isinf(a) || isinf(b)) return a / b;
    double remainder = fmod(a, b);
    double quotient =
        nearbyint((a - remainder) / b) - (remainder != 0 && (remainder < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double apply_real(ScalarOp op, double a, double b) {
    static double (*const FUNCTIONS[OP_COUNT])(double) = {
        [OP_ABS] = fabs,
        [OP_SQRT] = sqrt,
        [OP_EXP] = exp,
        [OP_EXPM1] = expm1,
        [OP_LOG] = log,
        [OP_LOG1P] = log1p,
        [OP_SIN] = sin,
        [OP_COS] = cos,
        [OP_TANH] = tanh,
        [OP_ERF] = erf,
        [OP_FLOOR] = floor,
        [OP_CEIL] = ceil,
        [OP_TRUNC] = trunc,
        [OP_ROUND] = nearbyint,
        [OP_LOG2] = log2,
        [OP_LOG10] = log10,
        [OP_TAN] = tan,
        [OP_SINH] = sinh,
        [OP_COSH] = cosh,
        [OP_ASINH] = asinh,
        [OP_CBRT] = special_cbrt,
        [OP_ERFC] = erfc,
        [OP_GAMMA] = special_gamma,
        [OP_LGAMMA] = special_lgamma,
        [OP_DIGAMMA] = special_digamma,
    };
    switch (op) {
    case OP_NEG: return -a;
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_COPYSIGN: return copysign(a, b);
    case OP_HYPOT: return hypot(a, b);
    case OP_ATAN2: return atan2(a, b);
    case OP_ZETA: return special_zeta(a, b);
    case OP_FLOOR_DIVIDE: return real_floor_divide(a, b);
    case OP_REMAINDER: return real_remainder(a, b);
    case OP_POW: return pow(a, b);
    case OP_MAX: return a > b || isnan(a) ? a : b;
    case OP_MIN: return a < b || isnan(a) ? a : b;
    default: return FUNCTIONS[op](a);
    }
}

static uint64_t integer_power(uint64_t base, uint64_t exponent, bool is_signed) {
    if (is_signed && (int64_t)exponent < 0 && base != 1 && base != UINT64_MAX) return 0;
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base) power *= exponent & 1 ? base : 1;
    return power;
}

static uint64_t integer_floor_divide(uint64_t a, uint64_t b, bool is_signed) {
    if (b == 0) return 0;
    if (!is_signed) return a / b;
    if ((int64_t)b == -1) return -a;
    int64_t x = (int64_t)a;
    int64_t y = (int64_t)b;
    return (uint64_t)(x / y - (x % y != 0 && (x < 0) != (y < 0)));
}

static bool integer_less(uint64_t a, uint64_t b, bool is_signed) {
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t integer_magnitude(uint64_t a, bool is_signed) {
    return integer_less(a, 0, is_signed) ? -a : a;
}

static uint64_t apply_integer(ScalarOp op, uint64_t a, uint64_t b, bool is_signed) {
    switch (op) {
    case OP_NEG: return -a;
    case OP_ABS: return integer_magnitude(a, is_signed);
    case OP_NOT: return ~a;
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_FLOOR_DIVIDE: return integer_floor_divide(a, b, is_signed);
    case OP_REMAINDER: return b ? a - b * integer_floor_divide(a, b, is_signed) : 0;
    case OP_POW: return integer_power(a, b, is_signed);
    case OP_MAX: return integer_less(a, b, is_signed) ? b : a;
    case OP_MIN: return integer_less(a, b, is_signed) ? a : b;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_GCD:
        return special_gcd(integer_magnitude(a, is_signed), integer_magnitude(b, is_signed));
    case OP_SHIFT_LEFT: return b < 64 ? a << b : 0;
    default: return is_signed ? (uint64_t)((int64_t)a >> (b < 64 ? b : 63)) : b < 64 ? a >> b : 0;
    }
}

static bool compare(ScalarOp op, plait_dtype dtype, Scalar a, Scalar b) {
    bool is_float = dtype_is_float(dtype);
    bool is_equal = is_float ? a.real == b.real : a.integer == b.integer;
    if (op == OP_EQUAL || op == OP_NOT_EQUAL) return is_equal == (op == OP_EQUAL);
    bool is_less =
        is_float ? a.real < b.real
                 : integer_less((uint64_t)a.integer, (uint64_t)b.integer, dtype_is_signed(dtype));
    return is_less || (is_equal && op == OP_LESS_EQUAL);
}

Scalar scalar_apply(ScalarOp op, plait_dtype dtype, const Scalar *operands) {
    Scalar a = operands[0];
    Scalar b = operands[op_arity(op) > 1];
    if (op == OP_WHERE) return a.integer ? b : operands[2];
    if (op == OP_RANDOM) return integer(philox_word((uint64_t)a.integer, (uint64_t)b.integer));
    if (op_is_comparison(op)) return integer(compare(op, dtype, a, b));
    if (dtype_is_float(dtype)) return round_real(apply_real(op, a.real, b.real), dtype);
    uint64_t result =
        apply_integer(op, (uint64_t)a.integer, (uint64_t)b.integer, dtype_is_signed(dtype));
    return dtype == PLAIT_BOOL ? integer((int64_t)(result & 1)) : wrap_integer(result, dtype);
}

uint64_t scalar_kernel_bits(Scalar value, plait_dtype dtype) {
    if (plait_dtype_size(dtype) == 8) return (uint64_t)value.integer;
    return dtype_is_float(dtype) ? f32_bits((float)value.real) : (uint32_t)value.integer;
}

/* Every supported host is little-endian, as the devices are. */
Scalar scalar_load(const void *element, plait_dtype dtype) {
    uint64_t bits = 0;
    memcpy(&bits, element, plait_dtype_size(dtype));
    switch (dtype) {
    case PLAIT_F16: return real(f16_to_f32((uint16_t)bits));
    case PLAIT_BF16: return real(bf16_to_f32((uint16_t)bits));
    case PLAIT_F32: return real(f32_from_bits((uint32_t)bits));
    default: return wrap_integer(bits, dtype);
    }
}

void scalar_store(Scalar value, plait_dtype dtype, void *element) {
    uint64_t bits = scalar_kernel_bits(value, dtype);
    if (dtype == PLAIT_F16) bits = f32_to_f16((float)value.real);
    if (dtype == PLAIT_BF16) bits = f32_to_bf16((float)value.real);
    memcpy(element, &bits, plait_dtype_size(dtype));
}
