/* Scaled dot-product attention, with PyTorch's meaning. */
#ifndef PLAIT_ATTENTION_H
#define PLAIT_ATTENTION_H

#include <plait/base.h>

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_attention_options {
    size_t size;
    /** What the dot products are multiplied by. 0 stands for 1 / sqrt(the size of a query). */
    double scale;
    /** Query i sees only the keys up to i + `query_offset`. */
    bool causal;
    /** The position of the first query among the keys, for `causal`: an integer of rank 0, with or
     *  without a device, or "none" for 0. With a cache of keys and values, it is the number that
     *  came before these queries. It may be an input or a state of a compiled program. Borrowed. */
    plait_tensor query_offset;
} plait_attention_options;

/** softmax(scale * q k^T + mask) v, for `q` of shape (..., heads, queries, size), `k` of (...,
 *  key heads, keys, size) and `v` of (..., key heads, keys, value size). The result has shape (...,
 *  heads, queries, value size) and their common dtype, which must be a real float. Leading axes
 *  broadcast, and a matrix is one head. The key heads must divide the heads: each serves a run of
 *  consecutive ones.
 *
 *  `mask` is "none", or broadcasts to (..., heads, queries, keys). A bool one is true where a query
 *  may see a key, and a float one is added to the scores. It may be given together with `causal`.
 *  A query that sees no key gives zeros. Keys and values must be finite even where they are hidden.
 *  `options` may be NULL.
 *
 *  Sums are kept in f32 or wider. While both sizes are at most 256, the scores are never stored,
 *  neither for the result nor for the gradients of `q`, `k` and `v`. They are stored for larger
 *  sizes, for the gradient of `mask`, and for gradients of gradients. */
PLAIT_API plait_tensor plait_attention(plait_tensor q, plait_tensor k, plait_tensor v,
                                       plait_tensor mask, const plait_attention_options *options);

#endif
