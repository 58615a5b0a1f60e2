/* The reduce template. */
#ifndef PLAIT_BACKEND_CPU_REDUCE_H
#define PLAIT_BACKEND_CPU_REDUCE_H

#include "backend/cpu/worker.h"

/* Takes a launch whose box is still a single point. */
plait_status reduce_run(Launch *launch, Team team);

#endif
