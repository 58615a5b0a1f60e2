/* Gathers commands into batches of one submission each. wgpu places the barriers itself. */
#include "backend/webgpu/device.h"
#include "core/error.h"
#include "core/system.h"

#include <string.h>

enum {
    BATCH_COMMANDS = 128,
    EARLY_COMMANDS = 4,
    EARLY_BYTES = 256 << 20,
    UNIFORM_ALIGNMENT = 256,
    POLLING_NANOSECONDS = 20000000,
};

static void end_pass(WebgpuBatch *batch) {
    if (!batch->pass) return;
    wgpu.ComputePassEncoderEnd(batch->pass);
    wgpu.ComputePassEncoderRelease(batch->pass);
    batch->pass = NULL;
}

WgpuEncoder *webgpu_encoder(WebgpuDevice *device) {
    WebgpuBatch *batch = &device->batch;
    end_pass(batch);
    if (!batch->encoder) batch->encoder = wgpu.DeviceCreateCommandEncoder(device->handle, NULL);
    return batch->encoder;
}

void webgpu_batch_drop(WebgpuDevice *device) {
    end_pass(&device->batch);
    if (device->batch.encoder) wgpu.CommandEncoderRelease(device->batch.encoder);
    device->batch = (WebgpuBatch){0};
    device->batch_number++;
}

/* Waking a blocked thread takes from 30 to 500 us. A software driver needs the core more. */
static void wait_until_idle(WebgpuDevice *device) {
    bool is_idle = false;
    if (device->adapter->kind == PLAIT_DEVICE_DISCRETE_GPU) {
        uint64_t deadline = system_nanoseconds() + POLLING_NANOSECONDS;
        while (!is_idle && system_nanoseconds() < deadline) {
            is_idle = wgpu.DevicePoll(device->handle, false, NULL);
        }
    }
    if (!is_idle) wgpu.DevicePoll(device->handle, true, NULL);
    memset(device->submissions, 0, sizeof device->submissions);
    device->is_busy = false;
}

static void start_batch(WebgpuDevice *device, WgpuCommands *commands) {
    /* wgpu holds memory for every batch until it has finished. */
    uint64_t *oldest = &device->submissions[device->batch_number % WEBGPU_BATCHES_IN_FLIGHT];
    if (*oldest) wgpu.DevicePoll(device->handle, true, oldest);
    *oldest = wgpu.QueueSubmitForIndex(device->queue, commands ? 1 : 0, &commands);
    device->is_busy = true;
}

plait_status webgpu_flush(Driver *driver) {
    WebgpuDevice *device = webgpu_device(driver);
    WebgpuBatch *batch = &device->batch;
    if (!batch->encoder && !batch->uploaded_bytes) return webgpu_check(device, "start work");
    if (batch->uniform_bytes) {
        wgpu.QueueWriteBuffer(device->queue, device->uniforms, 0, device->pending_uniforms,
                              batch->uniform_bytes);
    }
    end_pass(batch);
    WgpuCommands *commands =
        batch->encoder ? wgpu.CommandEncoderFinish(batch->encoder, NULL) : NULL;
    /* Finishing an encoder shows up a lost device too. */
    if (webgpu_has_failed(device) || (!commands && webgpu_is_lost(device)))
        device->has_stopped = true;

    if (!device->has_stopped) start_batch(device, commands);
    if (commands) wgpu.CommandBufferRelease(commands);
    webgpu_batch_drop(device);
    return webgpu_check(device, "start work");
}

plait_status webgpu_wait(Driver *driver) {
    WebgpuDevice *device = webgpu_device(driver);
    TRY(webgpu_flush(driver));
    if (device->is_busy) wait_until_idle(device);
    return webgpu_check(device, "finish work");
}

static plait_status encode_launch(WebgpuDevice *device, const Command *launch) {
    const WebgpuKernel *kernel = (const WebgpuKernel *)launch->executable;
    WebgpuBatch *batch = &device->batch;
    uint32_t room = (uint32_t)round_up(kernel->uniform_bytes, UNIFORM_ALIGNMENT);
    if (batch->uniform_bytes + room > WEBGPU_UNIFORM_BYTES) TRY(webgpu_flush((Driver *)device));
    WgpuGroup *group = NULL;
    TRY(webgpu_group_find(device, launch, &group));

    uint32_t offset = batch->uniform_bytes;
    char *uniform = device->pending_uniforms + offset;
    const size_t zero_bytes = webgpu_zero_bytes(kernel);
    memset(uniform, 0, zero_bytes);
    if (launch->argument_bytes) {
        memcpy(uniform + zero_bytes, launch->arguments, launch->argument_bytes);
    }
    batch->uniform_bytes += room;

    if (!batch->pass) {
        batch->pass = wgpu.CommandEncoderBeginComputePass(webgpu_encoder(device), NULL);
    }
    wgpu.ComputePassEncoderSetPipeline(batch->pass, kernel->pipeline);
    wgpu.ComputePassEncoderSetBindGroup(batch->pass, 0, group, kernel->uniform_bytes > 0, &offset);
    wgpu.ComputePassEncoderDispatchWorkgroups(batch->pass, launch->groups[0], launch->groups[1],
                                              launch->groups[2]);
    return PLAIT_OK;
}

static plait_status encode(WebgpuDevice *device, const Command *command) {
    if (command->kind == COMMAND_LAUNCH) return encode_launch(device, command);
    if (command->kind == COMMAND_MATMUL || command->kind == COMMAND_ROUTINE) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "WebGPU has no routines of its own");
    }
    Command launch;
    TRY(webgpu_move_as_launch(device, command, &launch));
    return encode_launch(device, &launch);
}

/* An idle GPU gets the first commands while the host encodes the rest, unless that would put a
 * pause between two readings of its clock. */
static bool should_start_early(const WebgpuDevice *device) {
    const WebgpuBatch *batch = &device->batch;
    return !device->is_busy && !batch->is_timed &&
           (batch->commands >= EARLY_COMMANDS || batch->bound_bytes >= EARLY_BYTES);
}

plait_status webgpu_submit(Driver *driver, const Command *command) {
    WebgpuDevice *device = webgpu_device(driver);
    WebgpuBatch *batch = &device->batch;
    if (device->has_error || device->has_stopped) return webgpu_check(device, "queue a command");
    if (should_start_early(device)) TRY(webgpu_flush(driver));
    for (uint32_t i = 0; i < command->binding_count; i++)
        TRY(webgpu_span_check(device, command->bindings[i]));
    Span spans[MAX_BINDINGS];
    Command padded = *command;
    padded.bindings = spans;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        spans[i] = command->bindings[i];
        if (spans[i].size % 16) webgpu_span_pad(device, &spans[i]);
    }
    TRY(encode(device, &padded));
    for (uint32_t i = 0; i < command->binding_count; i++) {
        webgpu_buffer(command->bindings[i])->last_batch = device->batch_number;
        batch->bound_bytes += command->bindings[i].size;
    }
    /* Systems reset a GPU that spends seconds on one batch, and bytes stand in for time. */
    int size_bits = device->adapter->kind == PLAIT_DEVICE_DISCRETE_GPU ? 31 : 27;
    bool is_full = ++batch->commands >= BATCH_COMMANDS || batch->bound_bytes >> size_bits;
    return is_full || webgpu_has_failed(device) ? webgpu_flush(driver) : PLAIT_OK;
}
