/* Everything that is uploaded, once. It is all f32 or i32. */
#ifndef SPECTRUM_TABLES_H
#define SPECTRUM_TABLES_H

#include "grid.h"

enum { GAUSSIAN, LORENTZIAN, POSITION, AXES };

/* What is known of each line. */
enum {
    CELL,          /* An f32 wavenumber is too coarse, so a position is a whole cell */
    CELL_FRACTION, /* and a fraction. */
    GAUSSIAN_NODE, /* The place on the Gaussian grid, which no state changes. */
    GAUSSIAN_FRACTION,
    SPECIES,
    LOG_INTENSITY, /* A logarithm, since hot lines are far too weak for f32 when cold. */
    WAVENUMBER,
    ENERGY,
    AIR_WIDTH,
    SELF_WIDTH,
    EXPONENT, /* Less the mean. */
    SHIFT,
    COLUMNS
};

typedef struct {
    plait_tensor lines[COLUMNS]; /* [lines, 1] */
    /* The intensities are for this temperature, which keeps the device's exponents small. */
    double temperature;
    plait_tensor log_amounts; /* [states * species]: molecules per partition sum and cell. */

    /* [corners]: the nodes that share a line. A corner's weight is `scale` times, for each axis
     * with fraction t, (t - root), and if cubic also ((t - 1/2)^2 - root_pair). */
    plait_tensor scale, root[AXES], root_pair[AXES];
    plait_tensor offset; /* In the map. It is i64 if the map is too large for i32. */

    plait_tensor deviations, half_widths; /* [planes, 1], reduced. */
    plait_tensor wrapped_wings; /* [period]: the images of a Lorentzian of unit half width. */
} Tables;

/* The tensors belong to the caller's scope. */
plait_status tables_upload(plait_device device, const Problem *problem, const Grid *grid,
                           Tables *tables);

#endif
