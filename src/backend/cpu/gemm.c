/* The output is cut into patches, each of which one thread finishes alone. For each slice of k,
 * a patch packs its part of b into panels that stay in the second-level cache, and runs each strip
 * of a, which stays in the first, along them. Slices are summed apart and always in the same order,
 * so the bits do not depend on the patches or the threads. */
#include "backend/cpu/matmul.h"

#include "backend/cpu/tiles.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLICE = 256,
    PATCH_ROW_BYTES = 1024,
    PATCH_ROWS = 176 * TILE_ROWS,
    BAND_ROWS = 8 * TILE_ROWS, /* Rows of a that are packed at once. */
    /* The odd line keeps the rows of a packed band in different cache sets. */
    BAND_STRIDE = SLICE + 16,
};

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    const Span *bindings;
    Loop widen, narrow;
    TileProduct multiply;
    int size, stored_size;
    int64_t lanes, panel_columns;
    int64_t patch_rows, patch_columns;
    int64_t patches_down, patches_across, patch_count;
    /* Offsets into a thread's scratch, which begins with the panels. */
    int64_t band, staging, sums, thread_bytes;
} Gemm;

/* A matrix in memory or scratch. */
typedef struct {
    const char *data;
    int64_t row_stride, column_stride;
} Matrix;

typedef struct {
    const Gemm *gemm;
    char *scratch;
    Matrix a, b;
    int64_t rows, columns;
    char *sums;
    int64_t sums_stride;
} Patch;

static Matrix part_of(Matrix matrix, int64_t row, int64_t column, int size) {
    matrix.data += (row * matrix.row_stride + column * matrix.column_stride) * size;
    return matrix;
}

/* Copies into rows `stride` apart, in the computed type. Zeros fill each row to `padded`. */
static void pack(const Patch *patch, char *to, int64_t stride, Matrix from, int64_t rows,
                 int64_t columns, int64_t padded) {
    static const uint64_t ZERO = 0;
    const Gemm *gemm = patch->gemm;
    Move copy = gemm->cpu->loops->copy[gemm->stored_size];
    char *raw = gemm->widen ? patch->scratch + gemm->staging : to;
    copy(raw, from.data, &(Plane){rows, columns, stride, 1, from.row_stride, from.column_stride});
    if (padded > columns) {
        copy(raw + columns * gemm->stored_size, &ZERO,
             &(Plane){rows, padded - columns, stride, 1, 0, 0});
    }
    if (gemm->widen) loop_convert(gemm->widen, to, raw, rows * stride);
}

static void pack_panels(const Patch *patch, int64_t k, int64_t depth) {
    const Gemm *gemm = patch->gemm;
    for (int64_t column = 0; column < patch->columns; column += gemm->panel_columns) {
        int64_t columns = min_i64(gemm->panel_columns, patch->columns - column);
        pack(patch, patch->scratch + column * depth * gemm->size, gemm->panel_columns,
             part_of(patch->b, k, column, gemm->stored_size), depth, columns,
             round_up(columns, gemm->lanes));
    }
}

static void multiply_band(const Patch *patch, int64_t first_row, int64_t k, int64_t depth) {
    const Gemm *gemm = patch->gemm;
    int64_t rows = min_i64(BAND_ROWS, patch->rows - first_row);
    Matrix a = part_of(patch->a, first_row, k, gemm->stored_size);
    bool is_reused = patch->columns > 2 * gemm->panel_columns;
    if (gemm->widen || (llabs(a.column_stride) > 1 && is_reused)) {
        pack(patch, patch->scratch + gemm->band, BAND_STRIDE, a, rows, depth, depth);
        a = (Matrix){patch->scratch + gemm->band, BAND_STRIDE, 1};
    }
    Tile tile = {.a_row = a.row_stride,
                 .a_step = a.column_stride,
                 .b_step = gemm->panel_columns,
                 .c_row = patch->sums_stride,
                 .depth = depth,
                 .accumulates = k > 0};
    for (int64_t row = 0; row < rows; row += TILE_ROWS) {
        tile.a = part_of(a, row, 0, gemm->size).data;
        tile.rows = min_i64(TILE_ROWS, rows - row);
        for (int64_t column = 0; column < patch->columns; column += gemm->panel_columns) {
            tile.b = patch->scratch + column * depth * gemm->size;
            tile.c = patch->sums + ((first_row + row) * tile.c_row + column) * gemm->size;
            tile.columns = min_i64(gemm->panel_columns, patch->columns - column);
            gemm->multiply(&tile);
        }
    }
}

static void round_sums(const Patch *patch, char *out) {
    const Gemm *gemm = patch->gemm;
    char *rounded = patch->scratch + gemm->staging;
    for (int64_t row = 0; row < patch->rows; row++) {
        loop_convert(gemm->narrow, rounded, patch->sums + row * patch->sums_stride * gemm->size,
                     patch->columns);
        memcpy(out + row * gemm->matmul->n * gemm->stored_size, rounded,
               (size_t)(patch->columns * gemm->stored_size));
    }
}

static Matrix operand(const Gemm *gemm, const MatrixLayout *layout, int binding, int64_t batch) {
    return (Matrix){matmul_matrix(gemm->matmul, layout, gemm->bindings[binding], batch),
                    layout->row_stride, layout->column_stride};
}

static void run_patch(const Gemm *gemm, char *scratch, int64_t number) {
    const Matmul *matmul = gemm->matmul;
    int64_t column = number % gemm->patches_across * gemm->patch_columns;
    int64_t row = number / gemm->patches_across % gemm->patches_down * gemm->patch_rows;
    int64_t batch = number / gemm->patches_across / gemm->patches_down;
    char *out = span_data(gemm->bindings[2]) +
                ((batch * matmul->m + row) * matmul->n + column) * gemm->stored_size;
    Patch patch = {
        .gemm = gemm,
        .scratch = scratch,
        .a = part_of(operand(gemm, &matmul->a, 0, batch), row, 0, gemm->stored_size),
        .b = part_of(operand(gemm, &matmul->b, 1, batch), 0, column, gemm->stored_size),
        .rows = min_i64(gemm->patch_rows, matmul->m - row),
        .columns = min_i64(gemm->patch_columns, matmul->n - column),
        .sums = gemm->narrow ? scratch + gemm->sums : out,
        .sums_stride = gemm->narrow ? gemm->patch_columns : matmul->n,
    };
    int64_t slice = ceil_div(matmul->k, ceil_div(matmul->k, SLICE));
    for (int64_t k = 0; k < matmul->k; k += slice) {
        int64_t depth = min_i64(slice, matmul->k - k);
        pack_panels(&patch, k, depth);
        for (int64_t band = 0; band < patch.rows; band += BAND_ROWS) {
            multiply_band(&patch, band, k, depth);
        }
    }
    if (gemm->narrow) round_sums(&patch, out);
}

static void run_patches(void *context, int thread, int64_t first, int64_t end) {
    Gemm *gemm = context;
    char *scratch = gemm->cpu->scratch + thread * gemm->thread_bytes;
    for (int64_t number = first; number < end; number++) run_patch(gemm, scratch, number);
}

static int64_t even_part(int64_t size, int64_t parts, int64_t multiple) {
    return round_up(ceil_div(size, parts), multiple);
}

/* Cuts the longer side of the patches until the threads can have about equal shares. */
static void cut_patches(Gemm *gemm, int threads) {
    const Matmul *matmul = gemm->matmul;
    int64_t down = ceil_div(matmul->m, PATCH_ROWS);
    int64_t across = ceil_div(matmul->n * gemm->size, PATCH_ROW_BYTES);
    for (;;) {
        gemm->patch_rows = even_part(matmul->m, down, TILE_ROWS);
        gemm->patch_columns = even_part(matmul->n, across, gemm->panel_columns);
        gemm->patches_down = ceil_div(matmul->m, gemm->patch_rows);
        gemm->patches_across = ceil_div(matmul->n, gemm->patch_columns);
        gemm->patch_count = matmul_batch_count(matmul) * gemm->patches_down * gemm->patches_across;
        int64_t idle = round_up(gemm->patch_count, threads) - gemm->patch_count;
        bool can_narrow = gemm->patch_columns > gemm->panel_columns;
        bool can_shorten = gemm->patch_rows > TILE_ROWS;
        if (idle * 10 <= gemm->patch_count || !(can_narrow || can_shorten)) return;
        if (can_narrow && (!can_shorten || 2 * gemm->patch_columns > gemm->patch_rows)) {
            across++;
        } else {
            down++;
        }
    }
}

static void lay_out_scratch(Gemm *gemm) {
    const int64_t slack = CHUNK * sizeof(uint64_t);
    int64_t band_bytes = BAND_ROWS * BAND_STRIDE * gemm->size + slack;
    int64_t staging_bytes = max_i64(band_bytes, SLICE * gemm->panel_columns * gemm->size + slack);
    gemm->band = SLICE * gemm->patch_columns * gemm->size + slack;
    gemm->staging = gemm->band + band_bytes;
    gemm->sums = gemm->staging + staging_bytes;
    int64_t sums_bytes = gemm->narrow ? gemm->patch_rows * gemm->patch_columns * gemm->size : 0;
    gemm->thread_bytes = round_up(gemm->sums + sums_bytes + slack, CACHE_LINE);
}

plait_status gemm_run(Cpu *cpu, const Matmul *matmul, const Span *bindings) {
    const Loops *loops = cpu->loops;
    plait_dtype computed = dtype_computed(matmul->dtype);
    Gemm gemm = {
        .cpu = cpu,
        .matmul = matmul,
        .bindings = bindings,
        .widen = loops->widen[matmul->dtype],
        .narrow = loops->narrow[matmul->dtype],
        .multiply = loops->multiply[computed],
        .size = (int)plait_dtype_size(computed),
        .stored_size = (int)plait_dtype_size(matmul->dtype),
    };
    gemm.lanes = loops->vector_bytes / gemm.size;
    gemm.panel_columns = gemm.lanes * loops->tile_vectors;
    Team team = cpu_team(cpu, (double)matmul_batch_count(matmul) * (double)matmul->k *
                                  (double)round_up(matmul->m, TILE_ROWS) *
                                  (double)round_up(matmul->n, gemm.lanes) / PRODUCTS_PER_WORK);
    cut_patches(&gemm, team.threads);
    lay_out_scratch(&gemm);
    TRY(cpu_reserve(cpu, team.threads * gemm.thread_bytes));
    cpu_share(team, gemm.patch_count, run_patches, &gemm);
    return PLAIT_OK;
}
