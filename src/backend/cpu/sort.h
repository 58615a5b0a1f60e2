#ifndef PLAIT_BACKEND_CPU_SORT_H
#define PLAIT_BACKEND_CPU_SORT_H

#include "backend/cpu/cpu.h"

plait_status sort_run(Cpu *cpu, const Sort *sort, const Span *bindings);

#endif
