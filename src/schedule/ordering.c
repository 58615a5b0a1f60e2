/* A training step makes all its gradients before it updates any weight, and what those updates read
 * would have to last until then. A kernel that only overwrites states takes no memory, so it runs
 * as early as it can. It then frees its inputs, and may find them still in the cache. */
#include "schedule/memory.h"

#include <stdlib.h>

/* Such as the factors that all updates share. */
enum { NEGLIGIBLE_BYTES = 256 };

static bool takes_memory(const Draft *draft) {
    for (int i = draft->input_count; i < draft->binding_count; i++) {
        const Value *result = draft->bindings[i];
        if (result->home == NO_SLOT && node_bytes(result->node) > NEGLIGIBLE_BYTES) return true;
    }
    return !draft->fusion;
}

static void wait_for(Group *group, const Group *other) {
    if (other && other->position < group->position && other->turn > group->turn)
        group->turn = other->turn;
}

/* Overtaking a reader would cost a copy. */
static void wait_for_old_value(Group *group, const Value *old) {
    wait_for(group, old->group);
    for (const Reader *reader = old->readers; reader; reader = reader->next)
        wait_for(group, reader->anchor->group);
}

static void take_earliest_turn(const Plan *plan, Group *group) {
    const Draft *draft = &group->draft;
    const Value *base = schedule_base_of(&plan->schedule, group->anchors[0]->node);
    if (base) wait_for_old_value(group, base);
    for (int i = 0; i < draft->binding_count; i++) {
        const Value *value = draft->bindings[i];
        if (i < draft->input_count)
            wait_for(group, value->group);
        else if (value->home != NO_SLOT)
            wait_for_old_value(group, plan->slots.items[value->home].occupant);
    }
}

static int by_turn(const void *first, const void *second) {
    const Group *a = *(Group *const *)first, *b = *(Group *const *)second;
    if (a->turn != b->turn) return a->turn < b->turn ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

void memory_hasten_updates(Plan *plan) {
    Schedule *schedule = &plan->schedule;
    size_t count = 0;
    for (size_t position = 0; position < schedule->order_count; position++) {
        Group *group = schedule->order[position];
        if (!group) continue;
        schedule->order[count++] = group;
        if (takes_memory(&group->draft))
            group->turn = position + 1;
        else
            take_earliest_turn(plan, group);
    }
    schedule->order_count = count;
    qsort(schedule->order, count, sizeof(Group *), by_turn);
    for (size_t position = 0; position < count; position++)
        schedule->order[position]->position = position;
}
