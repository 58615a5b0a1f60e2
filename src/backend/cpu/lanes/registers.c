#include "backend/cpu/lanes/registers.h"

#include "backend/cpu/cpu.h"

enum { SIZE_CLASSES = 2 * (sizeof(uint64_t) + 1) };

/* Something that needs a register from position `first` to position `last`. */
typedef struct Tenant {
    int32_t first, last;
    uint8_t size; /* Of an element, or 0 if it is never used. */
    bool varies;
    bool may_overwrite;  /* It may take the register of an operand whose life ends as it starts. */
    struct Tenant *host; /* A variable whose register it uses, or NULL. */
    int32_t busy_until;  /* Of a variable: the last need so far for its present contents. */
    int32_t next_set;    /* Of a variable, while the code is read backwards. */
    int64_t offset;
    struct Tenant *next_arrival, *next_departure, *next_vacancy;
} Tenant;

typedef struct {
    Tenant *arrivals, *departures;
} Moment;

typedef struct {
    const Analysis *analysis;
    int32_t *index;
    Tenant *tenants;
    int32_t count;
} Tenancy;

static uint8_t element_size(IrType type) {
    return type == IR_BOOL ? 1 : (uint8_t)(ir_width(type) / 8);
}

bool registers_is_alias(const Analysis *analysis, int32_t position) {
    const IrInstruction *instruction = &analysis->code[position];
    if (instruction->op != IR_CONVERT) {
        return instruction->op == IR_BITCAST || instruction->op == IR_WORD;
    }
    IrType from = analysis->code[instruction->operands[0]].type;
    return ir_is_integer(from) && ir_is_integer(instruction->type) &&
           ir_width(from) == ir_width(instruction->type);
}

static void add_tenant(Tenancy *tenancy, int32_t position, IrType type) {
    const Analysis *analysis = tenancy->analysis;
    const Fact *fact = &analysis->facts[position];
    tenancy->tenants[tenancy->count++] =
        (Tenant){.first = fact->is_fixed ? 0 : position,
                 .last = fact->is_fixed ? analysis->count : position,
                 .size = element_size(type),
                 .varies = fact->varies,
                 .may_overwrite = !fact->is_fixed && ir_is_arithmetic(analysis->code[position].op)};
}

static void prolong(Tenant *tenant, int32_t position) {
    if (position > tenant->last) tenant->last = position;
}

static void add_instruction(Tenancy *tenancy, int32_t position) {
    const Analysis *analysis = tenancy->analysis;
    const IrInstruction *instruction = &analysis->code[position];
    const Fact *fact = &analysis->facts[position];
    IrOp op = instruction->op;
    int32_t *index = tenancy->index;
    if (registers_is_alias(analysis, position)) {
        int32_t word = op == IR_WORD ? (int32_t)instruction->immediate : 0;
        index[position] = index[instruction->operands[0]] + word;
        return;
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        Tenant *operand = &tenancy->tenants[index[instruction->operands[i]]];
        prolong(operand, analysis_reach(analysis, operand->first, position));
    }
    index[position] = tenancy->count;
    if (op == IR_LOAD) {
        for (uint64_t i = 0; i < instruction->immediate; i++) add_tenant(tenancy, position, IR_U32);
    } else if (instruction->type != IR_VOID) {
        add_tenant(tenancy, position, instruction->type);
    } else if (fact->varies && (op == IR_ELSE || op == IR_END)) {
        index[position] = index[fact->opener];
        prolong(&tenancy->tenants[index[position]], position);
    } else if (fact->varies && op >= IR_IF) {
        add_tenant(tenancy, position, IR_BOOL);
    }
}

static void add_variables(Tenancy *tenancy) {
    const Analysis *analysis = tenancy->analysis;
    for (size_t i = 0; i < analysis->ir->variables.count; i++) {
        const VariableFact *variable = &analysis->variables[i];
        tenancy->tenants[tenancy->count++] =
            (Tenant){.first = variable->first,
                     .last = variable->last,
                     .size = variable->is_used ? element_size(analysis->ir->variables.items[i]) : 0,
                     .varies = variable->varies,
                     .next_set = analysis->count};
    }
}

static void lodge(Tenant *value, Tenant *variable) {
    value->host = variable;
    if (value->first < variable->first) variable->first = value->first;
    if (value->last > variable->busy_until) variable->busy_until = value->last;
    prolong(variable, value->last);
}

/* Whether the value that a variable is set to can be computed straight into it. */
static bool can_lodge_early(const Tenant *value, const Tenant *variable, int32_t last_branch) {
    return value->may_overwrite && !value->host && value->varies == variable->varies &&
           value->first > last_branch && value->first >= variable->busy_until;
}

/* Saves the copy in IR_GET and IR_SET, where the value is dead before the variable next changes. */
static void lodge_in_variables(Tenancy *tenancy, int32_t *next_set) {
    const Analysis *analysis = tenancy->analysis;
    for (int32_t i = analysis->count - 1; i >= 0; i--) {
        const IrInstruction *access = &analysis->code[i];
        if (access->op != IR_GET && access->op != IR_SET) continue;
        next_set[i] = tenancy->tenants[access->immediate].next_set;
        if (access->op == IR_SET) tenancy->tenants[access->immediate].next_set = i;
    }
    int32_t last_branch = NOWHERE;
    for (int32_t i = 0; i < analysis->count; i++) {
        const IrInstruction *access = &analysis->code[i];
        if (access->op >= IR_IF) last_branch = i;
        if (access->op != IR_GET && access->op != IR_SET) continue;
        bool gets = access->op == IR_GET;
        Tenant *variable = &tenancy->tenants[access->immediate];
        Tenant *value = &tenancy->tenants[tenancy->index[gets ? (IrValue)i : access->operands[0]]];
        bool fits =
            gets || (!analysis->facts[i].varies && can_lodge_early(value, variable, last_branch));
        if (fits && value->last <= next_set[i]) lodge(value, variable);
        if (i > variable->busy_until) variable->busy_until = i;
    }
}

/* An instruction reads at one moment and writes at the next. */
static void list_moves(const Tenancy *tenancy, Moment *moments) {
    for (int32_t i = 0; i < tenancy->count; i++) {
        Tenant *tenant = &tenancy->tenants[i];
        if (tenant->host || !tenant->size) continue;
        int64_t arrival = 2 * (int64_t)tenant->first + tenant->may_overwrite;
        int64_t departure = max_i64(arrival, 2 * (int64_t)tenant->last);
        tenant->next_arrival = moments[arrival].arrivals;
        moments[arrival].arrivals = tenant;
        tenant->next_departure = moments[departure].departures;
        moments[departure].departures = tenant;
    }
}

static int size_class(const Tenant *tenant) {
    return 2 * tenant->size + tenant->varies;
}

/* The register that was vacated last is taken first, as it is the likeliest to be in cache. */
static int64_t place_tenants(const Moment *moments, int64_t moment_count, int64_t lanes) {
    Tenant *vacancies[SIZE_CLASSES] = {0};
    int64_t bytes = round_up(lanes, CACHE_LINE);
    for (const Moment *moment = moments; moment < moments + moment_count; moment++) {
        for (Tenant *tenant = moment->arrivals; tenant; tenant = tenant->next_arrival) {
            Tenant **vacancy = &vacancies[size_class(tenant)];
            tenant->offset = *vacancy ? (*vacancy)->offset : bytes;
            if (*vacancy) {
                *vacancy = (*vacancy)->next_vacancy;
            } else {
                bytes += round_up((tenant->varies ? lanes : CHUNK) * tenant->size, CACHE_LINE);
            }
        }
        for (Tenant *tenant = moment->departures; tenant; tenant = tenant->next_departure) {
            tenant->next_vacancy = vacancies[size_class(tenant)];
            vacancies[size_class(tenant)] = tenant;
        }
    }
    return bytes;
}

plait_status registers_assign(const Analysis *analysis, Arena *arena, Registers *registers) {
    size_t positions = (size_t)analysis->count + 1;
    size_t most = analysis->ir->variables.count + positions;
    for (int32_t i = 0; i < analysis->count; i++) {
        if (analysis->code[i].op == IR_LOAD) most += analysis->code[i].immediate;
    }
    Tenancy tenancy = {analysis, ARENA_ARRAY(arena, int32_t, positions),
                       ARENA_ARRAY(arena, Tenant, most), 0};
    int32_t *next_set = ARENA_ARRAY(arena, int32_t, positions);
    Moment *moments = ARENA_ARRAY(arena, Moment, 2 * positions);
    Register *all = ARENA_ARRAY(arena, Register, most);
    if (!tenancy.index || !tenancy.tenants || !next_set || !moments || !all) {
        return PLAIT_ERROR_MEMORY;
    }
    add_variables(&tenancy);
    for (int32_t i = 0; i < analysis->count; i++) add_instruction(&tenancy, i);
    lodge_in_variables(&tenancy, next_set);
    list_moves(&tenancy, moments);
    int64_t lanes = whole_chunks(analysis->ir->group_size);
    *registers =
        (Registers){tenancy.index, all, place_tenants(moments, 2 * (int64_t)positions, lanes)};
    for (int32_t i = 0; i < tenancy.count; i++) {
        const Tenant *tenant = &tenancy.tenants[i];
        uint32_t offset = (uint32_t)(tenant->host ? tenant->host : tenant)->offset;
        all[i] =
            tenant->varies ? (Register){offset, tenant->size, CHUNK} : (Register){offset, 0, 0};
    }
    return PLAIT_OK;
}
