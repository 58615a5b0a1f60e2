/* Gives one transform to a routine or to the template, and differentiates it. */
#include "ops/fft/dft.h"

#include "ops/arrange.h"
#include "ops/fft/axis.h"
#include "ops/launch.h"
#include "ops/rule.h"
#include "ops/split/placing.h"

static plait_dtype result_dtype(FftKind kind, const Node *x) {
    return kind == FFT_TO_REAL ? dtype_part(x->dtype) : dtype_promote(x->dtype, PLAIT_COMPLEX64);
}

/* What a bare routine leaves undone costs one elementwise pass, which may fuse with others. */
static Node *run_routine(const Routine *routine, Node *x, int axis, double scale) {
    const Fft *fft = &routine->fft;
    if (!x) return NULL;
    plait_shape shape =
        shape_with_size(node_shape(x), axis, dft_output_length(fft->kind, fft->length));
    Node *blank = op_blank(node_device(x), result_dtype(fft->kind, x), shape);
    bool spoils_input = fft->is_bare && fft->kind == FFT_TO_REAL;
    if (spoils_input) x = scaled(with_real_ends(x, axis, fft->length), scale);
    Node *bindings[] = {padded_to(x, axis, dft_input_length(fft->kind, fft->length)), blank};
    Node *results[2];
    if (launch_routine(routine, bindings, 2, results, 1 + spoils_input) != PLAIT_OK) return NULL;
    return spoils_input ? results[1] : scaled(results[0], fft->is_bare ? scale : 1);
}

/* Leaves `routine` in the form that is taken, if any is. */
static bool offer(Device *device, Routine *routine, double scale) {
    routine->fft.scale = scale;
    routine->fft.is_bare = false;
    if (device_takes_routine(device, routine)) return true;
    routine->fft.scale = 1;
    routine->fft.is_bare = true;
    return device_takes_routine(device, routine);
}

typedef struct {
    FftKind kind;
    int axis;
    int64_t length;
    double scale;
} Dft;

static Node *constant_dft(FftKind kind, Node *x, int axis, int64_t length, double scale) {
    Routine routine = {ROUTINE_FFT, .fft = {kind, dtype_part(x->dtype), .length = length}};
    Fft *fft = &routine.fft;
    fft->outer = size_between(x, 0, axis);
    fft->inner = size_between(x, axis + 1, x->rank);
    if (offer(node_device(x), &routine, scale)) return run_routine(&routine, x, axis, scale);

    bool is_strided = fft->inner > 1;
    fft->outer *= fft->inner;
    fft->inner = 1;
    if (!is_strided || !offer(node_device(x), &routine, scale))
        return op_dft_template(kind, x, axis, length, scale);
    Node *rows = op_moveaxis(x, PLAIT_AXES(axis), PLAIT_AXES(-1));
    rows = run_routine(&routine, rows, x->rank - 1, scale);
    return op_moveaxis(rows, PLAIT_AXES(-1), PLAIT_AXES(axis));
}

static Node *dft_of_part(const void *context, Node *const *operands, Stretch stretch) {
    const Dft *dft = context;
    (void)stretch;
    return constant_dft(dft->kind, operands[0], dft->axis, dft->length, dft->scale);
}

/* The adjoint. Each frequency of a real kind but the unpaired ones stands for two. */
static Node *transposed_dft(FftKind kind, Node *g, int axis, int64_t length, double scale) {
    const int64_t unpaired = unpaired_frequency(length);
    switch (kind) {
    case FFT_FORWARD: return op_dft(FFT_INVERSE, g, axis, length, scale);
    case FFT_INVERSE: return op_dft(FFT_FORWARD, g, axis, length, scale);
    case FFT_FROM_REAL:
        return op_dft(FFT_TO_REAL, scale_first_and(g, axis, unpaired, 2), axis, length, scale / 2);
    default:
        g = op_dft(FFT_FROM_REAL, g, axis, length, scale * 2);
        return scale_first_and(with_real_ends(g, axis, length), axis, unpaired, 0.5);
    }
}

/* What the rule is given: the arguments of op_dft(), its result and the result's cotangent. */
enum { AT_KIND, AT_X, AT_AXIS, AT_LENGTH, AT_SCALE, AT_RESULT, AT_COTANGENT };

static Node *through_dft(Node *const *given, size_t input) {
    int axis = (int)given[AT_AXIS]->scalar.integer;
    Node *whole = transposed_dft((FftKind)given[AT_KIND]->scalar.integer, given[AT_COTANGENT], axis,
                                 given[AT_LENGTH]->scalar.integer, given[AT_SCALE]->scalar.real);
    return cut_to(whole, axis, given[input]->dims[axis]);
}

Node *op_dft(FftKind kind, Node *x, int axis, int64_t length, double scale) {
    if (!x) return NULL;
    plait_shape whole = shape_with_size(node_shape(x), axis, length);
    int64_t count = 0;
    if (shape_count(&whole, &count) != PLAIT_OK) return NULL;
    if (x->count == 0)
        return zeros_along(x, axis, result_dtype(kind, x), dft_output_length(kind, length));
    if (length == 1)
        return op_cast(scaled(kind == FFT_TO_REAL ? op_part(x, PART_REAL) : x, scale),
                       result_dtype(kind, x));

    const PartWork work = {dft_of_part, &(Dft){kind, axis, length, scale}, 1,
                           .free_axes = ~(1U << axis)};
    Node *result = op_by_parts(&work, (Node *[]){op_stop_gradient(x)});
    if (!result || !x->tapes) return result;
    static const NodeRule rule = {through_dft, AT_RESULT};
    Node *arguments[] = {weak_int(kind), x, weak_int(axis), weak_int(length), weak_float(scale)};
    return with_node_rule(&rule, arguments, result);
}
