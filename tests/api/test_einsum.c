/* Einstein summation, the other products, and norms. */
#include "support/harness.h"

#define EINSUM(subscripts, ...)                                                                    \
    plait_einsum(subscripts, (plait_tensor[]){__VA_ARGS__},                                        \
                 sizeof((plait_tensor[]){__VA_ARGS__}) / sizeof(plait_tensor))
#define MATRIX(rows, columns, ...) TENSOR(PLAIT_F32, PLAIT_SHAPE(rows, columns), __VA_ARGS__)

enum { MOST_OPERANDS = 4, LETTERS = 6 };

/* `spelt` says the same with only the letters a to f, and an explicit result. */
typedef struct {
    const char *subscripts;
    const char *spelt;
    plait_shape shapes[MOST_OPERANDS];
} Sum;

/* The row-major position that the letters' values pick, and the end of the term. */
static int64_t position_of(const char **term, plait_shape shape, const int64_t *values) {
    int64_t position = 0;
    for (int axis = 0; axis < shape.rank; axis++, (*term)++)
        position = position * shape.dims[axis] + (shape.dims[axis] > 1 ? values[**term - 'a'] : 0);
    return position;
}

static Array *by_nested_loops(const char *spelt, Array *const *operands, size_t count) {
    int64_t sizes[LETTERS] = {1, 1, 1, 1, 1, 1};
    const char *at = spelt;
    for (size_t i = 0; i < count; i++, at++) {
        for (int axis = 0; axis < operands[i]->shape.rank; axis++, at++) {
            if (operands[i]->shape.dims[axis] != 1)
                sizes[*at - 'a'] = operands[i]->shape.dims[axis];
        }
    }
    plait_shape shape = {0};
    for (at++; *at; at++) shape.dims[shape.rank++] = sizes[*at - 'a'];
    Array *result = array_new(PLAIT_F64, shape);
    for (int64_t turn = 0; turn < shape_size(plait_shape_from(sizes, LETTERS)); turn++) {
        int64_t values[LETTERS];
        for (int64_t i = 0, rest = turn; i < LETTERS; rest /= sizes[i++])
            values[i] = rest % sizes[i];
        double product = 1;
        at = spelt;
        for (size_t i = 0; i < count; i++, at++)
            product *= array_number(operands[i], position_of(&at, operands[i]->shape, values));
        at++;
        result->at[position_of(&at, shape, values)].real += product;
    }
    return array_convert(result, operands[0]->dtype);
}

static void check_sum(const Sum *sum, plait_dtype dtype) {
    Array *arrays[MOST_OPERANDS];
    plait_tensor operands[MOST_OPERANDS];
    size_t count = 1;
    for (const char *at = sum->spelt; *at; at++) count += *at == ',';
    for (size_t i = 0; i < count; i++) {
        arrays[i] = array_random(dtype, sum->shapes[i], VALUES_SMALL);
        operands[i] = array_upload(arrays[i], target.device);
    }
    check_tensor("einsum", plait_einsum(sum->subscripts, operands, count),
                 by_nested_loops(sum->spelt, arrays, count));
}

static void against_nested_loops(void) {
    static const Sum sums[] = {
        {"", "->", {{0}}},
        {"ji", "ba->ab", {DIMS(2, 3)}},
        {"aB", "ab->ba", {DIMS(2, 3)}},
        {"ii", "aa->", {DIMS(3, 3)}},
        {"iji->ji", "aba->ba", {DIMS(3, 2, 3)}},
        {"iii->i", "aaa->a", {DIMS(3, 3, 3)}},
        {"i...i", "abca->bc", {DIMS(2, 3, 4, 2)}},
        {"i,j", "a,b->ab", {DIMS(3), DIMS(4)}},
        {"i,i", "a,a->", {DIMS(30), DIMS(30)}},
        {",ij", ",ab->ab", {{0}, DIMS(2, 3)}},
        {" i j , j k -> k i ", "ab,bc->ca", {DIMS(9, 5), DIMS(5, 11)}},
        {"ij,jk", "ab,bc->ac", {DIMS(2, 1), DIMS(3, 4)}},
        {"ij,ij->i", "ab,ab->a", {DIMS(1, 3), DIMS(4, 3)}},
        {"...ij,...jk", "abcd,bde->abce", {DIMS(2, 1, 3, 4), DIMS(5, 4, 2)}},
        {"i...,i...->...i", "abc,ac->bca", {DIMS(2, 3, 4), DIMS(2, 4)}},
        {"bhqd,bkhd->bqhk", "abcd,aebd->acbe", {DIMS(2, 3, 9, 4), DIMS(2, 8, 3, 4)}},
        {"ijk,kjl", "abc,cbd->ad", {DIMS(2, 3, 4), DIMS(4, 3, 5)}},
        {"i,i,i->", "a,a,a->", {DIMS(5), DIMS(5), DIMS(5)}},
        {"ab,cd,bc,d", "ab,cd,bc,d->a", {DIMS(2, 3), DIMS(2, 3), DIMS(3, 2), DIMS(3)}},
        {"ij,jk", "ab,bc->ac", {DIMS(2, 0), DIMS(0, 3)}},
        {"ij,jk", "ab,bc->ac", {DIMS(2, 0), DIMS(1, 3)}},
        {"ij,jk", "ab,bc->ac", {DIMS(0, 2), DIMS(2, 3)}},
    };
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_I32, PLAIT_F16, PLAIT_BOOL};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        for (size_t j = 0; j < COUNT_OF(dtypes); j++) {
            if (case_sample(j ? 8 : 2, "\"%s\" %s %s", sums[i].subscripts,
                            shape_text(sums[i].shapes[0]), plait_dtype_name(dtypes[j])))
                check_sum(&sums[i], dtypes[j]);
        }
    }
}

/* Taken in the order given, these would make 2^40 products. */
static void a_chain_makes_no_outer_product(void) {
    plait_tensor v = ONES(PLAIT_F32, 1 << 20);
    CHECK_VALUES(EINSUM("i,j,i,j->", v, v, v, v), 0x1p40);
    plait_tensor tall = ONES(PLAIT_F32, 1 << 20, 2);
    CHECK_VALUES(plait_max(EINSUM("ia,ja,j->i", tall, tall, v), PLAIT_ALL_AXES), 0x1p21);
}

static void faults_are_pointed_at(void) {
    static const struct {
        const char *subscripts;
        plait_status status;
        const char *message;
    } faults[] = {
        {"ij,j1", PLAIT_ERROR_ARGUMENT, "offset 4 of the subscripts: \"ij,j\" here \"1\""},
        {"ij,jk-ik", PLAIT_ERROR_ARGUMENT, "offset 5"},
        {"ij,jk->i,k", PLAIT_ERROR_ARGUMENT, "offset 8"},
        {"i..,jk", PLAIT_ERROR_ARGUMENT, "a dot"},
        {"...i...,jk", PLAIT_ERROR_ARGUMENT, "a second"},
        {"ij,jk->ii", PLAIT_ERROR_ARGUMENT, "\"i\" is repeated"},
        {"ij,jk->z", PLAIT_ERROR_ARGUMENT, "\"z\" is in no operand"},
        {"ij", PLAIT_ERROR_ARGUMENT, "terms for only 1"},
        {"ij,jk,k", PLAIT_ERROR_ARGUMENT, "more terms"},
        {"ij,j\xc3\xa9", PLAIT_ERROR_ARGUMENT, "ASCII"},
        {"ij,j", PLAIT_ERROR_SHAPE, "operand 1 has shape (3, 4)"},
        {"ij,ik", PLAIT_ERROR_SHAPE, "\"i\" has size 3 in operand 1, but 2 in operand 0"},
        {"ii,jk", PLAIT_ERROR_SHAPE, "\"i\" has size 3 in operand 0"},
        {"...,...", PLAIT_ERROR_SHAPE, "\"...\" has size"},
        {"...j,jk->k", PLAIT_ERROR_SHAPE, "the result needs"},
        {"abcdefghijklmnopqrstuvwxyzABCDEFGHIJ,jk", PLAIT_ERROR_UNSUPPORTED, "labels"},
        {NULL, PLAIT_ERROR_ARGUMENT, "NULL"},
    };
    plait_tensor a = ONES(PLAIT_F32, 2, 3);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        CHECK_ERROR(EINSUM(faults[i].subscripts, a, ONES(PLAIT_F32, 3, 4)), faults[i].status);
        CHECK_MESSAGE(faults[i].message);
    }
    char spaces[5000] = "";
    memset(spaces, ' ', sizeof spaces - 1);
    CHECK_ERROR(EINSUM(spaces, a), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_einsum("", (plait_tensor[65]){a}, 65), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_einsum("", NULL, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(EINSUM("ij,j", a, NO_TENSOR), PLAIT_ERROR_HANDLE);
}

static void other_products(void) {
    plait_tensor a = MATRIX(2, 3, 1, 2, 3, 4, 5, 6);
    plait_tensor v = VECTOR(PLAIT_F32, 1, 0, -1);
    CHECK_VALUES(plait_tensordot(a, a, PLAIT_AXES(-1), PLAIT_AXES(1)), 14, 32, 32, 77);
    CHECK_VALUES(plait_tensordot(a, plait_matrix_transpose(a), PLAIT_ALL_AXES, PLAIT_AXES(1, 0)),
                 91);
    CHECK_ERROR(plait_tensordot(a, a, PLAIT_AXES(0), PLAIT_AXES(1)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_tensordot(a, a, PLAIT_AXES(0), PLAIT_AXES(0, 1)), PLAIT_ERROR_SHAPE);
    CHECK_VALUES(plait_vecdot(a, v, -1), -2, -2);
    CHECK_VALUES(plait_vecdot(a, a, 0), 17, 29, 45);
    CHECK_VALUES(plait_imag(plait_vecdot(plait_mul(v, plait_complex(0, 1)), v, 0)), -2);
    CHECK_VALUES(plait_vecdot(VECTOR(PLAIT_F16, 300, 300), VECTOR(PLAIT_F16, 300, -299), 0), 300);
    CHECK_ERROR(plait_vecdot(a, v, 0), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_vecdot(a, ONES(PLAIT_F32, 1), -1), PLAIT_ERROR_SHAPE);
    CHECK_VALUES(plait_outer(VECTOR(PLAIT_I32, 1, 2), v), 1, 0, -1, 2, 0, -2);
    CHECK_ERROR(plait_outer(a, v), PLAIT_ERROR_SHAPE);
    CHECK_VALUES(plait_cross(a, v, -1), -2, 4, -2, -5, 10, -5);
    CHECK_ERROR(plait_cross(a, a, 0), PLAIT_ERROR_SHAPE);
    CHECK_VALUES(plait_trace(a, 1), 8);
    CHECK_VALUES(plait_trace(a, INT64_MIN), 0);
    CHECK_VALUES(plait_trace(TENSOR(PLAIT_I8, PLAIT_SHAPE(2, 2), 100, 0, 0, 100), 0), 200);

    plait_tensor fibonacci = TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 2), 1, 1, 1, 0);
    CHECK_VALUES(plait_matrix_power(fibonacci, 0), 1, 0, 0, 1);
    CHECK_VALUES(plait_matrix_power(fibonacci, 22), 28657, 17711, 17711, 10946);
    CHECK_ERROR(plait_matrix_power(a, 2), PLAIT_ERROR_SHAPE);
}

static plait_tensor norm(plait_tensor x, double order) {
    return plait_vector_norm(x, PLAIT_AXES(-1), order);
}

static void norms(void) {
    plait_tensor x = MATRIX(5, 2, 3, -4, 0, 0, 0, 2, INFINITY, 1, NAN, 1);
    CHECK_NEAR(norm(x, 2), 1e-6, 5, 0, 2, INFINITY, NAN);
    CHECK_VALUES(norm(x, 1), 7, 0, 2, INFINITY, NAN);
    CHECK_VALUES(norm(x, 0), 2, 0, 1, 2, 2);
    CHECK_VALUES(norm(x, INFINITY), 4, 0, 2, INFINITY, NAN);
    CHECK_VALUES(norm(x, -INFINITY), 3, 0, 0, 1, NAN);
    CHECK_NEAR(norm(x, 3), 1e-5, cbrt(91), 0, 2, INFINITY, NAN);
    CHECK_NEAR(norm(x, -2), 1e-5, 2.4, 0, 0, 1, NAN);
    CHECK_NEAR(norm(x, 0.5), 1e-5, pow(sqrt(3) + 2, 2), 0, 2, INFINITY, NAN);
    CHECK_ERROR(norm(x, NAN), PLAIT_ERROR_ARGUMENT);
    CHECK_NEAR(norm(plait_complex_of(VECTOR(PLAIT_F32, 1, 2), VECTOR(PLAIT_F32, 2, 4)), 2), 1e-6,
               5);
    CHECK_VALUES(norm(VECTOR(PLAIT_F16, 300, 400), 2), 500);
    CHECK_VALUES(norm(ZEROS(PLAIT_F32, 2, 0), 2), 0, 0);
    CHECK_VALUES(norm(ZEROS(PLAIT_F32, 0), INFINITY), 0);
    CHECK_ERROR(norm(ZEROS(PLAIT_F32, 0), -INFINITY), PLAIT_ERROR_SHAPE);
    CHECK_NEAR(plait_vector_norm(plait_float(-2), PLAIT_ALL_AXES, 2), 0, 2);

    plait_tensor a = MATRIX(2, 2, 1, -2, -2, 4);
    CHECK_NEAR(plait_matrix_norm(a, PLAIT_NORM_FROBENIUS), 1e-6, 5);
    a = MATRIX(2, 2, 1, -2, -3, 5);
    CHECK_VALUES(plait_matrix_norm(a, PLAIT_NORM_MAX_COLUMN_SUM), 7);
    CHECK_VALUES(plait_matrix_norm(a, PLAIT_NORM_MIN_COLUMN_SUM), 4);
    CHECK_VALUES(plait_matrix_norm(a, PLAIT_NORM_MAX_ROW_SUM), 8);
    CHECK_VALUES(plait_matrix_norm(a, PLAIT_NORM_MIN_ROW_SUM), 3);
    CHECK_ERROR(plait_matrix_norm(a, (plait_matrix_norm_kind)8), PLAIT_ERROR_ARGUMENT);
}

FUNCTION(length, sum_of(norm(x[0], 2)))
FUNCTION(slope_of_length, gradient_of(length, NULL, x[0]))
FUNCTION(root_norm, norm(x[0], 0.5))
FUNCTION(gram, EINSUM("ij,kj", x[0], x[0]))

static void norms_keep_their_range(void) {
    plait_tensor sizes = MATRIX(5, 1, 0x1p120, 0x1p33, 1, 0x1p-33, 0x1p-120);
    plait_tensor x = plait_mul(sizes, VECTOR(PLAIT_F32, 3, -4));
    plait_tensor units = plait_squeeze(sizes, PLAIT_AXES(1));
    CHECK_NEAR(plait_div(norm(x, 2), units), 1e-6, 5);
    CHECK_NEAR(plait_div(norm(x, 3), units), 1e-5, cbrt(91));
    CHECK_NEAR(plait_div(norm(x, -2), units), 1e-5, 2.4);
    CHECK_NEAR(plait_mul(gradient_of(length, NULL, x), VECTOR(PLAIT_F32, 4, -3)), 1e-6, 2.4);
    CHECK_VALUES(gradient_of(length, NULL, ZEROS(PLAIT_F32, 2)), 0);
    CHECK_NEAR(gradient_of(root_norm, NULL, VECTOR(PLAIT_F32, 0, 4)), 1e-6, 0, 1);
    if (target_has(PLAIT_F64)) {
        CHECK_VALUES(
            norm(TENSOR(PLAIT_F64, PLAIT_SHAPE(2, 2), 0x3p1000, 0x4p1000, 0x3p-1000, 0x4p-1000), 2),
            0x5p1000, 0x5p-1000);
    }
}

static void inside_programs(void) {
    plait_program programs[] = {plait_compile(gram, NULL, 1, 0, 1),
                                plait_compile(slope_of_length, NULL, 1, 0, 1)};
    for (int size = 1; size <= 2; size++) {
        plait_tensor x = MATRIX(1, 2, 3 * size, 4 * size);
        CHECK_VALUES(run_on(programs[0], x), 25 * size * size);
        CHECK_NEAR(run_on(programs[1], x), 1e-6, 0.6, 0.8);
    }
    for (size_t i = 0; i < COUNT_OF(programs); i++) CHECK_OK(plait_program_release(programs[i]));
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(against_nested_loops),
        TEST(a_chain_makes_no_outer_product),
        TEST(faults_are_pointed_at),
        TEST(other_products),
        TEST(norms),
        TEST(norms_keep_their_range),
        TEST(inside_programs),
    };
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
