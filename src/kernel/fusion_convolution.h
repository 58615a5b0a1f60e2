/* What a convolution changes in the tiling of TEMPLATE_MATMUL. Its hooks are in patches.pk. */
#ifndef PLAIT_KERNEL_FUSION_CONVOLUTION_H
#define PLAIT_KERNEL_FUSION_CONVOLUTION_H

#include "kernel/fusion_tiling.h"

/* The OperandKind of the product's first operand. OPERAND_MATRIX for all but a convolution. */
static inline OperandKind fusion_operand_kind(const Fusion *fusion) {
    const Term *operand = fusion_find(fusion, TERM_OPERAND);
    return operand ? (OperandKind)operand->op : OPERAND_MATRIX;
}

/* Makes the examples of the batch columns of one product, which fills tiles better. */
void convolution_join_batch(const Convolution *sizes, Launch *launch);

/* Chooses the tile and counts the groups, before any split. Gives the number of splits. */
int64_t convolution_choose_tile(const Target *target, size_t element_bytes, Launch *launch);

/* The tiling has its tile. */
void convolution_classify_operands(OperandKind first, const Convolution *sizes, Tiling *tiling);

/* A bound on the addresses and coordinates in the operands. */
int64_t convolution_largest_index(const Convolution *sizes);

#endif
