/* Products with a matrix in compressed rows. There are two: that with a dense matrix, and a product
 * of two dense ones at its entries alone. The gradients of each are made of these two again. */
#include "ops/arrange.h"
#include "ops/launch.h"
#include "ops/maths.h"
#include "ops/rule.h"
#include "ops/sorting.h"
#include "ops/split/placing.h"

#include <inttypes.h>

enum { GROUP_SIZE = 128, SHORTEST_PIECE = 256, LONGEST_PIECE = 8192 };

/* Two vectors of i32, all in range. */
typedef struct {
    Node *starts;
    Node *columns;
} Pattern;

static Node *product(Pattern pattern, Node *values, Node *dense);
static Node *sampled_product(Pattern pattern, Node *left, Node *right);

/* Long enough that the pieces' sums take no more room than the values, and that a row has no more
 * pieces than a piece has entries. */
static int64_t piece_length(int64_t entry_count, int64_t width) {
    int64_t length = SHORTEST_PIECE;
    while (length < LONGEST_PIECE && (length < width || length * length < entry_count)) length *= 2;
    return length;
}

static Node *run_pass(Pattern pattern, Node *structure, Node *values, Node *dense,
                      bool sums_pieces) {
    if (!values) return NULL;
    const int64_t row_count = pattern.starts->count - 1;
    const int64_t entry_count = pattern.columns->count;
    const int64_t width = dense->dims[1];
    const int64_t piece = piece_length(entry_count, width);
    Node *sums = op_blank(node_device(dense), dense->dtype,
                          PLAIT_SHAPE(sums_pieces ? entry_count / piece : row_count, width));
    if (!sums || !structure || sums->count == 0) return structure ? sums : NULL;
    const int64_t largest =
        max_i64(max_i64(structure->count, values->count), max_i64(dense->count, sums->count));
    const plait_constant constants[] = {{"T", plait_dtype_name(dense->dtype)},
                                        {"Index", largest > INT32_MAX / 2 ? "u64" : "u32"},
                                        {"SUMS_PIECES", sums_pieces ? "true" : "false"}};
    const LibraryKernel kernel = {
        .file = "csr_product.pk", .constants = constants, .constant_count = COUNT_OF(constants)};
    Node *arguments[] = {structure,
                         values,
                         dense,
                         sums,
                         weak_int(row_count),
                         weak_int(entry_count),
                         weak_int(width),
                         weak_int(piece),
                         weak_int(sums->count)};
    return launch_library(&kernel, ceil_div(sums->count, GROUP_SIZE), arguments, &sums) == PLAIT_OK
               ? sums
               : NULL;
}

/* The inputs are joined in pairs, since a kernel can count on only four buffers. */
static Node *product_by_kernels(Pattern pattern, Node *values, Node *dense) {
    Node *structure = op_concat((Node *[]){pattern.starts, pattern.columns}, 2, 0);
    Node *pieces = op_flatten(run_pass(pattern, structure, values, dense, true));
    if (!pieces) return NULL;
    if (pieces->count > 0) values = op_concat((Node *[]){values, pieces}, 2, 0);
    return run_pass(pattern, structure, values, dense, false);
}

static Node *constant_product(Pattern pattern, Node *values, Node *dense) {
    if (!pattern.starts) return NULL;
    Device *device = node_device(dense);
    const SparseProduct sizes = {dense->dtype, pattern.starts->count - 1, values->count,
                                 dense->dims[1]};
    const Routine routine = {.kind = ROUTINE_SPARSE, .sparse = sizes};
    if (!dtype_is_float(dense->dtype) || !device_takes_routine(device, &routine))
        return product_by_kernels(pattern, values, dense);
    Node *result = op_blank(device, dense->dtype, PLAIT_SHAPE(sizes.rows, sizes.width));
    Node *bindings[] = {pattern.starts, pattern.columns, values, dense, result};
    return launch_routine(&routine, bindings, COUNT_OF(bindings), &result, 1) == PLAIT_OK ? result
                                                                                          : NULL;
}

/* A run of the entries is a matrix with the same rows, most of them empty. */
static Node *product_of_part(const void *context, Node *const *operands, Stretch stretch) {
    Node *starts = operands[0];
    if (stretch.axis == 0) {
        starts = op_binary(OP_MAX, op_sub(starts, weak_int(stretch.start)), weak_int(0));
        starts = op_binary(OP_MIN, starts, weak_int(stretch.stop - stretch.start));
    }
    (void)context;
    return constant_product((Pattern){starts, operands[2]}, operands[1], operands[3]);
}

/* On a group the entries are shared out, or else the columns of the dense matrix. */
static Node *product_by_parts(Pattern pattern, Node *values, Node *dense) {
    static const PartWork BY_ENTRIES = {product_of_part, NULL,           4,
                                        .shared = 0x9,   .free_axes = 1, .is_summed = true};
    static const PartWork BY_COLUMNS = {product_of_part, NULL, 4, .shared = 0x7, .free_axes = 2};
    if (!partitioned(values) || !partitioned(dense)) return NULL;
    return op_by_parts(!split_of(values) && is_split_along(dense, 1) ? &BY_COLUMNS : &BY_ENTRIES,
                       (Node *[]){pattern.starts, values, pattern.columns, dense});
}

/* The row of each entry, or the nearest row; and whether it is in that row. */
static Node *rows_of_entries(Pattern pattern, Node **is_in_row) {
    Node *entries = op_split_as(
        op_positions(node_device(pattern.starts), node_shape(pattern.columns)), pattern.columns);
    Node *rows =
        op_sub(op_cast(op_searchsorted(pattern.starts, entries, true), PLAIT_I32), weak_int(1));
    Node *nearest = op_binary(OP_MIN, op_binary(OP_MAX, rows, weak_int(0)),
                              weak_int(pattern.starts->count - 2));
    *is_in_row = op_binary(OP_EQUAL, rows, nearest);
    return nearest;
}

/* The transpose, which has `row_count` rows, times `dense`. */
static Node *transposed_product(Pattern pattern, int64_t row_count, Node *values, Node *dense) {
    Node *is_in_row = NULL;
    Node *rows = rows_of_entries(pattern, &is_in_row);
    /* Sorting split entries would bring them all to every member. */
    if (split_of(pattern.columns)) {
        Node *terms = op_mul(op_widen(op_take(dense, rows, 0)), op_expand_dims(values, 1));
        terms = op_where(op_expand_dims(is_in_row, 1), terms, weak_int(0));
        if (!terms) return NULL;
        Node *zeros = op_full(node_device(dense), terms->dtype,
                              PLAIT_SHAPE(row_count, dense->dims[1]), weak_int(0));
        return op_cast(op_scatter(OP_ADD, zeros, terms, spread_list(pattern.columns, dense, 0), 0),
                       dense->dtype);
    }
    Node *keys = op_where(is_in_row, pattern.columns, weak_int(row_count));
    Node *order = op_argsort(keys, 0, false);
    Node *starts =
        op_searchsorted(op_take(keys, order, 0),
                        op_positions(node_device(dense), PLAIT_SHAPE(row_count + 1)), false);
    return product((Pattern){op_cast(starts, PLAIT_I32), op_take(rows, order, 0)},
                   op_take(values, order, 0), dense);
}

/* Both rules are given the pattern, the two operands, the result and its cotangent. */
enum { AT_STARTS, AT_COLUMNS, AT_FIRST, AT_SECOND, AT_RESULT, AT_COTANGENT };

static Node *through_product(Node *const *given, size_t input) {
    const Pattern pattern = {given[AT_STARTS], given[AT_COLUMNS]};
    return input == AT_FIRST ? sampled_product(pattern, given[AT_COTANGENT], given[AT_SECOND])
                             : transposed_product(pattern, given[AT_SECOND]->dims[0],
                                                  given[AT_FIRST], given[AT_COTANGENT]);
}

static Node *through_sampled_product(Node *const *given, size_t input) {
    const Pattern pattern = {given[AT_STARTS], given[AT_COLUMNS]};
    return input == AT_FIRST ? product(pattern, given[AT_COTANGENT], given[AT_SECOND])
                             : transposed_product(pattern, given[AT_SECOND]->dims[0],
                                                  given[AT_COTANGENT], given[AT_FIRST]);
}

static Node *product(Pattern pattern, Node *values, Node *dense) {
    static const NodeRule rule = {through_product, AT_RESULT};
    if (!pattern.starts || !pattern.columns) return NULL;
    return with_node_rule(
        &rule, (Node *[]){pattern.starts, pattern.columns, values, dense},
        product_by_parts(pattern, op_stop_gradient(values), op_stop_gradient(dense)));
}

/* For each entry, the dot product of its row of `left` and its column's row of `right`. The rows
 * are gathered inside the reduction. */
static Node *sampled_product(Pattern pattern, Node *left, Node *right) {
    static const NodeRule rule = {through_sampled_product, AT_RESULT};
    Node *is_in_row = NULL;
    Node *terms = op_mul(op_take(op_stop_gradient(left), rows_of_entries(pattern, &is_in_row), 0),
                         op_take(op_stop_gradient(right), pattern.columns, 0));
    return with_node_rule(
        &rule, (Node *[]){pattern.starts, pattern.columns, left, right},
        op_where(is_in_row, op_flatten(op_reduce(OP_ADD, terms, 2)), weak_int(0)));
}

static Node *part_product(Pattern pattern, Node *values, Part first, Node *dense, Part second) {
    return product(pattern, op_part(values, first), op_part(dense, second));
}

static Node *any_product(Pattern pattern, Node *values, Node *dense) {
    if (!values || !dense) return NULL;
    if (!dtype_is_complex(dense->dtype)) return product(pattern, values, dense);
    return op_complex(op_sub(part_product(pattern, values, PART_REAL, dense, PART_REAL),
                             part_product(pattern, values, PART_IMAGINARY, dense, PART_IMAGINARY)),
                      op_add(part_product(pattern, values, PART_REAL, dense, PART_IMAGINARY),
                             part_product(pattern, values, PART_IMAGINARY, dense, PART_REAL)));
}

/* `indices` as i32. One that is marked, or not below `limit`, becomes 0 and raises the fault. */
static Node *checked(Node *indices, Node *is_bad, int64_t limit) {
    if (!indices) return NULL;
    is_bad = op_binary(OP_OR, is_bad, op_binary(OP_LESS, indices, weak_int(0)));
    return op_take(op_positions(node_device(indices), PLAIT_SHAPE(limit)),
                   op_where(is_bad, weak_int(limit), indices), 0);
}

static Pattern check_pattern(Node *starts, Node *columns, Node *dense) {
    int axis = 0;
    starts = prepare_indices(dense, starts, &axis);
    columns = starts ? prepare_indices(dense, columns, &axis) : NULL;
    Node *next = op_pad(op_slice_axis(starts, 0, (plait_range){1, PLAIT_OPEN, 1}),
                        (int64_t[]){0, 1}, PLAIT_PAD_CONSTANT, weak_int(INT32_MAX));
    if (!columns) return (Pattern){0};
    return (Pattern){checked(starts, op_binary(OP_LESS, next, starts), columns->count + 1),
                     checked(columns, op_cast(weak_int(0), PLAIT_BOOL), dense->dims[0])};
}

static plait_status check_shapes(const Node *starts, const Node *columns, const Node *values,
                                 const Node *dense) {
    if (starts->rank != 1 || starts->count == 0 || columns->rank != 1 || values->rank != 1 ||
        columns->count != values->count) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "row starts of shape %s, columns of shape %s and values of shape %s are not a "
                    "matrix in compressed rows",
                    node_shape_text(starts).text, node_shape_text(columns).text,
                    node_shape_text(values).text);
    }
    if (dense->rank != 1 && dense->rank != 2)
        return FAIL(PLAIT_ERROR_SHAPE, "shape %s is not a vector or a matrix",
                    node_shape_text(dense).text);
    if (max_i64(max_i64(starts->count, columns->count), dense->dims[0]) < INT32_MAX)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is 2^31 - 3 rows, columns or entries");
}

static Node *csr_matmul(Node *starts, Node *columns, Node *values, Node *dense) {
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    Node *const operands[] = {values, dense};
    if (!starts || !columns || !values || !dense ||
        check_shapes(starts, columns, values, dense) != PLAIT_OK ||
        common_device(operands, 2, &device) != PLAIT_OK ||
        common_dtype(operands, 2, &dtype) != PLAIT_OK)
        return NULL;
    if (dtype == PLAIT_BOOL) return refuse_dtype(dtype);
    const Pattern pattern = check_pattern(starts, columns, dense);
    if (!pattern.starts || !pattern.columns) return NULL;
    const plait_shape shape = shape_with_size(node_shape(dense), 0, starts->count - 1);
    if (dense->dims[0] > 0 && (dense->count == 0 || starts->count == 1))
        return op_full(device, dtype, shape, weak_int(0));
    if (values->count == 0) {
        /* The starts are all 0, and using them keeps their check. */
        return op_full(device, dtype, shape, op_reduce(OP_MAX, pattern.starts, 1));
    }
    const plait_dtype wide = dtype_computed(dtype);
    Node *matrix = op_reshape(dense, PLAIT_SHAPE(dense->dims[0], dense->count / dense->dims[0]));
    Node *result = any_product(pattern, op_cast(op_cast(values, dtype), wide),
                               op_cast(op_cast(matrix, dtype), wide));
    return op_reshape(op_cast(result, dtype), shape);
}

plait_tensor plait_csr_matmul(plait_tensor row_starts, plait_tensor columns, plait_tensor values,
                              plait_tensor dense) {
    RETURN_TENSOR(csr_matmul(call_tensor(row_starts), call_tensor(columns), call_tensor(values),
                             call_tensor(dense)));
}
