/* Products with a matrix in compressed rows. */
#include "support/derivatives.h"
#include "support/literal.h"

/* Rows on both sides of the lengths at which they are summed in pieces, and entries in no row. */
static const double STARTS[] = {3, 3, 4, 256, 512, 513, 1023, 1600, 1600, 1790};
enum { ROWS = COUNT_OF(STARTS) - 1, ENTRIES = 1800, COLUMNS = 11 };

static void check_product(plait_dtype dtype, plait_shape shape) {
    Array *columns = array_new(PLAIT_U16, PLAIT_SHAPE(ENTRIES));
    const Array *values = array_random(dtype, columns->shape, VALUES_SMALL);
    const Array *dense = array_random(dtype, shape, VALUES_SMALL);
    for (int i = 0; i < ENTRIES; i++) columns->at[i].whole = random_int(0, COLUMNS - 1);
    const int64_t width = dense->size / COLUMNS;
    shape.dims[0] = ROWS;
    Array *sums = array_new(PLAIT_I64, shape);
    for (int64_t at = 0; at < sums->size; at++) {
        for (int i = (int)STARTS[at / width]; i < (int)STARTS[(at / width) + 1]; i++) {
            sums->at[at].whole +=
                (int64_t)(array_number(values, i) *
                          array_number(dense, (columns->at[i].whole * width) + (at % width)));
        }
    }
    check_tensor("product",
                 plait_csr_matmul(array_upload(array_of(PLAIT_I64, PLAIT_SHAPE(ROWS + 1), STARTS),
                                               target.device),
                                  array_upload(columns, target.device),
                                  array_upload(values, target.device),
                                  array_upload(dense, target.device)),
                 array_convert(sums, dtype));
}

static void products(void) {
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_F16, PLAIT_F64, PLAIT_I8, PLAIT_I64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        if (!target_has(dtypes[i]) || !case_sample(i ? 3 : 1, "%s", plait_dtype_name(dtypes[i])))
            continue;
        check_product(dtypes[i], PLAIT_SHAPE(COLUMNS));
        check_product(dtypes[i], PLAIT_SHAPE(COLUMNS, 5));
        check_product(dtypes[i], PLAIT_SHAPE(COLUMNS, 300));
    }
    plait_tensor z = plait_mul(VECTOR(PLAIT_F32, 1, 2), plait_complex(1, 2));
    CHECK_VALUES(
        plait_real(plait_csr_matmul(VECTOR(PLAIT_I32, 0, 2), VECTOR(PLAIT_I32, 1, 1), z, z)), -18);
}

static void one_long_row_takes_little_memory(void) {
    enum { LENGTH = 100000, WIDTH = 64 };
    CHECK_OK(plait_device_trim(target.device));
    const uint64_t before = target_stats().bytes_in_use;
    CHECK_VALUES(plait_csr_matmul(VECTOR(PLAIT_I32, 0, LENGTH), ONES(PLAIT_I32, LENGTH),
                                  ONES(PLAIT_F32, LENGTH), ONES(PLAIT_F32, 2, WIDTH)),
                 LENGTH);
    CHECK_RANGE(target_stats().peak_bytes_in_use - before, 0, 40 * LENGTH);
}

static plait_tensor with_pattern(plait_tensor starts, plait_tensor columns) {
    return plait_csr_matmul(starts, columns, ONES(PLAIT_F32, 2), ONES(PLAIT_F32, 3));
}

static void bad_and_empty_matrices(void) {
    plait_tensor starts = VECTOR(PLAIT_I32, 0, 1, 2);
    plait_tensor columns = VECTOR(PLAIT_I32, 2, 0);
    CHECK_VALUES(with_pattern(starts, columns), 1, 1);
    CHECK_READ(with_pattern(starts, VECTOR(PLAIT_I32, 3, 0)), PLAIT_ERROR_INDEX);
    CHECK_READ(with_pattern(starts, VECTOR(PLAIT_I32, -1, 0)), PLAIT_ERROR_INDEX);
    CHECK_READ(with_pattern(VECTOR(PLAIT_I32, 0, 1, 3), columns), PLAIT_ERROR_INDEX);
    CHECK_READ(with_pattern(VECTOR(PLAIT_I32, 0, 2, 1), columns), PLAIT_ERROR_INDEX);
    CHECK_ERROR(with_pattern(starts, starts), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(with_pattern(ONES(PLAIT_F32, 2), columns), PLAIT_ERROR_DTYPE);
    CHECK_TENSOR(with_pattern(VECTOR(PLAIT_I32, 0), columns), PLAIT_F32, PLAIT_SHAPE(0), 0);
    CHECK_VALUES(plait_csr_matmul(ZEROS(PLAIT_I32, 3), ONES(PLAIT_I32, 0), ONES(PLAIT_F32, 0),
                                  ONES(PLAIT_F32, 3)),
                 0, 0);
    CHECK_READ(plait_csr_matmul(starts, ONES(PLAIT_I32, 0), ONES(PLAIT_F32, 0), ONES(PLAIT_F32, 3)),
               PLAIT_ERROR_INDEX);
}

FUNCTION(product, plait_csr_matmul(VECTOR(PLAIT_I32, 1, 4, 4, 5),
                                   VECTOR(PLAIT_I32, 1, 2, 0, 2, 0, 1), part_of(x[0], 0, 6),
                                   plait_reshape(part_of(x[0], 6, 14), PLAIT_SHAPE(4, 2))))

static void gradients_and_programs(void) {
    if (case_sample(2, "derivatives")) check_derivatives(product, NULL, PLAIT_SHAPE(14));
    if (case_sample(2, "compiled")) check_compiled(product, NULL, PLAIT_SHAPE(14));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(products), TEST(one_long_row_takes_little_memory),
                                 TEST(bad_and_empty_matrices), TEST(gradients_and_programs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
