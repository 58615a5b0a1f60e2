/* Finding, opening and measuring devices. Set the `size` of each struct to its sizeof, whether the
 * library reads it or fills it. */
#ifndef PLAIT_DEVICE_H
#define PLAIT_DEVICE_H

#include <plait/base.h>

/** What sort of hardware a device is. Later versions may add kinds. */
typedef enum plait_device_kind {
    PLAIT_DEVICE_CPU = 0,
    PLAIT_DEVICE_DISCRETE_GPU = 1,
    PLAIT_DEVICE_INTEGRATED_GPU = 2,
    PLAIT_DEVICE_SOFTWARE_GPU = 3, /**< A GPU driver that runs on the CPU, such as lavapipe. */
    PLAIT_DEVICE_GROUP = 4         /**< Several devices as one: see <plait/split.h>. */
} plait_device_kind;

/** What a device does natively. Using f64 or textures without them is an error; the rest are
 *  emulated. */
typedef enum plait_feature {
    PLAIT_FEATURE_F64 = 1 << 0,              /**< f64 and complex128. */
    PLAIT_FEATURE_I64 = 1 << 1,              /**< 64-bit integers. */
    PLAIT_FEATURE_NARROW_STORAGE = 1 << 2,   /**< 8-bit and 16-bit stores. */
    PLAIT_FEATURE_F16_CONVERSION = 1 << 3,   /**< f32 to f16, rounded to nearest even. */
    PLAIT_FEATURE_SUBGROUPS = 1 << 4,        /**< Shuffles within subgroups of a known size. */
    PLAIT_FEATURE_F32_ATOMICS = 1 << 5,      /**< Atomic addition of f32. */
    PLAIT_FEATURE_I64_ATOMICS = 1 << 6,      /**< 64-bit atomics, with which f64 is added. */
    PLAIT_FEATURE_EXACT_DIVISION = 1 << 7,   /**< Correctly rounded division and square root. */
    PLAIT_FEATURE_BUFFER_ADDRESSES = 1 << 8, /**< Kernels reach memory through pointers. */
    PLAIT_FEATURE_TEXTURES = 1 << 9,         /**< Texture hardware, for images of u8 and f16. */
    PLAIT_FEATURE_F32_TEXTURES = 1 << 10     /**< It filters f32 too. */
} plait_feature;

/** What plait_device_at() and plait_device_describe() tell. */
typedef struct plait_device_info {
    size_t size;
    char selector[32]; /**< What plait_device_open() takes, such as "vulkan:1". */
    char name[256];    /**< As its driver gives it. */
    plait_device_kind kind;
    uint64_t features;         /**< plait_feature bits. */
    uint64_t memory_bytes;     /**< The device's total memory. */
    uint64_t max_tensor_bytes; /**< The largest evaluated tensor. */
    char vendor[64];           /**< Such as "NVIDIA", or "" if unknown. */
} plait_device_info;

/** What plait_backend_at() tells. */
typedef struct plait_backend_info {
    size_t size;
    char name[32];       /**< "cpu", "cuda", ... */
    size_t device_count; /**< 0 when the back end is absent. */
    char reason[256];    /**< Why it is absent, or "". */
    char remedy[256];    /**< What would make it work, or "". */
} plait_backend_info;

/** How a device is to work. Zero is the default of every field. */
typedef struct plait_device_options {
    size_t size;
    bool no_vendor_libraries; /**< Use Plait's own kernels, never BLAS or a vendor's. */
    bool no_fusion;           /**< For tests: run each operation as its own kernel. */
    bool portable_floor;      /**< For tests: use only the limits and features that every GPU has,
                                   and fill each buffer with NaN before a kernel writes it. */
    bool deterministic; /**< Scatter-adds of floats repeat bit for bit, at the cost of a sort. */
    bool allow_tf32;    /**< cuBLASLt and cuDNN may round f32 factors to 11 significant bits, to
                             multiply them on tensor cores. Sums stay f32. */
} plait_device_options;

/** What a device must be. A field left zero accepts any. */
typedef struct plait_device_filter {
    size_t size;
    const char *backend; /**< Such as "vulkan". */
    const char *name;    /**< Part of the device's name or vendor, in any case. */
    uint32_t kinds;      /**< The bit 1 << kind for each plait_device_kind to accept. */
    uint64_t features;   /**< plait_feature bits that it must have. */
    uint64_t min_memory_bytes;
} plait_device_filter;

/** Counts since the device was opened. A group's are the sums of its members'. */
typedef struct plait_device_stats {
    size_t size;
    uint64_t bytes_in_use;      /**< Held by tensors and programs. */
    uint64_t peak_bytes_in_use; /**< Since opening, or since the last plait_device_trim(). */
    uint64_t bytes_reserved;    /**< Taken from the driver: in use, or pooled for reuse. */
    uint64_t allocations;       /**< Times that memory was taken from the driver. */
    uint64_t kernel_launches;   /**< Kernels run, those inside replays included. */
    uint64_t kernels_built;     /**< Kernels made ready: see plait_device_kernel(). */
    uint64_t kernels_from_disk; /**< Those of them that the disk cache supplied. */
    uint64_t replays;           /**< Runs of a compiled program's recorded command list. */
    uint64_t texture_fills;     /**< Times that an image was copied into a texture. */
    uint64_t bytes_received;    /**< Copied in from other devices. */
} plait_device_stats;

/** One kernel of a device. The device owns the pointers, which last as long as it does. */
typedef struct plait_kernel_info {
    size_t size;
    const char *name;   /**< Its template and main operations, such as "reduce_tanh_mul_add". */
    const char *source; /**< In the kernel language. For native code, a listing of its terms. */
    const void *code;   /**< What the driver was given: CUDA C, or SPIR-V words. May be NULL. */
    size_t code_bytes;
    uint64_t launches;
    uint64_t timed_launches; /**< Launches while profiling was on. */
    double timed_seconds;    /**< Their total time, by the device's own clock. */
} plait_kernel_info;

/** The number of back ends built into the library, present on this machine or not. */
PLAIT_API size_t plait_backend_count(void);

/** Describes back end `index`, loading its driver if need be. Fails if `index` is too large. */
PLAIT_API plait_status plait_backend_at(size_t index, plait_backend_info *info);

/** The number of devices on this machine, at least 1. Loads every back end's driver. */
PLAIT_API size_t plait_device_count(void);

/** Describes device `index` without opening it. Fails if `index` is too large. */
PLAIT_API plait_status plait_device_at(size_t index, plait_device_info *info);

/** Opens "cpu", "cuda:0", "vulkan:1" and so on. A back end's name alone is its best device. "auto"
 *  or NULL is the selector in the environment variable PLAIT_DEVICE if that is set, else the best
 *  GPU, else the CPU; it never picks a software GPU driver. Selectors joined by "+" open a group,
 *  of at most PLAIT_MAX_MEMBERS. Blanks around a name are ignored, and more than 1,024 characters
 *  are PLAIT_ERROR_UNSUPPORTED. Opening a device again gives another handle to the same device. The
 *  caller owns the handle. Fails with PLAIT_ERROR_NO_DEVICE. */
PLAIT_API plait_device plait_device_open(const char *selector);

/** plait_device_open() with options, or NULL for the defaults. Handles opened with different
 *  options are different devices. */
PLAIT_API plait_device plait_device_open_with(const char *selector,
                                              const plait_device_options *options);

/** plait_device_open_with() for the best device that passes `filter`: a discrete GPU, else an
 *  integrated one, else the CPU, else a software GPU driver. PLAIT_DEVICE has no effect on it.
 *  Fails with PLAIT_ERROR_NO_DEVICE, saying why each device was passed over. */
PLAIT_API plait_device plait_device_find(const plait_device_filter *filter,
                                         const plait_device_options *options);

/** Releases the handle. The device lives on while tensors or programs use it. Closing "none" or an
 *  error is PLAIT_OK; closing twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_device_close(plait_device device);

/** PLAIT_OK for a usable device, else the error that the handle carries. */
PLAIT_API plait_status plait_device_status(plait_device device);

/** Whether two handles are to one device. False if either is not usable. */
PLAIT_API bool plait_device_equal(plait_device a, plait_device b);

/** Describes an open device, as its options limit it. */
PLAIT_API plait_status plait_device_describe(plait_device device, plait_device_info *info);

/** Waits for all work that has been started on the device. Fails if the device was lost. */
PLAIT_API plait_status plait_device_sync(plait_device device);

/** Fills `stats`. Does not wait. */
PLAIT_API plait_status plait_device_measure(plait_device device, plait_device_stats *stats);

/** Caps `bytes_reserved`; 0 lifts the cap. Work that would pass it fails with PLAIT_ERROR_MEMORY.
 *  Memory already in use stays. */
PLAIT_API plait_status plait_device_limit_memory(plait_device device, uint64_t bytes);

/** Waits for the device, then returns pooled memory to the driver. It also gives back the workspace
 *  of NVIDIA's libraries, which neither the counts nor the cap include. */
PLAIT_API plait_status plait_device_trim(plait_device device);

/** Starts or stops timing each kernel. Starting clears earlier times. While it is on, compiled
 *  programs launch their kernels one by one. */
PLAIT_API plait_status plait_device_profile(plait_device device, bool enabled);

/** Waits for the devices, and writes the launches that each has timed since profiling last started
 *  there, up to 2^20, as a Chrome trace that Perfetto opens. Durations are by each device's clock;
 *  the tracks are aligned only as closely as the time that a launch takes to start. Makes missing
 *  folders, and replaces the file whole or not at all. Fails with PLAIT_ERROR_FILE. */
PLAIT_API plait_status plait_save_profile(const char *path, const plait_device *devices,
                                          size_t count);

/** Describes kernel `index`, counting from 0 in the order built, and waits for its timers. Fails
 *  unless `index` is below the device's `kernels_built`. A device keeps at most 4,096 kernels, and
 *  128 MiB of them, beyond those that a program uses, that were timed, or that this has described.
 *  One that it has let go is named "dropped", and is otherwise blank. */
PLAIT_API plait_status plait_device_kernel(plait_device device, size_t index,
                                           plait_kernel_info *info);

/** The static name of one feature bit, such as "f64", or NULL if there is no such feature. */
PLAIT_API const char *plait_feature_name(uint64_t feature);

#endif
