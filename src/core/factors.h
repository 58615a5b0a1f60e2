/* Lengths, by their prime factors. */
#ifndef PLAIT_CORE_FACTORS_H
#define PLAIT_CORE_FACTORS_H

#include "core/common.h"

/* Whether no prime factor of `n`, which is positive, is above `limit`. */
bool is_smooth(int64_t n, int limit);

/* The least product of twos, threes and fives from `n` up, for `n` from 1 to 2^62. */
int64_t next_smooth(int64_t n);

#endif
