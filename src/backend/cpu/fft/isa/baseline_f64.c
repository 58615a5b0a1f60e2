#define REAL_BYTES 8
#include "backend/cpu/fft/isa/table.h"

const FftLoops FFT_F64_BASELINE = FFT_LOOPS;
