/* Users' kernels: what they compute, and what a launch does with its arguments. */
#include "test_user_support.h"

static const char FORCES[] =
    "const u32 TILE = 64;\n"
    "const buffer f32 bodies; buffer f32 forces; param f32 softening;\n"
    "shared f32 tile[4 * TILE];\n"
    "kernel(TILE) void pull() {\n"
    "    const u32 n = count(bodies) / 4, i = group_id.x * TILE + thread_id;\n"
    "    const f32x4 own = load(bodies, 4 * min(i, n - 1), 4);\n"
    "    f32x3 sum;\n"
    "    for (u32 first = 0; first < n; first += TILE) {\n"
    "        const u32 j = first + thread_id;\n"
    "        store(tile, 4 * thread_id, j < n ? load(bodies, 4 * j, 4) : f32x4(0));\n"
    "        barrier();\n"
    "        for (u32 k = 0; k < TILE; k++) {\n"
    "            const f32x4 other = load(tile, 4 * k, 4);\n"
    "            const f32x3 d = {other.x - own.x, other.y - own.y, other.z - own.z};\n"
    "            const f32 square = d.x * d.x + d.y * d.y + d.z * d.z + softening;\n"
    "            sum += d * (other.w / (square * sqrt(square)));\n"
    "        }\n"
    "        barrier();\n"
    "    }\n"
    "    if (i < n) unroll for (u32 axis = 0; axis < 3; axis++) forces[3 * i + axis] = sum[axis];\n"
    "}";

static Array *reference_forces(const Array *bodies, double softening) {
    int64_t count = bodies->size / 4;
    Array *forces = array_new(PLAIT_F32, PLAIT_SHAPE(count, 3));
    for (int64_t pair = 0; pair < count * count; pair++) {
        const Element *own = &bodies->at[4 * (pair / count)];
        const Element *other = &bodies->at[4 * (pair % count)];
        double square = softening;
        for (int axis = 0; axis < 3; axis++) square += pow(other[axis].real - own[axis].real, 2);
        for (int axis = 0; axis < 3; axis++) {
            double term = (other[axis].real - own[axis].real) * other[3].real / pow(square, 1.5);
            forces->at[3 * (pair / count) + axis].real += term;
            forces->at[3 * (pair / count) + axis].slack += 2e-6 * fabs(term);
        }
    }
    return forces;
}

static void a_tiled_nbody_step(void) {
    static const int64_t COUNTS[] = {1, 64, 203};
    for (size_t i = 0; i < 2 * COUNT_OF(COUNTS); i++) {
        int64_t count = COUNTS[i / 2];
        int64_t tile = i % 2 ? 128 : 24;
        if (!case_begin("%d bodies in tiles of %d", (int)count, (int)tile)) continue;
        plait_kernel kernel =
            kernel_with(FORCES, &(plait_constant){"TILE", i % 2 ? "128" : "24"}, 1);
        Array *bodies = array_random(PLAIT_F32, PLAIT_SHAPE(count, 4), VALUES_ORDINARY);
        plait_tensor forces =
            LAUNCH(kernel, groups((count + tile - 1) / tile), array_upload(bodies, target.device),
                   EMPTY(PLAIT_F32, count, 3), plait_float(0.25));
        check_tensor("forces", forces, reference_forces(bodies, 0.25));
        CHECK_OK(plait_kernel_release(kernel));
    }
}

static void a_histogram_in_shared_memory(void) {
    enum { SIZE = 10007, BINS = 256 };
    plait_kernel kernel = kernel_of(
        "const buffer u8 data; buffer u32 bins; shared u32 local[256];\n"
        "kernel(128) void histogram() {\n"
        "    for (u32 b = thread_id; b < count(local); b += group_size) local[b] = 0;\n"
        "    barrier();\n"
        "    const u32 stride = group_count.x * group_size;\n"
        "    for (u32 i = group_id.x * group_size + thread_id; i < count(data); i += stride)\n"
        "        atomic_add(local, data[i], 1);\n"
        "    barrier();\n"
        "    for (u32 b = thread_id; b < count(local); b += group_size)\n"
        "        if (local[b]) atomic_add(bins, b, local[b]);\n"
        "}");
    Array *data = array_random(PLAIT_U8, PLAIT_SHAPE(SIZE), VALUES_ORDINARY);
    Array *expected = array_new(PLAIT_U32, PLAIT_SHAPE(BINS));
    plait_tensor bins = ZEROS(PLAIT_U32, BINS);
    for (int count = 1; count < 40; count *= 6) {
        for (int i = 0; i < SIZE; i++) expected->at[data->at[i].whole].whole++;
        bins = LAUNCH(kernel, groups(count), array_upload(data, target.device), bins);
        check_tensor("bins", bins, expected);
    }
    CHECK_OK(plait_kernel_release(kernel));
}

static void types_and_constants_are_overridden(void) {
    static const char SOURCE[] =
        "typedef f32 T; const u32 SHIFT = 0; const buffer T x; buffer T y; param T first;\n"
        "kernel(32) void roll() {\n"
        "    const u32 i = group_id.x * group_size + thread_id;\n"
        "    if (i < count(x)) y[(i + SHIFT) % count(y)] = i == 0 ? first : x[i];\n"
        "}";
    enum { SIZE = 45, SHIFT = 7 };
    FOR_EACH_DTYPE(dtype) {
        if (!target_has(dtype) || !case_sample(4, "%s", plait_dtype_name(dtype))) continue;
        char name[8];
        snprintf(name, sizeof name, "%s", plait_dtype_name(dtype));
        plait_kernel kernel =
            kernel_with(SOURCE, (plait_constant[]){{"SHIFT", "3 + 4"}, {"T", name}}, 2);
        memset(name, 0, sizeof name); /* The kernel has its own copy. */
        Array *x = array_random(dtype, PLAIT_SHAPE(SIZE), VALUES_ORDINARY);
        Array *expected = array_copy(x);
        for (int i = 0; i < SIZE; i++) expected->at[(i + SHIFT) % SIZE] = x->at[i];
        expected->at[SHIFT] = array_of(dtype, PLAIT_SHAPE(1), NUMBERS(1))->at[0];
        plait_tensor y = LAUNCH(kernel, groups(2), array_upload(x, target.device),
                                EMPTY(dtype, SIZE), plait_int(1));
        check_tensor("rolled", y, expected);
        CHECK_OK(plait_kernel_release(kernel));
    }
}

static void params_are_converted_and_packed(void) {
    plait_kernel kernel = kernel_of(
        "param i8 a; param i64 b; buffer i64 out; param bool c; param f16 d; param u32 e;"
        "kernel(1) void k() { store(out, 0, {i64(a), b, i64(c), i64(d)}); out[4] = i64(e); }");
    plait_tensor out = LAUNCH(kernel, groups(1), plait_int(-5), plait_int(-(INT64_C(3) << 40)),
                              EMPTY(PLAIT_I64, 5), plait_bool(true), plait_float(2049),
                              plait_add(plait_int(4000000000), plait_int(1)));
    CHECK_VALUES(out, -5, -0x3p40, 1, 2048, 4000000001);
    CHECK_OK(plait_kernel_release(kernel));
}

static void several_results_from_one_run(void) {
    plait_kernel kernel = kernel_of("buffer i32 left; const buffer i32 x; buffer f32 right;"
                                    "kernel(2) void k() {"
                                    "    left[thread_id] += x[thread_id];"
                                    "    right[2 * thread_id] = (f32)x[thread_id] / 2;"
                                    "}");
    plait_tensor left = VECTOR(PLAIT_I32, 10, 20, 30);
    plait_tensor x = VECTOR(PLAIT_I32, 1, 2);
    plait_tensor right = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), 5, 6, 7, 8);
    plait_tensor results[2];
    uint64_t before = target_stats().kernel_launches;
    CHECK_OK(plait_launch(kernel, groups(1), ARGUMENTS(left, x, right), results, 2));
    uint64_t after = target_stats().kernel_launches;
    CHECK_RANGE(after - before, 1, 3); /* It has started, after at most two copies. */
    CHECK_VALUES(results[1], 0.5, 6, 1, 8);
    CHECK_VALUES(results[0], 11, 22, 30);
    CHECK_EQUAL(target_stats().kernel_launches, after);
    CHECK_EQUAL(shape_equal(plait_shape_of(results[1]), PLAIT_SHAPE(2, 2)), true);
    CHECK_VALUES(left, 10, 20, 30);
    CHECK_VALUES(right, 5, 6, 7, 8);
    CHECK_OK(plait_launch(kernel, groups(1), ARGUMENTS(x, x, ONES(PLAIT_F32, 3)), results, 2));
    CHECK_OK(plait_release(results[0]));
    CHECK_VALUES(results[1], 0.5, 1, 1);
    CHECK_VALUES(x, 1, 2);
    CHECK_OK(plait_kernel_release(kernel));
}

static void one_tensor_may_be_every_argument(void) {
    plait_kernel kernel =
        kernel_of("const buffer f32 x; buffer f32 y, z; kernel(1) void k() {"
                  "    for (u32 i = 0; i < 3; i++) { y[i] = x[2 - i]; z[i] *= 2; }"
                  "}");
    for (int is_lazy = 0; is_lazy < 2; is_lazy++) {
        plait_tensor x =
            is_lazy ? plait_neg(VECTOR(PLAIT_F32, -1, -2, -3)) : VECTOR(PLAIT_F32, 1, 2, 3);
        plait_tensor results[2];
        CHECK_OK(plait_launch(kernel, groups(1), ARGUMENTS(x, x, x), results, 2));
        CHECK_VALUES(results[0], 3, 2, 1);
        CHECK_VALUES(results[1], 2, 4, 6);
        CHECK_VALUES(x, 1, 2, 3);
    }
    CHECK_OK(plait_kernel_release(kernel));
}

static void views_are_seen_in_row_major_order(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_tensor data = evaluated(counting(PLAIT_F32, 256));
    plait_tensor matrix = plait_reshape(part_of(data, 0, 6), PLAIT_SHAPE(2, 3));
    const plait_tensor views[] = {part_of(data, 0, 6),
                                  part_of(data, 3, 9),
                                  part_of(data, 64, 70),
                                  plait_slice_axis(data, 0, 20, 8, -2),
                                  plait_matrix_transpose(matrix),
                                  plait_broadcast_to(part_of(data, 1, 4), PLAIT_SHAPE(2, 3)),
                                  ONES(PLAIT_F32, 6)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        Array *plain = array_download(views[i]);
        Array *tripled = array_copy(plain);
        for (int k = 0; k < 6; k++) tripled->at[k].real *= 3;
        check_tensor("sum", LAUNCH(axpy, groups(1), plait_int(2), views[i], views[i]), tripled);
        check_tensor("view", views[i], plain);
    }
    CHECK_VALUES(sum_of(data), 255 * 128);
    /* The memory goes on past the view, but the buffer does not. */
    CHECK_READ(LAUNCH(axpy, groups(1), plait_int(2), views[0], ZEROS(PLAIT_F32, 7)),
               PLAIT_ERROR_INDEX);
    plait_tensor scalar = plait_reshape(part_of(data, 5, 6), (plait_shape){0});
    CHECK_VALUES(LAUNCH(axpy, groups(1), plait_int(2), scalar, scalar), 15);
    CHECK_OK(plait_kernel_release(axpy));
}

static void empty_tensors_and_grids(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_tensor none = ZEROS(PLAIT_F32, 0, 3);
    plait_tensor y = VECTOR(PLAIT_F32, 1, 2);
    check_tensor("nothing", LAUNCH(axpy, groups(1), plait_int(1), none, none),
                 array_new(PLAIT_F32, PLAIT_SHAPE(0, 3)));
    CHECK_READ(LAUNCH(axpy, groups(1), plait_int(1), none, y), PLAIT_ERROR_INDEX);
    static const plait_grid IDLE[] = {{0, 1, 1}, {1, 0, 1}, {1, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(IDLE); i++)
        CHECK_VALUES(LAUNCH(axpy, IDLE[i], plait_int(1), y, y), 1, 2);
    plait_kernel counts = kernel_of("buffer f32 nothing; buffer u32 out;"
                                    "kernel(1) void k() { out[0] = count(nothing) + count(out); }");
    plait_tensor results[2];
    CHECK_OK(plait_launch(counts, groups(1), ARGUMENTS(none, ZEROS(PLAIT_U32, 3)), results, 2));
    CHECK_EQUAL(plait_size_of(results[0]), 0);
    CHECK_VALUES(results[1], 3, 0, 0);
    CHECK_OK(plait_kernel_release(counts));
    CHECK_OK(plait_kernel_release(axpy));
}

static void grids_have_three_axes(void) {
    plait_kernel kernel = kernel_of("buffer i32 out; kernel(3) void k() {"
                                    "    const u32 group = (group_id.z * group_count.y + "
                                    "group_id.y) * group_count.x + group_id.x;"
                                    "    const u32 i = group * group_size + thread_id;"
                                    "    atomic_add(out, i, (i32)(i + group_count.z));"
                                    "}");
    static const plait_grid GRIDS[] = {{5, 7, 1}, {4, 3, 5}, {1, 1, 9}, {1, 1000, 2}};
    for (size_t i = 0; i < COUNT_OF(GRIDS); i++) {
        Array *expected =
            array_new(PLAIT_I32, PLAIT_SHAPE(3 * GRIDS[i].x * GRIDS[i].y * GRIDS[i].z));
        for (int64_t k = 0; k < expected->size; k++) expected->at[k].whole = k + GRIDS[i].z;
        check_tensor("places", LAUNCH(kernel, GRIDS[i], ZEROS(PLAIT_I32, expected->size)),
                     expected);
    }
    plait_tensor out = ZEROS(PLAIT_I32, 3);
    CHECK_ERROR(LAUNCH(kernel, groups(-1), out), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(kernel, groups((INT64_C(1) << 32) + 1), out), PLAIT_ERROR_UNSUPPORTED);
    if (target.variant == VARIANT_FLOOR)
        CHECK_ERROR(LAUNCH(kernel, ((plait_grid){1, 65536, 1}), out), PLAIT_ERROR_UNSUPPORTED);
    CHECK_OK(plait_kernel_release(kernel));
}

typedef struct {
    uint64_t launches;
    uint64_t extra_bytes;
} Cost;

static Cost cost_of_axpy(plait_kernel axpy, plait_tensor x, plait_tensor y) {
    CHECK_OK(plait_device_trim(target.device));
    plait_device_stats before = target_stats();
    CHECK_OK(plait_eval(LAUNCH(axpy, groups(plait_size_of(y) / 64), plait_int(1), x, y)));
    plait_device_stats after = target_stats();
    return (Cost){after.kernel_launches - before.kernel_launches,
                  after.peak_bytes_in_use - before.bytes_in_use};
}

static void first_contents_are_made_in_the_result(void) {
    enum { SIZE = 1 << 14, BYTES = 4 * SIZE };
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_tensor x = evaluated(counting(PLAIT_F32, SIZE));
    const plait_tensor firsts[] = {EMPTY(PLAIT_F32, SIZE), ZEROS(PLAIT_F32, SIZE), x};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        Cost cost = cost_of_axpy(axpy, x, firsts[i]);
        CHECK_RANGE(cost.launches, 1, i == 0 ? 1 : 2);
        CHECK_RANGE(cost.extra_bytes, BYTES, 1.5 * BYTES);
    }
    CHECK_VALUES(firsts[1], 0);
    CHECK_OK(plait_kernel_release(axpy));
}

static void a_kernel_may_be_released_while_it_runs(void) {
    plait_tensor y = ZEROS(PLAIT_F32, 1000);
    for (int turn = 0; turn < 3; turn++) {
        uint64_t built = target_stats().kernels_built;
        plait_kernel axpy = kernel_of(AXPY_SOURCE);
        for (int i = 0; i < 5; i++)
            y = LAUNCH(axpy, groups(16), plait_int(i), ONES(PLAIT_F32, 1000), y);
        CHECK_OK(plait_kernel_release(axpy));
        if (turn > 0) CHECK_EQUAL(target_stats().kernels_built, built);
    }
    CHECK_VALUES(y, 30);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(a_tiled_nbody_step),
                                 TEST(a_histogram_in_shared_memory),
                                 TEST(types_and_constants_are_overridden),
                                 TEST(params_are_converted_and_packed),
                                 TEST(several_results_from_one_run),
                                 TEST(one_tensor_may_be_every_argument),
                                 TEST(views_are_seen_in_row_major_order),
                                 TEST(empty_tensors_and_grids),
                                 TEST(grids_have_three_axes),
                                 TEST(first_contents_are_made_in_the_result),
                                 TEST(a_kernel_may_be_released_while_it_runs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
