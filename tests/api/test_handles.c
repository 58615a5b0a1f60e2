/* Scopes, handles, error values and weak scalars. None of these depends on the back end. */
#include "support/harness.h"

#include <pthread.h>

static void scopes_own_their_tensors(void) {
    plait_scope outer = plait_scope_begin();
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    plait_scope inner = plait_scope_begin();
    plait_tensor y = plait_neg(x), kept = plait_keep(y), released = plait_abs(x);
    CHECK_OK(plait_release(released));
    plait_tensor returned = plait_scope_return(inner, plait_square(y));
    CHECK_ERROR(y, PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_scope_end(inner), PLAIT_ERROR_HANDLE);
    CHECK_VALUES(returned, 1, 4);

    plait_scope left_open = plait_scope_begin();
    plait_tensor innermost = plait_neg(x);
    CHECK_OK(plait_scope_end(outer));
    CHECK_ERROR(innermost, PLAIT_ERROR_HANDLE);
    CHECK_ERROR(returned, PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_scope_end(left_open), PLAIT_ERROR_HANDLE);
    CHECK_VALUES(kept, -1, -2);
    CHECK_OK(plait_release(kept));
}

static void a_scope_returns_errors_and_outer_tensors(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    plait_scope scope = plait_scope_begin();
    CHECK_ERROR(plait_scope_return(scope, plait_reshape(x, PLAIT_SHAPE(3))), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_scope_end(scope), PLAIT_ERROR_HANDLE);
    CHECK_OK(plait_release(plait_scope_return(plait_scope_begin(), x)));
    CHECK_VALUES(x, 1, 2);
}

static void assign_carries_state(void) {
    plait_tensor slot = NO_TENSOR;
    CHECK_OK(plait_assign(&slot, VECTOR(PLAIT_I32, 1)));
    for (int turn = 0; turn < 10; turn++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor old = slot;
        CHECK_OK(plait_assign(&slot, plait_add(slot, slot)));
        CHECK_ERROR(old, PLAIT_ERROR_HANDLE);
        plait_scope_end(scope);
    }
    CHECK_OK(plait_assign(&slot, slot));
    CHECK_VALUES(slot, 1024);
    CHECK_STATUS(plait_assign(&slot, plait_reshape(slot, PLAIT_SHAPE(2))), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_assign(&slot, plait_add(slot, slot)), PLAIT_ERROR_SHAPE);
    CHECK_READ(slot, PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("plait_reshape");
    CHECK_OK(plait_release(slot));
    CHECK_STATUS(plait_assign(NULL, plait_int(1)), PLAIT_ERROR_ARGUMENT);
}

static void stale_handles_are_errors(void) {
    plait_tensor stale = VECTOR(PLAIT_F32, 1), x = VECTOR(PLAIT_F32, 2);
    CHECK_OK(plait_release(stale));
    for (int i = 0; i < 100000; i++) {
        plait_tensor reuses_the_slot = plait_keep(x);
        assert_int_equal(plait_status_of(stale), PLAIT_ERROR_HANDLE);
        assert_int_equal(plait_release(reuses_the_slot), PLAIT_OK);
    }
    CHECK_STATUS(plait_release(stale), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_add(x, stale), PLAIT_ERROR_HANDLE);
    CHECK_MESSAGE("plait_add");
    CHECK_ERROR(plait_keep(stale), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_eval(stale), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_neg(NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_neg((plait_tensor){target.device.id}), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_ones((plait_device){x.id}, PLAIT_F32, PLAIT_SHAPE(1)), PLAIT_ERROR_HANDLE);
    for (int i = 0; i < 1000; i++)
        assert_int_not_equal(plait_status_of(plait_neg((plait_tensor){random_word()})), PLAIT_OK);
    CHECK_OK(plait_release(NO_TENSOR));
    CHECK_EQUAL(plait_keep(NO_TENSOR).id, 0);
    CHECK_VALUES(plait_neg(x), -2);
}

static void errors_name_the_first_failed_call(void) {
    plait_tensor x = ONES(PLAIT_F32, 23, 37);
    plait_tensor error = plait_add(x, ONES(PLAIT_F32, 41));
    plait_tensor descendant = plait_sum(plait_matmul(plait_tanh(error), x), PLAIT_AXES(9));
    CHECK_ERROR(plait_reshape(x, PLAIT_SHAPE(2)), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("plait_reshape");
    float out = 0;
    CHECK_STATUS(plait_read(descendant, &out, sizeof out), PLAIT_ERROR_SHAPE);
    const char *const mentions[] = {"plait_add", "23", "37", "41"};
    for (size_t i = 0; i < COUNT_OF(mentions); i++) CHECK_MESSAGE(mentions[i]);
    CHECK_EQUAL(plait_dtype_of(error), PLAIT_NO_DTYPE);
    CHECK_EQUAL(plait_shape_of(error).rank, -1);
    CHECK_EQUAL(plait_size_of(error), -1);
    CHECK_STATUS(plait_device_status(plait_device_of(error)), PLAIT_ERROR_SHAPE);
    CHECK_OK(plait_release(error));
    CHECK_OK(plait_release(error));
    CHECK_ERROR(plait_bitwise_and(x, x), PLAIT_ERROR_DTYPE);
    CHECK_MESSAGE("f32");
    /* However many failures follow, an error keeps its cause. */
    for (int i = 0; i < 10000; i++) plait_bitwise_invert(x);
    CHECK_READ(descendant, PLAIT_ERROR_SHAPE);
    CHECK_VALUES(sum_of(x), 23 * 37);
}

static void wrong_shapes_are_refused(void) {
    plait_tensor x = ONES(PLAIT_F32, 2, 3), row = ONES(PLAIT_I32, 4), scalar = sum_of(x);
    const int64_t ones[17] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const plait_range ranges[] = {{0, 1, 1}, {0, 1, 1}, {0, 1, 1}};
    const plait_tensor refused[] = {
        plait_where(row, x, x),
        plait_matmul(x, x),
        plait_matmul(scalar, x),
        plait_matmul(ONES(PLAIT_F32, 2, 3, 3), ONES(PLAIT_F32, 3, 3, 3)),
        plait_sum(x, PLAIT_AXES(2)),
        plait_sum(x, PLAIT_AXES(-3)),
        plait_sum(x, PLAIT_AXES(1, -1)),
        plait_sum(x, PLAIT_AXES(1LL << 32)),
        plait_softmax(x, 2),
        plait_reshape(x, PLAIT_SHAPE(4, -1)),
        plait_reshape(x, PLAIT_SHAPE(-1, -1)),
        plait_reshape(x, PLAIT_SHAPE(-2, -3)),
        plait_reshape(ONES(PLAIT_F32, 0), PLAIT_SHAPE(0, -1)),
        plait_permute_dims(x, PLAIT_AXES(0)),
        plait_permute_dims(x, PLAIT_AXES(0, 0)),
        plait_matrix_transpose(row),
        plait_broadcast_to(x, PLAIT_SHAPE(3)),
        plait_broadcast_to(x, PLAIT_SHAPE(1, 3)),
        plait_expand_dims(x, 3),
        plait_squeeze(x, PLAIT_AXES(0)),
        plait_flip(x, PLAIT_AXES(2)),
        plait_slice(x, ranges, 3),
        plait_slice_axis(scalar, 0, 0, 1, 1),
        plait_slice_update(x, ranges, 1, x),
        plait_window(x, 1, row, 1),
        plait_window_update(x, 1, plait_int(0), row),
        plait_concat((plait_tensor[]){x, ONES(PLAIT_F32, 3, 3)}, 2, 1),
        plait_concat((plait_tensor[]){x, row}, 2, 0),
        plait_take(x, row, 2),
        plait_take_along_axis(x, row, 1),
        plait_scatter(x, ONES(PLAIT_I32, 3, 1), plait_int(0), 1),
        plait_full(target.device, PLAIT_F32, PLAIT_SHAPE(3), x),
        ONES(PLAIT_F32, 2, -1),
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        char what[32];
        snprintf(what, sizeof what, "entry %zu", i);
        check_status(what, plait_status_of(refused[i]), PLAIT_ERROR_SHAPE);
    }
    plait_tensor deepest = plait_ones(target.device, PLAIT_F32, plait_shape_from(ones, 16));
    const plait_tensor past_limits[] = {
        plait_ones(target.device, PLAIT_F32, plait_shape_from(ones, 17)),
        plait_sum(x, plait_axes_from(ones, 17)),
        plait_expand_dims(deepest, 0),
        plait_take(deepest, ZEROS(PLAIT_I32, 1, 1), 0),
        ONES(PLAIT_F32, 65536, 65536, 65536, 65536),
        plait_broadcast_to(scalar, PLAIT_SHAPE(INT64_MAX, 2)),
        plait_add(ONES(PLAIT_U8, 1LL << 32, 1), ONES(PLAIT_U8, 1LL << 32)),
        plait_arange(target.device, PLAIT_I64, INT64_MIN, INT64_MAX, 1),
    };
    for (size_t i = 0; i < COUNT_OF(past_limits); i++)
        if (plait_status_of(past_limits[i]) == PLAIT_OK) case_fail("limit %zu is not enforced", i);
    CHECK_VALUES(deepest, 1);
}

static void wrong_arguments_are_refused(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2, 3);
    float out[4];
    double number = 0;
    CHECK_STATUS(plait_read(x, out, sizeof out), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_read(x, NULL, 12), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_read_scalar(x, &number), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_read_scalar(sum_of(x), NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_eval_all(NULL, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE(1), NULL),
                PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_arange(target.device, PLAIT_I32, 0, 1, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_slice_axis(x, 0, 0, 1, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_slice(x, NULL, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_concat(&x, 0, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_astype(x, PLAIT_NO_DTYPE), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(ONES((plait_dtype)99, 1), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_take(x, x, 0), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_window(x, 0, plait_float(1), 1), PLAIT_ERROR_DTYPE);

    CHECK_OK(plait_eval_all(NULL, 0));
    CHECK_OK(plait_read(plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE(0), NULL), out, 0));
    CHECK_VALUES(plait_slice_axis(x, 0, INT64_MIN + 1, INT64_MAX, INT64_MAX), 1);
    CHECK_VALUES(plait_slice_axis(x, 0, INT64_MAX, INT64_MIN + 1, -INT64_MAX), 3);
}

static bool is_weak(plait_tensor x, plait_dtype dtype) {
    return plait_device_of(x).id == 0 && plait_dtype_of(x) == dtype && plait_shape_of(x).rank == 0;
}

static void weak_scalars_among_themselves(void) {
    plait_tensor third = plait_div(plait_int(1), plait_int(3));
    plait_tensor large = plait_add(plait_int(1LL << 60), plait_bool(true));
    assert_true(is_weak(third, PLAIT_F64) && is_weak(large, PLAIT_I64));
    assert_true(is_weak(plait_less(third, large), PLAIT_BOOL));
    CHECK_VALUES(third, 1.0 / 3);
    CHECK_VALUES(plait_sub(large, plait_int(1LL << 60)), 1);
    CHECK_NEAR(plait_pow(plait_float(0.99), plait_int(100)), 1e-15, pow(0.99, 100));
    CHECK_EQUAL(plait_dtype_of(plait_mul(ONES(PLAIT_F16, 1), plait_sqrt(third))), PLAIT_F16);

    plait_tensor strong = plait_astype(third, PLAIT_F32);
    CHECK_EQUAL(plait_device_of(strong).id, 0);
    CHECK_VALUES(strong, (float)(1.0 / 3));
    CHECK_EQUAL(plait_dtype_of(plait_mul(ONES(PLAIT_F16, 1), strong)), PLAIT_F32);
    CHECK_EQUAL(plait_dtype_of(plait_to_device(third, target.device)), PLAIT_F32);
    CHECK_EQUAL(plait_dtype_of(plait_to_device(large, target.device)), PLAIT_I64);
    CHECK_EQUAL(plait_dtype_of(plait_to_device(plait_bool(true), target.device)), PLAIT_BOOL);
}

static void weak_scalars_beside_tensors(void) {
    FOR_EACH_DTYPE(dtype) {
        plait_tensor x = ONES(dtype, 2);
        CHECK_EQUAL(plait_dtype_of(plait_add(x, plait_bool(true))), dtype);
        CHECK_EQUAL(plait_dtype_of(plait_add(plait_int(1), x)),
                    dtype == PLAIT_BOOL ? PLAIT_I64 : dtype);
        CHECK_EQUAL(plait_dtype_of(plait_add(x, plait_float(1))),
                    dtype_is_float(dtype) ? dtype : PLAIT_F32);
    }
    CHECK_VALUES(plait_add(ONES(PLAIT_U8, 1), plait_int(255)), 0);
    CHECK_VALUES(plait_add(ONES(PLAIT_I8, 1), plait_int(-128)), -127);
    assert_int_not_equal(plait_status_of(plait_add(ONES(PLAIT_U8, 1), plait_int(256))), PLAIT_OK);
    CHECK_MESSAGE("u8");
    assert_int_not_equal(plait_status_of(plait_add(ONES(PLAIT_U64, 1), plait_int(-1))), PLAIT_OK);
    assert_int_not_equal(plait_status_of(plait_less(ONES(PLAIT_I8, 1), plait_int(128))), PLAIT_OK);
}

static void *from_another_thread(void *scope) {
    CHECK_EQUAL(strlen(plait_last_error()), 0);
    CHECK_STATUS(plait_scope_end(*(plait_scope *)scope), PLAIT_ERROR_HANDLE);
    /* With no scope open on this thread, the result is the caller's. */
    static plait_tensor owned;
    owned = VECTOR(PLAIT_F32, 5);
    return &owned;
}

static void scopes_and_messages_are_per_thread(void) {
    plait_scope scope = plait_scope_begin();
    plait_softmax(ONES(PLAIT_F32, 1), 7);
    pthread_t thread;
    void *owned = NULL;
    assert_int_equal(pthread_create(&thread, NULL, from_another_thread, &scope), 0);
    assert_int_equal(pthread_join(thread, &owned), 0);
    CHECK_MESSAGE("plait_softmax");
    CHECK_OK(plait_scope_end(scope));
    CHECK_VALUES(*(plait_tensor *)owned, 5);
    CHECK_OK(plait_release(*(plait_tensor *)owned));
}

int main(void) {
    static const Test tests[] = {TEST(scopes_own_their_tensors),
                                 TEST(a_scope_returns_errors_and_outer_tensors),
                                 TEST(assign_carries_state),
                                 TEST(stale_handles_are_errors),
                                 TEST(errors_name_the_first_failed_call),
                                 TEST(wrong_shapes_are_refused),
                                 TEST(wrong_arguments_are_refused),
                                 TEST(weak_scalars_among_themselves),
                                 TEST(weak_scalars_beside_tensors),
                                 TEST(scopes_and_messages_are_per_thread)};
    return run_on_host(tests, COUNT_OF(tests));
}
