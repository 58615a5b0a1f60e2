/* What the FFT template assumes of its plans, for every length and more devices than are at hand.
 */
#include "kernel/fft_plan.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const Target LARGE = {.max_group_size = 1024, .max_shared_bytes = 48 << 10};

static void check_stages(const FftPlan *plan) {
    const int count = plan->stage_count;
    for (int i = 0; i < 2 * count; i++) {
        const FftStage stage = fft_stage(plan, i);
        const int64_t jobs = ceil_div(plan->points / stage.radix, plan->team);
        assert_in_range(jobs * stage.radix, 2, FFT_MOST_ELEMENTS);
        if (i + 1 == count || i + 1 == 2 * count) {
            assert_int_equal(stage.span * stage.radix, plan->points);
            continue;
        }
        assert_int_equal(stage.gap_period % (stage.span * stage.radix), 0);
        assert_int_equal(plan->points / fft_stage(plan, i + 1).radix % stage.gap_period, 0);
        const int last = plan->points - 1;
        assert_in_range(last + last / stage.gap_period * stage.gap, last, plan->pitch - 1);
    }
}

static void check_length(const Target *target, int64_t points, size_t real_bytes) {
    FftPlan plans[2];
    const bool fits = fft_plan(target, points, real_bytes, false, &plans[0]);
    assert_int_equal(fft_plan(target, points, real_bytes, true, &plans[1]), fits);
    assert_true(fits || points > 1024);
    for (const FftPlan *plan = plans; fits && plan < plans + 2; plan++) {
        assert_in_range(plan->rows * plan->team, 1, target->max_group_size);
        assert_in_range((size_t)plan->rows * plan->pitch * real_bytes * (plan->is_in_turn ? 1 : 2),
                        1, target->max_shared_bytes);
        assert_true(plan->pitch > points);
        assert_true(plan->stage_count > 1 || plan->team == 1);
        check_stages(plan);
    }
}

static void every_plan_is_sound(void **state) {
    (void)state;
    Target targets[] = {PORTABLE_FLOOR, LARGE, LARGE, LARGE};
    targets[2].has_ample_shared = true;
    targets[3].is_software = true;
    for (int64_t points = 2; points <= 10000; points++) {
        for (size_t i = 0; i < 2 * COUNT_OF(targets) && fft_is_smooth(points); i++)
            check_length(&targets[i / 2], points, i % 2 ? 8 : 4);
    }
}

static void large_devices_need_few_passes(void **state) {
    (void)state;
    assert_true(fft_suits(&LARGE, 8192, 4, false));
    assert_true(fft_suits(&LARGE, 4096, 8, false));
    assert_true(fft_suits(&LARGE, 1024, 4, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_plan_is_sound),
                                       cmocka_unit_test(large_devices_need_few_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
