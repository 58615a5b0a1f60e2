/* Random nests of branches, loops and breaks, against running each thread by itself. */
#include "core/error.h"
#include "kernels.h"

enum {
    PROGRAMS = 1500,
    VARIABLES = 10,
    MAX_DEPTH = 5,
    MAX_CODE = 4096,
    MAX_GROUP = 100,
    GROUPS = 2,
    THREADS = GROUPS * MAX_GROUP,
};

/* What a statement may use. It is passed by value, so that a construct's additions end with it. */
typedef struct {
    IrValue values[16];
    int value_count;
    uint32_t set_variables; /* A bit for each that is sure to have been set. */
    int depth;
    bool can_break;
} Scope;

static struct {
    IrInstruction code[MAX_CODE];
    uint32_t count;
    uint32_t variable_count;
    IrValue place; /* The thread's element of the buffer. */
} draft;

static IrValue emit(IrInstruction instruction) {
    assert_true(draft.count < MAX_CODE);
    draft.code[draft.count] = instruction;
    return draft.count++;
}

static IrValue constant(int64_t value) {
    return emit((IrInstruction){IR_CONSTANT, IR_U32, .immediate = (uint64_t)value});
}

static IrValue binary(IrOp op, IrValue a, IrValue b) {
    return emit((IrInstruction){op, op == IR_LESS ? IR_BOOL : IR_U32, 2, .operands = {a, b}});
}

static IrValue get(uint64_t variable) {
    return emit((IrInstruction){IR_GET, IR_U32, .immediate = variable});
}

static void set(uint64_t variable, IrValue value) {
    emit((IrInstruction){IR_SET, IR_VOID, 1, .operands = {value}, .immediate = variable});
}

static void mark(IrOp op, IrValue condition) {
    emit((IrInstruction){op, IR_VOID, op == IR_IF, .operands = {condition}});
}

static IrValue offer(Scope *scope, IrValue value) {
    bool has_room = scope->value_count < (int)COUNT_OF(scope->values);
    scope->values[has_room ? scope->value_count++ : 1 + random_below(scope->value_count - 1)] =
        value;
    return value;
}

static IrValue any_value(Scope *scope) {
    uint64_t variable = (uint64_t)random_below(VARIABLES);
    if (scope->set_variables >> variable & 1) return offer(scope, get(variable));
    return random_below(4) ? scope->values[random_below(scope->value_count)]
                           : constant(random_below(100));
}

static IrValue new_value(Scope *scope) {
    static const IrOp OPS[] = {IR_ADD, IR_SUB, IR_MUL, IR_XOR};
    IrValue a = any_value(scope);
    return offer(scope, binary(OPS[random_below(COUNT_OF(OPS))], a, any_value(scope)));
}

/* Thresholds give long runs of idle lanes, and low bits give scattered ones. */
static IrValue new_condition(Scope *scope) {
    IrValue value = any_value(scope);
    if (random_below(3) == 0) return binary(IR_LESS, value, constant(random_below(MAX_GROUP)));
    return binary(IR_LESS, binary(IR_AND, value, constant(3)), constant(1 + random_below(3)));
}

/* Mixes a value into the thread's element, so that order and repetition show. */
static void observe(IrValue value) {
    IrValue load = emit((IrInstruction){IR_LOAD, IR_VOID, 1, 0, {draft.place}, 1});
    IrValue old = emit((IrInstruction){IR_WORD, IR_U32, 1, .operands = {load}});
    IrValue mixed = binary(IR_ADD, binary(IR_MUL, old, constant(31)), value);
    emit((IrInstruction){IR_STORE, IR_VOID, 2, 0, {draft.place, mixed}, 1});
}

static uint32_t write_body(Scope scope, bool may_end_in_break);

static void write_loop(Scope *scope, Scope inner) {
    uint32_t counter = draft.variable_count++;
    IrValue turns = binary(IR_AND, any_value(scope), constant(3));
    set(counter, constant(0));
    mark(IR_LOOP, 0);
    IrValue turn = offer(&inner, get(counter));
    mark(IR_IF, binary(IR_LESS, turns, turn));
    mark(IR_BREAK, 0);
    mark(IR_END, 0);
    set(counter, binary(IR_ADD, turn, constant(1)));
    write_body(inner, random_below(4) == 0);
    mark(IR_END, 0);
    if (random_below(2)) offer(scope, get(counter));
}

static void write_construct(Scope *scope) {
    Scope inner = *scope;
    inner.depth++;
    int64_t choice = random_below(5);
    inner.can_break |= choice < 2;
    if (choice == 0) {
        write_loop(scope, inner);
        return;
    }
    mark(choice == 1 ? IR_BLOCK : IR_IF, choice == 1 ? 0 : new_condition(scope));
    uint32_t set_variables = write_body(inner, inner.can_break);
    if (choice == 2) {
        mark(IR_ELSE, 0);
        scope->set_variables |= set_variables & write_body(inner, inner.can_break);
    }
    mark(IR_END, 0);
}

static uint32_t write_body(Scope scope, bool may_end_in_break) {
    for (int64_t left = scope.depth ? random_below(6) : 12; left > 0; left--) {
        int64_t choice = random_below(8);
        if (choice < 3 && scope.depth < MAX_DEPTH && draft.count < MAX_CODE / 4) {
            write_construct(&scope);
        } else if (choice < 6) {
            uint64_t variable = (uint64_t)random_below(VARIABLES);
            set(variable, random_below(2) ? new_value(&scope) : any_value(&scope));
            scope.set_variables |= 1U << variable;
        } else if (choice == 6) {
            observe(any_value(&scope));
        } else {
            new_value(&scope);
        }
    }
    if (random_below(2)) observe(any_value(&scope));
    if (may_end_in_break && random_below(3) == 0) mark(IR_BREAK, 0);
    return scope.set_variables;
}

static void write_program(void) {
    draft.count = 0;
    draft.variable_count = VARIABLES;
    Scope scope = {0};
    IrValue thread = offer(&scope, emit((IrInstruction){.op = IR_THREAD_ID, IR_U32}));
    IrValue group = offer(&scope, emit((IrInstruction){.op = IR_GROUP_ID, IR_U32}));
    offer(&scope, emit((IrInstruction){.op = IR_PARAM, IR_U32}));
    draft.place = binary(IR_ADD, binary(IR_MUL, group, constant(MAX_GROUP)), thread);
    write_body(scope, false);
}

typedef struct {
    uint32_t inputs[IR_GROUP_ID + 1];
    uint32_t memory[THREADS];
    uint32_t values[MAX_CODE];
    uint32_t variables[MAX_CODE];
} Thread;

static uint32_t evaluate(Thread *thread, const IrInstruction *instruction) {
    uint32_t a = thread->values[instruction->operands[0]];
    uint32_t b = thread->values[instruction->operands[1]];
    switch (instruction->op) {
    case IR_CONSTANT: return (uint32_t)instruction->immediate;
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_XOR: return a ^ b;
    case IR_AND: return a & b;
    case IR_LESS: return a < b;
    case IR_GET: return thread->variables[instruction->immediate];
    case IR_SET: return thread->variables[instruction->immediate] = a;
    case IR_LOAD: return thread->memory[a];
    case IR_WORD: return a;
    case IR_STORE: return thread->memory[a] = b;
    default: return thread->inputs[instruction->op];
    }
}

/* Goes through the code from `*at` to its closer, with effect if `is_live`. True if it breaks. */
static bool walk(Thread *thread, uint32_t *at, bool is_live) {
    bool has_broken = false;
    for (; *at < draft.count; ++*at) {
        const IrInstruction *instruction = &draft.code[*at];
        IrOp op = instruction->op;
        bool acts = is_live && !has_broken;
        uint32_t body = *at + 1;
        if (op == IR_ELSE || op == IR_END) break;
        if (op == IR_IF) {
            bool holds = thread->values[instruction->operands[0]];
            *at = body;
            has_broken |= walk(thread, at, acts && holds);
            if (draft.code[*at].op == IR_END) continue;
            ++*at;
            has_broken |= walk(thread, at, acts && !holds);
        } else if (op == IR_LOOP || op == IR_BLOCK) {
            *at = body;
            while (!walk(thread, at, acts) && acts && op == IR_LOOP) *at = body;
        } else if (op == IR_BREAK) {
            has_broken |= acts;
        } else if (acts) {
            thread->values[*at] = evaluate(thread, instruction);
        }
    }
    return has_broken;
}

static void check_program(const Bench *bench, uint32_t group_size) {
    static IrType types[MAX_CODE];
    for (uint32_t i = 0; i < draft.variable_count; i++) types[i] = IR_U32;
    IrMemory buffer = {.is_read = true, .is_written = true, .widest_access = 1};
    Ir ir = {"random",
             group_size,
             .param_words = 1,
             .buffer_count = 1,
             .memories = {&buffer, 1, 1},
             .variables = {types, draft.variable_count, MAX_CODE},
             .code = {draft.code, draft.count, MAX_CODE}};
    if (ir_validate(&ir, &bench->target) != PLAIT_OK) fail_msg("%s", error_detail());

    Thread thread = {0};
    uint32_t actual[THREADS] = {0};
    thread.inputs[IR_PARAM] = (uint32_t)random_bits();
    for (uint32_t i = 0; i < GROUPS * group_size; i++) {
        thread.inputs[IR_THREAD_ID] = i % group_size;
        thread.inputs[IR_GROUP_ID] = i / group_size;
        walk(&thread, &(uint32_t){0}, true);
    }
    run_ir(bench, &ir, (Arguments){{actual}, {thread.inputs[IR_PARAM]}, {GROUPS}});
    assert_memory_equal(actual, thread.memory, sizeof actual);
}

static void random_programs_match_single_threads(Cpu *cpu) {
    for (int i = 0; i < PROGRAMS; i++) {
        write_program();
        check_program(&(Bench){cpu, PORTABLE_FLOOR}, 1 + (uint32_t)random_below(MAX_GROUP));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {BUILD_TEST(random_programs_match_single_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
