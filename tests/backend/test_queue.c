/* Memory, transfers, the order of commands, and timestamps. */
#include "rig.h"

#include "core/system.h"

#include <string.h>

static void facts_are_no_less_than_the_floor(void **state) {
    const DeviceFacts *facts = ((Rig *)*state)->facts;
    const Target *target = &facts->target;
    assert_true(facts->name[0] && facts->identity[0]);
    assert_int_not_equal(facts->kind, PLAIT_DEVICE_CPU);
    assert_in_range(target->max_buffer_bytes, PORTABLE_FLOOR.max_buffer_bytes, facts->memory_bytes);
    assert_in_range(target->max_bindings, PORTABLE_FLOOR.max_bindings, MAX_BINDINGS);
    assert_true(target->max_group_size >= PORTABLE_FLOOR.max_group_size);
    assert_true(target->max_shared_bytes >= PORTABLE_FLOOR.max_shared_bytes);
    for (int i = 0; i < 3; i++) assert_true(target->max_groups[i] >= PORTABLE_FLOOR.max_groups[i]);
    assert_int_equal(target->subgroup_size > 1, target_has(target, PLAIT_FEATURE_SUBGROUPS));
}

static void transfers_of_any_size_leave_their_neighbours(void **state) {
    enum { WORDS = 5 << 20, OFFSET = 12, GUARD = 0x5A5A5A5A };
    const size_t sizes[] = {1, 3, 4, 7, 255, 4097, 1 << 20, (1 << 20) + 1, (19 << 20) + 2};
    Rig *rig = *state;
    uint32_t *words = test_malloc(WORDS * sizeof *words);
    uint8_t *back = test_malloc(WORDS * sizeof *words);
    random_words(words, WORDS, 1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t end = OFFSET + (size_t)round_up((int64_t)sizes[i], 4);
        Span span = rig_filled_span(rig, end + 4, GUARD);
        CALL(rig, upload, span, OFFSET, words + i, sizes[i]);
        back[sizes[i]] = 0x77;
        CALL(rig, download, span, OFFSET, back, sizes[i]);
        assert_true(memcmp(back, words + i, sizes[i]) == 0);
        assert_int_equal(back[sizes[i]], 0x77);
        uint32_t guards[2] = {0};
        CALL(rig, download, span, OFFSET - 4, &guards[0], 4);
        CALL(rig, download, span, end, &guards[1], 4);
        assert_int_equal(guards[0], GUARD);
        assert_int_equal(guards[1], GUARD);
    }
    test_free(words);
    test_free(back);
}

static void a_rider_comes_with_a_download_of_any_size(void **state) {
    enum { WORDS = 5 << 20, RIDER_WORDS = MAX_RIDER_BYTES / 4 };
    const size_t sizes[] = {1, 64 << 10, 1 << 20, (19 << 20) + 2};
    Rig *rig = *state;
    if (!rig->backend->download_with) skip();
    uint32_t *words = test_malloc(WORDS * sizeof *words);
    uint32_t *back = test_malloc(WORDS * sizeof *words);
    random_words(words, WORDS, 2);
    Span span = rig_filled_span(rig, WORDS * sizeof *words, 0);
    CALL(rig, upload, span, 0, words, WORDS * sizeof *words);
    Span table = rig_filled_span(rig, MAX_RIDER_BYTES, 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint32_t ridden[RIDER_WORDS + 1] = {0};
        const Rider rider = {table, ridden, i % 2 ? MAX_RIDER_BYTES : 4};
        CALL(rig, upload, table, 0, words + 7 * i, MAX_RIDER_BYTES);
        CALL(rig, download_with, span, 4 * i, back, sizes[i], &rider);
        assert_true(memcmp(back, words + i, sizes[i]) == 0);
        assert_memory_equal(ridden, words + 7 * i, rider.size);
        assert_int_equal(ridden[rider.size / 4], 0);
    }
    test_free(words);
    test_free(back);
}

/* Enough to go round any staging ring, from one host buffer that changes at once. */
static void uploads_are_ordered_with_launches(void **state) {
    enum { ROUNDS = 200, WORDS = 1 << 15 };
    static uint32_t words[WORDS];
    static uint32_t sums[WORDS];
    Rig *rig = *state;
    Executable *mix = rig_load(rig,
                               "buffer u32 input; buffer u32 sums;\n"
                               "kernel(64) void mix() {\n"
                               "    const u32 i = group_id.x * group_size + thread_id;\n"
                               "    sums[i] = sums[i] * 3 + input[i];\n"
                               "}\n",
                               NULL);
    memset(sums, 0, sizeof sums);
    Span spans[] = {rig_span(rig, sizeof words), rig_span_of(rig, sums, sizeof sums)};
    Command command = launch_command(mix, WORDS / 64, spans, 2, NO_PARAMS);
    command.needs_barrier = false;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < WORDS; i++) {
            words[i] = i * 7919 + round;
            sums[i] = sums[i] * 3 + words[i];
        }
        CALL(rig, upload, spans[0], 0, words, sizeof words);
        rig_submit(rig, command);
    }
    rig_expect(rig, spans[1], sums, sizeof sums);
}

static void copy_and_fill_keep_to_their_spans(void **state) {
    enum { PART = SPAN_ALIGNMENT / 4, WORDS = 4 * PART };
    Rig *rig = *state;
    uint32_t words[WORDS];
    random_words(words, WORDS, 2);
    Span all = rig_span_of(rig, words, sizeof words);
    Span parts[4];
    for (uint64_t i = 0; i < 4; i++) {
        parts[i] = (Span){all.memory, all.offset + i * SPAN_ALIGNMENT, 48};
    }
    uint32_t word = 0x7FC01234;
    rig_submit(rig, copy_command((Span[]){parts[1], parts[3]}));
    rig_submit(rig, fill_command(&parts[1], &word));
    rig_submit(rig, copy_command((Span[]){parts[1], parts[0]}));
    for (size_t i = 0; i < 12; i++) {
        words[3 * PART + i] = words[PART + i];
        words[PART + i] = words[i] = word;
    }
    rig_expect(rig, all, words, sizeof words);
}

static void a_long_chain_runs_in_order(void **state) {
    enum { GROUPS = 8, BYTES = GROUPS * STEP_GROUP * 4, STEPS = 2500 };
    Rig *rig = *state;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span spans[] = {rig_filled_span(rig, BYTES, 1), rig_span(rig, BYTES)};
    uint32_t expected = 1;
    for (uint32_t i = 0; i < STEPS; i++) {
        Span pair[] = {spans[i % 2], spans[1 - i % 2]};
        bool is_copy = i % 7 == 3;
        rig_submit(rig,
                   is_copy ? copy_command(pair) : launch_command(step, GROUPS, pair, 2, &i, 1));
        if (!is_copy) expected = expected * 3 + i;
        if (i % 1000 < 40) CHECK(rig->backend->flush(rig->driver));
    }
    rig_expect_filled(rig, spans[STEPS % 2], expected);
}

static void a_barrier_also_holds_the_commands_after_it(void **state) {
    enum { GROUPS = 1024, BYTES = GROUPS * STEP_GROUP * 4 };
    Rig *rig = *state;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span start = rig_filled_span(rig, BYTES, 5);
    Span middle = rig_span(rig, BYTES);
    Span ends[] = {rig_span(rig, BYTES), rig_span(rig, BYTES), rig_span(rig, BYTES)};
    rig_submit(rig, launch_command(step, GROUPS, SPANS(start, middle), PARAMS(1)));
    rig_submit(rig, launch_command(step, GROUPS, SPANS(middle, ends[0]), PARAMS(2)));
    Command overlapping[] = {copy_command((Span[]){middle, ends[1]}),
                             launch_command(step, GROUPS, SPANS(middle, ends[2]), PARAMS(3))};
    for (size_t i = 0; i < COUNT_OF(overlapping); i++) {
        overlapping[i].needs_barrier = false;
        rig_submit(rig, overlapping[i]);
    }
    rig_submit(rig, launch_command(step, GROUPS, SPANS(ends[1], start), PARAMS(4)));
    rig_expect_filled(rig, ends[0], 50);
    rig_expect_filled(rig, ends[2], 51);
    rig_expect_filled(rig, start, 52);
}

static void timestamps_rise_and_fit_the_hosts_time(void **state) {
    enum { GROUPS = 4096, BYTES = GROUPS * STEP_GROUP * 4 };
    const uint32_t counts[] = {3, TIMESTAMP_SLOTS, 2};
    Rig *rig = *state;
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span spans[] = {rig_filled_span(rig, BYTES, 1), rig_span(rig, BYTES)};
    for (size_t round = 0; round < COUNT_OF(counts); round++) {
        double seconds[TIMESTAMP_SLOTS];
        uint64_t start = system_nanoseconds();
        for (uint32_t slot = 0; slot < counts[round]; slot++) {
            if (slot == 1) rig_submit(rig, launch_command(step, GROUPS, spans, 2, PARAMS(0)));
            CALL(rig, timestamp, slot);
        }
        CALL(rig, read_timestamps, counts[round], seconds);
        double host_seconds = (double)(system_nanoseconds() - start) * 1e-9;
        assert_true(seconds[1] > seconds[0]);
        for (uint32_t i = 1; i < counts[round]; i++) assert_true(seconds[i] >= seconds[i - 1]);
        assert_true(seconds[counts[round] - 1] - seconds[0] <= host_seconds);
    }
}

static void a_failed_allocation_leaves_the_device_working(void **state) {
    Rig *rig = *state;
    Span before = rig_filled_span(rig, 64, 9);
    const uint64_t sizes[] = {2 * rig->facts->memory_bytes, UINT64_C(1) << 62};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Memory *memory = NULL;
        assert_int_equal(rig->backend->allocate(rig->driver, sizes[i], &memory),
                         PLAIT_ERROR_MEMORY);
        assert_true(error_detail()[0]);
    }
    rig_expect_filled(rig, before, 9);
    rig_expect_filled(rig, rig_filled_span(rig, 64, 10), 10);
}

static void a_saved_binary_loads_again(void **state) {
    Rig *rig = *state;
    Bytes binary = {0};
    Span spans[] = {rig_filled_span(rig, STEP_GROUP * 4, 2), rig_span(rig, STEP_GROUP * 4)};
    for (uint32_t round = 0; round < 2; round++) {
        Executable *step = rig_load(rig, STEP_KERNEL, &binary);
        /* wgpu-native cannot save a pipeline. */
        assert_true(binary.size > 0 || rig->backend == &WEBGPU_BACKEND);
        rig_submit(rig, launch_command(step, 1, spans, 2, &round, 1));
        rig_expect_filled(rig, spans[1], 6 + round);
    }
    bytes_free(&binary);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(facts_are_no_less_than_the_floor),
        RIG_TEST(transfers_of_any_size_leave_their_neighbours),
        RIG_TEST(a_rider_comes_with_a_download_of_any_size),
        RIG_TEST(uploads_are_ordered_with_launches),
        RIG_TEST(copy_and_fill_keep_to_their_spans),
        RIG_TEST(a_long_chain_runs_in_order),
        RIG_TEST(a_barrier_also_holds_the_commands_after_it),
        RIG_TEST(timestamps_rise_and_fit_the_hosts_time),
        RIG_TEST(a_failed_allocation_leaves_the_device_working),
        RIG_TEST(a_saved_binary_loads_again),
    };
    return rig_run(tests, COUNT_OF(tests));
}
