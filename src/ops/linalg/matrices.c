#include "ops/linalg/matrices.h"

Node *require_square(Node *x) {
    if (!require_matrix(x)) return NULL;
    if (rows_of(x) == columns_of(x)) return x;
    return REFUSE(PLAIT_ERROR_SHAPE, "shape %s is not a square matrix", node_shape_text(x).text);
}

plait_shape batch_shape(const Node *x) {
    return plait_shape_from(x->dims, (size_t)x->rank - 2);
}

plait_shape vectors_shape(const Node *x, int64_t length) {
    plait_shape shape = batch_shape(x);
    shape.dims[shape.rank++] = length;
    return shape;
}

plait_shape matrices_shape(const Node *x, int64_t rows, int64_t columns) {
    plait_shape shape = vectors_shape(x, rows);
    shape.dims[shape.rank++] = columns;
    return shape;
}

Node *identities_like(const Node *x, int64_t rows, int64_t columns) {
    return op_broadcast(op_eye(node_device(x), x->dtype, rows, columns, 0),
                        matrices_shape(x, rows, columns));
}

Node *rows_between(Node *x, int64_t start, int64_t stop) {
    return op_slice_axis(x, -2, (plait_range){start, stop, 1});
}

Node *columns_between(Node *x, int64_t start, int64_t stop) {
    return op_slice_axis(x, -1, (plait_range){start, stop, 1});
}

Node *as_row(Node *vectors) {
    return op_expand_dims(vectors, -2);
}

Node *as_column(Node *vectors) {
    return op_expand_dims(vectors, -1);
}

Node *per_matrix(Node *numbers) {
    return as_column(as_column(numbers));
}

Node *only_column(Node *x) {
    return x ? op_drop_axes(x, 1U << (x->rank - 1), false) : NULL;
}

static Node *reduce_last(ScalarOp op, Node *x, int count) {
    if (!x) return NULL;
    uint32_t axes = ((1U << count) - 1) << (x->rank - count);
    return op_drop_axes(op_reduce(op, x, axes), axes, false);
}

Node *reduce_vectors(ScalarOp op, Node *x) {
    return reduce_last(op, x, 1);
}

Node *reduce_matrices(ScalarOp op, Node *x) {
    return reduce_last(op, x, 2);
}

Node *adjoint(Node *x) {
    return op_conj(op_matrix_transpose(x));
}

Node *hermitian_half(Node *x) {
    Node *lower = op_tril(x, 0);
    if (!lower || !dtype_is_complex(x->dtype)) return lower;
    return with_diagonal(lower, op_part(x, PART_REAL));
}

Node *with_diagonal(Node *rest, Node *diagonal) {
    if (!rest) return NULL;
    int64_t size = columns_of(rest);
    return op_where(op_eye(node_device(rest), PLAIT_BOOL, size, size, 0), diagonal, rest);
}

Node *squared_magnitude(Node *x) {
    if (!x || !dtype_is_complex(x->dtype)) return op_mul(x, x);
    return op_add(squared_magnitude(op_part(x, PART_REAL)),
                  squared_magnitude(op_part(x, PART_IMAGINARY)));
}

Node *larger_part(Node *x) {
    x = op_stop_gradient(x);
    if (!x || !dtype_is_complex(x->dtype)) return op_unary(OP_ABS, x);
    return op_binary(OP_MAX, larger_part(op_part(x, PART_REAL)),
                     larger_part(op_part(x, PART_IMAGINARY)));
}

Node *safe_scale(Node *largest) {
    if (!largest) return NULL;
    const double edge = largest->dtype == PLAIT_F64 ? 0x1p256 : 0x1p32;
    const double step = largest->dtype == PLAIT_F64 ? 0x1p640 : 0x1p80;
    /* Weak scalars alone would make an f32. */
    Node *scale = op_cast(weak_int(1), largest->dtype);
    scale = op_where(op_binary(OP_LESS, largest, weak_float(1 / edge)), weak_float(step), scale);
    return op_where(op_binary(OP_LESS, weak_float(edge), largest), weak_float(1 / step), scale);
}
