/* Small operations on batches of matrices, for the files of this folder. */
#ifndef PLAIT_OPS_LINALG_MATRICES_H
#define PLAIT_OPS_LINALG_MATRICES_H

#include "ops/arrange.h"
#include "ops/maths.h"

static inline int64_t rows_of(const Node *x) {
    return x->dims[x->rank - 2];
}

static inline int64_t columns_of(const Node *x) {
    return x->dims[x->rank - 1];
}

static inline int64_t diagonal_length(const Node *x) {
    return min_i64(rows_of(x), columns_of(x));
}

/* Passes `x` on if its matrices are square. */
Node *require_square(Node *x);

/* The shape of the batch of `x`, alone or with a vector or a matrix in each place. */
plait_shape batch_shape(const Node *x);
plait_shape vectors_shape(const Node *x, int64_t length);
plait_shape matrices_shape(const Node *x, int64_t rows, int64_t columns);

/* For each matrix of `x`, a matrix with ones on its diagonal. */
Node *identities_like(const Node *x, int64_t rows, int64_t columns);

Node *rows_between(Node *x, int64_t start, int64_t stop);
Node *columns_between(Node *x, int64_t start, int64_t stop);

/* Vectors as matrices of one row or one column, and numbers as matrices of one element. */
Node *as_row(Node *vectors);
Node *as_column(Node *vectors);
Node *per_matrix(Node *numbers);

/* Undoes as_column(). */
Node *only_column(Node *x);

/* Reductions that drop their axes: the last, and the last two. */
Node *reduce_vectors(ScalarOp op, Node *x);
Node *reduce_matrices(ScalarOp op, Node *x);

/* The conjugate transpose. */
Node *adjoint(Node *x);

/* The lower triangle, without the imaginary part of its diagonal. */
Node *hermitian_half(Node *x);

/* Square matrices of `diagonal` on the diagonal and `rest` elsewhere, which both broadcast. */
Node *with_diagonal(Node *rest, Node *diagonal);

/* |x|^2, which is real. */
Node *squared_magnitude(Node *x);

/* The larger magnitude of the two parts of each element, as a constant to differentiation. */
Node *larger_part(Node *x);

/* A power of two, usually 1, that brings the f32 or f64 `largest` to where sums of squares neither
 * overflow nor underflow. */
Node *safe_scale(Node *largest);

#endif
