/* Builds a group around one Fourier transform, or around a transform of the result of another.
 *
 * The space is the rows' axes and then the transform's own. That last size differs from hook to
 * hook, and the hooks are built one after another. Only the last of them stores. */
#include "schedule/builder.h"

#include "core/dtype.h"

typedef struct {
    Node *first;
    Node *last;
    int64_t row_count;
    int64_t sizes[PLAIT_MAX_RANK];
} Chain;

bool group_has_fft(const Group *group) {
    for (int i = 0; i < group->anchor_count; i++) {
        if (group->anchors[i]->node->kind == NODE_FFT) return true;
    }
    return false;
}

static int axis_of(const Node *transform) {
    return __builtin_ctz(transform->axes);
}

static int64_t inner_count(const Node *transform) {
    int64_t count = 1;
    for (int axis = axis_of(transform) + 1; axis < transform->rank; axis++)
        count *= transform->dims[axis];
    return count;
}

static int64_t row_count(const Node *transform) {
    return transform->count / transform->dims[axis_of(transform)];
}

/* The map into a tensor shaped as `transform` is, but with `length` points in a row. False if the
 * space has no boundary between axes where the rows lie. */
static bool map_rows(Space space, const Node *transform, int64_t length, IndexMap *map) {
    const int last = space.rank - 1;
    const int64_t inner = inner_count(transform);
    int64_t rows = 1;
    bool has_boundary = inner == 1;
    for (int axis = last - 1; axis >= 0; axis--) {
        map->strides[axis] = space.sizes[axis] == 1 ? 0 : rows < inner ? rows : rows * length;
        rows *= space.sizes[axis];
        has_boundary |= rows == inner;
    }
    map->strides[last] = space.sizes[last] == 1 ? 0 : inner;
    map->offset = 0;
    return has_boundary;
}

int reuse_transform(Builder *builder, const Node *node, const IndexMap *map, Part part) {
    const Space space = builder->space;
    const int64_t length = node->dims[axis_of(node)];
    IndexMap window;
    if (node != builder->transformed || !map_rows(space, node, length, &window)) return FAILED;
    const int64_t start = map->offset / inner_count(node);
    window.offset = start * inner_count(node);
    if (!map_equal(space, map, &window) || start + space.sizes[space.rank - 1] > length ||
        (builder->window_start != FAILED && builder->window_start != start)) {
        return FAILED;
    }
    builder->window_start = start;
    return builder->transformed_terms[part];
}

static bool can_chain(const Node *first, const Node *last) {
    bool are_complex = !((first->op | last->op) & TRANSFORM_REAL);
    bool is_round_trip =
        first->op == TRANSFORM_REAL && last->op == (TRANSFORM_REAL | TRANSFORM_INVERSE);
    return (are_complex || is_round_trip) && !(last->op & TRANSFORM_TWISTED) &&
           first->length == last->length && row_count(first) == row_count(last) &&
           dtype_part(first->dtype) == dtype_part(last->dtype) &&
           (is_round_trip || first->dims[axis_of(first)] == first->length);
}

static bool find_chain(const Group *group, Chain *chain) {
    for (int i = 0; i < group->anchor_count; i++) {
        Node *node = group->anchors[i]->node;
        if (!node_combines(node)) continue;
        if (node->kind != NODE_FFT || chain->last != chain->first) return false;
        if (!chain->first) chain->first = node;
        chain->last = node;
    }
    return chain->first && (chain->first == chain->last || can_chain(chain->first, chain->last));
}

/* With the most axes, the fewest are joined. */
static void choose_space(Builder *builder, Chain *chain) {
    const Node *leader = chain->last->rank > chain->first->rank ? chain->last : chain->first;
    for (int axis = 0; axis + 1 < leader->rank; axis++)
        chain->sizes[axis] = leader->dims[axis + (axis >= axis_of(leader))];
    chain->row_count = row_count(leader);
    builder->space = (Space){leader->rank, chain->sizes};
    builder->reduced = 0;
    builder->scanned = 1U << (leader->rank - 1);
}

/* Starts a hook that computes `count` points of each row of a tensor laid out as `transform` is. */
static bool begin_hook(Builder *builder, Chain *chain, const Node *transform, int64_t count,
                       IndexMap *map) {
    chain->sizes[builder->space.rank - 1] = count;
    builder->visit_count = 0;
    builder->window_start = FAILED;
    return map_rows(builder->space, transform, count, map);
}

static int build_twist(Builder *builder, const Node *node, IndexMap map) {
    const int axis = axis_of(node);
    IndexMap layout = {0};
    layout.strides[axis + 1] = 1;
    builder->geometry.transform.twist_span = (uint32_t)node->dims[axis + 1];
    return map_compose(builder->space, &map, node_space(node->sources[0]), &layout)
               ? add_position(builder, PLAIT_I32, &map)
               : FAILED;
}

static bool build_transform(Builder *builder, Chain *chain, Node *node, uint32_t *count) {
    Node *source = node->sources[0];
    IndexMap map;
    *count = (uint32_t)source->dims[axis_of(node)];
    if (!begin_hook(builder, chain, node, *count, &map)) return false;
    int args[MAX_SOURCES] = {visit(builder, source, map, PART_REAL)};
    args[1] =
        dtype_is_complex(source->dtype) ? visit(builder, source, map, PART_IMAGINARY) : args[0];
    if (node->op & TRANSFORM_TWISTED) args[2] = build_twist(builder, node, map);
    if (node != chain->first && builder->window_start != 0) return false;

    const plait_dtype dtype = dtype_part(node->dtype);
    int *terms = builder->transformed_terms;
    terms[PART_REAL] = terms[PART_IMAGINARY] =
        add_operation(builder, TERM_TRANSFORM, node->op, dtype, args);
    if (dtype_is_complex(node->dtype))
        terms[PART_IMAGINARY] = add_operation(builder, TERM_IMAGINARY, 0, dtype, terms);
    builder->transformed = node;
    return terms[PART_IMAGINARY] != FAILED;
}

/* A result that owes nothing to the transform gains nothing from its kernel. */
static bool build_result(Builder *builder, Node *node, const IndexMap *map, int *terms) {
    bool is_used[FUSION_MAX_TERMS] = {false};
    for (int part = 0; part < dtype_part_count(node->dtype); part++) {
        terms[part] = visit(builder, node, *map, part);
        if (terms[part] == FAILED) return false;
        is_used[terms[part]] = true;
    }
    fusion_mark_ancestors(&builder->fusion, is_used, true);
    return is_used[builder->transformed_terms[PART_REAL]];
}

static bool build_results(Builder *builder, Chain *chain) {
    const Group *group = builder->group;
    const int64_t count = group->anchors[group->anchor_count - 1]->node->count;
    IndexMap map;
    if (count % chain->row_count != 0 ||
        !begin_hook(builder, chain, chain->last, count / chain->row_count, &map)) {
        return false;
    }
    for (int i = 0; i < group->anchor_count; i++) {
        Node *node = group->anchors[i]->node;
        if (!is_needed_outside(group->anchors[i])) continue;
        if (node->count != count || !build_result(builder, node, &map, builder->anchor_terms[i]))
            return false;
    }
    builder->draft.input_count = builder->draft.binding_count;
    for (int i = 0; i < group->anchor_count; i++) {
        if (is_needed_outside(group->anchors[i]) &&
            !add_stores(builder, group->anchors[i]->node, map, builder->anchor_terms[i])) {
            return false;
        }
    }
    builder->geometry.transform.output_start = (uint32_t)builder->window_start;
    builder->geometry.transform.output_count = (uint32_t)(count / chain->row_count);
    return true;
}

bool build_fft_terms(Builder *builder) {
    /* The builder's space goes on pointing to its sizes. The lock guards it. */
    static Chain chain;
    chain = (Chain){0};
    if (!find_chain(builder->group, &chain)) return false;
    choose_space(builder, &chain);
    builder->fusion.template_kind = TEMPLATE_FFT;
    builder->transformed = NULL;
    TransformSizes *sizes = &builder->geometry.transform;
    *sizes = (TransformSizes){.length = (uint32_t)chain.first->length};
    if (!build_transform(builder, &chain, chain.first, &sizes->input_count) ||
        (chain.last != chain.first &&
         !build_transform(builder, &chain, chain.last, &sizes->middle_count)) ||
        !build_results(builder, &chain)) {
        return false;
    }
    /* No hook goes further along a row than this. */
    chain.sizes[builder->space.rank - 1] =
        max_i64(max_i64(sizes->input_count, sizes->middle_count), sizes->output_count);
    return true;
}
