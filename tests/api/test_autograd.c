/* What differentiation does with unusual functions, and how it nests. */
#include "support/harness.h"

FUNCTION(sum_of_squares, sum_of(plait_square(x[0])))
FUNCTION(sum_of_cubes, sum_of(plait_mul(plait_square(x[0]), x[0])))
FUNCTION(first_squared, plait_square(part_of(x[0], 0, 1)))

static void inputs_without_a_gradient(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2), value, gradients[5];
    plait_tensor inputs[] = {x, VECTOR(PLAIT_I32, 3), plait_float(2), VECTOR(PLAIT_F16, 5, 6, 7),
                             x};
    CHECK_OK(plait_value_and_grad(sum_of_squares, NULL, inputs, 5, &value, gradients));
    CHECK_VALUES(value, 5);
    CHECK_VALUES(gradients[0], 2, 4);
    CHECK_EQUAL(gradients[1].id, 0);
    CHECK_EQUAL(gradients[2].id, 0);
    CHECK_VALUES(gradients[3], 0, 0, 0);
    CHECK_EQUAL(plait_dtype_of(gradients[3]), PLAIT_F16);
    /* The same tensor given twice is two variables. */
    CHECK_VALUES(gradients[4], 0, 0);
    CHECK_VALUES(gradient_of(first_squared, NULL, x), 2, 0);
}

FUNCTION(times_context, sum_of(plait_mul(x[0], *(plait_tensor *)context)))
FUNCTION(times_stopped, sum_of(plait_mul(x[0], plait_stop_gradient(x[0]))))
FUNCTION(times_integer, sum_of(plait_mul(x[0], plait_astype(x[0], PLAIT_I32))))
FUNCTION(squares_in_f16, sum_of(plait_square(plait_astype(x[0], PLAIT_F16))))

static void constants_and_casts(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1.5, -2);
    CHECK_VALUES(gradient_of(times_context, &x, x), 1.5, -2);
    CHECK_VALUES(gradient_of(times_stopped, NULL, x), 1.5, -2);
    CHECK_VALUES(gradient_of(times_integer, NULL, x), 1, -2);
    plait_tensor gradient = gradient_of(squares_in_f16, NULL, x);
    CHECK_VALUES(gradient, 3, -4);
    CHECK_EQUAL(plait_dtype_of(gradient), PLAIT_F32);
}

FUNCTION(product, plait_prod(x[0], PLAIT_ALL_AXES))
FUNCTION(second_power, sum_of(plait_pow(x[0], plait_int(2))))
FUNCTION(rectified, sum_of(plait_relu(x[0])))
FUNCTION(dot, sum_of(plait_mul(x[0], x[1])))
FUNCTION(largest, plait_max(x[0], PLAIT_ALL_AXES))

static void awkward_points(void) {
    CHECK_VALUES(gradient_of(product, NULL, VECTOR(PLAIT_F32, 2, 0, 5)), 0, 10, 0);
    CHECK_VALUES(gradient_of(product, NULL, VECTOR(PLAIT_F32, 0, 0, 5)), 0, 0, 0);
    CHECK_NEAR(gradient_of(second_power, NULL, VECTOR(PLAIT_F32, 0, -3, 1)), 1e-5, 0, -6, 2);
    CHECK_VALUES(gradient_of(rectified, NULL, VECTOR(PLAIT_F32, 0, -3, 1)), 0, 0, 1);
    CHECK_NEAR(sum_of(gradient_of(largest, NULL, VECTOR(PLAIT_F32, 4, 1, 4))), 1e-6, 1);
    CHECK_EQUAL(plait_size_of(gradient_of(sum_of_squares, NULL, ONES(PLAIT_F32, 0, 2))), 0);

    plait_tensor inputs[] = {ONES(PLAIT_F32, 3, 1), ONES(PLAIT_F32, 1, 5)}, gradients[2];
    CHECK_OK(plait_value_and_grad(dot, NULL, inputs, 2, NULL, gradients));
    CHECK_VALUES(gradients[0], 5, 5, 5);
    CHECK_VALUES(gradients[1], 3, 3, 3, 3, 3);
}

static plait_status three_outputs(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = plait_square(x[0]);
    outputs[1] = x[0];
    outputs[2] = plait_exp(x[0]);
    return PLAIT_OK;
}

static void vector_jacobian_product(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2, 3), outputs[3], gradient;
    plait_tensor cotangents[] = {VECTOR(PLAIT_F32, 1, 10, 100), plait_float(0.5), NO_TENSOR};
    CHECK_OK(plait_vjp(three_outputs, NULL, &x, 1, cotangents, 3, outputs, &gradient));
    CHECK_VALUES(gradient, 2.5, 40.5, 600.5);
    CHECK_VALUES(outputs[0], 1, 4, 9);
    CHECK_VALUES(outputs[1], 1, 2, 3);
    cotangents[0] = VECTOR(PLAIT_F32, 1, 2);
    CHECK_STATUS(plait_vjp(three_outputs, NULL, &x, 1, cotangents, 3, NULL, &gradient),
                 PLAIT_ERROR_SHAPE);
    CHECK_ERROR(gradient, PLAIT_ERROR_SHAPE);
}

/* Given two inputs, the value and its cotangent; leaves the second gradient "none". */
FUNCTION(odd_rule, plait_mul(x[3], plait_add(x[2], x[1])))
FUNCTION(with_odd_rule,
         sum_of(plait_mul(plait_custom_gradient(plait_mul(x[0], x[1]), x, 2, odd_rule, NULL),
                          plait_int(3))))
FUNCTION(square_rule, plait_mul(x[2], plait_add(x[0], x[0])))
FUNCTION(custom_square, sum_of(plait_custom_gradient(plait_stop_gradient(plait_square(x[0])), x, 1,
                                                     square_rule, NULL)))
FUNCTION(custom_slope, sum_of(gradient_of(custom_square, NULL, x[0])))
FUNCTION(failing_rule, plait_reshape(x[2], PLAIT_SHAPE(77)))
FUNCTION(with_failing_rule, sum_of(plait_custom_gradient(x[0], x, 1, failing_rule, NULL)))

static void custom_gradients(void) {
    plait_tensor inputs[] = {VECTOR(PLAIT_F32, 1, 2), VECTOR(PLAIT_F32, 10, 20)};
    plait_tensor value, gradients[2];
    CHECK_OK(plait_value_and_grad(with_odd_rule, NULL, inputs, 2, &value, gradients));
    CHECK_VALUES(value, 150);
    CHECK_VALUES(gradients[0], 60, 180);
    CHECK_VALUES(gradients[1], 0, 0);
    CHECK_VALUES(gradient_of(custom_slope, NULL, inputs[0]), 2, 2);
    CHECK_VALUES(plait_custom_gradient(inputs[1], inputs, 2, odd_rule, NULL), 10, 20);
    CHECK_ERROR(gradient_of(with_failing_rule, NULL, inputs[0]), PLAIT_ERROR_SHAPE);
}

FUNCTION(slope_of_cubes, sum_of(gradient_of(sum_of_cubes, NULL, x[0])))
FUNCTION(curvature_of_cubes, sum_of(gradient_of(slope_of_cubes, NULL, x[0])))
/* x * d/dy (x * y), at y = x. Confusing the two differentiations would double it. */
FUNCTION(captures_outer_input, sum_of(plait_mul(x[0], gradient_of(times_context, (void *)x, x[0]))))

static void gradients_of_gradients(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, -2);
    CHECK_VALUES(gradient_of(slope_of_cubes, NULL, x), 6, -12);
    CHECK_VALUES(gradient_of(curvature_of_cubes, NULL, x), 6, 6);
    CHECK_VALUES(gradient_of(captures_outer_input, NULL, x), 2, -4);
}

/* Doubles until the sum passes 20, which takes a read each turn, and then squares. */
static plait_status doubles_until_large(void *context, const plait_tensor *x,
                                        plait_tensor *outputs) {
    (void)context;
    plait_tensor y = plait_keep(x[0]);
    for (bool small = true; small;) {
        plait_scope turn = plait_scope_begin();
        plait_assign(&y, plait_add(y, y));
        CHECK_OK(plait_eval(y));
        small = number_of(sum_of(y)) <= 20;
        plait_scope_end(turn);
    }
    outputs[0] = sum_of(plait_square(y));
    return plait_release(y);
}

static void reads_inside_the_function(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    CHECK_VALUES(gradient_of(doubles_until_large, NULL, x), 128, 256);
    CHECK_VALUES(x, 1, 2);
}

FUNCTION(runs_program, run_on(*(plait_program *)context, plait_add(x[0], x[0])))
FUNCTION(cubes_gradient, gradient_of(sum_of_cubes, NULL, x[0]))

static void with_compiled_programs(void) {
    plait_program cubes = plait_compile(sum_of_cubes, NULL, 1, 0, 1);
    plait_program slopes = plait_compile(cubes_gradient, NULL, 1, 0, 1);
    for (int turn = 1; turn <= 3; turn++) {
        plait_tensor x = VECTOR(PLAIT_F32, turn, -2);
        CHECK_VALUES(run_on(cubes, x), turn * turn * turn - 8);
        CHECK_VALUES(gradient_of(runs_program, &cubes, x), 24 * turn * turn, 96);
        CHECK_VALUES(run_on(slopes, x), 3 * turn * turn, 12);
    }
    CHECK_OK(plait_program_release(cubes));
    CHECK_OK(plait_program_release(slopes));
}

FUNCTION(through_the_cpu, sum_of(plait_square(plait_to_device(x[0], *(plait_device *)context))))

static void across_devices(void) {
    plait_device_options options = {.size = sizeof options, .no_fusion = true};
    plait_device other = plait_device_open_with("cpu", &options);
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    CHECK_VALUES(plait_add(gradient_of(through_the_cpu, &other, x), x), 3, 6);
    CHECK_OK(plait_device_close(other));
}

FUNCTION(not_a_scalar, x[0])
FUNCTION(not_a_float, plait_argmax(x[0], PLAIT_ALL_AXES))
FUNCTION(bad_reshape, plait_reshape(x[0], PLAIT_SHAPE(77)))
FUNCTION(sets_nothing, NO_TENSOR)
FUNCTION(nests_without_end, sum_of(gradient_of(nests_without_end, NULL, x[0])))

static plait_status refuses(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = sum_of(x[0]);
    return PLAIT_ERROR_UNSUPPORTED;
}

static void failures(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2), value, gradient;
    CHECK_ERROR(gradient_of(not_a_scalar, NULL, x), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(gradient_of(not_a_float, NULL, x), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(gradient_of(refuses, NULL, x), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(gradient_of(NULL, NULL, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(gradient_of(nests_without_end, NULL, x), PLAIT_ERROR_UNSUPPORTED);
    assert_int_not_equal(plait_value_and_grad(sets_nothing, NULL, &x, 1, NULL, &gradient),
                         PLAIT_OK);
    CHECK_STATUS(plait_value_and_grad(bad_reshape, NULL, &x, 1, &value, &gradient),
                 PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("plait_reshape");
    CHECK_ERROR(value, PLAIT_ERROR_SHAPE);
    CHECK_ERROR(gradient, PLAIT_ERROR_SHAPE);
    for (int i = 0; i < 100; i++) gradient_of(bad_reshape, NULL, x);
    CHECK_VALUES(gradient_of(sum_of_squares, NULL, x), 2, 4);
}

static void products_that_division_would_get_wrong(void) {
    CHECK_VALUES(gradient_of(product, NULL, VECTOR(PLAIT_F32, INFINITY, 2)), 2, INFINITY);
    CHECK_VALUES(gradient_of(product, NULL, VECTOR(PLAIT_F32, 0x1p-100, 0x1p-100, 0x1p100)), 1, 1,
                 0);
}

FUNCTION(thrice_the_cotangent, plait_mul(x[2], plait_int(3)))
FUNCTION(constant_with_rule,
         plait_custom_gradient(plait_float(1), x, 1, thrice_the_cotangent, NULL))

static void a_rule_on_a_weak_scalar(void) {
    CHECK_VALUES(gradient_of(constant_with_rule, NULL, VECTOR(PLAIT_F32, 5, 6)), 3, 3);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(products_that_division_would_get_wrong),
                                 TEST(a_rule_on_a_weak_scalar),
                                 TEST(inputs_without_a_gradient),
                                 TEST(constants_and_casts),
                                 TEST(awkward_points),
                                 TEST(vector_jacobian_product),
                                 TEST(custom_gradients),
                                 TEST(gradients_of_gradients),
                                 TEST(reads_inside_the_function),
                                 TEST(with_compiled_programs),
                                 TEST(across_devices),
                                 TEST(failures)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
