#include "native.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

enum { EXIT_SKIPPED = 77, WIDTH = 12, HEIGHT = 4, COUNT = WIDTH * HEIGHT, MOST_ARGUMENTS = 16 };

static const NativeApi *api;

void *native_library(const char *const *names) {
    void *library = NULL;
    for (const char *const *name = names; *name && !library; name++) {
#ifdef _WIN32
        library = LoadLibraryA(*name);
#else
        library = dlopen(*name, RTLD_NOW);
#endif
    }
    if (!library) fail_msg("cannot load %s", names[0]);
    return library;
}

void native_function(void *library, const char *name, void *slot) {
#ifdef _WIN32
    FARPROC function = GetProcAddress(library, name);
#else
    void *function = dlsym(library, name);
#endif
    if (!function) fail_msg("cannot find %s", name);
    memcpy(slot, (const void *)&function, sizeof function);
}

void native_skip(const char *reason) {
    printf("SKIPPED on %s: %s\n", target.label, reason);
    skip();
}

static plait_native_queue queue_of(plait_device device) {
    plait_native_queue queue = {.size = sizeof queue};
    if (plait_device_to_native(device, &queue) != PLAIT_OK) fail_msg("%s", plait_last_error());
    if (api->load) api->load(&queue);
    return queue;
}

plait_native_queue native_queue(void) {
    return queue_of(target.device);
}

/* start, start + 1, ... */
static void fill_counting(float *values, size_t count, float start) {
    for (size_t i = 0; i < count; i++) values[i] = start + (float)i;
}

static void check_counting(const char *what, plait_tensor got, double start, double step) {
    double expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[i] = start + step * i;
    check_values(what, got, 0, expected, COUNT);
}

/* Kernels */

static void need_language(void) {
    if (!api->kernel.language) native_skip("this back end has no language of its own");
}

static plait_tensor accumulate(plait_kernel kernel, plait_tensor x, plait_tensor y,
                               plait_tensor scale) {
    const plait_tensor arguments[] = {x, plait_int(WIDTH), y, plait_int((INT64_C(700) << 32) + 200),
                                      scale};
    plait_tensor result = NO_TENSOR;
    plait_launch(kernel, (plait_grid){WIDTH / 4, HEIGHT / 2, 1}, arguments, 5, &result, 1);
    return result;
}

/* That `got` is ones after `runs` launches on 0, 1, ..., whose scales add up to `scale`. */
static void check_accumulated(const char *what, plait_tensor got, int runs, double scale) {
    double expected[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int row = i / WIDTH;
        expected[i] = 1 + scale * i + runs * (500 + row);
    }
    check_values(what, got, 0, expected, COUNT);
}

static void check_kernel_on(plait_device device) {
    plait_kernel kernel = plait_kernel_create_native(&api->kernel, NULL);
    plait_tensor x = plait_arange(device, PLAIT_F32, 0, COUNT, 1);
    plait_tensor y = plait_ones(device, PLAIT_F32, PLAIT_SHAPE(COUNT));
    plait_tensor once = accumulate(kernel, x, y, plait_float(0.5));
    plait_tensor twice = accumulate(kernel, x, plait_add(once, x), plait_float(2));
    check_accumulated("two launches", twice, 2, 3.5);
    check_accumulated("one launch", once, 1, 0.5);
    CHECK_VALUES(y, 1);
    CHECK_OK(plait_kernel_release(kernel));
}

static void kernel_gets_its_arguments(void) {
    need_language();
    check_kernel_on(target.device);
}

/* Inputs x and scale, and one state. The output is the state's negative. */
static plait_status accumulate_step(void *kernel, const plait_tensor *x, plait_tensor *outputs) {
    outputs[1] = accumulate(*(plait_kernel *)kernel, x[0], x[2], x[1]);
    outputs[0] = plait_neg(outputs[1]);
    return PLAIT_OK;
}

static void kernel_runs_in_a_program(void) {
    need_language();
    plait_kernel kernel = plait_kernel_create_native(&api->kernel, NULL);
    plait_program program = plait_compile(accumulate_step, &kernel, 2, 1, 1);
    plait_tensor state = ONES(PLAIT_F32, COUNT);
    plait_tensor outputs[20];
    for (int run = 1; run <= 20; run++) {
        const plait_tensor inputs[] = {evaluated(counting(PLAIT_F32, COUNT)), plait_float(run)};
        CHECK_OK(plait_run(program, inputs, &state, &outputs[run - 1]));
    }
    check_accumulated("the state", state, 20, 210);
    for (int run = 1; run <= 20; run++)
        check_accumulated("an output", plait_neg(outputs[run - 1]), run, run * (run + 1) / 2.0);
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(kernel));
}

static bool starts_with(const char *text, const char *word) {
    return strncmp(text + strspn(text, " "), word, strlen(word)) == 0;
}

void native_check_refused(plait_native_source source, plait_status status, const char *text) {
    plait_tensor arguments[MOST_ARGUMENTS];
    plait_tensor results[MOST_ARGUMENTS];
    size_t count = 0;
    size_t result_count = 0;
    for (const char *rest = source.signature; *rest; rest = strchr(rest, ';') + 1) {
        arguments[count++] = starts_with(rest, "param") ? plait_int(1) : ONES(PLAIT_F32, COUNT);
        result_count += starts_with(rest, "buffer");
    }
    plait_kernel kernel = plait_kernel_create_native(&source, NULL);
    CHECK_OK(plait_kernel_status(kernel));
    plait_grid grid = {1, 1, 1};
    check_status(text, plait_launch(kernel, grid, arguments, count, results, result_count), status);
    check_message(text, text);
    CHECK_OK(plait_kernel_release(kernel));
    if (api->kernel.language) check_kernel_on(target.device);
}

static void compile_error_has_the_log(void) {
    need_language();
    plait_native_source source = api->kernel;
    source.code = api->broken_code;
    source.code_bytes = api->broken_bytes;
    native_check_refused(source, PLAIT_ERROR_KERNEL, api->broken_log);
}

static void missing_entry_point_is_refused(void) {
    need_language();
    plait_native_source source = api->kernel;
    source.entry = "absent_entry";
    native_check_refused(source, PLAIT_ERROR_KERNEL, "absent_entry");
}

static void wrong_language_is_refused(void) {
    bool is_cuda = api->kernel.language == PLAIT_LANGUAGE_CUDA;
    plait_native_source source = {.size = sizeof source,
                                  .language = is_cuda ? PLAIT_LANGUAGE_WGSL : PLAIT_LANGUAGE_CUDA,
                                  .code = "never compiled",
                                  .entry = "entry",
                                  .signature = NATIVE_SIGNATURE};
    native_check_refused(source, PLAIT_ERROR_UNSUPPORTED, is_cuda ? "WGSL" : "CUDA C");
}

/* Buffers */

static void check_lent(const char *what, const plait_native_queue *queue,
                       plait_native_buffer buffer, const float *expected) {
    float got[COUNT] = {0};
    if (!check_range(what, (double)buffer.bytes, sizeof got, INFINITY)) return;
    buffer.bytes = sizeof got;
    api->read(queue, buffer, got);
    for (int i = 0; i < COUNT; i++) check_range(what, got[i], expected[i], expected[i]);
}

static void lent_memory_holds_the_values(void) {
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = {.size = sizeof buffer};
    float expected[COUNT];
    fill_counting(expected, COUNT, 5);
    plait_tensor x = plait_add(counting(PLAIT_F32, COUNT), plait_float(5));
    plait_tensor held = plait_to_native(x, &buffer);
    check_lent("a sum", &queue, buffer, expected);
    CHECK_OK(plait_assign(&x, with_part(x, 0, COUNT / 2, plait_float(-1))));
    CHECK_OK(plait_eval(x));
    check_lent("after an update", &queue, buffer, expected);
    check_counting("the holder", held, 5, 1);

    fill_counting(expected, COUNT, 3);
    plait_to_native(part_of(evaluated(counting(PLAIT_F32, COUNT + 9)), 3, COUNT + 3), &buffer);
    check_lent("a view", &queue, buffer, expected);
    CHECK_OK(plait_status_of(plait_to_native(ZEROS(PLAIT_F32, 0), &buffer)));
    CHECK_EQUAL(buffer.handle, 0);
}

/* The end of a new buffer, past the smallest offset that is allowed. */
static plait_native_buffer own_buffer(const plait_native_queue *queue, const void *data,
                                      size_t bytes) {
    plait_native_buffer buffer = {sizeof buffer, api->create(queue, api->alignment + bytes),
                                  api->alignment, bytes};
    api->write(queue, buffer, data);
    return buffer;
}

/* Runs `check` on a tensor over 0, 1, ..., and sees that Plait gives the memory back once. */
typedef struct Borrowed {
    plait_device device;
    plait_native_queue queue;
    plait_native_buffer buffer;
    plait_tensor x;
    float values[COUNT];
    int releases;
} Borrowed;

static void count_release(void *releases) {
    ++*(int *)releases;
}

static void with_borrowed(plait_device device, void (*check)(Borrowed *)) {
    Borrowed it = {.device = device, .queue = queue_of(device)};
    fill_counting(it.values, COUNT, 0);
    it.buffer = own_buffer(&it.queue, it.values, sizeof it.values);
    plait_scope scope = plait_scope_begin();
    it.x = plait_from_native(device, PLAIT_F32, PLAIT_SHAPE(COUNT), &it.buffer, count_release,
                             &it.releases);
    check(&it);
    plait_scope_end(scope);
    CHECK_EQUAL(it.releases, 1);
    check_lent("the user's memory", &it.queue, it.buffer, it.values);
    api->destroy(&it.queue, it.buffer.handle);
}

static void rewrite(Borrowed *it, float start) {
    fill_counting(it->values, COUNT, start);
    api->write(&it->queue, it->buffer, it->values);
}

static void check_changes(Borrowed *it) {
    plait_tensor before = plait_mul(it->x, plait_float(2));
    plait_tensor copy = plait_copy(it->x);
    rewrite(it, 100);
    plait_tensor after = plait_mul(it->x, plait_float(2));
    check_counting("after the change", after, 200, 2);
    check_counting("before the change", before, 0, 2);
    check_counting("a copy from before", copy, 0, 1);
    check_counting("the tensor itself", it->x, 100, 1);
    CHECK_EQUAL(it->releases, 0);
}

static void changes_are_seen_in_queue_order(void) {
    with_borrowed(target.device, check_changes);
}

static void check_update(Borrowed *it) {
    CHECK_OK(plait_assign(&it->x, with_part(it->x, 0, 2, plait_float(9))));
    CHECK_VALUES(part_of(it->x, 0, 4), 9, 9, 2, 3);
}

FUNCTION(incremented, plait_add(x[0], plait_float(1)))

static void check_state(Borrowed *it) {
    plait_program program = plait_compile(incremented, NULL, 0, 1, 0);
    for (int run = 0; run < 3; run++) CHECK_OK(plait_run(program, NULL, &it->x, NULL));
    check_counting("the state", it->x, 3, 1);
    CHECK_OK(plait_program_release(program));
}

static void check_kernel_output(Borrowed *it) {
    plait_kernel kernel = plait_kernel_create_native(&api->kernel, NULL);
    CHECK_OK(plait_assign(&it->x, accumulate(kernel, it->x, it->x, plait_float(1))));
    CHECK_VALUES(part_of(it->x, 0, 3), 500, 502, 504);
    CHECK_OK(plait_kernel_release(kernel));
}

static void borrowed_memory_is_never_written(void) {
    with_borrowed(target.device, check_update);
    with_borrowed(target.device, check_state);
    if (api->kernel.language) with_borrowed(target.device, check_kernel_output);
}

/* The update starts with a copy, whose size depends on whose memory the input is. */
FUNCTION(first_replaced, with_part(x[0], 0, 1, plait_add(part_of(x[0], 1, 2), plait_float(-1))))

static void check_inputs(Borrowed *it) {
    plait_program program = plait_compile(first_replaced, NULL, 1, 0, 1);
    plait_tensor pooled = evaluated(plait_arange(it->device, PLAIT_F32, 7, 7 + COUNT, 1));
    for (int run = 0; run < 10; run++) {
        check_counting("on Plait's memory", run_on(program, pooled), 7, 1);
        rewrite(it, (float)run);
        check_counting("on the user's memory", run_on(program, it->x), run, 1);
        check_counting("and again", run_on(program, it->x), run, 1);
    }
    CHECK_OK(plait_program_release(program));
}

static void borrowed_memory_feeds_a_program(void) {
    with_borrowed(target.device, check_inputs);
}

static void odd_sizes_stay_within_the_buffer(void) {
    static const uint8_t bytes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 200};
    plait_native_queue queue = native_queue();
    plait_native_buffer buffer = own_buffer(&queue, bytes, sizeof bytes);
    plait_scope scope = plait_scope_begin();
    plait_tensor x =
        plait_from_native(target.device, PLAIT_U8, PLAIT_SHAPE(11), &buffer, NULL, NULL);
    CHECK_VALUES(x, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    CHECK_VALUES(plait_add(x, x), 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22);
    CHECK_VALUES(sum_of(x), 66);
    CHECK_VALUES(with_part(x, 1, 3, plait_int(0)), 1, 0, 0, 4, 5, 6, 7, 8, 9, 10, 11);
    plait_scope_end(scope);
    api->destroy(&queue, buffer.handle);
}

static void check_refusals(Borrowed *it) {
    plait_native_buffer wrong[] = {it->buffer, it->buffer, it->buffer};
    wrong[0].offset -= 4;
    wrong[1].bytes -= 4;
    wrong[2].handle = 0;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        CHECK_ERROR(plait_from_native(it->device, PLAIT_F32, PLAIT_SHAPE(COUNT), &wrong[i],
                                      count_release, &it->releases),
                    PLAIT_ERROR_ARGUMENT);
    }
    check_counting("afterwards", plait_neg(it->x), 0, -1);
}

static void wrong_buffers_are_refused(void) {
    with_borrowed(target.device, check_refusals);
}

/* Queues and host memory */

static void device_works_on_the_users_queue(void) {
    plait_native_queue queue = native_queue();
    if (!api->open_queue) {
        CHECK_STATUS(plait_device_status(plait_device_from_native(api->backend, &queue, NULL)),
                     PLAIT_ERROR_UNSUPPORTED);
        return;
    }
    plait_native_queue empty = {.size = sizeof empty};
    CHECK_STATUS(plait_device_status(plait_device_from_native(api->backend, &empty, NULL)),
                 PLAIT_ERROR_ARGUMENT);
    api->open_queue(&queue);
    /* The second round shows that closing a device leaves the queue alone. */
    for (int round = 0; round < 2; round++) {
        plait_device device = plait_device_from_native(api->backend, &queue, &target.options);
        if (!CHECK_OK(plait_device_status(device))) break;
        plait_native_queue lent = queue_of(device);
        CHECK_EQUAL(lent.queue == queue.queue && lent.context == queue.context, true);
        plait_scope scope = plait_scope_begin();
        with_borrowed(device, round ? check_inputs : check_changes);
        if (api->kernel.language) check_kernel_on(device);
        plait_scope_end(scope);
        CHECK_OK(plait_device_close(device));
    }
    api->close_queue(&queue);
}

static float *host_floats(size_t count, plait_native_buffer *buffer) {
    void *pointer = NULL;
    plait_status status =
        plait_host_allocate(target.device, count * sizeof(float), &pointer, buffer);
    if (status == PLAIT_ERROR_UNSUPPORTED) native_skip(plait_last_error());
    if (status != PLAIT_OK) fail_msg("%s", plait_last_error());
    return pointer;
}

static void kernels_read_host_memory(void) {
    plait_native_buffer buffer = {.size = sizeof buffer};
    float *values = host_floats(COUNT, &buffer);
    plait_scope scope = plait_scope_begin();
    plait_tensor x =
        plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(COUNT), &buffer, NULL, NULL);
    for (int start = 0; start < 3; start++) {
        fill_counting(values, COUNT, (float)start);
        check_counting("in place", plait_add(x, x), 2 * start, 2);
        check_counting("read", x, start, 1);
    }
    plait_scope_end(scope);
    CHECK_STATUS(plait_host_free(values + 1), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_host_free(values));
    CHECK_STATUS(plait_host_free(values), PLAIT_ERROR_ARGUMENT);
}

static void transfers_use_host_memory(void) {
    enum { MOST = 4500001 };
    float *block = host_floats(MOST + 2, NULL);
    float *values = block + 1;
    for (size_t count = 1; count <= MOST; count = count == 1 ? MOST / 25 : count * 25 + 1) {
        fill_counting(values, count, 1);
        plait_tensor x =
            plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE((int64_t)count), values);
        memset(block, 0, (count + 2) * sizeof *block);
        CHECK_OK(plait_read(plait_neg(x), values, count * sizeof *values));
        size_t right = 0;
        while (right < count && values[right] == -1 - (float)right) right++;
        CHECK_EQUAL(right, count);
        CHECK_EQUAL(block[0], 0);
        CHECK_EQUAL(values[count], 0);
    }
    CHECK_OK(plait_host_free(block));
}

int native_run(int argc, char **argv, const NativeApi *given, const Test *tests, size_t count) {
    static const Test shared[] = {
        TEST(kernel_gets_its_arguments),       TEST(kernel_runs_in_a_program),
        TEST(compile_error_has_the_log),       TEST(missing_entry_point_is_refused),
        TEST(wrong_language_is_refused),       TEST(lent_memory_holds_the_values),
        TEST(changes_are_seen_in_queue_order), TEST(borrowed_memory_is_never_written),
        TEST(borrowed_memory_feeds_a_program), TEST(odd_sizes_stay_within_the_buffer),
        TEST(wrong_buffers_are_refused),       TEST(device_works_on_the_users_queue),
        TEST(kernels_read_host_memory),        TEST(transfers_use_host_memory),
    };
    api = given;
    if (argc > 1 && strcmp(argv[1], api->backend) != 0) {
        printf("SKIPPED %s: these tests use the API of %s\n", argv[1], api->backend);
        return EXIT_SKIPPED;
    }
    char backend[16];
    snprintf(backend, sizeof backend, "%s", api->backend);
    char *only_backend[] = {argv[0], backend, NULL};
    size_t shared_count = sizeof shared / sizeof *shared;
    Test *all = allocate_zeroed((shared_count + count) * sizeof *all);
    for (size_t i = 0; i < shared_count + count; i++)
        all[i] = i < shared_count ? shared[i] : tests[i - shared_count];
    int status = run_on_devices(argc > 1 ? argc : 2, argc > 1 ? argv : only_backend, VARIANTS_USUAL,
                                all, shared_count + count);
    free(all);
    return status;
}
