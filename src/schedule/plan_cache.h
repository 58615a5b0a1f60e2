/* Plans for eager evaluation. A small graph that comes again, as in a loop, gets the plan that it
 * had before: planning it costs more than running it. */
#ifndef PLAIT_SCHEDULE_PLAN_CACHE_H
#define PLAIT_SCHEDULE_PLAN_CACHE_H

#include "schedule/plan.h"

/* A plan for lazy roots on one device, with no buffers yet. Whether or not this fails, `*plan`
 * must be given to plan_return(). */
plait_status plan_borrow(Node *const *roots, size_t count, Plan **plan);

/* Releases its buffers. Takes NULL. */
void plan_return(Plan *plan);

#endif
