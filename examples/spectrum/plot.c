/* Spectra as an SVG plot. */
#include "output.h"

#include <math.h>

enum { WIDTH = 1100, HEIGHT = 520, LEFT = 95, RIGHT = 1000, TOP = 45, BOTTOM = 455 };
enum { STRIPS = 2 * (RIGHT - LEFT), MOST_LABELS = 16 };

/* Values from `low` to `high` lie at the pixels from `start` to `end`. */
typedef struct {
    double low, high, start, end;
} Axis;

static double pixel(Axis axis, double value) {
    return axis.start + (value - axis.low) / (axis.high - axis.low) * (axis.end - axis.start);
}

/* 1, 2 or 5 times a power of ten, for up to 10 ticks. */
static double tick_step(Axis axis) {
    double least = (axis.high - axis.low) / 9, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void draw_ticks(FILE *file, Axis axis, bool is_across) {
    const double step = tick_step(axis), first = ceil(axis.low / step - 1e-6);
    for (int i = 0; i <= 10 && (first + i) * step <= axis.high + 1e-6 * step; i++) {
        double value = (first + i) * step, at = pixel(axis, value);
        double x = is_across ? at : LEFT, y = is_across ? BOTTOM : at;
        fprintf(file, "<path d='M%.1f %.1f%c%d' stroke='#ddd'/>\n", x, y, is_across ? 'V' : 'H',
                is_across ? TOP : RIGHT);
        fprintf(file, "<text x='%.1f' y='%.1f' text-anchor='%s'>%.10g</text>\n",
                x - (is_across ? 0 : 8), y + (is_across ? 20 : 5), is_across ? "middle" : "end",
                value);
    }
}

/* Keeps the least and the greatest value in each half pixel, so that no narrow line is lost. */
static void draw_curve(FILE *file, const Spectra *spectra, const float *values, Axis x, Axis y) {
    const size_t strip = (spectra->points + STRIPS - 1) / STRIPS;
    for (size_t first = 0; first < spectra->points; first += strip) {
        size_t least = first, most = first;
        for (size_t i = first; i < first + strip && i < spectra->points; i++) {
            if (values[i] < values[least]) least = i;
            if (values[i] > values[most]) most = i;
        }
        const size_t ends[] = {least < most ? least : most, least < most ? most : least};
        for (int i = 0; i < 1 + (least != most); i++) {
            fprintf(file, "%.1f,%.1f ", pixel(x, x.low + (double)ends[i] * spectra->problem->step),
                    pixel(y, values[ends[i]]));
        }
    }
}

/* From blue to red, with a key. */
static void draw_curves(FILE *file, const Spectra *spectra, Axis x, Axis y) {
    const size_t count = spectra->problem->state_count;
    const size_t label_every = (count + MOST_LABELS - 1) / MOST_LABELS;
    for (size_t i = 0; i < count; i++) {
        double warmth = count > 1 ? (double)i / (double)(count - 1) : 0;
        char colour[8];
        snprintf(colour, sizeof colour, "#%02x50%02x", (uint8_t)(30 + 200 * warmth),
                 (uint8_t)(190 - 170 * warmth));
        fprintf(file, "<polyline fill='none' stroke='%s' stroke-linejoin='round' points='", colour);
        draw_curve(file, spectra, spectra->values + i * spectra->points, x, y);
        fputs("'/>\n", file);
        if (i % label_every != 0) continue;
        fprintf(file, "<text x='%d' y='%zu' fill='%s'>%g K</text>\n", RIGHT + 12,
                TOP + 14 + 20 * (i / label_every), colour, spectra->problem->states[i].temperature);
    }
}

static void draw_labels(FILE *file, const Problem *problem) {
    const int middle = (LEFT + RIGHT) / 2;
    fprintf(file,
            "<g text-anchor='middle'>\n<text x='%d' y='28'>%zu lines at %g bar, mole fraction %g",
            middle, problem->list->count, problem->states[0].pressure, problem->states[0].fraction);
    if (problem->length) fprintf(file, ", path %g cm", problem->length);
    if (problem->slit) fprintf(file, ", slit %g/cm", problem->slit);
    fprintf(file, "</text>\n<text x='%d' y='%d'>Wavenumber (1/cm)</text>\n", middle, HEIGHT - 16);
    fprintf(file, "<text transform='translate(22 %d) rotate(-90)'>%s</text>\n</g>\n",
            (TOP + BOTTOM) / 2,
            problem->length ? "Transmittance" : "Absorption coefficient (1/cm)");
}

void plot_write(FILE *file, const Spectra *spectra) {
    const Problem *problem = spectra->problem;
    double greatest = 0;
    for (size_t i = 0; i < problem->state_count * spectra->points; i++)
        greatest = fmax(greatest, spectra->values[i]);
    const Axis x = {problem->low, problem->high, LEFT, RIGHT};
    const Axis y = {0, 1.05 * (problem->length || greatest == 0 ? 1 : greatest), BOTTOM, TOP};
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
            "font-size='14'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, HEIGHT);
    draw_ticks(file, x, true);
    draw_ticks(file, y, false);
    draw_curves(file, spectra, x, y);
    fprintf(file, "<path d='M%d %dV%dH%dV%dz' fill='none' stroke='black'/>\n", LEFT, TOP, BOTTOM,
            RIGHT, TOP);
    draw_labels(file, problem);
    fputs("</svg>\n", file);
}
