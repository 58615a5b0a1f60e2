/* Gradient rules that the library writes on nodes, for results that it does not compose. */
#ifndef PLAIT_OPS_RULE_H
#define PLAIT_OPS_RULE_H

#include "ops/ops.h"

enum { MOST_RULE_INPUTS = PLAIT_MAX_MEMBERS };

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

/* `value`, differentiated as `model` is, which would equal it but for rounding or overflow. */
Node *with_gradient_of(Node *model, Node *value);

/* Given a rule's inputs, then its outputs, then their cotangents, sets the gradients that it has.
 */
typedef plait_status (*PassBack)(const void *context, Node *const *given, Node **gradients);

/* Does the work of a GradientRule's function on nodes. It is for rules that NodeRule does not suit,
 * since they have several outputs or their gradients share work. */
plait_status call_on_nodes(PassBack pass_back, const void *context, size_t input_count,
                           size_t output_count, const plait_tensor *handles, plait_tensor *shares);

#endif
