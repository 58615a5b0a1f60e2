#include "schedule/trace.h"

#include "graph/scope.h"
#include "schedule/evaluate.h"
#include "schedule/plan.h"

#include <stdlib.h>
#include <string.h>

/* Fills and positions no deeper than this are cheaper to compute on each run than to load. */
enum { CHEAP_CONSTANT_DEPTH = 6 };

/* An argument or result. */
typedef struct {
    Node *pattern; /* Owned. A node of its dtype, shape and place; on the host, its value too. */
    int slot;      /* NO_SLOT if it needs no buffer. */
} Port;

struct Trace {
    Signature signature;
    Device *device;
    Plan plan;
    Port *arguments;
    Port *results;
    NodeList scalars; /* Owned. What the host computes on each run, sources first. */
};

static Node *node_like(const Node *example, NodeKind kind) {
    plait_shape shape = node_shape(example);
    Node *node = node_create(
        &(NodeSpec){kind, 0, example->dtype, node_device(example), &shape, {NULL}, 0, false});
    if (node && !node_device(node)) {
        node->scalar = example->scalar;
        node->imaginary = example->imaginary;
        node->is_weak = example->is_weak;
    }
    return node;
}

Node *trace_argument(const Node *example) {
    return node_like(example, NODE_ARGUMENT);
}

static bool is_like(const Node *a, const Node *b) {
    return a->dtype == b->dtype && node_device(a) == node_device(b) && a->is_weak == b->is_weak &&
           a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

bool trace_accepts(const Trace *trace, Node *const *arguments) {
    for (size_t i = 0; i < signature_arguments(trace->signature); i++) {
        if (!is_like(trace->arguments[i].pattern, arguments[i])) return false;
    }
    return true;
}

static bool needs_buffer(const Node *node) {
    return node_device(node) && node->count > 0;
}

/* The tail of a launch's arguments is no value, even if all in it are constants. */
static bool is_traced(const Node *node) {
    return node->is_symbolic || node->kind == NODE_LIST;
}

plait_status signature_check_states(Signature signature, Node *const *arguments,
                                    Node *const *results) {
    for (size_t i = 0; i < signature.state_count; i++) {
        const Node *old = arguments[signature.input_count + i];
        const Node *fresh = results[signature.output_count + i];
        if (is_like(old, fresh)) continue;
        return FAIL(old->dtype == fresh->dtype ? PLAIT_ERROR_SHAPE : PLAIT_ERROR_DTYPE,
                    "state %zu is %s %s, but its new value is %s %s%s", i,
                    plait_dtype_name(old->dtype), node_shape_text(old).text,
                    plait_dtype_name(fresh->dtype), node_shape_text(fresh).text,
                    node_device(old) != node_device(fresh) ? " in another place"
                    : old->is_weak != fresh->is_weak       ? ", and only one of them is weak"
                                                           : "");
    }
    return PLAIT_OK;
}

static plait_status adopt_device(Trace *trace, const Node *node) {
    if (!needs_buffer(node) || node_device(node) == trace->device) return PLAIT_OK;
    if (node_is_on_group(node)) {
        return FAIL(PLAIT_ERROR_TRACE,
                    "the function reaches tensors on %s, but none of its arguments is there",
                    node_device(node)->selector);
    }
    if (trace->device) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "a compiled program runs on one device, not on both %s and %s",
                    trace->device->selector, node_device(node)->selector);
    }
    trace->device = device_retain(node_device(node));
    return PLAIT_OK;
}

static bool is_own_argument(const Trace *trace, const Node *node) {
    for (size_t i = 0; i < signature_arguments(trace->signature); i++) {
        if (trace->arguments[i].pattern == node) return true;
    }
    return false;
}

/* Sorts out the traced nodes: the host's part, and the constants to evaluate once. */
static plait_status survey_node(Trace *trace, Node *node, NodeList *constants) {
    if (node->kind == NODE_ARGUMENT && !is_own_argument(trace, node)) {
        return FAIL(PLAIT_ERROR_TRACE,
                    "the function uses a tensor that was left over from another trace");
    }
    TRY(adopt_device(trace, node));
    if (node->is_symbolic && !node_device(node) && node->kind != NODE_ARGUMENT) {
        if (!LIST_PUSH(trace->scalars, node)) return PLAIT_ERROR_MEMORY;
        node_retain(node);
    }
    const Node *base = node_under_views(node);
    if (buffer_is_imported(base->buffer)) {
        return FAIL(PLAIT_ERROR_TRACE, "the function captures a tensor from plait_from_native, "
                                       "which is no constant: pass it as an input");
    }
    bool is_cheap = base->depth <= CHEAP_CONSTANT_DEPTH && base->bytes_below == 0 &&
                    !base->awaits_transfer &&
                    (base->kind == NODE_APPLY || base->kind == NODE_POSITION);
    if (is_traced(node) || is_cheap) return PLAIT_OK;
    return LIST_PUSH(*constants, node) ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

static plait_status survey(Trace *trace, Node *const *results) {
    NodeList nodes = {0};
    NodeList constants = {0};
    plait_status status =
        walk_graph(results, signature_results(trace->signature), is_traced, &nodes);
    for (size_t i = 0; i < nodes.count && status == PLAIT_OK; i++)
        status = survey_node(trace, nodes.items[i], &constants);
    if (status == PLAIT_OK) status = evaluate_all(constants.items, constants.count);
    free(nodes.items);
    free(constants.items);
    return status;
}

/* The node to store for a result. Every result has memory of its own, so some need a copy. */
static Node *choose_root(Node *result, Node *const *earlier_roots, size_t earlier_count) {
    Node *root = node_under_reshapes(result);
    bool needs_copy = !root->is_symbolic || root->kind == NODE_ARGUMENT;
    for (size_t i = 0; i < earlier_count; i++) needs_copy |= earlier_roots[i] == root;
    return needs_copy ? node_copy(root) : root;
}

static void find_slots(Trace *trace, Node *const *results, Node *const *roots) {
    const Plan *plan = &trace->plan;
    for (size_t slot = 0; slot < plan->slots.count; slot++) {
        for (size_t i = 0; i < signature_arguments(trace->signature); i++) {
            if (trace->arguments[i].pattern == plan->slots.items[slot].input)
                trace->arguments[i].slot = (int)slot;
        }
    }
    for (size_t i = 0; i < trace->signature.output_count; i++) {
        if (needs_buffer(results[i]))
            trace->results[i].slot = value_of(&plan->schedule, *roots++)->slot;
    }
    for (size_t i = 0; i < trace->signature.state_count; i++) {
        trace->results[trace->signature.output_count + i].slot =
            trace->arguments[trace->signature.input_count + i].slot;
    }
}

static plait_status make_plan(Trace *trace, Node *const *results) {
    const Signature signature = trace->signature;
    Node **roots = ARENA_ARRAY(&trace->plan.scratch, Node *, signature_results(signature));
    StateUpdate *states = ARENA_ARRAY(&trace->plan.scratch, StateUpdate, signature.state_count);
    if (!roots || !states) return PLAIT_ERROR_MEMORY;
    PlanRequest request = {
        .device = trace->device, .roots = roots, .is_program = true, .states = states};
    for (size_t i = 0; i < signature_results(signature); i++) {
        if (!needs_buffer(results[i])) continue;
        Node *argument =
            i < signature.output_count
                ? NULL
                : trace->arguments[signature.input_count + i - signature.output_count].pattern;
        /* A state that the function passes on unchanged stays where it is. */
        bool is_unchanged = node_under_reshapes(results[i]) == argument;
        Node *root = is_unchanged ? argument : choose_root(results[i], roots, request.root_count);
        if (!root) return error_status(error_latest());
        if (!is_unchanged) roots[request.root_count++] = root;
        if (argument) states[request.state_count++] = (StateUpdate){argument, root};
    }
    TRY(plan_create(&request, &trace->plan));
    find_slots(trace, results, roots);
    return PLAIT_OK;
}

static bool is_output_slot(const Trace *trace, int slot) {
    for (size_t i = 0; i < trace->signature.output_count; i++) {
        if (trace->results[i].slot == slot) return true;
    }
    return false;
}

/* Constants and working memory are bound once. Arguments and outputs are bound on each run. */
static plait_status bind_own_buffers(Trace *trace) {
    Plan *plan = &trace->plan;
    for (size_t i = 0; i < plan->slots.count; i++) {
        const Slot *slot = &plan->slots.items[i];
        if (slot->input) {
            plan->batch.buffers[i] = buffer_retain(slot->input->buffer);
        } else if (!is_output_slot(trace, (int)i)) {
            const Slot *owner = slot->host ? slot->host : slot;
            Buffer **buffer = &plan->batch.buffers[owner - plan->slots.items];
            if (!*buffer) TRY(pool_acquire(trace->device, owner->bytes, buffer));
            if (slot->host) plan->batch.buffers[i] = buffer_retain(*buffer);
        }
    }
    return PLAIT_OK;
}

static plait_status build(Trace *trace, Node *const *arguments, Node *const *results) {
    const Signature signature = trace->signature;
    TRY(signature_check_states(signature, arguments, results));
    trace->arguments = ARENA_ARRAY(&trace->plan.arena, Port, signature_arguments(signature));
    trace->results = ARENA_ARRAY(&trace->plan.arena, Port, signature_results(signature));
    if (!trace->arguments || !trace->results) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < signature_arguments(signature); i++) {
        trace->arguments[i] = (Port){node_retain(arguments[i]), NO_SLOT};
    }
    for (size_t i = 0; i < signature_results(signature); i++) {
        /* A bare node stands in for a tensor, so that the traced graph can be freed. */
        Node *pattern = node_device(results[i]) ? node_like(results[i], NODE_ARGUMENT) : results[i];
        if (!pattern) return error_status(error_latest());
        trace->results[i] = (Port){node_retain(pattern), NO_SLOT};
    }
    TRY(survey(trace, results));
    if (!trace->device) return PLAIT_OK;
    TRY(make_plan(trace, results));
    plan_drop_schedule(&trace->plan);
    return bind_own_buffers(trace);
}

static plait_status try_to_create(Signature signature, Node *const *arguments, Node *const *results,
                                  Trace **trace) {
    *trace = calloc(1, sizeof **trace);
    if (!*trace) return FAIL_HOST_MEMORY();
    (*trace)->signature = signature;
    plait_status status = build(*trace, arguments, results);
    if (status == PLAIT_OK) return PLAIT_OK;
    /* A driver needs memory to load a kernel, so another try should not find it in the pool. */
    const ErrorId error = error_latest();
    if (status == PLAIT_ERROR_MEMORY && (*trace)->device) (void)pool_trim((*trace)->device);
    trace_free(*trace);
    return error_restore(error);
}

plait_status trace_create(Signature signature, Node *const *arguments, Node *const *results,
                          Trace **trace) {
    const plait_status status = try_to_create(signature, arguments, results, trace);
    return status == PLAIT_ERROR_MEMORY ? try_to_create(signature, arguments, results, trace)
                                        : status;
}

static plait_status compute_scalars(Trace *trace, Node *const *arguments) {
    for (size_t i = 0; i < signature_arguments(trace->signature); i++) {
        if (node_device(arguments[i])) continue;
        trace->arguments[i].pattern->scalar = arguments[i]->scalar;
        trace->arguments[i].pattern->imaginary = arguments[i]->imaginary;
    }
    for (size_t i = 0; i < trace->scalars.count; i++)
        TRY(node_compute_scalar(trace->scalars.items[i]));
    for (size_t i = 0; i < trace->plan.scalar_uses.count; i++) {
        const ScalarUse *use = &trace->plan.scalar_uses.items[i];
        uint64_t bits = scalar_kernel_bits(use->scalar->scalar, use->scalar->dtype);
        if (memcmp(use->argument, &bits, use->size) == 0) continue;
        memcpy(use->argument, &bits, use->size);
        trace->plan.batch.changed[use->command] = true;
    }
    return PLAIT_OK;
}

/* Whether only the state's own handle can see `holder`, through `node` and any views between. */
static bool is_exclusive(const Trace *trace, Node *const *arguments, size_t index,
                         const Node *holder) {
    const Node *node = arguments[index];
    for (size_t i = 0; i < signature_arguments(trace->signature); i++) {
        if (i != index && arguments[i] == node) return false;
    }
    for (; node != holder && node_is_lazy_view(node); node = node->sources[0]) {
        if (node->references > 1) return false;
    }
    return holder->references == 1 && buffer_is_private(holder->buffer);
}

static plait_status bind_argument(Trace *trace, Node *const *arguments, size_t index) {
    int slot = trace->arguments[index].slot;
    if (slot == NO_SLOT) return PLAIT_OK;
    Node *holder = NULL;
    TRY(evaluate_in_order(arguments[index], &holder, NULL));
    if (index >= trace->signature.input_count && !is_exclusive(trace, arguments, index, holder)) {
        holder = node_copy(holder);
        TRY(holder ? evaluate_all((Node *[]){holder}, 1) : error_status(error_latest()));
    }
    trace->plan.batch.buffers[slot] = buffer_retain(holder->buffer);
    return PLAIT_OK;
}

static plait_status make_result(Trace *trace, size_t index, Node **result) {
    const Port *port = &trace->results[index];
    *result = node_like(port->pattern, NODE_DATA);
    if (!*result) return error_status(error_latest());
    if (port->slot == NO_SLOT) return PLAIT_OK;
    Buffer **buffer = &trace->plan.batch.buffers[port->slot];
    if (!*buffer) TRY(pool_acquire(trace->device, node_bytes(*result), buffer));
    node_set_buffer(*result, buffer_retain(*buffer));
    return PLAIT_OK;
}

static void unbind(Trace *trace, const Port *ports, size_t count) {
    for (const Port *port = ports; port < ports + count; port++) {
        if (port->slot == NO_SLOT) continue;
        buffer_release(trace->device, trace->plan.batch.buffers[port->slot]);
        trace->plan.batch.buffers[port->slot] = NULL;
    }
}

static plait_status bind_and_replay(Trace *trace, Node *const *arguments, Node **results) {
    /* Once the states have changed, it is too late to find no room for the outputs' handles. */
    TRY(tensor_reserve(trace->signature.output_count));
    TRY(compute_scalars(trace, arguments));
    for (size_t i = 0; i < signature_arguments(trace->signature); i++)
        TRY(bind_argument(trace, arguments, i));
    for (size_t i = 0; i < signature_results(trace->signature); i++)
        TRY(make_result(trace, i, &results[i]));
    if (!trace->device) return PLAIT_OK;
    TRY(batch_prepare(&trace->plan.batch));
    return device_finish_software(trace->device, batch_replay(&trace->plan.batch));
}

/* States are updated in place, so a run that fails on its way leaves them neither old nor new. */
static void spoil_states(Trace *trace, ErrorId error) {
    const Port *states = trace->arguments + trace->signature.input_count;
    for (const Port *port = states; port < states + trace->signature.state_count; port++) {
        if (port->slot != NO_SLOT)
            taint_spoil(trace->device, &trace->plan.batch.buffers[port->slot]->taint, error);
    }
}

plait_status trace_run(Trace *trace, Node *const *arguments, Node **results) {
    trace->plan.batch.has_started = false;
    plait_status status = bind_and_replay(trace, arguments, results);
    if (status != PLAIT_OK && trace->plan.batch.has_started) spoil_states(trace, error_latest());
    unbind(trace, trace->arguments, signature_arguments(trace->signature));
    unbind(trace, trace->results, trace->signature.output_count);
    return status;
}

static void release_patterns(const Port *ports, size_t count) {
    for (size_t i = 0; ports && i < count; i++) node_release(ports[i].pattern);
}

void trace_free(Trace *trace) {
    release_patterns(trace->arguments, signature_arguments(trace->signature));
    release_patterns(trace->results, signature_results(trace->signature));
    for (size_t i = 0; i < trace->scalars.count; i++) node_release(trace->scalars.items[i]);
    free(trace->scalars.items);
    plan_free(&trace->plan);
    device_release(trace->device);
    free(trace);
}
