/* Loads kernels, and queues single commands on the device's stream. */
#include "backend/cuda/plans.h"
#include "codegen/printer.h"
#include "core/error.h"

#include <stdio.h>
#include <string.h>

static plait_status load_module(CudaDevice *device, const Ir *ir, const Bytes *code, Bytes *binary,
                                CudaModule **module) {
    if (binary->size && cuda_api.cuModuleLoadData(module, binary->data) == CUDA_OK) return PLAIT_OK;
    bytes_free(binary);
    TRY(cuda_compile(&cuda_machine.compiler, ir->name, code->data, device->card.chip, binary));
    return CUDA_CALL(cuModuleLoadData, module, binary->data);
}

plait_status cuda_kernel_load(CudaDevice *device, const Ir *ir, const Bytes *code, Bytes *binary,
                              CudaKernel *kernel) {
    TRY(load_module(device, ir, code, binary, &kernel->module));
    char entry[sizeof PRINTER_ENTRY_PREFIX + sizeof ir->name];
    snprintf(entry, sizeof entry, PRINTER_ENTRY_PREFIX "%s", ir->name);
    kernel->group_size[0] = ir->group_size;
    kernel->group_size[1] = kernel->group_size[2] = 1;
    plait_status status = CUDA_CALL(cuModuleGetFunction, &kernel->function, kernel->module, entry);
    if (status != PLAIT_OK) cuda_api.cuModuleUnload(kernel->module);
    return status;
}

void cuda_launch_prepare(CudaLaunch *launch, const Command *command) {
    const CudaKernel *kernel = (const CudaKernel *)command->executable;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        CudaMemory *memory = (CudaMemory *)command->bindings[i].memory;
        if (!memory->array) launch->addresses[i] = cuda_address(command->bindings[i]);
        launch->arguments[i] =
            memory->array ? (void *)memory->samplers : (void *)&launch->addresses[i];
    }
    /* The driver reads only as many arguments as the kernel has. */
    launch->arguments[command->binding_count] = command->arguments;
    for (size_t i = 0; i < kernel->argument_count; i++) {
        ForeignArgument argument = kernel->arguments[i];
        launch->arguments[i] = argument.is_buffer ? (void *)&launch->addresses[argument.place]
                                                  : (char *)command->arguments + argument.place;
    }
    launch->node = (CudaKernelNode){
        .function = kernel->function,
        .groups = {command->groups[0], command->groups[1], command->groups[2]},
        .group_size = {kernel->group_size[0], kernel->group_size[1], kernel->group_size[2]},
        .arguments = launch->arguments,
    };
}

static plait_status submit_launch(CudaDevice *device, const Command *command) {
    CudaLaunch launch;
    cuda_launch_prepare(&launch, command);
    const CudaKernelNode *node = &launch.node;
    return CUDA_CALL(cuLaunchKernel, node->function, node->groups[0], node->groups[1],
                     node->groups[2], node->group_size[0], node->group_size[1], node->group_size[2],
                     0, device->stream, node->arguments, NULL);
}

static plait_status submit_fill(CudaDevice *device, const Command *command) {
    uint32_t word = 0;
    memcpy(&word, command->arguments, sizeof word);
    Span span = command->bindings[0];
    return CUDA_CALL(cuMemsetD32Async, cuda_address(span), word, span.size / sizeof word,
                     device->stream);
}

static plait_status submit_routine(CudaDevice *device, const Routine *routine,
                                   const Span *bindings) {
    if (routine->kind == ROUTINE_MATRIX) return cuda_solver_run(device, &routine->matrix, bindings);
    return cuda_plan_run(device, routine, bindings);
}

plait_status cuda_submit(CudaDevice *device, const Command *command) {
    const Span *bindings = command->bindings;
    switch (command->kind) {
    case COMMAND_LAUNCH: return submit_launch(device, command);
    case COMMAND_MATMUL: return cuda_blas_multiply(device, command);
    case COMMAND_ROUTINE: return submit_routine(device, command->arguments, bindings);
    case COMMAND_FILL: return submit_fill(device, command);
    case COMMAND_COPY:
        return CUDA_CALL(cuMemcpyAsync, cuda_address(bindings[1]), cuda_address(bindings[0]),
                         bindings[0].size, device->stream);
    }
    return FAIL(PLAIT_ERROR_ARGUMENT, "CUDA: unknown command %d", (int)command->kind);
}
