/* Compiled programs: a function, and its traces for the shapes that it has met. */
#include "autograd/callback.h"
#include "ops/split/courier.h"
#include "schedule/evaluate.h"
#include "schedule/trace.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TRACES = 16, MAX_PORTS = 1 << 20 };

typedef struct {
    size_t references; /* Its handle, and runs that are calling the function. */
    plait_function function;
    void *context;
    Signature signature;
    Trace *traces[MAX_TRACES]; /* Most recently used first. */
} Program;

typedef struct {
    Program *program;
    Node **arguments; /* Borrowed from their handles, so that a state can be seen to be alone. */
    HeldNodes results;
} Run;

static _Thread_local bool is_tracing;

static void program_release(Program *program) {
    if (--program->references > 0) return;
    for (size_t i = 0; i < MAX_TRACES && program->traces[i]; i++) trace_free(program->traces[i]);
    free(program);
}

static void move_to_front(Program *program, size_t place, Trace *trace) {
    memmove(program->traces + 1, program->traces, place * sizeof(Trace *));
    program->traces[0] = trace;
}

static bool find_trace(Program *program, Node *const *arguments) {
    for (size_t i = 0; i < MAX_TRACES && program->traces[i]; i++) {
        if (!trace_accepts(program->traces[i], arguments)) continue;
        move_to_front(program, i, program->traces[i]);
        return true;
    }
    return false;
}

/* Calls the function on the arguments, or on stand-ins for them, which it leaves in `given`. */
static plait_status call_function(Run *run, bool is_traced, HeldNodes *given) {
    const Program *program = run->program;
    TRY(held_create(given, signature_arguments(program->signature)));
    for (size_t i = 0; i < given->count; i++) {
        TRY(held_set(given, i, is_traced ? trace_argument(run->arguments[i]) : run->arguments[i]));
    }
    bool was_tracing = is_tracing;
    is_tracing |= is_traced;
    plait_status status =
        callback_run(program->function, program->context, given, &run->results, false);
    is_tracing = was_tracing;
    return status;
}

static bool is_any_on_a_tape(const HeldNodes *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->items[i]->tapes) return true;
    }
    return false;
}

/* A replay would hide from a differentiation what the function takes from it through its context.
 * Then there is no trace. */
static plait_status add_trace(Run *run, bool *is_differentiated) {
    Program *program = run->program;
    HeldNodes stand_ins = {0};
    Trace *trace = NULL;
    plait_status status = call_function(run, true, &stand_ins);
    *is_differentiated = status == PLAIT_OK && is_any_on_a_tape(&run->results);
    if (status == PLAIT_OK && !*is_differentiated)
        status = trace_create(program->signature, stand_ins.items, run->results.items, &trace);
    held_free(&stand_ins);
    held_free(&run->results);
    node_release_temporaries();
    TRY(status);
    if (trace) {
        if (program->traces[MAX_TRACES - 1]) trace_free(program->traces[MAX_TRACES - 1]);
        move_to_front(program, MAX_TRACES - 1, trace);
    }
    return held_create(&run->results, signature_results(program->signature));
}

static plait_status find_arguments(Run *run, const plait_tensor *inputs,
                                   const plait_tensor *state) {
    const Signature signature = run->program->signature;
    bool are_valid = true;
    for (size_t i = 0; i < signature_arguments(signature); i++) {
        run->arguments[i] =
            call_tensor(i < signature.input_count ? inputs[i] : state[i - signature.input_count]);
        are_valid &= run->arguments[i] != NULL;
    }
    return are_valid ? PLAIT_OK : status_of(NULL);
}

static bool must_inline(const Run *run) {
    for (size_t i = 0; i < signature_arguments(run->program->signature); i++) {
        if (run->arguments[i]->tapes || run->arguments[i]->is_symbolic) return true;
    }
    return is_tracing;
}

static plait_status run_inline(Run *run) {
    HeldNodes given = {0};
    plait_status status = call_function(run, false, &given);
    if (status == PLAIT_OK)
        status = signature_check_states(run->program->signature, given.items, run->results.items);
    held_free(&given);
    return status;
}

/* A recording is for one device, and these runs stop for exchanges between several. */
static bool is_on_group(const Run *run) {
    for (size_t i = 0; i < signature_arguments(run->program->signature); i++) {
        if (node_is_on_group(run->arguments[i])) return true;
    }
    return false;
}

static plait_status run_on_group(Run *run) {
    TRY(run_inline(run));
    Node **roots = calloc(run->results.count + 1, sizeof(Node *));
    if (!roots) return FAIL_HOST_MEMORY();
    memcpy(roots, run->results.items, run->results.count * sizeof(Node *));
    plait_status status = start_all(roots, run->results.count);
    free(roots);
    return status;
}

static plait_status compute_results(Run *run, const plait_tensor *inputs,
                                    const plait_tensor *state) {
    TRY(find_arguments(run, inputs, state));
    if (must_inline(run)) return run_inline(run);
    if (is_on_group(run)) return run_on_group(run);
    /* Tracing gives up the lock, and then the handles must be looked up again. */
    while (!find_trace(run->program, run->arguments)) {
        bool is_differentiated = false;
        TRY(add_trace(run, &is_differentiated));
        TRY(find_arguments(run, inputs, state));
        if (is_differentiated) return run_inline(run);
    }
    plait_status status = trace_run(run->program->traces[0], run->arguments, run->results.items);
    for (size_t i = 0; i < run->results.count; i++) node_retain(run->results.items[i]);
    return status;
}

static plait_status run_program(Run *run, const plait_tensor *inputs, plait_tensor *state,
                                plait_tensor *outputs) {
    const Signature signature = run->program->signature;
    if (signature.input_count > 0) TRY(REQUIRE(inputs));
    if (signature.state_count > 0) TRY(REQUIRE(state));
    if (signature.output_count > 0) TRY(REQUIRE(outputs));
    run->arguments = calloc(signature_arguments(signature) + 1, sizeof(Node *));
    if (!run->arguments) return FAIL_HOST_MEMORY();
    TRY(held_create(&run->results, signature_results(signature)));
    TRY(compute_results(run, inputs, state));
    for (size_t i = 0; i < signature.state_count; i++) {
        /* Dropping first frees a place in the handle table, so that the new handle cannot fail. */
        tensor_drop(state[i]);
        state[i] = tensor_create_kept(run->results.items[signature.output_count + i]);
    }
    return PLAIT_OK;
}

static plait_status run_handle(plait_program handle, const plait_tensor *inputs,
                               plait_tensor *state, plait_tensor *outputs) {
    Run run = {.program = handle_find(HANDLE_PROGRAM, handle.id)};
    TRY(status_of(run.program));
    run.program->references++;
    plait_status status = run_program(&run, inputs, state, outputs);
    status = hand_over(status, run.results.items, run.program->signature.output_count, outputs);
    free(run.arguments);
    held_free(&run.results);
    program_release(run.program);
    return status;
}

plait_status plait_run(plait_program program, const plait_tensor *inputs, plait_tensor *state,
                       plait_tensor *outputs) {
    RETURN_STATUS(run_handle(program, inputs, state, outputs));
}

static plait_status compile(plait_function function, void *context, Signature signature,
                            uint64_t *id) {
    TRY(REQUIRE(function));
    if (signature.input_count > MAX_PORTS || signature.state_count > MAX_PORTS ||
        signature.output_count > MAX_PORTS) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d inputs, states or outputs",
                    MAX_PORTS);
    }
    Program *program = malloc(sizeof *program);
    if (!program) return FAIL_HOST_MEMORY();
    *program = (Program){1, function, context, signature, {NULL}};
    *id = handle_create(HANDLE_PROGRAM, program);
    if (is_error_id(*id)) free(program);
    return PLAIT_OK;
}

plait_program plait_compile(plait_function function, void *context, size_t input_count,
                            size_t state_count, size_t output_count) {
    call_begin(__func__);
    plait_program program = {0};
    Signature signature = {input_count, state_count, output_count};
    if (compile(function, context, signature, &program.id) != PLAIT_OK) program.id = error_latest();
    call_end(PLAIT_OK);
    return program;
}

plait_status plait_program_status(plait_program program) {
    RETURN_STATUS(status_of(handle_find(HANDLE_PROGRAM, program.id)));
}

static plait_status release_handle(plait_program handle) {
    if (handle_owns_nothing(handle.id)) return PLAIT_OK;
    Program *program = handle_find(HANDLE_PROGRAM, handle.id);
    TRY(status_of(program));
    handle_destroy(handle.id);
    program_release(program);
    return PLAIT_OK;
}

plait_status plait_program_release(plait_program program) {
    RETURN_STATUS(release_handle(program));
}
