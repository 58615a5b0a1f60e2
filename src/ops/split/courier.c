#include "ops/split/courier.h"

#include "ops/split/partition.h"
#include "schedule/evaluate.h"
#include "schedule/exchange.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { LONGEST_FAREWELL_MILLISECONDS = 30000 };

const Waiting LETTING_OTHERS_IN = {call_pause, call_resume};

/* One more than the count of forks that the thread was started under, or 0 if there is none. */
static atomic_uint running_since;
/* How many want the thread to stop after its present step. */
static atomic_uint dismissals;

static bool is_running(void) {
    return running_since == system_fork_count() + 1;
}

static void run_courier(void) {
    for (bool is_needed = true; is_needed;) {
        call_begin("plait_eval");
        is_needed = !dismissals && exchange_advance(&LETTING_OTHERS_IN);
        if (!is_needed) running_since = 0;
        call_end(PLAIT_OK);
    }
}

/* Drivers take themselves apart at exit, and must not be in use then. */
static void dismiss_courier(void) {
    dismissals++;
    for (int i = 0; i < LONGEST_FAREWELL_MILLISECONDS && is_running(); i++) system_sleep(1);
}

/* A compiler registers exit handlers as it goes, so some come before dismiss_courier(). This comes
 * before them all, but the process may live on. */
static void interrupt_courier(void *unused) {
    (void)unused;
    dismiss_courier();
    dismissals--;
}

/* Any thread that starts exchanges may call exit(), and so may the one that loads the library. */
__attribute__((constructor)) static void watch_this_thread(void) {
    static _Thread_local bool is_watched;
    if (!is_watched) system_before_exit_handlers(interrupt_courier);
    is_watched = true;
}

/* Without a thread the work is still done, by the next read or sync. */
static void call_courier(void) {
    static bool is_dismissal_due;
    if (exchange_served_count() == exchange_requested_count()) return;
    watch_this_thread();
    if (is_running()) return;
    if (!is_dismissal_due) is_dismissal_due = atexit(dismiss_courier) == 0;
    if (is_dismissal_due && system_start_thread(run_courier))
        running_since = system_fork_count() + 1;
}

plait_status start_all(Node **nodes, size_t count) {
    TRY(partition_all(nodes, count));
    plait_status status = evaluate_with(exchange_request, nodes, count);
    call_courier();
    return status;
}
