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
static atomic_bool is_process_ending;

static bool is_running(void) {
    return running_since == system_fork_count() + 1;
}

static void run_courier(void) {
    for (bool is_needed = true; is_needed;) {
        call_begin("plait_eval");
        is_needed = !is_process_ending && exchange_advance(&LETTING_OTHERS_IN);
        if (!is_needed) running_since = 0;
        call_end(PLAIT_OK);
    }
}

/* Drivers take themselves apart at exit, and must not be in use then. */
static void dismiss_courier(void) {
    is_process_ending = true;
    for (int i = 0; i < LONGEST_FAREWELL_MILLISECONDS && is_running(); i++) system_sleep(1);
}

/* Without a thread the work is still done, by the next read or sync. */
static void call_courier(void) {
    static bool is_dismissal_due;
    if (exchange_served_count() == exchange_requested_count() || is_running()) return;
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
