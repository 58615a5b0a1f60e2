#include "runtime/batch.h"

#include "runtime/texture.h"

#include <string.h>

static Buffer *buffer_of(const Batch *batch, const Binding *binding) {
    if (binding->buffer == FAULT_TABLE) return batch->device->faults.table;
    return batch->buffers[binding->buffer];
}

/* Either buffer may be the larger: one may be shared, and imported memory has no spare room. */
static uint64_t copied_bytes(const Batch *batch, const Binding *bindings) {
    const uint64_t from = buffer_of(batch, &bindings[0])->span.size;
    const uint64_t to = buffer_of(batch, &bindings[1])->span.size;
    return from < to ? from : to;
}

static void bind_spans(Batch *batch, size_t index) {
    Command *command = &batch->commands[index];
    const Binding *bindings = batch->usages[index].bindings;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        Buffer *buffer = buffer_of(batch, &bindings[i]);
        if (buffer->textures && bindings[i].is_written) textures_outdate(buffer);
        Span span = buffer->span;
        if (command->kind == COMMAND_COPY) span.size = copied_bytes(batch, bindings);
        if (memcmp(&span, &command->bindings[i], sizeof span) != 0) batch->changed[index] = true;
        command->bindings[i] = span;
    }
}

static void spread_taint(Batch *batch, size_t index) {
    Device *device = batch->device;
    const Usage *usage = &batch->usages[index];
    uint32_t binding_count = batch->commands[index].binding_count;
    uint32_t slot = 0;
    if (usage->check.call) {
        slot = faults_claim(device, usage->check);
        memcpy(usage->fault_argument, &slot, sizeof slot);
        batch->changed[index] = true;
    }
    /* A binding may be both a source and a result, so none changes until all are known. */
    Taint results[MAX_BINDINGS];
    for (uint32_t i = 0; i < binding_count; i++) {
        if (!usage->bindings[i].is_written) continue;
        uint32_t sources = usage->bindings[i].sources;
        taint_clear(&results[i]);
        if (sources & OWN_CHECK) taint_add_slot(device, &results[i], slot);
        for (uint32_t j = 0; j < binding_count; j++) {
            if (!((sources >> j) & 1)) continue;
            taint_merge(device, &results[i], &buffer_of(batch, &usage->bindings[j])->taint);
        }
    }
    for (uint32_t i = 0; i < binding_count; i++) {
        if (usage->bindings[i].is_written)
            buffer_of(batch, &usage->bindings[i])->taint = results[i];
    }
}

/* Sets needs_barrier if the command conflicts with one since the last barrier. */
static void find_hazard(Batch *batch, size_t index) {
    Command *command = &batch->commands[index];
    const Binding *bindings = batch->usages[index].bindings;
    uint64_t *now = &batch->device->barrier_count;
    command->needs_barrier = false;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        if (!binding_orders(batch->device, &bindings[i])) continue;
        const Buffer *buffer = buffer_of(batch, &bindings[i]);
        command->needs_barrier |=
            buffer->written_at == *now || (bindings[i].is_written && buffer->read_at == *now);
    }
    *now += command->needs_barrier;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        Buffer *buffer = buffer_of(batch, &bindings[i]);
        *(bindings[i].is_written ? &buffer->written_at : &buffer->read_at) = *now;
    }
}

static void ready_command(Batch *batch, size_t index) {
    bind_spans(batch, index);
    if (batch->device->faults.table || batch->device->faults.has_spoilt) spread_taint(batch, index);
    Kernel *kernel = batch->usages[index].kernel;
    if (!kernel) return;
    kernel->launches++;
    batch->device->kernel_launches++;
}

/* The image that a binding is taken as, if it is a texture. */
static const TextureShape *image_of(const Usage *usage, uint32_t binding) {
    return usage->images && usage->images[binding].rank ? &usage->images[binding] : NULL;
}

static plait_status prepare_textures(Batch *batch, size_t index) {
    const Usage *usage = &batch->usages[index];
    for (uint32_t i = 0; i < batch->commands[index].binding_count; i++) {
        const TextureShape *image = image_of(usage, i);
        if (image)
            TRY(texture_prepare(batch->device, buffer_of(batch, &usage->bindings[i]), image));
    }
    return PLAIT_OK;
}

static plait_status bind_textures(Batch *batch, size_t index) {
    const Usage *usage = &batch->usages[index];
    Command *command = &batch->commands[index];
    for (uint32_t i = 0; i < command->binding_count; i++) {
        const TextureShape *image = image_of(usage, i);
        if (!image) continue;
        TRY(texture_bind(batch->device, buffer_of(batch, &usage->bindings[i]), image,
                         &command->bindings[i]));
    }
    return PLAIT_OK;
}

static plait_status prepare_routines(Batch *batch) {
    for (size_t i = 0; batch->device->backend->prepare_routine && i < batch->count; i++) {
        if (batch->commands[i].kind != COMMAND_ROUTINE) continue;
        TRY(DRIVER_CALL(batch->device, prepare_routine, batch->commands[i].arguments));
    }
    return PLAIT_OK;
}

/* Routines come last, since what they take is lost if another step trims the pool. */
plait_status batch_prepare(Batch *batch) {
    for (size_t i = 0; batch->has_textures && i < batch->count; i++)
        TRY(prepare_textures(batch, i));
    if (batch->check_count) TRY(faults_reserve(batch->device, batch->check_count));
    plait_status status = prepare_routines(batch);
    if (status != PLAIT_ERROR_MEMORY) return status;
    TRY(pool_trim(batch->device));
    return prepare_routines(batch);
}

plait_status batch_submit(Batch *batch) {
    Device *device = batch->device;
    batch->has_started = true;
    for (size_t i = 0; i < batch->count; i++) {
        Command *command = &batch->commands[i];
        Kernel *kernel = batch->usages[i].kernel;
        bool recorded_barrier = command->needs_barrier;
        if (batch->usages[i].check.call) TRY(faults_reserve(device, 1));
        ready_command(batch, i);
        if (batch->has_textures) TRY(bind_textures(batch, i));
        find_hazard(batch, i);
        plait_status status = kernel && device->profiler.is_on
                                  ? profiler_submit(device, kernel, command)
                                  : DRIVER_CALL(device, submit, command);
        command->needs_barrier = recorded_barrier;
        TRY(status);
    }
    return device->awaits_download ? PLAIT_OK : device_flush(device);
}

static plait_status record(Batch *batch) {
    Device *device = batch->device;
    /* A recording is ordered against everything else, so only hazards within it count. That leaves
     * the marks of unrecorded commands wrong, unless the device is idle. */
    TRY(device_wait(device));
    device->barrier_count++;
    for (size_t i = 0; i < batch->count; i++) find_hazard(batch, i);
    TRY(DRIVER_CALL(device, record, batch->commands, batch->count, &batch->recording));
    memset(batch->changed, false, batch->count);
    batch->pool_generation = device->pool.generation;
    return PLAIT_OK;
}

plait_status batch_replay(Batch *batch) {
    Device *device = batch->device;
    device->replays++;
    if (!device->backend->record || device->profiler.is_on || batch->count == 0 ||
        batch->has_textures) {
        return batch_submit(batch);
    }
    for (size_t i = 0; i < batch->count; i++) ready_command(batch, i);
    if (!batch->recording) TRY(record(batch));
    if (batch->pool_generation != device->pool.generation)
        memset(batch->changed, true, batch->count);
    batch->has_started = true;
    TRY(DRIVER_CALL(device, replay, batch->recording, batch->commands, batch->changed));
    memset(batch->changed, false, batch->count);
    batch->pool_generation = device->pool.generation;
    device->barrier_count++;
    return PLAIT_OK;
}

void batch_discard(Batch *batch) {
    if (!batch->recording) return;
    (void)device_wait(batch->device);
    DRIVER_RETURN(batch->device, discard, batch->recording);
    batch->recording = NULL;
}
