/* Builds the terms of a group's kernel by walking down from each anchor with an IndexMap.
 *
 * Anchors can share a kernel when each uses the others only at the point that it is computing
 * itself. The walk recurses, but only through inlined nodes, which the budget of terms bounds. */
#include "schedule/builder.h"

#include "core/dtype.h"
#include "schedule/iteration.h"

#include <string.h>

static int add_term(Builder *builder, Term term) {
    Fusion *fusion = &builder->fusion;
    if (fusion->term_count == FUSION_MAX_TERMS) return FAILED;
    fusion->terms[fusion->term_count] = term;
    return fusion->term_count++;
}

/* Adds a term on the terms `args`. It is per result if it says so, and they all are. */
static int add_dependent(Builder *builder, Term term, const int *args) {
    const int arity = term_arity(&term);
    for (int i = 0; i < arity; i++) {
        if (args[i] == FAILED) return FAILED;
        term.args[i] = (uint8_t)args[i];
        if (term.kind != TERM_REDUCE)
            term.is_per_result &= builder->fusion.terms[args[i]].is_per_result;
    }
    return add_term(builder, term);
}

int add_operation(Builder *builder, TermKind kind, int op, plait_dtype dtype, const int *args) {
    Term term = {
        .kind = kind, .op = (uint8_t)op, .dtype = dtype, .is_per_result = builder->reduced != 0};
    return add_dependent(builder, term, args);
}

/* Rounds to a narrow dtype, exactly as storing the value would. */
static int add_rounding(Builder *builder, int term, plait_dtype dtype) {
    if (dtype_computed(dtype) == dtype) return term;
    return add_operation(builder, TERM_APPLY, OP_CAST, dtype, &term);
}

static int add_binding(Builder *builder, Value *value) {
    Draft *draft = &builder->draft;
    for (int i = 0; i < draft->binding_count; i++) {
        if (draft->bindings[i] == value) return i;
    }
    if (draft->binding_count == MAX_BINDINGS) return FAILED;
    draft->bindings[draft->binding_count] = value;
    return draft->binding_count++;
}

static Access access_of(const Builder *builder, const IndexMap *map) {
    Access access = {.offset = map->offset};
    memcpy(access.strides, map->strides, (size_t)builder->space.rank * sizeof map->strides[0]);
    return access;
}

/* Plain loads and stores at one address share a slot, which is how an update in place is seen. */
static int add_access(Builder *builder, const Access *access, bool is_shareable) {
    Fusion *fusion = &builder->fusion;
    for (int i = 0; i < fusion->access_count && is_shareable; i++) {
        if (!builder->is_shareable[i]) continue;
        if (memcmp(&builder->geometry.accesses[i], access, sizeof *access) == 0) return i;
    }
    if (fusion->access_count == FUSION_MAX_ACCESSES) return FAILED;
    builder->geometry.accesses[fusion->access_count] = *access;
    builder->is_shareable[fusion->access_count] = is_shareable;
    return fusion->access_count++;
}

/* Completes a term with its access and, unless `memory` is NULL, its binding. */
static int add_addressed(Builder *builder, Term term, const Node *memory, const Access *access,
                         const int *args) {
    int slot = add_access(builder, access, term.kind == TERM_LOAD || term.kind == TERM_STORE);
    int binding = memory ? add_binding(builder, value_of(builder->schedule, memory)) : 0;
    if (slot == FAILED || binding == FAILED) return FAILED;
    term.slot = (uint8_t)slot;
    term.binding = (uint8_t)binding;
    if (memory) term.dtype = dtype_part(memory->dtype);
    term.is_per_result = builder->reduced != 0;
    for (int axis = 0; axis < builder->space.rank; axis++) {
        if (mask_has(builder->reduced, axis) && access->strides[axis]) term.is_per_result = false;
    }
    return add_dependent(builder, term, args);
}

/* In memory, a complex tensor is twice as many reals. */
static int add_addressed_part(Builder *builder, TermKind kind, const Node *memory, Part part,
                              Access access, const int *args) {
    int64_t parts = dtype_part_count(memory->dtype);
    access.offset = access.offset * parts + part;
    access.index_stride *= parts;
    for (int axis = 0; axis < builder->space.rank; axis++) access.strides[axis] *= parts;
    return add_addressed(builder, (Term){.kind = kind}, memory, &access, args);
}

int add_position(Builder *builder, plait_dtype dtype, const IndexMap *map) {
    Access access = access_of(builder, map);
    return add_addressed(builder, (Term){.kind = TERM_POSITION, .dtype = dtype}, NULL, &access,
                         NULL);
}

static int add_scalar(Builder *builder, Node *node) {
    Fusion *fusion = &builder->fusion;
    if (fusion->scalar_count == FUSION_MAX_SCALARS) return FAILED;
    builder->scalars[fusion->scalar_count] = node;
    builder->geometry.scalars[fusion->scalar_count] = scalar_kernel_bits(node->scalar, node->dtype);
    return add_term(builder, (Term){.kind = TERM_SCALAR,
                                    .dtype = dtype_computed(node->dtype),
                                    .is_per_result = builder->reduced != 0,
                                    .slot = fusion->scalar_count++});
}

/* The access that reads `operand` from memory at `map` into an array of shape `inner`, with its
 * `axis` left to an index. Gives what is stored under it, or NULL. */
static Node *indexed_access(Builder *builder, Node *operand, int axis, Space inner,
                            const IndexMap *map, Access *access) {
    const int64_t limit = operand->dims[axis];
    IndexMap layout;
    if (!schedule_resolve(builder->schedule, &operand, &layout)) return NULL;
    if (value_of(builder->schedule, operand)->group == builder->group) return NULL;
    const int64_t index_stride = layout.strides[axis];
    layout.strides[axis] = 0;
    IndexMap composed = *map;
    if (!map_compose(builder->space, &composed, inner, &layout)) return NULL;
    *access = access_of(builder, &composed);
    access->index_stride = index_stride;
    access->index_limit = limit;
    return operand;
}

static void note_check(Builder *builder, const Node *node, int64_t axis_size) {
    IndexCheck *check = &builder->draft.check;
    if (!builder->first_checked) {
        builder->first_checked = node;
        *check = (IndexCheck){node->call, axis_size, NULL};
    }
    builder->has_several_checks |= node != builder->first_checked;
    if (axis_size != check->axis_size || node->joins_axes) check->axis_size = -1;
}

static int build_gather(Builder *builder, Node *node, const IndexMap *map, Part part) {
    int index = visit(builder, node->sources[1], *map, PART_REAL);
    Access access;
    Node *table =
        indexed_access(builder, node->sources[0], node->axis, node_space(node), map, &access);
    if (!table) return FAILED;
    note_check(builder, node, access.index_limit);
    return add_addressed_part(builder, TERM_GATHER, table, part, access, &index);
}

static int build_product(Builder *builder, Node *node) {
    int operands[MAX_SOURCES] = {0};
    for (int side = 0; side < 2; side++) {
        Access access;
        Node *stored = indexed_access(builder, node->sources[side], node->rank - 1 - side,
                                      node_space(node), &builder->every_point, &access);
        if (!stored) return FAILED;
        operands[side] =
            add_addressed(builder, (Term){.kind = TERM_OPERAND}, stored, &access, NULL);
    }
    return add_operation(builder, TERM_PRODUCT, 0, dtype_computed(node->dtype), operands);
}

static int build_convolution(Builder *builder, Node *node) {
    const Convolution *sizes = node_convolution(node);
    const bool is_forward = node->op == CONVOLUTION_OUTPUT;
    const Access access = {.index_limit = is_forward ? sizes->channels * plane_taps(sizes->axes)
                                                     : sizes->batch * plane_places(sizes->axes)};
    int operands[MAX_SOURCES] = {0};
    for (int side = 0; side < 2; side++) {
        const Value *stored = schedule_in_order(builder->schedule, node->sources[side]);
        if (stored->group == builder->group) return FAILED;
        const Term term = {.kind = TERM_OPERAND,
                           .op = (is_forward ? OPERAND_FILTERS : OPERAND_OUTPUTS) + side};
        operands[side] = add_addressed(builder, term, stored->node, &access, NULL);
    }
    builder->geometry.convolution = *sizes;
    return add_operation(builder, TERM_PRODUCT, 0, node->dtype, operands);
}

static int build_apply(Builder *builder, Node *node, const IndexMap *map, Part part) {
    int args[MAX_SOURCES] = {0};
    for (int i = 0; i < op_arity(node->op); i++)
        args[i] = visit(builder, node->sources[i], *map, part);
    if (node->op == OP_CAST) {
        bool is_copy = node->dtype == node->sources[0]->dtype;
        return is_copy ? args[0] : add_operation(builder, TERM_APPLY, OP_CAST, node->dtype, args);
    }
    int term = add_operation(builder, TERM_APPLY, node->op, dtype_computed(node->dtype), args);
    bool is_exact = node->op == OP_WHERE || node->op == OP_MAX || node->op == OP_MIN ||
                    (dtype_is_float(node->dtype) && (node->op == OP_NEG || node->op == OP_ABS));
    return is_exact ? term : add_rounding(builder, term, node->dtype);
}

/* Computes an elementwise node or view from its sources. */
static int compute(Builder *builder, Node *node, IndexMap map, Part part) {
    IndexMap layout;
    switch (node->kind) {
    case NODE_APPLY: return build_apply(builder, node, &map, part);
    case NODE_GATHER: return build_gather(builder, node, &map, part);
    case NODE_COMPLEX: return visit(builder, node->sources[part], map, PART_REAL);
    case NODE_PART: return visit(builder, node->sources[0], map, node->op);
    case NODE_POSITION: return add_position(builder, node->dtype, &map);
    default:
        map_of_strides(node_space(node), node, &layout);
        if (!map_compose(builder->space, &map, node_space(node), &layout)) return FAILED;
        return visit(builder, node->sources[0], map, part);
    }
}

static const IndexMap *home_map(const Builder *builder, const Node *anchor) {
    return anchor->count == builder->point_count ? &builder->every_point : &builder->per_result;
}

/* The term of an earlier anchor of this group, if it is wanted where it was computed. */
static int reuse_anchor(Builder *builder, const Node *node, const IndexMap *map, Part part) {
    if (!map_equal(builder->space, map, home_map(builder, node))) return FAILED;
    int index = 0;
    while (builder->group->anchors[index]->node != node) index++;
    return builder->anchor_terms[index][part];
}

int visit(Builder *builder, Node *node, IndexMap map, Part part) {
    const Schedule *schedule = builder->schedule;
    if (!map_to_storage(builder->space, &map, &node, schedule_inlines, schedule)) return FAILED;
    const Value *value = value_of(schedule, node);
    const bool is_own = value->group == builder->group;
    if (is_own && builder->fusion.template_kind != TEMPLATE_FFT)
        return reuse_anchor(builder, node, &map, part);
    /* The hooks of an FFT are at different points, so each computes the anchors that it uses. */
    if (is_own && node->kind == NODE_FFT) return reuse_transform(builder, node, &map, part);
    if ((is_own && value->is_expanded) || builder->visit_count == MAX_VISITS) return FAILED;
    for (const Visit *seen = builder->visits; seen < builder->visits + builder->visit_count;
         seen++) {
        if (seen->node == node && seen->part == part &&
            (!node_device(node) || map_equal(builder->space, &seen->map, &map))) {
            return seen->term;
        }
    }
    int term = FAILED;
    if (!node_device(node)) {
        term = add_scalar(builder, node);
    } else if (is_own || schedule_inlines(schedule, node)) {
        term = compute(builder, node, map, part);
    } else {
        term = add_addressed_part(builder, TERM_LOAD, node, part, access_of(builder, &map), NULL);
    }
    if (builder->visit_count == MAX_VISITS) return FAILED;
    builder->visits[builder->visit_count++] = (Visit){node, map, part, term};
    return term;
}

static int build_anchor(Builder *builder, Node *node, Part part) {
    int term = FAILED;
    switch (node->kind) {
    case NODE_SCAN:
    case NODE_REDUCE:
        term = visit(builder, node->sources[0], builder->every_point, part);
        term = add_operation(builder, node->kind == NODE_SCAN ? TERM_SCAN : TERM_REDUCE, node->op,
                             dtype_computed(node->dtype), &term);
        return add_rounding(builder, term, node->dtype);
    case NODE_MATMUL: return add_rounding(builder, build_product(builder, node), node->dtype);
    case NODE_CONVOLUTION: return build_convolution(builder, node);
    case NODE_UPDATE:
    case NODE_SCATTER: return visit(builder, node->sources[1], builder->every_point, part);
    default: return compute(builder, node, *home_map(builder, node), part);
    }
}

static int add_scatter(Builder *builder, Node *node, int value, int index) {
    IndexMap map = {0};
    map_dense(node_space(node), 0, &map);
    Access access = access_of(builder, &map);
    access.index_stride = map.strides[node->axis];
    access.index_limit = node->dims[node->axis];
    access.strides[node->axis] = 0;
    note_check(builder, node, access.index_limit);
    return add_addressed(builder, (Term){.kind = TERM_SCATTER, .op = node->op}, node, &access,
                         (int[]){value, index});
}

bool add_stores(Builder *builder, Node *node, IndexMap map, const int *values) {
    if (node->kind == NODE_UPDATE) map_of_strides(builder->space, node, &map);
    for (int part = 0; part < dtype_part_count(node->dtype); part++) {
        if (add_addressed_part(builder, TERM_STORE, node, part, access_of(builder, &map),
                               &values[part]) == FAILED)
            return false;
    }
    return true;
}

bool is_needed_outside(const Value *anchor) {
    for (const Reader *reader = anchor->readers; reader; reader = reader->next) {
        if (reader->anchor->group != anchor->group) return true;
    }
    /* Before the readers are known, a group is one anchor. */
    return anchor->must_store || !anchor->readers;
}

static bool build_terms(Builder *builder) {
    const Group *group = builder->group;
    for (int i = 0; i < group->anchor_count; i++) {
        Node *node = group->anchors[i]->node;
        int *terms = builder->anchor_terms[i];
        terms[PART_REAL] = terms[PART_IMAGINARY] = build_anchor(builder, node, PART_REAL);
        if (dtype_is_complex(node->dtype))
            terms[PART_IMAGINARY] = build_anchor(builder, node, PART_IMAGINARY);
        if (terms[PART_REAL] == FAILED || terms[PART_IMAGINARY] == FAILED) return false;
    }
    Node *first = group->anchors[0]->node;
    int index = first->kind == NODE_SCATTER
                    ? visit(builder, first->sources[2], builder->every_point, PART_REAL)
                    : 0;
    builder->draft.input_count = builder->draft.binding_count;
    if (first->kind == NODE_SCATTER) {
        return add_scatter(builder, first, builder->anchor_terms[0][PART_REAL], index) != FAILED;
    }
    for (int i = 0; i < group->anchor_count; i++) {
        Node *node = group->anchors[i]->node;
        if (!is_needed_outside(group->anchors[i])) continue;
        if (!add_stores(builder, node, *home_map(builder, node), builder->anchor_terms[i]))
            return false;
    }
    return true;
}

/* The anchor whose shape the kernel iterates over. With the most axes, the fewest are joined. */
static const Node *choose_leader(const Group *group) {
    const Node *leader = group->anchors[0]->node;
    for (int i = 0; i < group->anchor_count; i++) {
        const Node *node = group->anchors[i]->node;
        if (node_combines(node)) return node;
        if (node->rank > leader->rank) leader = node;
    }
    return leader;
}

static bool can_follow(const Node *node, const Node *leader, int64_t point_count) {
    if (node == leader) return true;
    if (node_is_product(node) || node->kind == NODE_SCAN) return false;
    if (node->kind != NODE_REDUCE)
        return node->count == point_count || node->count == leader->count;
    if (leader->kind != NODE_REDUCE || node->axes != leader->axes) return false;
    plait_shape shape = node_shape(node->sources[0]);
    plait_shape leaders = node_shape(leader->sources[0]);
    return shape_equal(&shape, &leaders);
}

static bool choose_space(Builder *builder) {
    const Node *leader = choose_leader(builder->group);
    const Node *iterated = leader;
    if (leader->kind == NODE_REDUCE) iterated = leader->sources[0];
    if (leader->kind == NODE_UPDATE) iterated = leader->sources[1];
    if (leader->kind == NODE_SCATTER) iterated = scatter_iterated(leader);
    builder->space = node_space(iterated);
    builder->point_count = iterated->count;
    builder->reduced = leader->kind == NODE_REDUCE ? leader->axes : 0;
    builder->scanned = leader->kind == NODE_SCAN ? leader->axes : 0;
    builder->fusion.template_kind = node_is_product(leader) ? TEMPLATE_MATMUL
                                    : builder->scanned      ? TEMPLATE_SCAN
                                    : builder->reduced      ? TEMPLATE_REDUCE
                                                            : TEMPLATE_MAP;
    map_dense(builder->space, 0, &builder->every_point);
    map_dense(builder->space, builder->reduced, &builder->per_result);
    for (int i = 0; i < builder->group->anchor_count; i++) {
        if (!can_follow(builder->group->anchors[i]->node, leader, iterated->count)) return false;
    }
    return true;
}

/* The reduce template has one reduction, and would repeat a per-result anchor at every point. */
static bool needs_row(const Builder *builder) {
    bool is_at_every_point[FUSION_MAX_TERMS];
    fusion_mark_input_hook(&builder->fusion, is_at_every_point);
    int reduction_count = 0;
    for (int i = 0; i < builder->group->anchor_count; i++) {
        const Node *node = builder->group->anchors[i]->node;
        const int *terms = builder->anchor_terms[i];
        bool is_used =
            is_at_every_point[terms[PART_REAL]] || is_at_every_point[terms[PART_IMAGINARY]];
        if (node->count != builder->point_count && is_used) return true;
        reduction_count += node->kind == NODE_REDUCE;
    }
    return reduction_count > 1;
}

static bool choose_template(Builder *builder) {
    Fusion *fusion = &builder->fusion;
    const Target *target = &builder->schedule->device->target;
    arrange_axes(builder->space, builder->reduced | builder->scanned, fusion, &builder->geometry);
    if (fusion->template_kind == TEMPLATE_REDUCE && needs_row(builder)) {
        int64_t length = 1;
        for (int axis = fusion->kept_rank; axis < fusion->rank; axis++)
            length *= builder->geometry.sizes[axis];
        if (length > schedule_longest_row(builder->schedule, fusion->reduces_across)) return false;
        fusion->template_kind = TEMPLATE_ROW;
    }
    /* A kernel has one fault, which must not spoil a result that owes nothing to the bad index. */
    int result_count = builder->draft.binding_count - builder->draft.input_count;
    if (builder->has_several_checks && result_count > 1) return false;
    fusion->has_fault = builder->first_checked != NULL;
    fusion->binding_count = (uint8_t)(builder->draft.binding_count + fusion->has_fault);
    bool may_split = fusion_total(fusion) && fusion->template_kind != TEMPLATE_ROW &&
                     fusion->template_kind != TEMPLATE_FFT;
    return (uint32_t)(fusion->binding_count + may_split) <= target->max_bindings;
}

static bool is_half(const Term *term) {
    return term->dtype == PLAIT_F16 || term->dtype == PLAIT_BF16;
}

/* Whether every f16 and bf16 goes from memory straight back to memory. */
static bool only_moves_halves(const Fusion *fusion) {
    for (const Term *term = fusion->terms; term < fusion->terms + fusion->term_count; term++) {
        const bool overwrites =
            term->kind == TERM_STORE || (term->kind == TERM_SCATTER && term->op == OP_CAST);
        if (is_half(term) && !overwrites && term->kind != TERM_LOAD && term->kind != TERM_GATHER)
            return false;
        for (int i = 0; i < term_arity(term); i++) {
            const bool is_moved = i == 0 && overwrites && is_half(term);
            if (is_half(&fusion->terms[term->args[i]]) != is_moved) return false;
        }
    }
    return true;
}

/* The way through f32 costs time, and changes the bits of a NaN. */
static void move_halves_as_bits(Fusion *fusion) {
    if (!only_moves_halves(fusion)) return;
    for (Term *term = fusion->terms; term < fusion->terms + fusion->term_count; term++) {
        if (is_half(term)) term->dtype = PLAIT_U16;
    }
}

plait_status draft_group(const Schedule *schedule, Group *group, bool *is_possible) {
    /* Too large to clear for every kernel or to put on a small thread's stack. The lock guards it.
     */
    static Builder builder;
    builder.schedule = schedule;
    builder.group = group;
    builder.visit_count = 0;
    builder.first_checked = NULL;
    builder.has_several_checks = false;
    builder.draft = (Draft){0};
    memset(&builder.fusion, 0, offsetof(Fusion, terms));
    bool is_built = group_has_fft(group) ? build_fft_terms(&builder)
                                         : choose_space(&builder) && build_terms(&builder);
    *is_possible = is_built && choose_template(&builder);
    if (!*is_possible) return PLAIT_OK;
    move_halves_as_bits(&builder.fusion);

    const Fusion *fusion = &builder.fusion;
    Draft *draft = &group->draft;
    *draft = builder.draft;
    draft->fusion = arena_copy(schedule->arena, fusion, fusion_bytes(fusion));
    draft->geometry = arena_copy(schedule->arena, &builder.geometry, geometry_bytes(fusion));
    draft->scalars =
        arena_copy(schedule->arena, builder.scalars, fusion->scalar_count * sizeof(Node *));
    return draft->fusion && draft->geometry && draft->scalars ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}
