/* Every public operation as data, so that one call can be made both on a device and on the host. */
#ifndef TESTS_SUPPORT_OPERATIONS_H
#define TESTS_SUPPORT_OPERATIONS_H

#include "array.h"

/* X(NAME, function without its prefix, rule for dtypes, error allowed in ulp)
 * Random graphs use those up to INVERT and RIGHT_SHIFT: the reference cannot bound all the rest for
 * operands that are themselves inexact. */
#define UNARY_OPERATIONS(X)                                                                        \
    X(NEG, neg, NOT_BOOL, 0)                                                                       \
    X(ABS, abs, NOT_BOOL, 0)                                                                       \
    X(SIGN, sign, NOT_BOOL, 0)                                                                     \
    X(SQUARE, square, ANY, 0)                                                                      \
    X(FLOOR, floor, ANY, 0)                                                                        \
    X(CEIL, ceil, ANY, 0)                                                                          \
    X(TRUNC, trunc, ANY, 0)                                                                        \
    X(ROUND, round, ANY, 0)                                                                        \
    X(RELU, relu, NOT_BOOL, 0)                                                                     \
    X(SQRT, sqrt, AS_FLOAT, 4)                                                                     \
    X(RECIPROCAL, reciprocal, AS_FLOAT, 4)                                                         \
    X(EXP, exp, AS_FLOAT, 4)                                                                       \
    X(EXPM1, expm1, AS_FLOAT, 4)                                                                   \
    X(LOG, log, AS_FLOAT, 4)                                                                       \
    X(LOG1P, log1p, AS_FLOAT, 4)                                                                   \
    X(SIN, sin, AS_FLOAT, 4)                                                                       \
    X(COS, cos, AS_FLOAT, 4)                                                                       \
    X(TANH, tanh, AS_FLOAT, 4)                                                                     \
    X(ERF, erf, AS_FLOAT, 4)                                                                       \
    X(SIGMOID, sigmoid, AS_FLOAT, 4)                                                               \
    X(LOGICAL_NOT, logical_not, AS_BOOL, 0)                                                        \
    X(ISNAN, isnan, TO_BOOL, 0)                                                                    \
    X(ISINF, isinf, TO_BOOL, 0)                                                                    \
    X(ISFINITE, isfinite, TO_BOOL, 0)                                                              \
    X(INVERT, bitwise_invert, NOT_FLOAT, 0)                                                        \
    X(TAN, tan, AS_FLOAT, 5)                                                                       \
    X(ASIN, asin, AS_FLOAT, 5)                                                                     \
    X(ACOS, acos, AS_FLOAT, 5)                                                                     \
    X(ATAN, atan, AS_FLOAT, 4)                                                                     \
    X(SINH, sinh, AS_FLOAT, 4)                                                                     \
    X(COSH, cosh, AS_FLOAT, 4)                                                                     \
    X(ASINH, asinh, AS_FLOAT, 4)                                                                   \
    X(ACOSH, acosh, AS_FLOAT, 4)                                                                   \
    X(ATANH, atanh, AS_FLOAT, 4)                                                                   \
    X(LOG2, log2, AS_FLOAT, 4)                                                                     \
    X(LOG10, log10, AS_FLOAT, 4)                                                                   \
    X(CBRT, cbrt, AS_FLOAT, 1)                                                                     \
    X(ERFC, erfc, AS_FLOAT, 5)                                                                     \
    X(GAMMA, gamma, AS_FLOAT, 6)                                                                   \
    X(LGAMMA, lgamma, AS_FLOAT, 6)                                                                 \
    X(DIGAMMA, digamma, AS_FLOAT, 6)                                                               \
    X(SIGNBIT, signbit, TO_BOOL, 0)

#define BINARY_OPERATIONS(X)                                                                       \
    X(ADD, add, ANY, 0)                                                                            \
    X(SUB, sub, NOT_BOOL, 0)                                                                       \
    X(MUL, mul, ANY, 0)                                                                            \
    X(DIV, div, AS_FLOAT, 4)                                                                       \
    X(FLOOR_DIVIDE, floor_divide, NOT_BOOL, 0)                                                     \
    X(REMAINDER, remainder, NOT_BOOL, 0)                                                           \
    X(POW, pow, NOT_BOOL, 16)                                                                      \
    X(MAXIMUM, maximum, ANY, 0)                                                                    \
    X(MINIMUM, minimum, ANY, 0)                                                                    \
    X(EQUAL, equal, TO_BOOL, 0)                                                                    \
    X(NOT_EQUAL, not_equal, TO_BOOL, 0)                                                            \
    X(LESS, less, TO_BOOL, 0)                                                                      \
    X(LESS_EQUAL, less_equal, TO_BOOL, 0)                                                          \
    X(GREATER, greater, TO_BOOL, 0)                                                                \
    X(GREATER_EQUAL, greater_equal, TO_BOOL, 0)                                                    \
    X(LOGICAL_AND, logical_and, AS_BOOL, 0)                                                        \
    X(LOGICAL_OR, logical_or, AS_BOOL, 0)                                                          \
    X(LOGICAL_XOR, logical_xor, AS_BOOL, 0)                                                        \
    X(AND, bitwise_and, NOT_FLOAT, 0)                                                              \
    X(OR, bitwise_or, NOT_FLOAT, 0)                                                                \
    X(XOR, bitwise_xor, NOT_FLOAT, 0)                                                              \
    X(LEFT_SHIFT, bitwise_left_shift, INTEGER, 0)                                                  \
    X(RIGHT_SHIFT, bitwise_right_shift, INTEGER, 0)                                                \
    X(ATAN2, atan2, AS_FLOAT, 4)                                                                   \
    X(HYPOT, hypot, AS_FLOAT, 2)                                                                   \
    X(LOGADDEXP, logaddexp, AS_FLOAT, 6)                                                           \
    X(COPYSIGN, copysign, AS_FLOAT, 0)                                                             \
    X(NEXTAFTER, nextafter, AS_FLOAT, 0)                                                           \
    X(GCD, gcd, INTEGER, 0)                                                                        \
    X(LCM, lcm, INTEGER, 0)

/* X(NAME, function without its prefix, operands, arguments from `call` and the operands `x`) */
#define OTHER_OPERATIONS(X)                                                                        \
    X(ASTYPE, astype, 1, x[0], call->dtype)                                                        \
    X(WHERE, where, 3, x[0], x[1], x[2])                                                           \
    X(CLIP, clip, 3, x[0], x[1], x[2])                                                             \
    X(SUM, sum, 1, x[0], call->axes)                                                               \
    X(PROD, prod, 1, x[0], call->axes)                                                             \
    X(MEAN, mean, 1, x[0], call->axes)                                                             \
    X(MAX, max, 1, x[0], call->axes)                                                               \
    X(MIN, min, 1, x[0], call->axes)                                                               \
    X(ARGMAX, argmax, 1, x[0], call->axes)                                                         \
    X(ARGMIN, argmin, 1, x[0], call->axes)                                                         \
    X(ALL, all, 1, x[0], call->axes)                                                               \
    X(ANY, any, 1, x[0], call->axes)                                                               \
    X(SOFTMAX, softmax, 1, x[0], call->axis)                                                       \
    X(LOG_SOFTMAX, log_softmax, 1, x[0], call->axis)                                               \
    X(MATMUL, matmul, 2, x[0], x[1])                                                               \
    X(RESHAPE, reshape, 1, x[0], call->shape)                                                      \
    X(PERMUTE, permute_dims, 1, x[0], call->axes)                                                  \
    X(TRANSPOSE, matrix_transpose, 1, x[0])                                                        \
    X(BROADCAST, broadcast_to, 1, x[0], call->shape)                                               \
    X(EXPAND, expand_dims, 1, x[0], call->axis)                                                    \
    X(SQUEEZE, squeeze, 1, x[0], call->axes)                                                       \
    X(FLIP, flip, 1, x[0], call->axes)                                                             \
    X(SLICE, slice, 1, x[0], call->ranges, call->range_count)                                      \
    X(SLICE_AXIS, slice_axis, 1, x[0], call->axis, call->ranges[0].start, call->ranges[0].stop,    \
      call->ranges[0].step)                                                                        \
    X(COPY, copy, 1, x[0])                                                                         \
    X(SLICE_UPDATE, slice_update, 2, x[0], call->ranges, call->range_count, x[1])                  \
    X(WINDOW, window, 2, x[0], call->axis, x[1], call->length)                                     \
    X(WINDOW_UPDATE, window_update, 3, x[0], call->axis, x[1], x[2])                               \
    X(CONCAT, concat, 3, x, x[2].id ? 3 : x[1].id ? 2 : 1, call->axis)                             \
    X(TAKE, take, 2, x[0], x[1], call->axis)                                                       \
    X(TAKE_ALONG, take_along_axis, 2, x[0], x[1], call->axis)                                      \
    X(SCATTER, scatter, 3, x[0], x[1], x[2], call->axis)                                           \
    X(SCATTER_ADD, scatter_add, 3, x[0], x[1], x[2], call->axis)

#define AS_ENUMERATOR(name, ...) OP_##name,
typedef enum Op {
    UNARY_OPERATIONS(AS_ENUMERATOR) BINARY_OPERATIONS(AS_ENUMERATOR) OTHER_OPERATIONS(AS_ENUMERATOR)
        OP_COUNT
} Op;

typedef enum DtypeRule {
    RULE_ANY,
    RULE_NOT_BOOL,
    RULE_NOT_FLOAT,
    RULE_INTEGER,
    RULE_AS_FLOAT, /* Takes integers and bools as f32. */
    RULE_AS_BOOL,  /* Takes each operand as whether it is non-zero. */
    RULE_TO_BOOL
} DtypeRule;

typedef struct Operation {
    const char *name;
    int operand_count;
    DtypeRule rule;
    int ulp;
} Operation;

extern const Operation operations[OP_COUNT];

enum { MOST_OPERANDS = 3, MOST_RANGES = 6 };

/* An operation with its arguments other than tensors. */
typedef struct Call {
    Op op;
    int axis;
    plait_dtype dtype;
    int64_t length;
    plait_axes axes;
    plait_shape shape;
    plait_range ranges[MOST_RANGES];
    size_t range_count;
} Call;

#define OPEN PLAIT_OPEN
#define RANGES(...)                                                                                \
    .ranges = {__VA_ARGS__},                                                                       \
    .range_count = sizeof((plait_range[]){__VA_ARGS__}) / sizeof(plait_range)

/* Both take MOST_OPERANDS operands, of which the unused ones are "none" or NULL. */
plait_tensor call_on_device(const Call *call, const plait_tensor *x);
const Array *call_on_host(const Call *call, const Array *const *x);
/* Such as "sum axes (0, 1)". The text lasts until the next use. */
const char *call_text(const Call *call);

/* A tensor on the target, with the values that it should have. */
typedef struct Twin {
    plait_tensor tensor;
    const Array *array;
} Twin;

/* Ways to hold the same values. */
typedef enum Layout {
    LAYOUT_DENSE,
    LAYOUT_LAZY,       /* The result of an operation that has not been evaluated. */
    LAYOUT_OFFSET,     /* Dense, from one element into its buffer. */
    LAYOUT_REVERSED,   /* Every stride negative. */
    LAYOUT_TRANSPOSED, /* Column-major. */
    LAYOUT_STRIDED,    /* Every other element of the last axis. */
    LAYOUT_COUNT
} Layout;

extern const char *const layout_names[LAYOUT_COUNT];

plait_tensor array_upload_as(const Array *array, plait_device device, Layout layout);

Twin twin_of(const Array *array, Layout layout);
Twin twin_random(plait_dtype dtype, plait_shape shape, Values values);
Twin twin_float(double value);
Twin twin_int(int64_t value);
Twin twin_call(Call call, const Twin *operands);
Twin twin_slice(Twin x, int axis, int64_t start, int64_t stop, int64_t step);
bool check_twin(const char *what, Twin twin);

#define CALL(name, ...) ((Call){.op = OP_##name, __VA_ARGS__})
#define TWIN_CALL(call, ...) twin_call(call, (const Twin[MOST_OPERANDS]){__VA_ARGS__})
#define TWIN(name, ...) TWIN_CALL((Call){.op = OP_##name}, __VA_ARGS__)
#define HOST_CALL(call, ...) call_on_host(&(call), (const Array *[MOST_OPERANDS]){__VA_ARGS__})
#define HOST(name, ...) HOST_CALL((Call){.op = OP_##name}, __VA_ARGS__)
#define CHECK_TWIN(twin) check_twin(HERE("result"), twin)

#endif
