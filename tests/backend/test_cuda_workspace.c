/* The workspace of NVIDIA's libraries on a real card, whose memory is made to seem full. */
#include "backend/cuda/device.h"
#include "rig.h"
#include "runtime/device.h"

#include <plait/plait.h>

#include <stdlib.h>
#include <string.h>

static plait_device device;
static CudaDevice *card;
static CudaApi real;
static enum { AMPLE, FULL_UNTIL_A_FREE, FULL } room;

static int allocate(CudaAddress *address, size_t bytes) {
    return room == AMPLE ? real.cuMemAlloc(address, bytes) : CUDA_OUT_OF_MEMORY;
}

static int deallocate(CudaAddress address) {
    if (room == FULL_UNTIL_A_FREE) room = AMPLE;
    return real.cuMemFree(address);
}

static plait_tensor noise(plait_dtype dtype, plait_shape shape, double count) {
    const plait_tensor steps = plait_arange(device, PLAIT_F32, 0, count, 1);
    const plait_tensor x =
        plait_astype(plait_reshape(plait_sin(plait_mul(steps, steps)), shape), dtype);
    CHECK(plait_eval(x));
    return x;
}

static plait_tensor magnitude(plait_tensor x) {
    return plait_sum(plait_abs(plait_astype(x, PLAIT_F32)), PLAIT_ALL_AXES);
}

static plait_status factorise(void *context, const plait_tensor *x, plait_tensor *result) {
    plait_tensor q = {0}, r = {0};
    (void)context;
    TRY(plait_qr(*x, false, &q, &r));
    return plait_status_of(*result = magnitude(r));
}

static plait_status attend(void *context, const plait_tensor *x, plait_tensor *result) {
    (void)context;
    return plait_status_of(*result =
                               magnitude(plait_attention(*x, *x, *x, (plait_tensor){0}, NULL)));
}

static plait_status differentiate(void *context, const plait_tensor *x, plait_tensor *result) {
    plait_tensor gradient = {0};
    TRY(plait_value_and_grad(attend, context, x, 1, NULL, &gradient));
    return plait_status_of(*result = magnitude(gradient));
}

static plait_status run_program(void *program, const plait_tensor *x, plait_tensor *result) {
    return plait_run(*(plait_program *)program, x, NULL, result);
}

static plait_status measure(plait_function function, void *context, plait_tensor x, double *value) {
    const plait_scope scope = plait_scope_begin();
    plait_tensor result = {0};
    plait_status status = function(context, &x, &result);
    if (status == PLAIT_OK) status = plait_read_scalar(result, value);
    plait_scope_end(scope);
    return status;
}

/* Attention's gradient is added with atomics, so it varies a little. */
static void expect(plait_function function, void *context, plait_tensor x, double expected) {
    double value = 0;
    CHECK(measure(function, context, x, &value));
    assert_float_equal(value / expected, 1, 1e-4);
}

/* The pool keeps a buffer for each tensor, so that only the workspace must be allocated. */
static void check_shortages(plait_function function, void *context, plait_tensor x) {
    double expected = 0, value = 0;
    CHECK(plait_device_trim(device));
    assert_null(card->workspace);
    CHECK(measure(function, context, x, &expected));
    if (!card->workspace) skip();

    CUDA_BACKEND.trim((Driver *)card);
    room = FULL;
    const plait_status status = measure(function, context, x, &value);
    room = AMPLE;
    assert_int_equal(status, PLAIT_ERROR_MEMORY);
    assert_non_null(strstr(plait_last_error(), "workspace"));
    expect(function, context, x, expected);

    const plait_scope scope = plait_scope_begin();
    noise(PLAIT_F32, PLAIT_SHAPE(9 << 20), 9 << 20);
    plait_scope_end(scope);
    CHECK(plait_device_sync(device));
    CUDA_BACKEND.trim((Driver *)card);
    room = FULL_UNTIL_A_FREE;
    expect(function, context, x, expected);
    assert_int_equal(room, AMPLE);
}

static plait_tensor queries(void) {
    return noise(PLAIT_BF16, PLAIT_SHAPE(2, 8, 1024, 64), 1 << 20);
}

static void a_factorisation_finds_room_or_says_so(void **state) {
    (void)state;
    check_shortages(factorise, NULL, noise(PLAIT_F32, PLAIT_SHAPE(512, 256), 512 * 256));
}

static void attention_finds_room_or_says_so(void **state) {
    (void)state;
    check_shortages(differentiate, NULL, queries());
}

static void a_program_follows_its_workspace(void **state) {
    (void)state;
    plait_program program = plait_compile(differentiate, NULL, 1, 0, 1);
    const plait_tensor x = queries();
    check_shortages(run_program, &program, x);
    double expected = 0;
    CHECK(measure(differentiate, NULL, x, &expected));
    expect(run_program, &program, x, expected);

    /* The old workspace is taken away rather than freed, so that any use of it shows. */
    const CudaMemory old = {.address = card->workspace};
    Span span = {(Memory *)&old, 0, card->workspace_bytes};
    Rig rig = {.backend = &CUDA_BACKEND, .driver = (Driver *)card};
    uint32_t mark = 0x12345678;
    rig_submit(&rig, fill_command(&span, &mark));
    card->workspace = NULL;
    card->workspace_bytes = 0;
    expect(run_program, &program, x, expected);
    rig_expect_filled(&rig, span, mark);
    CHECK(plait_program_release(program));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_factorisation_finds_room_or_says_so),
                                       cmocka_unit_test(attention_finds_room_or_says_so),
                                       cmocka_unit_test(a_program_follows_its_workspace)};
    static Census census;
    CUDA_BACKEND.survey(&census);
    if (!census.count) return rig_report_absent(&CUDA_BACKEND, &census);
    device = plait_device_open("cuda");
    if (plait_device_status(device) != PLAIT_OK) return EXIT_FAILURE;
    card = (CudaDevice *)device_first_open()->driver;
    real = cuda_api;
    cuda_api.cuMemAlloc = allocate;
    cuda_api.cuMemFree = deallocate;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
