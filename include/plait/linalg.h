/* Linear algebra over the last two axes; leading axes are a batch, and broadcast. */
#ifndef PLAIT_LINALG_H
#define PLAIT_LINALG_H

#include <plait/base.h>

/* Products and norms. These are lazy and run on the tensor's device. */

/** Einstein summation, as NumPy's: "ij,jk->ik", with "...", repeated labels, axes of size 1 that
 *  broadcast, and an implicit result too. The result has the operands' common dtype. The limits are
 *  64 operands and 4,096 characters. */
PLAIT_API plait_tensor plait_einsum(const char *subscripts, const plait_tensor *operands,
                                    size_t count);

/** The sum of products over `a_axes` of `a` and, pair by pair, `b_axes` of `b`. */
PLAIT_API plait_tensor plait_tensordot(plait_tensor a, plait_tensor b, plait_axes a_axes,
                                       plait_axes b_axes);

/** The sum of conj(a) * b along `axis`, whose sizes must be equal. The other axes broadcast, and an
 *  axis that is not negative counts in their broadcast shape. */
PLAIT_API plait_tensor plait_vecdot(plait_tensor a, plait_tensor b, int axis);

/** The matrix a[i] * b[j] of two vectors. */
PLAIT_API plait_tensor plait_outer(plait_tensor a, plait_tensor b);

/** The cross product along `axis`, which has size 3 in both. Axes are as in plait_vecdot(). */
PLAIT_API plait_tensor plait_cross(plait_tensor a, plait_tensor b, int axis);

/** The sum of plait_diagonal(), with the dtype that plait_sum() gives. */
PLAIT_API plait_tensor plait_trace(plait_tensor x, int64_t offset);

/** sum(|x|^order)^(1 / order). An infinite order gives the largest or smallest magnitude, and 0
 *  counts the non-zero elements. The result is real, and f32 for integers. It does not overflow or
 *  underflow on the way, and its gradient at 0 is 0. The smallest of no elements is an error. */
PLAIT_API plait_tensor plait_vector_norm(plait_tensor x, plait_axes axes, double order);

/* Factorisations, and what is built on them. They take f32, f64 and complex, and integers and bools
 * as f32, with at most 2^31 - 1 elements in a matrix. They use cuSOLVER on CUDA. Where that is
 * absent or not allowed, and on every other device, they copy to the host's LAPACK and back, and
 * without that library they are PLAIT_ERROR_UNSUPPORTED. They evaluate their operands and may wait,
 * so a compiled program refuses them. A singular or indefinite matrix that has no answer is
 * PLAIT_ERROR_MATRIX, and so is NaN or an infinity where singular values or eigenvalues are needed.
 * Their vectors need a shorter side of at most 16,384. Of several results, any may be NULL; on
 * failure each is an error tensor. Gradients are of any order, unless said. */

/** The norms of a matrix. Those of singular values need a factorisation. */
typedef enum plait_matrix_norm_kind {
    PLAIT_NORM_FROBENIUS = 0,
    PLAIT_NORM_NUCLEAR = 1,        /**< The sum of the singular values. */
    PLAIT_NORM_MAX_SINGULAR = 2,   /**< NumPy's order 2, */
    PLAIT_NORM_MIN_SINGULAR = 3,   /**< -2, */
    PLAIT_NORM_MAX_COLUMN_SUM = 4, /**< 1, */
    PLAIT_NORM_MIN_COLUMN_SUM = 5, /**< -1, */
    PLAIT_NORM_MAX_ROW_SUM = 6,    /**< infinity, */
    PLAIT_NORM_MIN_ROW_SUM = 7     /**< and -infinity. */
} plait_matrix_norm_kind;

/** The norm of each matrix. */
PLAIT_API plait_tensor plait_matrix_norm(plait_tensor x, plait_matrix_norm_kind norm);

/** A square matrix to the power `n`. Only a negative power needs a factorisation. */
PLAIT_API plait_tensor plait_matrix_power(plait_tensor x, int64_t n);

/** x = p @ l @ u with partial pivoting: a permutation matrix, a unit lower and an upper triangle.
 *  It has no gradient. */
PLAIT_API plait_status plait_lu(plait_tensor x, plait_tensor *p, plait_tensor *l, plait_tensor *u);

/** x = q @ r. With `is_complete`, q is square, and a tall matrix has no gradient. */
PLAIT_API plait_status plait_qr(plait_tensor x, bool is_complete, plait_tensor *q, plait_tensor *r);

/** The lower triangle l for which x = l @ conj(l).T, from the lower triangle of x; or, with
 *  `is_upper`, the upper one for which x = conj(u).T @ u, from the upper triangle. The gradient is
 *  Hermitian. */
PLAIT_API plait_tensor plait_cholesky(plait_tensor x, bool is_upper);

/** x = u @ diag(s) @ vh, with s descending. With `is_full`, u and vh are square, and the larger of
 *  them has no gradient. A gradient through the vectors needs distinct values. */
PLAIT_API plait_status plait_svd(plait_tensor x, bool is_full, plait_tensor *u, plait_tensor *s,
                                 plait_tensor *vh);

/** The ascending eigenvalues of a Hermitian matrix, from its lower triangle, and its eigenvectors
 *  as columns. The gradient is Hermitian, and through the vectors it needs distinct values. */
PLAIT_API plait_status plait_eigh(plait_tensor x, plait_tensor *values, plait_tensor *vectors);

/** The complex eigenvalues of a square matrix, and its right eigenvectors as columns of length
 *  1. */
PLAIT_API plait_status plait_eig(plait_tensor x, plait_tensor *values, plait_tensor *vectors);

/** The x for which a @ x = b. `b` is one vector, or matrices. */
PLAIT_API plait_tensor plait_solve(plait_tensor a, plait_tensor b);

/** plait_solve() with only the lower or upper triangle of `a`. */
PLAIT_API plait_tensor plait_solve_triangular(plait_tensor a, plait_tensor b, bool is_upper);

/** The inverse. */
PLAIT_API plait_tensor plait_inv(plait_tensor x);

/** The determinant. Its gradient holds for singular matrices too. */
PLAIT_API plait_tensor plait_det(plait_tensor x);

/** The determinant as its sign (or phase) and the logarithm of its magnitude: 0 and -infinity for a
 *  singular matrix. */
PLAIT_API plait_status plait_slogdet(plait_tensor x, plait_tensor *sign,
                                     plait_tensor *log_magnitude);

/* In these three, singular values up to `tolerance` times the largest count as 0. It broadcasts
 * over the batch, and "none" is max(rows, columns) times the dtype's epsilon. */

/** The shortest x that minimises |a @ x - b|; the squared length of each column of a @ x - b; and
 *  the rank and singular values of `a`. `b` is one vector, or matrices. */
PLAIT_API plait_status plait_lstsq(plait_tensor a, plait_tensor b, plait_tensor tolerance,
                                   plait_tensor *x, plait_tensor *residuals, plait_tensor *rank,
                                   plait_tensor *singular_values);

/** The pseudo-inverse. */
PLAIT_API plait_tensor plait_pinv(plait_tensor x, plait_tensor tolerance);

/** The rank, as i64. */
PLAIT_API plait_tensor plait_matrix_rank(plait_tensor x, plait_tensor tolerance);

#endif
