/* Turns a draft into IR by keeping only what writes to memory and barriers depend on. */
#include "kernel/builder.h"

typedef struct {
    bool is_live;
    IrValue parent;    /* The opener of the construct around it, or that it divides or closes. */
    IrValue breaks;    /* Of a loop or block: the first of the list of those that leave it. */
    IrValue next;      /* In such a list, or in a variable's list of IR_SET. */
    IrValue next_todo; /* In the list of live instructions whose needs are yet to be marked. */
    IrValue renamed;
} Mark;

typedef struct {
    Builder *builder;
    Ir *ir;
    Mark *marks;
    IrValue todo;
    IrValue *sets;             /* For each variable. */
    uint32_t *variable_places; /* One more than the new number, or 0. */
    uint32_t *memory_places;
} Pruner;

static void keep(Pruner *pruner, IrValue value) {
    Mark *mark = &pruner->marks[value];
    if (value == NO_VALUE || mark->is_live) return;
    mark->is_live = true;
    mark->next_todo = pruner->todo;
    pruner->todo = value;
}

static void keep_list(Pruner *pruner, IrValue *list) {
    for (; *list; *list = pruner->marks[*list].next) keep(pruner, *list);
}

static void add_to_list(Pruner *pruner, IrValue *list, IrValue value) {
    pruner->marks[value].next = *list;
    *list = value;
}

static void find_structure(Pruner *pruner) {
    const Builder *builder = pruner->builder;
    Mark *marks = pruner->marks;
    IrValue open = NO_VALUE;
    for (IrValue value = 1; value < builder->code.count; value++) {
        const IrInstruction *instruction = builder_at(builder, value);
        IrOp op = instruction->op;
        if (op != IR_CONSTANT) marks[value].parent = open;
        if (op == IR_IF || op == IR_LOOP || op == IR_BLOCK) open = value;
        if (op == IR_END) open = marks[open].parent;
        if (op == IR_SET) add_to_list(pruner, &pruner->sets[instruction->immediate], value);
        if (ir_has_effect(op)) keep(pruner, value);
        if (op != IR_BREAK) continue;
        IrValue left = open;
        while (builder_at(builder, left)->op == IR_IF) left = marks[left].parent;
        add_to_list(pruner, &marks[left].breaks, value);
    }
}

static void mark_needs(Pruner *pruner) {
    while (pruner->todo) {
        const IrInstruction *instruction = builder_at(pruner->builder, pruner->todo);
        Mark *mark = &pruner->marks[pruner->todo];
        pruner->todo = mark->next_todo;
        for (int i = 0; i < instruction->operand_count; i++) keep(pruner, instruction->operands[i]);
        keep(pruner, mark->parent);
        keep_list(pruner, &mark->breaks);
        if (instruction->op == IR_GET) keep_list(pruner, &pruner->sets[instruction->immediate]);
    }
}

static uint32_t place_variable(Pruner *pruner, uint64_t number) {
    const Builder *builder = pruner->builder;
    if (!pruner->variable_places[number]) {
        IrType type = builder->variables.items[number].type;
        if (builder_emulates(builder, type)) type = IR_U32;
        PUSH_OR_FAIL(builder->failure, pruner->ir->variables, type);
        pruner->variable_places[number] = (uint32_t)pruner->ir->variables.count;
    }
    return pruner->variable_places[number] - 1;
}

static uint16_t place_memory(Pruner *pruner, uint32_t number) {
    const Builder *builder = pruner->builder;
    if (!pruner->memory_places[number]) {
        PUSH_OR_FAIL(builder->failure, pruner->ir->memories, builder->memories.items[number].facts);
        pruner->memory_places[number] = (uint32_t)pruner->ir->memories.count;
    }
    return (uint16_t)(pruner->memory_places[number] - 1);
}

static void note_access(IrMemory *memory, const IrInstruction *instruction) {
    IrOp op = instruction->op;
    memory->is_read |= ir_loads(op) || ir_is_atomic(op);
    memory->is_written |= !ir_loads(op);
    memory->has_atomics |= ir_is_atomic(op);
    uint32_t words = (uint32_t)ir_access_width(instruction);
    if (words > memory->widest_access) memory->widest_access = words;
    memory->words = (uint32_t)round_up(memory->words, words);
}

static void copy_instruction(Pruner *pruner, IrValue value) {
    Ir *ir = pruner->ir;
    IrInstruction copy = *builder_at(pruner->builder, value);
    for (int i = 0; i < copy.operand_count; i++) {
        copy.operands[i] = pruner->marks[copy.operands[i]].renamed;
    }
    if (copy.op == IR_GET || copy.op == IR_SET) {
        copy.immediate = place_variable(pruner, copy.immediate);
    }
    if (ir_loads(copy.op) || ir_writes_memory(copy.op)) {
        copy.memory = place_memory(pruner, copy.memory);
        note_access(&ir->memories.items[copy.memory], &copy);
    }
    if (ir_is_matrix(copy.type) || copy.op == IR_MATRIX_BARRIER) {
        plait_dtype loaded = pruner->builder->matrix_dtype;
        ir->matrix_dtype = loaded ? loaded : PLAIT_F16;
    }
    if (copy.op == IR_END && ir->code.items[ir->code.count - 1].op == IR_ELSE) ir->code.count--;
    pruner->marks[value].renamed = (IrValue)ir->code.count;
    PUSH_OR_FAIL(pruner->builder->failure, ir->code, copy);
}

static void copy_live(Pruner *pruner, bool constants) {
    for (IrValue value = 1; value < pruner->builder->code.count; value++) {
        IrOp op = builder_at(pruner->builder, value)->op;
        IrValue decider = op == IR_ELSE || op == IR_END ? pruner->marks[value].parent : value;
        if ((op == IR_CONSTANT) == constants && pruner->marks[decider].is_live) {
            copy_instruction(pruner, value);
        }
    }
}

void builder_finish(Builder *builder, Arena *scratch, Ir *ir) {
    Failure *failure = builder->failure;
    size_t variable_bytes = builder->variables.count * sizeof(uint32_t);
    size_t memory_bytes = builder->memories.count * sizeof(uint32_t);
    Pruner pruner = {.builder = builder, .ir = ir};
    pruner.marks = failure_allocate(failure, scratch, builder->code.count * sizeof(Mark));
    pruner.sets = failure_allocate(failure, scratch, variable_bytes);
    pruner.variable_places = failure_allocate(failure, scratch, variable_bytes);
    pruner.memory_places = failure_allocate(failure, scratch, memory_bytes);
    find_structure(&pruner);
    mark_needs(&pruner);
    for (uint32_t i = 0; i < ir->buffer_count; i++) place_memory(&pruner, i);
    copy_live(&pruner, true);
    copy_live(&pruner, false);
}
