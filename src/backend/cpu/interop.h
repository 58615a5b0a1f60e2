/* What <plait/native.h> needs of the CPU. */
#ifndef PLAIT_BACKEND_CPU_INTEROP_H
#define PLAIT_BACKEND_CPU_INTEROP_H

#include "backend/backend.h"

extern const Interop CPU_INTEROP;

#endif
