/* The scratch memory of attention.c, and the steps that it takes on a block there. */
#ifndef PLAIT_BACKEND_CPU_ATTENTION_BLOCK_H
#define PLAIT_BACKEND_CPU_ATTENTION_BLOCK_H

#include "backend/cpu/cpu.h"
#include "backend/cpu/tiles.h"
#include "core/scalar.h"

#include <string.h>

enum {
    QUERY_BLOCK = 2 * CHUNK,
    KEY_BLOCK = 16 * TILE_ROWS,
    KEYS_OF_A_TASK = 4 * KEY_BLOCK,
};

/* The parts of a thread's scratch. "Turned" is with a column for each query. */
typedef enum {
    TOP,
    SHIFT,
    TOTAL,
    FACTOR,
    REPEATED,
    SCORES,
    SLOPES,
    STAGING,
    KEYS,
    VALUES,
    QUERIES,
    COTANGENTS,
    TURNED_QUERIES,
    TURNED_COTANGENTS,
    TURNED_SUMS,
    KEY_SUMS,
    VALUE_SUMS,
    AREA_COUNT
} Area;

typedef struct {
    Cpu *cpu;
    const Attention *sizes;
    const Span *bindings;
    plait_dtype computed;
    int64_t word;   /* The bytes of a computed element. */
    int64_t width;  /* Of a block: 1, or whole chunks. */
    int64_t line;   /* The stride of keys, values and queries that are not turned. */
    int64_t offset; /* Query i sees the keys up to i plus this. */
    /* The gradient of the queries has tasks of its own, and so has each range of keys. */
    bool is_split;
    int64_t areas[AREA_COUNT + 1];
} Work;

typedef struct {
    char *data;
    int64_t row, column; /* Strides. */
} Matrix;

/* The block that a thread has reached. */
typedef struct {
    const Work *work;
    char *scratch;
    int64_t item, head;
    int64_t first_query, queries;
    int64_t first_key, keys;
} Block;

static inline char *area(const Block *block, Area which) {
    return block->scratch + block->work->areas[which];
}

static inline Matrix turned(const Block *block, Area which) {
    return (Matrix){area(block, which), block->work->width, 1};
}

static inline Matrix in_lines(const Block *block, Area which, int64_t first) {
    const Work *work = block->work;
    return (Matrix){area(block, which) + first * work->line * work->word, work->line, 1};
}

static inline Matrix transposed(Matrix matrix) {
    return (Matrix){matrix.data, matrix.column, matrix.row};
}

static inline Matrix stored(const Block *block, int binding, const Placing *placing, int64_t head,
                            int64_t first) {
    const Attention *sizes = block->work->sizes;
    const plait_dtype dtype = binding == ATTENTION_MASK ? sizes->mask_dtype : sizes->dtype;
    const int64_t at = placing->offset + block->item * placing->batch + head * placing->head +
                       first * placing->row +
                       (binding == ATTENTION_MASK ? block->first_key * placing->column : 0);
    return (Matrix){span_data(block->work->bindings[binding]) +
                        at * (int64_t)plait_dtype_size(dtype),
                    placing->row, placing->column};
}

static inline Matrix by_query(const Block *block, int binding, const Placing *placing) {
    return stored(block, binding, placing, block->head, block->first_query);
}

static inline int64_t key_head_of(const Block *block) {
    const Attention *sizes = block->work->sizes;
    return block->head / (sizes->heads / sizes->key_heads);
}

static inline double get(const Block *block, const char *values, int64_t i) {
    return block->work->word == 8 ? ((const double *)values)[i] : ((const float *)values)[i];
}

static inline void set(const Block *block, char *values, int64_t i, double value) {
    if (block->work->word == 8) {
        ((double *)values)[i] = value;
    } else {
        ((float *)values)[i] = (float)value;
    }
}

static inline Operand repeated(const Block *block, double value) {
    double element = 0;
    scalar_store((Scalar){.real = value}, block->work->computed, &element);
    block->work->cpu->loops->repeat[block->work->word](area(block, REPEATED), &element);
    return (Operand){area(block, REPEATED), 0};
}

/* x = x op y, or op(x). */
static inline void apply(const Block *block, ScalarOp op, char *x, Operand y, int64_t count) {
    const Operand *args[] = {&(Operand){x, CHUNK}, &y};
    block->work->cpu->loops->apply[op][block->work->computed](x, args, count);
}

static inline Operand dense(const Block *block, Area which) {
    return (Operand){area(block, which), CHUNK};
}

/* Applies each query's element of `vector` to its column. */
static inline void apply_to_rows(const Block *block, ScalarOp op, Area x, int64_t rows,
                                 Area vector) {
    const Work *work = block->work;
    if (work->width == 1) {
        apply(block, op, area(block, x), repeated(block, get(block, area(block, vector), 0)), rows);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        apply(block, op, area(block, x) + row * work->width * work->word, dense(block, vector),
              work->width);
    }
}

static inline void combine_rows(const Block *block, ScalarOp op, Area totals, Area x,
                                int64_t rows) {
    const Work *work = block->work;
    const Reduction *reduction = &work->cpu->loops->reduce[op][work->computed];
    const char *values = area(block, x);
    if (work->width == 1) {
        reduction->fold(area(block, REPEATED), values, 1, rows);
        reduction->combine(area(block, totals), area(block, REPEATED), 1);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        reduction->combine(area(block, totals), values + row * work->width * work->word,
                           work->width);
}

/* Copies to `to`, whose rows are contiguous, in the computed dtype. Zeros fill each row. */
static inline Matrix pack(const Block *block, Matrix to, Matrix from, plait_dtype dtype,
                          int64_t rows, int64_t columns) {
    const Work *work = block->work;
    const Loops *loops = work->cpu->loops;
    const int64_t size = (int64_t)plait_dtype_size(dtype);
    const bool is_narrow = size == 2;
    char *raw = is_narrow ? area(block, STAGING) : to.data;
    if (columns < to.row) memset(raw, 0, (size_t)(rows * to.row * size));
    loops->copy[size](raw, from.data, &(Plane){rows, columns, to.row, 1, from.row, from.column});
    if (is_narrow) loop_convert(loops->widen[dtype], to.data, raw, rows * to.row);
    return to;
}

static inline void unpack(const Block *block, Matrix to, Matrix from, int64_t rows,
                          int64_t columns) {
    const Loops *loops = block->work->cpu->loops;
    const plait_dtype dtype = block->work->sizes->dtype;
    if (loops->narrow[dtype]) {
        loop_convert(loops->narrow[dtype], area(block, STAGING), from.data, rows * from.row);
        from.data = area(block, STAGING);
    }
    loops->copy[plait_dtype_size(dtype)](to.data, from.data,
                                         &(Plane){rows, columns, to.row, to.column, from.row, 1});
}

static inline void pack_turned(const Block *block, Area to, int binding, const Placing *placing,
                               int64_t size) {
    pack(block, turned(block, to), transposed(by_query(block, binding, placing)),
         block->work->sizes->dtype, size, block->queries);
}

/* The block's keys or values. One query reads them once, so it reads them where they are. */
static inline Matrix by_key(const Block *block, int binding) {
    const Attention *sizes = block->work->sizes;
    const bool is_key = binding == ATTENTION_K;
    const Matrix from = stored(block, binding, is_key ? &sizes->k : &sizes->v, key_head_of(block),
                               block->first_key);
    if (block->work->width == 1 && sizes->dtype == block->work->computed) return from;
    return pack(block, in_lines(block, is_key ? KEYS : VALUES, 0), from, sizes->dtype, block->keys,
                is_key ? sizes->size : sizes->value_size);
}

/* c = a b, or c += a b. The rows of b and c are contiguous. */
static inline void multiply(const Block *block, Matrix c, Matrix a, Matrix b,
                            const int64_t sizes[3], bool accumulates) {
    multiply_tiles(block->work->cpu->loops, block->work->computed,
                   (Tile){.a = a.data,
                          .b = b.data,
                          .c = c.data,
                          .a_row = a.row,
                          .a_step = a.column,
                          .b_step = b.row,
                          .c_row = c.row,
                          .rows = sizes[0],
                          .columns = sizes[1],
                          .depth = sizes[2],
                          .accumulates = accumulates});
}

#endif
