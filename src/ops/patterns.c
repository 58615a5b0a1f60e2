/* Tensors computed from their own positions. */
#include "ops/arrange.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Each element's column less its row, compared with `offset`. */
static Node *compare_diagonal(ScalarOp op, Device *device, int64_t rows, int64_t columns,
                              int64_t offset) {
    int64_t count = 0;
    const plait_shape shape = PLAIT_SHAPE(rows, columns);
    if (!device || shape_count(&shape, &count) != PLAIT_OK) return NULL;
    return op_binary(
        op,
        op_sub(op_positions_along(device, 2, 1, columns), op_positions_along(device, 2, 0, rows)),
        weak_int(clamp_diagonal(offset, rows, columns)));
}

Node *op_eye(Device *device, plait_dtype dtype, int64_t rows, int64_t columns, int64_t offset) {
    return op_cast(compare_diagonal(OP_EQUAL, device, rows, columns, offset), dtype);
}

static Node *triangle(Node *x, int64_t offset, bool is_lower) {
    if (!require_matrix(x)) return NULL;
    Node *is_below = compare_diagonal(is_lower ? OP_LESS_EQUAL : OP_LESS, node_device(x),
                                      x->dims[x->rank - 2], x->dims[x->rank - 1], offset);
    Node *zero = op_cast(weak_int(0), x->dtype);
    return is_lower ? op_where(is_below, x, zero) : op_where(is_below, zero, x);
}

Node *op_tril(Node *x, int64_t offset) {
    return triangle(x, offset, true);
}

Node *op_triu(Node *x, int64_t offset) {
    return triangle(x, offset, false);
}

/* `x`, an f64 on the host, rounded to `bits` significant bits by Veltkamp's method. */
static Node *leading_bits(Node *x, int bits) {
    Node *scaled = op_mul(x, weak_float(ldexp(1, DBL_MANT_DIG - bits) + 1));
    return op_sub(scaled, op_sub(scaled, x));
}

/* start + i * step in f32, nearly as if rounded from f64: the large product is exact, and what the
 * rounding of `start` and `step` lost is added last. The scale keeps the product finite. */
static Node *narrow_progression(Node *positions, Node *start, Node *step, int64_t step_count) {
    int bits = FLT_MANT_DIG;
    while (bits > 1 && step_count >> (FLT_MANT_DIG - bits)) bits--;
    Node *span = op_mul(op_unary(OP_ABS, step), weak_int(step_count));
    Node *scale =
        op_where(op_binary(OP_LESS, span, weak_float(FLT_MAX / 2)), weak_float(1), weak_float(4));
    start = op_div(start, scale);
    step = op_div(step, scale);
    Node *coarse_start = leading_bits(start, FLT_MANT_DIG);
    Node *coarse_step = leading_bits(step, bits);
    Node *index = op_cast(positions, PLAIT_F32);
    Node *coarse = op_add(op_mul(index, coarse_step), coarse_start);
    Node *fine = op_add(op_mul(index, op_sub(step, coarse_step)), op_sub(start, coarse_start));
    return op_mul(op_add(coarse, fine), scale);
}

static Node *with_element(Node *values, Node *positions, int64_t position, Node *value) {
    return op_where(op_binary(OP_EQUAL, positions, weak_int(position)), value, values);
}

/* `start` and `step` are weak floats. The result is f64 if `dtype` is made of f64, and else f32. */
static Node *progression(Node *positions, plait_dtype dtype, Node *start, Node *step,
                         int64_t step_count) {
    Node *values = dtype_part(dtype) == PLAIT_F64
                       ? op_add(op_mul(op_cast(positions, PLAIT_F64), step), start)
                       : narrow_progression(positions, start, step, step_count);
    return with_element(values, positions, 0, start);
}

/* Of whole numbers, in arithmetic that wraps, which gives each value that fits. */
static Node *whole_progression(Node *positions, plait_dtype dtype, double first, double second) {
    if (!positions || positions->count == 0) return op_cast(positions, dtype);
    if (positions->count == 1) second = first;
    const double last = first + (double)(positions->count - 1) * (second - first);
    const double limit = ldexp(1, 8 * (int)plait_dtype_size(dtype) - dtype_is_signed(dtype));
    const double ends[] = {first, last};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i] >= (dtype_is_signed(dtype) ? -limit : 0) && ends[i] < limit) continue;
        return REFUSE(PLAIT_ERROR_DTYPE, "the integer %.17g does not fit in %s", ends[i],
                      plait_dtype_name(dtype));
    }
    const plait_dtype wide = dtype == PLAIT_U64 ? PLAIT_U64 : PLAIT_I64;
    Node *start = op_cast(weak_float(first), wide);
    Node *stride = op_sub(op_cast(weak_float(second), wide), start);
    return op_cast(op_add(op_mul(op_cast(positions, wide), stride), start), dtype);
}

static Node *arange_float(Device *device, plait_dtype dtype, double start, double stop,
                          double step) {
    if (!device) return NULL;
    if (step == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "the step is 0");
    const double steps = (stop - start) / step;
    if (isnan(steps)) return REFUSE(PLAIT_ERROR_ARGUMENT, "the number of elements is NaN");
    /* The quotient may underflow. */
    const bool has_start = step > 0 ? start < stop : start > stop;
    const int64_t count = (int64_t)fmin(fmax(ceil(steps), has_start), 0x1p62);
    Node *positions = op_positions(device, PLAIT_SHAPE(count));
    if (dtype_is_integer(dtype))
        return whole_progression(positions, dtype, trunc(start), trunc(start + step));
    return op_cast(progression(positions, dtype, weak_float(start), weak_float(step), count),
                   dtype);
}

static Node *weak_part(Node *bound, Part part) {
    Node *value = op_cast(op_part(bound, part), PLAIT_F64);
    /* A copy, since the caller's own scalar must stay as it is. */
    value = op_apply(OP_CAST, PLAIT_F64, value, NULL, NULL);
    if (value) value->is_weak = true;
    return value;
}

static Node *linspace_part(Node *positions, plait_dtype dtype, Node *start, Node *stop,
                           int64_t step_count) {
    Node *step = op_div(op_sub(stop, start), weak_int(step_count));
    Node *values = progression(positions, dtype, start, step, step_count);
    return with_element(values, positions, step_count, stop);
}

static Node *linspace(Device *device, plait_dtype dtype, Node *start, Node *stop, int64_t count,
                      bool includes_stop) {
    if (!device || !start || !stop) return NULL;
    if (node_device(start) || node_device(stop))
        return REFUSE(PLAIT_ERROR_ARGUMENT, "the bounds must be scalars without a device");
    const bool has_complex_bound = dtype_is_complex(start->dtype) || dtype_is_complex(stop->dtype);
    if (has_complex_bound ? !dtype_is_complex(dtype) : !dtype_is_inexact(dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "the dtype must be %s, not %s",
                      has_complex_bound ? "complex" : "a float or complex",
                      plait_dtype_name(dtype));
    }
    Node *positions = op_positions(device, PLAIT_SHAPE(count));
    if (!positions) return NULL;
    Node *parts[2] = {NULL};
    for (int i = 0; i < 1 + has_complex_bound; i++) {
        parts[i] = linspace_part(positions, dtype, weak_part(start, i), weak_part(stop, i),
                                 max_i64(count - includes_stop, 1));
    }
    return op_cast(has_complex_bound ? op_complex(parts[0], parts[1]) : parts[0], dtype);
}

static plait_status meshgrid(const plait_tensor *vectors, size_t count, bool is_cartesian,
                             Node **grids) {
    if (count > PLAIT_MAX_RANK) {
        return FAIL(PLAIT_ERROR_SHAPE, "%zu vectors are more than the limit of %d axes", count,
                    PLAIT_MAX_RANK);
    }
    if (count > 0) TRY(REQUIRE(vectors));
    plait_shape shape = {.rank = (int)count};
    int axes[PLAIT_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        grids[i] = call_tensor(vectors[i]);
        TRY(status_of(grids[i]));
        if (grids[i]->rank != 1)
            return FAIL(PLAIT_ERROR_SHAPE, "shape %s is not a vector",
                        node_shape_text(grids[i]).text);
        axes[i] = is_cartesian && count > 1 && i < 2 ? 1 - i : i;
        shape.dims[axes[i]] = grids[i]->count;
    }
    for (int i = 0; i < shape.rank; i++) {
        plait_shape line = shape;
        for (int axis = 0; axis < shape.rank; axis++)
            line.dims[axis] = axis == axes[i] ? shape.dims[axis] : 1;
        grids[i] = op_broadcast(op_reshape(grids[i], line), shape);
        TRY(status_of(grids[i]));
    }
    return PLAIT_OK;
}

plait_tensor plait_eye(plait_device device, plait_dtype dtype, int64_t rows, int64_t columns,
                       int64_t offset) {
    RETURN_TENSOR(op_eye(call_device(device), dtype, rows, columns, offset));
}

plait_tensor plait_arange_float(plait_device device, plait_dtype dtype, double start, double stop,
                                double step) {
    RETURN_TENSOR(arange_float(call_device(device), dtype, start, stop, step));
}

plait_tensor plait_linspace(plait_device device, plait_dtype dtype, plait_tensor start,
                            plait_tensor stop, int64_t count, bool includes_stop) {
    RETURN_TENSOR(linspace(call_device(device), dtype, call_tensor(start), call_tensor(stop), count,
                           includes_stop));
}

plait_tensor plait_tril(plait_tensor x, int64_t offset) {
    RETURN_TENSOR(op_tril(call_tensor(x), offset));
}

plait_tensor plait_triu(plait_tensor x, int64_t offset) {
    RETURN_TENSOR(op_triu(call_tensor(x), offset));
}

plait_status plait_meshgrid(const plait_tensor *vectors, size_t count, bool is_cartesian,
                            plait_tensor *grids) {
    call_begin(__func__);
    Node *nodes[PLAIT_MAX_RANK] = {NULL};
    plait_status status = count > 0 ? REQUIRE(grids) : PLAIT_OK;
    if (status == PLAIT_OK) status = meshgrid(vectors, count, is_cartesian, nodes);
    return call_end(hand_over_views(status, nodes, count, grids));
}
