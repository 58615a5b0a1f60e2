/* Sizes on both sides of each point where the choice of kernel, tile or vector width changes. */
#include "support/harness.h"
#include "support/operations.h"

static const int64_t lengths[] = {1,    2,    3,     4,     5,     31,     32,   33,
                                  127,  128,  129,   255,   256,   257,    1023, 1024,
                                  1025, 4096, 16384, 16385, 70001, 1048579};

/* The host reference is the slow part of a large case, so those run in f32 alone. */
static bool is_wanted(plait_dtype dtype, int64_t size) {
    return target_has(dtype) && (size < 100000 || dtype == PLAIT_F32);
}

static void maps(void) {
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_U8, PLAIT_F16, PLAIT_I64};
    static const Layout layouts[] = {LAYOUT_DENSE, LAYOUT_OFFSET, LAYOUT_REVERSED};
    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(dtypes) * COUNT_OF(layouts); i++) {
        int64_t length = lengths[i % COUNT_OF(lengths)];
        plait_dtype dtype = dtypes[i / COUNT_OF(lengths) % COUNT_OF(dtypes)];
        Layout layout = layouts[i / COUNT_OF(lengths) / COUNT_OF(dtypes)];
        if (!is_wanted(dtype, length) ||
            !case_sample(i < COUNT_OF(lengths) ? 1 : 12, "map %s (%lld) %s",
                         plait_dtype_name(dtype), (long long)length, layout_names[layout]))
            continue;
        Twin a = twin_of(array_random(dtype, PLAIT_SHAPE(length), VALUES_ORDINARY), layout);
        Twin b = twin_random(dtype, PLAIT_SHAPE(length), VALUES_ORDINARY);
        CHECK_TWIN(TWIN(ADD, TWIN(MUL, a, b), a));
    }
}

static void broadcasts(void) {
    static const plait_shape shapes[] = {DIMS(1, 1),    DIMS(1025, 3), DIMS(3, 1025),
                                         DIMS(64, 256), DIMS(33, 129), DIMS(70001, 2),
                                         DIMS(5, 16384)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (!case_sample(2, "broadcast %s", shape_text(shapes[i]))) continue;
        Twin x = twin_random(PLAIT_F32, shapes[i], VALUES_ORDINARY);
        Twin column = twin_random(PLAIT_F32, PLAIT_SHAPE(shapes[i].dims[0], 1), VALUES_ORDINARY);
        Twin row = twin_random(PLAIT_F32, PLAIT_SHAPE(shapes[i].dims[1]), VALUES_ORDINARY);
        CHECK_TWIN(TWIN(ADD, TWIN(MUL, x, column), row));
    }
}

/* Small whole numbers sum exactly, so one element lost from a million shows. They also give the
 * search for a largest element many ties. */
static void check_reduction(Op op, plait_dtype dtype, plait_shape shape, plait_axes axes,
                            int odds) {
    Call call = {.op = op, .axes = axes};
    if (!is_wanted(dtype, shape_size(shape)) ||
        !case_sample(odds, "%s of %s%s", call_text(&call), plait_dtype_name(dtype),
                     shape_text(shape)))
        return;
    Values values = op == OP_PROD                     ? VALUES_NEAR_ONE
                    : op == OP_SUM || op == OP_ARGMAX ? VALUES_SMALL
                                                      : VALUES_ORDINARY;
    Layout layout = random_one_in(3) ? random_int(0, LAYOUT_COUNT - 1) : LAYOUT_DENSE;
    check_twin(layout_names[layout],
               TWIN_CALL(call, twin_of(array_random(dtype, shape, values), layout)));
}

static void check_reductions(plait_shape shape, plait_axes axes) {
    static const struct {
        Op op;
        plait_dtype dtype;
    } others[] = {{OP_ARGMAX, PLAIT_F32}, {OP_MIN, PLAIT_F32},  {OP_MEAN, PLAIT_F16},
                  {OP_SUM, PLAIT_U8},     {OP_PROD, PLAIT_I32}, {OP_ARGMIN, PLAIT_I64},
                  {OP_SUM, PLAIT_F64},    {OP_PROD, PLAIT_F32}};
    check_reduction(OP_SUM, PLAIT_F32, shape, axes, target.full ? 1 : 2);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        check_reduction(others[i].op, others[i].dtype, shape, axes, 8);
}

static void reductions_by_length(void) {
    cases_thin(4);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        int64_t n = lengths[i];
        check_reductions(PLAIT_SHAPE(n), PLAIT_ALL_AXES);
        if (n > 100000) continue;
        check_reductions(PLAIT_SHAPE(3, n), PLAIT_AXES(1));
        check_reductions(PLAIT_SHAPE(3, n), PLAIT_AXES(0));
        check_reductions(PLAIT_SHAPE(n, 4), PLAIT_AXES(0));
        check_reductions(PLAIT_SHAPE(n, 5), PLAIT_AXES(1));
        check_reductions(PLAIT_SHAPE(2, n, 3), PLAIT_AXES(1));
    }
}

static void reductions_by_axes(void) {
    static const plait_shape shapes[] = {DIMS(33, 17, 65), DIMS(16, 32, 128), DIMS(257, 2, 129),
                                         DIMS(1024, 1, 512)};
    cases_thin(4);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned mask = 1; mask < 8; mask++) {
            plait_axes axes = {.keepdims = mask % 3 == 0};
            for (int axis = 0; axis < 3; axis++)
                if ((mask >> axis) & 1) axes.axes[axes.count++] = axis;
            check_reductions(shapes[i], axes);
        }
    }
}

static Twin layer_norm(Twin x, Twin scale) {
    Call mean = CALL(MEAN, .axes = KEPT_AXES(-1));
    Twin centred = TWIN(SUB, x, TWIN_CALL(mean, x));
    Twin variance = TWIN_CALL(mean, TWIN(SQUARE, centred));
    return TWIN(MUL, TWIN(DIV, centred, TWIN(SQRT, TWIN(ADD, variance, twin_float(0.01)))), scale);
}

static void check_rows(plait_dtype dtype, int64_t count, int64_t length, int odds) {
    plait_shape shape = PLAIT_SHAPE(count, length);
    if (!case_sample(odds, "rows %s%s", plait_dtype_name(dtype), shape_text(shape))) return;
    Twin x = twin_random(dtype, shape, VALUES_ORDINARY);
    check_twin("softmax", TWIN_CALL(CALL(SOFTMAX, .axis = -1), TWIN(MUL, x, twin_int(4))));
    check_twin("log_softmax", TWIN_CALL(CALL(LOG_SOFTMAX, .axis = -1), x));
    check_twin("layer norm",
               layer_norm(x, twin_random(dtype, PLAIT_SHAPE(length), VALUES_ORDINARY)));
    if (count > 1 && length <= 257)
        check_twin("softmax of columns", TWIN_CALL(CALL(SOFTMAX, .axis = 0), x));
}

static void rows(void) {
    static const int64_t more[] = {10, 64, 512, 2048, 2049, 4097, 8192, 8193, 20000};
    for (size_t i = 0; i < COUNT_OF(lengths) + COUNT_OF(more); i++) {
        int64_t length = i < COUNT_OF(more) ? more[i] : lengths[i - COUNT_OF(more)];
        if (length > 20000) continue;
        check_rows(PLAIT_F32, length < 2000 ? 37 : 3, length, 5);
        if (i % 4 == 0) check_rows(PLAIT_F32, 1, length, 8);
        if (i % 4 == 1) check_rows(PLAIT_F16, 5, length, 8);
    }
    check_rows(PLAIT_F32, 70001, 3, 2);
}

static void rows_across_memory(void) {
    static const plait_shape shapes[] = {DIMS(3, 2, 260),  DIMS(2, 10, 33), DIMS(2, 64, 36),
                                         DIMS(1, 128, 6),  DIMS(1, 129, 8), DIMS(2, 256, 19),
                                         DIMS(1, 257, 12), DIMS(70, 17, 3)};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const plait_dtype dtype = i % 2 ? PLAIT_F16 : PLAIT_F32;
        if (!case_sample(i % 2 ? 12 : 4, "across %s%s", plait_dtype_name(dtype),
                         shape_text(shapes[i / 2])))
            continue;
        Twin x = twin_random(dtype, shapes[i / 2], VALUES_ORDINARY);
        check_twin("softmax", TWIN_CALL(CALL(SOFTMAX, .axis = 1), x));
        check_twin("argmax", TWIN_CALL(CALL(ARGMAX, .axes = AXES(1)), x));
    }
}

/* From this many points, teams are fitted to the length, and a thread may have several results. */
static int64_t fitted_points(void) {
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU ? 1 << 16 : 1 << 22;
}

static void fitted_teams(void) {
    static const int64_t short_lengths[] = {2, 3, 5, 10, 12, 13, 24, 32, 33, 100, 127, 129, 768};
    if (target_is_cpu()) skip();
    cases_thin(fitted_points() > 1 << 16 ? 8 : 1);
    for (size_t i = 0; i < 2 * COUNT_OF(short_lengths); i++) {
        const int64_t length = short_lengths[i / 2];
        const int64_t count = (fitted_points() - 1) / length + (int64_t)(i % 2);
        const int odds = i % 2 ? 8 : 48;
        check_reduction(OP_SUM, PLAIT_F32, PLAIT_SHAPE(count, length), PLAIT_AXES(1), odds);
        check_reduction(OP_SUM, PLAIT_F32, PLAIT_SHAPE(count, length), PLAIT_AXES(0), odds);
        check_reduction(OP_SUM, PLAIT_F32, PLAIT_SHAPE(length, count), PLAIT_AXES(0), odds);
        check_reduction(OP_ARGMAX, PLAIT_F32, PLAIT_SHAPE(count, length), PLAIT_AXES(1), odds);
        check_reduction(OP_ARGMAX, PLAIT_F32, PLAIT_SHAPE(length, count), PLAIT_AXES(0), odds);
        check_reduction(OP_MEAN, PLAIT_F16, PLAIT_SHAPE(count, length), PLAIT_AXES(1), 2 * odds);
        check_rows(PLAIT_F32, count, length, 3 * odds);
    }
}

/* A row compares the bits of its floats, in which a NaN of either sign must win. */
static void extremes_of_rows(void) {
    plait_tensor x =
        plait_reshape(VECTOR(PLAIT_F32, -3, -INFINITY, -1, 2, -NAN, 7, 5, NAN, -INFINITY, -INFINITY,
                             -INFINITY, -INFINITY, 1, INFINITY, -2),
                      PLAIT_SHAPE(5, 3));
    plait_tensor extremes[] = {plait_max(x, PLAIT_AXES(1)), plait_min(x, PLAIT_AXES(1))};
    CHECK_OK(plait_eval_all(extremes, 2));
    CHECK_VALUES(extremes[0], -1, NAN, NAN, -INFINITY, INFINITY);
    CHECK_VALUES(extremes[1], -INFINITY, NAN, NAN, -INFINITY, -2);
}

/* Past the longest row, positions are found in another way, with the same ties. */
static void positions_in_long_rows(void) {
    const plait_tensor heads =
        plait_reshape(VECTOR(PLAIT_F32, -0.0, 0, -0.0, 0, -0.0, 0, INFINITY, -NAN, NAN, -INFINITY,
                             -INFINITY, INFINITY, -2, -3, -1),
                      PLAIT_SHAPE(5, 3));
    for (int64_t length = 16384; length <= 16385; length++) {
        const plait_tensor last = plait_slice_axis(heads, 1, 2, 3, 1);
        const plait_tensor parts[] = {heads, plait_broadcast_to(last, PLAIT_SHAPE(5, length - 3))};
        const plait_tensor x = evaluated(plait_concat(parts, 2, 1));
        CHECK_VALUES(plait_argmax(x, PLAIT_AXES(1)), 0, 0, 1, 2, 2);
        CHECK_VALUES(plait_argmin(x, PLAIT_AXES(1)), 0, 0, 1, 0, 1);
    }
}

static void transposes(void) {
    static const struct {
        plait_shape shape;
        plait_axes order;
    } forms[] = {
        {DIMS(1, 70), AXES(1, 0)},          {DIMS(2, 3), AXES(1, 0)},
        {DIMS(31, 33), AXES(1, 0)},         {DIMS(32, 32), AXES(1, 0)},
        {DIMS(128, 256), AXES(1, 0)},       {DIMS(129, 255), AXES(1, 0)},
        {DIMS(1025, 257), AXES(1, 0)},      {DIMS(70001, 3), AXES(1, 0)},
        {DIMS(2, 16385), AXES(1, 0)},       {DIMS(3, 64, 128), AXES(0, 2, 1)},
        {DIMS(5, 33, 65), AXES(0, 2, 1)},   {DIMS(40, 3, 72), AXES(2, 1, 0)},
        {DIMS(37, 41, 6), AXES(1, 0, 2)},   {DIMS(2, 35, 3, 66), AXES(3, 2, 0, 1)},
        {DIMS(70001, 2, 2), AXES(0, 2, 1)}, {DIMS(127, 3), AXES(1, 0)},
        {DIMS(3, 128, 4), AXES(0, 2, 1)},   {DIMS(258, 6), AXES(1, 0)},
        {DIMS(131, 9), AXES(1, 0)},         {DIMS(132, 16), AXES(1, 0)},
        {DIMS(132, 17), AXES(1, 0)},        {DIMS(5, 16, 16), AXES(0, 2, 1)},
    };
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_U8, PLAIT_BF16, PLAIT_I64};
    for (size_t i = 0; i < COUNT_OF(forms) * COUNT_OF(dtypes); i++) {
        plait_dtype dtype = dtypes[i / COUNT_OF(forms)];
        plait_shape shape = forms[i % COUNT_OF(forms)].shape;
        Call permute = CALL(PERMUTE, .axes = forms[i % COUNT_OF(forms)].order);
        if (!is_wanted(dtype, shape_size(shape)) ||
            !case_sample(dtype == PLAIT_F32 ? 3 : 15, "%s of %s%s", call_text(&permute),
                         plait_dtype_name(dtype), shape_text(shape)))
            continue;
        Layout layout = i % 3 ? LAYOUT_DENSE : LAYOUT_OFFSET;
        Twin turned =
            TWIN_CALL(permute, twin_of(array_random(dtype, shape, VALUES_ORDINARY), layout));
        check_twin("copied", TWIN(COPY, turned));
        check_twin("added",
                   TWIN(ADD, turned, twin_random(dtype, turned.array->shape, VALUES_ORDINARY)));
    }
}

static void indexing(void) {
    static const struct {
        int64_t rows, columns, picks;
    } forms[] = {{1, 1, 1},        {33, 4, 257},   {1025, 128, 31}, {5, 3, 16385},
                 {70001, 1, 4096}, {257, 33, 300}, {2, 1, 70001}};
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_I8, PLAIT_I64};
    for (size_t i = 0; i < COUNT_OF(forms) * COUNT_OF(dtypes); i++) {
        plait_dtype dtype = dtypes[i / COUNT_OF(forms)];
        int64_t picks = forms[i % COUNT_OF(forms)].picks;
        plait_shape shape =
            DIMS(forms[i % COUNT_OF(forms)].rows, forms[i % COUNT_OF(forms)].columns);
        if (!case_sample(6, "%lld rows of %s%s", (long long)picks, plait_dtype_name(dtype),
                         shape_text(shape)))
            continue;
        Twin x = twin_random(dtype, shape, VALUES_SMALL);
        Twin indices = twin_of(array_random_indices(PLAIT_I32, PLAIT_SHAPE(picks), shape.dims[0]),
                               LAYOUT_DENSE);
        Twin column = TWIN_CALL(CALL(EXPAND, .axis = 1), indices);
        Twin values = twin_random(dtype, PLAIT_SHAPE(picks, shape.dims[1]), VALUES_SMALL);
        check_twin("take", TWIN(TAKE, x, indices));
        check_twin("scatter", TWIN(SCATTER, x, column, values));
        check_twin("scatter_add", TWIN(SCATTER_ADD, x, column, values));
        check_twin("concat", TWIN(CONCAT, x, values, x));
    }
}

static void stencils(void) {
    static const int64_t sides[] = {3, 34, 129, 258};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (!case_sample(2, "stencil of side %lld", (long long)sides[i])) continue;
        Twin x = twin_random(PLAIT_F32, PLAIT_SHAPE(sides[i], sides[i]), VALUES_ORDINARY);
        Twin across = twin_slice(x, 0, 1, -1, 1), down = twin_slice(x, 1, 1, -1, 1);
        Twin sides_sum =
            TWIN(ADD, twin_slice(across, 1, 2, OPEN, 1), twin_slice(across, 1, 0, -2, 1));
        Twin ends_sum = TWIN(ADD, twin_slice(down, 0, 2, OPEN, 1), twin_slice(down, 0, 0, -2, 1));
        Twin mean = TWIN(MUL, TWIN(ADD, sides_sum, ends_sum), twin_float(0.25));
        CHECK_TWIN(TWIN_CALL(CALL(SLICE_UPDATE, RANGES({1, -1, 1}, {1, -1, 1})), x, mean));
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(maps),
                                 TEST(broadcasts),
                                 TEST(reductions_by_length),
                                 TEST(reductions_by_axes),
                                 TEST(rows),
                                 TEST(rows_across_memory),
                                 TEST(fitted_teams),
                                 TEST(extremes_of_rows),
                                 TEST(positions_in_long_rows),
                                 TEST(transposes),
                                 TEST(indexing),
                                 TEST(stencils)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
