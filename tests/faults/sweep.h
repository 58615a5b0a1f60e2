/* Runs a scenario again and again, with a fault at each of its chances in turn. */
#ifndef TESTS_FAULTS_SWEEP_H
#define TESTS_FAULTS_SWEEP_H

#include "injection.h"
#include "support/harness.h"

/* `run` works on target.device, in a scope. It must do the same each time, release all that it
 * owns, and expect any call to fail. */
typedef struct {
    const char *name;
    void (*run)(void);
    int odds; /* Unless the run is full, a GPU takes it with a chance of one in so many. */
    /* A plan that lacks memory is tried again, so a single failure builds its kernels all the same.
     * With this, even a GPU has a new device for each trial, and every step of a build fails. */
    bool rebuilds;
} Scenario;

#define SCENARIO(function, odds)                                                                   \
    { #function, function, odds, false }

/* Each ends with a zeroed one. */
extern const Scenario ARRAY_SCENARIOS[], PROGRAM_SCENARIOS[], FILE_SCENARIOS[],
    OPERATION_SCENARIOS[];

/* Opens and closes target.device for itself. On the CPU, it takes one chance in every `stride`. */
void sweep(const Scenario *scenario, Fault fault, uint64_t stride);

/* A scenario reports through these. A failure must be the fault's own, and what succeeds must be
 * the same as at that line in a run with no fault. They tell whether it succeeded. */
bool note_status(const char *where, plait_status status);
bool note_tensor(const char *where, plait_tensor x);
bool note_bytes(const char *where, const void *data, size_t size);

#define NOTE_STATUS(call) note_status(HERE(#call), call)
#define NOTE(tensor) note_tensor(HERE(#tensor), tensor)
#define NOTE_TEXT(text) note_bytes(HERE(#text), text, strlen(text))

/* Uploaded f32 values between -1 and 1, with no pattern. */
plait_tensor varied(plait_shape shape);
#define VARIED(...) varied(PLAIT_SHAPE(__VA_ARGS__))
#define INDICES(...)                                                                               \
    plait_from_host(target.device, PLAIT_I32, PLAIT_SHAPE(NUMBER_COUNT(__VA_ARGS__)),              \
                    (const int32_t[]){__VA_ARGS__})

#endif
