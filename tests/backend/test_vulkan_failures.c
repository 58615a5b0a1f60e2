/* Fails each Vulkan call of a small program in turn, by replacing entries of the function table. */
#include "rig.h"

#include "backend/vulkan/api.h"
#include "kernel/compile.h"

#include <string.h>

static VulkanApi real;
static VkResult failure;
static int calls_left, live_objects;
static bool has_failed;

/* A device stays lost, but memory comes back. */
static bool fails_now(void) {
    const bool fails = calls_left-- == 0 || (has_failed && failure == VK_ERROR_DEVICE_LOST);
    has_failed |= fails;
    return fails;
}

/* What a call that fails leaves in its result is undefined. */
#define OBJECT(Type, Info, create, destroy)                                                        \
    static VkResult mock_##create(VkDevice device, const Info *info,                               \
                                  const VkAllocationCallbacks *allocator, Vk##Type *object) {      \
        memset((void *)object, 0xA5, sizeof(Vk##Type));                                            \
        if (fails_now()) return failure;                                                           \
        live_objects++;                                                                            \
        return real.create(device, info, allocator, object);                                       \
    }                                                                                              \
    static void mock_##destroy(VkDevice device, Vk##Type object,                                   \
                               const VkAllocationCallbacks *allocator) {                           \
        live_objects -= object != VK_NULL_HANDLE;                                                  \
        real.destroy(device, object, allocator);                                                   \
    }
#define CREATED(Type) OBJECT(Type, Vk##Type##CreateInfo, Create##Type, Destroy##Type)
#define CALLED(name, parameters, arguments)                                                        \
    static VkResult mock_##name parameters {                                                       \
        return fails_now() ? failure : real.name arguments;                                        \
    }

// clang-format off
#define TYPES(X)                                                                                   \
    X(Buffer) X(CommandPool) X(DescriptorPool) X(DescriptorSetLayout) X(Fence) X(Image)            \
    X(ImageView) X(PipelineCache) X(PipelineLayout) X(QueryPool) X(Sampler) X(ShaderModule)
#define CALLS(X)                                                                                   \
    X(AllocateDescriptorSets, (VkDevice d, const VkDescriptorSetAllocateInfo *i,                   \
      VkDescriptorSet *s), (d, i, s))                                                              \
    X(BeginCommandBuffer, (VkCommandBuffer c, const VkCommandBufferBeginInfo *i), (c, i))          \
    X(BindBufferMemory, (VkDevice d, VkBuffer b, VkDeviceMemory m, VkDeviceSize o), (d, b, m, o))  \
    X(BindImageMemory, (VkDevice d, VkImage i, VkDeviceMemory m, VkDeviceSize o), (d, i, m, o))    \
    X(GetPipelineCacheData, (VkDevice d, VkPipelineCache c, size_t *n, void *p), (d, c, n, p))     \
    X(GetQueryPoolResults, (VkDevice d, VkQueryPool q, uint32_t f, uint32_t c, size_t n, void *p,  \
      VkDeviceSize s, VkQueryResultFlags w), (d, q, f, c, n, p, s, w))                             \
    X(MapMemory, (VkDevice d, VkDeviceMemory m, VkDeviceSize o, VkDeviceSize n,                    \
      VkMemoryMapFlags f, void **p), (d, m, o, n, f, p))                                           \
    X(QueueSubmit, (VkQueue q, uint32_t n, const VkSubmitInfo *i, VkFence f), (q, n, i, f))        \
    X(ResetFences, (VkDevice d, uint32_t n, const VkFence *f), (d, n, f))

TYPES(CREATED)
OBJECT(DeviceMemory, VkMemoryAllocateInfo, AllocateMemory, FreeMemory)
CALLS(CALLED)
// clang-format on

static VkResult mock_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                               const VkComputePipelineCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
    *pipeline = VK_NULL_HANDLE;
    if (fails_now()) return failure;
    live_objects++;
    return real.CreateComputePipelines(device, cache, count, info, allocator, pipeline);
}

static void mock_pipeline_end(VkDevice device, VkPipeline pipeline,
                              const VkAllocationCallbacks *allocator) {
    live_objects -= pipeline != VK_NULL_HANDLE;
    real.DestroyPipeline(device, pipeline, allocator);
}

static VkResult mock_command_buffers(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                     VkCommandBuffer *buffers) {
    for (uint32_t i = 0; i < info->commandBufferCount; i++) buffers[i] = NULL;
    return fails_now() ? failure : real.AllocateCommandBuffers(device, info, buffers);
}

static VkResult mock_end(VkCommandBuffer commands) {
    const VkResult result = real.EndCommandBuffer(commands);
    return fails_now() ? failure : result;
}

/* It waits, so that every run makes the same calls. */
static VkResult mock_fence_status(VkDevice device, VkFence fence) {
    return fails_now() ? failure : real.WaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX);
}

static int install_mocks(void **state) {
    (void)state;
    real = vulkan;
#define INSTALL(name, ...) vulkan.name = mock_##name;
#define INSTALL_BOTH(Type) INSTALL(Create##Type, ) INSTALL(Destroy##Type, )
    TYPES(INSTALL_BOTH)
    CALLS(INSTALL)
    vulkan.AllocateMemory = mock_AllocateMemory;
    vulkan.FreeMemory = mock_FreeMemory;
    vulkan.CreateComputePipelines = mock_pipelines;
    vulkan.DestroyPipeline = mock_pipeline_end;
    vulkan.AllocateCommandBuffers = mock_command_buffers;
    vulkan.EndCommandBuffer = mock_end;
    vulkan.GetFenceStatus = mock_fence_status;
    return 0;
}

static int remove_mocks(void **state) {
    (void)state;
    vulkan = real;
    return 0;
}

typedef struct {
    Rig rig;
    Ir ir;
    Bytes code, binary;
    Memory *texture;
} Program;

static plait_status load_and_allocate(Program *program, Span *spans) {
    Rig *rig = &program->rig;
    const Backend *backend = rig->backend;
    TRY(backend->load(rig->driver, &program->ir, &program->code, &program->binary,
                      &rig->executables[rig->executable_count]));
    rig->executable_count++;
    for (int i = 0; i < 2; i++) {
        spans[i] = (Span){.size = STEP_GROUP * sizeof(uint32_t)};
        TRY(backend->allocate(rig->driver, spans[i].size, &spans[i].memory));
        rig->memories[rig->memory_count++] = spans[i].memory;
    }
    return PLAIT_OK;
}

static plait_status use_everything(Program *program) {
    const TextureShape shape = {PLAIT_U8, 4, 2, {8, 8, 1}};
    Rig *rig = &program->rig;
    const Backend *backend = rig->backend;
    Span spans[2];
    TRY(load_and_allocate(program, spans));
    uint32_t word = 5;
    TRY(backend->upload(rig->driver, spans[0], 0, &word, sizeof word));
    TRY(backend->textures->create(rig->driver, &shape, &program->texture));
    TRY(backend->textures->fill(rig->driver, program->texture, &shape, spans[0], 32));
    uint32_t addend = 1;
    Command step = launch_command(rig->executables[0], 1, spans, 2, &addend, 1);
    TRY(backend->timestamp(rig->driver, 0));
    TRY(backend->submit(rig->driver, &step));
    TRY(backend->read_timestamps(rig->driver, 1, &(double){0}));
    TRY(backend->record(rig->driver, &step, 1, &rig->recording));
    for (addend = 2; addend < 4; addend++)
        TRY(backend->replay(rig->driver, rig->recording, &step, &(bool){true}));
    TRY(backend->download(rig->driver, spans[1], 0, &word, sizeof word));
    assert_int_equal(word, 5 * 3 + 3);
    return PLAIT_OK;
}

static void give_back(Program *program) {
    Rig *rig = &program->rig;
    rig_clean(&(void *){rig});
    if (program->texture) rig->backend->textures->destroy(rig->driver, program->texture);
    program->texture = NULL;
    bytes_free(&program->binary);
}

static void check_reported(plait_status status) {
    const bool has_stopped = strstr(error_detail(), "has stopped");
    if (status == PLAIT_OK) return;
    assert_non_null(strstr(error_detail(), vulkan_result_text(failure)));
    const bool is_passing = failure != VK_ERROR_DEVICE_LOST && !has_stopped;
    assert_int_equal(status, is_passing ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE);
}

/* On one VkDevice, which takes long to make. */
static void run_once(Program *program, const plait_native_queue *queue) {
    Rig *rig = &program->rig;
    DeviceFacts facts = {0};
    plait_status status = rig->backend->interop->adopt_queue(queue, false, &facts, &rig->driver);
    check_reported(status);
    if (status != PLAIT_OK) return;
    status = use_everything(program);
    check_reported(status);
    if (status == PLAIT_ERROR_MEMORY) {
        give_back(program);
        CHECK(use_everything(program));
    }
    give_back(program);
    rig->backend->close(rig->driver);
}

static void fail_each_call(const Rig *rig, VkResult result) {
    plait_native_queue queue = {0};
    rig->backend->interop->lend_queue(rig->driver, &queue);
    Program program = {.rig = *rig};
    CHECK(kernel_compile(STEP_KERNEL, &PORTABLE_FLOOR, &program.ir));
    CHECK(rig->backend->generate(&program.ir, &PORTABLE_FLOOR, &program.code));
    failure = result;
    int place = 0;
    do {
        calls_left = place++;
        has_failed = false;
        run_once(&program, &queue);
        assert_int_equal(live_objects, 0);
    } while (has_failed);
    assert_true(place > 100);
    ir_free(&program.ir);
    bytes_free(&program.code);
}

static void memory_may_run_out_in_any_call(void **state) {
    fail_each_call(*state, VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

static void the_device_may_be_lost_in_any_call(void **state) {
    fail_each_call(*state, VK_ERROR_DEVICE_LOST);
}

int main(void) {
#define MOCKED(function) cmocka_unit_test_setup_teardown(function, install_mocks, remove_mocks)
    const struct CMUnitTest tests[] = {
        MOCKED(memory_may_run_out_in_any_call),
        MOCKED(the_device_may_be_lost_in_any_call),
    };
    return rig_run_on_own(&VULKAN_BACKEND, tests, COUNT_OF(tests));
}
