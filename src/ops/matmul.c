#include "ops/arrange.h"
#include "ops/maths.h"

static plait_shape with_matrix(plait_shape batch, int64_t rows, int64_t columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static plait_shape batch_of(const Node *x) {
    return plait_shape_from(x->dims, (size_t)max_i64(x->rank - 2, 0));
}

/* With so few results to a matrix, most of a tile would be padding. */
enum { FEWEST_TILED_RESULTS = 65 };

static Node *with_unit_axis(Node *x, int axis) {
    return op_cast(op_expand_dims(x, axis), dtype_computed(x->dtype));
}

/* The product as a broadcast multiply and a sum, which fuse into one reduction. */
static Node *sum_of_products(Node *a, Node *b, plait_shape shape) {
    Node *products = op_mul(with_unit_axis(a, a->rank), with_unit_axis(b, b->rank - 2));
    return op_reshape(op_cast(op_reduce(OP_ADD, products, 1U << (a->rank - 1)), a->dtype), shape);
}

static Node *product(Node *a, Node *b, plait_shape shape) {
    if (!a || !b) return NULL;
    if (a->dims[a->rank - 1] == 0) return op_full(node_device(a), a->dtype, shape, weak_int(0));
    int64_t m = shape.dims[shape.rank - 2];
    int64_t n = shape.dims[shape.rank - 1];
    bool is_thin = m == 1 || n == 1 || (m < FEWEST_TILED_RESULTS && m * n < FEWEST_TILED_RESULTS);
    if (is_thin && shape.rank < PLAIT_MAX_RANK) return sum_of_products(a, b, shape);
    return node_create(
        &(NodeSpec){NODE_MATMUL, 0, a->dtype, node_device(a), &shape, {a, b}, 0, false});
}

static Node *multiply(Node *a, Node *b, plait_shape batch, int64_t m, int64_t k, int64_t n) {
    if (b && b->rank == 1) b = op_reshape(b, PLAIT_SHAPE(k, 1));
    if (!a || !b) return NULL;
    /* A batch that shares one right matrix is one tall product, and so is its gradient. */
    if (b->rank == 2 && a->count > 0) {
        int64_t rows = a->count / k;
        return product(op_reshape(a, PLAIT_SHAPE(rows, k)), b, PLAIT_SHAPE(rows, n));
    }
    return product(op_broadcast(a, with_matrix(batch, m, k)),
                   op_broadcast(b, with_matrix(batch, k, n)), with_matrix(batch, m, n));
}

Node *op_matmul(Node *a, Node *b) {
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!a || !b || common_device((Node *[]){a, b}, 2, &device) != PLAIT_OK ||
        common_dtype((Node *[]){a, b}, 2, &dtype) != PLAIT_OK) {
        return NULL;
    }
    if (dtype == PLAIT_BOOL) return refuse_dtype(dtype);
    if (dtype_is_complex(dtype)) return complex_matmul(a, b, dtype);
    plait_shape batch = batch_of(a);
    plait_shape other_batch = batch_of(b);
    if (a->rank == 0 || b->rank == 0 || a->dims[a->rank - 1] != b->dims[max_i64(b->rank - 2, 0)] ||
        !shape_broadcast(&batch, &other_batch)) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shapes %s and %s cannot be multiplied as matrices",
                      node_shape_text(a).text, node_shape_text(b).text);
    }
    int64_t m = a->rank > 1 ? a->dims[a->rank - 2] : 1;
    int64_t n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    plait_shape shape = batch;
    if (a->rank > 1) shape.dims[shape.rank++] = m;
    if (b->rank > 1) shape.dims[shape.rank++] = n;
    return op_reshape(
        multiply(op_cast(a, dtype), op_cast(b, dtype), batch, m, a->dims[a->rank - 1], n), shape);
}

plait_tensor plait_matmul(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(op_matmul(call_tensor(a), call_tensor(b)));
}
