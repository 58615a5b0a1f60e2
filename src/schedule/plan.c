#include "schedule/plan.h"

#include "schedule/emitter.h"
#include "schedule/stages.h"

#include <stdlib.h>

static plait_status emit_matmul(Emitter *emitter, const Draft *draft) {
    Value *const *values = draft->bindings;
    Emission emission = {
        .command = {.kind = COMMAND_MATMUL,
                    .binding_count = 3,
                    .argument_bytes = sizeof(Matmul),
                    .arguments = draft->matmul},
        .bindings = {{values[0]->slot, false, 0},
                     {values[1]->slot, false, 0},
                     {values[2]->slot, true, 3}},
    };
    TRY(kernel_cache_routine(emitter->plan->schedule.device, "matmul", &emission.usage.kernel));
    return emit(emitter, &emission);
}

static bool is_in_place(const Draft *draft, const Value *result) {
    for (int i = 0; i < draft->input_count; i++) {
        if (draft->bindings[i]->slot == result->slot) return true;
    }
    return false;
}

static plait_status emit_group(Emitter *emitter, const Group *group) {
    const Draft *draft = &group->draft;
    const Value *base = NULL;
    emitter->memory.step = group->position + 1;
    for (int i = draft->input_count; i < draft->binding_count; i++) {
        const Value *result = draft->bindings[i];
        base = schedule_base_of(&emitter->plan->schedule, result->node);
        TRY(memory_place(&emitter->memory, draft, i));
        if (base && base->slot != result->slot) TRY(emit_copy(emitter, base->slot, result->slot));
        if (!base && !is_in_place(draft, result)) TRY(emit_poison(emitter, result->slot));
    }
    if (draft->fusion) TRY(emit_fusion(emitter, draft, base != NULL));
    if (draft->matmul) TRY(emit_matmul(emitter, draft));
    if (draft->launch)
        TRY((draft->launch->kernel ? emit_user_launch : emit_routine)(emitter, draft));
    return memory_end_step(&emitter->memory, group);
}

static plait_status finish_batch(Emitter *emitter) {
    Plan *plan = emitter->plan;
    Batch *batch = &plan->batch;
    TRY(kernel_cache_build(batch->device));
    const size_t count = emitter->commands.count;
    batch->commands = arena_copy(&plan->arena, emitter->commands.items, count * sizeof(Command));
    batch->usages = arena_copy(&plan->arena, emitter->usages.items, count * sizeof(Usage));
    batch->changed = ARENA_ARRAY(&plan->arena, bool, count);
    batch->buffers = ARENA_ARRAY(&plan->arena, Buffer *, plan->slots.count);
    if (!batch->commands || !batch->usages || !batch->changed || !batch->buffers)
        return PLAIT_ERROR_MEMORY;
    batch->count = count;
    for (size_t i = 0; i < count; i++) {
        Kernel *kernel = batch->usages[i].kernel;
        if (kernel)
            batch->commands[i].executable = kernel_retain(batch->device, kernel)->executable;
    }
    return PLAIT_OK;
}

static bool is_recorded(const PlanRequest *request) {
    return request->is_program && request->device->backend->record;
}

static plait_status emit_all(Emitter *emitter, const PlanRequest *request) {
    Schedule *schedule = &emitter->plan->schedule;
    choose_anchors(schedule);
    TRY(memory_house_states(&emitter->memory, request));
    TRY(form_groups(schedule));
    if (request->state_count > 0) memory_hasten_updates(emitter->plan);
    TRY(memory_begin(&emitter->memory));
    for (size_t position = 0; position < schedule->order_count; position++) {
        if (schedule->order[position]) TRY(emit_group(emitter, schedule->order[position]));
    }
    for (size_t i = 0; i < request->state_count; i++) {
        int home = value_of(schedule, request->states[i].argument)->slot;
        int slot = value_of(schedule, request->states[i].successor)->slot;
        if (slot != home) TRY(emit_copy(emitter, slot, home));
    }
    if (request->is_program) TRY(memory_share_buffers(emitter->plan));
    TRY(finish_batch(emitter));
    return is_recorded(request) ? stages_gather(emitter->plan) : PLAIT_OK;
}

static plait_status list_nodes(const PlanRequest *request, Schedule *schedule) {
    /* A state that nothing reads still needs its slot. */
    size_t start_count = request->root_count + request->state_count;
    Node **starts = ARENA_ARRAY(schedule->arena, Node *, start_count);
    if (!starts) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < request->root_count; i++) starts[i] = request->roots[i];
    for (size_t i = 0; i < request->state_count; i++)
        starts[request->root_count + i] = request->states[i].argument;
    return walk_graph(starts, start_count, node_is_lazy, &schedule->nodes);
}

static plait_status list_values(const PlanRequest *request, Schedule *schedule) {
    if (schedule->nodes.count == 0) TRY(list_nodes(request, schedule));
    schedule->values = ARENA_ARRAY(schedule->arena, Value, schedule->nodes.count);
    if (!schedule->values) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < schedule->nodes.count; i++) {
        schedule->values[i] =
            (Value){.node = schedule->nodes.items[i], .slot = NO_SLOT, .home = NO_SLOT};
    }
    for (size_t i = 0; i < request->root_count; i++)
        value_of(schedule, request->roots[i])->is_root = true;
    return PLAIT_OK;
}

plait_status plan_create(const PlanRequest *request, Plan *plan) {
    plan->batch.device = plan->schedule.device = request->device;
    /* Only a program outlives its schedule, so only then is a second arena worth its allocation. */
    plan->schedule.arena = request->is_program ? &plan->scratch : &plan->arena;
    TRY(kernel_cache_shed(request->device));
    TRY(list_values(request, &plan->schedule));
    Emitter emitter = {.plan = plan, .memory = {.plan = plan, .is_program = request->is_program}};
    if (is_recorded(request)) emitter.memory.spare_bytes = SPARE_BYTES;
    plait_status status = emit_all(&emitter, request);
    if (status != PLAIT_OK) kernel_cache_cancel(request->device);
    free(emitter.memory.vacant_slots.items);
    free(emitter.commands.items);
    free(emitter.usages.items);
    return status;
}

void plan_drop_schedule(Plan *plan) {
    free(plan->schedule.nodes.items);
    arena_free(&plan->scratch);
    plan->schedule = (Schedule){0};
}

void plan_release_buffers(Plan *plan) {
    for (size_t i = 0; plan->batch.buffers && i < plan->slots.count; i++) {
        buffer_release(plan->batch.device, plan->batch.buffers[i]);
        plan->batch.buffers[i] = NULL;
    }
}

void plan_free(Plan *plan) {
    batch_discard(&plan->batch);
    for (size_t i = 0; i < plan->batch.count; i++) {
        Kernel *kernel = plan->batch.usages[i].kernel;
        if (kernel) kernel_release(plan->batch.device, kernel);
    }
    plan_release_buffers(plan);
    plan_drop_schedule(plan);
    free(plan->slots.items);
    free(plan->scalar_uses.items);
    arena_free(&plan->arena);
}
