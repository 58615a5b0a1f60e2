#include "backend/cpu/lanes/executor.h"

#include "backend/cpu/lanes/atomics.h"

#include <string.h>

typedef struct {
    const Cpu *cpu;
    const Script *script;
    const Command *command;
    int64_t thread_bytes; /* The script's, and then a Call for each action. */
    bool is_contended;
} Grid;

/* The arguments of a Loop. */
typedef struct {
    void *out;
    const Operand *args[3];
    Operand operands[3];
} Call;

typedef struct {
    const Grid *grid;
    char *memory;
    Call *calls; /* For each action, prepared for when the first chunk has a running lane. */
    uint32_t id[3];
    int64_t lanes; /* The group's size, in whole chunks. */
    /* The chunks from the first to the last that has a running lane. Actions skip the others. */
    int64_t first, count;
} Group;

static void *lanes_of(const Group *group, Register place) {
    return group->memory + place.offset + group->first * place.lane_bytes;
}

static Operand operand_of(const Group *group, Register place) {
    return (Operand){lanes_of(group, place), place.step};
}

static void prepare_call(const Group *group, const Action *action, Call *call) {
    call->out = lanes_of(group, action->out);
    for (size_t i = 0; i < COUNT_OF(call->args); i++) {
        call->operands[i] = operand_of(group, action->args[i]);
        call->args[i] = &call->operands[i];
    }
}

static void apply(const Group *group, const Action *action, const Call *call) {
    Call shifted;
    if (group->first) {
        prepare_call(group, action, &shifted);
        call = &shifted;
    }
    action->loop(call->out, call->args, action->out.step ? group->count : CHUNK);
}

static void set_input(const Group *group, const Action *action) {
    const Command *command = group->grid->command;
    const Loops *loops = group->grid->cpu->loops;
    void *out = group->memory + action->out.offset;
    uint32_t word = (uint32_t)action->immediate;
    switch ((IrOp)action->op) {
    case IR_THREAD_ID:
        for (uint32_t lane = 0; lane < group->lanes; lane++) ((uint32_t *)out)[lane] = lane;
        return;
    case IR_PARAM: memcpy(&word, (const uint32_t *)command->arguments + word, sizeof word); break;
    case IR_GROUP_ID: word = group->id[word]; break;
    case IR_GROUP_COUNT: word = command->groups[word]; break;
    default: break;
    }
    if (action->type == IR_BOOL) {
        memset(out, (int)word, CHUNK);
    } else if (ir_is_wide(action->type)) {
        loops->repeat[sizeof action->immediate](out, &action->immediate);
    } else {
        loops->repeat[sizeof word](out, &word);
    }
}

static void *memory_of(const Group *group, const Action *action) {
    if (action->is_shared) return group->memory + action->memory;
    return span_data(group->grid->command->bindings[action->memory]);
}

static void broadcast(const Group *group, const Action *action) {
    const uint32_t *words = memory_of(group, action);
    words += operand_word(operand_of(group, action->args[0]), action->has_wide_index, 0);
    for (int i = 0; i < action->words; i++) {
        void *out = group->memory + action->args[1 + i].offset;
        group->grid->cpu->loops->repeat[sizeof *words](out, &words[i]);
    }
}

static void access_memory(const Group *group, const Action *action) {
    Lanes lanes;
    lanes.memory = memory_of(group, action);
    lanes.running = lanes_of(group, RUNNING_LANES);
    lanes.count = group->count;
    lanes.index = operand_of(group, action->args[0]);
    for (int i = 0; i < action->words; i++) lanes.words[i] = operand_of(group, action->args[1 + i]);
    if (action->kind == ACTION_ACCESS) {
        action->access(&lanes);
    } else {
        atomics_run(action, &lanes, lanes_of(group, action->out),
                    group->grid->is_contended && !action->is_shared);
    }
}

static bool is_idle(const uint8_t *chunk) {
    uint64_t words[CHUNK / sizeof(uint64_t)];
    memcpy(words, chunk, sizeof words);
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) any |= words[i];
    return !any;
}

/* False if no lane is running. */
static bool find_running(Group *group) {
    const uint8_t *running = (const uint8_t *)group->memory;
    int64_t first = 0;
    int64_t end = group->lanes;
    while (first < end && is_idle(running + first)) first += CHUNK;
    while (first < end && is_idle(running + end - CHUNK)) end -= CHUNK;
    group->first = first;
    group->count = end - first;
    return first < end;
}

static bool regroup(Group *group, const Action *action) {
    uint8_t *running = (uint8_t *)group->memory;
    group->grid->cpu->loops->regroup[action->op](running, running + action->out.offset,
                                                 running + action->args[0].offset, group->lanes);
    return find_running(group);
}

static void run_actions(Group *group, uint32_t first, uint32_t end) {
    const Action *actions = group->grid->script->actions;
    for (uint32_t at = first; at < end; at++) {
        const Action *action = &actions[at];
        /* By far the commonest, and cheaper to test for than to find in a table. */
        if (action->kind == ACTION_APPLY) {
            apply(group, action, &group->calls[at]);
            continue;
        }
        bool jumps = false;
        switch ((ActionKind)action->kind) {
        case ACTION_INPUT: set_input(group, action); break;
        case ACTION_BROADCAST: broadcast(group, action); break;
        case ACTION_ACCESS:
        case ACTION_ATOMIC: access_memory(group, action); break;
        case ACTION_JUMP: jumps = true; break;
        case ACTION_JUMP_UNLESS: jumps = !group->memory[action->args[0].offset]; break;
        case ACTION_OPEN:
            memset(group->memory + action->out.offset, 0, (size_t)group->lanes);
            break;
        default: jumps = !regroup(group, action); break;
        }
        if (jumps) at = action->target - 1;
    }
}

static void run_groups(void *context, int thread, int64_t first, int64_t end) {
    const Grid *grid = context;
    const Script *script = grid->script;
    const uint32_t *counts = grid->command->groups;
    const int64_t lanes = whole_chunks(script->group_size);
    const int64_t row = first / counts[0];
    Group group = {
        .grid = grid,
        .memory = grid->cpu->scratch + thread * grid->thread_bytes,
        .id = {(uint32_t)(first % counts[0]), (uint32_t)(row % counts[1]),
               (uint32_t)(row / counts[1])},
        .lanes = lanes,
        .count = lanes,
    };
    group.calls = (Call *)(group.memory + script->thread_bytes);
    for (uint32_t i = 0; i < script->count; i++)
        prepare_call(&group, &script->actions[i], &group.calls[i]);
    /* Each group ends as it began, with all its lanes running. */
    memset(group.memory, 0, (size_t)lanes);
    memset(group.memory, 1, script->group_size);
    run_actions(&group, 0, script->group_start);
    for (int64_t i = first; i < end; i++) {
        run_actions(&group, script->group_start, script->count);
        for (int axis = 0; axis < 3 && ++group.id[axis] == counts[axis]; axis++) group.id[axis] = 0;
    }
}

plait_status executor_run(Cpu *cpu, const Script *script, const Command *command) {
    int64_t groups = (int64_t)command->groups[0] * command->groups[1] * command->groups[2];
    Team team = cpu_team(cpu, (double)groups * script->group_work);
    team.threads = (int)min_i64(team.threads, groups);
    int64_t bytes =
        script->thread_bytes + round_up(script->count * (int64_t)sizeof(Call), CACHE_LINE);
    TRY(cpu_reserve(cpu, team.threads * bytes));
    Grid grid = {cpu, script, command, bytes, team.threads > 1};
    cpu_share(team, groups, run_groups, &grid);
    return PLAIT_OK;
}
