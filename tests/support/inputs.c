#include "inputs.h"

bool inputs_are_lazy;

static int odds_of_running(void) {
    if (target.info.kind != PLAIT_DEVICE_SOFTWARE_GPU)
        return target.variant == VARIANT_PLAIN ? 1 : 8;
    const bool is_repeat = inputs_are_lazy || target.variant != VARIANT_PLAIN;
    /* PoCL takes over half a second to build a kernel. */
    const bool builds_slowly = strncmp(target.info.selector, "opencl", 6) == 0;
    return (is_repeat ? 5 : 1) * (builds_slowly ? 3 : 1);
}

void run_lazy_and_evaluated(const Test *cases, size_t count) {
    for (int turn = 0; turn < 2; turn++) {
        inputs_are_lazy = turn == 1;
        for (const Test *test = cases; test < cases + count; test++) {
            if (case_sample(odds_of_running(), "%s, %s", test->name,
                            inputs_are_lazy ? "lazy" : "evaluated"))
                test->run();
        }
    }
}

plait_tensor input(plait_tensor x) {
    return inputs_are_lazy ? x : evaluated(x);
}

plait_tensor given(plait_tensor x) {
    return inputs_are_lazy ? plait_mul(x, plait_int(1)) : x;
}

bool target_is_thorough(void) {
    return target.full || target.info.kind == PLAIT_DEVICE_DISCRETE_GPU;
}

bool fits_the_device(plait_tensor x) {
    const uint64_t bytes = (uint64_t)plait_size_of(x) * plait_dtype_size(plait_dtype_of(x));
    if (bytes <= target.info.max_tensor_bytes) return CHECK_OK(plait_eval(x));
    const plait_status status = plait_eval(x);
    if (status != PLAIT_ERROR_MEMORY) CHECK_STATUS(status, PLAIT_ERROR_UNSUPPORTED);
    char limit[32];
    snprintf(limit, sizeof limit, " %llu",
             (unsigned long long)(status == PLAIT_ERROR_MEMORY ? target.info.memory_bytes
                                                               : target.info.max_tensor_bytes));
    CHECK_MESSAGE(limit);
    return false;
}
