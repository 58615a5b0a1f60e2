/* What convolution and pooling share: windows that slide over the last two axes of a tensor. One
 * spatial axis is the second of two, of which the first has size 1. */
#ifndef PLAIT_OPS_CONVOLUTION_WINDOWS_H
#define PLAIT_OPS_CONVOLUTION_WINDOWS_H

#include "core/convolution.h"
#include "ops/arrange.h"

/* Up to this many taps, a term for each is faster than a reduction. */
enum { MOST_UNROLLED_TAPS = 9 };

static const Slide UNIT_SLIDE = {.size = 1, .places = 1, .taps = 1, .stride = 1, .dilation = 1};

/* Fails unless `value` is from 0 to 2^24. Gives `otherwise` for 0. */
plait_status take_option(const char *name, int64_t value, int64_t otherwise, int64_t *taken);

/* Sets the stride, padding and dilation from a user's options. The taps are set. */
plait_status slide_take_options(Slide *slide, int64_t stride, int64_t padding, int64_t dilation);

/* Sets the places from the rest. Fails if there are none. */
plait_status slide_count_places(Slide *slide, bool rounds_up);

/* A gradient's rule is given only nodes, so what shapes do not say reaches it as these scalars. */
enum { SLIDE_SCALARS = 4 };
void slides_to_scalars(const Slide axes[2], Node *scalars[SLIDE_SCALARS]);
/* The last two axes of `input` have the sizes, and those of `output` the places. */
void slides_from_scalars(Node *const scalars[SLIDE_SCALARS], const Node *input, const Node *output,
                         Slide axes[2]);

static inline bool slides_stay_inside(const Slide axes[2]) {
    return axes[0].padding <= 0 && slide_overhang(&axes[0]) <= 0 && axes[1].padding <= 0 &&
           slide_overhang(&axes[1]) <= 0;
}

/* A view of (..., sizes...) as (..., taps..., places...), for windows that stay inside. It has no
 * gradient. */
Node *view_windows(Node *x, const Slide axes[2]);

/* The same for any windows, over a copy with zeros around it if they need that. */
Node *padded_windows(Node *x, const Slide slides[2]);

/* Element `index` of the axes from `first` up to `end` taken as one. They are left with size 1. */
Node *view_element(Node *x, int first, int end, int64_t index);

#endif
