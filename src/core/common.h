/* Small helpers that every layer uses. */
#ifndef PLAIT_CORE_COMMON_H
#define PLAIT_CORE_COMMON_H

#include "shared/macros.h"

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

static inline int64_t next_power_of_two(int64_t value) {
    int64_t power = 1;
    while (power < value) power *= 2;
    return power;
}

#endif
