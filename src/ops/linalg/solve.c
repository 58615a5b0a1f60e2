/* LU, and what is built on it and on triangles: solvers, the inverse and the determinant. */
#include "ops/linalg/factorisations.h"
#include "ops/linalg/gradients.h"
#include "ops/product.h"

#include <math.h>

typedef struct {
    Node *triangles; /* Both in one column-major matrix. */
    Node *pivots;
} Lu;

static plait_status factorise(Node *a, Lu *lu) {
    TRY(status_of(a));
    Node *bindings[] = {other_order(a),
                        op_blank(node_device(a), PLAIT_I32, vectors_shape(a, diagonal_length(a)))};
    TRY(run_on_matrices(routine_for(MATRIX_LU, a), 0, bindings, 2, 0));
    *lu = (Lu){bindings[0], bindings[1]};
    return PLAIT_OK;
}

static plait_status refuse_singular(Node *triangle) {
    return refuse_matrices(reduce_vectors(OP_OR, equals(op_diagonal(triangle, 0), 0)),
                           "is singular");
}

static Node *substitute(Lu lu, Node *b) {
    if (!lu.triangles || !b) return NULL;
    Node *bindings[] = {lu.triangles, lu.pivots, other_order(b)};
    MatrixRoutine routine = routine_for(MATRIX_LU_SOLVE, lu.triangles);
    if (run_on_matrices(routine, columns_of(b), bindings, 3, 2) != PLAIT_OK) return NULL;
    return other_order(bindings[2]);
}

/* The check comes last, so that the device has all the work before anything waits for it. */
static Node *solve_general(Node *a, Node *b, bool refuses_singular) {
    Lu lu;
    Node *x = b && factorise(a, &lu) == PLAIT_OK ? substitute(lu, b) : NULL;
    return x && refuses_singular && refuse_singular(lu.triangles) != PLAIT_OK ? NULL : x;
}

static Node *solve_triangle(Node *a, Node *b, bool is_upper) {
    Node *bindings[] = {other_order(a), other_order(b)};
    MatrixRoutine routine = routine_for(MATRIX_TRIANGULAR_SOLVE, a);
    routine.is_upper = is_upper;
    if (run_on_matrices(routine, columns_of(b), bindings, 2, 1) != PLAIT_OK ||
        refuse_singular(bindings[0]) != PLAIT_OK)
        return NULL;
    return other_order(bindings[1]);
}

Node *op_solve(Node *a, Node *b, SystemKind kind) {
    if (!a || !b) return NULL;
    if (b->count == 0) return b;
    Node *inputs[] = {a, b};
    if (kind == SYSTEM_GENERAL) return with_rule(RULE_SOLVE, inputs, solve_general(a, b, true));
    return with_rule(kind == SYSTEM_UPPER ? RULE_SOLVE_UPPER : RULE_SOLVE_LOWER, inputs,
                     solve_triangle(a, b, kind == SYSTEM_UPPER));
}

/* A batch that shares one matrix is one system with many right sides, and so is its gradient. */
static Node *solve_broadcasting(Node *a, Node *b, SystemKind kind) {
    const int64_t n = rows_of(a);
    const int64_t sides = columns_of(b);
    plait_shape shape = matrices_shape(a, n, 1);
    plait_shape own = node_shape(b);
    shape_broadcast(&shape, &own);
    b = op_broadcast(b, shape);
    if (!b || b->count == 0) return b;
    if (a->count > n * n || b->count > INT32_MAX)
        return op_solve(op_broadcast(a, matrices_shape(b, n, n)), b, kind);
    Node *folded = op_reshape(op_matrix_transpose(b), PLAIT_SHAPE(b->count / n, n));
    Node *x = op_solve(op_reshape(a, PLAIT_SHAPE(n, n)), op_matrix_transpose(folded), kind);
    return op_matrix_transpose(op_reshape(op_matrix_transpose(x), matrices_shape(b, sides, n)));
}

static Node *solve(Node *a, Node *b, SystemKind kind) {
    Node *matrices = require_square(a);
    Node *sides = b;
    MatrixTask task = kind == SYSTEM_GENERAL ? MATRIX_LU : MATRIX_TRIANGULAR_SOLVE;
    if (system_to_solver(&matrices, &sides, task) != PLAIT_OK) return NULL;
    Node *x = solve_broadcasting(matrices, sides, kind);
    return from_solver(b->rank == 1 ? only_column(x) : x, a);
}

Node *op_inv(Node *x, bool refuses_singular) {
    if (!x || x->count == 0) return x;
    Node *identities = identities_like(x, rows_of(x), rows_of(x));
    return with_rule(RULE_INV, &x, solve_general(x, identities, refuses_singular));
}

static Node *inv(Node *x) {
    return from_solver(op_inv(to_solver(require_square(x), MATRIX_LU), true), x);
}

/* The pivots that would swap no rows. */
static Node *idle_pivots(const Node *x, int64_t count) {
    return op_arange(node_device(x), PLAIT_I32, 1, count + 1, 1);
}

/* Vectors whose products are the determinants: the pivots, negated where rows were swapped. */
static Node *determinant_factors(Node *x) {
    Lu lu;
    if (factorise(x, &lu) != PLAIT_OK) return NULL;
    /* A solver may pass over a NaN when it chooses pivots, and so leave it off the diagonal. */
    Node *has_nan = op_expand_dims(reduce_vectors(OP_OR, reduce_vectors(OP_OR, op_isnan(x))), -1);
    Node *diagonal = op_where(has_nan, weak_float(NAN), op_diagonal(lu.triangles, 0));
    Node *is_swap = op_binary(OP_NOT_EQUAL, lu.pivots, idle_pivots(x, rows_of(x)));
    return op_where(is_swap, op_neg(diagonal), diagonal);
}

Node *op_det(Node *x) {
    Node *factors = determinant_factors(x);
    if (!factors) return NULL;
    return with_rule(RULE_DET, &x, only_column(op_product(factors, 1U << (factors->rank - 1))));
}

static Node *det(Node *x) {
    return from_solver(op_det(to_solver(require_square(x), MATRIX_LU)), x);
}

static plait_status slogdet(Node *x, Node **results) {
    Node *factors = determinant_factors(x);
    TRY(status_of(factors));
    results[0] = op_where(reduce_vectors(OP_OR, equals(factors, 0)), weak_int(0),
                          reduce_vectors(OP_MUL, op_sign(factors)));
    results[1] = reduce_vectors(OP_ADD, op_unary(OP_LOG, magnitude(factors)));
    return differentiate_by(RULE_SLOGDET, &x, results);
}

/* Solving with the identity as both triangles makes the swaps one by one, and does nothing else.
 * The rows are few enough for an f32 to count, since the result has their square. */
static Node *permutation(const Node *x, Node *pivots) {
    const int64_t m = rows_of(x);
    if (x->count == 0) return identities_like(x, m, m);
    Node *rows = op_cast(op_positions(node_device(x), PLAIT_SHAPE(m, 1)), PLAIT_F32);
    Node *sides = op_broadcast(rows, matrices_shape(x, m, 1));
    if (!sides || check_matrix_size(m, m) != PLAIT_OK) return NULL;
    Node *idle = columns_between(op_broadcast(idle_pivots(x, m), vectors_shape(x, m)),
                                 diagonal_length(x), m);
    Lu swaps = {identities_like(sides, m, m), op_concat((Node *[]){pivots, idle}, 2, -1)};
    Node *sources = op_matrix_transpose(substitute(swaps, sides));
    return op_cast(op_binary(OP_EQUAL, rows, sources), x->dtype);
}

static plait_status lu(Node *x, bool gives_permutation, Node **results) {
    Lu found;
    TRY(factorise(x, &found));
    const int64_t k = diagonal_length(x);
    Node *triangles = other_order(found.triangles);
    results[1] =
        op_add(op_tril(columns_between(triangles, 0, k), -1), identities_like(x, rows_of(x), k));
    results[2] = op_triu(rows_between(triangles, 0, k), 0);
    /* Small changes of the matrix leave the permutation as it is. */
    if (gives_permutation) results[0] = permutation(x, found.pivots);
    return differentiate_by(RULE_NONE_FOR_LU, &x, results + 1);
}

static Node *matrix_power(Node *x, int64_t n) {
    if (!require_square(x)) return NULL;
    if (n == 0) return identities_like(x, rows_of(x), rows_of(x));
    Node *square = n < 0 ? inv(x) : x;
    uint64_t exponent = n < 0 ? -(uint64_t)n : (uint64_t)n;
    for (; exponent % 2 == 0; exponent /= 2) square = op_matmul(square, square);
    Node *result = square;
    while ((exponent /= 2) > 0) {
        square = op_matmul(square, square);
        if (exponent % 2) result = op_matmul(result, square);
    }
    return result;
}

plait_tensor plait_solve(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(solve(call_tensor(a), call_tensor(b), SYSTEM_GENERAL));
}

plait_tensor plait_solve_triangular(plait_tensor a, plait_tensor b, bool is_upper) {
    RETURN_TENSOR(solve(call_tensor(a), call_tensor(b), is_upper ? SYSTEM_UPPER : SYSTEM_LOWER));
}

plait_tensor plait_inv(plait_tensor x) {
    RETURN_TENSOR(inv(call_tensor(x)));
}

plait_tensor plait_det(plait_tensor x) {
    RETURN_TENSOR(det(call_tensor(x)));
}

plait_tensor plait_matrix_power(plait_tensor x, int64_t n) {
    RETURN_TENSOR(matrix_power(call_tensor(x), n));
}

plait_status plait_slogdet(plait_tensor x, plait_tensor *sign, plait_tensor *log_magnitude) {
    call_begin(__func__);
    Node *operand = call_tensor(x);
    Node *results[2] = {NULL};
    plait_status status = slogdet(to_solver(require_square(operand), MATRIX_LU), results);
    return hand_over_from_solver(status, operand, results, (plait_tensor *[]){sign, log_magnitude},
                                 2);
}

plait_status plait_lu(plait_tensor x, plait_tensor *p, plait_tensor *l, plait_tensor *u) {
    call_begin(__func__);
    Node *operand = call_tensor(x);
    Node *results[3] = {NULL};
    plait_status status = lu(to_solver(operand, MATRIX_LU), p != NULL, results);
    return hand_over_from_solver(status, operand, results, (plait_tensor *[]){p, l, u}, 3);
}
