/* Lines are spread over a map with one plane for each pair of a Gaussian and a Lorentzian width.
 * All lines of a plane have one profile, so one product of Fourier transforms gives it to them all.
 *
 * Few calls are checked: an error passes through every call that follows, to the run or the read.
 */
#include "transform.h"

#include <math.h>

/* The program's inputs: the scalars that a state comes down to, and one table. */
enum {
    FIRST_AMOUNT, /* The state's place in `log_amounts`. */
    HEATING,      /* c2 (1 / the tables' temperature - 1 / T) */
    EMISSION,     /* -c2 / T */
    LOG_COOLING,  /* ln(296 K / T) */
    MOLE_FRACTION,
    CELLS_PER_SHIFT,
    GAUSSIAN_FACTOR,
    LORENTZIAN_FACTOR,
    /* A program works out once what follows from its constants. Were this one of them, its weight
     * at every corner would be stored, and reading that takes longer than computing it. */
    GAUSSIAN_FRACTIONS,
    INPUTS
};

static void describe_state(const Transform *transform, size_t index, plait_tensor *inputs) {
    const State state = transform->problem.states[index];
    const double temperature = state.temperature;
    inputs[FIRST_AMOUNT] = plait_int((int64_t)index * transform->problem.partition->count);
    inputs[HEATING] =
        plait_float(RADIATION_C2 * (1 / transform->tables.temperature - 1 / temperature));
    inputs[EMISSION] = plait_float(-RADIATION_C2 / temperature);
    inputs[LOG_COOLING] = plait_float(log(HITRAN_TEMPERATURE / temperature));
    inputs[MOLE_FRACTION] = plait_float(state.fraction);
    inputs[CELLS_PER_SHIFT] =
        plait_float(state.pressure / BAR_PER_ATMOSPHERE / transform->grid.cell);
    inputs[GAUSSIAN_FACTOR] = plait_float(gaussian_factor(state));
    inputs[LORENTZIAN_FACTOR] = plait_float(lorentzian_factor(&transform->grid, state));
    inputs[GAUSSIAN_FRACTIONS] = transform->tables.lines[GAUSSIAN_FRACTION];
}

static plait_tensor add_product(plait_tensor a, plait_tensor b, plait_tensor c) {
    return plait_add(a, plait_mul(b, c));
}

static plait_tensor rows(plait_tensor x, int64_t first, int64_t count) {
    return plait_slice_axis(x, 0, first, first + count, 1);
}

static plait_tensor observed(const Transform *transform, Stage stage, plait_tensor x) {
    if (transform->observer) transform->observer(transform->observer_context, stage, x);
    return x;
}

/* ---- Where each line falls in the map, and how strong it is ---- */

typedef struct {
    plait_tensor strength;
    plait_tensor offset; /* Of its first corner. */
    plait_tensor fractions[AXES];
} Placement;

static plait_tensor strengths(const Tables *tables, const plait_tensor *state) {
    const plait_tensor *lines = tables->lines;
    plait_tensor amount =
        plait_take(tables->log_amounts, plait_add(lines[SPECIES], state[FIRST_AMOUNT]), 0);
    plait_tensor intensity = add_product(lines[LOG_INTENSITY], lines[ENERGY], state[HEATING]);
    plait_tensor emission = plait_neg(plait_expm1(plait_mul(lines[WAVENUMBER], state[EMISSION])));
    return plait_mul(plait_exp(plait_add(intensity, amount)), emission);
}

static plait_tensor lorentzian_nodes(const Transform *transform, const plait_tensor *state) {
    const plait_tensor *lines = transform->tables.lines;
    const Grid *grid = &transform->grid;
    plait_tensor air = plait_mul(lines[AIR_WIDTH], plait_sub(plait_float(1), state[MOLE_FRACTION]));
    plait_tensor mixed = add_product(air, lines[SELF_WIDTH], state[MOLE_FRACTION]);
    plait_tensor log_width = add_product(plait_log(plait_maximum(mixed, plait_float(1e-30))),
                                         lines[EXPONENT], state[LOG_COOLING]);
    log_width = plait_maximum(log_width, plait_float(log(grid->least_lorentzian)));
    return plait_mul(plait_sub(log_width, plait_float(grid->lorentzian.origin)),
                     plait_float(1 / grid->lorentzian.step));
}

static Placement place_lines(const Transform *transform, const plait_tensor *state) {
    const plait_tensor *lines = transform->tables.lines;
    const Grid *grid = &transform->grid;
    plait_tensor shifted = add_product(lines[CELL_FRACTION], lines[SHIFT], state[CELLS_PER_SHIFT]);
    plait_tensor carry = plait_floor(shifted);
    plait_tensor lorentzian = lorentzian_nodes(transform, state);
    plait_tensor node = plait_floor(lorentzian);

    /* The part that no state changes is a constant, which the program works out once. */
    const plait_dtype index = plait_dtype_of(transform->tables.offset);
    plait_tensor cell = add_product(lines[CELL], plait_astype(lines[GAUSSIAN_NODE], index),
                                    plait_int(grid->lorentzian.nodes * grid->period));
    cell = plait_add(cell, plait_astype(carry, PLAIT_I32));
    plait_tensor plane = plait_astype(node, index);
    return (Placement){.strength = strengths(&transform->tables, state),
                       .offset = add_product(cell, plane, plait_int(grid->period)),
                       .fractions = {[GAUSSIAN] = state[GAUSSIAN_FRACTIONS],
                                     [LORENTZIAN] = plait_sub(lorentzian, node),
                                     [POSITION] = plait_sub(shifted, carry)}};
}

/* ---- The map ---- */

/* [lines, corners], for a batch of lines. The scatter computes it, if the device can
 * bind all its sources to one kernel. */
static plait_tensor corner_weights(const Transform *transform, const Placement *placed,
                                   int64_t first) {
    const Tables *tables = &transform->tables;
    plait_tensor weights =
        plait_mul(rows(placed->strength, first, transform->batch_lines), tables->scale);
    for (int axis = 0; axis < AXES; axis++) {
        plait_tensor t = rows(placed->fractions[axis], first, transform->batch_lines);
        weights = plait_mul(weights, plait_sub(t, tables->root[axis]));
        if (transform->problem.is_fast) continue;
        t = plait_broadcast_to(t, plait_shape_of(weights));
        weights = plait_mul(weights, plait_sub(plait_square(plait_sub(t, plait_float(0.5))),
                                               tables->root_pair[axis]));
    }
    return weights;
}

/* [count, period]: the planes from `first_plane`. */
static plait_tensor scatter_lines(const Transform *transform, const Placement *placed,
                                  int64_t first_plane, int64_t count) {
    const int64_t period = transform->grid.period;
    const plait_tensor size = plait_int(count * period);
    plait_tensor map = plait_zeros(transform->device, PLAIT_F32, PLAIT_SHAPE(count * period));
    const int64_t line_count = plait_size_of(placed->strength);
    for (int64_t first = 0; first < line_count; first += transform->batch_lines) {
        plait_tensor weights = corner_weights(transform, placed, first);
        plait_tensor offsets = plait_add(rows(placed->offset, first, transform->batch_lines),
                                         transform->tables.offset);
        if (count < transform->planes) {
            /* A corner in another batch adds 0. The remainder keeps those from crowding. */
            offsets = plait_sub(offsets, plait_int(first_plane * period));
            plait_tensor is_inside = plait_logical_and(plait_greater_equal(offsets, plait_int(0)),
                                                       plait_less(offsets, size));
            weights = plait_where(is_inside, weights, plait_float(0));
            offsets = plait_remainder(offsets, size);
        }
        map = plait_scatter_add(map, plait_reshape(offsets, PLAIT_SHAPE(-1)),
                                plait_reshape(weights, PLAIT_SHAPE(-1)), 0);
    }
    return plait_reshape(observed(transform, STAGE_SCATTER, map), PLAIT_SHAPE(count, period));
}

/* ---- From the map to the spectrum ---- */

/* The angular frequency of each bin, times `factor`. */
static plait_tensor frequencies(const Transform *transform, plait_tensor factor) {
    const Grid *grid = &transform->grid;
    plait_tensor bins = plait_arange(transform->device, PLAIT_F32, 0, grid->period / 2 + 1, 1);
    double spacing = 2 * M_PI / ((double)grid->period * grid->cell);
    return plait_mul(bins, plait_mul(factor, plait_float(spacing)));
}

/* [count, bins]: the transform of each plane's Voigt profile, exp(-(s a)^2 / 2 - g a). */
static plait_tensor profiles(const Transform *transform, const plait_tensor *state, int64_t first,
                             int64_t count) {
    plait_tensor s = rows(transform->tables.deviations, first, count);
    plait_tensor g = rows(transform->tables.half_widths, first, count);
    plait_tensor sa = plait_mul(s, frequencies(transform, state[GAUSSIAN_FACTOR]));
    plait_tensor ga = plait_mul(g, frequencies(transform, state[LORENTZIAN_FACTOR]));
    plait_tensor voigt = plait_exp(plait_sub(plait_mul(plait_square(sa), plait_float(-0.5)), ga));
    if (transform->problem.is_fast) return voigt;
    return plait_sub(voigt, plait_mul(plait_mul(g, state[LORENTZIAN_FACTOR]), transform->wings));
}

static plait_tensor coefficient_bins(const Transform *transform, const plait_tensor *state) {
    const Placement placed = place_lines(transform, state);
    plait_tensor total = {0};
    for (int64_t first = 0; first < transform->planes; first += transform->batch_planes) {
        int64_t count = transform->planes - first;
        if (count > transform->batch_planes) count = transform->batch_planes;
        plait_scope scope = plait_scope_begin();
        plait_tensor map = scatter_lines(transform, &placed, first, count);
        plait_tensor bins = observed(transform, STAGE_FFT, plait_rfft(map, PLAIT_AXES(1), NULL));
        bins = plait_sum(plait_mul(bins, profiles(transform, state, first, count)), PLAIT_AXES(0));
        bins = observed(transform, STAGE_PROFILES, first ? plait_add(total, bins) : bins);
        total = plait_scope_return(scope, bins);
    }
    return total;
}

/* An instrument blurs the light that reaches it, so the slit comes after the path. */
static plait_tensor through_slit(const Transform *transform, plait_tensor x) {
    double deviation = transform->problem.slit / sqrt(8 * M_LN2);
    plait_tensor sa = frequencies(transform, plait_float(deviation));
    plait_tensor slit = plait_exp(plait_mul(plait_square(sa), plait_float(-0.5)));
    return plait_irfft(plait_mul(plait_rfft(x, PLAIT_AXES(0), NULL), slit), PLAIT_AXES(0), NULL);
}

static plait_status synthesize(void *context, const plait_tensor *state, plait_tensor *spectrum) {
    const Transform *transform = context;
    const Grid *grid = &transform->grid;
    const double length = transform->problem.length;
    const plait_tensor zero = plait_float(0);

    /* The coefficient, or with a path the part that is absorbed. Noise can dip below 0. */
    plait_tensor x = plait_irfft(coefficient_bins(transform, state), PLAIT_AXES(0), NULL);
    if (length) x = plait_neg(plait_expm1(plait_mul(plait_maximum(x, zero), plait_float(-length))));
    if (transform->problem.slit) x = through_slit(transform, x);
    int64_t last = grid->guard + (grid->points - 1) * grid->oversampling;
    x = plait_maximum(plait_slice_axis(x, 0, grid->guard, last + 1, grid->oversampling), zero);
    if (length) x = plait_maximum(plait_sub(plait_float(1), x), zero);
    *spectrum = observed(transform, STAGE_INVERSE, x);
    return PLAIT_OK;
}

/* ---- Setting up and running ---- */

/* Batches of nearly one size, each of at most `bytes` but at least one item. */
static int64_t batch_size(int64_t items, double item_bytes, double bytes) {
    double batches = ceil((double)items / fmax(floor(bytes / item_bytes), 1));
    return (int64_t)ceil((double)items / batches);
}

plait_status transform_begin(Transform *transform, plait_device device, const Problem *problem) {
    *transform = (Transform){.device = device, .problem = *problem};
    const Grid *grid = &transform->grid;
    plait_device_info info = {.size = sizeof info};
    TRY(plait_device_describe(device, &info));
    TRY(grid_plan(problem, &transform->grid));
    if (problem->list->count == 0) return PLAIT_OK;
    TRY(tables_upload(device, problem, grid, &transform->tables));
    if (!problem->is_fast) {
        plait_tensor wings = plait_rfft(transform->tables.wrapped_wings, PLAIT_AXES(0), NULL);
        transform->wings = plait_copy(plait_real(wings));
        TRY(plait_eval(transform->wings));
    }

    /* A batch lives beside its transform and the FFT's working space. */
    double bytes =
        fmin(problem->batch_bytes ? problem->batch_bytes : (double)info.memory_bytes / 16,
             fmin((double)info.max_tensor_bytes, INT32_MAX));
    transform->planes = grid->gaussian.nodes * grid->lorentzian.nodes;
    transform->batch_planes =
        batch_size(transform->planes, 4.0 * (double)(grid->period + 2), bytes);
    /* A device with few bindings has to store the corners' weights and offsets. */
    transform->batch_lines =
        batch_size((int64_t)problem->list->count, 8 * pow(grid->order, AXES), bytes);
    transform->program = plait_compile(synthesize, transform, INPUTS, 0, 1);
    return PLAIT_OK;
}

void transform_end(Transform *transform) {
    plait_program_release(transform->program);
    transform->program = (plait_program){0};
}

plait_status transform_run(Transform *transform, size_t state, float *spectrum) {
    const size_t points = (size_t)transform->grid.points;
    if (transform->planes == 0) {
        for (size_t i = 0; i < points; i++) spectrum[i] = transform->problem.length ? 1 : 0;
        return PLAIT_OK;
    }
    plait_scope scope = plait_scope_begin();
    plait_tensor inputs[INPUTS], result;
    describe_state(transform, state, inputs);
    plait_status status = plait_run(transform->program, inputs, NULL, &result);
    if (status == PLAIT_OK) status = plait_read(result, spectrum, points * sizeof *spectrum);
    plait_scope_end(scope);
    return status;
}

plait_status transform_observe(Transform *transform, size_t state, Observer observer,
                               void *context) {
    if (transform->planes == 0) return PLAIT_OK;
    Transform watched = *transform;
    watched.observer = observer;
    watched.observer_context = context;
    plait_scope scope = plait_scope_begin();
    plait_tensor inputs[INPUTS], result;
    describe_state(transform, state, inputs);
    synthesize(&watched, inputs, &result);
    plait_status status = plait_eval(result);
    plait_scope_end(scope);
    return status;
}
