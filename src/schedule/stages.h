/* The order of a program's commands. */
#ifndef PLAIT_SCHEDULE_STAGES_H
#define PLAIT_SCHEDULE_STAGES_H

#include "schedule/plan.h"

/* Reorders a finished program's commands so that they need the fewest barriers. */
plait_status stages_gather(Plan *plan);

#endif
