/* NumPy's x[...]. Ranges and single positions make a view. The axes of that view from the first to
 * the last that tensors index, its span, are then joined, so that one gather or scatter serves. */
#include "ops/arrange.h"

#include "ops/scan.h"

#include <inttypes.h>

enum { MAX_SUBSCRIPTS = 4 * PLAIT_MAX_RANK };

/* A tensor among the subscripts, which names the axes from `first` up to `end`. */
typedef struct {
    Node *tensor;
    int first;
    int end;
} Pick;

typedef struct {
    Node *x;
    Region region; /* With the rank of `x`, and whole along picked axes. */
    Pick picks[MAX_SUBSCRIPTS];
    int pick_count;
    uint32_t picked_axes;

    /* The result's axes, but for those of the indices, which go before `indices_place`. */
    int64_t plain_dims[MAX_SUBSCRIPTS + PLAIT_MAX_RANK];
    int plain_rank;
    int indices_place;
    bool are_apart; /* Then the axes of the indices come first. */

    plait_shape indices_shape;
    plait_shape result_shape;
} Selection;

static bool is_mask(const Node *tensor) {
    return tensor->dtype == PLAIT_BOOL;
}

/* Finds the tensors, and the number of axes that "..." stands for. */
static plait_status survey(const Node *x, const plait_subscript *subscripts, size_t count,
                           Node **tensors, int *rest) {
    int rest_count = 0;
    *rest = x->rank;
    for (size_t i = 0; i < count; i++) {
        const plait_subscript_kind kind = subscripts[i].kind;
        if ((unsigned)kind > PLAIT_SUBSCRIPT_REST)
            return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a kind of subscript", (int)kind);
        rest_count += kind == PLAIT_SUBSCRIPT_REST;
        *rest -= kind == PLAIT_SUBSCRIPT_RANGE || kind == PLAIT_SUBSCRIPT_AT;
        if (kind != PLAIT_SUBSCRIPT_TENSOR) continue;
        tensors[i] = call_tensor(subscripts[i].tensor);
        TRY(status_of(tensors[i]));
        *rest -= is_mask(tensors[i]) ? tensors[i]->rank : 1;
    }
    if (rest_count > 1) return FAIL(PLAIT_ERROR_INDEX, "there is more than one \"...\"");
    if (*rest >= 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_INDEX, "%d subscripts are too many for shape %s", x->rank - *rest,
                node_shape_text(x).text);
}

static plait_status range_at(const Node *x, int axis, int64_t position, plait_range *range) {
    const int64_t size = x->dims[axis];
    if (position < -size || position >= size) {
        return FAIL(PLAIT_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d of shape %s",
                    position, axis, node_shape_text(x).text);
    }
    if (position < 0) position += size;
    *range = (plait_range){position, position + 1, 1};
    return PLAIT_OK;
}

static plait_status add_pick(Selection *selection, Node *tensor, int *axis) {
    const Node *x = selection->x;
    Device *device = NULL;
    Pick pick = {tensor, *axis, *axis + (is_mask(tensor) ? tensor->rank : 1)};
    TRY(common_device((Node *[]){selection->x, tensor}, 2, &device));
    for (; *axis < pick.end; ++*axis) {
        selection->picked_axes |= 1U << *axis;
        /* As in NumPy, an empty axis of a mask fits any. */
        const int64_t size = is_mask(tensor) ? tensor->dims[*axis - pick.first] : 0;
        if (size == 0 || size == x->dims[*axis]) continue;
        return FAIL(PLAIT_ERROR_INDEX, "a mask of shape %s does not fit shape %s from axis %d",
                    node_shape_text(tensor).text, node_shape_text(x).text, pick.first);
    }
    if (!is_mask(tensor)) pick.tensor = prepare_indices(selection->x, tensor, &pick.first);
    selection->picks[selection->pick_count++] = pick;
    return status_of(pick.tensor);
}

/* Narrows the region and sorts out the tensors. Beside tensors, a single position counts as one in
 * deciding where their axes go. */
static plait_status parse(Node *x, const plait_subscript *subscripts, size_t count,
                          Selection *selection) {
    TRY(status_of(on_device(x)));
    if (count > MAX_SUBSCRIPTS)
        return FAIL(PLAIT_ERROR_INDEX, "%zu subscripts are over the limit of %d", count,
                    MAX_SUBSCRIPTS);
    if (count > 0) TRY(REQUIRE(subscripts));
    Node *tensors[MAX_SUBSCRIPTS] = {NULL};
    int rest = 0;
    TRY(survey(x, subscripts, count, tensors, &rest));

    *selection = (Selection){.x = x, .indices_place = -1};
    plait_range ranges[PLAIT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) ranges[axis] = (plait_range){0, PLAIT_OPEN, 1};
    int plain_axes[COUNT_OF(selection->plain_dims)]; /* -1 for a new one. */
    int plain_rank = 0;
    int axis = 0;
    bool was_index = false;
    for (size_t i = 0; i < count; i++) {
        const plait_subscript_kind kind = subscripts[i].kind;
        const bool is_index = kind == PLAIT_SUBSCRIPT_AT || tensors[i];
        if (is_index && !was_index) {
            selection->are_apart = selection->indices_place >= 0;
            selection->indices_place = selection->are_apart ? 0 : plain_rank;
        }
        was_index = is_index;
        if (tensors[i]) TRY(add_pick(selection, tensors[i], &axis));
        if (kind == PLAIT_SUBSCRIPT_AT) {
            TRY(range_at(x, axis, subscripts[i].range.start, &ranges[axis]));
            axis++;
        }
        if (kind == PLAIT_SUBSCRIPT_RANGE) ranges[axis] = subscripts[i].range;
        if (kind == PLAIT_SUBSCRIPT_NEW_AXIS) plain_axes[plain_rank++] = -1;
        int kept_count = kind == PLAIT_SUBSCRIPT_REST ? rest : kind == PLAIT_SUBSCRIPT_RANGE;
        while (kept_count-- > 0) plain_axes[plain_rank++] = axis++;
    }
    while (axis < x->rank) plain_axes[plain_rank++] = axis++;

    const plait_shape shape = node_shape(x);
    TRY(region_of_ranges(&shape, ranges, (size_t)x->rank, &selection->region));
    selection->plain_rank = plain_rank;
    for (int i = 0; i < plain_rank; i++)
        selection->plain_dims[i] =
            plain_axes[i] < 0 ? 1 : selection->region.shape.dims[plain_axes[i]];
    return PLAIT_OK;
}

static plait_status set_result_shape(Selection *selection) {
    const plait_shape *indices = &selection->indices_shape;
    int64_t dims[COUNT_OF(selection->plain_dims) + PLAIT_MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i <= selection->plain_rank; i++) {
        for (int j = 0; i == selection->indices_place && j < indices->rank; j++)
            dims[rank++] = indices->dims[j];
        if (i < selection->plain_rank) dims[rank++] = selection->plain_dims[i];
    }
    selection->result_shape = plait_shape_from(dims, rank);
    int64_t count = 0;
    return shape_count(&selection->result_shape, &count);
}

/* Turns the masks into positions, which waits for their counts, and finds the result's shape. */
static plait_status resolve(Selection *selection) {
    selection->indices_shape.rank = 0;
    for (int i = 0; i < selection->pick_count; i++) {
        Pick *pick = &selection->picks[i];
        if (is_mask(pick->tensor))
            pick->tensor = op_true_positions(op_to_device(pick->tensor, node_device(selection->x)));
        TRY(status_of(pick->tensor));
        const plait_shape before = selection->indices_shape;
        const plait_shape own = node_shape(pick->tensor);
        if (shape_broadcast(&selection->indices_shape, &own)) continue;
        return FAIL(PLAIT_ERROR_INDEX, "indices of shapes %s and %s do not broadcast",
                    shape_text(&before).text, shape_text(&own).text);
    }
    return set_result_shape(selection);
}

/* The view with its span joined into `axis`, and the places along it that are selected. */
typedef struct {
    Node *table;
    int axis;
    bool joins_axes;
    Node *places;
    /* The shape of what is gathered, in which the indices' axes are one, at `axis`. Any axes that
     * are in the span but not picked are one more, after it. */
    plait_shape gathered_shape;
} Lookup;

/* The position in the span of each set of indices. If one is out of range, so is that position. */
static Node *joint_positions(const Selection *selection, const Node *view, int end, int64_t size) {
    const plait_dtype dtype = size > INT32_MAX ? PLAIT_I64 : PLAIT_I32;
    Node *total = weak_int(0);
    Node *is_inside = op_cast(weak_int(1), PLAIT_BOOL);
    for (const Pick *pick = selection->picks; pick < selection->picks + selection->pick_count;
         pick++) {
        if (pick->first == pick->end) continue;
        const int64_t own_size = size_between(view, pick->first, pick->end);
        Node *index = op_wrap_index(pick->tensor, own_size);
        is_inside = op_binary(OP_AND, is_inside, op_binary(OP_LESS, index, weak_int(own_size)));
        total = op_add(total,
                       op_mul(op_cast(index, dtype), weak_int(size_between(view, pick->end, end))));
    }
    return op_where(is_inside, total, weak_int(size));
}

/* The positions in the span at which every picked axis is at 0, as a row. */
static Node *unpicked_positions(const Selection *selection, const Node *view, int first, int end) {
    const plait_shape shape = plait_shape_from(view->dims + first, (size_t)(end - first));
    Region region = whole_region(shape);
    for (int axis = first; axis < end; axis++) {
        if (mask_has(selection->picked_axes, axis)) region.shape.dims[axis - first] = 1;
    }
    return op_flatten(op_slice(op_positions(node_device(view), shape), &region));
}

static const Pick *only_pick_within(const Selection *selection, int first, int end) {
    for (const Pick *pick = selection->picks; pick < selection->picks + selection->pick_count;
         pick++) {
        if (pick->first == first && pick->end == end) return pick;
    }
    return NULL;
}

/* For a selection that picks some axis, and whose result is not empty. */
static plait_status prepare_lookup(const Selection *selection, Node *view, Lookup *lookup) {
    TRY(status_of(view));
    const int first = __builtin_ctz(selection->picked_axes);
    const int end = 32 - __builtin_clz(selection->picked_axes);
    const int64_t size = size_between(view, first, end);
    if (size == 0) return FAIL(PLAIT_ERROR_INDEX, "an index is out of range for an axis of size 0");
    const Pick *only = only_pick_within(selection, first, end);
    Node *places = only ? only->tensor : joint_positions(selection, view, end, size);
    places = op_flatten(op_broadcast(places, selection->indices_shape));
    Node *offsets = unpicked_positions(selection, view, first, end);
    TRY(status_of(places && offsets ? places : NULL));

    plait_shape joined = plait_shape_from(view->dims, (size_t)first);
    plait_shape gathered = joined;
    joined.dims[joined.rank++] = size;
    gathered.dims[gathered.rank++] = places->count;
    if (offsets->count > 1) {
        gathered.dims[gathered.rank++] = offsets->count;
        if (size > INT32_MAX / 2) places = op_cast(places, PLAIT_I64);
        places = op_flatten(op_add(op_expand_dims(places, 1), offsets));
    }
    for (int axis = end; axis < view->rank; axis++)
        joined.dims[joined.rank++] = gathered.dims[gathered.rank++] = view->dims[axis];
    *lookup = (Lookup){op_reshape(view, joined), first, end - first > 1, places, gathered};
    return status_of(places ? lookup->table : NULL);
}

static Node *blame(Node *indexed, const Lookup *lookup) {
    if (indexed && (indexed->kind == NODE_GATHER || indexed->kind == NODE_SCATTER))
        indexed->joins_axes = lookup->joins_axes;
    return indexed;
}

static bool is_empty(const plait_shape *shape) {
    int64_t count = 0;
    return shape_count(shape, &count) == PLAIT_OK && count == 0;
}

/* For a selection that is empty. As in NumPy, indices that broadcast to nothing are not checked. */
static plait_status check_picks(const Selection *selection) {
    if (is_empty(&selection->indices_shape)) return PLAIT_OK;
    for (int i = 0; i < selection->pick_count; i++) {
        const Pick *pick = &selection->picks[i];
        TRY(check_unused_indices(pick->tensor, size_between(selection->x, pick->first, pick->end)));
    }
    return PLAIT_OK;
}

static Node *take_selection(Selection *selection) {
    if (resolve(selection) != PLAIT_OK) return NULL;
    Node *x = selection->x;
    const plait_shape shape = selection->result_shape;
    if (is_empty(&shape))
        return check_picks(selection) == PLAIT_OK
                   ? op_full(node_device(x), x->dtype, shape, weak_int(0))
                   : NULL;
    Node *view = op_slice(x, &selection->region);
    if (!selection->picked_axes) return op_reshape(view, shape);
    Lookup lookup;
    if (prepare_lookup(selection, view, &lookup) != PLAIT_OK) return NULL;
    Node *taken =
        op_gather(lookup.table, spread_list(lookup.places, lookup.table, lookup.axis), lookup.axis);
    taken = op_reshape(blame(taken, &lookup), lookup.gathered_shape);
    if (selection->are_apart) taken = op_moveaxis(taken, PLAIT_AXES(lookup.axis), PLAIT_AXES(0));
    return op_reshape(taken, shape);
}

/* As in NumPy, the value may have more axes than its place if the extra ones are of size 1. */
static Node *fit_value(const Selection *selection, Node *value) {
    int extra = 0;
    while (value->rank - extra > selection->result_shape.rank && value->dims[extra] == 1) extra++;
    value = op_reshape(value, plait_shape_from(value->dims + extra, (size_t)(value->rank - extra)));
    return conform(value, selection->x, selection->result_shape);
}

/* Gives each of the values that meet in a place the last one's value, so that any order of writing
 * them has one outcome. Only the last keeps its gradient. */
static Node *agree_with_last(const Lookup *lookup, Node *values) {
    Device *device = node_device(lookup->table);
    if (lookup->places->count > INT32_MAX)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "the limit is 2^31 - 1 indices");
    Node *turns = op_positions(device, node_shape(lookup->places));
    Node *zeros =
        op_full(device, PLAIT_I32, PLAIT_SHAPE(lookup->table->dims[lookup->axis]), weak_int(0));
    Node *winners = blame(op_scatter(OP_MAX, zeros, turns, lookup->places, 0), lookup);
    Node *last = blame(op_gather(winners, lookup->places, 0), lookup);
    Node *agreed = op_take(op_stop_gradient(values), last, lookup->axis);
    if (!agreed || !values->tapes) return agreed;
    return op_where(spread_list(op_binary(OP_EQUAL, last, turns), values, lookup->axis), values,
                    agreed);
}

static Node *scatter_selection(const Selection *selection, ScalarOp op, Node *view, Node *values,
                               bool may_disagree) {
    Lookup lookup;
    if (prepare_lookup(selection, view, &lookup) != PLAIT_OK) return NULL;
    plait_shape moved = lookup.gathered_shape;
    if (selection->are_apart) {
        for (int axis = 0; axis <= lookup.axis; axis++)
            moved.dims[axis] = lookup.gathered_shape.dims[axis ? axis - 1 : lookup.axis];
    }
    values = op_reshape(values, moved);
    if (selection->are_apart) values = op_moveaxis(values, PLAIT_AXES(0), PLAIT_AXES(lookup.axis));
    Node *places = spread_list(lookup.places, lookup.table, lookup.axis);
    if (!places) return NULL;
    values = op_reshape(values, node_shape(places));
    if (op == OP_CAST && may_disagree) values = agree_with_last(&lookup, values);
    return op_reshape(blame(op_scatter(op, lookup.table, values, places, lookup.axis), &lookup),
                      node_shape(view));
}

/* Whether the only tensor is a mask, and every element that it selects gets the same value. */
static bool is_masked_fill(const Selection *selection, const Node *value) {
    const Node *mask = selection->picks[0].tensor;
    if (selection->pick_count != 1 || !is_mask(mask) || mask->count == 0) return false;
    const int axis = value->rank - 1 - (selection->plain_rank - selection->indices_place);
    return axis < 0 || value->dims[axis] == 1;
}

static Node *fill_masked(Selection *selection, ScalarOp op, Node *view, Node *value) {
    selection->indices_shape = PLAIT_SHAPE(1);
    if (!view || set_result_shape(selection) != PLAIT_OK) return NULL;
    plait_shape mask_shape = node_shape(view);
    plait_shape value_shape = mask_shape;
    for (int axis = 0; axis < view->rank; axis++)
        (mask_has(selection->picked_axes, axis) ? &value_shape : &mask_shape)->dims[axis] = 1;
    value = op_reshape(fit_value(selection, value), value_shape);
    return op_where(
        op_reshape(op_to_device(selection->picks[0].tensor, node_device(view)), mask_shape),
        op == OP_ADD ? op_add(view, value) : value, view);
}

/* The new contents of the selection's region. */
static Node *updated_view(Selection *selection, ScalarOp op, Node *value) {
    Node *view = op_slice(selection->x, &selection->region);
    if (is_masked_fill(selection, value)) return fill_masked(selection, op, view, value);
    /* Masks alone select no place twice. */
    bool may_repeat = false;
    for (int i = 0; i < selection->pick_count; i++) {
        const Node *tensor = selection->picks[i].tensor;
        may_repeat |= !is_mask(tensor) && tensor->count > 1;
    }
    Node *values = resolve(selection) == PLAIT_OK ? fit_value(selection, value) : NULL;
    if (!values || values->count == 0)
        return values && check_picks(selection) == PLAIT_OK ? view : NULL;
    if (selection->picked_axes)
        return scatter_selection(selection, op, view, values,
                                 may_repeat && (value->count > 1 || value->tapes));
    values = op_reshape(values, selection->region.shape);
    return op == OP_ADD ? op_add(view, values) : values;
}

static Node *update(ScalarOp op, Node *x, const plait_subscript *subscripts, size_t count,
                    Node *value) {
    Selection selection;
    if (!value || parse(x, subscripts, count, &selection) != PLAIT_OK) return NULL;
    if (op == OP_ADD && x->dtype == PLAIT_BOOL)
        return REFUSE(PLAIT_ERROR_DTYPE, "the operation is not defined for bool");
    Node *part = updated_view(&selection, op, value);
    const bool is_whole = x->count > 0 && op_slice(x, &selection.region) == x;
    return is_whole ? part : op_update(x, &selection.region, part);
}

static Node *nonzero(Node *x) {
    if (!x) return NULL;
    if (x->rank == 0) return REFUSE(PLAIT_ERROR_SHAPE, "a tensor of rank 0 has no coordinates");
    Node *positions = op_true_positions(op_cast(x, PLAIT_BOOL));
    Node *rows[PLAIT_MAX_RANK];
    for (int axis = x->rank - 1; axis > 0; axis--) {
        Node *size = weak_int(x->count > 0 ? x->dims[axis] : 1);
        Node *outer = op_binary(OP_FLOOR_DIVIDE, positions, size);
        rows[axis] = op_cast(op_sub(positions, op_mul(outer, size)), PLAIT_I64);
        positions = outer;
    }
    rows[0] = op_cast(positions, PLAIT_I64);
    return op_stack(rows, (size_t)x->rank, 0);
}

plait_tensor plait_index(plait_tensor x, const plait_subscript *subscripts, size_t count) {
    call_begin(__func__);
    Selection selection;
    if (parse(call_tensor(x), subscripts, count, &selection) != PLAIT_OK) return call_return(NULL);
    Node *result = take_selection(&selection);
    return selection.pick_count > 0 ? call_return(result) : call_return_view(result);
}

plait_tensor plait_index_update(plait_tensor x, const plait_subscript *subscripts, size_t count,
                                plait_tensor value) {
    RETURN_TENSOR(update(OP_CAST, call_tensor(x), subscripts, count, call_tensor(value)));
}

plait_tensor plait_index_add(plait_tensor x, const plait_subscript *subscripts, size_t count,
                             plait_tensor value) {
    RETURN_TENSOR(update(OP_ADD, call_tensor(x), subscripts, count, call_tensor(value)));
}

plait_tensor plait_nonzero(plait_tensor x) {
    RETURN_TENSOR(nonzero(call_tensor(x)));
}
