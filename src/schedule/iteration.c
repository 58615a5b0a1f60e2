#include "schedule/iteration.h"

#include <stdlib.h>
#include <string.h>

enum { UNIT_AXIS = -1, SMALLEST_TRANSPOSE = 16, LONG_LINE = 128 };

/* The kernel's axes, each standing for a run of the old ones. */
typedef struct {
    int count;
    int64_t sizes[FUSION_MAX_RANK];
    int innermost[FUSION_MAX_RANK]; /* The old axis whose strides it takes, or UNIT_AXIS. */
} Axes;

static bool can_join(const Fusion *fusion, const Geometry *geometry, int outer, int inner,
                     int64_t inner_size) {
    for (int i = 0; i < fusion->access_count; i++) {
        const int64_t *strides = geometry->accesses[i].strides;
        if (strides[outer] != strides[inner] * inner_size) return false;
    }
    return true;
}

static void push_axis(Axes *axes, int old_axis, int64_t size) {
    axes->sizes[axes->count] = size;
    axes->innermost[axes->count++] = old_axis;
}

/* Appends the old axes in `mask`, and at least one axis. */
static void append_joined(Axes *axes, Space space, uint32_t mask, const Fusion *fusion,
                          const Geometry *geometry) {
    int first = axes->count;
    for (int axis = 0; axis < space.rank; axis++) {
        int64_t size = space.sizes[axis];
        if (!mask_has(mask, axis) || size == 1) continue;
        int last = axes->count - 1;
        if (last >= first && can_join(fusion, geometry, axes->innermost[last], axis, size)) {
            axes->sizes[last] *= size;
            axes->innermost[last] = axis;
        } else {
            push_axis(axes, axis, size);
        }
    }
    if (axes->count == first) push_axis(axes, UNIT_AXIS, 1);
}

static void adopt_axes(const Axes *axes, Fusion *fusion, Geometry *geometry) {
    fusion->rank = (uint8_t)axes->count;
    memcpy(geometry->sizes, axes->sizes, (size_t)axes->count * sizeof axes->sizes[0]);
    for (int i = 0; i < fusion->access_count; i++) {
        int64_t *strides = geometry->accesses[i].strides;
        int64_t arranged[FUSION_MAX_RANK] = {0};
        for (int axis = 0; axis < axes->count; axis++) {
            if (axes->innermost[axis] != UNIT_AXIS) arranged[axis] = strides[axes->innermost[axis]];
        }
        memcpy(strides, arranged, sizeof arranged);
    }
}

static void swap_axes(int a, int b, const Fusion *fusion, Geometry *geometry) {
    for (int i = -1; i < fusion->access_count; i++) {
        int64_t *numbers = i < 0 ? geometry->sizes : geometry->accesses[i].strides;
        int64_t held = numbers[a];
        numbers[a] = numbers[b];
        numbers[b] = held;
    }
}

/* The axis along which the largest load or store moves least, or -1 if none moves. */
static int contiguous_axis(const Fusion *fusion, const Geometry *geometry) {
    int best_axis = -1;
    int64_t most_elements = 0;
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (term->is_per_result || !(term_reads(term) || term_writes(term))) continue;
        const int64_t *strides = geometry->accesses[term->slot].strides;
        int64_t elements = 1;
        int finest = -1;
        for (int axis = 0; axis < fusion->rank; axis++) {
            if (strides[axis] == 0) continue;
            elements *= geometry->sizes[axis];
            if (finest < 0 || llabs(strides[axis]) <= llabs(strides[finest])) finest = axis;
        }
        if (elements <= most_elements) continue;
        most_elements = elements;
        best_axis = finest;
    }
    return best_axis;
}

/* Threads run along the last kept axis or the last reduced one, so memory should too. */
static void follow_memory(Fusion *fusion, Geometry *geometry) {
    int axis = contiguous_axis(fusion, geometry);
    if (axis < 0) return;
    fusion->reduces_across = axis < fusion->kept_rank;
    swap_axes(axis, (fusion->reduces_across ? fusion->kept_rank : fusion->rank) - 1, fusion,
              geometry);
}

static void consider_transpose(Fusion *fusion, Geometry *geometry) {
    int last = fusion->rank - 1;
    if (geometry->sizes[last] < SMALLEST_TRANSPOSE || fusion_find(fusion, TERM_SCATTER)) return;
    for (int i = 0; i < fusion->term_count; i++) {
        if (fusion->terms[i].kind != TERM_LOAD) continue;
        const int64_t *strides = geometry->accesses[fusion->terms[i].slot].strides;
        for (int axis = 0; axis < last && llabs(strides[last]) > 1; axis++) {
            /* A few long lines, such as the planes of an image, would each read all the memory. */
            bool fills_tiles =
                geometry->sizes[axis] >= SMALLEST_TRANSPOSE || geometry->sizes[last] >= LONG_LINE;
            if (strides[axis] != 1 || !fills_tiles) continue;
            swap_axes(axis, last - 1, fusion, geometry);
            fusion->template_kind = TEMPLATE_TRANSPOSE;
            return;
        }
    }
}

void arrange_axes(Space space, uint32_t reduced, Fusion *fusion, Geometry *geometry) {
    Axes axes;
    axes.count = 0;
    if (fusion->template_kind == TEMPLATE_MATMUL) {
        uint32_t batch = (1U << (space.rank - 2)) - 1;
        append_joined(&axes, space, batch, fusion, geometry);
        push_axis(&axes, space.rank - 2, space.sizes[space.rank - 2]);
        push_axis(&axes, space.rank - 1, space.sizes[space.rank - 1]);
    } else {
        append_joined(&axes, space, ~reduced, fusion, geometry);
    }
    fusion->kept_rank = (uint8_t)axes.count;
    if (reduced) append_joined(&axes, space, reduced, fusion, geometry);
    adopt_axes(&axes, fusion, geometry);

    if (reduced && fusion->template_kind != TEMPLATE_FFT) follow_memory(fusion, geometry);
    if (fusion->template_kind == TEMPLATE_MAP) consider_transpose(fusion, geometry);
}
