/* A plan is the commands that compute some roots, over buffers that are not yet allocated. Making
 * one changes nothing in the graph, so a failure loses nothing. */
#ifndef PLAIT_SCHEDULE_PLAN_H
#define PLAIT_SCHEDULE_PLAN_H

#include "runtime/batch.h"
#include "schedule/schedule.h"

/* One buffer of the plan. Values whose lives do not overlap may share it. */
typedef struct Slot {
    uint64_t bytes;
    Node *input;       /* The leaf that is in it at the start, or NULL. Borrowed. */
    Value *occupant;   /* While planning: what it holds now. */
    bool is_reusable;  /* Any value may take it once its occupant is dead. */
    size_t first_step; /* Outside these steps, it holds nothing that matters. */
    size_t last_step;
    struct Slot *host; /* In a program: a slot whose buffer it uses, or NULL. */
} Slot;

/* Where a command's arguments hold a scalar that a compiled program computes on each run. */
typedef struct {
    size_t command;
    void *argument;
    size_t size;
    Node *scalar; /* Borrowed. */
} ScalarUse;

/* A compiled program's state: `successor`, one of the roots, must end up in the memory of
 * `argument`. */
typedef struct {
    Node *argument;
    Node *successor;
} StateUpdate;

typedef struct {
    Device *device;
    Node *const *roots; /* Lazy, on `device`. */
    size_t root_count;
    /* A program runs many times, so it leaves its constants and inputs alone, and its outputs
     * have buffers of their own. */
    bool is_program;
    const StateUpdate *states;
    size_t state_count;
} PlanRequest;

typedef struct Plan {
    Arena arena;
    Batch batch; /* Its `buffers`, one for each slot, start as NULL and are the caller's to fill. */
    LIST(Slot) slots;
    LIST(ScalarUse) scalar_uses;

    Arena scratch;
    Schedule schedule; /* Until plan_drop_schedule(). */

    /* Of a plan that plan_cache.c keeps. */
    const uint64_t *key;
    size_t key_words;
    uint64_t key_hash;
} Plan;

/* `plan` starts zeroed, or with only the walk of its roots in schedule.nodes. It is ended with
 * plan_free() whether or not this fails. */
plait_status plan_create(const PlanRequest *request, Plan *plan);

void plan_drop_schedule(Plan *plan);

void plan_release_buffers(Plan *plan);

/* Releases the batch's buffers too. */
void plan_free(Plan *plan);

#endif
