/* TEMPLATE_SCAN. */
#ifndef PLAIT_BACKEND_CPU_SCAN_H
#define PLAIT_BACKEND_CPU_SCAN_H

#include "backend/cpu/worker.h"

plait_status scan_run(Launch *launch, Team team);

#endif
