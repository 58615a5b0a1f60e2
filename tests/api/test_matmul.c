/* The matrix product in each layout and size class, with and without vendor libraries. */
#include "support/harness.h"
#include "support/operations.h"

typedef struct Product {
    plait_shape left, right;
} Product;

static Twin matrix(plait_dtype dtype, plait_shape shape, bool transposed, Values values) {
    const Array *array = array_random(dtype, shape, values);
    if (!transposed || shape.rank < 2) return twin_of(array, LAYOUT_DENSE);
    plait_tensor stored = array_upload(HOST(TRANSPOSE, array), target.device);
    return (Twin){plait_matrix_transpose(stored), array};
}

/* Bits 0 and 1 of `transposes` say which operands are stored transposed. */
static void check_product(Product product, plait_dtype dtype, int transposes, int odds) {
    if (!target_has(dtype) || !case_sample(odds, "%s %s%s @ %s%s", plait_dtype_name(dtype),
                                           shape_text(product.left), transposes & 1 ? "T" : "",
                                           shape_text(product.right), transposes & 2 ? "T" : ""))
        return;
    /* Rounding would hide a lost term of a long sum, unless the sum is exact. */
    Values values =
        product.left.dims[product.left.rank - 1] > 1000 ? VALUES_SMALL : VALUES_ORDINARY;
    Twin left = matrix(dtype, product.left, transposes & 1, values);
    CHECK_TWIN(TWIN(MATMUL, left, matrix(dtype, product.right, transposes & 2, values)));
}

static void shapes_and_transposes(void) {
    static const Product products[] = {
        {DIMS(1, 1), DIMS(1, 1)},
        {DIMS(4, 4), DIMS(4, 4)},
        {DIMS(31, 33), DIMS(33, 17)},
        {DIMS(64, 32), DIMS(32, 64)},
        {DIMS(127, 65), DIMS(65, 129)},
        {DIMS(128, 64), DIMS(64, 256)},
        {DIMS(257, 9), DIMS(9, 255)},
        {DIMS(128, 256), DIMS(256, 10)},
        {DIMS(1, 257), DIMS(257, 1025)},
        {DIMS(1025, 128), DIMS(128, 1)},
        {DIMS(3, 100), DIMS(100, 1024)},
        {DIMS(300, 1), DIMS(1, 200)},
        {DIMS(5, 16385), DIMS(16385, 3)},
        {DIMS(32, 4096), DIMS(4096, 16)},
        {DIMS(70001), DIMS(70001)},
        {DIMS(129), DIMS(3, 129, 33)},
        {DIMS(3, 33, 129), DIMS(129)},
        {DIMS(3, 33, 20), DIMS(3, 20, 65)},
        {DIMS(4, 32, 32), DIMS(32, 64)},
        {DIMS(40, 24), DIMS(5, 24, 36)},
        {DIMS(2, 1, 17, 8), DIMS(3, 8, 20)},
        {DIMS(1025, 3, 3), DIMS(1025, 3, 3)},
        {DIMS(132, 72), DIMS(72, 16)},
        {DIMS(65, 33), DIMS(33, 17)},
        {DIMS(200, 40), DIMS(40, 32)},
        {DIMS(16, 68), DIMS(68, 132)},
        {DIMS(17, 35), DIMS(35, 65)},
        {DIMS(32, 20), DIMS(20, 130)},
        {DIMS(80, 1024), DIMS(1024, 80)},
        {DIMS(2049, 9, 12), DIMS(2049, 12, 10)},
        {DIMS(16385, 20), DIMS(20, 5)},
        {DIMS(5, 20), DIMS(20, 16388)},
    };
    for (size_t i = 0; i < COUNT_OF(products); i++)
        for (int transposes = 0; transposes < 4; transposes++)
            check_product(products[i], PLAIT_F32, transposes, 6);
}

static void other_dtypes(void) {
    static const Product products[] = {{DIMS(64, 48), DIMS(48, 128)},
                                       {DIMS(2, 33, 67), DIMS(67, 35)},
                                       {DIMS(3, 5000), DIMS(5000, 2)}};
    cases_thin(2);
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        FOR_EACH_DTYPE(dtype) {
            check_product(products[i], dtype, (int)((i + dtype) % 4), 6);
        }
    }
}

/* Both sizes of tile on tensor cores, loads of 8, 4 and 1, and a split depth. */
static void sixteen_bit_factors(void) {
    static const Product products[] = {
        {DIMS(16, 8), DIMS(8, 16)},          {DIMS(72, 104), DIMS(104, 136)},
        {DIMS(68, 36), DIMS(36, 76)},        {DIMS(3, 33, 67), DIMS(3, 67, 35)},
        {DIMS(17, 1), DIMS(1, 31)},          {DIMS(24, 2056), DIMS(2056, 40)},
        {DIMS(2, 19, 1111), DIMS(1111, 18)}, {DIMS(1160, 24), DIMS(24, 80)},
        {DIMS(130, 66, 37), DIMS(37, 71)},   {DIMS(130, 72, 40), DIMS(130, 40, 72)},
    };
    if (target.variant != VARIANT_PLAIN) skip();
    const int odds = target.info.kind == PLAIT_DEVICE_DISCRETE_GPU ? 3 : 24;
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        for (int transposes = 0; transposes < 4; transposes++) {
            check_product(products[i], PLAIT_F16, transposes, odds);
            check_product(products[i], PLAIT_BF16, transposes, odds);
        }
    }
}

static void operands_in_every_layout(void) {
    cases_thin(2);
    for (int i = 0; i < LAYOUT_COUNT * LAYOUT_COUNT; i++) {
        Layout left = i / LAYOUT_COUNT, right = i % LAYOUT_COUNT;
        if (!case_sample(8, "%s @ %s", layout_names[left], layout_names[right])) continue;
        Twin a = twin_of(array_random(PLAIT_F32, PLAIT_SHAPE(2, 68, 40), VALUES_ORDINARY), left);
        Twin b = twin_of(array_random(PLAIT_F32, PLAIT_SHAPE(40, 72), VALUES_ORDINARY), right);
        CHECK_TWIN(TWIN(MATMUL, a, b));
    }
}

static void work_before_and_after(void) {
    static const Product products[] = {{DIMS(128, 96), DIMS(96, 64)},
                                       {DIMS(37, 50), DIMS(50, 10)},
                                       {DIMS(2, 2000), DIMS(2000, 6)},
                                       {DIMS(3, 20, 16), DIMS(3, 16, 44)}};
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        plait_shape left = products[i].left, right = products[i].right;
        if (!case_sample(4, "around %s @ %s", shape_text(left), shape_text(right))) continue;
        Twin a = matrix(PLAIT_F32, left, false, VALUES_SMALL);
        Twin b = matrix(PLAIT_F32, right, i % 2, VALUES_SMALL);
        Twin bias =
            twin_random(PLAIT_F32, PLAIT_SHAPE(right.dims[right.rank - 1]), VALUES_ORDINARY);
        check_twin("bias and relu", TWIN(RELU, TWIN(ADD, TWIN(MATMUL, a, b), bias)));
        check_twin("transposed", TWIN(NEG, TWIN(TRANSPOSE, TWIN(MATMUL, a, b))));

        Twin bytes = twin_random(PLAIT_U8, left, VALUES_ORDINARY);
        Twin scaled = TWIN(MATMUL, TWIN(MUL, bytes, twin_float(1.0 / 4096)), b);
        check_twin("scaled bytes to f16",
                   TWIN_CALL(CALL(ASTYPE, .dtype = PLAIT_F16), TWIN(TANH, scaled)));

        Twin product = TWIN(MATMUL, a, b), positive = TWIN(GREATER, product, bias);
        CHECK_OK(plait_eval_all((plait_tensor[]){product.tensor, positive.tensor}, 2));
        check_twin("first of two outputs", product);
        check_twin("second of two outputs", positive);
    }
}

/* Rows and columns at these steps fall on every position within a tile, and on the last. */
static Twin some_rows(Twin x, int axis) {
    return twin_slice(x, axis, OPEN, OPEN, axis == -2 ? -13 : -7);
}

static void check_large_product(Product product, plait_dtype dtype, int transposes) {
    if (!target_has(dtype) ||
        !case_sample(dtype == PLAIT_F32 && transposes == 0 ? 1 : 3, "large %s %s @ %s, layout %d",
                     plait_dtype_name(dtype), shape_text(product.left), shape_text(product.right),
                     transposes))
        return;
    Twin a = matrix(dtype, product.left, transposes & 1, VALUES_ORDINARY);
    Twin b = matrix(dtype, product.right, transposes & 2, VALUES_ORDINARY);
    Twin bias = twin_random(dtype, PLAIT_SHAPE(product.right.dims[product.right.rank - 1]),
                            VALUES_ORDINARY);
    plait_tensor result = plait_matmul(a.tensor, b.tensor);
    const Array *expected = HOST(MATMUL, some_rows(a, -2).array, some_rows(b, -1).array);
    if (transposes % 2) {
        result = plait_relu(plait_add(result, bias.tensor));
        expected = HOST(RELU, HOST(ADD, expected, some_rows(bias, -1).array));
    }
    Twin whole = {result, array_download(result)};
    check_array("sample", some_rows(some_rows(whole, -2), -1).array, expected);
}

static void large_enough_for_vendor_libraries(void) {
    static const Product aligned = {DIMS(768, 512), DIMS(512, 1024)};
    static const Product ragged = {DIMS(701, 603), DIMS(603, 655)};
    static const Product batched = {DIMS(3, 520, 384), DIMS(3, 384, 456)};
    static const Product shared = {DIMS(520, 384), DIMS(3, 384, 456)};
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU) skip();
    for (int transposes = 0; transposes < 4; transposes++)
        check_large_product(transposes < 2 ? aligned : ragged, PLAIT_F32, transposes);
    check_large_product(batched, PLAIT_F32, 2);
    check_large_product(shared, PLAIT_F32, 1);
    check_large_product(aligned, PLAIT_F16, 2);
    check_large_product(aligned, PLAIT_BF16, 1);
    check_large_product(ragged, PLAIT_F64, 0);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(shapes_and_transposes), TEST(other_dtypes),
        TEST(sixteen_bit_factors),   TEST(operands_in_every_layout),
        TEST(work_before_and_after), TEST(large_enough_for_vendor_libraries)};
    return run_on_devices(argc, argv, VARIANTS_USUAL | VARIANT_NO_VENDOR, tests, COUNT_OF(tests));
}
