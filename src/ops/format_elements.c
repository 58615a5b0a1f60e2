#include "ops/format_elements.h"

#include "core/decimal.h"
#include "core/dtype.h"
#include "core/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A finite float, ready to be written. Its digits are followed by as many zeros as are needed. */
typedef struct {
    const char *sign;
    char digits[MOST_DECIMAL_DIGITS + 4];
    int digit_count;
    int whole_count; /* Digits before the point. If negative, the zeros that follow the point. */
    int exponent;
} Figure;

static const char *sign_of(double value, bool always_has_sign) {
    return signbit(value) && !isnan(value) ? "-" : always_has_sign ? "+" : "";
}

static Figure figure_of(Decimal decimal, const char *sign, bool has_exponent) {
    Figure figure = {.sign = sign};
    figure.digit_count =
        snprintf(figure.digits, sizeof figure.digits, "%" PRIu64, decimal.significand);
    const int whole_count = figure.digit_count + decimal.exponent;
    figure.whole_count = has_exponent ? 1 : whole_count;
    figure.exponent = whole_count - figure.whole_count;
    return figure;
}

static int whole_width(const Figure *figure) {
    return (int)(strlen(figure->sign) + (size_t)max_i64(figure->whole_count, 1));
}

static int fraction_width(const Figure *figure) {
    return (int)max_i64(figure->digit_count - figure->whole_count, 0);
}

static void write_digits(const Figure *figure, int first, int end, Bytes *text) {
    for (int i = first; i < end; i++)
        bytes_append(text, i >= 0 && i < figure->digit_count ? &figure->digits[i] : "0", 1);
}

static void write_figure(const Figure *figure, int place_count, bool has_point, Bytes *text) {
    const int point = figure->whole_count;
    bytes_print(text, "%s", figure->sign);
    write_digits(figure, (int)min_i64(point - 1, 0), point, text);
    if (has_point) bytes_append(text, ".", 1);
    write_digits(figure, point, point + place_count, text);
}

/* The shortest digits, rounded if they need more places than the precision. */
static Figure figure_in(const Column *column, double value) {
    Decimal decimal = decimal_shortest(fabs(value), column->dtype);
    if (column->has_exponent && decimal_digit_count(decimal) - 1 > column->precision)
        decimal = decimal_with_digits(fabs(value), column->precision + 1);
    if (!column->has_exponent && -decimal.exponent > column->precision)
        decimal = decimal_with_places(fabs(value), column->precision);
    return figure_of(decimal, sign_of(value, column->always_has_sign), column->has_exponent);
}

static double rounded_to(plait_dtype dtype, double value) {
    return scalar_cast((Scalar){.real = value}, PLAIT_F64, dtype).real;
}

/* From here up, a float is written with an exponent: in a tensor, or alone. */
static double exponent_threshold(plait_dtype dtype, bool is_alone) {
    if (dtype == PLAIT_F64) return is_alone ? 1e16 : 1e8;
    return dtype == PLAIT_F32 ? 1e6 : 1e3;
}

static Scalar part_at(const Elements *elements, int64_t position, int part) {
    const plait_dtype dtype = dtype_part(elements->dtype);
    const size_t index = (size_t)((position * dtype_part_count(elements->dtype)) + part);
    return scalar_load(elements->data + (index * plait_dtype_size(dtype)), dtype);
}

static bool needs_exponent(const Elements *elements, int64_t count, int part) {
    const plait_dtype dtype = dtype_part(elements->dtype);
    double least = INFINITY;
    double most = 0;
    for (int64_t i = 0; i < count; i++) {
        const double size = fabs(part_at(elements, i, part).real);
        if (size == 0 || !isfinite(size)) continue;
        least = fmin(least, size);
        most = fmax(most, size);
    }
    return most >= exponent_threshold(dtype, false) || least < rounded_to(dtype, 1e-4) ||
           rounded_to(dtype, most / least) > 1000;
}

static int width_after_point(const Column *column) {
    return column->fraction_width + (column->has_exponent ? 2 + column->exponent_width : 0);
}

static void widen(int *width, int needed) {
    if (needed > *width) *width = needed;
}

static Column survey_floats(const Elements *elements, int64_t count, int part, int precision) {
    Column column = {.dtype = dtype_part(elements->dtype),
                     .always_has_sign = part > 0,
                     .has_exponent = needs_exponent(elements, count, part),
                     .precision = precision};
    int name_width = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = part_at(elements, i, part).real;
        if (!isfinite(value)) {
            widen(&name_width, 3 + (int)strlen(sign_of(value, column.always_has_sign)));
            continue;
        }
        const Figure figure = figure_in(&column, value);
        widen(&column.whole_width, whole_width(&figure));
        widen(&column.fraction_width, fraction_width(&figure));
        widen(&column.exponent_width, figure.exponent > -100 && figure.exponent < 100 ? 2 : 3);
    }
    widen(&column.whole_width, name_width - 1 - width_after_point(&column));
    return column;
}

static void write_spaces(int count, Bytes *text) {
    bytes_print(text, "%*s", count, "");
}

/* The `suffix` goes before any padding on the right. */
static void write_float(const Column *column, double value, const char *suffix, Bytes *text) {
    const char *sign = sign_of(value, column->always_has_sign);
    if (!isfinite(value)) {
        bytes_print(text, "%*s%s%s", column->whole_width + width_after_point(column) - 2, sign,
                    isnan(value) ? "nan" : "inf", suffix);
        return;
    }
    Figure figure = figure_in(column, value);
    /* With an exponent all have as many digits, and those that are added are the value's own. */
    if (column->has_exponent && fraction_width(&figure) < column->fraction_width)
        figure =
            figure_of(decimal_with_digits(fabs(value), column->fraction_width + 1), sign, true);
    const int place_count = column->has_exponent ? column->fraction_width : fraction_width(&figure);
    write_spaces((int)max_i64(column->whole_width - whole_width(&figure), 0), text);
    write_figure(&figure, place_count, true, text);
    if (column->has_exponent)
        bytes_print(text, "e%+0*d", column->exponent_width + 1, figure.exponent);
    bytes_print(text, "%s%*s", suffix, column->fraction_width - place_count, "");
}

typedef struct {
    char text[24];
} Word;

static Word word_of(plait_dtype dtype, Scalar value) {
    Word word;
    if (dtype == PLAIT_BOOL) {
        (void)snprintf(word.text, sizeof word.text, "%s", value.integer ? "True" : "False");
    } else if (dtype_is_unsigned(dtype)) {
        (void)snprintf(word.text, sizeof word.text, "%" PRIu64, (uint64_t)value.integer);
    } else {
        (void)snprintf(word.text, sizeof word.text, "%" PRId64, value.integer);
    }
    return word;
}

Elements elements_survey(plait_dtype dtype, const void *data, int64_t count, int precision) {
    Elements elements = {.dtype = dtype, .data = data};
    if (dtype_is_inexact(dtype)) {
        for (int part = 0; part < dtype_part_count(dtype); part++)
            elements.columns[part] = survey_floats(&elements, count, part, precision);
        return elements;
    }
    int *width = &elements.columns[0].whole_width;
    *width = dtype == PLAIT_BOOL ? (int)strlen("False") : 0;
    for (int64_t i = 0; i < count; i++)
        widen(width, (int)strlen(word_of(dtype, part_at(&elements, i, 0)).text));
    return elements;
}

void elements_write(const Elements *elements, int64_t position, Bytes *text) {
    if (!dtype_is_inexact(elements->dtype)) {
        bytes_print(text, "%*s", elements->columns[0].whole_width,
                    word_of(elements->dtype, part_at(elements, position, 0)).text);
        return;
    }
    for (int part = 0; part < dtype_part_count(elements->dtype); part++) {
        write_float(&elements->columns[part], part_at(elements, position, part).real,
                    part > 0 ? "j" : "", text);
    }
}

/* A whole number ends in ".0" only if it is not part of a complex one. */
static void write_float_alone(plait_dtype dtype, double value, bool always_has_sign, Bytes *text) {
    const char *sign = sign_of(value, always_has_sign);
    if (!isfinite(value)) {
        bytes_print(text, "%s%s", sign, isnan(value) ? "nan" : "inf");
        return;
    }
    const double size = fabs(value);
    const plait_dtype real = dtype_part(dtype);
    const bool has_exponent = size != 0 && (size < 1e-4 || size >= exponent_threshold(real, true));
    const Figure figure = figure_of(decimal_shortest(size, real), sign, has_exponent);
    const int place_count = (int)max_i64(fraction_width(&figure), !has_exponent && dtype == real);
    write_figure(&figure, place_count, place_count > 0, text);
    if (has_exponent) bytes_print(text, "e%+03d", figure.exponent);
}

void element_write_alone(plait_dtype dtype, const void *element, Bytes *text) {
    const Elements elements = {.dtype = dtype, .data = element};
    const Scalar first = part_at(&elements, 0, 0);
    if (!dtype_is_inexact(dtype)) {
        bytes_print(text, "%s", word_of(dtype, first).text);
    } else if (!dtype_is_complex(dtype)) {
        write_float_alone(dtype, first.real, false, text);
    } else {
        const bool shows_real = first.real != 0 || signbit(first.real);
        if (shows_real) bytes_print(text, "(");
        if (shows_real) write_float_alone(dtype, first.real, false, text);
        write_float_alone(dtype, part_at(&elements, 0, 1).real, shows_real, text);
        bytes_print(text, shows_real ? "j)" : "j");
    }
}
