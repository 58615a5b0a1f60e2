/* Finds where operands lie under their views, so that they need not be copied. */
#include "ops/arrange.h"
#include "ops/attention/fused.h"
#include "schedule/index_map.h"

/* An axis of size 1 gets a stride that would suit a longer one, which cuDNN needs. */
static Placing placing_of_map(const IndexMap *map, const int64_t *dims) {
    Placing placing = {map->offset, map->strides[AXIS_BATCH], map->strides[AXIS_HEAD],
                       map->strides[AXIS_ROW], 1};
    if (dims[AXIS_ROW] == 1) placing.row = dims[AXIS_COLUMN];
    if (dims[AXIS_HEAD] == 1) placing.head = placing.row * dims[AXIS_ROW];
    if (dims[AXIS_BATCH] == 1)
        placing.batch = max_i64(placing.head * dims[AXIS_HEAD], placing.row * dims[AXIS_ROW]);
    return placing;
}

static bool is_any_view(const void *context, const Node *view) {
    (void)context;
    (void)view;
    return true;
}

static bool passes_gradient_on(const void *context, const Node *view) {
    (void)context;
    return !view->rule && view->tapes == view->sources[0]->tapes;
}

static Node *follow_views(Node *x, bool needs_rows, bool (*is_followed)(const void *, const Node *),
                          IndexMap *map) {
    const Space space = node_space(x);
    Node *base = x;
    map_dense(space, 0, map);
    bool is_usable = map_through_views(space, map, &base, is_followed, NULL) &&
                     (!needs_rows || x->dims[AXIS_COLUMN] == 1 || map->strides[AXIS_COLUMN] == 1);
    for (int axis = 0; axis < ATTENTION_RANK; axis++) is_usable &= map->strides[axis] >= 0;
    if (!is_usable) map_dense(space, 0, map);
    return is_usable ? base : x;
}

Node *placing_find(Node *x, bool needs_rows, Placing *placing) {
    IndexMap map;
    Node *base = follow_views(x, needs_rows, is_any_view, &map);
    const int64_t *strides = map.strides;
    *placing = needs_rows ? placing_of_map(&map, x->dims)
                          : (Placing){map.offset, strides[AXIS_BATCH], strides[AXIS_HEAD],
                                      strides[AXIS_ROW], strides[AXIS_COLUMN]};
    return base;
}

Placing placing_dense(plait_shape shape, const Placing *like, int64_t offset) {
    const int64_t heads = shape.dims[AXIS_HEAD];
    const int64_t rows = shape.dims[AXIS_ROW];
    const int64_t size = shape.dims[AXIS_COLUMN];
    if (like->row > like->head)
        return (Placing){offset, heads * rows * size, size, heads * size, 1};
    return (Placing){offset, heads * rows * size, rows * size, size, 1};
}

Node *placing_view(Node *memory, plait_shape shape, const Placing *placing) {
    if (!memory) return NULL;
    const Region region = {
        shape, placing->offset, {placing->batch, placing->head, placing->row, 1}};
    int64_t count = 1;
    bool is_in_order = true;
    for (int axis = AXIS_COLUMN; axis >= 0; count *= shape.dims[axis--])
        is_in_order &= shape.dims[axis] == 1 || region.strides[axis] == count;
    return is_in_order && count == memory->count ? op_reshape(memory, shape)
                                                 : op_slice(op_flatten(memory), &region);
}

/* Whether the axes, in some order, step through exactly `count` elements. */
static bool is_dense(const int64_t *sizes, const int64_t *strides, int rank, int64_t count) {
    int64_t reached = 1;
    for (int turn = 0; turn < rank; turn++) {
        for (int axis = 0; axis < rank; axis++) {
            if (strides[axis] == reached) reached *= sizes[axis];
        }
    }
    return reached == count;
}

Node *placing_of_packed(const AttentionProblem *problem, Placing placings[3]) {
    Node *const operands[] = {problem->q, problem->k, problem->v};
    const plait_shape shape = node_shape(problem->q);
    IndexMap first;
    Node *base = follow_views(problem->q, true, passes_gradient_on, &first);
    if (base->count != 3 * problem->q->count) return NULL;
    for (int i = 0; i < 3; i++) {
        IndexMap map;
        const plait_shape own = node_shape(operands[i]);
        if (follow_views(operands[i], true, passes_gradient_on, &map) != base ||
            !shape_equal(&own, &shape))
            return NULL;
        placings[i] = placing_of_map(&map, shape.dims);
        map.offset = 0;
        if (!map_equal(node_space(problem->q), &map, &first)) return NULL;
    }
    int64_t sizes[ATTENTION_RANK + 1] = {[ATTENTION_RANK] = 3};
    for (int axis = 0; axis < ATTENTION_RANK; axis++) sizes[axis] = shape.dims[axis];
    first.strides[ATTENTION_RANK] = placings[1].offset;
    const bool is_packed = placings[2].offset == 2 * placings[1].offset &&
                           is_dense(sizes, first.strides, ATTENTION_RANK + 1, base->count);
    return is_packed ? base : NULL;
}
