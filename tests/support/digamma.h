/* The digamma function in long double, which the C library lacks. */
#ifndef TESTS_SUPPORT_DIGAMMA_H
#define TESTS_SUPPORT_DIGAMMA_H

#include <math.h>

static inline long double exact_digamma(long double x) {
    const long double pi = acosl(-1);
    if (x == 0) return -1 / x;
    if (x < 0) return x == floorl(x) ? NAN : exact_digamma(1 - x) - pi / tanl(pi * (x - rintl(x)));
    long double far = x + 24;
    long double z = 1 / (far * far);
    long double series = 1.0L / 240 - z * (1.0L / 132 - z * (691.0L / 32760 - z / 12));
    series = z * (1.0L / 12 - z * (1.0L / 120 - z * (1.0L / 252 - z * series)));
    /* Each step of the recurrence takes its share of the logarithm, so that the sum stays small. */
    long double sum = -0.5L / far - series;
    for (int k = 23; k > 0; k--) sum += log1pl(1 / (x + k)) - 1 / (x + k);
    return sum + (log1pl(x) - 1 / x);
}

#endif
