#include "sweep.h"

#include <inttypes.h>

enum { MOST_NOTES = 32, MOST_NOTE_BYTES = 16384, MOST_REWINDS = 200 };

/* The first success at a line. The last trial has no fault, so all are held to that one. */
typedef struct {
    const char *where;
    size_t size;
    float values[MOST_NOTE_BYTES / sizeof(float)];
} Note;

static Note notes[MOST_NOTES];
static Fault current_fault;
static uint64_t current_chance;
static int failures_in_trial;

#define COMPLAIN(format, ...)                                                                      \
    case_fail("at chance %" PRIu64 " of trial %" PRIu64 ", " format, current_chance,               \
              fault_trial(), __VA_ARGS__)

bool note_status(const char *where, plait_status status) {
    if (status == PLAIT_OK) return true;
    failures_in_trial++;
    const bool is_loss = current_fault.kind == FAULT_DRIVER;
    const char *message = plait_last_error();
    if (status != (is_loss ? PLAIT_ERROR_DEVICE : PLAIT_ERROR_MEMORY) ||
        !(strstr(message, is_loss ? "lost" : "memory") || strstr(message, "full") ||
          strstr(message, "too long ago")))
        COMPLAIN("%s gave \"%s\": %s", where, plait_status_name(status), message);
    return false;
}

/* A shortage may choose another method, which rounds differently. */
static bool are_close(const float *a, const float *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(a[i] - b[i]) <= 1e-5F * (1 + fabsf(b[i])))) return false;
    return true;
}

static bool compare(const char *where, const void *data, size_t size, bool is_f32) {
    Note *note = notes;
    while (note < notes + MOST_NOTES - 1 && note->where && note->where != where) note++;
    assert_true(size <= sizeof note->values && (!note->where || note->where == where));
    if (!note->where) {
        note->where = where;
        note->size = size;
        memcpy(note->values, data, size);
    }
    if (note->size != size || (memcmp(note->values, data, size) != 0 &&
                               !(is_f32 && are_close(data, note->values, size / sizeof(float)))))
        COMPLAIN("%s gave a result that another trial did not", where);
    return true;
}

bool note_bytes(const char *where, const void *data, size_t size) {
    return compare(where, data, size, false);
}

bool note_tensor(const char *where, plait_tensor x) {
    static float values[MOST_NOTE_BYTES / sizeof(float)];
    if (!note_status(where, plait_status_of(x))) return false;
    const plait_dtype dtype = plait_dtype_of(x);
    const size_t size = (size_t)plait_size_of(x) * plait_dtype_size(dtype);
    assert_true(size <= sizeof values);
    /* A failed read may be repeated, and must not then give what was half computed. */
    for (int attempt = 0; attempt < 2; attempt++) {
        if (note_status(where, plait_read(x, values, size)))
            return compare(where, values, size, dtype == PLAIT_F32 || dtype == PLAIT_COMPLEX64);
    }
    return false;
}

plait_tensor varied(plait_shape shape) {
    static float values[4096];
    for (size_t i = values[0] == 0 ? 0 : COUNT_OF(values); i < COUNT_OF(values); i++)
        values[i] = sinf(1 + (float)(i * i % 1009));
    return plait_from_host(target.device, PLAIT_F32, shape, values);
}

static void open_target(void) {
    target.device = plait_device_open_with(target.info.selector, &target.options);
}

/* Tells whether the fault came about. */
static bool run_trial(const Scenario *scenario, bool opens_device) {
    /* Whoever fails without saying why would pass this on. */
    plait_error(PLAIT_ERROR_ARGUMENT, "an error from before the trial");
    /* Were the trial's scope not to open, the harness's would keep its tensors. */
    plait_scope scope = plait_scope_begin();
    failures_in_trial = 0;
    fault_arm(current_fault, current_chance);
    if (opens_device) open_target();
    scenario->run();
    NOTE_STATUS(plait_scope_end(scope));
    NOTE_STATUS(plait_device_sync(target.device));
    await_library_threads();
    if (opens_device) CHECK_OK(plait_device_close(target.device));
    const bool has_struck = fault_disarm();
    if (!has_struck && failures_in_trial > 0) COMPLAIN("%s", "it failed with no fault");
    return has_struck;
}

static void check_level(Holdings before) {
    const Holdings after = holdings_now();
    CHECK_EQUAL(after.drivers, before.drivers);
    CHECK_EQUAL(after.memories, before.memories);
    CHECK_EQUAL(after.executables, before.executables);
    CHECK_EQUAL(after.recordings, before.recordings);
    if (!CHECK_EQUAL(after.host_blocks, before.host_blocks)) blocks_print_since_mark();
}

/* One device serves all trials, so a GPU builds each kernel once, and whatever a fault leaves wrong
 * in it shows later. What a trial adds to a cache takes no chances in the next, so that the later
 * chances get lower numbers: then the sweep goes back to where the addition began. */
static void sweep_one_device(const Scenario *scenario) {
    open_target();
    int64_t most_blocks = holdings_now().host_blocks;
    int rewinds = 0;
    for (current_chance = 1;; current_chance++) {
        const bool has_struck = run_trial(scenario, false);
        CHECK_OK(plait_device_trim(target.device));
        CHECK_EQUAL(target_stats().bytes_reserved, 0);
        const int64_t blocks = holdings_now().host_blocks;
        if (!has_struck) break;
        if (blocks <= most_blocks || rewinds++ >= MOST_REWINDS) continue;
        most_blocks = blocks;
        const uint64_t oldest = oldest_survivor();
        if (oldest <= current_chance) current_chance = oldest > 0 ? oldest - 1 : 0;
    }
    /* Closing must need neither memory nor a working driver. */
    fault_arm(current_fault, 1);
    CHECK_OK(plait_device_close(target.device));
    fault_disarm();
}

/* Every trial is alike here, so no chance is missed, and a leak is traced to its trial. */
static void sweep_fresh_devices(const Scenario *scenario, uint64_t stride) {
    for (current_chance = 1 + target.seed % stride;; current_chance += stride) {
        const Holdings before = holdings_now();
        blocks_mark();
        const bool has_struck = run_trial(scenario, true);
        check_level(before);
        if (!has_struck) return;
    }
}

/* The first use of some operations leaves what the process keeps for good. Only LeakSanitizer can
 * tell that from a leak. */
static void run_for_the_first_time(const Scenario *scenario, bool with_faults) {
    static const char *seen[256];
    static char seen_on[sizeof target.label];
    if (strcmp(seen_on, target.label) != 0) memset(seen, 0, sizeof seen);
    memcpy(seen_on, target.label, sizeof seen_on);
    size_t place = 0;
    while (place + 1 < COUNT_OF(seen) && seen[place] && seen[place] != scenario->name) place++;
    if (seen[place] == scenario->name) return;
    seen[place] = scenario->name;
    current_chance = UINT64_MAX;
    if (with_faults)
        sweep_one_device(scenario);
    else
        run_trial(scenario, true);
}

void sweep(const Scenario *scenario, Fault fault, uint64_t stride) {
    for (size_t i = 0; i < MOST_NOTES; i++) notes[i].where = NULL;
    current_fault = fault;
    const uint64_t first_trial = fault_trial();
    run_for_the_first_time(scenario, stride == 1 && (target_is_cpu() || target.full));
    const Holdings before = holdings_now();
    blocks_mark();
    const bool fails_one_host_allocation = fault.kind == FAULT_HOST_MEMORY && !fault.lasts;
    if (target_is_cpu() || (scenario->rebuilds && fails_one_host_allocation))
        sweep_fresh_devices(scenario, stride);
    else
        sweep_one_device(scenario);
    check_level(before);
    printf("%s: %" PRIu64 " trials\n", scenario->name, fault_trial() - first_trial);
}
