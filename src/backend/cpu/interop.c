/* Sharing memory with the caller. A handle is a pointer, and all memory is the host's. */
#include "backend/cpu/interop.h"

#include "core/error.h"

#include <inttypes.h>

enum { WRAPPED_ALIGNMENT = 16 };

static uint64_t memory_handle(Memory *memory) {
    return (uintptr_t)memory;
}

static plait_status wrap(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                         Span *span) {
    (void)driver;
    uint64_t address = handle + offset;
    if (address % WRAPPED_ALIGNMENT) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the address 0x%" PRIx64 " is not a multiple of %d",
                    address, WRAPPED_ALIGNMENT);
    }
    *span = (Span){(Memory *)(uintptr_t)address, 0, size};
    return PLAIT_OK;
}

static plait_status allocate_host(Driver *driver, uint64_t size, Memory **memory, void **pointer) {
    TRY(CPU_BACKEND.allocate(driver, size, memory));
    *pointer = *memory;
    return PLAIT_OK;
}

const Interop CPU_INTEROP = {
    .memory_handle = memory_handle,
    .wrap = wrap,
    .wraps_for_free = true,
    .allocate_host = allocate_host,
};
