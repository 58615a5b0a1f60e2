#include "backend/cpu/loops.h"

size_t loops_supported(const Loops *supported[MAX_ISAS]) {
    size_t count = 0;
#ifdef __x86_64__
    /* Every processor with AVX2 and FMA also has F16C. */
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (has_avx2 && has_avx512 && LOOPS_AVX512.name) supported[count++] = &LOOPS_AVX512;
    if (has_avx2 && LOOPS_AVX2.name) supported[count++] = &LOOPS_AVX2;
#endif
    supported[count++] = &LOOPS_BASELINE;
    return count;
}
