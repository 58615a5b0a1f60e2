/* Each back end, as the runtime sees it. A loss is only pretended: the real device goes on working,
 * so that whatever it was given can be given back and counted. */
#include "injection.h"

#include "backend/backend.h"
#include "core/error.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The runtime holds the real driver, and each call looks up the back end that made it. */
typedef struct {
    Driver *_Atomic driver;
    const Backend *real;
} OpenDriver;

static OpenDriver open_drivers[64];
static _Atomic int64_t driver_count, memory_count, executable_count, recording_count;

static OpenDriver *entry_of(const Driver *driver) {
    for (size_t i = 0; i < COUNT_OF(open_drivers); i++)
        if (open_drivers[i].driver == driver) return &open_drivers[i];
    abort();
}

#define REAL(function, ...) entry_of(driver)->real->function(__VA_ARGS__)

static plait_status check_driver(void) {
    return fault_strikes(FAULT_DRIVER) ? FAIL(PLAIT_ERROR_DEVICE, "the device was lost") : PLAIT_OK;
}

static plait_status check_memory(void) {
    TRY(check_driver());
    return fault_strikes(FAULT_DEVICE_MEMORY) ? FAIL(PLAIT_ERROR_MEMORY, "the device is full")
                                              : PLAIT_OK;
}

static plait_status counted(_Atomic int64_t *count, plait_status status) {
    *count += status == PLAIT_OK;
    return status;
}

static plait_status open_real(const Backend *real, size_t ordinal, const Target *target,
                              Driver **driver) {
    TRY(check_memory());
    TRY(counted(&driver_count, real->open(ordinal, target, driver)));
    OpenDriver *entry = entry_of(NULL);
    entry->real = real;
    entry->driver = *driver;
    return PLAIT_OK;
}

static void close_driver(Driver *driver) {
    OpenDriver *entry = entry_of(driver);
    entry->real->close(driver);
    entry->driver = NULL;
    driver_count--;
}

static plait_status allocate(Driver *driver, uint64_t size, Memory **memory) {
    TRY(check_memory());
    return counted(&memory_count, REAL(allocate, driver, size, memory));
}

static void deallocate(Driver *driver, Memory *memory) {
    REAL(deallocate, driver, memory);
    memory_count--;
}

static plait_status upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    TRY(check_memory());
    return REAL(upload, driver, span, offset, data, size);
}

static plait_status download(Driver *driver, Span span, uint64_t offset, void *data, size_t size) {
    TRY(check_memory());
    return REAL(download, driver, span, offset, data, size);
}

static plait_status download_with(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider) {
    TRY(check_memory());
    return REAL(download_with, driver, span, offset, data, size, rider);
}

static plait_status load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    TRY(check_memory());
    return counted(&executable_count, REAL(load, driver, ir, code, binary, executable));
}

static plait_status load_native(Driver *driver, const Fusion *fusion, Executable **executable) {
    TRY(check_memory());
    return counted(&executable_count, REAL(load_native, driver, fusion, executable));
}

static void unload(Driver *driver, Executable *executable) {
    REAL(unload, driver, executable);
    executable_count--;
}

/* A driver may need memory for a command's arguments, or for a vendor's workspace. */
static plait_status submit(Driver *driver, const Command *command) {
    TRY(check_memory());
    return REAL(submit, driver, command);
}

static plait_status flush(Driver *driver) {
    TRY(check_driver());
    return REAL(flush, driver);
}

/* A lost device has stopped using its memory by the time that a wait fails. */
static plait_status wait_for_driver(Driver *driver) {
    TRY(REAL(wait, driver));
    return check_driver();
}

static plait_status record(Driver *driver, const Command *commands, size_t count,
                           Recording **recording) {
    TRY(check_memory());
    return counted(&recording_count, REAL(record, driver, commands, count, recording));
}

static plait_status replay(Driver *driver, Recording *recording, const Command *commands,
                           const bool *changed) {
    TRY(check_memory());
    return REAL(replay, driver, recording, commands, changed);
}

static void discard(Driver *driver, Recording *recording) {
    REAL(discard, driver, recording);
    recording_count--;
}

static plait_status timestamp(Driver *driver, uint32_t slot) {
    TRY(check_driver());
    return REAL(timestamp, driver, slot);
}

static plait_status read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    TRY(REAL(read_timestamps, driver, count, seconds));
    return check_driver();
}

static plait_status create_texture(Driver *driver, const TextureShape *shape, Memory **texture) {
    TRY(check_memory());
    return counted(&memory_count, REAL(textures->create, driver, shape, texture));
}

static void destroy_texture(Driver *driver, Memory *texture) {
    REAL(textures->destroy, driver, texture);
    memory_count--;
}

static plait_status fill_texture(Driver *driver, Memory *texture, const TextureShape *shape,
                                 Span texels, uint32_t row_bytes) {
    TRY(check_driver());
    return REAL(textures->fill, driver, texture, shape, texels, row_bytes);
}

static plait_status wrap_memory(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                                Span *span) {
    TRY(check_memory());
    TRY(REAL(interop->wrap, driver, handle, offset, size, span));
    memory_count += !entry_of(driver)->real->interop->wraps_for_free;
    return PLAIT_OK;
}

/* The CPU's goes through allocate(), which has counted it. */
static plait_status allocate_host(Driver *driver, uint64_t size, Memory **memory, void **pointer) {
    TRY(check_memory());
    const int64_t count_before = memory_count;
    TRY(REAL(interop->allocate_host, driver, size, memory, pointer));
    memory_count = count_before + 1;
    return PLAIT_OK;
}

static void wrap_backend(Backend *wrapper, TextureUnit *textures, Interop *interop) {
    wrapper->close = close_driver;
    wrapper->allocate = allocate;
    wrapper->deallocate = deallocate;
    wrapper->upload = upload;
    wrapper->download = download;
    wrapper->unload = unload;
    wrapper->submit = submit;
    wrapper->flush = flush;
    wrapper->wait = wait_for_driver;
    wrapper->timestamp = timestamp;
    wrapper->read_timestamps = read_timestamps;
    if (wrapper->download_with) wrapper->download_with = download_with;
    if (wrapper->load) wrapper->load = load;
    if (wrapper->load_native) wrapper->load_native = load_native;
    if (wrapper->record) {
        wrapper->record = record;
        wrapper->replay = replay;
        wrapper->discard = discard;
    }
    if (wrapper->textures) {
        *textures = (TextureUnit){wrapper->textures->row_alignment, create_texture, destroy_texture,
                                  fill_texture};
        wrapper->textures = textures;
    }
    if (wrapper->interop) {
        *interop = *wrapper->interop;
        interop->wrap = wrap_memory;
        if (interop->allocate_host) interop->allocate_host = allocate_host;
        wrapper->interop = interop;
    }
}

#define WRAP(NAME)                                                                                 \
    extern const Backend __real_##NAME;                                                            \
    Backend __wrap_##NAME;                                                                         \
    static plait_status open_##NAME(size_t ordinal, const Target *target, Driver **driver) {       \
        return open_real(&__real_##NAME, ordinal, target, driver);                                 \
    }                                                                                              \
    __attribute__((constructor)) static void wrap_##NAME(void) {                                   \
        static TextureUnit textures;                                                               \
        static Interop interop;                                                                    \
        __wrap_##NAME = __real_##NAME;                                                             \
        __wrap_##NAME.open = open_##NAME;                                                          \
        wrap_backend(&__wrap_##NAME, &textures, &interop);                                         \
    }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
WRAP(CPU_BACKEND)
WRAP(CUDA_BACKEND)
WRAP(VULKAN_BACKEND)
WRAP(OPENCL_BACKEND)
WRAP(WEBGPU_BACKEND)
// NOLINTEND(bugprone-reserved-identifier)

void count_device_holdings(Holdings *holdings) {
    holdings->drivers = driver_count;
    holdings->memories = memory_count;
    holdings->executables = executable_count;
    holdings->recordings = recording_count;
}
