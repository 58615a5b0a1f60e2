/* Gradient rules that the library writes on nodes, for results that it does not compose. */
#ifndef PLAIT_OPS_RULE_H
#define PLAIT_OPS_RULE_H

#include "ops/ops.h"

enum { MOST_RULE_INPUTS = 8 };

typedef struct {
    /* The gradient of one input, given the inputs, then the result and its cotangent. It is asked
     * only for inputs that are being differentiated. */
    Node *(*gradient)(Node *const *given, size_t input);
    size_t input_count;
} NodeRule;

/* What a rule gives for an input that it only reads, such as a statistic of another input. */
static inline Node *no_gradient(void) {
    return weak_int(0);
}

/* `result`, to be differentiated by `rule` alone. The rule must be static. */
Node *with_node_rule(const NodeRule *rule, Node *const *inputs, Node *result);

#endif
