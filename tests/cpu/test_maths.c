/* The vectorised f32 functions against libm's f64 ones. An argument of 1 tries every f32. */
#include "support.h"

#include "core/half.h"

#include <math.h>
#include <stdlib.h>

enum { BATCH = 4096 };

static const double MAX_ULP = 3;
static uint64_t sample_step = 4099;

static const struct {
    ScalarOp op;
    double (*reference)(double);
} FUNCTIONS[] = {
    {OP_EXP, exp}, {OP_EXPM1, expm1}, {OP_LOG, log},   {OP_LOG1P, log1p}, {OP_SIN, sin},
    {OP_COS, cos}, {OP_TANH, tanh},   {OP_ERF, erf},   {OP_LOG2, log2},   {OP_LOG10, log10},
    {OP_TAN, tan}, {OP_SINH, sinh},   {OP_COSH, cosh}, {OP_ASINH, asinh}, {OP_CBRT, cbrt},
};

static double ulp_error(float found, double exact) {
    if (isnan(exact) || isnan(found)) return isnan(exact) && isnan(found) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(exact)) return INFINITY;
    if (isinf((float)exact) || exact == 0) return found == (float)exact ? 0 : INFINITY;
    return fabs(found - exact) / ldexp(1, (int)max_i64(ilogb(exact), -126) - 23);
}

static double worst_error(const Cpu *cpu, size_t function, const float *inputs) {
    float outputs[BATCH];
    double worst = 0;
    loop_convert(cpu->loops->apply[FUNCTIONS[function].op][PLAIT_F32], outputs, inputs, BATCH);
    for (int i = 0; i < BATCH; i++) {
        double exact = FUNCTIONS[function].reference(inputs[i]);
        double error = ulp_error(outputs[i], exact);
        if (error > MAX_ULP + (FUNCTIONS[function].op == OP_TAN)) {
            fail_msg("%s(%a) is %a, not %a", op_name(FUNCTIONS[function].op), inputs[i], outputs[i],
                     exact);
        }
        worst = fmax(worst, error);
    }
    return worst;
}

static void check_whole_range(Cpu *cpu) {
    float inputs[BATCH];
    for (size_t function = 0; function < COUNT_OF(FUNCTIONS); function++) {
        double worst = 0;
        for (uint64_t bits = 0; bits <= UINT32_MAX;) {
            for (int i = 0; i < BATCH; i++, bits += sample_step) {
                inputs[i] = f32_from_bits((uint32_t)bits);
            }
            worst = fmax(worst, worst_error(cpu, function, inputs));
        }
        print_message("    %s: %.2f ulp\n", op_name(FUNCTIONS[function].op), worst);
    }
}

static void check_edges(Cpu *cpu) {
    static const float EDGES[] = {0,       0x1p-149F, 0x1p-126F, 0x1p-25F,  1,         4,
                                  10,      20,        87.33655F, 88.72284F, 89.41598F, 40,
                                  0x1p60F, 103.972F,  176,       0x1p17F,   0x1p127F,  INFINITY};
    enum { NEIGHBOURS = 64 };
    float inputs[BATCH] = {0};
    for (size_t i = 0; i < COUNT_OF(EDGES) * NEIGHBOURS; i++) {
        uint32_t bits = f32_bits(EDGES[i / NEIGHBOURS]) + i % NEIGHBOURS - NEIGHBOURS / 2;
        inputs[2 * i] = f32_from_bits(bits);
        inputs[2 * i + 1] = -f32_from_bits(bits);
    }
    for (size_t function = 0; function < COUNT_OF(FUNCTIONS); function++) {
        worst_error(cpu, function, inputs);
    }
}

/* Range reduction cancels most at the f32 nearest to each multiple of pi / 2. */
static void check_zeros_of_sine_and_cosine(Cpu *cpu) {
    float inputs[BATCH];
    for (int first = 0; first < 100000; first += BATCH) {
        for (int i = 0; i < BATCH; i++) inputs[i] = (float)((first + i) * M_PI_2);
        for (size_t function = 0; function < COUNT_OF(FUNCTIONS); function++) {
            ScalarOp op = FUNCTIONS[function].op;
            if (op >= OP_SIN && op <= OP_TAN) worst_error(cpu, function, inputs);
        }
    }
}

static void check_exact_values(Cpu *cpu) {
    static const struct {
        ScalarOp op;
        float input, output;
    } CASES[] = {
        {OP_EXP, 0, 1},          {OP_EXP, -INFINITY, 0},    {OP_COS, 0, 1},
        {OP_TANH, 50, 1},        {OP_TANH, -INFINITY, -1},  {OP_ERF, 5, 1},
        {OP_ERF, -INFINITY, -1}, {OP_EXPM1, -INFINITY, -1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        float chunk[CHUNK] = {CASES[i].input};
        loop_convert(cpu->loops->apply[CASES[i].op][PLAIT_F32], chunk, chunk, 1);
        assert_int_equal(f32_bits(chunk[0]), f32_bits(CASES[i].output));
    }
}

int main(int count, char **arguments) {
    if (count > 1) sample_step = (uint64_t)max_i64(strtol(arguments[1], NULL, 10), 1);
    const struct CMUnitTest tests[] = {
        BUILD_TEST(check_whole_range),
        BUILD_TEST(check_edges),
        BUILD_TEST(check_zeros_of_sine_and_cosine),
        BUILD_TEST(check_exact_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
