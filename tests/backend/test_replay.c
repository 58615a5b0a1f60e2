/* Recorded command lists, replayed with changes and without waiting. */
#include "rig.h"

enum { GROUPS = 4, BYTES = GROUPS * STEP_GROUP * 4 };

static Rig *rig_that_records(void **state) {
    Rig *rig = *state;
    if (!rig->backend->record) skip();
    return rig;
}

static void recording_runs_nothing_and_each_replay_runs_once(void **state) {
    Rig *rig = rig_that_records(state);
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span a = rig_filled_span(rig, BYTES, 1);
    Span b = rig_filled_span(rig, BYTES, 0);
    Span c = rig_span(rig, BYTES);
    Command commands[] = {launch_command(step, GROUPS, SPANS(a, b), PARAMS(1)),
                          copy_command((Span[]){b, a}), fill_command(&c, &(uint32_t){77})};
    commands[0].needs_barrier = commands[2].needs_barrier = false;
    const bool changed[COUNT_OF(commands)] = {false};
    CALL(rig, record, commands, COUNT_OF(commands), &rig->recording);
    rig_expect_filled(rig, b, 0);
    uint32_t expected = 1;
    for (int i = 0; i < 100; i++) {
        CALL(rig, replay, rig->recording, commands, changed);
        expected = expected * 3 + 1;
    }
    rig_expect_filled(rig, a, expected);
    rig_expect_filled(rig, c, 77);
}

/* A change is flagged once and must hold from then on, but not for runs already queued. */
static void changed_arguments_reach_only_later_runs(void **state) {
    Rig *rig = rig_that_records(state);
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span a = rig_filled_span(rig, BYTES, 1);
    Span b = rig_span(rig, BYTES);
    uint32_t addends[2] = {0};
    Command commands[] = {launch_command(step, GROUPS, SPANS(a, b), &addends[0], 1),
                          launch_command(step, GROUPS, SPANS(b, a), &addends[1], 1)};
    CALL(rig, record, commands, COUNT_OF(commands), &rig->recording);
    uint32_t expected = 1;
    for (uint32_t i = 0; i < 300; i++) {
        const bool changed[] = {i < 200, i % 37 == 0};
        if (changed[0]) addends[0] = i + 1;
        if (changed[1]) addends[1] = 1000 + i;
        CALL(rig, replay, rig->recording, commands, changed);
        expected = (expected * 3 + addends[0]) * 3 + addends[1];
    }
    rig_expect_filled(rig, a, expected);
}

static void changed_bindings_reach_every_kind_of_command(void **state) {
    enum { RUNS = 40 };
    Rig *rig = rig_that_records(state);
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span input = rig_span(rig, BYTES);
    Span results[3][RUNS];
    for (int kind = 0; kind < 3; kind++) {
        Span pools[] = {rig_filled_span(rig, RUNS * BYTES, 0),
                        rig_filled_span(rig, RUNS * BYTES, 0)};
        for (uint64_t i = 0; i < RUNS; i++) {
            Span pool = pools[i % 3 == 0];
            results[kind][i] = (Span){pool.memory, pool.offset + i * BYTES, BYTES};
        }
    }
    Span spans[] = {input, results[0][0], results[1][0], results[2][0]};
    Command commands[] = {launch_command(step, GROUPS, spans, 2, PARAMS(1)),
                          copy_command(&spans[1]), fill_command(&spans[3], &(uint32_t){5})};
    const bool changed[] = {true, true, true};
    CALL(rig, record, commands, COUNT_OF(commands), &rig->recording);
    for (uint32_t run = 0; run < RUNS; run++) {
        uint32_t words[BYTES / 4];
        for (size_t i = 0; i < COUNT_OF(words); i++) words[i] = run;
        CALL(rig, upload, input, 0, words, sizeof words);
        for (int kind = 0; kind < 3; kind++) spans[1 + kind] = results[kind][run];
        CALL(rig, replay, rig->recording, commands, changed);
    }
    for (uint32_t run = 0; run < RUNS; run++) {
        rig_expect_filled(rig, results[0][run], run * 3 + 1);
        rig_expect_filled(rig, results[1][run], run * 3 + 1);
        rig_expect_filled(rig, results[2][run], 5);
    }
}

/* The new allocation is likely to have the old one's address. */
static void a_recording_outlives_the_memory_that_it_named(void **state) {
    Rig *rig = rig_that_records(state);
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span spans[] = {rig_span(rig, BYTES), {0}, rig_span(rig, BYTES)};
    spans[1] = rig_span(rig, BYTES);
    Command commands[] = {launch_command(step, GROUPS, spans, 2, PARAMS(1)),
                          copy_command(&spans[1])};
    const bool changed[] = {true, true};
    CALL(rig, record, commands, COUNT_OF(commands), &rig->recording);
    for (uint32_t run = 0; run < 20; run++) {
        rig->backend->deallocate(rig->driver, rig->memories[--rig->memory_count]);
        spans[1] = rig_span(rig, BYTES);
        rig_submit(rig, fill_command(&spans[0], &run));
        CALL(rig, replay, rig->recording, commands, changed);
        rig_expect_filled(rig, spans[2], run * 3 + 1);
    }
}

static void a_long_recording_is_ordered_with_other_commands(void **state) {
    enum { COUNT = 1100 };
    static Command commands[COUNT];
    static uint32_t addends[COUNT];
    static const bool changed[COUNT];
    Rig *rig = rig_that_records(state);
    Executable *step = rig_load(rig, STEP_KERNEL, NULL);
    Span a = rig_filled_span(rig, BYTES, 1);
    Span spans[] = {a, rig_span(rig, BYTES), a};
    for (uint32_t i = 0; i < COUNT; i++) {
        addends[i] = i;
        commands[i] = launch_command(step, GROUPS, &spans[i % 2], 2, &addends[i], 1);
    }
    commands[0].needs_barrier = false;
    CALL(rig, record, commands, COUNT, &rig->recording);
    uint32_t expected = 1;
    for (int run = 0; run < 2; run++) {
        CALL(rig, replay, rig->recording, commands, changed);
        rig_submit(rig, commands[0]);
        rig_submit(rig, commands[1]);
        for (uint32_t i = 0; i < COUNT + 2; i++) expected = expected * 3 + i % COUNT;
    }
    rig_expect_filled(rig, a, expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(recording_runs_nothing_and_each_replay_runs_once),
        RIG_TEST(changed_arguments_reach_only_later_runs),
        RIG_TEST(changed_bindings_reach_every_kind_of_command),
        RIG_TEST(a_recording_outlives_the_memory_that_it_named),
        RIG_TEST(a_long_recording_is_ordered_with_other_commands),
    };
    return rig_run(tests, COUNT_OF(tests));
}
