/* The functions of <plait/split.h> on devices. */
#include "ops/ops.h"
#include "runtime/group.h"
#include "schedule/evaluate.h"

static Device *open_group(const plait_device *handles, size_t count) {
    Device *members[PLAIT_MAX_MEMBERS] = {NULL};
    Device *group = NULL;
    bool are_valid = count == 0 || REQUIRE(handles) == PLAIT_OK;
    for (size_t i = 0; are_valid && i < count && i < PLAIT_MAX_MEMBERS; i++) {
        members[i] = call_device(handles[i]);
        are_valid = members[i] != NULL;
    }
    return are_valid && group_open(members, count, &group) == PLAIT_OK ? group : NULL;
}

plait_device plait_device_group(const plait_device *members, size_t count) {
    call_begin(__func__);
    return call_return_device(open_group(members, count));
}

size_t plait_group_size(plait_device group) {
    call_begin(__func__);
    const Device *device = call_device(group);
    const size_t count = device ? device->member_count : 0;
    call_end(PLAIT_OK);
    return count;
}

plait_device plait_group_member(plait_device group, size_t index) {
    call_begin(__func__);
    const Device *device = call_group(group);
    if (!device || index < device->member_count)
        return call_return_device(device ? device_retain(device->members[index]) : NULL);
    (void)FAIL(PLAIT_ERROR_ARGUMENT, "there is no member %zu: the group has %zu", index,
               device->member_count);
    return call_return_device(NULL);
}

/* The best of several rounds of passes that each read and write an array, after one that builds
 * the kernel. */
static plait_status time_passes(Node *x) {
    enum { ROUNDS = 3, PASSES = 4 };
    Device *device = node_device(x);
    TRY(evaluate_all((Node *[]){x}, 1));
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t start = system_nanoseconds();
        for (int pass = 0; pass < PASSES; pass++) {
            Node *y = op_add(x, weak_int(1));
            TRY(y ? evaluate_all((Node *[]){y}, 1) : status_of(y));
            node_release_temporaries();
        }
        TRY(device_wait(device));
        const uint64_t elapsed = system_nanoseconds() - start + 1;
        if (round > 0 && elapsed < least) least = elapsed;
    }
    device->bytes_per_second = 2e9 * PASSES * (double)node_bytes(x) / (double)least;
    return PLAIT_OK;
}

static plait_status time_memory(Device *device) {
    enum { LARGEST_BYTES = 64 << 20 };
    const uint64_t room = device->pool.limit ? device->pool.limit : device->target.max_buffer_bytes;
    const int64_t count = min_i64(LARGEST_BYTES, (int64_t)(room / 4)) / (int64_t)sizeof(float);
    Node *x = node_retain(op_cast(op_positions(device, PLAIT_SHAPE(max_i64(count, 1))), PLAIT_F32));
    TRY(status_of(x));
    const plait_status status = time_passes(x);
    node_release(x);
    return status;
}

static plait_status measure_bandwidths(const Device *group, double *bytes_per_second) {
    TRY(status_of(group));
    TRY(REQUIRE(bytes_per_second));
    for (size_t i = 0; i < group->member_count; i++) {
        if (group->members[i]->bytes_per_second == 0) TRY(time_memory(group->members[i]));
        bytes_per_second[i] = group->members[i]->bytes_per_second;
    }
    return PLAIT_OK;
}

plait_status plait_group_bandwidths(plait_device group, double *bytes_per_second) {
    RETURN_STATUS(measure_bandwidths(call_group(group), bytes_per_second));
}
