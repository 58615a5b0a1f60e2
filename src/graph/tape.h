/* A tape lists, in order of creation, every node that depends on one differentiation's inputs. It
 * keeps them and their sources alive, even through evaluation. */
#ifndef PLAIT_GRAPH_TAPE_H
#define PLAIT_GRAPH_TAPE_H

#include "graph/node.h"

typedef struct {
    uint64_t bit;
    LIST(Node *) nodes;
} Tape;

/* Nodes made with the tape's bit in NodeSpec.added_tapes are its inputs. */
plait_status tape_begin(Tape *tape);

/* Records nothing more, and keeps what it has. */
void tape_stop(const Tape *tape);

void tape_end(Tape *tape);

/* Adds a new node to those of `tapes` that are recording. False if memory ran out. */
bool tape_record(Node *node, uint64_t tapes);

/* Where `node` is in the tape's list. It must be there. */
size_t tape_position(const Tape *tape, const Node *node);

#endif
