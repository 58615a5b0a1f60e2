/* Scatters that keep an extreme, and sums that repeat bit for bit. */
#include "support/derivatives.h"
#include "support/literal.h"

static bool beats(plait_dtype dtype, Element a, Element b, bool is_max) {
    if (dtype_is_float(dtype)) return isnan(a.real) || (is_max ? a.real > b.real : a.real < b.real);
    return is_max ==
           (dtype == PLAIT_U64 ? (uint64_t)a.whole > (uint64_t)b.whole : a.whole > b.whole);
}

/* The place in a matrix of `width` columns that element `i` of `indices` names along axis 1. */
static int64_t place_of(const Array *indices, int64_t i, int64_t width) {
    return (i / indices->shape.dims[1] * width) + ((indices->at[i].whole + width) % width);
}

static void check_extreme(plait_dtype dtype, bool is_max, Values kind) {
    Array *base = array_random(dtype, PLAIT_SHAPE(3, 40), kind);
    const Array *indices = array_random_indices(PLAIT_I32, PLAIT_SHAPE(3, 90), 40);
    Array *values = array_random(dtype, indices->shape, kind);
    /* Some that differ only in their low words. */
    for (int i = 0; i < 90 && dtype_bits(dtype) == 64; i++)
        values->at[i].whole = (int64_t)(0x7FE0000000000000U + (random_word() >> 32));
    plait_tensor got = (is_max ? plait_scatter_max : plait_scatter_min)(
        array_upload(base, target.device), array_upload(indices, target.device),
        array_upload(values, target.device), -1);
    for (int64_t i = 0; i < indices->size; i++) {
        Element *place = &base->at[place_of(indices, i, 40)];
        if (beats(dtype, values->at[i], *place, is_max)) *place = values->at[i];
    }
    check_tensor("extreme", got, base);
}

static void extremes(void) {
    FOR_EACH_DTYPE(dtype) {
        for (int is_max = 0; is_max < 2 && target_has(dtype); is_max++) {
            if (!case_sample(9, "%s of %s", is_max ? "max" : "min", plait_dtype_name(dtype)))
                continue;
            check_extreme(dtype, is_max, VALUES_ORDINARY);
            check_extreme(dtype, is_max, VALUES_SPECIAL);
        }
    }
    plait_tensor first = VECTOR(PLAIT_I32, 0);
    CHECK_READ(plait_scatter_max(ONES(PLAIT_F32, 2), VECTOR(PLAIT_I32, 2), plait_int(1), 0),
               PLAIT_ERROR_INDEX);
    CHECK_ERROR(plait_scatter_min(ONES(PLAIT_COMPLEX64, 2), first, plait_int(1), 0),
                PLAIT_ERROR_DTYPE);
    CHECK_VALUES(plait_scatter_min(ONES(PLAIT_F32, 2), part_of(first, 0, 0), plait_int(0), 0), 1,
                 1);
}

#define PLACES VECTOR(PLAIT_I32, 2, 0, 2, -1, 0)
FUNCTION(largest, plait_scatter_max(part_of(x[0], 0, 3), PLACES, part_of(x[0], 3, 8), 0))
FUNCTION(smallest, plait_scatter_min(part_of(x[0], 0, 3), PLACES, part_of(x[0], 3, 8), 0))
FUNCTION(sums, plait_scatter_add(part_of(x[0], 0, 3), PLACES, plait_take(x[0], PLACES, 0), 0))
FUNCTION(total_of_largest,
         sum_of(plait_scatter_max(part_of(x[0], 0, 3), PLACES, part_of(x[0], 3, 8), 0)))

static void gradients_of_extremes(void) {
    CHECK_VALUES(gradient_of(total_of_largest, NULL, VECTOR(PLAIT_F32, 1, 1, 1, 2, 1, 2, 0, 0)),
                 0.5, 1, 0, 0.5, 0.5, 0.5, 0, 0);
    if (case_sample(6, "largest")) check_derivatives(largest, NULL, PLAIT_SHAPE(8));
    if (case_sample(6, "smallest")) check_derivatives(smallest, NULL, PLAIT_SHAPE(8));
    if (case_sample(6, "compiled")) check_compiled(largest, NULL, PLAIT_SHAPE(8));
}

static void check_sums(plait_dtype dtype, int64_t count) {
    const Array *base = array_random(dtype, PLAIT_SHAPE(2, 7), VALUES_ORDINARY);
    const Array *indices = array_random_indices(PLAIT_I64, PLAIT_SHAPE(2, count), 7);
    const Array *values = array_random(dtype, indices->shape, VALUES_ORDINARY);
    Array *expected = array_copy(base);
    for (int64_t i = 0; i < indices->size; i++) {
        Element *place = &expected->at[place_of(indices, i, 7)];
        place->real += values->at[i].real;
        place->slack += 16 * dtype_epsilon(dtype);
    }
    for (int run = 0; run < 3; run++) {
        Array *got = array_download(plait_scatter_add(array_upload(base, target.device),
                                                      array_upload(indices, target.device),
                                                      array_upload(values, target.device), 1));
        check_array(run ? "repeated" : "sums", got, expected);
        expected = got;
    }
}

static void deterministic_sums(void) {
    const plait_device usual = target.device;
    plait_device_options options = target.options;
    options.deterministic = true;
    target.device = plait_device_open_with(target.info.selector, &options);
    CHECK_ERROR(plait_add(ONES(PLAIT_F32, 1), plait_ones(usual, PLAIT_F32, PLAIT_SHAPE(1))),
                PLAIT_ERROR_ARGUMENT);
    CHECK_READ(plait_scatter_add(ONES(PLAIT_F32, 2), VECTOR(PLAIT_I32, 0, -3), plait_int(1), 0),
               PLAIT_ERROR_INDEX);
    CHECK_VALUES(plait_scatter_add(ZEROS(PLAIT_F32, 2, 2),
                                   TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 1), 1, -1),
                                   COUNTING(PLAIT_F32, 2, 2), 0),
                 0, 0, 2, 4);
    if (case_sample(6, "many f32")) check_sums(PLAIT_F32, 20000);
    if (case_sample(12, "few f16")) check_sums(PLAIT_F16, 9);
    if (target_has(PLAIT_F64) && case_sample(12, "f64")) check_sums(PLAIT_F64, 300);
    if (case_sample(12, "derivatives")) check_derivatives(sums, NULL, PLAIT_SHAPE(8));
    if (case_sample(12, "compiled")) check_compiled(sums, NULL, PLAIT_SHAPE(8));
    CHECK_OK(plait_device_close(target.device));
    target.device = usual;
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(extremes), TEST(gradients_of_extremes),
                                 TEST(deterministic_sums)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
