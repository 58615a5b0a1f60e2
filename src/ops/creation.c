#include "ops/arrange.h"

#include "ops/split/placing.h"
#include "schedule/exchange.h"

#include <inttypes.h>
#include <stdlib.h>

Node *host_scalar(plait_dtype dtype, Scalar value) {
    Node *node =
        node_create(&(NodeSpec){.kind = NODE_DATA, .dtype = dtype, .shape = &(plait_shape){0}});
    if (node) node->scalar = value;
    return node;
}

static Node *weak(plait_dtype dtype, Scalar value) {
    Node *node = host_scalar(dtype, value);
    if (node) node->is_weak = true;
    return node;
}

Node *weak_float(double value) {
    return weak(PLAIT_F64, (Scalar){.real = value});
}

Node *weak_int(int64_t value) {
    return weak(PLAIT_I64, (Scalar){.integer = value});
}

Node *op_full(Device *device, plait_dtype dtype, plait_shape shape, Node *value) {
    value = device ? op_convert(value, dtype) : NULL;
    if (!value) return NULL;
    if (node_device(value)) return op_broadcast(op_to_device(value, device), shape);
    if (dtype_is_complex(dtype)) {
        return op_complex(op_full(device, dtype_part(dtype), shape, op_part(value, PART_REAL)),
                          op_part(value, PART_IMAGINARY));
    }
    return node_create(&(NodeSpec){NODE_APPLY, OP_CAST, dtype, device, &shape, {value}, 0, false});
}

Node *op_blank(Device *device, plait_dtype dtype, plait_shape shape) {
    Node *node = op_full(device, dtype, shape, weak_int(0));
    if (node) node->is_blank = true;
    return node;
}

Node *op_zeros_like(const Node *x) {
    return op_split_as(op_full(node_device(x), x->dtype, node_shape(x), weak_int(0)), x);
}

Node *op_positions(Device *device, plait_shape shape) {
    int64_t count = 0;
    if (!device || shape_count(&shape, &count) != PLAIT_OK) return NULL;
    return node_create(&(NodeSpec){.kind = NODE_POSITION,
                                   .dtype = count > INT32_MAX ? PLAIT_I64 : PLAIT_I32,
                                   .device = device,
                                   .shape = &shape});
}

Node *op_positions_along(Device *device, int rank, int axis, int64_t length) {
    plait_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++) shape.dims[i] = i == axis ? length : 1;
    return op_positions(device, shape);
}

static bool fits_i32(int64_t value) {
    return value >= INT32_MIN && value <= INT32_MAX;
}

Node *op_arange(Device *device, plait_dtype dtype, int64_t start, int64_t stop, int64_t step) {
    if (!device) return NULL;
    if (step == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "the step is 0");
    bool is_empty = step > 0 ? stop <= start : stop >= start;
    uint64_t distance =
        step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t count =
        is_empty ? 0 : (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
    const int64_t last = (int64_t)((uint64_t)start + (count - 1) * (uint64_t)step);
    if (!is_empty && dtype_is_integer(dtype) &&
        !(op_convert(weak_int(start), dtype) && op_convert(weak_int(last), dtype)))
        return NULL;
    Node *values =
        op_positions(device, PLAIT_SHAPE(count > INT64_MAX ? INT64_MAX : (int64_t)count));
    /* The product may wrap, and then the sum wraps back. */
    if (!fits_i32(start) || !fits_i32(stop) || !fits_i32(step)) values = op_cast(values, PLAIT_I64);
    if (step != 1) values = op_mul(values, weak_int(step));
    if (start != 0) values = op_add(values, weak_int(start));
    return op_cast(values, dtype);
}

Device *open_host(void) {
    DeviceChoice choice;
    Device *host = NULL;
    const bool is_open = catalog_choose("cpu", &choice) == PLAIT_OK &&
                         device_open(choice, &(plait_device_options){0}, &host) == PLAIT_OK;
    return is_open ? host : NULL;
}

static Node *upload(NodeSpec spec, const void *data) {
    Node *node = node_create(&spec);
    if (!node || node->count == 0) return node;
    if (!data)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "`data` is NULL for shape %s",
                      node_shape_text(node).text);
    return node_upload(node, data) == PLAIT_OK ? node : NULL;
}

static bool are_all_bools(const unsigned char *bytes, int64_t count) {
    unsigned char bits = 0;
    for (int64_t i = 0; i < count; i++) bits |= bytes[i];
    return bits <= 1;
}

/* The copy stays on the host until it is needed, and so need not fit any one member. */
static Node *from_host_to_group(Device *group, plait_dtype dtype, plait_shape shape,
                                const void *data) {
    Device *host = open_host();
    Node *copy = op_from_host(host, dtype, shape, data);
    device_release(host);
    return op_place(copy, group, &REPLICATED);
}

Node *op_from_host(Device *device, plait_dtype dtype, plait_shape shape, const void *data) {
    if (!device) return NULL;
    if (device_is_group(device)) return from_host_to_group(device, dtype, shape, data);
    if (!dtype_is_valid(dtype)) return REFUSE(PLAIT_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
    Node *node = upload(
        (NodeSpec){.kind = NODE_DATA, .dtype = dtype, .device = device, .shape = &shape}, data);
    if (!node || dtype != PLAIT_BOOL || are_all_bools(data, node->count)) return node;
    /* Kernels rely on a bool being 0 or 1. */
    node->dtype = PLAIT_U8;
    return op_cast(node, PLAIT_BOOL);
}

static Node *transfer(Node *x, Device *device) {
    if (node_is_on_group(x) || device_is_group(device)) return op_place(x, device, &REPLICATED);
    plait_shape shape = node_shape(x);
    Node *node =
        node_create(&(NodeSpec){NODE_TRANSFER, 0, x->dtype, device, &shape, {x}, 0, false});
    if (!node || node->count == 0) return node;
    if (transfer_deliver(node, NULL) != PLAIT_OK) return NULL;
    if (node->buffer->taint.error) error_restore(node->buffer->taint.error);
    return node->buffer->taint.error ? NULL : node;
}

Node *op_to_device(Node *x, Device *device) {
    if (!x || !device) return NULL;
    if (node_device(x)) return node_device(x) == device ? x : transfer(x, device);
    return op_full(device, x->is_weak ? settled_dtype(x->dtype) : x->dtype, node_shape(x), x);
}

plait_tensor plait_float(double value) {
    RETURN_TENSOR(weak_float(value));
}

plait_tensor plait_int(int64_t value) {
    RETURN_TENSOR(weak_int(value));
}

plait_tensor plait_bool(bool value) {
    RETURN_TENSOR(weak(PLAIT_BOOL, (Scalar){.integer = value}));
}

plait_tensor plait_from_host(plait_device device, plait_dtype dtype, plait_shape shape,
                             const void *data) {
    RETURN_TENSOR(op_from_host(call_device(device), dtype, shape, data));
}

plait_tensor plait_full(plait_device device, plait_dtype dtype, plait_shape shape,
                        plait_tensor value) {
    RETURN_TENSOR(op_full(call_device(device), dtype, shape, call_tensor(value)));
}

plait_tensor plait_empty(plait_device device, plait_dtype dtype, plait_shape shape) {
    RETURN_TENSOR(op_blank(call_device(device), dtype, shape));
}

plait_tensor plait_zeros(plait_device device, plait_dtype dtype, plait_shape shape) {
    RETURN_TENSOR(op_full(call_device(device), dtype, shape, weak_int(0)));
}

plait_tensor plait_ones(plait_device device, plait_dtype dtype, plait_shape shape) {
    RETURN_TENSOR(op_full(call_device(device), dtype, shape, weak_int(1)));
}

plait_tensor plait_arange(plait_device device, plait_dtype dtype, int64_t start, int64_t stop,
                          int64_t step) {
    RETURN_TENSOR(op_arange(call_device(device), dtype, start, stop, step));
}

plait_tensor plait_to_device(plait_tensor x, plait_device device) {
    RETURN_TENSOR(op_to_device(call_tensor(x), call_device(device)));
}
