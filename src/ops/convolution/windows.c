#include "ops/convolution/windows.h"

#include <inttypes.h>

enum { LARGEST_OPTION = 1 << 24, MOST_TAPS = 1 << 30 };

plait_status take_option(const char *name, int64_t value, int64_t otherwise, int64_t *taken) {
    *taken = value ? value : otherwise;
    if (value >= 0 && value <= LARGEST_OPTION) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "`%s` is %" PRId64 ", which is outside 0 to 2^24", name,
                value);
}

plait_status slide_take_options(Slide *slide, int64_t stride, int64_t padding, int64_t dilation) {
    if (slide->taps < 1 || slide->taps > MOST_TAPS) {
        return FAIL(PLAIT_ERROR_SHAPE, "a window's size of %" PRId64 " is outside 1 to 2^30",
                    slide->taps);
    }
    TRY(take_option("stride", stride, slide->stride, &slide->stride));
    TRY(take_option("padding", padding, 0, &slide->padding));
    return take_option("dilation", dilation, 1, &slide->dilation);
}

plait_status slide_count_places(Slide *slide, bool rounds_up) {
    const int64_t padded = slide->size + 2 * slide->padding;
    const int64_t room = padded - slide_span(slide) + (rounds_up ? slide->stride - 1 : 0);
    if (room < 0 || slide->size == 0) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "a window that spans %" PRId64 " does not fit an axis of size %" PRId64
                    " with a padding of %" PRId64,
                    slide_span(slide), slide->size, slide->padding);
    }
    slide->places = room / slide->stride + 1;
    if (rounds_up && (slide->places - 1) * slide->stride >= slide->size + slide->padding)
        slide->places--;
    return PLAIT_OK;
}

static Node *pair_of(int64_t first, int64_t second) {
    return weak_int(first << 32 | second);
}

void slides_to_scalars(const Slide axes[2], Node *scalars[SLIDE_SCALARS]) {
    scalars[0] = pair_of(axes[0].taps, axes[1].taps);
    scalars[1] = pair_of(axes[0].stride, axes[1].stride);
    scalars[2] = pair_of(axes[0].padding, axes[1].padding);
    scalars[3] = pair_of(axes[0].dilation, axes[1].dilation);
}

static int64_t half_of(const Node *pair, int index) {
    return index == 0 ? pair->scalar.integer >> 32 : pair->scalar.integer & UINT32_MAX;
}

void slides_from_scalars(Node *const scalars[SLIDE_SCALARS], const Node *input, const Node *output,
                         Slide axes[2]) {
    for (int i = 0; i < 2; i++) {
        axes[i] = (Slide){.size = input->dims[input->rank - 2 + i],
                          .places = output->dims[output->rank - 2 + i],
                          .taps = half_of(scalars[0], i),
                          .stride = half_of(scalars[1], i),
                          .padding = half_of(scalars[2], i),
                          .dilation = half_of(scalars[3], i)};
    }
}

Node *view_windows(Node *x, const Slide axes[2]) {
    if (!x) return NULL;
    Region region = whole_region(node_shape(x));
    region.shape.rank += 2;
    for (int i = 0; i < 2; i++) {
        const int axis = x->rank - 2 + i;
        const int64_t step = region.strides[axis];
        region.offset -= axes[i].padding * step;
        region.shape.dims[axis] = axes[i].taps;
        region.strides[axis] = axes[i].taps > 1 ? axes[i].dilation * step : 0;
        region.shape.dims[axis + 2] = axes[i].places;
        region.strides[axis + 2] = axes[i].places > 1 ? axes[i].stride * step : 0;
    }
    return op_slice(x, &region);
}

Node *padded_windows(Node *x, const Slide slides[2]) {
    if (!x || slides_stay_inside(slides)) return view_windows(x, slides);
    Slide axes[] = {slides[0], slides[1]};
    int64_t widths[PLAIT_MAX_RANK][2] = {{0}};
    for (int i = 0; i < 2; i++) {
        int64_t *own = widths[x->rank - 2 + i];
        own[0] = max_i64(axes[i].padding, 0);
        own[1] = max_i64(slide_overhang(&axes[i]), 0);
        axes[i].padding -= own[0];
    }
    return view_windows(op_pad(x, (const int64_t *)widths, PLAIT_PAD_CONSTANT, weak_int(0)), axes);
}

Node *view_element(Node *x, int first, int end, int64_t index) {
    if (!x) return NULL;
    Region region = whole_region(node_shape(x));
    region.offset = index * region.strides[end - 1];
    for (int axis = first; axis < end; axis++) region.shape.dims[axis] = 1;
    return op_slice(x, &region);
}
