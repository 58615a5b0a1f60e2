/* <plait/native.h> beside a user's WebGPU code. The user's devices have no error callback, so
 * wgpu-native aborts at any error that Plait lets slip. */
#include "support/native.h"

enum {
    SUCCESS = 1,
    NO_ERROR_TYPE = 1,
    FILTER_VALIDATION = 1,
    SPONTANEOUS = 3,
    MAP_READ = 1,
    USAGE_MAP_READ = 1,
    USAGE_COPY_SOURCE = 4,
    USAGE_COPY_DESTINATION = 8,
    USAGE_STORAGE = 0x80,
    USAGE = USAGE_STORAGE | USAGE_COPY_SOURCE | USAGE_COPY_DESTINATION,
};

typedef struct Text {
    const char *data;
    size_t length;
} Text;

typedef struct BufferDescriptor {
    void *next;
    Text label;
    uint64_t usage, size;
    uint32_t is_mapped;
} BufferDescriptor;

typedef struct Callback {
    void *next;
    uint32_t mode;
    void (*function)(void);
    void *contexts[2];
} Callback;

#define CALL_BACK(function, context)                                                               \
    ((Callback){NULL, SPONTANEOUS, (void (*)(void))(function), {context}})

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(uint64_t, AdapterRequestDevice, void *, const void *, Callback)                              \
    X(void, BufferDestroy, void *)                                                                 \
    X(const void *, BufferGetConstMappedRange, void *, size_t, size_t)                             \
    X(uint64_t, BufferMapAsync, void *, uint64_t, size_t, size_t, Callback)                        \
    X(void, BufferRelease, void *)                                                                 \
    X(void, BufferUnmap, void *)                                                                   \
    X(void, CommandBufferRelease, void *)                                                          \
    X(void, CommandEncoderCopyBufferToBuffer, void *, void *, uint64_t, void *, uint64_t, uint64_t)\
    X(void *, CommandEncoderFinish, void *, const void *)                                          \
    X(void, CommandEncoderRelease, void *)                                                         \
    X(void *, DeviceCreateBuffer, void *, const BufferDescriptor *)                                \
    X(void *, DeviceCreateCommandEncoder, void *, const void *)                                    \
    X(void *, DeviceGetQueue, void *)                                                              \
    X(bool, DevicePoll, void *, uint32_t, const void *)                                            \
    X(uint64_t, DevicePopErrorScope, void *, Callback)                                             \
    X(void, DevicePushErrorScope, void *, uint32_t)                                                \
    X(void, DeviceRelease, void *)                                                                 \
    X(void, QueueRelease, void *)                                                                  \
    X(void, QueueSubmit, void *, size_t, void *const *)                                            \
    X(void, QueueWriteBuffer, void *, void *, uint64_t, const void *, size_t)
/* clang-format on */

#define DECLARE(Result, name, ...) Result (*(name))(__VA_ARGS__);
static struct { FUNCTIONS(DECLARE) } gpu;

static void load(const plait_native_queue *queue) {
    (void)queue;
    if (gpu.QueueWriteBuffer) return;
    const char *chosen = getenv("PLAIT_WGPU_LIBRARY");
    const char *const names[] = {chosen, "libwgpu_native.so", "libwgpu_native.dylib",
                                 "wgpu_native.dll", NULL};
    void *library = native_library(chosen && *chosen ? names : names + 1);
#define LOAD(Result, name, ...) native_function(library, "wgpu" #name, (void *)&gpu.name);
    FUNCTIONS(LOAD)
}

static void *buffer_of(uint64_t handle) {
    return (void *)(uintptr_t)handle;
}

static uint64_t create_with(const plait_native_queue *queue, BufferDescriptor descriptor) {
    return (uintptr_t)gpu.DeviceCreateBuffer(queue->context, &descriptor);
}

static uint64_t create(const plait_native_queue *queue, size_t bytes) {
    return create_with(queue, (BufferDescriptor){.usage = USAGE, .size = bytes});
}

static void destroy(const plait_native_queue *queue, uint64_t handle) {
    (void)queue;
    gpu.BufferRelease(buffer_of(handle));
}

static void write_buffer(const plait_native_queue *queue, plait_native_buffer to,
                         const void *data) {
    gpu.QueueWriteBuffer(queue->queue, buffer_of(to.handle), to.offset, data, to.bytes);
}

static void on_mapped(uint32_t status, Text message, void *result, void *unused) {
    (void)message, (void)unused;
    *(uint32_t *)result = status;
}

static void read_buffer(const plait_native_queue *queue, plait_native_buffer from, void *data) {
    BufferDescriptor descriptor = {.usage = USAGE_MAP_READ | USAGE_COPY_DESTINATION,
                                   .size = from.bytes};
    void *readable = gpu.DeviceCreateBuffer(queue->context, &descriptor);
    void *encoder = gpu.DeviceCreateCommandEncoder(queue->context, NULL);
    gpu.CommandEncoderCopyBufferToBuffer(encoder, buffer_of(from.handle), from.offset, readable, 0,
                                         from.bytes);
    void *commands = gpu.CommandEncoderFinish(encoder, NULL);
    gpu.QueueSubmit(queue->queue, 1, &commands);
    uint32_t status = 0;
    Callback callback = CALL_BACK(on_mapped, &status);
    gpu.BufferMapAsync(readable, MAP_READ, 0, from.bytes, callback);
    gpu.DevicePoll(queue->context, true, NULL);
    assert_int_equal(status, SUCCESS);
    memcpy(data, gpu.BufferGetConstMappedRange(readable, 0, from.bytes), from.bytes);
    gpu.BufferUnmap(readable);
    gpu.CommandBufferRelease(commands);
    gpu.CommandEncoderRelease(encoder);
    gpu.BufferRelease(readable);
}

static void on_device(uint32_t status, void *device, Text message, void *queue, void *unused) {
    (void)message, (void)unused;
    ((plait_native_queue *)queue)->context = status == SUCCESS ? device : NULL;
}

static void open_queue(plait_native_queue *queue) {
    Callback callback = CALL_BACK(on_device, queue);
    gpu.AdapterRequestDevice(queue->adapter, NULL, callback);
    assert_non_null(queue->context);
    queue->queue = gpu.DeviceGetQueue(queue->context);
}

static void close_queue(const plait_native_queue *queue) {
    gpu.QueueRelease(queue->queue);
    gpu.DeviceRelease(queue->context);
}

#define BUFFERS(type)                                                                              \
    "@group(0) @binding(0) var<storage, read> x: " type ";\n"                                      \
    "@group(0) @binding(1) var<storage, read_write> y: " type ";\n"

static const char SOURCE[] =
    BUFFERS("array<f32>") "struct Params { width: u32, halves: vec2u, scale: f32 } // \xC3\xA9 "
                          "\xE2\x88\x91\n"
                          "@group(0) @binding(2) var<uniform> p: Params;\n"
                          "@compute @workgroup_size(4, 2)\n"
                          "fn accumulate(@builtin(global_invocation_id) id: vec3u) {\n"
                          "    let i = id.y * p.width + id.x;\n"
                          "    y[i] += p.scale * x[i] + f32(p.halves.y - p.halves.x + id.y);\n"
                          "}\n";

#define ADD_SOURCE(type, threads)                                                                  \
    BUFFERS(type)                                                                                  \
    "@compute @workgroup_size(" threads ")\n"                                                      \
    "fn add(@builtin(global_invocation_id) id: vec3u) { y[id.x] += x[id.x]; }\n"

static const NativeApi WEBGPU = {
    .backend = "webgpu",
    .kernel = {.size = sizeof(plait_native_source),
               .language = PLAIT_LANGUAGE_WGSL,
               .code = SOURCE,
               .entry = "accumulate",
               .signature = NATIVE_SIGNATURE},
    .broken_code = "@compute @workgroup_size(1) fn accumulate() { let a = never_declared; }",
    .broken_log = "never_declared",
    .alignment = 256,
    .load = load,
    .create = create,
    .destroy = destroy,
    .write = write_buffer,
    .read = read_buffer,
    .open_queue = open_queue,
    .close_queue = close_queue,
};

static plait_native_source add_source(const char *code) {
    return (plait_native_source){.size = sizeof(plait_native_source),
                                 .language = PLAIT_LANGUAGE_WGSL,
                                 .code = code,
                                 .entry = "add",
                                 .signature = "const buffer f32 x; buffer f32 y;"};
}

static void wrong_kernels_are_refused(void) {
    static const char *const signatures[] = {
        "const buffer f32 x; buffer f32 y;",
        "const buffer f32 x; buffer f32 y; param u32 width;",
        "buffer f32 x; const buffer f32 y; param u32 w; param u64 h; param f32 s;",
    };
    plait_native_source source = WEBGPU.kernel;
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        source.signature = signatures[i];
        native_check_refused(source, PLAIT_ERROR_KERNEL, "binding");
    }
    native_check_refused(add_source(ADD_SOURCE("array<f32>", "512, 512")), PLAIT_ERROR_KERNEL,
                         "workgroup size");
    native_check_refused(add_source(ADD_SOURCE("array<f32, 4096>", "1")), PLAIT_ERROR_KERNEL,
                         "these buffers");
    native_check_refused(add_source(""), PLAIT_ERROR_KERNEL, "empty");
    native_check_refused(add_source("fn \xE9t\xFF"), PLAIT_ERROR_KERNEL, "UTF-8");
}

/* With and without room in the buffer for the rest of the last vector. */
static void last_vector_is_read_whole(void) {
    plait_native_source source = add_source(ADD_SOURCE("array<vec4f>", "1"));
    plait_kernel kernel = plait_kernel_create_native(&source, NULL);
    plait_native_queue queue = native_queue();
    for (size_t room = 0; room <= 4; room += 4) {
        plait_native_buffer buffer = {sizeof buffer, create(&queue, 256 + 28 + room), 256, 28};
        plait_scope scope = plait_scope_begin();
        const plait_tensor arguments[] = {
            plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(7), &buffer, NULL, NULL),
            ONES(PLAIT_F32, 7)};
        plait_tensor sums[2];
        for (int turn = 0; turn < 2; turn++) {
            queue = native_queue();
            write_buffer(&queue, buffer, (const float[]){1, 2, 3, 4, 5, 6, (float)(7 + turn)});
            CHECK_OK(plait_launch(kernel, (plait_grid){2, 1, 1}, arguments, 2, &sums[turn], 1));
        }
        CHECK_VALUES(sums[0], 2, 3, 4, 5, 6, 7, 8);
        CHECK_VALUES(sums[1], 2, 3, 4, 5, 6, 7, 9);
        CHECK_VALUES(plait_neg(arguments[0]), -1, -2, -3, -4, -5, -6, -8);
        CHECK_VALUES(with_part(arguments[0], 0, 1, plait_float(0)), 0, 2, 3, 4, 5, 6, 8);
        plait_scope_end(scope);
        destroy(&queue, buffer.handle);
    }
    CHECK_OK(plait_kernel_release(kernel));
}

static void check_unwrappable(plait_device device, uint64_t handle, const char *text) {
    plait_native_buffer buffer = {sizeof buffer, handle, 0, 64};
    CHECK_ERROR(plait_from_native(device, PLAIT_F32, PLAIT_SHAPE(16), &buffer, NULL, NULL),
                PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE(text);
    destroy(NULL, handle);
}

static void errors_on_the_users_device_are_caught(void) {
    plait_native_queue lent = native_queue();
    plait_native_queue queue = lent;
    open_queue(&queue);
    plait_device device = plait_device_from_native("webgpu", &queue, &target.options);
    plait_scope scope = plait_scope_begin();
    uint64_t destroyed = create(&queue, 64);
    gpu.BufferDestroy(buffer_of(destroyed));
    check_unwrappable(device, destroyed, "destroyed");
    check_unwrappable(device, create(&queue, 60), "60 bytes");
    check_unwrappable(device, create(&lent, 64), "could not read");
    BufferDescriptor descriptor = {.usage = USAGE_STORAGE, .size = 64};
    check_unwrappable(device, create_with(&queue, descriptor), "usage");
    descriptor = (BufferDescriptor){.usage = USAGE, .size = 64, .is_mapped = true};
    check_unwrappable(device, create_with(&queue, descriptor), "mapped");

    plait_tensor x = plait_arange(device, PLAIT_F32, 0, 3, 1);
    plait_native_source source = add_source(WEBGPU.broken_code);
    plait_kernel kernel = plait_kernel_create_native(&source, NULL);
    plait_tensor result = NO_TENSOR;
    CHECK_STATUS(plait_launch(kernel, (plait_grid){1, 1, 1}, (plait_tensor[]){x, x}, 2, &result, 1),
                 PLAIT_ERROR_KERNEL);
    CHECK_VALUES(plait_add(x, x), 0, 2, 4);
    CHECK_OK(plait_kernel_release(kernel));
    plait_scope_end(scope);
    CHECK_OK(plait_device_close(device));
    close_queue(&queue);
}

static void destroyed_buffer_is_an_error(void) {
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = {sizeof buffer, create(&queue, 64), 0, 64};
    plait_tensor x =
        plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(16), &buffer, NULL, NULL);
    CHECK_VALUES(plait_add(x, plait_float(1)), 1);
    gpu.BufferDestroy(buffer_of(buffer.handle));
    destroy(&queue, buffer.handle);
    CHECK_READ(plait_add(x, plait_float(1)), PLAIT_ERROR_ARGUMENT);
    CHECK_READ(x, PLAIT_ERROR_ARGUMENT);
    CHECK_VALUES(plait_neg(VECTOR(PLAIT_F32, 1, 2)), -1, -2);
}

static void on_scope(uint32_t status, uint32_t type, Text message, void *has_error, void *unused) {
    (void)message, (void)unused;
    *(bool *)has_error = status == SUCCESS && type != NO_ERROR_TYPE;
}

static void users_errors_stay_the_users(void) {
    const BufferDescriptor without_usage = {.size = 64};
    plait_native_queue queue = native_queue();
    destroy(&queue, create_with(&queue, without_usage));
    gpu.DevicePushErrorScope(queue.context, FILTER_VALIDATION);
    destroy(&queue, create_with(&queue, without_usage));
    CHECK_VALUES(plait_neg(VECTOR(PLAIT_F32, 1, 2)), -1, -2);
    bool has_error = false;
    Callback callback = CALL_BACK(on_scope, &has_error);
    gpu.DevicePopErrorScope(queue.context, callback);
    CHECK_EQUAL(has_error, true);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(wrong_kernels_are_refused),
        TEST(last_vector_is_read_whole),
        TEST(errors_on_the_users_device_are_caught),
        TEST(destroyed_buffer_is_an_error),
        TEST(users_errors_stay_the_users),
    };
    return native_run(argc, argv, &WEBGPU, tests, sizeof tests / sizeof *tests);
}
