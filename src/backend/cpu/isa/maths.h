/* Transcendental functions of f32 vectors, within 3 ulp (4 for the tangent) and with C99's special
 * cases.
 *
 * The polynomials are minimax fits, weighted by the error of the final result. Their coefficients
 * start with the constant term. */
#ifndef PLAIT_BACKEND_CPU_ISA_MATHS_H
#define PLAIT_BACKEND_CPU_ISA_MATHS_H

#include "backend/cpu/isa/vector.h"
#include "core/special.h"

#define SIGN_BIT 0x80000000U
/* Adding it rounds a small number to an integer, which the low bits of the sum then hold. */
#define ROUNDER 0x1.8p23F
/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F

/* As many f64 as there are Floats. */
typedef f64 Wide __attribute__((vector_size(2 * VECTOR_BYTES)));

INLINE Floats horner(Floats x, const f32 *coefficients, size_t count) {
    Floats sum = splat(coefficients[count - 1]);
    UNROLL for (size_t i = 2; i <= count; i++) sum = madd(sum, x, splat(coefficients[count - i]));
    return sum;
}

#define POLYNOMIAL(x, coefficients) horner(x, coefficients, COUNT_OF(coefficients))

INLINE Floats magnitude(Floats x) {
    return (Floats)((Words)x & ~SIGN_BIT);
}

INLINE Floats square_root(Floats x) {
#ifdef X86
    return X86(sqrt_ps)(x);
#else
    for (int lane = 0; lane < FLOAT_LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
#endif
}

INLINE Floats times_sign_of(Floats value, Floats x) {
    return (Floats)((Words)value ^ ((Words)x & SIGN_BIT));
}

/* For a biased exponent in the low bits. That of 0 gives 0. */
INLINE Floats power_of_two(Words biased) {
    return (Floats)(biased << 23);
}

/* For r within ln 2 / 2 of 0. */
INLINE Floats small_expm1(Floats r) {
    static const f32 CURVE[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F,
                                0.0013870646F};
    return madd(r * r, POLYNOMIAL(r, CURVE), r);
}

/* Gives q and k such that exp(x) = (1 + q) 2^k. The low 22 bits of `exponent` are k + `bias`. */
INLINE Floats split_exp(Floats x, f32 bias, Words *exponent) {
    Floats shifted = madd(x, splat((f32)M_LOG2E), splat(ROUNDER + bias));
    Floats k = shifted - (ROUNDER + bias);
    *exponent = (Words)shifted;
    return small_expm1(madd(k, splat(-LN2_LOW), madd(k, splat(-LN2_HIGH), x)));
}

/* (1 + q) 2^k, for an exponent of k + 2 * 127. Scaling in two halves reaches subnormals and
 * infinity. At the lower limit one half is 0, which spares masked-out scores the processor's slow
 * handling of underflow. */
INLINE Floats scale_twice(Floats q, Words exponent) {
    Words half = exponent >> 1;
    Floats scale = power_of_two(half);
    return madd(q, scale, scale) * power_of_two(exponent - half);
}

INLINE Floats vector_exp(Floats x) {
    Words exponent;
    Floats q = split_exp(at_least(at_most(x, 89), -176), 2 * 127, &exponent);
    return scale_twice(q, exponent);
}

INLINE Floats vector_exp2(Floats x) {
    x = at_least(at_most(x, 129), -254);
    Floats shifted = x + (ROUNDER + 2 * 127);
    Floats fraction = x - (shifted - (ROUNDER + 2 * 127));
    return scale_twice(small_expm1(fraction * (f32)M_LN2), (Words)shifted);
}

/* For functions that are x itself near 0, where the sign of zero and subnormals must survive. */
INLINE Floats unless_tiny(Floats x, Floats result) {
    return pick(magnitude(x) < 0x1p-25F, x, result);
}

INLINE Floats vector_expm1(Floats x) {
    Words exponent;
    Floats q = split_exp(at_least(at_most(x, 89), -20), 126, &exponent);
    Floats half_scale = power_of_two(exponent);
    return unless_tiny(x, madd(q, half_scale, half_scale - 0.5F) * 2);
}

INLINE Floats vector_tanh(Floats x) {
    Words exponent;
    Floats q = split_exp(at_most(magnitude(x), 10) * 2, 127, &exponent);
    Floats scale = power_of_two(exponent);
    Floats grown = madd(q, scale, scale - 1);
    return times_sign_of(grown / (grown + 2), x);
}

/* A large argument is first lowered by 2, which is exact, so that its exponential overflows no
 * sooner than the result. */
INLINE Floats hyperbolic(Floats x, bool is_cosine) {
    Ints is_large = magnitude(x) > 40;
    Floats rise = vector_expm1(pick(is_large, magnitude(x) - 2, magnitude(x)));
    Floats fall = rise / (rise + 1);
    Floats moderate = is_cosine ? madd(rise * 0.5F, fall, splat(1)) : (rise + fall) * 0.5F;
    return pick(is_large, rise * (f32)(M_E * M_E / 2), moderate);
}

INLINE Floats vector_sinh(Floats x) {
    return times_sign_of(hyperbolic(x, false), x);
}

INLINE Floats vector_cosh(Floats x) {
    return hyperbolic(x, true);
}

/* Gives f, k and c such that x = (1 + f) 2^k, and log(1 + f) = f + c f^2. */
INLINE Floats split_log(Floats x, Floats *k, Floats *c) {
    static const f32 CURVE[] = {-0.4999999F,  0.3333395F,  -0.25001794F, 0.19962054F,
                                -0.16569693F, 0.14917445F, -0.14312837F, 0.087425716F};
    const u32 root_half = 0x3F3504F3;
    Ints is_subnormal = x < 0x1p-126F;
    Words offset = (Words)pick(is_subnormal, x * 0x1p23F, x) - root_half;
    *k = __builtin_convertvector(((Ints)offset >> 23) - (is_subnormal & 23), Floats);
    Floats f = (Floats)((offset & 0x7FFFFFU) + root_half) - 1;
    *c = POLYNOMIAL(f, CURVE);
    return f;
}

INLINE Floats with_edges_of_log(Floats x, Floats result) {
    result = pick(x > 0, result, pick(x == 0, splat(-INFINITY), splat(NAN)));
    return pick(x < INFINITY, result, x);
}

/* log(x) + extra, where `extra` is small. */
INLINE Floats log_plus(Floats x, Floats extra) {
    Floats k;
    Floats c;
    Floats f = split_log(x, &k, &c);
    Floats rest = madd(f * f, c, madd(k, splat(LN2_LOW), extra));
    return with_edges_of_log(x, madd(k, splat(LN2_HIGH), f + rest));
}

INLINE Floats vector_log2(Floats x) {
    Floats k;
    Floats c;
    Floats f = split_log(x, &k, &c);
    return with_edges_of_log(x, madd(madd(f * f, c, f), splat((f32)M_LOG2E), k));
}

INLINE Floats vector_log10(Floats x) {
    const f32 of_two[] = {0x1.3442p-2F, -0x1.95ec1p-19F};
    Floats k;
    Floats c;
    Floats f = split_log(x, &k, &c);
    Floats rest = madd(f, splat((f32)M_LOG10E), madd(f * f, c * (f32)M_LOG10E, k * of_two[1]));
    return with_edges_of_log(x, madd(k, splat(of_two[0]), rest));
}

INLINE Floats vector_log(Floats x) {
    return log_plus(x, splat(0));
}

INLINE Floats vector_log1p(Floats x) {
    Floats sum = x + 1;
    return unless_tiny(x, log_plus(sum, (x - (sum - 1)) / sum));
}

INLINE Floats vector_asinh(Floats x) {
    Floats square = x * x;
    Ints is_large = magnitude(x) > 0x1p60F;
    Floats root = square_root(square + 1);
    Floats logarithm = vector_log1p(magnitude(x) + pick(is_large, splat(0), square / (root + 1)));
    return times_sign_of(pick(is_large, logarithm + (f32)M_LN2, logarithm), x);
}

/* One step of Newton's method, in f64 so that perfect cubes come out exact. */
INLINE Floats vector_cbrt(Floats x) {
    Floats size = magnitude(x);
    Wide root = __builtin_convertvector(vector_exp2(vector_log2(size) * (1.0F / 3)), Wide);
    root = (root + root + __builtin_convertvector(size, Wide) / (root * root)) * (1.0 / 3);
    Floats ordinary = times_sign_of(__builtin_convertvector(root, Floats), x);
    return pick((size > 0) & (size < INFINITY), ordinary, x);
}

/* x - quarters pi / 2, keeping its precision where the two nearly cancel. */
INLINE Floats less_quarter_turns(Floats x, Floats quarters) {
#if HAS_FMA
    x = madd(quarters, splat(-0x1.921fb6p0F), x);
    x = madd(quarters, splat(0x1.777a5cp-25F), x);
    return madd(quarters, splat(0x1.ee59dap-50F), x);
#else
    Wide turns = __builtin_convertvector(quarters, Wide);
    Wide rest = __builtin_convertvector(x, Wide) - turns * 0x1.921fb544p0;
    return __builtin_convertvector(rest - turns * 0x1.0b4611a626331p-34, Floats);
#endif
}

static __attribute__((noinline)) Floats redo_lanes(Ints mask, Floats x, Floats result,
                                                   f32 (*function)(f32)) {
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        if (mask[lane]) result[lane] = function(x[lane]);
    }
    return result;
}

/* |x| is some quarter turns, which the low bits of the result count, and an angle with this sine
 * and cosine. */
INLINE Words split_angle(Floats x, Floats *sine, Floats *cosine) {
    static const f32 SINE[] = {-0.16666652F, 0.00833201F, -0.00019494773F};
    static const f32 COSINE[] = {1, -0.5F, 0.04166664F, -0.001388712F, 2.441006e-05F};
    Floats shifted = madd(magnitude(x), splat((f32)M_2_PI), splat(ROUNDER));
    Floats r = less_quarter_turns(magnitude(x), shifted - ROUNDER);
    Floats square = r * r;
    *sine = madd(r * square, POLYNOMIAL(square, SINE), r);
    *cosine = POLYNOMIAL(square, COSINE);
    return (Words)shifted;
}

INLINE Ints is_odd(Words count) {
    return (Ints)(count << 31) >> 31;
}

INLINE Floats unless_huge_angle(Floats x, Floats result, f32 (*function)(f32)) {
    Ints is_huge = magnitude(x) > 0x1p17F;
    return any_lane(is_huge) ? redo_lanes(is_huge, x, result, function) : result;
}

INLINE Floats sine_or_cosine(Floats x, bool is_cosine) {
    Floats sine;
    Floats cosine;
    Words quadrant = split_angle(x, &sine, &cosine) + (u32)is_cosine;
    Floats result = times_sign_of(pick(is_odd(quadrant), cosine, sine), (Floats)(quadrant << 30));
    if (!is_cosine) result = times_sign_of(result, x);
    return unless_huge_angle(x, result, is_cosine ? cosf : sinf);
}

INLINE Floats vector_tan(Floats x) {
    Floats sine;
    Floats cosine;
    Ints is_turned = is_odd(split_angle(x, &sine, &cosine));
    Floats ratio = pick(is_turned, -cosine, sine) / pick(is_turned, sine, cosine);
    return unless_huge_angle(x, times_sign_of(ratio, x), tanf);
}

INLINE Floats vector_sin(Floats x) {
    return sine_or_cosine(x, false);
}

INLINE Floats vector_cos(Floats x) {
    return sine_or_cosine(x, true);
}

INLINE Floats vector_erf(Floats x) {
    /* erf(x) / x - 1 in x^2 below 1, and log(erfc(x)) in x - 1 above. */
    static const f32 NEAR[] = {0.12837917F,  -0.37612626F,   0.11283579F,  -0.026853347F,
                               0.005187162F, -0.0007997853F, 7.806903e-05F};
    static const f32 FAR[] = {-1.8496056F,   -2.638963F,     -0.8431687F,   -0.041279294F,
                              0.0094845295F, -0.0015061275F, 9.6969874e-05F};
    Floats size = at_most(magnitude(x), 4);
    Words exponent;
    Floats q = split_exp(POLYNOMIAL(size - 1, FAR), 127, &exponent);
    Floats scale = power_of_two(exponent);
    Floats small = madd(size, POLYNOMIAL(size * size, NEAR), size);
    return times_sign_of(pick(size < 1, small, 1 - madd(q, scale, scale)), x);
}

#define MAP_CHUNK(name, from)                                                                      \
    for (int i = 0; i < CHUNK; i += FLOAT_LANES) {                                                 \
        Floats x;                                                                                  \
        memcpy(&x, (from) + i, sizeof x);                                                          \
        x = vector_##name(x);                                                                      \
        memcpy(to + i, &x, sizeof x);                                                              \
    }
#define FLOATS_LOOP(name) CHUNK_LOOP(name##_f32, 1, f32, f32, f32, MAP_CHUNK(name, as))
#define DOUBLES_LOOP(name) SCALAR_LOOP(name##_f64, 1, f64, f64, name(a))
#define MATHS_LOOP(name) FLOATS_LOOP(name) DOUBLES_LOOP(name)

static __attribute__((noinline)) const f32 *padded_with_zeros(f32 *chunk, const f32 *values,
                                                              i64 count) {
    memset(chunk, 0, CHUNK * sizeof *chunk);
    return memcpy(chunk, values, (size_t)count * sizeof *chunk);
}

/* These branch on their lanes, so they must not see the padding, which may never have been set. */
#define ANGLES_LOOP(name)                                                                          \
    CHUNK_LOOP(name##_f32, 1, f32, f32, f32, {                                                     \
        f32 last[CHUNK];                                                                           \
        const f32 *angles = count < CHUNK ? padded_with_zeros(last, as, count) : as;               \
        MAP_CHUNK(name, angles)                                                                    \
    })                                                                                             \
    DOUBLES_LOOP(name)

MATHS_LOOP(exp)
MATHS_LOOP(expm1)
MATHS_LOOP(log)
MATHS_LOOP(log1p)
ANGLES_LOOP(sin)
ANGLES_LOOP(cos)
MATHS_LOOP(tanh)
MATHS_LOOP(erf)
MATHS_LOOP(log2)
MATHS_LOOP(log10)
ANGLES_LOOP(tan)
MATHS_LOOP(sinh)
MATHS_LOOP(cosh)
MATHS_LOOP(asinh)
FLOATS_LOOP(cbrt)
SCALAR_LOOP(cbrt_f64, 1, f64, f64, special_cbrt(a))

/* These are too rare to have vector code. */
#define RARE_LOOPS(name, arity, expression)                                                        \
    SCALAR_LOOP(name##_f32, arity, f32, f32, expression)                                           \
    SCALAR_LOOP(name##_f64, arity, f64, f64, expression)

RARE_LOOPS(erfc, 1, erfc(a))
RARE_LOOPS(gamma, 1, special_gamma(a))
RARE_LOOPS(lgamma, 1, special_lgamma(a))
RARE_LOOPS(digamma, 1, special_digamma(a))
RARE_LOOPS(zeta, 2, special_zeta(a, b))

#endif
