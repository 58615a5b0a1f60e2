/* <plait/native.h> beside a user's OpenCL code. */
#include "support/native.h"

#include <sched.h>

enum {
    OUT_OF_ORDER = 1,
    READ_WRITE = 1,
    WRITE_ONLY = 2,
    REGION = 0x1220,
    ALIGNMENT = 256,
    COUNT = 48,
};

#define EVENTS uint32_t, const void *, void *

static struct {
    void *(*CreateContext)(const intptr_t *, uint32_t, void *const *, void *, void *, int32_t *);
    int32_t (*ReleaseContext)(void *);
    void *(*CreateCommandQueue)(void *, void *, uint64_t, int32_t *);
    int32_t (*ReleaseCommandQueue)(void *);
    void *(*CreateBuffer)(void *, uint64_t, size_t, void *, int32_t *);
    void *(*CreateSubBuffer)(void *, uint64_t, uint32_t, const size_t *, int32_t *);
    int32_t (*ReleaseMemObject)(void *);
    int32_t (*EnqueueReadBuffer)(void *, void *, uint32_t, size_t, size_t, void *, EVENTS);
    int32_t (*EnqueueWriteBuffer)(void *, void *, uint32_t, size_t, size_t, const void *, EVENTS);
    void *(*CreateUserEvent)(void *, int32_t *);
    int32_t (*SetUserEventStatus)(void *, int32_t);
    int32_t (*EnqueueBarrierWithWaitList)(void *, EVENTS);
    int32_t (*ReleaseEvent)(void *);
} cl;

#define LOAD(name) native_function(library, "cl" #name, (void *)&cl.name)

static void load(const plait_native_queue *queue) {
    (void)queue;
    if (cl.CreateContext) return;
    void *library = native_library(
        (const char *const[]){"libOpenCL.so.1", "libOpenCL.so", "OpenCL.dll",
                              "/System/Library/Frameworks/OpenCL.framework/OpenCL", NULL});
    LOAD(CreateContext);
    LOAD(ReleaseContext);
    LOAD(CreateCommandQueue);
    LOAD(ReleaseCommandQueue);
    LOAD(CreateBuffer);
    LOAD(CreateSubBuffer);
    LOAD(ReleaseMemObject);
    LOAD(EnqueueReadBuffer);
    LOAD(EnqueueWriteBuffer);
    LOAD(CreateUserEvent);
    LOAD(SetUserEventStatus);
    LOAD(EnqueueBarrierWithWaitList);
    LOAD(ReleaseEvent);
}

static void *object_of(uint64_t handle) {
    return (void *)(uintptr_t)handle;
}

static uint64_t create_with(const plait_native_queue *queue, uint64_t flags, size_t bytes) {
    int32_t result = 0;
    void *buffer = cl.CreateBuffer(queue->context, flags, bytes, NULL, &result);
    assert_int_equal(result, 0);
    return (uintptr_t)buffer;
}

static uint64_t create(const plait_native_queue *queue, size_t bytes) {
    return create_with(queue, READ_WRITE, bytes);
}

static void destroy(const plait_native_queue *queue, uint64_t handle) {
    (void)queue;
    CHECK_EQUAL(cl.ReleaseMemObject(object_of(handle)), 0);
}

static void write_buffer(const plait_native_queue *queue, plait_native_buffer to,
                         const void *data) {
    CHECK_EQUAL(cl.EnqueueWriteBuffer(queue->queue, object_of(to.handle), true, to.offset, to.bytes,
                                      data, 0, NULL, NULL),
                0);
}

static void read_buffer(const plait_native_queue *queue, plait_native_buffer from, void *data) {
    CHECK_EQUAL(cl.EnqueueReadBuffer(queue->queue, object_of(from.handle), true, from.offset,
                                     from.bytes, data, 0, NULL, NULL),
                0);
}

static void open_queue(plait_native_queue *queue) {
    int32_t result = 0;
    queue->context = cl.CreateContext(NULL, 1, &queue->adapter, NULL, NULL, &result);
    assert_int_equal(result, 0);
    queue->queue = cl.CreateCommandQueue(queue->context, queue->adapter, 0, &result);
    assert_int_equal(result, 0);
}

static void close_queue(const plait_native_queue *queue) {
    CHECK_EQUAL(cl.ReleaseCommandQueue(queue->queue), 0);
    CHECK_EQUAL(cl.ReleaseContext(queue->context), 0);
}

static const char SOURCE[] =
    "kernel void accumulate(global const float *x, uint width, global float *y, ulong halves,\n"
    "                       float scale) {\n"
    "    uint row = get_global_id(1), i = row * width + get_global_id(0);\n"
    "    y[i] += scale * x[i] + (float)((uint)(halves >> 32) - (uint)halves + row);\n"
    "}\n"
    "kernel __attribute__((reqd_work_group_size(16, 1, 1)))\n"
    "void add_reversed(global const float *x, global float *y) {\n"
    "    local float tile[16];\n"
    "    tile[get_local_id(0)] = x[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    y[get_global_id(0)] += tile[15 - get_local_id(0)];\n"
    "}\n"
    "kernel void takes_local(local float *x, global float *y) { y[0] = x[0]; }\n";

static const NativeApi OPENCL = {
    .backend = "opencl",
    .kernel = {.size = sizeof(plait_native_source),
               .language = PLAIT_LANGUAGE_OPENCL,
               .code = SOURCE,
               .entry = "accumulate",
               .signature = NATIVE_SIGNATURE,
               .group_size = {4, 2}},
    .broken_code = "kernel void accumulate(global float *y) { y[0] = never_declared; }",
    .broken_log = "never_declared",
    .alignment = ALIGNMENT,
    .load = load,
    .create = create,
    .destroy = destroy,
    .write = write_buffer,
    .read = read_buffer,
    .open_queue = open_queue,
    .close_queue = close_queue,
};

static plait_native_source source_of(const char *entry, uint32_t threads) {
    return (plait_native_source){.size = sizeof(plait_native_source),
                                 .language = PLAIT_LANGUAGE_OPENCL,
                                 .code = SOURCE,
                                 .entry = entry,
                                 .signature = "const buffer f32 x; buffer f32 y;",
                                 .group_size = {threads}};
}

static void wrong_signatures_are_refused(void) {
    static const char *const cases[][2] = {
        {"const buffer f32 x; param u32 w; buffer f32 y;", "5 arguments"},
        {"param u64 x; param u32 w; buffer f32 y; param u64 h; param f32 s;", "argument 0"},
        {"const buffer f32 x; param u64 w; buffer f32 y; param u64 h; param f32 s;", "argument 1"},
        {"const buffer f32 x; param u32 w; buffer f32 y; buffer f32 h; param f32 s;", "argument 3"},
    };
    plait_native_source source = OPENCL.kernel;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        source.signature = cases[i][0];
        native_check_refused(source, PLAIT_ERROR_KERNEL, cases[i][1]);
    }
    native_check_refused(source_of("takes_local", 1), PLAIT_ERROR_KERNEL, "argument 0");
}

static void wrong_groups_are_refused(void) {
    native_check_refused(source_of("add_reversed", 8), PLAIT_ERROR_KERNEL, "16 by 1 by 1");
    plait_native_source source = OPENCL.kernel;
    source.group_size[0] = source.group_size[1] = 512;
    native_check_refused(source, PLAIT_ERROR_UNSUPPORTED, "512 by 512");
}

/* Spans at every alignment, within a buffer and within a sub-buffer. */
static void kernels_reach_any_offset(void) {
    enum { PART = 4096, FLOATS = 2 * PART / sizeof(float) };
    plait_native_queue queue = native_queue();
    float values[FLOATS];
    for (int i = 0; i < FLOATS; i++) values[i] = (float)i;
    uint64_t whole = create(&queue, sizeof values);
    write_buffer(&queue, (plait_native_buffer){.handle = whole, .bytes = sizeof values}, values);
    int32_t result = 0;
    uint64_t part =
        (uintptr_t)cl.CreateSubBuffer(object_of(whole), 0, REGION, (size_t[]){PART, PART}, &result);
    assert_int_equal(result, 0);
    plait_native_source source = source_of("add_reversed", 16);
    plait_kernel kernel = plait_kernel_create_native(&source, NULL);
    plait_scope scope = plait_scope_begin();
    for (uint64_t turn = 0; turn < 6; turn++) {
        plait_native_buffer buffer = {sizeof buffer, turn < 3 ? whole : part, turn % 3 * ALIGNMENT,
                                      COUNT * sizeof(float)};
        const plait_tensor arguments[] = {
            plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(COUNT), &buffer, NULL, NULL),
            ONES(PLAIT_F32, COUNT)};
        plait_tensor y = NO_TENSOR;
        CHECK_OK(plait_launch(kernel, (plait_grid){COUNT / 16, 1, 1}, arguments, 2, &y, 1));
        size_t first = (buffer.offset + (turn < 3 ? 0 : PART)) / sizeof(float);
        double expected[COUNT];
        for (size_t i = 0; i < COUNT; i++) expected[i] = 1 + values[first + (i ^ 15)];
        check_values("reversed", y, 0, expected, COUNT);
    }
    plait_scope_end(scope);
    CHECK_OK(plait_kernel_release(kernel));
    destroy(&queue, part);
    destroy(&queue, whole);
}

static void check_unwrappable(const plait_native_queue *queue, uint64_t flags, size_t bytes,
                              const char *text) {
    plait_native_buffer buffer = {sizeof buffer, create_with(queue, flags, bytes), 0, 64};
    CHECK_ERROR(plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(16), &buffer, NULL, NULL),
                PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE(text);
    destroy(queue, buffer.handle);
}

static void wrong_objects_are_refused(void) {
    plait_native_queue queue = native_queue();
    check_unwrappable(&queue, READ_WRITE, 60, "within");
    check_unwrappable(&queue, WRITE_ONLY, 64, "readable");
    plait_native_queue other = queue;
    open_queue(&other);
    check_unwrappable(&other, READ_WRITE, 64, "another context");
    queue.queue = other.queue;
    CHECK_STATUS(plait_device_status(plait_device_from_native("opencl", &queue, NULL)),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("another context");
    close_queue(&other);
}

static void queue_must_be_in_order(void) {
    plait_native_queue queue = native_queue();
    int32_t result = 0;
    queue.queue = cl.CreateCommandQueue(queue.context, queue.adapter, OUT_OF_ORDER, &result);
    if (!queue.queue) native_skip("the device has no out-of-order queues");
    CHECK_STATUS(plait_device_status(plait_device_from_native("opencl", &queue, NULL)),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("in order");
    CHECK_EQUAL(cl.ReleaseCommandQueue(queue.queue), 0);
}

/* Profiling has a queue of its own, which must not take work off the one that was lent. */
static void lent_queue_keeps_order_while_profiling(void) {
    CHECK_OK(plait_device_profile(target.device, true));
    plait_tensor x = evaluated(counting(PLAIT_F32, 4));
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = {.size = sizeof buffer};
    CHECK_OK(plait_status_of(plait_to_native(plait_neg(x), &buffer)));
    float got[4] = {0};
    buffer.bytes = sizeof got;
    read_buffer(&queue, buffer, got);
    for (int i = 0; i < 4; i++) CHECK_EQUAL(got[i], -i);
    CHECK_EQUAL(native_queue().queue == queue.queue, true);
    CHECK_OK(plait_device_profile(target.device, false));
}

static plait_device_stats stats_of(plait_device device) {
    plait_device_stats stats = {.size = sizeof stats};
    CHECK_OK(plait_device_measure(device, &stats));
    return stats;
}

/* Three steps that each need a value from every member. */
static plait_tensor start_centring(plait_tensor x) {
    for (int step = 0; step < 3; step++) {
        x = plait_sub(plait_add(x, x), sum_of(x));
        CHECK_OK(plait_eval(x));
    }
    CHECK_OK(plait_eval(plait_add(x, x)));
    return x;
}

/* The queue is held at a gate, so any call that waited for it would never return. Calls do wait for
 * a software driver. */
static void a_group_goes_on_while_a_member_is_busy(void) {
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU) skip();
    plait_native_queue queue = {.size = sizeof queue};
    CHECK_OK(plait_device_to_native(target.device, &queue));
    load(&queue);
    plait_device host = plait_device_open("cpu");
    plait_device group = plait_device_group((plait_device[]){host, target.device}, 2);
    const plait_tensor parts[] = {plait_to_device(VECTOR(PLAIT_F32, 1, 2), host),
                                  VECTOR(PLAIT_F32, 3, -5)};
    plait_tensor x = plait_from_parts(group, parts, 2, 0);
    CHECK_OK(plait_device_sync(group));
    const plait_device_stats before = stats_of(host);

    void *gate = cl.CreateUserEvent(queue.context, NULL);
    CHECK_EQUAL(cl.EnqueueBarrierWithWaitList(queue.queue, 1, (const void *)&gate, NULL), 0);
    x = start_centring(x);
    CHECK_EQUAL(stats_of(host).kernel_launches > before.kernel_launches, true);
    CHECK_EQUAL(stats_of(host).bytes_received, before.bytes_received);
    CHECK_EQUAL(cl.SetUserEventStatus(gate, 0), 0);
    /* Nothing here asks for the rest. */
    while (stats_of(host).bytes_received < before.bytes_received + 3 * sizeof(float)) sched_yield();
    CHECK_VALUES(x, 4, 12, 20, -44);
    CHECK_OK(plait_device_sync(group));
    cl.ReleaseEvent(gate);
    plait_device_close(group);
    plait_device_close(host);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(wrong_signatures_are_refused),
        TEST(wrong_groups_are_refused),
        TEST(kernels_reach_any_offset),
        TEST(wrong_objects_are_refused),
        TEST(queue_must_be_in_order),
        TEST(lent_queue_keeps_order_while_profiling),
        TEST(a_group_goes_on_while_a_member_is_busy),
    };
    return native_run(argc, argv, &OPENCL, tests, sizeof tests / sizeof *tests);
}
