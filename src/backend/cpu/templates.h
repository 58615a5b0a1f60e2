/* The native loops of the map, transpose, row and reduce templates. */
#ifndef PLAIT_BACKEND_CPU_TEMPLATES_H
#define PLAIT_BACKEND_CPU_TEMPLATES_H

#include "backend/cpu/worker.h"

plait_status templates_run(Cpu *cpu, const Program *program, const Geometry *geometry,
                           const Span *bindings);

#endif
