#include "ops/linalg/routines.h"

#include "ops/launch.h"
#include "schedule/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>

plait_status check_matrix_size(int64_t rows, int64_t columns) {
    if ((double)rows * (double)columns <= INT32_MAX) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "a matrix of %" PRId64 " x %" PRId64
                " is past the limit of 2^31 - 1 elements for a factorisation",
                rows, columns);
}

static bool can_do(Device *device, MatrixTask task, const Node *x) {
    return device_takes_routine(device, &(Routine){ROUTINE_MATRIX, .matrix = routine_for(task, x)});
}

static Node *refuse_without_lapack(void) {
    const char *chosen = getenv("PLAIT_LAPACK_LIBRARY");
    if (chosen && chosen[0]) {
        return REFUSE(PLAIT_ERROR_UNSUPPORTED,
                      "PLAIT_LAPACK_LIBRARY names %s, which does not load or is not a LAPACK with "
                      "32-bit integers",
                      chosen);
    }
    return REFUSE(
        PLAIT_ERROR_UNSUPPORTED,
        "there is no LAPACK library: install OpenBLAS (libopenblas0 on Debian and Ubuntu, "
        "openblas on conda-forge), or name a library's file in PLAIT_LAPACK_LIBRARY");
}

static Node *to_host(Node *x, MatrixTask task) {
    Device *host = open_host();
    if (!host) return NULL;
    Node *moved = can_do(host, task, x) ? op_to_device(x, host) : refuse_without_lapack();
    device_release(host);
    return moved;
}

Node *to_solver(Node *x, MatrixTask task) {
    x = op_to_float(require_matrix(x));
    if (!x) return NULL;
    if (plait_dtype_size(x->dtype) < sizeof(float)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "%s matrices cannot be factorised: convert them to f32",
                      plait_dtype_name(x->dtype));
    }
    if (x->count == 0) return x;
    if (check_matrix_size(rows_of(x), columns_of(x)) != PLAIT_OK) return NULL;
    if (x->is_symbolic) {
        return REFUSE(PLAIT_ERROR_TRACE, "a factorisation waits for its result, so it cannot be "
                                         "part of a function that plait_compile traces");
    }
    return can_do(node_device(x), task, x) ? x : to_host(x, task);
}

plait_status system_to_solver(Node **a, Node **b, MatrixTask task) {
    Node *pair[] = {require_matrix(*a), *b};
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!pair[0] || !pair[1]) return status_of(NULL);
    TRY(common_device(pair, 2, &device));
    Node *sides = (*b)->rank == 1 ? as_column(*b) : *b;
    TRY(status_of(sides));
    bool fits = sides->rank >= 2 && rows_of(sides) == rows_of(*a);
    plait_shape batch = batch_shape(*a);
    plait_shape other = fits ? batch_shape(sides) : batch;
    if (!fits || !shape_broadcast(&batch, &other)) {
        return FAIL(PLAIT_ERROR_SHAPE, "right sides of shape %s do not fit matrices of shape %s",
                    node_shape_text(*b).text, node_shape_text(*a).text);
    }
    if (sides->count > 0) TRY(check_matrix_size(rows_of(sides), columns_of(sides)));
    TRY(common_dtype(pair, 2, &dtype));
    *a = to_solver(op_cast(*a, dtype), task);
    *b = *a ? op_to_device(op_cast(sides, (*a)->dtype), node_device(*a)) : NULL;
    return status_of(*b);
}

Node *from_solver(Node *result, const Node *operand) {
    return result ? op_to_device(result, node_device(operand)) : NULL;
}

plait_status hand_over_from_solver(plait_status status, const Node *operand, Node **results,
                                   plait_tensor *const *handles, size_t count) {
    for (size_t i = 0; i < count && status == PLAIT_OK; i++) {
        if (!handles[i]) continue;
        results[i] = from_solver(results[i], operand);
        status = status_of(results[i]);
    }
    return launch_hand_over(status, results, handles, count);
}

MatrixRoutine routine_for(MatrixTask task, const Node *a) {
    if (a->count == 0) return (MatrixRoutine){task, a->dtype, .count = 0};
    return (MatrixRoutine){task, a->dtype, a->count / (rows_of(a) * columns_of(a)),
                           .rows = (int)rows_of(a), .columns = (int)columns_of(a)};
}

Node *new_outcomes(const Node *a) {
    return op_full(node_device(a), PLAIT_I32, batch_shape(a), weak_int(0));
}

plait_status run_on_matrices(MatrixRoutine routine, int64_t extent, Node **bindings, size_t count,
                             size_t first_result) {
    for (size_t i = 0; i < count; i++) {
        bindings[i] = op_stop_gradient(bindings[i]);
        TRY(status_of(bindings[i]));
    }
    if (routine.count == 0) return PLAIT_OK;
    TRY(check_matrix_size(routine.rows, extent));
    routine.extent = (int)extent;
    Node *results[MAX_MATRIX_BINDINGS];
    const size_t result_count = count - first_result;
    TRY(launch_routine(&(Routine){ROUTINE_MATRIX, .matrix = routine}, bindings, count, results,
                       result_count));
    for (size_t i = 0; i < result_count; i++) bindings[first_result + i] = results[i];
    return evaluate_all(results, result_count);
}

plait_status find_first(Node *flags, int64_t *position) {
    TRY(status_of(flags));
    *position = -1;
    if (flags->count == 0) return PLAIT_OK;
    Node *positions = op_where(flags, op_positions(node_device(flags), node_shape(flags)),
                               weak_int(flags->count));
    int64_t first = 0;
    TRY(op_read_integer(op_reduce(OP_MIN, positions, (1U << flags->rank) - 1), &first));
    if (first < flags->count) *position = first;
    return PLAIT_OK;
}

plait_status refuse_matrices(Node *is_bad, const char *complaint) {
    int64_t position = -1;
    TRY(find_first(is_bad, &position));
    if (position < 0) return PLAIT_OK;
    if (is_bad->count == 1) return FAIL(PLAIT_ERROR_MATRIX, "the matrix %s", complaint);
    return FAIL(PLAIT_ERROR_MATRIX, "matrix %" PRId64 " of the batch %s", position, complaint);
}
