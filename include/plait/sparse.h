/* Sparse matrices in compressed rows (CSR). */
#ifndef PLAIT_SPARSE_H
#define PLAIT_SPARSE_H

#include <plait/base.h>

/** The product of a sparse matrix and `dense`, a vector or a matrix. Row r of the sparse matrix has
 *  values[i] in column columns[i], for i from row_starts[r] to row_starts[r + 1] - 1. Those two are
 *  integer vectors; one that points out of range makes reading the result fail with
 *  PLAIT_ERROR_INDEX. Repeated columns add up. Columns do not count from the end, and `row_starts`
 *  may not fall. The dtypes of `values` and `dense` are promoted, and may not be bool. It is
 *  differentiable in both, to any order, and it and its gradients repeat bit for bit. The limit is
 *  2^31 - 3 rows, columns or entries. */
PLAIT_API plait_tensor plait_csr_matmul(plait_tensor row_starts, plait_tensor columns,
                                        plait_tensor values, plait_tensor dense);

#endif
