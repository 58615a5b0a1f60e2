#include "ops/linalg/contraction.h"

#include <math.h>

typedef struct {
    Factor *factors;
    size_t count;
    int64_t sizes[MAX_LABELS];
    int uses[MAX_LABELS]; /* By the factors that are left, and by the result. */
} Contraction;

int labels_find(const Labels *labels, int label) {
    for (int axis = 0; axis < labels->count; axis++) {
        if (labels->of_axis[axis] == label) return axis;
    }
    return -1;
}

static bool has_label(const Factor *factor, int label) {
    return labels_find(&factor->labels, label) >= 0;
}

static void append(Labels *labels, const Labels *more) {
    for (int axis = 0; axis < more->count; axis++)
        labels->of_axis[labels->count++] = more->of_axis[axis];
}

static void count_uses(Contraction *contraction, const Labels *labels, int change) {
    for (int axis = 0; axis < labels->count; axis++)
        contraction->uses[labels->of_axis[axis]] += change;
}

static plait_shape shape_of(const Contraction *contraction, const Labels *labels) {
    plait_shape shape = {.rank = labels->count};
    for (int axis = 0; axis < labels->count; axis++)
        shape.dims[axis] = contraction->sizes[labels->of_axis[axis]];
    return shape;
}

/* A view with one axis for each label, which is a diagonal where the label was repeated, and with
 * no axis of size 1: those broadcast, and so can be left out. */
static Factor with_distinct_axes(Factor factor) {
    Node *x = factor.node;
    Labels labels = {0};
    Region region = {0};
    int64_t strides[PLAIT_MAX_RANK];
    bool has_repeats = false;
    dense_strides(x->rank, x->dims, strides);
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == 1) continue;
        int place = labels_find(&labels, factor.labels.of_axis[axis]);
        has_repeats |= place >= 0;
        if (place < 0) place = labels.count++;
        labels.of_axis[place] = factor.labels.of_axis[axis];
        region.shape.dims[place] = x->dims[axis];
        region.strides[place] += strides[axis];
    }
    region.shape.rank = labels.count;
    if (!has_repeats) return (Factor){op_reshape(x, region.shape), labels};
    /* A slice keeps its rank, which its gradient relies on. */
    Region padded = region;
    while (padded.shape.rank < x->rank) padded.shape.dims[padded.shape.rank++] = 1;
    return (Factor){op_reshape(op_slice(x, &padded), region.shape), labels};
}

/* Sums over the labels that only this factor has. */
static void sum_alone(Contraction *contraction, Factor *factor) {
    Labels kept = {0};
    uint32_t axes = 0;
    for (int axis = 0; axis < factor->labels.count; axis++) {
        uint8_t label = factor->labels.of_axis[axis];
        if (contraction->uses[label] > 1)
            kept.of_axis[kept.count++] = label;
        else
            axes |= 1U << axis;
    }
    ScalarOp sum = factor->node->dtype == PLAIT_BOOL ? OP_OR : OP_ADD;
    *factor = (Factor){op_drop_axes(op_reduce(sum, factor->node, axes), axes, false), kept};
}

/* The factor with its axes in the order of `labels`, of which it may lack some. */
static Node *in_order(const Factor *factor, const Labels *labels) {
    uint8_t order[PLAIT_MAX_RANK] = {0};
    int count = 0;
    for (int i = 0; i < labels->count; i++) {
        int axis = labels_find(&factor->labels, labels->of_axis[i]);
        if (axis >= 0) order[count++] = (uint8_t)axis;
    }
    return op_permute(factor->node, order);
}

/* The labels of two factors, by their place in a batched matrix product. */
typedef struct {
    Labels batch, rows, summed, columns;
} Pairing;

static Pairing pair_up(const Contraction *contraction, const Factor *a, const Factor *b) {
    Pairing pairing = {0};
    for (int axis = 0; axis < a->labels.count; axis++) {
        uint8_t label = a->labels.of_axis[axis];
        Labels *shared = contraction->uses[label] > 2 ? &pairing.batch : &pairing.summed;
        Labels *group = has_label(b, label) ? shared : &pairing.rows;
        group->of_axis[group->count++] = label;
    }
    for (int axis = 0; axis < b->labels.count; axis++) {
        uint8_t label = b->labels.of_axis[axis];
        if (!has_label(a, label)) pairing.columns.of_axis[pairing.columns.count++] = label;
    }
    return pairing;
}

static double volume(const Contraction *contraction, const Labels *labels) {
    double product = 1;
    for (int axis = 0; axis < labels->count; axis++)
        product *= (double)contraction->sizes[labels->of_axis[axis]];
    return product;
}

/* The factor as a batch of matrices, whose axes are the three groups of labels. */
static Node *grouped(const Contraction *contraction, const Factor *factor, const Labels *batch,
                     const Labels *rows, const Labels *columns) {
    const Labels *groups[] = {batch, rows, columns};
    Labels order = {0};
    plait_shape shape = {0};
    for (size_t i = batch->count ? 0 : 1; i < COUNT_OF(groups); i++) {
        append(&order, groups[i]);
        plait_shape group = shape_of(contraction, groups[i]);
        if (shape_count(&group, &shape.dims[shape.rank++]) != PLAIT_OK) return NULL;
    }
    return op_reshape(in_order(factor, &order), shape);
}

static Node *spread(const Contraction *contraction, const Factor *factor, const Labels *labels) {
    plait_shape shape = shape_of(contraction, labels);
    for (int axis = 0; axis < labels->count; axis++) {
        if (!has_label(factor, labels->of_axis[axis])) shape.dims[axis] = 1;
    }
    return op_reshape(in_order(factor, labels), shape);
}

/* For bools, the sum is "or": ones and zeros add up to 0 only if all are 0. */
static Node *matrix_product(Node *a, Node *b) {
    if (!a || a->dtype != PLAIT_BOOL) return op_matmul(a, b);
    return op_cast(op_matmul(op_cast(a, PLAIT_F32), op_cast(b, PLAIT_F32)), PLAIT_BOOL);
}

static Factor multiply(const Contraction *contraction, const Factor *a, const Factor *b) {
    const Pairing pairing = pair_up(contraction, a, b);
    Factor product = {NULL, pairing.batch};
    if (pairing.batch.count + pairing.rows.count + pairing.columns.count > PLAIT_MAX_RANK) {
        error_record(PLAIT_ERROR_UNSUPPORTED, "a partial product would have more than %d axes",
                     PLAIT_MAX_RANK);
        return product;
    }
    append(&product.labels, &pairing.rows);
    append(&product.labels, &pairing.columns);
    if (pairing.summed.count == 0) {
        product.node = op_mul(spread(contraction, a, &product.labels),
                              spread(contraction, b, &product.labels));
        return product;
    }
    Node *left = grouped(contraction, a, &pairing.batch, &pairing.rows, &pairing.summed);
    Node *right = grouped(contraction, b, &pairing.batch, &pairing.summed, &pairing.columns);
    product.node = op_reshape(matrix_product(left, right), shape_of(contraction, &product.labels));
    return product;
}

/* Compared field by field, and the least is best. */
typedef struct {
    bool is_outer;
    double growth; /* In elements held. */
    double work;
} Cost;

static Cost cost_of(const Contraction *contraction, const Factor *a, const Factor *b) {
    const Pairing pairing = pair_up(contraction, a, b);
    double size = volume(contraction, &pairing.batch) * volume(contraction, &pairing.rows) *
                  volume(contraction, &pairing.columns);
    double growth = size - (double)a->node->count - (double)b->node->count;
    bool shares_none = pairing.batch.count + pairing.summed.count == 0;
    return (Cost){shares_none && growth > 0, growth, size * volume(contraction, &pairing.summed)};
}

static bool is_cheaper(Cost a, Cost b) {
    if (a.is_outer != b.is_outer) return b.is_outer;
    return a.growth != b.growth ? a.growth < b.growth : a.work < b.work;
}

static plait_status multiply_cheapest_pair(Contraction *contraction) {
    Factor *factors = contraction->factors;
    Cost least = {true, INFINITY, INFINITY};
    size_t first = 0;
    size_t second = 1;
    for (size_t i = 0; i < contraction->count; i++) {
        for (size_t j = i + 1; j < contraction->count; j++) {
            Cost cost = cost_of(contraction, &factors[i], &factors[j]);
            if (!is_cheaper(cost, least)) continue;
            least = cost;
            first = i;
            second = j;
        }
    }
    Factor product = multiply(contraction, &factors[first], &factors[second]);
    count_uses(contraction, &factors[first].labels, -1);
    count_uses(contraction, &factors[second].labels, -1);
    count_uses(contraction, &product.labels, 1);
    factors[first] = product;
    factors[second] = factors[--contraction->count];
    return status_of(product.node);
}

/* Whether there is more to do than one sum or one product, each of which rounds once. */
static bool has_partial_results(const Contraction *contraction) {
    if (contraction->count != 2) return contraction->count > 2;
    for (size_t i = 0; i < contraction->count; i++) {
        const Labels *labels = &contraction->factors[i].labels;
        for (int axis = 0; axis < labels->count; axis++) {
            if (contraction->uses[labels->of_axis[axis]] == 1) return true;
        }
    }
    return false;
}

static plait_status contract(Contraction *contraction, plait_dtype dtype) {
    for (size_t i = 0; i < contraction->count; i++) {
        Factor *factor = &contraction->factors[i];
        factor->node = op_convert(factor->node, dtype);
        if (factor->node) *factor = with_distinct_axes(*factor);
        if (!factor->node) return status_of(NULL);
        count_uses(contraction, &factor->labels, 1);
        for (int axis = 0; axis < factor->labels.count; axis++)
            contraction->sizes[factor->labels.of_axis[axis]] = factor->node->dims[axis];
    }
    const bool widens = dtype_is_float(dtype) && has_partial_results(contraction);
    for (size_t i = 0; i < contraction->count; i++) {
        Factor *factor = &contraction->factors[i];
        if (widens) factor->node = op_widen(factor->node);
        if (factor->node) sum_alone(contraction, factor);
        TRY(status_of(factor->node));
    }
    while (contraction->count > 1) TRY(multiply_cheapest_pair(contraction));
    return PLAIT_OK;
}

Node *op_contract(Factor *factors, size_t count, const Labels *result) {
    Node *nodes[MAX_FACTORS];
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    for (size_t i = 0; i < count; i++) nodes[i] = factors[i].node;
    if (common_device(nodes, count, &device) != PLAIT_OK ||
        common_dtype(nodes, count, &dtype) != PLAIT_OK)
        return NULL;
    Contraction contraction = {.factors = factors, .count = count};
    for (int label = 0; label < MAX_LABELS; label++) contraction.sizes[label] = 1;
    count_uses(&contraction, result, 1);
    if (contract(&contraction, dtype) != PLAIT_OK) return NULL;
    return op_cast(spread(&contraction, &factors[0], result), dtype);
}
