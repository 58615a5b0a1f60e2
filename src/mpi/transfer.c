/* Moving the bytes of tensors among ranks. */
#include "communicator.h"

#include <string.h>

static Stretch part_of(const Move *move, int rank) {
    const size_t width = plait_dtype_size(move->dtype);
    const int64_t start = move->part * rank < move->total ? move->part * rank : move->total;
    const int64_t count = move->part < move->total - start ? move->part : move->total - start;
    return (Stretch){(size_t)start * width, (size_t)count * width};
}

Passage passage_with(const Move *move, int rank, int peer) {
    const Stretch own = part_of(move, rank), theirs = part_of(move, peer);
    if (move->pattern == MOVE_GATHER) return (Passage){{0, own.size}, theirs};
    return (Passage){theirs, {own.size * (size_t)peer, own.size}};
}

static plait_status move_on_host(Communicator *communicator, const Move *move, const char *sent,
                                 char *received) {
    const Wire *wire = communicator->wire;
    const Place place = communicator->place;
    if (move->pattern == MOVE_BROADCAST) {
        const size_t bytes = (size_t)move->total * plait_dtype_size(move->dtype);
        if (sent && received) memcpy(received, sent, bytes);
        wire->broadcast(communicator->link, move->root, received, bytes);
    }
    /* Each rank begins with another peer, so that none is besieged. */
    for (int i = 1; move->pattern != MOVE_BROADCAST && i <= place.count; i++) {
        const int peer = (place.rank + i) % place.count;
        const Passage passage = passage_with(move, place.rank, peer);
        if (passage.received.size > 0) {
            wire->receive(communicator->link, peer, received + passage.received.offset,
                          passage.received.size);
        }
        if (passage.sent.size > 0)
            wire->send(communicator->link, peer, sent + passage.sent.offset, passage.sent.size);
    }
    return communicator_break(communicator,
                              wire->wait(communicator->link, communicator->timeout, false));
}

static plait_tensor lend(plait_tensor x, char **address) {
    plait_native_buffer buffer = {.size = sizeof buffer};
    const plait_tensor lender = plait_to_native(x, &buffer);
    *address = (char *)(uintptr_t)(buffer.handle + buffer.offset);
    return lender;
}

static int64_t count_received(const Move *move, Place place) {
    if (move->pattern != MOVE_SCATTER) return move->total;
    return (int64_t)(part_of(move, place.rank).size / plait_dtype_size(move->dtype)) * place.count;
}

plait_tensor transfer(Communicator *communicator, const Move *move, plait_tensor x) {
    const Place place = communicator->place;
    char *sent = NULL, *received = NULL;
    if (move->pattern != MOVE_BROADCAST || place.rank == move->root) x = lend(x, &sent);
    const plait_shape shape = PLAIT_SHAPE(count_received(move, place));
    const plait_tensor result =
        plait_status_of(x) == PLAIT_OK
            ? lend(plait_copy(plait_empty(move->device, move->dtype, shape)), &received)
            : x;
    plait_status status = agree_on_status(communicator, plait_status_of(result));
    if (status == PLAIT_OK && move->total > 0) {
        status = move->uses_nccl ? nccl_move(communicator, move, sent, received)
                                 : move_on_host(communicator, move, sent, received);
        /* What was posted cannot be taken back, so its memory must never be used again. */
        if (status != PLAIT_OK && !move->uses_nccl) {
            plait_keep(x);
            plait_keep(result);
        }
    }
    return status == PLAIT_OK ? result : refuse(status, "%s", plait_last_error());
}
