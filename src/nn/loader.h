/* A loader as a trainer sees it, which gathers each batch within its own program. */
#ifndef PLAIT_NN_LOADER_H
#define PLAIT_NN_LOADER_H

#include "autograd/callback.h"

/* Far enough from the end of i64 that counting on from it never overflows. */
#define LAST_POSITION (INT64_C(1) << 62)

typedef struct {
    HeldNodes tensors;
    int64_t batch_size;
    int64_t batch_count;
    int64_t share_count, share_index;
    bool shuffles;
    int64_t key;
    int64_t position;
    Node *order; /* Owned. The samples of `epoch` in turn, as i32; or NULL. */
    int64_t epoch;
} Loader;

/* Where a loader's share of a batch lies: it is the samples from `start` in `order`, as many as a
 * full share or as `order` has. So only a short batch changes a shape. */
typedef struct {
    Node *order;
    int64_t start;
    int64_t full_size;
    int64_t size; /* If this is 0, `order` has one sample of another share. */
} BatchPlace;

plait_status loader_locate(Loader *loader, BatchPlace *place);
/* Those samples. */
Node *batch_samples(Node *order, Node *start, int64_t batch_size);

/* The value of `x` in order in a buffer that no user can change, so that a program can take it
 * without a copy. */
Node *make_resident(Node *x);
plait_status read_key(Node *key, int64_t *value);

#endif
