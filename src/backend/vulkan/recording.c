/* Command lists that are recorded once and submitted many times.
 *
 * A recording has a ring of copies, each with its own command buffers and block of arguments, so
 * that the host can prepare one while others run. New scalars and addresses only rewrite the block.
 * A copy is recorded again only if a buffer that its commands name by handle has changed. */
#include "backend/vulkan/driver.h"

#include "core/arena.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { COPY_COUNT = 8, PART_COMMANDS = 1024, MAX_BLOCK_BYTES = 256 << 20 };

typedef struct {
    uint32_t argument_offset; /* Within a block. */
    bool ends_part;           /* A long list is cut into several submissions. */
    size_t first_binding;
    uint64_t changed_in; /* The number of the latest replay that changed it. */
} Step;

typedef struct {
    uint64_t identity;
    uint64_t offset;
    uint64_t size;
} NamedBuffer;

typedef struct {
    VkCommandBuffer *parts;
    VkDescriptorPool descriptors;
    NamedBuffer *named; /* What `parts` were recorded with, for each binding. */
    bool is_recorded;
    uint64_t current_in;  /* The number of the replay that it was last prepared for, from 1. */
    uint64_t submissions; /* It is idle when so many have finished. */
} Copy;

typedef struct {
    Arena arena;
    Step *steps;
    size_t step_count;
    size_t binding_count;
    uint32_t part_count;
    uint32_t set_count; /* Of descriptors, in one copy. */
    uint32_t block_bytes;
    ArgumentBuffer arguments;
    Copy copies[COPY_COUNT];
    uint64_t replays;
} VulkanRecording;

static plait_status plan_steps(VulkanDriver *driver, VulkanRecording *recording,
                               const Command *commands, size_t count) {
    recording->step_count = count;
    recording->steps = ARENA_ARRAY(&recording->arena, Step, count);
    if (!recording->steps) return PLAIT_ERROR_MEMORY;
    Workload workload = {0};
    for (size_t i = 0; i < count; i++) {
        bool ends_part =
            vulkan_workload_add(driver, &workload, &commands[i], PART_COMMANDS) || i + 1 == count;
        if (ends_part) workload = (Workload){0};
        recording->steps[i] =
            (Step){recording->block_bytes, ends_part, recording->binding_count, 1};
        recording->part_count += ends_part;
        recording->set_count += vulkan_uses_descriptors(driver, &commands[i]);
        recording->binding_count += commands[i].binding_count;
        recording->block_bytes += vulkan_argument_room(driver, &commands[i]);
        if (recording->block_bytes > MAX_BLOCK_BYTES) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED,
                        "a recording of %zu commands passes the limit of %d bytes of arguments",
                        count, MAX_BLOCK_BYTES);
        }
    }
    return PLAIT_OK;
}

static plait_status create_copy(VulkanDriver *driver, VulkanRecording *recording, Copy *copy) {
    copy->parts = ARENA_ARRAY(&recording->arena, VkCommandBuffer, recording->part_count);
    copy->named = ARENA_ARRAY(&recording->arena, NamedBuffer, recording->binding_count + 1);
    if (!copy->parts || !copy->named) return PLAIT_ERROR_MEMORY;
    TRY(vulkan_command_buffers_create(driver, recording->part_count, copy->parts));
    return vulkan_binding_pool_create(driver, recording->set_count, &copy->descriptors);
}

static uint32_t argument_offset(const VulkanRecording *recording, const Copy *copy, size_t step) {
    uint32_t block = (uint32_t)(copy - recording->copies) * recording->block_bytes;
    return block + recording->steps[step].argument_offset;
}

/* Notes the buffers that a command names by handle. True if any differs from before. */
static bool rename_buffers(const VulkanDriver *driver, const Command *command, NamedBuffer *named) {
    if (command->kind == COMMAND_LAUNCH && !vulkan_uses_descriptors(driver, command)) return false;
    bool differs = false;
    for (uint32_t i = 0; i < command->binding_count; i++) {
        Span span = command->bindings[i];
        NamedBuffer now = {vulkan_buffer_of(span)->identity, span.offset, span.size};
        differs |= memcmp(&now, &named[i], sizeof now) != 0;
        named[i] = now;
    }
    return differs;
}

/* Records the steps from `*next` to the end of their part. */
static plait_status record_part(VulkanDriver *driver, const VulkanRecording *recording,
                                const Copy *copy, const Encoder *encoder, const Command *commands,
                                size_t *next) {
    TRY(vulkan_check(vulkan_encoder_begin(encoder, 0), "begin a command buffer"));
    if (*next == 0) vulkan_encode_barrier(encoder);
    plait_status status = PLAIT_OK;
    for (bool is_last = false; !is_last && status == PLAIT_OK; ++*next) {
        Command command = commands[*next];
        if (*next == 0) command.needs_barrier = false;
        status = vulkan_encode(driver, encoder, &command, argument_offset(recording, copy, *next));
        is_last = recording->steps[*next].ends_part;
    }
    /* Even after a failure, or the buffer could not be begun again. */
    VkResult result = vulkan.EndCommandBuffer(encoder->commands);
    return status != PLAIT_OK ? status : vulkan_check(result, "record a command buffer");
}

static plait_status record_copy(VulkanDriver *driver, const VulkanRecording *recording, Copy *copy,
                                const Command *commands) {
    if (copy->descriptors) vulkan.ResetDescriptorPool(driver->device, copy->descriptors, 0);
    Ordering ordering = {0};
    size_t next = 0;
    for (uint32_t part = 0; part < recording->part_count; part++) {
        Encoder encoder = {copy->parts[part], copy->descriptors, &recording->arguments, &ordering};
        TRY(record_part(driver, recording, copy, &encoder, commands, &next));
    }
    copy->is_recorded = true;
    return PLAIT_OK;
}

/* Brings an idle copy up to date with `commands`. */
static plait_status prepare_copy(VulkanDriver *driver, VulkanRecording *recording, Copy *copy,
                                 const Command *commands) {
    for (size_t i = 0; i < recording->step_count; i++) {
        const Step *step = &recording->steps[i];
        if (step->changed_in <= copy->current_in) continue;
        char *place = recording->arguments.buffer.mapped + argument_offset(recording, copy, i);
        vulkan_write_arguments(driver, &commands[i], place);
        if (rename_buffers(driver, &commands[i], copy->named + step->first_binding)) {
            copy->is_recorded = false;
        }
    }
    copy->current_in = recording->replays;
    return copy->is_recorded ? PLAIT_OK : record_copy(driver, recording, copy, commands);
}

static plait_status fill_recording(VulkanDriver *driver, VulkanRecording *recording,
                                   const Command *commands, size_t count) {
    TRY(plan_steps(driver, recording, commands, count));
    TRY(vulkan_arguments_create(driver, (uint64_t)COPY_COUNT * recording->block_bytes,
                                &recording->arguments));
    for (int i = 0; i < COPY_COUNT; i++) TRY(create_copy(driver, recording, &recording->copies[i]));
    return prepare_copy(driver, recording, &recording->copies[0], commands);
}

plait_status vulkan_record(Driver *handle, const Command *commands, size_t count,
                           Recording **result) {
    VulkanRecording *recording = calloc(1, sizeof *recording);
    if (!recording) return FAIL_HOST_MEMORY();
    plait_status status = fill_recording(vulkan_driver(handle), recording, commands, count);
    if (status == PLAIT_OK) {
        *result = (Recording *)recording;
    } else {
        vulkan_discard(handle, (Recording *)recording);
    }
    return status;
}

plait_status vulkan_replay(Driver *handle, Recording *recorded, const Command *commands,
                           const bool *changed) {
    VulkanDriver *driver = vulkan_driver(handle);
    VulkanRecording *recording = (VulkanRecording *)recorded;
    Copy *copy = &recording->copies[recording->replays++ % COPY_COUNT];
    for (size_t i = 0; i < recording->step_count; i++) {
        if (changed[i]) recording->steps[i].changed_in = recording->replays;
    }
    TRY(vulkan_wait_for(driver, copy->submissions));
    TRY(prepare_copy(driver, recording, copy, commands));
    for (uint32_t part = 0; part < recording->part_count; part++) {
        TRY(vulkan_batch_submit(driver, copy->parts[part]));
    }
    copy->submissions = driver->submitted;
    driver->ordering = (Ordering){.needs_barrier = true, .has_transfers = true};
    return PLAIT_OK;
}

void vulkan_discard(Driver *handle, Recording *recorded) {
    VulkanDriver *driver = vulkan_driver(handle);
    VulkanRecording *recording = (VulkanRecording *)recorded;
    for (int i = 0; i < COPY_COUNT; i++) {
        Copy *copy = &recording->copies[i];
        if (copy->parts) {
            vulkan.FreeCommandBuffers(driver->device, driver->command_pool, recording->part_count,
                                      copy->parts);
        }
        vulkan.DestroyDescriptorPool(driver->device, copy->descriptors, NULL);
    }
    vulkan_arguments_destroy(driver, &recording->arguments);
    arena_free(&recording->arena);
    free(recording);
}
