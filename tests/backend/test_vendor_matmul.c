/* The products that a GPU back end hands to a vendor's library, queued and replayed. */
#include "core/half.h"
#include "rig.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Matmul matmul;
    uint32_t *values[2]; /* Of a and b. Their low bits give each element. */
    Span spans[3];
} Product;

/* Small integers, whose products sum exactly in f32. */
static float element(const uint32_t *values, int64_t index) {
    return (float)(values[index] % 7) - 3;
}

static void encode(plait_dtype dtype, float value, char *to) {
    double wide = value;
    uint16_t half = dtype == PLAIT_F16 ? f32_to_f16(value) : f32_to_bf16(value);
    if (dtype == PLAIT_F64)
        memcpy(to, &wide, sizeof wide);
    else if (dtype == PLAIT_F32)
        memcpy(to, &value, sizeof value);
    else
        memcpy(to, &half, sizeof half);
}

static int64_t batch_size(const Matmul *matmul) {
    int64_t size = 1;
    for (int axis = 0; axis < matmul->batch_rank; axis++) size *= matmul->batch[axis];
    return size;
}

static int64_t index_of(const Matmul *matmul, const MatrixLayout *layout, int64_t batch,
                        int64_t row, int64_t column) {
    int64_t index = layout->offset + row * layout->row_stride + column * layout->column_stride;
    for (int axis = matmul->batch_rank - 1; axis >= 0; axis--) {
        index += batch % matmul->batch[axis] * layout->batch_strides[axis];
        batch /= matmul->batch[axis];
    }
    return index;
}

static size_t result_count(const Matmul *matmul) {
    return (size_t)(batch_size(matmul) * matmul->m * matmul->n);
}

static Product make_product(Rig *rig, const Matmul *matmul, uint64_t seed) {
    Product product = {.matmul = *matmul};
    size_t width = plait_dtype_size(matmul->dtype);
    int64_t last = batch_size(matmul) - 1;
    const int64_t counts[] = {index_of(matmul, &matmul->a, last, matmul->m - 1, matmul->k - 1) + 1,
                              index_of(matmul, &matmul->b, last, matmul->k - 1, matmul->n - 1) + 1};
    for (size_t side = 0; side < 2; side++) {
        size_t count = (size_t)counts[side];
        product.values[side] = test_calloc(count, sizeof(uint32_t));
        random_words(product.values[side], count, 2 * seed + side);
        char *bytes = test_calloc(count, width);
        for (size_t i = 0; i < count; i++) {
            encode(matmul->dtype, element(product.values[side], (int64_t)i), bytes + i * width);
        }
        product.spans[side] = rig_span_of(rig, bytes, count * width);
        test_free(bytes);
    }
    product.spans[2] = rig_filled_span(rig, result_count(matmul) * width, UINT32_MAX);
    return product;
}

static Command product_command(Product *product) {
    return (Command){.kind = COMMAND_MATMUL,
                     .binding_count = 3,
                     .bindings = product->spans,
                     .argument_bytes = sizeof(Matmul),
                     .arguments = &product->matmul};
}

/* Checks every 97th element, counting back from the last, and ends the product. */
static void expect_product(Rig *rig, Product *product) {
    const Matmul *matmul = &product->matmul;
    size_t width = plait_dtype_size(matmul->dtype);
    char *got = test_calloc(result_count(matmul), width);
    CALL(rig, download, product->spans[2], 0, got, result_count(matmul) * width);
    for (int64_t i = (int64_t)result_count(matmul) - 1; i >= 0; i -= 97) {
        int64_t batch = i / matmul->n / matmul->m;
        float sum = 0;
        for (int64_t k = 0; k < matmul->k; k++) {
            sum +=
                element(product->values[0],
                        index_of(matmul, &matmul->a, batch, i / matmul->n % matmul->m, k)) *
                element(product->values[1], index_of(matmul, &matmul->b, batch, k, i % matmul->n));
        }
        char expected[sizeof(double)];
        encode(matmul->dtype, sum, expected);
        assert_memory_equal(got + (size_t)i * width, expected, width);
    }
    test_free(got);
    test_free(product->values[0]);
    test_free(product->values[1]);
}

static const Matmul LAYOUTS[] = {
    {PLAIT_F32, 0, {0}, 512, 768, 704, {0, 704, 1, {0}}, {0, 768, 1, {0}}, false},
    {PLAIT_F32, 0, {0}, 511, 769, 705, {3, 1, 513, {0}}, {1, 770, 1, {0}}, false},
    {PLAIT_F16, 0, {0}, 512, 768, 704, {0, 704, 1, {0}}, {8, 1, 712, {0}}, false},
    {PLAIT_F16, 0, {0}, 511, 769, 705, {1, 1, 511, {0}}, {3, 1, 707, {0}}, false},
    {PLAIT_BF16, 0, {0}, 128, 128, 16384, {0, 16384, 1, {0}}, {0, 128, 1, {0}}, false},
    {PLAIT_BF16, 1, {5}, 320, 384, 448, {0, 448, 1, {320 * 448 + 2}}, {0, 384, 1, {0}}, false},
    {PLAIT_F64, 1, {3}, 448, 512, 400, {1, 1, 448, {448 * 400}}, {0, 512, 1, {512 * 400}}, false},
    {PLAIT_F32, 0, {0}, 512, 768, 704, {0, 704, 1, {0}}, {0, 1, 704, {0}}, true},
    {PLAIT_BF16,
     2,
     {3, 16},
     512,
     520,
     64,
     {0, 1024, 1, {512 << 10, 64}},
     {8, 1, 1024, {520 << 10, 64}},
     false},
};

static void require_vendor(Rig *rig) {
    if (!rig->backend->takes_matmul(rig->driver, &LAYOUTS[0], true)) skip();
}

static void dense_and_padded_layouts_multiply(void **state) {
    Rig *rig = *state;
    require_vendor(rig);
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        assert_true(rig->backend->takes_matmul(rig->driver, &LAYOUTS[i], true));
        Product product = make_product(rig, &LAYOUTS[i], i);
        rig_submit(rig, product_command(&product));
        expect_product(rig, &product);
    }
}

static void small_reversed_and_integer_products_are_declined(void **state) {
    Rig *rig = *state;
    Matmul declined[] = {LAYOUTS[0], LAYOUTS[0], LAYOUTS[0]};
    declined[0].m = 8;
    declined[1].a = (MatrixLayout){.offset = 703, .row_stride = 704, .column_stride = -1};
    declined[2].dtype = PLAIT_I32;
    for (size_t i = 0; i < COUNT_OF(declined); i++) {
        assert_false(rig->backend->takes_matmul(rig->driver, &declined[i], true));
    }
}

static void replayed_products_follow_their_bindings(void **state) {
    Rig *rig = *state;
    require_vendor(rig);
    for (uint64_t run = 0; run < 3; run++) {
        Product products[] = {make_product(rig, &LAYOUTS[0], run),
                              make_product(rig, &LAYOUTS[4], run)};
        const Command commands[] = {product_command(&products[0]), product_command(&products[1])};
        const bool changed[] = {run > 0, run > 0};
        if (run == 0) CALL(rig, record, commands, COUNT_OF(commands), &rig->recording);
        CALL(rig, replay, rig->recording, commands, changed);
        expect_product(rig, &products[0]);
        expect_product(rig, &products[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(replayed_products_follow_their_bindings),
        RIG_TEST(dense_and_padded_layouts_multiply),
        RIG_TEST(small_reversed_and_integer_products_are_declined),
    };
    return rig_run_on(&CUDA_BACKEND, tests, COUNT_OF(tests));
}
