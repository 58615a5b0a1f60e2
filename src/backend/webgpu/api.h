/* The part of webgpu.h and wgpu.h that Plait uses, as wgpu-native 27 lays it out, declared here so
 * that building needs neither. Members that are always left zero are named `unused`. */
#ifndef PLAIT_BACKEND_WEBGPU_API_H
#define PLAIT_BACKEND_WEBGPU_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct WgpuInstance WgpuInstance;
typedef struct WgpuAdapter WgpuAdapter;
typedef struct WgpuDevice WgpuDevice;
typedef struct WgpuQueue WgpuQueue;
typedef struct WgpuBuffer WgpuBuffer;
typedef struct WgpuShader WgpuShader;
typedef struct WgpuGroupLayout WgpuGroupLayout;
typedef struct WgpuPipelineLayout WgpuPipelineLayout;
typedef struct WgpuPipeline WgpuPipeline;
typedef struct WgpuGroup WgpuGroup;
typedef struct WgpuEncoder WgpuEncoder;
typedef struct WgpuPass WgpuPass;
typedef struct WgpuCommands WgpuCommands;
typedef struct WgpuQuerySet WgpuQuerySet;
typedef struct WgpuTexture WgpuTexture;
typedef struct WgpuTextureView WgpuTextureView;
typedef struct WgpuSampler WgpuSampler;

enum {
    WGPU_MAJOR_VERSION = 27,

    WGPU_SUCCESS = 1,
    WGPU_FILTER_VALIDATION = 1,
    WGPU_FILTER_OUT_OF_MEMORY = 2,
    WGPU_ERROR_NONE = 1,
    WGPU_ERROR_OUT_OF_MEMORY = 3,
    WGPU_CALLBACK_SPONTANEOUS = 3,

    WGPU_CHAIN_WGSL = 2,
    WGPU_CHAIN_INSTANCE_EXTRAS = 0x30006,
    WGPU_INSTANCE_VULKAN_METAL_DX12 = 1 | 4 | 8,
    WGPU_INSTANCE_DISCARD_LABELS = 4,

    WGPU_ADAPTER_DISCRETE = 1,
    WGPU_ADAPTER_CPU = 3,
    WGPU_API_VULKAN = 6,

    WGPU_FEATURE_TIMESTAMPS = 3,
    WGPU_FEATURE_F32_FILTERING = 0xD,
    WGPU_FEATURE_F64 = 0x3001D,
    WGPU_FEATURE_SUBGROUPS = 0x30021,
    WGPU_FEATURE_I64 = 0x30026,

    WGPU_USAGE_MAP_READ = 1,
    WGPU_USAGE_COPY_SOURCE = 4,
    WGPU_USAGE_COPY_DESTINATION = 8,
    WGPU_USAGE_UNIFORM = 0x40,
    WGPU_USAGE_STORAGE = 0x80,
    WGPU_USAGE_QUERY_RESOLVE = 0x200,
    WGPU_MAP_READ = 1,

    WGPU_BINDING_UNIFORM = 2,
    WGPU_BINDING_STORAGE = 3,
    WGPU_BINDING_READ_ONLY_STORAGE = 4,
    WGPU_STAGE_COMPUTE = 4,
    WGPU_QUERY_TIMESTAMP = 2,

    WGPU_TEXTURE_COPY_DESTINATION = 2,
    WGPU_TEXTURE_SAMPLED = 4,
    WGPU_FORMAT_R8 = 0x01, /* Normalised. The wider ones are floats. */
    WGPU_FORMAT_RG8 = 0x08,
    WGPU_FORMAT_RGBA8 = 0x12,
    WGPU_FORMAT_R16 = 0x07,
    WGPU_FORMAT_RG16 = 0x11,
    WGPU_FORMAT_RGBA16 = 0x22,
    WGPU_FORMAT_R32 = 0x0C,
    WGPU_FORMAT_RG32 = 0x1D,
    WGPU_FORMAT_RGBA32 = 0x23,
    WGPU_ASPECT_ALL = 1,
    WGPU_VIEW_2D = 2,
    WGPU_VIEW_3D = 6,
    WGPU_ADDRESS_CLAMP = 1,
    WGPU_ADDRESS_REPEAT = 2,
    WGPU_TEXELS_NEAREST = 1,
    WGPU_TEXELS_LINEAR = 2,
    WGPU_BINDING_FILTERING_SAMPLER = 2,
    WGPU_BINDING_FLOAT_TEXTURE = 2,
};

#define WGPU_NO_QUERY UINT32_MAX

/* Not terminated. */
typedef struct {
    const char *data;
    size_t length;
} WgpuText;

typedef struct {
    const void *next;
    uint32_t type;
} WgpuChain;

/* How most descriptors begin. */
typedef struct {
    const WgpuChain *next;
    WgpuText label;
} WgpuHead;

/* A callback gets `context` and then `unused` as its last two arguments. */
#define WGPU_CALLBACK(...)                                                                         \
    struct {                                                                                       \
        const WgpuChain *next;                                                                     \
        uint32_t mode;                                                                             \
        void (*function)(__VA_ARGS__, WgpuText message, void *, void *);                           \
        void *context, *unused;                                                                    \
    }

typedef WGPU_CALLBACK(uint32_t status, WgpuDevice *device) WgpuDeviceCallback;
typedef WGPU_CALLBACK(WgpuDevice *const *device, uint32_t reason) WgpuLossCallback;
typedef WGPU_CALLBACK(uint32_t status, uint32_t type) WgpuScopeCallback;
typedef WGPU_CALLBACK(uint32_t status) WgpuMapCallback;

typedef struct {
    const WgpuChain *next;
    void (*function)(WgpuDevice *const *device, uint32_t type, WgpuText message, void *, void *);
    void *context, *unused;
} WgpuErrorCallback;

typedef struct {
    WgpuChain chain;
    uint64_t apis, flags;
    uint32_t unused_choices[3];
    WgpuText unused_path;
    uint32_t unused_dx12_choices[2];
    const void *unused_budgets[2];
} WgpuInstanceExtras;

typedef struct {
    const WgpuChain *next;
    const void *unused_next;
    uint32_t unused_flag;
    size_t unused_count;
} WgpuInstanceDescriptor;

typedef struct {
    WgpuChain *next;
    WgpuText vendor, architecture, device, description;
    uint32_t api, type, vendor_id, device_id;
} WgpuAdapterInfo;

/* The `other` members are only handed back. */
typedef struct {
    WgpuChain *next;
    uint32_t texture_sides[3]; /* With 1, 2 and 3 axes. */
    uint32_t other_counts[8];
    uint32_t storage_buffers;
    uint32_t other_stage_counts[2];
    uint64_t uniform_binding_bytes, storage_binding_bytes;
    uint32_t uniform_alignment, storage_alignment, other_vertex_buffers;
    uint64_t buffer_bytes;
    uint32_t other_render_limits[5];
    uint32_t shared_bytes, group_threads, group_size[3], groups_per_axis;
} WgpuLimits;

typedef struct {
    WgpuHead head;
    size_t feature_count;
    const uint32_t *features;
    const WgpuLimits *limits;
    WgpuHead queue;
    WgpuLossCallback on_loss;
    WgpuErrorCallback on_error;
} WgpuDeviceDescriptor;

typedef struct {
    WgpuHead head;
    uint64_t usage, size;
    uint32_t is_mapped;
} WgpuBufferDescriptor;

typedef struct {
    WgpuHead head;
    uint64_t usage;
    uint32_t rank, sizes[3], format, levels, samples;
    size_t unused_count;
    const void *unused_formats;
} WgpuTextureDescriptor;

typedef struct {
    WgpuHead head;
    uint32_t address_modes[3];
    uint32_t filters[3]; /* To magnify, to shrink, and between levels. */
    float unused_levels[2];
    uint32_t unused_comparison;
    uint16_t anisotropy;
} WgpuSamplerDescriptor;

typedef struct {
    uint64_t offset;
    uint32_t row_bytes, rows;
    WgpuBuffer *buffer;
} WgpuTexelRows;

typedef struct {
    WgpuTexture *texture;
    uint32_t unused_level, unused_origin[3], aspect;
} WgpuTexelPlace;

typedef struct {
    WgpuChain chain;
    WgpuText code;
} WgpuWgslSource;

typedef struct {
    const WgpuChain *next;
    uint32_t binding;
    uint64_t stages;
    struct {
        const WgpuChain *next;
        uint32_t type, has_dynamic_offset;
        uint64_t least_bytes;
    } buffer;
    struct {
        const WgpuChain *next;
        uint32_t type;
    } sampler;
    struct {
        const WgpuChain *next;
        uint32_t type, view, unused_flag;
    } texture, unused_storage_texture;
} WgpuGroupLayoutEntry;

typedef struct {
    WgpuHead head;
    size_t count;
    const WgpuGroupLayoutEntry *entries;
} WgpuGroupLayoutDescriptor;

typedef struct {
    WgpuHead head;
    size_t count;
    WgpuGroupLayout *const *groups;
} WgpuPipelineLayoutDescriptor;

typedef struct {
    WgpuHead head;
    WgpuPipelineLayout *layout;
    const WgpuChain *unused_next;
    WgpuShader *shader;
    WgpuText entry_point;
    size_t unused_count;
    const void *unused_constants;
} WgpuPipelineDescriptor;

typedef struct {
    const WgpuChain *next;
    uint32_t binding;
    WgpuBuffer *buffer;
    uint64_t offset, size;
    WgpuSampler *sampler;
    WgpuTextureView *texture;
} WgpuGroupEntry;

typedef struct {
    WgpuHead head;
    WgpuGroupLayout *layout;
    size_t count;
    const WgpuGroupEntry *entries;
} WgpuGroupDescriptor;

typedef struct {
    WgpuHead head;
    uint32_t type, count;
} WgpuQuerySetDescriptor;

typedef struct {
    WgpuQuerySet *queries;
    uint32_t at_start, at_end;
} WgpuPassTimestamps;

typedef struct {
    WgpuHead head;
    const WgpuPassTimestamps *timestamps;
} WgpuPassDescriptor;

typedef struct {
    uint64_t id;
} WgpuFuture;

/* Each is the result, the name after "wgpu", and the parameters. wgpu.h gives DevicePoll a 32-bit
 * result, but the library sets only its lowest byte. */
// clang-format off
#define WGPU_FUNCTIONS(X)                                                                          \
    X(WgpuInstance *, CreateInstance, const WgpuInstanceDescriptor *)                              \
    X(size_t, InstanceEnumerateAdapters, WgpuInstance *, const void *, WgpuAdapter **)             \
    X(uint32_t, AdapterGetInfo, WgpuAdapter *, WgpuAdapterInfo *)                                  \
    X(void, AdapterInfoFreeMembers, WgpuAdapterInfo)                                               \
    X(uint32_t, AdapterGetLimits, WgpuAdapter *, WgpuLimits *)                                     \
    X(uint32_t, AdapterHasFeature, WgpuAdapter *, uint32_t)                                        \
    X(WgpuFuture, AdapterRequestDevice, WgpuAdapter *, const WgpuDeviceDescriptor *,               \
      WgpuDeviceCallback)                                                                          \
    X(void, AdapterRelease, WgpuAdapter *)                                                         \
    X(uint32_t, DeviceGetLimits, WgpuDevice *, WgpuLimits *)                                       \
    X(uint32_t, DeviceHasFeature, WgpuDevice *, uint32_t)                                          \
    X(void, DevicePushErrorScope, WgpuDevice *, uint32_t)                                          \
    X(WgpuFuture, DevicePopErrorScope, WgpuDevice *, WgpuScopeCallback)                            \
    X(WgpuQueue *, DeviceGetQueue, WgpuDevice *)                                                   \
    X(bool, DevicePoll, WgpuDevice *, uint32_t, const uint64_t *)                                  \
    X(void, DeviceRelease, WgpuDevice *)                                                           \
    X(void, QueueWriteBuffer, WgpuQueue *, WgpuBuffer *, uint64_t, const void *, size_t)           \
    X(uint64_t, QueueSubmitForIndex, WgpuQueue *, size_t, WgpuCommands *const *)                   \
    X(float, QueueGetTimestampPeriod, WgpuQueue *)                                                 \
    X(void, QueueRelease, WgpuQueue *)                                                             \
    X(WgpuBuffer *, DeviceCreateBuffer, WgpuDevice *, const WgpuBufferDescriptor *)                \
    X(WgpuFuture, BufferMapAsync, WgpuBuffer *, uint64_t, size_t, size_t, WgpuMapCallback)         \
    X(const void *, BufferGetConstMappedRange, WgpuBuffer *, size_t, size_t)                       \
    X(uint64_t, BufferGetSize, WgpuBuffer *)                                                       \
    X(uint64_t, BufferGetUsage, WgpuBuffer *)                                                      \
    X(void, BufferAddRef, WgpuBuffer *)                                                            \
    X(void, BufferUnmap, WgpuBuffer *)                                                             \
    X(void, BufferRelease, WgpuBuffer *)                                                           \
    X(WgpuTexture *, DeviceCreateTexture, WgpuDevice *, const WgpuTextureDescriptor *)             \
    X(WgpuTextureView *, TextureCreateView, WgpuTexture *, const void *)                           \
    X(void, TextureViewRelease, WgpuTextureView *)                                                 \
    X(void, TextureRelease, WgpuTexture *)                                                         \
    X(WgpuSampler *, DeviceCreateSampler, WgpuDevice *, const WgpuSamplerDescriptor *)             \
    X(void, SamplerRelease, WgpuSampler *)                                                         \
    X(WgpuShader *, DeviceCreateShaderModule, WgpuDevice *, const WgpuHead *)                      \
    X(void, ShaderModuleRelease, WgpuShader *)                                                     \
    X(WgpuGroupLayout *, DeviceCreateBindGroupLayout, WgpuDevice *,                                \
      const WgpuGroupLayoutDescriptor *)                                                           \
    X(void, BindGroupLayoutRelease, WgpuGroupLayout *)                                             \
    X(WgpuPipelineLayout *, DeviceCreatePipelineLayout, WgpuDevice *,                              \
      const WgpuPipelineLayoutDescriptor *)                                                        \
    X(void, PipelineLayoutRelease, WgpuPipelineLayout *)                                           \
    X(WgpuPipeline *, DeviceCreateComputePipeline, WgpuDevice *, const WgpuPipelineDescriptor *)   \
    X(void, ComputePipelineRelease, WgpuPipeline *)                                                \
    X(WgpuGroup *, DeviceCreateBindGroup, WgpuDevice *, const WgpuGroupDescriptor *)               \
    X(void, BindGroupRelease, WgpuGroup *)                                                         \
    X(WgpuQuerySet *, DeviceCreateQuerySet, WgpuDevice *, const WgpuQuerySetDescriptor *)          \
    X(void, QuerySetRelease, WgpuQuerySet *)                                                       \
    X(WgpuEncoder *, DeviceCreateCommandEncoder, WgpuDevice *, const WgpuHead *)                   \
    X(void, CommandEncoderCopyBufferToBuffer, WgpuEncoder *, WgpuBuffer *, uint64_t, WgpuBuffer *, \
      uint64_t, uint64_t)                                                                          \
    X(void, CommandEncoderCopyBufferToTexture, WgpuEncoder *, const WgpuTexelRows *,               \
      const WgpuTexelPlace *, const uint32_t *)                                                    \
    X(void, CommandEncoderResolveQuerySet, WgpuEncoder *, WgpuQuerySet *, uint32_t, uint32_t,      \
      WgpuBuffer *, uint64_t)                                                                      \
    X(WgpuPass *, CommandEncoderBeginComputePass, WgpuEncoder *, const WgpuPassDescriptor *)       \
    X(WgpuCommands *, CommandEncoderFinish, WgpuEncoder *, const WgpuHead *)                       \
    X(void, CommandEncoderRelease, WgpuEncoder *)                                                  \
    X(void, CommandBufferRelease, WgpuCommands *)                                                  \
    X(void, ComputePassEncoderSetPipeline, WgpuPass *, WgpuPipeline *)                             \
    X(void, ComputePassEncoderSetBindGroup, WgpuPass *, uint32_t, WgpuGroup *, size_t,             \
      const uint32_t *)                                                                            \
    X(void, ComputePassEncoderDispatchWorkgroups, WgpuPass *, uint32_t, uint32_t, uint32_t)        \
    X(void, ComputePassEncoderEnd, WgpuPass *)                                                     \
    X(void, ComputePassEncoderRelease, WgpuPass *)
// clang-format on

typedef struct {
    bool is_loaded;
    uint32_t version; /* A byte for each of its four numbers, the major one highest. */
#define WGPU_MEMBER(Result, name, ...) Result (*name)(__VA_ARGS__);
    WGPU_FUNCTIONS(WGPU_MEMBER)
#undef WGPU_MEMBER
} WgpuApi;

extern WgpuApi wgpu;

/* The arguments for "%.*s". */
#define WGPU_TEXT_ARGUMENTS(text) (int)(text).length, (text).data ? (text).data : ""

#endif
