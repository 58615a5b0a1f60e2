/* The kernels that a device has built, found again by a key of any bytes.
 *
 * A kernel that nothing has retained is idle. Past either limit on those, the ones that have been
 * idle longest are dropped, and built again if they are needed. */
#ifndef PLAIT_RUNTIME_KERNEL_CACHE_H
#define PLAIT_RUNTIME_KERNEL_CACHE_H

#include "backend/backend.h"
#include "core/error.h"
#include "kernel/user.h"

typedef struct Device Device;

enum { MOST_IDLE_KERNELS = 4096, MOST_IDLE_KERNEL_BYTES = 128 << 20 };

/* Unless it is retained, it lasts until the next kernel_cache_shed(). */
typedef struct Kernel {
    Executable *executable; /* NULL for the back end's own matrix product or routine. */
    char name[64];
    Bytes source;
    Bytes code;
    uint64_t launches;
    uint64_t timed_launches;
    double timed_seconds;

    bool is_from_disk;
    ErrorId error; /* Why it could not be built. */

    size_t references;
    bool is_timed;     /* The profiler holds one of them. */
    bool is_described; /* So does the user, who has seen its name and source. */
    struct Kernel *next_idle;
    struct Kernel *previous_idle;
    size_t index; /* In KernelCache.in_order. */
    struct Kernel *next_in_bucket;
    uint64_t hash;
    size_t key_size;
    char key[];
} Kernel;

typedef struct {
    Kernel *buckets[4096];
    LIST(Kernel *) in_order; /* One blank kernel stands for all that were dropped. */
    LIST(Kernel *) requested;
    uint64_t from_disk_count;
    Kernel *oldest_idle;
    Kernel *newest_idle;
    size_t idle_count;
    size_t idle_bytes;
} KernelCache;

typedef struct {
    const void *data;
    size_t size;
} KernelKey;

Kernel *kernel_cache_find(const Device *device, KernelKey key);

/* Files a kernel under `key` that has only its `source`, in the kernel language. Whatever happens
 * next, one of the two functions below must follow before the library's lock is given up. */
plait_status kernel_cache_request(Device *device, KernelKey key, const char *source,
                                  Kernel **kernel);
/* Builds all requested kernels, side by side. Those that fail are destroyed. */
plait_status kernel_cache_build(Device *device);
void kernel_cache_cancel(Device *device);

/* Finds or compiles a user's kernel. */
plait_status kernel_cache_user(Device *device, KernelKey key, const UserSource *source,
                               Kernel **kernel);

plait_status kernel_cache_foreign(Device *device, KernelKey key, plait_language language,
                                  const ForeignKernel *foreign, Kernel **kernel);

/* Finds or makes the kernel of a native back end. */
plait_status kernel_cache_native(Device *device, const Fusion *fusion, Kernel **kernel);

/* Finds or makes the entry that counts and times COMMAND_MATMUL, or a kind of COMMAND_ROUTINE. */
plait_status kernel_cache_routine(Device *device, const char *name, Kernel **kernel);

/* For a kernel that is built. */
Kernel *kernel_retain(Device *device, Kernel *kernel);
void kernel_release(Device *device, Kernel *kernel);

/* If the idle kernels pass a limit, waits for the device and drops some. */
plait_status kernel_cache_shed(Device *device);

void kernel_cache_free(Device *device);

#endif
