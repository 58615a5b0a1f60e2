/* The factorisations that iterate: singular values and eigenvalues. */
#include "ops/exponent.h"
#include "ops/linalg/factorisations.h"
#include "ops/linalg/gradients.h"

#include <inttypes.h>

/* Their workspaces hold several squares of this, and are counted in 32 bits. */
enum { MOST_VECTORS = 16384 };

enum { MATRIX, OUTCOME, VALUES, VECTORS, RIGHT_VECTORS };

typedef struct {
    MatrixRoutine routine;
    Node *bindings[MAX_MATRIX_BINDINGS];
    Node *scale; /* Of each matrix, and so of its values, as a vector of one element. */
} Iteration;

static plait_status check_limits(const Node *x, bool gives_vectors) {
    if (gives_vectors && x->count > 0 && diagonal_length(x) > MOST_VECTORS) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "%" PRId64 " vectors are more than the limit of %d",
                    diagonal_length(x), MOST_VECTORS);
    }
    /* Lazy matrices would be searched for NaN to their end, before any memory was asked for. */
    const uint64_t room = node_device(x)->target.max_buffer_bytes;
    if (node_bytes(x) <= room) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_MEMORY,
                "the matrices need %" PRIu64
                " bytes, and the limit of a tensor where they are factorised is %" PRIu64,
                node_bytes(x), room);
}

/* safe_scale(), but it scales down no further than it must, so that small elements survive. */
static Node *matrix_scale(Node *largest) {
    if (!largest) return NULL;
    const int goal = (highest_exponent(largest->dtype) + 1) / 4 - 1;
    Node *down = op_power_of_two(op_sub(weak_int(goal), op_exponent_of(largest)), largest->dtype);
    Node *scale = safe_scale(largest);
    return op_where(is_under(scale, 1), down, scale);
}

/* Given NaN, some libraries print or never finish; and not all guard against overflow. */
static plait_status prepare(MatrixTask task, Node *x, bool gives_vectors, Iteration *iteration) {
    x = op_stop_gradient(x);
    TRY(status_of(x));
    TRY(check_limits(x, gives_vectors));
    Node *largest = reduce_matrices(x->count ? OP_MAX : OP_ADD, larger_part(x));
    Node *is_finite = op_isfinite(largest);
    if (x->count) TRY(refuse_matrices(op_unary(OP_NOT, is_finite), "holds NaN or an infinity"));
    *iteration = (Iteration){routine_for(task, x), .scale = as_column(matrix_scale(largest))};
    iteration->routine.gives_vectors = gives_vectors;
    iteration->bindings[MATRIX] = other_order(op_mul(x, as_column(iteration->scale)));
    iteration->bindings[OUTCOME] = new_outcomes(x);
    plait_dtype dtype =
        task == MATRIX_EIG ? dtype_promote(x->dtype, PLAIT_COMPLEX64) : dtype_part(x->dtype);
    iteration->bindings[VALUES] =
        op_blank(node_device(x), dtype, vectors_shape(x, diagonal_length(x)));
    return PLAIT_OK;
}

static plait_status iterate(Iteration *iteration, int64_t extent, size_t binding_count) {
    TRY(run_on_matrices(iteration->routine, extent, iteration->bindings, binding_count, 0));
    if (iteration->routine.count == 0) return PLAIT_OK;
    return refuse_matrices(op_cast(iteration->bindings[OUTCOME], PLAIT_BOOL), "did not converge");
}

static Node *values_of(const Iteration *iteration) {
    return op_div(iteration->bindings[VALUES], iteration->scale);
}

/* Room for column-major vectors. Those of an empty matrix are whatever is orthonormal. */
static Node *new_vectors(const Node *x, int64_t length, int64_t count) {
    if (x->count == 0) return identities_like(x, count, length);
    return op_blank(node_device(x), x->dtype, matrices_shape(x, count, length));
}

static plait_status differentiate_svd(Node *x, Svd *svd) {
    const int64_t n = columns_of(x);
    Node *reduced[] = {columns_between(svd->u, 0, n), svd->s, svd->vh};
    TRY(differentiate_by(RULE_SVD, &x, reduced));
    svd->u = columns_of(svd->u) > n ? with_rule(RULE_NONE_FOR_FULL_U, &x, svd->u) : reduced[0];
    svd->s = with_rule(RULE_SPECTRUM, (Node *[]){x, reduced[0], reduced[2]}, svd->s);
    svd->vh = reduced[2];
    return status_of(svd->u && svd->s ? svd : NULL);
}

static plait_status tall_svd(Node *x, SvdExtent extent, Svd *svd) {
    TRY(status_of(x));
    const int64_t m = rows_of(x);
    const int64_t n = columns_of(x);
    const int64_t width = extent == SVD_FULL ? m : n;
    const bool gives_vectors = extent != SVD_VALUES || x->tapes;
    Iteration iteration;
    Node **bindings = iteration.bindings;
    TRY(prepare(MATRIX_SVD, x, gives_vectors, &iteration));
    if (gives_vectors) {
        bindings[VECTORS] = new_vectors(x, m, width);
        bindings[RIGHT_VECTORS] = new_vectors(x, n, n);
    }
    TRY(iterate(&iteration, width, gives_vectors ? RIGHT_VECTORS + 1 : VALUES + 1));
    *svd = (Svd){other_order(bindings[VECTORS]), values_of(&iteration),
                 other_order(bindings[RIGHT_VECTORS]),
                 op_div(bindings[VALUES], columns_between(bindings[VALUES], 0, 1))};
    TRY(status_of(svd->s && svd->ratios ? svd : NULL));
    return gives_vectors ? differentiate_svd(x, svd) : PLAIT_OK;
}

/* x^T = u s vh gives x = vh^T s u^T. */
plait_status op_svd(Node *x, SvdExtent extent, Svd *svd) {
    *svd = (Svd){0};
    if (!x) return status_of(x);
    if (rows_of(x) >= columns_of(x)) return tall_svd(x, extent, svd);
    TRY(tall_svd(op_matrix_transpose(x), extent, svd));
    *svd = (Svd){op_matrix_transpose(svd->vh), svd->s, op_matrix_transpose(svd->u), svd->ratios};
    return extent == SVD_VALUES ? PLAIT_OK : status_of(svd->u && svd->vh ? svd : NULL);
}

Node *op_singular_values(Node *x) {
    Svd svd;
    bool is_done = op_svd(to_solver(x, MATRIX_SVD), SVD_VALUES, &svd) == PLAIT_OK;
    return is_done ? from_solver(svd.s, x) : NULL;
}

static plait_status eigh(Node *x, bool gives_vectors, Node **results) {
    Iteration iteration;
    TRY(prepare(MATRIX_EIGH, hermitian_half(x), gives_vectors, &iteration));
    TRY(iterate(&iteration, 0, VALUES + 1));
    Node *values = results[0] = values_of(&iteration);
    if (!gives_vectors) return PLAIT_OK;
    results[1] = other_order(iteration.bindings[MATRIX]);
    TRY(differentiate_by(RULE_EIGH, &x, results));
    results[0] = with_rule(RULE_SPECTRUM, (Node *[]){x, results[1], adjoint(results[1])}, values);
    return PLAIT_OK;
}

/* Of a real matrix, a conjugate pair of vectors is stored as the real and then the imaginary part
 * of the first. Here each vector is a row. */
static Node *unpack_pairs(Node *packed, Node *values) {
    Node *next = op_roll(packed, &(int64_t){-1}, PLAIT_AXES(-2));
    Node *previous = op_roll(packed, &(int64_t){1}, PLAIT_AXES(-2));
    Node *height = as_column(op_part(values, PART_IMAGINARY));
    Node *is_first = op_binary(OP_LESS, weak_int(0), height);
    Node *is_second = op_binary(OP_LESS, height, weak_int(0));
    Node *otherwise = op_where(is_second, op_unary(OP_NEG, packed), weak_int(0));
    return op_complex(op_where(is_second, previous, packed), op_where(is_first, next, otherwise));
}

static plait_status eig(Node *x, bool gives_vectors, Node **results) {
    Iteration iteration;
    Node **bindings = iteration.bindings;
    TRY(prepare(MATRIX_EIG, x, gives_vectors, &iteration));
    if (gives_vectors) bindings[VECTORS] = new_vectors(x, rows_of(x), rows_of(x));
    TRY(iterate(&iteration, 0, gives_vectors ? VECTORS + 1 : VALUES + 1));
    Node *values = results[0] = values_of(&iteration);
    if (!gives_vectors) return PLAIT_OK;
    bool is_packed = !dtype_is_complex(x->dtype);
    results[1] = other_order(is_packed ? unpack_pairs(bindings[VECTORS], bindings[VALUES])
                                       : bindings[VECTORS]);
    TRY(differentiate_by(RULE_EIG, &x, results));
    results[0] = with_rule(RULE_EIGENVALUES, (Node *[]){x, results[1]}, values);
    return PLAIT_OK;
}

/* The body of plait_eigh() and plait_eig(). A gradient needs the vectors. */
static plait_status hand_over_eigenpairs(MatrixTask task, Node *operand, plait_tensor *values,
                                         plait_tensor *vectors) {
    Node *results[2] = {NULL};
    Node *x = to_solver(require_square(operand), task);
    plait_status status =
        x ? (task == MATRIX_EIGH ? eigh : eig)(x, vectors || x->tapes, results) : status_of(x);
    return hand_over_from_solver(status, operand, results, (plait_tensor *[]){values, vectors}, 2);
}

plait_status plait_eigh(plait_tensor x, plait_tensor *values, plait_tensor *vectors) {
    call_begin(__func__);
    return hand_over_eigenpairs(MATRIX_EIGH, call_tensor(x), values, vectors);
}

plait_status plait_eig(plait_tensor x, plait_tensor *values, plait_tensor *vectors) {
    call_begin(__func__);
    return hand_over_eigenpairs(MATRIX_EIG, call_tensor(x), values, vectors);
}

plait_status plait_svd(plait_tensor x, bool is_full, plait_tensor *u, plait_tensor *s,
                       plait_tensor *vh) {
    call_begin(__func__);
    Node *operand = call_tensor(x);
    Svd svd = {0};
    SvdExtent extent = !u && !vh ? SVD_VALUES : is_full ? SVD_FULL : SVD_REDUCED;
    plait_status status = op_svd(to_solver(operand, MATRIX_SVD), extent, &svd);
    return hand_over_from_solver(status, operand, (Node *[]){svd.u, svd.s, svd.vh},
                                 (plait_tensor *[]){u, s, vh}, 3);
}
