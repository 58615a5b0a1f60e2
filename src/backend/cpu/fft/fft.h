/* The CPU's ROUTINE_FFT. */
#ifndef PLAIT_BACKEND_CPU_FFT_FFT_H
#define PLAIT_BACKEND_CPU_FFT_FFT_H

#include "backend/cpu/cpu.h"

/* False for a strided axis that is better moved to the end first. */
bool cpu_fft_takes(const Cpu *cpu, const Fft *fft);

plait_status cpu_fft_run(Cpu *cpu, const Fft *fft, const void *from, void *to);

/* Frees all but the most recently used plans, as many as fit both limits. */
void cpu_fft_trim(Cpu *cpu, int plan_limit, int64_t byte_limit);

#endif
