/* What the users of the register tiles share: products, convolutions and attention. */
#ifndef PLAIT_BACKEND_CPU_TILES_H
#define PLAIT_BACKEND_CPU_TILES_H

#include "backend/cpu/loops.h"

/* What adding one element of two arrays costs, in multiply-adds from registers. */
enum { PRODUCTS_PER_WORK = 6 };

/* Runs a product of f32 or f64 of any size, described as one tile. */
static inline void multiply_tiles(const Loops *loops, plait_dtype dtype, Tile whole) {
    const int64_t size = dtype == PLAIT_F64 ? sizeof(double) : sizeof(float);
    const int64_t panel = loops->vector_bytes / size * loops->tile_vectors;
    const TileProduct multiply = loops->multiply[dtype];
    Tile tile = whole;
    for (int64_t column = 0; column < whole.columns; column += panel) {
        tile.b = (const char *)whole.b + column * size;
        tile.columns = min_i64(panel, whole.columns - column);
        for (int64_t row = 0; row < whole.rows; row += TILE_ROWS) {
            tile.a = (const char *)whole.a + row * whole.a_row * size;
            tile.c = (char *)whole.c + (row * whole.c_row + column) * size;
            tile.rows = min_i64(TILE_ROWS, whole.rows - row);
            multiply(&tile);
        }
    }
}

#endif
