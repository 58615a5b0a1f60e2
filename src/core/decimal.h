/* The decimal digits of floats, whatever the C locale. */
#ifndef PLAIT_CORE_DECIMAL_H
#define PLAIT_CORE_DECIMAL_H

#include "core/common.h"

enum { MOST_DECIMAL_DIGITS = 17 };

/* significand * 10^exponent. The significand has no trailing zero, unless it is 0, as the exponent
 * then is. */
typedef struct {
    uint64_t significand;
    int exponent;
} Decimal;

/* These take a finite `value` that is not negative. */

/* The fewest digits that give `value` back when rounded to the float `dtype`. */
Decimal decimal_shortest(double value, plait_dtype dtype);

/* To the nearest, ties to even, with from 1 to MOST_DECIMAL_DIGITS significant digits. */
Decimal decimal_with_digits(double value, int digit_count);

/* Likewise, with `place_count` digits after the point, which must make no more than that. */
Decimal decimal_with_places(double value, int place_count);

int decimal_digit_count(Decimal decimal);

#endif
