/* Uploads and downloads, a chunk at a time through the batches' staging memory, so that the host's
 * copy of one chunk overlaps the device's copy of another. Large ones to and from
 * allocate_host() memory are a single copy. A kernel does small downloads. */
#include "backend/vulkan/driver.h"

#include "core/error.h"
#include "kernel/compile.h"

#include <string.h>

enum {
    STAGING_ALIGNMENT = 256, /* No device's nonCoherentAtomSize is larger. */
    CHUNKS_AHEAD = 4,
    /* A direct upload must wait for the queue, as only one that overruns the ring otherwise does.
     */
    MIN_DIRECT_UPLOAD = BATCH_COUNT * BATCH_STAGING_BYTES + 1,
    MIN_DIRECT_DOWNLOAD = 64 << 10,
    COPIER_GROUP_WORDS = 1024, /* As in kernels/copy_words.pk. */
};

_Static_assert((int)CHUNKS_AHEAD < (int)BATCH_COUNT, "a chunk is read before its batch is reused");

typedef struct {
    uint64_t offset; /* In the staging buffer. */
    uint32_t size;
    uint64_t submissions; /* It has arrived when so many have finished. */
} Chunk;

static plait_status begin_transfer(VulkanDriver *driver, uint32_t room, const Encoder **encoder) {
    TRY(vulkan_batch_open(driver, room, 0, encoder));
    vulkan_encode_barrier(*encoder);
    driver->ordering = (Ordering){.needs_barrier = true, .has_transfers = true};
    return PLAIT_OK;
}

/* Takes room that the open batch has left. */
static Chunk take_staging(VulkanDriver *driver, uint32_t size) {
    const Chunk chunk = {
        .offset = driver->submitted % BATCH_COUNT * BATCH_STAGING_BYTES + driver->staging_used,
        .size = size,
        .submissions = driver->submitted + 1,
    };
    driver->staging_used += (uint32_t)round_up(size, STAGING_ALIGNMENT);
    return chunk;
}

/* Finds staging room for as much of `remaining` as a batch holds, after all earlier work. */
static plait_status begin_chunk(VulkanDriver *driver, size_t remaining, const Encoder **encoder,
                                Chunk *chunk) {
    uint32_t size = remaining < BATCH_STAGING_BYTES ? (uint32_t)remaining : BATCH_STAGING_BYTES;
    TRY(begin_transfer(driver, (uint32_t)round_up(size, STAGING_ALIGNMENT), encoder));
    *chunk = take_staging(driver, size);
    return PLAIT_OK;
}

/* `update` flushes or invalidates the host's cache. */
static plait_status keep_coherent(VulkanDriver *driver, Chunk chunk,
                                  PFN_vkFlushMappedMemoryRanges update) {
    if (driver->staging.is_coherent) return PLAIT_OK;
    VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                 .memory = driver->staging.memory,
                                 .offset = chunk.offset,
                                 .size = (uint64_t)round_up(chunk.size, STAGING_ALIGNMENT)};
    return vulkan_check(update(driver->device, 1, &range), "update the host's cache");
}

/* A fence alone does not make the device's writes available to the host. */
static void show_to_host(const Encoder *encoder, VkPipelineStageFlags stage, VkAccessFlags access) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = access,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vulkan.CmdPipelineBarrier(encoder->commands, stage, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                              0, NULL, 0, NULL);
}

static void copy_to_host(const Encoder *encoder, VkBuffer from, VkBuffer to, VkBufferCopy region) {
    vulkan.CmdCopyBuffer(encoder->commands, from, to, 1, &region);
    show_to_host(encoder, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT);
}

/* The buffer from allocate_host() that holds all of `data`, and where, or else VK_NULL_HANDLE. */
static VkBuffer find_on_host(const VulkanDriver *driver, const void *data, size_t size,
                             uint64_t *offset) {
    for (const VulkanBuffer *buffer = driver->on_host; buffer; buffer = buffer->next_on_host) {
        *offset = (uintptr_t)data - (uintptr_t)buffer->mapped;
        if (*offset < buffer->size && size <= buffer->size - *offset) return buffer->handle;
    }
    return VK_NULL_HANDLE;
}

static plait_status copy_directly(VulkanDriver *driver, VkBuffer from, VkBuffer to,
                                  VkBufferCopy region) {
    const Encoder *encoder = NULL;
    TRY(begin_transfer(driver, 0, &encoder));
    copy_to_host(encoder, from, to, region);
    return vulkan_wait((Driver *)driver);
}

plait_status vulkan_upload(Driver *handle, Span span, uint64_t offset, const void *data,
                           size_t size) {
    VulkanDriver *driver = vulkan_driver(handle);
    VkBufferCopy whole = {.dstOffset = span.offset + offset, .size = size};
    VkBuffer host = size < MIN_DIRECT_UPLOAD ? VK_NULL_HANDLE
                                             : find_on_host(driver, data, size, &whole.srcOffset);
    if (host) return copy_directly(driver, host, vulkan_buffer_of(span)->handle, whole);
    for (size_t done = 0; done < size;) {
        const Encoder *encoder = NULL;
        Chunk chunk;
        TRY(begin_chunk(driver, size - done, &encoder, &chunk));
        memcpy(driver->staging.mapped + chunk.offset, (const char *)data + done, chunk.size);
        TRY(keep_coherent(driver, chunk, vulkan.FlushMappedMemoryRanges));
        VkBufferCopy region = {chunk.offset, span.offset + offset + done,
                               (uint64_t)round_up(chunk.size, 4)};
        vulkan.CmdCopyBuffer(encoder->commands, driver->staging.handle,
                             vulkan_buffer_of(span)->handle, 1, &region);
        done += chunk.size;
    }
    return PLAIT_OK;
}

static plait_status request_chunk(VulkanDriver *driver, Span span, uint64_t offset,
                                  size_t remaining, Chunk *chunk) {
    const Encoder *encoder = NULL;
    TRY(begin_chunk(driver, remaining, &encoder, chunk));
    VkBufferCopy region = {span.offset + offset, chunk->offset, (uint64_t)round_up(chunk->size, 4)};
    copy_to_host(encoder, vulkan_buffer_of(span)->handle, driver->staging.handle, region);
    return vulkan_batch_submit(driver, NULL);
}

/* For a chunk that has arrived. */
static plait_status read_chunk(VulkanDriver *driver, Chunk chunk, void *data) {
    TRY(keep_coherent(driver, chunk, vulkan.InvalidateMappedMemoryRanges));
    memcpy(data, driver->staging.mapped + chunk.offset, chunk.size);
    return PLAIT_OK;
}

static plait_status download_chunks(VulkanDriver *driver, Span span, uint64_t offset, char *data,
                                    size_t size) {
    Chunk chunks[CHUNKS_AHEAD] = {{0}};
    size_t requested = 0;
    for (size_t done = 0; done < size;) {
        while (requested < size && requested - done < (size_t)CHUNKS_AHEAD * BATCH_STAGING_BYTES) {
            Chunk *next = &chunks[requested / BATCH_STAGING_BYTES % CHUNKS_AHEAD];
            TRY(request_chunk(driver, span, offset + requested, size - requested, next));
            requested += next->size;
        }
        Chunk chunk = chunks[done / BATCH_STAGING_BYTES % CHUNKS_AHEAD];
        TRY(vulkan_wait_for(driver, chunk.submissions));
        TRY(read_chunk(driver, chunk, data + done));
        done += chunk.size;
    }
    return PLAIT_OK;
}

static plait_status load_copier(VulkanDriver *driver) {
    Ir ir = {0};
    Bytes code = {0};
    Bytes binary = {0};
    plait_status status = kernel_compile(kernel_file("copy_words.pk"), &driver->target, &ir);
    if (status == PLAIT_OK) status = spirv_generate(&ir, &driver->target, &code);
    if (status == PLAIT_OK)
        status = vulkan_load((Driver *)driver, &ir, &code, &binary, &driver->copier);
    bytes_free(&binary);
    bytes_free(&code);
    ir_free(&ir);
    return status;
}

/* The spans are addresses, so they need no alignment beyond a word's. */
static plait_status launch_copier(VulkanDriver *driver, Span from, uint64_t offset, Chunk to,
                                  bool needs_barrier) {
    uint32_t words = (uint32_t)ceil_div(to.size, 4);
    Span spans[] = {{from.memory, from.offset + offset, to.size},
                    {(Memory *)&driver->staging, to.offset, to.size}};
    const Command copy = {.kind = COMMAND_LAUNCH,
                          .needs_barrier = needs_barrier,
                          .executable = driver->copier,
                          .groups = {(uint32_t)ceil_div(words, COPIER_GROUP_WORDS), 1, 1},
                          .binding_count = COUNT_OF(spans),
                          .bindings = spans,
                          .argument_bytes = sizeof words,
                          .arguments = &words};
    return vulkan_submit((Driver *)driver, &copy);
}

static Chunk landing_of(const Rider *rider) {
    return (Chunk){.offset = RIDER_OFFSET, .size = (uint32_t)rider->size};
}

/* Handing the queue over to a copy engine and back takes longer than a small copy does. */
static plait_status download_by_kernel(VulkanDriver *driver, Span span, uint64_t offset, void *data,
                                       uint32_t size, const Rider *rider) {
    const Encoder *encoder = NULL;
    TRY(vulkan_batch_open(driver, (uint32_t)round_up(size, STAGING_ALIGNMENT), MAX_ARGUMENT_BYTES,
                          &encoder));
    if (!driver->copier) TRY(load_copier(driver));
    const Chunk chunk = take_staging(driver, size);
    TRY(launch_copier(driver, span, offset, chunk, true));
    if (rider) TRY(launch_copier(driver, rider->span, 0, landing_of(rider), false));
    TRY(vulkan_batch_open(driver, 0, 0, &encoder));
    show_to_host(encoder, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT);
    driver->ordering.needs_barrier = true;
    TRY(vulkan_wait((Driver *)driver));
    return read_chunk(driver, chunk, data);
}

/* The barrier for the host that ends the download covers the rider too. */
static plait_status request_rider(VulkanDriver *driver, const Rider *rider) {
    const Encoder *encoder = NULL;
    TRY(begin_transfer(driver, 0, &encoder));
    VkBufferCopy region = {rider->span.offset, RIDER_OFFSET, rider->size};
    vulkan.CmdCopyBuffer(encoder->commands, vulkan_buffer_of(rider->span)->handle,
                         driver->staging.handle, 1, &region);
    return PLAIT_OK;
}

static plait_status download(VulkanDriver *driver, Span span, uint64_t offset, void *data,
                             size_t size, const Rider *rider) {
    VkBuffer source = vulkan_buffer_of(span)->handle;
    VkBufferCopy whole = {.srcOffset = span.offset + offset, .size = size};
    VkBuffer host = size < MIN_DIRECT_DOWNLOAD ? VK_NULL_HANDLE
                                               : find_on_host(driver, data, size, &whole.dstOffset);
    const bool is_direct = host && host != source;
    if (!is_direct && size <= BATCH_STAGING_BYTES && vulkan_uses_addresses(driver))
        return download_by_kernel(driver, span, offset, data, (uint32_t)size, rider);
    if (rider) TRY(request_rider(driver, rider));
    return is_direct ? copy_directly(driver, source, host, whole)
                     : download_chunks(driver, span, offset, data, size);
}

plait_status vulkan_download(Driver *handle, Span span, uint64_t offset, void *data, size_t size) {
    return download(vulkan_driver(handle), span, offset, data, size, NULL);
}

plait_status vulkan_download_with(Driver *handle, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider) {
    VulkanDriver *driver = vulkan_driver(handle);
    TRY(download(driver, span, offset, data, size, rider));
    return read_chunk(driver, landing_of(rider), rider->data);
}
