/* Runs a Script, one group at a time on each thread. */
#ifndef PLAIT_BACKEND_CPU_LANES_EXECUTOR_H
#define PLAIT_BACKEND_CPU_LANES_EXECUTOR_H

#include "backend/cpu/cpu.h"
#include "backend/cpu/lanes/script.h"

plait_status executor_run(Cpu *cpu, const Script *script, const Command *command);

#endif
