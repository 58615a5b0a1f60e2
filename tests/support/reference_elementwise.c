#include "reference.h"

#include "harness.h"

#include "digamma.h"

#include <math.h>

static int kind_of(plait_dtype dtype) {
    return dtype == PLAIT_BOOL ? 0 : dtype_is_float(dtype) ? 2 : 1;
}

static plait_dtype promote_pair(plait_dtype a, plait_dtype b) {
    if (a == b) return a;
    if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
    plait_dtype wider = dtype_bits(a) > dtype_bits(b) ? a : b;
    if (dtype_is_float(a)) return dtype_bits(a) == dtype_bits(b) ? PLAIT_F32 : wider;
    if (dtype_is_signed(a) == dtype_is_signed(b)) return wider;
    plait_dtype with_sign = dtype_is_signed(a) ? a : b, without = dtype_is_signed(a) ? b : a;
    if (dtype_bits(with_sign) > dtype_bits(without)) return with_sign;
    return without == PLAIT_U64 ? PLAIT_NO_DTYPE : (plait_dtype)(without - PLAIT_U8 + PLAIT_I16);
}

plait_dtype reference_promote(const Array *const *x, int count) {
    plait_dtype strong = PLAIT_BOOL, weak = PLAIT_BOOL;
    for (int i = 0; i < count && strong != PLAIT_NO_DTYPE; i++) {
        if (x[i] && x[i]->weak) weak = promote_pair(weak, x[i]->dtype);
        if (x[i] && !x[i]->weak) strong = promote_pair(strong, x[i]->dtype);
    }
    if (strong == PLAIT_NO_DTYPE || kind_of(weak) <= kind_of(strong)) return strong;
    return weak == PLAIT_F64 ? PLAIT_F32 : weak;
}

/* Python's rule: the result has the sign of `b`. */
static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static long double log_of_sum_of_exponentials(long double a, long double b) {
    if (a == b) return a + logl(2);
    return a < b ? b + log1pl(expl(a - b)) : a + log1pl(expl(b - a));
}

/* Not every C library gets the poles and the overflow right. */
static double gamma_of(double a) {
    if (a < 0 && a == floor(a)) return NAN;
    return a > 200 ? INFINITY : a < -200 ? 0 : (double)tgammal(a);
}

/* The gap is half as wide on the side of a power of two that faces 0. */
static double next_value(plait_dtype dtype, double a, double b) {
    if (isnan(a) || isnan(b) || a == b) return isnan(a) ? a : b;
    double smallest = dtype_smallest_normal(dtype);
    long double from = isinf(a) ? copysignl(4, a) / smallest : a;
    long double size = fabsl(from) * ((a < b) == (a < 0) ? 1 - 0x1p-60L : 1);
    long double gap = ldexpl(dtype_epsilon(dtype), ilogbl(fmaxl(size, smallest)));
    return dtype_round(dtype, a < b ? from + gap : from - gap);
}

static double real_result(Op op, double a, double b) {
    switch (op) {
    case OP_NEG: return -a;
    case OP_ABS: return fabs(a);
    case OP_SIGN: return a > 0 ? 1 : a < 0 ? -1 : fabs(a);
    case OP_SQUARE: return a * a;
    case OP_FLOOR: return floor(a);
    case OP_CEIL: return ceil(a);
    case OP_TRUNC: return trunc(a);
    case OP_ROUND: return rint(a);
    case OP_RELU: return a < 0 ? 0 : a;
    case OP_SQRT: return sqrt(a);
    case OP_RECIPROCAL: return 1 / a;
    case OP_EXP: return exp(a);
    case OP_EXPM1: return expm1(a);
    case OP_LOG: return log(a);
    case OP_LOG1P: return log1p(a);
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_TANH: return tanh(a);
    case OP_ERF: return erf(a);
    case OP_SIGMOID: return (double)(1 / (1 + expl(-a)));
    case OP_TAN: return tan(a);
    case OP_ASIN: return (double)asinl(a);
    case OP_ACOS: return (double)acosl(a);
    case OP_ATAN: return (double)atanl(a);
    case OP_SINH: return (double)sinhl(a);
    case OP_COSH: return (double)coshl(a);
    case OP_ASINH: return (double)asinhl(a);
    case OP_ACOSH: return (double)acoshl(a);
    case OP_ATANH: return (double)atanhl(a);
    case OP_LOG2: return (double)log2l(a);
    case OP_LOG10: return (double)log10l(a);
    case OP_CBRT: return (double)cbrtl(a);
    case OP_ERFC: return (double)erfcl(a);
    case OP_GAMMA: return gamma_of(a);
    case OP_LGAMMA: return (double)lgammal(a);
    case OP_DIGAMMA: return (double)exact_digamma(a);
    case OP_ATAN2: return (double)atan2l(a, b);
    case OP_HYPOT: return (double)hypotl(a, b);
    case OP_LOGADDEXP: return (double)log_of_sum_of_exponentials(a, b);
    case OP_COPYSIGN: return copysign(a, b);
    case OP_SIGNBIT: return signbit(a) != 0;
    case OP_ISNAN: return isnan(a) != 0;
    case OP_ISINF: return isinf(a) != 0;
    case OP_ISFINITE: return isfinite(a) != 0;
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_FLOOR_DIVIDE: return floor(a / b);
    case OP_REMAINDER: return floored_remainder(a, b);
    case OP_POW: return pow(a, b);
    case OP_MAXIMUM: return isnan(a) || a > b ? a : b;
    case OP_MINIMUM: return isnan(a) || a < b ? a : b;
    case OP_EQUAL: return a == b;
    case OP_NOT_EQUAL: return a != b;
    case OP_LESS: return a < b;
    case OP_LESS_EQUAL: return a <= b;
    case OP_GREATER: return a > b;
    default: return a >= b;
    }
}

static uint64_t whole_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (int bit = 63; bit >= 0; bit--) result *= result * ((exponent >> bit) & 1 ? base : 1);
    return result;
}

static uint64_t whole_quotient(bool is_signed, int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (!is_signed) return (uint64_t)a / (uint64_t)b;
    if (b == -1) return 0 - (uint64_t)a;
    return (uint64_t)(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* The result is still to be wrapped to its dtype. */
static uint64_t whole_result(Op op, plait_dtype dtype, int64_t a, int64_t b) {
    bool is_signed = dtype_is_signed(dtype), negative = is_signed && a < 0;
    uint64_t x = (uint64_t)a, y = (uint64_t)b, ones = negative ? UINT64_MAX : 0;
    bool less = is_signed ? a < b : x < y, shifts_out = y >= (uint64_t)dtype_bits(dtype);
    uint64_t size = negative ? 0 - x : x, other_size = is_signed && b < 0 ? 0 - y : y;
    switch (op) {
    case OP_NEG: return 0 - x;
    case OP_ABS: return size;
    case OP_SIGNBIT: return negative;
    case OP_GCD: return common_divisor(size, other_size);
    case OP_LCM: return size ? size / common_divisor(size, other_size) * other_size : 0;
    case OP_SIGN: return ones | (x != 0);
    case OP_SQUARE: return x * x;
    case OP_RELU: return negative ? 0 : x;
    case OP_LOGICAL_NOT: return !x;
    case OP_ISNAN:
    case OP_ISINF: return 0;
    case OP_ISFINITE: return 1;
    case OP_INVERT: return dtype == PLAIT_BOOL ? !x : ~x;
    case OP_ADD: return x + y;
    case OP_SUB: return x - y;
    case OP_MUL: return x * y;
    case OP_FLOOR_DIVIDE: return whole_quotient(is_signed, a, b);
    case OP_REMAINDER: return b ? x - y * whole_quotient(is_signed, a, b) : 0;
    case OP_POW: return is_signed && b < 0 && a != 1 && a != -1 ? 0 : whole_power(x, y);
    case OP_MAXIMUM: return less ? y : x;
    case OP_MINIMUM: return less ? x : y;
    case OP_EQUAL: return x == y;
    case OP_NOT_EQUAL: return x != y;
    case OP_LESS: return less;
    case OP_LESS_EQUAL: return less || x == y;
    case OP_GREATER: return !less && x != y;
    case OP_GREATER_EQUAL: return !less;
    case OP_LOGICAL_AND:
    case OP_AND: return x & y;
    case OP_LOGICAL_OR:
    case OP_OR: return x | y;
    case OP_LOGICAL_XOR:
    case OP_XOR: return x ^ y;
    case OP_LEFT_SHIFT: return shifts_out ? 0 : x << y;
    case OP_RIGHT_SHIFT: return shifts_out ? ones : ((x ^ ones) >> y) ^ ones;
    default: return x;
    }
}

typedef struct Spread {
    double value, low, high;
    bool unknown;
} Spread;

static void spread_include(Spread *spread, double value) {
    spread->unknown |= !isnan(value) != !isnan(spread->value);
    spread->low = fmin(spread->low, value);
    spread->high = fmax(spread->high, value);
}

static double nearest_within(Element element, double goal) {
    return fmin(fmax(goal, element.real - element.slack), element.real + element.slack);
}

/* The extremes over the operands' ranges lie at their ends, at 0, or where the two meet. */
static void spread_over_operands(Spread *spread, Op op, Element a, Element b) {
    double meeting = nearest_within(a, b.real);
    const double firsts[] = {a.real - a.slack, a.real + a.slack, nearest_within(a, 0), meeting};
    const double seconds[] = {b.real - b.slack, b.real + b.slack, nearest_within(b, 0),
                              nearest_within(b, meeting)};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (size_t j = 0; j < (b.slack > 0 ? COUNT_OF(seconds) : 1); j++)
            spread_include(spread, real_result(op, firsts[i], seconds[j]));
    /* These also have extremes between the ends. */
    if (op == OP_SIN || op == OP_COS) {
        spread_include(spread, spread->value - a.slack);
        spread_include(spread, spread->value + a.slack);
    }
    if (op == OP_POW && a.real - a.slack <= 0 && b.slack > 0) spread->unknown = true;
    if (op == OP_REMAINDER && floor(firsts[0] / seconds[1]) != floor(firsts[1] / seconds[0]))
        spread->unknown = true;
    if (op == OP_REMAINDER && floor(firsts[0] / seconds[0]) != floor(firsts[1] / seconds[1]))
        spread->unknown = true;
}

/* The floor may be of the exact quotient or of the rounded one. A quotient that is a small whole
 * number leaves no choice. */
static void spread_over_quotients(Spread *spread, plait_dtype dtype, Element a, Element b) {
    double quotient = a.real / b.real, epsilon = dtype_epsilon(dtype_working(dtype));
    bool exact = a.slack + b.slack == 0 && fmod(a.real, b.real) == 0;
    if (isinf(a.real) || isinf(b.real)) return;
    if (exact && fabs(quotient) * epsilon < 0.1) return;
    if (fabs(quotient) < dtype_smallest_normal(dtype_working(dtype))) spread_include(spread, 0);
    spread_include(spread, floor(quotient * (1 - 4 * epsilon)));
    spread_include(spread, floor(quotient * (1 + 4 * epsilon)));
}

/* Where a function is a difference that may cancel, its error is in ulp of at least this. */
static double size_of_terms(Op op, double a, double b) {
    if (op == OP_LOGADDEXP) return fmax(a, b) < 0 ? 1 : 0;
    return (op == OP_LGAMMA || op == OP_DIGAMMA) && a < 0 ? fmax(4, log(-a)) : 0;
}

static Element real_element(Op op, plait_dtype dtype, Element a, Element b) {
    if (op == OP_NEXTAFTER) return (Element){.real = next_value(dtype, a.real, b.real)};
    double value = real_result(op, a.real, b.real);
    Spread spread = {value, value, value, false};
    if (a.slack > 0 || b.slack > 0) spread_over_operands(&spread, op, a, b);
    if (op == OP_FLOOR_DIVIDE) spread_over_quotients(&spread, dtype, a, b);
    if (operations[op].rule == RULE_TO_BOOL)
        return (Element){.whole = value != 0, .slack = spread.low < spread.high ? INFINITY : 0};
    if (operations[op].ulp && isfinite(value)) {
        plait_dtype working = dtype_working(dtype);
        double smallest = dtype_smallest_normal(working);
        double largest =
            fmax(fmax(fabs(spread.low), fabs(spread.high)), size_of_terms(op, a.real, b.real));
        /* A GPU may flush the smaller term of logaddexp, as it may any subnormal. */
        if (op == OP_LOGADDEXP && !target_is_cpu() && working == PLAIT_F32 &&
            exp(-fabs(a.real - b.real)) < smallest)
            spread_include(&spread, fmax(a.real, b.real));
        /* In f64 the reference itself may be out by one. A subnormal result may become 0. */
        int ulp = operations[op].ulp + (dtype == PLAIT_F64);
        double error =
            largest < smallest ? smallest : ldexp(ulp * dtype_epsilon(working), ilogb(largest));
        spread_include(&spread, spread.low - error);
        spread_include(&spread, spread.high + error);
    }
    Element result = element_between(dtype, value, spread.low, spread.high);
    if (spread.unknown) result.slack = INFINITY;
    return result;
}

static plait_dtype operand_dtype(DtypeRule rule, plait_dtype common) {
    bool is_bool = common == PLAIT_BOOL, is_float = dtype_is_float(common);
    if (common == PLAIT_NO_DTYPE) return common;
    switch (rule) {
    case RULE_NOT_BOOL: return is_bool ? PLAIT_NO_DTYPE : common;
    case RULE_NOT_FLOAT: return is_float ? PLAIT_NO_DTYPE : common;
    case RULE_INTEGER: return is_bool || is_float ? PLAIT_NO_DTYPE : common;
    case RULE_AS_FLOAT: return is_float ? common : PLAIT_F32;
    case RULE_AS_BOOL: return PLAIT_BOOL;
    default: return common;
    }
}

static const Array *arithmetic(Op op, const Array *a, const Array *b) {
    DtypeRule rule = operations[op].rule;
    plait_dtype dtype = operand_dtype(rule, reference_promote((const Array *[]){a, b}, 2));
    if (dtype == PLAIT_NO_DTYPE) return array_error(PLAIT_ERROR_DTYPE);
    plait_shape shape = a->shape;
    if (b && !reference_merge_shape(&shape, b->shape)) return array_error(PLAIT_ERROR_SHAPE);
    a = reference_conform(a, dtype, shape);
    b = b ? reference_conform(b, dtype, shape) : NULL;
    Array *result = array_new(rule == RULE_TO_BOOL ? PLAIT_BOOL : dtype, shape);
    for (int64_t i = 0; i < result->size; i++) {
        Element first = a->at[i], second = b ? b->at[i] : (Element){.whole = 0};
        if (isinf(first.slack) || isinf(second.slack))
            result->at[i].slack = INFINITY;
        else if (dtype_is_float(dtype))
            result->at[i] = real_element(op, dtype, first, second);
        else
            result->at[i].whole =
                dtype_wrap(result->dtype, whole_result(op, dtype, first.whole, second.whole));
    }
    return result;
}

static const Array *where(const Array *const *x) {
    plait_dtype dtype = reference_promote(x + 1, 2);
    if (dtype == PLAIT_NO_DTYPE) return array_error(PLAIT_ERROR_DTYPE);
    plait_shape shape = x[0]->shape;
    if (!reference_merge_shape(&shape, x[1]->shape) || !reference_merge_shape(&shape, x[2]->shape))
        return array_error(PLAIT_ERROR_SHAPE);
    const Array *condition = reference_conform(x[0], PLAIT_BOOL, shape);
    const Array *a = reference_conform(x[1], dtype, shape);
    Array *result = array_copy(reference_conform(x[2], dtype, shape));
    for (int64_t i = 0; i < result->size; i++) {
        if (condition->at[i].whole) result->at[i] = a->at[i];
        result->at[i].slack += condition->at[i].slack;
    }
    return result;
}

const Array *reference_elementwise(const Call *call, const Array *const *x) {
    if (call->op == OP_ASTYPE) return array_convert(x[0], call->dtype);
    if (call->op == OP_WHERE) return where(x);
    if (call->op != OP_CLIP) return arithmetic(call->op, x[0], x[1]);
    const Array *raised = x[1] ? HOST(MAXIMUM, x[0], x[1]) : x[0];
    return x[2] ? HOST(MINIMUM, raised, x[2]) : raised;
}
