#include "graph/tape.h"

#include <stdlib.h>

static Tape *open_tapes[64];
static uint64_t recording_bits;

plait_status tape_begin(Tape *tape) {
    for (size_t i = 0; i < COUNT_OF(open_tapes); i++) {
        if (open_tapes[i]) continue;
        *tape = (Tape){.bit = UINT64_C(1) << i};
        open_tapes[i] = tape;
        recording_bits |= tape->bit;
        return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %zu differentiations under way at once",
                COUNT_OF(open_tapes));
}

void tape_stop(const Tape *tape) {
    recording_bits &= ~tape->bit;
}

void tape_end(Tape *tape) {
    tape_stop(tape);
    open_tapes[__builtin_ctzll(tape->bit)] = NULL;
    while (tape->nodes.count > 0) {
        Node *node = tape->nodes.items[--tape->nodes.count];
        node->tapes &= ~tape->bit;
        node_forget_history(node);
        node_release(node);
    }
    free(tape->nodes.items);
}

bool tape_record(Node *node, uint64_t tapes) {
    for (tapes &= recording_bits; tapes; tapes &= tapes - 1) {
        Tape *tape = open_tapes[__builtin_ctzll(tapes)];
        if (!LIST_PUSH(tape->nodes, node)) return false;
        node_retain(node)->tapes |= tape->bit;
    }
    return true;
}

size_t tape_position(const Tape *tape, const Node *node) {
    size_t low = 0;
    size_t high = tape->nodes.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tape->nodes.items[middle]->serial < node->serial) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
