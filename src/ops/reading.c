/* Evaluating tensors, and bringing their values to the host. */
#include "ops/ops.h"

#include "ops/split/courier.h"
#include "ops/split/partition.h"
#include "schedule/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static plait_status evaluate_handles(const plait_tensor *tensors, size_t count) {
    Node **nodes = call_tensors(tensors, count);
    plait_status status = nodes ? start_all(nodes, count) : status_of(nodes);
    free(nodes);
    return status;
}

plait_status plait_eval(plait_tensor x) {
    call_begin(__func__);
    Node *node = call_tensor(x);
    return call_end(node ? start_all(&node, 1) : status_of(node));
}

plait_status plait_eval_all(const plait_tensor *tensors, size_t count) {
    RETURN_STATUS(evaluate_handles(tensors, count));
}

/* A submission costs more than a small kernel, so the kernels go in the download's. */
static plait_status evaluate_for_download(Node *x, Node **holder, uint64_t *offset) {
    Device *device = node_device(x);
    if (device) device->awaits_download = !x->awaits_transfer;
    plait_status status = evaluate_in_order(x, holder, offset);
    if (device) device->awaits_download = false;
    return status;
}

static plait_status read_node(Node *x, void *out, size_t bytes, const Waiting *waiting);

/* A part goes to every so many bytes of `out`, unless it is split along its first axis. */
static plait_status read_part(const Node *x, size_t member, char *out, const Waiting *waiting) {
    const Layout *layout = split_of(x);
    Node *part = part_of(x, member);
    if (part->count == 0) return PLAIT_OK;
    const size_t bytes = node_bytes(part);
    const size_t lines = (size_t)size_between(x, 0, layout->axis);
    const size_t whole_line = node_bytes(x) / lines;
    out += whole_line / (size_t)x->dims[layout->axis] * (size_t)layout->bounds[member];
    if (lines == 1) return read_node(part, out, bytes, waiting);
    char *own = malloc(bytes);
    plait_status status = own ? read_node(part, own, bytes, waiting) : FAIL_HOST_MEMORY();
    for (size_t line = 0; line < lines && status == PLAIT_OK; line++)
        memcpy(out + line * whole_line, own + line * (bytes / lines), bytes / lines);
    free(own);
    return status;
}

/* Of a replicated tensor, one copy is enough: the one that the others come from, if they do. */
static plait_status read_group(Node *x, void *out, const Waiting *waiting) {
    TRY(status_of(partitioned(x)));
    if (!split_of(x)) return read_node(origin_of(x), out, node_bytes(x), waiting);
    plait_status status = evaluate_all((Node *[]){node_retain(x)}, 1);
    for (size_t i = 0; i < member_count(x) && status == PLAIT_OK; i++)
        status = read_part(x, i, out, waiting);
    node_release(x);
    return status;
}

/* Other threads may release `x` during a pause, so the caller must not use it afterwards. */
static plait_status read_node(Node *x, void *out, size_t bytes, const Waiting *waiting) {
    TRY(status_of(x));
    if (bytes != node_bytes(x)) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "%s %s has %" PRIu64 " bytes, but the destination has %zu",
                    plait_dtype_name(x->dtype), node_shape_text(x).text, node_bytes(x), bytes);
    }
    if (bytes == 0) return PLAIT_OK;
    TRY(REQUIRE(out));
    if (node_is_on_group(x)) return read_group(x, out, waiting);
    Node *holder = NULL;
    uint64_t offset = 0;
    TRY(evaluate_for_download(x, &holder, &offset));
    if (node_device(x)) return download_waiting(holder, offset, out, bytes, waiting);
    scalar_store(x->scalar, dtype_part(x->dtype), out);
    if (dtype_is_complex(x->dtype))
        scalar_store(x->imaginary, dtype_part(x->dtype), (char *)out + bytes / 2);
    return PLAIT_OK;
}

plait_status op_read(Node *x, void *out) {
    return x ? read_node(x, out, node_bytes(x), NULL) : status_of(x);
}

plait_status op_read_integer(Node *x, int64_t *value) {
    return read_node(op_cast(x, PLAIT_I64), value, sizeof *value, NULL);
}

plait_status plait_read(plait_tensor x, void *out, size_t bytes) {
    RETURN_STATUS(read_node(call_tensor(x), out, bytes, &LETTING_OTHERS_IN));
}

static plait_status read_scalar(Node *x, double *out) {
    TRY(status_of(x));
    TRY(REQUIRE(out));
    if (x->count != 1)
        return FAIL(PLAIT_ERROR_SHAPE, "shape %s is not one element", node_shape_text(x).text);
    plait_dtype dtype = x->dtype;
    if (dtype_is_complex(dtype))
        return FAIL(PLAIT_ERROR_DTYPE, "%s is not a double: use plait_read",
                    plait_dtype_name(dtype));
    uint64_t element = 0;
    TRY(read_node(x, &element, plait_dtype_size(dtype), &LETTING_OTHERS_IN));
    *out = scalar_cast(scalar_load(&element, dtype), dtype, PLAIT_F64).real;
    return PLAIT_OK;
}

plait_status plait_read_scalar(plait_tensor x, double *out) {
    RETURN_STATUS(read_scalar(call_tensor(x), out));
}
