#include "backend/cpu/worker.h"

#include "backend/cpu/indexed.h"

#include <string.h>

enum { CHUNK_BYTES = CHUNK * sizeof(uint64_t), FETCH_POINTS = 4 * CHUNK };

/* The extra line keeps registers from falling on the same cache sets. */
static int64_t block_bytes(const Launch *launch, int size) {
    return round_up(whole_chunks(launch->box.count) * size, CACHE_LINE) + CACHE_LINE;
}

int64_t worker_bytes(const Launch *launch) {
    const Program *program = launch->program;
    return program->step_count * CHUNK_BYTES + 2 * block_bytes(launch, sizeof(int64_t)) +
           program->register_count * block_bytes(launch, program->widest);
}

void worker_start(Worker *worker, const Launch *launch, int thread) {
    const Program *program = launch->program;
    worker->launch = launch;
    worker->stream_count = 0;
    worker->loops = launch->cpu->loops;
    memcpy(&worker->box, &launch->box,
           offsetof(Box, axes) + (size_t)program->rank * sizeof launch->box.axes[0]);
    worker->chunks = launch->cpu->scratch + thread * launch->thread_bytes;
    worker->register_bytes = block_bytes(launch, program->widest);
    worker->registers = worker->chunks + program->step_count * CHUNK_BYTES;
    worker->staging = worker->registers + program->register_count * worker->register_bytes;
    worker->addresses = (int64_t *)(worker->staging + block_bytes(launch, sizeof(int64_t)));
    memset(worker->keepsakes, 0, (size_t)program->step_count * sizeof(Keepsake));
    worker_run(worker, 0, program->constant_end, &worker->box);
}

static const Step *step_at(const Worker *worker, int index) {
    return &worker->launch->program->steps[index];
}

static const Access *access_of(const Worker *worker, const Step *step) {
    return &worker->launch->geometry->accesses[step->slot];
}

static char *element_at(const Worker *worker, const Step *step, int64_t address) {
    return span_data(worker->launch->bindings[step->binding]) + address * step->stored_size;
}

static char *register_at(const Worker *worker, int number) {
    return worker->registers + number * worker->register_bytes;
}

static void set_uniform(Worker *worker, int index, const void *element) {
    char *chunk = worker->chunks + index * CHUNK_BYTES;
    worker->loops->repeat[step_at(worker, index)->size](chunk, element);
    worker->values[index] = (Operand){chunk, 0};
}

static void set_uniform_bits(Worker *worker, int index, uint64_t bits) {
    const uint8_t byte = (uint8_t)bits;
    const uint32_t word = (uint32_t)bits;
    int size = step_at(worker, index)->size;
    set_uniform(worker, index, size == 1 ? &byte : size == 4 ? (const void *)&word : &bits);
}

void *worker_claim(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    void *out = register_at(worker, step->home);
    if (step->store != NO_STEP && box->count % CHUNK == 0) {
        const Step *store = step_at(worker, step->store);
        Placement placement = box_place(box, access_of(worker, store));
        if (placement.is_dense) out = element_at(worker, store, placement.address);
    }
    worker->values[index] = (Operand){out, CHUNK};
    return out;
}

const void *worker_dense_value(Worker *worker, int step, int64_t count) {
    const Operand *value = &worker->values[step];
    if (value->step || count <= CHUNK) return value->data;
    Plane row = {.rows = 1, .columns = count, .to_column = 1};
    worker->loops->copy[step_at(worker, step)->size](worker->staging, value->data, &row);
    return worker->staging;
}

static void expect_next_block(Worker *worker, const Step *step, const char *memory,
                              const Box *box) {
    if (!worker->launch->is_large || step->is_per_result || worker->stream_count == MAX_STREAMS)
        return;
    worker->streams[worker->stream_count++] = (Stream){
        (uintptr_t)memory + (uintptr_t)(box->count * step->stored_size), step->stored_size};
}

/* The processor fetches ahead only while a loop touches memory, so without this, fetching and
 * computing would take turns. The slow steps of a block share out the streams. */
static void apply_while_fetching(Worker *worker, const Step *step, char *out, int64_t count) {
    int taken = (int)ceil_div(worker->stream_count, step->slow_steps_left);
    worker->stream_count -= taken;
    const Stream *streams = &worker->streams[worker->stream_count];
    Operand slices[2];
    const Operand *args[] = {&slices[0], &slices[1]};
    for (int64_t done = 0; done < count; done += FETCH_POINTS) {
        for (const Stream *stream = streams; stream < streams + taken; stream++) {
            uintptr_t start = stream->start + (uintptr_t)(done * stream->size);
            for (int i = 0; i < FETCH_POINTS * stream->size; i += CACHE_LINE) {
                __builtin_prefetch((const void *)(start + i), 0, 2);
            }
        }
        for (int i = 0; i < step->arity; i++) {
            slices[i] = worker->values[step->args[i]];
            if (slices[i].step)
                slices[i].data =
                    (const char *)slices[i].data + done * step_at(worker, step->args[i])->size;
        }
        step->loop(out + done * step->size, args, min_i64(FETCH_POINTS, count - done));
    }
}

static void run_apply(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    const Operand *args[3];
    int64_t varies = 0;
    for (int i = 0; i < step->arity; i++) {
        args[i] = &worker->values[step->args[i]];
        varies |= args[i]->step;
    }
    if (varies && step->slow_steps_left && worker->stream_count > 0) {
        apply_while_fetching(worker, step, worker_claim(worker, index, box), box->count);
    } else if (varies) {
        step->loop(worker_claim(worker, index, box), args, box->count);
    } else {
        step->loop(worker->staging, args, 1);
        set_uniform(worker, index, worker->staging);
    }
}

static void run_position(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    const Access *access = access_of(worker, step);
    Placement placement = box_place(box, access);
    if (placement.is_uniform) {
        set_uniform_bits(worker, index, (uint64_t)placement.address);
    } else {
        box_addresses(box, worker->loops, step->size, worker_claim(worker, index, box), access);
    }
}

static void load_uniform(Worker *worker, int index, const void *element) {
    const Step *step = step_at(worker, index);
    if (!step->loop) {
        set_uniform(worker, index, element);
        return;
    }
    char *chunk = worker->chunks + index * CHUNK_BYTES;
    worker->loops->repeat[step->stored_size](worker->staging, element);
    loop_convert(step->loop, chunk, worker->staging, CHUNK);
    worker->values[index] = (Operand){chunk, 0};
}

static void load_scattered(Worker *worker, const Step *step, const Box *box, const void *memory,
                           void *out) {
    box_read(box, worker->loops, step->stored_size, step->loop ? worker->staging : out, memory,
             access_of(worker, step)->strides);
    if (step->loop) loop_convert(step->loop, out, worker->staging, box->count);
}

/* A row added to every row of a matrix is the same in every block, so it is laid out only once. */
static void load_broadcast(Worker *worker, int index, const Box *box, int64_t address) {
    const Step *step = step_at(worker, index);
    Keepsake *held = &worker->keepsakes[index];
    int32_t columns = (int32_t)box->axes[box->order[box->rank - 1]].extent;
    char *out = register_at(worker, step->keepsake);
    worker->values[index] = (Operand){out, CHUNK};
    if (held->address == address && held->count == box->count && held->columns == columns) return;
    *held = (Keepsake){address, (int32_t)box->count, columns};
    load_scattered(worker, step, box, element_at(worker, step, address), out);
}

/* Loads from `shift` elements past the step's address. */
static void run_load(Worker *worker, int index, const Box *box, int64_t shift) {
    const Step *step = step_at(worker, index);
    Placement placement = box_place(box, access_of(worker, step));
    int64_t address = placement.address + shift;
    const char *memory = element_at(worker, step, address);
    uint64_t reach = (uint64_t)(address + whole_chunks(box->count)) * step->stored_size;
    bool is_readable = placement.is_dense && reach <= worker->launch->bindings[step->binding].size;
    if (placement.is_dense) expect_next_block(worker, step, memory, box);
    if (placement.is_uniform) {
        load_uniform(worker, index, memory);
    } else if (is_readable && step->loop) {
        loop_convert(step->loop, worker_claim(worker, index, box), memory, box->count);
    } else if (is_readable && !step->must_copy) {
        worker->values[index] = (Operand){memory, CHUNK};
    } else if (placement.is_dense && !step->loop) {
        memcpy(worker_claim(worker, index, box), memory, (size_t)box->count * step->size);
    } else if (placement.has_repeats && step->kind == STEP_LOAD) {
        load_broadcast(worker, index, box, address);
    } else {
        load_scattered(worker, step, box, memory, worker_claim(worker, index, box));
    }
}

static void run_store(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    const Access *access = access_of(worker, step);
    Placement placement = box_place(box, access);
    char *memory = element_at(worker, step, placement.address);
    if (placement.is_dense) expect_next_block(worker, step, memory, box);
    const void *block = worker->staging;
    if (step->loop) {
        const Operand *args[] = {&worker->values[step->args[0]]};
        bool is_direct = placement.is_dense && box->count % CHUNK == 0;
        step->loop(is_direct ? memory : worker->staging, args, box->count);
        if (is_direct) return;
    } else {
        block = worker_dense_value(worker, step->args[0], box->count);
    }
    if (!placement.is_dense) {
        box_write(box, worker->loops, step->stored_size, block, memory, access->strides);
    } else if (block != memory) {
        memcpy(memory, block, (size_t)box->count * step->stored_size);
    }
}

static void raise_fault(const Worker *worker) {
    const Launch *launch = worker->launch;
    uint32_t *faults = (uint32_t *)span_data(launch->bindings[launch->program->fault_binding]);
    __atomic_store_n(&faults[launch->geometry->fault_slot], 1, __ATOMIC_RELAXED);
}

/* Adds the indices given by the step `source` to the first `count` of worker->addresses. */
static void add_indices(Worker *worker, const Step *step, int source, int64_t count) {
    if (!indexed_resolve(worker->addresses, &worker->values[source], step_at(worker, source)->size,
                         count, access_of(worker, step), step->kind == STEP_SCATTER)) {
        raise_fault(worker);
    }
}

static void find_addresses(Worker *worker, const Step *step, int source, const Box *box) {
    box_addresses(box, worker->loops, sizeof(int64_t), worker->addresses, access_of(worker, step));
    add_indices(worker, step, source, box->count);
}

static void run_gather(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    if (worker->values[step->args[0]].step == 0) {
        worker->addresses[0] = 0;
        add_indices(worker, step, step->args[0], 1);
        run_load(worker, index, box, worker->addresses[0]);
        return;
    }
    find_addresses(worker, step, step->args[0], box);
    void *out = worker_claim(worker, index, box);
    worker->loops->gather[step->stored_size](step->loop ? worker->staging : out,
                                             element_at(worker, step, 0), worker->addresses,
                                             box->count);
    if (step->loop) loop_convert(step->loop, out, worker->staging, box->count);
}

static void run_scatter(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    find_addresses(worker, step, step->args[1], box);
    indexed_scatter(element_at(worker, step, 0), worker->addresses,
                    worker_dense_value(worker, step->args[0], box->count), box->count,
                    (ScalarOp)step->op, (plait_dtype)step->dtype);
}

static void run_fold(Worker *worker, int index, const Box *results) {
    const Step *step = step_at(worker, index);
    const void *values = worker_dense_value(worker, step->args[0], worker->box.count);
    void *totals = worker_claim(worker, index, results);
    step->reduction->fold(totals, values, results->count, worker->box.count / results->count);
    if (results->count == 1) set_uniform(worker, index, totals);
}

static void run_spread(Worker *worker, int index, const Box *box) {
    const Step *step = step_at(worker, index);
    const Operand *source = &worker->values[step->args[0]];
    if (source->step == 0) {
        worker->values[index] = *source;
        return;
    }
    int64_t length = box->count / worker->results.count;
    Plane plane = {worker->results.count, length, length, 1, 1, 0};
    worker->loops->copy[step->size](worker_claim(worker, index, box), source->data, &plane);
}

void worker_run(Worker *worker, int first, int end, const Box *box) {
    for (int i = first; i < end; i++) {
        const Step *step = step_at(worker, i);
        const Box *over = step->is_per_result ? &worker->results : box;
        switch ((StepKind)step->kind) {
        case STEP_SCALAR:
            set_uniform_bits(worker, i, worker->launch->geometry->scalars[step->slot]);
            break;
        case STEP_APPLY: run_apply(worker, i, over); break;
        case STEP_POSITION: run_position(worker, i, over); break;
        case STEP_LOAD: run_load(worker, i, over, 0); break;
        case STEP_GATHER: run_gather(worker, i, over); break;
        case STEP_STORE: run_store(worker, i, over); break;
        case STEP_SCATTER: run_scatter(worker, i, over); break;
        case STEP_FOLD: run_fold(worker, i, over); break;
        case STEP_SPREAD: run_spread(worker, i, over); break;
        case STEP_SCAN:
        case STEP_YIELD:
        case STEP_TOTAL: break;
        }
    }
}
