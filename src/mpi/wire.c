#include "wire.h"

#include <mpi.h>

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* MPI counts in int, so longer messages go in pieces. */
enum { PIECE_BYTES = 1 << 30, FIRST_CAPACITY = 64, NAP_NANOSECONDS = 50000 };
static const double BUSY_SECONDS = 2e-3;

struct Link {
    MPI_Comm comm;
    MPI_Request *requests;
    int count, capacity;
    int error; /* The first, which stays. */
    bool is_abandoned;
};

static _Thread_local char text[MPI_MAX_ERROR_STRING + 64];

static const char *describe(int error) {
    if (error == MPI_SUCCESS) return NULL;
    char name[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, name, &length);
    snprintf(text, sizeof text, "MPI failed: %s", name);
    return text;
}

static bool is_finalised(void) {
    int flag = 0;
    MPI_Finalized(&flag);
    return flag;
}

static const char FINALISED[] = "MPI has been finalised";

static const char *start(bool *has_initialised) {
    int flag = 0, level = 0;
    *has_initialised = false;
    if (is_finalised()) return FINALISED;
    MPI_Initialized(&flag);
    if (flag) return NULL;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS)
        return "MPI could not be initialised";
    *has_initialised = true;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    return describe(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
}

static void finish(void) {
    if (!is_finalised()) MPI_Finalize();
}

/* Room for one more request, or NULL if nothing more may be posted. */
static MPI_Request *next_request(Link *link) {
    if (link->error != MPI_SUCCESS || is_finalised()) return NULL;
    if (link->count == link->capacity) {
        const int capacity = 2 * link->capacity + FIRST_CAPACITY;
        MPI_Request *grown = realloc(link->requests, (size_t)capacity * sizeof(MPI_Request));
        if (!grown) {
            link->error = MPI_ERR_NO_MEM;
            return NULL;
        }
        link->requests = grown;
        link->capacity = capacity;
    }
    return &link->requests[link->count++];
}

static void maximize(Link *link, int64_t *values, int count) {
    MPI_Request *request = next_request(link);
    if (!request) return;
    link->error =
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, link->comm, request);
}

typedef enum { SEND, RECEIVE, BROADCAST } Verb;

static void post(Link *link, Verb verb, int peer, char *data, size_t bytes) {
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        MPI_Request *request = next_request(link);
        if (!request) return;
        const int count = bytes - done < PIECE_BYTES ? (int)(bytes - done) : PIECE_BYTES;
        if (verb == SEND)
            link->error = MPI_Isend(data + done, count, MPI_BYTE, peer, 0, link->comm, request);
        else if (verb == RECEIVE)
            link->error = MPI_Irecv(data + done, count, MPI_BYTE, peer, 0, link->comm, request);
        else
            link->error = MPI_Ibcast(data + done, count, MPI_BYTE, peer, link->comm, request);
    }
}

static void post_send(Link *link, int peer, const char *data, size_t bytes) {
    post(link, SEND, peer, (char *)data, bytes);
}

static void post_receive(Link *link, int peer, char *data, size_t bytes) {
    post(link, RECEIVE, peer, data, bytes);
}

static void post_broadcast(Link *link, int root, char *data, size_t bytes) {
    post(link, BROADCAST, root, data, bytes);
}

static const char *poll_posted(Link *link, double seconds, bool may_be_long) {
    if (is_finalised()) return FINALISED;
    const double begun = clock_seconds();
    for (int done = 0; done < link->count && link->error == MPI_SUCCESS;) {
        int is_done = 0;
        link->error = MPI_Test(&link->requests[done], &is_done, MPI_STATUS_IGNORE);
        done += is_done != 0;
        if (is_done) continue;
        const double waited = clock_seconds() - begun;
        if (waited > seconds) {
            snprintf(text, sizeof text, "another rank did not answer within the timeout of %g s",
                     seconds);
            return text;
        }
        if (may_be_long && waited > BUSY_SECONDS)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        else
            sched_yield();
    }
    return describe(link->error);
}

static const char *wait_posted(Link *link, double seconds, bool may_be_long) {
    const char *problem = poll_posted(link, seconds, may_be_long);
    link->is_abandoned |= problem != NULL;
    link->count = 0;
    return problem;
}

static const char *duplicate(MPI_Comm original, double seconds, Link *link) {
    MPI_Request *request = next_request(link);
    if (request) link->error = MPI_Comm_idup(original, &link->comm, request);
    return wait_posted(link, seconds, true);
}

static int find_place(MPI_Comm comm, Place *place) {
    MPI_Comm local = MPI_COMM_NULL;
    MPI_Comm_rank(comm, &place->rank);
    MPI_Comm_size(comm, &place->count);
    int error = MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    if (error != MPI_SUCCESS) return error;
    MPI_Comm_rank(local, &place->local_rank);
    MPI_Comm_size(local, &place->local_count);
    return MPI_Comm_free(&local);
}

static const char *open_link(const int64_t *handle, double seconds, Link **link, Place *place) {
    const bool is_in_range = !handle || (*handle >= INT_MIN && *handle <= INT_MAX);
    MPI_Comm original = handle ? MPI_Comm_f2c((MPI_Fint)*handle) : MPI_COMM_WORLD;
    if (!is_in_range || !original || original == MPI_COMM_NULL)
        return "that is not the Fortran handle of a communicator";
    int is_inter = 0;
    MPI_Comm_test_inter(original, &is_inter);
    if (is_inter) return "an intercommunicator will not do";
    *link = malloc(sizeof **link);
    if (!*link) return "out of host memory";
    **link = (Link){.comm = MPI_COMM_NULL};

    /* The user's handler, which usually aborts, is set aside meanwhile. */
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(original, &handler);
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    const char *problem = duplicate(original, seconds, *link);
    MPI_Comm_set_errhandler(original, handler);
    MPI_Errhandler_free(&handler);
    if (problem) return problem;
    MPI_Comm_set_errhandler((*link)->comm, MPI_ERRORS_RETURN);
    return describe(find_place((*link)->comm, place));
}

static void close_link(Link *link) {
    /* What is still posted cannot be taken back, and may write to the link. */
    if (!link || (link->is_abandoned && !is_finalised())) return;
    if (link->comm != MPI_COMM_NULL && !is_finalised()) MPI_Comm_free(&link->comm);
    free(link->requests);
    free(link);
}

#ifdef WIRE_IS_MODULE
__attribute__((visibility("default")))
#else
static
#endif
const Wire plait_wire = {start,     finish,       open_link,      close_link, maximize,
                         post_send, post_receive, post_broadcast, wait_posted};

const Wire *wire_find(const char **problem) {
    *problem = NULL;
    return &plait_wire;
}
