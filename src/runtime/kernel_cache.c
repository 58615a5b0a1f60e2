#include "runtime/kernel_cache.h"

#include "core/hash.h"
#include "kernel/compile.h"
#include "runtime/device.h"
#include "runtime/disk_cache.h"

#include <inttypes.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static size_t bucket_of(const KernelCache *cache, uint64_t hash) {
    return hash % COUNT_OF(cache->buckets);
}

Kernel *kernel_cache_find(const Device *device, KernelKey key) {
    uint64_t hash = hash_bytes(0, key.data, key.size);
    Kernel *kernel = device->kernels.buckets[bucket_of(&device->kernels, hash)];
    for (; kernel; kernel = kernel->next_in_bucket) {
        if (kernel->hash == hash && kernel->key_size == key.size &&
            memcmp(kernel->key, key.data, key.size) == 0) {
            break;
        }
    }
    return kernel;
}

static plait_status create_kernel(KernelKey key, Kernel **kernel) {
    *kernel = calloc(1, sizeof **kernel + key.size);
    if (!*kernel) return FAIL_HOST_MEMORY();
    (*kernel)->hash = hash_bytes(0, key.data, key.size);
    (*kernel)->key_size = key.size;
    memcpy((*kernel)->key, key.data, key.size);
    return PLAIT_OK;
}

static void destroy_kernel(Device *device, Kernel *kernel) {
    if (kernel->executable) DRIVER_RETURN(device, unload, kernel->executable);
    bytes_free(&kernel->source);
    bytes_free(&kernel->code);
    free(kernel);
}

static void link_kernel(KernelCache *cache, Kernel *kernel) {
    Kernel **bucket = &cache->buckets[bucket_of(cache, kernel->hash)];
    kernel->next_in_bucket = *bucket;
    *bucket = kernel;
}

static void unlink_kernel(KernelCache *cache, const Kernel *kernel) {
    Kernel **link = &cache->buckets[bucket_of(cache, kernel->hash)];
    while (*link != kernel) link = &(*link)->next_in_bucket;
    *link = kernel->next_in_bucket;
}

static size_t kernel_bytes(const Kernel *kernel) {
    return sizeof *kernel + kernel->key_size + kernel->source.capacity + kernel->code.capacity;
}

static void begin_idling(KernelCache *cache, Kernel *kernel) {
    kernel->next_idle = NULL;
    kernel->previous_idle = cache->newest_idle;
    *(cache->newest_idle ? &cache->newest_idle->next_idle : &cache->oldest_idle) = kernel;
    cache->newest_idle = kernel;
    cache->idle_count++;
    cache->idle_bytes += kernel_bytes(kernel);
}

static void end_idling(KernelCache *cache, const Kernel *kernel) {
    Kernel *previous = kernel->previous_idle;
    Kernel *next = kernel->next_idle;
    *(previous ? &previous->next_idle : &cache->oldest_idle) = next;
    *(next ? &next->previous_idle : &cache->newest_idle) = previous;
    cache->idle_count--;
    cache->idle_bytes -= kernel_bytes(kernel);
}

/* Its one reference keeps it from ever being idle. */
static Kernel dropped = {.name = "dropped", .source = {.data = ""}, .references = 1};

Kernel *kernel_retain(Device *device, Kernel *kernel) {
    if (kernel->references++ == 0) end_idling(&device->kernels, kernel);
    return kernel;
}

void kernel_release(Device *device, Kernel *kernel) {
    if (--kernel->references == 0) begin_idling(&device->kernels, kernel);
}

static bool idle_kernels_pass(const KernelCache *cache, size_t eighths) {
    return cache->idle_count > MOST_IDLE_KERNELS / 8 * eighths ||
           cache->idle_bytes > MOST_IDLE_KERNEL_BYTES / 8 * eighths;
}

/* It drops an eighth at once, so that it seldom waits. */
plait_status kernel_cache_shed(Device *device) {
    KernelCache *cache = &device->kernels;
    if (!idle_kernels_pass(cache, 8)) return PLAIT_OK;
    /* An outstanding index check points to its kernel's name. */
    TRY(faults_settle(device));
    TRY(device_wait(device));
    while (idle_kernels_pass(cache, 7)) {
        Kernel *kernel = cache->oldest_idle;
        end_idling(cache, kernel);
        unlink_kernel(cache, kernel);
        cache->in_order.items[kernel->index] = &dropped;
        destroy_kernel(device, kernel);
    }
    return PLAIT_OK;
}

/* Files a kernel whose building ended with `status`, or destroys it. */
static plait_status finish_kernel(Device *device, Kernel *kernel, plait_status status) {
    KernelCache *cache = &device->kernels;
    if (status == PLAIT_OK) status = bytes_status(&kernel->source);
    if (status == PLAIT_OK && !LIST_PUSH(cache->in_order, kernel)) status = PLAIT_ERROR_MEMORY;
    if (status != PLAIT_OK) {
        destroy_kernel(device, kernel);
        return status;
    }
    kernel->index = cache->in_order.count - 1;
    link_kernel(cache, kernel);
    begin_idling(cache, kernel);
    cache->from_disk_count += kernel->is_from_disk;
    return PLAIT_OK;
}

/* Writes one form of a kernel to the folder PLAIT_DUMP_DIR, if that is set. */
static void dump(const Kernel *kernel, const Bytes *contents, const char *extension) {
    const char *folder = getenv("PLAIT_DUMP_DIR");
    if (!folder || !*folder || contents->size == 0) return;
    Bytes path = {0};
    bytes_print(&path, "%s/%s-%016" PRIx64 ".%s", folder, kernel->name,
                hash_bytes(0, kernel->source.data, kernel->source.size), extension);
    if (!path.failed) file_replace(path.data, contents->data, contents->size);
    bytes_free(&path);
}

static plait_status load(Device *device, const Ir *ir, Bytes *binary, Kernel *kernel) {
    if (!device->backend->loads_in_parallel)
        return DRIVER_CALL(device, load, ir, &kernel->code, binary, &kernel->executable);
    TRY(device_enter(device));
    device_leave(device, PLAIT_OK);
    return device->backend->load(device->driver, ir, &kernel->code, binary, &kernel->executable);
}

static plait_status load_through_disk(Device *device, const Ir *ir, Kernel *kernel) {
    const char *identity = device->choice.facts->identity;
    Bytes binary = {0};
    bool is_cached = kernel->code.size > 0 && disk_cache_read(identity, &kernel->code, &binary);
    plait_status status = load(device, ir, &binary, kernel);
    if (status != PLAIT_OK && is_cached) {
        /* The cache is disposable: what the driver refuses is built again. */
        is_cached = false;
        bytes_free(&binary);
        status = load(device, ir, &binary, kernel);
    }
    kernel->is_from_disk = is_cached;
    if (status == PLAIT_OK && !is_cached) disk_cache_write(identity, &kernel->code, &binary);
    bytes_free(&binary);
    return status;
}

/* `user` is NULL for the library's own source. It changes nothing but `kernel`, so several threads
 * may be here at once. */
static plait_status build_from_source(Device *device, const UserSource *user, Kernel *kernel) {
    TRY(bytes_status(&kernel->source));
    Ir ir = {0};
    plait_status status = user ? user_compile(user, &device->target, &ir)
                               : kernel_compile(kernel->source.data, &device->target, &ir);
    snprintf(kernel->name, sizeof kernel->name, "%s", status == PLAIT_OK ? ir.name : "failed");
    if (status == PLAIT_OK && device->backend->generate)
        status = device->backend->generate(&ir, &device->target, &kernel->code);
    dump(kernel, &kernel->source, user ? "user" : "pk");
    dump(kernel, &kernel->code, device->backend->code_extension);
    if (status == PLAIT_OK) status = bytes_status(&kernel->code);
    if (status == PLAIT_OK) status = load_through_disk(device, &ir, kernel);
    ir_free(&ir);
    return status;
}

plait_status kernel_cache_request(Device *device, KernelKey key, const char *source,
                                  Kernel **kernel) {
    TRY(create_kernel(key, kernel));
    bytes_append(&(*kernel)->source, source, strlen(source));
    if (!LIST_PUSH(device->kernels.requested, *kernel)) {
        destroy_kernel(device, *kernel);
        return PLAIT_ERROR_MEMORY;
    }
    link_kernel(&device->kernels, *kernel);
    return PLAIT_OK;
}

static void build_requested(Device *device, Kernel *kernel, const char *call) {
    const char *previous_call = error_name_call(call);
    if (build_from_source(device, NULL, kernel) != PLAIT_OK) kernel->error = error_latest();
    error_name_call(previous_call);
}

/* A child of fork() would wait for ever on its parent's OpenMP threads. */
static int builders_for(int64_t kernel_count) {
    return system_fork_count() > 0 ? 1 : (int)min_i64(kernel_count, omp_get_max_threads());
}

plait_status kernel_cache_build(Device *device) {
    KernelCache *cache = &device->kernels;
    Kernel *const *kernels = cache->requested.items;
    const int64_t count = (int64_t)cache->requested.count;
    if (count == 0) return PLAIT_OK;
    const char *call = error_name_call(NULL);
    error_name_call(call);
#pragma omp parallel for schedule(dynamic) num_threads(builders_for(count))
    for (int64_t i = 0; i < count; i++) build_requested(device, kernels[i], call);

    ErrorId first_error = 0;
    for (int64_t i = 0; i < count; i++) {
        unlink_kernel(cache, kernels[i]);
        const ErrorId error = kernels[i]->error;
        if (finish_kernel(device, kernels[i], error_status(error)) != PLAIT_OK && !first_error)
            first_error = error ? error : error_latest();
    }
    cache->requested.count = 0;
    return first_error ? error_restore(first_error) : PLAIT_OK;
}

void kernel_cache_cancel(Device *device) {
    KernelCache *cache = &device->kernels;
    while (cache->requested.count > 0) {
        Kernel *kernel = cache->requested.items[--cache->requested.count];
        unlink_kernel(cache, kernel);
        destroy_kernel(device, kernel);
    }
}

plait_status kernel_cache_user(Device *device, KernelKey key, const UserSource *source,
                               Kernel **kernel) {
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    TRY(create_kernel(key, kernel));
    bytes_append(&(*kernel)->source, source->text, strlen(source->text));
    return finish_kernel(device, *kernel, build_from_source(device, source, *kernel));
}

/* Native code may include files that change, so what it compiles to never goes to the disk. */
plait_status kernel_cache_foreign(Device *device, KernelKey key, plait_language language,
                                  const ForeignKernel *foreign, Kernel **kernel) {
    static const char *const LANGUAGES[] = {"", "CUDA C", "OpenCL C", "WGSL", "SPIR-V"};
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    if (!device->backend->interop || device->backend->interop->language != language) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "kernel %s is %s, which %s does not run",
                    foreign->entry, LANGUAGES[language], device->selector);
    }
    if (foreign->buffer_count > device->target.max_bindings) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "kernel %s has %u buffers, and %s takes %u",
                    foreign->entry, foreign->buffer_count, device->selector,
                    device->target.max_bindings);
    }
    TRY(create_kernel(key, kernel));
    snprintf((*kernel)->name, sizeof(*kernel)->name, "%s", foreign->entry);
    bytes_print(&(*kernel)->source, "// A kernel in %s.\n", LANGUAGES[language]);
    bytes_append(&(*kernel)->code, foreign->code->data, foreign->code->size);
    return finish_kernel(
        device, *kernel,
        DRIVER_CALL(device, interop->load_foreign, foreign, &(*kernel)->executable));
}

plait_status kernel_cache_native(Device *device, const Fusion *fusion, Kernel **kernel) {
    KernelKey key = {fusion, fusion_bytes(fusion)};
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    TRY(create_kernel(key, kernel));
    fusion_name(fusion, (*kernel)->name, sizeof(*kernel)->name);
    fusion_list(fusion, &(*kernel)->source);
    return finish_kernel(device, *kernel,
                         DRIVER_CALL(device, load_native, fusion, &(*kernel)->executable));
}

plait_status kernel_cache_routine(Device *device, const char *name, Kernel **kernel) {
    KernelKey key = {name, strlen(name) + 1};
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    TRY(create_kernel(key, kernel));
    snprintf((*kernel)->name, sizeof(*kernel)->name, "%s_native", name);
    bytes_print(&(*kernel)->source, "// The %s of the %s back end, or of its vendor.\n", name,
                device->backend->name);
    return finish_kernel(device, *kernel, PLAIT_OK);
}

void kernel_cache_free(Device *device) {
    for (size_t i = 0; i < device->kernels.in_order.count; i++) {
        Kernel *kernel = device->kernels.in_order.items[i];
        if (kernel != &dropped) destroy_kernel(device, kernel);
    }
    free(device->kernels.in_order.items);
    free(device->kernels.requested.items);
}
