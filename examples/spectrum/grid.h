/* What to compute, and the three grids that the lines are spread over: of position, of Gaussian
 * width and of Lorentzian width. All of this is worked out once, on the host, in double precision.
 */
#ifndef SPECTRUM_GRID_H
#define SPECTRUM_GRID_H

#include "partition.h"

#define HITRAN_TEMPERATURE 296.0 /* K */
#define BOLTZMANN 1.380649e-23   /* J/K */
#define RADIATION_C2 1.438776877 /* cm K */
#define BAR_PER_ATMOSPHERE 1.01325

typedef struct {
    double temperature; /* K */
    double pressure;    /* bar */
    double fraction;    /* Of the molecules, the rest being air. */
} State;

typedef struct {
    const LineList *list;
    const Partition *partition;
    const State *states; /* One grid serves them all. */
    size_t state_count;
    double low, high, step; /* The wavenumbers of the result, in 1/cm. */
    bool is_fast;
    double length;      /* Of the path, in cm, for a transmittance. 0 for the coefficient. */
    double slit;        /* A Gaussian's full width at half maximum, in 1/cm, or 0. */
    double batch_bytes; /* The most that a batch of planes may take. 0 leaves it to the device. */
} Problem;

/* Widths that rise by equal factors. A line lies at (ln width - origin) / step. */
typedef struct {
    double origin;
    double step;
    int64_t nodes;
} WidthGrid;

/* The widths on these grids are reduced: they leave out the factors that a state gives to all lines
 * alike. So the grids slide with the state, and a wide sweep needs few more planes than one state.
 */
typedef struct {
    int order;            /* Nodes that share a line along each axis: 2 if linear, 4 if cubic. */
    int64_t points;       /* Of the result. */
    int64_t oversampling; /* Cells to a point. */
    double cell;          /* In 1/cm. */
    int64_t guard;        /* Cells before the first point. */
    int64_t period;       /* Cells in a plane, which is the length of the FFT. */
    WidthGrid gaussian;
    WidthGrid lorentzian;
    double mean_exponent;    /* Of the lines' widths. */
    double least_lorentzian; /* Narrower lines, which would need ever more planes, get this. */
} Grid;

plait_status grid_plan(const Problem *problem, Grid *grid);

/* A line's standard deviation is the product of these two. */
double reduced_gaussian(const Problem *problem, const Line *line);
double gaussian_factor(State state);

/* What a reduced Lorentzian width is multiplied by, to give the half width. */
double lorentzian_factor(const Grid *grid, State state);

/* A cubic grid has one node before its origin. */
static inline int nodes_before(const Grid *grid) {
    return grid->order / 2 - 1;
}

/* The reduced width at a node. */
double width_at(const Grid *grid, const WidthGrid *widths, int64_t node);

#endif
