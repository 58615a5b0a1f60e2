/* Runs the steps of a Program over one block at a time, on one thread. */
#ifndef PLAIT_BACKEND_CPU_WORKER_H
#define PLAIT_BACKEND_CPU_WORKER_H

#include "backend/cpu/box.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/program.h"

enum { MAX_STREAMS = 8 };

/* One run of a program, shared by its threads. */
typedef struct {
    Cpu *cpu;
    const Program *program;
    const Geometry *geometry;
    const Span *bindings;
    Box box;              /* At the origin, where it is largest. */
    int64_t thread_bytes; /* Each thread's part of the scratch, which begins with its Worker's. */
    bool is_large;        /* Its data is unlikely to be in the cache. */
} Launch;

/* Says which broadcast a load's keepsake register holds. */
typedef struct {
    int64_t address;
    int32_t count, columns;
} Keepsake;

/* Memory that the next block will probably read or write. */
typedef struct {
    uintptr_t start;
    int size; /* Of an element. */
} Stream;

typedef struct {
    const Launch *launch;
    const Loops *loops;
    Box box;
    Box results;
    char *chunks; /* One for each step, for a value that is the same all over the block. */
    char *registers;
    int64_t register_bytes;
    int64_t *addresses; /* Two more registers, which hold nothing between steps. */
    char *staging;
    int stream_count;
    Stream streams[MAX_STREAMS];
    Operand values[MAX_STEPS];
    Keepsake keepsakes[MAX_STEPS];
} Worker;

/* The scratch that one worker needs, a multiple of CACHE_LINE. */
int64_t worker_bytes(const Launch *launch);

/* Puts the box at the origin, and computes the constants. */
void worker_start(Worker *worker, const Launch *launch, int thread);

/* Runs steps [first, end) over `box`, or over worker->results where a step is per result. */
void worker_run(Worker *worker, int first, int end, const Box *box);

/* Chooses where a step's value goes: the output itself, if no loop would run past the block. */
void *worker_claim(Worker *worker, int index, const Box *box);

/* The value of a step with all `count` elements written out, perhaps in the staging register. */
const void *worker_dense_value(Worker *worker, int step, int64_t count);

#endif
