/* What TEMPLATE_FFT adds to the tiling and the source of a fusion. */
#ifndef PLAIT_KERNEL_FUSION_FFT_H
#define PLAIT_KERNEL_FUSION_FFT_H

#include "kernel/fusion_tiling.h"

/* The second TERM_TRANSFORM, or the only one. */
const Term *fusion_last_transform(const Fusion *fusion);

/* The launch has its extents. The length is one that fft_plan() accepts. */
void fusion_tile_fft(const Fusion *fusion, const Geometry *geometry, const Target *target,
                     Launch *launch);

/* Appends the constants that fft.pk expects. */
void fusion_write_fft_constants(const Fusion *fusion, const FftTiling *tiling, Bytes *text);

#endif
