/* Layers, losses and modules. tests/python compares their values with PyTorch's. */
#include "support/derivatives.h"

#define OPTIONS(name, ...)                                                                         \
    (&(plait_##name##_options){.size = sizeof(plait_##name##_options), __VA_ARGS__})
#define MODULES(...)                                                                               \
    (const plait_module[]) {                                                                       \
        __VA_ARGS__                                                                                \
    }
#define NAMES(...)                                                                                 \
    (const char *const[]) {                                                                        \
        __VA_ARGS__                                                                                \
    }

static plait_tensor random_tensor(plait_dtype dtype, plait_shape shape) {
    return evaluated(array_upload(array_random(dtype, shape, VALUES_ORDINARY), target.device));
}

static plait_tensor row_of(plait_tensor x, int64_t row) {
    return plait_reshape(part_of(x, row, row + 1), PLAIT_SHAPE(-1));
}

static plait_tensor classes(void) {
    return VECTOR(PLAIT_I32, 3, -100, 0, 1);
}

/* Each takes a 4 x 4 matrix, and makes all of the layer's operands from it. */
static plait_tensor lstm_of(plait_tensor x) {
    plait_tensor tall = plait_concat((plait_tensor[]){x, plait_sin(x)}, 2, 1);
    const plait_tensor weights[] = {plait_reshape(tall, PLAIT_SHAPE(8, 4)),
                                    plait_reshape(x, PLAIT_SHAPE(8, 2)), row_of(tall, 0),
                                    NO_TENSOR};
    plait_tensor state[2];
    plait_tensor start = plait_reshape(row_of(x, 1), PLAIT_SHAPE(1, 2, 2));
    plait_tensor y = plait_lstm(plait_reshape(x, PLAIT_SHAPE(2, 2, 4)), weights, 1,
                                OPTIONS(lstm, .hidden = start, .cell = start), state);
    return plait_add(y, state[1]);
}

static plait_tensor attention_of(plait_tensor x) {
    plait_tensor tall = plait_concat((plait_tensor[]){x, plait_sin(x), plait_cos(x)}, 3, 0);
    return plait_multi_head_attention(x, x, x, (plait_tensor[]){tall, NO_TENSOR, x, row_of(x, 0)},
                                      2, NO_TENSOR, OPTIONS(attention, .causal = true));
}

FUNCTION(linear, plait_linear(x[0], plait_sin(x[0]), row_of(x[0], 1)))
FUNCTION(leaky_elu, plait_add(plait_leaky_relu(x[0], 0.1), plait_elu(x[0], 0.5)))
FUNCTION(gelu, plait_gelu_tanh(plait_gelu(x[0])))
FUNCTION(gates, plait_silu(plait_mish(x[0])))
FUNCTION(dropout, plait_dropout(x[0], 0.4, plait_int(7)))
FUNCTION(layer_norm, plait_layer_norm(x[0], row_of(x[0], 0), row_of(x[0], 1), NULL))
FUNCTION(rms_norm, plait_rms_norm(x[0], row_of(x[0], 2), NULL))
FUNCTION(batch_norm, plait_batch_norm(x[0], NO_TENSOR, NO_TENSOR, row_of(x[0], 0), NO_TENSOR,
                                      OPTIONS(batch_norm, .training = true), NULL))
FUNCTION(lstm, lstm_of(x[0]))
FUNCTION(attention, attention_of(x[0]))
FUNCTION(rotary, plait_rotary_encoding(x[0], row_of(x[0], 3), OPTIONS(encoding, .base = 4)))
FUNCTION(binary, plait_binary_cross_entropy_with_logits(x[0], plait_cos(x[0]), NULL))
FUNCTION(hard_targets, plait_cross_entropy(x[0], classes(), NULL))
FUNCTION(smoothed_targets, plait_cross_entropy(x[0], classes(),
                                               OPTIONS(loss, .weight = plait_exp(row_of(x[0], 0)),
                                                       .label_smoothing = 0.2)))
FUNCTION(soft_targets, plait_cross_entropy(x[0], plait_cos(x[0]), NULL))

static void gradients_of_second_order_and_programs(void) {
    static const struct {
        const char *name;
        plait_function function;
    } layers[] = {TEST(linear),       TEST(leaky_elu),        TEST(gelu),        TEST(gates),
                  TEST(dropout),      TEST(layer_norm),       TEST(rms_norm),    TEST(batch_norm),
                  TEST(lstm),         TEST(attention),        TEST(rotary),      TEST(binary),
                  TEST(hard_targets), TEST(smoothed_targets), TEST(soft_targets)};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        const bool has_many_kernels = layers[i].function == lstm || layers[i].function == attention;
        if (!case_sample(has_many_kernels ? 300 : 30, "%s", layers[i].name)) continue;
        check_derivatives(layers[i].function, NULL, PLAIT_SHAPE(4, 4));
        check_compiled(layers[i].function, NULL, PLAIT_SHAPE(4, 4));
    }
}

typedef struct {
    uint64_t kernels;
    uint64_t bytes; /* The most that were in use beyond those at the start. */
} Cost;

static Cost cost_of(const plait_tensor *tensors, size_t count) {
    CHECK_OK(plait_device_trim(target.device));
    const plait_device_stats before = target_stats();
    CHECK_OK(plait_eval_all(tensors, count));
    const plait_device_stats after = target_stats();
    return (Cost){after.kernel_launches - before.kernel_launches,
                  after.peak_bytes_in_use - before.bytes_in_use};
}

FUNCTION(whole_layer_norm, plait_layer_norm(x[0], x[1], x[2], NULL))
FUNCTION(whole_rms_norm, plait_rms_norm(x[0], x[1], NULL))

static void a_norm_and_its_gradient_are_one_kernel_each(void) {
    enum { ROWS = 16, LENGTH = 768, BYTES = ROWS * LENGTH * 2 };
    for (size_t count = 2; count <= 3 && target.variant != VARIANT_FLOOR; count++) {
        if (!case_begin("%zu operands", count)) continue;
        const plait_tensor inputs[] = {random_tensor(PLAIT_BF16, PLAIT_SHAPE(ROWS, LENGTH)),
                                       random_tensor(PLAIT_F32, PLAIT_SHAPE(LENGTH)),
                                       random_tensor(PLAIT_F32, PLAIT_SHAPE(LENGTH))};
        const plait_tensor cotangent = random_tensor(PLAIT_BF16, PLAIT_SHAPE(ROWS, LENGTH));
        plait_tensor y, gradients[3];
        CHECK_OK(plait_vjp(count == 3 ? whole_layer_norm : whole_rms_norm, NULL, inputs, count,
                           &cotangent, 1, &y, gradients));
        const Cost forward = cost_of(&y, 1);
        const Cost backward = cost_of(gradients, 1);
        CHECK_EQUAL(forward.kernels, 1);
        CHECK_EQUAL(backward.kernels, 1);
        CHECK_RANGE(forward.bytes, BYTES, 1.5 * BYTES);
        CHECK_RANGE(backward.bytes, BYTES, 1.5 * BYTES);
        /* A GPU sums a few rows into both weights' gradients at once. */
        CHECK_EQUAL(cost_of(gradients + 1, count - 1).kernels, target_is_cpu() ? count - 1 : 1);
        CHECK_EQUAL(plait_dtype_of(y), PLAIT_BF16);
    }
}

FUNCTION(last_axis_loss, plait_cross_entropy(x[0], x[1], OPTIONS(loss, .classes_last = true)))

static void cross_entropy_by_loops(const Array *logits, const Array *wanted, Array *loss,
                                   Array *gradient) {
    const int64_t rows = wanted->size, length = logits->size / rows;
    for (int64_t row = 0; row < rows; row++) {
        const Element *x = logits->at + row * length;
        double total = 0;
        for (int64_t i = 0; i < length; i++) total += exp(x[i].real);
        loss->at[0].real += (log(total) - x[wanted->at[row].whole].real) / (double)rows;
        for (int64_t i = 0; i < length; i++) {
            const double g = (exp(x[i].real) / total - (i == wanted->at[row].whole)) / (double)rows;
            gradient->at[row * length + i] =
                element_between(logits->dtype, g, g - fabs(g) * 1e-5, g + fabs(g) * 1e-5);
        }
    }
    loss->at[0].slack = 1e-5;
}

static void cross_entropy_stores_only_the_gradient(void) {
    static const int64_t lengths[] = {1000, 8192, 8193, 50257, 50304};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const int64_t length = lengths[i];
        if (!case_sample(length == 50304 ? 1 : 8, "%d classes", (int)length)) continue;
        const Array *logits = array_random(PLAIT_BF16, PLAIT_SHAPE(2, 2, length), VALUES_ORDINARY);
        const Array *wanted =
            array_of(PLAIT_I64, PLAIT_SHAPE(2, 2), NUMBERS(0, (double)length - 1, 77, 999));
        const plait_tensor inputs[] = {evaluated(array_upload(logits, target.device)),
                                       evaluated(array_upload(wanted, target.device))};
        plait_tensor results[3];
        CHECK_OK(plait_value_and_grad(last_axis_loss, NULL, inputs, 2, results, results + 1));
        const Cost cost = cost_of(results, 2);
        CHECK_RANGE(cost.bytes, logits->size * 2, logits->size * 3);
        if (target.variant != VARIANT_FLOOR) CHECK_RANGE(cost.kernels, 1, 8);
        Array *loss = array_new(PLAIT_F32, PLAIT_SHAPE());
        Array *gradient = array_new(PLAIT_BF16, logits->shape);
        cross_entropy_by_loops(logits, wanted, loss, gradient);
        check_tensor("loss", results[0], loss);
        check_tensor("gradient", results[1], gradient);
    }
}

static plait_status long_lstm(void *context, const plait_tensor *x, plait_tensor *outputs) {
    outputs[0] = sum_of(plait_lstm(x[0], context, 1, NULL, NULL));
    return PLAIT_OK;
}

static void an_lstm_costs_the_same_at_every_step(void) {
    if (!case_sample(8, "lengths")) return;
    plait_tensor weights[] = {random_tensor(PLAIT_F32, PLAIT_SHAPE(64, 16)),
                              random_tensor(PLAIT_F32, PLAIT_SHAPE(64, 16)), NO_TENSOR, NO_TENSOR};
    Cost costs[2];
    for (int i = 0; i < 2; i++) {
        plait_tensor x = random_tensor(PLAIT_F32, PLAIT_SHAPE(i ? 16 : 4, 8, 16));
        plait_tensor gradient = gradient_of(long_lstm, weights, x);
        costs[i] = cost_of(&gradient, 1);
    }
    CHECK_RANGE(costs[1].bytes, 1, 5 * costs[0].bytes);
    if (target.variant != VARIANT_FLOOR) CHECK_RANGE(costs[1].kernels, 1, 16 * 8);
}

FUNCTION(huber_from_zero, plait_huber_loss(x[0], ZEROS(PLAIT_F32, 2), NULL))
FUNCTION(approximate_gelu, sum_of(plait_gelu_tanh(x[0])))
FUNCTION(mish, sum_of(plait_mish(x[0])))
FUNCTION(mish_slope, sum_of(gradient_of(mish, NULL, x[0])))

static void empty_and_extreme_values(void) {
    if (!case_sample(4, "values")) return;
    CHECK_VALUES(gradient_of(approximate_gelu, NULL, VECTOR(PLAIT_F32, -3e38F, -1e15F, 3e38F, NAN)),
                 0, 0, 1, NAN);
    CHECK_VALUES(gradient_of(mish, NULL, VECTOR(PLAIT_F32, -3e38F, 40, 3e38F, NAN)), 0, 1, 1, NAN);
    CHECK_VALUES(gradient_of(mish_slope, NULL, VECTOR(PLAIT_F32, -3e38F, 3e38F)), 0, 0);
    CHECK_VALUES(gradient_of(huber_from_zero, NULL, VECTOR(PLAIT_F32, -INFINITY, 0.5)), -0.5, 0.25);
    CHECK_VALUES(plait_linear(ZEROS(PLAIT_F32, 2, 0), ZEROS(PLAIT_F32, 1, 0), VECTOR(PLAIT_F32, 3)),
                 3, 3);
    CHECK_EQUAL(plait_size_of(plait_layer_norm(ZEROS(PLAIT_F32, 0, 3), NO_TENSOR, NO_TENSOR, NULL)),
                0);
    CHECK_VALUES(plait_cross_entropy(ZEROS(PLAIT_F32, 0, 3), ZEROS(PLAIT_I32, 0),
                                     OPTIONS(loss, .reduction = PLAIT_LOSS_SUM)),
                 0);
    CHECK_VALUES(plait_mse_loss(TENSOR(PLAIT_F16, PLAIT_SHAPE(), 1000),
                                TENSOR(PLAIT_F16, PLAIT_SHAPE(), 0), NULL),
                 1e6);
    if (target_has(PLAIT_F64)) {
        CHECK_VALUES(
            plait_mse_loss(VECTOR(PLAIT_F64, 0x1p24 + 1), VECTOR(PLAIT_I32, 0x1p24 + 1), NULL), 0);
    }
    CHECK_VALUES(plait_softplus(VECTOR(PLAIT_F32, -INFINITY, 1e30F, INFINITY)), 0, 1e30F, INFINITY);
    CHECK_VALUES(
        plait_kl_divergence(VECTOR(PLAIT_F32, -INFINITY, 0), VECTOR(PLAIT_F32, 0, 1), NULL), 0);
    CHECK_VALUES(plait_layer_norm(VECTOR(PLAIT_F16, 60000, -60000), NO_TENSOR, NO_TENSOR, NULL), 1,
                 -1);
}

FUNCTION(bad_class, plait_cross_entropy(x[0], VECTOR(PLAIT_I64, 0, *(double *)context), NULL))

static void bad_arguments(void) {
    if (!case_begin("arguments")) return;
    const plait_tensor x = ONES(PLAIT_F32, 2, 3), row = ONES(PLAIT_F32, 3);
    CHECK_ERROR(plait_linear(x, ONES(PLAIT_F32, 3, 2), NO_TENSOR), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("(out, in)");
    CHECK_ERROR(plait_linear(x, x, row), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_linear(ONES(PLAIT_I32, 3), x, NO_TENSOR), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_embedding(row, x), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_dropout(x, NAN, plait_int(0)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_dropout(x, 0.5, NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_gelu(ONES(PLAIT_COMPLEX64, 1)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_layer_norm(row, x, NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rms_norm(x, row, OPTIONS(norm, .epsilon = -1)), PLAIT_ERROR_ARGUMENT);
    plait_tensor state[2];
    CHECK_ERROR(plait_batch_norm(x, NO_TENSOR, NO_TENSOR, row, row, NULL, state),
                PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(state[1], PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_batch_norm(ONES(PLAIT_F32, 1, 3), row, row, row, row,
                                 OPTIONS(batch_norm, .training = true), NULL),
                PLAIT_ERROR_SHAPE);
    const plait_tensor weights[] = {x, x, NO_TENSOR, NO_TENSOR};
    CHECK_ERROR(plait_lstm(ONES(PLAIT_F32, 1, 1, 3), weights, 1, NULL, state), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_lstm(ONES(PLAIT_F32, 65537, 1, 3), weights, 1, NULL, NULL),
                PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_multi_head_attention(x, x, x, weights, 2, NO_TENSOR, NULL),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rotary_encoding(x, NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_mse_loss(x, row, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_mse_loss(x, x, OPTIONS(loss, .weight = x)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_cross_entropy(x, ZEROS(PLAIT_I32, 3), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_cross_entropy(x, plait_float(1), NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_nll_loss(x, x, NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_kaiming(target.device, PLAIT_F32, PLAIT_SHAPE(3), plait_int(0), NULL),
                PLAIT_ERROR_SHAPE);
    double outside[] = {3, -1, 0x1p32};
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        CHECK_READ(plait_embedding(VECTOR(PLAIT_I64, outside[i]), x), PLAIT_ERROR_INDEX);
        CHECK_READ(plait_cross_entropy(x, VECTOR(PLAIT_I64, 0, outside[i]), NULL),
                   PLAIT_ERROR_INDEX);
        CHECK_READ(gradient_of(bad_class, &outside[i], x), PLAIT_ERROR_INDEX);
    }
}

static plait_tensor scaled_residual(void *context, plait_module module, const plait_tensor *weights,
                                    plait_tensor x, const plait_forward_options *options) {
    (void)context;
    plait_tensor scale = plait_module_forward_child(module, 0, weights, NO_TENSOR, options);
    return plait_add(x,
                     plait_mul(scale, plait_module_forward_child(module, 1, weights, x, options)));
}

static void modules_name_their_weights(void) {
    if (!case_begin("names")) return;
    const plait_module plain = plait_module_sequential(
        MODULES(plait_module_leaky_relu(0.5), plait_module_elu(0), plait_module_softmax(-1),
                plait_module_log_softmax(0), plait_module_function(plait_exp)),
        NULL, 5);
    const plait_module block = plait_module_custom(
        scaled_residual, NULL,
        MODULES(plait_module_weight(PLAIT_SHAPE(), OPTIONS(weight, .mean = 4)), plain),
        NAMES("scale", ""), 2);
    const plait_module net = plait_module_sequential(MODULES(block, block), NULL, 2);
    CHECK_STATUS(plait_module_status(block), PLAIT_ERROR_HANDLE);
    CHECK_EQUAL(plait_module_weight_count(net), 2);
    plait_weight_info info = {.size = sizeof info};
    CHECK_OK(plait_module_weight_info(net, 1, &info));
    CHECK_EQUAL(strcmp(info.name, "1.scale"), 0);
    CHECK_STATUS(plait_module_weight_info(net, 2, &info), PLAIT_ERROR_INDEX);
    plait_tensor weights[2];
    CHECK_OK(plait_module_initialize(net, target.device, PLAIT_F32, plait_int(0), weights));
    weights[1] = plait_neg(weights[1]);
    /* Each row's softmax is a half, so each column's is a quarter. */
    const plait_tensor x = plait_neg(ONES(PLAIT_F32, 4, 2));
    CHECK_NEAR(plait_module_forward_child(net, 0, weights, x, NULL), 1e-6, 0);
    CHECK_NEAR(plait_module_forward(net, weights, x, NULL), 1e-6, -1);
    CHECK_ERROR(plait_module_forward_child(net, 2, weights, x, NULL), PLAIT_ERROR_INDEX);
    CHECK_ERROR(plait_module_forward(net, NULL, x, NULL), PLAIT_ERROR_ARGUMENT);
    weights[1] = x;
    CHECK_ERROR(plait_module_forward(net, weights, x, NULL), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("1.scale");
    CHECK_OK(plait_module_release(net));
    CHECK_STATUS(plait_module_release(net), PLAIT_ERROR_HANDLE);
}

/* Receives (x, key, weights), and sets (the result, the weights with new statistics). */
static plait_status train(void *net, const plait_tensor *inputs, plait_tensor *outputs) {
    plait_tensor updated[6] = {{0}};
    outputs[0] = plait_module_forward(*(plait_module *)net, inputs + 2, inputs[0],
                                      OPTIONS(forward, .training = true, .dtype = PLAIT_BF16,
                                              .key = inputs[1], .updated = updated));
    for (int i = 0; i < 6; i++) {
        outputs[1 + i] =
            updated[i].id ? plait_scope_return(plait_scope_begin(), updated[i]) : inputs[2 + i];
        plait_release(updated[i]);
    }
    return PLAIT_OK;
}

static void modules_train_in_a_program(void) {
    if (!case_sample(2, "training")) return;
    const plait_module drop = plait_module_dropout(0.5);
    plait_module net = plait_module_sequential(
        MODULES(plait_module_batch_norm(1, OPTIONS(batch_norm, .momentum = 0.5)),
                plait_module_linear(1, 2000, true), drop, drop),
        NULL, 4);
    plait_tensor weights[6], kept[2];
    CHECK_OK(plait_module_initialize(net, target.device, PLAIT_F32, plait_int(1), weights));
    const plait_tensor x = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 1), 2, 6);
    const plait_program program = plait_compile(train, &net, 2, 6, 1);
    for (int step = 0; step < 2; step++) {
        plait_tensor y;
        CHECK_OK(plait_run(program, (plait_tensor[]){x, plait_int(step)}, weights, &y));
        CHECK_EQUAL(plait_dtype_of(y), PLAIT_BF16);
        kept[step] = plait_astype(y, PLAIT_BOOL);
    }
    /* Masks are independent between layers, and between steps. */
    CHECK_RANGE(number_of(sum_of(kept[0])), 880, 1120);
    CHECK_RANGE(number_of(sum_of(plait_logical_and(kept[0], kept[1]))), 180, 320);
    CHECK_VALUES(weights[2], 3);
    CHECK_VALUES(weights[3], 6.25);
    CHECK_RANGE(
        number_of(sum_of(plait_astype(plait_module_forward(net, weights, x, NULL), PLAIT_BOOL))),
        3999, 4000);
    for (int i = 0; i < 6; i++) CHECK_OK(plait_release(weights[i]));
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_module_release(net));
}

static plait_status nest(int levels, size_t width) {
    plait_module net = plait_module_flatten();
    for (int i = 0; i < levels; i++) net = plait_module_sequential(MODULES(net, net), NULL, width);
    const plait_status status = plait_module_status(net);
    CHECK_OK(plait_module_release(net));
    return status;
}

#define CHECK_REFUSED(module, status) CHECK_STATUS(plait_module_status(module), status)

static void bad_modules(void) {
    if (!case_begin("modules")) return;
    CHECK_OK(nest(63, 1));
    CHECK_STATUS(nest(64, 1), PLAIT_ERROR_UNSUPPORTED);
    CHECK_STATUS(nest(40, 2), PLAIT_ERROR_UNSUPPORTED);
    CHECK_REFUSED(plait_module_lstm(1, 1, 1 << 20, true, NULL), PLAIT_ERROR_UNSUPPORTED);
    CHECK_REFUSED(plait_module_linear(INT64_C(1) << 40, INT64_C(1) << 40, true), PLAIT_ERROR_SHAPE);
    CHECK_REFUSED(plait_module_conv(1, 1, PLAIT_SHAPE(), true, NULL), PLAIT_ERROR_SHAPE);
    CHECK_REFUSED(plait_module_attention(6, 4, true, NULL), PLAIT_ERROR_SHAPE);
    CHECK_REFUSED(plait_module_dropout(2), PLAIT_ERROR_ARGUMENT);
    CHECK_REFUSED(plait_module_function(NULL), PLAIT_ERROR_ARGUMENT);
    const plait_module layer = plait_module_linear(2, 2, false);
    CHECK_REFUSED(plait_module_sequential(
                      MODULES(plait_module_keep(layer), plait_module_linear(0, 1, true)), NULL, 2),
                  PLAIT_ERROR_SHAPE);
    char name[256] = {0};
    memset(name, 'a', sizeof name - 1);
    CHECK_REFUSED(plait_module_sequential(MODULES(plait_module_keep(layer)), NAMES(name), 1),
                  PLAIT_ERROR_ARGUMENT);
    plait_tensor weight;
    CHECK_STATUS(plait_module_initialize(layer, target.device, PLAIT_I32, plait_int(0), &weight),
                 PLAIT_ERROR_DTYPE);
    CHECK_ERROR(weight, PLAIT_ERROR_DTYPE);
    CHECK_REFUSED(plait_module_sequential(MODULES(layer, layer), NAMES("a", "a"), 2),
                  PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("a.weight");
    CHECK_REFUSED(layer, PLAIT_ERROR_HANDLE);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(gradients_of_second_order_and_programs),
        TEST(a_norm_and_its_gradient_are_one_kernel_each),
        TEST(cross_entropy_stores_only_the_gradient),
        TEST(an_lstm_costs_the_same_at_every_step),
        TEST(empty_and_extreme_values),
        TEST(bad_arguments),
        TEST(modules_name_their_weights),
        TEST(modules_train_in_a_program),
        TEST(bad_modules),
    };
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
