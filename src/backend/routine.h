/* Whole computations that a back end may do by its own means, or by its vendor's library, instead
 * of by Plait's kernels. Each binding holds a dense row-major array, and every size is 1 or more.
 */
#ifndef PLAIT_BACKEND_ROUTINE_H
#define PLAIT_BACKEND_ROUTINE_H

#include "backend/routine_attention.h"
#include "backend/routine_convolution.h"
#include "backend/routine_fft.h"
#include "backend/routine_matrix.h"
#include "backend/routine_sort.h"
#include "backend/routine_sparse.h"

typedef enum {
    ROUTINE_SORT,
    ROUTINE_FFT,
    ROUTINE_MATRIX,
    ROUTINE_CONVOLUTION,
    ROUTINE_SPARSE,
    ROUTINE_ATTENTION
} RoutineKind;

typedef struct {
    RoutineKind kind;
    union {
        Sort sort;
        Fft fft;
        MatrixRoutine matrix;
        ConvolutionRoutine convolution;
        SparseProduct sparse;
        Attention attention;
    };
} Routine;

static inline const char *routine_name(const Routine *routine) {
    if (routine->kind == ROUTINE_MATRIX) return "factorisation";
    if (routine->kind == ROUTINE_CONVOLUTION) return "convolution";
    if (routine->kind == ROUTINE_SPARSE) return "csr_product";
    if (routine->kind == ROUTINE_ATTENTION)
        return routine->attention.is_backward ? "attention_backward" : "attention";
    return routine->kind == ROUTINE_SORT ? "sort" : "fft";
}

#endif
