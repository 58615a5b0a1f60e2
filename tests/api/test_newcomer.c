/* The rules that every header shares, and the conveniences that small programs want first. */
#include "support/harness.h"

static void the_version_agrees_with_its_numbers(void) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", PLAIT_VERSION_MAJOR, PLAIT_VERSION_MINOR,
             PLAIT_VERSION_PATCH);
    assert_string_equal(text, PLAIT_VERSION);
    assert_string_equal(text, plait_version());
}

static void lists_evaluate_each_item_once(void) {
    int next = 2;
    const plait_shape shape = PLAIT_SHAPE(next++, 7);
    CHECK_EQUAL(shape.dims[0], 2);
    CHECK_EQUAL(next, 3);
}

static void lists_of_the_wrong_length_are_refused(void) {
    const int64_t ones[] = {1, 1};
    plait_tensor x = ONES(PLAIT_F32, 2, 2);
    CHECK_ERROR(plait_pad(x, ones, 2, PLAIT_PAD_EDGE, PLAIT_NO_TENSOR), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_roll(x, ones, 1, PLAIT_AXES(0, 1)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_roll(x, ones, 2, PLAIT_ALL_AXES), PLAIT_ERROR_SHAPE);
}

static void tensors_like_another(void) {
    plait_tensor x = TENSOR(PLAIT_F16, PLAIT_SHAPE(2, 2), NAN, INFINITY, 3, 4);
    const plait_tensor made[] = {plait_empty_like(x), plait_zeros_like(x), plait_ones_like(x),
                                 plait_full_like(x, VECTOR(PLAIT_I32, 5, 6))};
    for (size_t i = 0; i < COUNT_OF(made); i++) {
        CHECK_EQUAL(plait_dtype_of(made[i]), PLAIT_F16);
        CHECK_EQUAL(plait_shape_of(made[i]).rank, 2);
        CHECK_EQUAL(plait_size_of(made[i]), 4);
    }
    CHECK_VALUES(made[1], 0);
    CHECK_VALUES(made[2], 1);
    CHECK_VALUES(made[3], 5, 6, 5, 6);
    CHECK_ERROR(plait_zeros_like(plait_int(1)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_empty_like(PLAIT_NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_full_like(x, ONES(PLAIT_F16, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_full_like(ONES(PLAIT_U8, 1), plait_int(256)), PLAIT_ERROR_DTYPE);
}

static void tensors_like_a_split_one(void) {
    plait_device group = plait_device_group((plait_device[]){target.device, target.device}, 2);
    plait_tensor x = plait_split_over(counting(PLAIT_I32, 3), group, 0, (double[]){1, 2});
    CHECK_VALUES(plait_part(plait_ones_like(x), 1), 1, 1);
    CHECK_EQUAL(plait_size_of(plait_part(plait_empty_like(x), 0)), 1);
    CHECK_VALUES(plait_one_hot(x, 2, PLAIT_I32), 1, 0, 0, 1, 0, 0);
    CHECK_OK(plait_device_close(group));
}

static void one_hot(void) {
    CHECK_VALUES(plait_one_hot(VECTOR(PLAIT_I64, 1, -1, 0x1p32, 0), 2, PLAIT_F32), 0, 1, 0, 0, 0, 0,
                 1, 0);
    CHECK_VALUES(plait_one_hot(VECTOR(PLAIT_U64, 2), 3, PLAIT_BOOL), 0, 0, 1);
    /* The places past 255 do not wrap around to meet a narrow index. */
    CHECK_VALUES(sum_of(plait_one_hot(VECTOR(PLAIT_U8, 3), 300, PLAIT_F32)), 1);
    CHECK_EQUAL(plait_size_of(plait_one_hot(ONES(PLAIT_I32, 2), 0, PLAIT_F32)), 0);
    CHECK_ERROR(plait_one_hot(ONES(PLAIT_F32, 2), 2, PLAIT_F32), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_one_hot(ONES(PLAIT_I32, 2), 2, PLAIT_NO_DTYPE), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_one_hot(ONES(PLAIT_I32, 2), -1, PLAIT_F32), PLAIT_ERROR_SHAPE);
    plait_tensor deepest = ONES(PLAIT_I32, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
    CHECK_ERROR(plait_one_hot(deepest, 2, PLAIT_F32), PLAIT_ERROR_SHAPE);
}

FUNCTION(doubled, plait_add(x[0], x[0]))

static void programs_have_a_status(void) {
    plait_program program = plait_compile(doubled, NULL, 1, 0, 1);
    CHECK_OK(plait_program_status(program));
    CHECK_OK(plait_program_release(program));
    CHECK_STATUS(plait_program_status(program), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_program_status(plait_compile(NULL, NULL, 1, 0, 1)), PLAIT_ERROR_ARGUMENT);
}

static plait_tensor first_weight(void *context, const plait_tensor *weights,
                                 const plait_tensor *batch, const plait_forward_options *forward) {
    (void)context;
    (void)batch;
    (void)forward;
    return sum_of(weights[0]);
}

static void trainers_count_their_weights(void) {
    plait_module layer = plait_module_batch_norm(3, NULL);
    plait_trainer trainer =
        plait_trainer_from_module(first_weight, NULL, layer, target.device, plait_int(0), NULL);
    CHECK_EQUAL(plait_trainer_weight_count(trainer), 4);
    CHECK_OK(plait_trainer_release(trainer));
    CHECK_EQUAL(plait_trainer_weight_count(trainer), 0);
    CHECK_OK(plait_module_release(layer));
}

static void an_option_can_be_zero(void) {
    plait_tensor small = VECTOR(PLAIT_F32, -0x1p-20, 0x1p-20);
    const plait_norm_options norm = {.size = sizeof norm, .epsilon = PLAIT_ZERO};
    CHECK_NEAR(plait_rms_norm(small, PLAIT_NO_TENSOR, &norm), 1e-6, -1, 1);

    const plait_batch_norm_options batch = {
        .size = sizeof batch, .epsilon = PLAIT_ZERO, .momentum = PLAIT_ZERO, .training = true};
    plait_tensor statistics[2];
    CHECK_NEAR(plait_batch_norm(plait_expand_dims(small, 1), VECTOR(PLAIT_F32, 5),
                                VECTOR(PLAIT_F32, 7), PLAIT_NO_TENSOR, PLAIT_NO_TENSOR, &batch,
                                statistics),
               1e-6, -1, 1);
    CHECK_VALUES(plait_concat(statistics, 2, 0), 5, 7);

    const plait_init_options init = {.size = sizeof init, .gain = PLAIT_ZERO};
    CHECK_VALUES(plait_xavier(target.device, PLAIT_F32, PLAIT_SHAPE(2, 2), plait_int(0), &init), 0);

    const plait_format_options format = {
        .size = sizeof format, .precision = PLAIT_ZERO, .threshold = PLAIT_ZERO, .edge_items = 1};
    char text[32];
    CHECK_OK(plait_format(VECTOR(PLAIT_F32, 1.25, 2, 3.75), &format, text, sizeof text, NULL));
    assert_string_equal(text, "[1. ... 4.]");
}

static void structs_of_later_versions(void) {
    struct {
        plait_norm_options known;
        uint64_t unknown;
    } later = {.known.size = sizeof later};
    plait_tensor x = VECTOR(PLAIT_F32, -2, 2);
    plait_module layer = plait_module_rms_norm(PLAIT_SHAPE(2), &later.known);
    plait_tensor weight = ONES(PLAIT_F32, 2);
    CHECK_NEAR(plait_module_forward(layer, &weight, x, NULL), 1e-6, -1, 1);
    CHECK_OK(plait_module_release(layer));
    later.unknown = 1;
    CHECK_ERROR(plait_rms_norm(x, weight, &later.known), PLAIT_ERROR_UNSUPPORTED);

    /* The size of a pointer, where that of the struct was meant, would hide every option. */
    later.known.size = sizeof(void *);
    CHECK_ERROR(plait_rms_norm(x, weight, &later.known), PLAIT_ERROR_ARGUMENT);

    struct {
        plait_device_stats known;
        uint64_t unknown;
    } stats = {.known.size = sizeof stats, .unknown = 77};
    CHECK_OK(plait_device_measure(target.device, &stats.known));
    CHECK_EQUAL(stats.known.size, sizeof stats);
    CHECK_EQUAL(stats.unknown, 77);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(the_version_agrees_with_its_numbers),
                                 TEST(lists_evaluate_each_item_once),
                                 TEST(programs_have_a_status),
                                 TEST(trainers_count_their_weights),
                                 TEST(an_option_can_be_zero),
                                 TEST(structs_of_later_versions),
                                 TEST(lists_of_the_wrong_length_are_refused),
                                 TEST(tensors_like_another),
                                 TEST(tensors_like_a_split_one),
                                 TEST(one_hot)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
