/* What the parts of plait-io share. They see the core only through its public headers. */
#ifndef IO_IO_H
#define IO_IO_H

#include "../shared/macros.h"

#include <plait/io.h>
#include <plait/tensor.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensors are written as they lie in memory, and the formats are little-endian."
#endif

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* failure.c */

void report(plait_status status, const char *format, ...) PRINTF_LIKE(2);
/* Sets plait_last_error(), and gives `status`. */
#define FAIL(status, ...) (report(status, __VA_ARGS__), status)
#include "../shared/sized_struct.h"
#define DAMAGED(...) FAIL(PLAIT_ERROR_FILE, __VA_ARGS__)
#define NO_MEMORY() FAIL(PLAIT_ERROR_MEMORY, "out of host memory")
/* Gives `status`. If that is a failure, first puts the tensor's name before the latest error. */
plait_status about_tensor(const char *name, plait_status status);
/* An error tensor with the latest error's text. */
plait_tensor error_tensor(plait_status status);

/* file.c */

typedef struct Input {
    int descriptor;
    uint64_t size;
    uint64_t position;
} Input;

plait_status input_open(const char *path, Input *input);
void input_close(Input *input);

/* Bytes that are read in order, of which `left` remain. `read` gives all that it is asked for. */
typedef struct Stream {
    plait_status (*read)(void *source, void *out, size_t bytes);
    void *source;
    uint64_t left;
} Stream;

/* From the input's position to its end. */
Stream input_stream(Input *input);
/* Fails if fewer than `bytes` remain for `what`. */
plait_status stream_expect(const Stream *stream, uint64_t bytes, const char *what);
plait_status stream_read(Stream *stream, void *out, size_t bytes, const char *what);

/* A temporary file, which takes the place of `path` once it is whole. */
typedef struct Output {
    int descriptor;
    uint64_t position;
    char *path;
    char *temporary_path;
} Output;

/* output_finish() must follow, even a failure. */
plait_status output_begin(const char *path, Output *output);
plait_status output_write(Output *output, const void *data, size_t bytes);
/* Puts the file in place if `status` is PLAIT_OK, and else removes it. */
plait_status output_finish(Output *output, plait_status status);

/* elements.c */

typedef struct Layout {
    plait_dtype dtype;
    plait_shape shape;
    bool is_big_endian;
    bool is_column_major;
} Layout;

plait_status layout_add_axis(Layout *layout, int64_t size);
plait_status layout_bytes(const Layout *layout, uint64_t *bytes);
/* The tensor belongs to the caller. */
plait_status elements_load(Stream *stream, const Layout *layout, plait_device device,
                           plait_tensor *tensor);

/* A tensor's elements in host memory, in row-major order. */
typedef struct Elements {
    const char *data;
    size_t bytes;
    void *copy;
    plait_tensor lender;
} Elements;

plait_status elements_fetch(plait_tensor x, Elements *elements);
void elements_release(Elements *elements);
plait_status elements_save(Output *output, plait_tensor x);

/* archive.c */

/* An archive while it is loaded. */
typedef struct Contents {
    plait_device device;
    plait_load_image_options image_options;
    plait_file_format format;
    plait_named_tensor *tensors;
    size_t tensor_count;
    plait_metadata *notes;
    size_t note_count;
} Contents;

plait_status check_counts(uint64_t tensors, uint64_t notes);
plait_status contents_reserve(Contents *contents, uint64_t tensors, uint64_t notes);
/* Adds a name, for a tensor that is loaded later. */
plait_status contents_add_name(Contents *contents, const char *name, size_t length);
plait_status contents_add_note(Contents *contents, const char *key, const char *value);
plait_archive contents_archive(const Contents *contents);
/* Checks that all strings are UTF-8, and that no name or key comes twice. */
plait_status archive_check_text(const plait_archive *archive, plait_status cause);
bool is_utf8(const char *text);
plait_status archive_check_struct(const plait_archive *archive);
/* Copies a caller's archive, which may not set a field that this version lacks. */
plait_status archive_take(plait_archive *archive, const plait_archive *given);

/* The formats. */

#define NPY_MAGIC "\x93NUMPY"

typedef struct NpyHeader {
    char bytes[512];
    size_t size;
} NpyHeader;

/* A zero byte follows the text. */
plait_status npy_parse_header(const char *text, size_t length, Layout *layout);
plait_status npy_read_header(Stream *stream, Layout *layout);
plait_status npy_make_header(plait_tensor x, NpyHeader *header);
/* The dtype of NumPy's type string without its byte order, such as "f4", or PLAIT_NO_DTYPE. */
plait_dtype npy_dtype(const char *code);

plait_status npy_load(Input *input, Contents *contents);
plait_status npy_save(Output *output, const plait_archive *archive);
plait_status npz_load(Input *input, Contents *contents);
plait_status npz_save(Output *output, const plait_archive *archive);
plait_status safetensors_load(Input *input, Contents *contents);
plait_status safetensors_save(Output *output, const plait_archive *archive);

#endif
