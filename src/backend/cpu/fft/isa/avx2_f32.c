#include "backend/cpu/fft/loops.h"

#ifdef __x86_64__
#define REAL_BYTES 4
#include "backend/cpu/fft/isa/table.h"
const FftLoops FFT_F32_AVX2 = FFT_LOOPS;
#endif
