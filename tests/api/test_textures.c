/* Texture hardware, against exact sampling, and how long a texture is kept. */
#include "test_user_support.h"

#include <plait/native.h>

static const plait_sample_options NEAREST = {sizeof NEAREST, PLAIT_FILTER_NEAREST,
                                             .texture_hardware = true};

static bool has_textures(void) {
    return target.info.features & PLAIT_FEATURE_TEXTURES;
}

/* Vulkan promises only 4 bits of weight, and OpenCL and WebGPU no number at all. */
static int weight_bits(void) {
    bool is_known =
        target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU || !strcmp(target.info.vendor, "NVIDIA");
    return is_known ? 8 : 4;
}

/* Along each axis a weight may be one step out, between pixels from 0 to 255. A unit may also round
 * what it has filtered to the image's own precision. */
static double tolerance_for(plait_dtype dtype, int rank, plait_sample_filter filter) {
    if (filter == PLAIT_FILTER_NEAREST) return 0;
    double rounding = dtype == PLAIT_U8 ? 1 : 256 * dtype_epsilon(dtype);
    return rank * (ldexp(255, -weight_bits()) + rounding);
}

static plait_tensor random_tensor(plait_dtype dtype, plait_shape shape, double low, double high) {
    Array *array = array_new(PLAIT_F32, shape);
    for (int64_t i = 0; i < array->size; i++) array->at[i].real = (float)random_real(low, high);
    return array_upload(array_convert(array, dtype), target.device);
}

/* Mostly in and around the image, with some at pixels, between them, far away and not finite. */
static plait_tensor random_points(const plait_shape *image, int64_t count, bool is_normalized) {
    static const double UNUSUAL[] = {-1, -0.5, 0, 0.5, 1, 1000.25, -77777.5, 3e9, -INFINITY, NAN};
    const int rank = image->rank - 1;
    Array *points = array_new(PLAIT_F32, PLAIT_SHAPE(count, rank));
    for (int64_t i = 0; i < points->size; i++) {
        double size = is_normalized ? 1 : (double)image->dims[i % rank];
        points->at[i].real = random_one_in(10) ? (float)RANDOM_CHOICE(UNUSUAL)
                                               : (float)random_real(-1.3 * size, 2.3 * size);
    }
    return array_upload(points, target.device);
}

/* The exact values come from the CPU, which builds no kernels. */
static void check_against_exact(plait_tensor got, plait_tensor image, plait_tensor points,
                                plait_sample_options options, double tolerance) {
    plait_device cpu = plait_device_open("cpu");
    options.texture_hardware = false;
    Array *exact = array_download(
        plait_sample(plait_to_device(image, cpu), plait_to_device(points, cpu), &options));
    CHECK_OK(exact->status);
    for (int64_t i = 0; i < exact->size; i++) exact->at[i].slack = tolerance;
    check_tensor("samples", got, exact);
    plait_device_close(cpu);
}

static void check_sampling(plait_dtype dtype, plait_shape shape, plait_sample_filter filter,
                           plait_address_mode address) {
    plait_sample_options options = {sizeof options, filter, address, random_one_in(2), true, 99.5};
    plait_tensor image = random_tensor(dtype, shape, 0, 255);
    plait_tensor points = random_points(&shape, 300, options.normalized);
    plait_tensor got = plait_sample(image, points, &options);
    if (dtype == PLAIT_F32 && !(target.info.features & PLAIT_FEATURE_F32_TEXTURES)) {
        CHECK_ERROR(got, PLAIT_ERROR_UNSUPPORTED);
        CHECK_MESSAGE("f32-textures");
        return;
    }
    check_against_exact(got, image, points, options, tolerance_for(dtype, shape.rank - 1, filter));
}

static const plait_dtype DTYPES[] = {PLAIT_U8, PLAIT_F16, PLAIT_F32};

static plait_shape random_shape(int rank, int channels) {
    plait_shape shape = {.rank = rank + 1};
    for (int axis = 0; axis < rank; axis++) shape.dims[axis] = random_int(1, 9);
    shape.dims[rank] = channels;
    return shape;
}

static void every_filter_and_address_mode(void) {
    for (int i = 0; has_textures() && i < 3 * 3 * 4; i++) {
        const int rank = 1 + i / 12, filter = i / 4 % 3, address = i % 4;
        if (!case_sample(4, "%d-D filter %d address %d", rank, filter, address)) continue;
        check_sampling(RANDOM_CHOICE(DTYPES), random_shape(rank, random_int(1, 4)),
                       (plait_sample_filter)filter, (plait_address_mode)address);
    }
}

static void every_format(void) {
    for (int i = 0; has_textures() && i < 3 * 3 * 4; i++) {
        const int rank = 1 + i / 12, channels = 1 + i % 4;
        const plait_dtype dtype = DTYPES[i / 4 % 3];
        if (!case_sample(6, "%d-D %s x %d", rank, plait_dtype_name(dtype), channels)) continue;
        const plait_sample_filter filter =
            random_one_in(2) ? PLAIT_FILTER_LINEAR : PLAIT_FILTER_NEAREST;
        plait_shape shape = random_shape(rank, channels);
        check_sampling(dtype, shape, filter, PLAIT_ADDRESS_CLAMP);
        /* Rows that need no padding anywhere, and long ones that do. */
        for (int64_t width = 256; width <= 257; width++) {
            shape.dims[rank - 1] = rank == 3 && width > 256 ? 255 : width;
            check_sampling(dtype, shape, filter, PLAIT_ADDRESS_CLAMP);
        }
    }
}

/* Pixel 1 of a line. */
static plait_tensor second(plait_tensor image) {
    return plait_sample(image, TENSOR(PLAIT_F32, PLAIT_SHAPE(1), 1), &NEAREST);
}

static plait_tensor line_of(double first) {
    return TENSOR(PLAIT_F16, PLAIT_SHAPE(4, 1), first, first + 1, first + 2, first + 3);
}

static uint64_t fills(void) {
    return target_stats().texture_fills;
}

static void a_texture_stays_with_its_tensor(void) {
    if (!has_textures() || !case_begin("kept")) return;
    const plait_device_stats before = target_stats();
    plait_scope scope = plait_scope_begin();
    plait_tensor image = line_of(10);
    for (int i = 0; i < 3; i++) CHECK_VALUES(second(image), 11);
    CHECK_VALUES(second(plait_reshape(image, PLAIT_SHAPE(4, 1))), 11);
    CHECK_EQUAL(fills() - before.texture_fills, 1);
    CHECK_VALUES(second(plait_reshape(image, PLAIT_SHAPE(2, 2))), 12, 13);
    CHECK_VALUES(second(image), 11);
    CHECK_EQUAL(fills() - before.texture_fills, 2);
    CHECK_VALUES(second(part_of(image, 1, 4)), 12);
    plait_scope_end(scope);
    CHECK_EQUAL(target_stats().bytes_in_use, before.bytes_in_use);
    CHECK_OK(plait_device_trim(target.device));
    CHECK_RANGE(target_stats().bytes_reserved, 0, before.bytes_reserved);
}

static void a_texture_is_never_stale(void) {
    if (!has_textures() || !case_begin("stale")) return;
    uint64_t allocations = 0;
    for (int i = 0; i < 4; i++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor image = line_of(i);
        CHECK_VALUES(second(image), i + 1);
        plait_tensor doubled = plait_add(image, image);
        plait_release(image);
        CHECK_VALUES(second(doubled), 2 * i + 2);
        plait_scope_end(scope);
        if (i == 1) allocations = target_stats().allocations;
    }
    CHECK_EQUAL(target_stats().allocations, allocations);
}

static void imported_memory_may_change(void) {
    if (!has_textures() || !case_begin("imported")) return;
    plait_native_buffer buffer = {.size = sizeof buffer};
    void *pointer = NULL;
    const plait_status status = plait_host_allocate(target.device, 4, &pointer, &buffer);
    if (status == PLAIT_ERROR_UNSUPPORTED) skip();
    if (!CHECK_OK(status)) return;
    plait_tensor image =
        plait_from_native(target.device, PLAIT_U8, PLAIT_SHAPE(4, 1), &buffer, NULL, NULL);
    for (int i = 5; i < 8; i++) {
        memset(pointer, i, 4);
        plait_tensor value = second(image);
        CHECK_OK(plait_device_sync(target.device));
        memset(pointer, 0, 4);
        CHECK_VALUES(value, i);
    }
    plait_release(image);
    CHECK_OK(plait_host_free(pointer));
}

/* Samples an input, a constant, and a state before and after its update. */
static plait_status step(void *context, const plait_tensor *x, plait_tensor *outputs) {
    const plait_tensor *constant = context;
    outputs[4] = plait_add(x[1], plait_int(100));
    const plait_tensor images[] = {x[0], *constant, x[1], outputs[4]};
    for (int i = 0; i < 4; i++) outputs[i] = second(images[i]);
    return PLAIT_OK;
}

FUNCTION(plus_one, plait_add(x[0], plait_int(1)))

static void textures_in_programs(void) {
    if (!has_textures() || !case_begin("programs")) return;
    plait_tensor constant = line_of(7), input = line_of(0), state = plait_keep(line_of(20));
    plait_program program = plait_compile(step, &constant, 1, 1, 4);
    for (int i = 0; i < 4; i++) {
        plait_tensor outputs[4];
        if (i < 3) input = line_of(i);
        const uint64_t before = fills();
        CHECK_OK(plait_run(program, &input, &state, outputs));
        const double expected[] = {i < 3 ? i + 1 : 3, 8, 21 + 100 * i, 121 + 100 * i};
        for (int k = 0; k < 4; k++) CHECK_VALUES(outputs[k], expected[k]);
        if (i == 3) CHECK_RANGE(fills() - before, 1, 2);
    }
    plait_program_release(program);
    plait_release(state);

    /* This program is a recording, and writes the state in place. */
    program = plait_compile(plus_one, NULL, 0, 1, 0);
    plait_tensor first = line_of(0);
    state = plait_keep(first);
    plait_release(first);
    for (int i = 0; i < 3; i++) {
        CHECK_VALUES(second(state), i + 1);
        CHECK_OK(plait_run(program, NULL, &state, NULL));
    }
    plait_program_release(program);
    plait_release(state);
}

static void split_coordinates_sample_a_replicated_image(void) {
    if (!has_textures() || !case_begin("split")) return;
    plait_device group = plait_device_group((plait_device[]){target.device, target.device}, 2);
    plait_tensor image = plait_replicate(line_of(10), group);
    plait_tensor points = TENSOR(PLAIT_F32, PLAIT_SHAPE(3, 1), 3, 0, 2);
    const uint64_t before = fills();
    for (int i = 0; i < 2; i++) {
        plait_tensor split = plait_split_over(points, group, 0, NUMBERS(i, 2));
        CHECK_VALUES(plait_sample(image, split, &NEAREST), 13, 10, 12);
    }
    CHECK_EQUAL(fills() - before, 1);
    plait_device_close(group);
}

static const char BLEND[] =
    "texture(2, 3) u8 picture; texture(3, 1) f16 unused; texture(1, 1) f16 curve; buffer f32 out;\n"
    "kernel(4) void blend() {\n"
    "    const f32x2 at = {f32(thread_id), f32(texture_sizes(picture).y) - 1};\n"
    "    const f32x3 texture = sample_texture(picture, at, FILTER_NEAREST, ADDRESS_REPEAT, 0);\n"
    "    out[thread_id] = texture.z + sample_texture(curve, at.x, FILTER_NEAREST, ADDRESS_BORDER, "
    "0.5);\n"
    "}";

static void textures_in_kernels(void) {
    if (!case_begin("kernel")) return;
    plait_kernel kernel = kernel_of(BLEND);
    plait_tensor picture = plait_reshape(counting(PLAIT_U8, 18), PLAIT_SHAPE(2, 3, 3));
    plait_tensor curve = TENSOR(PLAIT_F16, PLAIT_SHAPE(3, 1), 100, 200, 300);
    plait_tensor unused = ONES(PLAIT_F16, 1, 1, 1, 1), out = EMPTY(PLAIT_F32, 4);
    plait_tensor got = LAUNCH(kernel, groups(1), picture, unused, curve, out);
    if (has_textures()) {
        CHECK_VALUES(got, 108, 217, 308, 17.5);
    } else {
        CHECK_ERROR(got, PLAIT_ERROR_UNSUPPORTED);
        CHECK_MESSAGE("lacks the textures feature");
    }
    CHECK_ERROR(LAUNCH(kernel, groups(1), picture, unused, ONES(PLAIT_F16, 3, 2), out),
                PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("texture `curve`");
    CHECK_ERROR(LAUNCH(kernel, groups(1), picture, unused, ONES(PLAIT_F16, 0, 1), out),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(LAUNCH(kernel, groups(1), curve, unused, curve, out), PLAIT_ERROR_DTYPE);
    plait_kernel_release(kernel);
}

static void mistakes_in_kernels(void) {
    static const char *const CASES[][3] = {
        {"texture(4, 1) u8 t;", "", "axes"},
        {"texture(2, 5) u8 t;", "", "channels"},
        {"texture(2, 1) i32 t;", "", "u8, f16 or f32"},
        {"texture(1, 1) u8 t;", "o[0] = f32(t[0]);", "not a texture"},
        {"texture(1, 1) u8 t;", "o[0] = f32(count(t));", "not a texture"},
        {"texture(1, 1) u8 t;", "t[0] = 1;", "cannot be assigned"},
        {"texture(2, 1) u8 t;", "o[0] = sample_texture(t, 0.5, 0, 0, 0);", "for each axis"},
        {"texture(1, 1) u8 t;", "o[0] = sample_texture(t, 0.5, thread_id, 0, 0);", "FILTER_"},
        {"", "o[0] = sample_texture(o, 0.5, 0, 0, 0);", "expected a texture"},
        {"texture(1, 1) u8 a; texture(1, 1) u8 b; texture(1, 1) u8 c; texture(1, 1) u8 d;"
         "texture(1, 1) u8 e;",
         "", "at most 4 textures"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (!case_begin("mistake %zu", i)) continue;
        char source[256];
        snprintf(source, sizeof source, "%s buffer f32 o; kernel(1) void k() { %s }", CASES[i][0],
                 CASES[i][1]);
        CHECK_STATUS(plait_kernel_status(plait_kernel_create(source, NULL)), PLAIT_ERROR_KERNEL);
        CHECK_MESSAGE(CASES[i][2]);
    }
}

static void check_refusal(plait_tensor image, plait_tensor points, const char *cause) {
    CHECK_READ(plait_sample(image, points, &NEAREST), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE(has_textures() ? cause : "lacks the textures feature");
}

static void what_hardware_cannot_do_is_named(void) {
    if (!case_begin("refusals")) return;
    plait_tensor point = ZEROS(PLAIT_F32, 1, 1);
    check_refusal(ONES(PLAIT_U16, 4, 1), point, "u8, f16 or f32");
    check_refusal(ONES(PLAIT_U8, 4, 5), point, "1 to 4 channels");
    check_refusal(ONES(PLAIT_U8, 2, 4, 1), point, "no batch");
    check_refusal(ONES(PLAIT_U8, 1 << 21, 1), point, "passes the limit");
    check_refusal(ONES(PLAIT_U8, 1, 1 << 17, 1, 1), ZEROS(PLAIT_F32, 3), "3-D texture");
    if (target_has(PLAIT_F64)) check_refusal(ONES(PLAIT_U8, 4, 1), ZEROS(PLAIT_F64, 1), "f64");
    if (!has_textures()) return;
    plait_tensor image = line_of(0);
    CHECK_EQUAL(plait_size_of(plait_sample(image, ZEROS(PLAIT_F32, 0, 1), &NEAREST)), 0);
    CHECK_VALUES(
        plait_sample(plait_reshape(image, PLAIT_SHAPE(1, 4, 1)), ONES(PLAIT_F32, 1, 1), &NEAREST),
        1);

    plait_tensor large = evaluated(ONES(PLAIT_U8, 1024, 1024, 1));
    point = evaluated(ZEROS(PLAIT_F32, 2));
    CHECK_OK(plait_device_trim(target.device));
    CHECK_OK(plait_device_limit_memory(target.device, target_stats().bytes_reserved + (1 << 19)));
    plait_tensor value = plait_sample(large, point, &NEAREST);
    CHECK_READ(value, PLAIT_ERROR_MEMORY);
    CHECK_MESSAGE("texture");
    CHECK_OK(plait_device_limit_memory(target.device, 0));
    CHECK_VALUES(value, 1);
}

FUNCTION(total_sampled, sum_of(plait_sample(x[0], x[1], context)))

static void gradients_are_those_of_exact_sampling(void) {
    if (!has_textures() || !case_begin("gradients")) return;
    plait_sample_options options = {sizeof options, .texture_hardware = true};
    const plait_tensor inputs[] = {TENSOR(PLAIT_F16, PLAIT_SHAPE(3, 1), 0, 10, 40),
                                   TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 1), 0.25, 1.5)};
    plait_tensor value, gradients[2];
    const uint64_t before = fills();
    CHECK_OK(plait_value_and_grad(total_sampled, &options, inputs, 2, &value, gradients));
    CHECK_NEAR(value, ldexp(40, -weight_bits()), 27.5);
    CHECK_EQUAL(fills() - before, 1);
    CHECK_VALUES(gradients[0], 0.75, 0.75, 0.5);
    CHECK_VALUES(gradients[1], 10, 30);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(every_filter_and_address_mode),
                                 TEST(every_format),
                                 TEST(a_texture_stays_with_its_tensor),
                                 TEST(a_texture_is_never_stale),
                                 TEST(imported_memory_may_change),
                                 TEST(textures_in_programs),
                                 TEST(split_coordinates_sample_a_replicated_image),
                                 TEST(textures_in_kernels),
                                 TEST(mistakes_in_kernels),
                                 TEST(what_hardware_cannot_do_is_named),
                                 TEST(gradients_are_those_of_exact_sampling)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
