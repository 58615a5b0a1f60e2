#include "options.h"

#include "output.h"

#include <math.h>
#include <string.h>

const char USAGE[] =
    "usage: spectrum LINES.par --partition DIR --range MIN:MAX --step S --temperature K\n"
    "                --pressure BAR --fraction X [OPTION...] -o OUT.npy|OUT.csv|OUT.svg\n"
    "\n"
    "Writes the absorption coefficient, in 1/cm, of the HITRAN lines between MIN and MAX.\n"
    "\n"
    "  --partition DIR        masses.csv, and partition sums such as q_05.csv\n"
    "  --range MIN:MAX        wavenumbers, in 1/cm\n"
    "  --step S               their spacing\n"
    "  --temperature K        one temperature, or a sweep FIRST:LAST:STEP\n"
    "  --pressure BAR         total pressure\n"
    "  --fraction X           mole fraction in air, from 0 to 1\n"
    "  --accuracy fast|high   about 1e-2, or 5e-5 (the default)\n"
    "  --length CM            write the transmittance of this path instead\n"
    "  --slit WIDTH           blur by a Gaussian of this full width at half maximum, in 1/cm\n"
    "  --device D             auto (the default), cpu, cuda, vulkan:1, ...\n"
    "  --batch MIB            the most memory for a batch of planes\n"
    "  --timing               print the time of each stage\n";

enum { PARTITION, RANGE, STEP, TEMPERATURE, PRESSURE, FRACTION, OUTPUT, REQUIRED };
enum { ACCURACY = REQUIRED, LENGTH, SLIT, DEVICE, BATCH, OPTIONS };

static const char *const NAMES[OPTIONS] = {"--partition", "--range",    "--step",   "--temperature",
                                           "--pressure",  "--fraction", "-o",       "--accuracy",
                                           "--length",    "--slit",     "--device", "--batch"};

/* Takes both "--name value" and "--name=value", and moves `*at` past what it takes. */
static plait_status take_option(char ***at, const char **values) {
    const char *argument = **at;
    size_t length = strcspn(argument, "=");
    for (int i = 0; i < OPTIONS; i++) {
        if (strlen(NAMES[i]) != length || strncmp(argument, NAMES[i], length) != 0) continue;
        values[i] = argument[length] ? argument + length + 1 : *++*at;
        return values[i] ? PLAIT_OK : FAIL("a value must follow %s", argument);
    }
    return FAIL("unknown option %s", argument);
}

/* Whether `text` is exactly `count` numbers with colons between them. */
static bool parse_numbers(const char *text, double *numbers, int count) {
    for (int i = 0; i < count; i++) {
        char part[64];
        int length = (int)strcspn(text, ":");
        if (snprintf(part, sizeof part, "%.*s", length, text) >= (int)sizeof part ||
            !parse_number(part, &numbers[i]) || (text[length] == ':') != (i + 1 < count))
            return false;
        text += length + 1;
    }
    return true;
}

/* An option that is left out stays 0. */
static plait_status take_positive(const char **values, int option, double *number) {
    if (!values[option] || (parse_number(values[option], number) && *number > 0)) return PLAIT_OK;
    return FAIL("%s takes a number above 0, not '%s'", NAMES[option], values[option]);
}

static plait_status take_states(const char **values, Options *options) {
    State state = {0};
    TRY(take_positive(values, PRESSURE, &state.pressure));
    if (!parse_number(values[FRACTION], &state.fraction) || state.fraction < 0 ||
        state.fraction > 1)
        return FAIL("--fraction takes a number from 0 to 1, not '%s'", values[FRACTION]);

    double sweep[3] = {0}, steps = 0;
    if (!strchr(values[TEMPERATURE], ':')) {
        TRY(take_positive(values, TEMPERATURE, &sweep[0]));
    } else {
        bool is_valid = parse_numbers(values[TEMPERATURE], sweep, 3) && sweep[0] > 0 &&
                        sweep[1] >= sweep[0] && sweep[2] > 0;
        if (!is_valid)
            return FAIL("a sweep is FIRST:LAST:STEP, rising, not '%s'", values[TEMPERATURE]);
        steps = floor((sweep[1] - sweep[0]) / sweep[2] + 1e-9);
        if (steps >= MAX_STATES) return FAIL("a sweep has at most %d temperatures", MAX_STATES);
    }
    for (int i = 0; i <= (int)steps; i++) {
        state.temperature = sweep[0] + i * sweep[2];
        options->states[options->problem.state_count++] = state;
    }
    options->problem.states = options->states;
    return PLAIT_OK;
}

static plait_status take_values(const char **values, Options *options) {
    Problem *problem = &options->problem;
    double range[2];
    if (!parse_numbers(values[RANGE], range, 2) || range[0] < 0 || range[1] <= range[0])
        return FAIL("--range takes MIN:MAX with 0 <= MIN < MAX, not '%s'", values[RANGE]);
    problem->low = range[0];
    problem->high = range[1];
    TRY(take_positive(values, STEP, &problem->step));
    TRY(take_positive(values, LENGTH, &problem->length));
    TRY(take_positive(values, SLIT, &problem->slit));
    TRY(take_positive(values, BATCH, &problem->batch_bytes));
    if (values[BATCH] && problem->batch_bytes < 1) return FAIL("--batch takes 1 MiB or more");
    problem->batch_bytes *= 1 << 20;
    problem->is_fast = strcmp(values[ACCURACY], "fast") == 0;
    if (!problem->is_fast && strcmp(values[ACCURACY], "high") != 0)
        return FAIL("--accuracy is fast or high, not '%s'", values[ACCURACY]);
    if (!output_is_known(values[OUTPUT]))
        return FAIL("the output, '%s', must end in .npy, .csv or .svg", values[OUTPUT]);
    options->partition = values[PARTITION];
    options->device = values[DEVICE];
    options->output = values[OUTPUT];
    return take_states(values, options);
}

plait_status options_parse(int count, char **arguments, Options *options) {
    const char *values[OPTIONS] = {[ACCURACY] = "high", [DEVICE] = "auto"};
    for (char **at = arguments + 1; at < arguments + count; at++) {
        if (strcmp(*at, "--help") == 0 || strcmp(*at, "-h") == 0)
            options->wants_help = true;
        else if (strcmp(*at, "--timing") == 0)
            options->wants_timing = true;
        else if (**at == '-')
            TRY(take_option(&at, values));
        else if (options->lines)
            return FAIL("there is a second line list, '%s'", *at);
        else
            options->lines = *at;
    }
    if (options->wants_help) return PLAIT_OK;
    if (!options->lines) return FAIL("the line list is missing");
    for (int i = 0; i < REQUIRED; i++) {
        if (!values[i]) return FAIL("%s is missing", NAMES[i]);
    }
    return take_values(values, options);
}
