/* The inner loops of the CPU back end, as a table that isa/ builds once per instruction set. */
#ifndef PLAIT_BACKEND_CPU_LOOPS_H
#define PLAIT_BACKEND_CPU_LOOPS_H

#include "core/dtype.h"
#include "core/scalar_op.h"
#include "kernel/ir.h"

enum {
    CHUNK = 32,      /* The elements that one turn of a Loop takes. */
    FOLD_LEAF = 512, /* The most elements that a fold combines without pairing off halves. */
    TILE_ROWS = 6,
    MAX_ISAS = 3,
    MAX_ACCESS_WORDS = 4,
};

/* The elements of a block. If `step` is 0 they are all equal and only one chunk is stored. */
typedef struct {
    const void *data;
    int64_t step; /* CHUNK or 0. */
} Operand;

/* Computes `count` elements, and may read and write on to the end of the last chunk: with no
 * separate code for a tail, an element's bits cannot depend on its place. `out` may be the very
 * memory of an operand whose elements have the same size and differ. */
typedef void (*Loop)(void *out, const Operand *const *args, int64_t count);

/* A rectangle of elements, with its strides on each side of a move. */
typedef struct {
    int64_t rows, columns;
    int64_t to_row, to_column;
    int64_t from_row, from_column;
} Plane;

typedef void (*Move)(void *to, const void *from, const Plane *plane);

/* These touch exactly the elements named. */
typedef struct {
    void (*clear)(void *totals, int64_t count); /* Fills with the identity. */
    void (*combine)(void *totals, const void *values, int64_t count);
    void (*combine_two)(void *totals, const void *first, const void *second, int64_t count);
    /* Reduces each dense row. A row longer than FOLD_LEAF is cut at the largest power of two below
     * its length, and the results for the two parts are combined. */
    void (*fold)(void *totals, const void *values, int64_t rows, int64_t length);
    /* The running totals of each dense row. `out` may be `values`. */
    void (*scan)(void *out, const void *values, int64_t rows, int64_t length);
    void (*combine_one)(void *totals, const void *value, int64_t count);
} Reduction;

/* The bits that folding the products of two blocks by addition gives, without storing them. */
typedef void (*Dot)(void *totals, const void *a, const void *b, int64_t rows, int64_t length);

/* c = a b, or c += a b, for at most TILE_ROWS rows. Each of the `depth` rows of b is contiguous and
 * is read up to a whole vector. */
typedef struct {
    const void *a, *b;
    void *c;
    int64_t a_row, a_step, b_step, c_row;
    int64_t rows, columns, depth;
    bool accumulates;
} Tile;

typedef void (*TileProduct)(const Tile *tile);

/* An access to memory by whole chunks of a group's threads. Only running lanes touch `memory`. */
typedef struct {
    void *memory;
    const uint8_t *running; /* 0 or 1 for each lane. */
    int64_t count;
    Operand index;
    Operand words[MAX_ACCESS_WORDS]; /* A load writes these. They and its index have a step. */
} Lanes;

typedef void (*LaneLoop)(const Lanes *lanes);

/* Ways to move lanes between those that are running and those that wait. */
typedef enum {
    REGROUP_SPLIT, /* Just the running lanes whose condition is false wait. */
    REGROUP_LEAVE, /* The running lanes whose condition is true wait too. */
    REGROUP_SWAP,
    REGROUP_JOIN, /* All run, and `waiting` is of no more use. */
    REGROUP_COUNT
} Regrouping;

/* For whole chunks. Lanes that are not running may have any byte for a condition. */
typedef void (*Regroup)(uint8_t *running, uint8_t *waiting, const uint8_t *condition,
                        int64_t count);

/* Tables by dtype take a computed type unless said. Entries that make no sense are NULL. */
typedef struct {
    const char *name; /* NULL if the compiler could not target this instruction set. */
    int vector_bytes;
    int tile_vectors; /* The most vectors across a Tile. */

    Loop apply[OP_COUNT][DTYPE_END]; /* By the type of the last operand. Not OP_CAST. */
    Loop cast[DTYPE_END][DTYPE_END]; /* [from][to any dtype], giving a computed type. */
    /* From and to any dtype as it is in memory. NULL where the bits stay as they are. */
    Loop widen[DTYPE_END];
    Loop narrow[DTYPE_END];
    Reduction reduce[OP_COUNT][DTYPE_END];
    Dot dot[DTYPE_END];
    TileProduct multiply[DTYPE_END];

    /* By the size of an element. */
    Move copy[9];
    Move count[9]; /* Writes offsets instead of elements, starting at the i64 at `from`. */
    void (*repeat[9])(void *chunk, const void *element);
    void (*gather[9])(void *out, const void *base, const int64_t *offsets, int64_t count);

    /* By the type of the result, where no ScalarOp does the same. Any operands are safe. */
    Loop instruction[IR_GET][DTYPE_END];
    /* By whether the index is a U64, and then by the words loaded or the bytes stored. */
    LaneLoop load[2][MAX_ACCESS_WORDS + 1];
    LaneLoop store[2][4 * MAX_ACCESS_WORDS + 1];
    Regroup regroup[REGROUP_COUNT];
} Loops;

extern const Loops LOOPS_AVX512;
extern const Loops LOOPS_AVX2;
extern const Loops LOOPS_BASELINE;

/* Lists the builds that this processor can run, fastest first. There is at least one. */
size_t loops_supported(const Loops *supported[MAX_ISAS]);

static inline int64_t whole_chunks(int64_t count) {
    return (count + CHUNK - 1) & -(int64_t)CHUNK;
}

/* The bits of an element of 32 bits, or of 64 if it is wide. */
static inline uint64_t operand_word(Operand operand, bool is_wide, int64_t index) {
    if (!operand.step) index = 0;
    return is_wide ? ((const uint64_t *)operand.data)[index]
                   : ((const uint32_t *)operand.data)[index];
}

/* Runs a loop of one operand over dense elements. */
static inline void loop_convert(Loop loop, void *to, const void *from, int64_t count) {
    const Operand operand = {from, CHUNK};
    const Operand *args[] = {&operand};
    loop(to, args, count);
}

#endif
