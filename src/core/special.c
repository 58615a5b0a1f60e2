#include "core/special.h"

#include <math.h>

/* From here on, the asymptotic series are as accurate as a double. */
enum { FAR = 12 };

/* The Bernoulli numbers B2, B4, ... */
static const double BERNOULLI[] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                   -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};

double special_cbrt(double x) {
    double root = cbrt(x);
    if (root == 0 || !isfinite(root)) return root;
    return root - (root - x / (root * root)) / 3;
}

double special_gamma(double x) {
    if (x < 0 && x == floor(x)) return NAN;
    if (fabs(x) > 200) return x > 0 ? INFINITY : fmod(floor(x), 2) == 0 ? 0.0 : -0.0;
    return tgamma(x);
}

double special_lgamma(double x) {
#ifdef _WIN32
    return (double)lgammal(x); /* MinGW's lgamma() loses digits near 1 and 2. */
#else
    int sign = 0;
    return lgamma_r(x, &sign);
#endif
}

/* log(x) - digamma(x), for x from FAR on. */
static double digamma_deficit(double x) {
    double inverse_square = 1 / (x * x);
    double sum = 0;
    for (size_t k = COUNT_OF(BERNOULLI); k > 0; k--)
        sum = (sum + BERNOULLI[k - 1] / (double)(2 * k)) * inverse_square;
    return 0.5 / x + sum;
}

/* digamma(x) - digamma(root), with x - root as a factor of every term, so that nothing cancels near
 * the root. Both are first moved out by FAR steps of the recurrence. */
static double digamma_from_root(double x) {
    const double root = 0x1.762d86356be3fp0;
    const double distance = x - root - 0x1.b86a722197829p-54;
    const double u = 1 / (x + FAR);
    const double v = 1 / (root + FAR);
    /* The series' terms differ by (v^n - u^n) = distance * gap. */
    double gap = u * v;
    double u_power = u;
    double slope = gap / 2;
    for (size_t n = 2; n <= 2 * COUNT_OF(BERNOULLI); n++) {
        u_power *= u;
        gap = (gap + u_power) * v;
        if (n % 2 == 0) slope += BERNOULLI[n / 2 - 1] / (double)n * gap;
    }
    for (int k = FAR - 1; k >= 0; k--) slope += 1 / ((x + k) * (root + k));
    return distance * slope + log1p(distance * v);
}

/* pi / tan(pi x). */
static double scaled_cotangent(double x) {
    double turns = x - nearbyint(x);
    if (fabs(turns) <= 0.25) return M_PI / tan(M_PI * turns);
    return M_PI * tan(M_PI * (copysign(0.5, turns) - turns));
}

double special_digamma(double x) {
    if (fabs(x) < 0x1p-60) return -1 / x;
    if (x < 0) return x == floor(x) ? NAN : special_digamma(1 - x) - scaled_cotangent(x);
    return x < FAR ? digamma_from_root(x) : log(x) - digamma_deficit(x);
}

/* The first terms one by one, and the rest by the Euler-Maclaurin formula. */
double special_zeta(double order, double x) {
    if (!(order > 1 && x >= 0)) return NAN;
    double far = x + FAR;
    double factor = order / (2 * far);
    double rest = 0;
    for (size_t k = 1; k <= COUNT_OF(BERNOULLI); k++) {
        double n = (double)(2 * k);
        rest += BERNOULLI[k - 1] * factor;
        factor *= (order + n - 1) * (order + n) / ((n + 1) * (n + 2) * far * far);
    }
    double sum = pow(far, 1 - order);
    if (sum > 0) sum *= 1 / (order - 1) + (0.5 + rest) / far;
    for (int k = FAR - 1; k >= 0; k--) sum += pow(x + k, -order);
    return sum;
}

/* Stein's binary method, which needs no division. */
uint64_t special_gcd(uint64_t a, uint64_t b) {
    if (a == 0 || b == 0) return a | b;
    int twos = __builtin_ctzll(a | b);
    a >>= __builtin_ctzll(a);
    while (b) {
        b >>= __builtin_ctzll(b);
        uint64_t smaller = a < b ? a : b;
        b = (a < b ? b : a) - smaller;
        a = smaller;
    }
    return a << twos;
}
