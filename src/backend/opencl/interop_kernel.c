/* Builds, checks and launches a user's OpenCL C. */
#include "backend/opencl/device.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Drivers take the bytes of a scalar for an object's address if the kernel expects one. */
static bool has_right_kind(ClKernel *kernel, uint32_t index, bool is_buffer) {
    uint32_t space = 0;
    char type[256] = "";
    if (opencl_api.clGetKernelArgInfo(kernel, index, OPENCL_KERNEL_ARG_ADDRESS_QUALIFIER,
                                      sizeof space, &space, NULL) != OPENCL_SUCCESS) {
        return true;
    }
    opencl_api.clGetKernelArgInfo(kernel, index, OPENCL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type,
                                  NULL);
    if (space == OPENCL_KERNEL_ARG_ADDRESS_LOCAL || strcmp(type, "sampler_t") == 0) return false;
    if (strncmp(type, "image", strlen("image")) == 0 && !strchr(type, '*')) return false;
    return is_buffer == (space != OPENCL_KERNEL_ARG_ADDRESS_PRIVATE);
}

static plait_status check_arguments(const ForeignKernel *foreign, ClKernel *kernel) {
    uint32_t count = 0;
    TRY(OPENCL_CALL(clGetKernelInfo, kernel, OPENCL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    if (count != foreign->argument_count) {
        return FAIL(PLAIT_ERROR_KERNEL,
                    "kernel %s has %" PRIu32 " arguments, but its signature has %zu",
                    foreign->entry, count, foreign->argument_count);
    }
    for (uint32_t i = 0; i < count; i++) {
        ForeignArgument argument = foreign->arguments[i];
        const uint64_t zero = 0;
        size_t bytes = argument.is_buffer ? sizeof(ClBuffer *) : argument.bytes;
        if (has_right_kind(kernel, i, argument.is_buffer) &&
            opencl_api.clSetKernelArg(kernel, i, bytes, &zero) == OPENCL_SUCCESS) {
            continue;
        }
        const char *scalar = bytes == sizeof zero ? "a scalar of 64 bits" : "a scalar of 32 bits";
        return FAIL(PLAIT_ERROR_KERNEL,
                    "argument %" PRIu32 " of kernel %s is not %s, as its signature says", i,
                    foreign->entry, argument.is_buffer ? "a global pointer" : scalar);
    }
    return PLAIT_OK;
}

static plait_status check_group(const OpenclAdapter *adapter, const char *name,
                                OpenclKernel *kernel) {
    const size_t *group = kernel->foreign_group;
    size_t required[3] = {0};
    size_t axis_limits[OPENCL_MAX_AXES] = {0};
    size_t limit = 0;
    TRY(OPENCL_CALL(clGetKernelWorkGroupInfo, kernel->handle, adapter->handle,
                    OPENCL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, adapter->handle, OPENCL_DEVICE_MAX_WORK_ITEM_SIZES,
                    sizeof axis_limits, axis_limits, NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, adapter->handle, OPENCL_DEVICE_MAX_WORK_GROUP_SIZE,
                    sizeof limit, &limit, NULL));
    if (required[0] && memcmp(required, group, sizeof required) != 0) {
        return FAIL(PLAIT_ERROR_KERNEL, "kernel %s requires groups of %zu by %zu by %zu threads",
                    name, required[0], required[1], required[2]);
    }
    size_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (group[axis] > axis_limits[axis] || group[axis] > limit / threads) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED,
                        "kernel %s has groups of %zu by %zu by %zu threads, but the OpenCL device "
                        "allows %zu by %zu by %zu, and %zu in all",
                        name, group[0], group[1], group[2], axis_limits[0], axis_limits[1],
                        axis_limits[2], limit);
        }
        threads *= group[axis];
    }
    kernel->group_size = (uint32_t)threads;
    return opencl_kernel_check_threads(adapter, name, kernel);
}

static plait_status check_local_memory(ClDevice *device, const char *name, ClKernel *kernel) {
    uint64_t needed = 0;
    uint64_t limit = 0;
    TRY(OPENCL_CALL(clGetKernelWorkGroupInfo, kernel, device, OPENCL_KERNEL_LOCAL_MEM_SIZE,
                    sizeof needed, &needed, NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, device, OPENCL_DEVICE_LOCAL_MEM_SIZE, sizeof limit, &limit,
                    NULL));
    if (needed <= limit) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "kernel %s needs %" PRIu64 " bytes of local memory, but the device has %" PRIu64,
                name, needed, limit);
}

static plait_status load(const OpenclDevice *device, const ForeignKernel *foreign,
                         OpenclKernel *kernel) {
    if (!foreign->code->size)
        return FAIL(PLAIT_ERROR_KERNEL, "kernel %s has no code", foreign->entry);
    size_t bytes = foreign->argument_count * sizeof(ForeignArgument);
    kernel->foreign_arguments = malloc(bytes);
    if (!kernel->foreign_arguments) return FAIL_HOST_MEMORY();
    memcpy(kernel->foreign_arguments, foreign->arguments, bytes);
    kernel->foreign_argument_count = (uint32_t)foreign->argument_count;
    for (int axis = 0; axis < 3; axis++) kernel->foreign_group[axis] = foreign->group_size[axis];

    TRY(opencl_kernel_build(device, foreign->entry, foreign->code, kernel));
    ClResult result = OPENCL_SUCCESS;
    kernel->handle = opencl_api.clCreateKernel(kernel->program, foreign->entry, &result);
    if (result == OPENCL_INVALID_KERNEL_NAME) {
        return FAIL(PLAIT_ERROR_KERNEL, "the OpenCL C has no kernel called %s", foreign->entry);
    }
    TRY(opencl_check(result, "clCreateKernel"));
    TRY(check_arguments(foreign, kernel->handle));
    TRY(check_group(device->adapter, foreign->entry, kernel));
    return check_local_memory(device->adapter->handle, foreign->entry, kernel->handle);
}

plait_status opencl_foreign_load(Driver *driver, const ForeignKernel *foreign,
                                 Executable **executable) {
    OpenclKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    plait_status status = load(opencl_device(driver), foreign, kernel);
    if (status == PLAIT_OK) {
        *executable = (Executable *)kernel;
    } else {
        opencl_unload(driver, (Executable *)kernel);
    }
    return status;
}

/* NULL if the span is not aligned as the device needs (NVIDIA's need 512 bytes), or is part of a
 * sub-buffer already. */
static ClBuffer *sub_buffer_of(const OpenclDevice *device, Span span) {
    if (span.offset % device->adapter->sub_buffer_alignment) return NULL;
    const size_t region[] = {span.offset, span.size};
    ClResult result = OPENCL_SUCCESS;
    return opencl_api.clCreateSubBuffer(opencl_buffer(span), 0, OPENCL_BUFFER_CREATE_TYPE_REGION,
                                        region, &result);
}

static Span spare_span(const OpenclSpare *spare, uint64_t size) {
    return (Span){(Memory *)spare->buffer, 0, size};
}

static plait_status copy_to_spare(OpenclDevice *device, Span span, OpenclSpare *spare) {
    if (spare->size < span.size) {
        if (spare->buffer) opencl_api.clReleaseMemObject(spare->buffer);
        *spare = (OpenclSpare){0};
        TRY(opencl_buffer_create(device, span.size, &spare->buffer));
        spare->size = span.size;
    }
    return opencl_copy(device, span, spare_span(spare, span.size));
}

/* The kernel takes no offsets, so each span must be a buffer of its own. */
static plait_status set_arguments(OpenclDevice *device, const Command *command,
                                  ClBuffer *const *parts) {
    const OpenclKernel *kernel = (const OpenclKernel *)command->executable;
    for (uint32_t i = 0; i < kernel->foreign_argument_count; i++) {
        ForeignArgument argument = kernel->foreign_arguments[i];
        if (!argument.is_buffer) {
            const char *scalar = (const char *)command->arguments + argument.place;
            TRY(OPENCL_CALL(clSetKernelArg, kernel->handle, i, argument.bytes, scalar));
            continue;
        }
        ClBuffer *const *buffer = &parts[argument.place];
        if (!*buffer) {
            OpenclSpare *spare = &device->spares[argument.place];
            TRY(copy_to_spare(device, command->bindings[argument.place], spare));
            buffer = &spare->buffer;
        }
        TRY(OPENCL_CALL(clSetKernelArg, kernel->handle, i, sizeof(ClBuffer *),
                        (const void *)buffer));
    }
    return PLAIT_OK;
}

static plait_status launch(OpenclDevice *device, const Command *command, ClBuffer *const *parts) {
    const OpenclKernel *kernel = (const OpenclKernel *)command->executable;
    TRY(set_arguments(device, command, parts));
    size_t threads[3];
    for (int axis = 0; axis < 3; axis++)
        threads[axis] = command->groups[axis] * kernel->foreign_group[axis];
    TRY(OPENCL_CALL(clEnqueueNDRangeKernel, device->queue, kernel->handle, 3, NULL, threads,
                    kernel->foreign_group, 0, NULL, NULL));
    for (uint32_t i = 0; i < kernel->foreign_argument_count; i++) {
        ForeignArgument argument = kernel->foreign_arguments[i];
        if (!argument.is_written || parts[argument.place]) continue;
        Span span = command->bindings[argument.place];
        TRY(opencl_copy(device, spare_span(&device->spares[argument.place], span.size), span));
    }
    return PLAIT_OK;
}

plait_status opencl_foreign_launch(OpenclDevice *device, const Command *command) {
    ClBuffer *parts[MAX_BINDINGS] = {0};
    for (uint32_t i = 0; i < command->binding_count; i++)
        parts[i] = sub_buffer_of(device, command->bindings[i]);
    plait_status status = launch(device, command, parts);
    /* The queue holds those that it needs. */
    for (uint32_t i = 0; i < command->binding_count; i++) {
        if (parts[i]) opencl_api.clReleaseMemObject(parts[i]);
    }
    return status;
}
