/* Runs tests of the Backend interface on every device of every back end that compiles kernels. */
#ifndef PLAIT_TESTS_BACKEND_RIG_H
#define PLAIT_TESTS_BACKEND_RIG_H

#include "backend/backend.h"
#include "core/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77, RIG_MAX_OBJECTS = 64, RIG_BACKEND_COUNT = 4 };

extern const Backend *const RIG_BACKENDS[RIG_BACKEND_COUNT];

/* An open device. What a test makes through the rig is given back when the test ends. */
typedef struct {
    const Backend *backend;
    size_t ordinal;
    const DeviceFacts *facts;
    Target target;
    Driver *driver;
    Memory *memories[RIG_MAX_OBJECTS];
    size_t memory_count;
    Executable *executables[RIG_MAX_OBJECTS];
    size_t executable_count;
    Recording *recording;
} Rig;

#define RIG_TEST(function) cmocka_unit_test_teardown(function, rig_clean)

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if ((call) != PLAIT_OK) fail_msg("%s: %s", #call, error_detail());                         \
    } while (0)

/* Calls a function of the rig's back end. */
#define CALL(rig, function, ...) CHECK((rig)->backend->function((rig)->driver, __VA_ARGS__))

/* Runs the tests, whose state is a Rig, on each device's own target, on the portable floor and on
 * two in between. Gives the program's exit status. */
int rig_run(const struct CMUnitTest *tests, size_t count);
int rig_run_on(const Backend *backend, const struct CMUnitTest *tests, size_t count);
/* Only on each device's own target. */
int rig_run_on_own(const Backend *backend, const struct CMUnitTest *tests, size_t count);
int rig_clean(void **state);

/* Says why a back end is absent. Gives a failure if PLAIT_TEST_REQUIRE names it, else a skip. */
int rig_report_absent(const Backend *backend, const Census *census);

/* The exit status of two parts of a program together. */
int rig_combine(int first, int second);

/* Room for at least `bytes`, which does not start where its allocation does. */
Span rig_span(Rig *rig, uint64_t bytes);
Span rig_span_of(Rig *rig, const void *data, size_t bytes);
Span rig_filled_span(Rig *rig, uint64_t bytes, uint32_t word);

/* `binary` is as for Backend.load(), or NULL. */
Executable *rig_load(Rig *rig, const char *source, Bytes *binary);

#define SPANS(...) ((Span[]){__VA_ARGS__}), COUNT_OF(((Span[]){__VA_ARGS__}))
#define PARAMS(...) ((uint32_t[]){__VA_ARGS__}), COUNT_OF(((uint32_t[]){__VA_ARGS__}))
#define NO_PARAMS NULL, 0

/* These have needs_barrier set. */
Command launch_command(Executable *executable, uint32_t groups, Span *spans, size_t span_count,
                       uint32_t *params, size_t param_count);
Command copy_command(Span *source_and_destination);
Command fill_command(Span *span, uint32_t *word);

void rig_submit(Rig *rig, Command command);

/* Checks the first `bytes` of a span. */
void rig_expect(Rig *rig, Span span, const void *expected, size_t bytes);
void rig_expect_filled(Rig *rig, Span span, uint32_t word);

/* Well-mixed words that depend only on `seed` and their position. */
void random_words(uint32_t *words, size_t count, uint64_t seed);

/* Groups of STEP_GROUP threads do output[i] = input[i] * 3 + addend. */
enum { STEP_GROUP = 64 };
extern const char STEP_KERNEL[];

#endif
