#include "schedule/plan.h"

#include "kernel/fusion_source.h"
#include "schedule/memory.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Plan *plan;
    MemoryPlanner memory;
    LIST(Command) commands;
    LIST(Usage) usages;
} Emitter;

/* A command before its arrays have been copied into the plan. */
typedef struct {
    Command command;
    Usage usage;
    Binding bindings[MAX_BINDINGS];
} Emission;

static plait_status emit(Emitter *emitter, const Emission *emission) {
    Arena *arena = &emitter->plan->arena;
    Command command = emission->command;
    Usage usage = emission->usage;
    command.bindings = ARENA_ARRAY(arena, Span, command.binding_count);
    command.arguments = arena_copy(arena, command.arguments, command.argument_bytes);
    usage.bindings = arena_copy(arena, emission->bindings, command.binding_count * sizeof(Binding));
    if (usage.kernel) command.executable = usage.kernel->executable;
    bool is_stored = command.bindings && command.arguments && usage.bindings &&
                     LIST_PUSH(emitter->commands, command) && LIST_PUSH(emitter->usages, usage);
    return is_stored ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

static plait_status emit_copy(Emitter *emitter, int from, int to) {
    return emit(emitter, &(Emission){.command = {.kind = COMMAND_COPY, .binding_count = 2},
                                     .bindings = {{from, false, 0}, {to, true, 1}}});
}

/* In the test mode, shows up any element that a kernel fails to write. All ones is NaN in every
 * float type. */
static plait_status emit_poison(Emitter *emitter, int slot) {
    if (!emitter->plan->schedule.device->options.portable_floor) return PLAIT_OK;
    uint32_t word = UINT32_MAX;
    Command fill = {.kind = COMMAND_FILL,
                    .binding_count = 1,
                    .argument_bytes = sizeof word,
                    .arguments = &word};
    return emit(emitter, &(Emission){.command = fill, .bindings = {{slot, true, 0}}});
}

/* Emits a launch, and notes where in its arguments each run must put the fault slot and scalars. */
static plait_status emit_launch(Emitter *emitter, const Draft *draft, Emission *emission,
                                size_t scalars_at, size_t fault_slot_at) {
    emission->usage.check = draft->check;
    emitter->plan->batch.check_count += draft->fusion->has_fault;
    TRY(emit(emitter, emission));
    size_t index = emitter->commands.count - 1;
    char *arguments = emitter->commands.items[index].arguments;
    emitter->usages.items[index].fault_argument = arguments + fault_slot_at;
    for (size_t i = 0; i < draft->fusion->scalar_count; i++) {
        ScalarUse use = {index, arguments + scalars_at + i * sizeof(uint64_t), draft->scalars[i]};
        if (use.scalar->is_symbolic && !LIST_PUSH(emitter->plan->scalar_uses, use))
            return PLAIT_ERROR_MEMORY;
    }
    return PLAIT_OK;
}

static plait_status find_compiled_kernel(Device *device, const Draft *draft, const Launch *launch,
                                         Kernel **kernel) {
    char bytes[sizeof(Tiling) + sizeof(Fusion)];
    memcpy(bytes, &launch->tiling, sizeof(Tiling));
    memcpy(bytes + sizeof(Tiling), draft->fusion, fusion_bytes(draft->fusion));
    KernelKey key = {bytes, sizeof(Tiling) + fusion_bytes(draft->fusion)};
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    Bytes source = {0};
    fusion_write_source(draft->fusion, draft->geometry, launch, &source);
    plait_status status = bytes_status(&source);
    if (status == PLAIT_OK) status = kernel_cache_compile(device, key, source.data, kernel);
    bytes_free(&source);
    return status;
}

static plait_status emit_pass(Emitter *emitter, const Draft *draft, const Launch *launch,
                              Emission emission) {
    Device *device = emitter->plan->schedule.device;
    TRY(find_compiled_kernel(device, draft, launch, &emission.usage.kernel));
    Params params;
    fusion_write_params(draft->fusion, draft->geometry, launch, &params, NULL);
    fusion_grid(launch, &device->target, emission.command.groups);
    if (params.count > MAX_PARAM_WORDS ||
        emission.command.groups[1] > device->target.max_groups[1]) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "a kernel needs more groups or parameters than %s allows", device->selector);
    }
    emission.command.arguments = params.words;
    emission.command.argument_bytes = params.count * sizeof params.words[0];
    return emit_launch(emitter, draft, &emission, 0,
                       draft->fusion->scalar_count * sizeof(uint64_t));
}

/* Two passes, joined by partial results. Those carry any fault of the first to the second. */
static plait_status emit_split(Emitter *emitter, const Draft *draft, const Launch *launches,
                               uint64_t partial_bytes, Emission emission) {
    int slot = NO_SLOT;
    TRY(memory_borrow(&emitter->memory, partial_bytes, &slot));
    TRY(emit_poison(emitter, slot));
    uint32_t partials = emission.command.binding_count++;
    emission.bindings[partials] = (Binding){slot, false, 0};
    Emission first = emission;
    first.bindings[partials] = (Binding){slot, true, draft->fusion->has_fault ? OWN_CHECK : 0};
    /* An input that is overwritten in place keeps its faults, for the second pass to find. */
    for (uint32_t i = 0; i < partials; i++) first.bindings[i].sources |= 1U << i;
    TRY(emit_pass(emitter, draft, &launches[0], first));
    for (uint32_t i = 0; i < partials; i++) {
        if (emission.bindings[i].sources & OWN_CHECK)
            emission.bindings[i].sources |= 1U << partials;
    }
    TRY(emit_pass(emitter, draft, &launches[1], emission));
    return memory_vacate(&emitter->memory, slot);
}

static plait_status emit_compiled(Emitter *emitter, const Draft *draft, const Emission *emission) {
    Launch launches[MAX_PASSES];
    uint64_t partial_bytes = 0;
    const Target *target = &emitter->plan->schedule.device->target;
    if (fusion_tile(draft->fusion, draft->geometry, target, launches, &partial_bytes) == 1) {
        return emit_pass(emitter, draft, &launches[0], *emission);
    }
    return emit_split(emitter, draft, launches, partial_bytes, *emission);
}

/* Gives a result that is written in place the binding of the input that it replaces. */
static void bind_slots(const Draft *draft, Emission *emission) {
    Fusion *fusion = draft->fusion;
    uint32_t count = 0;
    for (int i = 0; i < draft->binding_count; i++) {
        uint32_t binding = 0;
        while (binding < count && emission->bindings[binding].buffer != draft->bindings[i]->slot)
            binding++;
        if (binding == count) emission->bindings[count++].buffer = draft->bindings[i]->slot;
        if (i < draft->input_count) continue;
        fusion->terms[fusion->term_count - (draft->binding_count - i)].binding = (uint8_t)binding;
        emission->bindings[binding].is_written = true;
    }
    if (fusion->has_fault) emission->bindings[count++] = (Binding){FAULT_TABLE, true, 0};
    fusion->binding_count = (uint8_t)count;
    emission->command.binding_count = count;
}

/* Finds which bindings each result depends on, so that a fault spreads no further than it must. */
static void trace_sources(const Fusion *fusion, bool keeps_base, Emission *emission) {
    uint32_t sources[FUSION_MAX_TERMS];
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        sources[i] =
            term_reads(term) || (term_writes(term) && keeps_base) ? 1U << term->binding : 0;
        if (term->kind == TERM_GATHER || term->kind == TERM_SCATTER) sources[i] |= OWN_CHECK;
        for (int arg = 0; arg < term_arity(term); arg++) sources[i] |= sources[term->args[arg]];
        if (term_writes(term)) emission->bindings[term->binding].sources = sources[i];
    }
}

static plait_status emit_fusion(Emitter *emitter, const Draft *draft, bool keeps_base) {
    Device *device = emitter->plan->schedule.device;
    Emission emission = {.command = {.kind = COMMAND_LAUNCH, .groups = {1, 1, 1}}};
    bind_slots(draft, &emission);
    trace_sources(draft->fusion, keeps_base, &emission);
    if (!device_is_native(device)) return emit_compiled(emitter, draft, &emission);
    TRY(kernel_cache_native(device, draft->fusion, &emission.usage.kernel));
    emission.command.arguments = draft->geometry;
    emission.command.argument_bytes = (uint32_t)geometry_bytes(draft->fusion);
    return emit_launch(emitter, draft, &emission, offsetof(Geometry, scalars),
                       offsetof(Geometry, fault_slot));
}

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
    TRY(kernel_cache_matmul(emitter->plan->schedule.device, &emission.usage.kernel));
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
    const Value *base = schedule_base_of(&emitter->plan->schedule, group->anchors[0]->node);
    emitter->memory.step = group->position + 1;
    for (int i = draft->input_count; i < draft->binding_count; i++) {
        const Value *result = draft->bindings[i];
        TRY(memory_place(&emitter->memory, draft, i));
        if (base && base->slot != result->slot) TRY(emit_copy(emitter, base->slot, result->slot));
        if (!base && !is_in_place(draft, result)) TRY(emit_poison(emitter, result->slot));
    }
    TRY(draft->fusion ? emit_fusion(emitter, draft, base != NULL) : emit_matmul(emitter, draft));
    return memory_end_step(&emitter->memory, group);
}

static plait_status finish_batch(Emitter *emitter) {
    Plan *plan = emitter->plan;
    Batch *batch = &plan->batch;
    batch->count = emitter->commands.count;
    batch->commands =
        arena_copy(&plan->arena, emitter->commands.items, batch->count * sizeof(Command));
    batch->usages = arena_copy(&plan->arena, emitter->usages.items, batch->count * sizeof(Usage));
    batch->changed = ARENA_ARRAY(&plan->arena, bool, batch->count);
    batch->buffers = ARENA_ARRAY(&plan->arena, Buffer *, plan->slots.count);
    return batch->commands && batch->usages && batch->changed && batch->buffers
               ? PLAIT_OK
               : PLAIT_ERROR_MEMORY;
}

static plait_status emit_all(Emitter *emitter, const PlanRequest *request) {
    Schedule *schedule = &emitter->plan->schedule;
    choose_anchors(schedule);
    TRY(memory_house_states(&emitter->memory, request));
    TRY(form_groups(schedule));
    TRY(memory_begin(&emitter->memory));
    for (size_t position = 0; position < schedule->order_count; position++) {
        if (schedule->order[position]) TRY(emit_group(emitter, schedule->order[position]));
    }
    for (size_t i = 0; i < request->state_count; i++) {
        int home = value_of(schedule, request->states[i].argument)->slot;
        int slot = value_of(schedule, request->states[i].successor)->slot;
        if (slot != home) TRY(emit_copy(emitter, slot, home));
    }
    return finish_batch(emitter);
}

static plait_status list_values(const PlanRequest *request, Schedule *schedule) {
    /* A state that nothing reads still needs its slot. */
    size_t start_count = request->root_count + request->state_count;
    Node **starts = ARENA_ARRAY(schedule->arena, Node *, start_count);
    if (!starts) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < request->root_count; i++) starts[i] = request->roots[i];
    for (size_t i = 0; i < request->state_count; i++)
        starts[request->root_count + i] = request->states[i].argument;
    TRY(walk_graph(starts, start_count, node_is_lazy, &schedule->nodes));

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
    TRY(list_values(request, &plan->schedule));
    Emitter emitter = {.plan = plan, .memory = {.plan = plan, .is_program = request->is_program}};
    plait_status status = emit_all(&emitter, request);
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

void plan_free(Plan *plan) {
    batch_discard(&plan->batch);
    for (size_t i = 0; plan->batch.buffers && i < plan->slots.count; i++) {
        buffer_release(plan->batch.device, plan->batch.buffers[i]);
    }
    plan_drop_schedule(plan);
    free(plan->slots.items);
    free(plan->scalar_uses.items);
    arena_free(&plan->arena);
}
