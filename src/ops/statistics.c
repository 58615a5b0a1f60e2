/* Moments, which are taken about the mean, and counts. */
#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/scatter.h"
#include "ops/sorting.h"
#include "ops/split/placing.h"

#include <inttypes.h>
#include <math.h>

/* Counting in 32 bits is quicker, and needs only the atomics that every device has. */
static plait_dtype counter_for(int64_t count) {
    return count > INT32_MAX ? PLAIT_I64 : PLAIT_I32;
}

static Node *count_nonzero(Node *x, uint32_t axes, double unused) {
    (void)unused;
    Node *ones = op_cast(op_cast(x, PLAIT_BOOL), counter_for(reduced_count(x, axes)));
    return op_cast(op_reduce(OP_ADD, ones, axes), PLAIT_I64);
}

/* As a float of 32 bits or more. Wide integers are first measured from the least of them, since
 * f32 would round away the differences between large ones. */
static Node *as_sample(Node *x, uint32_t axes) {
    const size_t size = plait_dtype_size(x->dtype);
    if (dtype_is_integer(x->dtype) && size >= 4 && x->count > 0)
        x = op_cast(op_sub(x, op_reduce(OP_MIN, x, axes)), size == 8 ? PLAIT_U64 : PLAIT_U32);
    return op_widen(x);
}

static Node *deviations(Node *x, uint32_t axes) {
    Node *sample = as_sample(x, axes);
    return op_sub(sample, op_mean(sample, axes));
}

static Node *degrees_of_freedom(int64_t count, double correction) {
    const double degrees = (double)count - correction;
    return weak_float(degrees > 0 && count > 0 ? degrees : NAN);
}

static Node *in_dtype_of(Node *result, const Node *x) {
    return dtype_is_float(x->dtype) ? op_cast(result, x->dtype) : result;
}

static Node *wide_variance(Node *x, uint32_t axes, double correction) {
    Node *centred = deviations(x, axes);
    Node *real = op_part(centred, PART_REAL);
    Node *squares = op_mul(real, real);
    if (dtype_is_complex(x->dtype)) {
        Node *imaginary = op_part(centred, PART_IMAGINARY);
        squares = op_add(squares, op_mul(imaginary, imaginary));
    }
    return op_div(op_reduce(OP_ADD, squares, axes),
                  degrees_of_freedom(reduced_count(x, axes), correction));
}

static Node *variance(Node *x, uint32_t axes, double correction) {
    return in_dtype_of(wide_variance(x, axes, correction), x);
}

static Node *standard_deviation(Node *x, uint32_t axes, double correction) {
    return in_dtype_of(op_unary(OP_SQRT, wide_variance(x, axes, correction)), x);
}

/* The mean third or fourth power of the standard scores. A spread within the rounding of the mean
 * counts as none, and gives NaN. */
static Node *standard_moment(Node *x, uint32_t axes, int order) {
    if (dtype_is_complex(x->dtype)) return refuse_dtype(x->dtype);
    Node *sample = as_sample(x, axes);
    Node *mean = op_mean(sample, axes);
    Node *centred = op_sub(sample, mean);
    /* In this unit, which cancels out, the squares neither overflow nor underflow. */
    Node *unit = op_mean(magnitude(op_stop_gradient(centred)), axes);
    /* An odd moment feels the error of the mean in full. */
    centred = op_div(op_sub(centred, op_mean(centred, axes)), unit);
    Node *spread = op_unary(OP_SQRT, op_mean(op_mul(centred, centred), axes));
    if (!spread) return NULL;
    Node *noise =
        times(op_div(magnitude(mean), unit), ldexp(1, 1 - dtype_precision(spread->dtype)));
    Node *scores =
        op_div(centred, op_where(op_binary(OP_LESS, noise, spread), spread, weak_float(NAN)));
    Node *squares = op_mul(scores, scores);
    return op_mean(op_mul(squares, order == 3 ? scores : squares), axes);
}

static Node *skew(Node *x, uint32_t axes, double unused) {
    (void)unused;
    return in_dtype_of(standard_moment(x, axes, 3), x);
}

static Node *kurtosis(Node *x, uint32_t axes, double unused) {
    (void)unused;
    return in_dtype_of(op_sub(standard_moment(x, axes, 4), weak_int(3)), x);
}

static Node *over_axes(Node *(*statistic)(Node *, uint32_t, double), Node *x, plait_axes axes,
                       double correction) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    return op_drop_axes(statistic(x, mask, correction), mask, axes.keepdims);
}

static Node *covariance(Node *x, double correction) {
    if (x && x->rank == 1)
        return op_drop_axes(covariance(op_expand_dims(x, 0), correction), 3, false);
    if (!x || !require_matrix(x)) return NULL;
    Node *centred = deviations(x, 1U << (x->rank - 1));

    return in_dtype_of(op_div(op_matmul(centred, op_matrix_transpose(op_conj(centred))),
                              degrees_of_freedom(x->dims[x->rank - 1], correction)),
                       x);
}

enum { SHORTEST_STRETCH = 1 << 10, LONGEST_NARROW_STRETCH = 1 << 14 };

/* Floats are added a stretch at a time, into a row each, and then the rows are summed. */
static Node *sum_in_stretches(Node *places, Node *weights, int64_t length) {
    const int64_t stretch = next_power_of_two(max_i64(length, SHORTEST_STRETCH));
    const int64_t row_count = max_i64(ceil_div(places->count, stretch), 1);
    Device *device = node_device(places);
    const plait_dtype dtype = counter_for(row_count * length);
    Node *rows = op_binary(OP_SHIFT_RIGHT, op_positions(device, node_shape(places)),
                           weak_int(__builtin_ctzll((uint64_t)stretch)));
    places = op_add(op_cast(places, dtype), op_mul(op_cast(rows, dtype), weak_int(length)));
    Node *zeros =
        op_widen(op_full(device, weights->dtype, PLAIT_SHAPE(row_count * length), weak_int(0)));
    Node *sums = op_reshape(op_scatter_along(OP_ADD, zeros, places, weights, 0),
                            PLAIT_SHAPE(row_count, length));
    return op_cast(op_drop_axes(op_reduce(OP_ADD, sums, 1), 1, false), weights->dtype);
}

/* One running total in f32 drifts, and stops growing when it is 2^24 times its terms. The CPU keeps
 * it in f64. Elsewhere, terms are sorted by place if there are too many places for short stretches.
 */
static Node *sum_by_place(Node *places, Node *weights, int64_t length) {
    if (dtype_part(weights->dtype) == PLAIT_F64) return sum_in_stretches(places, weights, length);
    if (dtype_is_complex(weights->dtype)) {
        Node *real = op_part(weights, PART_REAL);
        Node *imaginary = op_part(weights, PART_IMAGINARY);
        if (!real || !imaginary) return NULL;
        return op_complex(sum_by_place(places, real, length),
                          sum_by_place(places, imaginary, length));
    }
    Device *device = node_device(places);
    const bool has_doubles =
        device_is_native(device) && target_has(&device->target, PLAIT_FEATURE_F64);
    if (!has_doubles && min_i64(length, places->count) <= LONGEST_NARROW_STRETCH)
        return sum_in_stretches(places, weights, length);
    Node *zeros =
        op_full(device, has_doubles ? PLAIT_F64 : PLAIT_F32, PLAIT_SHAPE(length), weak_int(0));
    Node *terms = zeros ? op_cast(weights, zeros->dtype) : NULL;
    if (!terms) return NULL;
    return op_cast(has_doubles ? op_scatter(OP_ADD, zeros, terms, places, 0)
                               : scatter_sorted_sums(zeros, terms, places, 0),
                   weights->dtype);
}

/* Each member sums its own rows, which are nearly as many as its terms. */
static Node *sum_by_members(Node *places, Node *weights, int64_t length) {
    Node *wide = op_place_like(op_widen(weights), places);
    Node *total = NULL;
    for (size_t i = 0; i < member_count(places); i++) {
        Node *own = op_member_part(wide, i);
        Node *sums = own ? sum_by_place(part_of(places, i), own, length) : NULL;
        sums = op_place(sums, node_device(places), &REPLICATED);
        total = i > 0 ? op_add(total, sums) : sums;
    }
    return op_cast(total, weights->dtype);
}

/* For each place up to `length`, how many of `places` name it, or the sum of their `weights`
 * unless that is NULL. */
static Node *tally(Node *places, Node *weights, int64_t length) {
    if (!partitioned(places)) return NULL;
    if (weights && dtype_is_inexact(weights->dtype))
        return (split_of(places) ? sum_by_members : sum_by_place)(places, weights, length);
    Node *terms =
        weights ? op_accumulator(weights) : op_cast(weak_int(1), counter_for(places->count));
    if (!terms) return NULL;
    Node *zeros = op_full(node_device(places), terms->dtype, PLAIT_SHAPE(length), weak_int(0));
    return op_accumulator(op_scatter_along(OP_ADD, zeros, places, terms, 0));
}

/* The weights as a vector, or NULL for "none". */
static plait_status take_weights(plait_tensor handle, Node *x, Node **weights) {
    *weights = NULL;
    if (!handle.id) return PLAIT_OK;
    Node *given = on_device(call_tensor(handle));
    Device *device = NULL;
    TRY(status_of(given));
    TRY(common_device((Node *[]){x, given}, 2, &device));
    const plait_shape shape = node_shape(x);
    const plait_shape own = node_shape(given);
    if (!shape_equal(&shape, &own)) {
        return FAIL(PLAIT_ERROR_SHAPE, "weights of shape %s do not fit shape %s",
                    shape_text(&own).text, shape_text(&shape).text);
    }
    *weights = op_flatten(given);
    return status_of(*weights);
}

static Node *bincount(Node *x, plait_tensor weights_handle, int64_t min_length) {
    Node *weights = NULL;
    int axis = 0;
    if (!within_memory(on_device(x)) || take_weights(weights_handle, x, &weights) != PLAIT_OK)
        return NULL;
    if (x->rank != 1)
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s is not a vector", node_shape_text(x).text);
    if (min_length < 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "the least length is negative");
    Node *places = prepare_indices(x, x->dtype == PLAIT_BOOL ? op_cast(x, PLAIT_I32) : x, &axis);
    int64_t bounds[] = {0, -1};
    if (places && places->count > 0) {
        Node *extremes[] = {op_reduce(OP_MIN, places, 1), op_reduce(OP_MAX, places, 1)};
        if (op_read(op_cast(op_concat(extremes, 2, 0), PLAIT_I64), bounds) != PLAIT_OK) return NULL;
    }
    if (bounds[0] < 0)
        return REFUSE(PLAIT_ERROR_INDEX, "the element %" PRId64 " is negative", bounds[0]);
    if (bounds[1] >= MAX_ELEMENTS || min_length > MAX_ELEMENTS)
        return REFUSE(PLAIT_ERROR_SHAPE, "the result is too large: the limit is 2^59 elements");
    return tally(places, weights, max_i64(bounds[1] + 1, min_length));
}

/* One more bin at each end takes what is outside the edges, and NaN. */
static Node *histogram(Node *x, Node *edges, plait_tensor weights_handle) {
    Node *weights = NULL;
    if (!edges || !on_device(x) || take_weights(weights_handle, x, &weights) != PLAIT_OK)
        return NULL;
    if (edges->rank != 1 || edges->count < 1) {
        return REFUSE(PLAIT_ERROR_SHAPE, "edges of shape %s are not a vector of one or more",
                      node_shape_text(edges).text);
    }
    if (dtype_is_complex(x->dtype) || dtype_is_complex(edges->dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "complex numbers have no order");
    x = op_flatten(op_stop_gradient(x));
    Node *is_at_end =
        op_binary(OP_EQUAL, x, op_slice_axis(edges, 0, (plait_range){-1, PLAIT_OPEN, 1}));
    Node *places = op_where(is_at_end, weak_int(edges->count - 1), op_searchsorted(edges, x, true));
    return op_slice_axis(tally(places, weights, edges->count + 1), 0, (plait_range){1, -1, 1});
}

plait_tensor plait_count_nonzero(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(over_axes(count_nonzero, call_tensor(x), axes, 0));
}

plait_tensor plait_var(plait_tensor x, plait_axes axes, double correction) {
    RETURN_TENSOR(over_axes(variance, call_tensor(x), axes, correction));
}

plait_tensor plait_std(plait_tensor x, plait_axes axes, double correction) {
    RETURN_TENSOR(over_axes(standard_deviation, call_tensor(x), axes, correction));
}

plait_tensor plait_skew(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(over_axes(skew, call_tensor(x), axes, 0));
}

plait_tensor plait_kurtosis(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(over_axes(kurtosis, call_tensor(x), axes, 0));
}

plait_tensor plait_cov(plait_tensor x, double correction) {
    RETURN_TENSOR(covariance(call_tensor(x), correction));
}

plait_tensor plait_bincount(plait_tensor x, plait_tensor weights, int64_t min_length) {
    RETURN_TENSOR(bincount(call_tensor(x), weights, min_length));
}

plait_tensor plait_histogram(plait_tensor x, plait_tensor edges, plait_tensor weights) {
    RETURN_TENSOR(histogram(call_tensor(x), call_tensor(edges), weights));
}
