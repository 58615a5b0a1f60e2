/* The C library does the rounding. Its point, which depends on the locale, is skipped in what it
 * writes and left out of what it reads. */
#include "core/decimal.h"

#include "core/scalar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_BYTES = 384 };

static Decimal trimmed(Decimal decimal) {
    if (decimal.significand == 0) return (Decimal){0};
    for (; decimal.significand % 10 == 0; decimal.significand /= 10) decimal.exponent++;
    return decimal;
}

/* Of text from %e or %f that has `place_count` digits after its point. */
static Decimal parse(const char *text, int place_count) {
    Decimal decimal = {0, -place_count};
    for (; *text && *text != 'e'; text++) {
        if (*text >= '0' && *text <= '9')
            decimal.significand = 10 * decimal.significand + (uint64_t)(*text - '0');
    }
    if (*text) decimal.exponent += (int)strtol(text + 1, NULL, 10);
    return decimal;
}

static Decimal nearest(double value, int digit_count) {
    char text[TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%.*e", digit_count - 1, value);
    return parse(text, digit_count - 1);
}

static double value_in(plait_dtype dtype, Decimal decimal) {
    char text[TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.significand, decimal.exponent);
    if (dtype == PLAIT_F32) return strtof(text, NULL);
    return scalar_cast((Scalar){.real = strtod(text, NULL)}, PLAIT_F64, dtype).real;
}

Decimal decimal_shortest(double value, plait_dtype dtype) {
    for (int digit_count = 1; digit_count < MOST_DECIMAL_DIGITS; digit_count++) {
        Decimal decimal = nearest(value, digit_count);
        /* A power of two takes in more from above than from below. */
        const double back = value_in(dtype, decimal);
        decimal.significand += back < value;
        if (back == value || (back < value && value_in(dtype, decimal) == value))
            return trimmed(decimal);
    }
    return decimal_with_digits(value, MOST_DECIMAL_DIGITS);
}

Decimal decimal_with_digits(double value, int digit_count) {
    return trimmed(nearest(value, digit_count));
}

Decimal decimal_with_places(double value, int place_count) {
    char text[TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%.*f", place_count, value);
    return trimmed(parse(text, place_count));
}

int decimal_digit_count(Decimal decimal) {
    int count = 1;
    for (; decimal.significand >= 10; decimal.significand /= 10) count++;
    return count;
}
