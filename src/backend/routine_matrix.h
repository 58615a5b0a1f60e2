/* The primitives under linear algebra, with the meanings of the LAPACK routines named. Each binding
 * holds `count` items, one after another. Unlike other routines' arrays, matrices are column-major.
 */
#ifndef PLAIT_BACKEND_ROUTINE_MATRIX_H
#define PLAIT_BACKEND_ROUTINE_MATRIX_H

#include "core/common.h"

/* The bindings follow each task, with * on those that are read and then overwritten. `a` is rows x
 * columns. Pivots are i32 and count from 1. An outcome is an i32 that is 0 for success. */
typedef enum {
    MATRIX_LU,               /* getrf: a*, pivots. */
    MATRIX_LU_SOLVE,         /* getrs: a, pivots, b* of rows x `extent`. */
    MATRIX_TRIANGULAR_SOLVE, /* trsm: a, b* of rows x `extent`. */
    MATRIX_CHOLESKY,         /* potrf of the lower triangle: a*, outcome. */
    MATRIX_QR,               /* geqrf: a*, the reflectors' scales. */
    MATRIX_EXPAND_Q,         /* orgqr, with rows >= columns >= `extent`: that many scales, a*. */
    /* These three need finite elements. What is in brackets is there only with `gives_vectors`. */
    MATRIX_SVD,  /* gesvd, with rows >= columns: a*, outcome, values, [u of rows x `extent`, vh]. */
    MATRIX_EIGH, /* syevd of the lower triangle: a*, which becomes the vectors; outcome, values. */
    MATRIX_EIG,  /* geev: a*, outcome, complex values, [right vectors, with the dtype of a]. */
} MatrixTask;

enum { MAX_MATRIX_BINDINGS = 5 };

/* No matrix has more than INT32_MAX elements, so that LAPACK's integers can count them. */
typedef struct {
    MatrixTask task;
    plait_dtype dtype; /* f32, f64 or complex. */
    int64_t count;
    int rows, columns;
    int extent;
    bool is_upper; /* Which triangle MATRIX_TRIANGULAR_SOLVE reads. */
    bool gives_vectors;
} MatrixRoutine;

/* Sets the bytes of one item of each binding, and 0 for the rest of MAX_MATRIX_BINDINGS. */
void matrix_item_bytes(const MatrixRoutine *routine, int64_t *bytes);

/* 0 to 3, for the dtypes that LAPACK calls s, d, c and z. */
int matrix_precision(plait_dtype dtype);

/* The number 1 as an element of `dtype`. */
const void *matrix_one(plait_dtype dtype);

#endif
