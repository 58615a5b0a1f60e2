/* Ways of running a map that only large work gets. */
#include "support/harness.h"

/* On either side of the size from which a kernel is fitted to its work. */
static int64_t side_for(bool is_large) {
    if (!is_large) return 34;
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU || target_is_cpu() ? 262 : 2054;
}

static plait_tensor moved(plait_tensor x, int64_t side, int64_t down, int64_t right) {
    const plait_range ranges[] = {{1 + down, side - 1 + down, 1}, {1 + right, side - 1 + right, 1}};
    return plait_slice(x, ranges, 2);
}

static void check_stencil(plait_dtype dtype, int64_t side) {
    Array *input = array_new(dtype, PLAIT_SHAPE(side, side));
    for (int64_t i = 0; i < input->size; i++) input->at[i].real = (double)(random_word() % 32);
    Array *expected = array_new(dtype, PLAIT_SHAPE(side - 2, side - 2));
    for (int64_t i = 0; i < expected->size; i++) {
        const Element *centre = &input->at[(i / (side - 2) + 1) * side + i % (side - 2) + 1];
        expected->at[i].real = centre[-side].real - centre[side].real + centre[1].real;
    }
    const plait_tensor x = array_upload(input, target.device);
    const plait_tensor rise = plait_sub(moved(x, side, -1, 0), moved(x, side, 1, 0));
    check_tensor("stencil", plait_add(rise, moved(x, side, 0, 1)), expected);
}

static void loads_of_mixed_alignment(void) {
    for (int is_large = 0; is_large < 2; is_large++) {
        if (case_begin("f32 %d", is_large)) check_stencil(PLAIT_F32, side_for(is_large));
        if (case_sample(3, "f16 %d", is_large)) check_stencil(PLAIT_F16, side_for(is_large));
    }
}

/* Without atomic floats, fewer groups take these in several rounds, of which the last is short. */
static void many_additions_to_few_places(void) {
    enum { PLACES = 1009, EACH = 601 };
    const plait_tensor each = counting(PLAIT_I32, (int64_t)PLACES * EACH);
    const plait_tensor places = evaluated(plait_remainder(each, plait_int(PLACES)));
    const plait_tensor sums = plait_scatter_add(ZEROS(PLAIT_F32, PLACES), places, places, 0);
    Array *expected = array_new(PLAIT_F32, PLAIT_SHAPE(PLACES));
    for (int i = 0; i < PLACES; i++) expected->at[i].real = i * EACH;
    check_tensor("sums", sums, expected);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(loads_of_mixed_alignment),
                                 TEST(many_additions_to_few_places)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
