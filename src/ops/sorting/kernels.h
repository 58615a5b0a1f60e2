/* The launches of kernels/sort_*.pk. No tensor here is empty. */
#ifndef PLAIT_OPS_SORTING_KERNELS_H
#define PLAIT_OPS_SORTING_KERNELS_H

#include "ops/ops.h"

/* Does what ROUTINE_SORT does, into a tensor like `blank`. */
Node *launch_sort(const Sort *sort, Node *keys, Node *blank);

/* plait_searchsorted() of tensors with one dtype and one device. */
Node *launch_search(Node *sorted, Node *values, bool is_right);

#endif
