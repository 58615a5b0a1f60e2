#ifndef PLAIT_BACKEND_CPU_SPARSE_H
#define PLAIT_BACKEND_CPU_SPARSE_H

#include "backend/cpu/cpu.h"

plait_status sparse_run(Cpu *cpu, const SparseProduct *product, const Span *bindings);

#endif
