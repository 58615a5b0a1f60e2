/* The commands of a recording overlap from one barrier to the next, and a barrier takes as long as
 * a small kernel. So each command of a program moves to the earliest stage that it can be in. */
#include "schedule/stages.h"

#include <stdlib.h>

/* The first stages that may read a buffer, and write it, after the commands so far. */
typedef struct {
    size_t reading;
    size_t writing;
} Clearance;

typedef struct {
    size_t stage;
    size_t index; /* Before the move. */
} Place;

/* `clearances` has the fault table's first. NULL if the binding orders nothing. */
static Clearance *clearance_of(const Plan *plan, Clearance *clearances, const Binding *binding) {
    if (!binding_orders(plan->batch.device, binding)) return NULL;
    if (binding->buffer == FAULT_TABLE) return clearances;
    const Slot *slot = &plan->slots.items[binding->buffer];
    return &clearances[1 + ((slot->host ? slot->host : slot) - plan->slots.items)];
}

static size_t take_stage(const Plan *plan, Clearance *clearances, size_t index) {
    const Binding *first = plan->batch.usages[index].bindings;
    const Binding *end = first + plan->batch.commands[index].binding_count;
    size_t stage = 0;
    for (const Binding *binding = first; binding < end; binding++) {
        const Clearance *clearance = clearance_of(plan, clearances, binding);
        if (!clearance) continue;
        const size_t least = binding->is_written ? clearance->writing : clearance->reading;
        if (least > stage) stage = least;
    }
    for (const Binding *binding = first; binding < end; binding++) {
        Clearance *clearance = clearance_of(plan, clearances, binding);
        if (!clearance) continue;
        if (clearance->writing <= stage) clearance->writing = stage + 1;
        if (binding->is_written) clearance->reading = stage + 1;
    }
    return stage;
}

static int by_stage(const void *first, const void *second) {
    const Place *a = first, *b = second;
    if (a->stage != b->stage) return a->stage < b->stage ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

plait_status stages_gather(Plan *plan) {
    Batch *batch = &plan->batch;
    Arena *scratch = &plan->scratch;
    Clearance *clearances = ARENA_ARRAY(scratch, Clearance, 1 + plan->slots.count);
    Place *places = ARENA_ARRAY(scratch, Place, batch->count);
    size_t *new_indices = ARENA_ARRAY(scratch, size_t, batch->count);
    const Command *commands = arena_copy(scratch, batch->commands, batch->count * sizeof(Command));
    const Usage *usages = arena_copy(scratch, batch->usages, batch->count * sizeof(Usage));
    if (!clearances || !places || !new_indices || !commands || !usages) return PLAIT_ERROR_MEMORY;

    for (size_t i = 0; i < batch->count; i++)
        places[i] = (Place){take_stage(plan, clearances, i), i};
    qsort(places, batch->count, sizeof *places, by_stage);
    for (size_t i = 0; i < batch->count; i++) {
        batch->commands[i] = commands[places[i].index];
        batch->usages[i] = usages[places[i].index];
        new_indices[places[i].index] = i;
    }
    for (size_t i = 0; i < plan->scalar_uses.count; i++) {
        ScalarUse *use = &plan->scalar_uses.items[i];
        use->command = new_indices[use->command];
    }
    return PLAIT_OK;
}
