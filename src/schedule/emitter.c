#include "schedule/emitter.h"

plait_status emit(Emitter *emitter, const Emission *emission) {
    Arena *arena = &emitter->plan->arena;
    Command command = emission->command;
    Usage usage = emission->usage;
    command.bindings = ARENA_ARRAY(arena, Span, command.binding_count);
    command.arguments = arena_copy(arena, command.arguments, command.argument_bytes);
    usage.bindings = arena_copy(arena, emission->bindings, command.binding_count * sizeof(Binding));
    if (usage.check.call && command.arguments) {
        usage.fault_argument = (char *)command.arguments + emission->fault_slot_at;
        emitter->plan->batch.check_count++;
    }
    bool is_stored = command.bindings && command.arguments && usage.bindings &&
                     LIST_PUSH(emitter->commands, command) && LIST_PUSH(emitter->usages, usage);
    return is_stored ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

plait_status emit_copy(Emitter *emitter, int from, int to) {
    return emit(emitter, &(Emission){.command = {.kind = COMMAND_COPY, .binding_count = 2},
                                     .bindings = {{from, false, 0}, {to, true, 1}}});
}

plait_status emit_fill(Emitter *emitter, int slot, uint32_t word) {
    Command fill = {.kind = COMMAND_FILL,
                    .binding_count = 1,
                    .argument_bytes = sizeof word,
                    .arguments = &word};
    return emit(emitter, &(Emission){.command = fill, .bindings = {{slot, true, 0}}});
}

/* All ones is NaN in every float type. */
plait_status emit_poison(Emitter *emitter, int slot) {
    if (!emitter->plan->schedule.device->options.portable_floor) return PLAIT_OK;
    return emit_fill(emitter, slot, UINT32_MAX);
}

plait_status emit_scalar_use(Emitter *emitter, Node *scalar, size_t offset, size_t size) {
    if (!scalar->is_symbolic) return PLAIT_OK;
    size_t index = emitter->commands.count - 1;
    ScalarUse use = {index, (char *)emitter->commands.items[index].arguments + offset, size,
                     scalar};
    return LIST_PUSH(emitter->plan->scalar_uses, use) ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}
