/* Gathers and scatters. Only the indices say which elements of a split table are needed, so either
 * the table moves, or every member is shown all the indices and answers for its own. */
#include "ops/split/partition.h"

static bool are_few(const Node *indices, const Node *table) {
    return indices->count <= table->count / (int64_t)member_count(table);
}

/* A stretch of the node's indices, counted from the start of the table's axis, which has `size`.
 * Looking them up in a table that takes no memory raises the fault that the node would. */
static Node *checked_places(const Node *node, Node *indices, int64_t size) {
    if (!indices) return NULL;
    Node *zero = op_full(node_device(indices), PLAIT_I32, PLAIT_SHAPE(), weak_int(0));
    Node *table = op_broadcast(zero, shape_with_size(node_shape(indices), node->axis, size));
    Node *zeros = op_gather(table, indices, node->axis);
    if (zeros) node_copy_attributes(zeros, node);
    return op_add(op_wrap_index(indices, size), zeros);
}

/* A stretch of the gather on a member, from what each owner finds in its part. */
static Node *ask_owners(const Node *node, size_t member, Stretch stretch) {
    Node *table = node->sources[0];
    Node *indices = node->sources[1];
    Device *device = node_device(node)->members[member];
    if (stretch.start == stretch.stop)
        return op_blank(device, node->dtype, stretch_shape(node, stretch));
    const int64_t size = table->dims[node->axis];
    Node *places = checked_places(node, fetch(indices, member, stretch), size);
    Node *found = NULL;
    for (size_t i = 0; i < member_count(node); i++) {
        const Stretch held = stretch_of(split_of(table), i);
        if (held.start == held.stop) continue;
        Node *asked = fetch(indices, i, stretch);
        Node *own = asked ? op_sub(op_wrap_index(asked, size), weak_int(held.start)) : NULL;
        own = op_binary(OP_MIN, op_binary(OP_MAX, own, weak_int(0)),
                        weak_int(held.stop - held.start - 1));
        Node *answer = send(op_gather(part_of(table, i), own, node->axis), device);
        /* With one owner this changes nothing, but for the check. */
        found = op_where(op_binary(OP_LESS, places, weak_int(held.start)), found ? found : answer,
                         answer);
        if (!found) return NULL;
    }
    return found;
}

static Node *gather_from_copy(const Node *node, size_t member, Stretch stretch) {
    Node *sources[MAX_SOURCES] = {fetch(node->sources[0], member, EVERYTHING),
                                  fetch(node->sources[1], member, stretch)};
    return node_like_with(node, node_device(node)->members[member], stretch_shape(node, stretch),
                          sources);
}

static Layout layout_of_gather(const Node *node) {
    const Node *table = node->sources[0];
    const Node *indices = node->sources[1];
    if (split_of(indices)) return *split_of(indices);
    if (!is_split_along(table, node->axis)) return table->placement.parts->layout;
    const Layout across = layout_along_longest(table, ~(1U << node->axis));
    const bool is_ample =
        across.axis != PLAIT_REPLICATED && table->dims[across.axis] >= (int64_t)member_count(table);
    return is_ample && !are_few(indices, table) ? across
                                                : layout_in_proportion(node, node->axis, table);
}

void partition_gather(Partition *partition) {
    const Node *node = partition->node;
    const Node *table = node->sources[0];
    const Layout layout = layout_of_gather(node);
    if (layout.axis != node->axis) {
        restrict_all(partition, &layout);
        return;
    }
    const bool table_stays = is_split_along(table, node->axis) && are_few(node, table);
    partition->layout = layout;
    for (size_t i = 0; i < member_count(node); i++) {
        partition->parts[i] =
            (table_stays ? ask_owners : gather_from_copy)(node, i, stretch_of(&layout, i));
    }
}

/* What belongs to other members goes to spare places after the part, of which there are enough to
 * keep atomic operations apart. */
static Node *scatter_into_part(const Node *node, size_t member) {
    enum { SPARE_ELEMENTS = 4096 };
    const Node *base = node->sources[0];
    const Stretch held = stretch_of(split_of(base), member);
    const int64_t size = held.stop - held.start;
    Node *part = part_of(base, member);
    if (size == 0) return part;
    const int64_t spare_count = min_i64(ceil_div(SPARE_ELEMENTS, part->count / size), size);
    Node *places =
        checked_places(node, fetch(node->sources[2], member, EVERYTHING), base->dims[held.axis]);
    if (size + spare_count > INT32_MAX) places = op_cast(places, PLAIT_I64);
    Node *is_own = op_binary(OP_AND, op_binary(OP_LESS_EQUAL, weak_int(held.start), places),
                             op_binary(OP_LESS, places, weak_int(held.stop)));
    Node *aside = op_add(op_binary(OP_REMAINDER, places, weak_int(spare_count)), weak_int(size));
    places = op_where(is_own, op_sub(places, weak_int(held.start)), aside);
    Node *spare = op_blank(node_device(part), part->dtype,
                           shape_with_size(node_shape(part), held.axis, spare_count));
    Node *longer = op_scatter(node->op, op_concat((Node *[]){part, spare}, 2, held.axis),
                              fetch(node->sources[1], member, EVERYTHING), places, held.axis);
    return op_part_along(longer, held.axis, 0, size);
}

/* Each member scatters its own values, and the results are combined. Only the first starts from the
 * base, unless taking that in twice does no harm. */
static void scatter_by_shares(Partition *partition, const Layout *layout) {
    const Node *node = partition->node;
    Node *terms[PLAIT_MAX_MEMBERS] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < member_count(node); i++) {
        const Stretch own = stretch_of(layout, i);
        if (own.start == own.stop) continue;
        Node *base = count == 0 || node->op != OP_ADD
                         ? fetch(node->sources[0], i, EVERYTHING)
                         : op_full(node_device(node)->members[i], node->dtype, node_shape(node),
                                   weak_int(0));
        Node *term = op_scatter(node->op, base, fetch(node->sources[1], i, own),
                                fetch(node->sources[2], i, own), node->axis);
        if (term && term->kind == NODE_SCATTER) term->call = node->call;
        terms[count++] = term;
    }
    partition_combine(partition, node->op, terms, count);
}

void partition_scatter(Partition *partition) {
    const Node *node = partition->node;
    const Node *base = node->sources[0];
    const Layout *across = leading_split(node, ~(1U << node->axis));
    const Layout *along = split_of(node->sources[split_of(node->sources[1]) ? 1 : 2]);
    const bool shares_cost_less =
        along && node->op != OP_CAST && node->sources[2]->count > base->count;
    if (is_split_along(base, node->axis) &&
        (across ? are_few(node->sources[2], base) : !shares_cost_less)) {
        partition->layout = *split_of(base);
        for (size_t i = 0; i < member_count(node); i++)
            partition->parts[i] = scatter_into_part(node, i);
    } else if (!across && along && node->op != OP_CAST) {
        scatter_by_shares(partition, along);
    } else {
        restrict_all(partition, across ? across : &REPLICATED);
    }
}
