/* Swirls a picture on several devices at once, and checks the result against one device's.
 *
 *     swirl [--devices cpu+vulkan+opencl] [--input PICTURE] [-o OUT.png] [--profile TRACE.json]
 *
 * The coordinates are split by rows, in proportion to each device's speed, and the picture is
 * replicated. Nothing else in the program knows that there are several devices. */
#include <plait/io.h>
#include <plait/plait.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Back ends round sines differently, which moves a point by up to this share of the picture's side.
 */
static const double ROUNDING = 1.9e-7;

/* In levels of 255. */
typedef struct {
    double largest, allowed;
} Difference;

typedef struct {
    const char *devices;
    const char *input;
    const char *output;
    const char *profile;
} Options;

static plait_tensor channel(plait_tensor x, int64_t index) {
    return plait_slice_axis(x, -1, index, index + 1, 1);
}

/* The (row, column) of each pixel's centre, from 0 to 1. */
static plait_tensor pixel_centres(plait_device device, plait_shape sizes) {
    const plait_sample_options options = {.size = sizeof options, .normalized = true};
    const float identity[] = {1, 0, 0, 0, 1, 0};
    return plait_affine_grid(plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(2, 3), identity), sizes,
                             &options);
}

static plait_tensor coloured_waves(plait_device device) {
    const float frequencies[] = {60, 0, 35, 0, 80, 35};
    plait_tensor phases =
        plait_matmul(pixel_centres(device, PLAIT_SHAPE(768, 1024)),
                     plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(2, 3), frequencies));
    return plait_mul(plait_add(plait_sin(phases), plait_int(1)), plait_float(127.5));
}

/* Turns each point about the middle, the more the nearer it is, and samples the picture there. */
static plait_tensor swirl(plait_tensor picture, plait_tensor centres) {
    const plait_sample_options options = {
        .size = sizeof options, .address = PLAIT_ADDRESS_MIRROR, .normalized = true};
    plait_tensor offsets = plait_sub(centres, plait_float(0.5));
    plait_tensor y = channel(offsets, 0), x = channel(offsets, 1);
    plait_tensor nearness =
        plait_exp(plait_mul(plait_add(plait_square(x), plait_square(y)), plait_int(-16)));
    plait_tensor angle = plait_mul(nearness, plait_int(3));
    plait_tensor cosine = plait_cos(angle), sine = plait_sin(angle);
    const plait_tensor turned[] = {plait_add(plait_mul(y, cosine), plait_mul(x, sine)),
                                   plait_sub(plait_mul(x, cosine), plait_mul(y, sine))};
    return plait_sample(picture, plait_add(plait_concat(turned, 2, -1), plait_float(0.5)),
                        &options);
}

static plait_status print_parts(plait_device group, plait_tensor x) {
    plait_placement placement = {.size = sizeof placement};
    plait_status status = plait_placement_of(x, &placement);
    for (int64_t i = 0; i < placement.count; i++) {
        plait_device_info info = {.size = sizeof info};
        plait_device member = plait_group_member(group, (size_t)i);
        plait_device_describe(member, &info);
        plait_device_close(member);
        printf("rows %" PRId64 " to %" PRId64 " on %s (%s)\n", placement.bounds[i],
               placement.bounds[i + 1], info.selector, info.name);
    }
    return status;
}

/* Runs it again, now that the kernels are built and the inputs are in place. */
static plait_status save_profile(plait_device group, plait_tensor picture, plait_tensor centres,
                                 const char *path) {
    plait_status status = plait_device_profile(group, true);
    if (status == PLAIT_OK) status = plait_eval(swirl(picture, centres));
    return status == PLAIT_OK ? plait_save_profile(path, &group, 1) : status;
}

static plait_status run(const Options *options, plait_device group, plait_device first,
                        Difference *difference) {
    double speeds[PLAIT_MAX_MEMBERS];
    plait_status status = plait_group_bandwidths(group, speeds);
    if (status != PLAIT_OK) return status;
    plait_tensor picture =
        options->input ? plait_load_image(first, options->input, NULL) : coloured_waves(first);
    if ((status = plait_status_of(picture)) != PLAIT_OK) return status;
    const bool is_deep = plait_dtype_of(picture) == PLAIT_U16;
    const plait_shape shape = plait_shape_of(picture);
    plait_tensor centres = pixel_centres(first, PLAIT_SHAPE(shape.dims[0], shape.dims[1]));

    plait_tensor copies = plait_replicate(picture, group);
    plait_tensor rows = plait_split_over(centres, group, 0, speeds);
    plait_tensor result = swirl(copies, rows);

    plait_tensor error = plait_sub(plait_to_device(result, first), swirl(picture, centres));
    status = plait_read_scalar(plait_max(plait_abs(error), PLAIT_ALL_AXES), &difference->largest);
    difference->largest /= is_deep ? 257 : 1;
    const int64_t side = shape.dims[0] > shape.dims[1] ? shape.dims[0] : shape.dims[1];
    difference->allowed = 255 * ROUNDING * (double)(side > 1024 ? side : 1024);
    if (status == PLAIT_OK) status = print_parts(group, result);
    if (status == PLAIT_OK && options->output) {
        plait_tensor levels = plait_astype(plait_round(result), is_deep ? PLAIT_U16 : PLAIT_U8);
        status = plait_save_image(options->output, levels, NULL);
    }
    if (status == PLAIT_OK && options->profile)
        status = save_profile(group, copies, rows, options->profile);
    return status;
}

static bool parse(int argc, char **argv, Options *options) {
    for (int i = 1; i < argc; i += 2) {
        const char **field = !strcmp(argv[i], "--devices")   ? &options->devices
                             : !strcmp(argv[i], "--input")   ? &options->input
                             : !strcmp(argv[i], "-o")        ? &options->output
                             : !strcmp(argv[i], "--profile") ? &options->profile
                                                             : NULL;
        if (!field || i + 1 == argc) return false;
        *field = argv[i + 1];
    }
    return true;
}

int main(int argc, char **argv) {
    Options options = {.devices = "cpu+auto"};
    if (!parse(argc, argv, &options)) {
        fputs("usage: swirl [--devices A+B+...] [--input PICTURE] [-o OUT.png] "
              "[--profile TRACE.json]\n",
              stderr);
        return 2;
    }
    Difference difference = {0};
    plait_device group = plait_device_open(options.devices);
    plait_device first = plait_group_member(group, 0);
    plait_scope scope = plait_scope_begin();
    plait_status status = run(&options, group, first, &difference);
    if (status != PLAIT_OK)
        fprintf(stderr, "swirl: %s: %s\n", plait_status_name(status), plait_last_error());
    plait_scope_end(scope);
    plait_device_close(first);
    plait_device_close(group);
    if (status != PLAIT_OK) return EXIT_FAILURE;
    const bool is_right = difference.largest <= difference.allowed;
    printf("largest difference from one device: %.1e of 255, %s\n", difference.largest,
           is_right ? "right" : "WRONG");
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
