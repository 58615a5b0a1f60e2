#ifndef PLAIT_BACKEND_CPU_CONVOLUTION_H
#define PLAIT_BACKEND_CPU_CONVOLUTION_H

#include "backend/cpu/cpu.h"

/* For f32 or f64, and for the output or the weight. */
plait_status convolution_run(Cpu *cpu, const ConvolutionRoutine *routine, const Span *bindings);

#endif
