/* Sampling and the other operations on images, against plain loops. */
#include "support/derivatives.h"

#define SAMPLE(...) (&(plait_sample_options){.size = sizeof(plait_sample_options), __VA_ARGS__})
#define RESIZE(...) (&(plait_resize_options){.size = sizeof(plait_resize_options), __VA_ARGS__})
#define BLUR(...) (&(plait_blur_options){.size = sizeof(plait_blur_options), __VA_ARGS__})
#define FOR_EACH_FILTER(name)                                                                      \
    for (plait_sample_filter name = 0; (name) <= PLAIT_FILTER_CUBIC; (name)++)
#define FOR_EACH_ADDRESS(name)                                                                     \
    for (plait_address_mode name = 0; (name) <= PLAIT_ADDRESS_BORDER; (name)++)
/* With four bindings a sample takes many kernels. */
#define SOME_CASE(odds, ...)                                                                       \
    case_sample((odds) * (target.variant == VARIANT_FLOOR ? 6 : 1), __VA_ARGS__)
#define LINE(dtype, ...) TENSOR(dtype, PLAIT_SHAPE(NUMBER_COUNT(__VA_ARGS__), 1), __VA_ARGS__)

/* -1 for the border. */
static int64_t pixel_for(int64_t i, int64_t size, plait_address_mode address) {
    while (i < 0 || i >= size) {
        if (address == PLAIT_ADDRESS_BORDER) return -1;
        if (address == PLAIT_ADDRESS_CLAMP) i = i < 0 ? 0 : size - 1;
        if (address == PLAIT_ADDRESS_REPEAT) i += i < 0 ? size : -size;
        if (address == PLAIT_ADDRESS_MIRROR) i = i < 0 ? -1 - i : 2 * size - 1 - i;
    }
    return i;
}

static double weight_at(double offset, plait_sample_filter filter) {
    const double d = fabs(offset);
    if (filter == PLAIT_FILTER_NEAREST) return offset > -0.5 && offset <= 0.5;
    if (filter == PLAIT_FILTER_LINEAR) return fmax(1 - d, 0);
    return (pow(fmax(2 - d, 0), 3) - 4 * pow(fmax(1 - d, 0), 3)) / 6;
}

/* Of an image with one batch axis. */
static double sample_by_loops(const Array *image, int64_t batch, const Element *at, int64_t channel,
                              const plait_sample_options *options) {
    const int rank = image->shape.rank - 2;
    double sum = 0;
    for (int taps = 0; taps < 1 << 2 * rank; taps++) {
        double weight = 1;
        int64_t place = batch;
        for (int axis = 0; axis < rank; axis++) {
            const int64_t size = image->shape.dims[1 + axis];
            const double x =
                options->normalized ? at[axis].real * (double)size - 0.5 : at[axis].real;
            const int64_t tap = (int64_t)floor(x) - 1 + (taps >> 2 * axis & 3);
            const int64_t pixel = pixel_for(tap, size, options->address);
            weight *= weight_at((double)tap - x, options->filter);
            place = place < 0 || pixel < 0 ? -1 : place * size + pixel;
        }
        sum += weight * (place < 0
                             ? options->border
                             : array_number(image, place * image->shape.dims[rank + 1] + channel));
    }
    return sum;
}

enum { BATCH = 2, POINTS = 3 * 17 };

typedef struct {
    Array *image, *coordinates, *expected;
    int64_t channels;
} Problem;

/* The coordinates are multiples of 1/32, so ties and pixels' centres are among them. */
static Problem pose(int rank, plait_dtype dtype, int channels,
                    const plait_sample_options *options) {
    plait_shape shape = {rank + 2, {BATCH}};
    for (int axis = 1; axis <= rank; axis++) shape.dims[axis] = random_int(1, 6);
    shape.dims[rank + 1] = channels;
    Problem problem = {array_random(dtype, shape, VALUES_ORDINARY),
                       array_new(PLAIT_F32, PLAIT_SHAPE(BATCH, 3, 17, rank)),
                       array_new(dtype_working(dtype), PLAIT_SHAPE(BATCH, 3, 17, channels)),
                       channels};
    for (int64_t i = 0; i < problem.coordinates->size; i++) {
        const int reach = options->normalized ? 2 : random_one_in(3) ? 20 : 4;
        problem.coordinates->at[i].real = random_int(-16 * reach, 32 * reach) / 32.0;
    }
    const double largest = dtype_is_float(dtype) ? 4 : ldexp(1, dtype_bits(dtype));
    for (int64_t i = 0; i < problem.expected->size; i++) {
        const int64_t point = i / channels;
        const double value =
            sample_by_loops(problem.image, point / POINTS, problem.coordinates->at + point * rank,
                            i % channels, options);
        const double slack = 8 * largest * dtype_epsilon(problem.expected->dtype);
        problem.expected->at[i] =
            element_between(problem.expected->dtype, value, value - slack, value + slack);
    }
    return problem;
}

static void check_expression(const Problem *problem, const plait_sample_options *options) {
    plait_tensor image = array_upload(problem->image, target.device);
    plait_tensor at = array_upload(problem->coordinates, target.device);
    const uint64_t before = target_stats().kernel_launches;
    plait_tensor values = plait_neg(plait_sample(image, plait_neg(plait_neg(at)), options));
    check_tensor("samples", plait_neg(values), problem->expected);
    if (problem->channels <= 4 && target.variant != VARIANT_FLOOR)
        CHECK_EQUAL(target_stats().kernel_launches - before, 1);
}

static void check_kernel(const Problem *problem, const plait_sample_options *options) {
    static const char *const FILTERS[] = {"LINEAR", "NEAREST", "CUBIC"};
    static const char *const ADDRESSES[] = {"CLAMP", "REPEAT", "MIRROR", "BORDER"};
    const Array *image = problem->image;
    const int rank = image->shape.rank - 2;
    char source[1024];
    snprintf(source, sizeof source,
             "const u32 N = %d; const u32 C = %d; typedef %s T;\n"
             "const buffer %s image; const buffer f32 points; buffer T out;\n"
             "param u32 a; param u32 b; param u32 c;\n"
             "kernel(128) void look() {\n"
             "    if (thread_id >= count(out) / C) return;\n"
             "    const u32x3 all = {a, b, c};\n"
             "    u32 sizes[N]; T at[N];\n"
             "    unroll for (u32 i = 0; i < N; i++) {\n"
             "        sizes[i] = all[i];\n"
             "        at[i] = T(points[thread_id * N + i]);\n"
             "    }\n"
             "    if (%d) at = to_pixels(at, sizes);\n"
             "    const auto v = sample_from(image, thread_id / %d * count(image) / 2, sizes, C,\n"
             "                               at, FILTER_%s, ADDRESS_%s, %g);\n"
             "    unroll for (u32 i = 0; i < C; i++) out[thread_id * C + i] = v[i];\n"
             "}",
             rank, (int)problem->channels, plait_dtype_name(problem->expected->dtype),
             plait_dtype_name(image->dtype), options->normalized, POINTS, FILTERS[options->filter],
             ADDRESSES[options->address], options->border);
    plait_kernel kernel = plait_kernel_create(source, NULL);
    const plait_tensor arguments[] = {
        array_upload(image, target.device),
        array_upload(problem->coordinates, target.device),
        plait_empty(target.device, problem->expected->dtype, problem->expected->shape),
        plait_int(image->shape.dims[1]),
        plait_int(image->shape.dims[2]),
        plait_int(image->shape.dims[3])};
    plait_tensor out;
    CHECK_OK(plait_launch(kernel, (plait_grid){1, 1, 1}, arguments, COUNT_OF(arguments), &out, 1));
    check_tensor("samples", out, problem->expected);
    plait_kernel_release(kernel);
}

static void check_every_sampler(void (*check)(const Problem *, const plait_sample_options *)) {
    static const plait_dtype DTYPES[] = {PLAIT_U8,  PLAIT_F16,  PLAIT_F32, PLAIT_F32,
                                         PLAIT_U16, PLAIT_BF16, PLAIT_F64};
    for (int rank = 1; rank <= 3; rank++) {
        FOR_EACH_FILTER(filter) FOR_EACH_ADDRESS(address) {
            if (!SOME_CASE(4 * rank, "%d-d, filter %d, address %d", rank, filter, address))
                continue;
            const plait_dtype dtype = RANDOM_CHOICE(DTYPES);
            const plait_sample_options *options =
                SAMPLE(filter, address, .normalized = random_one_in(3), .border = 2.5);
            const Problem problem =
                pose(rank, target_has(dtype) ? dtype : PLAIT_F32, random_int(1, 5), options);
            check(&problem, options);
        }
    }
}

static void samples_fuse_with_their_expression(void) {
    check_every_sampler(check_expression);
}

static void kernels_sample_buffers(void) {
    check_every_sampler(check_kernel);
}

static void small_fractions_count(void) {
    CHECK_VALUES(plait_sample(LINE(PLAIT_F32, 0, 1000), VECTOR(PLAIT_F32, 0.001), NULL), 1);
    CHECK_VALUES(plait_sample(LINE(PLAIT_U8, 3, 9), LINE(PLAIT_F32, 0x1.fffffep-2, 0.5),
                              SAMPLE(PLAIT_FILTER_NEAREST)),
                 3, 9);
}

static void no_coordinate_is_an_error(void) {
    /* Past the start and past the end. 2^30 leaves 1 when divided by 3, and 4 by 6. */
    static const double FAR[][2] = {{1, 3}, {3, 2}, {3, 2}, {7, 7}};
    FOR_EACH_FILTER(filter) FOR_EACH_ADDRESS(address) {
        if (!SOME_CASE(4, "filter %d, address %d", filter, address)) continue;
        const plait_sample_options *options = SAMPLE(filter, address, .border = 7);
        plait_tensor image = plait_reshape(LINE(PLAIT_F32, 1, 2, 3), PLAIT_SHAPE(3, 1, 1));
        if (filter == PLAIT_FILTER_CUBIC && address % PLAIT_ADDRESS_BORDER != 0)
            image = plait_spline_filter(image, 2, options);
        plait_tensor at = TENSOR(PLAIT_F32, PLAIT_SHAPE(7, 2), -INFINITY, 0, -3e38, 0, INFINITY, 0,
                                 3e9, 0, NAN, 0, 1e9, NAN, NAN, -INFINITY);
        const double *far = FAR[address];
        CHECK_NEAR(plait_sample(image, at, options), 1e-5, far[0], far[0], far[1], far[1], NAN, NAN,
                   NAN);
    }
}

static void splines_pass_through_the_pixels(void) {
    FOR_EACH_ADDRESS(address) {
        if (!SOME_CASE(3, "address %d", address)) continue;
        const plait_sample_options *options = SAMPLE(PLAIT_FILTER_CUBIC, address, .border = 2);
        Array *image = array_random(PLAIT_F32, PLAIT_SHAPE(2, 37, 2), VALUES_ORDINARY);
        plait_tensor spline = plait_spline_filter(array_upload(image, target.device), 2, options);
        plait_tensor same = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 3), 1, 0, 0, 0, 1, 0);
        for (int64_t i = 0; i < image->size; i++) image->at[i].slack = 1e-5;
        check_tensor("pixels", plait_warp_affine(spline, same, PLAIT_SHAPE(2, 37), options), image);
    }
}

static plait_tensor six_pixels(plait_dtype dtype) {
    return TENSOR(dtype, PLAIT_SHAPE(2, 3, 1), 10, 20, 30, 40, 50, 250);
}

static void views_and_odd_shapes(void) {
    if (!SOME_CASE(2, "shapes")) return;
    plait_tensor image = six_pixels(PLAIT_U8);
    plait_tensor at = VECTOR(PLAIT_F32, 0.5, 0.25);
    CHECK_VALUES(plait_sample(plait_flip(image, PLAIT_AXES(1)), at, NULL), 113.75);
    CHECK_VALUES(plait_crop(image, PLAIT_SHAPE(1, 1), PLAIT_SHAPE(1, 2)), 50, 250);
    CHECK_VALUES(plait_sample(image, TENSOR(PLAIT_I32, PLAIT_SHAPE(1, 1), 2), NULL), 30, 250);
    plait_tensor none = plait_sample(image, ZEROS(PLAIT_F32, 0, 4, 2), SAMPLE(PLAIT_FILTER_CUBIC));
    assert_true(shape_equal(array_download(none)->shape, PLAIT_SHAPE(0, 4, 1)));
    none = plait_resize(ZEROS(PLAIT_U8, 0, 4, 4, 3), PLAIT_SHAPE(2, 5), NULL);
    assert_true(shape_equal(array_download(none)->shape, PLAIT_SHAPE(0, 2, 5, 3)));
}

static void warps_resizes_and_blurs(void) {
    const plait_shape row = PLAIT_SHAPE(1, 3);
    if (SOME_CASE(2, "warp")) {
        plait_tensor turn = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 3), 0, -1, 1, 1, 0, 0.26);
        CHECK_VALUES(plait_warp_affine(six_pixels(PLAIT_U8), turn, PLAIT_SHAPE(3, 2), NULL), 43, 13,
                     102, 23, 250, 30);
    }
    if (SOME_CASE(2, "resize")) {
        plait_tensor line = LINE(PLAIT_F32, 0, 7, 14, 70);
        CHECK_NEAR(plait_resize(line, PLAIT_SHAPE(2), NULL), 1e-5, 5, 37);
        CHECK_NEAR(plait_resize(line, PLAIT_SHAPE(2), RESIZE(.no_antialias = 1)), 1e-5, 3.5, 42);
        CHECK_VALUES(plait_resize(line, PLAIT_SHAPE(3), RESIZE(PLAIT_RESIZE_NEAREST)), 0, 14, 70);
    }
    if (SOME_CASE(2, "overshoot")) {
        CHECK_VALUES(
            plait_resize(LINE(PLAIT_U8, 0, 255), PLAIT_SHAPE(4), RESIZE(PLAIT_RESIZE_CUBIC)), 0, 53,
            202, 255);
    }
    if (SOME_CASE(2, "a NaN spoils only what it counts for")) {
        plait_tensor line = LINE(PLAIT_F32, 1, 1, 1, 1, NAN, 1, 1, 1);
        CHECK_NEAR(plait_resize(line, PLAIT_SHAPE(4), NULL), 1e-6, 1, NAN, NAN, 1);
        CHECK_NEAR(plait_resize(line, PLAIT_SHAPE(6), RESIZE(PLAIT_RESIZE_BOX)), 1e-6, 1, 1, 1, NAN,
                   1, 1);
    }
    if (target_is_cpu() && case_begin("the longest window")) {
        CHECK_NEAR(plait_box_blur(LINE(PLAIT_F32, 1, 1, 1), PLAIT_SHAPE(8193), NULL), 3e-6, 1);
    }
    if (SOME_CASE(2, "box")) {
        CHECK_VALUES(plait_box_blur(six_pixels(PLAIT_F16), row, BLUR(PLAIT_ADDRESS_BORDER, 90)), 40,
                     20, 46.65625, 60, 113.3125, 130);
    }
    if (SOME_CASE(2, "Gaussian")) {
        const double side = exp(-0.5) / (1 + 2 * exp(-0.5));
        CHECK_NEAR(plait_gaussian_blur(LINE(PLAIT_F32, 1, 0, 0, 0), NUMBERS(1), 1,
                                       BLUR(PLAIT_ADDRESS_REPEAT, .truncate = 1)),
                   1e-6, 1 - 2 * side, side, 0, side);
    }
}

static void colours_convert(void) {
    static const struct {
        plait_color_space space;
        plait_shape shape;
        double values[4];
        bool is_lossy;
    } ORANGE[] = {{PLAIT_COLOR_BGRA, DIMS(4), {0, 0.5, 1, 1}, false},
                  {PLAIT_COLOR_GRAY_ALPHA, DIMS(2), {0.5925, 1}, true},
                  {PLAIT_COLOR_HSV, DIMS(3), {1.0 / 12, 1, 1}, false},
                  {PLAIT_COLOR_YCBCR, DIMS(3), {0.5925, 0.165632, 0.790656}, false},
                  {PLAIT_COLOR_LINEAR_RGB, DIMS(3), {1, 0.214041, 0}, false}};
    for (size_t i = 0; i < COUNT_OF(ORANGE); i++) {
        if (!SOME_CASE(3, "space %d", ORANGE[i].space)) continue;
        plait_tensor x =
            plait_convert_color(VECTOR(PLAIT_F32, 1, 0.5, 0), PLAIT_COLOR_RGB, ORANGE[i].space);
        check_values("there", x, 2e-6, ORANGE[i].values, (size_t)ORANGE[i].shape.dims[0]);
        if (ORANGE[i].is_lossy) continue;
        CHECK_NEAR(plait_convert_color(x, ORANGE[i].space, PLAIT_COLOR_RGB), 2e-6, 1, 0.5, 0);
    }
}

static plait_tensor some_points(void) {
    return TENSOR(PLAIT_F32, PLAIT_SHAPE(1, 3, 2), 0.3, 1.6, -0.4, 2.7, 1.2, 0.1);
}

/* Within a pixel, where the filters are smooth. */
static plait_tensor near_points(plait_tensor x) {
    return plait_add(some_points(), plait_mul(plait_tanh(x), plait_float(0.09)));
}

static plait_tensor some_pixels(void) {
    return plait_reshape(plait_tan(counting(PLAIT_F32, 24)), PLAIT_SHAPE(2, 2, 3, 2));
}

FUNCTION(of_image, plait_sample(plait_square(x[0]), some_points(), context))
FUNCTION(of_coordinates, plait_sample(some_pixels(), near_points(x[0]), context))
FUNCTION(of_filters,
         plait_convert_color(plait_gaussian_blur(plait_resize(plait_square(x[0]), PLAIT_SHAPE(2, 3),
                                                              RESIZE(PLAIT_RESIZE_LANCZOS)),
                                                 NUMBERS(0.5, 0), 2, NULL),
                             PLAIT_COLOR_RGB, PLAIT_COLOR_YCBCR))

static void gradients_and_programs(void) {
    FOR_EACH_FILTER(filter) FOR_EACH_ADDRESS(address) {
        plait_sample_options *options = SAMPLE(filter, address, .border = 1);
        if (SOME_CASE(24, "image, filter %d, address %d", filter, address))
            check_derivatives(of_image, options, PLAIT_SHAPE(2, 2, 3, 2));
        if (filter != PLAIT_FILTER_NEAREST &&
            SOME_CASE(48, "coordinates, filter %d, address %d", filter, address))
            check_derivatives(of_coordinates, options, PLAIT_SHAPE(1, 3, 2));
        if (SOME_CASE(16, "compiled, filter %d, address %d", filter, address))
            check_compiled(of_coordinates, options, PLAIT_SHAPE(1, 3, 2));
    }
    if (!SOME_CASE(8, "filters")) return;
    check_derivatives(of_filters, NULL, PLAIT_SHAPE(3, 2, 3));
    check_compiled(of_filters, NULL, PLAIT_SHAPE(3, 2, 3));
}

static void check_refused_source(const char *call, const char *message) {
    char source[256];
    snprintf(source, sizeof source,
             "buffer f32 m; param u32 n; kernel(1) void f() { m[0] = sample(m, %s, 0); }", call);
    CHECK_STATUS(plait_kernel_status(plait_kernel_create(source, NULL)), PLAIT_ERROR_KERNEL);
    CHECK_MESSAGE(message);
}

static void mistakes_are_refused(void) {
    plait_tensor image = ZEROS(PLAIT_U8, 2, 4, 5, 3), at = ZEROS(PLAIT_F32, 2, 7, 2);
    const plait_shape sizes = PLAIT_SHAPE(2, 2);
    CHECK_ERROR(plait_sample(image, ZEROS(PLAIT_F32, 3, 7, 2), NULL), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("batch axes");
    CHECK_ERROR(plait_sample(image, ZEROS(PLAIT_F32, 2), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sample(image, ZEROS(PLAIT_F32, 7, 4), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sample(image, plait_float(1), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sample(ZEROS(PLAIT_U8, 4, 5), at, NULL), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("channels");
    CHECK_ERROR(plait_sample(ZEROS(PLAIT_U8, 0, 5, 1), at, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sample(ZEROS(PLAIT_U8, 65536, 32768, 1), at, NULL), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_sample(ZEROS(PLAIT_BOOL, 4, 5, 1), at, NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_sample(image, ZEROS(PLAIT_COMPLEX64, 2, 2), NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_sample(image, at, SAMPLE(3)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_sample(image, at, SAMPLE(.address = 4)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_sample(image, NO_TENSOR, NULL), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_warp_affine(image, ZEROS(PLAIT_F32, 3, 3), sizes, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_warp_affine(image, ZEROS(PLAIT_F32, 2, 1, 2, 3), sizes, NULL),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_resize(image, PLAIT_SHAPE(2, 0), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_resize(image, PLAIT_SHAPE(2, INT64_MAX), NULL), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_resize(image, sizes, RESIZE(5)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_crop(image, PLAIT_SHAPE(3, 0), sizes), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_crop(image, PLAIT_SHAPE(INT64_MIN, 0), sizes), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_crop(image, PLAIT_SHAPE(0), sizes), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_gaussian_blur(image, NUMBERS(1, NAN), 2, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_gaussian_blur(image, NUMBERS(1e9), 1, NULL), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_gaussian_blur(image, NULL, 2, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_box_blur(image, PLAIT_SHAPE(0, 3), NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_spline_filter(image, 4, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_convert_color(image, PLAIT_COLOR_RGBA, PLAIT_COLOR_RGB), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_convert_color(image, PLAIT_COLOR_RGB, 10), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_convert_color(ZEROS(PLAIT_I32, 3), PLAIT_COLOR_RGB, PLAIT_COLOR_HSV),
                PLAIT_ERROR_DTYPE);
    check_refused_source("4, 1, 0.5, n, ADDRESS_CLAMP", "FILTER_ constant");
    check_refused_source("4, n, 0.5, FILTER_CUBIC, ADDRESS_CLAMP", "channels");
    check_refused_source("{4, 4}, 1, 0.5, FILTER_CUBIC, ADDRESS_CLAMP", "a coordinate for each");
    check_refused_source("4, 1, n, FILTER_CUBIC, ADDRESS_CLAMP", "floats");
}

int main(int argc, char **argv) {
    static const Test TESTS[] = {TEST(samples_fuse_with_their_expression),
                                 TEST(kernels_sample_buffers),
                                 TEST(small_fractions_count),
                                 TEST(no_coordinate_is_an_error),
                                 TEST(splines_pass_through_the_pixels),
                                 TEST(views_and_odd_shapes),
                                 TEST(warps_resizes_and_blurs),
                                 TEST(colours_convert),
                                 TEST(gradients_and_programs),
                                 TEST(mistakes_are_refused)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, TESTS, COUNT_OF(TESTS));
}
