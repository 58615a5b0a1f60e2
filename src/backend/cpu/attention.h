#ifndef PLAIT_BACKEND_CPU_ATTENTION_H
#define PLAIT_BACKEND_CPU_ATTENTION_H

#include "backend/cpu/cpu.h"

plait_status attention_run(Cpu *cpu, const Attention *attention, const Span *bindings);

#endif
