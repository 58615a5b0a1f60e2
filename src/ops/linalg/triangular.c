/* The factorisations with one triangle: Cholesky and QR. */
#include "ops/linalg/gradients.h"
#include "ops/linalg/routines.h"

static Node *lower_cholesky(Node *x) {
    if (!x || x->count == 0) return x;
    Node *bindings[] = {other_order(hermitian_half(x)), new_outcomes(x)};
    if (run_on_matrices(routine_for(MATRIX_CHOLESKY, x), 0, bindings, 2, 0) != PLAIT_OK)
        return NULL;
    /* Libraries differ on whether NaN is a failure. Any NaN reaches the diagonal. */
    Node *diagonal = op_part(op_diagonal(bindings[0], 0), PART_REAL);
    Node *has_nan = reduce_vectors(OP_OR, op_isnan(diagonal));
    if (refuse_matrices(op_binary(OP_OR, op_cast(bindings[1], PLAIT_BOOL), has_nan),
                        "is not positive definite") != PLAIT_OK)
        return NULL;
    return with_rule(RULE_CHOLESKY, &x, op_tril(other_order(bindings[0]), 0));
}

static Node *cholesky(Node *x, bool is_upper) {
    Node *moved = to_solver(require_square(x), MATRIX_CHOLESKY);
    /* The transpose of a Hermitian matrix is its conjugate, whose factor is the conjugate too. */
    return from_solver(is_upper ? op_matrix_transpose(lower_cholesky(op_matrix_transpose(moved)))
                                : lower_cholesky(moved),
                       x);
}

/* The first `width` columns of the product of the reflectors. */
static Node *expand_q(const Node *x, Node *reflectors, Node *scales, int64_t width) {
    const int64_t m = rows_of(x);
    const int64_t k = diagonal_length(x);
    if (x->count == 0) return identities_like(x, m, width);
    if (check_matrix_size(m, width) != PLAIT_OK) return NULL;
    Node *columns = rows_between(reflectors, 0, k);
    if (width > k) {
        Node *room =
            op_full(node_device(x), x->dtype, matrices_shape(x, width - k, m), weak_int(0));
        columns = op_concat((Node *[]){columns, room}, 2, -2);
    }
    Node *bindings[] = {scales, columns};
    MatrixRoutine routine = routine_for(MATRIX_EXPAND_Q, x);
    routine.columns = (int)width;
    return run_on_matrices(routine, k, bindings, 2, 1) == PLAIT_OK ? other_order(bindings[1])
                                                                   : NULL;
}

static plait_status qr(Node *x, bool is_complete, bool gives_q, Node **results) {
    TRY(status_of(x));
    const int64_t k = diagonal_length(x);
    const int64_t width = is_complete ? rows_of(x) : k;
    Node *bindings[] = {other_order(x), op_blank(node_device(x), x->dtype, vectors_shape(x, k))};
    TRY(run_on_matrices(routine_for(MATRIX_QR, x), 0, bindings, 2, 0));
    results[1] = op_triu(rows_between(other_order(bindings[0]), 0, width), 0);
    if (!gives_q && !x->tapes) return PLAIT_OK;
    results[0] = expand_q(x, bindings[0], bindings[1], width);
    return differentiate_by(width > k ? RULE_NONE_FOR_FULL_QR : RULE_QR, &x, results);
}

plait_tensor plait_cholesky(plait_tensor x, bool is_upper) {
    RETURN_TENSOR(cholesky(call_tensor(x), is_upper));
}

plait_status plait_qr(plait_tensor x, bool is_complete, plait_tensor *q, plait_tensor *r) {
    call_begin(__func__);
    Node *operand = call_tensor(x);
    Node *results[2] = {NULL};
    plait_status status = qr(to_solver(operand, MATRIX_QR), is_complete, q != NULL, results);
    return hand_over_from_solver(status, operand, results, (plait_tensor *[]){q, r}, 2);
}
