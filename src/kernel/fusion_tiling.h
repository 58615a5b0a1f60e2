/* How a GPU runs a Fusion: the shape of the launch, and what its source is specialised to.
 *
 * A template divides the iteration axes into up to three parts, and hands its hooks one row-major
 * position in each: (all) for a map, (kept, reduced) for a reduction or row, and (batch, y, x) for
 * a transpose or matmul. A thread works on runs of `width` adjacent points, its lanes. */
#ifndef PLAIT_KERNEL_FUSION_TILING_H
#define PLAIT_KERNEL_FUSION_TILING_H

#include "kernel/fft_plan.h"
#include "kernel/fusion.h"

enum { PART_COUNT = 3, MAX_PASSES = 2 };

/* A long reduction or product is split: many groups each write a partial result to one more
 * binding, after the fusion's own, and a second launch combines those and finishes. A long scan's
 * second launch goes over the points again, unless it is chained: then there is one launch, whose
 * groups pass on their totals through that binding, which starts as zeros. */
typedef enum { PASS_WHOLE, PASS_SPLIT, PASS_COMBINE, PASS_CHAINED } Pass;

/* How an address depends on the position in one part. */
typedef enum { WALK_NONE, WALK_UNIT, WALK_SCALED, WALK_COORDINATES } Walk;

/* Where a run's lanes lie: at one address, in one aligned vector, or a stride apart. */
typedef enum { LANES_SAME, LANES_VECTOR, LANES_STRIDED } Lanes;

typedef struct {
    uint32_t moving_axes; /* A bit for each axis with a stride, in parts of WALK_COORDINATES. */
    uint8_t walks[PART_COUNT];
    uint8_t lanes;
    uint8_t strides_of; /* The first access with the same strides, whose arithmetic it shares. */
    bool has_offset;
    bool is_turned; /* In a transpose: loaded with lanes along y, through shared memory. */
    /* If not 0, one more than the access whose elements, at even addresses, come just before these:
     * the parts of a complex number, which move together. */
    uint8_t follows;
} AccessClass;

typedef struct {
    FftPlan plan;
    bool loads_across; /* Neighbouring threads take neighbouring rows. */
    bool stores_across;
    bool pads;
    bool pads_half; /* Or more. */
    bool pads_middle;
    bool crops;
    bool crops_half;
    bool wraps; /* The first result is wanted again after the last. */
    uint8_t input_width;
    uint8_t output_width;
} FftTiling;

/* Free of padding and of sizes, so that its bytes are part of the kernel's key. */
typedef struct {
    uint16_t group_size;
    uint16_t team; /* Threads that share one result of a reduction or row. */
    uint16_t tile_rows;
    uint16_t tile_columns;
    uint8_t pass;
    bool has_wide_index;
    uint8_t width;
    uint8_t unroll; /* Runs that a thread has in flight. */
    bool is_across;

    uint8_t tile_depth;
    uint8_t thread_rows; /* Also in a reduction: the runs of results that a team has. */
    uint8_t thread_columns;
    bool operand_along_k[2];
    uint8_t operand_width[2];
    bool uses_matrices;    /* Then thread_rows and thread_columns count a subgroup's matrices. */
    bool slab_has_one_tap; /* Of a convolution, whose channels fill whole slabs. */
    bool has_whole_slabs;  /* The depth is a multiple of tile_depth. */
    bool takes_rounds;     /* A map has fewer groups than its points need. */

    FftTiling fft;
    AccessClass accesses[FUSION_MAX_ACCESSES];
} Tiling;

typedef struct {
    Tiling tiling;
    int64_t extents[PART_COUNT]; /* Points in each part. */
    int64_t depth;               /* What is summed over: the reduced points, k, or the partials. */
    int64_t chunk;               /* How much of the depth one group takes. */
    int64_t splits;
    int64_t group_count;
} Launch;

/* How many neighbouring sums of a matrix product a thread keeps together: 16 bytes at most. */
int fusion_band_width(const Term *product);

/* The axes of `part` are those from bounds[part] up to bounds[part + 1]. */
void fusion_part_bounds(const Fusion *fusion, int bounds[PART_COUNT + 1]);

/* The axis that the lanes of an access run along. */
int fusion_lane_axis(const Fusion *fusion, const Tiling *tiling, int access);

/* The longest row that TEMPLATE_ROW can hold in registers. */
int64_t fusion_longest_row(const Target *target, bool is_across);

/* Fills one launch or two, and the size of the binding that they add, or 0. Returns how many. */
int fusion_tile(const Fusion *fusion, const Geometry *geometry, const Target *target,
                Launch launches[MAX_PASSES], uint64_t *partial_bytes);

/* Spreads a count of groups over the grid's axes. The grid may overshoot. */
void fusion_grid(const Launch *launch, const Target *target, uint32_t groups[3]);

#endif
