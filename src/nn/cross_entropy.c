/* The losses over classes.
 *
 * A target is a hard weight on one class, plus soft weights on all of them. For hard targets the
 * logits are read once for the loss and once for the gradient, however long their rows are. */
#include "nn/layers.h"

#include <float.h>

enum {
    DEFAULT_IGNORE_INDEX = -100,
    LONGEST_WHOLE_ROW = 8192,
    PIECE = 4096,          /* Every device holds a row of this length in registers. */
    GRADIENT_BINDINGS = 6, /* With fewer, the target's class is written by a second kernel. */
};

/* The softmax of a row is exp(x - shift) / total. */
typedef struct {
    Node *shift;
    Node *total;
} Normalizer;

static Node *shifted_exp(Node *x, Node *shift) {
    return op_unary(OP_EXP, op_sub(op_widen(x), shift));
}

/* The shift cancels out, so it needs no gradient. It is finite even if the whole row is masked. */
static Normalizer normalizer_along(Node *x, int axis) {
    if (!x) return (Normalizer){0};
    Node *largest = op_reduce(OP_MAX, op_widen(op_stop_gradient(x)), 1U << axis);
    Node *shift =
        op_binary(OP_MAX, largest, weak_float(x->dtype == PLAIT_F64 ? -DBL_MAX : -FLT_MAX));
    return (Normalizer){shift, op_reduce(OP_ADD, shifted_exp(x, shift), 1U << axis)};
}

static Node *total_at(Normalizer part, Node *shift) {
    return op_mul(part.total, shifted_exp(part.shift, shift));
}

/* Of the first `count` pieces of each row, which lies along the last axis. */
static Normalizer normalizer_of_pieces(Node *x, int64_t count) {
    const int axis = x->rank - 1;
    const plait_shape per_row = shape_with_size(node_shape(x), axis, 1);
    plait_shape in_pieces = shape_with_size(per_row, axis, count);
    in_pieces.dims[in_pieces.rank++] = PIECE;
    Node *pieces =
        op_reshape(op_slice_axis(x, axis, (plait_range){0, count * PIECE, 1}), in_pieces);
    const Normalizer each = normalizer_along(pieces, axis + 1);
    Node *shift = op_reduce(OP_MAX, each.shift, 1U << axis);
    Node *total = op_reduce(OP_ADD, total_at(each, shift), 1U << axis);
    return (Normalizer){op_reshape(shift, per_row), op_reshape(total, per_row)};
}

/* A row that no kernel can hold would be read once for its maximum and again for its sum. */
static Normalizer normalizer_of(Node *x, int axis) {
    const int64_t length = x->dims[axis];
    if (length <= LONGEST_WHOLE_ROW || axis != x->rank - 1 || x->rank == PLAIT_MAX_RANK)
        return normalizer_along(x, axis);
    const Normalizer head = normalizer_of_pieces(x, length / PIECE);
    if (length % PIECE == 0) return head;
    const plait_range rest = {length - length % PIECE, length, 1};
    const Normalizer tail = normalizer_along(op_slice_axis(x, axis, rest), axis);
    Node *shift = op_binary(OP_MAX, head.shift, tail.shift);
    return (Normalizer){shift, op_add(total_at(head, shift), total_at(tail, shift))};
}

/* All but LOGITS and SOFT have one element to a row. PICKED is the logit of class INDEX. */
enum { LOGITS, HARD, SOFT, INDEX, PICKED, SHIFT, TOTAL, AXIS, RESULT, COTANGENT };

/* The negative logarithm of the probability of `logit`. */
static Node *surprise(Node *const *given, Node *logit) {
    return op_sub(op_unary(OP_LOG, given[TOTAL]), op_sub(op_widen(logit), given[SHIFT]));
}

static Node *through_logits(Node *const *given) {
    Node *x = given[LOGITS];
    Node *g = given[COTANGENT];
    const int axis = (int)given[AXIS]->scalar.integer;
    Node *mass = given[HARD];
    if (!is_absent(given[SOFT]))
        mass = op_add(mass, op_reduce(OP_ADD, op_widen(given[SOFT]), 1U << axis));
    Node *scale = op_div(op_mul(g, mass), given[TOTAL]);
    Node *share = op_mul(shifted_exp(x, given[SHIFT]), scale);
    if (!is_absent(given[INDEX])) {
        /* By way of PICKED, a class that is out of range spoils the gradient too. */
        Node *at_target =
            op_sub(op_mul(shifted_exp(given[PICKED], given[SHIFT]), scale), op_mul(g, given[HARD]));
        if (is_absent(given[SOFT]) && node_device(x)->target.max_bindings < GRADIENT_BINDINGS) {
            return op_scatter(OP_CAST, op_cast(share, x->dtype), op_cast(at_target, x->dtype),
                              given[INDEX], axis);
        }
        Node *classes = op_positions_along(node_device(x), x->rank, axis, x->dims[axis]);
        share = op_where(op_binary(OP_EQUAL, classes, given[INDEX]), at_target, share);
    }
    if (!is_absent(given[SOFT])) share = op_sub(share, op_mul(g, op_widen(given[SOFT])));
    return op_cast(share, x->dtype);
}

static Node *through_cross_entropy(Node *const *given, size_t input) {
    if (input == LOGITS) return through_logits(given);
    if (input != HARD && input != SOFT) return no_gradient();
    Node *logit = given[input == HARD ? PICKED : LOGITS];
    return gradient_for(given[input], op_mul(given[COTANGENT], surprise(given, logit)));
}

typedef struct {
    plait_loss_options options;
    Node *x;
    Node *class_weights; /* Of x's rank, or absent. */
    int axis;
} Classification;

/* The loss of each row. `soft` has the rank of the logits. */
static Node *row_losses(const Classification *task, Node *hard, Node *soft, Node *index) {
    static const NodeRule rule = {through_cross_entropy, RESULT};
    if (!hard || !soft || !index) return NULL;
    Node *x = task->x;
    Node *picked = is_absent(index) ? index : op_gather(x, index, task->axis);
    const Normalizer normalizer = normalizer_of(x, task->axis);
    Node *inputs[] = {
        x, hard, soft, index, picked, normalizer.shift, normalizer.total, weak_int(task->axis)};
    Node *losses = is_absent(index) ? absent() : op_mul(hard, surprise(inputs, picked));
    if (!is_absent(soft)) {
        Node *spread = op_mul(op_widen(soft), surprise(inputs, x));
        losses = plus_optional(op_reduce(OP_ADD, spread, 1U << task->axis), losses);
    }
    return with_node_rule(&rule, inputs, losses);
}

static Node *from_probabilities(const Classification *task, Node *target) {
    if (task->options.has_ignore_index)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "`ignore_index` needs integer classes as the target");
    const double smoothing = task->options.label_smoothing;
    Node *soft = require_shape(target, node_shape(task->x), "target, as probabilities,");
    if (smoothing > 0) {
        soft = op_add(times(op_widen(soft), 1 - smoothing),
                      weak_float(smoothing / (double)task->x->dims[task->axis]));
    }
    Node *losses = row_losses(task, absent(), times_optional(soft, task->class_weights), absent());
    return reduce_losses(op_drop_axes(losses, 1U << task->axis, false), task->options.reduction);
}

static Node *smoothing_weights(const Classification *task) {
    const Node *x = task->x;
    const int64_t class_count = x->dims[task->axis];
    if (task->options.label_smoothing == 0) return absent();

    Node *share = weak_float(task->options.label_smoothing / (double)class_count);
    Node *shares =
        op_full(node_device(x), dtype_computed(x->dtype), PLAIT_SHAPE(class_count), share);
    return times_optional(lay_along(shares, x->rank, task->axis), task->class_weights);
}

static Node *classes_of_rows(const Classification *task, Node *target) {
    plait_shape shape = {0};
    for (int i = 0; i < task->x->rank; i++) {
        if (i != task->axis) shape.dims[shape.rank++] = task->x->dims[i];
    }
    target = require_shape(prepare_indices(task->x, target, &(int){0}), shape, "target");
    return op_reshape(target, shape_with_size(node_shape(task->x), task->axis, 1));
}

static Node *from_classes(const Classification *task, Node *target, bool are_logits) {
    const plait_loss_options *options = &task->options;
    Node *x = task->x;
    target = classes_of_rows(task, target);
    if (!target) return NULL;
    const int64_t ignored =
        options->has_ignore_index ? options->ignore_index : DEFAULT_IGNORE_INDEX;
    if (ignored != (int32_t)ignored) target = op_cast(target, PLAIT_I64);
    Node *is_ignored = op_binary(OP_EQUAL, target, weak_int(ignored));
    Node *index = op_where(is_ignored, weak_int(0), from_start_only(target, x->dims[task->axis]));
    /* Once its range is checked, a narrow index is cheaper to compare at every logit. */
    if (x->dims[task->axis] < INT32_MAX)
        index = op_cast(op_binary(OP_MIN, index, weak_int(INT32_MAX)), PLAIT_I32);
    Node *weight = is_absent(task->class_weights)
                       ? op_cast(weak_int(1), dtype_computed(x->dtype))
                       : op_widen(op_take_along_axis(task->class_weights, index, task->axis));
    Node *losses =
        are_logits ? row_losses(task, times(weight, 1 - options->label_smoothing),
                                smoothing_weights(task), index)
                   : op_mul(op_unary(OP_NEG, weight), op_widen(op_gather(x, index, task->axis)));
    losses = op_drop_axes(replaced(losses, is_ignored, 0), 1U << task->axis, false);
    if (options->reduction != PLAIT_LOSS_MEAN) return reduce_losses(losses, options->reduction);
    Node *counted = op_drop_axes(replaced(weight, is_ignored, 0), 1U << task->axis, false);
    return op_div(reduce_losses(losses, PLAIT_LOSS_SUM), reduce_losses(counted, PLAIT_LOSS_SUM));
}

static Node *classify(Node *x, Node *target, const plait_loss_options *options, bool are_logits) {
    Classification task = {.x = x};
    const unsigned taken = TAKES_WEIGHT | TAKES_CLASSES | (are_logits ? TAKES_SMOOTHING : 0);
    if (!x || !target || take_loss_options(&task.options, options, taken) != PLAIT_OK) return NULL;
    task.axis = task.options.classes_last || x->rank == 1 ? x->rank - 1 : 1;
    if (x->rank == 0 || x->dims[task.axis] == 0)
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s has no classes", node_shape_text(x).text);
    Node *weights = require_shape(call_optional(task.options.weight, "weight"),
                                  PLAIT_SHAPE(x->dims[task.axis]), "weight");
    task.class_weights = lay_along(weights, x->rank, task.axis);
    if (!task.class_weights) return NULL;
    return are_logits && dtype_is_float(target->dtype)
               ? from_probabilities(&task, on_device(target))
               : from_classes(&task, target, are_logits);
}

plait_tensor plait_cross_entropy(plait_tensor logits, plait_tensor target,
                                 const plait_loss_options *options) {
    RETURN_TENSOR(classify(call_floats(logits, "logits"), call_tensor(target), options, true));
}

plait_tensor plait_nll_loss(plait_tensor log_probabilities, plait_tensor target,
                            const plait_loss_options *options) {
    RETURN_TENSOR(
        classify(call_floats(log_probabilities, "input"), call_tensor(target), options, false));
}
