#include "schedule/memory.h"

#include "core/dtype.h"

static Slot *slot_at(const MemoryPlanner *planner, int slot) {
    return &planner->plan->slots.items[slot];
}

static plait_status add_slot(MemoryPlanner *planner, Slot slot, int *index) {
    slot.bytes = pool_capacity(planner->plan->schedule.device, slot.bytes);
    *index = (int)planner->plan->slots.count;
    return LIST_PUSH(planner->plan->slots, slot) ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

static plait_status add_leaf_slot(MemoryPlanner *planner, Value *leaf) {
    if (!leaf || !node_is_leaf(leaf->node) || leaf->slot != NO_SLOT) return PLAIT_OK;
    Slot slot = {.bytes = node_bytes(leaf->node), .input = leaf->node, .occupant = leaf};
    /* A program may hold the buffer as a constant, whatever becomes of the node. */
    slot.is_reusable = !planner->is_program && buffer_is_private(leaf->node->buffer);
    return add_slot(planner, slot, &leaf->slot);
}

plait_status memory_house_states(MemoryPlanner *planner, const PlanRequest *request) {
    const Schedule *schedule = &planner->plan->schedule;
    for (size_t i = 0; i < request->state_count; i++) {
        Value *argument = value_of(schedule, request->states[i].argument);
        TRY(add_leaf_slot(planner, argument));
        argument->home = argument->slot;
        /* A chain of updates happens in place only if every link may use the same memory. */
        Value *value = value_of(schedule, request->states[i].successor);
        for (; value && !node_is_leaf(value->node) && value->home == NO_SLOT;
             value = schedule_base_of(schedule, value->node)) {
            if (value->is_root && value->node != request->states[i].successor) break;
            value->home = argument->slot;
        }
    }
    return PLAIT_OK;
}

/* A value is kept if anything will still refer to it once the stored nodes have dropped their
 * sources, and whatever that leaves unreferenced has gone too. */
static void find_kept(const Schedule *schedule) {
    for (size_t i = 0; i < schedule->nodes.count; i++) schedule->values[i].inner_references = 0;
    for (size_t i = schedule->nodes.count; i-- > 0;) {
        Value *value = &schedule->values[i];
        const Node *node = value->node;
        value->is_kept = node->references > value->inner_references;
        bool lets_go = !value->is_kept || (value->is_stored && !node->tapes);
        for (int s = 0; s < MAX_SOURCES && lets_go && !node->is_evaluated; s++) {
            if (node->sources[s]) value_of(schedule, node->sources[s])->inner_references++;
        }
    }
}

static plait_status note_read(MemoryPlanner *planner, Value *value, size_t step) {
    if (value) value->last_read = step;
    return add_leaf_slot(planner, value);
}

plait_status memory_begin(MemoryPlanner *planner) {
    const Schedule *schedule = &planner->plan->schedule;
    for (size_t position = 0; position < schedule->order_count; position++) {
        const Group *group = schedule->order[position];
        if (!group) continue;
        const Draft *draft = &group->draft;
        for (int i = 0; i < draft->input_count; i++)
            TRY(note_read(planner, draft->bindings[i], position + 1));
        TRY(note_read(planner, schedule_base_of(schedule, group->anchors[0]->node), position + 1));
        for (int i = draft->input_count; i < draft->binding_count; i++) {
            draft->bindings[i]->is_stored = true;
            draft->bindings[i]->is_kept = draft->bindings[i]->is_root;
        }
    }
    if (!planner->is_program) find_kept(schedule);
    return PLAIT_OK;
}

static bool is_dead_after(const Value *value, size_t step) {
    return !value->is_kept && value->last_read <= step;
}

/* Whether `result` may have the memory of `old`, which this step is the last to read. */
static bool may_replace(const MemoryPlanner *planner, const Value *result, const Value *old) {
    const Slot *slot = slot_at(planner, old->slot);
    return slot->occupant == old && is_dead_after(old, planner->step) &&
           (slot->is_reusable || old->slot == result->home);
}

/* Whether each element of `input` is read only by the thread that then writes it as `result`. */
static bool can_overwrite(const Draft *draft, int input, int result) {
    const Fusion *fusion = draft->fusion;
    const Node *old = draft->bindings[input]->node;
    const Node *fresh = draft->bindings[result]->node;
    if (!fusion || old->dtype != fresh->dtype || old->count != fresh->count) return false;
    if (dtype_is_complex(old->dtype) || fusion->template_kind == TEMPLATE_FFT) return false;
    const Term *store = &fusion->terms[fusion->term_count - 1];
    while (store->binding != result) store--;
    bool is_at_every_point[FUSION_MAX_TERMS];
    if (store->is_per_result) {
        if (fusion->template_kind != TEMPLATE_REDUCE) return false;
        fusion_mark_input_hook(fusion, is_at_every_point);
    }
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (!term_reads(term) || term->binding != input) continue;
        if (term->slot != store->slot || (store->is_per_result && is_at_every_point[i]))
            return false;
    }
    return true;
}

plait_status memory_borrow(MemoryPlanner *planner, uint64_t bytes, int *slot) {
    uint64_t capacity = pool_capacity(planner->plan->schedule.device, bytes);
    for (size_t i = planner->vacant_slots.count; i-- > 0;) {
        *slot = planner->vacant_slots.items[i];
        if (slot_at(planner, *slot)->bytes != capacity) continue;
        slot_at(planner, *slot)->last_step = SIZE_MAX;
        planner->vacant_slots.items[i] = planner->vacant_slots.items[--planner->vacant_slots.count];
        return PLAIT_OK;
    }
    return add_slot(planner,
                    (Slot){.bytes = bytes,
                           .is_reusable = true,
                           .first_step = planner->step,
                           .last_step = SIZE_MAX},
                    slot);
}

plait_status memory_vacate(MemoryPlanner *planner, int slot) {
    Slot *vacated = slot_at(planner, slot);
    vacated->occupant = NULL;
    vacated->last_step = planner->step;
    if (vacated->bytes <= MOST_SPARED_BYTES && vacated->bytes <= planner->spare_bytes) {
        planner->spare_bytes -= vacated->bytes;
        vacated->is_reusable = false;
        return PLAIT_OK;
    }
    return LIST_PUSH(planner->vacant_slots, slot) ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

static int times_read(const Draft *draft, const Value *value) {
    int count = 0;
    for (int i = 0; i < draft->input_count; i++) count += draft->bindings[i] == value;
    return count;
}

bool memory_may_spoil(const MemoryPlanner *planner, const Draft *draft, const Value *argument) {
    const Slot *slot = slot_at(planner, argument->slot);
    return slot->is_reusable && slot->occupant == argument &&
           is_dead_after(argument, planner->step) && times_read(draft, argument) == 1;
}

/* The slot of something that the result can overwrite, its home if possible; or NO_SLOT. */
static int slot_in_place(const MemoryPlanner *planner, const Draft *draft, int binding) {
    const Value *result = draft->bindings[binding];
    if (draft->launch || result->node->kind == NODE_UPDATE || result->node->kind == NODE_SCATTER) {
        const Value *base = schedule_base_of(&planner->plan->schedule, result->node);
        bool is_read_otherwise = times_read(draft, base) > (draft->launch != NULL);
        return base && may_replace(planner, result, base) && !is_read_otherwise ? base->slot
                                                                                : NO_SLOT;
    }
    for (int i = 0; i < draft->input_count; i++) {
        const Value *input = draft->bindings[i];
        if (planner->is_program && result->is_root && input->slot != result->home) continue;
        if (may_replace(planner, result, input) && can_overwrite(draft, i, binding))
            return input->slot;
    }
    return NO_SLOT;
}

plait_status memory_place(MemoryPlanner *planner, const Draft *draft, int binding) {
    Value *result = draft->bindings[binding];
    uint64_t bytes = node_bytes(result->node);
    result->slot = slot_in_place(planner, draft, binding);
    if (result->slot == NO_SLOT && result->home != NO_SLOT &&
        is_dead_after(slot_at(planner, result->home)->occupant, planner->step - 1)) {
        result->slot = result->home;
    }
    if (result->slot == NO_SLOT) {
        /* An output moves on every run, so it shares with no other command's buffer. */
        bool is_output = planner->is_program && result->is_root && result->home == NO_SLOT;
        TRY(is_output ? add_slot(planner, (Slot){.bytes = bytes}, &result->slot)
                      : memory_borrow(planner, bytes, &result->slot));
    }
    slot_at(planner, result->slot)->occupant = result;
    return PLAIT_OK;
}

static plait_status vacate_if_dead(MemoryPlanner *planner, const Value *value) {
    if (!value || !is_dead_after(value, planner->step)) return PLAIT_OK;
    const Slot *slot = slot_at(planner, value->slot);
    return slot->is_reusable && slot->occupant == value ? memory_vacate(planner, value->slot)
                                                        : PLAIT_OK;
}

plait_status memory_end_step(MemoryPlanner *planner, const Group *group) {
    for (int i = 0; i < group->draft.input_count; i++)
        TRY(vacate_if_dead(planner, group->draft.bindings[i]));
    return vacate_if_dead(planner,
                          schedule_base_of(&planner->plan->schedule, group->anchors[0]->node));
}
