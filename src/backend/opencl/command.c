/* Queues single commands. The queue is in order, so none needs a barrier. */
#include "backend/opencl/device.h"
#include "codegen/printer_opencl.h"
#include "core/error.h"

#include <string.h>

_Static_assert(SPAN_ALIGNMENT % OPENCL_OFFSET_UNIT == 0, "offsets must be whole units");

static plait_status set_buffer(const OpenclKernel *kernel, uint32_t index, ClBuffer *buffer) {
    return OPENCL_CALL(clSetKernelArg, kernel->handle, index, sizeof(ClBuffer *),
                       (const void *)&buffer);
}

/* Offsets are passed as numbers: a sub-buffer would be one more object to make for each span, and
 * a kernel may not write to one while it uses the parent. */
static plait_status set_arguments(OpenclDevice *device, const Command *command) {
    const OpenclKernel *kernel = (const OpenclKernel *)command->executable;
    uint32_t count = command->binding_count;
    uint32_t words[OPENCL_MAX_ARGUMENT_WORDS];
    words[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        TRY(set_buffer(kernel, i, opencl_buffer(command->bindings[i])));
        words[1 + i] = (uint32_t)(command->bindings[i].offset / OPENCL_OFFSET_UNIT);
    }
    if (kernel->param_words) {
        memcpy(&words[1 + count], command->arguments, kernel->param_words * sizeof *words);
    }
    size_t bytes = opencl_argument_words(count, kernel->param_words) * sizeof *words;
    if (!kernel->has_arguments_in_memory) {
        return OPENCL_CALL(clSetKernelArg, kernel->handle, count, bytes, words);
    }
    TRY(opencl_upload(device, device->scratch, 0, (const char *)words, bytes));
    return set_buffer(kernel, count, device->scratch);
}

static plait_status launch(OpenclDevice *device, const Command *command) {
    const OpenclKernel *kernel = (const OpenclKernel *)command->executable;
    if (kernel->foreign_arguments) return opencl_foreign_launch(device, command);
    TRY(set_arguments(device, command));
    const size_t group[] = {kernel->group_size, 1, 1};
    const size_t threads[] = {command->groups[0] * group[0], command->groups[1],
                              command->groups[2]};
    return OPENCL_CALL(clEnqueueNDRangeKernel, device->queue, kernel->handle, 3, NULL, threads,
                       group, 0, NULL, NULL);
}

plait_status opencl_copy(OpenclDevice *device, Span from, Span to) {
    return OPENCL_CALL(clEnqueueCopyBuffer, device->queue, opencl_buffer(from), opencl_buffer(to),
                       from.offset, to.offset, to.size, 0, NULL, NULL);
}

/* Sets the first word, and then doubles what is filled until it is all. */
static plait_status fill_by_copying(OpenclDevice *device, Span span, const void *word) {
    TRY(opencl_upload(device, opencl_buffer(span), span.offset, word, sizeof(uint32_t)));
    for (uint64_t filled = sizeof(uint32_t); filled < span.size; filled *= 2) {
        uint64_t size = (uint64_t)min_i64((int64_t)filled, (int64_t)(span.size - filled));
        TRY(opencl_copy(device, span, (Span){span.memory, span.offset + filled, size}));
    }
    return PLAIT_OK;
}

static plait_status fill(OpenclDevice *device, Span span, const void *word) {
    /* Some of NVIDIA's drivers fill wrongly past 2 GiB. */
    if (span.offset + span.size > INT32_MAX) return fill_by_copying(device, span, word);
    return OPENCL_CALL(clEnqueueFillBuffer, device->queue, opencl_buffer(span), word,
                       sizeof(uint32_t), span.offset, span.size, 0, NULL, NULL);
}

plait_status opencl_submit(OpenclDevice *device, const Command *command) {
    switch (command->kind) {
    case COMMAND_LAUNCH: return launch(device, command);
    case COMMAND_COPY: return opencl_copy(device, command->bindings[0], command->bindings[1]);
    case COMMAND_FILL: return fill(device, command->bindings[0], command->arguments);
    default: return FAIL(PLAIT_ERROR_ARGUMENT, "OpenCL: unknown command %d", (int)command->kind);
    }
}
