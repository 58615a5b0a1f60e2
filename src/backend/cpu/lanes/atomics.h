/* The atomic instructions, for the lanes of a group in turn. */
#ifndef PLAIT_BACKEND_CPU_LANES_ATOMICS_H
#define PLAIT_BACKEND_CPU_LANES_ATOMICS_H

#include "backend/cpu/lanes/script.h"

/* Gives each running lane's old value in `olds`. `is_contended` if other threads may be using the
 * memory. */
void atomics_run(const Action *action, const Lanes *lanes, void *olds, bool is_contended);

#endif
