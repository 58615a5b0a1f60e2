/* Moving a tensor's elements between a file and a device. */
#include "io.h"

#include <plait/manipulation.h>
#include <plait/native.h>

#include <stdlib.h>
#include <string.h>

/* From this size, the memory of a tensor on the CPU is filled and written out where it lies. */
enum { DIRECT_BYTES = 1 << 16 };

plait_status layout_add_axis(Layout *layout, int64_t size) {
    if (layout->shape.rank == PLAIT_MAX_RANK)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "it has more than %d axes", PLAIT_MAX_RANK);
    layout->shape.dims[layout->shape.rank++] = size;
    return PLAIT_OK;
}

plait_status layout_bytes(const Layout *layout, uint64_t *bytes) {
    int64_t product = (int64_t)plait_dtype_size(layout->dtype);
    bool is_empty = false;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t size = layout->shape.dims[axis];
        if (size == 0)
            is_empty = true;
        else if (__builtin_mul_overflow(product, size, &product))
            return DAMAGED("its shape is too large: the size overflows 64 bits");
    }
    *bytes = is_empty ? 0 : (uint64_t)product;
    return PLAIT_OK;
}

static bool is_direct(plait_device device, uint64_t bytes) {
    plait_device_info info = {.size = sizeof info};
    return bytes >= DIRECT_BYTES && plait_device_describe(device, &info) == PLAIT_OK &&
           info.kind == PLAIT_DEVICE_CPU;
}

static char *address_of(const plait_native_buffer *buffer) {
    return (char *)(uintptr_t)(buffer->handle + buffer->offset);
}

static void swap_bytes(void *data, size_t bytes, plait_dtype dtype) {
    bool is_complex = dtype == PLAIT_COMPLEX64 || dtype == PLAIT_COMPLEX128;
    size_t width = plait_dtype_size(dtype) / (is_complex ? 2 : 1), count = bytes / width;
    uint16_t *twos = data;
    uint32_t *fours = data;
    uint64_t *eights = data;
    for (size_t i = 0; width == 2 && i < count; i++) twos[i] = __builtin_bswap16(twos[i]);
    for (size_t i = 0; width == 4 && i < count; i++) fours[i] = __builtin_bswap32(fours[i]);
    for (size_t i = 0; width == 8 && i < count; i++) eights[i] = __builtin_bswap64(eights[i]);
}

static plait_status fill(Stream *stream, const Layout *layout, void *data, size_t bytes) {
    TRY(stream_read(stream, data, bytes, "the data"));
    if (layout->is_big_endian) swap_bytes(data, bytes, layout->dtype);
    if (layout->dtype != PLAIT_BOOL) return PLAIT_OK;
    unsigned char *bools = data;
    for (size_t i = 0; i < bytes; i++) bools[i] = bools[i] != 0;
    return PLAIT_OK;
}

static plait_status load_direct(Stream *stream, const Layout *layout, size_t bytes,
                                plait_tensor *x) {
    plait_native_buffer buffer = {.size = sizeof buffer};
    *x = plait_copy(*x);
    TRY(plait_status_of(plait_to_native(*x, &buffer)));
    return fill(stream, layout, address_of(&buffer), bytes);
}

static plait_status load_through_copy(Stream *stream, const Layout *layout, size_t bytes,
                                      plait_device device, plait_tensor *x) {
    void *copy = malloc(bytes + 1);
    if (!copy) return NO_MEMORY();
    plait_status status = fill(stream, layout, copy, bytes);
    if (status == PLAIT_OK) *x = plait_from_host(device, layout->dtype, plait_shape_of(*x), copy);
    free(copy);
    return status;
}

static plait_shape stored_shape(const Layout *layout) {
    plait_shape shape = layout->shape;
    for (int axis = 0; layout->is_column_major && axis < shape.rank; axis++)
        shape.dims[axis] = layout->shape.dims[shape.rank - 1 - axis];
    return shape;
}

static plait_status load_in_scope(Stream *stream, const Layout *layout, plait_device device,
                                  plait_tensor *tensor) {
    uint64_t bytes = 0;
    TRY(layout_bytes(layout, &bytes));
    TRY(stream_expect(stream, bytes, "the data"));
    /* This finds a dtype that the device lacks before anything is read. */
    plait_tensor x = plait_empty(device, layout->dtype, stored_shape(layout));
    TRY(plait_status_of(x));
    TRY(is_direct(device, bytes) ? load_direct(stream, layout, bytes, &x)
                                 : load_through_copy(stream, layout, bytes, device, &x));
    *tensor = plait_keep(layout->is_column_major ? plait_permute_dims(x, PLAIT_ALL_AXES) : x);
    return plait_status_of(*tensor);
}

plait_status elements_load(Stream *stream, const Layout *layout, plait_device device,
                           plait_tensor *tensor) {
    plait_scope scope = plait_scope_begin();
    plait_status status = load_in_scope(stream, layout, device, tensor);
    plait_scope_end(scope);
    return status;
}

plait_status elements_fetch(plait_tensor x, Elements *elements) {
    *elements = (Elements){0};
    TRY(plait_status_of(x));
    elements->bytes = (size_t)plait_size_of(x) * plait_dtype_size(plait_dtype_of(x));
    plait_device device = plait_device_of(x);
    bool is_lent = is_direct(device, elements->bytes);
    plait_device_close(device);
    if (is_lent) {
        plait_native_buffer buffer = {.size = sizeof buffer};
        elements->lender = plait_to_native(x, &buffer);
        elements->data = address_of(&buffer);
        return plait_status_of(elements->lender);
    }
    elements->data = elements->copy = malloc(elements->bytes + 1);
    return elements->copy ? plait_read(x, elements->copy, elements->bytes) : NO_MEMORY();
}

void elements_release(Elements *elements) {
    free(elements->copy);
    plait_release(elements->lender);
    *elements = (Elements){0};
}

plait_status elements_save(Output *output, plait_tensor x) {
    Elements elements;
    plait_status status = elements_fetch(x, &elements);
    if (status == PLAIT_OK) status = output_write(output, elements.data, elements.bytes);
    elements_release(&elements);
    return status;
}
