/* The sizes of a convolution, which always has two spatial axes here. */
#ifndef PLAIT_CORE_CONVOLUTION_H
#define PLAIT_CORE_CONVOLUTION_H

#include <plait/base.h>

/* A window that slides along one axis. At each of its places, it has under each tap the element
 * place * stride + tap * dilation - padding, which is 0 if that is outside [0, size). */
typedef struct {
    int64_t size;
    int64_t places;
    int64_t taps;
    int64_t stride;
    int64_t padding; /* May be negative. */
    int64_t dilation;
} Slide;

/* Each of the three is computed from the other two, which are given in this order. */
typedef enum {
    CONVOLUTION_INPUT,  /* (batch, groups, channels, sizes...) */
    CONVOLUTION_WEIGHT, /* (groups, filters, channels, taps...) */
    CONVOLUTION_OUTPUT, /* (batch, groups, filters, places...) */
} ConvolutionTensor;

typedef struct {
    int64_t batch;
    int64_t groups;
    int64_t channels; /* In each group, as are the filters. */
    int64_t filters;
    Slide axes[2];
} Convolution;

/* As users see it: of rank 4, with the groups joined to the axis after them. */
static inline plait_shape convolution_shape(const Convolution *sizes, ConvolutionTensor tensor) {
    const Slide *axes = sizes->axes;
    const int64_t filters = sizes->groups * sizes->filters;
    if (tensor == CONVOLUTION_WEIGHT)
        return PLAIT_SHAPE(filters, sizes->channels, axes[0].taps, axes[1].taps);
    if (tensor == CONVOLUTION_OUTPUT)
        return PLAIT_SHAPE(sizes->batch, filters, axes[0].places, axes[1].places);
    return PLAIT_SHAPE(sizes->batch, sizes->groups * sizes->channels, axes[0].size, axes[1].size);
}

/* From the first tap to just past the last. */
static inline int64_t slide_span(const Slide *slide) {
    return (slide->taps - 1) * slide->dilation + 1;
}

/* How far the last window reaches past the end, or else 0 or less. */
static inline int64_t slide_overhang(const Slide *slide) {
    return (slide->places - 1) * slide->stride + slide_span(slide) - slide->padding - slide->size;
}

static inline int64_t plane_size(const Slide axes[2]) {
    return axes[0].size * axes[1].size;
}

static inline int64_t plane_places(const Slide axes[2]) {
    return axes[0].places * axes[1].places;
}

static inline int64_t plane_taps(const Slide axes[2]) {
    return axes[0].taps * axes[1].taps;
}

#endif
