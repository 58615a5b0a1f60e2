/* The cotangents of neighbouring slices of one node, such as the parts of a split, are joined as a
 * concatenation is. Padding each with zeros and adding them would cost the whole for every part. */
#ifndef PLAIT_AUTOGRAD_SLICES_H
#define PLAIT_AUTOGRAD_SLICES_H

#include "ops/ops.h"

/* The elements from `start` up to `stop` along one axis, and all along the others. */
typedef struct {
    int axis;
    int64_t start;
    int64_t stop;
} Band;

/* Whether `node` is a slice that takes a band of its source. */
bool band_of_slice(Node *node, Band *band);

/* Widens `band` by `other`, if that lies right before or after it. */
bool band_absorb(Band *band, Band other);

/* `joined`, a node shaped like `whole` or else NULL, with `part` in the band. */
Node *band_fill(Node *joined, const Node *whole, Band band, Node *part);

/* `joined` with zeros outside the band. */
Node *band_complete(Node *joined, Band band);

#endif
