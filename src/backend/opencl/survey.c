/* Lists the devices of every platform, or says what is missing. */
#include "backend/opencl/device.h"
#include "backend/vendor.h"
#include "core/error.h"
#include "core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

OpenclAdapter opencl_adapters[MAX_BACKEND_DEVICES];

enum { MAX_PLATFORMS = 16 };

/* These leave zero, or no text, when the driver does not answer. */

static void query(ClDevice *device, uint32_t name, void *answer, size_t size) {
    if (opencl_api.clGetDeviceInfo(device, name, size, answer, NULL) != OPENCL_SUCCESS) {
        memset(answer, 0, size);
    }
}

#define DEFINE_QUERY(function, Type)                                                               \
    static Type function(ClDevice *device, uint32_t name) {                                        \
        Type answer = 0;                                                                           \
        query(device, name, &answer, sizeof answer);                                               \
        return answer;                                                                             \
    }

DEFINE_QUERY(query_u32, uint32_t)
DEFINE_QUERY(query_u64, uint64_t)
DEFINE_QUERY(query_size, size_t)

static bool has_extension(ClDevice *device, const char *name) {
    size_t size = 0;
    opencl_api.clGetDeviceInfo(device, OPENCL_DEVICE_EXTENSIONS, 0, NULL, &size);
    Bytes list = {0};
    char *text = bytes_extend(&list, size);
    if (text) query(device, OPENCL_DEVICE_EXTENSIONS, text, size);
    bool is_listed = false;
    while (text && *text && !is_listed) {
        size_t length = strcspn(text, " ");
        is_listed = length == strlen(name) && memcmp(text, name, length) == 0;
        text += length + (text[length] == ' ');
    }
    bytes_free(&list);
    return is_listed;
}

static OpenclAdapter examine(ClDevice *device) {
    ClPlatform *platform = NULL;
    query(device, OPENCL_DEVICE_PLATFORM, (void *)&platform, sizeof(ClPlatform *));
    bool is_nvidia = has_extension(device, "cl_nv_compiler_options");
    uint64_t largest = query_u64(device, OPENCL_DEVICE_MAX_MEM_ALLOC_SIZE);
    return (OpenclAdapter){
        .platform = platform,
        .handle = device,
        .max_allocation_bytes = (uint64_t)min_i64((int64_t)largest, PTRDIFF_MAX),
        .max_argument_bytes = query_size(device, OPENCL_DEVICE_MAX_PARAMETER_SIZE),
        .sub_buffer_alignment =
            (uint32_t)max_i64(query_u32(device, OPENCL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1),
        .float_abilities = query_u64(device, OPENCL_DEVICE_SINGLE_FP_CONFIG),
        .is_software = query_u64(device, OPENCL_DEVICE_TYPE) & OPENCL_DEVICE_TYPE_CPU,
        .shares_host_memory =
            opencl_api.clSVMAlloc && (query_u64(device, OPENCL_DEVICE_SVM_CAPABILITIES) &
                                      OPENCL_DEVICE_SVM_FINE_GRAIN_BUFFER),
        .is_nvidia = is_nvidia,
        /* Drivers for older chips may not know the synchronising shuffle. */
        .takes_ptx = is_nvidia && query_u32(device, OPENCL_DEVICE_ADDRESS_BITS) == 64 &&
                     query_u32(device, OPENCL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= 7,
    };
}

static uint64_t features_of(const OpenclAdapter *adapter) {
    ClDevice *device = adapter->handle;
    char profile[32] = "";
    query(device, OPENCL_DEVICE_PROFILE, profile, sizeof profile);
    uint64_t features = PLAIT_FEATURE_NARROW_STORAGE;
    /* The embedded profile may flush a subnormal f16 to zero, and need filter neither f16 nor f32.
     */
    if (strcmp(profile, "FULL_PROFILE") == 0) {
        features |= PLAIT_FEATURE_I64 | PLAIT_FEATURE_F16_CONVERSION;
        if (query_u32(device, OPENCL_DEVICE_IMAGE_SUPPORT))
            features |= PLAIT_FEATURE_TEXTURES | PLAIT_FEATURE_F32_TEXTURES;
    }
    if (has_extension(device, "cles_khr_int64")) features |= PLAIT_FEATURE_I64;
    if (features & PLAIT_FEATURE_I64) {
        if (has_extension(device, "cl_khr_fp64")) features |= PLAIT_FEATURE_F64;
        if (has_extension(device, "cl_khr_int64_base_atomics")) {
            features |= PLAIT_FEATURE_I64_ATOMICS;
        }
    }
    if (adapter->float_abilities & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
        features |= PLAIT_FEATURE_EXACT_DIVISION;
    }
    if (adapter->takes_ptx) features |= PLAIT_FEATURE_SUBGROUPS | PLAIT_FEATURE_F32_ATOMICS;
    return features;
}

/* The GPUs of phones reach their stated limit only in kernels that need few registers. */
static uint32_t largest_group(ClDevice *device, plait_device_kind kind) {
    size_t axis_limits[OPENCL_MAX_AXES] = {0};
    query(device, OPENCL_DEVICE_MAX_WORK_ITEM_SIZES, axis_limits, sizeof axis_limits);
    size_t stated = query_size(device, OPENCL_DEVICE_MAX_WORK_GROUP_SIZE);
    return (uint32_t)min_i64(min_i64((int64_t)stated, (int64_t)axis_limits[0]),
                             kind == PLAIT_DEVICE_INTEGRATED_GPU ? 256 : 1024);
}

/* The least of the limits with these consecutive names. */
static uint32_t least_of(ClDevice *device, uint32_t first, uint32_t last) {
    int64_t least = INT32_MAX;
    for (uint32_t name = first; name <= last; name++)
        least = min_i64(least, (int64_t)query_size(device, name));
    return (uint32_t)least;
}

static Target target_of(const OpenclAdapter *adapter, plait_device_kind kind) {
    enum { MAX_SHARED_BYTES = 64 << 10, NVIDIA_SHARED_BYTES = 64 };
    uint32_t group_size = largest_group(adapter->handle, kind);
    int64_t shared_bytes = (int64_t)query_u64(adapter->handle, OPENCL_DEVICE_LOCAL_MEM_SIZE);
    /* NVIDIA's compiler takes a few bytes for itself. */
    if (adapter->is_nvidia) shared_bytes = max_i64(0, shared_bytes - NVIDIA_SHARED_BYTES);
    return (Target){
        .features = features_of(adapter),
        .max_buffer_bytes = adapter->max_allocation_bytes / SPAN_ALIGNMENT * SPAN_ALIGNMENT,
        .max_group_size = group_size,
        .max_shared_bytes = (uint32_t)min_i64(shared_bytes, MAX_SHARED_BYTES),
        /* Many drivers count the threads along an axis in 32 bits. */
        .max_groups = {INT32_MAX / (group_size ? group_size : 1), 65535, 65535},
        .max_bindings = MAX_BINDINGS,
        .subgroup_size = adapter->takes_ptx ? 32 : 1,
        .max_flat_texture_side = least_of(adapter->handle, OPENCL_DEVICE_IMAGE2D_MAX_WIDTH,
                                          OPENCL_DEVICE_IMAGE2D_MAX_HEIGHT),
        .max_solid_texture_side = least_of(adapter->handle, OPENCL_DEVICE_IMAGE3D_MAX_WIDTH,
                                           OPENCL_DEVICE_IMAGE3D_MAX_DEPTH),
        /* OpenCL 1.2 promises no others, and PoCL takes some that it then reads wrongly. */
        .needs_four_channels = kind != PLAIT_DEVICE_DISCRETE_GPU,
        .has_ample_shared = adapter->takes_ptx,
        .has_forward_progress = adapter->takes_ptx,
    };
}

static void name_vendor(ClDevice *device, DeviceFacts *facts) {
    char stated[256] = "";
    query(device, OPENCL_DEVICE_VENDOR, stated, sizeof stated);
    const char *known = vendor_name(query_u32(device, OPENCL_DEVICE_VENDOR_ID));
    snprintf(facts->vendor, sizeof facts->vendor, "%.63s", *known ? known : stated);
}

static void describe(const OpenclAdapter *adapter, DeviceFacts *facts) {
    ClDevice *device = adapter->handle;
    query(device, OPENCL_DEVICE_NAME, facts->name, sizeof facts->name);
    name_vendor(device, facts);
    bool shares_memory = query_u32(device, OPENCL_DEVICE_HOST_UNIFIED_MEMORY);
    facts->kind = shares_memory ? PLAIT_DEVICE_INTEGRATED_GPU : PLAIT_DEVICE_DISCRETE_GPU;
    if (adapter->is_software) facts->kind = PLAIT_DEVICE_SOFTWARE_GPU;
    facts->memory_bytes = query_u64(device, OPENCL_DEVICE_GLOBAL_MEM_SIZE);
    facts->target = target_of(adapter, facts->kind);

    char driver[256] = "";
    char platform[256] = "";
    query(device, OPENCL_DRIVER_VERSION, driver, sizeof driver);
    opencl_api.clGetPlatformInfo(adapter->platform, OPENCL_PLATFORM_VERSION, sizeof platform - 1,
                                 platform, NULL);
    snprintf(facts->identity, sizeof facts->identity, "opencl %.120s driver %.100s on %.140s",
             facts->name, driver, platform);
}

/* Why the device cannot be used, or NULL. */
static const char *shortcoming(const OpenclAdapter *adapter, const Target *target) {
    const uint64_t needed_abilities = OPENCL_FP_INF_NAN | OPENCL_FP_ROUND_TO_NEAREST;
    ClDevice *device = adapter->handle;
    char language[256] = "";
    query(device, OPENCL_DEVICE_OPENCL_C_VERSION, language, sizeof language);
    uint64_t type = query_u64(device, OPENCL_DEVICE_TYPE);
    if (!(type & (OPENCL_DEVICE_TYPE_CPU | OPENCL_DEVICE_TYPE_GPU))) return "is no CPU or GPU";
    if (!query_u32(device, OPENCL_DEVICE_AVAILABLE)) return "is not available";
    if (!query_u32(device, OPENCL_DEVICE_COMPILER_AVAILABLE)) return "has no compiler";
    if (strcmp(language, "OpenCL C 1.2") < 0) return "lacks OpenCL C 1.2";
    if (!query_u32(device, OPENCL_DEVICE_ENDIAN_LITTLE)) return "is big-endian";
    if ((adapter->float_abilities & needed_abilities) != needed_abilities) {
        return "lacks infinity, NaN or rounding to nearest";
    }
    if (target->max_group_size < PORTABLE_FLOOR.max_group_size) return "has too small groups";
    if (target->max_shared_bytes < PORTABLE_FLOOR.max_shared_bytes) {
        return "has too little local memory";
    }
    if (target->max_buffer_bytes < PORTABLE_FLOOR.max_buffer_bytes) return "has too small buffers";
    return NULL;
}

const char *opencl_examine(ClDevice *device, OpenclAdapter *adapter, DeviceFacts *facts) {
    *adapter = examine(device);
    describe(adapter, facts);
    return shortcoming(adapter, &facts->target);
}

/* Adds the usable devices, and says why the last of the others is left out. */
static void list_devices(ClPlatform *platform, Census *census) {
    ClDevice *devices[MAX_BACKEND_DEVICES];
    uint32_t count = 0;
    ClResult result = opencl_api.clGetDeviceIDs(platform, OPENCL_DEVICE_TYPE_ALL,
                                                MAX_BACKEND_DEVICES, devices, &count);
    if (result != OPENCL_SUCCESS) return;
    for (size_t i = 0; i < count && i < COUNT_OF(devices); i++) {
        OpenclAdapter adapter;
        DeviceFacts facts = {0};
        const char *lack = opencl_examine(devices[i], &adapter, &facts);
        if (lack) {
            snprintf(census->reason, sizeof census->reason, "the OpenCL device \"%.128s\" %s",
                     facts.name, lack);
            snprintf(census->remedy, sizeof census->remedy,
                     "update its driver, or use another back end");
        } else if (census->count < MAX_BACKEND_DEVICES) {
            opencl_adapters[census->count] = adapter;
            census->devices[census->count++] = facts;
        }
    }
}

/* Some loaders split OCL_ICD_FILENAMES in place, which would hide all drivers but the first from
 * the process's children. So the separators are put back. */
static uint32_t list_platforms(ClPlatform **platforms) {
    char *files = getenv("OCL_ICD_FILENAMES");
    size_t length = files ? strlen(files) : 0;
    uint32_t count = 0;
    if (opencl_api.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != OPENCL_SUCCESS) count = 0;
    for (size_t i = 0; i < length; i++) {
        if (!files[i]) files[i] = ':';
    }
    return count;
}

void opencl_survey(Census *census) {
    if (!opencl_api_load(census->reason, sizeof census->reason)) {
        snprintf(census->remedy, sizeof census->remedy,
                 "install the OpenCL loader (ocl-icd-libopencl1) and your GPU's OpenCL driver");
        return;
    }
    ClPlatform *platforms[MAX_PLATFORMS];
    uint32_t count = list_platforms(platforms);
    for (size_t i = 0; i < count && i < MAX_PLATFORMS; i++) list_devices(platforms[i], census);
    if (census->count) {
        census->reason[0] = census->remedy[0] = '\0';
    } else if (!census->reason[0]) {
        snprintf(census->reason, sizeof census->reason, "%s",
                 count ? "no OpenCL driver found a device" : "no OpenCL driver is installed");
        snprintf(census->remedy, sizeof census->remedy,
                 "install your GPU's OpenCL driver (on Linux it adds a file to "
                 "/etc/OpenCL/vendors) and check that clinfo lists the GPU; pocl-opencl-icd runs "
                 "OpenCL on the CPU");
    }
}
