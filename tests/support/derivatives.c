#include "derivatives.h"

typedef struct {
    plait_function function;
    void *context;
} Closure;

static plait_tensor call(const Closure *closure, plait_tensor x) {
    plait_tensor output = NO_TENSOR;
    CHECK_OK(closure->function(closure->context, &x, &output));
    return output;
}

/* A scalar that is not linear in `y`, and gives each element a different weight. */
static plait_tensor score(plait_tensor y) {
    const plait_shape shape = plait_shape_of(y);
    plait_tensor weights = plait_cos(counting(plait_dtype_of(y), shape_size(shape)));
    return sum_of(plait_mul(plait_reshape(weights, shape), plait_mul(y, y)));
}

FUNCTION(score_of_value, score(call(context, x[0])))
FUNCTION(score_of_gradient, score(gradient_of(score_of_value, context, x[0])))

/* Evenly spaced in (-1, 1), and shuffled. */
static Array *spaced_point(plait_dtype dtype, plait_shape shape) {
    Array *point = array_new(dtype, shape);
    for (int i = 0; i < point->size; i++) {
        const int other = random_int(0, i);
        point->at[i] = point->at[other];
        point->at[other].real = dtype_round(dtype, ((2 * i + 0.7) / (double)point->size) - 1);
    }
    return point;
}

static void check_gradient(const char *what, const Closure *closure, const Array *point) {
    const bool is_double = point->dtype == PLAIT_F64;
    const double step = is_double ? 0x1p-17 : 0x1p-8;
    Array *expected = array_copy(point);
    double largest = 0;
    for (int64_t i = 0; i < point->size; i++) {
        double ends[2];
        for (int side = 0; side < 2; side++) {
            Array *moved = array_copy(point);
            moved->at[i].real += side ? step : -step;
            ends[side] = number_of(call(closure, array_upload(moved, target.device)));
        }
        expected->at[i].real = (ends[1] - ends[0]) / (2 * step);
        largest = fmax(largest, fabs(expected->at[i].real));
    }
    CHECK_RANGE(largest, 1e-3, 1e9);
    for (int64_t i = 0; i < point->size; i++)
        expected->at[i].slack = largest * (is_double ? 1e-7 : 5e-3);
    check_tensor(
        what, gradient_of(closure->function, closure->context, array_upload(point, target.device)),
        expected);
}

void check_derivatives(plait_function function, void *context, plait_shape shape) {
    Closure inner = {function, context};
    const Array *point = spaced_point(target_has(PLAIT_F64) ? PLAIT_F64 : PLAIT_F32, shape);
    check_gradient("first derivatives", &(Closure){score_of_value, &inner}, point);
    check_gradient("second derivatives", &(Closure){score_of_gradient, &inner}, point);
}

void check_compiled(plait_function function, void *context, plait_shape shape) {
    plait_program program = plait_compile(function, context, 1, 0, 1);
    for (int run = 0; run < 2; run++) {
        plait_tensor x = array_upload(spaced_point(PLAIT_F32, shape), target.device);
        Array *expected = array_download(call(&(Closure){function, context}, x));
        CHECK_OK(expected->status);
        for (int64_t i = 0; i < expected->size; i++) expected->at[i].slack = 1e-5;
        check_tensor("compiled", run_on(program, x), expected);
    }
    CHECK_OK(plait_program_release(program));
}
