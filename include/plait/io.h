/* Tensor files: npy, npz, safetensors, PNG and JPEG. This is the library plait-io, and
 * <plait/plait.h> does not include it. Paths name regular files. Names and metadata are UTF-8.
 *
 * A file that is damaged or cannot be read or written is PLAIT_ERROR_FILE. A dtype that the format
 * or Plait lacks is PLAIT_ERROR_DTYPE, and a file past a limit is PLAIT_ERROR_UNSUPPORTED. The
 * message names the file, the tensor and the cause.
 *
 * A save is atomic: it leaves either the old file or the whole new one. It follows symbolic links,
 * keeps an old file's permissions, and needs the right to write both that file and its folder. */
#ifndef PLAIT_IO_H
#define PLAIT_IO_H

#include <plait/training.h>

/* Limits, which later versions may raise. */

/** The most tensors in a file, and the most notes. */
#define PLAIT_FILE_MAX_TENSORS 100000
/** The longest header of an npy array. It nests no deeper than the tuple of its shape. */
#define PLAIT_NPY_MAX_HEADER_BYTES 65535
/** The longest JSON header of a safetensors file, its deepest nesting, and its most values. */
#define PLAIT_SAFETENSORS_MAX_HEADER_BYTES 100000000
#define PLAIT_SAFETENSORS_MAX_DEPTH 8
#define PLAIT_SAFETENSORS_MAX_VALUES 2500000
/** The most pixels in a PNG or JPEG file, and the most scans in a progressive JPEG file. */
#define PLAIT_IMAGE_MAX_PIXELS 268435456
#define PLAIT_JPEG_MAX_SCANS 256

/** A format. Loading goes by the file's contents, and never by its name. */
typedef enum plait_file_format {
    PLAIT_FILE_BY_NAME = 0, /**< For saving: by the path's extension. */
    PLAIT_FILE_NPY = 1,
    PLAIT_FILE_NPZ = 2,
    PLAIT_FILE_NPZ_DEFLATED = 3,
    PLAIT_FILE_SAFETENSORS = 4,
    PLAIT_FILE_PNG = 5,
    PLAIT_FILE_JPEG = 6
} plait_file_format;

/** A tensor of a file. In npy, PNG and JPEG there is one, and its name is "". */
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

/** The tensor of an npy file, on `device`. An array in Fortran order becomes a transposed view. */
PLAIT_API plait_tensor plait_load_npy(plait_device device, const char *path);

/** Evaluates `x`, waits, and writes it as an npy file, whatever the path's extension. Not for
 *  bf16. */
PLAIT_API plait_status plait_save_npy(const char *path, plait_tensor x);

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_load_image_options {
    size_t size;
    /** Converts to 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA), as plait_convert_color()
     *  does. By default the image has whichever of these the file has. */
    int32_t channels;
    /** The pixels stay as they are stored, whatever the file's EXIF orientation. */
    bool ignore_orientation;
} plait_load_image_options;

/** The image of a PNG or JPEG file, upright and of shape (height, width, channels), on `device`. It
 *  is u16 for a PNG file of 16 bits, and else u8. A palette or CMYK becomes RGB, a transparent
 *  colour becomes alpha, and fewer than 8 bits are scaled up to 255. Gamma and colour profiles are
 *  ignored. `options` may be NULL. */
PLAIT_API plait_tensor plait_load_image(plait_device device, const char *path,
                                        const plait_load_image_options *options);

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_save_image_options {
    size_t size;
    plait_file_format format; /**< By default, by the extension: .png, .jpg or .jpeg. */
    int32_t quality;          /**< For JPEG, from 1 to 100: 90 by default. */
} plait_save_image_options;

/** Evaluates `image`, of shape (height, width) or (height, width, channels), waits, and writes it.
 *  PNG takes u8 or u16 with 1 to 4 channels. JPEG takes u8 with 1 or 3, and sizes up to 65,500.
 *  `options` may be NULL. */
PLAIT_API plait_status plait_save_image(const char *path, plait_tensor image,
                                        const plait_save_image_options *options);

/** Loads every tensor of a file in any of the formats onto `device`. The archive owns its tensors
 *  and strings, whatever scopes are open, until plait_archive_release(). On failure it is empty.
 *  The tensors are in the order of the file, and do not depend on it afterwards. */
PLAIT_API plait_status plait_load(plait_device device, const char *path, plait_archive *archive);

/** Evaluates the archive's tensors, waits, and writes them. Names must differ. npy, PNG and JPEG
 *  take one tensor and ignore its name. Only safetensors takes metadata and bf16, and it lacks
 *  complex128. */
PLAIT_API plait_status plait_save(const char *path, const plait_archive *archive);

/** The archive's own handle to the tensor called `name`, or an error that names it. It searches
 *  from the start, so go through `tensors` to visit them all. */
PLAIT_API plait_tensor plait_archive_find(const plait_archive *archive, const char *name);

/** The archive's own string for the note called `key`, or NULL if it has none. */
PLAIT_API const char *plait_archive_note(const plait_archive *archive, const char *key);

/** Releases what plait_load() put in `archive`, and leaves it empty. */
PLAIT_API void plait_archive_release(plait_archive *archive);

/** The note that holds a checkpoint's format version. Every later release reads every version. */
#define PLAIT_CHECKPOINT_KEY "plait.checkpoint"

/** Waits, and writes plait_trainer_state() as a safetensors file, whatever the path's extension.
 *  `metadata` is for whatever else the run needs to go on, such as a loader's position. */
PLAIT_API plait_status plait_save_checkpoint(const char *path, plait_trainer trainer,
                                             const plait_metadata *metadata, size_t metadata_count);

/** plait_trainer_restore() from a checkpoint that plait_load() has read, onto any device. Any other
 *  file is PLAIT_ERROR_FILE, and a later version is PLAIT_ERROR_UNSUPPORTED. On failure nothing
 *  changes. Release the archive before the next step, which otherwise copies the state. */
PLAIT_API plait_status plait_restore_checkpoint(plait_trainer trainer,
                                                const plait_archive *archive);

#endif
