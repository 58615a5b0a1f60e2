/* What only the Vulkan back end promises, seen by replacing entries of its function table. */
#include "rig.h"

#include "backend/vulkan/api.h"

#include <string.h>

static VulkanApi real;
static int submissions, recordings, barriers;

static VkResult count_submission(VkQueue queue, uint32_t count, const VkSubmitInfo *info,
                                 VkFence fence) {
    submissions++;
    return real.QueueSubmit(queue, count, info, fence);
}

static VkResult count_recording(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    recordings++;
    return real.BeginCommandBuffer(commands, info);
}

static void count_barrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                          VkPipelineStageFlags to, VkDependencyFlags flags, uint32_t count,
                          const VkMemoryBarrier *memory, uint32_t buffer_count,
                          const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                          const VkImageMemoryBarrier *images) {
    barriers++;
    real.CmdPipelineBarrier(commands, from, to, flags, count, memory, buffer_count, buffers,
                            image_count, images);
}

static VkResult lose_device(VkQueue queue, uint32_t count, const VkSubmitInfo *info,
                            VkFence fence) {
    (void)queue, (void)count, (void)info, (void)fence;
    return VK_ERROR_DEVICE_LOST;
}

static int watch(void **state) {
    (void)state;
    real = vulkan;
    vulkan.QueueSubmit = count_submission;
    vulkan.BeginCommandBuffer = count_recording;
    vulkan.CmdPipelineBarrier = count_barrier;
    return 0;
}

static int unwatch(void **state) {
    vulkan = real;
    return rig_clean(state);
}

static void a_replay_is_one_submission_and_records_nothing(void **state) {
    enum { COUNT = 20, RUNS = 32 };
    Rig *rig = *state;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span spans[] = {rig_filled_span(rig, 256, 1), rig_span(rig, 256)};
    Span spare = rig_span(rig, 256);
    uint32_t run = 0;
    Command commands[COUNT];
    bool changed[COUNT];
    memset(changed, true, sizeof changed);
    for (int i = 0; i < COUNT; i++) commands[i] = launch_command(step, 1, spans, 2, &run, 1);
    CALL(rig, record, commands, COUNT, &rig->recording);
    for (; run < RUNS; run++) CALL(rig, replay, rig->recording, commands, changed);
    submissions = recordings = 0;
    if (target_has(&rig->target, PLAIT_FEATURE_BUFFER_ADDRESSES)) spans[1] = spare;
    for (run = 0; run < RUNS; run++) CALL(rig, replay, rig->recording, commands, changed);
    assert_int_equal(recordings, 0);
    CALL(rig, upload, spans[0], 0, &(uint32_t){2}, 4);
    CALL(rig, replay, rig->recording, commands, changed);
    assert_int_equal(submissions, RUNS + 1);
    rig_expect(rig, spans[1], &(uint32_t){6 + RUNS}, 4);
}

static void independent_launches_have_no_barrier_between_them(void **state) {
    Rig *rig = *state;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span input = rig_filled_span(rig, 256, 1);
    barriers = 0;
    for (int i = 0; i < 10; i++) {
        Command command = launch_command(step, 1, SPANS(input, rig_span(rig, 256)), PARAMS(0));
        command.needs_barrier = i == 0;
        rig_submit(rig, command);
    }
    assert_int_equal(barriers, 1);
}

static void a_long_queue_is_cut_into_submissions(void **state) {
    Rig *rig = *state;
    Span span = rig_span(rig, 256);
    submissions = 0;
    for (uint32_t i = 0; i < 1000; i++) rig_submit(rig, fill_command(&span, &i));
    assert_in_range(submissions, 4, 16);
    rig_expect_filled(rig, span, 999);
}

static void a_lost_device_is_an_error_and_can_be_released(void **state) {
    Rig lost = *(Rig *)*state;
    const Backend *backend = lost.backend;
    CHECK(backend->open(lost.ordinal, &lost.target, &lost.driver));
    Span spans[] = {rig_filled_span(&lost, 256, 1), rig_span(&lost, 256)};
    Command command = launch_command(rig_load(&lost, STEP_KERNEL, NULL), 1, spans, 2, PARAMS(0));
    CALL(&lost, record, &command, 1, &lost.recording);
    CALL(&lost, replay, lost.recording, &command, &(bool){false});
    /* The loss is only pretended, so nothing may still be running when its objects are released. */
    CHECK(backend->wait(lost.driver));
    rig_submit(&lost, command);
    vulkan.QueueSubmit = lose_device;
    assert_int_equal(backend->flush(lost.driver), PLAIT_ERROR_DEVICE);
    vulkan.QueueSubmit = real.QueueSubmit;
    uint32_t word = 0;
    assert_int_equal(backend->submit(lost.driver, &command), PLAIT_ERROR_DEVICE);
    assert_int_equal(backend->download(lost.driver, spans[1], 0, &word, 4), PLAIT_ERROR_DEVICE);
    assert_int_equal(backend->replay(lost.driver, lost.recording, &command, &(bool){false}),
                     PLAIT_ERROR_DEVICE);
    assert_non_null(strstr(error_detail(), "lost"));
    assert_int_equal(rig_clean(&(void *){&lost}), -1);
    backend->close(lost.driver);
}

static VkResult refuse_to_begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    (void)commands, (void)info;
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static void the_barrier_of_a_refused_command_still_holds(void **state) {
    Rig *rig = *state;
    Span spans[] = {rig_filled_span(rig, 256, 1), rig_span(rig, 256)};
    Command step = launch_command(rig_load(rig, STEP_KERNEL, NULL), 1, spans, 2, PARAMS(0));
    CHECK(rig->backend->flush(rig->driver));
    vulkan.BeginCommandBuffer = refuse_to_begin;
    assert_int_equal(rig->backend->submit(rig->driver, &step), PLAIT_ERROR_MEMORY);
    vulkan.BeginCommandBuffer = real.BeginCommandBuffer;
    step.needs_barrier = false;
    barriers = 0;
    rig_submit(rig, step);
    assert_int_equal(barriers, 1);
    rig_expect_filled(rig, spans[1], 3);
}

static void a_timestamp_may_be_taken_again(void **state) {
    Rig *rig = *state;
    const uint32_t slots[] = {0, 1, 2, 2, 3};
    for (size_t i = 0; i < COUNT_OF(slots); i++) CALL(rig, timestamp, slots[i]);
    double seconds[4];
    CALL(rig, read_timestamps, 4, seconds);
    assert_true(seconds[3] >= seconds[2] && seconds[2] >= seconds[1]);
}

int main(void) {
#define WATCHED(function) cmocka_unit_test_setup_teardown(function, watch, unwatch)
    const struct CMUnitTest tests[] = {
        WATCHED(a_replay_is_one_submission_and_records_nothing),
        WATCHED(independent_launches_have_no_barrier_between_them),
        WATCHED(a_long_queue_is_cut_into_submissions),
        WATCHED(a_lost_device_is_an_error_and_can_be_released),
        WATCHED(the_barrier_of_a_refused_command_still_holds),
        WATCHED(a_timestamp_may_be_taken_again),
    };
    return rig_run_on(&VULKAN_BACKEND, tests, COUNT_OF(tests));
}
