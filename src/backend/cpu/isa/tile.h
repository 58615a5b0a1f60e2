/* The matrix product of one Tile, whose sums stay in registers. */
#ifndef PLAIT_BACKEND_CPU_ISA_TILE_H
#define PLAIT_BACKEND_CPU_ISA_TILE_H

#include "backend/cpu/isa/vector.h"

#define EACH_ROW UNROLL for (int i = 0; i < TILE_ROWS; i++)
#define EACH_VECTOR UNROLL for (int j = 0; j < vectors; j++)

/* Rows that a short tile lacks repeat its last one, and are not written. */
#define TILE_LOOP(T, Vector, multiply_add)                                                         \
    static __attribute__((noinline)) void write_edge_##T(const Tile *tile, const T *sums,          \
                                                         i64 stride) {                             \
        for (i64 i = 0; i < tile->rows; i++) {                                                     \
            for (i64 j = 0; j < tile->columns; j++) {                                              \
                const i64 at = i * tile->c_row + j;                                                \
                const T before = tile->accumulates ? ((T *)tile->c)[at] : 0;                       \
                ((T *)tile->c)[at] = before + sums[i * stride + j];                                \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    INLINE void multiply_vectors_##T(const Tile *tile, const int vectors) {                        \
        enum { LANES = VECTOR_BYTES / sizeof(T) };                                                 \
        const Tile at = *tile;                                                                     \
        const T *a = at.a, *b = at.b;                                                              \
        const Vector zero = {0};                                                                   \
        Vector sums[TILE_ROWS][TILE_VECTORS];                                                      \
        i64 rows[TILE_ROWS];                                                                       \
        EACH_ROW {                                                                                 \
            const i64 row = min_i64(i, at.rows - 1);                                               \
            rows[i] = row * at.a_row;                                                              \
            EACH_VECTOR sums[i][j] = zero;                                                         \
            EACH_VECTOR __builtin_prefetch((T *)at.c + row * at.c_row + j * LANES, 1);             \
        }                                                                                          \
        _Pragma("GCC unroll 2") for (i64 k = 0; k < at.depth; k++) {                               \
            Vector right[TILE_VECTORS];                                                            \
            EACH_VECTOR memcpy(&right[j], b + k * at.b_step + j * LANES, sizeof zero);             \
            EACH_ROW {                                                                             \
                const Vector left = a[k * at.a_step + rows[i]] - zero;                             \
                EACH_VECTOR sums[i][j] = multiply_add(left, right[j], sums[i][j]);                 \
            }                                                                                      \
        }                                                                                          \
        if (at.rows < TILE_ROWS || at.columns < vectors * LANES) {                                 \
            T edge[TILE_ROWS * TILE_VECTORS * LANES];                                              \
            EACH_ROW EACH_VECTOR {                                                                 \
                const Vector sum = sums[i][j];                                                     \
                memcpy(&edge[(i * vectors + j) * LANES], &sum, sizeof sum);                        \
            }                                                                                      \
            write_edge_##T(tile, edge, vectors *LANES);                                            \
            return;                                                                                \
        }                                                                                          \
        EACH_ROW EACH_VECTOR {                                                                     \
            void *place = (T *)at.c + i * at.c_row + j * LANES;                                    \
            Vector total = zero;                                                                   \
            if (at.accumulates) memcpy(&total, place, sizeof total);                               \
            total += sums[i][j];                                                                   \
            memcpy(place, &total, sizeof total);                                                   \
        }                                                                                          \
    }                                                                                              \
    static void multiply_##T(const Tile *tile) {                                                   \
        const i64 bytes = tile->columns * (i64)sizeof(T);                                          \
        if (bytes <= VECTOR_BYTES) {                                                               \
            multiply_vectors_##T(tile, 1);                                                         \
        } else if (TILE_VECTORS == 2 || bytes <= 2 * VECTOR_BYTES) {                               \
            multiply_vectors_##T(tile, 2);                                                         \
        } else if (bytes <= 3 * VECTOR_BYTES) {                                                    \
            multiply_vectors_##T(tile, TILE_VECTORS - 1);                                          \
        } else {                                                                                   \
            multiply_vectors_##T(tile, TILE_VECTORS);                                              \
        }                                                                                          \
    }

TILE_LOOP(f32, Floats, MADD_F32)
TILE_LOOP(f64, Doubles, MADD_F64)
TILE_LOOP(u32, Words, MADD_PLAIN)
TILE_LOOP(u64, LongWords, MADD_PLAIN)

#endif
