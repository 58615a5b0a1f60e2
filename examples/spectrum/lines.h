/* A list of spectral lines, from HITRAN's 160-character records. */
#ifndef SPECTRUM_LINES_H
#define SPECTRUM_LINES_H

#include "text.h"

/* Wavenumbers, energies and widths are in 1/cm. Widths and shifts are per atmosphere. */
typedef struct {
    int molecule;
    int isotopologue;
    double position;
    double intensity; /* At 296 K, in cm a molecule. */
    double air_width; /* Half widths at half maximum. */
    double self_width;
    double energy;   /* Of the lower state. */
    double exponent; /* Of the widths' fall with temperature. */
    double shift;
} Line;

/* The caller frees `lines`, even after a failure. */
typedef struct {
    Line *lines;
    size_t count;
} LineList;

/* Checks every record, and keeps those whose position is from `low` to `high`. */
plait_status lines_read(const char *path, double low, double high, LineList *list);

#endif
