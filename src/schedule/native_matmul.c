/* Offers a matrix product to the back end, whose own or vendor's code may beat the template. */
#include "schedule/schedule.h"

static void append_batch_axis(Matmul *matmul, int64_t size, int64_t a_stride, int64_t b_stride) {
    int last = matmul->batch_rank - 1;
    if (last >= 0 && matmul->a.batch_strides[last] == a_stride * size &&
        matmul->b.batch_strides[last] == b_stride * size) {
        matmul->batch[last] *= size;
    } else {
        last = matmul->batch_rank++;
        matmul->batch[last] = size;
    }
    matmul->a.batch_strides[last] = a_stride;
    matmul->b.batch_strides[last] = b_stride;
}

static MatrixLayout matrix_layout(const IndexMap *map, int rank) {
    return (MatrixLayout){.offset = map->offset,
                          .row_stride = map->strides[rank - 2],
                          .column_stride = map->strides[rank - 1]};
}

plait_status draft_native_matmul(const Schedule *schedule, Group *group) {
    Value *anchor = group->anchors[0];
    const Node *node = anchor->node;
    Node *a = node->sources[0];
    Node *b = node->sources[1];
    int rank = node->rank;
    Matmul matmul = {.dtype = node->dtype,
                     .m = a->dims[rank - 2],
                     .n = b->dims[rank - 1],
                     .k = a->dims[rank - 1],
                     .allows_tf32 = schedule->device->options.allow_tf32};
    IndexMap a_map;
    IndexMap b_map;
    if (!schedule_resolve(schedule, &a, &a_map) || !schedule_resolve(schedule, &b, &b_map)) {
        return PLAIT_OK;
    }
    matmul.a = matrix_layout(&a_map, rank);
    matmul.b = matrix_layout(&b_map, rank);
    for (int axis = 0; axis < rank - 2; axis++) {
        if (node->dims[axis] == 1) continue;
        append_batch_axis(&matmul, node->dims[axis], a_map.strides[axis], b_map.strides[axis]);
    }
    if (!device_takes_matmul(schedule->device, &matmul)) return PLAIT_OK;
    group->draft = (Draft){
        .matmul = arena_copy(schedule->arena, &matmul, sizeof matmul),
        .binding_count = 3,
        .input_count = 2,
        .bindings = {value_of(schedule, a), value_of(schedule, b), anchor},
    };
    return group->draft.matmul ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}
