/* The parts of op_dft_template(). Their tensors have room for two more axes. */
#ifndef PLAIT_OPS_FFT_TEMPLATE_H
#define PLAIT_OPS_FFT_TEMPLATE_H

#include "ops/fft/axis.h"

typedef struct {
    int axis;
    int64_t length;
    bool is_inverse;
} Transform;

/* Whether the template takes `points` complex numbers along that axis of `x` in one pass. */
bool template_suits(const Node *x, int axis, int64_t points);

/* One NODE_FFT with `count` results, and these TRANSFORM_ flags beside its direction. */
Node *template_pass(Node *x, Transform transform, int flags, int64_t count);

/* The first `count` results of a complex transform. If the length is smooth there may be one more
 * than that, which repeats the first. */
Node *template_complex(Node *x, Transform transform, int64_t count);

/* Complex numbers with the precision of `x`, shaped to broadcast along the transform's axis. */
typedef struct {
    const Node *x;
    Transform transform;
    int64_t count;
    int64_t detail; /* Whatever else they depend on. */
} FftTable;

typedef struct {
    Node *(*make)(const FftTable *table);
} FftTableKind;

/* The table, in memory: from the device's cache, or else made now. */
Node *template_table(const FftTableKind *kind, FftTable table);

/* 0, 1, 2, ... in the shape of the table. */
static inline Node *table_positions(const FftTable *table) {
    return op_positions_along(node_device(table->x), table->x->rank, table->transform.axis,
                              table->count);
}

/* `x` with `removed` axes from `axis` on replaced by one of size `a`, and one of `b` unless 0. */
Node *reshape_along(Node *x, int axis, int removed, int64_t a, int64_t b);

#endif
