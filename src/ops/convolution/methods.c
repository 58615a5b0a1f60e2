#include "ops/convolution/methods.h"

#include "ops/launch.h"
#include "ops/split/placing.h"

/* With fewer filters to a group, nearly all of a tile would be padding. */
enum { FEWEST_TILED_FILTERS = 3 };

/* The axes of every product that a convolution sums. */
enum { BATCH, GROUP, FILTER, CHANNEL, TAP_ROW, TAP_COLUMN, ROW, COLUMN };

static Node *wide_product(Node *a, Node *b) {
    return op_mul(op_widen(a), op_widen(b));
}

/* A broadcast multiply and a sum, which fuse into one kernel. */
static Node *by_sums(const Convolution *sizes, ConvolutionTensor wanted, Node *input, Node *other) {
    const Slide *axes = sizes->axes;
    Node *windows =
        padded_windows(op_reshape(input, PLAIT_SHAPE(sizes->batch, sizes->groups, 1,
                                                     sizes->channels, axes[0].size, axes[1].size)),
                       axes);
    if (wanted == CONVOLUTION_WEIGHT) {
        other = op_reshape(other, PLAIT_SHAPE(sizes->batch, sizes->groups, sizes->filters, 1, 1, 1,
                                              axes[0].places, axes[1].places));
        return op_reduce(OP_ADD, wide_product(windows, other), 1 << BATCH | 1 << ROW | 1 << COLUMN);
    }
    other = op_reshape(other, PLAIT_SHAPE(1, sizes->groups, sizes->filters, sizes->channels,
                                          axes[0].taps, axes[1].taps, 1, 1));
    const int64_t count = sizes->channels * plane_taps(axes);
    if (count > MOST_UNROLLED_TAPS) {
        return op_reduce(OP_ADD, wide_product(windows, other),
                         1 << CHANNEL | 1 << TAP_ROW | 1 << TAP_COLUMN);
    }
    Node *sum = NULL;
    for (int64_t i = 0; i < count; i++) {
        Node *product = wide_product(view_element(windows, CHANNEL, ROW, i),
                                     view_element(other, CHANNEL, ROW, i));
        sum = i > 0 ? op_add(sum, product) : product;
    }
    return sum;
}

static Node *by_template(const Convolution *sizes, ConvolutionTensor wanted, Node *input,
                         Node *other) {
    const Slide *axes = sizes->axes;
    plait_shape shape =
        PLAIT_SHAPE(sizes->groups, sizes->filters, sizes->channels * plane_taps(axes));
    if (wanted == CONVOLUTION_OUTPUT) {
        shape = PLAIT_SHAPE(sizes->batch, sizes->groups, sizes->filters, plane_places(axes));
        if (sizes->channels > 1 && plane_taps(axes) > 1)
            other = op_moveaxis(other, PLAIT_AXES(-3), PLAIT_AXES(-1));
    }
    if (!other) return NULL;
    Node *node = node_create(&(NodeSpec){NODE_CONVOLUTION,
                                         (int)wanted,
                                         dtype_computed(input->dtype),
                                         node_device(input),
                                         &shape,
                                         {other, input},
                                         0,
                                         false});
    if (node) *node_convolution(node) = *sizes;
    return node;
}

/* Along an axis with a stride, each element of the input meets only every so many taps: a phase.
 * This is a run of phases that have equally many. */
typedef struct {
    int64_t first;
    int64_t count;
    int64_t taps;
    int64_t period; /* Between the taps of a phase. */
} Phases;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static Phases phases_of(const Slide *slide, bool is_longer) {
    const int64_t period = slide->stride / common_divisor(slide->stride, slide->dilation);
    const int64_t longer = slide->taps % period;
    return (Phases){.first = is_longer ? 0 : longer,
                    .count = is_longer ? longer : period - longer,
                    .taps = slide->taps / period + is_longer,
                    .period = period};
}

/* The weight, flipped, as filters for each channel and phase that take the output to the input. */
static Node *phase_filters(const Convolution *sizes, const Phases phases[2], Node *weight) {
    const int64_t taps = plane_taps(sizes->axes);
    Region region = {PLAIT_SHAPE(sizes->groups, sizes->channels, phases[0].count, phases[1].count,
                                 sizes->filters, phases[0].taps, phases[1].taps),
                     0,
                     {sizes->filters * sizes->channels * taps, taps, 0, 0, sizes->channels * taps}};
    for (int i = 0; i < 2; i++) {
        const int64_t step = i == 0 ? sizes->axes[1].taps : 1;
        region.offset += (phases[i].first + (phases[i].taps - 1) * phases[i].period) * step;
        region.strides[2 + i] = step;
        region.strides[5 + i] = -phases[i].period * step;
    }
    return op_slice(op_reshape(weight, PLAIT_SHAPE(sizes->groups, sizes->filters, sizes->channels,
                                                   sizes->axes[0].taps, sizes->axes[1].taps)),
                    &region);
}

static bool has_stride(const Convolution *sizes) {
    return sizes->axes[0].stride > 1 || sizes->axes[1].stride > 1;
}

/* What the phases give the input, as (batch, channels, phases..., places...). Without a stride
 * that is the input itself, and with one it is a part of the padded input. */
static Node *through_phases(const Convolution *sizes, const Phases phases[2], Node *weight,
                            Node *output, bool may_round) {
    Convolution reverse = {.batch = sizes->batch,
                           .groups = sizes->groups,
                           .channels = sizes->filters,
                           .filters = sizes->channels * phases[0].count * phases[1].count};
    for (int i = 0; i < 2; i++) {
        const Slide *slide = &sizes->axes[i];
        const int64_t dilation = slide->dilation * phases[i].period / slide->stride;
        const int64_t reach = (phases[i].taps - 1) * dilation;
        reverse.axes[i] = (Slide){.size = slide->places,
                                  .places = has_stride(sizes) ? slide->places + reach : slide->size,
                                  .taps = phases[i].taps,
                                  .stride = 1,
                                  .padding = has_stride(sizes) ? reach : reach - slide->padding,
                                  .dilation = dilation};
    }
    Node *filters = phase_filters(sizes, phases, weight);
    return op_reshape(convolution_compute(&reverse, CONVOLUTION_OUTPUT, output, filters, may_round),
                      PLAIT_SHAPE(sizes->batch, sizes->groups * sizes->channels, phases[0].count,
                                  phases[1].count, reverse.axes[0].places, reverse.axes[1].places));
}

/* The input's gradient from at most four convolutions without a stride, which multiply no zeros
 * between the elements of the output. */
static Node *by_phases(const Convolution *sizes, Node *weight, Node *output, bool may_round) {
    const Slide *axes = sizes->axes;
    if (!has_stride(sizes)) {
        const Phases only[] = {phases_of(&axes[0], false), phases_of(&axes[1], false)};
        return through_phases(sizes, only, weight, output, may_round);
    }
    plait_shape shape = PLAIT_SHAPE(sizes->batch, sizes->groups * sizes->channels, 1, 1, 0, 0);
    for (int i = 0; i < 2; i++)
        shape.dims[4 + i] = axes[i].padding + axes[i].size + max_i64(slide_overhang(&axes[i]), 0);
    Node *padded =
        op_full(node_device(output), may_round ? output->dtype : dtype_computed(output->dtype),
                shape, weak_int(0));
    for (int run = 0; run < 4 && padded; run++) {
        const Phases phases[] = {phases_of(&axes[0], run / 2), phases_of(&axes[1], run % 2)};
        if (!phases[0].count || !phases[0].taps || !phases[1].count || !phases[1].taps) continue;
        Node *part = through_phases(sizes, phases, weight, output, may_round);
        if (!part) return NULL;
        Region region = whole_region(shape);
        region.shape = node_shape(part);
        for (int i = 0; i < 2; i++) {
            region.strides[2 + i] = axes[i].dilation * region.strides[4 + i];
            region.strides[4 + i] *= axes[i].stride;
            region.offset += phases[i].first * region.strides[2 + i];
        }
        padded = op_update(padded, &region, op_cast(part, padded->dtype));
    }
    for (int i = 0; i < 2; i++) {
        const plait_range inside = {axes[i].padding, axes[i].padding + axes[i].size, 1};
        padded = op_slice_axis(padded, 4 + i, inside);
    }
    return padded;
}

/* Native loops take narrow operands widened, which costs little beside the products. */
static bool find_routine(Device *device, bool may_round, ConvolutionRoutine *wanted) {
    if (device_is_native(device)) wanted->dtype = dtype_computed(wanted->dtype);
    if (!may_round && wanted->dtype != dtype_computed(wanted->dtype)) return false;
    return device_takes_routine(device,
                                &(Routine){.kind = ROUTINE_CONVOLUTION, .convolution = *wanted});
}

static Node *by_routine(const ConvolutionRoutine *routine, Node *first, Node *second) {
    Node *result = op_blank(node_device(first), routine->dtype,
                            convolution_shape(&routine->sizes, routine->wanted));
    Node *bindings[] = {op_cast(first, routine->dtype), op_cast(second, routine->dtype), result};
    const Routine whole = {.kind = ROUTINE_CONVOLUTION, .convolution = *routine};
    return launch_routine(&whole, bindings, COUNT_OF(bindings), &result, 1) == PLAIT_OK ? result
                                                                                        : NULL;
}

typedef struct {
    Convolution sizes;
    ConvolutionTensor wanted;
    bool may_round;
} Task;

static Node *compute_part(const void *context, Node *const *operands, Stretch stretch) {
    Task task = *(const Task *)context;
    if (stretch.axis == 0) task.sizes.batch = stretch.stop - stretch.start;
    return convolution_compute(&task.sizes, task.wanted, operands[0], operands[1], task.may_round);
}

typedef struct {
    Task task;
    Node *input;
    Node *other;
} Bands;

/* A stretch of the places, from the input that is under them: a part with its halo. */
static Node *compute_band(const void *context, size_t member, Stretch places) {
    const Bands *bands = context;
    Task task = bands->task;
    Slide *slide = &task.sizes.axes[places.axis - 2];
    const int64_t first = places.start * slide->stride - slide->padding;
    const int64_t end = (places.stop - 1) * slide->stride + slide_span(slide) - slide->padding;
    Stretch under = {places.axis, min_i64(max_i64(first, 0), slide->size - 1), 0};
    under.stop = max_i64(min_i64(end, slide->size), under.start + 1);
    slide->size = under.stop - under.start;
    slide->places = places.stop - places.start;
    slide->padding = under.start - first;
    const Stretch of_other = task.wanted == CONVOLUTION_WEIGHT ? places : EVERYTHING;
    return convolution_compute(&task.sizes, task.wanted, fetch(bands->input, member, under),
                               fetch(bands->other, member, of_other), task.may_round);
}

/* Each member takes the windows whose middles it holds. */
static Node *by_bands(const Bands *bands) {
    Layout layout = *split_of(bands->input);
    const Slide *slide = &bands->task.sizes.axes[layout.axis - 2];
    for (size_t i = 1; i <= member_count(bands->input); i++) {
        int64_t *bound = &layout.bounds[i];
        const int64_t start = max_i64(*bound + slide->padding - (slide_span(slide) - 1) / 2, 0);
        const int64_t place =
            *bound == slide->size ? slide->places : ceil_div(start, slide->stride);
        *bound = *bound == 0 ? 0 : min_i64(place, slide->places);
    }
    return op_from_members(node_device(bands->input), &layout,
                           bands->task.wanted == CONVOLUTION_WEIGHT, compute_band, bands);
}

static bool is_split_in_space(const Node *x) {
    return split_of(x) && split_of(x)->axis >= 2;
}

/* Each member of a group takes some of the batch, unless the images themselves are split. */
static Node *by_parts(Task task, Node *first, Node *second) {
    if (!partitioned(first) || !partitioned(second)) return NULL;
    const bool is_summed = task.wanted == CONVOLUTION_WEIGHT;
    const uint32_t weight = is_summed ? 0 : task.wanted == CONVOLUTION_INPUT ? 1 : 2;
    task.may_round &= !is_summed;
    if (task.wanted != CONVOLUTION_INPUT && is_split_in_space(first))
        return by_bands(&(Bands){task, first, second});
    if (task.wanted == CONVOLUTION_INPUT && is_split_in_space(second)) {
        return op_reshape(by_phases(&task.sizes, first, second, task.may_round),
                          convolution_shape(&task.sizes, task.wanted));
    }
    const PartWork work = {compute_part, &task, 2, weight, .free_axes = 1, .is_summed = is_summed};
    return op_by_parts(&work, (Node *[]){first, second});
}

Node *convolution_compute(const Convolution *sizes, ConvolutionTensor wanted, Node *first,
                          Node *second, bool may_round) {
    if (!first || !second) return NULL;
    Device *device = node_device(first);
    if (device_is_group(device)) return by_parts((Task){*sizes, wanted, may_round}, first, second);
    ConvolutionRoutine routine = {*sizes, wanted, first->dtype, device->options.allow_tf32};
    Node *result = NULL;
    if (find_routine(device, may_round, &routine)) {
        result = by_routine(&routine, first, second);
    } else if (wanted == CONVOLUTION_INPUT) {
        result = by_phases(sizes, first, second, may_round);
    } else if (sizes->filters < FEWEST_TILED_FILTERS) {
        result = by_sums(sizes, wanted, first, second);
    } else {
        result = by_template(sizes, wanted, first, second);
    }
    return op_reshape(result, convolution_shape(sizes, wanted));
}
