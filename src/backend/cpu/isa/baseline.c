/* The loops for any processor of the architecture: SSE2 on x86-64, NEON on AArch64. */
#include "backend/cpu/isa/table.h"

const Loops LOOPS_BASELINE = LOOP_TABLE("baseline");
