/* The loops for AVX-512. cpu.cmake gives the flags. */
#include "backend/cpu/loops.h"

#ifdef __AVX512F__
#include "backend/cpu/isa/table.h"
const Loops LOOPS_AVX512 = LOOP_TABLE("avx512");
#elif defined(__x86_64__)
const Loops LOOPS_AVX512 = {0};
#endif
