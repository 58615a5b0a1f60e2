/* The tables for one kind, dtype and length of transform.
 *
 * All the arithmetic is done on blocks. A block holds one sequence in each lane of an array of
 * vectors, with a vector of real parts and then one of imaginary parts for each point, so lanes
 * never meet and every length vectorises alike. A BlockPlan transforms such sequences. A RowPlan is
 * for a sequence that is too long for that, or has too few companions: it is folded into a matrix,
 * whose columns and then rows fill the lanes.
 *
 * Untyped tables hold complex numbers of the plan's dtype. */
#ifndef PLAIT_BACKEND_CPU_FFT_PLAN_H
#define PLAIT_BACKEND_CPU_FFT_PLAN_H

#include "backend/cpu/cpu.h"
#include "core/arena.h"

/* A prime up to this is cheaper in a butterfly of its own than by Bluestein's method. */
enum { MAX_RADIX = 101, MAX_STAGES = 24 };

typedef struct {
    double re, im;
} Root;

/* All the roots of unity of one order, as products from two short tables. */
typedef struct {
    int shift;
    const Root *low, *high;
} Roots;

/* exp(-2 pi i power / order), for a power below the order. */
static inline Root root_at(const Roots *roots, int64_t power) {
    Root a = roots->high[power >> roots->shift];
    Root b = roots->low[power & ((INT64_C(1) << roots->shift) - 1)];
    return (Root){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Joins `radix` neighbouring transforms of `span` points into one, in place. */
typedef struct {
    int radix;
    int64_t span;
    const void *twiddles; /* [span][radix - 1] */
    const void *roots;    /* [radix] */
} Stage;

/* The complex transform inside any other. A real one of even length takes its samples in pairs. */
typedef struct {
    FftKind kind;
    int64_t length;
    int64_t points;
    /* What is transformed by small radices: `points`, or for Bluestein's method the length of the
     * circular convolution with a chirp. Only that has the two tables. */
    int64_t padded;
    const void *chirp;  /* [points] */
    const void *filter; /* [padded] */
} Core;

static inline bool core_is_halved(const Core *core) {
    return core->points < core->length;
}

/* One side of a transform, as reals in memory. */
typedef struct {
    bool is_complex;
    int64_t count;
    const int32_t *slots; /* Which vector of a block holds each. */
} Side;

/* The core is always a forward transform. An inverse swaps the parts before it and after. */
typedef struct {
    Core core;
    int stage_count;
    Stage stages[MAX_STAGES];
    const int32_t *places; /* Where the stages want each of their inputs. */
    const void *tangles;   /* Of a halved core: tangle_factor() up to points / 2. */
    Side input, output;
} BlockPlan;

/* A transform of height * width points: down the columns, a twist, and along the rows. */
typedef struct {
    BlockPlan columns, rows;
    Roots roots;
    const void *lane_roots; /* [height][2][lanes]: the parts of the root at row * lane. */
} Split;

typedef struct {
    Core core;
    Split splits[2];          /* By whether it is an inverse. Bluestein's method needs both. */
    Roots roots;              /* Of a halved core, and of the order of its length. */
    const void *lane_tangles; /* [2][lanes]: the parts of the first tangle_factor()s. */
} RowPlan;

typedef struct {
    FftKind kind;
    plait_dtype dtype;
    int64_t length;
    int lanes;
    bool is_by_rows;
} PlanKey;

struct FftPlan {
    FftPlan *older;
    PlanKey key;
    Arena arena;
    int64_t bytes;
    union {
        BlockPlan block;
        RowPlan row;
    };
};

static inline bool kind_is_inverse(FftKind kind) {
    return kind == FFT_INVERSE || kind == FFT_TO_REAL;
}

/* Without its tables. */
Core core_of(FftKind kind, int64_t length);

/* Bluestein's filter is itself made by cpu_fft_run(), which may change the cache and the scratch.
 */
plait_status fft_plan_create(Cpu *cpu, PlanKey key, FftPlan **plan);
void fft_plan_destroy(FftPlan *plan);

#endif
