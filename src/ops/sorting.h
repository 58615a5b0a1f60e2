/* Sorting and searching. An axis may be negative. */
#ifndef PLAIT_OPS_SORTING_H
#define PLAIT_OPS_SORTING_H

#include "ops/ops.h"

Node *op_sort(Node *x, int axis, bool is_descending);
Node *op_argsort(Node *x, int axis, bool is_descending);
Node *op_searchsorted(Node *sorted, Node *values, bool is_right);

#endif
