/* Transfers by NCCL, on the device's own stream.
 *
 * Nobody waits for those, so a thread watches them. After each comes a tiny kernel that reports to
 * pinned memory. If the report is late, the thread aborts NCCL, which lets the stream go on with
 * unfinished results. So first it raises a flag, at which that kernel loses the device. */
#include "communicator.h"
#include "nccl_api.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WATCH_NANOSECONDS = 20000000, NAP_NANOSECONDS = 50000 };
enum { MOVES_DONE, IS_ABORTED, SIGNAL_COUNT };

static const plait_native_source REPORTER = {
    .size = sizeof REPORTER,
    .language = PLAIT_LANGUAGE_CUDA,
    .code = "extern \"C\" __global__ void nccl_report(unsigned *copy, unsigned long long address,\n"
            "                                       unsigned count) {\n"
            "    volatile unsigned *signals = (volatile unsigned *)address;\n"
            "    if (signals[1]) __trap();\n"
            "    signals[0] = copy[0] = count;\n"
            "}\n",
    .entry = "nccl_report",
    .signature = "buffer u32 copy; param i64 address; param u32 count;"};

struct Nccl {
    plait_device device;
    plait_native_queue queue;
    plait_kernel reporter;
    _Atomic uint32_t *signals; /* Pinned. */
    int64_t signals_on_device;

    pthread_t watcher;
    bool is_watched;
    atomic_bool is_stopping;
    pthread_mutex_t lock; /* Of what follows. */
    NcclComm *comm;       /* NULL once it is aborted. */
    uint32_t moves_begun, moves_seen;
    double deadline;
};

const char *nccl_objection(const Communicator *communicator, plait_device device) {
    if (communicator->transport == PLAIT_TRANSPORT_MPI) return "MPI was asked for";
    if (communicator->nccl && plait_device_equal(device, communicator->nccl->device)) return NULL;
    plait_device_info info = {.size = sizeof info};
    if (plait_device_describe(device, &info) != PLAIT_OK || info.kind == PLAIT_DEVICE_GROUP ||
        strncmp(info.selector, "cuda:", 5) != 0)
        return "the tensor is not on a CUDA device";
    if (communicator->nccl) return "it was started for another device";
    return *communicator->nccl_refusal ? communicator->nccl_refusal : nccl_load();
}

static void push_context(const Nccl *nccl) {
    nccl_api.cuCtxPushCurrent_v2(nccl->queue.context);
}

static void pop_context(void) {
    void *popped = NULL;
    nccl_api.cuCtxPopCurrent_v2(&popped);
}

static void abort_nccl(Nccl *nccl) {
    if (!nccl->comm) return;
    push_context(nccl);
    nccl_api.ncclCommAbort(nccl->comm);
    pop_context();
    nccl->comm = NULL;
}

/* `result` is NCCL's, or NCCL_IN_PROGRESS for the timeout. Needs the lock. */
static void give_up(Communicator *communicator, int result) {
    Nccl *nccl = communicator->nccl;
    char problem[TEXT_BYTES];
    if (result == NCCL_IN_PROGRESS) {
        snprintf(problem, sizeof problem, "NCCL did not finish within the timeout of %g s",
                 communicator->timeout);
    } else {
        snprintf(problem, sizeof problem, "NCCL failed: %s. %s",
                 nccl_api.ncclGetErrorString(result), nccl_api.ncclGetLastError(nccl->comm));
    }
    nccl->signals[IS_ABORTED] = true;
    communicator_mark_broken(communicator, problem);
    abort_nccl(nccl);
}

static int state_of(const Nccl *nccl) {
    int state = NCCL_SUCCESS;
    const int result = nccl_api.ncclCommGetAsyncError(nccl->comm, &state);
    return result == NCCL_SUCCESS ? state : result;
}

/* NCCL does not block, so that this can time out. Then the work is on the stream, but not done. */
static plait_status finish_call(Communicator *communicator, int result) {
    const double deadline = clock_seconds() + communicator->timeout;
    if (result == NCCL_SUCCESS) result = state_of(communicator->nccl);
    while (result == NCCL_IN_PROGRESS && clock_seconds() < deadline) {
        sched_yield();
        result = state_of(communicator->nccl);
    }
    if (result != NCCL_SUCCESS) give_up(communicator, result);
    return communicator_break(communicator, NULL);
}

/* Tells whether the device has yet to finish a move that it still may. */
static bool inspect(Communicator *communicator) {
    Nccl *nccl = communicator->nccl;
    pthread_mutex_lock(&nccl->lock);
    /* An idle watcher must not touch pinned memory, which the driver may free at exit. */
    if (nccl->moves_seen != nccl->moves_begun) nccl->moves_seen = nccl->signals[MOVES_DONE];
    bool is_pending = nccl->comm && nccl->moves_seen != nccl->moves_begun;
    const int state = is_pending ? state_of(nccl) : NCCL_SUCCESS;
    if (state != NCCL_SUCCESS || (is_pending && clock_seconds() > nccl->deadline)) {
        give_up(communicator, state == NCCL_SUCCESS ? NCCL_IN_PROGRESS : state);
        is_pending = false;
    }
    pthread_mutex_unlock(&nccl->lock);
    return is_pending;
}

static void *watch(void *watched) {
    Communicator *communicator = watched;
    while (!communicator->nccl->is_stopping) {
        inspect(communicator);
        nanosleep(&(struct timespec){.tv_nsec = WATCH_NANOSECONDS}, NULL);
    }
    return NULL;
}

plait_status nccl_drain(Communicator *communicator) {
    while (communicator->nccl && inspect(communicator))
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    return communicator_break(communicator, NULL);
}

static plait_status queue_report(const Nccl *nccl, uint32_t count) {
    const plait_tensor arguments[] = {plait_empty(nccl->device, PLAIT_U32, PLAIT_SHAPE(1)),
                                      plait_int(nccl->signals_on_device), plait_int(count)};
    plait_tensor copy = {0};
    plait_launch(nccl->reporter, (plait_grid){1, 1, 1}, arguments, 3, &copy, 1);
    TRY(plait_eval(copy));
    return plait_device_to_native(nccl->device,
                                  &(plait_native_queue){.size = sizeof(plait_native_queue)});
}

static bool is_fine(int result) {
    return result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS;
}

static int exchange(const Nccl *nccl, Place place, const Move *move, const char *sent,
                    char *received) {
    void *stream = nccl->queue.queue;
    int result = nccl_api.ncclGroupStart();
    for (int peer = 0; peer < place.count && is_fine(result); peer++) {
        const Passage passage = passage_with(move, place.rank, peer);
        if (passage.sent.size > 0) {
            result = nccl_api.ncclSend(sent + passage.sent.offset, passage.sent.size, NCCL_U8, peer,
                                       nccl->comm, stream);
        }
        if (passage.received.size > 0 && is_fine(result)) {
            result = nccl_api.ncclRecv(received + passage.received.offset, passage.received.size,
                                       NCCL_U8, peer, nccl->comm, stream);
        }
    }
    const int ending = nccl_api.ncclGroupEnd();
    return is_fine(result) ? ending : result;
}

static int enqueue(const Nccl *nccl, Place place, const Move *move, const char *sent,
                   char *received) {
    const size_t width = plait_dtype_size(move->dtype), total = (size_t)move->total;
    void *stream = nccl->queue.queue;
    if (move->pattern == MOVE_SUM) {
        return nccl_api.ncclAllReduce(sent, received, total,
                                      move->dtype == PLAIT_F32 ? NCCL_F32 : NCCL_F64, NCCL_SUM,
                                      nccl->comm, stream);
    }
    if (move->pattern == MOVE_BROADCAST) {
        return nccl_api.ncclBroadcast(sent ? sent : received, received, total * width, NCCL_U8,
                                      move->root, nccl->comm, stream);
    }
    if (move->pattern == MOVE_GATHER && move->part * place.count == move->total) {
        return nccl_api.ncclAllGather(sent, received, (size_t)move->part * width, NCCL_U8,
                                      nccl->comm, stream);
    }
    return exchange(nccl, place, move, sent, received);
}

static plait_status move_locked(Communicator *communicator, const Move *move, const char *sent,
                                char *received) {
    Nccl *nccl = communicator->nccl;
    TRY(communicator_break(communicator, NULL));
    push_context(nccl);
    const plait_status status =
        finish_call(communicator, enqueue(nccl, communicator->place, move, sent, received));
    pop_context();
    nccl->deadline = clock_seconds() + communicator->timeout;
    nccl->moves_begun++;
    return status;
}

plait_status nccl_move(Communicator *communicator, const Move *move, const char *sent,
                       char *received) {
    Nccl *nccl = communicator->nccl;
    pthread_mutex_lock(&nccl->lock);
    const plait_status status = move_locked(communicator, move, sent, received);
    pthread_mutex_unlock(&nccl->lock);
    TRY(status);
    const bool is_queued = queue_report(nccl, nccl->moves_begun) == PLAIT_OK;
    return communicator_break(communicator, is_queued ? NULL : plait_last_error());
}

/* Names the card in `text`, which stays empty unless the context is the primary one. */
static void identify_card(const Nccl *nccl, char *text) {
    unsigned char id[CARD_ID_BYTES] = {0};
    void *primary = NULL;
    int card = 0;
    push_context(nccl);
    if (nccl_api.cuCtxGetDevice(&card) == 0 && nccl_api.cuDeviceGetUuid_v2(id, card) == 0 &&
        nccl_api.cuDevicePrimaryCtxRetain(&primary, card) == 0)
        nccl_api.cuDevicePrimaryCtxRelease_v2(card);
    pop_context();
    *text = '\0';
    for (size_t i = 0; i < sizeof id && primary == nccl->queue.context; i++)
        sprintf(text + 2 * i, "%02x", id[i]);
}

static void find_refusal(Communicator *communicator) {
    const Report *reports = communicator->reports;
    char *refusal = communicator->nccl_refusal;
    for (int rank = 0; rank < communicator->place.count && !*refusal; rank++) {
        if (!*reports[rank].text)
            snprintf(refusal, TEXT_BYTES, "rank %d is not on a card's primary context", rank);
        for (int other = 0; other < rank && !*refusal; other++) {
            if (strcmp(reports[rank].text, reports[other].text) == 0)
                snprintf(refusal, TEXT_BYTES, "ranks %d and %d share one card", other, rank);
        }
    }
}

/* All that can fail on one rank alone. */
static plait_status prepare(Communicator *communicator, plait_device device) {
    Nccl *nccl = communicator->nccl = calloc(1, sizeof *nccl);
    if (!nccl) return FAIL(PLAIT_ERROR_MEMORY, "out of host memory");
    pthread_mutex_init(&nccl->lock, NULL);
    nccl->device = plait_device_of(plait_empty(device, PLAIT_U8, PLAIT_SHAPE()));
    nccl->queue.size = sizeof nccl->queue;
    TRY(plait_device_to_native(nccl->device, &nccl->queue));
    plait_native_buffer buffer = {.size = sizeof buffer};
    void *signals = NULL;
    TRY(plait_host_allocate(device, SIGNAL_COUNT * sizeof(uint32_t), &signals, &buffer));
    nccl->signals = memset(signals, 0, SIGNAL_COUNT * sizeof(uint32_t));
    nccl->signals_on_device = (int64_t)(buffer.handle + buffer.offset);
    nccl->reporter = plait_kernel_create_native(&REPORTER, NULL);
    TRY(queue_report(nccl, 0));
    nccl->is_watched = pthread_create(&nccl->watcher, NULL, watch, communicator) == 0;
    return nccl->is_watched ? PLAIT_OK : FAIL(PLAIT_ERROR_MEMORY, "no thread could be started");
}

static plait_status join_ranks(Communicator *communicator) {
    Nccl *nccl = communicator->nccl;
    const Place place = communicator->place;
    NcclId id = {{0}};
    const int drawn = place.rank == 0 ? nccl_api.ncclGetUniqueId(&id) : NCCL_SUCCESS;
    TRY(agree_on_status(communicator, drawn == NCCL_SUCCESS
                                          ? PLAIT_OK
                                          : FAIL(PLAIT_ERROR_COMMUNICATION, "NCCL failed: %s",
                                                 nccl_api.ncclGetErrorString(drawn))));
    memcpy(communicator->own_report.text, &id, sizeof id);
    TRY(share_reports(communicator));
    memcpy(&id, communicator->reports[0].text, sizeof id);
    NcclConfig config = {sizeof config, NCCL_CONFIG_MAGIC, NCCL_OLDEST_VERSION, false};
    return finish_call(communicator, nccl_api.ncclCommInitRankConfig(&nccl->comm, place.count, id,
                                                                     place.rank, &config));
}

static plait_status start(Communicator *communicator, plait_device device) {
    TRY(agree_on_status(communicator, prepare(communicator, device)));
    Nccl *nccl = communicator->nccl;
    identify_card(nccl, communicator->own_report.text);
    TRY(share_reports(communicator));
    find_refusal(communicator);
    if (*communicator->nccl_refusal) return PLAIT_OK;
    pthread_mutex_lock(&nccl->lock);
    push_context(nccl);
    const plait_status status = join_ranks(communicator);
    pop_context();
    pthread_mutex_unlock(&nccl->lock);
    return status;
}

plait_status nccl_start(Communicator *communicator, plait_device device) {
    const plait_status status = start(communicator, device);
    if (status == PLAIT_OK && !*communicator->nccl_refusal)
        release_at_exit();
    else
        nccl_stop(communicator);
    return status;
}

void nccl_stop(Communicator *communicator) {
    Nccl *nccl = communicator->nccl;
    if (!nccl) return;
    nccl->is_stopping = true;
    if (nccl->is_watched) pthread_join(nccl->watcher, NULL);
    /* Only a broken communicator has moves left, whose peers may never come. */
    if (nccl->comm && nccl->signals[MOVES_DONE] != nccl->moves_begun)
        nccl->signals[IS_ABORTED] = true;
    abort_nccl(nccl);
    plait_host_free((void *)nccl->signals);
    plait_kernel_release(nccl->reporter);
    plait_device_close(nccl->device);
    pthread_mutex_destroy(&nccl->lock);
    free(nccl);
    communicator->nccl = NULL;
}
