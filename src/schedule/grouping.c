/* Merges kernels: first each with those that it reads, then with others that read the same input.
 *
 * The groups stay in a valid order throughout. Two merge only if the earlier can move down to the
 * later, or the later up to the earlier, so no cycle can form and no path search is needed. */
#include "schedule/schedule.h"

#include <string.h>

/* How a merge may move its groups: the earlier one down, or else the later one up. */
typedef enum { SINK = 1, HOIST = 2 } Moves;

static bool lies_between(const Group *group, const Group *early, const Group *late) {
    return group && group->position > early->position && group->position < late->position;
}

static bool is_read_between(const Value *value, const Group *early, const Group *late) {
    for (const Reader *reader = value->readers; reader; reader = reader->next) {
        if (lies_between(reader->anchor->group, early, late)) return true;
    }
    return false;
}

static bool can_sink(const Group *early, const Group *late) {
    for (int i = 0; i < early->anchor_count; i++) {
        if (is_read_between(early->anchors[i], early, late)) return false;
    }
    return true;
}

static bool can_hoist(const Group *early, const Group *late) {
    const Node *result = late->anchors[late->anchor_count - 1]->node;
    for (int i = 0; i < late->draft.input_count; i++) {
        const Value *input = late->draft.bindings[i];
        if (lies_between(input->group, early, late)) return false;
        /* Moving above another reader would cost an update in place, as of a network's weights. */
        bool may_be_replaced = node_is_leaf(input->node) && input->node->count == result->count &&
                               (!input->is_visible || input->home != NO_SLOT);
        if (may_be_replaced && is_read_between(input, early, late)) return false;
    }
    return true;
}

static bool stands_alone(const Group *group) {
    NodeKind kind = group->anchors[0]->node->kind;
    return !group->draft.fusion || kind == NODE_UPDATE || kind == NODE_SCATTER;
}

static void claim_anchors(Group *group) {
    for (int i = 0; i < group->anchor_count; i++) group->anchors[i]->group = group;
}

static void interleave_anchors(const Group *a, const Group *b, Group *merged) {
    int i = 0;
    int j = 0;
    while (i < a->anchor_count || j < b->anchor_count) {
        bool takes_a =
            j == b->anchor_count || (i < a->anchor_count && a->anchors[i] < b->anchors[j]);
        merged->anchors[merged->anchor_count++] = takes_a ? a->anchors[i++] : b->anchors[j++];
    }
}

static bool has_input(const Group *group, const Value *value) {
    for (int i = 0; i < group->draft.input_count; i++) {
        if (group->draft.bindings[i] == value) return true;
    }
    return false;
}

/* In another shape, an anchor may reach past a stored view to what is under it, or stop doing so.
 * It would then be missing from the readers, by which values are stored and kept in order. */
static bool reads_nothing_new(const Group *merged, const Group *a, const Group *b) {
    for (int i = 0; i < merged->draft.input_count; i++) {
        const Value *input = merged->draft.bindings[i];
        if (!has_input(a, input) && !has_input(b, input)) return false;
    }
    return true;
}

static plait_status try_merge(Schedule *schedule, Group *a, Group *b, Moves moves,
                              bool *is_merged) {
    *is_merged = false;
    if (!a || !b || a == b || stands_alone(a) || stands_alone(b)) return PLAIT_OK;
    if (a->anchor_count + b->anchor_count > MAX_GROUP_ANCHORS) return PLAIT_OK;
    Group *early = a->position < b->position ? a : b;
    Group *late = early == a ? b : a;
    bool sinks = can_sink(early, late);
    if (sinks ? !(moves & SINK) : !(moves & HOIST) || !can_hoist(early, late)) return PLAIT_OK;

    Group *survivor = sinks ? late : early;
    Group merged = {.position = survivor->position};
    interleave_anchors(early, late, &merged);
    claim_anchors(&merged);
    plait_status status = draft_group(schedule, &merged, is_merged);
    *is_merged = status == PLAIT_OK && *is_merged && reads_nothing_new(&merged, early, late);
    if (*is_merged) {
        schedule->order[(sinks ? early : late)->position] = NULL;
        *survivor = merged;
        claim_anchors(survivor);
    } else {
        claim_anchors(early);
        claim_anchors(late);
    }
    return status;
}

/* The latest group that `group` reads, among those placed before `limit`. */
static Group *latest_producer(const Group *group, size_t limit) {
    Group *latest = NULL;
    for (int i = 0; i < group->draft.input_count; i++) {
        Group *producer = group->draft.bindings[i]->group;
        if (!producer || producer->position >= limit) continue;
        if (!latest || producer->position > latest->position) latest = producer;
    }
    return latest;
}

static plait_status merge_with_producers(Schedule *schedule, const Value *anchor, Moves moves) {
    Group *producer = latest_producer(anchor->group, SIZE_MAX);
    while (producer) {
        size_t position = producer->position;
        bool is_merged = false;
        TRY(try_merge(schedule, producer, anchor->group, moves, &is_merged));
        producer = latest_producer(anchor->group, position);
    }
    return PLAIT_OK;
}

/* Readers that share a kernel share one trip through memory. A matmul has no such saving. */
static plait_status merge_readers(Schedule *schedule, const Value *value) {
    for (const Reader *reader = value->readers; reader && reader->next; reader = reader->next) {
        Group *a = reader->anchor->group;
        Group *b = reader->next->anchor->group;
        if (stands_alone(a) || a->draft.fusion->template_kind == TEMPLATE_MATMUL) continue;
        if (stands_alone(b) || b->draft.fusion->template_kind == TEMPLATE_MATMUL) continue;
        bool is_merged = false;
        TRY(try_merge(schedule, a, b, SINK | HOIST, &is_merged));
    }
    return PLAIT_OK;
}

static plait_status add_reader(const Schedule *schedule, Value *value, Value *anchor) {
    if (!value) return PLAIT_OK;
    Reader *reader = arena_copy(schedule->arena, &(Reader){anchor, value->readers}, sizeof *reader);
    if (!reader) return PLAIT_ERROR_MEMORY;
    value->readers = reader;
    return PLAIT_OK;
}

static void join_launch(const Schedule *schedule, Value *result) {
    Group *group = result->group = value_of(schedule, result->node->sources[0])->group;
    group->draft.bindings[group->draft.binding_count++] = result;
}

static plait_status start_group(Schedule *schedule, Value *anchor) {
    Group *group = ARENA_ARRAY(schedule->arena, Group, 1);
    if (!group) return PLAIT_ERROR_MEMORY;
    group->position = schedule->order_count;
    group->anchors[group->anchor_count++] = anchor;
    schedule->order[schedule->order_count++] = anchor->group = group;

    if (anchor->node->kind == NODE_MATMUL) TRY(draft_native_matmul(schedule, group));
    if (anchor->node->kind == NODE_LAUNCH) draft_user_launch(schedule, group);
    bool is_possible = group->draft.matmul || group->draft.launch;
    if (!is_possible) TRY(draft_group(schedule, group, &is_possible));
    if (!is_possible) {
        return FAIL(PLAIT_ERROR_KERNEL, "internal fault: no kernel fits an operation of shape %s",
                    node_shape_text(anchor->node).text);
    }
    for (int i = 0; i < group->draft.input_count; i++) {
        TRY(add_reader(schedule, group->draft.bindings[i], anchor));
    }
    return add_reader(schedule, schedule_base_of(schedule, anchor->node), anchor);
}

plait_status form_groups(Schedule *schedule) {
    const size_t count = schedule->nodes.count;
    schedule->order = ARENA_ARRAY(schedule->arena, Group *, count);
    if (!schedule->order) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        Value *value = &schedule->values[i];
        if (value->is_anchor && value->node->kind == NODE_RESULT) {
            join_launch(schedule, value);
        } else if (value->is_anchor) {
            TRY(start_group(schedule, value));
        }
    }
    if (schedule->order_count == 1 || schedule->device->options.no_fusion) return PLAIT_OK;
    /* Hoisting comes second. It could take a part of a gradient away from its users and into the
     * forward pass, from where it would have to be stored. */
    for (Moves move = SINK; move <= HOIST; move++) {
        for (size_t i = 0; i < count; i++) {
            if (schedule->values[i].is_anchor)
                TRY(merge_with_producers(schedule, &schedule->values[i], move));
        }
    }
    for (size_t i = 0; i < count; i++) TRY(merge_readers(schedule, &schedule->values[i]));
    return PLAIT_OK;
}
