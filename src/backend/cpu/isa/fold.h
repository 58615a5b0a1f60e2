/* The loops of each Reduction. */
#ifndef PLAIT_BACKEND_CPU_ISA_FOLD_H
#define PLAIT_BACKEND_CPU_ISA_FOLD_H

#include "backend/cpu/isa/arithmetic.h"

/* Combines the upper half of 2 * `half` lanes into the lower. */
#define HALVE(lanes, half, op)                                                                     \
    VECTORISE for (int i = 0; i < (half); i++)(lanes)[i] = op((lanes)[i], (lanes)[i + (half)])

/* Four elements are scanned among themselves first, so that only one step in four waits for the
 * step before. */
#define SCAN_LOOPS(name, T, op)                                                                    \
    static void scan_##name##_##T(void *totals, const void *values, int64_t rows,                  \
                                  int64_t length) {                                                \
        typedef T Element;                                                                         \
        const Element *in = values;                                                                \
        Element *out = totals;                                                                     \
        for (int64_t row = 0; row < rows; row++, in += length, out += length) {                    \
            T total = out[0] = in[0];                                                              \
            int64_t i = 1;                                                                         \
            ROLLED for (; i + 4 <= length; i += 4) {                                               \
                const T one = in[i], two = op(one, in[i + 1]);                                     \
                const T three = op(two, in[i + 2]), four = op(three, in[i + 3]);                   \
                out[i] = op(total, one);                                                           \
                out[i + 1] = op(total, two);                                                       \
                out[i + 2] = op(total, three);                                                     \
                total = out[i + 3] = op(total, four);                                              \
            }                                                                                      \
            ROLLED for (; i < length; i++) total = out[i] = op(total, in[i]);                      \
        }                                                                                          \
    }                                                                                              \
    static void combine_one_##name##_##T(void *totals, const void *one, int64_t count) {           \
        const T value = *(const T *)one;                                                           \
        VECTORISE for (int64_t i = 0; i < count; i++) {                                            \
            const T total = ((T *)totals)[i];                                                      \
            ((T *)totals)[i] = op(value, total);                                                   \
        }                                                                                          \
    }

#define FIRST(a, b) (a)

/* Only floats are worth the code. */
#define HAS_TWINS(T) ((T)0.5 != 0 && CHUNK * sizeof(T) <= 4 * VECTOR_BYTES)
#define EACH_RUN UNROLL for (int run = 0; run < runs; run++)

/* Folds the `value` of each pair of elements. A leaf keeps CHUNK running totals on every
 * instruction set, so that all give the same bits. Where registers allow, the two halves of a tree
 * are folded side by side, as memory serves two streams faster than one. */
#define PAIRWISE(name, T, op, identity, value)                                                     \
    INLINE void leaves_##name##_##T(const T *a, const T *b, int64_t count, const int runs,         \
                                    int64_t gap, T totals[]) {                                     \
        const T start = (identity);                                                                \
        T lanes[2][CHUNK];                                                                         \
        (void)b;                                                                                   \
        EACH_RUN VECTORISE for (int i = 0; i < CHUNK; i++) lanes[run][i] =                         \
            op(start, value(a[run * gap + i], b[run * gap + i]));                                  \
        ROLLED for (int64_t j = CHUNK; j < count; j += CHUNK) {                                    \
            EACH_RUN {                                                                             \
                const int64_t at = run * gap + j;                                                  \
                VECTORISE for (int i = 0; i < CHUNK; i++) lanes[run][i] =                          \
                    op(lanes[run][i], value(a[at + i], b[at + i]));                                \
            }                                                                                      \
        }                                                                                          \
        EACH_RUN {                                                                                 \
            HALVE(lanes[run], 16, op);                                                             \
            HALVE(lanes[run], 8, op);                                                              \
            HALVE(lanes[run], 4, op);                                                              \
            HALVE(lanes[run], 2, op);                                                              \
            totals[run] = op(lanes[run][0], lanes[run][1]);                                        \
        }                                                                                          \
    }                                                                                              \
    static __attribute__((noinline)) void twins_##name##_##T(                                      \
        const T *a, const T *b, int64_t count, int64_t gap, T totals[2]) {                         \
        if (count == FOLD_LEAF) {                                                                  \
            leaves_##name##_##T(a, b, count, 2, gap, totals);                                      \
            return;                                                                                \
        }                                                                                          \
        T later[2];                                                                                \
        twins_##name##_##T(a, b, count / 2, gap, totals);                                          \
        twins_##name##_##T(a + count / 2, b + count / 2, count / 2, gap, later);                   \
        for (int run = 0; run < 2; run++) totals[run] = op(totals[run], later[run]);               \
    }                                                                                              \
    static __attribute__((noinline))                                                               \
    T pairwise_##name##_##T(const T *a, const T *b, int64_t count) {                               \
        T totals[2] = {(identity)};                                                                \
        if (count <= FOLD_LEAF) {                                                                  \
            const int64_t whole = count & -(int64_t)CHUNK;                                         \
            if (whole) leaves_##name##_##T(a, b, whole, 1, 0, totals);                             \
            T total = totals[0];                                                                   \
            ROLLED for (int64_t i = whole; i < count; i++) total = op(total, value(a[i], b[i]));   \
            return total;                                                                          \
        }                                                                                          \
        int64_t cut = FOLD_LEAF;                                                                   \
        while (2 * cut < count) cut *= 2;                                                          \
        if (HAS_TWINS(T) && count == 2 * cut) {                                                    \
            twins_##name##_##T(a, b, cut, cut, totals);                                            \
        } else {                                                                                   \
            totals[0] = pairwise_##name##_##T(a, b, cut);                                          \
            totals[1] = pairwise_##name##_##T(a + cut, b + cut, count - cut);                      \
        }                                                                                          \
        return op(totals[0], totals[1]);                                                           \
    }

#define DOT_LOOP(T)                                                                                \
    PAIRWISE(dot, T, SUM, 0, PRODUCT)                                                              \
    static void dot_##T(void *totals, const void *a, const void *b, int64_t rows,                  \
                        int64_t length) {                                                          \
        for (int64_t i = 0; i < rows; i++) {                                                       \
            ((T *)totals)[i] =                                                                     \
                pairwise_dot_##T((const T *)a + i * length, (const T *)b + i * length, length);    \
        }                                                                                          \
    }

/* Rows shorter than a chunk are folded side by side, one to a lane. */
#define REDUCTION_LOOPS(name, T, op, identity)                                                     \
    SCAN_LOOPS(name, T, op)                                                                        \
    static __attribute__((noinline)) void clear_##name##_##T(void *totals, int64_t count) {        \
        for (int64_t i = 0; i < count; i++) ((T *)totals)[i] = (identity);                         \
    }                                                                                              \
    static void combine_##name##_##T(void *totals, const void *values, int64_t count) {            \
        VECTORISE for (int64_t i = 0; i < count; i++) {                                            \
            const T total = ((T *)totals)[i], value = ((const T *)values)[i];                      \
            ((T *)totals)[i] = op(total, value);                                                   \
        }                                                                                          \
    }                                                                                              \
    static void combine_two_##name##_##T(void *totals, const void *first, const void *second,      \
                                         int64_t count) {                                          \
        VECTORISE for (int64_t i = 0; i < count; i++) {                                            \
            const T total = ((T *)totals)[i], a = ((const T *)first)[i],                           \
                    b = ((const T *)second)[i];                                                    \
            const T between = op(total, a);                                                        \
            ((T *)totals)[i] = op(between, b);                                                     \
        }                                                                                          \
    }                                                                                              \
    PAIRWISE(name, T, op, identity, FIRST)                                                         \
    static void fold_##name##_##T(void *totals, const void *values, int64_t rows,                  \
                                  int64_t length) {                                                \
        const T *all = values;                                                                     \
        if (length >= CHUNK) {                                                                     \
            for (int64_t i = 0; i < rows; i++) {                                                   \
                ((T *)totals)[i] =                                                                 \
                    pairwise_##name##_##T(all + i * length, all + i * length, length);             \
            }                                                                                      \
            return;                                                                                \
        }                                                                                          \
        clear_##name##_##T(totals, rows);                                                          \
        ROLLED for (int64_t j = 0; j < length; j++) {                                              \
            VECTORISE for (int64_t i = 0; i < rows; i++) {                                         \
                const T total = ((T *)totals)[i], value = all[i * length + j];                     \
                ((T *)totals)[i] = op(total, value);                                               \
            }                                                                                      \
        }                                                                                          \
    }

#define RING_REDUCTIONS(T)                                                                         \
    REDUCTION_LOOPS(add, T, SUM, 0)                                                                \
    REDUCTION_LOOPS(mul, T, PRODUCT, 1)

#define ORDER_REDUCTIONS(T, larger, smaller, lowest, highest)                                      \
    REDUCTION_LOOPS(max, T, larger, lowest)                                                        \
    REDUCTION_LOOPS(min, T, smaller, highest)

REDUCTION_LOOPS(all, b8, BOTH, 1)
REDUCTION_LOOPS(any, b8, EITHER, 0)
RING_REDUCTIONS(u32)
RING_REDUCTIONS(u64)
RING_REDUCTIONS(f32)
RING_REDUCTIONS(f64)
DOT_LOOP(f32)
DOT_LOOP(f64)
ORDER_REDUCTIONS(i32, LARGER, SMALLER, INT32_MIN, INT32_MAX)
ORDER_REDUCTIONS(i64, LARGER, SMALLER, INT64_MIN, INT64_MAX)
ORDER_REDUCTIONS(u32, LARGER, SMALLER, 0, UINT32_MAX)
ORDER_REDUCTIONS(u64, LARGER, SMALLER, 0, UINT64_MAX)
ORDER_REDUCTIONS(f32, LARGER_OR_NAN, SMALLER_OR_NAN, -INFINITY, INFINITY)
ORDER_REDUCTIONS(f64, LARGER_OR_NAN, SMALLER_OR_NAN, -INFINITY, INFINITY)

#endif
