#include "schedule/exchange.h"

#include "graph/walk.h"
#include "schedule/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>

/* In step 2 s the nodes of stage s are started, and in step 2 s + 1 its transfers are delivered. */
typedef struct {
    Node *node; /* Owned, until the task is passed. */
    size_t step;
} Task;

typedef struct Request {
    struct Request *next;
    NodeList roots; /* Owned, until they have become tasks. */
    LIST(Task) tasks;
    size_t passed_count;
} Request;

static Request *oldest;
static Request *newest;
static size_t requested_count;
static size_t served_count;

plait_status download_waiting(Node *holder, uint64_t offset, void *data, size_t size,
                              const Waiting *waiting) {
    Device *device = node_device(node_retain(holder));
    FaultReading faults;
    faults_begin_reading(device, holder->buffer, &faults);
    if (waiting) waiting->pause(device);
    plait_status status = faults_download(device, &faults, holder->buffer, offset, data, size);
    if (waiting) waiting->resume(device);
    if (status == PLAIT_OK) status = faults_end_reading(device, &faults, holder->buffer);
    node_release(holder);
    return status;
}

static plait_status carry(Node *transfer, Node *holder, uint64_t offset, void *data,
                          const Waiting *waiting) {
    const plait_status status =
        download_waiting(holder, offset, data, node_bytes(transfer), waiting);
    /* Another thread may have needed it sooner. */
    if (transfer->is_evaluated) return PLAIT_OK;
    const ErrorId error = holder->buffer->taint.error;
    if (status != PLAIT_OK && error != error_latest()) return status;
    TRY(node_upload(transfer, data));
    taint_spoil(node_device(transfer), &transfer->buffer->taint, error);
    node_device(transfer)->bytes_received += node_bytes(transfer);
    node_forget_history(transfer);
    return PLAIT_OK;
}

plait_status transfer_deliver(Node *transfer, const Waiting *waiting) {
    Node *holder = NULL;
    uint64_t offset = 0;
    /* This is what its stage has computed. To compute more would begin an exchange within one. */
    TRY(evaluate_in_order(node_under_reshapes(transfer->sources[0]), &holder, &offset));
    void *data = malloc(node_bytes(transfer));
    if (!data) {
        return FAIL(PLAIT_ERROR_MEMORY, "out of host memory for %" PRIu64 " bytes",
                    node_bytes(transfer));
    }
    node_retain(transfer);
    node_retain(holder);
    plait_status status = carry(transfer, holder, offset, data, waiting);
    node_release(holder);
    node_release(transfer);
    free(data);
    return status;
}

static plait_status add_task(Request *request, Node *node, size_t step) {
    if (!LIST_PUSH(request->tasks, (Task){node, step})) return PLAIT_ERROR_MEMORY;
    node_retain(node);
    return PLAIT_OK;
}

static bool is_always_stored(const Node *node) {
    return node->kind == NODE_REDUCE || node->kind == NODE_SCAN || node->kind == NODE_MATMUL ||
           node->kind == NODE_FFT || node->kind == NODE_CONVOLUTION || node->kind == NODE_RESULT;
}

/* A device that others do not wait for should still do its costly work while they do theirs. */
static plait_status add_early_work(Request *request, const Node *user, const size_t *stages) {
    for (int i = 0; i < MAX_SOURCES; i++) {
        if (!user->sources[i]) continue;
        Node *source = node_under_views(user->sources[i]);
        const size_t stage = stages[source->index];
        if (!source->is_evaluated && is_always_stored(source) && stage < stages[user->index])
            TRY(add_task(request, source, 2 * stage));
    }
    return PLAIT_OK;
}

static plait_status add_tasks(Request *request, const NodeList *nodes, size_t *stages) {
    for (size_t i = 0; i < nodes->count; i++) {
        Node *node = nodes->items[i];
        if (node->is_evaluated) continue;
        for (int s = 0; s < MAX_SOURCES; s++) {
            const Node *source = node->sources[s];
            if (source && stages[source->index] > stages[i]) stages[i] = stages[source->index];
        }
        if (node->kind != NODE_TRANSFER) {
            TRY(add_early_work(request, node, stages));
            continue;
        }
        TRY(add_task(request, node_under_reshapes(node->sources[0]), 2 * stages[i]));
        TRY(add_task(request, node, 2 * stages[i] + 1));
        stages[i]++;
    }
    for (size_t i = 0; i < request->roots.count; i++) {
        Node *root = request->roots.items[i];
        TRY(add_task(request, root, 2 * stages[root->index]));
    }
    return PLAIT_OK;
}

static int by_step(const void *a, const void *b) {
    const Task *first = a;
    const Task *second = b;
    if (first->step != second->step) return first->step < second->step ? -1 : 1;
    return (first->node->serial > second->node->serial) -
           (first->node->serial < second->node->serial);
}

static void release_roots(Request *request) {
    while (request->roots.count > 0) node_release(request->roots.items[--request->roots.count]);
}

static plait_status list_tasks(Request *request) {
    NodeList nodes = {0};
    size_t *stages = NULL;
    plait_status status =
        walk_graph(request->roots.items, request->roots.count, node_is_lazy, &nodes);
    if (status == PLAIT_OK) {
        stages = calloc(nodes.count, sizeof *stages);
        status = stages ? add_tasks(request, &nodes, stages) : FAIL_HOST_MEMORY();
    }
    free(stages);
    free(nodes.items);
    TRY(status);
    qsort(request->tasks.items, request->tasks.count, sizeof(Task), by_step);
    release_roots(request);
    return PLAIT_OK;
}

static void drop_oldest(void) {
    Request *request = oldest;
    oldest = request->next;
    served_count++;
    release_roots(request);
    for (size_t i = request->passed_count; i < request->tasks.count; i++)
        node_release(request->tasks.items[i].node);
    free(request->roots.items);
    free(request->tasks.items);
    free(request);
}

/* The first task that is not done, or NULL. */
static const Task *next_task(Request *request) {
    for (; request->passed_count < request->tasks.count; request->passed_count++) {
        const Task *task = &request->tasks.items[request->passed_count];
        if (!task->node->is_evaluated) return task;
        node_release(task->node);
    }
    return NULL;
}

static plait_status start_stage(Request *request) {
    const Task *tasks = request->tasks.items + request->passed_count;
    size_t count = 1;
    while (request->passed_count + count < request->tasks.count &&
           tasks[count].step == tasks[0].step)
        count++;
    Node **nodes = calloc(count, sizeof(Node *));
    if (!nodes) return FAIL_HOST_MEMORY();
    size_t lazy_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tasks[i].node->is_evaluated) nodes[lazy_count++] = tasks[i].node;
    }
    plait_status status = evaluate_on_devices(nodes, lazy_count);
    free(nodes);
    return status;
}

/* Ends the oldest request if it is done or fails. A pause may see it ended by another thread. */
static plait_status take_step(const Waiting *waiting) {
    Request *request = oldest;
    plait_status status = request->roots.count > 0 ? list_tasks(request) : PLAIT_OK;
    const Task *task = status == PLAIT_OK ? next_task(request) : NULL;
    if (task && task->step % 2 == 1) {
        const size_t served_before = served_count;
        status = transfer_deliver(task->node, waiting);
        if (status != PLAIT_OK && served_count == served_before) drop_oldest();
        return status;
    }
    if (task) status = start_stage(request);
    if (!task || status != PLAIT_OK) drop_oldest();
    return status;
}

static bool would_wait(Request *request) {
    const Task *task = next_task(request);
    return task && task->step % 2 == 1 && !device_is_native(node_device(task->node->sources[0]));
}

static plait_status enqueue(Node *const *roots, size_t count) {
    Request *request = calloc(1, sizeof *request);
    Node **kept = calloc(count + 1, sizeof(Node *));
    if (!request || !kept) {
        free(request);
        free(kept);
        return FAIL_HOST_MEMORY();
    }
    for (size_t i = 0; i < count; i++) kept[i] = node_retain(roots[i]);
    request->roots = (NodeList){kept, count, count + 1};
    *(oldest ? &newest->next : &oldest) = request;
    newest = request;
    requested_count++;
    return PLAIT_OK;
}

plait_status exchange_request(Node *const *roots, size_t count) {
    const bool is_first = !oldest;
    TRY(enqueue(roots, count));
    while (is_first && oldest && !would_wait(oldest)) TRY(take_step(NULL));
    return PLAIT_OK;
}

plait_status exchange_now(Node *const *roots, size_t count) {
    while (exchange_advance(NULL)) continue;
    TRY(enqueue(roots, count));
    while (oldest) TRY(take_step(NULL));
    return PLAIT_OK;
}

bool exchange_advance(const Waiting *waiting) {
    if (!oldest) return false;
    (void)take_step(waiting);
    return true;
}

size_t exchange_requested_count(void) {
    return requested_count;
}

size_t exchange_served_count(void) {
    return served_count;
}
