/* Each operation's first and second derivatives, against finite differences. */
#include "support/harness.h"
#include "support/operations.h"

typedef enum Domain { ABSENT, ANY, POSITIVE, INSIDE_ONE, ABOVE_ONE, INDICES, START } Domain;

typedef struct Row {
    Call call;
    struct {
        Domain domain;
        plait_shape shape;
    } operands[MOST_OPERANDS];
} Row;

// clang-format off
#define X(...) {ANY, DIMS(__VA_ARGS__)}
#define P(...) {POSITIVE, DIMS(__VA_ARGS__)}
#define S(...) {INSIDE_ONE, DIMS(__VA_ARGS__)}
#define L(...) {ABOVE_ONE, DIMS(__VA_ARGS__)}
#define I(...) {INDICES, DIMS(__VA_ARGS__)}
#define UNARY(name, operand) {{.op = OP_##name}, {operand(2, 4)}}

static const Row rows[] = {
    UNARY(NEG, X), UNARY(ABS, X), UNARY(SIGN, X), UNARY(SQUARE, X), UNARY(FLOOR, X),
    UNARY(CEIL, X), UNARY(TRUNC, X), UNARY(ROUND, X), UNARY(RELU, X), UNARY(SQRT, P),
    UNARY(RECIPROCAL, P), UNARY(EXP, X), UNARY(EXPM1, X), UNARY(LOG, P), UNARY(LOG1P, P),
    UNARY(SIN, X), UNARY(COS, X), UNARY(TANH, X), UNARY(ERF, X), UNARY(SIGMOID, X),
    UNARY(TAN, S), UNARY(ASIN, S), UNARY(ACOS, S), UNARY(ATAN, X), UNARY(SINH, X), UNARY(COSH, X),
    UNARY(ASINH, X), UNARY(ACOSH, L), UNARY(ATANH, S), UNARY(LOG2, P), UNARY(LOG10, P),
    UNARY(CBRT, P), UNARY(ERFC, X), UNARY(GAMMA, P), UNARY(LGAMMA, P), UNARY(DIGAMMA, P),
    UNARY(COPY, X), UNARY(TRANSPOSE, X),
    {{.op = OP_ADD}, {X(3, 1), X(4)}},
    {{.op = OP_SUB}, {{ANY, {0}}, X(2, 4)}},
    {{.op = OP_MUL}, {X(2, 1, 4), X(3, 1)}},
    {{.op = OP_DIV}, {X(2, 4), P(4)}},
    {{.op = OP_FLOOR_DIVIDE}, {X(2, 4), P(2, 4)}},
    {{.op = OP_REMAINDER}, {X(2, 4), P(2, 4)}},
    {{.op = OP_POW}, {P(2, 4), X(2, 4)}},
    {{.op = OP_ATAN2}, {L(2, 4), X(4)}},
    {{.op = OP_HYPOT}, {X(2, 4), P(4)}},
    {{.op = OP_LOGADDEXP}, {X(2, 4), X(2, 1)}},
    {{.op = OP_COPYSIGN}, {X(2, 4), X(2, 4)}},
    {{.op = OP_MAXIMUM}, {X(2, 4), X(4)}},
    {{.op = OP_MINIMUM}, {X(2, 4), X(2, 4)}},
    {{.op = OP_WHERE}, {I(3, 4), X(3, 4), X(4)}},
    {{.op = OP_CLIP}, {X(3, 4), X(3, 4), P(4)}},
    {{OP_SUM, .axes = AXES(0, 2)}, {X(2, 3, 2)}},
    {{OP_SUM, .axes = KEPT_AXES(-1)}, {X(3, 4)}},
    {{OP_PROD, .axes = AXES(1)}, {X(3, 4)}},
    {{OP_PROD, .axes = EVERY_AXIS}, {X(2, 2)}},
    {{OP_MEAN, .axes = AXES(0)}, {X(3, 4)}},
    {{OP_MAX, .axes = AXES(1)}, {X(3, 4)}},
    {{OP_MIN, .axes = KEPT_AXES(0, 2)}, {X(2, 3, 2)}},
    {{OP_SOFTMAX, .axis = -1}, {X(3, 5)}},
    {{OP_LOG_SOFTMAX, .axis = 0}, {X(3, 5)}},
    {{.op = OP_MATMUL}, {X(3, 4), X(4, 2)}},
    {{.op = OP_MATMUL}, {X(2, 1, 2, 3), X(3, 3, 2)}},
    {{.op = OP_MATMUL}, {X(3), X(2, 3, 2)}},
    {{.op = OP_MATMUL}, {X(2, 3), X(3)}},
    {{.op = OP_MATMUL}, {X(3), X(3)}},
    {{OP_RESHAPE, .shape = DIMS(4, -1)}, {X(2, 6)}},
    {{OP_PERMUTE, .axes = AXES(1, 2, 0)}, {X(2, 3, 4)}},
    {{OP_BROADCAST, .shape = DIMS(2, 3, 4)}, {X(3, 1)}},
    {{OP_EXPAND, .axis = 1}, {X(2, 4)}},
    {{OP_SQUEEZE, .axes = AXES(1)}, {X(2, 1, 4)}},
    {{OP_FLIP, .axes = AXES(1)}, {X(2, 4)}},
    {{OP_SLICE, RANGES({1, OPEN, 1}, {OPEN, 0, -2})}, {X(3, 6)}},
    {{OP_SLICE_AXIS, .axis = 1, .ranges = {{0, OPEN, 3}}}, {X(2, 7)}},
    {{OP_SLICE_UPDATE, RANGES({1, 3, 1}, {OPEN, OPEN, -2})}, {X(4, 5), X(3)}},
    {{OP_WINDOW, .axis = 1, .length = 3}, {X(2, 6), {START, {0}}}},
    {{OP_WINDOW_UPDATE, .axis = 1}, {X(2, 6), {START, {0}}, X(1, 3)}},
    {{OP_CONCAT, .axis = 1}, {X(2, 1), X(2, 3), X(2, 2)}},
    {{OP_TAKE, .axis = 0}, {X(3, 2), I(2, 4)}},
    {{OP_TAKE, .axis = 1}, {X(2, 3, 2), I(5)}},
    {{OP_TAKE_ALONG, .axis = 1}, {X(1, 3), I(2, 5)}},
    {{OP_SCATTER, .axis = 1}, {X(2, 4), I(2, 5), X(2, 5)}},
    {{OP_SCATTER, .axis = 0}, {X(5, 3), I(2, 1), X(1, 3)}},
    {{OP_SCATTER_ADD, .axis = 0}, {X(3, 2), I(5, 1), X(5, 2)}},
};
// clang-format on

/* The objective is sum(weights * sin(operation)). The sine makes the cotangent depend on the
 * inputs, so that the second derivative of a linear operation is not simply 0. */
typedef struct Problem {
    const Row *row;
    size_t count;
    const Array *point[MOST_OPERANDS], *weights, *directions[MOST_OPERANDS];
} Problem;

static const Array *random_operand(const Row *row, int index) {
    Domain domain = row->operands[index].domain;
    plait_shape shape = row->operands[index].shape;
    if (domain == START) return array_of(PLAIT_I32, shape, NUMBERS(2));
    if (domain == INDICES)
        return array_random_indices(PLAIT_I32, shape, row->operands[0].shape.dims[row->call.axis]);
    /* Values that f32 holds exactly, so that both dtypes are at the same point. */
    static const double LOWEST[] = {
        [ANY] = -2, [POSITIVE] = 0.5, [INSIDE_ONE] = -0.8, [ABOVE_ONE] = 1.2};
    Array *values = array_new(PLAIT_F64, shape);
    for (int64_t i = 0; i < values->size; i++)
        values->at[i].real = (float)random_real(LOWEST[domain], domain == INSIDE_ONE ? 0.8 : 2);
    return values;
}

static Problem random_problem(const Row *row) {
    Problem problem = {.row = row, .count = (size_t)operations[row->call.op].operand_count};
    for (int i = 0; i < operations[row->call.op].operand_count; i++) {
        problem.point[i] = random_operand(row, i);
        if (problem.point[i]->dtype == PLAIT_F64)
            problem.directions[i] =
                array_random(PLAIT_F64, problem.point[i]->shape, VALUES_NEAR_ONE);
    }
    problem.weights =
        array_random(PLAIT_F32, call_on_host(&row->call, problem.point)->shape, VALUES_NEAR_ONE);
    return problem;
}

static plait_status objective(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    const Problem *problem = context;
    plait_tensor x[MOST_OPERANDS] = {0};
    memcpy(x, inputs, problem->count * sizeof *x);
    plait_tensor result = plait_sin(call_on_device(&problem->row->call, x));
    outputs[0] = sum_of(plait_mul(result, array_upload(problem->weights, target.device)));
    return PLAIT_OK;
}

/* The objective's slope along the problem's directions, by differentiation. */
static plait_status slope(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    const Problem *problem = context;
    plait_tensor gradients[MOST_OPERANDS];
    plait_status status =
        plait_value_and_grad(objective, context, inputs, problem->count, NULL, gradients);
    outputs[0] = plait_float(0);
    for (size_t i = 0; i < problem->count; i++) {
        if (!problem->directions[i]) continue;
        plait_tensor direction = array_upload(
            array_convert(problem->directions[i], plait_dtype_of(inputs[i])), target.device);
        outputs[0] = plait_add(outputs[0], sum_of(plait_mul(gradients[i], direction)));
    }
    return status;
}

typedef double HostFunction(const Problem *problem, const Array *const *point);

static double host_objective(const Problem *problem, const Array *const *point) {
    const Array *result = call_on_host(&problem->row->call, point);
    double sum = 0;
    for (int64_t i = 0; i < result->size; i++)
        sum += problem->weights->at[i].real * sin(result->at[i].real);
    return sum;
}

static const double step = 2e-6;

static double host_slope(const Problem *problem, const Array *const *point) {
    double sides[2];
    for (int side = 0; side < 2; side++) {
        const Array *moved[MOST_OPERANDS],
            *distance = array_weak(PLAIT_F64, (side * 10 - 5) * step);
        for (int i = 0; i < MOST_OPERANDS; i++) {
            const Array *direction = problem->directions[i];
            moved[i] = direction ? HOST(ADD, point[i], HOST(MUL, direction, distance)) : point[i];
        }
        sides[side] = host_objective(problem, moved);
    }
    return (sides[1] - sides[0]) / (10 * step);
}

/* Central differences for one operand, within `tolerance` of the largest of them. */
static const Array *differences(HostFunction *function, const Problem *problem, size_t operand,
                                double tolerance) {
    const Array *point[MOST_OPERANDS];
    memcpy(point, problem->point, sizeof point);
    Array *moved = array_copy(point[operand]), *gradient = array_copy(moved);
    point[operand] = moved;
    double largest = 1;
    for (int64_t i = 0; i < moved->size; i++) {
        double centre = moved->at[i].real;
        moved->at[i].real = centre + step;
        double ahead = function(problem, point);
        moved->at[i].real = centre - step;
        gradient->at[i].real = (ahead - function(problem, point)) / (2 * step);
        moved->at[i].real = centre;
        largest = fmax(largest, fabs(gradient->at[i].real));
    }
    for (int64_t i = 0; i < gradient->size; i++) gradient->at[i].slack = tolerance * largest;
    return gradient;
}

static void check_derivative(const Row *row, plait_dtype dtype, int order) {
    Problem problem = random_problem(row);
    plait_tensor inputs[MOST_OPERANDS], gradients[MOST_OPERANDS], value;
    for (size_t i = 0; i < problem.count; i++) {
        const Array *array = problem.point[i];
        inputs[i] = array_upload(problem.directions[i] ? array_convert(array, dtype) : array,
                                 target.device);
    }
    if (!CHECK_OK(plait_value_and_grad(order == 1 ? objective : slope, &problem, inputs,
                                       problem.count, &value, gradients)))
        return;
    HostFunction *function = order == 1 ? host_objective : host_slope;
    /* Differences are good to about epsilon / step, and lose as much again for each order. */
    double tolerance = order == 2 ? 1e-3 : dtype == PLAIT_F64 ? 1e-8 : 3e-5;
    if (target_is_cpu()) CHECK_NEAR(value, 100 * tolerance, function(&problem, problem.point));
    for (size_t i = 0; i < problem.count; i++) {
        char what[32];
        snprintf(what, sizeof what, "gradient %zu", i);
        if (problem.directions[i])
            check_tensor(what, gradients[i],
                         array_convert(differences(function, &problem, i, tolerance), dtype));
        else
            check_range(what, (double)gradients[i].id, 0, 0);
    }
}

static void check_table(plait_dtype dtype, int order, int odds) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (case_sample(odds, "derivative %d of %s of %s%s", order, call_text(&rows[i].call),
                        plait_dtype_name(dtype), shape_text(rows[i].operands[0].shape)))
            check_derivative(&rows[i], dtype, order);
}

static void first_derivatives(void) {
    check_table(PLAIT_F32, 1, target.variant == VARIANT_PLAIN ? 2 : 6);
    if (target_is_cpu() && target_has(PLAIT_F64)) check_table(PLAIT_F64, 1, 1);
}

static void second_derivatives(void) {
    cases_thin(6);
    check_table(PLAIT_F32, 2, 4);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(first_derivatives), TEST(second_derivatives)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
