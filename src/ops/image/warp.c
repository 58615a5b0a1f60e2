/* Affine maps of coordinates. */
#include "ops/image/image.h"

static plait_status check_matrix(const Node *matrix, const plait_shape *sizes) {
    const int n = sizes->rank;
    TRY(check_sizes(sizes));
    TRY(check_real(matrix, "a matrix's elements"));
    if (matrix->rank < 2 || matrix->dims[matrix->rank - 2] != n ||
        matrix->dims[matrix->rank - 1] != n + 1) {
        return FAIL(PLAIT_ERROR_SHAPE, "%d spatial axes need a matrix of shape (%d, %d), not %s", n,
                    n, n + 1, node_shape_text(matrix).text);
    }
    return PLAIT_OK;
}

/* Of shape (batch..., 1..., n). */
static Node *column_of(Node *matrix, int column, int n) {
    Node *values = op_part_along(matrix, -1, column, column + 1);
    values = op_matrix_transpose(values);
    for (int i = 1; i < n; i++) values = op_expand_dims(values, -2);
    return values;
}

static Node *affine_grid(Node *matrix, const plait_shape *sizes,
                         const plait_sample_options *given) {
    plait_sample_options options;
    if (!matrix || take_sample_options(given, &options) != PLAIT_OK ||
        check_matrix(matrix, sizes) != PLAIT_OK)
        return NULL;
    const int n = sizes->rank;
    const plait_dtype dtype = working_dtype(matrix);
    Device *device = node_device(matrix);
    matrix = op_cast(matrix, dtype);
    Node *grid = column_of(matrix, n, n);
    for (int i = 0; i < n; i++) {
        Node *p = op_cast(op_positions_along(device, n + 1, i, sizes->dims[i]), dtype);
        if (options.normalized) p = op_div(op_add(p, weak_float(0.5)), weak_int(sizes->dims[i]));
        grid = op_add(grid, op_mul(column_of(matrix, i, n), p));
    }
    return grid;
}

static Node *warp_affine(Node *image, Node *matrix, const plait_shape *sizes,
                         const plait_sample_options *options) {
    if (!matrix || check_image(image, sizes->rank) != PLAIT_OK ||
        check_matrix(matrix, sizes) != PLAIT_OK)
        return NULL;
    const int batch_rank = first_spatial_axis(image, sizes->rank);
    if (matrix->rank != 2 && matrix->rank != batch_rank + 2) {
        return REFUSE(PLAIT_ERROR_SHAPE, "matrices of shape %s do not match the batch of shape %s",
                      node_shape_text(matrix).text, node_shape_text(image).text);
    }
    if (image->dtype == PLAIT_F64) matrix = op_cast(matrix, PLAIT_F64);
    while (matrix && matrix->rank < batch_rank + 2) matrix = op_expand_dims(matrix, 0);
    return as_pixels_of(op_sample(image, affine_grid(matrix, sizes, options), options), image);
}

plait_tensor plait_affine_grid(plait_tensor matrix, plait_shape sizes,
                               const plait_sample_options *options) {
    RETURN_TENSOR(affine_grid(call_tensor(matrix), &sizes, options));
}

plait_tensor plait_warp_affine(plait_tensor image, plait_tensor matrix, plait_shape sizes,
                               const plait_sample_options *options) {
    RETURN_TENSOR(warp_affine(call_tensor(image), call_tensor(matrix), &sizes, options));
}
