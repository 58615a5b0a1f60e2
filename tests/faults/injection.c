#include "injection.h"

#include "core/system.h"

#include <stdatomic.h>

enum { NO_FAULT = -1 };

static atomic_int armed_kind = NO_FAULT;
static _Atomic uint64_t chances_taken, first_failure, last_failure, trial;

void fault_arm(Fault fault, uint64_t chance) {
    trial++;
    chances_taken = 0;
    first_failure = chance;
    last_failure = fault.lasts ? UINT64_MAX : chance;
    armed_kind = (int)fault.kind;
}

bool fault_disarm(void) {
    armed_kind = NO_FAULT;
    return chances_taken >= first_failure;
}

bool fault_strikes(FaultKind kind) {
    if (armed_kind != (int)kind) return false;
    const uint64_t chance = ++chances_taken;
    return chance >= first_failure && chance <= last_failure;
}

uint64_t fault_chances_taken(void) {
    return chances_taken;
}

uint64_t fault_trial(void) {
    return trial;
}

static atomic_int thread_count;
static void (*_Atomic thread_function)(void); /* The library has only one. */

static void run_counted(void) {
    thread_function();
    thread_count--;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
bool __real_system_start_thread(void (*function)(void));

bool __wrap_system_start_thread(void (*function)(void)) {
    if (fault_strikes(FAULT_HOST_MEMORY)) return false;
    thread_function = function;
    thread_count++;
    const bool has_started = __real_system_start_thread(run_counted);
    thread_count -= !has_started;
    return has_started;
}
// NOLINTEND(bugprone-reserved-identifier)

void await_library_threads(void) {
    while (thread_count > 0) system_sleep(1);
}

Holdings holdings_now(void) {
    Holdings holdings = {0};
    count_host_holdings(&holdings);
    count_device_holdings(&holdings);
    return holdings;
}
