/* What only the WebGPU back end promises, seen by replacing entries of its function table. */
#include "rig.h"

#include "backend/webgpu/api.h"
#include "core/system.h"

#include <stdlib.h>
#include <string.h>

static WgpuApi real;
static int submissions, fatal_calls;

static uint64_t count_submission(WgpuQueue *queue, size_t count, WgpuCommands *const *commands) {
    submissions++;
    return real.QueueSubmitForIndex(queue, count, commands);
}

static int watch(void **state) {
    (void)state;
    real = wgpu;
    wgpu.QueueSubmitForIndex = count_submission;
    return 0;
}

static int unwatch(void **state) {
    wgpu = real;
    return rig_clean(state);
}

/* From an idle device to the end of a read. */
static int submissions_for(Rig *rig, Command command, int count) {
    CHECK(rig->backend->wait(rig->driver));
    submissions = 0;
    for (int i = 0; i < count; i++) rig_submit(rig, command);
    CALL(rig, download, command.bindings[0], 0, &(uint32_t){0}, 4);
    return submissions;
}

static void a_long_queue_is_cut_by_commands(void **state) {
    Span span = rig_span(*state, 256);
    const Command fill = fill_command(&span, &(uint32_t){1});
    assert_int_equal(submissions_for(*state, fill, 1), 1);
    assert_int_equal(submissions_for(*state, fill, 4), 1);
    assert_int_equal(submissions_for(*state, fill, 100), 2);
    assert_in_range(submissions_for(*state, fill, 1000), 8, 10);
}

static void a_long_queue_is_cut_by_bytes(void **state) {
    Rig *rig = *state;
    Span spans[] = {rig_span(rig, 32 << 20), rig_span(rig, 32 << 20)};
    Command step = launch_command(rig_load(rig, STEP_KERNEL, NULL), 1, spans, 2, PARAMS(0));
    const int least = rig->facts->kind == PLAIT_DEVICE_DISCRETE_GPU ? 3 : 48;
    assert_in_range(submissions_for(rig, step, 96), least, least + 2);
}

/* wgpu-native aborts if a lost device is given work, and may if one is waited for or released. */
static uint64_t fatal_submission(WgpuQueue *queue, size_t count, WgpuCommands *const *commands) {
    (void)queue, (void)count, (void)commands;
    return (uint64_t)++fatal_calls;
}

static bool fatal_poll(WgpuDevice *device, uint32_t waits, const uint64_t *submission) {
    (void)device, (void)waits, (void)submission;
    return ++fatal_calls;
}

static void fatal_release(WgpuDevice *device) {
    (void)device;
    fatal_calls++;
}

/* A device that has been destroyed is refused in the same way as one that the driver has lost. */
static void lose(WgpuDevice *device) {
    const char *chosen = getenv("PLAIT_WGPU_LIBRARY");
    const char *const names[] = {chosen, "libwgpu_native.so", "libwgpu_native.dylib",
                                 "wgpu_native.dll", NULL};
    char complaint[200];
    void *library =
        library_open(chosen && *chosen ? names : names + 1, complaint, sizeof complaint);
    void (*destroy)(WgpuDevice *) = NULL;
    assert_true(library && library_function(library, "wgpuDeviceDestroy", &destroy));
    if (destroy) destroy(device);
    wgpu.QueueSubmitForIndex = fatal_submission;
    wgpu.DevicePoll = fatal_poll;
    wgpu.DeviceRelease = fatal_release;
}

typedef enum {
    NEXT_FLUSH,
    NEXT_UPLOAD,
    NEXT_ALLOCATE,
    NEXT_LAUNCH,
    NEXT_DOWNLOAD,
    NEXT_CLOSE,
    NEXT_COUNT
} Next;

static plait_status call_next(const Rig *rig, Next next, const Command *launch) {
    const Backend *backend = rig->backend;
    uint32_t word = 0;
    Memory *memory = NULL;
    switch (next) {
    case NEXT_FLUSH: return backend->flush(rig->driver);
    case NEXT_UPLOAD: return backend->upload(rig->driver, launch->bindings[0], 0, &word, 4);
    case NEXT_ALLOCATE: return backend->allocate(rig->driver, 256, &memory);
    case NEXT_LAUNCH: return backend->submit(rig->driver, launch);
    default: return backend->download(rig->driver, launch->bindings[0], 0, &word, 4);
    }
}

static void lose_before(Rig rig, Next next) {
    const Backend *backend = rig.backend;
    CHECK(backend->open(rig.ordinal, &rig.target, &rig.driver));
    plait_native_queue queue = {0};
    backend->interop->lend_queue(rig.driver, &queue);
    Span spans[] = {rig_span(&rig, 256), rig_span(&rig, 256)};
    Command launch = launch_command(rig_load(&rig, STEP_KERNEL, NULL), 1, spans, 2, PARAMS(0));
    if (next != NEXT_CLOSE) CALL(&rig, upload, spans[0], 0, &(uint32_t){1}, 4);
    lose(queue.context);
    if (next != NEXT_CLOSE) {
        assert_int_equal(call_next(&rig, next, &launch), PLAIT_ERROR_DEVICE);
        assert_non_null(strstr(error_detail(), "has stopped"));
        assert_int_equal(backend->wait(rig.driver), PLAIT_ERROR_DEVICE);
    }
    rig_clean(&(void *){&rig});
    backend->close(rig.driver);
    wgpu = real;
    assert_int_equal(fatal_calls, 0);
    wgpu.QueueRelease(queue.queue);
    wgpu.DeviceRelease(queue.context);
}

static void a_lost_device_is_left_alone_whichever_call_is_next(void **state) {
    const Rig *rig = *state;
    for (int next = 0; next < NEXT_COUNT; next++) lose_before(*rig, (Next)next);
}

int main(void) {
#define WATCHED(function) cmocka_unit_test_setup_teardown(function, watch, unwatch)
    const struct CMUnitTest tests[] = {
        WATCHED(a_long_queue_is_cut_by_commands),
        WATCHED(a_long_queue_is_cut_by_bytes),
        WATCHED(a_lost_device_is_left_alone_whichever_call_is_next),
    };
    return rig_run_on_own(&WEBGPU_BACKEND, tests, COUNT_OF(tests));
}
