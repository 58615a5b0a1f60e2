/* Random nests of branches, loops, jumps and calls. A seed stands for a statement, which one
 * function prints and another carries out directly. */
#include "core/hash.h"
#include "support.h"

#include <string.h>

enum { PROGRAM_COUNT = 1500, DEPTH = 6, SLOTS = 4, TURNS = 3 };

typedef enum { ASSIGN, STORE, JUMP, IF, IF_ELSE, FOR, UNROLL, CALL, CHOICE, PAIR } Kind;
typedef enum { RETURNS, BREAKS, CONTINUES, GOES_ON } Flow;

typedef struct {
    uint64_t seed;
    int depth;
    bool is_in_loop;
    bool has_braces;
} Statement;

typedef struct {
    uint32_t v[SLOTS];
    uint32_t *memory;
    uint32_t returned;
} State;

static uint32_t pick(Statement statement, uint64_t what, uint32_t count) {
    return (uint32_t)(hash_word(hash_word(statement.seed, what), 0) % count);
}

static Kind kind_of(Statement statement) {
    if (statement.depth == 0) return (Kind)pick(statement, 0, IF);
    return (Kind)min_i64(pick(statement, 0, PAIR + 6), PAIR);
}

static Statement child(Statement parent, uint64_t which) {
    Kind kind = kind_of(parent);
    bool is_in_loop =
        kind == FOR || kind == UNROLL || (parent.is_in_loop && kind != CALL && kind != CHOICE);
    return (Statement){hash_word(parent.seed, 100 + which), parent.depth - 1, is_in_loop,
                       kind != PAIR};
}

static Flow jump_of(Statement statement) {
    return statement.is_in_loop ? (Flow)pick(statement, 3, GOES_ON) : RETURNS;
}

/* 0 and 1 are constants, and the others test a bit of a variable. */
static uint32_t test_of(Statement statement) {
    return pick(statement, 4, 12);
}

static void print_statement(Statement statement, Bytes *code, Bytes *functions);

static void print_function(Statement body, Bytes *functions) {
    Bytes code = {0};
    print_statement(body, &code, functions);
    bytes_print(functions,
                "u32 f%llx(u32x4 given) { u32x4 v = given; %s return v.x ^ v.y ^ v.z ^ v.w; }\n",
                (unsigned long long)body.seed, code.data);
    bytes_free(&code);
}

static void print_test(Statement statement, Bytes *code) {
    uint32_t test = test_of(statement);
    if (test < 2) bytes_print(code, "(%s)", test ? "true" : "false");
    if (test >= 2) bytes_print(code, "((v[%u] >> %u & 1) != 0)", test % SLOTS, test);
}

static void print_statement(Statement statement, Bytes *code, Bytes *functions) {
    static const char *const JUMPS[] = {"return v.x + v.w;", "break;", "continue;"};
    uint32_t a = pick(statement, 1, SLOTS);
    uint32_t b = pick(statement, 2, SLOTS);
    Kind kind = kind_of(statement);
    if (statement.has_braces) bytes_print(code, "{");
    if (kind == ASSIGN) bytes_print(code, "v[%u] = v[%u] * 40503 + m[%u];", a, b, a);
    if (kind == STORE) bytes_print(code, "m[%u] = m[%u] * 31 + v[%u];", a, a, b);
    if (kind == JUMP) bytes_print(code, "%s", JUMPS[jump_of(statement)]);
    if (kind == CALL || kind == CHOICE) {
        print_function(child(statement, 0), functions);
        bytes_print(code, "v[%u] += ", a);
        if (kind == CHOICE) print_test(statement, code);
        bytes_print(code, "%s f%llx(v);", kind == CHOICE ? "? 1 :" : "",
                    (unsigned long long)child(statement, 0).seed);
    } else if (kind >= IF) {
        if (kind <= IF_ELSE) bytes_print(code, "if ");
        if (kind <= IF_ELSE) print_test(statement, code);
        if (kind == UNROLL) bytes_print(code, "unroll ");
        if (kind == FOR || kind == UNROLL) bytes_print(code, "for (u32 i = 0; i < %d; i++)", TURNS);
        print_statement(child(statement, 0), code, functions);
        if (kind == IF_ELSE) bytes_print(code, "else");
        if (kind == IF_ELSE || kind == PAIR) print_statement(child(statement, 1), code, functions);
    }
    if (statement.has_braces) bytes_print(code, "}");
}

static Flow carry_out(Statement statement, State *state);

static uint32_t call(Statement body, State state) {
    if (carry_out(body, &state) == RETURNS) return state.returned;
    return state.v[0] ^ state.v[1] ^ state.v[2] ^ state.v[3];
}

static Flow repeat(Statement body, State *state) {
    for (int i = 0; i < TURNS; i++) {
        Flow flow = carry_out(body, state);
        if (flow == RETURNS) return RETURNS;
        if (flow == BREAKS) break;
    }
    return GOES_ON;
}

static Flow carry_out(Statement statement, State *state) {
    uint32_t a = pick(statement, 1, SLOTS);
    uint32_t b = pick(statement, 2, SLOTS);
    uint32_t test = test_of(statement);
    uint32_t *v = state->v;
    bool holds = test < 2 ? test : v[test % SLOTS] >> test & 1;
    Statement first = child(statement, 0);
    Flow flow = GOES_ON;
    switch (kind_of(statement)) {
    case ASSIGN: v[a] = v[b] * 40503 + state->memory[a]; break;
    case STORE: state->memory[a] = state->memory[a] * 31 + v[b]; break;
    case JUMP: state->returned = v[0] + v[3]; return jump_of(statement);
    case IF: return holds ? carry_out(first, state) : GOES_ON;
    case IF_ELSE: return carry_out(child(statement, !holds), state);
    case FOR:
    case UNROLL: return repeat(first, state);
    case CALL: v[a] += call(first, *state); break;
    case CHOICE: v[a] += holds ? 1 : call(first, *state); break;
    case PAIR:
        flow = carry_out(first, state);
        return flow == GOES_ON ? carry_out(child(statement, 1), state) : flow;
    }
    return flow;
}

static void check_program(Statement body) {
    Bytes source = {0};
    print_function(body, &source);
    bytes_print(&source, "buffer u32 m; kernel(1) void k() { m[4] = f%llx(load(m, 0, 4)); }",
                (unsigned long long)body.seed);
    assert_false(source.failed);
    Ir ir = compile(&MACHINES[FLOOR], source.data);
    for (int trial = 0; trial < 8; trial++) {
        uint32_t found[SLOTS + 1] = {0};
        uint32_t wanted[SLOTS + 1] = {0};
        State state = {.memory = wanted};
        for (int i = 0; i < SLOTS; i++) state.v[i] = found[i] = wanted[i] = (uint32_t)random_bits();
        wanted[SLOTS] = call(body, state);
        interpret(&ir, &MACHINES[FLOOR], &(Launch){.buffers = {MEMORY(found)}});
        if (memcmp(found, wanted, sizeof found) != 0) fail_msg("wrong result of\n%s", source.data);
    }
    ir_free(&ir);
    bytes_free(&source);
}

TEST(random_programs_do_what_they_say) {
    for (int i = 0; i < PROGRAM_COUNT; i++)
        check_program((Statement){random_bits(), DEPTH, false, false});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_do_what_they_say)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
