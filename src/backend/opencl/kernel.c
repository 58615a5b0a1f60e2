/* Builds kernels from source or from a saved binary. */
#include "backend/opencl/device.h"
#include "codegen/printer_opencl.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Options follow from the device and the code alone, as those are what names a saved binary. Some
 * compilers print their warnings, so there are none. */
static ClResult build(const OpenclAdapter *adapter, const OpenclKernel *kernel) {
    if (kernel->foreign_arguments) {
        return opencl_api.clBuildProgram(kernel->program, 1, &adapter->handle,
                                         "-w -cl-kernel-arg-info", NULL, NULL);
    }
    bool divides_exactly = adapter->float_abilities & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    char options[160];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s%s",
             divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             adapter->float_abilities & OPENCL_FP_FMA ? "" : " -DPLAIT_NO_FMA",
             adapter->takes_ptx ? " -DPLAIT_PTX" : "",
             kernel->has_arguments_in_memory ? " -DPLAIT_ARGUMENTS_IN_MEMORY" : "");
    return opencl_api.clBuildProgram(kernel->program, 1, &adapter->handle, options, NULL, NULL);
}

static void release_objects(OpenclKernel *kernel) {
    if (kernel->handle) opencl_api.clReleaseKernel(kernel->handle);
    if (kernel->program) opencl_api.clReleaseProgram(kernel->program);
    kernel->handle = NULL;
    kernel->program = NULL;
}

static bool build_from_binary(const OpenclDevice *device, const Bytes *binary,
                              OpenclKernel *kernel) {
    const unsigned char *data = (const unsigned char *)binary->data;
    kernel->program = opencl_api.clCreateProgramWithBinary(
        device->context, 1, &device->adapter->handle, &binary->size, &data, NULL, NULL);
    if (kernel->program && build(device->adapter, kernel) == OPENCL_SUCCESS) return true;
    release_objects(kernel);
    return false;
}

static plait_status fail_with_log(ClProgram *program, ClDevice *device, const char *name) {
    size_t size = 0;
    opencl_api.clGetProgramBuildInfo(program, device, OPENCL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    Bytes log = {0};
    char *text = bytes_extend(&log, size);
    bool has_log = text && size &&
                   opencl_api.clGetProgramBuildInfo(program, device, OPENCL_PROGRAM_BUILD_LOG, size,
                                                    text, NULL) == OPENCL_SUCCESS;
    error_record(PLAIT_ERROR_KERNEL, "the OpenCL driver could not build kernel %s: %s", name,
                 has_log ? text : "it gave no log");
    bytes_free(&log);
    return PLAIT_ERROR_KERNEL;
}

plait_status opencl_kernel_build(const OpenclDevice *device, const char *name, const Bytes *code,
                                 OpenclKernel *kernel) {
    const char *text = code->data;
    ClResult result = OPENCL_SUCCESS;
    kernel->program =
        opencl_api.clCreateProgramWithSource(device->context, 1, &text, &code->size, &result);
    TRY(opencl_check(result, "clCreateProgramWithSource"));
    result = build(device->adapter, kernel);
    /* NVIDIA's driver reports an error from its assembler as an invalid binary. */
    if (result == OPENCL_BUILD_PROGRAM_FAILURE || result == OPENCL_INVALID_BINARY) {
        return fail_with_log(kernel->program, device->adapter->handle, name);
    }
    return opencl_check(result, "clBuildProgram");
}

/* Leaves `binary` empty if the driver gives none, which costs only time. */
static void save_binary(ClProgram *program, Bytes *binary) {
    size_t size = 0;
    opencl_api.clGetProgramInfo(program, OPENCL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    void *room = size ? bytes_extend(binary, size) : NULL;
    if (!room || opencl_api.clGetProgramInfo(program, OPENCL_PROGRAM_BINARIES, sizeof room,
                                             (void *)&room, NULL) != OPENCL_SUCCESS) {
        bytes_free(binary);
    }
}

plait_status opencl_kernel_check_threads(const OpenclAdapter *adapter, const char *name,
                                         const OpenclKernel *kernel) {
    /* NVIDIA's driver answers 256 for any kernel, though it fits each to its required size. */
    if (adapter->is_nvidia) return PLAIT_OK;
    size_t limit = 0;
    TRY(OPENCL_CALL(clGetKernelWorkGroupInfo, kernel->handle, adapter->handle,
                    OPENCL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL));
    if (limit >= kernel->group_size) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "kernel %s has groups of %" PRIu32
                " threads, but the OpenCL device can run it with at most %zu",
                name, kernel->group_size, limit);
}

plait_status opencl_kernel_load(const OpenclDevice *device, const Ir *ir, const Bytes *code,
                                Bytes *binary, OpenclKernel *kernel) {
    size_t argument_bytes =
        ir->buffer_count * sizeof(uint64_t) +
        opencl_argument_words(ir->buffer_count, ir->param_words) * sizeof(uint32_t);
    kernel->has_arguments_in_memory = argument_bytes > device->adapter->max_argument_bytes;
    kernel->group_size = ir->group_size;
    kernel->param_words = ir->param_words;
    if (!binary->size || !build_from_binary(device, binary, kernel)) {
        bytes_free(binary);
        TRY(opencl_kernel_build(device, ir->name, code, kernel));
        save_binary(kernel->program, binary);
    }
    char entry[sizeof PRINTER_ENTRY_PREFIX + sizeof ir->name];
    snprintf(entry, sizeof entry, PRINTER_ENTRY_PREFIX "%s", ir->name);
    ClResult result = OPENCL_SUCCESS;
    kernel->handle = opencl_api.clCreateKernel(kernel->program, entry, &result);
    TRY(opencl_check(result, "clCreateKernel"));
    return opencl_kernel_check_threads(device->adapter, ir->name, kernel);
}

void opencl_unload(Driver *driver, Executable *executable) {
    (void)driver;
    OpenclKernel *kernel = (OpenclKernel *)executable;
    release_objects(kernel);
    free(kernel->foreign_arguments);
    free(kernel);
}
