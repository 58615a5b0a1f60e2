/* A box-shaped part of an iteration space, which moves through the space one block at a time.
 *
 * The values of a term over a box lie densely in a block, with the axes nested as `order` says. */
#ifndef PLAIT_BACKEND_CPU_BOX_H
#define PLAIT_BACKEND_CPU_BOX_H

#include "backend/cpu/loops.h"
#include "kernel/fusion.h"

typedef struct {
    int rank;
    uint8_t order[FUSION_MAX_RANK]; /* The axes, outermost first. */
    const int64_t *sizes;           /* Of the whole space. */
    int64_t count;                  /* Points in the box. */
    struct {
        int64_t origin;
        int64_t extent; /* `side`, or less at the end of the axis. */
        int64_t side;
    } axes[FUSION_MAX_RANK];
} Box;

/* Where the elements of a box lie in memory. */
typedef struct {
    int64_t address; /* Of the first. */
    bool is_dense;   /* As they lie in a block. */
    bool is_uniform; /* All at one address. */
    bool has_repeats;
} Placement;

/* One point at the origin, with the axes in their own order. */
void box_init(Box *box, int rank, const int64_t *sizes);

/* Grows the axes order[first] to order[end - 1], innermost first, until the box would pass
 * `capacity` points. Only the outermost axis that grows may be left short of its size. */
void box_grow(Box *box, int first, int end, int64_t capacity);

/* These number the places that the box can take along the axes [first, end), in row-major order.
 * box_advance() goes from the last to the first again. */
int64_t box_places(const Box *box, int first, int end);
void box_seek(Box *box, int first, int end, int64_t place);
void box_advance(Box *box, int first, int end);

/* `box` with only one point along each axis from `kept_rank` on. */
void box_of_results(const Box *box, int kept_rank, Box *results);

static inline Placement box_place(const Box *box, const Access *access) {
    Placement placement = {access->offset, true, true, false};
    int64_t dense_stride = 1;
    for (int i = box->rank - 1; i >= 0; i--) {
        int axis = box->order[i];
        int64_t stride = access->strides[axis];
        placement.address += box->axes[axis].origin * stride;
        if (box->axes[axis].extent == 1) continue;
        placement.is_dense &= stride == dense_stride;
        placement.is_uniform &= stride == 0;
        placement.has_repeats |= stride == 0;
        dense_stride *= box->axes[axis].extent;
    }
    return placement;
}

/* These move the box's elements, of `size` bytes, between a block and memory with `strides`. */
void box_read(const Box *box, const Loops *loops, int size, void *block, const void *memory,
              const int64_t *strides);
void box_write(const Box *box, const Loops *loops, int size, const void *block, void *memory,
               const int64_t *strides);

/* Fills a block with the address of each point, as integers of `size` bytes. */
void box_addresses(const Box *box, const Loops *loops, int size, void *block, const Access *access);

#endif
