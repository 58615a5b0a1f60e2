/* Medians, quantiles and modes, read off sorted rows. */
#include "ops/launch.h"
#include "ops/maths.h"
#include "ops/scan.h"
#include "ops/sorting.h"
#include "ops/sorting/keys.h"

#include <math.h>

/* A matrix with a sorted row for each element of the reduction, whose shape it also gives. */
static Node *sorted_rows(Node *x, const plait_axes *axes, plait_shape *reduced) {
    uint32_t mask = 0;
    if (!on_device(with_order(x)) || axes_mask(axes, x->rank, &mask) != PLAIT_OK) return NULL;
    uint8_t order[PLAIT_MAX_RANK];
    int placed = 0;
    *reduced = (plait_shape){0};
    for (int axis = 0; axis < x->rank; axis++) {
        const bool is_kept = !mask_has(mask, axis);
        if (is_kept) order[placed++] = (uint8_t)axis;
        if (is_kept || axes->keepdims) reduced->dims[reduced->rank++] = is_kept ? x->dims[axis] : 1;
    }
    for (int axis = 0; axis < x->rank; axis++) {
        if (mask_has(mask, axis)) order[placed++] = (uint8_t)axis;
    }
    const plait_shape matrix = PLAIT_SHAPE(reduced_count(x, ~mask), reduced_count(x, mask));
    return op_sort(op_reshape(op_permute(x, order), matrix), 1, false);
}

static plait_dtype float_dtype(const Node *x) {
    return dtype_is_float(x->dtype) ? x->dtype : PLAIT_F32;
}

static Node *column(Node *rows, int64_t place) {
    return op_part_along(rows, 1, place, place + 1);
}

/* NaN sorts last. */
static Node *unless_nan(Node *rows, Node *result) {
    if (!dtype_is_float(rows->dtype)) return result;
    Node *last = op_widen(column(rows, rows->dims[1] - 1));
    return op_cast(op_where(op_isnan(last), last, result), rows->dtype);
}

/* Integers are added before they are rounded, since large ones may cancel. */
static Node *midpoint(Node *a, Node *b) {
    Node *half = weak_float(0.5);
    if (a && dtype_is_integer(a->dtype)) {
        Node *differing = op_binary(OP_XOR, a, b);
        Node *below =
            op_add(op_binary(OP_AND, a, b), op_binary(OP_SHIFT_RIGHT, differing, weak_int(1)));
        return op_add(op_widen(below), op_mul(op_binary(OP_AND, differing, weak_int(1)), half));
    }
    a = op_widen(a);
    b = op_widen(b);
    Node *sum = op_add(a, b);
    return op_where(op_isfinite(sum), op_mul(sum, half), op_add(op_mul(a, half), op_mul(b, half)));
}

static Node *median(Node *x, plait_axes axes) {
    plait_shape reduced;
    Node *rows = sorted_rows(x, &axes, &reduced);
    if (!rows) return NULL;
    if (rows->count == 0) return op_full(node_device(x), float_dtype(x), reduced, weak_float(NAN));
    const int64_t length = rows->dims[1];
    Node *middle = column(rows, length / 2);
    if (length % 2 == 0) middle = midpoint(column(rows, length / 2 - 1), middle);
    return op_reshape(unless_nan(rows, op_widen(middle)), reduced);
}

/* Works from the nearer end, so it is exact at both and never leaves [a, b]. A gap that is not
 * finite would turn every result into NaN. */
static Node *interpolate(Node *a, Node *b, Node *fraction) {
    Node *gap = op_sub(b, a);
    Node *rest = op_sub(weak_int(1), fraction);
    Node *usual = op_where(op_binary(OP_LESS, fraction, weak_float(0.5)),
                           op_add(a, op_mul(gap, fraction)), op_sub(b, op_mul(gap, rest)));
    Node *extreme = op_where(op_binary(OP_EQUAL, fraction, weak_int(0)), a,
                             op_add(op_mul(a, rest), op_mul(b, fraction)));
    return op_where(op_isfinite(gap), usual, extreme);
}

/* q * last, as an i64 and what is left over. */
typedef struct {
    Node *whole;
    Node *fraction;
} Place;

static Place split(Node *x) {
    Node *whole = op_unary(OP_FLOOR, op_stop_gradient(x));
    return (Place){op_cast(whole, PLAIT_I64), op_sub(x, whole)};
}

/* An f32 product would miss by whole elements in a long row, so most of it is in fixed point. */
static Place place_of(Node *q, int64_t last) {
    if (!q || q->dtype == PLAIT_F64) return split(op_mul(q, weak_int(last)));
    const Place scaled = split(op_mul(q, weak_float(0x1p32)));
    Node *product = op_mul(scaled.whole, weak_int(last));
    Node *low = op_cast(op_cast(product, PLAIT_U32), PLAIT_F32);
    const Place rest =
        split(op_mul(op_add(low, op_mul(scaled.fraction, weak_int(last))), weak_float(0x1p-32)));
    return (Place){op_add(op_binary(OP_SHIFT_RIGHT, product, weak_int(32)), rest.whole),
                   rest.fraction};
}

/* As f64 on the host or where either is, and else as f32. */
static Node *checked_quantiles(Node *q, Node *x) {
    Device *device = NULL;
    if (!x || !with_order(q) || common_device((Node *[]){x, q}, 2, &device) != PLAIT_OK)
        return NULL;
    if (q->rank > 1) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the quantiles must be a scalar or a vector, not shape %s",
                      node_shape_text(q).text);
    }
    if (node_device(q) && x->dtype != PLAIT_F64) return op_widen(q);
    q = op_cast(q, PLAIT_F64);
    if (!q || node_device(q) || q->is_symbolic) return q;
    if (q->scalar.real >= 0 && q->scalar.real <= 1) return q;
    return REFUSE(PLAIT_ERROR_ARGUMENT, "the quantile %g is not in [0, 1]", q->scalar.real);
}

static Node *columns(Node *rows, Node *places) {
    return op_widen(op_take(rows,
                            op_reshape(op_to_device(places, node_device(rows)),
                                       PLAIT_SHAPE(places ? places->count : 0)),
                            1));
}

static Node *quantile(Node *x, Node *q, plait_axes axes) {
    plait_shape reduced;
    q = checked_quantiles(q, x);
    Node *rows = q ? sorted_rows(x, &axes, &reduced) : NULL;
    if (!rows) return NULL;
    int64_t dims[PLAIT_MAX_RANK + 1] = {q->count};
    for (int i = 0; i < reduced.rank; i++) dims[q->rank + i] = reduced.dims[i];
    const plait_shape shape = plait_shape_from(dims, (size_t)q->rank + (size_t)reduced.rank);
    Node *undefined = op_full(node_device(x), float_dtype(x), shape, weak_float(NAN));
    if (!undefined || rows->count == 0) return undefined;

    const int64_t last = rows->dims[1] - 1;
    const Place place = place_of(q, last);
    /* A quantile that only the device knows to be bad becomes an index that is out of range. */
    Node *is_valid = op_binary(OP_AND, op_binary(OP_LESS_EQUAL, weak_int(0), q),
                               op_binary(OP_LESS_EQUAL, q, weak_int(1)));
    Node *below = op_where(is_valid, place.whole, weak_int(last + 1));
    Node *above = op_binary(OP_MIN, op_add(below, weak_int(1)), weak_int(last));
    Node *result = interpolate(columns(rows, below), columns(rows, above),
                               op_cast(place.fraction, dtype_computed(float_dtype(x))));
    return op_reshape(op_matrix_transpose(unless_nan(rows, result)), shape);
}

static plait_status mode(Node *x, plait_axes axes, Node **results) {
    plait_shape reduced;
    Node *rows = sorted_rows(x, &axes, &reduced);
    TRY(status_of(rows));
    const int64_t length = rows->dims[1];
    if (length == 0) {
        return FAIL(PLAIT_ERROR_SHAPE, "shape %s is empty along a reduced axis, so it has no mode",
                    node_shape_text(x).text);
    }
    Node *places = op_positions_along(node_device(x), 2, 1, length);
    Node *starts = op_scan(OP_MAX, op_where(run_starts(rows, true), places, weak_int(0)), 1);
    Node *repeats = op_sub(places, starts);
    Node *most = op_reduce(OP_MAX, repeats, 2);
    Node *candidates = op_where(op_binary(OP_EQUAL, repeats, most), starts, weak_int(length));
    results[0] = op_reshape(op_gather(rows, op_reduce(OP_MIN, candidates, 2), 1), reduced);
    results[1] = op_reshape(op_cast(op_add(most, weak_int(1)), PLAIT_I64), reduced);
    return PLAIT_OK;
}

plait_tensor plait_median(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(median(call_tensor(x), axes));
}

plait_tensor plait_quantile(plait_tensor x, plait_tensor q, plait_axes axes) {
    RETURN_TENSOR(quantile(call_tensor(x), call_tensor(q), axes));
}

plait_status plait_mode(plait_tensor x, plait_axes axes, plait_tensor *values,
                        plait_tensor *counts) {
    call_begin(__func__);
    Node *results[2] = {NULL};
    plait_status status = mode(call_tensor(x), axes, results);
    return launch_hand_over(status, results, (plait_tensor *[]){values, counts}, 2);
}
