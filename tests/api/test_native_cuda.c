/* Working beside code that uses the CUDA driver API. */
#include "support/native.h"

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxPushCurrent_v2, void *)                                                                 \
    X(cuCtxPopCurrent_v2, void **)                                                                 \
    X(cuStreamCreate, void **, unsigned)                                                           \
    X(cuStreamDestroy_v2, void *)                                                                  \
    X(cuStreamSynchronize, void *)                                                                 \
    X(cuMemAlloc_v2, uint64_t *, size_t)                                                           \
    X(cuMemFree_v2, uint64_t)                                                                      \
    X(cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *)                                \
    X(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)

#define DECLARE(name, ...) static int (*(name))(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

static void load(const plait_native_queue *queue) {
    (void)queue;
    void *library = native_library((const char *[]){"libcuda.so.1", "nvcuda.dll", NULL});
#define FIND(name, ...) native_function(library, #name, (void *)&(name));
    DRIVER_FUNCTIONS(FIND)
}

static void leave(const char *call, int result) {
    void *popped = NULL;
    check_range(call, result, 0, 0);
    CHECK_EQUAL(cuCtxPopCurrent_v2(&popped), 0);
}

#define CALL(queue, call)                                                                          \
    (CHECK_EQUAL(cuCtxPushCurrent_v2((queue)->context), 0), leave(#call, call))

static uint64_t create(const plait_native_queue *queue, size_t bytes) {
    uint64_t address = 0;
    CALL(queue, cuMemAlloc_v2(&address, bytes));
    return address;
}

static void destroy(const plait_native_queue *queue, uint64_t handle) {
    CALL(queue, cuMemFree_v2(handle));
}

static void write_buffer(const plait_native_queue *queue, plait_native_buffer to,
                         const void *data) {
    CALL(queue, cuMemcpyHtoDAsync_v2(to.handle + to.offset, data, to.bytes, queue->queue));
    CALL(queue, cuStreamSynchronize(queue->queue));
}

static void read_buffer(const plait_native_queue *queue, plait_native_buffer from, void *data) {
    CALL(queue, cuMemcpyDtoHAsync_v2(data, from.handle + from.offset, from.bytes, queue->queue));
    CALL(queue, cuStreamSynchronize(queue->queue));
}

static void open_queue(plait_native_queue *queue) {
    CALL(queue, cuStreamCreate(&queue->queue, 0));
}

static void close_queue(const plait_native_queue *queue) {
    CALL(queue, cuStreamDestroy_v2(queue->queue));
}

static const NativeApi CUDA = {
    .backend = "cuda",
    .kernel = {.size = sizeof(plait_native_source),
               .language = PLAIT_LANGUAGE_CUDA,
               .code = "extern \"C\" __global__ void __launch_bounds__(256)\n"
                       "accumulate(const float *__restrict__ x, unsigned width, float *y,\n"
                       "           unsigned long long halves, const float scale) {\n"
                       "    unsigned row = blockIdx.y * blockDim.y + threadIdx.y;\n"
                       "    unsigned i = row * width + blockIdx.x * blockDim.x + threadIdx.x;\n"
                       "    unsigned whole = unsigned(halves >> 32) - unsigned(halves) + row;\n"
                       "    y[i] += scale * x[i] + float(whole);\n"
                       "} // No line break follows.",
               .entry = "accumulate",
               .signature = NATIVE_SIGNATURE,
               .group_size = {4, 2}},
    .broken_code = "extern \"C\" __global__ void accumulate(float *y) { y[0] = never_declared; }",
    .broken_log = "never_declared",
    .alignment = 16,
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
        "const buffer f32 x; param u32 width; buffer f32 y;",
        "const buffer f32 x; param u32 width; buffer f32 y; param u32 halves; param f32 scale;",
        "const buffer f32 x; param u32 width; param u64 halves; buffer f32 y; param f32 scale;",
        (NATIVE_SIGNATURE "param u32 extra;"),
    };
    plait_native_source source = CUDA.kernel;
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        source.signature = signatures[i];
        native_check_refused(source, PLAIT_ERROR_KERNEL, "do not match the signature");
    }
    source.code = "__global__ void accumulate(float *y) { y[0] = 1; }";
    source.signature = "buffer f32 y;";
    native_check_refused(source, PLAIT_ERROR_KERNEL, "extern \"C\"");
}

static void large_groups_are_refused(void) {
    static const uint32_t sizes[][3] = {{64, 64, 1}, {512, 1, 1}, {1, 1, 65}, {65536, 65536, 1}};
    plait_native_source source = CUDA.kernel;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        memcpy(source.group_size, sizes[i], sizeof sizes[i]);
        native_check_refused(source, PLAIT_ERROR_UNSUPPORTED, "threads");
    }
}

static void unreachable_memory_is_refused(void) {
    _Alignas(16) static const float pageable[4];
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = {sizeof buffer, (uintptr_t)pageable, 0, sizeof pageable};
    CHECK_ERROR(plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(4), &buffer, NULL, NULL),
                PLAIT_ERROR_ARGUMENT);
    buffer = (plait_native_buffer){sizeof buffer, create(&queue, 256), 0, 64 << 20};
    CHECK_ERROR(
        plait_from_native(target.device, PLAIT_U8, PLAIT_SHAPE(64 << 20), &buffer, NULL, NULL),
        PLAIT_ERROR_ARGUMENT);
    destroy(&queue, buffer.handle);
}

FUNCTION(squared, plait_matmul(x[0], x[0]))

/* The product is large enough for cuBLASLt, which must be told of the lower alignment, and is
 * recorded although the default stream cannot be captured. */
static void product_runs_on_the_default_stream(void) {
    enum { SIDE = 672, BYTES = SIDE * SIDE * sizeof(float) };
    plait_native_queue queue = native_queue();
    queue.queue = NULL;
    plait_device device = plait_device_from_native("cuda", &queue, &target.options);
    plait_native_buffer buffer = {sizeof buffer, create(&queue, 16 + BYTES), 16, BYTES};
    float *values = allocate_zeroed(BYTES);
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++) values[i] = 2;
    write_buffer(&queue, buffer, values);
    free(values);

    plait_scope scope = plait_scope_begin();
    plait_shape shape = PLAIT_SHAPE(SIDE, SIDE);
    plait_tensor x = plait_from_native(device, PLAIT_F32, shape, &buffer, NULL, NULL);
    plait_program program = plait_compile(squared, NULL, 1, 0, 1);
    CHECK_VALUES(run_on(program, evaluated(plait_ones(device, PLAIT_F32, shape))), SIDE);
    CHECK_VALUES(run_on(program, x), 4 * SIDE);
    CHECK_OK(plait_program_release(program));
    plait_scope_end(scope);
    CHECK_OK(plait_device_close(device));
    destroy(&queue, buffer.handle);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(other_signatures_are_refused),
        TEST(large_groups_are_refused),
        TEST(unreachable_memory_is_refused),
        TEST(product_runs_on_the_default_stream),
    };
    return native_run(argc, argv, &CUDA, tests, sizeof tests / sizeof *tests);
}
