/* Complex transforms of any length, composed from those that fit in a group of threads. */
#include "ops/fft/template.h"

#include "kernel/fft_plan.h"
#include "kernel/fusion.h"
#include "ops/arrange.h"
#include "schedule/evaluate.h"

#include <math.h>

enum { MAX_PASSES = 8 };

static bool suits(const Node *x, int64_t points, bool is_across) {
    return fft_suits(&node_device(x)->target, points, plait_dtype_size(dtype_part(x->dtype)),
                     is_across);
}

bool template_suits(const Node *x, int axis, int64_t points) {
    return suits(x, points, size_between(x, axis + 1, x->rank) > 1);
}

Node *template_pass(Node *x, Transform transform, int flags, int64_t count) {
    if (!x) return NULL;
    plait_shape shape = node_shape(x);
    shape.dims[transform.axis] = count;
    const bool gives_reals = (flags & TRANSFORM_REAL) && transform.is_inverse;
    Node *node = node_create(&(NodeSpec){
        .kind = NODE_FFT,
        .op = flags | (transform.is_inverse ? TRANSFORM_INVERSE : 0),
        .dtype = gives_reals ? dtype_part(x->dtype) : dtype_promote(x->dtype, PLAIT_COMPLEX64),
        .device = node_device(x),
        .shape = &shape,
        .sources = {x},
        .stops_gradient = true,
    });
    if (!node) return NULL;
    node->axes = 1U << transform.axis;
    node->length = transform.length;
    return node;
}

Node *reshape_along(Node *x, int axis, int removed, int64_t a, int64_t b) {
    if (!x) return NULL;
    plait_shape shape = {.rank = 0};
    for (int i = 0; i < axis; i++) shape.dims[shape.rank++] = x->dims[i];
    shape.dims[shape.rank++] = a;
    if (b) shape.dims[shape.rank++] = b;
    for (int i = axis + removed; i < x->rank; i++) shape.dims[shape.rank++] = x->dims[i];
    return op_reshape(x, shape);
}

static Node *swap_with_next(Node *x, int axis) {
    uint8_t order[PLAIT_MAX_RANK];
    for (int i = 0; i < PLAIT_MAX_RANK; i++)
        order[i] = (uint8_t)(i == axis ? i + 1 : i == axis + 1 ? axis : i);
    return op_permute(x, order);
}

/* The lengths of the fewest passes that make up a transform. An inverse takes them backwards, so
 * that its first pass can share a kernel with the last of a forward transform. */
static int choose_passes(const Node *x, Transform transform, int64_t lengths[MAX_PASSES]) {
    int64_t factors[MAX_PASSES];
    int count = 1;
    for (bool all_suit = false; !all_suit && count < MAX_PASSES;) {
        fft_factorise(transform.length, ++count, factors);
        all_suit = true;
        for (int i = 0; i < count; i++) all_suit = all_suit && suits(x, factors[i], true);
    }
    for (int i = 0; i < count; i++) lengths[i] = factors[transform.is_inverse ? count - 1 - i : i];
    return count;
}

/* Stockham's method, a few stages at a time. Each pass reads the slowest part of the axis through a
 * view, and writes it just before what is done, so the results end in order without a transpose. */
static Node *in_passes(Node *x, Transform transform, int64_t count) {
    const int axis = transform.axis;
    int64_t lengths[MAX_PASSES];
    const int pass_count = choose_passes(x, transform, lengths);
    int64_t rest = transform.length;
    x = reshape_along(x, axis, 1, x->dims[axis], 1);
    for (int pass = 0; x && pass + 1 < pass_count; pass++) {
        rest /= lengths[pass];
        const int64_t done = x->dims[axis + 1];
        const int64_t lines = ceil_div(x->dims[axis], rest);
        x = reshape_along(padded_to(x, axis, lines * rest), axis, 1, lines, rest);
        const Transform step = {axis + 1, lengths[pass], transform.is_inverse};
        x = template_pass(swap_with_next(x, axis), step, pass ? TRANSFORM_TWISTED : 0, step.length);
        x = reshape_along(x, axis + 1, 2, done * step.length, 0);
    }
    const int64_t lines = rest + (count > transform.length);
    x = template_pass(x, (Transform){axis, rest, transform.is_inverse}, TRANSFORM_TWISTED, lines);
    return reshape_along(x, axis, 2, transform.length / rest * lines, 0);
}

Node *template_table(const FftTableKind *kind, FftTable table) {
    Device *device = node_device(table.x);
    const plait_dtype dtype = dtype_promote(table.x->dtype, PLAIT_COMPLEX64);
    const TableKey key = {
        kind,
        {dtype, table.transform.length, table.transform.is_inverse, table.count, table.detail}};
    Buffer *buffer = buffer_retain(table_find(device, &key));
    if (!buffer) {
        Node *holder = NULL;
        Node *made = kind->make(&table);
        if (!made || evaluate_in_order(made, &holder, NULL) != PLAIT_OK) return NULL;
        buffer = buffer_retain(holder->buffer);
        table_keep(device, &key, buffer);
    }
    plait_shape shape = {.rank = table.x->rank};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == table.transform.axis ? table.count : 1;
    Node *node = node_create(
        &(NodeSpec){.kind = NODE_DATA, .dtype = dtype, .device = device, .shape = &shape});
    if (node) {
        node_set_buffer(node, buffer);
    } else {
        buffer_release(device, buffer);
    }
    return node;
}

/* `scale` * exp(sign i pi d^2 / length), at the distances d of the table's points from point 0,
 * which from number `detail` on are taken the other way round. */
static Node *chirp(const FftTable *table, double sign, double scale) {
    const int64_t length = table->transform.length;
    Node *at = table_positions(table);
    Node *is_ahead = op_binary(OP_LESS, at, weak_int(table->detail));
    Node *back = op_sub(weak_int(table->count), at);
    Node *distance = op_cast(op_where(is_ahead, at, back), PLAIT_I64);
    Node *shifted = op_add(op_mul(distance, distance), weak_int(length));
    Node *phase = op_sub(op_binary(OP_REMAINDER, shifted, weak_int(2 * length)), weak_int(length));
    const double step = (table->transform.is_inverse ? -sign : sign) * M_PI / (double)length;
    Node *angle = op_mul(op_cast(phase, dtype_part(table->x->dtype)), weak_float(step));
    return op_complex(op_mul(op_unary(OP_COS, angle), weak_float(scale)),
                      op_mul(op_unary(OP_SIN, angle), weak_float(scale)));
}

static Node *make_factors(const FftTable *table) {
    return chirp(table, -1, 1);
}

/* Storing the chirp first lets every length share the kernel that makes it. */
static Node *make_response(const FftTable *table) {
    Node *z = chirp(table, 1, 1 / (double)table->count);
    if (!z || evaluate_all((Node *[]){z}, 1) != PLAIT_OK) return NULL;
    return template_complex(z, (Transform){table->transform.axis, table->count, false},
                            table->count);
}

static const FftTableKind FACTORS = {make_factors};
static const FftTableKind RESPONSE = {make_response};

/* In one kernel other lengths would save little, and in passes the time goes with the size. */
static int64_t convolution_length(const Node *x, int axis, int64_t least) {
    const int64_t power = next_power_of_two(least);
    return template_suits(x, axis, power) ? power : round_up(least, max_i64(power / 8, 1));
}

/* Bluestein's method: a convolution with a chirp, between two products with its conjugate. */
static Node *by_convolution(Node *x, Transform transform, int64_t count) {
    const int axis = transform.axis;
    const int64_t given = x->dims[axis];
    const int64_t padded = convolution_length(x, axis, max_i64(given + count - 1, 2));
    const Transform forward = {axis, padded, false};
    const int64_t most = max_i64(given, count);
    Node *factors = template_table(&FACTORS, (FftTable){x, transform, most, most});
    Node *response = template_table(&RESPONSE, (FftTable){x, transform, padded, count});
    Node *spectrum = template_complex(op_mul(x, cut_to(factors, axis, given)), forward, padded);
    Node *y = template_complex(op_mul(spectrum, response), (Transform){axis, padded, true}, count);
    return op_mul(y, cut_to(factors, axis, count));
}

Node *template_complex(Node *x, Transform transform, int64_t count) {
    if (!x) return NULL;
    if (!fft_is_smooth(transform.length)) return by_convolution(x, transform, count);
    Node *all = template_suits(x, transform.axis, transform.length)
                    ? template_pass(x, transform, 0, max_i64(count, transform.length))
                    : in_passes(x, transform, count);
    return cut_to(all, transform.axis, count);
}
