#include "runtime/profiler.h"

#include "runtime/device.h"

enum { MAX_EVENTS = 1 << 20 };

/* The device's clock has no known origin, so the first pending launch is taken to have started as
 * it was submitted, or as the one before it ended. */
static plait_status keep_events(Profiler *profiler, const double *seconds, size_t count) {
    uint64_t origin = profiler->first_pending_at;
    for (size_t i = 0; i < count && profiler->events.count < MAX_EVENTS; i++) {
        size_t kept_count = profiler->events.count;
        int64_t earliest = kept_count ? (int64_t)profiler->events.items[kept_count - 1].end : 0;
        int64_t start =
            max_i64(earliest, (int64_t)origin + (int64_t)((seconds[2 * i] - seconds[0]) * 1e9));
        int64_t duration = max_i64(0, (int64_t)((seconds[2 * i + 1] - seconds[2 * i]) * 1e9));
        if (i == 0) origin = (uint64_t)start;
        TimedLaunch event = {profiler->pending[i], (uint64_t)start, (uint64_t)(start + duration)};
        if (!LIST_PUSH(profiler->events, event)) return PLAIT_ERROR_MEMORY;
    }
    return PLAIT_OK;
}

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
    return keep_events(profiler, seconds, count);
}

plait_status profiler_switch(Device *device, bool is_on) {
    TRY(profiler_collect(device));
    device->profiler.is_on = is_on;
    if (is_on) device->profiler.events.count = 0;
    for (size_t i = 0; is_on && i < device->kernels.in_order.count; i++) {
        Kernel *kernel = device->kernels.in_order.items[i];
        if (kernel->is_timed) kernel_release(device, kernel);
        kernel->is_timed = false;
        kernel->timed_launches = 0;
        kernel->timed_seconds = 0;
    }
    return PLAIT_OK;
}

plait_status profiler_submit(Device *device, Kernel *kernel, const Command *command) {
    Profiler *profiler = &device->profiler;
    if (profiler->pending_count == COUNT_OF(profiler->pending)) TRY(profiler_collect(device));
    if (profiler->pending_count == 0) profiler->first_pending_at = system_nanoseconds();
    TRY(DRIVER_CALL(device, timestamp, 2 * profiler->pending_count));
    TRY(DRIVER_CALL(device, submit, command));
    TRY(DRIVER_CALL(device, timestamp, 2 * profiler->pending_count + 1));
    if (!kernel->is_timed) kernel_retain(device, kernel)->is_timed = true;
    profiler->pending[profiler->pending_count++] = kernel;
    return PLAIT_OK;
}
