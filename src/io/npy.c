/* NumPy's format for one array: a magic string, a version, a header and the elements. */
#include "io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    PREFIX_BYTES = MAGIC_BYTES + 4, /* With the version and the header's length, in version 1. */
    ALIGNMENT = 64,
    GROWTH_DIGITS = 21 /* NumPy leaves room for the first size to grow to this many digits. */
};

static const char *const CODES[] = {
    [PLAIT_BOOL] = "b1",      [PLAIT_I8] = "i1",         [PLAIT_I16] = "i2", [PLAIT_I32] = "i4",
    [PLAIT_I64] = "i8",       [PLAIT_U8] = "u1",         [PLAIT_U16] = "u2", [PLAIT_U32] = "u4",
    [PLAIT_U64] = "u8",       [PLAIT_F16] = "f2",        [PLAIT_F32] = "f4", [PLAIT_F64] = "f8",
    [PLAIT_COMPLEX64] = "c8", [PLAIT_COMPLEX128] = "c16"};

plait_dtype npy_dtype(const char *code) {
    for (size_t dtype = 0; dtype < COUNT_OF(CODES); dtype++) {
        if (CODES[dtype] && strcmp(CODES[dtype], code) == 0) return (plait_dtype)dtype;
    }
    return PLAIT_NO_DTYPE;
}

plait_status npy_read_header(Stream *stream, Layout *layout) {
    unsigned char start[MAGIC_BYTES + 2];
    TRY(stream_read(stream, start, sizeof start, "the header"));
    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0) return DAMAGED("it is not an npy array");
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return DAMAGED("npy version %d.%d is not 1.0, 2.0 or 3.0", major, minor);
    uint32_t length = 0;
    TRY(stream_read(stream, &length, major == 1 ? 2 : 4, "the header"));
    TRY(stream_expect(stream, length, "the header"));
    if (length > PLAIT_NPY_MAX_HEADER_BYTES) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "its header of %" PRIu32 " bytes is over the limit of %d", length,
                    PLAIT_NPY_MAX_HEADER_BYTES);
    }
    char *text = calloc(length + 1, 1);
    if (!text) return NO_MEMORY();
    plait_status status = stream_read(stream, text, length, "the header");
    if (status == PLAIT_OK) status = npy_parse_header(text, length, layout);
    free(text);
    return status;
}

plait_status npy_load(Input *input, Contents *contents) {
    Stream stream = input_stream(input);
    Layout layout;
    TRY(npy_read_header(&stream, &layout));
    TRY(contents_reserve(contents, 1, 0));
    TRY(contents_add_name(contents, "", 0));
    return elements_load(&stream, &layout, contents->device, &contents->tensors[0].tensor);
}

#define APPEND(header, ...)                                                                        \
    ((header)->size += (size_t)snprintf((header)->bytes + (header)->size,                          \
                                        sizeof(header)->bytes - (header)->size, __VA_ARGS__))

plait_status npy_make_header(plait_tensor x, NpyHeader *header) {
    plait_dtype dtype = plait_dtype_of(x);
    if ((size_t)dtype >= COUNT_OF(CODES) || !CODES[dtype]) {
        return FAIL(PLAIT_ERROR_DTYPE, "npy and npz have no %s: convert it, or use safetensors",
                    plait_dtype_name(dtype));
    }
    plait_shape shape = plait_shape_of(x);
    *header = (NpyHeader){NPY_MAGIC "\1", PREFIX_BYTES};
    APPEND(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
           plait_dtype_size(dtype) == 1 ? '|' : '<', CODES[dtype]);
    for (int axis = 0; axis < shape.rank; axis++)
        APPEND(header, "%s%" PRId64, axis ? ", " : "", shape.dims[axis]);
    int room = shape.rank ? GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64, shape.dims[0]) : 0;
    APPEND(header, "%s), }%*s", shape.rank == 1 ? "," : "", room, "");
    int padding = ALIGNMENT - (int)((header->size + 1) % ALIGNMENT);
    APPEND(header, "%*s\n", padding, "");
    uint16_t length = (uint16_t)(header->size - PREFIX_BYTES);
    memcpy(header->bytes + PREFIX_BYTES - sizeof length, &length, sizeof length);
    return PLAIT_OK;
}

plait_status npy_save(Output *output, const plait_archive *archive) {
    NpyHeader header;
    TRY(npy_make_header(archive->tensors[0].tensor, &header));
    TRY(output_write(output, header.bytes, header.size));
    return elements_save(output, archive->tensors[0].tensor);
}
