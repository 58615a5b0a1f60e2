/* Functions for the host and the CPU that the C library lacks, or has with some flaw. */
#ifndef PLAIT_CORE_SPECIAL_H
#define PLAIT_CORE_SPECIAL_H

#include "core/common.h"

/* Exact for perfect cubes. */
double special_cbrt(double x);

/* MinGW's tgamma() is wrong at the poles and far from 0. */
double special_gamma(double x);

/* Safe to call from several threads. */
double special_lgamma(double x);

double special_digamma(double x);

/* OP_ZETA. NaN outside its domain. */
double special_zeta(double order, double x);

uint64_t special_gcd(uint64_t a, uint64_t b);

#endif
