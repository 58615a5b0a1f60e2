/* Tensor files: npy, npz and safetensors. This is the library plait-io, and <plait/plait.h> does
 * not include it. Paths are UTF-8. A file that is damaged or cannot be read or written is
 * PLAIT_ERROR_FILE. A save is atomic: it leaves either the old file or the whole new one. */
#ifndef PLAIT_IO_H
#define PLAIT_IO_H

#include <plait/base.h>

/** A format. Loading goes by the file's contents, and never by its name. */
typedef enum plait_file_format {
    PLAIT_FILE_BY_NAME = 0, /**< For saving: by the path's extension. */
    PLAIT_FILE_NPY = 1,
    PLAIT_FILE_NPZ = 2,
    PLAIT_FILE_NPZ_DEFLATED = 3,
    PLAIT_FILE_SAFETENSORS = 4
} plait_file_format;

/** A tensor of a file. In npy there is one, and its name is "". */
typedef struct plait_named_tensor {
    const char *name;
    plait_tensor tensor;
} plait_named_tensor;

/** A note in a safetensors file. */
typedef struct plait_metadata {
    const char *key;
    const char *value;
} plait_metadata;

/** The contents of a file. Set `size` to the struct's sizeof. */
typedef struct plait_archive {
    size_t size;
    plait_file_format format;
    const plait_named_tensor *tensors;
    size_t tensor_count;
    const plait_metadata *metadata;
    size_t metadata_count;
} plait_archive;

/** The tensor of an npy file, on `device`. */
PLAIT_API plait_tensor plait_load_npy(plait_device device, const char *path);

/** Evaluates `x`, waits, and writes it as an npy file. */
PLAIT_API plait_status plait_save_npy(const char *path, plait_tensor x);

/** Loads every tensor of a file in any of the formats onto `device`. The archive owns its tensors
 * and strings, whatever scopes are open, until plait_archive_release(). On failure it is empty. */
PLAIT_API plait_status plait_load(plait_device device, const char *path, plait_archive *archive);

/** Evaluates the archive's tensors, waits, and writes them. Names must differ. */
PLAIT_API plait_status plait_save(const char *path, const plait_archive *archive);

/** The archive's own handle to the tensor called `name`, or an error that names it. */
PLAIT_API plait_tensor plait_archive_find(const plait_archive *archive, const char *name);

/** Releases what plait_load() put in `archive`, and leaves it empty. */
PLAIT_API void plait_archive_release(plait_archive *archive);

#endif
