/* Convolution and pooling against plain loops. The data are small whole numbers, so every sum is
 * exact, and a narrow result must be that sum rounded once. */
#include "support/derivatives.h"

#define CONV(...) (&(plait_conv_options){.size = sizeof(plait_conv_options), __VA_ARGS__})
#define POOL(...) (&(plait_pool_options){.size = sizeof(plait_pool_options), __VA_ARGS__})

typedef struct {
    int64_t size, taps, stride, padding, dilation;
} Axis;

typedef struct {
    const char *name;
    int64_t batch, groups, channels, filters;
    Axis axes[2];
} Layer;

static int64_t places_of(Axis axis, bool rounds_up) {
    const int64_t room = axis.size + 2 * axis.padding - (axis.taps - 1) * axis.dilation - 1;
    const int64_t places = (room + (rounds_up ? axis.stride - 1 : 0)) / axis.stride + 1;
    return places - (rounds_up && (places - 1) * axis.stride >= axis.size + axis.padding);
}

static int64_t coordinate(Axis axis, int64_t place, int64_t tap) {
    return place * axis.stride + tap * axis.dilation - axis.padding;
}

/* The element of a plane under a tap, or -1 if that is more than `margin` paddings outside. */
static int64_t element_under(const Axis axes[2], int64_t columns, int64_t place, int64_t tap,
                             int margin) {
    const int64_t at[] = {coordinate(axes[0], place / columns, tap / axes[1].taps),
                          coordinate(axes[1], place % columns, tap % axes[1].taps)};
    for (int i = 0; i < 2; i++) {
        if (at[i] < -margin * axes[i].padding || at[i] >= axes[i].size + margin * axes[i].padding)
            return -1;
    }
    return margin ? 0 : at[0] * axes[1].size + at[1];
}

static plait_status convolve(void *options, const plait_tensor *x, plait_tensor *y) {
    *y = plait_conv(x[0], x[1], x[2], options);
    return PLAIT_OK;
}

enum { INPUT, WEIGHT, BIAS, OUTPUT, TENSORS };

/* From the operands and a cotangent, the gradients and the output. */
static void convolve_by_loops(const Layer *layer, Array *const *given, Array **sums) {
    const int64_t columns = given[OUTPUT]->shape.dims[3];
    const int64_t places = given[OUTPUT]->shape.dims[2] * columns;
    const int64_t taps = layer->axes[0].taps * layer->axes[1].taps;
    const int64_t plane = layer->axes[0].size * layer->axes[1].size;
    for (int i = 0; i < TENSORS; i++) sums[i] = array_new(PLAIT_F64, given[i]->shape);
    for (int64_t y = 0; y < given[OUTPUT]->size; y++) {
        const int64_t filter = y / places % given[BIAS]->size;
        const double cotangent = given[OUTPUT]->at[y].real;
        sums[OUTPUT]->at[y].real = given[BIAS]->at[filter].real;
        sums[BIAS]->at[filter].real += cotangent;
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t element = element_under(layer->axes, columns, y % places, tap, 0);
            for (int64_t channel = 0; channel < layer->channels && element >= 0; channel++) {
                const int64_t x =
                    (y / places / layer->filters * layer->channels + channel) * plane + element;
                const int64_t w = (filter * layer->channels + channel) * taps + tap;
                sums[OUTPUT]->at[y].real += given[INPUT]->at[x].real * given[WEIGHT]->at[w].real;
                sums[INPUT]->at[x].real += cotangent * given[WEIGHT]->at[w].real;
                sums[WEIGHT]->at[w].real += cotangent * given[INPUT]->at[x].real;
            }
        }
    }
}

static void check_sums(const char *what, plait_tensor got, plait_dtype dtype, const Array *sums) {
    Array *expected = array_new(dtype, sums->shape);
    for (int64_t i = 0; i < sums->size; i++) {
        expected->at[i].real = dtype_round(dtype, sums->at[i].real);
        expected->at[i].slack = 1e-30 + sums->at[i].slack;
    }
    check_tensor(what, got, expected);
}

static void check_layer(const Layer *layer, plait_dtype dtype) {
    const Axis *axes = layer->axes;
    const int64_t filters = layer->groups * layer->filters;
    const plait_shape shapes[] = {
        PLAIT_SHAPE(layer->batch, layer->groups * layer->channels, axes[0].size, axes[1].size),
        PLAIT_SHAPE(filters, layer->channels, axes[0].taps, axes[1].taps), PLAIT_SHAPE(filters),
        PLAIT_SHAPE(layer->batch, filters, places_of(axes[0], false), places_of(axes[1], false))};
    plait_conv_options options = {.size = sizeof options, .groups = layer->groups};
    for (int i = 0; i < 2; i++) {
        options.stride[i] = axes[i].stride;
        options.padding[i] = axes[i].padding;
        options.dilation[i] = axes[i].dilation;
    }
    Array *given[TENSORS];
    Array *sums[TENSORS];
    plait_tensor x[TENSORS];
    plait_tensor got[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        given[i] = array_random(dtype, shapes[i], VALUES_SMALL);
        x[i] = array_upload(given[i], target.device);
    }
    convolve_by_loops(layer, given, sums);
    CHECK_OK(plait_vjp(convolve, &options, x, OUTPUT, &x[OUTPUT], 1, &got[OUTPUT], got));
    static const char *const NAMES[] = {"input", "weight", "bias", "output"};
    for (int i = 0; i < TENSORS; i++) check_sums(NAMES[i], got[i], dtype, sums[i]);
    for (int i = 0; i < 2; i++) {
        const int64_t last = coordinate(axes[i], shapes[OUTPUT].dims[2 + i] - 1, axes[i].taps - 1);
        options.output_padding[i] = axes[i].size + axes[i].padding - 1 - last;
    }
    check_sums("transposed", plait_conv_transpose(x[OUTPUT], x[WEIGHT], NO_TENSOR, &options), dtype,
               sums[INPUT]);
}

static void layers_match_loops(void) {
    static const Layer LAYERS[] = {
        {"padded", 3, 1, 32, 40, {{6, 3, 1, 1, 1}, {6, 3, 1, 1, 1}}},
        {"one channel", 5, 1, 1, 8, {{28, 3, 1, 1, 1}, {28, 3, 1, 1, 1}}},
        {"large tile", 2, 1, 8, 70, {{9, 3, 1, 0, 1}, {9, 3, 1, 0, 1}}},
        {"strided groups", 2, 3, 3, 5, {{9, 3, 2, 1, 1}, {12, 5, 3, 2, 1}}},
        {"dilated", 2, 1, 4, 3, {{11, 3, 2, 3, 2}, {17, 4, 4, 5, 6}}},
        {"depthwise", 2, 6, 1, 1, {{7, 3, 1, 1, 1}, {8, 3, 1, 1, 1}}},
        {"wide depthwise", 2, 3, 1, 2, {{9, 5, 2, 2, 1}, {8, 5, 1, 0, 1}}},
        {"pointwise", 2, 2, 16, 16, {{4, 1, 2, 0, 1}, {6, 1, 1, 2, 1}}},
        {"long row", 1, 1, 3, 4, {{1, 1, 1, 0, 1}, {900, 300, 1, 7, 1}}},
        {"many filters", 1, 1, 2, 300, {{2, 2, 1, 0, 1}, {3, 2, 1, 0, 1}}},
        {"many positions", 9, 1, 1, 3, {{64, 2, 1, 0, 1}, {64, 1, 1, 0, 1}}},
    };
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++) {
        for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_F64; dtype++) {
            const int odds = dtype != PLAIT_F32 ? 100 : 12;
            if (dtype_is_float(dtype) && target_has(dtype) &&
                case_sample(odds, "%s %s", LAYERS[i].name, plait_dtype_name(dtype)))
                check_layer(&LAYERS[i], dtype);
        }
    }
}

FUNCTION(grouped,
         plait_conv(x[0], x[1], NO_TENSOR, CONV(.stride = {2, 1}, .padding = {1, 0}, .groups = 2)))

/* Large enough for cuDNN. Its reference is the CPU's routine, which is much faster than loops. */
static void large_layers_match_the_cpu(void) {
    if (target.info.kind == PLAIT_DEVICE_CPU || target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU)
        return;
    const plait_shape shapes[] = {PLAIT_SHAPE(32, 128, 27, 30), PLAIT_SHAPE(256, 64, 3, 3),
                                  PLAIT_SHAPE(32, 256, 14, 28)};
    plait_device_options options = target.options;
    options.allow_tf32 = true;
    plait_device devices[] = {plait_device_open_with(target.info.selector, &options),
                              plait_device_open("cpu")};
    static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_BF16};
    for (size_t type = 0; type < COUNT_OF(DTYPES); type++) {
        if (!case_begin("%s", plait_dtype_name(DTYPES[type]))) continue;
        plait_tensor x[2][3];
        plait_tensor got[2][3];
        for (int i = 0; i < 3; i++) {
            const Array *values = array_random(DTYPES[type], shapes[i], VALUES_SMALL);
            for (int side = 0; side < 2; side++) x[side][i] = array_upload(values, devices[side]);
        }
        for (int side = 0; side < 2; side++) {
            CHECK_OK(
                plait_vjp(grouped, NULL, x[side], 2, &x[side][2], 1, &got[side][2], got[side]));
        }
        for (int i = 0; i < 3; i++)
            check_sums("result", got[0][i], DTYPES[type], array_download(got[1][i]));
    }
    for (int side = 0; side < 2; side++) plait_device_close(devices[side]);
}

static Axis random_axis(bool is_pooled) {
    Axis axis = {0, random_int(1, 4), random_int(1, 4), 0, random_one_in(3) ? random_int(2, 3) : 1};
    axis.padding = random_one_in(3) ? 0 : random_int(0, is_pooled ? (int)axis.taps / 2 : 4);
    axis.size = (axis.taps - 1) * axis.dilation + 1 - 2 * axis.padding;
    axis.size = (axis.size > 1 ? axis.size : 1) + random_int(0, 9);
    return axis;
}

static void random_layers_match_loops(void) {
    cases_thin(4);
    for (int i = 0; i < 150; i++) {
        if (!case_sample(150, "layer %d", i)) continue;
        Layer layer = {.batch = random_int(1, 3), .groups = random_int(1, 2)};
        layer.channels = random_int(1, 4);
        layer.filters = random_int(1, 4);
        for (int axis = 0; axis < 2; axis++) layer.axes[axis] = random_axis(false);
        check_layer(&layer, PLAIT_F32);
    }
}

typedef struct {
    Axis axes[2];
    bool is_maximum;
    plait_pool_options options;
} Pooling;

static plait_status pool(void *context, const plait_tensor *x, plait_tensor *y) {
    const Pooling *pooling = context;
    const plait_shape window = PLAIT_SHAPE(pooling->axes[0].taps, pooling->axes[1].taps);
    *y = (pooling->is_maximum ? plait_max_pool : plait_avg_pool)(*x, window, &pooling->options);
    return PLAIT_OK;
}

static void pool_by_loops(const Pooling *pooling, const Array *x, const Array *cotangent,
                          int64_t at, Array *y, Array *gradient) {
    const Axis *axes = pooling->axes;
    const int64_t columns = y->shape.dims[3];
    const int64_t place = at % (y->shape.dims[2] * columns);
    const int64_t plane = at / (y->shape.dims[2] * columns) * axes[0].size * axes[1].size;
    const int64_t taps = axes[0].taps * axes[1].taps;
    double count = 0;
    for (int64_t tap = 0; tap < taps; tap++)
        count += element_under(axes, columns, place, tap, !pooling->options.exclude_padding) >= 0;
    int64_t winner = -1;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t element = plane + element_under(axes, columns, place, tap, 0);
        if (element < plane) continue;
        const double value = x->at[element].real;
        if (winner < 0 || value > x->at[winner].real || isnan(value)) winner = element;
        if (pooling->is_maximum) continue;
        y->at[at].real += value / count;
        gradient->at[element].real += cotangent->at[at].real / count;
        y->at[at].slack = gradient->at[element].slack = 16 * dtype_epsilon(x->dtype);
    }
    if (winner < 0) y->at[at].real = pooling->is_maximum ? -INFINITY : count > 0 ? 0 : NAN;
    if (winner < 0 || !pooling->is_maximum) return;
    y->at[at].real = x->at[winner].real;
    gradient->at[winner].real += cotangent->at[at].real;
}

static void check_pooling(Pooling pooling, plait_dtype dtype) {
    const Axis *axes = pooling.axes;
    pooling.options.size = sizeof pooling.options;
    plait_shape shape = PLAIT_SHAPE(2, 3, axes[0].size, axes[1].size);
    Array *x = array_random(dtype, shape, VALUES_SMALL);
    for (int64_t i = 0; i < x->size && pooling.is_maximum; i++) {
        if (random_one_in(5)) x->at[i].real = random_one_in(2) ? NAN : -INFINITY;
    }
    for (int i = 0; i < 2; i++) {
        pooling.options.stride[i] = axes[i].stride;
        pooling.options.padding[i] = axes[i].padding;
        pooling.options.dilation[i] = axes[i].dilation;
        shape.dims[2 + i] = places_of(axes[i], pooling.options.ceil_mode);
    }
    const Array *cotangent = array_random(dtype, shape, VALUES_SMALL);
    Array *y = array_new(PLAIT_F64, shape);
    Array *gradient = array_new(PLAIT_F64, x->shape);
    for (int64_t at = 0; at < y->size; at++) pool_by_loops(&pooling, x, cotangent, at, y, gradient);
    const plait_tensor given[] = {array_upload(x, target.device),
                                  array_upload(cotangent, target.device)};
    plait_tensor got[2];
    CHECK_OK(plait_vjp(pool, &pooling, &given[0], 1, &given[1], 1, &got[0], &got[1]));
    check_sums("output", got[0], dtype, y);
    check_sums("gradient", got[1], dtype, gradient);
}

static void pools_match_loops(void) {
    static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_F32, PLAIT_F16, PLAIT_BF16, PLAIT_F64};
    cases_thin(2);
    for (int i = 0; i < 200; i++) {
        const plait_dtype dtype = DTYPES[i % COUNT_OF(DTYPES)];
        if (!target_has(dtype) || !case_sample(100, "pool %d", i)) continue;
        Pooling pooling = {.is_maximum = i % 2 == 0};
        for (int axis = 0; axis < 2; axis++) {
            const int64_t taps = i == 0 ? 2 : random_int(1, 4);
            pooling.axes[axis] = i < 20 ? (Axis){3 * taps, taps, taps, 0, 1} : random_axis(true);
        }
        pooling.options.ceil_mode = random_one_in(2);
        pooling.options.exclude_padding = random_one_in(2);
        check_pooling(pooling, dtype);
    }
}

/* Its weight and bias are parts of its input. */
static plait_tensor squared_layer(plait_tensor x, bool is_transposed) {
    plait_tensor weight = plait_slice_axis(x, 2, 1, 4, 1);
    plait_tensor bias = plait_mean(x, PLAIT_AXES(0, 2));
    return (is_transposed ? plait_conv_transpose : plait_conv)(x, weight, bias,
                                                               CONV(.stride = {2}, .padding = {1}));
}

FUNCTION(through_conv, squared_layer(x[0], false))
FUNCTION(through_transposed, squared_layer(x[0], true))
FUNCTION(through_maximum,
         plait_square(plait_max_pool(x[0], PLAIT_SHAPE(3), POOL(.stride = {2}, .padding = {1}))))
FUNCTION(through_mean,
         plait_square(plait_avg_pool(x[0], PLAIT_SHAPE(2, 2), POOL(.ceil_mode = true))))
FUNCTION(through_global, plait_mul(plait_global_max_pool(x[0]), plait_global_avg_pool(x[0])))

static void gradients_of_second_order_and_programs(void) {
    static const plait_function FUNCTIONS[] = {through_conv, through_transposed, through_maximum,
                                               through_mean, through_global};
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        if (!case_sample(30, "function %zu", i)) continue;
        check_derivatives(FUNCTIONS[i], NULL, PLAIT_SHAPE(3, 3, 5));
        check_compiled(FUNCTIONS[i], NULL, PLAIT_SHAPE(3, 3, 5));
    }
}

/* Kernels run, and the most bytes taken beyond those already in use, to evaluate `y`. */
static plait_device_stats cost_of(plait_tensor y) {
    CHECK_OK(plait_device_trim(target.device));
    const plait_device_stats before = target_stats();
    CHECK_OK(plait_eval(y));
    plait_device_stats cost = target_stats();
    cost.kernel_launches -= before.kernel_launches;
    cost.peak_bytes_in_use -= before.bytes_in_use;
    return cost;
}

FUNCTION(halved, plait_max_pool(x[0], PLAIT_SHAPE(2, 2), NULL))

static void no_patches_are_stored(void) {
    enum { BYTES = 4 * 4 * 16 * 16 * sizeof(float) };
    if (target.variant == VARIANT_FLOOR) return;
    plait_tensor x[] = {evaluated(ONES(PLAIT_F32, 4, 4, 16, 16)),
                        evaluated(ONES(PLAIT_F32, 4, 4, 7, 7)), evaluated(ONES(PLAIT_F32, 4))};
    /* The patches would take 49 times as much as the input. Split sums take a few times. */
    plait_tensor got[3];
    CHECK_OK(plait_vjp(convolve, CONV(.padding = {3, 3}), x, 3, x, 1, &got[2], got));
    for (int i = INPUT; i <= WEIGHT; i++)
        CHECK_RANGE(cost_of(got[i]).peak_bytes_in_use, 1, 8 * BYTES);
    plait_tensor y = plait_conv(x[0], x[1], x[2], CONV(.padding = {3, 3}));
    CHECK_RANGE(cost_of(y).peak_bytes_in_use, 1, 8 * BYTES);
    CHECK_OK(halved(NULL, x, &y));
    CHECK_EQUAL(cost_of(y).kernel_launches, 1);
    /* One kernel finds the winners, and the other spreads the cotangent. */
    CHECK_OK(plait_vjp(halved, NULL, x, 1, &y, 1, NULL, got));
    CHECK_EQUAL(cost_of(got[0]).kernel_launches, 2);
}

static void empty_and_bad_arguments(void) {
    const plait_tensor x = ONES(PLAIT_F32, 2, 4, 5);
    const plait_tensor w = ONES(PLAIT_F32, 6, 4, 3);
    const plait_tensor no_examples = ONES(PLAIT_F32, 0, 4, 5);
    const plait_tensor unbatched = ONES(PLAIT_F32, 4, 5);
    CHECK_EQUAL(plait_shape_of(plait_conv(no_examples, w, NO_TENSOR, NULL)).dims[2], 3);
    CHECK_EQUAL(plait_shape_of(plait_conv(unbatched, w, NO_TENSOR, NULL)).rank, 2);
    CHECK_EQUAL(plait_shape_of(plait_global_max_pool(no_examples)).dims[1], 4);
    CHECK_VALUES(
        plait_conv(ONES(PLAIT_F32, 1, 0, 5), ONES(PLAIT_F32, 1, 0, 3), VECTOR(PLAIT_F32, 7), NULL),
        7);
    CHECK_ERROR(plait_conv(x, w, NO_TENSOR, CONV(.groups = 2)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_conv(x, w, ONES(PLAIT_F32, 4), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_conv(x, w, NO_TENSOR, CONV(.dilation = {3})), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("spans 7");
    CHECK_ERROR(plait_conv(x, plait_float(1), NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_conv(x, ONES(PLAIT_F32, 6, 4, 0), NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_conv(x, w, NO_TENSOR, CONV(.stride = {-1})), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_conv(x, w, NO_TENSOR, CONV(.padding = {INT64_MAX})), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_conv(x, w, NO_TENSOR, CONV(.output_padding = {1})), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_conv(ONES(PLAIT_I32, 4, 5), ONES(PLAIT_I32, 6, 4, 3), NO_TENSOR, NULL),
                PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_conv_transpose(x, w, NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    const plait_tensor turned = ONES(PLAIT_F32, 4, 6, 3);
    CHECK_ERROR(plait_conv_transpose(x, turned, NO_TENSOR, CONV(.padding = {4})),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_conv_transpose(x, turned, NO_TENSOR, CONV(.output_padding = {1})),
                PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_max_pool(x, PLAIT_SHAPE(6), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_max_pool(x, PLAIT_SHAPE(0), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_max_pool(x, PLAIT_SHAPE(1, 1, 1), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_avg_pool(x, PLAIT_SHAPE(3), POOL(.padding = {2})), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_avg_pool(ONES(PLAIT_U8, 4), PLAIT_SHAPE(2), NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_global_avg_pool(ONES(PLAIT_F32, 2, 2, 0)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_global_avg_pool(plait_float(1)), PLAIT_ERROR_SHAPE);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(layers_match_loops),
        TEST(random_layers_match_loops),
        TEST(large_layers_match_the_cpu),
        TEST(pools_match_loops),
        TEST(gradients_of_second_order_and_programs),
        TEST(no_patches_are_stored),
        TEST(empty_and_bad_arguments),
    };
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
