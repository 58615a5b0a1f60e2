/* Attention as the graphs that cuDNN's fused engines recognise. They match a pattern, so even the
 * steps that change nothing must be there. */
#include "backend/cuda/dnn.h"

#include <float.h>
#include <string.h>

enum { RANK = 4, ROWS = 2, COLUMNS = 3 };

typedef struct {
    DnnDescriptor *descriptor;
    DnnLayout layout;
} Tensor;

typedef struct {
    DnnGraph *graph;
    const Attention *sizes;
    DnnDtype dtype;
} Builder;

static const Tensor NO_TENSOR;

static Tensor tensor_in(const Builder *builder, DnnLayout layout, int binding, int64_t bytes) {
    return (Tensor){dnn_tensor(builder->graph, &layout, binding, bytes), layout};
}

static DnnLayout dense(const Builder *builder, DnnDtype dtype, int64_t rows, int64_t columns) {
    const int64_t heads = builder->sizes->heads;
    return (DnnLayout){dtype,
                       RANK,
                       {builder->sizes->batch, heads, rows, columns},
                       {heads * rows * columns, rows * columns, columns, 1}};
}

static DnnLayout transposed(DnnLayout layout) {
    const DnnLayout before = layout;
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        layout.dims[axis] = before.dims[ROWS + COLUMNS - axis];
        layout.strides[axis] = before.strides[ROWS + COLUMNS - axis];
    }
    return layout;
}

static Tensor passing(const Builder *builder, DnnLayout layout) {
    return tensor_in(builder, layout, DNN_VIRTUAL, 0);
}

/* An f32 for each query, or for each of its scores, that is never stored. */
static Tensor per_query(const Builder *builder) {
    return passing(builder, dense(builder, DNN_F32, builder->sizes->queries, 1));
}

static Tensor per_score(const Builder *builder, DnnDtype dtype) {
    return passing(builder, dense(builder, dtype, builder->sizes->queries, builder->sizes->keys));
}

static Tensor scalar(const Builder *builder, double value) {
    return (Tensor){.descriptor = dnn_scalar(builder->graph, RANK, (float)value)};
}

static Tensor statistics(const Builder *builder) {
    return tensor_in(builder, dense(builder, DNN_F32, builder->sizes->queries, 1),
                     ATTENTION_STATISTICS, 0);
}

/* An array with the shape of the one in the binding `like`. */
static Tensor stored(const Builder *builder, int like, const Placing *placing, int binding,
                     bool is_transposed) {
    const Attention *sizes = builder->sizes;
    const bool is_by_key = like == ATTENTION_K || like == ATTENTION_V;
    const DnnLayout layout = {
        builder->dtype,
        RANK,
        {sizes->batch, is_by_key ? sizes->key_heads : sizes->heads,
         is_by_key ? sizes->keys : sizes->queries,
         like == ATTENTION_Q || like == ATTENTION_K ? sizes->size : sizes->value_size},
        {placing->batch, placing->head, placing->row, 1}};
    return tensor_in(builder, is_transposed ? transposed(layout) : layout, binding,
                     placing->offset * (int64_t)plait_dtype_size(sizes->dtype));
}

static Tensor operand(const Builder *builder, int binding, const Placing *placing,
                      bool is_transposed) {
    return stored(builder, binding, placing, binding, is_transposed);
}

static Tensor gradient(const Builder *builder, int of) {
    return stored(builder, of, &builder->sizes->gradients[of], ATTENTION_GRADIENTS, false);
}

/* Each operation is given its result, and passes it on. An axis of 0 is none. */
static Tensor pointwise(const Builder *builder, DnnPointwise mode, int64_t axis,
                        const Tensor inputs[3], Tensor result) {
    const DnnDtype dtype = mode == DNN_AT_LEAST ? DNN_BOOL : DNN_F32;
    const DnnAttribute settings[] = {{DNN_POINTWISE_MODE, DNN_AS_POINTWISE_MODE, 1, &mode},
                                     {DNN_POINTWISE_DTYPE, DNN_AS_DTYPE, 1, &dtype},
                                     {DNN_POINTWISE_AXIS, DNN_AS_I64, axis != 0, &axis}};
    DnnDescriptor *how = dnn_describe(builder->graph, DNN_POINTWISE, settings, COUNT_OF(settings));
    const DnnAttribute links[] = {dnn_link(DNN_POINTWISE_HOW, &how),
                                  dnn_link(DNN_POINTWISE_X, &inputs[0].descriptor),
                                  dnn_link(DNN_POINTWISE_B, &inputs[1].descriptor),
                                  dnn_link(DNN_POINTWISE_CONDITION, &inputs[2].descriptor),
                                  dnn_link(DNN_POINTWISE_Y, &result.descriptor)};
    dnn_operation(builder->graph, DNN_POINTWISE_OPERATION, links, COUNT_OF(links));
    return result;
}

static Tensor apply_into(const Builder *builder, DnnPointwise mode, Tensor x, Tensor y,
                         Tensor result) {
    return pointwise(builder, mode, 0, (Tensor[3]){x, y}, result);
}

static Tensor apply(const Builder *builder, DnnPointwise mode, Tensor x, Tensor y) {
    const DnnLayout layout = dense(builder, DNN_F32, x.layout.dims[ROWS], x.layout.dims[COLUMNS]);
    return apply_into(builder, mode, x, y, passing(builder, layout));
}

static Tensor multiply(const Builder *builder, Tensor a, Tensor b, Tensor result) {
    const DnnDtype dtype = DNN_F32;
    DnnDescriptor *how = dnn_describe(
        builder->graph, DNN_MATMUL, &(DnnAttribute){DNN_MATMUL_DTYPE, DNN_AS_DTYPE, 1, &dtype}, 1);
    const DnnAttribute links[] = {
        dnn_link(DNN_MATMUL_A, &a.descriptor), dnn_link(DNN_MATMUL_B, &b.descriptor),
        dnn_link(DNN_MATMUL_C, &result.descriptor), dnn_link(DNN_MATMUL_HOW, &how)};
    dnn_operation(builder->graph, DNN_MATMUL_OPERATION, links, COUNT_OF(links));
    return result;
}

static Tensor reduce(const Builder *builder, DnnReduction mode, Tensor x, Tensor result) {
    const DnnDtype dtype = DNN_F32;
    const DnnAttribute settings[] = {{DNN_REDUCTION_MODE, DNN_AS_REDUCTION_MODE, 1, &mode},
                                     {DNN_REDUCTION_DTYPE, DNN_AS_DTYPE, 1, &dtype}};
    DnnDescriptor *how = dnn_describe(builder->graph, DNN_REDUCTION, settings, COUNT_OF(settings));
    const DnnAttribute links[] = {dnn_link(DNN_REDUCTION_HOW, &how),
                                  dnn_link(DNN_REDUCTION_X, &x.descriptor),
                                  dnn_link(DNN_REDUCTION_Y, &result.descriptor)};
    dnn_operation(builder->graph, DNN_REDUCTION_OPERATION, links, COUNT_OF(links));
    return result;
}

/* It also rounds to the operands' dtype. */
static Tensor transpose(const Builder *builder, Tensor x) {
    DnnLayout layout = transposed(x.layout);
    layout.dtype = builder->dtype;
    const Tensor result = passing(builder, layout);
    const DnnAttribute links[] = {dnn_link(DNN_RESHAPE_X, &x.descriptor),
                                  dnn_link(DNN_RESHAPE_Y, &result.descriptor)};
    dnn_operation(builder->graph, DNN_RESHAPE_OPERATION, links, COUNT_OF(links));
    return result;
}

static Tensor hide_later_keys(const Builder *builder, Tensor scores) {
    if (builder->sizes->causality == CAUSAL_NOT) return scores;
    const Tensor alone[3] = {scores};
    const Tensor rows = pointwise(builder, DNN_INDEX, ROWS, alone, per_score(builder, DNN_I32));
    const Tensor keys = pointwise(builder, DNN_INDEX, COLUMNS, alone, per_score(builder, DNN_I32));
    const Tensor seen = apply_into(builder, DNN_AT_LEAST, rows, keys, per_score(builder, DNN_BOOL));
    const Tensor choices[] = {scores, scalar(builder, -FLT_MAX), seen};
    return pointwise(builder, DNN_SELECT, 0, choices, per_score(builder, DNN_F32));
}

static void build_forward(const Builder *builder, Tensor scaled) {
    const Tensor scores = hide_later_keys(builder, scaled);
    const Tensor top = reduce(builder, DNN_REDUCE_MAX, scores, per_query(builder));
    const Tensor powers = apply(builder, DNN_EXP, apply(builder, DNN_SUB, scores, top), NO_TENSOR);
    const Tensor total = reduce(builder, DNN_REDUCE_ADD, powers, per_query(builder));
    const Tensor logarithm = apply(builder, DNN_LOG, total, NO_TENSOR);
    apply_into(builder, DNN_ADD, top, logarithm, statistics(builder));
    const Tensor weights =
        apply_into(builder, DNN_DIV, powers, total, per_score(builder, builder->dtype));
    const Tensor v = operand(builder, ATTENTION_V, &builder->sizes->v, false);
    multiply(builder, weights, v,
             operand(builder, ATTENTION_RESULT, &builder->sizes->result, false));
}

/* The dot product of each row of the result with its cotangent. */
static Tensor overlaps_with(const Builder *builder, Tensor cotangent) {
    const Tensor result = operand(builder, ATTENTION_RESULT, &builder->sizes->result, false);
    const Tensor terms = apply(builder, DNN_MUL, cotangent, result);
    const Tensor sums = reduce(builder, DNN_REDUCE_ADD, terms, per_query(builder));
    const Tensor one = scalar(builder, 1);
    return apply_into(builder, DNN_MUL, sums, one, tensor_in(builder, sums.layout, DNN_SCRATCH, 0));
}

/* The gradient of the keys or values, which is summed over the heads that share them. */
static void sum_by_key(const Builder *builder, int of, Tensor weights, Tensor rows) {
    const Attention *sizes = builder->sizes;
    const Tensor left = transpose(builder, weights);
    if (sizes->heads == sizes->key_heads) {
        multiply(builder, left, rows, gradient(builder, of));
        return;
    }
    const DnnLayout by_head =
        dense(builder, builder->dtype, sizes->keys, rows.layout.dims[COLUMNS]);
    const Tensor parts = multiply(builder, left, rows, passing(builder, by_head));
    reduce(builder, DNN_REDUCE_ADD, parts, gradient(builder, of));
}

static void build_backward(const Builder *builder, Tensor q, Tensor k, Tensor scale,
                           Tensor scaled) {
    const Attention *sizes = builder->sizes;
    const Tensor cotangent =
        stored(builder, ATTENTION_RESULT, &sizes->cotangent, ATTENTION_COTANGENT, false);
    const Tensor overlaps = overlaps_with(builder, cotangent);
    const Tensor shifted = apply(builder, DNN_SUB, scaled, statistics(builder));
    const Tensor weights = apply(builder, DNN_EXP, hide_later_keys(builder, shifted), NO_TENSOR);
    sum_by_key(builder, ATTENTION_V, weights, cotangent);

    const Tensor v = operand(builder, ATTENTION_V, &sizes->v, true);
    Tensor slopes = multiply(builder, cotangent, v, per_score(builder, DNN_F32));
    slopes = apply(builder, DNN_MUL, apply(builder, DNN_SUB, slopes, overlaps), weights);
    slopes = apply(builder, DNN_MUL, slopes, scale);
    sum_by_key(builder, ATTENTION_K, slopes, q);

    const Tensor keys = transpose(builder, k);
    const Tensor sums =
        tensor_in(builder, dense(builder, DNN_F32, sizes->queries, sizes->size), DNN_SCRATCH, 0);
    multiply(builder, slopes, keys, sums);
    apply_into(builder, DNN_IDENTITY, sums, NO_TENSOR, gradient(builder, ATTENTION_Q));
}

/* Those before 9.6 do not clear their own sums, and NVIDIA lists two others as faulty. */
static bool is_sound(size_t version) {
    return version >= 90600 && version != 91000 && version != 91001;
}

void dnn_build_attention(DnnGraph *graph, const Attention *sizes) {
    const Builder builder = {graph, sizes, dnn_dtype(sizes->dtype)};
    graph->has_failed = !is_sound(dnn_api.cudnnGetVersion());
    const Tensor q = operand(&builder, ATTENTION_Q, &sizes->q, false);
    const Tensor k = operand(&builder, ATTENTION_K, &sizes->k, true);
    const Tensor scale = scalar(&builder, sizes->scale);
    const Tensor products = multiply(&builder, q, k, per_score(&builder, DNN_F32));
    const Tensor scaled = apply(&builder, DNN_MUL, products, scale);
    if (sizes->is_backward) {
        build_backward(&builder, q, k, scale, scaled);
    } else {
        build_forward(&builder, scaled);
    }
}

static bool is_worthwhile(const Attention *sizes) {
    enum {
        LARGEST_SIZE = 128,
        FEWEST_ROWS = 64,
        FEWEST_SCORES = 1 << 24, /* Fewer do not repay compiling a plan for each shape. */
    };
    /* Its backward pass either adds with atomics or stores the scores. */
    return plait_dtype_size(sizes->dtype) == 2 && !sizes->mask_dtype && sizes->scale > 0 &&
           sizes->causality != CAUSAL_FROM_OFFSET && (!sizes->is_backward || sizes->may_vary) &&
           max_i64(sizes->size, sizes->value_size) <= LARGEST_SIZE &&
           min_i64(sizes->queries, sizes->keys) >= FEWEST_ROWS &&
           attention_query_count(sizes) >= ceil_div(FEWEST_SCORES, sizes->keys);
}

/* Its kernels put the batch and the heads on axes of the grid, and not all count in 64 bits. */
static bool is_within_limits(const Attention *sizes) {
    const int64_t rows = sizes->batch * sizes->heads * max_i64(sizes->queries, sizes->keys);
    return max_i64(sizes->batch, sizes->heads) <= 65535 &&
           rows <= INT32_MAX / max_i64(sizes->size, sizes->value_size);
}

bool dnn_describe_attention(const Attention *sizes, int64_t *key) {
    enum { RUN = DNN_ALIGNMENT / 2, FORWARD_PLACINGS = 4 };
    const Placing *placings[] = {&sizes->q,
                                 &sizes->k,
                                 &sizes->v,
                                 &sizes->result,
                                 &sizes->cotangent,
                                 &sizes->gradients[0],
                                 &sizes->gradients[1],
                                 &sizes->gradients[2]};
    const int64_t facts[] = {sizes->dtype, sizes->causality, sizes->is_backward, sizes->batch,
                             sizes->heads, sizes->key_heads, sizes->queries,     sizes->keys,
                             sizes->size,  sizes->value_size};
    _Static_assert(COUNT_OF(facts) + 1 + 4 * COUNT_OF(placings) <= PLAN_KEY_WORDS, "the key fits");
    memcpy(key, facts, sizeof facts);
    int64_t *word = key + COUNT_OF(facts);
    memcpy(word++, &sizes->scale, sizeof sizes->scale);
    int64_t bits = sizes->size | sizes->value_size;
    for (size_t i = 0; i < (sizes->is_backward ? COUNT_OF(placings) : FORWARD_PLACINGS); i++) {
        const Placing *at = placings[i];
        if (!at->batch || !at->head || !at->row) return false;
        bits |= at->offset | at->batch | at->head | at->row;
        memcpy(word, (int64_t[]){at->offset, at->batch, at->head, at->row}, 4 * sizeof *word);
        word += 4;
    }
    return bits % RUN == 0 && is_worthwhile(sizes) && is_within_limits(sizes);
}
