/* What `plait check` asks about whole arrays: each kernel template, gradients and programs. */
#include "trial.h"

#include <math.h>

/* Several tiles each way, and a multiple of none. */
enum { ROWS = 131, COLUMNS = 301, COUNT = ROWS * COLUMNS };

/* Static, as they are large for a stack. Features run one at a time. */
static float values[ROWS][COLUMNS];
static double expected[COUNT];

static plait_tensor matrix(Trial *trial) {
    return trial_floats(trial, PLAIT_SHAPE(ROWS, COLUMNS), (float *)values);
}

static void reductions(Trial *trial) {
    plait_tensor x = matrix(trial);
    double squares = 0;
    double sums[COLUMNS] = {0};
    int64_t largest[ROWS] = {0};
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            double value = values[row][column];
            squares += value * value;
            sums[column] += value;
            if (value > values[row][largest[row]]) largest[row] = column;
        }
    }
    trial_expect_near(trial, "sum of all", plait_sum(plait_square(x), PLAIT_ALL_AXES), &squares, 1,
                      1e-5);
    trial_expect_near(trial, "sums of columns", plait_sum(x, PLAIT_AXES(0)), sums, COLUMNS, 1e-4);
    trial_expect_bits(trial, "argmax", plait_argmax(x, PLAIT_AXES(1)), largest, sizeof largest);
}

static void rows(Trial *trial) {
    plait_tensor x = matrix(trial);
    for (int row = 0; row < ROWS; row++) {
        double total = 0;
        for (int column = 0; column < COLUMNS; column++) total += exp((double)values[row][column]);
        for (int column = 0; column < COLUMNS; column++) {
            expected[row * COLUMNS + column] = values[row][column] - log(total);
        }
    }
    trial_expect_near(trial, "log_softmax", plait_log_softmax(x, 1), expected, COUNT, 4e-6);
}

static void transpose(Trial *trial) {
    plait_tensor x = matrix(trial);
    for (int i = 0; i < COUNT; i++) expected[i] = -values[i % ROWS][i / ROWS];
    trial_expect_near(trial, "negated transpose", plait_copy(plait_neg(plait_matrix_transpose(x))),
                      expected, COUNT, 0);
}

/* The tolerance is too tight for TF32 or f16 arithmetic to pass. */
static void matmul(Trial *trial) {
    enum { WIDTH = 70 };
    static float right[COLUMNS][WIDTH];
    plait_tensor a = matrix(trial);
    plait_tensor b = trial_floats(trial, PLAIT_SHAPE(COLUMNS, WIDTH), (float *)right);
    for (int i = 0; i < ROWS * WIDTH; i++) {
        expected[i] = 0;
        for (int k = 0; k < COLUMNS; k++) {
            expected[i] += (double)values[i / WIDTH][k] * right[k][i % WIDTH];
        }
    }
    trial_expect_near(trial, "f32 product", plait_matmul(a, b), expected, ROWS * WIDTH, 2e-4);
}

static void gather_and_scatter(Trial *trial) {
    enum { PICKS = 1003, PLACES = 37 };
    float table[PLACES];
    int32_t indices[PICKS];
    double totals[PLACES];
    plait_tensor x = trial_floats(trial, PLAIT_SHAPE(PLACES), table);
    for (int i = 0; i < PLACES; i++) totals[i] = table[i];
    for (int i = 0; i < PICKS; i++) {
        int place = (int)(trial_bits(i) % PLACES);
        indices[i] = i % 2 ? place : place - PLACES;
        expected[i] = table[place];
        totals[place] += table[place];
    }
    plait_tensor places = trial_vector(trial, PLAIT_I32, PICKS, indices);
    plait_tensor picked = plait_take(x, places, 0);
    trial_expect_near(trial, "take", picked, expected, PICKS, 0);
    trial_expect_near(trial, "scatter_add", plait_scatter_add(x, places, picked, 0), totals, PLACES,
                      1e-5);

    indices[PICKS / 2] = PLACES;
    float unused[PICKS];
    plait_tensor outside = plait_take(x, trial_vector(trial, PLAIT_I32, PICKS, indices), 0);
    if (plait_read(outside, unused, sizeof unused) != PLAIT_ERROR_INDEX) {
        trial_fail(trial, "an index out of range was not reported");
    }
}

/* sum(tanh(x * weights)), where `context` points to x. */
static plait_status loss(void *context, const plait_tensor *weights, plait_tensor *outputs) {
    plait_tensor x = *(plait_tensor *)context;
    outputs[0] = plait_sum(plait_tanh(plait_mul(x, weights[0])), PLAIT_ALL_AXES);
    return PLAIT_OK;
}

static void gradients(Trial *trial) {
    float weights[COLUMNS];
    double slopes[COLUMNS] = {0};
    plait_tensor x = matrix(trial);
    plait_tensor w = trial_floats(trial, PLAIT_SHAPE(COLUMNS), weights);
    for (int i = 0; i < COUNT; i++) {
        double value = values[i / COLUMNS][i % COLUMNS];
        slopes[i % COLUMNS] += value / pow(cosh(value * weights[i % COLUMNS]), 2);
    }
    /* A failure leaves its error in the gradient. */
    plait_tensor gradient;
    plait_value_and_grad(loss, &x, &w, 1, NULL, &gradient);
    trial_expect_near(trial, "slope of sum(tanh(x * w))", gradient, slopes, COLUMNS, 1e-4);
}

/* Takes a scalar and a state. The output reads the new state, so the kernels must run in order. */
static plait_status advance(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    (void)context;
    outputs[1] = plait_add(plait_mul(inputs[1], plait_float(0.5)), inputs[0]);
    outputs[0] = plait_max(outputs[1], PLAIT_ALL_AXES);
    return PLAIT_OK;
}

static void replay(Trial *trial) {
    enum { RUNS = 4 };
    plait_tensor state = plait_keep(matrix(trial));
    plait_tensor outputs[RUNS];
    plait_program program = plait_compile(advance, NULL, 1, 1, 1);
    for (int run = 0; run < RUNS; run++) {
        plait_tensor addend = plait_float(run);
        plait_run(program, &addend, &state, &outputs[run]);
    }
    for (int i = 0; i < COUNT; i++) expected[i] = values[i / COLUMNS][i % COLUMNS];
    for (int run = 0; run < RUNS; run++) {
        double largest = -INFINITY;
        for (int i = 0; i < COUNT; i++) {
            expected[i] = expected[i] / 2 + run;
            largest = fmax(largest, expected[i]);
        }
        trial_expect_near(trial, "a run's output", outputs[run], &largest, 1, 1e-6);
    }
    trial_expect_near(trial, "the last state", state, expected, COUNT, 1e-6);
    plait_program_release(program);
    plait_release(state);
}

const Feature ARRAY_FEATURES[] = {
    {"reductions", reductions},
    {"rows", rows},
    {"transpose", transpose},
    {"matmul", matmul},
    {"gather/scatter", gather_and_scatter},
    {"gradients", gradients},
    {"replay", replay},
    {0},
};
