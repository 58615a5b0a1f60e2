#include "backend/cpu/fft/loops.h"

#ifdef __x86_64__
#define REAL_BYTES 8
#include "backend/cpu/fft/isa/table.h"
const FftLoops FFT_F64_AVX512 = FFT_LOOPS;
#endif
