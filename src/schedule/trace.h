/* One trace of a compiled function: a plan that is kept, and replayed on new arguments. */
#ifndef PLAIT_SCHEDULE_TRACE_H
#define PLAIT_SCHEDULE_TRACE_H

#include "graph/node.h"

typedef struct Trace Trace;

/* The arguments are the inputs and then the states. The results are the outputs and then the new
 * states. */
typedef struct {
    size_t input_count;
    size_t state_count;
    size_t output_count;
} Signature;

static inline size_t signature_arguments(Signature signature) {
    return signature.input_count + signature.state_count;
}

static inline size_t signature_results(Signature signature) {
    return signature.output_count + signature.state_count;
}

/* Fails unless each new state has the dtype, shape and place of the old. */
plait_status signature_check_states(Signature signature, Node *const *arguments,
                                    Node *const *results);

/* A NODE_ARGUMENT that stands for values like `example`. */
Node *trace_argument(const Node *example);

/* Plans how `results` follow from `arguments`, which trace_argument() made. */
plait_status trace_create(Signature signature, Node *const *arguments, Node *const *results,
                          Trace **trace);

bool trace_accepts(const Trace *trace, Node *const *arguments);

/* Starts a run, and gives temporaries in `results`. A state that only one handle can see is
 * overwritten, so the caller must replace that handle if this succeeds. */
plait_status trace_run(Trace *trace, Node *const *arguments, Node **results);

void trace_free(Trace *trace);

#endif
