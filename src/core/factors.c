#include "core/factors.h"

bool is_smooth(int64_t n, int limit) {
    n >>= __builtin_ctzll((uint64_t)n);
    for (int factor = 3; factor <= limit && n > limit; factor += 2) {
        while (n % factor == 0) n /= factor;
    }
    return n <= limit;
}

/* Saturates, so that it ends any search. */
static int64_t times(int64_t value, int factor) {
    return value > INT64_MAX / factor ? INT64_MAX : value * factor;
}

int64_t next_smooth(int64_t n) {
    int64_t best = next_power_of_two(n);
    for (int64_t fives = 1; fives < best; fives = times(fives, 5)) {
        for (int64_t odd = fives; odd < best; odd = times(odd, 3)) {
            int64_t candidate = odd;
            while (candidate < n) candidate *= 2;
            best = min_i64(best, candidate);
        }
    }
    return best;
}
