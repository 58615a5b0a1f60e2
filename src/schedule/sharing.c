/* Values take turns in a slot only if their sizes agree, so a small one that lasts never blocks a
 * large buffer. Once all lives are known, a slot can also lodge in a larger one that is idle. */
#include "schedule/memory.h"

#include <stdlib.h>

/* The search is quadratic, and the largest slots hold nearly all the memory. */
enum { MOST_SHARERS = 1024 };

static int largest_first(const void *first, const void *second) {
    const Slot *a = *(Slot *const *)first, *b = *(Slot *const *)second;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : (a > b) - (a < b);
}

/* The steps between the lives of two slots, or 0 if they overlap. */
static size_t gap_between(const Slot *a, const Slot *b) {
    if (a->last_step < b->first_step) return b->first_step - a->last_step;
    return b->last_step < a->first_step ? a->first_step - b->last_step : 0;
}

/* Of the slots with buffers of their own, that which would be idle for the shortest time. */
static Slot *find_host(Slot *const *larger, size_t count, const Slot *guest) {
    Slot *host = NULL;
    for (size_t i = 0; i < count; i++) {
        const size_t gap = larger[i]->host ? 0 : gap_between(larger[i], guest);
        if (gap > 0 && (!host || gap < gap_between(host, guest))) host = larger[i];
    }
    return host;
}

plait_status memory_share_buffers(Plan *plan) {
    Slot **slots = ARENA_ARRAY(&plan->scratch, Slot *, plan->slots.count);
    if (!slots) return PLAIT_ERROR_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < plan->slots.count; i++) {
        Slot *slot = &plan->slots.items[i];
        /* One that is occupied at the end may be an output, whose buffer is new on each run. */
        if (slot->is_reusable && !slot->occupant) slots[count++] = slot;
    }
    qsort(slots, count, sizeof(Slot *), largest_first);
    for (size_t i = 1; i < count && i < MOST_SHARERS; i++) {
        Slot *guest = slots[i];
        Slot *host = guest->host = find_host(slots, i, guest);
        if (host && guest->first_step < host->first_step) host->first_step = guest->first_step;
        if (host && guest->last_step > host->last_step) host->last_step = guest->last_step;
    }
    return PLAIT_OK;
}
