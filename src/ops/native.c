/* The buffers and host memory of <plait/native.h>. */
#include "ops/arrange.h"

#include "schedule/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>

static plait_status describe_span(Device *device, Span span, plait_native_buffer *buffer) {
    plait_native_buffer full = {.offset = span.offset, .bytes = span.size};
    if (span.memory) {
        TRY(device_check_interop(device));
        full.handle = device->backend->interop->memory_handle(span.memory);
    }
    return struct_give(buffer, &full, sizeof full);
}

static Node *to_native(Node *x, plait_native_buffer *buffer) {
    if (!on_device(x)) return NULL;
    Device *device = node_device(x);
    if (x->count == 0) return describe_span(device, (Span){0}, buffer) == PLAIT_OK ? x : NULL;
    Node *holder = NULL;
    bool is_ready = evaluate_in_order(x, &holder, NULL) == PLAIT_OK &&
                    faults_verdict(device, holder->buffer) == PLAIT_OK &&
                    device_flush(device) == PLAIT_OK &&
                    describe_span(device, holder->buffer->span, buffer) == PLAIT_OK;
    /* A view of its own, so that no handle to `x` is taken for the only one and updated in place.
     */
    return is_ready ? op_alias(op_reshape(holder, node_shape(x)), 0, true) : NULL;
}

plait_tensor plait_to_native(plait_tensor x, plait_native_buffer *buffer) {
    RETURN_VIEW(to_native(call_tensor(x), buffer));
}

static Node *from_native(Device *device, plait_dtype dtype, plait_shape shape,
                         const plait_native_buffer *buffer) {
    plait_native_buffer full;
    if (!device || REQUIRE(buffer) != PLAIT_OK ||
        struct_take(&full, sizeof full, buffer) != PLAIT_OK)
        return NULL;
    if (!dtype_is_valid(dtype)) return REFUSE(PLAIT_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
    Node *node = node_create(
        &(NodeSpec){.kind = NODE_DATA, .dtype = dtype, .device = device, .shape = &shape});
    if (!node || node->count == 0) return node;
    uint64_t needed = (node_bytes(node) + 3) / 4 * 4;
    if (full.bytes < needed) {
        return REFUSE(PLAIT_ERROR_ARGUMENT,
                      "%s %s needs %" PRIu64 " bytes, but the buffer has %" PRIu64,
                      plait_dtype_name(dtype), node_shape_text(node).text, needed, full.bytes);
    }
    Buffer *imported = NULL;
    if (buffer_import(device, full.handle, full.offset, needed, &imported) != PLAIT_OK) return NULL;
    node_set_buffer(node, imported);
    return node;
}

/* Ends the call with a handle to `node`, which is imported memory or a view of it. */
static plait_tensor return_imported(Node *node, void (*release)(void *context), void *context) {
    plait_tensor tensor = tensor_create(node);
    Buffer *imported = is_error_id(tensor.id) ? NULL : node_under_views(node)->buffer;
    if (imported) {
        imported->release = release;
        imported->release_context = context;
    } else if (!is_error_id(tensor.id) && release) {
        release(context);
    }
    call_end(PLAIT_OK);
    return tensor;
}

plait_tensor plait_from_native(plait_device device, plait_dtype dtype, plait_shape shape,
                               const plait_native_buffer *buffer, void (*release)(void *context),
                               void *context) {
    call_begin(__func__);
    return return_imported(from_native(call_device(device), dtype, shape, buffer), release,
                           context);
}

/* How many elements of the buffer a region that is not empty needs. */
static plait_status find_extent(const Region *region, int64_t *extent) {
    int64_t lowest = region->offset, highest = region->offset;
    bool overflows = false;
    for (int axis = 0; axis < region->shape.rank; axis++) {
        int64_t reach = 0, *end = region->strides[axis] < 0 ? &lowest : &highest;
        overflows |=
            __builtin_mul_overflow(region->strides[axis], region->shape.dims[axis] - 1, &reach);
        overflows |= __builtin_add_overflow(*end, reach, end);
    }
    if (overflows || lowest < 0 || highest == INT64_MAX)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the strides reach outside the buffer");
    *extent = highest + 1;
    return PLAIT_OK;
}

static Node *from_native_strided(Device *device, plait_dtype dtype, Region region,
                                 const int64_t *strides, const plait_native_buffer *buffer) {
    int64_t count = 0, extent = 0;
    if (!device || shape_count(&region.shape, &count) != PLAIT_OK) return NULL;
    if (count == 0) return from_native(device, dtype, region.shape, buffer);
    if (region.shape.rank > 0 && REQUIRE(strides) != PLAIT_OK) return NULL;
    const Region dense = whole_region(region.shape);
    bool is_dense = region.offset == 0;
    for (int axis = 0; axis < region.shape.rank; axis++) {
        region.strides[axis] = region.shape.dims[axis] > 1 ? strides[axis] : dense.strides[axis];
        is_dense &= region.strides[axis] == dense.strides[axis];
    }
    if (is_dense) return from_native(device, dtype, region.shape, buffer);
    if (find_extent(&region, &extent) != PLAIT_OK) return NULL;
    return op_slice(from_native(device, dtype, PLAIT_SHAPE(extent), buffer), &region);
}

plait_tensor plait_from_native_strided(plait_device device, plait_dtype dtype, plait_shape shape,
                                       const int64_t *strides, int64_t first,
                                       const plait_native_buffer *buffer,
                                       void (*release)(void *context), void *context) {
    call_begin(__func__);
    Region region = {.shape = shape, .offset = first};
    Node *node = from_native_strided(call_device(device), dtype, region, strides, buffer);
    return return_imported(node, release, context);
}

typedef struct {
    void *pointer;
    Device *device;
    Memory *memory;
} HostBlock;

static LIST(HostBlock) host_blocks;

static plait_status host_allocate(Device *device, size_t bytes, void **pointer,
                                  plait_native_buffer *buffer) {
    TRY(status_of(device));
    TRY(REQUIRE(pointer));
    *pointer = NULL;
    const Interop *interop = device->backend->interop;
    if (!interop || !interop->allocate_host) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "%s has no host memory that its kernels can read",
                    device->selector);
    }
    if (bytes > system_memory_bytes())
        return FAIL(PLAIT_ERROR_MEMORY, "out of host memory for %zu bytes", bytes);
    HostBlock block = {.device = device};
    uint64_t size = (uint64_t)round_up(max_i64((int64_t)bytes, 1), SPAN_ALIGNMENT);
    TRY(DRIVER_CALL(device, interop->allocate_host, size, &block.memory, &block.pointer));
    plait_status status =
        buffer ? describe_span(device, (Span){block.memory, 0, size}, buffer) : PLAIT_OK;
    if (status == PLAIT_OK && !LIST_PUSH(host_blocks, block)) status = PLAIT_ERROR_MEMORY;
    if (status != PLAIT_OK) {
        DRIVER_RETURN(device, deallocate, block.memory);
        return status;
    }
    device_retain(device);
    *pointer = block.pointer;
    return PLAIT_OK;
}

plait_status plait_host_allocate(plait_device device, size_t bytes, void **pointer,
                                 plait_native_buffer *buffer) {
    RETURN_STATUS(host_allocate(call_device(device), bytes, pointer, buffer));
}

static plait_status host_free(const void *pointer) {
    for (size_t i = 0; pointer && i < host_blocks.count; i++) {
        HostBlock block = host_blocks.items[i];
        if (block.pointer != pointer) continue;
        host_blocks.items[i] = host_blocks.items[--host_blocks.count];
        plait_status status = device_wait(block.device);
        DRIVER_RETURN(block.device, deallocate, block.memory);
        device_release(block.device);
        return status;
    }
    return pointer ? FAIL(PLAIT_ERROR_ARGUMENT,
                          "the pointer is not from plait_host_allocate, or is freed")
                   : PLAIT_OK;
}

plait_status plait_host_free(void *pointer) {
    RETURN_STATUS(host_free(pointer));
}
