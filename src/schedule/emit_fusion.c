/* The commands of one fused kernel. */
#include "schedule/emitter.h"

#include "kernel/fusion_source.h"

#include <string.h>

static plait_status emit_launch(Emitter *emitter, const Draft *draft, Emission *emission,
                                size_t scalars_at, size_t fault_slot_at) {
    emission->usage.check = draft->check;
    emission->fault_slot_at = fault_slot_at;
    TRY(emit(emitter, emission));
    for (size_t i = 0; i < draft->fusion->scalar_count; i++) {
        TRY(emit_scalar_use(emitter, draft->scalars[i], scalars_at + i * sizeof(uint64_t),
                            sizeof(uint64_t)));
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
    if (status == PLAIT_OK) status = kernel_cache_request(device, key, source.data, kernel);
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
    /* The second pass finds each result's faults from the inputs, so one that is overwritten in
     * place must still have its own, and no others. */
    for (uint32_t i = 0; i < partials; i++) first.bindings[i].sources = 1U << i;
    TRY(emit_pass(emitter, draft, &launches[0], first));
    for (uint32_t i = 0; i < partials; i++) {
        if (emission.bindings[i].sources & OWN_CHECK)
            emission.bindings[i].sources |= 1U << partials;
    }
    TRY(emit_pass(emitter, draft, &launches[1], emission));
    return memory_vacate(&emitter->memory, slot);
}

/* One pass, whose groups hear from each other through memory that starts as zeros. */
static plait_status emit_chained(Emitter *emitter, const Draft *draft, const Launch *launch,
                                 uint64_t board_bytes, Emission emission) {
    int slot = NO_SLOT;
    TRY(memory_borrow(&emitter->memory, board_bytes, &slot));
    TRY(emit_fill(emitter, slot, 0));
    emission.bindings[emission.command.binding_count++] = (Binding){slot, true, 0};
    TRY(emit_pass(emitter, draft, launch, emission));
    return memory_vacate(&emitter->memory, slot);
}

static plait_status emit_compiled(Emitter *emitter, const Draft *draft, const Emission *emission) {
    Launch launches[MAX_PASSES];
    uint64_t partial_bytes = 0;
    const Target *target = &emitter->plan->schedule.device->target;
    if (fusion_tile(draft->fusion, draft->geometry, target, launches, &partial_bytes) > 1)
        return emit_split(emitter, draft, launches, partial_bytes, *emission);
    if (partial_bytes) return emit_chained(emitter, draft, launches, partial_bytes, *emission);
    return emit_pass(emitter, draft, launches, *emission);
}

/* Gives a result that is written in place the binding of the input that it replaces. */
static void bind_slots(const Draft *draft, Emission *emission) {
    Fusion *fusion = draft->fusion;
    uint32_t count = 0;
    uint8_t renumbered[MAX_BINDINGS] = {0};
    for (int i = 0; i < draft->binding_count; i++) {
        uint32_t binding = 0;
        while (binding < count && emission->bindings[binding].buffer != draft->bindings[i]->slot)
            binding++;
        if (binding == count) emission->bindings[count++].buffer = draft->bindings[i]->slot;
        emission->bindings[binding].is_written = i >= draft->input_count;
        renumbered[i] = (uint8_t)binding;
    }
    for (Term *term = fusion->terms; term < fusion->terms + fusion->term_count; term++) {
        if (term_writes(term)) term->binding = renumbered[term->binding];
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
        if (term_writes(term)) emission->bindings[term->binding].sources |= sources[i];
    }
}

plait_status emit_fusion(Emitter *emitter, const Draft *draft, bool keeps_base) {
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
