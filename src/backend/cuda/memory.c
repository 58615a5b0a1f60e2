/* Device memory, pinned host memory, and the user's memory. */
#include "backend/cuda/device.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

CudaPointer cuda_pointer_describe(const char *pointer) {
    CudaPointer facts = {0};
    int attributes[] = {CUDA_POINTER_MEMORY_TYPE, CUDA_POINTER_DEVICE_ADDRESS,
                        CUDA_POINTER_RANGE_START, CUDA_POINTER_RANGE_SIZE};
    void *slots[] = {&facts.memory_type, (void *)&facts.on_device, &facts.start, &facts.size};
    CudaResult result =
        cuda_api.cuPointerGetAttributes((unsigned)COUNT_OF(attributes), attributes, slots, pointer);
    return result == CUDA_OK ? facts : (CudaPointer){0};
}

static void give_back(CudaMemory memory) {
    if (memory.pinned) {
        cuda_api.cuMemFreeHost(memory.pinned);
    } else if (!memory.is_wrapped) {
        cuda_api.cuMemFree(memory.address);
    }
}

void cuda_memory_free(CudaMemory *memory) {
    give_back(*memory);
    free(memory);
}

/* Makes a Memory of `taken`, or gives it back. */
static plait_status keep(CudaMemory taken, Memory **memory) {
    CudaMemory *kept = malloc(sizeof *kept);
    if (!kept) {
        give_back(taken);
        return FAIL_HOST_MEMORY();
    }
    *kept = taken;
    *memory = (Memory *)kept;
    return PLAIT_OK;
}

static plait_status allocate(uint64_t size, Memory **memory) {
    CudaMemory taken = {0};
    CudaResult result = cuda_api.cuMemAlloc(&taken.address, size);
    if (result == CUDA_OUT_OF_MEMORY)
        return FAIL(PLAIT_ERROR_MEMORY, "the GPU has no room for %" PRIu64 " bytes", size);
    TRY(cuda_check(result, "cuMemAlloc"));
    return keep(taken, memory);
}

plait_status cuda_allocate(Driver *driver, uint64_t size, Memory **memory) {
    TRY(cuda_enter(driver));
    return cuda_leave(allocate(size, memory));
}

void cuda_workspace_free(CudaDevice *device) {
    if (device->workspace) cuda_api.cuMemFree(device->workspace);
    device->workspace = NULL;
    device->workspace_bytes = 0;
}

plait_status cuda_workspace_reserve(CudaDevice *device, size_t bytes, const char *library) {
    enum { PAGE_BYTES = 2 << 20 };
    if (bytes < device->workspace_bytes) return PLAIT_OK;
    if (device->workspace) TRY(CUDA_CALL(cuStreamSynchronize, device->stream));
    cuda_workspace_free(device);
    const size_t room = (bytes / PAGE_BYTES + 1) * PAGE_BYTES;
    CudaAddress workspace = NULL;
    const CudaResult result = cuda_api.cuMemAlloc(&workspace, room);
    if (result == CUDA_OUT_OF_MEMORY) {
        return FAIL(PLAIT_ERROR_MEMORY,
                    "out of memory: the GPU has no room for a workspace of %" PRIu64
                    " bytes for %s",
                    (uint64_t)room, library);
    }
    TRY(cuda_check(result, "cuMemAlloc"));
    device->workspace = workspace;
    device->workspace_bytes = room;
    return PLAIT_OK;
}

bool cuda_is_short_of_memory(void) {
    enum { AMPLE_BYTES = 256 << 20 };
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    const CudaResult result = cuda_api.cuMemGetInfo(&free_bytes, &total_bytes);
    return result == CUDA_OK ? free_bytes < AMPLE_BYTES : result == CUDA_OUT_OF_MEMORY;
}

static plait_status allocate_host(uint64_t size, Memory **memory, void **pointer) {
    CudaMemory taken = {0};
    TRY(CUDA_CALL(cuMemHostAlloc, &taken.pinned, size, CUDA_HOST_PORTABLE | CUDA_HOST_MAPPED));
    plait_status status = CUDA_CALL(cuMemHostGetDevicePointer, &taken.address, taken.pinned, 0);
    if (status != PLAIT_OK) {
        give_back(taken);
        return status;
    }
    *pointer = taken.pinned;
    return keep(taken, memory);
}

plait_status cuda_allocate_host(Driver *driver, uint64_t size, Memory **memory, void **pointer) {
    TRY(cuda_enter(driver));
    return cuda_leave(allocate_host(size, memory, pointer));
}

/* A kernel that reads a wrong address loses the context, for every library in the process. */
static plait_status wrap(uint64_t start, uint64_t size, Span *span) {
    CudaAddress address = (CudaAddress)(uintptr_t)start; // NOLINT(performance-no-int-to-ptr)
    if (start % WRAPPED_ALIGNMENT) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the address 0x%" PRIx64 " is not a multiple of %d",
                    start, WRAPPED_ALIGNMENT);
    }
    CudaPointer pointer = cuda_pointer_describe(address);
    if (!pointer.memory_type || !pointer.on_device) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "0x%" PRIx64 " is not memory that this GPU can reach",
                    start);
    }
    uint64_t offset = start - pointer.start;
    if (offset < pointer.size && size > pointer.size - offset) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "%" PRIu64 " bytes are needed, but the allocation ends after %" PRIu64, size,
                    pointer.size - offset);
    }
    *span = (Span){.size = size};
    /* Kernels may know registered host memory by another address. */
    return keep((CudaMemory){.address = pointer.on_device, .is_wrapped = true}, &span->memory);
}

plait_status cuda_wrap(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                       Span *span) {
    TRY(cuda_enter(driver));
    return cuda_leave(wrap(handle + offset, size, span));
}
