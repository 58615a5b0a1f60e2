#include "runtime/profiler.h"

#include "runtime/device.h"

plait_status profiler_collect(Device *device) {
    Profiler *profiler = &device->profiler;
    size_t count = profiler->pending_count;
    if (count == 0) return PLAIT_OK;
    profiler->pending_count = 0;
    double seconds[TIMESTAMP_SLOTS];
    TRY(DRIVER_CALL(device, read_timestamps, (uint32_t)(2 * count), seconds));
    for (size_t i = 0; i < count; i++) {
        profiler->pending[i]->timed_launches++;
        profiler->pending[i]->timed_seconds += seconds[2 * i + 1] - seconds[2 * i];
    }
    return PLAIT_OK;
}

plait_status profiler_switch(Device *device, bool is_on) {
    TRY(profiler_collect(device));
    device->profiler.is_on = is_on;
    for (size_t i = 0; is_on && i < device->kernels.in_order.count; i++) {
        device->kernels.in_order.items[i]->timed_launches = 0;
        device->kernels.in_order.items[i]->timed_seconds = 0;
    }
    return PLAIT_OK;
}

plait_status profiler_submit(Device *device, Kernel *kernel, const Command *command) {
    Profiler *profiler = &device->profiler;
    if (profiler->pending_count == COUNT_OF(profiler->pending)) TRY(profiler_collect(device));
    TRY(DRIVER_CALL(device, timestamp, 2 * profiler->pending_count));
    TRY(DRIVER_CALL(device, submit, command));
    TRY(DRIVER_CALL(device, timestamp, 2 * profiler->pending_count + 1));
    profiler->pending[profiler->pending_count++] = kernel;
    return PLAIT_OK;
}
