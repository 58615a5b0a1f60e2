#include "grid.h"

#include <math.h>

static const double LIGHT_SPEED = 299792458;         /* m/s */
static const double ATOMIC_MASS = 1.66053906660e-27; /* kg */
static const double LARGEST_WIDTH_STEP = 0.1;
static const double WIDEST_TO_NARROWEST = 1e6;
static const double MOST_CELLS = 1 << 29;
static const double MOST_PLANES = 1 << 16;

typedef struct {
    double low, high;
} Span;

static const Span NO_SPAN = {INFINITY, -INFINITY};

static void widen(Span *span, double value) {
    *span = (Span){fmin(span->low, value), fmax(span->high, value)};
}

double reduced_gaussian(const Problem *problem, const Line *line) {
    double mass = problem->partition->species[species_of(problem->partition, line)].mass;
    return line->position / LIGHT_SPEED * sqrt(BOLTZMANN / (mass * ATOMIC_MASS));
}

double gaussian_factor(State state) {
    return sqrt(state.temperature);
}

double lorentzian_factor(const Grid *grid, State state) {
    return state.pressure / BAR_PER_ATMOSPHERE *
           pow(HITRAN_TEMPERATURE / state.temperature, grid->mean_exponent);
}

double width_at(const Grid *grid, const WidthGrid *widths, int64_t node) {
    return exp(widths->origin + (double)(node - nodes_before(grid)) * widths->step);
}

/* The bounds of the states, and of their factors. */
typedef struct {
    Span temperature, pressure, fraction, gaussian, lorentzian;
} Bounds;

static Bounds bound_states(const Problem *problem, const Grid *grid) {
    Bounds bounds = {NO_SPAN, NO_SPAN, NO_SPAN, NO_SPAN, NO_SPAN};
    for (size_t i = 0; i < problem->state_count; i++) {
        State state = problem->states[i];
        widen(&bounds.temperature, state.temperature);
        widen(&bounds.pressure, state.pressure);
        widen(&bounds.fraction, state.fraction);
        widen(&bounds.gaussian, gaussian_factor(state));
        widen(&bounds.lorentzian, lorentzian_factor(grid, state));
    }
    return bounds;
}

/* It is monotonic in the temperature and in the fraction, so their bounds give its own. */
static Span reduced_lorentzian(const Grid *grid, const Bounds *bounds, const Line *line) {
    Span mixed = NO_SPAN, warmed = NO_SPAN;
    double excess = line->self_width - line->air_width;
    widen(&mixed, line->air_width + bounds->fraction.low * excess);
    widen(&mixed, line->air_width + bounds->fraction.high * excess);
    double exponent = line->exponent - grid->mean_exponent;
    widen(&warmed, pow(HITRAN_TEMPERATURE / bounds->temperature.low, exponent));
    widen(&warmed, pow(HITRAN_TEMPERATURE / bounds->temperature.high, exponent));
    return (Span){mixed.low * warmed.low, mixed.high * warmed.high};
}

/* Olivero and Longbothum's approximation. */
static double voigt_half_width(double deviation, double lorentzian) {
    return 0.5346 * lorentzian +
           sqrt(0.2166 * lorentzian * lorentzian + 2 * M_LN2 * deviation * deviation);
}

/* What the lines span in all the states. */
typedef struct {
    Span gaussian, lorentzian; /* Reduced. */
    Span half_width;
    double shift;
} Survey;

static Survey survey_lines(const Problem *problem, const Grid *grid) {
    const Bounds bounds = bound_states(problem, grid);
    Survey survey = {NO_SPAN, NO_SPAN, NO_SPAN, 0};
    for (size_t i = 0; i < problem->list->count; i++) {
        const Line *line = &problem->list->lines[i];
        double gaussian = reduced_gaussian(problem, line);
        Span lorentzian = reduced_lorentzian(grid, &bounds, line);
        widen(&survey.gaussian, gaussian);
        widen(&survey.lorentzian, lorentzian.low);
        widen(&survey.lorentzian, lorentzian.high);
        widen(&survey.half_width, voigt_half_width(gaussian * bounds.gaussian.low,
                                                   lorentzian.low * bounds.lorentzian.low));
        widen(&survey.half_width, voigt_half_width(gaussian * bounds.gaussian.high,
                                                   lorentzian.high * bounds.lorentzian.high));
        survey.shift = fmax(survey.shift, fabs(line->shift));
    }
    survey.shift *= bounds.pressure.high / BAR_PER_ATMOSPHERE;
    return survey;
}

static WidthGrid cover(Span widths, int order) {
    const double margin = 1e-3; /* For the device's rounding. */
    double origin = log(widths.low) - margin;
    double extent = log(widths.high) + margin - origin;
    double steps = fmin(ceil(extent / LARGEST_WIDTH_STEP), MOST_PLANES);
    return (WidthGrid){origin, extent / steps, (int64_t)steps + order - 1};
}

static plait_status plan_cells(const Problem *problem, const Survey *survey, Grid *grid) {
    /* However coarse the step, the cells must resolve the narrowest line and the slit. */
    double narrowest = fmin(survey->half_width.low, problem->slit ? problem->slit / 2 : INFINITY);
    double oversampling = ceil((problem->is_fast ? 3 : 12) * problem->step / narrowest);
    grid->cell = problem->step / oversampling;
    double guard = ceil((survey->shift + 3 * problem->slit) / grid->cell) + grid->order;
    /* The FFT is circular, so the period keeps the lines' images away, even in a narrow range. */
    double cells = fmax(ceil((problem->high - problem->low) / grid->cell) + 2 * guard,
                        ceil(25 * survey->half_width.high / grid->cell));
    if (!(cells <= MOST_CELLS)) {
        return FAIL("this needs %.3g cells of %.3g/cm, over the limit of 2^29: narrow the range",
                    cells, grid->cell);
    }
    grid->oversampling = (int64_t)fmin(oversampling, cells);
    grid->guard = (int64_t)guard;
    grid->period = 2 * plait_fft_fast_length((int64_t)cells);
    return PLAIT_OK;
}

plait_status grid_plan(const Problem *problem, Grid *grid) {
    double steps = floor((problem->high - problem->low) / problem->step + 1e-6);
    if (!(steps < MOST_CELLS)) return FAIL("the range has over 2^29 steps");
    *grid = (Grid){.order = problem->is_fast ? 2 : 4, .points = (int64_t)steps + 1};
    const LineList *list = problem->list;
    if (list->count == 0) return PLAIT_OK;

    for (size_t i = 0; i < list->count; i++)
        grid->mean_exponent += list->lines[i].exponent / (double)list->count;
    Survey survey = survey_lines(problem, grid);
    double widest = fmax(survey.lorentzian.high, 1e-12);
    grid->least_lorentzian = fmax(survey.lorentzian.low, widest / WIDEST_TO_NARROWEST);
    if (survey.lorentzian.high == 0) grid->least_lorentzian = widest;
    grid->gaussian = cover(survey.gaussian, grid->order);
    grid->lorentzian = cover((Span){grid->least_lorentzian, widest}, grid->order);
    if ((double)(grid->gaussian.nodes * grid->lorentzian.nodes) > MOST_PLANES)
        return FAIL("the lines' widths differ so much that they need over %g planes", MOST_PLANES);
    return plan_cells(problem, &survey, grid);
}
