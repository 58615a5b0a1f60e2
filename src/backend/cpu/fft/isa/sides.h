/* Moving sequences between memory and the lanes of a block. */
#ifndef PLAIT_BACKEND_CPU_FFT_ISA_SIDES_H
#define PLAIT_BACKEND_CPU_FFT_ISA_SIDES_H

#include "backend/cpu/fft/isa/points.h"

/* Shuffles are cheapest within pieces of 16 bytes, or of whole pieces. */
#define PIECE (16 / REAL_BYTES)
#define PIECE_ZIP_LOW(i) ((i) / PIECE * PIECE + ZIP_LOW((i) % PIECE))
#define PIECE_ZIP_HIGH(i) (PIECE_ZIP_LOW(i) + PIECE / 2)
#define EVEN_PIECES(i) ((i) / PIECE * 2 * PIECE + (i) % PIECE)
#define ODD_PIECES(i) (EVEN_PIECES(i) + PIECE)

/* Transposes each square of one piece, and then the square of those squares. */
INLINE void transpose(Reals tile[LANES]) {
    Reals next[LANES];
    UNROLL for (int round = 1; round < PIECE; round *= 2) {
        UNROLL for (int i = 0; i < LANES; i += 2) {
            const Reals *pair = tile + i / PIECE * PIECE + i % PIECE / 2;
            next[i] = GATHER(pair[0], pair[PIECE / 2], PIECE_ZIP_LOW);
            next[i + 1] = GATHER(pair[0], pair[PIECE / 2], PIECE_ZIP_HIGH);
        }
        UNROLL for (int i = 0; i < LANES; i++) tile[i] = next[i];
    }
    UNROLL for (int round = PIECE; round < LANES; round *= 2) {
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            const Reals *pair = tile + EVEN_PIECES(i);
            next[i] = GATHER(pair[0], pair[PIECE], EVEN_PIECES);
            next[i + LANES / 2] = GATHER(pair[0], pair[PIECE], ODD_PIECES);
        }
        UNROLL for (int i = 0; i < LANES; i++) tile[i] = next[i];
    }
}

/* `rows` rows, `step` apart, of which the first `kept` reals go to their slots. */
INLINE void load_tile(Reals *block, const int32_t *slots, int64_t kept, const Real *from,
                      int64_t step, int64_t rows) {
    Reals tile[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        tile[i] = i < rows ? load_reals(from + i * step) : (Reals){0};
    }
    transpose(tile);
    UNROLL for (int i = 0; i < LANES; i++) {
        if (i < kept) block[slots[i]] = tile[i];
    }
}

INLINE void store_tile(const Reals *block, const int32_t *slots, int64_t kept, Real *to,
                       int64_t step, int64_t rows, Real scale) {
    Reals tile[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        tile[i] = i < kept ? block[slots[i]] * scale : (Reals){0};
    }
    transpose(tile);
    UNROLL for (int i = 0; i < LANES; i++) {
        if (i < rows) store_reals(to + i * step, tile[i]);
    }
}

/* Sequences that follow each other. The last tile overlaps the one before, and rows that are
 * shorter than a tile pass through a copy in which they may overrun. */
static void load_rows(Side side, Reals *block, const Real *from, int64_t rows) {
    if (side.count < LANES) {
        Real copy[LANES * LANES] = {0};
        memcpy(copy, from, (size_t)(rows * side.count) * sizeof *from);
        load_tile(block, side.slots, side.count, copy, side.count, LANES);
        return;
    }
    for (int64_t next = 0; next < side.count; next += LANES) {
        const int64_t at = min_i64(next, side.count - LANES);
        load_tile(block, side.slots + at, LANES, from + at, side.count, rows);
    }
}

static void store_rows(Side side, const Reals *block, Real *to, int64_t rows, Real scale) {
    if (side.count < LANES) {
        Real copy[LANES * LANES];
        store_tile(block, side.slots, side.count, copy, side.count, LANES, scale);
        memcpy(to, copy, (size_t)(rows * side.count) * sizeof *to);
        return;
    }
    for (int64_t next = 0; next < side.count; next += LANES) {
        const int64_t at = min_i64(next, side.count - LANES);
        store_tile(block, side.slots + at, LANES, to + at, side.count, rows, scale);
    }
}

/* Sequences that lie side by side, with `inner` elements from one point to the next. The processor
 * cannot guess that the next block will want their neighbours. */
static void load_columns(Side side, Reals *block, const Real *from, int64_t inner,
                         int64_t columns) {
    for (int64_t i = 0; side.is_complex && i < side.count; i += 2) {
        __builtin_prefetch(from + i * inner + 2 * columns, 0, 2);
        Point point = load_lanes(from + i * inner, 0, columns);
        block[side.slots[i]] = point.re;
        block[side.slots[i + 1]] = point.im;
    }
    for (int64_t i = 0; !side.is_complex && i < side.count; i++) {
        Reals *slot = &block[side.slots[i]];
        *slot = columns == LANES ? load_reals(from + i * inner) : (Reals){0};
        if (columns < LANES) memcpy(slot, from + i * inner, (size_t)columns * sizeof *from);
    }
}

static void store_columns(Side side, const Reals *block, Real *to, int64_t inner, int64_t columns,
                          Real scale) {
    for (int64_t i = 0; side.is_complex && i < side.count; i += 2) {
        __builtin_prefetch(to + i * inner + 2 * columns, 1, 2);
        Point point = {block[side.slots[i]] * scale, block[side.slots[i + 1]] * scale};
        store_lanes(to + i * inner, point, 0, columns);
    }
    for (int64_t i = 0; !side.is_complex && i < side.count; i++) {
        Real copy[LANES];
        store_reals(columns == LANES ? to + i * inner : copy, block[side.slots[i]] * scale);
        if (columns < LANES) memcpy(to + i * inner, copy, (size_t)columns * sizeof *to);
    }
}

#endif
