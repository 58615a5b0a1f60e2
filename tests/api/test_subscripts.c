/* x[...] and its updates. The expected values are NumPy's. */
#include "support/derivatives.h"
#include "support/literal.h"

#define SLICE(...)                                                                                 \
    {                                                                                              \
        .kind = PLAIT_SUBSCRIPT_RANGE, .range = { __VA_ARGS__ }                                    \
    }
#define ALL SLICE(0, PLAIT_OPEN, 1)
#define BACKWARDS SLICE(PLAIT_OPEN, PLAIT_OPEN, -1)
#define AT(position)                                                                               \
    { .kind = PLAIT_SUBSCRIPT_AT, .range.start = (position) }
#define BY(indices)                                                                                \
    { .kind = PLAIT_SUBSCRIPT_TENSOR, .tensor = (indices) }
#define PICK(...) BY(VECTOR(PLAIT_I64, __VA_ARGS__))
#define MASK(...) BY(VECTOR(PLAIT_BOOL, __VA_ARGS__))
#define NEW                                                                                        \
    { .kind = PLAIT_SUBSCRIPT_NEW_AXIS }
#define REST                                                                                       \
    { .kind = PLAIT_SUBSCRIPT_REST }
#define KEY(...)                                                                                   \
    (plait_subscript[]){__VA_ARGS__},                                                              \
        sizeof((plait_subscript[]){__VA_ARGS__}) / sizeof(plait_subscript)
#define INDEX(x, ...) plait_index(x, KEY(__VA_ARGS__))
#define SET(x, value, ...) plait_index_update(x, KEY(__VA_ARGS__), value)
#define ADD(x, value, ...) plait_index_add(x, KEY(__VA_ARGS__), value)

static void views(void) {
    plait_tensor x = evaluated(COUNTING(PLAIT_I32, 2, 3, 4));
    const uint64_t launches = target_stats().kernel_launches;
    CHECK_TENSOR(INDEX(x, AT(-1), NEW, AT(1)), PLAIT_I32, PLAIT_SHAPE(1, 4), 16, 17, 18, 19);
    CHECK_TENSOR(INDEX(x, AT(1), AT(2), REST, AT(3)), PLAIT_I32, PLAIT_SHAPE(), 23);
    CHECK_EQUAL(target_stats().kernel_launches, launches);
    CHECK_TENSOR(INDEX(x, BACKWARDS, REST, NEW, AT(1)), PLAIT_I32, PLAIT_SHAPE(2, 3, 1), 13, 17, 21,
                 1, 5, 9);
    CHECK_TENSOR(INDEX(x, SLICE(5, 9, 1), AT(0)), PLAIT_I32, PLAIT_SHAPE(0, 4), 0);
    CHECK_VALUES(plait_index(INDEX(x, AT(0), AT(1), AT(1)), NULL, 0), 5);
}

static void integer_indices(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = COUNTING(PLAIT_F16, 2, 3, 4);
    plait_tensor column = TENSOR(PLAIT_U8, PLAIT_SHAPE(2, 1), 2, 0);
    CHECK_TENSOR(INDEX(x, ALL, BY(column), PICK(-1, 1)), PLAIT_F16, PLAIT_SHAPE(2, 2, 2), 11, 9, 3,
                 1, 23, 21, 15, 13);
    CHECK_TENSOR(INDEX(x, PICK(1, 0), BACKWARDS, PICK(0, 3)), PLAIT_F16, PLAIT_SHAPE(2, 3), 20, 16,
                 12, 11, 7, 3);
    CHECK_TENSOR(INDEX(x, AT(1), ALL, PICK(0, 3)), PLAIT_F16, PLAIT_SHAPE(2, 3), 12, 16, 20, 15, 19,
                 23);
    CHECK_TENSOR(INDEX(x, ALL, PICK(0, 1, 2), REST, AT(1)), PLAIT_F16, PLAIT_SHAPE(3, 2), 1, 13, 5,
                 17, 9, 21);
    CHECK_TENSOR(INDEX(x, BY(plait_int(1)), BY(ZEROS(PLAIT_I8, 0))), PLAIT_F16, PLAIT_SHAPE(0, 4),
                 0);
}

static void masks(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = COUNTING(PLAIT_I32, 2, 3, 2);
    plait_tensor plane = TENSOR(PLAIT_BOOL, PLAIT_SHAPE(2, 3), 0, 1, 0, 0, 0, 1);
    CHECK_TENSOR(INDEX(x, BY(plane)), PLAIT_I32, PLAIT_SHAPE(2, 2), 2, 3, 10, 11);
    CHECK_TENSOR(INDEX(x, BY(plane), PICK(1, 0)), PLAIT_I32, PLAIT_SHAPE(2), 3, 10);
    CHECK_TENSOR(INDEX(x, AT(0), BY(plait_bool(true)), AT(1)), PLAIT_I32, PLAIT_SHAPE(1, 2), 2, 3);
    CHECK_TENSOR(INDEX(x, ALL, BY(ZEROS(PLAIT_BOOL, ))), PLAIT_I32, PLAIT_SHAPE(2, 0, 3, 2), 0);
    CHECK_TENSOR(plait_nonzero(plane), PLAIT_I64, PLAIT_SHAPE(2, 2), 0, 1, 1, 2);
    CHECK_TENSOR(plait_nonzero(VECTOR(PLAIT_F32, -0.0, NAN, 0, 2)), PLAIT_I64, PLAIT_SHAPE(1, 2), 1,
                 3);
    CHECK_TENSOR(plait_nonzero(ONES(PLAIT_U8, 3, 0)), PLAIT_I64, PLAIT_SHAPE(2, 0), 0);
}

static void updates(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = evaluated(COUNTING(PLAIT_U8, 2, 3));
    plait_tensor three = VECTOR(PLAIT_I32, 7, 8, 9);
    CHECK_VALUES(SET(x, plait_reshape(three, PLAIT_SHAPE(1, 1, 3)), AT(0), BACKWARDS), 9, 8, 7, 3,
                 4, 5);
    CHECK_VALUES(SET(x, three, PICK(1, 0, -1), PICK(2, 0, 2)), 8, 1, 2, 3, 4, 9);
    CHECK_VALUES(ADD(x, three, PICK(1, 0, -1), PICK(2, 0, 2)), 8, 1, 2, 3, 4, 21);
    CHECK_VALUES(ADD(x, plait_int(4), BY(ONES(PLAIT_I32, )), BY(plait_int(2))), 0, 1, 2, 3, 4, 9);
    CHECK_VALUES(SET(x, three, MASK(0, 1)), 0, 1, 2, 7, 8, 9);
    CHECK_VALUES(SET(x, part_of(three, 0, 2), BACKWARDS, MASK(1, 0, 1)), 7, 1, 8, 7, 4, 8);
    CHECK_VALUES(ADD(x, plait_int(10), AT(1), MASK(1, 0, 1)), 0, 1, 2, 13, 4, 15);
    CHECK_VALUES(SET(x, plait_int(1), BY(plait_bool(false))), 0, 1, 2, 3, 4, 5);
    CHECK_VALUES(SET(ZEROS(PLAIT_BOOL, 3), plait_bool(true), PICK(2, 0, 2)), 1, 0, 1);
    CHECK_VALUES(plait_imag(SET(ZEROS(PLAIT_COMPLEX64, 2), plait_complex(1, 2), PICK(1))), 0, 2);
    CHECK_VALUES(SET(ZEROS(PLAIT_I32, 3), counting(PLAIT_I32, 30000),
                     BY(plait_remainder(counting(PLAIT_I32, 30000), plait_int(3)))),
                 29997, 29998, 29999);
}

static void the_highest_rank(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = COUNTING(PLAIT_I32, 2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 2);
    CHECK_VALUES(INDEX(x, PICK(1, 0), NEW, REST, PICK(0, 1)), 4, 6, 1, 3);
    CHECK_VALUES(SET(x, plait_int(9), PICK(1, 0), NEW, REST, PICK(0, 1)), 0, 9, 2, 9, 9, 5, 9, 7);
    CHECK_ERROR(INDEX(x, NEW), PLAIT_ERROR_SHAPE);
}

static void bad_subscripts(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = COUNTING(PLAIT_F32, 3, 4);
    /* Each of these would land inside the tensor if only the sum were checked. */
    CHECK_READ(INDEX(x, PICK(0), PICK(4)), PLAIT_ERROR_INDEX);
    CHECK_READ(INDEX(x, PICK(2), PICK(-5)), PLAIT_ERROR_INDEX);
    CHECK_READ(SET(x, plait_int(1), PICK(0x1p32), PICK(1)), PLAIT_ERROR_INDEX);
    CHECK_READ(ADD(x, plait_int(1), PICK(3)), PLAIT_ERROR_INDEX);
    CHECK_MESSAGE("size 3");
    CHECK_ERROR(INDEX(x, AT(-4)), PLAIT_ERROR_INDEX);
    CHECK_ERROR(INDEX(x, ALL, ALL, ALL), PLAIT_ERROR_INDEX);
    CHECK_ERROR(INDEX(x, REST, REST), PLAIT_ERROR_INDEX);
    CHECK_ERROR(INDEX(x, MASK(1, 0)), PLAIT_ERROR_INDEX);
    CHECK_ERROR(INDEX(x, PICK(0, 1), PICK(0, 1, 2)), PLAIT_ERROR_INDEX);
    CHECK_ERROR(INDEX(x, BY(ONES(PLAIT_F32, 1))), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(INDEX(x, BY(NO_TENSOR)), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(INDEX(x, SLICE(0, 1, 0)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_index(x, NULL, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(SET(x, ONES(PLAIT_F32, 3), AT(0)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(ADD(ONES(PLAIT_BOOL, 2), plait_bool(true), AT(0)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_nonzero(ONES(PLAIT_F32, )), PLAIT_ERROR_SHAPE);
}

#define NEGATIVES BY(plait_less(x[0], plait_int(0)))
FUNCTION(picked_apart, INDEX(x[0], PICK(1, 0, 1), BACKWARDS, PICK(0, 1, 0)))
FUNCTION(set_twice, SET(x[0], plait_sin(x[0]), PICK(1, 1)))
FUNCTION(set_twice_to_one, SET(x[0], INDEX(x[0], AT(0), AT(0), AT(0)), ALL, PICK(1, 1)))
FUNCTION(added_twice, ADD(x[0], plait_sin(x[0]), REST, PICK(0, 0)))
FUNCTION(filled, SET(x[0], plait_max(x[0], PLAIT_ALL_AXES), NEGATIVES))
FUNCTION(masked, INDEX(x[0], NEGATIVES))

static void gradients_and_programs(void) {
    const plait_function functions[] = {picked_apart, set_twice, set_twice_to_one,
                                        added_twice,  filled,    masked};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!case_sample(12, "function %zu", i)) continue;
        check_derivatives(functions[i], NULL, PLAIT_SHAPE(2, 3, 2));
        if (functions[i] != masked) check_compiled(functions[i], NULL, PLAIT_SHAPE(2, 3, 2));
    }
    plait_program program = plait_compile(masked, NULL, 1, 0, 1);
    CHECK_ERROR(run_on(program, ONES(PLAIT_F32, 2)), PLAIT_ERROR_TRACE);
    CHECK_OK(plait_program_release(program));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(views),
                                 TEST(integer_indices),
                                 TEST(masks),
                                 TEST(updates),
                                 TEST(the_highest_rank),
                                 TEST(bad_subscripts),
                                 TEST(gradients_and_programs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
