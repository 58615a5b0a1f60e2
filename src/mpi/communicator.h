/* What the parts of plait-mpi share. They see the core only through its public headers. */
#ifndef MPI_COMMUNICATOR_H
#define MPI_COMMUNICATOR_H

#include "../shared/macros.h"
#include "wire.h"

#include <plait/mpi.h>
#include <plait/plait.h>

#include <stdatomic.h>

enum { TEXT_BYTES = 512, CARD_ID_BYTES = 16, VOTE_COUNT = 6 };

typedef struct Nccl Nccl;

/* What a rank tells the others when they do not agree, or before they start NCCL. */
typedef struct {
    int32_t status;
    char text[TEXT_BYTES];
} Report;

typedef struct Communicator {
    struct Communicator *next;
    uint64_t id;
    bool is_busy;
    const Wire *wire;
    Link *link;
    Place place;
    plait_transport transport;
    double timeout;
    plait_device host;

    atomic_bool is_broken;
    char breakage[TEXT_BYTES];
    /* Memory that MPI reads and writes, which is why a broken communicator is never freed. */
    int64_t votes[VOTE_COUNT];
    Report own_report;
    Report *reports; /* One for each rank. */

    Nccl *nccl;
    char nccl_refusal[TEXT_BYTES]; /* Why the ranks found, for good, that it cannot be used. */
    char reason[TEXT_BYTES];
    uint64_t mpi_calls, nccl_calls;
} Communicator;

/* communicator.c */

/* An error tensor, whose message also becomes plait_last_error(). */
plait_tensor refuse(plait_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define FAIL(status, ...) (refuse(status, __VA_ARGS__), status)
#include "../shared/sized_struct.h"
/* Gives `status`. If that is a failure, first puts `name` before the latest error. */
plait_status about_call(const char *name, plait_status status);

/* Claims it for one call, unless it is invalid, busy or broken. */
plait_status communicator_enter(plait_communicator handle, Communicator **communicator);
void communicator_leave(Communicator *communicator);
/* Any thread may call this, even while another waits inside Plait. */
void communicator_mark_broken(Communicator *communicator, const char *problem);
/* Breaks it, unless `problem` is NULL, and gives its status. */
plait_status communicator_break(Communicator *communicator, const char *problem);
/* Has the communicators released at exit, before the libraries that are now loaded shut down. */
void release_at_exit(void);

/* agreement.c */

typedef struct {
    plait_status status; /* With plait_last_error(), if it is a failure. */
    const char *subject; /* What this rank is about to do. */
    const char *dtype;   /* The name of the dtype in it, or NULL. */
    const char *shape;
    bool objects; /* Afterwards, whether any rank does. */
} Proposal;

/* Gives every rank the same status, which is a failure if one has failed or they differ. */
plait_status agree(Communicator *communicator, Proposal *proposal);
/* The same, on nothing but going on. */
plait_status agree_on_status(Communicator *communicator, plait_status status);
/* Gives every rank the `own_report` of each. */
plait_status share_reports(Communicator *communicator);
/* Tells the others that this rank leaves, and then waits for them to say the same. */
void post_farewell(Communicator *communicator);
plait_status finish_farewell(Communicator *communicator);

/* transfer.c */

/* A whole of `total` elements is cut into one part for each rank, of `part` or as many as are left.
 */
typedef enum {
    MOVE_SCATTER,   /* Each rank has a whole, and gets its own part of every one. */
    MOVE_GATHER,    /* Each has its own part, and gets the whole. */
    MOVE_BROADCAST, /* Each gets the whole of `root`. */
    MOVE_SUM        /* Each gets the sum of the wholes, of f32 or f64. For NCCL alone. */
} Pattern;

typedef struct {
    Pattern pattern;
    plait_dtype dtype;
    int64_t total, part;
    int root;
    bool uses_nccl;
    plait_device device;
} Move;

/* In bytes. */
typedef struct {
    size_t offset, size;
} Stretch;

/* What a scatter or gather passes between this rank and one other. */
typedef struct {
    Stretch sent, received;
} Passage;

Passage passage_with(const Move *move, int rank, int peer);
/* Collective, also when `x` is an error. It is on the move's device, and so is the flat result. */
plait_tensor transfer(Communicator *communicator, const Move *move, plait_tensor x);

/* nccl.c */

/* Why this rank cannot use NCCL on `device`, or NULL. */
const char *nccl_objection(const Communicator *communicator, plait_device device);
/* Collective, once no rank objects. It sets `nccl`, or else `nccl_refusal`, or fails. */
plait_status nccl_start(Communicator *communicator, plait_device device);
plait_status nccl_move(Communicator *communicator, const Move *move, const char *sent,
                       char *received);
/* Waits until the device has done all moves, or the timeout has passed. */
plait_status nccl_drain(Communicator *communicator);
void nccl_stop(Communicator *communicator);

#endif
