/* Chooses the anchors: the nodes that a kernel is built around. Any one anchor, with all that is
 * inlined into it, is sure to fit in a kernel. Too many anchors cost little, since grouping merges
 * them again, and computes each once. */
#include "schedule/schedule.h"

#include "core/dtype.h"
#include "kernel/fusion_tiling.h"

enum {
    CHEAP_WORK = 4, /* Up to this, computing a value again beats storing it. */
    CHEAP_ACCESSES = 2,
    MAX_TERMS = FUSION_MAX_TERMS - 8,
    MAX_ACCESSES = FUSION_MAX_ACCESSES - 2,
};

const Node *scatter_iterated(const Node *scatter) {
    const Node *values = scatter->sources[1];
    const Node *indices = scatter->sources[2];
    if (scatter->rank != 1 || !node_is_lazy_view(values) || values->op != VIEW_RESHAPE ||
        !node_is_lazy_view(indices) || indices->op != VIEW_RESHAPE)
        return values;
    plait_shape shape = node_shape(values->sources[0]);
    plait_shape indices_shape = node_shape(indices->sources[0]);
    return shape_equal(&shape, &indices_shape) ? values->sources[0] : values;
}

int64_t schedule_longest_row(const Schedule *schedule, bool is_across) {
    if (is_across && device_is_native(schedule->device)) return 0;
    return fusion_longest_row(&schedule->device->target, is_across);
}

/* Supposing that its source lies in order. */
static bool is_long_reduction(const Schedule *schedule, const Node *node) {
    if (node->kind != NODE_REDUCE) return false;
    const Node *source = node->sources[0];
    int last = source->rank - 1;
    while (source->dims[last] == 1) last--;
    return source->count / node->count >
           schedule_longest_row(schedule, !mask_has(node->axes, last));
}

static void note_use(const Schedule *schedule, Value *source, const Value *user) {
    const Node *node = user->node;
    source->feeds_long_reduction |= is_long_reduction(schedule, node);
    bool is_view = node->kind == NODE_VIEW && !user->is_root;
    source->user_count += is_view ? user->user_count : 1;
    source->is_visible |= user->is_visible && !user->is_root;
    source->has_fresh_user |= is_view ? user->has_fresh_user : !node->was_inlined;
    if (node->kind == NODE_SCATTER && source->node != node->sources[0])
        source->is_scattered = scatter_iterated(node) != node->sources[1];
    if (node->kind == NODE_VIEW) source->is_expanded |= node->count > source->node->count;
    if (!is_view) return;
    source->is_expanded |= user->is_expanded;
    source->has_outer_user |= user->has_outer_user;
}

static void survey_uses(Schedule *schedule) {
    for (size_t i = schedule->nodes.count; i-- > 0;) {
        Value *value = &schedule->values[i];
        const Node *node = value->node;
        size_t outer_references = node->references - value->inner_references;
        value->is_visible |= outer_references > 0;
        /* Operations take the parts of a complex node directly, so that node is just their handle.
         */
        size_t holders = node->handle_count + node->is_temporary +
                         (size_t)__builtin_popcountll(node->tapes) + node->complex_count -
                         value->inner_complex_count;
        value->has_outer_user |= outer_references > holders;
        for (int s = 0; s < MAX_SOURCES && !node->is_evaluated; s++) {
            const Node *source = node->sources[s];
            if (!source) continue;
            value_of(schedule, source)->inner_references++;
            value_of(schedule, source)->inner_complex_count += node->kind == NODE_COMPLEX;
            bool is_repeat =
                s > 0 && (source == node->sources[0] || source == node->sources[s - 1]);
            if (!is_repeat) note_use(schedule, value_of(schedule, source), value);
        }
    }
}

static Value *under_inlined_views(const Schedule *schedule, const Node *node) {
    while (node_is_lazy_view(node) && schedule_inlines(schedule, node)) node = node->sources[0];
    return value_of(schedule, node);
}

static void make_anchor(Value *value) {
    value->is_anchor = !node_is_leaf(value->node);
}

static Weight weight_as_source(const Schedule *schedule, const Node *source) {
    if (!node_device(source)) return (Weight){.terms = 1, .scalars = 1};
    const Value *value = under_inlined_views(schedule, source);
    int parts = dtype_part_count(source->dtype);
    if (!schedule_inlines(schedule, value->node))
        return (Weight){.terms = parts, .accesses = parts, .bindings = 1};
    /* Never less than a load, which is what it becomes if a later node makes it an anchor. */
    Weight weight = value->weight;
    if (weight.accesses < parts) weight.accesses = parts;
    weight.bindings += weight.bindings == 0;
    return weight;
}

/* What the node itself needs, beside its sources and the binding for its result. */
static Weight own_weight(const Node *node) {
    switch (node->kind) {
    case NODE_APPLY:
        /* A narrow result is rounded by one more term. */
        return (Weight){.terms = 1 + (dtype_computed(node->dtype) != node->dtype),
                        .work = op_is_expensive(node->op) ? CHEAP_WORK + 1 : 1};
    case NODE_COMPLEX:
    case NODE_PART: return (Weight){.terms = 1};
    case NODE_POSITION: return (Weight){.terms = 1, .accesses = 1};
    case NODE_FFT: return (Weight){.terms = 3, .accesses = 1};
    case NODE_SCAN:
    case NODE_REDUCE: return (Weight){.terms = 2, .bindings = 1}; /* For partial results. */
    case NODE_GATHER: return (Weight){.bindings = 1, .work = 2};  /* For the fault table. */
    case NODE_SCATTER: return (Weight){.bindings = 1};
    default: return (Weight){0};
    }
}

static bool writes_into_base(const Node *node) {
    return node->kind == NODE_UPDATE || node->kind == NODE_SCATTER;
}

static Weight total_weight(const Schedule *schedule, const Node *node) {
    Weight total = own_weight(node);
    for (int s = writes_into_base(node); s < MAX_SOURCES; s++) {
        if (!node->sources[s] ||
            (s > 0 && node->sources[s] == node->sources[0] && node->kind == NODE_APPLY))
            continue;
        Weight weight = weight_as_source(schedule, node->sources[s]);
        total.terms += weight.terms;
        total.accesses += weight.accesses;
        total.bindings += weight.bindings;
        total.scalars += weight.scalars;
        total.work += weight.work;
    }
    return total;
}

static bool fits(const Schedule *schedule, Weight weight) {
    return weight.terms <= MAX_TERMS && weight.accesses <= MAX_ACCESSES &&
           weight.scalars <= FUSION_MAX_SCALARS &&
           weight.bindings < (int)schedule->device->target.max_bindings;
}

/* Anchors the heaviest inlined source. False if there is none. */
static bool shed_source(const Schedule *schedule, const Node *node) {
    Value *heaviest = NULL;
    int most = 0;
    for (int s = 0; s < MAX_SOURCES; s++) {
        if (!node->sources[s]) continue;
        Value *value = under_inlined_views(schedule, node->sources[s]);
        int score = value->weight.terms + 16 * value->weight.bindings;
        if (!schedule_inlines(schedule, value->node) || score <= most) continue;
        heaviest = value;
        most = score;
    }
    if (heaviest) make_anchor(heaviest);
    return heaviest != NULL;
}

/* Whether the map can be followed down to every load. The budget of terms bounds the depth. */
static bool maps_to_leaves(const Schedule *schedule, Space space, IndexMap map, Node *node) {
    if (!map_to_storage(space, &map, &node, schedule_inlines, schedule)) return false;
    if (!schedule_inlines(schedule, node)) return true;
    if (node->kind == NODE_GATHER) {
        Node *table = node->sources[0];
        IndexMap layout;
        IndexMap into_table = map;
        if (!schedule_resolve(schedule, &table, &layout)) return false;
        layout.strides[node->axis] = 0;
        return map_compose(space, &into_table, node_space(node), &layout) &&
               maps_to_leaves(schedule, space, map, node->sources[1]);
    }
    for (int s = 0; s < MAX_SOURCES && node->sources[s]; s++) {
        bool is_repeat = s > 0 && node->sources[s] == node->sources[0];
        if (!is_repeat && !maps_to_leaves(schedule, space, map, node->sources[s])) return false;
    }
    return true;
}

/* A reshape that joins axes cannot be followed through, say, a transpose. Its source is then stored
 * in order. Any map that reaches a reshape which passes here stays within its axes, and passes too.
 */
static void check_reshape(const Schedule *schedule, Node *node) {
    const Value *value = value_of(schedule, node);
    if (value->is_scattered && value->user_count == 1 && !value->is_root) return;
    IndexMap map;
    map_dense(node_space(node), 0, &map);
    if (!maps_to_leaves(schedule, node_space(node), map, node->sources[0])) {
        make_anchor(value_of(schedule, node->sources[0]));
    }
}

Value *schedule_in_order(const Schedule *schedule, const Node *node) {
    while (node_is_lazy_view(node) && node->op == VIEW_RESHAPE &&
           schedule_inlines(schedule, node)) {
        node = node->sources[0];
    }
    return value_of(schedule, node);
}

Value *schedule_base_of(const Schedule *schedule, const Node *node) {
    if (node->kind == NODE_RESULT) return launch_base_of(schedule, node);
    return writes_into_base(node) && node->sources[0]
               ? schedule_in_order(schedule, node->sources[0])
               : NULL;
}

static bool reads(const Schedule *schedule, const Node *node, const Value *stored) {
    const Value *value = under_inlined_views(schedule, node);
    if (!schedule_inlines(schedule, value->node)) return value == stored;
    Node *const *sources = value->node->sources;
    for (int s = 0; s < MAX_SOURCES && sources[s]; s++) {
        if ((s == 0 || sources[s] != sources[0]) && reads(schedule, sources[s], stored))
            return true;
    }
    return false;
}

/* A kernel cannot read the base that it writes. For x[i] += v, storing the new part first is less
 * work than copying all of x. */
static void separate_from_base(const Schedule *schedule, const Node *node, Value *base) {
    make_anchor(base);
    for (int s = 1; s < MAX_SOURCES && node->sources[s]; s++) {
        const Node *source = node->sources[s];
        if (value_of(schedule, source)->is_scattered) source = source->sources[0];
        if (source->count <= node->count / 2 && reads(schedule, source, base)) {
            make_anchor(value_of(schedule, source));
        }
    }
}

/* Anchors the sources that the node can only take from memory. */
static void anchor_operands(const Schedule *schedule, Node *node) {
    Value *base = schedule_base_of(schedule, node);
    if (base) separate_from_base(schedule, node, base);
    int count = node->kind == NODE_MATMUL ? 2 : node->kind == NODE_GATHER;
    for (int s = 0; s < count; s++) make_anchor(under_inlined_views(schedule, node->sources[s]));
    for (int s = 0; s < 2 && node->kind == NODE_CONVOLUTION; s++)
        make_anchor(schedule_in_order(schedule, node->sources[s]));
    if (node->kind == NODE_VIEW && node->op == VIEW_RESHAPE) check_reshape(schedule, node);
}

static bool follows_anchor(const Schedule *schedule, const Node *node) {
    for (int s = 0; s < MAX_SOURCES; s++) {
        if (!node->sources[s]) continue;
        const Value *source = under_inlined_views(schedule, node->sources[s]);
        if (source->is_anchor ? !source->must_store : source->follows_anchor) return true;
    }
    return false;
}

/* The budget of terms bounds the walk. */
static bool follows_reduction(const Schedule *schedule, const Node *node) {
    for (int s = 0; s < MAX_SOURCES && node->sources[s]; s++) {
        if (s > 0 && node->sources[s] == node->sources[0]) continue;
        const Node *source = under_inlined_views(schedule, node->sources[s])->node;
        if (schedule_inlines(schedule, source)
                ? follows_reduction(schedule, source)
                : source->kind == NODE_REDUCE && !node_is_leaf(source))
            return true;
    }
    return false;
}

/* A user's kernel fuses with nothing. It takes its arguments from memory, and stores its results.
 */
static void decide_launch_node(const Schedule *schedule, Value *value) {
    const Node *node = value->node;
    value->is_anchor = value->must_store = node->kind != NODE_LIST;
    if (node->kind != NODE_LIST) return;
    Value *argument = schedule_in_order(schedule, node->sources[0]);
    if (!argument->node->is_blank || node->op != ROLE_OUTPUT) make_anchor(argument);
}

/* Such as all the pairs of two long lists, which exist only to be summed. */
static bool is_too_large_to_store(const Node *node) {
    const Device *device = node_device(node);
    uint64_t room = device->pool.limit ? device->pool.limit : device->choice.facts->memory_bytes;
    return node_bytes(node) > room / 4 || node_bytes(node) > device->target.max_buffer_bytes;
}

/* Such as the exponentials of a long softmax, whose two users cannot share a kernel. A GPU computes
 * them again from their one large input sooner than it could store them. */
static bool is_better_repeated(const Schedule *schedule, const Value *value) {
    return value->feeds_long_reduction && value->user_count == 2 && !value->is_expanded &&
           value->weight.accesses <= CHEAP_ACCESSES && value->weight.work <= 3 * CHEAP_WORK &&
           dtype_computed(value->node->dtype) == PLAIT_F32 && !device_is_native(schedule->device) &&
           follows_reduction(schedule, value->node);
}

static void decide(const Schedule *schedule, Value *value) {
    Node *node = value->node;
    anchor_operands(schedule, node);
    do {
        value->weight = total_weight(schedule, node);
    } while (!fits(schedule, value->weight) && shed_source(schedule, node));
    value->follows_anchor = follows_anchor(schedule, node);
    value->is_anchor = value->must_store = value->is_root;
    if (node->kind == NODE_VIEW) return;

    bool is_elementwise = !node_combines(node) && !writes_into_base(node);
    if (is_elementwise && is_too_large_to_store(node) && !schedule->device->options.no_fusion)
        return;
    bool is_costly = !is_elementwise || value->weight.work > CHEAP_WORK ||
                     value->weight.accesses > CHEAP_ACCESSES;
    /* A later evaluation would otherwise do this work again, or has just been caught doing so. */
    bool is_needed_later =
        !node->is_symbolic && (value->has_outer_user ||
                               (node->was_inlined && value->is_visible && value->has_fresh_user));
    value->must_store |= is_needed_later && (is_costly || value->follows_anchor);
    if (is_elementwise && is_better_repeated(schedule, value)) is_costly = false;
    /* Such as a row's mean, which its sum's kernel can finish once for the whole row. */
    bool ends_earlier_kernel =
        is_elementwise && value->is_expanded && follows_reduction(schedule, node);
    value->is_anchor = value->must_store || !is_elementwise || ends_earlier_kernel ||
                       schedule->device->options.no_fusion ||
                       (is_costly && (value->user_count > 1 || value->is_expanded));
}

void choose_anchors(Schedule *schedule) {
    survey_uses(schedule);
    for (size_t i = 0; i < schedule->nodes.count; i++) {
        Value *value = &schedule->values[i];
        if (node_is_leaf(value->node)) continue;
        (value->node->kind >= NODE_LIST ? decide_launch_node : decide)(schedule, value);
    }
}
