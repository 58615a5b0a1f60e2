/* Cutting values off from differentiation, or giving them a rule of their own. */
#include "ops/ops.h"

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
