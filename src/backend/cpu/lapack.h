/* Matrix routines by the host's LAPACK. */
#ifndef PLAIT_BACKEND_CPU_LAPACK_H
#define PLAIT_BACKEND_CPU_LAPACK_H

#include "backend/cpu/cpu.h"

/* Loads the library when first called. */
bool lapack_is_present(void);

plait_status lapack_run(const MatrixRoutine *routine, const Span *bindings);

#endif
