/* Makes the device at hand describe itself as other GPUs do, by replacing entries of the function
 * table. Every pretended type of memory is really one that the host can see. */
#include "rig.h"

#include "backend/vulkan/adapter.h"

#include <stdlib.h>
#include <string.h>

enum {
    MIB = 1 << 20,
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

/* What is left zero stays as the real device has it. */
typedef struct {
    VkPhysicalDeviceType type;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t most_allocations;
    uint32_t subgroup_sizes[3]; /* The least, the usual and the greatest. */
    bool can_choose_subgroups;
    bool is_bare; /* No extensions, and one queue family, which has no timestamps. */
} Machine;

static VulkanApi real;
static Machine machine;
static Adapter real_adapter;
static Rig opened;
static DeviceFacts facts;
static int submissions;

/* The host's view of the one allocation that is not coherent. */
static struct {
    VkDeviceMemory memory;
    uint64_t bytes;
    char *cached, *mapped;
} cache;

static void *chained(void *head, VkStructureType type) {
    VkBaseOutStructure *link = head;
    while (link && link->sType != type) link = link->pNext;
    return link;
}

static void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real.GetPhysicalDeviceProperties(device, properties);
    if (machine.type) properties->deviceType = machine.type;
    if (machine.most_allocations)
        properties->limits.maxMemoryAllocationCount = machine.most_allocations;
}

static void describe_more(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real.GetPhysicalDeviceProperties2(device, properties);
    VkPhysicalDeviceSubgroupProperties *usual =
        chained(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    VkPhysicalDeviceSubgroupSizeControlProperties *range =
        chained(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    if (!range || !machine.subgroup_sizes[0]) return;
    range->minSubgroupSize = machine.subgroup_sizes[0];
    usual->subgroupSize = machine.subgroup_sizes[1];
    range->maxSubgroupSize = machine.subgroup_sizes[2];
    range->maxComputeWorkgroupSubgroups = 16;
    range->requiredSubgroupSizeStages =
        machine.can_choose_subgroups ? VK_SHADER_STAGE_COMPUTE_BIT : 0;
}

static void describe_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
    real.GetPhysicalDeviceMemoryProperties(device, memory);
    if (machine.memory.memoryTypeCount) *memory = machine.memory;
}

static VkResult list_extensions(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                VkExtensionProperties *list) {
    const VkResult result = real.EnumerateDeviceExtensionProperties(device, layer, count, list);
    if (machine.is_bare) *count = 0;
    return result;
}

static void list_families(VkPhysicalDevice device, uint32_t *count, VkQueueFamilyProperties *list) {
    real.GetPhysicalDeviceQueueFamilyProperties(device, count, list);
    if (!machine.is_bare) return;
    *count = 1;
    list[0].timestampValidBits = 0;
}

static void allow_every_type(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
    real.GetBufferMemoryRequirements(device, buffer, needs);
    if (machine.memory.memoryTypeCount) needs->memoryTypeBits = UINT32_MAX;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    if (!machine.memory.memoryTypeCount)
        return real.AllocateMemory(device, info, allocator, memory);
    VkMemoryAllocateInfo instead = *info;
    const VkMemoryType *types = real_adapter.memory.memoryTypes;
    for (instead.memoryTypeIndex = 0;
         (types[instead.memoryTypeIndex].propertyFlags & COHERENT) != COHERENT;)
        instead.memoryTypeIndex++;
    const VkResult result = real.AllocateMemory(device, &instead, allocator, memory);
    if ((machine.memory.memoryTypes[info->memoryTypeIndex].propertyFlags & COHERENT) == VISIBLE) {
        cache.memory = *memory;
        cache.bytes = info->allocationSize;
    }
    return result;
}

static VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **pointer) {
    const VkResult result = real.MapMemory(device, memory, offset, size, flags, pointer);
    if (memory != cache.memory) return result;
    cache.mapped = *pointer;
    *pointer = cache.cached = calloc(cache.bytes, 1);
    return result;
}

static VkResult move_range(const VkMappedMemoryRange *range, char *to, const char *from) {
    assert_int_equal((range->offset | range->size) % 256, 0);
    assert_true(range->memory == cache.memory && range->offset + range->size <= cache.bytes);
    memcpy(to + range->offset, from + range->offset, range->size);
    return VK_SUCCESS;
}

static VkResult flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
    (void)device, (void)count;
    return move_range(range, cache.mapped, cache.cached);
}

static VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
    (void)device, (void)count;
    return move_range(range, cache.cached, cache.mapped);
}

static VkResult count_submission(VkQueue queue, uint32_t count, const VkSubmitInfo *info,
                                 VkFence fence) {
    submissions++;
    return real.QueueSubmit(queue, count, info, fence);
}

static Adapter *adapter_of(const Rig *rig) {
    return (Adapter *)vulkan_adapter(rig->ordinal);
}

static int begin_pretending(void **state) {
    real = vulkan;
    real_adapter = *adapter_of(*state);
    vulkan.GetPhysicalDeviceProperties = describe;
    vulkan.GetPhysicalDeviceProperties2 = describe_more;
    vulkan.GetPhysicalDeviceMemoryProperties = describe_memory;
    vulkan.EnumerateDeviceExtensionProperties = list_extensions;
    vulkan.GetPhysicalDeviceQueueFamilyProperties = list_families;
    vulkan.GetBufferMemoryRequirements = allow_every_type;
    vulkan.AllocateMemory = allocate;
    vulkan.MapMemory = map;
    vulkan.FlushMappedMemoryRanges = flush;
    vulkan.InvalidateMappedMemoryRanges = invalidate;
    vulkan.QueueSubmit = count_submission;
    return 0;
}

static int end_pretending(void **state) {
    const int status = opened.driver ? rig_clean(&(void *){&opened}) : 0;
    if (opened.driver) opened.backend->close(opened.driver);
    opened.driver = NULL;
    free(cache.cached);
    memset(&cache, 0, sizeof cache);
    *adapter_of(*state) = real_adapter;
    vulkan = real;
    return status;
}

static void pretend(const Rig *rig, Machine other) {
    machine = other;
    *adapter_of(rig) = (Adapter){.instance = real_adapter.instance, .handle = real_adapter.handle};
    assert_true(vulkan_examine(adapter_of(rig), &facts));
}

static Rig *open_as(const Rig *rig, Machine other) {
    pretend(rig, other);
    opened = (Rig){.backend = rig->backend, .facts = &facts, .target = facts.target};
    CHECK(rig->backend->open(rig->ordinal, &opened.target, &opened.driver));
    return &opened;
}

/* Small and large transfers take different paths. */
static void check_computes(Rig *rig) {
    enum { WORDS = 3 * MIB / 4 };
    static uint32_t words[WORDS];
    random_words(words, WORDS, 1);
    Span spans[] = {rig_span_of(rig, words, sizeof words), rig_span(rig, sizeof words)};
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Command launch = launch_command(step, WORDS / STEP_GROUP, spans, 2, PARAMS(7));
    CALL(rig, record, &launch, 1, &rig->recording);
    CALL(rig, replay, rig->recording, &launch, &(bool){false});
    uint32_t first_input = 0;
    uint32_t first_output = 0;
    CALL(rig, download_with, spans[1], 0, &first_output, 4, &(Rider){spans[0], &first_input, 4});
    assert_int_equal(first_input, words[0]);
    for (size_t i = 0; i < WORDS; i++) words[i] = words[i] * 3 + 7;
    assert_int_equal(first_output, words[0]);
    rig_expect(rig, spans[1], words, sizeof words);
}

static void cached_memory_need_not_be_coherent(void **state) {
    const Machine phone = {
        .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        .memory = {2, {{LOCAL | COHERENT, 0}, {LOCAL | CACHED, 0}}, 1, {{512 * MIB, 0}}}};
    check_computes(open_as(*state, phone));
    assert_non_null(cache.cached);
}

static void a_card_may_show_the_host_little_of_its_memory(void **state) {
    const Machine card = {.type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                          .memory = {3,
                                     {{LOCAL, 0}, {COHERENT, 1}, {LOCAL | COHERENT, 2}},
                                     3,
                                     {{256 * MIB, 0}, {1024 * MIB, 0}, {MIB / 2, 0}}}};
    check_computes(open_as(*state, card));
    assert_int_equal(facts.memory_bytes, 256 * MIB);
}

static void an_integrated_gpu_uses_more_than_its_own_heap(void **state) {
    const Machine laptop = {
        .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        .memory = {2, {{LOCAL, 0}, {COHERENT, 1}}, 2, {{4 * MIB, 0}, {512 * MIB, 0}}}};
    check_computes(open_as(*state, laptop));
    assert_int_equal(facts.memory_bytes, 512 * MIB);
}

static void plain_vulkan_1_1_is_enough(void **state) {
    Rig *rig = open_as(*state, (Machine){.is_bare = true});
    assert_false(target_has(&rig->target, PLAIT_FEATURE_BUFFER_ADDRESSES));
    assert_int_equal(rig->target.subgroup_size, 1);
    assert_int_equal(rig->backend->timestamp(rig->driver, 0), PLAIT_ERROR_UNSUPPORTED);
    check_computes(rig);
}

static void the_count_of_allocations_is_kept_to(void **state) {
    Rig *rig = open_as(*state, (Machine){.most_allocations = 8});
    while (rig->backend->allocate(rig->driver, 256, &rig->memories[rig->memory_count]) == PLAIT_OK)
        assert_true(++rig->memory_count < 8);
    assert_non_null(strstr(error_detail(), "limit on objects"));
    assert_int_equal(rig_clean(&(void *){rig}), 0);
    check_computes(rig);
}

static void subgroups_have_one_known_size(void **state) {
    static const struct {
        Machine machine;
        uint32_t size;
    } CASES[] = {
        {{.subgroup_sizes = {64, 64, 64}}, 64},                                /* AMD's GCN. */
        {{.subgroup_sizes = {32, 64, 64}, .can_choose_subgroups = true}, 32},  /* AMD's RDNA. */
        {{.subgroup_sizes = {8, 32, 32}, .can_choose_subgroups = true}, 32},   /* Intel. */
        {{.subgroup_sizes = {64, 64, 128}, .can_choose_subgroups = true}, 64}, /* Adreno. */
        {{.subgroup_sizes = {4, 32, 32}}, 1},                                  /* MoltenVK. */
    };
    const Rig *rig = *state;
    if (!target_has(&rig->target, PLAIT_FEATURE_SUBGROUPS)) skip();
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        pretend(rig, CASES[i].machine);
        assert_int_equal(facts.target.subgroup_size, CASES[i].size);
        if (CASES[i].machine.can_choose_subgroups)
            assert_true(facts.target.max_group_size <= 16 * CASES[i].size);
    }
}

static void a_small_card_gets_short_submissions(void **state) {
    enum { COUNT = 16 };
    const Machine card = {
        .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        .memory = {2, {{LOCAL, 0}, {COHERENT, 1}}, 2, {{1024 * MIB, 0}, {1024 * MIB, 0}}}};
    Rig *rig = open_as(*state, card);
    Span spans[] = {rig_span(rig, 32 * MIB), rig_span(rig, 32 * MIB)};
    uint32_t addend = 0;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Command commands[COUNT];
    for (int i = 0; i < COUNT; i++) commands[i] = launch_command(step, 1, spans, 2, &addend, 1);
    submissions = 0;
    for (int i = 0; i < COUNT; i++) rig_submit(rig, commands[i]);
    assert_int_equal(submissions, COUNT / 2);
    CALL(rig, record, commands, COUNT, &rig->recording);
    CALL(rig, replay, rig->recording, commands, (bool[COUNT]){false});
    assert_int_equal(submissions, COUNT);
}

int main(void) {
#define PRETENDING(test) cmocka_unit_test_setup_teardown(test, begin_pretending, end_pretending)
    const struct CMUnitTest tests[] = {
        PRETENDING(cached_memory_need_not_be_coherent),
        PRETENDING(a_card_may_show_the_host_little_of_its_memory),
        PRETENDING(an_integrated_gpu_uses_more_than_its_own_heap),
        PRETENDING(plain_vulkan_1_1_is_enough),
        PRETENDING(the_count_of_allocations_is_kept_to),
        PRETENDING(subgroups_have_one_known_size),
        PRETENDING(a_small_card_gets_short_submissions),
    };
    return rig_run_on_own(&VULKAN_BACKEND, tests, COUNT_OF(tests));
}
