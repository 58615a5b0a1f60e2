/* Before ranks move anything, they agree on what. That is one small all-reduce of hashes, and only
 * when it shows trouble do they tell each other in words. */
#include "communicator.h"

#include <stdio.h>
#include <string.h>

/* Each vote is the greatest of the ranks'. */
enum { HASH, INVERTED_HASH, HAS_FAILED, OBJECTS, STAYS, LEAVER };
_Static_assert(LEAVER + 1 == VOTE_COUNT, "a communicator has room for the votes");

/* FNV-1a. */
static int64_t hash_of(const char *text) {
    uint64_t hash = UINT64_C(14695981039346656037);
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return (int64_t)(hash >> 1);
}

static plait_status count_votes(Communicator *communicator) {
    TRY(communicator_break(
        communicator, communicator->wire->wait(communicator->link, communicator->timeout, true)));
    const int64_t *votes = communicator->votes;
    if (!votes[STAYS] || !votes[LEAVER]) return PLAIT_OK;
    char problem[TEXT_BYTES];
    snprintf(problem, sizeof problem, "rank %d has left while others had more to do",
             (int)votes[LEAVER] - 1);
    return communicator_break(communicator, problem);
}

void post_farewell(Communicator *communicator) {
    /* After the farewell, no rank's NCCL needs another's. */
    if (communicator->is_broken || nccl_drain(communicator) != PLAIT_OK) return;
    memset(communicator->votes, 0, sizeof communicator->votes);
    communicator->votes[LEAVER] = communicator->place.rank + 1;
    communicator->wire->maximize(communicator->link, communicator->votes, VOTE_COUNT);
}

plait_status finish_farewell(Communicator *communicator) {
    TRY(communicator_break(communicator, NULL));
    return count_votes(communicator);
}

plait_status share_reports(Communicator *communicator) {
    const Wire *wire = communicator->wire;
    for (int peer = 0; peer < communicator->place.count; peer++) {
        wire->receive(communicator->link, peer, (char *)&communicator->reports[peer],
                      sizeof(Report));
        wire->send(communicator->link, peer, (const char *)&communicator->own_report,
                   sizeof(Report));
    }
    return communicator_break(communicator,
                              wire->wait(communicator->link, communicator->timeout, false));
}

/* A proposal's text is its subject, dtype and shape, a line each. */
static plait_status name_difference(const char *first, int rank, const char *other) {
    plait_status cause = PLAIT_ERROR_ARGUMENT;
    size_t start = 0;
    for (size_t i = 0; first[i] == other[i]; i++) {
        if (first[i] != '\n') continue;
        cause = start == 0 ? PLAIT_ERROR_DTYPE : PLAIT_ERROR_SHAPE;
        start = i + 1;
    }
    first += start;
    other += start;
    return FAIL(cause, "rank 0 has %.*s, but rank %d has %.*s", (int)strcspn(first, "\n"), first,
                rank, (int)strcspn(other, "\n"), other);
}

static plait_status find_fault(Communicator *communicator) {
    TRY(share_reports(communicator));
    const Report *reports = communicator->reports;
    for (int rank = 0; rank < communicator->place.count; rank++) {
        const plait_status status = (plait_status)reports[rank].status;
        if (status != PLAIT_OK) return FAIL(status, "on rank %d: %s", rank, reports[rank].text);
    }
    int rank = 1;
    while (strcmp(reports[0].text, reports[rank].text) == 0) rank++;
    return name_difference(reports[0].text, rank, reports[rank].text);
}

plait_status agree(Communicator *communicator, Proposal *proposal) {
    TRY(communicator_break(communicator, NULL));
    Report *own = &communicator->own_report;
    own->status = (int32_t)proposal->status;
    if (proposal->status != PLAIT_OK) {
        snprintf(own->text, TEXT_BYTES, "%s", plait_last_error());
    } else {
        snprintf(own->text, TEXT_BYTES, "%s\n%s\n%s", proposal->subject,
                 proposal->dtype ? proposal->dtype : "", proposal->shape ? proposal->shape : "");
    }
    int64_t *votes = communicator->votes;
    votes[HASH] = hash_of(own->text);
    votes[INVERTED_HASH] = ~votes[HASH];
    votes[HAS_FAILED] = proposal->status != PLAIT_OK;
    votes[OBJECTS] = proposal->objects;
    votes[STAYS] = true;
    votes[LEAVER] = 0;
    communicator->wire->maximize(communicator->link, votes, VOTE_COUNT);
    TRY(count_votes(communicator));
    proposal->objects = votes[OBJECTS];
    const bool is_agreed = !votes[HAS_FAILED] && votes[HASH] == ~votes[INVERTED_HASH];
    return is_agreed ? PLAIT_OK : find_fault(communicator);
}

plait_status agree_on_status(Communicator *communicator, plait_status status) {
    return agree(communicator, &(Proposal){.status = status, .subject = "a transfer"});
}
