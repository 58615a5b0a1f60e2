#define REAL_BYTES 4
#include "backend/cpu/fft/isa/table.h"

const FftLoops FFT_F32_BASELINE = FFT_LOOPS;
