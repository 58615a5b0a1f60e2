/* Sharing memory with the CPU device, whose handles are pointers. */
#include "support/native.h"

static char *data_of(plait_native_buffer buffer) {
    return (char *)(uintptr_t)buffer.handle + buffer.offset; // NOLINT(performance-no-int-to-ptr)
}

/* Of exactly this size, so that a memory checker sees any access past the end. */
static uint64_t create(const plait_native_queue *queue, size_t bytes) {
    (void)queue;
    return (uintptr_t)allocate_zeroed(bytes);
}

static void destroy(const plait_native_queue *queue, uint64_t handle) {
    (void)queue;
    free(data_of((plait_native_buffer){.handle = handle}));
}

static void write_buffer(const plait_native_queue *queue, plait_native_buffer to,
                         const void *data) {
    (void)queue;
    memcpy(data_of(to), data, to.bytes);
}

static void read_buffer(const plait_native_queue *queue, plait_native_buffer from, void *data) {
    (void)queue;
    memcpy(data, data_of(from), from.bytes);
}

static void borrowing_does_not_copy(void) {
    _Alignas(16) static const float values[] = {0, 0, 0, 0, 1, 2, 3, 4};
    plait_native_buffer given = {sizeof given, (uintptr_t)values, 16, 16};
    plait_native_buffer lent = {.size = sizeof lent};
    plait_tensor x =
        plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(2, 2), &given, NULL, NULL);
    CHECK_VALUES(plait_to_native(x, &lent), 1, 2, 3, 4);
    CHECK_EQUAL(data_of(lent) == data_of(given), true);
    CHECK_VALUES(plait_matmul(x, x), 7, 10, 15, 22);
}

static plait_status add_captured(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    outputs[0] = plait_add(inputs[0], *(const plait_tensor *)context);
    return PLAIT_OK;
}

static void only_views_show_later_changes(void) {
    _Alignas(16) static float values[4];
    values[0] = 1;
    plait_native_buffer given = {sizeof given, (uintptr_t)values, 0, sizeof values};
    plait_tensor x =
        plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(1, 4), &given, NULL, NULL);
    plait_tensor sum = plait_sum(x, PLAIT_AXES(0));
    plait_tensor same = plait_astype(x, PLAIT_F32);
    plait_tensor view = plait_matrix_transpose(x);
    plait_tensor top;
    CHECK_OK(plait_top_k(x, 1, 0, true, &top, NULL));
    values[0] = 100;
    CHECK_VALUES(top, 1, 0, 0, 0);
    CHECK_VALUES(sum, 1, 0, 0, 0);
    CHECK_VALUES(same, 1, 0, 0, 0);
    CHECK_VALUES(view, 100, 0, 0, 0);

    plait_program program = plait_compile(add_captured, &x, 1, 0, 1);
    plait_tensor output;
    CHECK_STATUS(plait_run(program, &same, NULL, &output), PLAIT_ERROR_TRACE);
    plait_program_release(program);
}

static plait_tensor strided(plait_shape shape, const int64_t *strides, int64_t first) {
    _Alignas(16) static const float values[] = {0, 1, 2, 3, 4, 5, 6};
    plait_native_buffer given = {sizeof given, (uintptr_t)values, 0, sizeof values};
    return plait_from_native_strided(target.device, PLAIT_F32, shape, strides, first, &given, NULL,
                                     NULL);
}

static void any_strides_stay_inside_the_buffer(void) {
    const plait_shape shape = PLAIT_SHAPE(2, 3);
    CHECK_VALUES(strided(shape, (int64_t[]){4, 1}, 0), 0, 1, 2, 4, 5, 6);
    CHECK_VALUES(strided(shape, (int64_t[]){1, -2}, 5), 5, 3, 1, 6, 4, 2);
    CHECK_VALUES(plait_sum(strided(shape, (int64_t[]){0, 3}, 0), PLAIT_AXES(0)), 0, 6, 12);
    CHECK_VALUES(strided(PLAIT_SHAPE(), NULL, 6), 6);
    CHECK_EQUAL(plait_size_of(strided(PLAIT_SHAPE(0, 3), NULL, 0)), 0);
    CHECK_ERROR(strided(shape, (int64_t[]){4, 1}, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(strided(shape, (int64_t[]){1, -2}, 3), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(strided(shape, (int64_t[]){1, INT64_MAX}, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(strided(shape, NULL, 0), PLAIT_ERROR_ARGUMENT);
}

int main(int argc, char **argv) {
    static const NativeApi api = {.backend = "cpu",
                                  .alignment = 16,
                                  .create = create,
                                  .destroy = destroy,
                                  .write = write_buffer,
                                  .read = read_buffer};
    static const Test tests[] = {TEST(borrowing_does_not_copy), TEST(only_views_show_later_changes),
                                 TEST(any_strides_stay_inside_the_buffer)};
    return native_run(argc, argv, &api, tests, sizeof tests / sizeof *tests);
}
