/* Scaled dot-product attention, or its gradients, without the matrix of scores. */
#ifndef PLAIT_BACKEND_ROUTINE_ATTENTION_H
#define PLAIT_BACKEND_ROUTINE_ATTENTION_H

#include "core/common.h"

/* Where an array of (batch, heads, rows, columns) lies in its binding, in elements. No stride is
 * negative, and only a mask's `column` may differ from 1. */
typedef struct {
    int64_t offset, batch, head, row, column;
} Placing;

typedef enum {
    CAUSAL_NOT,
    CAUSAL_FROM_START,  /* Query i sees the keys up to i. */
    CAUSAL_FROM_OFFSET, /* Up to i plus the offset. */
} Causality;

/* The bindings. One that is not needed holds anything. The forward pass writes the result and the
 * statistics, and has no more. The backward pass writes only the gradients. */
enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_OFFSET, /* One i32, from minus the queries to the keys. */
    ATTENTION_RESULT,
    /* Dense (batch, heads, queries), of the computed dtype: the logarithm of the sum of each
     * query's exponentials, or infinity if it sees no key. With an additive mask, which can swamp
     * that, a second such array follows with what rounding took from the first. */
    ATTENTION_STATISTICS,
    ATTENTION_COTANGENT,
    ATTENTION_GRADIENTS,
    ATTENTION_BINDINGS
};

typedef struct {
    plait_dtype dtype;
    plait_dtype mask_dtype; /* None, bool or a float. */
    Causality causality;
    bool is_backward;
    bool may_vary; /* The gradients need not repeat bit for bit. */
    double scale;
    int64_t batch, heads, key_heads, queries, keys, size, value_size;
    Placing q, k, v, mask, result, cotangent;
    Placing gradients[3]; /* Of q, k and v, in one binding. */
} Attention;

static inline bool attention_has_remainders(const Attention *attention) {
    return attention->mask_dtype && attention->mask_dtype != PLAIT_BOOL;
}

static inline int64_t attention_query_count(const Attention *attention) {
    return attention->batch * attention->heads * attention->queries;
}

#endif
