/* Scans and reductions over runs of equal keys. */
#include "ops/launch.h"
#include "ops/scan.h"
#include "ops/sorting/keys.h"

static Node *scan_runs(Node *is_start, Node *values, int axis, plait_combiner combiner) {
    static const ScalarOp OPS[] = {[PLAIT_COMBINE_SUM] = OP_ADD,
                                   [PLAIT_COMBINE_PROD] = OP_MUL,
                                   [PLAIT_COMBINE_MAX] = OP_MAX,
                                   [PLAIT_COMBINE_MIN] = OP_MIN};
    if ((unsigned)combiner >= COUNT_OF(OPS))
        return REFUSE(PLAIT_ERROR_ARGUMENT, "%d is not a combiner", (int)combiner);
    const ScalarOp op = OPS[combiner];
    plait_shape line = {.rank = values->rank};
    for (int i = 0; i < line.rank; i++) line.dims[i] = i == axis ? values->dims[i] : 1;
    values = op == OP_ADD || op == OP_MUL ? op_accumulator(values) : with_order(values);
    return op_scan_runs(op, values, op_reshape(is_start, line), axis);
}

static Node *scan_by_key(Node *keys, Node *values, int axis, plait_combiner combiner) {
    if (check_key_vector(keys, values, &axis) != PLAIT_OK) return NULL;
    return scan_runs(run_starts(keys, false), values, axis, combiner);
}

static plait_status reduce_by_key(Node *keys, Node *values, int axis, plait_combiner combiner,
                                  Node **results) {
    TRY(check_key_vector(keys, values, &axis));
    Node *is_start = run_starts(keys, false);
    Node *starts = op_true_positions(is_start);
    TRY(status_of(starts));
    results[0] = op_take(keys, starts, 0);
    results[1] = op_take(scan_runs(is_start, values, axis, combiner),
                         op_sub(run_ends(starts, keys->count), weak_int(1)), axis);
    return status_of(results[1]);
}

plait_tensor plait_scan_by_key(plait_tensor keys, plait_tensor values, int axis,
                               plait_combiner combiner) {
    RETURN_TENSOR(scan_by_key(call_tensor(keys), call_tensor(values), axis, combiner));
}

plait_status plait_reduce_by_key(plait_tensor keys, plait_tensor values, int axis,
                                 plait_combiner combiner, plait_tensor *run_keys,
                                 plait_tensor *totals) {
    call_begin(__func__);
    Node *results[2] = {NULL};
    plait_status status =
        reduce_by_key(call_tensor(keys), call_tensor(values), axis, combiner, results);
    return launch_hand_over(status, results, (plait_tensor *[]){run_keys, totals}, 2);
}
