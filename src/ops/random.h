/* The stream of random words, from which the distributions are made. */
#ifndef PLAIT_OPS_RANDOM_H
#define PLAIT_OPS_RANDOM_H

#include "ops/ops.h"

/* An integer of rank 0 as i64. Its `role` names it in an error. */
Node *as_key(Node *key, const char *role);

/* Word `word` of each group of `count` in the stream, one group for each of `positions`. */
Node *random_word(Node *key, Node *positions, int count, int word);

Node *op_random_fold(Node *key, Node *data);
Node *op_permutation(Device *device, int64_t count, Node *key);
Node *op_uniform(Device *device, plait_dtype dtype, plait_shape shape, Node *key);
Node *op_normal(Device *device, plait_dtype dtype, plait_shape shape, Node *key);
Node *op_bernoulli(Device *device, plait_shape shape, Node *key, Node *probability);

#endif
