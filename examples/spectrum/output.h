/* Writing spectra as npy, CSV or an SVG plot. */
#ifndef SPECTRUM_OUTPUT_H
#define SPECTRUM_OUTPUT_H

#include "grid.h"

typedef struct {
    const Problem *problem;
    size_t points;
    const float *values; /* [states, points] */
} Spectra;

/* Whether the path's extension is that of a format. */
bool output_is_known(const char *path);
plait_status output_write(const char *path, const Spectra *spectra);

void plot_write(FILE *file, const Spectra *spectra);

#endif
