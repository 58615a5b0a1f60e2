/* Writes a plan's commands, a group at a time. */
#ifndef PLAIT_SCHEDULE_EMITTER_H
#define PLAIT_SCHEDULE_EMITTER_H

#include "schedule/memory.h"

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
    size_t fault_slot_at; /* Where in the arguments, if `usage` has a check. */
} Emission;

plait_status emit(Emitter *emitter, const Emission *emission);
plait_status emit_copy(Emitter *emitter, int from, int to);
plait_status emit_fill(Emitter *emitter, int slot, uint32_t word);

/* In the test mode, fills a slot so as to show up any element that a kernel fails to write. */
plait_status emit_poison(Emitter *emitter, int slot);

/* Notes that `size` bytes of the latest command's arguments, from `offset`, hold `scalar`. */
plait_status emit_scalar_use(Emitter *emitter, Node *scalar, size_t offset, size_t size);

/* These need the draft's results to have their slots. */
plait_status emit_fusion(Emitter *emitter, const Draft *draft, bool keeps_base);
plait_status emit_user_launch(Emitter *emitter, const Draft *draft);
plait_status emit_routine(Emitter *emitter, const Draft *draft);

#endif
