/* Cutting values off from differentiation, or giving them a rule of their own. */
#include "ops/rule.h"

#include <stdlib.h>

static GradientRule *create_rule(GradientRule rule, Node *const *inputs, Node *const *outputs) {
    GradientRule *stored =
        malloc(sizeof *stored + (rule.input_count + rule.output_count) * sizeof(Node *));
    if (!stored) return NULL;
    *stored = rule;
    stored->nodes = (Node **)(stored + 1);
    for (size_t i = 0; i < rule.input_count; i++) stored->nodes[i] = node_retain(inputs[i]);
    for (size_t i = 0; i < rule.output_count; i++)
        stored->nodes[rule.input_count + i] = node_retain(outputs[i]);
    return stored;
}

plait_status attach_rule(GradientRule rule, Node *const *inputs, Node **outputs) {
    uint64_t tapes = 0;
    Device *device = NULL;
    for (size_t i = 0; i < rule.input_count; i++) {
        tapes |= inputs[i]->tapes;
        if (!device) device = node_device(inputs[i]);
    }
    Node *carrier = NULL;
    for (size_t i = 0; i < rule.output_count; i++) {
        /* Only a tensor on a device can be differentiated. */
        if (device && !node_device(outputs[i])) outputs[i] = op_to_device(outputs[i], device);
        outputs[i] = op_stop_gradient(outputs[i]);
        if (tapes) outputs[i] = op_alias(outputs[i], tapes, false);
        TRY(status_of(outputs[i]));
        if (!carrier && outputs[i]->tapes) carrier = outputs[i];
    }
    if (!carrier) return PLAIT_OK;
    carrier->rule = create_rule(rule, inputs, outputs);
    return carrier->rule ? PLAIT_OK : FAIL_HOST_MEMORY();
}

/* Rules are called as users' functions are: with handles, and outside any call. */
plait_status call_on_nodes(PassBack pass_back, const void *context, size_t input_count,
                           size_t output_count, const plait_tensor *handles, plait_tensor *shares) {
    call_begin(call_name());
    Node *gradients[MOST_RULE_INPUTS] = {NULL};
    Node **given = call_tensors(handles, input_count + 2 * output_count);
    plait_status status = given ? pass_back(context, given, gradients) : status_of(given);
    free(given);
    return call_end(hand_over(status, gradients, input_count, shares));
}

static plait_status pass_back_each(const void *context, Node *const *given, Node **gradients) {
    const NodeRule *rule = context;
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < rule->input_count && status == PLAIT_OK; i++) {
        if (!given[i]->tapes) continue;
        gradients[i] = rule->gradient(given, i);
        status = status_of(gradients[i]);
        if (gradients[i] && !node_device(gradients[i])) gradients[i] = NULL;
    }
    return status;
}

static plait_status apply_node_rule(void *context, const plait_tensor *handles,
                                    plait_tensor *shares) {
    const NodeRule *rule = context;
    return call_on_nodes(pass_back_each, rule, rule->input_count, 1, handles, shares);
}

Node *with_node_rule(const NodeRule *rule, Node *const *inputs, Node *result) {
    for (size_t i = 0; i < rule->input_count; i++) {
        if (!inputs[i]) return NULL;
    }
    const GradientRule attached = {apply_node_rule, (void *)rule, rule->input_count, 1, NULL};
    return result && attach_rule(attached, inputs, &result) == PLAIT_OK ? result : NULL;
}

plait_tensor plait_stop_gradient(plait_tensor x) {
    RETURN_TENSOR(op_stop_gradient(call_tensor(x)));
}

plait_tensor plait_custom_gradient(plait_tensor value, const plait_tensor *inputs,
                                   size_t input_count, plait_function rule, void *context) {
    call_begin(__func__);
    Node *node = call_tensor(value);
    Node **nodes = call_tensors(inputs, input_count);
    bool is_attached =
        node && nodes && REQUIRE(rule) == PLAIT_OK &&
        attach_rule((GradientRule){rule, context, input_count, 1, NULL}, nodes, &node) == PLAIT_OK;
    free(nodes);
    return call_return(is_attached ? node : NULL);
}

static Node *cotangent_itself(Node *const *given, size_t input) {
    (void)input;
    return given[2];
}

Node *with_gradient_of(Node *model, Node *value) {
    static const NodeRule rule = {cotangent_itself, 1};
    return model && value ? with_node_rule(&rule, &model, value) : NULL;
}
