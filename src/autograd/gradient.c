/* Reverse-mode differentiation: run the function under a tape, then walk the tape backwards, adding
 * nodes to the graph. Those are lazy like any others, and outer tapes and traces see them. */
#include "autograd/callback.h"
#include "autograd/rules.h"
#include "autograd/slices.h"
#include "graph/tape.h"
#include "ops/split/placing.h"

#include <stdlib.h>

typedef struct {
    plait_function function;
    void *context;
    Tape tape;
    HeldNodes inputs;
    HeldNodes outputs;
    HeldNodes seeds;      /* The cotangent of each output. */
    HeldNodes cotangents; /* Of each node on the tape. */
    HeldNodes joined;     /* Likewise: a share that is still being put together from slices, */
    Band *bands;          /* and how much of that is filled in. */
    HeldNodes gradients;
    bool needs_scalar;
} Differentiation;

static bool is_on_tape(const Differentiation *run, const Node *node) {
    return node && (node->tapes & run->tape.bit);
}

static plait_status add_cotangent(Differentiation *run, const Node *node, Node *share) {
    size_t position = tape_position(&run->tape, node);
    Node *earlier = run->cotangents.items[position];
    return held_set(&run->cotangents, position, earlier ? op_add(earlier, share) : share);
}

static plait_status add_joined(Differentiation *run, size_t position) {
    Node *joined = run->joined.items[position];
    if (!joined) return PLAIT_OK;
    TRY(add_cotangent(run, run->tape.nodes.items[position],
                      band_complete(joined, run->bands[position])));
    run->joined.items[position] = NULL;
    node_release(joined);
    return PLAIT_OK;
}

static plait_status add_band(Differentiation *run, const Node *node, Band band, Node *part) {
    size_t position = tape_position(&run->tape, node);
    if (!run->joined.items[position] || !band_absorb(&run->bands[position], band)) {
        TRY(add_joined(run, position));
        run->bands[position] = band;
    }
    return held_set(&run->joined, position,
                    band_fill(run->joined.items[position], node, band, part));
}

/* A cotangent that a user gave for `node`, which may be a weak scalar or need to broadcast. */
static plait_status add_given_cotangent(Differentiation *run, const Node *node, Node *given) {
    if (!given || !is_on_tape(run, node)) return PLAIT_OK;
    return add_cotangent(run, node,
                         op_full(node_device(node), node->dtype, node_shape(node), given));
}

static Node *cotangent_of(const Differentiation *run, const Node *node) {
    return is_on_tape(run, node) ? run->cotangents.items[tape_position(&run->tape, node)] : NULL;
}

/* The rule's nodes, then a cotangent for each of its outputs. */
static plait_status gather_rule_arguments(const Differentiation *run, const GradientRule *rule,
                                          HeldNodes *arguments) {
    size_t node_count = rule->input_count + rule->output_count;
    TRY(held_create(arguments, node_count + rule->output_count));
    for (size_t i = 0; i < node_count; i++) held_set(arguments, i, rule->nodes[i]);
    for (size_t i = rule->input_count; i < node_count; i++) {
        Node *cotangent = cotangent_of(run, rule->nodes[i]);
        TRY(held_set(arguments, i + rule->output_count,
                     cotangent ? cotangent : op_zeros_like(rule->nodes[i])));
    }
    return PLAIT_OK;
}

/* The first output carries the rule, so by now the cotangents of all are complete. */
static plait_status apply_custom_rule(Differentiation *run, const GradientRule *rule) {
    bool is_reached = false;
    for (size_t i = 0; i < rule->output_count; i++)
        is_reached |= cotangent_of(run, rule->nodes[rule->input_count + i]) != NULL;
    if (!is_reached) return PLAIT_OK;
    if (!rule->function) {
        return FAIL(
            PLAIT_ERROR_UNSUPPORTED,
            "a gradient reaches plait_launch, whose kernel has no `gradient` in its options");
    }
    HeldNodes arguments = {0};
    HeldNodes shares = {0};
    plait_status status = gather_rule_arguments(run, rule, &arguments);
    if (status == PLAIT_OK) status = held_create(&shares, rule->input_count);
    if (status == PLAIT_OK)
        status = callback_run(rule->function, rule->context, &arguments, &shares, true);
    for (size_t i = 0; i < rule->input_count && status == PLAIT_OK; i++) {
        status = add_given_cotangent(run, rule->nodes[i], shares.items[i]);
    }
    held_free(&arguments);
    held_free(&shares);
    return status;
}

static plait_status pass_back(Differentiation *run, Node *node, Node *cotangent) {
    if (node->rule) return apply_custom_rule(run, node->rule);
    for (int i = 0; i < MAX_SOURCES && cotangent; i++) {
        if (!is_on_tape(run, node->sources[i]) || !rule_exists(node, i)) continue;
        Band band;
        TRY(band_of_slice(node, &band)
                ? add_band(run, node->sources[i], band, cotangent)
                : add_cotangent(run, node->sources[i], rule_apply(node, i, cotangent)));
    }
    return PLAIT_OK;
}

static plait_status run_backward(Differentiation *run) {
    TRY(held_create(&run->cotangents, run->tape.nodes.count));
    TRY(held_create(&run->joined, run->tape.nodes.count));
    run->bands = calloc(run->tape.nodes.count + 1, sizeof(Band));
    if (!run->bands) return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < run->outputs.count; i++)
        TRY(add_given_cotangent(run, run->outputs.items[i], run->seeds.items[i]));
    for (size_t position = run->tape.nodes.count; position-- > 0;) {
        TRY(add_joined(run, position));
        TRY(pass_back(run, run->tape.nodes.items[position], run->cotangents.items[position]));
        node_release_temporaries();
    }
    for (size_t i = 0; i < run->inputs.count; i++) {
        Node *input = run->inputs.items[i];
        if (!is_on_tape(run, input)) continue;
        Node *gradient = cotangent_of(run, input);
        TRY(held_set(&run->gradients, i,
                     op_place_like(gradient ? gradient : op_zeros_like(input), input)));
    }
    return PLAIT_OK;
}

static plait_status check_scalar(const Node *value) {
    if (!dtype_is_float(value->dtype)) {
        return FAIL(PLAIT_ERROR_DTYPE, "the function's value must be a float, not %s",
                    plait_dtype_name(value->dtype));
    }
    if (value->count == 1) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "the function's value must be one element, not of shape %s",
                node_shape_text(value).text);
}

static plait_status run_taped(Differentiation *run) {
    /* Each input gets a node of its own, so that other uses of the same tensor are constants. */
    for (size_t i = 0; i < run->inputs.count; i++) {
        TRY(held_set(&run->inputs, i, op_alias(run->inputs.items[i], run->tape.bit, false)));
    }
    TRY(callback_run(run->function, run->context, &run->inputs, &run->outputs, false));
    if (run->needs_scalar) TRY(check_scalar(run->outputs.items[0]));
    tape_stop(&run->tape);
    return run_backward(run);
}

static plait_status differentiate(Differentiation *run, const plait_tensor *inputs,
                                  size_t input_count, const plait_tensor *cotangents,
                                  size_t output_count) {
    plait_function function = run->function;
    TRY(REQUIRE(function));
    if (input_count > 0) TRY(REQUIRE(inputs));
    if (output_count > 0 && !run->needs_scalar) TRY(REQUIRE(cotangents));
    TRY(held_create(&run->inputs, input_count));
    TRY(held_create(&run->gradients, input_count));
    TRY(held_create(&run->outputs, output_count));
    TRY(held_create(&run->seeds, output_count));
    for (size_t i = 0; i < input_count; i++) TRY(held_set(&run->inputs, i, call_tensor(inputs[i])));
    for (size_t i = 0; i < output_count; i++) {
        if (run->needs_scalar) TRY(held_set(&run->seeds, i, weak_int(1)));
        if (!run->needs_scalar && cotangents[i].id)
            TRY(held_set(&run->seeds, i, call_tensor(cotangents[i])));
    }
    TRY(tape_begin(&run->tape));
    plait_status status = run_taped(run);
    tape_end(&run->tape);
    return status;
}

static plait_status vjp(Differentiation *run, const plait_tensor *inputs, size_t input_count,
                        const plait_tensor *cotangents, size_t output_count, plait_tensor *outputs,
                        plait_tensor *gradients) {
    plait_status status = input_count > 0 ? REQUIRE(gradients) : PLAIT_OK;
    if (status == PLAIT_OK)
        status = differentiate(run, inputs, input_count, cotangents, output_count);
    const plait_status first = hand_over(status, run->outputs.items, output_count, outputs);
    status = hand_over(first, run->gradients.items, input_count, gradients);
    if (status != first && outputs) take_back(outputs, output_count);
    held_free(&run->inputs);
    held_free(&run->outputs);
    held_free(&run->seeds);
    held_free(&run->cotangents);
    held_free(&run->joined);
    free(run->bands);
    held_free(&run->gradients);
    return status;
}

plait_status plait_value_and_grad(plait_function function, void *context,
                                  const plait_tensor *inputs, size_t input_count,
                                  plait_tensor *value, plait_tensor *gradients) {
    Differentiation run = {.function = function, .context = context, .needs_scalar = true};
    RETURN_STATUS(vjp(&run, inputs, input_count, NULL, 1, value, gradients));
}

plait_status plait_vjp(plait_function function, void *context, const plait_tensor *inputs,
                       size_t input_count, const plait_tensor *cotangents, size_t output_count,
                       plait_tensor *outputs, plait_tensor *gradients) {
    Differentiation run = {.function = function, .context = context};
    RETURN_STATUS(vjp(&run, inputs, input_count, cotangents, output_count, outputs, gradients));
}
