/* An open Vulkan device, and the parts of the back end that work on it.
 *
 * A function that makes an object leaves what it got to in place when it fails, and the function
 * that ends the object takes any such state. */
#ifndef PLAIT_BACKEND_VULKAN_DRIVER_H
#define PLAIT_BACKEND_VULKAN_DRIVER_H

#include "backend/vulkan/adapter.h"

enum {
    BATCH_COUNT = 16, /* Bounds the submissions in flight. */
    BATCH_COMMANDS = 128,
    BATCH_ARGUMENT_BYTES = 64 << 10,
    BATCH_STAGING_BYTES = 1 << 20,
    RIDER_OFFSET = BATCH_COUNT * BATCH_STAGING_BYTES, /* In the staging buffer. */
    MAX_ARGUMENT_BYTES = 4096, /* What one launch sees of an argument buffer. */
};

/* A buffer with an allocation of its own, or else the user's. */
typedef struct VulkanBuffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    uint64_t allocated_bytes;
    uint32_t heap;
    uint64_t identity; /* Unlike a handle or an address, never used again. */
    VkDeviceAddress address;
    char *mapped;
    bool is_coherent;
    bool is_wrapped;
    uint64_t size;
    struct VulkanBuffer *next_on_host;
} VulkanBuffer;

typedef enum {
    BUFFER_FOR_TENSORS,
    BUFFER_FOR_HOST,
    BUFFER_FOR_STAGING,
    BUFFER_FOR_ARGUMENTS
} BufferPurpose;

/* What an Executable of this back end points to. */
typedef struct {
    VkPipeline pipeline;
    uint32_t textures; /* A bit for each binding that is one. */

    /* Only a native kernel, or one with textures, has layouts of its own. */
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    /* Needed only while the pipeline is built. */
    VkShaderModule module;
    VkPipelineCache cache;
} VulkanKernel;

/* Launches' arguments, which the host writes and kernels read at a dynamic offset. */
typedef struct {
    VulkanBuffer buffer;
    VkDescriptorPool pool;
    VkDescriptorSet set;
} ArgumentBuffer;

/* What the barriers so far leave unordered. Starts zeroed. */
typedef struct {
    bool needs_barrier;     /* Whatever comes next must wait for all earlier work. */
    bool has_transfers;     /* There were some since the last full barrier. */
    bool has_light_barrier; /* The last barrier held back only launches. */
} Ordering;

/* A command buffer that is being recorded. */
typedef struct {
    VkCommandBuffer commands;
    VkDescriptorPool descriptors; /* For the launches that use descriptors. */
    const ArgumentBuffer *arguments;
    Ordering *ordering;
} Encoder;

/* The size of a submission, which must stay short of the system's watchdog. */
typedef struct {
    uint32_t commands;
    uint64_t bytes;
} Workload;

/* One submission. Each has its own share of the driver's staging and argument buffers. */
typedef struct {
    Encoder encoder;
    VkFence fence;
} Batch;

typedef struct {
    const Adapter *adapter;
    Adapter adopted; /* What `adapter` points to, if the device is the user's. */
    Target target;
    VkDevice device;
    PFN_vkGetBufferDeviceAddress get_address; /* NULL if kernels use descriptors. */
    VkDescriptorSetLayout set_layouts[2];
    VkPipelineLayout pipeline_layout;
    VkSampler samplers[SAMPLER_COUNT]; /* Made with the first texture. */
    VkCommandPool command_pool;
    VkQueryPool timestamps;
    uint32_t next_timestamp;

    uint64_t heap_usage[VK_MAX_MEMORY_HEAPS];
    uint32_t allocation_count;
    uint64_t last_identity;
    VulkanBuffer *on_host; /* The list of those from allocate_host(). */

    VkQueue queue;
    VkResult failure; /* Once work has been lost, nothing more runs. */
    VulkanBuffer staging;
    Executable *copier; /* The kernel of small downloads, once there has been one. */
    ArgumentBuffer arguments;
    Ordering ordering;

    /* Submission n uses batch n % BATCH_COUNT. These count submissions. */
    Batch batches[BATCH_COUNT];
    uint64_t submitted;
    uint64_t finished;

    /* The batch that will be submitted next. */
    bool is_encoding;
    Workload workload;
    uint32_t staging_used;
    uint32_t arguments_used;
} VulkanDriver;

static inline VulkanDriver *vulkan_driver(Driver *driver) {
    return (VulkanDriver *)driver;
}

static inline const VulkanBuffer *vulkan_buffer_of(Span span) {
    return (const VulkanBuffer *)span.memory;
}

static inline bool vulkan_uses_addresses(const VulkanDriver *driver) {
    return target_has(&driver->target, PLAIT_FEATURE_BUFFER_ADDRESSES);
}

static inline const VulkanKernel *vulkan_kernel_of(const Command *command) {
    return (const VulkanKernel *)command->executable;
}

static inline bool vulkan_is_foreign(const VulkanKernel *kernel) {
    return kernel->layout && !kernel->textures;
}

/* Whether a command is a launch that gets its buffers as descriptors rather than addresses. */
static inline bool vulkan_uses_descriptors(const VulkanDriver *driver, const Command *command) {
    return command->kind == COMMAND_LAUNCH &&
           (!vulkan_uses_addresses(driver) || vulkan_is_foreign(vulkan_kernel_of(command)));
}

/* Calls vkCreate<Type>, and returns from the enclosing function if that fails. What a failed call
 * writes is undefined, so it never reaches `result`. */
#define VULKAN_CREATE(driver, Type, info, result)                                                  \
    do {                                                                                           \
        Vk##Type created_ = VK_NULL_HANDLE;                                                        \
        TRY(vulkan_check(vulkan.Create##Type((driver)->device, (info), NULL, &created_),           \
                         "create a Vk" #Type));                                                    \
        *(result) = created_;                                                                      \
    } while (0)

/* The functions that take a Driver are those of Backend. */

/* interop_spirv.c */

/* Refuses a user's module unless it suits its signature and the device. */
plait_status vulkan_check_module(const VulkanDriver *driver, const ForeignKernel *foreign);

/* memory.c */

/* Gives `buffer` memory of its own, which vulkan_buffer_destroy() frees. */
VkResult vulkan_take_memory(VulkanDriver *driver, const VkMemoryRequirements *needs,
                            BufferPurpose purpose, bool has_address, VulkanBuffer *buffer);
plait_status vulkan_buffer_create(VulkanDriver *driver, BufferPurpose purpose, uint64_t size,
                                  VulkanBuffer *buffer);
void vulkan_buffer_destroy(VulkanDriver *driver, VulkanBuffer *buffer);
plait_status vulkan_allocate(Driver *handle, uint64_t size, Memory **memory);
plait_status vulkan_allocate_host(Driver *handle, uint64_t size, Memory **memory, void **pointer);
plait_status vulkan_wrap(Driver *handle, uint64_t buffer, uint64_t offset, uint64_t size,
                         Span *span);
uint64_t vulkan_memory_handle(Memory *memory);
void vulkan_deallocate(Driver *handle, Memory *memory);

/* pipeline.c */

plait_status vulkan_layouts_create(VulkanDriver *driver);
void vulkan_layouts_destroy(VulkanDriver *driver);
plait_status vulkan_load(Driver *handle, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable);
plait_status vulkan_load_foreign(Driver *handle, const ForeignKernel *foreign,
                                 Executable **executable);
void vulkan_unload(Driver *handle, Executable *executable);

/* arguments.c */

plait_status vulkan_arguments_create(VulkanDriver *driver, uint64_t size,
                                     ArgumentBuffer *arguments);
void vulkan_arguments_destroy(VulkanDriver *driver, ArgumentBuffer *arguments);
/* The room that a command takes in an argument buffer, up to where the next may start. */
uint32_t vulkan_argument_room(const VulkanDriver *driver, const Command *command);
void vulkan_write_arguments(const VulkanDriver *driver, const Command *command, char *place);
/* Makes a pool for the bindings of so many launches, unless that is 0. */
plait_status vulkan_binding_pool_create(VulkanDriver *driver, uint32_t launches,
                                        VkDescriptorPool *pool);
/* Points the next launch at its arguments and buffers. */
plait_status vulkan_bind(VulkanDriver *driver, const Encoder *encoder, const Command *command,
                         uint32_t argument_offset);

/* encoder.c */

plait_status vulkan_command_buffers_create(VulkanDriver *driver, uint32_t count,
                                           VkCommandBuffer *buffers);
VkResult vulkan_encoder_begin(const Encoder *encoder, VkCommandBufferUsageFlags usage);
/* Holds all later commands until all earlier ones are done and visible. */
void vulkan_encode_barrier(const Encoder *encoder);
plait_status vulkan_encode(VulkanDriver *driver, const Encoder *encoder, const Command *command,
                           uint32_t argument_offset);
/* Counts a command in. True if the submission should end with it. */
bool vulkan_workload_add(const VulkanDriver *driver, Workload *workload, const Command *command,
                         uint32_t max_commands);

/* queue.c */

plait_status vulkan_queue_create(VulkanDriver *driver);
void vulkan_queue_destroy(VulkanDriver *driver);
/* Gives the encoder of the next submission, once that has so much room left. */
plait_status vulkan_batch_open(VulkanDriver *driver, uint32_t staging_bytes,
                               uint32_t argument_bytes, const Encoder **encoder);
/* Submits what has been encoded, if anything, followed by `recorded`, if not NULL. */
plait_status vulkan_batch_submit(VulkanDriver *driver, VkCommandBuffer recorded);
/* Waits for the first `count` submissions. */
plait_status vulkan_wait_for(VulkanDriver *driver, uint64_t count);
plait_status vulkan_submit(Driver *handle, const Command *command);
plait_status vulkan_flush(Driver *handle);
plait_status vulkan_wait(Driver *handle);
plait_status vulkan_timestamp(Driver *handle, uint32_t slot);
plait_status vulkan_read_timestamps(Driver *handle, uint32_t count, double *seconds);

/* texture.c */

extern const TextureUnit VULKAN_TEXTURES;

void vulkan_write_texture(VulkanDriver *driver, VkDescriptorSet set, uint32_t binding, Span span);

/* transfer.c */

plait_status vulkan_upload(Driver *handle, Span span, uint64_t offset, const void *data,
                           size_t size);
plait_status vulkan_download(Driver *handle, Span span, uint64_t offset, void *data, size_t size);
plait_status vulkan_download_with(Driver *handle, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider);

/* recording.c */

plait_status vulkan_record(Driver *handle, const Command *commands, size_t count,
                           Recording **result);
plait_status vulkan_replay(Driver *handle, Recording *recorded, const Command *commands,
                           const bool *changed);
void vulkan_discard(Driver *handle, Recording *recorded);

#endif
