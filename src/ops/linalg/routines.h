/* Running matrix routines on the device that can, and the frame of the public calls that do.
 *
 * A call moves its operands to that device once, works there, and moves its results back. The moves
 * are differentiable, so gradients are worked out there too. */
#ifndef PLAIT_OPS_LINALG_ROUTINES_H
#define PLAIT_OPS_LINALG_ROUTINES_H

#include "ops/linalg/matrices.h"

/* Matrices in a dtype that routines take, on their own device if that can do `task`, and else on
 * the host. */
Node *to_solver(Node *x, MatrixTask task);

/* to_solver() of `a`, and the right sides `b` with it, in their common dtype. `b` is one vector or
 * matrices, and comes back as matrices. */
plait_status system_to_solver(Node **a, Node **b, MatrixTask task);

/* A result on the device of `operand`. */
Node *from_solver(Node *result, const Node *operand);

/* launch_hand_over() of results from_solver(). */
plait_status hand_over_from_solver(plait_status status, const Node *operand, Node **results,
                                   plait_tensor *const *handles, size_t count);

/* Fails if a routine cannot take a matrix of this size. */
plait_status check_matrix_size(int64_t rows, int64_t columns);

/* The routine for all the matrices of `a`. */
MatrixRoutine routine_for(MatrixTask task, const Node *a);

/* Changes between row-major order and the column-major order of routines, either way. */
static inline Node *other_order(Node *x) {
    return op_matrix_transpose(x);
}

/* A binding for the outcome of each matrix of `a`. */
Node *new_outcomes(const Node *a);

/* Runs the routine, unless it has nothing to do, and replaces the bindings from `first_result` on
 * by its results, which are constant to differentiation. `extent` stands for the routine's own. */
plait_status run_on_matrices(MatrixRoutine routine, int64_t extent, Node **bindings, size_t count,
                             size_t first_result);

/* Reads the position of the first true element of `flags`, or -1. */
plait_status find_first(Node *flags, int64_t *position);

/* Fails with PLAIT_ERROR_MATRIX if `is_bad` is true for any matrix. `complaint` is a predicate. */
plait_status refuse_matrices(Node *is_bad, const char *complaint);

#endif
