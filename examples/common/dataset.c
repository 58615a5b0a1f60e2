#include "dataset.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* An IDX file is a big-endian word that gives the element type and the rank, a word for the size of
 * each axis, and then the elements. */
enum { IDX_OF_BYTES = 0x0800, IMAGES_RANK = 3, LABELS_RANK = 1 };

static const char REMEDY[] =
    "To get the data set on Debian or Ubuntu:\n"
    "    sudo apt-get install --reinstall dataset-fashion-mnist\n"
    "Elsewhere, download the four .gz files from https://github.com/zalandoresearch/fashion-mnist\n"
    "and name their folder with --data DIR or FASHION_MNIST_DIR.\n";

typedef struct {
    char path[4096];
    gzFile stream;
} IdxFile;

__attribute__((format(printf, 2, 3))) static void complain(const char *path, const char *format,
                                                           ...) {
    fprintf(stderr, "error: %s: ", path);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n%s", REMEDY);
}

/* An expression that is visibly false, so that `return REFUSE(...)` reads as the failure it is. */
#define REFUSE(...) (complain(__VA_ARGS__), false)

static bool open_file(IdxFile *file, const char *folder, const char *part, const char *name) {
    static const char *const SUFFIXES[] = {".gz", ""};
    for (size_t i = 0; i < sizeof SUFFIXES / sizeof *SUFFIXES; i++) {
        int length =
            snprintf(file->path, sizeof file->path, "%s/%s-%s%s", folder, part, name, SUFFIXES[i]);
        if ((size_t)length >= sizeof file->path) return REFUSE(folder, "the path is too long");
        file->stream = gzopen(file->path, "rb");
        if (file->stream) return true;
        if (errno != ENOENT) return REFUSE(file->path, "%s", strerror(errno));
    }
    return REFUSE(file->path, "no such file, with or without .gz");
}

static int stream_error(const IdxFile *file) {
    int code = Z_OK;
    gzerror(file->stream, &code);
    return code;
}

/* Says why a read gave less than was asked for. */
static bool refuse_short_read(const IdxFile *file) {
    switch (stream_error(file)) {
    case Z_OK:
    case Z_BUF_ERROR: return REFUSE(file->path, "the file is truncated");
    case Z_ERRNO: return REFUSE(file->path, "%s", strerror(errno));
    case Z_MEM_ERROR: return REFUSE(file->path, "out of memory");
    default: return REFUSE(file->path, "the compressed data is damaged");
    }
}

static bool read_word(const IdxFile *file, uint32_t *word) {
    uint8_t bytes[4];
    if (gzread(file->stream, bytes, sizeof bytes) != sizeof bytes) return refuse_short_read(file);
    *word = 0;
    for (size_t i = 0; i < sizeof bytes; i++) *word = *word << 8 | bytes[i];
    return true;
}

static bool read_header(const IdxFile *file, uint32_t rank, uint32_t *count) {
    uint32_t word = 0;
    if (!read_word(file, &word)) return false;
    if (word != (IDX_OF_BYTES | rank)) {
        return REFUSE(file->path, "not an IDX file of %s",
                      rank == IMAGES_RANK ? "images" : "labels");
    }
    if (!read_word(file, count)) return false;
    if (*count < 1 || *count > DATASET_MAX_IMAGES) {
        return REFUSE(file->path, "the header claims %u items, not 1 to %d", *count,
                      DATASET_MAX_IMAGES);
    }
    for (uint32_t axis = 1; axis < rank; axis++) {
        if (!read_word(file, &word)) return false;
        if (word != DATASET_SIDE) {
            return REFUSE(file->path, "the images have a side of %u, not %d", word, DATASET_SIDE);
        }
    }
    return true;
}

/* Asking for a byte too many, in the same read, is what makes zlib insist on its checksum. */
static bool read_elements(const IdxFile *file, unsigned size, uint8_t **elements) {
    *elements = malloc(size + 1);
    if (!*elements) return REFUSE(file->path, "out of memory");
    int got = gzread(file->stream, *elements, size + 1);
    if (got > (int)size) {
        return REFUSE(file->path, "the file is damaged: it holds more than its header says");
    }
    return (got == (int)size && stream_error(file) == Z_OK) || refuse_short_read(file);
}

static bool read_images(const IdxFile *file, Dataset *dataset) {
    uint32_t count = 0;
    if (!read_header(file, IMAGES_RANK, &count)) return false;
    dataset->count = count;
    return read_elements(file, count * DATASET_PIXELS, &dataset->images);
}

static bool read_labels(const IdxFile *file, Dataset *dataset) {
    uint32_t count = 0;
    if (!read_header(file, LABELS_RANK, &count)) return false;
    if (count != dataset->count) {
        return REFUSE(file->path, "%u labels for %d images", count, (int)dataset->count);
    }
    if (!read_elements(file, count, &dataset->labels)) return false;
    for (uint32_t i = 0; i < count; i++) {
        if (dataset->labels[i] < DATASET_CLASSES) continue;
        return REFUSE(file->path, "label %u is %d, not 0 to %d", i, dataset->labels[i],
                      DATASET_CLASSES - 1);
    }
    return true;
}

const char *dataset_default_folder(void) {
    const char *folder = getenv("FASHION_MNIST_DIR");
    return folder && *folder ? folder : "/usr/share/datasets/fashion-mnist";
}

bool dataset_load(Dataset *dataset, const char *folder, const char *part) {
    *dataset = (Dataset){0};
    IdxFile images = {0};
    IdxFile labels = {0};
    bool is_loaded = open_file(&images, folder, part, "images-idx3-ubyte") &&
                     open_file(&labels, folder, part, "labels-idx1-ubyte") &&
                     read_images(&images, dataset) && read_labels(&labels, dataset);
    if (images.stream) gzclose(images.stream);
    if (labels.stream) gzclose(labels.stream);
    if (!is_loaded) dataset_free(dataset);
    return is_loaded;
}

void dataset_free(Dataset *dataset) {
    free(dataset->images);
    free(dataset->labels);
    *dataset = (Dataset){0};
}
