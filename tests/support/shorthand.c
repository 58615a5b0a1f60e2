/* Short forms of common calls. */
#include "harness.h"

plait_tensor gradient_of(plait_function function, void *context, plait_tensor x) {
    plait_tensor gradient = NO_TENSOR;
    plait_value_and_grad(function, context, &x, 1, NULL, &gradient);
    return gradient;
}

plait_tensor run_on(plait_program program, plait_tensor x) {
    plait_tensor output = NO_TENSOR;
    plait_run(program, &x, NULL, &output);
    return output;
}

plait_tensor part_of(plait_tensor x, int64_t start, int64_t stop) {
    return plait_slice_axis(x, 0, start, stop, 1);
}

plait_tensor with_part(plait_tensor x, int64_t start, int64_t stop, plait_tensor value) {
    return plait_slice_update(x, &(plait_range){start, stop, 1}, 1, value);
}

plait_tensor counting(plait_dtype dtype, int64_t count) {
    return plait_arange(target.device, dtype, 0, count, 1);
}

plait_tensor evaluated(plait_tensor x) {
    plait_tensor copy = plait_copy(x);
    CHECK_OK(plait_eval(copy));
    return copy;
}

plait_tensor sum_of(plait_tensor x) {
    return plait_sum(x, PLAIT_ALL_AXES);
}

double number_of(plait_tensor x) {
    double number = NAN;
    return CHECK_OK(plait_read_scalar(x, &number)) ? number : NAN;
}
