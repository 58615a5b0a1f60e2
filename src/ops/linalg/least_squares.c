/* What is built on singular values of which the smallest count as 0. */
#include "ops/linalg/factorisations.h"
#include "ops/linalg/gradients.h"

#include <float.h>

typedef struct {
    Node *x; /* Broadcast with the tolerance. */
    Svd svd;
    Node *is_kept;
} Truncation;

/* `x` is `operand` after to_solver(). The result is on its device, or has none. */
static Node *tolerance_for(Node *operand, const Node *x, plait_tensor handle) {
    const plait_dtype dtype = dtype_part(x->dtype);
    if (!handle.id) {
        double epsilon = dtype == PLAIT_F64 ? DBL_EPSILON : FLT_EPSILON;
        return weak_float((double)max_i64(rows_of(x), columns_of(x)) * epsilon);
    }
    Device *device = NULL;
    Node *tolerance = op_stop_gradient(op_cast(call_tensor(handle), dtype));
    if (!tolerance || common_device((Node *[]){operand, tolerance}, 2, &device) != PLAIT_OK)
        return NULL;
    return node_device(tolerance) ? op_to_device(tolerance, node_device(x)) : tolerance;
}

/* False, with the error recorded, on failure. */
static bool truncate_svd(Node *operand, Node *x, plait_tensor handle, SvdExtent extent,
                         Truncation *truncation) {
    Node *tolerance = x ? tolerance_for(operand, x, handle) : NULL;
    if (!tolerance) return false;
    plait_shape shape = batch_shape(x);
    plait_shape own = node_shape(tolerance);
    if (!shape_broadcast(&shape, &own) || shape.rank + 2 > PLAIT_MAX_RANK) {
        error_record(PLAIT_ERROR_SHAPE, "tolerances of shape %s do not fit matrices of shape %s",
                     shape_text(&own).text, node_shape_text(x).text);
        return false;
    }
    shape.dims[shape.rank++] = rows_of(x);
    shape.dims[shape.rank++] = columns_of(x);
    truncation->x = op_broadcast(x, shape);
    if (!truncation->x || op_svd(truncation->x, extent, &truncation->svd) != PLAIT_OK) return false;
    truncation->is_kept = op_binary(OP_LESS, tolerance->rank ? as_column(tolerance) : tolerance,
                                    truncation->svd.ratios);
    return truncation->is_kept != NULL;
}

static Node *rank_of(const Truncation *truncation) {
    return op_cast(reduce_vectors(OP_ADD, op_cast(truncation->is_kept, PLAIT_I32)), PLAIT_I64);
}

/* v diag(1 / s) rest, with 0 for the reciprocals of the values that are not kept. */
static Node *undo_scaling(const Truncation *truncation, Node *rest) {
    const Svd *svd = &truncation->svd;
    Node *scaled =
        op_where(as_column(truncation->is_kept), op_div(rest, as_column(svd->s)), weak_int(0));
    return op_matmul(adjoint(svd->vh), scaled);
}

/* Its own rule holds where singular values are equal, unlike that of the vectors. */
static Node *pseudo_inverse(const Truncation *truncation) {
    Node *x = truncation->x;
    Node *inverse = undo_scaling(truncation, adjoint(truncation->svd.u));
    if (rows_of(x) >= columns_of(x)) return with_rule(RULE_PINV, &x, inverse);
    Node *tall = op_matrix_transpose(x);
    return op_matrix_transpose(with_rule(RULE_PINV, &tall, op_matrix_transpose(inverse)));
}

static Node *pinv(Node *x, plait_tensor tolerance) {
    Truncation truncation;
    if (!truncate_svd(x, to_solver(x, MATRIX_SVD), tolerance, SVD_REDUCED, &truncation))
        return NULL;
    return from_solver(pseudo_inverse(&truncation), x);
}

static Node *matrix_rank(Node *x, plait_tensor tolerance) {
    Truncation truncation;
    Node *moved = to_solver(op_stop_gradient(x), MATRIX_SVD);
    if (!truncate_svd(x, moved, tolerance, SVD_VALUES, &truncation)) return NULL;
    return from_solver(rank_of(&truncation), x);
}

static plait_status lstsq(Node *operand, Node *b, plait_tensor tolerance, Node **results) {
    Node *a = operand;
    Node *sides = b;
    Truncation truncation;
    TRY(system_to_solver(&a, &sides, MATRIX_SVD));
    if (!truncate_svd(operand, a, tolerance, SVD_REDUCED, &truncation)) return status_of(NULL);
    /* Applying the factors one by one leaves a smaller residual than the pseudo-inverse would. */
    Node *x = undo_scaling(&truncation, op_matmul(adjoint(truncation.svd.u), sides));
    if (x && x->tapes)
        x = with_rule(RULE_SAME_VALUE, (Node *[]){op_matmul(pseudo_inverse(&truncation), sides)},
                      x);
    Node *misses = squared_magnitude(op_sub(op_matmul(a, x), sides));
    Node *residuals = reduce_vectors(OP_ADD, op_matrix_transpose(misses));
    results[0] = b->rank == 1 ? only_column(x) : x;
    results[1] = b->rank == 1 ? only_column(residuals) : residuals;
    results[2] = rank_of(&truncation);
    results[3] = truncation.svd.s;
    return PLAIT_OK;
}

plait_tensor plait_pinv(plait_tensor x, plait_tensor tolerance) {
    RETURN_TENSOR(pinv(call_tensor(x), tolerance));
}

plait_tensor plait_matrix_rank(plait_tensor x, plait_tensor tolerance) {
    RETURN_TENSOR(matrix_rank(call_tensor(x), tolerance));
}

plait_status plait_lstsq(plait_tensor a, plait_tensor b, plait_tensor tolerance, plait_tensor *x,
                         plait_tensor *residuals, plait_tensor *rank,
                         plait_tensor *singular_values) {
    call_begin(__func__);
    Node *operand = call_tensor(a);
    Node *results[4] = {NULL};
    plait_status status = lstsq(operand, call_tensor(b), tolerance, results);
    return hand_over_from_solver(status, operand, results,
                                 (plait_tensor *[]){x, residuals, rank, singular_values}, 4);
}
