/* Buffers, and the choice of memory for each purpose. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    TRANSFERS = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    MAX_CHOICES = 3,
};

static const struct {
    VkBufferUsageFlags usage;
    VkMemoryPropertyFlags choices[MAX_CHOICES]; /* Best first. Vulkan promises the last. */
} PURPOSES[] = {
    [BUFFER_FOR_TENSORS] = {TRANSFERS | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, {LOCAL}},
    [BUFFER_FOR_HOST] = {TRANSFERS | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                         {VISIBLE | CACHED | COHERENT, VISIBLE | COHERENT}},
    [BUFFER_FOR_STAGING] = {TRANSFERS | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                            {VISIBLE | CACHED | COHERENT, VISIBLE | CACHED, VISIBLE | COHERENT}},
    [BUFFER_FOR_ARGUMENTS] = {VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT,
                              {LOCAL | VISIBLE | COHERENT, VISIBLE | COHERENT}},
};

/* Drivers list their types so that the first match is the plainest and fastest. */
static int find_memory_type(const Adapter *adapter, uint32_t allowed, VkMemoryPropertyFlags flags) {
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
        bool matches = (adapter->memory.memoryTypes[i].propertyFlags & flags) == flags;
        if (matches && (allowed >> i & 1)) return (int)i;
    }
    return -1;
}

/* The flags of a purpose's `rank`th choice, or 0 past the last. An integrated GPU may call only a
 * small part of the host's memory local, and reaches the rest about as fast. */
static VkMemoryPropertyFlags choice_of(const Adapter *adapter, BufferPurpose purpose, int rank) {
    if (purpose == BUFFER_FOR_TENSORS && rank == 1 && adapter->kind == PLAIT_DEVICE_INTEGRATED_GPU)
        return VISIBLE | COHERENT;
    return rank < MAX_CHOICES ? PURPOSES[purpose].choices[rank] : 0;
}

uint64_t vulkan_tensor_heap_bytes(const Adapter *adapter) {
    const VkPhysicalDeviceMemoryProperties *memory = &adapter->memory;
    uint64_t largest = 0;
    for (int rank = 0; choice_of(adapter, BUFFER_FOR_TENSORS, rank); rank++) {
        int index =
            find_memory_type(adapter, UINT32_MAX, choice_of(adapter, BUFFER_FOR_TENSORS, rank));
        uint64_t bytes =
            index < 0 ? 0 : memory->memoryHeaps[memory->memoryTypes[index].heapIndex].size;
        if (bytes > largest) largest = bytes;
    }
    return largest;
}

/* The limits are checked here because passing them is undefined, and some drivers overcommit. */
static VkResult take_memory_with(VulkanDriver *driver, const VkMemoryRequirements *needs,
                                 VkMemoryPropertyFlags flags, bool has_address,
                                 VulkanBuffer *buffer) {
    const Adapter *adapter = driver->adapter;
    int index = find_memory_type(adapter, needs->memoryTypeBits, flags);
    if (index < 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryType type = adapter->memory.memoryTypes[index];
    uint64_t heap_bytes = adapter->memory.memoryHeaps[type.heapIndex].size;
    if (needs->size > heap_bytes - driver->heap_usage[type.heapIndex] ||
        needs->size > adapter->max_allocation_bytes) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    if (driver->allocation_count == adapter->limits.maxMemoryAllocationCount) {
        return VK_ERROR_TOO_MANY_OBJECTS;
    }
    VkMemoryAllocateFlagsInfo address = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                         .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .pNext = has_address ? &address : NULL,
                                 .allocationSize = needs->size,
                                 .memoryTypeIndex = (uint32_t)index};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkResult result = vulkan.AllocateMemory(driver->device, &info, NULL, &memory);
    if (result != VK_SUCCESS) return result;
    buffer->memory = memory;
    buffer->allocated_bytes = needs->size;
    buffer->heap = type.heapIndex;
    buffer->is_coherent = type.propertyFlags & COHERENT;
    driver->heap_usage[buffer->heap] += needs->size;
    driver->allocation_count++;
    return VK_SUCCESS;
}

VkResult vulkan_take_memory(VulkanDriver *driver, const VkMemoryRequirements *needs,
                            BufferPurpose purpose, bool has_address, VulkanBuffer *buffer) {
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (int rank = 0; choice_of(driver->adapter, purpose, rank); rank++) {
        result = take_memory_with(driver, needs, choice_of(driver->adapter, purpose, rank),
                                  has_address, buffer);
        if (result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST) break;
    }
    return result;
}

static VkResult back_buffer(VulkanDriver *driver, BufferPurpose purpose, bool has_address,
                            VulkanBuffer *buffer) {
    VkMemoryRequirements needs;
    vulkan.GetBufferMemoryRequirements(driver->device, buffer->handle, &needs);
    VkResult result = vulkan_take_memory(driver, &needs, purpose, has_address, buffer);

    if (result != VK_SUCCESS) return result;
    result = vulkan.BindBufferMemory(driver->device, buffer->handle, buffer->memory, 0);
    if (result != VK_SUCCESS || purpose == BUFFER_FOR_TENSORS) return result;
    void *mapped = NULL;
    result = vulkan.MapMemory(driver->device, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    buffer->mapped = mapped;
    return result;
}

static void identify(VulkanDriver *driver, bool has_address, VulkanBuffer *buffer) {
    buffer->identity = ++driver->last_identity;
    if (has_address) {
        VkBufferDeviceAddressInfo address = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                             .buffer = buffer->handle};
        buffer->address = driver->get_address(driver->device, &address);
    }
}

plait_status vulkan_buffer_create(VulkanDriver *driver, BufferPurpose purpose, uint64_t size,
                                  VulkanBuffer *buffer) {
    if (size > driver->adapter->max_allocation_bytes) {
        return FAIL(PLAIT_ERROR_MEMORY,
                    "%" PRIu64 " bytes are more than the device's limit of %" PRIu64
                    " for one allocation",
                    size, driver->adapter->max_allocation_bytes);
    }
    bool is_storage = PURPOSES[purpose].usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    bool has_address = is_storage && vulkan_uses_addresses(driver);
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = size,
                               .usage = PURPOSES[purpose].usage};
    if (has_address) info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    VULKAN_CREATE(driver, Buffer, &info, &buffer->handle);
    TRY(vulkan_check(back_buffer(driver, purpose, has_address, buffer), "allocate memory"));
    buffer->size = size;
    identify(driver, has_address, buffer);
    return PLAIT_OK;
}

void vulkan_buffer_destroy(VulkanDriver *driver, VulkanBuffer *buffer) {
    vulkan.DestroyBuffer(driver->device, buffer->handle, NULL);
    if (!buffer->memory) return;
    vulkan.FreeMemory(driver->device, buffer->memory, NULL);
    driver->heap_usage[buffer->heap] -= buffer->allocated_bytes;
    driver->allocation_count--;
}

static plait_status allocate(Driver *handle, BufferPurpose purpose, uint64_t size,
                             Memory **memory) {
    VulkanBuffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) return FAIL_HOST_MEMORY();
    plait_status status = vulkan_buffer_create(vulkan_driver(handle), purpose, size, buffer);
    if (status == PLAIT_OK) {
        *memory = (Memory *)buffer;
    } else {
        vulkan_deallocate(handle, (Memory *)buffer);
    }
    return status;
}

plait_status vulkan_allocate(Driver *handle, uint64_t size, Memory **memory) {
    return allocate(handle, BUFFER_FOR_TENSORS, size, memory);
}

plait_status vulkan_allocate_host(Driver *handle, uint64_t size, Memory **memory, void **pointer) {
    VulkanDriver *driver = vulkan_driver(handle);
    TRY(allocate(handle, BUFFER_FOR_HOST, size, memory));
    VulkanBuffer *buffer = (VulkanBuffer *)*memory;
    buffer->next_on_host = driver->on_host;
    driver->on_host = buffer;
    *pointer = buffer->mapped;
    return PLAIT_OK;
}

/* A VkBuffer is a pointer on 64-bit systems and an integer on others. */
typedef union {
    VkBuffer buffer;
    uint64_t number;
} Handle;

uint64_t vulkan_memory_handle(Memory *memory) {
    return (Handle){.buffer = ((VulkanBuffer *)memory)->handle}.number;
}

plait_status vulkan_wrap(Driver *handle, uint64_t buffer, uint64_t offset, uint64_t size,
                         Span *span) {
    VulkanDriver *driver = vulkan_driver(handle);
    if (offset % SPAN_ALIGNMENT) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the offset %" PRIu64 " is not a multiple of %d", offset,
                    SPAN_ALIGNMENT);
    }
    /* Vulkan tells only the size of the memory behind a buffer, which may be a little more. */
    VkBuffer given = (Handle){.number = buffer}.buffer;
    VkMemoryRequirements needs;
    vulkan.GetBufferMemoryRequirements(driver->device, given, &needs);
    if (offset > needs.size || size > needs.size - offset) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "%" PRIu64 " bytes at offset %" PRIu64 " pass the end of the VkBuffer", size,
                    offset);
    }
    VulkanBuffer *wrapped = malloc(sizeof *wrapped);
    if (!wrapped) return FAIL_HOST_MEMORY();
    *wrapped = (VulkanBuffer){.handle = given, .is_wrapped = true};
    identify(driver, vulkan_uses_addresses(driver), wrapped);
    *span = (Span){(Memory *)wrapped, offset, size};
    return PLAIT_OK;
}

void vulkan_deallocate(Driver *handle, Memory *memory) {
    VulkanDriver *driver = vulkan_driver(handle);
    VulkanBuffer *buffer = (VulkanBuffer *)memory;
    VulkanBuffer **link = &driver->on_host;
    while (*link && *link != buffer) link = &(*link)->next_on_host;
    if (*link) *link = buffer->next_on_host;
    if (!buffer->is_wrapped) vulkan_buffer_destroy(driver, buffer);
    free(buffer);
}
