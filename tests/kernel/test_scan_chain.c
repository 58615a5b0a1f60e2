/* The scan in one pass. No software driver runs it, as they end a loop that waits too long. */
#include "scans.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static Machine patient_machine(void) {
    Machine machine = MACHINES[FULL];
    machine.target.has_forward_progress = true;
    machine.target.is_software = true; /* For its smaller sizes. */
    return machine;
}

static void check_sums(plait_dtype dtype, int64_t lines, int64_t length) {
    const Machine machine = patient_machine();
    RunningSum sum = running_sum(&machine.target, dtype, lines, length);
    assert_true(sum.is_chained);
    const size_t size = plait_dtype_size(dtype), count = (size_t)(lines * length);
    char *values = calloc(count, size), *totals = calloc(count, size);
    void *board = calloc(sum.board_bytes, 1);
    assert_true(values && totals && board);
    for (size_t i = 0; i < count; i++) memcpy(values + i * size, &(uint64_t){random_bits()}, size);
    Launch launch = {{{values, count * size}, {totals, count * size}, {board, sum.board_bytes}},
                     .groups = sum.groups};
    memcpy(launch.params, sum.params, sizeof launch.params);
    run(&machine, sum.source.data, launch);

    uint64_t expected = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, values + i * size, size);
        expected = value + (i % (size_t)length ? expected : 0);
        assert_memory_equal(totals + i * size, &expected, size);
    }
    free(values);
    free(totals);
    free(board);
    bytes_free(&sum.source);
}

/* With subgroups of 8, the first has a tree of three levels, and both end within a chunk. */
TEST(totals_cross_every_level) {
    check_sums(PLAIT_I32, 1, 65 * 4096 + 12);
    check_sums(PLAIT_I64, 3, 43 * 2048 + 2);
}

static bool is_chained(const Target *target, int64_t length) {
    RunningSum sum = running_sum(target, PLAIT_F32, 1, length);
    bytes_free(&sum.source);
    return sum.is_chained;
}

TEST(only_long_scans_wait_and_only_where_they_may) {
    const Machine machine = patient_machine();
    assert_true(is_chained(&machine.target, 128 * 2048));
    assert_false(is_chained(&machine.target, 127 * 2048));
    assert_false(is_chained(&MACHINES[FULL].target, 1 << 28));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_cross_every_level),
        cmocka_unit_test(only_long_scans_wait_and_only_where_they_may),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
