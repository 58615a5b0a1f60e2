/* Making, finding and releasing communicators, and MPI's lifetime. */
#include "communicator.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 2048, DEFAULT_TIMEOUT = 600 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Communicator *live;
/* Broken ones, which MPI may still write to. While there is one, MPI_Finalize() might not return.
 */
static Communicator *abandoned;
static uint64_t last_id;          /* Ids are never used again. */
static const Wire *own_mpi;       /* If the library initialised it. */
static _Atomic pid_t own_process; /* That which made the first communicator. */

plait_tensor refuse(plait_status status, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return plait_error(status, message);
}

plait_status about_call(const char *name, plait_status status) {
    return status == PLAIT_OK ? status : FAIL(status, "%s: %s", name, plait_last_error());
}

void communicator_mark_broken(Communicator *communicator, const char *problem) {
    pthread_mutex_lock(&lock);
    if (!communicator->is_broken) snprintf(communicator->breakage, TEXT_BYTES, "%s", problem);
    communicator->is_broken = true;
    pthread_mutex_unlock(&lock);
}

plait_status communicator_break(Communicator *communicator, const char *problem) {
    if (problem) communicator_mark_broken(communicator, problem);
    if (!communicator->is_broken) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_COMMUNICATION, "%s", communicator->breakage);
}

/* The error of a handle that is not among the live. An error handle has an error tensor's id. */
static plait_status status_of_stranger(uint64_t id, bool was_issued) {
    const plait_status carried = was_issued ? PLAIT_OK : plait_status_of((plait_tensor){id});
    if (carried != PLAIT_OK && carried != PLAIT_ERROR_HANDLE) return carried;
    return FAIL(PLAIT_ERROR_HANDLE, "the communicator %s",
                id == 0      ? "is \"none\""
                : was_issued ? "has been released"
                             : "is not one");
}

/* A child of fork() shares its parent's connections, and would be taken for it. */
static plait_status check_process(void) {
    if (own_process == 0 || own_process == getpid()) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_COMMUNICATION,
                "MPI was started before a fork, and the child cannot use it");
}

static plait_status claim(plait_communicator handle, Communicator **claimed) {
    TRY(check_process());
    pthread_mutex_lock(&lock);
    Communicator *found = live;
    while (found && found->id != handle.id) found = found->next;
    const bool was_issued = handle.id <= last_id, was_busy = found && found->is_busy;
    if (found) found->is_busy = true;
    pthread_mutex_unlock(&lock);
    *claimed = found;
    if (!found) return status_of_stranger(handle.id, was_issued);
    return was_busy ? FAIL(PLAIT_ERROR_ARGUMENT, "the communicator is in another call") : PLAIT_OK;
}

void communicator_leave(Communicator *communicator) {
    pthread_mutex_lock(&lock);
    communicator->is_busy = false;
    pthread_mutex_unlock(&lock);
}

plait_status communicator_enter(plait_communicator handle, Communicator **communicator) {
    TRY(claim(handle, communicator));
    const plait_status status = communicator_break(*communicator, NULL);
    if (status != PLAIT_OK) communicator_leave(*communicator);
    return status;
}

static void dispose(Communicator *communicator) {
    nccl_stop(communicator);
    if (communicator->wire) communicator->wire->close(communicator->link);
    plait_device_close(communicator->host);
    const bool is_broken = communicator->is_broken;
    pthread_mutex_lock(&lock);
    Communicator **slot = &live;
    while (*slot && *slot != communicator) slot = &(*slot)->next;
    if (*slot) *slot = communicator->next;
    communicator->next = abandoned;
    if (is_broken) abandoned = communicator;
    pthread_mutex_unlock(&lock);
    if (is_broken) return;
    free(communicator->reports);
    free(communicator);
}

/* Says farewell on all before it waits on any, since the others may be in a call on any. */
static void release_all(void) {
    if (getpid() != own_process) return;
    pthread_mutex_lock(&lock);
    bool is_in_use = false;
    for (const Communicator *each = live; each; each = each->next) is_in_use |= each->is_busy;
    Communicator *left = is_in_use ? NULL : live;
    if (left) live = NULL;
    pthread_mutex_unlock(&lock);
    for (Communicator *each = left; each; each = each->next) post_farewell(each);
    for (Communicator *each = left, *next = NULL; each; each = next) {
        next = each->next;
        finish_farewell(each);
        dispose(each);
    }
    if (!is_in_use && !abandoned) own_mpi->finish();
}

void release_at_exit(void) {
    if (own_mpi) atexit(release_all);
}

static plait_status settle_transport(Communicator *communicator, plait_transport given) {
    static const char *const NAMES[] = {"auto", "mpi", "nccl"};
    const char *wish = getenv("PLAIT_MPI_TRANSPORT");
    if ((unsigned)given > PLAIT_TRANSPORT_NCCL)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a transport", (int)given);
    communicator->transport = given;
    if (given != PLAIT_TRANSPORT_AUTO || !wish || !*wish) return PLAIT_OK;
    for (int i = 0; i <= PLAIT_TRANSPORT_NCCL; i++) {
        communicator->transport = (plait_transport)i;
        if (strcmp(wish, NAMES[i]) == 0) return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_ARGUMENT, "PLAIT_MPI_TRANSPORT must be auto, mpi or nccl, not %.50s",
                wish);
}

static plait_status settle_timeout(Communicator *communicator, double given) {
    const char *wish = given == 0 ? getenv("PLAIT_MPI_TIMEOUT") : NULL;
    if (wish && *wish) {
        char *rest = NULL;
        /* A fraction would be read by the program's locale. */
        given = (double)strtoll(wish, &rest, 10);
        if (*rest || given <= 0) {
            return FAIL(PLAIT_ERROR_ARGUMENT,
                        "PLAIT_MPI_TIMEOUT must be whole seconds, 1 or more, not %.50s", wish);
        }
    }
    if (!(given >= 0))
        return FAIL(PLAIT_ERROR_ARGUMENT, "the timeout must be positive, not %g", given);
    if (given > 0) communicator->timeout = given;
    return PLAIT_OK;
}

static plait_status configure(Communicator *communicator, const plait_communicator_options *given) {
    plait_communicator_options options;
    TRY(sized_struct_take(&options, sizeof options, given));
    TRY(settle_timeout(communicator, options.timeout_seconds));
    TRY(settle_transport(communicator, options.transport));
    communicator->host = plait_device_open("cpu");
    return plait_device_status(communicator->host);
}

static plait_status start_mpi(Communicator *communicator) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    const char *problem = NULL;
    bool has_initialised = false;
    TRY(check_process());
    pthread_mutex_lock(&starting);
    const Wire *wire = communicator->wire = wire_find(&problem);
    if (wire) problem = wire->start(&has_initialised);
    if (wire) own_process = getpid();
    if (has_initialised) {
        own_mpi = wire;
        release_at_exit();
    }
    pthread_mutex_unlock(&starting);
    return wire && !problem ? PLAIT_OK : FAIL(PLAIT_ERROR_COMMUNICATION, "%s", problem);
}

/* A rank whose options are wrong joins in all the same, so that the others hear of it. */
static plait_status set_up(Communicator *communicator, const int64_t *fortran_handle,
                           const plait_communicator_options *options) {
    communicator->timeout = DEFAULT_TIMEOUT;
    const plait_status configured = configure(communicator, options);
    TRY(start_mpi(communicator));
    const char *problem = communicator->wire->open(fortran_handle, communicator->timeout,
                                                   &communicator->link, &communicator->place);
    if (problem && !communicator->link) return FAIL(PLAIT_ERROR_ARGUMENT, "%s", problem);
    TRY(communicator_break(communicator, problem));
    communicator->reports = calloc((size_t)communicator->place.count, sizeof(Report));
    if (!communicator->reports) return communicator_break(communicator, "out of host memory");
    static const char *const SUBJECTS[] = {"the transport auto", "the transport mpi",
                                           "the transport nccl"};
    return agree(communicator,
                 &(Proposal){.status = configured, .subject = SUBJECTS[communicator->transport]});
}

static plait_communicator create(const char *name, const int64_t *fortran_handle,
                                 const plait_communicator_options *options) {
    Communicator *communicator = calloc(1, sizeof *communicator);
    const plait_status status = communicator ? set_up(communicator, fortran_handle, options)
                                             : FAIL(PLAIT_ERROR_MEMORY, "out of host memory");
    if (status != PLAIT_OK) {
        const plait_tensor error = refuse(status, "%s: %s", name, plait_last_error());
        if (communicator) dispose(communicator);
        return (plait_communicator){error.id};
    }
    pthread_mutex_lock(&lock);
    const plait_communicator handle = {communicator->id = ++last_id};
    communicator->next = live;
    live = communicator;
    pthread_mutex_unlock(&lock);
    return handle;
}

plait_communicator plait_communicator_world(const plait_communicator_options *options) {
    return create(__func__, NULL, options);
}

plait_communicator plait_communicator_from_mpi(int64_t fortran_handle,
                                               const plait_communicator_options *options) {
    return create(__func__, &fortran_handle, options);
}

plait_status plait_communicator_status(plait_communicator communicator) {
    Communicator *found = NULL;
    TRY(communicator_enter(communicator, &found));
    communicator_leave(found);
    return PLAIT_OK;
}

plait_status plait_communicator_describe(plait_communicator communicator,
                                         plait_communicator_info *info) {
    Communicator *found = NULL;
    TRY(claim(communicator, &found));
    plait_communicator_info full = {.rank = found->place.rank,
                                    .rank_count = found->place.count,
                                    .local_rank = found->place.local_rank,
                                    .local_rank_count = found->place.local_count,
                                    .timeout_seconds = found->timeout,
                                    .mpi_calls = found->mpi_calls,
                                    .nccl_calls = found->nccl_calls};
    memcpy(full.reason, found->reason, sizeof full.reason - 1);
    communicator_leave(found);
    return about_call(__func__, sized_struct_give(info, &full, sizeof full));
}

plait_status plait_communicator_release(plait_communicator communicator) {
    pthread_mutex_lock(&lock);
    const bool was_issued = communicator.id <= last_id;
    pthread_mutex_unlock(&lock);
    if (communicator.id == 0 ||
        (!was_issued && status_of_stranger(communicator.id, false) != PLAIT_ERROR_HANDLE))
        return PLAIT_OK;
    Communicator *found = NULL;
    TRY(claim(communicator, &found));
    const bool was_broken = found->is_broken;
    post_farewell(found);
    const plait_status status = was_broken ? PLAIT_OK : finish_farewell(found);
    dispose(found);
    return about_call(__func__, status);
}
