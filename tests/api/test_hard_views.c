/* An operation on a view gives what it gives on a copy of that view, on both sides of each size at
 * which the choice of kernel changes. Small whole numbers make every order of summing exact. */
#include "support/inputs.h"

#define ROWS PLAIT_AXES(1)
#define COLUMNS PLAIT_AXES(0)

typedef struct Operation {
    const char *name;
    plait_function apply;
} Operation;

FUNCTION(square, plait_mul(x[0], x[0]))
FUNCTION(total, sum_of(x[0]))
FUNCTION(row_sums, plait_sum(x[0], ROWS))
FUNCTION(column_sums, plait_sum(x[0], COLUMNS))
FUNCTION(row_argmax, plait_argmax(x[0], ROWS))
FUNCTION(below_row_max, plait_less(x[0], plait_expand_dims(plait_max(x[0], ROWS), 1)))
FUNCTION(running_rows, plait_cumulative_sum(x[0], 1, false))
FUNCTION(running_columns, plait_cumulative_max(x[0], 0))
FUNCTION(sorted_rows, plait_sort(x[0], 1, false))
FUNCTION(turned, plait_copy(plait_matrix_transpose(x[0])))
FUNCTION(flattened, plait_reshape(x[0], PLAIT_SHAPE(-1)))
FUNCTION(gram, plait_matmul(x[0], plait_matrix_transpose(x[0])))
FUNCTION(picked, plait_take(x[0], VECTOR(PLAIT_I32, -1, 0, 1), 1))
FUNCTION(added_to,
         plait_scatter_add(x[0], TENSOR(PLAIT_I32, PLAIT_SHAPE(1, 3), -1, 0, 0), plait_int(1), 1))
FUNCTION(updated, with_part(x[0], 1, 2, part_of(x[0], 0, 1)))
FUNCTION(joined, plait_concat((plait_tensor[]){x[0], x[0]}, 2, 1))

static const Operation OPERATIONS[] = {
    TEST(square),      TEST(total),         TEST(row_sums),     TEST(column_sums),
    TEST(row_argmax),  TEST(below_row_max), TEST(running_rows), TEST(running_columns),
    TEST(sorted_rows), TEST(turned),        TEST(flattened),    TEST(gram),
    TEST(picked),      TEST(added_to),      TEST(updated),      TEST(joined)};

typedef enum View {
    LATER_ROWS,
    INNER_COLUMNS,
    STEPPED,
    REVERSED,
    TRANSPOSED,
    BROADCAST,
    VIEW_COUNT
} View;

static const char *const VIEW_NAMES[] = {"later rows", "inner columns", "stepped",
                                         "reversed",   "transposed",    "broadcast"};

static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_U8, PLAIT_F16, PLAIT_I64};

static plait_tensor base(plait_dtype dtype, int64_t rows, int64_t columns) {
    return given(
        array_upload(array_random(dtype, PLAIT_SHAPE(rows, columns), VALUES_SMALL), target.device));
}

static plait_tensor view_of(View view, plait_dtype dtype, int64_t rows, int64_t columns) {
    switch (view) {
    case LATER_ROWS: return part_of(base(dtype, rows + 3, columns), 3, PLAIT_OPEN);
    case INNER_COLUMNS: return plait_slice_axis(base(dtype, rows, columns + 4), 1, 1, -3, 1);
    case STEPPED: return plait_slice_axis(base(dtype, rows, 2 * columns), 1, 1, PLAIT_OPEN, 2);
    case REVERSED: return plait_flip(base(dtype, rows, columns), PLAIT_ALL_AXES);
    case TRANSPOSED: return plait_matrix_transpose(base(dtype, columns, rows));
    default: return plait_broadcast_to(base(dtype, 1, columns), PLAIT_SHAPE(rows, columns));
    }
}

static void check_view(const Operation *operation, View view, plait_dtype dtype, int64_t rows,
                       int64_t length) {
    plait_tensor x = view_of(view, dtype, rows, length), results[2];
    operation->apply(NULL, &x, &results[0]);
    const Array *got = array_download(results[0]);
    plait_tensor copy = evaluated(x);
    operation->apply(NULL, &copy, &results[1]);
    CHECK_OK(got->status);
    check_array("view against copy", got, array_download(results[1]));
}

static void views_act_as_their_copies(void) {
    static const int64_t lengths[] = {3,   4,    32,   33,   128,  129,   256,
                                      257, 1024, 1025, 4096, 4097, 16384, 16385};
    const bool is_software = target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU;
    cases_thin(is_software ? 30 : 20);
    for (size_t i = 0; i < COUNT_OF(OPERATIONS) * VIEW_COUNT * COUNT_OF(lengths) * 2; i++) {
        const size_t form = i / 2;
        const Operation *operation = &OPERATIONS[form % COUNT_OF(OPERATIONS)];
        const View view = (View)(form / COUNT_OF(OPERATIONS) % VIEW_COUNT);
        const size_t size = form / COUNT_OF(OPERATIONS) / VIEW_COUNT;
        const plait_dtype dtype = DTYPES[(form + view + size / 2) % COUNT_OF(DTYPES)];
        inputs_are_lazy = i % 2;
        if (case_sample(10, "%s of %s %s, %lld long, %s", operation->name, VIEW_NAMES[view],
                        plait_dtype_name(dtype), (long long)lengths[size],
                        inputs_are_lazy ? "lazy" : "evaluated"))
            check_view(operation, view, dtype, lengths[size] > 300 ? 2 : 20, lengths[size]);
    }
}

/* Past the size at which the CPU starts a second thread, and a GPU fits its kernels to the work. */
static void large_views_act_as_their_copies(void) {
    const bool is_real_gpu = !target_is_cpu() && target.info.kind != PLAIT_DEVICE_SOFTWARE_GPU;
    if (target.variant != VARIANT_PLAIN && !target.full) skip();
    cases_thin(target.variant == VARIANT_PLAIN ? 4 : 12);
    for (size_t i = 0; i < COUNT_OF(OPERATIONS) * VIEW_COUNT; i++) {
        const Operation *operation = &OPERATIONS[i / VIEW_COUNT];
        const View view = (View)(i % VIEW_COUNT);
        const plait_dtype dtype = DTYPES[(i + i / VIEW_COUNT) % COUNT_OF(DTYPES)];
        inputs_are_lazy = (i + i / VIEW_COUNT) / COUNT_OF(DTYPES) % 2;
        /* The Gram matrix of so many rows would take gigabytes. */
        if (operation->apply != gram &&
            case_sample(8, "%s of large %s %s, %s", operation->name, VIEW_NAMES[view],
                        plait_dtype_name(dtype), inputs_are_lazy ? "lazy" : "evaluated"))
            check_view(operation, view, dtype, is_real_gpu ? 32769 : 1025, 129);
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(views_act_as_their_copies),
                                 TEST(large_views_act_as_their_copies)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
