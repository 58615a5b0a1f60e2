/* Attention and its gradients, against sums in doubles. */
#include "support/derivatives.h"

#include <float.h>

typedef enum { MASK_NONE, MASK_BOOL, MASK_ADDED, MASK_OF_KEYS, MASK_SWAMPING } MaskKind;
typedef enum { APART, HEADS_INSIDE, PACKED } Layout;
typedef enum { NOT_CAUSAL, CAUSAL, OFFSET_ON_DEVICE } Causal;

typedef struct {
    plait_dtype dtype;
    int64_t batch, heads, key_heads, queries, keys, size, value_size;
    Causal causal;
    int offset;
    MaskKind mask;
    Layout layout;
    double scale;
} Problem;

static const Problem PROBLEMS[] = {
    {PLAIT_F32, 2, 2, 2, 70, 70, 16, 16, CAUSAL, .layout = PACKED},
    {PLAIT_F16, 1, 4, 2, 1, 600, 24, 8, OFFSET_ON_DEVICE, .offset = 400},
    {PLAIT_BF16, 2, 2, 2, 150, 150, 64, 64, CAUSAL, .layout = PACKED},
    {PLAIT_F16, 2, 4, 2, 65, 130, 40, 72, CAUSAL, 65, MASK_OF_KEYS, .layout = HEADS_INSIDE},
    {PLAIT_BF16, 1, 2, 1, 33, 97, 128, 128, NOT_CAUSAL, .mask = MASK_ADDED},
    {PLAIT_F32, 2, 3, 1, 37, 45, 5, 3, CAUSAL, -3, MASK_BOOL, APART, -0.7},
    {PLAIT_F32, 1, 1, 1, 130, 400, 64, 64, OFFSET_ON_DEVICE, .offset = 280},
    {PLAIT_F32, 1, 2, 2, 9, 35, 8, 8, NOT_CAUSAL, .mask = MASK_SWAMPING},
    {PLAIT_F32, 2, 1, 1, 2, 300, 8, 8, NOT_CAUSAL, .mask = MASK_SWAMPING},
    {PLAIT_F32, 2, 2, 2, 4, 131, 96, 96, CAUSAL, -1, MASK_BOOL, .layout = HEADS_INSIDE},
    {PLAIT_F32, 1, 2, 1, 5, 20, 256, 256, OFFSET_ON_DEVICE, 7, .mask = MASK_ADDED},
    {PLAIT_F32, 1, 2, 1, 6, 20, 257, 4, CAUSAL, -2, .mask = MASK_BOOL},
    {PLAIT_F64, 2, 2, 1, 40, 100, 12, 36, CAUSAL, 50, MASK_ADDED, HEADS_INSIDE, 2},
    {PLAIT_F64, 1, 3, 3, 1, 1, 1, 1, NOT_CAUSAL, .layout = PACKED},
    {PLAIT_F16, 1, 1, 1, 20, 20, 7, 7, CAUSAL, -25, .layout = PACKED},
};

enum { Q, K, V, RESULT, ARRAYS };

typedef struct {
    const Problem *problem;
    Array *given[ARRAYS]; /* The last is the cotangent. */
    Array *mask;
    plait_tensor mask_tensor;
} Example;

static Array *random_mask(const Problem *p) {
    if (p->mask == MASK_NONE) return NULL;
    const bool is_bool = p->mask == MASK_BOOL || p->mask == MASK_OF_KEYS;
    Array *mask = array_new(is_bool ? PLAIT_BOOL : p->dtype,
                            p->mask == MASK_OF_KEYS ? PLAIT_SHAPE(p->batch, 1, 1, p->keys)
                                                    : PLAIT_SHAPE(p->heads, p->queries, p->keys));
    for (int64_t i = 0; i < mask->size; i++) {
        const bool is_second_row = p->mask != MASK_OF_KEYS && i / p->keys == 1;
        const bool is_seen = !is_second_row && !random_one_in(3);
        const double hidden = p->mask == MASK_SWAMPING ? -FLT_MAX : -INFINITY;
        if (is_bool) mask->at[i].whole = is_seen;
        if (!is_bool)
            mask->at[i].real = is_seen ? dtype_round(p->dtype, random_real(-2, 2)) : hidden;
    }
    return mask;
}

static double bias_of(const Example *example, int64_t line, int64_t key) {
    const Problem *p = example->problem;
    if (p->causal && key > line % p->queries + p->offset) return -INFINITY;
    if (!example->mask) return 0;
    const int64_t lines = p->heads * p->queries;
    const int64_t row = p->mask == MASK_OF_KEYS ? line / lines : line % lines;
    const double value = array_number(example->mask, row * p->keys + key);
    return example->mask->dtype != PLAIT_BOOL ? value : value != 0 ? 0 : -INFINITY;
}

static double dot(const Element *a, const Element *b, int64_t size) {
    double sum = 0;
    for (int64_t i = 0; i < size; i++) sum += a[i].real * b[i].real;
    return sum;
}

static void add_scaled(Element *sums, double factor, const Element *x, int64_t size) {
    for (int64_t i = 0; i < size; i++) sums[i].real += factor * x[i].real;
}

/* Adds one query's part to the gradients and the result. */
static void add_line(const Example *example, int64_t line, double *weights, Array **sums) {
    const Problem *p = example->problem;
    const double scale = p->scale != 0 ? p->scale : 1 / sqrt((double)p->size);
    const int64_t first = line / p->queries / (p->heads / p->key_heads) * p->keys;
    const Element *q = &example->given[Q]->at[line * p->size];
    const Element *k = &example->given[K]->at[first * p->size];
    const Element *v = &example->given[V]->at[first * p->value_size];
    const Element *cotangent = &example->given[RESULT]->at[line * p->value_size];
    Element *result = &sums[RESULT]->at[line * p->value_size];
    double top = -INFINITY;
    double total = 0;
    for (int64_t j = 0; j < p->keys; j++) {
        weights[j] = scale * dot(q, k + j * p->size, p->size) + bias_of(example, line, j);
        top = fmax(top, weights[j]);
    }
    if (top == -INFINITY) return;
    for (int64_t j = 0; j < p->keys; j++) total += weights[j] = exp(weights[j] - top);
    for (int64_t j = 0; j < p->keys; j++)
        add_scaled(result, weights[j] /= total, v + j * p->value_size, p->value_size);
    const double overlap = dot(cotangent, result, p->value_size);
    for (int64_t j = 0; j < p->keys; j++) {
        const double slope =
            scale * weights[j] * (dot(cotangent, v + j * p->value_size, p->value_size) - overlap);
        add_scaled(&sums[Q]->at[line * p->size], slope, k + j * p->size, p->size);
        add_scaled(&sums[K]->at[(first + j) * p->size], slope, q, p->size);
        add_scaled(&sums[V]->at[(first + j) * p->value_size], weights[j], cotangent, p->value_size);
    }
}

/* Errors are relative to the largest element. Narrow floats have their weights rounded too. */
static void find_expected(const Example *example, Array **expected) {
    const Problem *p = example->problem;
    for (int i = 0; i < ARRAYS; i++) expected[i] = array_new(p->dtype, example->given[i]->shape);
    double *weights = allocate_zeroed((size_t)p->keys * sizeof(double));
    for (int64_t line = 0; line < p->batch * p->heads * p->queries; line++)
        add_line(example, line, weights, expected);
    free(weights);
    const double error = dtype_epsilon(p->dtype) * (dtype_bits(p->dtype) == 16 ? 2 : 64);
    for (int i = 0; i < ARRAYS; i++) {
        double largest = 1;
        for (int64_t j = 0; j < expected[i]->size; j++)
            largest = fmax(largest, fabs(expected[i]->at[j].real));
        for (int64_t j = 0; j < expected[i]->size; j++) expected[i]->at[j].slack = error * largest;
    }
}

static plait_tensor swap_heads_and_rows(plait_tensor x) {
    return plait_permute_dims(x, PLAIT_AXES(0, 2, 1, 3));
}

/* Of a tensor of shape (batch, length, 3, heads, size). */
static plait_tensor third_of(plait_tensor packed, int which) {
    const plait_subscript key[] = {{.kind = PLAIT_SUBSCRIPT_REST},
                                   {.kind = PLAIT_SUBSCRIPT_AT, .range.start = which},
                                   {.kind = PLAIT_SUBSCRIPT_RANGE, .range = {0, PLAIT_OPEN, 1}},
                                   {.kind = PLAIT_SUBSCRIPT_RANGE, .range = {0, PLAIT_OPEN, 1}}};
    return swap_heads_and_rows(plait_index(packed, key, COUNT_OF(key)));
}

static plait_status attend(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    const Example *example = context;
    const Problem *p = example->problem;
    plait_attention_options options = {sizeof options, p->scale, p->causal != NOT_CAUSAL,
                                       NO_TENSOR};
    if (p->offset) options.query_offset = plait_int(p->offset);
    if (p->causal == OFFSET_ON_DEVICE)
        options.query_offset = plait_to_device(options.query_offset, target.device);
    plait_tensor x[3];
    for (int i = Q; i <= V; i++) x[i] = p->layout == PACKED ? third_of(inputs[0], i) : inputs[i];
    outputs[0] = plait_attention(x[Q], x[K], x[V], example->mask_tensor, &options);
    return PLAIT_OK;
}

/* Gives the gradients and then the result. */
static void differentiate(Example *example, plait_tensor *got) {
    const Layout layout = example->problem->layout;
    plait_tensor inputs[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        inputs[i] = array_upload(example->given[i], target.device);
        if (layout != APART) inputs[i] = evaluated(swap_heads_and_rows(inputs[i]));
        if (layout == HEADS_INSIDE || (layout == PACKED && i == RESULT))
            inputs[i] = swap_heads_and_rows(inputs[i]);
    }
    if (layout == PACKED) inputs[0] = evaluated(plait_stack(inputs, 3, 2));
    CHECK_OK(plait_vjp(attend, example, inputs, layout == PACKED ? 1 : 3, &inputs[RESULT], 1,
                       &got[RESULT], got));
    for (int i = V; i >= Q && layout == PACKED; i--) got[i] = third_of(got[0], i);
}

static void check_problem(const Problem *p) {
    const plait_shape shapes[] = {PLAIT_SHAPE(p->batch, p->heads, p->queries, p->size),
                                  PLAIT_SHAPE(p->batch, p->key_heads, p->keys, p->size),
                                  PLAIT_SHAPE(p->batch, p->key_heads, p->keys, p->value_size),
                                  PLAIT_SHAPE(p->batch, p->heads, p->queries, p->value_size)};
    Example example = {.problem = p, .mask = random_mask(p)};
    for (int i = 0; i < ARRAYS; i++) {
        example.given[i] = array_new(p->dtype, shapes[i]);
        for (int64_t j = 0; j < example.given[i]->size; j++)
            example.given[i]->at[j].real = dtype_round(p->dtype, random_real(-2, 2));
    }
    if (example.mask) example.mask_tensor = array_upload(example.mask, target.device);
    Array *expected[ARRAYS];
    plait_tensor got[ARRAYS];
    find_expected(&example, expected);
    differentiate(&example, got);
    static const char *const names[] = {"queries' gradient", "keys' gradient", "values' gradient",
                                        "result"};
    for (int i = 0; i < ARRAYS; i++) check_tensor(names[i], got[i], expected[i]);
}

/* A software GPU takes seconds to build these kernels, so it builds few unless the run is full. */
static bool is_affordable(bool is_essential) {
    return target.full || target.info.kind != PLAIT_DEVICE_SOFTWARE_GPU || is_essential;
}

static void values_and_gradients(void) {
    const bool is_plain = target.variant == VARIANT_PLAIN;
    for (size_t i = 0; i < COUNT_OF(PROBLEMS) && is_affordable(i == 0 && is_plain); i++) {
        const Problem *p = &PROBLEMS[i];
        const bool is_sure = i == 0 || (is_plain && dtype_bits(p->dtype) == 16);
        if (target_has(p->dtype) && case_sample(is_sure ? 1 : 4, "problem %zu.", i))
            check_problem(p);
    }
}

/* Large enough for cuDNN. */
static void many_scores(void) {
    static const Problem problems[] = {
        {PLAIT_BF16, 2, 8, 8, 1024, 1024, 16, 16, CAUSAL, .layout = PACKED},
        {PLAIT_F16, 1, 16, 4, 1000, 1100, 16, 16, NOT_CAUSAL, .layout = APART}};
    const bool has_vendor =
        strncmp(target.label, "cuda", 4) == 0 && target.variant == VARIANT_PLAIN;
    for (size_t i = 0; i < COUNT_OF(problems) && has_vendor; i++) {
        if (case_begin("many scores %zu", i)) check_problem(&problems[i]);
    }
}

static const plait_attention_options CAUSALLY = {sizeof CAUSALLY, .causal = true};

FUNCTION(to_itself, plait_attention(x[0], plait_sin(x[0]), plait_cos(x[0]), NO_TENSOR, &CAUSALLY))
FUNCTION(through_mask, plait_attention(part_of(x[0], 0, 3), x[0], plait_sin(x[0]),
                                       plait_matrix_transpose(x[0]), NULL))

static void second_derivatives(void) {
    if (!is_affordable(false)) return;
    if (case_sample(4, "of the operands")) check_derivatives(to_itself, NULL, PLAIT_SHAPE(2, 5, 3));
    if (case_sample(4, "of the mask")) check_derivatives(through_mask, NULL, PLAIT_SHAPE(4, 3));
}

FUNCTION(with_cache, plait_attention(x[0], x[1], x[2], NO_TENSOR,
                                     &(plait_attention_options){sizeof CAUSALLY, 0, true, x[3]}))

/* With equal scores, the result is the mean of the values so far. */
static void a_cache_in_a_program(void) {
    for (int on_device = 0; on_device < 2; on_device++) {
        if (!is_affordable(on_device && target.variant == VARIANT_FLOOR) ||
            !case_begin("cache %d", on_device))
            continue;
        const plait_tensor values =
            evaluated(plait_reshape(counting(PLAIT_F32, 200), PLAIT_SHAPE(200, 1)));
        plait_program program = plait_compile(with_cache, NULL, 4, 0, 1);
        for (int seen = 0; seen < 200; seen += 90) {
            const plait_tensor offset =
                on_device ? TENSOR(PLAIT_I32, (plait_shape){0}, seen) : plait_int(seen);
            const plait_tensor inputs[] = {ZEROS(PLAIT_F32, 1, 1), values, values, offset};
            plait_tensor mean;
            CHECK_OK(plait_run(program, inputs, NULL, &mean));
            CHECK_NEAR(mean, 1e-4, seen / 2.0);
        }
        plait_program_release(program);
    }
}

FUNCTION(total_of_packed, sum_of(plait_attention(third_of(x[0], Q), third_of(x[0], K),
                                                 third_of(x[0], V), NO_TENSOR, &CAUSALLY)))

static void the_scores_are_not_stored(void) {
    enum { LENGTH = 256, SIZE = 8, OPERAND_BYTES = LENGTH * SIZE * 4 };
    if (!is_affordable(target.variant == VARIANT_PLAIN) || !case_begin("memory")) return;
    const plait_tensor packed = evaluated(
        array_upload(array_random(PLAIT_F32, PLAIT_SHAPE(1, LENGTH, 3, 1, SIZE), VALUES_NEAR_ONE),
                     target.device));
    plait_device_trim(target.device);
    const uint64_t before = target_stats().bytes_in_use;
    const Array *first = array_download(gradient_of(total_of_packed, NULL, packed));
    /* The scores would take as much as 32 operands. */
    CHECK_RANGE(target_stats().peak_bytes_in_use - before, 3 * OPERAND_BYTES, 11 * OPERAND_BYTES);
    check_tensor("a second time", gradient_of(total_of_packed, NULL, packed), first);
}

static plait_tensor with_options(plait_attention_options options) {
    const plait_tensor x = ONES(PLAIT_F32, 2, 4);
    options.size = sizeof options;
    return plait_attention(x, x, x, NO_TENSOR, &options);
}

static void broadcasting(void) {
    if (!is_affordable(false) || !case_begin("broadcasting")) return;
    const plait_tensor sizeless = ONES(PLAIT_F32, 2, 0);
    const plait_tensor values = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 1, 2, 1), 1, 3, 5, 7);
    CHECK_NEAR(plait_attention(sizeless, sizeless, values, plait_bool(true), NULL), 1e-6, 2, 2, 6,
               6);
    const plait_attention_options far = {sizeof far, .causal = true,
                                         .query_offset = plait_astype(plait_int(-1), PLAIT_U64)};
    CHECK_NEAR(plait_attention(sizeless, sizeless, values, plait_bool(true), &far), 1e-6, 2, 2, 6,
               6);
}

static void shapes_and_errors(void) {
    const plait_tensor x = ONES(PLAIT_F32, 3, 2, 4);
    const plait_tensor none = ONES(PLAIT_F32, 3, 0, 4);
    CHECK_VALUES(plait_attention(x, none, none, NO_TENSOR, NULL), 0);
    CHECK_EQUAL(array_download(plait_attention(none, x, x, NO_TENSOR, NULL))->size, 0);
    const plait_tensor fewer = ONES(PLAIT_F32, 2, 2, 4);
    const plait_tensor whole = ONES(PLAIT_I32, 2, 2);
    CHECK_ERROR(plait_attention(x, fewer, fewer, NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("do not divide");
    CHECK_ERROR(plait_attention(x, ONES(PLAIT_F32, 3, 2, 5), x, NO_TENSOR, NULL),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_attention(x, x, ONES(PLAIT_F32, 3, 1, 4), NO_TENSOR, NULL),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_attention(plait_float(1), x, x, NO_TENSOR, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_attention(x, x, x, ONES(PLAIT_BOOL, 2, 3, 2, 2), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_attention(x, x, x, whole, NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_attention(whole, whole, whole, NO_TENSOR, NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_attention(x, NO_TENSOR, x, NO_TENSOR, NULL), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(with_options((plait_attention_options){.scale = NAN}), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(with_options((plait_attention_options){.query_offset = plait_int(1)}),
                PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(with_options((plait_attention_options){0, 0, true, plait_float(1)}),
                PLAIT_ERROR_DTYPE);
    CHECK_ERROR(with_options((plait_attention_options){0, 0, true, whole}), PLAIT_ERROR_SHAPE);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(values_and_gradients),      TEST(many_scores),
                                 TEST(second_derivatives),        TEST(a_cache_in_a_program),
                                 TEST(the_scores_are_not_stored), TEST(broadcasting),
                                 TEST(shapes_and_errors)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
