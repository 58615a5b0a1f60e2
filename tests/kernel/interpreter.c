#include "interpreter.h"

#include "core/arena.h"
#include "core/half.h"
#include "core/hash.h"
#include "kernel/fold.h"
#include "support.h"

#include <math.h>

typedef struct {
    uint32_t id;
    size_t next;
    bool is_waiting; /* At a barrier, a shuffle or a product of matrices. */
    /* Four for each, to hold the words of a load, or up to eight elements of a matrix as floats. */
    uint64_t *values;
    uint64_t *variables;
} Thread;

typedef struct {
    const Ir *ir;
    const Machine *machine;
    const Launch *launch;
    uint32_t group;
    size_t *jumps; /* Where each branch goes. */
    Memory *memories;
    Thread *threads;
} Run;

static void find_jumps(const Ir *ir, size_t *jumps) {
    size_t open[IR_MAX_NESTING] = {0};
    int depth = 0;
    for (size_t i = 0; i < ir->code.count; i++) {
        IrOp op = ir->code.items[i].op;
        if (op == IR_ELSE || op == IR_END) {
            size_t opener = open[--depth];
            jumps[opener] = i + 1;
            jumps[i] = ir->code.items[opener].op == IR_LOOP ? opener : i + 1;
        }
        if (op >= IR_IF && op <= IR_BLOCK) open[depth++] = i;
        if (op != IR_BREAK) continue;
        int level = depth - 1;
        while (ir->code.items[open[level]].op <= IR_ELSE) level--;
        jumps[i] = open[level]; /* Whose own jump is not known yet. */
    }
}

static uint64_t flush(const Machine *machine, IrOp op, IrType type, uint64_t bits) {
    bool moves_bits = op == IR_SELECT || op == IR_BITCAST;
    bool flushes = machine->flushes_subnormals && type == IR_F32 && !moves_bits;
    return flushes && !(bits & 0x7F800000) ? bits & 0x80000000 : bits;
}

/* Powers of two are left alone, as hardware gets them right. */
static uint64_t disturb(uint64_t bits, uint64_t input, unsigned ulps) {
    float value = f32_from_bits((uint32_t)bits);
    if (!isnormal(value) || !(bits & 0x7FFFFF) || fabsf(value) > 0x1.FFFFp127F) return bits;
    return bits + (hash_word(hash_word(1, input), 0) % (2 * ulps + 1)) - ulps;
}

static uint64_t compute(const Machine *machine, IrOp op, IrType type, IrType from,
                        const uint64_t given[3]) {
    uint64_t in[3];
    for (int i = 0; i < 3; i++) in[i] = flush(machine, op, from, given[i]);
    bool is_rough = machine->approximates && type == IR_F32;
    bool divides_roughly = is_rough && !target_has(&machine->target, PLAIT_FEATURE_EXACT_DIVISION);
    if (op == IR_FMA && machine->splits_fma) {
        uint64_t product = compute(machine, IR_MUL, type, type, in);
        return compute(machine, IR_ADD, type, type, (uint64_t[3]){product, in[2]});
    }
    if (op == IR_DIV && divides_roughly) {
        uint64_t inverse = compute(machine, IR_FAST_RECIPROCAL, type, type, (uint64_t[3]){in[1]});
        return compute(machine, IR_MUL, type, type, (uint64_t[3]){in[0], inverse});
    }
    uint64_t result = fold_arithmetic(op, type, from, in);
    if (op == IR_SQRT && divides_roughly) result = disturb(result, in[0], 2);
    if (is_rough && op >= IR_FAST_EXP2 && op <= IR_FAST_RECIPROCAL) {
        result = disturb(result, in[0], 1);
    }
    return flush(machine, op, type, result);
}

static void check_defined(IrOp op, IrType type, IrType from, const uint64_t in[3]) {
    if (!ir_is_integer(type)) return;
    if (op == IR_DIV || op == IR_REM) assert_true(in[1] != 0);
    if (op == IR_SHIFT_LEFT || op == IR_SHIFT_RIGHT) assert_true(in[1] < ir_width(type));
    if (op == IR_CONVERT && ir_is_float(from)) {
        double whole = trunc(fold_to_double(from, in[0]));
        double top = ldexp(1, (int)ir_width(type) - ir_is_signed(type));
        assert_true(whole < top && whole >= (ir_is_signed(type) ? -top : 0));
    }
}

static char *locate(const Run *run, const IrInstruction *access, uint64_t index, size_t unit,
                    size_t size) {
    const Memory *memory = &run->memories[access->memory];
    assert_true(index < memory->bytes && index * unit + size <= memory->bytes);
    assert_true((index * unit & (size - 1)) == 0);
    return (char *)memory->data + index * unit;
}

static uint64_t run_atomic(const Run *run, const IrInstruction *atomic, const uint64_t *in) {
    static const IrOp OPS[] = {IR_ADD, IR_MIN, IR_MAX, IR_AND, IR_OR};
    size_t size = ir_width(atomic->type) / 8;
    char *place = locate(run, atomic, in[0], 4, size);
    uint64_t old = 0;
    memcpy(&old, place, size);
    uint64_t updated = old == in[1] ? in[2] : old;
    if (atomic->op == IR_ATOMIC_EXCHANGE) {
        updated = in[1];
    } else if (atomic->op != IR_ATOMIC_COMPARE_SWAP) {
        updated = fold_arithmetic(OPS[atomic->op - IR_ATOMIC_ADD], atomic->type, atomic->type,
                                  (uint64_t[3]){old, in[1]});
    }
    memcpy(place, &updated, size);
    return old;
}

static void move_words(const Run *run, const IrInstruction *access, uint64_t index,
                       uint64_t *words) {
    char *place = locate(run, access, index, 4, 4 * access->immediate);
    for (size_t i = 0; i < access->immediate; i++) {
        if (access->op == IR_STORE) memcpy(place + 4 * i, &words[i], 4);
        words[i] = 0;
        memcpy(&words[i], place + 4 * i, 4);
    }
}

enum { VALUE_BYTES = 4 * sizeof(uint64_t) };

/* Element `i` of a matrix, in row-major order, is this far into the share of lane i % lanes. */
static char *share_of(const Run *run, const Thread *thread, IrValue matrix, uint32_t i) {
    uint32_t lanes = run->machine->target.subgroup_size;
    const Thread *holder = &run->threads[thread->id - thread->id % lanes + i % lanes];
    return (char *)&holder->values[4 * (size_t)matrix] + i / lanes * sizeof(float);
}

static float element_of(const Run *run, const Thread *thread, IrValue matrix, uint32_t i) {
    float element = 0;
    memcpy(&element, share_of(run, thread, matrix, i), sizeof element);
    return element;
}

static void move_matrix(const Run *run, const Thread *thread, IrValue self, const uint64_t *in) {
    const IrInstruction *access = &run->ir->code.items[self];
    const Target *target = &run->machine->target;
    uint32_t side = target->matrix_side;
    bool is_store = access->op == IR_MATRIX_STORE;
    size_t size = is_store || access->type == IR_MATRIX_C ? sizeof(float) : sizeof(uint16_t);
    assert_true(in[0] % 4 == 0 && in[1] % 4 == 0);
    for (uint32_t i = thread->id % target->subgroup_size; i < side * side;
         i += target->subgroup_size) {
        uint64_t line = access->immediate ? i % side : i / side;
        uint64_t along = access->immediate ? i / side : i % side;
        char *place = locate(run, access, (in[0] + line * in[1]) * 4 / size + along, size, size);
        char *own = share_of(run, thread, is_store ? access->operands[2] : self, i);
        memcpy(is_store ? place : own, is_store ? own : place, size);
        if (size == sizeof(float)) continue;
        uint16_t bits = 0;
        memcpy(&bits, place, size);
        float value = run->ir->matrix_dtype == PLAIT_F16 ? f16_to_f32(bits) : bf16_to_f32(bits);
        memcpy(own, &value, sizeof value);
    }
}

static void multiply_matrices(const Run *run, const Thread *thread, IrValue self) {
    const IrValue *operands = run->ir->code.items[self].operands;
    const Target *target = &run->machine->target;
    uint32_t side = target->matrix_side;
    for (uint32_t i = thread->id % target->subgroup_size; i < side * side;
         i += target->subgroup_size) {
        float sum = element_of(run, thread, operands[2], i);
        for (uint32_t k = 0; k < side; k++) {
            sum += element_of(run, thread, operands[0], i / side * side + k) *
                   element_of(run, thread, operands[1], k * side + i % side);
        }
        memcpy(share_of(run, thread, self, i), &sum, sizeof sum);
    }
}

static void step(const Run *run, Thread *thread) {
    size_t at = thread->next++;
    const IrInstruction *instruction = &run->ir->code.items[at];
    IrOp op = instruction->op;
    uint64_t immediate = instruction->immediate;
    uint64_t *result = &thread->values[4 * at];
    const uint64_t *first = &thread->values[4 * (size_t)instruction->operands[0]];
    uint64_t in[IR_MAX_OPERANDS] = {0};
    for (int i = 0; i < instruction->operand_count; i++) {
        in[i] = thread->values[4 * (size_t)instruction->operands[i]];
    }
    if (ir_is_arithmetic(op)) {
        IrType from = run->ir->code.items[instruction->operands[0]].type;
        check_defined(op, instruction->type, from, in);
        *result = compute(run->machine, op, instruction->type, from, in);
    }
    if (ir_is_atomic(op)) *result = run_atomic(run, instruction, in);
    switch (op) {
    case IR_CONSTANT: memcpy(result, (uint64_t[4]){immediate}, VALUE_BYTES); break;
    case IR_PARAM: *result = run->launch->params[immediate]; break;
    case IR_THREAD_ID: *result = thread->id; break;
    case IR_GROUP_ID: *result = immediate ? 0 : run->group; break;
    case IR_GROUP_COUNT: *result = immediate ? 1 : (uint64_t)max_i64(run->launch->groups, 1); break;
    case IR_GET: memcpy(result, &thread->variables[4 * immediate], VALUE_BYTES); break;
    case IR_SET: memcpy(&thread->variables[4 * immediate], first, VALUE_BYTES); break;
    case IR_LOAD: move_words(run, instruction, in[0], result); break;
    case IR_WORD: *result = first[immediate]; break;
    case IR_STORE: move_words(run, instruction, in[0], in + 1); break;
    case IR_STORE_8: memcpy(locate(run, instruction, in[0], 1, 1), &in[1], 1); break;
    case IR_STORE_16: memcpy(locate(run, instruction, in[0], 2, 2), &in[1], 2); break;
    case IR_MATRIX_LOAD:
    case IR_MATRIX_STORE: move_matrix(run, thread, (IrValue)at, in); break;
    case IR_MATRIX_ELEMENT: *result = (uint32_t)(first[immediate / 2] >> immediate % 2 * 32); break;
    case IR_MATRIX_REPLACE:
        memcpy(result, first, VALUE_BYTES);
        memcpy((char *)result + immediate * sizeof(float), &in[1], sizeof(float));
        break;
    case IR_MATRIX_MULTIPLY_ADD:
    case IR_MATRIX_BARRIER:
    case IR_BARRIER:
    case IR_SHUFFLE_XOR: thread->is_waiting = true; break;
    case IR_IF: thread->next = in[0] ? at + 1 : run->jumps[at]; break;
    case IR_ELSE:
    case IR_END: thread->next = run->jumps[at]; break;
    case IR_BREAK: thread->next = run->jumps[run->jumps[at]]; break;
    default: break;
    }
}

/* For when none of these threads can go on. False if all have finished. */
static bool release_waiting(const Run *run, uint32_t first, uint32_t end) {
    bool any = false;
    for (uint32_t i = first; i < end; i++) {
        Thread *thread = &run->threads[i];
        if (!thread->is_waiting) continue;
        const IrInstruction *meeting = &run->ir->code.items[thread->next - 1];
        const Thread *partner = &run->threads[(i + 1) % run->ir->group_size];
        if (meeting->op == IR_SHUFFLE_XOR) {
            uint64_t mask = thread->values[4 * (size_t)meeting->operands[1]];
            assert_true(mask < run->machine->target.subgroup_size);
            partner = &run->threads[i ^ mask];
            thread->values[4 * (thread->next - 1)] =
                partner->values[4 * (size_t)meeting->operands[0]];
        }
        if (meeting->op == IR_MATRIX_MULTIPLY_ADD)
            multiply_matrices(run, thread, (IrValue)thread->next - 1);
        assert_int_equal(partner->next, thread->next);
        thread->is_waiting = false;
        any = true;
    }
    return any;
}

/* A shuffle does not wait for other subgroups, which may be waiting for this one. */
static void release_shuffles(const Run *run) {
    const uint32_t size = run->machine->target.subgroup_size;
    for (uint32_t first = 0; first + size <= run->ir->group_size; first += size) {
        uint32_t count = 0;
        for (const Thread *thread = run->threads + first; count < size; thread++, count++) {
            if (!thread->is_waiting || run->ir->code.items[thread->next - 1].op != IR_SHUFFLE_XOR)
                break;
        }
        if (count == size) release_waiting(run, first, first + size);
    }
}

static void run_group(const Run *run) {
    for (uint32_t i = 0; i < run->ir->group_size; i++) run->threads[i].next = 0;
    for (bool has_moved = true; has_moved || release_waiting(run, 0, run->ir->group_size);) {
        has_moved = false;
        if (run->machine->target.has_forward_progress) release_shuffles(run);
        for (uint32_t i = 0; i < run->ir->group_size; i++) {
            Thread *thread = &run->threads[i];
            if (thread->is_waiting || thread->next == run->ir->code.count) continue;
            step(run, thread);
            has_moved = true;
        }
    }
}

/* Not zeroed, because a kernel may not rely on that. */
static void *allocate(Arena *arena, size_t size) {
    void *room = arena_allocate(arena, size);
    assert_non_null(room);
    return memset(room, 0xA5, size);
}

void interpret(const Ir *ir, const Machine *machine, const Launch *launch) {
    Arena arena = {0};
    Run run = {ir, machine, .launch = launch};
    run.jumps = allocate(&arena, ir->code.count * sizeof(size_t));
    run.memories = allocate(&arena, ir->memories.count * sizeof(Memory));
    run.threads = allocate(&arena, ir->group_size * sizeof(Thread));
    find_jumps(ir, run.jumps);
    for (size_t i = 0; i < ir->memories.count; i++) {
        size_t bytes = 4 * (size_t)ir->memories.items[i].words;
        run.memories[i] =
            i < ir->buffer_count ? launch->buffers[i] : (Memory){allocate(&arena, bytes), bytes};
    }
    for (uint32_t i = 0; i < ir->group_size; i++) {
        run.threads[i] = (Thread){.id = i,
                                  .values = allocate(&arena, ir->code.count * VALUE_BYTES),
                                  .variables = allocate(&arena, ir->variables.count * VALUE_BYTES)};
    }
    for (; run.group < max_i64(launch->groups, 1); run.group++) run_group(&run);
    arena_free(&arena);
}
