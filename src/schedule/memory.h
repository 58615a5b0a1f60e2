/* Chooses the slot of each value that a plan stores, one step (group) at a time. Steps count
 * from 1. */
#ifndef PLAIT_SCHEDULE_MEMORY_H
#define PLAIT_SCHEDULE_MEMORY_H

#include "schedule/plan.h"

/* A command that takes over a buffer must wait for its last user. So a recording spends this much
 * on giving small values buffers of their own. */
enum { SPARE_BYTES = 256 << 10, MOST_SPARED_BYTES = 16 << 10 };

typedef struct {
    Plan *plan;
    bool is_program;
    uint64_t spare_bytes; /* What is left of that. */
    size_t step;
    LIST(int) vacant_slots;
} MemoryPlanner;

/* Gives each state's argument a slot, and makes that the home of its successor. Before grouping. */
plait_status memory_house_states(MemoryPlanner *planner, const PlanRequest *request);

/* Reorders the groups of a program with states. Right after grouping. */
void memory_hasten_updates(Plan *plan);

/* Finds how long each value must last, and gives the leaves their slots. After grouping. */
plait_status memory_begin(MemoryPlanner *planner);

/* Sets the slot of the draft's result `binding`. That may be the slot of its base, or of an input
 * that the kernel can overwrite. */
plait_status memory_place(MemoryPlanner *planner, const Draft *draft, int binding);

/* Whether a launch may leave anything in the slot of this argument. */
bool memory_may_spoil(const MemoryPlanner *planner, const Draft *draft, const Value *argument);

/* A slot for this step alone. Give it back with memory_vacate(). */
plait_status memory_borrow(MemoryPlanner *planner, uint64_t bytes, int *slot);
plait_status memory_vacate(MemoryPlanner *planner, int slot);

/* Frees the slots of whatever the group was the last to read. */
plait_status memory_end_step(MemoryPlanner *planner, const Group *group);

/* Gives hosts to a finished program's slots. */
plait_status memory_share_buffers(Plan *plan);

#endif
