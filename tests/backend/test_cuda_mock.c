/* The CUDA back end on a driver that does no work, and whose calls fail in turn. */
#include "backend/cuda/device.h"
#include "rig.h"

#include <stdlib.h>
#include <string.h>

enum { ILLEGAL_ADDRESS = 700 };

static struct {
    int calls_left; /* Before the one that fails. */
    CudaResult failure;
    bool has_failed;
    int objects, pushed_contexts;
    CudaStream *captured;
} mock;

/* A lack of memory passes, but any other failure sticks. */
static CudaResult outcome(void) {
    const bool is_stuck = mock.has_failed && mock.failure != CUDA_OUT_OF_MEMORY;
    if (mock.calls_left-- != 0 && !is_stuck) return CUDA_OK;
    mock.has_failed = true;
    return mock.failure;
}

/* Stores a pointer or a 64-bit handle. */
static CudaResult make(void *slot, size_t bytes) {
    const CudaResult result = outcome();
    if (result != CUDA_OK) return result;
    void *object = calloc(1, bytes);
    memcpy(slot, (const void *)&object, sizeof object);
    mock.objects++;
    return CUDA_OK;
}

static CudaResult destroy(void *object) {
    free(object);
    mock.objects--;
    return CUDA_OK;
}

/* X(name, result, parameters). */
/* clang-format off */
#define MOCKS(X)                                                                                   \
    X(cuGetErrorString, (*text = "mock", CUDA_OK), CudaResult code, const char **text)             \
    X(cuDevicePrimaryCtxRetain, outcome(), CudaContext **context, int card)                        \
    X(cuCtxPushCurrent, (mock.pushed_contexts++, CUDA_OK), CudaContext *context)                   \
    X(cuCtxPopCurrent, (mock.pushed_contexts--, CUDA_OK), CudaContext **context)                   \
    X(cuStreamCreate, make((void *)made, 1), CudaStream **made, unsigned flags)                    \
    X(cuStreamDestroy, destroy(stream), CudaStream *stream)                                        \
    X(cuStreamSynchronize, outcome(), CudaStream *stream)                                          \
    X(cuStreamBeginCapture, (mock.captured = stream, outcome()), CudaStream *stream, int mode)     \
    X(cuStreamEndCapture, make((void *)made, 1), CudaStream *stream, CudaGraph **made)             \
    X(cuEventCreate, make((void *)made, 1), CudaEvent **made, unsigned flags)                      \
    X(cuEventDestroy, destroy(event), CudaEvent *event)                                            \
    X(cuEventRecord, outcome(), CudaEvent *event, CudaStream *stream)                              \
    X(cuMemAlloc, make((void *)made, bytes), CudaAddress *made, size_t bytes)                      \
    X(cuMemFree, destroy(address), CudaAddress address)                                            \
    X(cuMemHostAlloc, make((void *)made, bytes), void **made, size_t bytes, unsigned flags)        \
    X(cuMemHostGetDevicePointer, (*to = host, outcome()), CudaAddress *to, void *host, unsigned f) \
    X(cuMemFreeHost, destroy(host), void *host)                                                    \
    X(cuMemcpyHtoDAsync, outcome(), CudaAddress to, const void *from, size_t n, CudaStream *s)     \
    X(cuMemcpyAsync, outcome(), char *to, const char *from, size_t n, CudaStream *s)               \
    X(cuMemsetD32Async, outcome(), CudaAddress to, unsigned word, size_t n, CudaStream *s)         \
    X(cuArray3DCreate, make((void *)made, 1), CudaArray **made, const CudaArrayShape *shape)       \
    X(cuArrayDestroy, destroy(array), CudaArray *array)                                            \
    X(cuTexObjectCreate, make(made, 1), uint64_t *made, const CudaResource *resource,              \
      const CudaSampling *sampling, const void *view)                                              \
    X(cuTexObjectDestroy, destroy((void *)(uintptr_t)object), uint64_t object)                     \
    X(cuGraphCreate, make((void *)made, 1), CudaGraph **made, unsigned flags)                      \
    X(cuGraphDestroy, destroy(graph), CudaGraph *graph)                                            \
    X(cuGraphAddChildGraphNode, outcome(), CudaNode **node, CudaGraph *graph,                      \
      CudaNode *const *earlier, size_t count, CudaGraph *child)                                    \
    X(cuGraphInstantiateWithFlags, make((void *)made, 1), CudaGraphExec **made, CudaGraph *graph,  \
      unsigned long long flags)                                                                    \
    X(cuGraphExecDestroy, destroy(ready), CudaGraphExec *ready)                                    \
    X(cuGraphLaunch, outcome(), CudaGraphExec *ready, CudaStream *stream)
/* clang-format on */

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define DEFINE_MOCK(name, result, ...)                                                             \
    static int mock_##name(__VA_ARGS__) {                                                          \
        return result;                                                                             \
    }
#define INSTALL_MOCK(name, ...) .name = mock_##name,
MOCKS(
    DEFINE_MOCK) // NOLINT(readability-non-const-parameter,performance-no-int-to-ptr,misc-unused-parameters)

typedef struct {
    Driver *driver;
    Memory *memory, *host, *texture;
    Recording *recording;
} Objects;

static plait_status use_everything(Objects *made) {
    const Backend *cuda = &CUDA_BACKEND;
    uint32_t words[4] = {0};
    void *pointer = NULL;
    TRY(cuda->open(0, &PORTABLE_FLOOR, &made->driver));
    Driver *driver = made->driver;
    TRY(cuda->allocate(driver, SPAN_ALIGNMENT, &made->memory));
    TRY(cuda->interop->allocate_host(driver, SPAN_ALIGNMENT, &made->host, &pointer));
    TRY(cuda->textures->create(driver, &(TextureShape){PLAIT_U8, 1, 2, {1, 1, 1}}, &made->texture));
    TRY(cuda_workspace_reserve((CudaDevice *)driver, 1, "a test"));
    TRY(cuda_workspace_reserve((CudaDevice *)driver, 3 << 20, "a test"));
    Span span = {made->memory, 0, SPAN_ALIGNMENT};
    const Command fill = fill_command(&span, words);
    TRY(cuda->upload(driver, span, 0, words, sizeof words));
    TRY(cuda->timestamp(driver, 0));
    TRY(cuda->submit(driver, &fill));
    TRY(cuda->record(driver, &fill, 1, &made->recording));
    TRY(cuda->replay(driver, made->recording, &fill, &(bool){false}));
    return cuda->download(driver, span, 0, words, sizeof words);
}

static void give_back(const Objects *made) {
    const Backend *cuda = &CUDA_BACKEND;
    if (made->recording) cuda->discard(made->driver, made->recording);
    if (made->texture) cuda->textures->destroy(made->driver, made->texture);
    if (made->host) cuda->deallocate(made->driver, made->host);
    if (made->memory) cuda->deallocate(made->driver, made->memory);
    if (made->driver) cuda->close(made->driver);
}

static void fail_each_call(CudaResult failure, plait_status expected) {
    int turn = 0;
    do {
        mock.calls_left = turn++;
        mock.failure = failure;
        mock.has_failed = false;
        Objects made = {0};
        const plait_status status = use_everything(&made);
        assert_int_equal(status, mock.has_failed ? expected : PLAIT_OK);
        give_back(&made);
        assert_int_equal(mock.objects, 0);
        assert_int_equal(mock.pushed_contexts, 0);
    } while (mock.has_failed);
    assert_true(turn > 25);
}

static void the_lent_stream_is_never_captured(void **state) {
    (void)state;
    mock.calls_left = -1;
    mock.has_failed = false;
    Objects made = {0};
    plait_native_queue lent = {0};
    CHECK(use_everything(&made));
    CUDA_BACKEND.interop->lend_queue(made.driver, &lent);
    assert_non_null(mock.captured);
    assert_ptr_not_equal(mock.captured, lent.queue);
    give_back(&made);
}

static void a_lack_of_memory_leaks_nothing(void **state) {
    (void)state;
    fail_each_call(CUDA_OUT_OF_MEMORY, PLAIT_ERROR_MEMORY);
}

static void a_lost_device_leaks_nothing(void **state) {
    (void)state;
    fail_each_call(ILLEGAL_ADDRESS, PLAIT_ERROR_DEVICE);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_lent_stream_is_never_captured),
                                       cmocka_unit_test(a_lack_of_memory_leaks_nothing),
                                       cmocka_unit_test(a_lost_device_leaks_nothing)};
    cuda_api = (CudaApi){MOCKS(INSTALL_MOCK)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
