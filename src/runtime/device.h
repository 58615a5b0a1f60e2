/* An open device.
 *
 * The caller of anything in the runtime holds the library's one lock, so the runtime's state needs
 * no other. The exceptions are the two calls that block, device_wait() and device_download(): they
 * may run without it, and so every driver call takes the device's own mutex. */
#ifndef PLAIT_RUNTIME_DEVICE_H
#define PLAIT_RUNTIME_DEVICE_H

#include "core/system.h"
#include "runtime/catalog.h"
#include "runtime/faults.h"
#include "runtime/kernel_cache.h"
#include "runtime/pool.h"
#include "runtime/profiler.h"
#include "runtime/table_cache.h"

#include <plait/split.h>

/* Where the scheduler keeps one plan for reuse. */
typedef struct {
    struct Plan *plan;
    void (*destroy)(struct Plan *plan);
    uint64_t last_missed; /* The hash of the latest graph that did not find its plan here. */
} PlanShelf;

struct Device {
    size_t references;
    Device *next_open;
    DeviceChoice choice;
    DeviceFacts own_facts; /* What `choice` points to, for a device on a user's queue. */
    plait_device_options options;
    Target target;
    char selector[32];

    size_t member_count; /* 0 unless it is a group: see group.h. */
    Device *members[PLAIT_MAX_MEMBERS];
    double bytes_per_second; /* Of its memory, or 0 until that has been timed. */

    const Backend *backend;
    Driver *driver;
    Mutex driver_lock;
    unsigned fork_count;

    Pool pool;
    TableCache tables;
    KernelCache kernels;
    PlanShelf plans[128];
    Faults faults;
    Profiler profiler;
    uint64_t barrier_count; /* Commands between two barriers share this number. */
    bool awaits_download;   /* One follows at once, which will start what is queued. */
    uint64_t kernel_launches;
    uint64_t replays;
    uint64_t bytes_received;
    struct Texture *spare_textures;
    uint64_t texture_fills;
};

/* The device with one more reference, shared with earlier callers who gave the same options. */
plait_status device_open(DeviceChoice choice, const plait_device_options *options, Device **device);
/* A new device on a user's queue. */
plait_status device_adopt(const Backend *backend, const plait_native_queue *queue,
                          const plait_device_options *options, Device **device);
/* Adds a new device to the open ones, with one reference. */
Device *device_enlist(Device *fresh);
Device *device_first_open(void);
Device *device_retain(Device *device);
void device_release(Device *device);

static inline bool device_is_group(const Device *device) {
    return device->member_count > 0;
}

/* Whether kernels are the back end's own loops, rather than compiled from the kernel language. */
static inline bool device_is_native(const Device *device) {
    return device->backend->load_native != NULL;
}

/* Takes the driver's mutex. Fails, without it, for a group, and in a forked child that cannot use
 * the driver. */
plait_status device_enter(Device *device);
/* Gives the mutex back, and passes on `status`. */
plait_status device_leave(Device *device, plait_status status);

/* Calls a back-end function that returns a status. */
#define DRIVER_CALL(device, function, ...)                                                         \
    (device_enter(device) != PLAIT_OK                                                              \
         ? PLAIT_ERROR_DEVICE                                                                      \
         : device_leave((device), (device)->backend->function((device)->driver, __VA_ARGS__)))

/* Calls a back-end function that gives an object back. */
#define DRIVER_RETURN(device, function, object)                                                    \
    do {                                                                                           \
        if (device_enter(device) != PLAIT_OK) break;                                               \
        (device)->backend->function((device)->driver, (object));                                   \
        device_leave((device), PLAIT_OK);                                                          \
    } while (0)

plait_status device_upload(Device *device, const Buffer *buffer, const void *data, size_t size);
plait_status device_download(Device *device, const Buffer *buffer, uint64_t offset, void *data,
                             size_t size);
plait_status device_flush(Device *device);
plait_status device_wait(Device *device);

/* Waits if the driver is a software one. Its threads compile and run in this process, and crash if
 * exit() tears its compiler down under them. An exit handler cannot wait instead: what drivers and
 * layers build on first use is gone by the time it runs. So no call may leave one working, even one
 * that has failed `so_far`. That failure is the one returned. A group's later stages run after the
 * call has returned, and ops/split/courier.c stops those. */
plait_status device_finish_software(Device *device, plait_status so_far);

bool device_takes_matmul(Device *device, const Matmul *matmul);
bool device_takes_routine(Device *device, const Routine *routine);

/* Fails unless the back end has an Interop. */
plait_status device_check_interop(const Device *device);

/* Fails, naming the feature, if the device lacks it. */
plait_status device_check_feature(const Device *device, plait_feature feature);

/* Fails, naming the feature, if the device cannot hold `dtype`. */
plait_status device_check_dtype(const Device *device, plait_dtype dtype);

#endif
