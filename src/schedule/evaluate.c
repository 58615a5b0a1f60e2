#include "schedule/evaluate.h"

#include "schedule/exchange.h"
#include "schedule/plan_cache.h"

#include <stdlib.h>

enum { DEEPEST_GRAPH = 512, LONGEST_VIEW_CHAIN = 64, MOST_PINNED_BYTES = 128 << 20 };

static plait_status bind_buffers(Plan *plan) {
    for (size_t i = 0; i < plan->slots.count; i++) {
        const Slot *slot = &plan->slots.items[i];
        if (slot->input) {
            plan->batch.buffers[i] = buffer_retain(slot->input->buffer);
        } else {
            TRY(pool_acquire(plan->batch.device, slot->bytes, &plan->batch.buffers[i]));
        }
    }
    return batch_prepare(&plan->batch);
}

/* Hands the buffers to the nodes that keep them, which then let go of their sources. */
static void commit(const Plan *plan, ErrorId error) {
    const Schedule *schedule = &plan->schedule;
    for (size_t i = 0; i < schedule->nodes.count; i++) {
        const Value *value = &schedule->values[i];
        if (!value->is_kept || value->node->is_evaluated) continue;
        if (value->is_stored) {
            node_set_buffer(value->node, buffer_retain(plan->batch.buffers[value->slot]));
            taint_spoil(schedule->device, &value->node->buffer->taint, error);
        } else {
            value->node->was_inlined = true;
            node_measure(value->node);
        }
    }
    for (size_t i = 0; i < schedule->nodes.count; i++) {
        const Value *value = &schedule->values[i];
        if (value->is_kept && value->is_stored) node_forget_history(value->node);
    }
}

/* A driver needs memory to load a kernel, and the pool may be holding all that there is. */
static plait_status find_plan(Node *const *roots, size_t count, Plan **plan) {
    const plait_status status = plan_borrow(roots, count, plan);
    if (status != PLAIT_ERROR_MEMORY) return status;
    plan_return(*plan);
    *plan = NULL;
    TRY(pool_trim(node_device(roots[0])));
    return plan_borrow(roots, count, plan);
}

static plait_status evaluate_on_one_device(Node *const *roots, size_t count) {
    Plan *plan = NULL;
    plait_status status = find_plan(roots, count, &plan);
    if (status == PLAIT_OK) status = bind_buffers(plan);
    if (status == PLAIT_OK) {
        /* Once commands have started, inputs may have been overwritten. There is no way back. */
        status = batch_submit(&plan->batch);
        commit(plan, status == PLAIT_OK ? 0 : error_latest());
    }
    plan_return(plan);
    return status;
}

/* A view shares the memory of its base, unless it shows only part of a base that is not computed.
 */
static Node *what_to_store(Node *node) {
    Node *base = node;
    uint32_t chain_length = 0;
    for (; node_is_lazy_view(base); base = base->sources[0]) chain_length++;
    if (base == node || chain_length > LONGEST_VIEW_CHAIN) return node;
    bool is_elementwise = base->kind == NODE_APPLY || base->kind == NODE_POSITION ||
                          base->kind == NODE_COMPLEX || base->kind == NODE_PART;
    if (!base->is_evaluated && is_elementwise && node->count < base->count) return node;
    node->depth = chain_length;
    node->bytes_below = 0;
    return base;
}

static plait_status refuse_group(const Node *node) {
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "this needs a tensor in one piece of memory, but it is on %s: use plait_part or "
                "plait_to_device",
                node_device(node)->selector);
}

static plait_status refuse_symbolic(const Node *node) {
    if (!node->is_symbolic) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_TRACE,
                "a tensor of shape %s depends on the arguments of a function that "
                "plait_compile traces, so it has no value to evaluate or read",
                node_shape_text(node).text);
}

/* Keeps, in place, only what there is to store. */
static plait_status find_lazy(Node **nodes, size_t *count, bool *awaits_transfer) {
    size_t lazy_count = 0;
    for (size_t i = 0; i < *count; i++) {
        TRY(refuse_symbolic(nodes[i]));
        Node *stored = what_to_store(nodes[i]);
        if (!stored->is_evaluated) nodes[lazy_count++] = stored;
        *awaits_transfer |= stored->awaits_transfer;
    }
    *count = lazy_count;
    return PLAIT_OK;
}

/* Moves one device's nodes to the front, and counts them. The CPU works in the calling thread, so
 * it goes last, when the other devices are under way. */
static size_t take_one_device(Node **nodes, size_t count) {
    const Device *device = node_device(nodes[0]);
    for (size_t i = 1; i < count && device_is_native(device); i++) device = node_device(nodes[i]);
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        Node *node = nodes[i];
        if (node_device(node) != device) continue;
        nodes[i] = nodes[taken];
        nodes[taken++] = node;
    }
    return taken;
}

plait_status evaluate_on_devices(Node **nodes, size_t count) {
    if (count == 0) return PLAIT_OK;
    const size_t taken = take_one_device(nodes, count);
    /* The node may not outlast its evaluation, if only a view that is stored too was holding it. */
    Device *device = node_device(nodes[0]);
    plait_status status = evaluate_on_one_device(nodes, taken);
    if (status == PLAIT_OK) status = evaluate_on_devices(nodes + taken, count - taken);
    return device_finish_software(device, status);
}

static plait_status list_parts(Node *const *nodes, size_t count, NodeList *parts) {
    for (size_t i = 0; i < count; i++) {
        const bool is_whole = !node_is_on_group(nodes[i]);
        if (is_whole && !LIST_PUSH(*parts, nodes[i])) return PLAIT_ERROR_MEMORY;
        if (is_whole || nodes[i]->count == 0) continue;
        if (!nodes[i]->placement.parts) return refuse_group(nodes[i]);
        for (size_t j = 0; j < node_device(nodes[i])->member_count; j++) {
            if (!LIST_PUSH(*parts, nodes[i]->placement.parts->nodes[j])) return PLAIT_ERROR_MEMORY;
        }
    }
    return PLAIT_OK;
}

/* Even with no transfer, parts take their turn: a member's driver may be busy with a wait. */
static plait_status evaluate_parts(Exchange exchange, Node *const *nodes, size_t count) {
    NodeList parts = {0};
    bool awaits_transfer = false;
    plait_status status = list_parts(nodes, count, &parts);
    if (status == PLAIT_OK) status = find_lazy(parts.items, &parts.count, &awaits_transfer);
    if (status == PLAIT_OK && parts.count > 0) status = exchange(parts.items, parts.count);
    free(parts.items);
    return status;
}

plait_status evaluate_with(Exchange exchange, Node **nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (node_is_on_group(nodes[i])) return evaluate_parts(exchange, nodes, count);
    }
    bool awaits_transfer = false;
    TRY(find_lazy(nodes, &count, &awaits_transfer));
    return awaits_transfer ? exchange(nodes, count) : evaluate_on_devices(nodes, count);
}

plait_status evaluate_all(Node **nodes, size_t count) {
    return evaluate_with(exchange_now, nodes, count);
}

Node *node_copy(Node *node) {
    plait_shape shape = node_shape(node);
    return node_create(&(NodeSpec){NODE_APPLY,
                                   OP_CAST,
                                   node->dtype,
                                   node_device(node),
                                   &shape,
                                   {node},
                                   .stops_gradient = true});
}

static bool always(const void *context, const Node *node) {
    (void)context;
    (void)node;
    return true;
}

/* Whether the elements of a view lie in order in an evaluated base. */
static bool find_in_order(Node *node, Node **base, int64_t *first_element) {
    Space space = node_space(node);
    IndexMap in_order;
    map_dense(space, 0, &in_order);
    IndexMap map = in_order;
    *base = node;
    if (!map_through_views(space, &map, base, always, NULL)) return false;
    *first_element = in_order.offset = map.offset;
    return map_equal(space, &map, &in_order);
}

plait_status evaluate_in_order(Node *node, Node **holder, uint64_t *offset) {
    if (node_is_on_group(node)) return refuse_group(node);
    TRY(evaluate_all((Node *[]){node}, 1));
    int64_t first_element = 0;
    bool is_usable = find_in_order(node, holder, &first_element);
    uint64_t first_byte = (uint64_t)first_element * plait_dtype_size(node->dtype);
    is_usable &= offset ? first_byte % 4 == 0 : (*holder)->count == node->count;
    if (offset) *offset = is_usable ? first_byte : 0;
    if (is_usable) return PLAIT_OK;
    *holder = node_copy(node);
    return *holder ? evaluate_all((Node *[]){*holder}, 1) : error_status(error_latest());
}

/* The bytes of evaluated nodes that only this lazy graph keeps alive. A handle to a view of one
 * keeps it too. */
static uint64_t count_pinned_bytes(Node *node) {
    NodeList nodes = {0};
    bool is_listed = walk_graph(&node, 1, node_is_lazy, &nodes) == PLAIT_OK;
    bool *is_held = is_listed ? calloc(nodes.count, sizeof *is_held) : NULL;
    uint64_t bytes = 0;
    for (size_t i = nodes.count; is_held && i-- > 0;) {
        const Node *below = nodes.items[i];
        is_held[i] |= below->handle_count > 0;
        if (node_is_lazy_view(below)) is_held[below->sources[0]->index] |= is_held[i];
        if (below->buffer && !is_held[i]) bytes += node_bytes(below);
    }
    free(is_held);
    free(nodes.items);
    return bytes;
}

static bool is_overdue(Node *node) {
    if (node->is_evaluated || node->is_symbolic) return false;
    if (node->depth > DEEPEST_GRAPH) return true;
    /* The estimate is cheap and too high. Under a tape, evaluating would free nothing. */
    if (node->bytes_below <= MOST_PINNED_BYTES || node->tapes) return false;
    node->bytes_below = count_pinned_bytes(node);
    return node->bytes_below > MOST_PINNED_BYTES && node->bytes_below > 2 * node_bytes(node);
}

void evaluate_if_overdue(Node *node) {
    Node *const *parts = node->placement.parts ? node->placement.parts->nodes : &node;
    const size_t count = node->placement.parts ? node_device(node)->member_count : 1;
    bool is_due = false;
    for (size_t i = 0; i < count && !is_due; i++) is_due = is_overdue(parts[i]);
    if (!is_due || evaluate_all((Node *[]){node}, 1) == PLAIT_OK) return;
    /* Nobody asked for this, so a failure is left for whoever does, and not tried again soon. */
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->is_evaluated) continue;
        parts[i]->depth = 1;
        parts[i]->bytes_below = 0;
    }
}
