/* The loops for AVX2 with FMA. cpu.cmake gives the flags. */
#include "backend/cpu/loops.h"

#if defined(__AVX2__) && defined(__FMA__)
#include "backend/cpu/isa/table.h"
const Loops LOOPS_AVX2 = LOOP_TABLE("avx2");
#elif defined(__x86_64__)
const Loops LOOPS_AVX2 = {0};
#endif
