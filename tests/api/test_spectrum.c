/* The spectrum example's transform, against a direct sum of Voigt profiles in f64.
 *
 * PLAIT_SPECTRUM_DATA names a folder of real line lists and their exact spectra, to check too. */
#include "support/harness.h"

#include "spectrum/transform.h"

#include <plait/io.h>

#include <complex.h>

static const double FAST = 1.5e-2, HIGH = 5e-5;

/* The Faddeeva function's real part, by Weideman's series (SIAM J. Numer. Anal. 31, 1994). */
static double faddeeva(double complex z) {
    enum { TERMS = 32, SAMPLES = 2 * TERMS };
    static double series[TERMS + 1];
    const double scale = sqrt(TERMS / M_SQRT2);
    for (int n = series[1] ? 0 : TERMS; n >= 1; n--) {
        for (int k = 1 - SAMPLES; k < SAMPLES; k++) {
            double angle = k * M_PI / SAMPLES, t = scale * tan(angle / 2);
            series[n] += exp(-t * t) * (scale * scale + t * t) * cos(n * angle) / (2 * SAMPLES);
        }
    }
    double complex inverse = 1 / (scale - I * z), ratio = (scale + I * z) * inverse, sum = 0;
    for (int n = TERMS; n >= 1; n--) sum = sum * ratio + series[n];
    return creal(2 * sum * inverse * inverse + inverse / sqrt(M_PI));
}

/* Two isotopologues, with partition sums that are tabulated every 50 K. */
enum { ROWS = 60, LINES = 24 };
static const double MASSES[] = {28, 35};

static double partition_sum(int species, double temperature) {
    return pow(temperature, 1 + 0.5 * species) * (1 + temperature / 3000);
}

static const Partition *made_up_partition(void) {
    static Partition partition = {.count = 2, .numbers[5] = {0, 1, 2}};
    static PartitionRow rows[2][ROWS];
    for (int i = 0; i < 2; i++) {
        partition.species[i] = (Species){5, i + 1, MASSES[i], rows[i], ROWS};
        for (int row = 0; row < ROWS; row++) {
            double temperature = 100 + 50 * row;
            rows[i][row] = (PartitionRow){log(temperature), log(partition_sum(i, temperature))};
        }
    }
    return &partition;
}

/* One lies at each end of the range. Some are far below f32's range when cold, but strong when hot.
 */
static LineList *made_up_lines(void) {
    static Line lines[LINES];
    static LineList list;
    for (int i = 0; i < LINES; i++) {
        double energy = random_real(0, i % 4 == 3 ? 60000 : 1000);
        lines[i] = (Line){.molecule = 5,
                          .isotopologue = 1 + i % 2,
                          .position = i < 2 ? 4200 + 2 * i : random_real(4200, 4202),
                          .intensity = random_real(1, 9) * 1e-21 * exp(-energy / 225),
                          .air_width = random_real(0.05, 0.06),
                          .self_width = random_real(0.06, 0.07),
                          .energy = energy,
                          .exponent = random_real(0.65, 0.75),
                          .shift = random_real(-0.01, 0.01)};
    }
    list = (LineList){lines, LINES};
    return &list;
}

static Problem made_up_problem(const State *states, size_t count, bool is_fast) {
    return (Problem){made_up_lines(), made_up_partition(), states, count, 4200, 4202,
                     0.004,           .is_fast = is_fast};
}

static double direct_sum(const LineList *list, State state, double wavenumber) {
    const double c2 = 1.438776877, t = state.temperature, atmospheres = state.pressure / 1.01325;
    double sum = 0;
    for (const Line *line = list->lines; line < list->lines + list->count; line++) {
        int species = line->isotopologue - 1;
        double intensity = line->intensity * partition_sum(species, 296) /
                           partition_sum(species, t) *
                           exp(c2 * line->energy * (1 / 296.0 - 1 / t)) *
                           expm1(-c2 * line->position / t) / expm1(-c2 * line->position / 296);
        double s = line->position / 299792458 *
                   sqrt(1.380649e-23 * t / (MASSES[species] * 1.6605390666e-27));
        double g = atmospheres * pow(296 / t, line->exponent) *
                   ((1 - state.fraction) * line->air_width + state.fraction * line->self_width);
        double complex z =
            (wavenumber - line->position - line->shift * atmospheres + I * g) / (s * M_SQRT2);
        sum += intensity * faddeeva(z) / (s * sqrt(2 * M_PI));
    }
    return sum * 0.1 * state.fraction * state.pressure / (1.380649e-23 * t);
}

/* The coefficient, or with a path the part that is absorbed. The slit is a plain quadrature. */
static double exact_at(const Problem *problem, State state, double wavenumber) {
    const double deviation = problem->slit / sqrt(8 * log(2));
    const int reach = problem->slit ? 60 : 0;
    double sum = 0, weights = 0;
    for (int i = -reach; i <= reach; i++) {
        double k = direct_sum(problem->list, state, wavenumber + deviation * i / 10);
        double weight = exp(-i * i / 200.0);
        sum += weight * (problem->length ? -expm1(-k * problem->length) : k);
        weights += weight;
    }
    return sum / weights;
}

/* The relative L2 error, from `exact` or else from the direct sum. */
static double error_of(Transform *transform, size_t state, const double *exact) {
    const Problem *problem = &transform->problem;
    float *got = allocate_zeroed((size_t)transform->grid.points * sizeof *got);
    CHECK_OK(transform_run(transform, state, got));
    double error = 0, norm = 0;
    for (int64_t i = 0; i < transform->grid.points; i++) {
        double wavenumber = problem->low + (double)i * problem->step;
        double expected = exact ? exact[i] : exact_at(problem, problem->states[state], wavenumber);
        error += pow((problem->length ? 1 - got[i] : got[i]) - expected, 2);
        norm += expected * expected;
    }
    free(got);
    return sqrt(error / norm);
}

/* Gives the number of batches of planes. Every state after the first must build nothing. */
static double check_problem(const Problem *problem, const double *exact) {
    static Transform transform;
    if (CHECK_OK(transform_begin(&transform, target.device, problem))) {
        for (size_t state = 0; state < problem->state_count; state++) {
            plait_device_stats before = target_stats();
            CHECK_RANGE(error_of(&transform, state, exact), 0, problem->is_fast ? FAST : HIGH);
            if (state == 0) continue;
            CHECK_EQUAL(target_stats().kernels_built, before.kernels_built);
            CHECK_EQUAL(target_stats().replays, before.replays + 1);
        }
    }
    transform_end(&transform);
    return ceil((double)transform.planes / (double)transform.batch_planes);
}

/* A software GPU takes seconds to build each case's FFTs, so it gets one case for each variant. */
static bool is_brief(void) {
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full;
}

static void one_program_sweeps_the_states(void) {
    if (is_brief() && target.variant == VARIANT_FLOOR) skip();
    static const State states[] = {{1500, 0.3, 0.1}, {900, 0.5, 1}, {2222, 0.2, 0.5}};
    for (int is_fast = 0; is_fast <= !is_brief(); is_fast++) {
        if (!case_begin("fast: %d", is_fast)) continue;
        Problem problem = made_up_problem(states, COUNT_OF(states), is_fast);
        check_problem(&problem, NULL);
    }
}

static void doppler_and_pressure_broadening(void) {
    if (is_brief()) skip();
    static const State states[] = {{296, 1e-4, 0.5}, {3050, 0.1, 0.1}, {400, 30, 0.001}};
    for (size_t i = 0; i < 2 * COUNT_OF(states); i++) {
        if (!case_sample(6, "%g bar, fast: %zu", states[i / 2].pressure, i % 2)) continue;
        Problem problem = made_up_problem(&states[i / 2], 1, i % 2);
        check_problem(&problem, NULL);
    }
}

static void unusual_problems(void) {
    if (is_brief() && target.variant == VARIANT_PLAIN) skip();
    const State state = {1000, 0.2, 0.1};
    if (case_begin("batches of planes and of lines")) {
        Problem problem = made_up_problem(&state, 1, true);
        problem.batch_bytes = 1000;
        problem.high = 4202.001;
        CHECK_RANGE(check_problem(&problem, NULL), 6, 100);
    }
    if (is_brief()) return;
    if (case_sample(4, "cubic batches")) {
        Problem problem = made_up_problem(&state, 1, false);
        problem.batch_bytes = 200000;
        CHECK_RANGE(check_problem(&problem, NULL), 2, 10);
    }
    if (case_sample(2, "a path and a slit, with a step wider than the lines")) {
        Problem problem = made_up_problem(&state, 1, false);
        problem.step = 0.05;
        problem.length = 200;
        problem.slit = 0.1;
        check_problem(&problem, NULL);
    }
    if (case_sample(4, "no width, no intensity, and a negative exponent")) {
        Problem problem = made_up_problem(&state, 1, false);
        Line *lines = problem.list->lines;
        lines[4].air_width = lines[4].self_width = lines[5].intensity = 0;
        lines[6].exponent = -0.2;
        check_problem(&problem, NULL);
    }
    if (case_sample(4, "one line")) {
        Problem problem = made_up_problem(&state, 1, false);
        problem.list = &(LineList){problem.list->lines + 2, 1};
        check_problem(&problem, NULL);
    }
}

/* The map is the only large buffer before the FFT, unless the device has few bindings. */
static void corners_are_not_stored(void) {
    if (is_brief() || target.variant == VARIANT_FLOOR) skip();
    enum { COPIES = 4000, BYTES_A_LINE = 4 * (COLUMNS + 6) };
    Problem problem = made_up_problem(&(State){1000, 0.2, 0.1}, 1, true);
    LineList list = {allocate_zeroed(sizeof(Line) * COPIES * LINES), COPIES * LINES};
    for (size_t i = 0; i < list.count; i++) list.lines[i] = problem.list->lines[i % LINES];
    double exact[501];
    for (size_t i = 0; i < COUNT_OF(exact); i++)
        exact[i] = COPIES * exact_at(&problem, problem.states[0], 4200 + 0.004 * (double)i);
    problem.list = &list;
    CHECK_OK(plait_device_trim(target.device));
    uint64_t before = target_stats().bytes_in_use;
    check_problem(&problem, exact);
    CHECK_RANGE(target_stats().peak_bytes_in_use - before, 0,
                1.25 * BYTES_A_LINE * (double)list.count);
    free(list.lines);
}

static void check_real_case(const char *folder, const char *npy, const char *lines,
                            Problem problem) {
    static Partition partition;
    LineList list;
    char path[4096];
    snprintf(path, sizeof path, "%s/lines/%s", folder, lines);
    assert_int_equal(lines_read(path, problem.low, problem.high, &list), PLAIT_OK);
    snprintf(path, sizeof path, "%s/partition", folder);
    assert_int_equal(partition_read(path, &list, &partition), PLAIT_OK);
    problem.list = &list;
    problem.partition = &partition;

    size_t bytes =
        (size_t)(lround((problem.high - problem.low) / problem.step) + 1) * sizeof(double);
    double *exact = allocate_zeroed(bytes);
    snprintf(path, sizeof path, "%s/cases/%s", folder, npy);
    plait_device host = plait_device_open("cpu");
    if (CHECK_OK(plait_read(plait_load_npy(host, path), exact, bytes)))
        check_problem(&problem, exact);
    plait_device_close(host);
    free(exact);
    partition_free(&partition);
    free(list.lines);
}

static void real_line_lists(void) {
    if (is_brief()) skip();
    const char *folder = getenv("PLAIT_SPECTRUM_DATA");
    if (!folder) folder = DEFAULT_SPECTRUM_DATA;
    char row[4096], npy[64], lines[64];
    snprintf(row, sizeof row, "%s/cases/cases.csv", folder);
    FILE *cases = fopen(row, "r");
    if (!cases) {
        assert_null(getenv("PLAIT_SPECTRUM_DATA"));
        skip();
        return;
    }
    const bool takes_all = target.full || target.variant == VARIANT_PLAIN;
    int count = 0;
    while (fgets(row, sizeof row, cases)) {
        State state;
        Problem problem = {.states = &state, .state_count = 1};
        if (sscanf(row, "%*[^,],%63[^,],%63[^,],%lf,%lf,%lf,%lf,%lf,%lf", npy, lines, &problem.low,
                   &problem.high, &problem.step, &state.temperature, &state.pressure,
                   &state.fraction) != 8)
            continue;
        count++;
        for (int is_fast = 0; is_fast <= 1; is_fast++) {
            problem.is_fast = is_fast;
            bool is_small = is_fast && problem.high - problem.low < 30000 * problem.step;
            if ((takes_all || is_small) && case_begin("%s, fast: %d", npy, is_fast))
                check_real_case(folder, npy, lines, problem);
        }
    }
    fclose(cases);
    assert_true(count > 0);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(one_program_sweeps_the_states),
                                 TEST(doppler_and_pressure_broadening), TEST(unusual_problems),
                                 TEST(corners_are_not_stored), TEST(real_line_lists)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
