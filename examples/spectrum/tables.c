#include "tables.h"

#include <math.h>
#include <stdlib.h>

/* Intensities are near 1e-20 and densities near 1e20, and f32 holds a small logarithm best. */
static const double INTENSITY_UNIT = 1e-20;

typedef struct {
    plait_device device;
    const Problem *problem;
    const Grid *grid;
    double temperature;
} Source;

/* Element `i` of the table `which` of some kind. */
typedef double Formula(const Source *source, int which, int64_t i);

static plait_tensor tabulate(const Source *source, Formula *formula, int which, plait_dtype dtype,
                             plait_shape shape) {
    void *data = malloc((size_t)shape.dims[0] * plait_dtype_size(dtype));
    if (!data) return plait_error(PLAIT_ERROR_MEMORY, "out of memory");
    for (int64_t i = 0; i < shape.dims[0]; i++) {
        double value = formula(source, which, i);
        if (dtype == PLAIT_F32)
            ((float *)data)[i] = (float)value;
        else if (dtype == PLAIT_I32)
            ((int32_t *)data)[i] = (int32_t)value;
        else
            ((int64_t *)data)[i] = (int64_t)value;
    }
    plait_tensor table = plait_from_host(source->device, dtype, shape, data);
    free(data);
    return table;
}

static double cell_of(const Source *source, const Line *line) {
    return (line->position - source->problem->low) / source->grid->cell +
           (double)source->grid->guard;
}

static double gaussian_node_of(const Source *source, const Line *line) {
    const WidthGrid *widths = &source->grid->gaussian;
    return (log(reduced_gaussian(source->problem, line)) - widths->origin) / widths->step;
}

/* Without stimulated emission and the partition sum, which the device puts in. */
static double log_intensity(const Source *source, const Line *line) {
    double emission = -expm1(-RADIATION_C2 * line->position / HITRAN_TEMPERATURE);
    return log(fmax(line->intensity, 1e-300) / INTENSITY_UNIT / emission) +
           RADIATION_C2 * line->energy * (1 / HITRAN_TEMPERATURE - 1 / source->temperature);
}

static double of_line(const Source *source, int column, int64_t i) {
    const Line *line = &source->problem->list->lines[i];
    double whole = 0;
    switch (column) {
    case CELL: return cell_of(source, line);
    case CELL_FRACTION: return modf(cell_of(source, line), &whole);
    case GAUSSIAN_NODE: return gaussian_node_of(source, line);
    case GAUSSIAN_FRACTION: return modf(gaussian_node_of(source, line), &whole);
    case SPECIES: return species_of(source->problem->partition, line);
    case LOG_INTENSITY: return log_intensity(source, line);
    case WAVENUMBER: return line->position;
    case ENERGY: return line->energy;
    case AIR_WIDTH: return line->air_width;
    case SELF_WIDTH: return line->self_width;
    case EXPONENT: return line->exponent - source->grid->mean_exponent;
    default: return line->shift;
    }
}

/* Of a species in a state. */
static plait_status log_amount(const Source *source, int64_t i, double *result) {
    const Partition *partition = source->problem->partition;
    const Species *species = &partition->species[i % partition->count];
    const State state = source->problem->states[i / partition->count];
    double cold = 0, hot = 0;
    TRY(log_partition_sum(species, HITRAN_TEMPERATURE, &cold));
    TRY(log_partition_sum(species, state.temperature, &hot));
    double density = 0.1 * state.fraction * state.pressure / (BOLTZMANN * state.temperature);
    *result = log(fmax(density * INTENSITY_UNIT / source->grid->cell, 1e-300)) + cold - hot;
    return PLAIT_OK;
}

static double of_amount(const Source *source, int which, int64_t i) {
    (void)which;
    double result = 0;
    log_amount(source, i, &result);
    return result;
}

/* 0 or 1 if linear, and from -1 to 2 if cubic. The position changes fastest, so that neighbouring
 * threads add to neighbouring memory. */
static int node_of(const Grid *grid, int axis, int64_t corner) {
    for (int inner = POSITION; inner > axis; inner--) corner /= grid->order;
    return (int)(corner % grid->order) - nodes_before(grid);
}

/* Lagrange's weight for a node vanishes at the others: at its mirror image, and at a pair. */
static double of_root(const Source *source, int axis, int64_t corner) {
    return 1 - node_of(source->grid, axis, corner);
}

static double of_root_pair(const Source *source, int axis, int64_t corner) {
    int node = node_of(source->grid, axis, corner);
    return node == 0 || node == 1 ? 1.5 * 1.5 : 0.5 * 0.5;
}

/* Makes a corner's weight 1 at that corner. */
static double of_scale(const Source *source, int which, int64_t corner) {
    (void)which;
    double weight = 1;
    for (int axis = 0; axis < AXES; axis++) {
        double t = node_of(source->grid, axis, corner);
        weight *= t - of_root(source, axis, corner);
        if (source->grid->order == 4)
            weight *= (t - 0.5) * (t - 0.5) - of_root_pair(source, axis, corner);
    }
    return 1 / weight;
}

static double of_offset(const Source *source, int which, int64_t corner) {
    (void)which;
    const Grid *grid = source->grid;

    int64_t plane =
        (node_of(grid, GAUSSIAN, corner) + nodes_before(grid)) * grid->lorentzian.nodes +
        node_of(grid, LORENTZIAN, corner) + nodes_before(grid);
    return (double)(plane * grid->period + node_of(grid, POSITION, corner));
}

static double of_plane(const Source *source, int axis, int64_t plane) {
    const Grid *grid = source->grid;
    return axis == GAUSSIAN ? width_at(grid, &grid->gaussian, plane / grid->lorentzian.nodes)
                            : width_at(grid, &grid->lorentzian, plane % grid->lorentzian.nodes);
}

/* Far from its centre a Lorentzian is g / (pi v^2), whose images in a period have a closed sum. */
static double of_wing(const Source *source, int which, int64_t i) {
    (void)which;
    double cells = (double)source->grid->period, width = cells * source->grid->cell;
    double y = M_PI * fmin((double)i, cells - (double)i) / cells;
    double images = y < 1e-3 ? 1.0 / 3 + y * y / 15 : 1 / (sin(y) * sin(y)) - 1 / (y * y);
    return source->grid->cell * M_PI / (width * width) * images;
}

plait_status tables_upload(plait_device device, const Problem *problem, const Grid *grid,
                           Tables *tables) {
    tables->temperature = problem->states[problem->state_count / 2].temperature;
    const Source *source = &(Source){device, problem, grid, tables->temperature};

    const int64_t amounts = (int64_t)problem->state_count * problem->partition->count;
    for (int64_t i = 0; i < amounts; i++) TRY(log_amount(source, i, &(double){0}));
    tables->log_amounts = tabulate(source, of_amount, 0, PLAIT_F32, PLAIT_SHAPE(amounts));
    for (int column = 0; column < COLUMNS; column++) {
        bool is_whole = column == CELL || column == GAUSSIAN_NODE || column == SPECIES;
        tables->lines[column] = tabulate(source, of_line, column, is_whole ? PLAIT_I32 : PLAIT_F32,
                                         PLAIT_SHAPE((int64_t)problem->list->count, 1));
    }

    const int64_t planes = grid->gaussian.nodes * grid->lorentzian.nodes;
    const plait_shape corners = PLAIT_SHAPE(grid->order * grid->order * grid->order);
    tables->offset = tabulate(source, of_offset, 0,
                              planes * grid->period > INT32_MAX ? PLAIT_I64 : PLAIT_I32, corners);
    tables->scale = tabulate(source, of_scale, 0, PLAIT_F32, corners);
    for (int axis = 0; axis < AXES; axis++) {
        tables->root[axis] = tabulate(source, of_root, axis, PLAIT_F32, corners);
        tables->root_pair[axis] = tabulate(source, of_root_pair, axis, PLAIT_F32, corners);
    }
    tables->deviations = tabulate(source, of_plane, GAUSSIAN, PLAIT_F32, PLAIT_SHAPE(planes, 1));
    tables->half_widths = tabulate(source, of_plane, LORENTZIAN, PLAIT_F32, PLAIT_SHAPE(planes, 1));
    if (problem->is_fast) return PLAIT_OK;
    tables->wrapped_wings = tabulate(source, of_wing, 0, PLAIT_F32, PLAIT_SHAPE(grid->period));
    return PLAIT_OK;
}
