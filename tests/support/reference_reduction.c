#include "reference.h"

#include <math.h>

void total_add(Total *total, double term, double slack) {
    if (total->count++ == 0) total->grain = 1;
    total->sum += term;
    total->slack += slack;
    if (!isfinite(term)) return;
    total->magnitude += fabs(term);
    while (total->grain > 0 && term / total->grain != floor(term / total->grain))
        total->grain = total->grain > 0x1p-12 ? total->grain / 2 : 0;
}

double total_error(const Total *total, plait_dtype dtype, double roundings) {
    double epsilon = dtype_epsilon(dtype), magnitude = total->magnitude + total->slack;
    if (!isfinite(dtype_round(dtype, magnitude))) return INFINITY;
    if (total->slack == 0 && magnitude * epsilon <= 2 * total->grain) return 0;
    return total->slack + roundings * epsilon * magnitude;
}

Element element_within(plait_dtype dtype, double value, double error) {
    Element element = element_between(dtype, value, value - error, value + error);
    if (!isfinite(error)) element.slack = INFINITY;
    return element;
}

/* Long sums are pairwise or blocked, so their error grows with the logarithm of their length. */
static double sum_roundings(int64_t count) {
    return fmin((double)count, 4 + log2((double)count + 1));
}

/* The elements that reduce to one. */
typedef struct Row {
    plait_dtype dtype;
    const Element *at;
    int64_t count;
} Row;

static double largest_slack(Row row) {
    double slack = 0;
    for (int64_t i = 0; i < row.count; i++) slack = fmax(slack, row.at[i].slack);
    return slack;
}

static Element real_sum(Row row, bool mean) {
    Total total = {0};
    for (int64_t i = 0; i < row.count; i++) total_add(&total, row.at[i].real, row.at[i].slack);
    plait_dtype working = dtype_working(row.dtype);
    double error = total_error(&total, working, sum_roundings(row.count));
    if (!mean) return element_within(row.dtype, (double)total.sum, error);
    if (row.count == 0) return (Element){.real = NAN};
    double value = (double)(total.sum / row.count);
    double division_error = isfinite(value) ? 4 * dtype_epsilon(working) * fabs(value) : 0;
    return element_within(row.dtype, value, error / (double)row.count + division_error);
}

static Element real_product(Row row) {
    long double product = 1, widest = 1;
    double growth = 0, shrinkage = 0;
    for (int64_t i = 0; i < row.count; i++) {
        double factor = fabs(row.at[i].real) + row.at[i].slack;
        product *= row.at[i].real;
        widest *= factor;
        if (factor > 0 && isfinite(factor)) *(factor > 1 ? &growth : &shrinkage) += log2(factor);
    }
    /* Some order of these factors would leave the range of f32 on the way. */
    if (growth > 120 || shrinkage < -120 || isinf(largest_slack(row)))
        return (Element){.real = 0, .slack = INFINITY};
    if (!isfinite(product))
        return element_within(row.dtype, (double)product, largest_slack(row) > 0 ? INFINITY : 0);
    double rounding = (double)row.count * dtype_epsilon(dtype_working(row.dtype));
    return element_within(row.dtype, (double)product,
                          (double)(widest * (1 + rounding) - fabsl(product)));
}

static Element whole_fold(Op op, Row row) {
    uint64_t result = op == OP_PROD || op == OP_ALL;
    for (int64_t i = 0; i < row.count; i++) {
        uint64_t term = (uint64_t)row.at[i].whole;
        result = op == OP_SUM ? result + term : op == OP_ANY ? result | term : result * term;
    }
    return (Element){.whole = (int64_t)result, .slack = largest_slack(row)};
}

static bool beats(plait_dtype dtype, bool largest, Element a, Element b) {
    if (dtype_is_float(dtype))
        return !isnan(b.real) && (isnan(a.real) || (largest ? a.real > b.real : a.real < b.real));
    bool less = dtype == PLAIT_U64 ? (uint64_t)a.whole < (uint64_t)b.whole : a.whole < b.whole;
    return a.whole != b.whole && less != largest;
}

static Element extreme(Op op, Row row) {
    int64_t best = 0;
    for (int64_t i = 1; i < row.count; i++)
        if (beats(row.dtype, op == OP_MAX || op == OP_ARGMAX, row.at[i], row.at[best])) best = i;
    Element winner = row.at[best];
    double slack = largest_slack(row);
    if (op == OP_MAX || op == OP_MIN) {
        winner.slack = slack;
        return winner;
    }
    bool unknown = isinf(slack);
    for (int64_t i = 0; slack > 0 && !unknown && i < row.count; i++) {
        double margin = row.at[i].slack + winner.slack;
        unknown = i != best && margin > 0 && fabs(row.at[i].real - winner.real) <= margin;
    }
    return (Element){.whole = best, .slack = unknown ? INFINITY : 0};
}

static Element reduce_row(Op op, Row row) {
    if (op >= OP_MAX && op <= OP_ARGMIN) return extreme(op, row);
    if (!dtype_is_float(row.dtype)) return whole_fold(op, row);
    return op == OP_PROD ? real_product(row) : real_sum(row, op == OP_MEAN);
}

static void softmax_row(Op op, Row row, Element *out) {
    double peak = extreme(OP_MAX, row).real, slack = largest_slack(row);
    long double sum = 0;
    for (int64_t i = 0; i < row.count; i++) sum += exp(row.at[i].real - peak);
    plait_dtype working = dtype_working(row.dtype);
    for (int64_t i = 0; i < row.count; i++) {
        double logarithm = (double)(row.at[i].real - peak - logl(sum));
        /* Of the logarithm: two exponentials, a division, the sum, and rounding x - peak. */
        double roundings = 12 + sum_roundings(row.count) + 2 * fabs(logarithm);
        double error = isfinite(logarithm) ? 2 * slack + roundings * dtype_epsilon(working) : 0;
        double value = op == OP_SOFTMAX ? exp(logarithm) : logarithm;
        if (op == OP_SOFTMAX && error > 0)
            error = fmax(value * expm1(error), dtype_smallest_normal(working));
        out[i] = element_within(row.dtype, value, isinf(slack) ? INFINITY : error);
    }
}

static plait_dtype accumulated_dtype(Op op, plait_dtype dtype) {
    if (op == OP_ALL || op == OP_ANY) return PLAIT_BOOL;
    if (dtype_is_float(dtype) || (op >= OP_MAX && op <= OP_ARGMIN)) return dtype;
    if (op != OP_SUM && op != OP_PROD) return PLAIT_F32;
    return dtype == PLAIT_BOOL || dtype_is_signed(dtype) ? PLAIT_I64 : PLAIT_U64;
}

/* `x` with the axes in `mask` moved to the end. */
static const Array *rows_last(const Array *x, unsigned mask) {
    Call permute = {.op = OP_PERMUTE};
    for (unsigned reduced = 0; reduced <= 1; reduced++)
        for (int axis = 0; axis < x->shape.rank; axis++)
            if (((mask >> axis) & 1) == reduced) permute.axes.axes[permute.axes.count++] = axis;
    return HOST_CALL(permute, x);
}

static const Array *softmax(Op op, const Array *x, int axis) {
    const Array *rows = rows_last(x, 1U << axis);
    const Array *places = rows_last(reference_positions(x->shape), 1U << axis);
    Array *by_row = array_new(x->dtype, rows->shape), *result = array_new(x->dtype, x->shape);
    int64_t length = x->shape.dims[axis];
    for (int64_t i = 0; i < x->size; i += length)
        softmax_row(op, (Row){x->dtype, rows->at + i, length}, by_row->at + i);
    for (int64_t i = 0; i < x->size; i++) result->at[places->at[i].whole] = by_row->at[i];
    return result;
}

const Array *reference_reduction(const Call *call, const Array *x) {
    Op op = call->op;
    x = reference_conform(x, accumulated_dtype(op, x->dtype), x->shape);
    if (op >= OP_SOFTMAX) return softmax(op, x, reference_axis(call->axis, x->shape.rank));
    unsigned mask = reference_axis_mask(call->axes, x->shape.rank);
    plait_shape shape = {0};
    int64_t length = 1;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool reduced = (mask >> axis) & 1;
        if (reduced) length *= x->shape.dims[axis];
        if (!reduced || call->axes.keepdims)
            shape.dims[shape.rank++] = reduced ? 1 : x->shape.dims[axis];
    }
    if (length == 0 && op >= OP_MAX && op <= OP_ARGMIN) return array_error(PLAIT_ERROR_SHAPE);
    const Array *rows = rows_last(x, mask);
    Array *result = array_new(op == OP_ARGMAX || op == OP_ARGMIN ? PLAIT_I64 : x->dtype, shape);
    for (int64_t i = 0; i < result->size; i++)
        result->at[i] = reduce_row(op, (Row){x->dtype, rows->at + i * length, length});
    return result;
}

static Element dot(Row a, Row b) {
    Total total = {0};
    uint64_t whole = 0;
    for (int64_t i = 0; i < a.count; i++) {
        Element x = a.at[i], y = b.at[i];
        if (isinf(x.slack) || isinf(y.slack)) return (Element){.whole = 0, .slack = INFINITY};
        if (!dtype_is_float(a.dtype)) {
            whole += (uint64_t)x.whole * (uint64_t)y.whole;
            continue;
        }
        double slack = 0;
        if (x.slack + y.slack > 0)
            slack = x.slack * (fabs(y.real) + y.slack) + y.slack * fabs(x.real);
        total_add(&total, x.real * y.real, slack);
    }
    if (!dtype_is_float(a.dtype)) return (Element){.whole = dtype_wrap(a.dtype, whole)};
    /* Products are added one after another, and their errors grow like a random walk. */
    double roundings = fmin((double)a.count, 4 + sqrt((double)a.count));
    return element_within(a.dtype, (double)total.sum,
                          total_error(&total, dtype_working(a.dtype), roundings));
}

static plait_shape with_matrix(plait_shape batch, int64_t rows, int64_t columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

const Array *reference_matmul(const Array *a, const Array *b) {
    plait_dtype dtype = reference_promote((const Array *[]){a, b}, 2);
    if (dtype == PLAIT_NO_DTYPE || dtype == PLAIT_BOOL) return array_error(PLAIT_ERROR_DTYPE);
    if (a->shape.rank == 0 || b->shape.rank == 0) return array_error(PLAIT_ERROR_SHAPE);
    bool has_rows = a->shape.rank > 1, has_columns = b->shape.rank > 1;
    a = has_rows ? a : HOST(EXPAND, a);
    b = has_columns ? HOST(TRANSPOSE, b) : HOST(EXPAND, b);
    plait_shape batch = a->shape, other = b->shape;
    batch.rank -= 2;
    other.rank -= 2;
    int64_t m = batch.dims[batch.rank], k = batch.dims[batch.rank + 1], n = other.dims[other.rank];
    if (other.dims[other.rank + 1] != k || !reference_merge_shape(&batch, other))
        return array_error(PLAIT_ERROR_SHAPE);
    a = reference_conform(a, dtype, with_matrix(batch, m, k));
    b = reference_conform(b, dtype, with_matrix(batch, n, k));
    if (has_rows) batch.dims[batch.rank++] = m;
    if (has_columns) batch.dims[batch.rank++] = n;
    Array *result = array_new(dtype, batch);
    for (int64_t i = 0; i < result->size; i++)
        result->at[i] = dot((Row){dtype, a->at + i / n * k, k},
                            (Row){dtype, b->at + (i / (m * n) * n + i % n) * k, k});
    return result;
}
