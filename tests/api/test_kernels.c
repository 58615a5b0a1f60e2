/* How many kernels an expression builds and launches, and what can be learnt about them. */
#include "support/harness.h"

/* An expression of two evaluated matrices of one shape. */
typedef plait_tensor Expression(plait_tensor a, plait_tensor b);

static plait_tensor weighted_rows(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_sum(plait_mul(a, plait_tanh(a)), PLAIT_AXES(1));
}

static plait_tensor chain(plait_tensor a, plait_tensor b) {
    plait_tensor wave = plait_tanh(plait_add(plait_mul(a, b), plait_float(random_real(0.1, 0.9))));
    return plait_add(plait_mul(wave, plait_exp(plait_mul(plait_neg(a), a))),
                     plait_sqrt(plait_abs(b)));
}

static plait_tensor distance(plait_tensor a, plait_tensor b) {
    return sum_of(plait_square(plait_sub(a, b)));
}

static plait_tensor composed_softmax(plait_tensor a, plait_tensor b) {
    plait_axes rows = plait_keepdims(PLAIT_AXES(-1));
    b = plait_exp(plait_sub(a, plait_max(a, rows)));
    return plait_div(b, plait_sum(b, rows));
}

static plait_tensor softmax(plait_tensor a, plait_tensor b) {
    return plait_softmax(plait_add(a, b), -1);
}

static plait_tensor shifted(plait_tensor x, int down, int right) {
    const plait_range ranges[] = {{1 + down, down < 1 ? down - 1 : PLAIT_OPEN, 1},
                                  {1 + right, right < 1 ? right - 1 : PLAIT_OPEN, 1}};
    return plait_slice(x, ranges, 2);
}

static plait_tensor stencil(plait_tensor a, plait_tensor b) {
    b = plait_add(plait_add(shifted(a, -1, 0), shifted(a, 1, 0)), shifted(a, 0, -1));
    return plait_mul(plait_add(b, shifted(a, 0, 1)), plait_float(0.25));
}

static plait_tensor transpose(plait_tensor a, plait_tensor b) {
    return plait_copy(plait_matrix_transpose(plait_add(a, b)));
}

static plait_tensor dense_layer(plait_tensor a, plait_tensor b) {
    return plait_relu(plait_add(plait_matmul(a, plait_matrix_transpose(b)), plait_float(0.5)));
}

static const struct {
    const char *name;
    Expression *make;
} expressions[] = {TEST(weighted_rows), TEST(chain),   TEST(distance),  TEST(composed_softmax),
                   TEST(softmax),       TEST(stencil), TEST(transpose), TEST(dense_layer)};

typedef struct Cost {
    uint64_t launched, built;
} Cost;

static Cost cost_of(Expression *make, int64_t rows, int64_t columns) {
    const Array *values = array_random(PLAIT_F32, PLAIT_SHAPE(rows, columns), VALUES_ORDINARY);
    plait_tensor a = array_upload(values, target.device), b = array_upload(values, target.device);
    plait_device_stats before = target_stats();
    plait_scope scope = plait_scope_begin();
    plait_tensor result = plait_scope_return(scope, make(a, b));
    CHECK_EQUAL(target_stats().kernel_launches, before.kernel_launches);
    for (int turn = 0; turn < 2; turn++) CHECK_OK(plait_eval(result));
    plait_device_stats after = target_stats();
    return (Cost){after.kernel_launches - before.kernel_launches,
                  after.kernels_built - before.kernels_built};
}

static void small_expressions_are_one_kernel(void) {
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        if (!case_begin("%s", expressions[i].name)) continue;
        /* The CPU's matrix product may be BLAS, which takes no other work. */
        bool apart = target_is_cpu() && expressions[i].make == dense_layer;
        CHECK_RANGE(cost_of(expressions[i].make, 16, 32).launched, 1, 1 + apart);
        CHECK_EQUAL(cost_of(expressions[i].make, 16, 32).built, 0);
    }
}

static void new_sizes_build_nothing(void) {
    Expression *const makers[] = {chain, weighted_rows, composed_softmax, stencil, transpose};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (!case_begin("expression %zu", i)) continue;
        cost_of(makers[i], 80, 208);
        CHECK_EQUAL(cost_of(makers[i], 112, 240).built, 0);
        cost_of(makers[i], 81, 201);
        CHECK_EQUAL(cost_of(makers[i], 83, 203).built, 0);
    }
}

static void new_scalars_build_nothing(void) {
    plait_tensor weights = plait_keep(VECTOR(PLAIT_F32, 0, 0, 0));
    plait_tensor gradient = VECTOR(PLAIT_F32, 1, 2, -1);
    uint64_t built = 0;
    for (int step = 0; step < 1000; step++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor rate =
            plait_mul(plait_float(0.1), plait_pow(plait_float(0.99), plait_int(step)));
        plait_assign(&weights, plait_sub(weights, plait_mul(rate, gradient)));
        plait_scope_end(scope);
        CHECK_OK(plait_eval(weights));
        /* The first step cannot be in place, as this test's scope still sees the zeros. */
        if (step == 1) built = target_stats().kernels_built;
    }
    CHECK_EQUAL(target_stats().kernels_built, built);
    double moved = 10 * (1 - pow(0.99, 1000));
    CHECK_NEAR(weights, 1e-3, -moved, -2 * moved, moved);
    plait_release(weights);
}

static void results_evaluated_together_share_a_kernel(void) {
    plait_tensor shared = plait_exp(VECTOR(PLAIT_F32, 0, 0, 0));
    plait_tensor results[] = {plait_neg(shared), plait_add(shared, shared)};
    uint64_t launches = target_stats().kernel_launches;
    CHECK_OK(plait_eval_all(results, 2));
    CHECK_VALUES(results[0], -1);
    CHECK_VALUES(results[1], 2);
    CHECK_EQUAL(target_stats().kernel_launches - launches, 1);
}

static void no_fusion_runs_each_operation(void) {
    plait_device_options options = target.options;
    options.no_fusion = true;
    plait_device fused = target.device;
    target.device = plait_device_open_with(target.info.selector, &options);
    CHECK_RANGE(cost_of(distance, 4, 4).launched, 3, 4);
    CHECK_OK(plait_device_close(target.device));
    target.device = fused;
}

static plait_kernel_info kernel_at(uint64_t index) {
    plait_kernel_info info = {.size = sizeof info};
    assert_int_equal(plait_device_kernel(target.device, (size_t)index, &info), PLAIT_OK);
    return info;
}

FUNCTION(waves, plait_erf(plait_cos(x[0])))

static void kernels_are_described_and_timed(void) {
    plait_tensor x = evaluated(counting(PLAIT_F32, 1 << 18));
    plait_program program = plait_compile(waves, NULL, 1, 0, 1);
    uint64_t index = target_stats().kernels_built;
    CHECK_OK(plait_eval(run_on(program, x)));
    CHECK_EQUAL(target_stats().kernels_built, index + 1);
    plait_kernel_info info = kernel_at(index);
    assert_non_null(strstr(info.name, "erf"));
    assert_non_null(strstr(info.source, "cos"));
    assert_true(target_is_cpu() || (info.code && info.code_bytes > 0));
    CHECK_EQUAL(info.launches, 1);
    CHECK_EQUAL(info.timed_launches, 0);
    CHECK_STATUS(plait_device_kernel(target.device, (size_t)index + 1, &info),
                 PLAIT_ERROR_ARGUMENT);

    for (int runs = 3; runs >= 2; runs--) {
        CHECK_OK(plait_device_profile(target.device, true));
        for (int run = 0; run < runs; run++) CHECK_OK(plait_eval(run_on(program, x)));
        CHECK_OK(plait_device_profile(target.device, false));
        CHECK_NEAR(part_of(run_on(program, x), 0, 2), 1e-6, erf(1), erf(cos(1)));
        CHECK_EQUAL(kernel_at(index).timed_launches, runs);
        assert_true(kernel_at(index).timed_seconds > 0);
    }
    CHECK_EQUAL(kernel_at(index).launches, 8);
    CHECK_OK(plait_program_release(program));
}

static plait_tensor flat(plait_tensor x) {
    return plait_reshape(x, PLAIT_SHAPE(-1));
}

static void a_scatter_of_flattened_broadcasts(void) {
    plait_tensor column = TENSOR(PLAIT_I32, PLAIT_SHAPE(3, 1), 0, 1, 2);
    plait_tensor row = VECTOR(PLAIT_I32, 0, 1), base = evaluated(counting(PLAIT_I32, 12));
    plait_tensor indices = flat(plait_add(column, row));
    plait_device_stats before = target_stats();
    plait_tensor sums =
        plait_scatter_add(ZEROS(PLAIT_I32, 4), indices, flat(plait_sub(column, row)), 0);
    CHECK_VALUES(sums, 0, 0, 2, 1);
    if (target.variant != VARIANT_FLOOR)
        CHECK_EQUAL(target_stats().kernel_launches - before.kernel_launches, 2);

    /* Values that read the base, and indices that have another user. */
    plait_tensor own = plait_add(plait_reshape(part_of(base, 3, 6), PLAIT_SHAPE(3, 1)), row);
    sums = plait_scatter_add(base, flat(plait_add(column, row)), flat(own), 0);
    CHECK_VALUES(part_of(sums, 0, 5), 3, 9, 12, 9, 4);
    indices = flat(plait_mul(column, row));
    sums = plait_scatter_add(ZEROS(PLAIT_I32, 6), indices, flat(plait_add(column, row)), 0);
    CHECK_VALUES(plait_add(sums, indices), 4, 2, 3, 1, 0, 2);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(small_expressions_are_one_kernel),
                                 TEST(a_scatter_of_flattened_broadcasts),
                                 TEST(new_sizes_build_nothing),
                                 TEST(new_scalars_build_nothing),
                                 TEST(results_evaluated_together_share_a_kernel),
                                 TEST(no_fusion_runs_each_operation),
                                 TEST(kernels_are_described_and_timed)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
