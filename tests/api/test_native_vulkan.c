/* Working beside code that uses Vulkan. */
#include "support/native.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

/* layout(local_size_x = 4, local_size_y = 2) in;
 * layout(binding = 0) readonly buffer X { float x[]; };
 * layout(binding = 1) buffer Y { float y[]; };
 * layout(binding = 2) uniform Params { uint width; uvec2 halves; float scale; };
 *
 * void accumulate() {
 *     uint row = gl_GlobalInvocationID.y, i = row * width + gl_GlobalInvocationID.x;
 *     y[i] += scale * x[i] + float(halves.y - halves.x + row);
 * } */
static const uint32_t MODULE[] = {
    0x7230203, 0x10300, 0x70000, 0x29,    0x0,        0x20011,    0x1,     0x3000e, 0x0,
    0x1,       0x7000f, 0x5,     0x1,     0x75636361, 0x616c756d, 0x6574,  0x2,     0x60010,
    0x1,       0x11,    0x4,     0x2,     0x1,        0x40047,    0x2,     0xb,     0x1c,
    0x40047,   0x3,     0x6,     0x4,     0x30047,    0x4,        0x2,     0x50048, 0x4,
    0x0,       0x23,    0x0,     0x30047, 0x5,        0x2,        0x50048, 0x5,     0x0,
    0x23,      0x0,     0x50048, 0x5,     0x1,        0x23,       0x8,     0x50048, 0x5,
    0x2,       0x23,    0x10,    0x40047, 0x6,        0x22,       0x0,     0x40047, 0x6,
    0x21,      0x0,     0x30047, 0x6,     0x18,       0x40047,    0x7,     0x22,    0x0,
    0x40047,   0x7,     0x21,    0x1,     0x40047,    0x8,        0x22,    0x0,     0x40047,
    0x8,       0x21,    0x2,     0x20013, 0x9,        0x30021,    0xa,     0x9,     0x40015,
    0xb,       0x20,    0x0,     0x30016, 0xc,        0x20,       0x40017, 0xd,     0xb,
    0x2,       0x40017, 0xe,     0xb,     0x3,        0x3001d,    0x3,     0xc,     0x3001e,
    0x4,       0x3,     0x5001e, 0x5,     0xb,        0xd,        0xc,     0x40020, 0xf,
    0x1,       0xe,     0x40020, 0x10,    0xc,        0x4,        0x40020, 0x11,    0xc,
    0xc,       0x40020, 0x12,    0x2,     0x5,        0x4002b,    0xb,     0x13,    0x0,
    0x4003b,   0xf,     0x2,     0x1,     0x4003b,    0x10,       0x6,     0xc,     0x4003b,
    0x10,      0x7,     0xc,     0x4003b, 0x12,       0x8,        0x2,     0x50036, 0x9,
    0x1,       0x0,     0xa,     0x200f8, 0x14,       0x4003d,    0xe,     0x15,    0x2,
    0x50051,   0xb,     0x16,    0x15,    0x0,        0x50051,    0xb,     0x17,    0x15,
    0x1,       0x4003d, 0x5,     0x18,    0x8,        0x50051,    0xb,     0x19,    0x18,
    0x0,       0x60051, 0xb,     0x1a,    0x18,       0x1,        0x0,     0x60051, 0xb,
    0x1b,      0x18,    0x1,     0x1,     0x50051,    0xc,        0x1c,    0x18,    0x2,
    0x50084,   0xb,     0x1d,    0x17,    0x19,       0x50080,    0xb,     0x1e,    0x1d,
    0x16,      0x50082, 0xb,     0x1f,    0x1b,       0x1a,       0x50080, 0xb,     0x20,
    0x1f,      0x17,    0x40070, 0xc,     0x21,       0x20,       0x60041, 0x11,    0x22,
    0x6,       0x13,    0x1e,    0x60041, 0x11,       0x23,       0x7,     0x13,    0x1e,
    0x4003d,   0xc,     0x24,    0x22,    0x4003d,    0xc,        0x25,    0x23,    0x50085,
    0xc,       0x26,    0x1c,    0x24,    0x50081,    0xc,        0x27,    0x26,    0x21,
    0x50081,   0xc,     0x28,    0x25,    0x27,       0x3003e,    0x23,    0x28,    0x100fd,
    0x10038,
};

/* Places in MODULE. */
enum { VERSION_WORD = 1, CAPABILITY_WORD = 6, GROUP_WIDTH_WORD = 20 };

#define FUNCTIONS(X)                                                                               \
    X(AllocateCommandBuffers)                                                                      \
    X(AllocateMemory)                                                                              \
    X(BeginCommandBuffer)                                                                          \
    X(BindBufferMemory)                                                                            \
    X(CmdCopyBuffer)                                                                               \
    X(CmdPipelineBarrier)                                                                          \
    X(CreateBuffer)                                                                                \
    X(CreateCommandPool)                                                                           \
    X(CreateDevice)                                                                                \
    X(DestroyBuffer)                                                                               \
    X(DestroyCommandPool)                                                                          \
    X(DestroyDevice)                                                                               \
    X(DestroyInstance)                                                                             \
    X(EndCommandBuffer)                                                                            \
    X(EnumeratePhysicalDevices)                                                                    \
    X(FreeMemory)                                                                                  \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(MapMemory)                                                                                   \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)

#define DECLARE(name) static PFN_vk##name vk##name;
FUNCTIONS(DECLARE)
DECLARE(GetInstanceProcAddr)

#define CALL(call) assert_int_equal(call, VK_SUCCESS)
#define INFO(type) .sType = VK_STRUCTURE_TYPE_##type##_INFO

/* The test's own device, which has no optional feature. */
static VkDevice own_device;

static void load(const plait_native_queue *queue) {
    static const char *const names[] = {"libvulkan.so.1",
                                        "vulkan-1.dll",
                                        "libvulkan.1.dylib",
                                        "/usr/local/lib/libvulkan.1.dylib",
                                        "/opt/homebrew/lib/libvulkan.1.dylib",
                                        "libMoltenVK.dylib",
                                        NULL};
    native_function(native_library(names), "vkGetInstanceProcAddr", (void *)&vkGetInstanceProcAddr);
#define FIND(name) vk##name = (PFN_vk##name)vkGetInstanceProcAddr(queue->instance, "vk" #name);
    FUNCTIONS(FIND)
}

typedef struct Allocation {
    union {
        VkBuffer buffer;
        uint64_t handle;
    };
    VkDeviceMemory memory;
    void *mapped;
} Allocation;

static uint32_t coherent_type(const plait_native_queue *queue, uint32_t allowed) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(queue->adapter, &memory);
    uint32_t type = 0;
    while (!(allowed >> type & 1) ||
           !(memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    return type;
}

static Allocation allocate(const plait_native_queue *queue, size_t bytes) {
    bool has_address =
        queue->context != own_device && (target.info.features & PLAIT_FEATURE_BUFFER_ADDRESSES);
    VkBufferCreateInfo buffer = {INFO(BUFFER_CREATE), .size = bytes,
                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (has_address) buffer.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    Allocation made = {0};
    CALL(vkCreateBuffer(queue->context, &buffer, NULL, &made.buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(queue->context, made.buffer, &needs);
    VkMemoryAllocateFlagsInfo flags = {INFO(MEMORY_ALLOCATE_FLAGS),
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo memory = {INFO(MEMORY_ALLOCATE), .pNext = has_address ? &flags : NULL,
                                   .allocationSize = needs.size,
                                   .memoryTypeIndex = coherent_type(queue, needs.memoryTypeBits)};
    CALL(vkAllocateMemory(queue->context, &memory, NULL, &made.memory));
    CALL(vkBindBufferMemory(queue->context, made.buffer, made.memory, 0));
    CALL(vkMapMemory(queue->context, made.memory, 0, VK_WHOLE_SIZE, 0, &made.mapped));
    return made;
}

static void deallocate(const plait_native_queue *queue, Allocation allocation) {
    vkDestroyBuffer(queue->context, allocation.buffer, NULL);
    vkFreeMemory(queue->context, allocation.memory, NULL);
}

/* The tests have one buffer at a time. */
static Allocation created;

static uint64_t create(const plait_native_queue *queue, size_t bytes) {
    created = allocate(queue, bytes);
    return created.handle;
}

static void destroy(const plait_native_queue *queue, uint64_t handle) {
    assert_true(handle == created.handle);
    deallocate(queue, created);
}

static void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                           .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &all, 0, NULL, 0, NULL);
}

static void copy(const plait_native_queue *queue, uint64_t from, uint64_t to, VkBufferCopy region) {
    VkCommandPool pool = VK_NULL_HANDLE;
    VkCommandPoolCreateInfo pool_info = {INFO(COMMAND_POOL_CREATE),
                                         .queueFamilyIndex = queue->queue_family};
    CALL(vkCreateCommandPool(queue->context, &pool_info, NULL, &pool));
    VkCommandBuffer commands = NULL;
    VkCommandBufferAllocateInfo one = {INFO(COMMAND_BUFFER_ALLOCATE), .commandPool = pool,
                                       .commandBufferCount = 1};
    CALL(vkAllocateCommandBuffers(queue->context, &one, &commands));
    VkCommandBufferBeginInfo begin = {INFO(COMMAND_BUFFER_BEGIN)};
    CALL(vkBeginCommandBuffer(commands, &begin));
    barrier(commands);
    vkCmdCopyBuffer(commands, (Allocation){.handle = from}.buffer,
                    (Allocation){.handle = to}.buffer, 1, &region);
    barrier(commands);
    CALL(vkEndCommandBuffer(commands));
    VkSubmitInfo submit = {INFO(SUBMIT), .commandBufferCount = 1, .pCommandBuffers = &commands};
    CALL(vkQueueSubmit(queue->queue, 1, &submit, VK_NULL_HANDLE));
    CALL(vkQueueWaitIdle(queue->queue));
    vkDestroyCommandPool(queue->context, pool, NULL);
}

static void write_buffer(const plait_native_queue *queue, plait_native_buffer to,
                         const void *data) {
    Allocation staging = allocate(queue, to.bytes);
    memcpy(staging.mapped, data, to.bytes);
    copy(queue, staging.handle, to.handle, (VkBufferCopy){0, to.offset, to.bytes});
    deallocate(queue, staging);
}

static void read_buffer(const plait_native_queue *queue, plait_native_buffer from, void *data) {
    Allocation staging = allocate(queue, from.bytes);
    copy(queue, from.handle, staging.handle, (VkBufferCopy){from.offset, 0, from.bytes});
    memcpy(data, staging.mapped, from.bytes);
    deallocate(queue, staging);
}

/* Gives the position of the queue's adapter in its instance. */
static uint32_t list_adapters(const plait_native_queue *queue, VkPhysicalDevice *adapters) {
    uint32_t count = 16;
    assert_true(vkEnumeratePhysicalDevices(queue->instance, &count, adapters) >= VK_SUCCESS);
    uint32_t position = 0;
    while (position < count && adapters[position] != queue->adapter) position++;
    return position;
}

static void open_queue(plait_native_queue *queue) {
    VkPhysicalDevice adapters[16] = {0};
    uint32_t position = list_adapters(queue, adapters);
    VkApplicationInfo application = {INFO(APPLICATION), .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance_info = {INFO(INSTANCE_CREATE), .pApplicationInfo = &application};
    PFN_vkCreateInstance create_instance =
        (PFN_vkCreateInstance)vkGetInstanceProcAddr(NULL, "vkCreateInstance");
    VkInstance instance = NULL;
    if (create_instance(&instance_info, NULL, &instance) == VK_ERROR_INCOMPATIBLE_DRIVER)
        native_skip("the test makes no instance for a portability driver");
    assert_non_null(instance);
    queue->instance = instance;
    load(queue);
    list_adapters(queue, adapters);
    queue->adapter = adapters[position];

    const float priority = 1;
    VkDeviceQueueCreateInfo queue_info = {INFO(DEVICE_QUEUE_CREATE),
                                          .queueFamilyIndex = queue->queue_family, .queueCount = 1,
                                          .pQueuePriorities = &priority};
    VkDeviceCreateInfo device_info = {INFO(DEVICE_CREATE), .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue_info};
    CALL(vkCreateDevice(queue->adapter, &device_info, NULL, &own_device));
    VkQueue own_queue = NULL;
    vkGetDeviceQueue(own_device, queue->queue_family, 0, &own_queue);
    queue->context = own_device;
    queue->queue = own_queue;
}

static void close_queue(const plait_native_queue *queue) {
    vkDestroyDevice(queue->context, NULL);
    vkDestroyInstance(queue->instance, NULL);
    own_device = NULL;
}

static const NativeApi VULKAN = {
    .backend = "vulkan",
    .kernel = {.size = sizeof(plait_native_source),
               .language = PLAIT_LANGUAGE_SPIRV,
               .code = MODULE,
               .code_bytes = sizeof MODULE,
               .entry = "accumulate",
               .signature = NATIVE_SIGNATURE},
    .broken_code = "#version 450\n",
    .broken_bytes = 12,
    .broken_log = "not binary SPIR-V",
    .alignment = 256,
    .load = load,
    .create = create,
    .destroy = destroy,
    .write = write_buffer,
    .read = read_buffer,
    .open_queue = open_queue,
    .close_queue = close_queue,
};

static void other_signatures_are_refused(void) {
    static const char *const signatures[] = {
        "buffer f32 y; param u32 width; param u64 halves; param f32 scale;",
        "const buffer f32 x; buffer f32 y;",
        "const buffer f32 x; buffer f32 y; param u32 width; param u64 halves;",
        "const buffer f32 x; buffer f32 y; param u32 width; param u32 halves; param f32 scale;",
        (NATIVE_SIGNATURE "buffer f32 extra;"),
    };
    plait_native_source source = VULKAN.kernel;
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        source.signature = signatures[i];
        native_check_refused(source, PLAIT_ERROR_KERNEL, "does not match the signature");
    }
}

static void check_unsupported(size_t place, uint32_t word, const char *text) {
    uint32_t words[sizeof MODULE / sizeof *MODULE];
    memcpy(words, MODULE, sizeof words);
    words[place] = word;
    plait_native_source source = VULKAN.kernel;
    source.code = words;
    native_check_refused(source, PLAIT_ERROR_UNSUPPORTED, text);
}

static void what_the_device_lacks_is_refused(void) {
    enum { GEOMETRY = 2, FLOAT64 = 10 };
    check_unsupported(VERSION_WORD, 0x10600, "SPIR-V 1.3");
    check_unsupported(GROUP_WIDTH_WORD, 1 << 20, "threads");
    check_unsupported(CAPABILITY_WORD, GEOMETRY, "capability 2");
    if (!target_has(PLAIT_F64)) check_unsupported(CAPABILITY_WORD, FLOAT64, "capability 10");
}

static void cut_modules_are_refused(void) {
    plait_native_source source = VULKAN.kernel;
    for (source.code_bytes = 1; source.code_bytes < sizeof MODULE; source.code_bytes += 13)
        native_check_refused(source, PLAIT_ERROR_KERNEL, "SPIR-V");
}

static void wrong_ranges_and_families_are_refused(void) {
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = {sizeof buffer, create(&queue, 256), 256, 64 << 20};
    CHECK_ERROR(
        plait_from_native(target.device, PLAIT_U8, PLAIT_SHAPE(64 << 20), &buffer, NULL, NULL),
        PLAIT_ERROR_ARGUMENT);
    destroy(&queue, buffer.handle);
    queue.queue_family = 99;
    CHECK_STATUS(plait_device_status(plait_device_from_native("vulkan", &queue, NULL)),
                 PLAIT_ERROR_ARGUMENT);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(other_signatures_are_refused),
        TEST(what_the_device_lacks_is_refused),
        TEST(cut_modules_are_refused),
        TEST(wrong_ranges_and_families_are_refused),
    };
    return native_run(argc, argv, &VULKAN, tests, sizeof tests / sizeof *tests);
}
