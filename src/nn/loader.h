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
    bool shuffles;
    int64_t key;
    int64_t position;
    Node *order; /* Owned. The samples of `epoch` in turn, as i32; or NULL. */
    int64_t epoch;
} Loader;

/* Where the next batch lies: it is the samples from `*start` in `*order`, as many as the batch size
 * or as `*order` has. So only a short batch changes a shape. */
plait_status loader_locate(Loader *loader, Node **order, int64_t *start);
/* Those samples. */
Node *batch_samples(Node *order, Node *start, int64_t batch_size);

/* The value of `x` in order in a buffer that no user can change, so that a program can take it
 * without a copy. */
Node *make_resident(Node *x);
plait_status read_key(Node *key, int64_t *value);

#endif
