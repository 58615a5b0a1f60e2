#include "rig.h"

#include "core/philox.h"
#include "kernel/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const Backend *const RIG_BACKENDS[RIG_BACKEND_COUNT] = {&CUDA_BACKEND, &VULKAN_BACKEND,
                                                        &OPENCL_BACKEND, &WEBGPU_BACKEND};

const char STEP_KERNEL[] = "buffer u32 input; buffer u32 output; param u32 addend;\n"
                           "kernel(64) void step() {\n"
                           "    const u32 i = group_id.x * group_size + thread_id;\n"
                           "    output[i] = input[i] * 3 + addend;\n"
                           "}\n";

static Rig current;

static int open_rig(void **state) {
    *state = &current;
    if (current.backend->open(current.ordinal, &current.target, &current.driver) == PLAIT_OK) {
        return 0;
    }
    print_error("%s\n", error_detail());
    return -1;
}

static int close_rig(void **state) {
    (void)state;
    if (current.driver) current.backend->close(current.driver);
    return 0;
}

int rig_clean(void **state) {
    Rig *rig = *state;
    plait_status status = rig->backend->wait(rig->driver);
    if (rig->recording) rig->backend->discard(rig->driver, rig->recording);
    rig->recording = NULL;
    while (rig->executable_count) {
        rig->backend->unload(rig->driver, rig->executables[--rig->executable_count]);
    }
    while (rig->memory_count) {
        rig->backend->deallocate(rig->driver, rig->memories[--rig->memory_count]);
    }
    return status == PLAIT_OK ? 0 : -1;
}

int rig_combine(int first, int second) {
    if (first == EXIT_SKIPPED) return second;
    return second == EXIT_SKIPPED ? first : first | second;
}

int rig_report_absent(const Backend *backend, const Census *census) {
    const char *list = getenv("PLAIT_TEST_REQUIRE");
    bool is_required = false;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        is_required |= length == strlen(backend->name) && !strncmp(list, backend->name, length);
        list += length + (list[length] == ',');
    }
    printf("%s %s: %s\n", is_required ? "FAILED to find required" : "SKIPPED", backend->name,
           census->reason);
    bool is_explained = census->reason[0] && census->remedy[0];
    return is_required || !is_explained ? EXIT_FAILURE : EXIT_SKIPPED;
}

static int run_device(const Backend *backend, size_t ordinal, const DeviceFacts *facts,
                      const struct CMUnitTest *tests, size_t count, bool has_variants) {
    struct {
        const char *name;
        Target target;
    } variants[] = {
        {"own target", facts->target},
        {"portable floor", PORTABLE_FLOOR},
        {"no 64-bit integers", facts->target},
        {"no buffer addresses", PORTABLE_FLOOR},
    };
    variants[2].target.features &=
        ~(uint64_t)(PLAIT_FEATURE_I64 | PLAIT_FEATURE_I64_ATOMICS | PLAIT_FEATURE_NARROW_STORAGE);
    variants[3].target.features =
        facts->target.features & ~(uint64_t)PLAIT_FEATURE_BUFFER_ADDRESSES;
    variants[3].target.subgroup_size = facts->target.subgroup_size;
    variants[3].target.matrix_side = facts->target.matrix_side;
    variants[3].target.matrix_dtypes = facts->target.matrix_dtypes;
    int failures = 0;
    for (size_t i = 0; i < (has_variants ? COUNT_OF(variants) : 1); i++) {
        printf("%s:%zu (%s), %s\n", backend->name, ordinal, facts->name, variants[i].name);
        current = (Rig){
            .backend = backend, .ordinal = ordinal, .facts = facts, .target = variants[i].target};
        failures += _cmocka_run_group_tests(variants[i].name, tests, count, open_rig, close_rig);
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_devices(const Backend *backend, const struct CMUnitTest *tests, size_t count,
                       bool has_variants) {
    static Census census;
    memset(&census, 0, sizeof census);
    backend->survey(&census);
    if (!census.count) return rig_report_absent(backend, &census);

    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < census.count; i++) {
        status |= run_device(backend, i, &census.devices[i], tests, count, has_variants);
    }
    return status;
}

int rig_run_on(const Backend *backend, const struct CMUnitTest *tests, size_t count) {
    return run_devices(backend, tests, count, true);
}

int rig_run_on_own(const Backend *backend, const struct CMUnitTest *tests, size_t count) {
    return run_devices(backend, tests, count, false);
}

int rig_run(const struct CMUnitTest *tests, size_t count) {
    int status = EXIT_SKIPPED;
    for (size_t i = 0; i < RIG_BACKEND_COUNT; i++) {
        status = rig_combine(status, rig_run_on(RIG_BACKENDS[i], tests, count));
    }
    return status;
}

Span rig_span(Rig *rig, uint64_t bytes) {
    assert_true(rig->memory_count < RIG_MAX_OBJECTS);
    Span span = {.offset = SPAN_ALIGNMENT, .size = (uint64_t)round_up((int64_t)bytes, 16)};
    CALL(rig, allocate, span.offset + span.size, &span.memory);
    rig->memories[rig->memory_count++] = span.memory;
    return span;
}

Span rig_span_of(Rig *rig, const void *data, size_t bytes) {
    Span span = rig_span(rig, bytes);
    CALL(rig, upload, span, 0, data, bytes);
    return span;
}

Span rig_filled_span(Rig *rig, uint64_t bytes, uint32_t word) {
    Span span = rig_span(rig, bytes);
    rig_submit(rig, fill_command(&span, &word));
    return span;
}

Executable *rig_load(Rig *rig, const char *source, Bytes *binary) {
    assert_true(rig->executable_count < RIG_MAX_OBJECTS);
    Ir ir = {0};
    Bytes code = {0};
    Bytes unused = {0};
    Executable *executable = NULL;
    CHECK(kernel_compile(source, &rig->target, &ir));
    if (rig->backend->generate) CHECK(rig->backend->generate(&ir, &rig->target, &code));
    CALL(rig, load, &ir, &code, binary ? binary : &unused, &executable);
    ir_free(&ir);
    bytes_free(&code);
    bytes_free(&unused);
    rig->executables[rig->executable_count++] = executable;
    return executable;
}

Command launch_command(Executable *executable, uint32_t groups, Span *spans, size_t span_count,
                       uint32_t *params, size_t param_count) {
    return (Command){.kind = COMMAND_LAUNCH,
                     .needs_barrier = true,
                     .executable = executable,
                     .groups = {groups, 1, 1},
                     .binding_count = (uint32_t)span_count,
                     .bindings = spans,
                     .argument_bytes = (uint32_t)(param_count * sizeof *params),
                     .arguments = params};
}

Command copy_command(Span *source_and_destination) {
    return (Command){.kind = COMMAND_COPY,
                     .needs_barrier = true,
                     .binding_count = 2,
                     .bindings = source_and_destination};
}

Command fill_command(Span *span, uint32_t *word) {
    return (Command){.kind = COMMAND_FILL,
                     .needs_barrier = true,
                     .binding_count = 1,
                     .bindings = span,
                     .argument_bytes = sizeof *word,
                     .arguments = word};
}

void rig_submit(Rig *rig, Command command) {
    CALL(rig, submit, &command);
}

void rig_expect(Rig *rig, Span span, const void *expected, size_t bytes) {
    const uint8_t *wanted = expected;
    uint8_t *actual = test_malloc(bytes); /* Its guard bytes catch a download that overruns. */
    CALL(rig, download, span, 0, actual, bytes);
    for (size_t i = 0; i < bytes; i++) {
        if (actual[i] == wanted[i]) continue;
        fail_msg("byte %zu (word %zu) is 0x%02x, not 0x%02x", i, i / 4, actual[i], wanted[i]);
    }
    test_free(actual);
}

void rig_expect_filled(Rig *rig, Span span, uint32_t word) {
    uint32_t *words = test_malloc(span.size);
    for (size_t i = 0; i < span.size / sizeof word; i++) words[i] = word;
    rig_expect(rig, span, words, span.size);
    test_free(words);
}

void random_words(uint32_t *words, size_t count, uint64_t seed) {
    for (size_t i = 0; i < count; i++) words[i] = philox_word(seed, i);
}
