/* What a user's kernel has beyond a template: an interface, overrides, counts and index checks. */
#include "kernel/user.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { FAULT_SLOT = 2, GUARD = 77 };

static Ir compile_user(const Target *target, UserSource source) {
    Ir ir;
    if (user_compile(&source, target, &ir) != PLAIT_OK) {
        fail_msg("%s in\n%s", plait_last_error(), source.text);
    }
    return ir;
}

TEST(the_interface_lists_arguments_in_order) {
    UserSource source = {"typedef f32 T; param u64 n; const buffer T a, b; param i8 k; buffer u8 c;"
                         "kernel(1) void name() { c[0] = count(b); }",
                         &(plait_constant){"T", "bf16"}, 1, .is_checked = true};
    static const Declared EXPECTED[] = {{"n", ROLE_PARAM, PLAIT_U64, .place = 0},
                                        {"a", ROLE_INPUT, PLAIT_BF16, .place = 0},
                                        {"b", ROLE_INPUT, PLAIT_BF16, .place = 1},
                                        {"k", ROLE_PARAM, PLAIT_I8, .place = 2},
                                        {"c", ROLE_OUTPUT, PLAIT_U8, .place = 2}};
    Interface interface;
    assert_int_equal(user_inspect(&source, &interface), PLAIT_OK);
    assert_string_equal(interface.name, "name");
    assert_int_equal(interface.declared.count, COUNT_OF(EXPECTED));
    assert_memory_equal(interface.declared.items, EXPECTED, sizeof EXPECTED);
    assert_int_equal(interface.buffer_count, 3);
    assert_int_equal(interface.lengths_word, 3);
    free(interface.declared.items);
    for (uint32_t checks = 0; checks < 2; checks++) {
        source.is_checked = checks;
        Ir ir = compile_user(&PORTABLE_FLOOR, source);
        assert_int_equal(ir.buffer_count, 3 + checks);
        assert_int_equal(ir.param_words, 9 + checks);
        ir_free(&ir);
    }
}

static void expect_refusal(UserSource source, plait_status status, const char *part) {
    Interface interface;
    plait_status found = user_inspect(&source, &interface);
    if (found != status || !strstr(plait_last_error(), part)) {
        fail_msg("status %d and \"%s\", not \"%s\"", found, plait_last_error(), part);
    }
    assert_null(interface.declared.items);
}

TEST(mistakes_are_found_without_a_device) {
    static const char *const CASES[][2] = {
        {"a[0] = 1;", "2:6: in store: 'a' is a const buffer"},
        {"a[0]++;", "'a' is a const buffer"},
        {"atomic_add(a, 0, 1);", "2:1: in atomic_add: 'a' is a const buffer"},
        {"atomic_or(a, 0, 1);", "'a' is a const buffer"},
        {"matrix_c sums;", "'matrix_c' is only for the library's own kernels"},
        {"m[0] = MATRIX_SIDE;", "only for the library's own"},
        {"reinterpret(f32, m)[0] = 1;", "only for the library's own"},
        {"sample(a, {4}, 0.5, 1.0, 0, 0, 0);", "2:1: in sample: the channels must be a positive"},
        {"sample(a, {4}, u64(1) << 32, 1.0, 0, 0, 0);", "the channels must be a positive"},
        {"m[0] = shuffle_xor(1, 1);", "in store: expected u32, not i32"},
        {"shuffle_xor(m, 1);", "in shuffle_xor: expected a value"},
        {"m[0] = count(1);", "2:8: in count: expected a buffer or shared array"},
        {"m[0] = _count_words(m).x;", "2:8: unknown name '_count_words'"},
        {"_store_words(a, 0u, 1u);", "2:1: unknown name '_store_words'"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *source =
            text("const buffer u32 a; buffer u32 m; kernel(1) void k() {\n%s }", CASES[i][0]);
        expect_refusal((UserSource){.text = source}, PLAIT_ERROR_KERNEL, CASES[i][1]);
    }
    static const char *const SOURCES[][2] = {
        {"", "1:1: there is no kernel and no function"},
        {"buffer f32 m; shared f16 s[2]; kernel(1) void k() { m[0] = s[0]; }", "cannot hold f16"},
        {"buffer f32 m; void f() {}", "1:12: 'm' is for a kernel"},
        {"const buffer f32 m; kernel(1) void k() {}", "1:36: a kernel needs a buffer"},
        {"buffer typeof(SUBGROUP_SIZE > 1 ? 1 : 1.0) m; kernel(1) void k() {}", "cannot depend"},
        {"buffer u32 m; const u32 N = 0 * atomic_or(m, 0, 1); kernel(N) void k() {}",
         "1:25: declaring 'N' cannot write memory"},
        {"f32 f(f32 x) { return y; }", "1:23: unknown name 'y'"},
    };
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        expect_refusal((UserSource){.text = SOURCES[i][0]}, PLAIT_ERROR_KERNEL, SOURCES[i][1]);
    }
}

TEST(bad_overrides_name_the_constant) {
    static const struct {
        plait_constant constant;
        plait_status status;
        const char *part;
    } CASES[] = {
        {{"M", "1"}, PLAIT_ERROR_ARGUMENT, "no file-level const or typedef called 'M'"},
        {{"m", "1"}, PLAIT_ERROR_ARGUMENT, "called 'm'"},
        {{"N", NULL}, PLAIT_ERROR_ARGUMENT, "the value of 'N' is NULL"},
        {{NULL, "1"}, PLAIT_ERROR_ARGUMENT, "name is NULL"},
        {{"N", "1 +\n"}, PLAIT_ERROR_KERNEL, "1:11: in the value given for 'N': expected an expr"},
        {{"N", "1; f32"}, PLAIT_ERROR_KERNEL, "for 'N': expected the end, not ';'"},
        {{"N", "0.5"}, PLAIT_ERROR_KERNEL, "1:11: in the value given for 'N': expected u32"},
        {{"N", "_HAS_I64 ? 1 : 2"}, PLAIT_ERROR_KERNEL, "for 'N': unknown name '_HAS_I64'"},
        {{"T", "3"}, PLAIT_ERROR_KERNEL, "2:13: in the value given for 'T': expected a type"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        UserSource source = {"const u32 N = 1;\ntypedef f32 T; buffer T m; kernel(1) void k() {}",
                             &CASES[i].constant, .constant_count = 1};
        expect_refusal(source, CASES[i].status, CASES[i].part);
    }
}

/* Runs `body` with a buffer m of `count` elements and a param i. Gives whether it faulted. */
static bool faults(const Machine *machine, const char *types[2], const char *body, Memory memory,
                   uint32_t count, int64_t index, uint32_t *result) {
    const char *source = text("buffer %s m; buffer u32 out; param i64 wide; shared u32 s[6];"
                              "kernel(1) void k() { const auto i = %s(wide); %s }",
                              types[0], types[1], body);
    Ir ir = compile_user(&machine->target, (UserSource){source, .is_checked = true});
    uint32_t out[4] = {GUARD};
    uint32_t table[4] = {0};
    Launch launch = {
        {memory, MEMORY(out), MEMORY(table)},
        .params = {(uint32_t)index, (uint32_t)(index >> 32), count, 0, 1, 0, FAULT_SLOT}};
    interpret(&ir, machine, &launch);
    ir_free(&ir);
    *result = out[0];
    assert_int_equal(table[0] | table[1] | table[3], 0);
    return table[FAULT_SLOT];
}

typedef struct {
    const char *body;
    int64_t width;
    bool reads;
} Use;

static void check_use(const Machine *machine, plait_dtype dtype, const char *index_type, Use use) {
    enum { COUNT = 13 };
    static const int64_t INDICES[] = {0, 1, 8, 12, 13, -1, -8, INT32_MIN, 1LL << 32, INT64_MIN};
    const char *types[] = {plait_dtype_name(dtype), index_type};
    for (size_t i = 0; i < COUNT_OF(INDICES); i++) {
        int64_t index = index_type[1] == '3' ? (int32_t)INDICES[i] : INDICES[i];
        bool is_bad = index < 0 || index + use.width > COUNT || index % use.width;
        uint64_t data[16];
        uint64_t before[16];
        memset(data, 1, sizeof data);
        memset(before, 1, sizeof before);
        Memory memory = {data, round_up(COUNT * plait_dtype_size(dtype), 16)};
        uint32_t result = 0;
        if (faults(machine, types, use.body, memory, COUNT, index, &result) != is_bad) {
            fail_msg("%s: %s of %s at %s %lld", machine->name, use.body, types[0], index_type,
                     (long long)index);
        }
        if (use.reads) assert_int_equal(result, !is_bad);
        if (is_bad) assert_memory_equal(data, before, sizeof data);
        if (!is_bad && !use.reads) assert_memory_not_equal(data, before, sizeof data);
    }
}

TEST(every_access_is_checked) {
    static const Use USES[] = {
        {"out[0] = u32(m[i] != 0);", 1, true},
        {"out[0] = u32(load(m, i, 2).y != 0);", 2, true},
        {"out[0] = u32(load(m, i, 8)[7] != 0);", 8, true},
        {"m[i] = 0;", 1, false},
        {"typeof(m) zeros[4]; store(m, i, zeros);", 4, false},
        {"atomic_add(m, i, 1);", 1, false},
    };
    static const char *const INDEX_TYPES[] = {"u32", "i32", "i64", "u64"};
    static const plait_dtype DTYPES[] = {PLAIT_U8, PLAIT_F16, PLAIT_F32, PLAIT_I64};
    Machine large = MACHINES[FULL];
    large.target.max_buffer_bytes = UINT64_C(1) << 40;
    const Machine *machines[] = {&MACHINES[FULL], &MACHINES[FLOOR], &large};
    for (size_t m = 0; m < COUNT_OF(machines); m++) {
        for (size_t t = 0; t < COUNT_OF(INDEX_TYPES); t++) {
            for (size_t i = 0; i < COUNT_OF(DTYPES) * COUNT_OF(USES); i++) {
                check_use(machines[m], DTYPES[i % 4], INDEX_TYPES[t], USES[i / 4]);
            }
            check_use(machines[m], PLAIT_I32, INDEX_TYPES[t],
                      (Use){"out[0] = u32(atomic_max(m, i, 5) != 0);", 1, true});
            check_use(machines[m], PLAIT_U32, INDEX_TYPES[t],
                      (Use){"atomic_compare_swap(m, i, 0x01010101, 0);", 1, false});
        }
    }
}

TEST(a_fault_is_raised_exactly_when_a_bad_access_runs) {
    static const struct {
        const char *body;
        bool faults;
    } CASES[] = {
        {"if (m[i] == 0) return; out[0] = 1;", true},
        {"for (u32 k = 0; k < 9; k++) { if (m[k] == 0) return; }", true},
        {"for (u32 k = 0; k <= count(m); k++) out[0] += m[k];", true},
        {"for (u32 k = 0; k < 7; k++) s[k] = 1;", true},
        {"if (i < 7) s[i] = 1;", true},
        {"if (i < count(m)) out[0] = 1; out[0] = m[i];", true},
        {"if (i >= count(m)) out[0] = 1; out[0] = m[i];", true},
        {"if (i < count(m) || i == 6) out[0] = m[i];", true},
        {"if (i > count(s)) return; s[i] = 1;", true},
        {"u32 k = 0; while (k < count(m)) k++; out[0] = m[k];", true},
        {"out[0] = m[3];", true},
        {"u32 a[6] = i; out[0] = a[i];", true},
        {"u32 a[7]; a[-i32(i)] = 1;", true},
        {"u32 a[7]; a[i] = 1; out[0] = a[i] + (i == 2 ? a[2 * i] : 0);", false},
        {"if (i < count(m)) out[0] = m[i];", false},
        {"typeof(m[i]) x = sizeof(m[9]); out[0] = x;", false},
        {"typeof(m[i]) x = m[i];", true},
        {"out[0] = i > 0 ? 1 : m[i] > 0 ? 2 : 3;", false},
        {"out[0] = i == 0 ? 1 : m[i] > 0 ? 2 : 3;", true},
        {"out[0] = i == 2 ? m[i] : 0;", false},
        {"out[0] = u32(i < 3 && m[i] > 0);", false},
        {"out[0] = m[0]; out[0] = i == 2 ? m[i] : 0;", false},
    };
    FOR_EACH_MACHINE(machine) {
        for (size_t i = 0; i < COUNT_OF(CASES); i++) {
            uint32_t data[4] = {1, 2, 3, 4};
            uint32_t result = 0;
            const char *types[] = {"u32", "u32"};
            if (faults(machine, types, CASES[i].body, MEMORY(data), 3, 6, &result) !=
                CASES[i].faults) {
                fail_msg("%s: %s", machine->name, CASES[i].body);
            }
        }
    }
}

TEST(declarations_that_look_at_memory_raise_no_fault) {
    const UserSource source = {
        "buffer u32 m; param typeof(m[0]) p; typedef typeof(m[9]) T;"
        "kernel(sizeof(m[9])) void k() { if (thread_id == 0) m[0] = T(p) + 1; }",
        .is_checked = true};
    Ir ir = compile_user(&PORTABLE_FLOOR, source);
    uint32_t data[4] = {0};
    uint32_t table[4] = {0};
    interpret(&ir, &MACHINES[FLOOR],
              &(Launch){{MEMORY(data), MEMORY(table)}, .params = {0, 4, 0, FAULT_SLOT}});
    ir_free(&ir);
    assert_int_equal(data[0], 1);
    assert_int_equal(table[FAULT_SLOT], 0);
}

TEST(what_is_only_inspected_does_not_run) {
    const UserSource source = {
        .text = "buffer i32 m; param i32 seven; i32x2 mark(u32 i) { m[i] = 1; return seven; }"
                "kernel(1) void k() { typeof(mark(4)) a = seven;"
                "m[0] = a + i32(length(mark(5)) + sizeof(m[6] + 1));"
                "m[1] = highest(atomic_add(m, 7, 1)) - lowest(mark(6));"
                "if (is_signed(mark(4)) && !is_float(mark(4))) m[2] = mark(3).y + m[4]; }"};
    static const int32_t EXPECTED[8] = {13, -1, 7, 1};
    int32_t data[8] = {0};
    Ir ir = compile_user(&PORTABLE_FLOOR, source);
    interpret(&ir, &MACHINES[FLOOR], &(Launch){{MEMORY(data)}, .params = {7, COUNT_OF(data)}});
    ir_free(&ir);
    assert_memory_equal(data, EXPECTED, sizeof data);
}

/* The interpreter fails a load that is out of range. */
TEST(looking_at_memory_does_not_bring_a_load_forward) {
    static const char *const TYPES[] = {"T", "typeof(m[9])", "typeof(ZERO)"};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        const char *source =
            text("buffer u32 m; typedef typeof(m[9]) T; const u32 ZERO = m[9] & 0;"
                 "kernel(1) void k() { %s x = 1; if (count(m) > 9) x = m[9]; m[0] = x; }",
                 TYPES[i]);
        Ir ir = compile_user(&PORTABLE_FLOOR, (UserSource){.text = source});
        uint32_t data[4] = {0};
        interpret(&ir, &MACHINES[FLOOR], &(Launch){{MEMORY(data)}, .params = {COUNT_OF(data)}});
        ir_free(&ir);
        assert_int_equal(data[0], 1);
    }
}

TEST(an_overriding_list_sets_a_length_that_was_left_open) {
    static const struct {
        const char *list;
        uint32_t length, last;
    } CASES[] = {{"{4, 5, 6}", 3, 6}, {"{7}", 1, 7}, {"8", 2, 8}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const UserSource source = {
            "const u32 TAPS[] = {1, 2}; buffer u32 m;"
            "kernel(1) void k() { m[0] = length(TAPS); m[1] = TAPS[length(TAPS) - 1]; }",
            &(plait_constant){"TAPS", CASES[i].list}, .constant_count = 1};
        Ir ir = compile_user(&PORTABLE_FLOOR, source);
        uint32_t data[2] = {0};
        interpret(&ir, &MACHINES[FLOOR], &(Launch){.buffers = {MEMORY(data)}});
        ir_free(&ir);
        assert_int_equal(data[0], CASES[i].length);
        assert_int_equal(data[1], CASES[i].last);
    }
    expect_refusal((UserSource){"const u32 TAPS[2] = {1, 2}; buffer u32 m; kernel(1) void k() {}",
                                &(plait_constant){"TAPS", "{4, 5, 6}"}, .constant_count = 1},
                   PLAIT_ERROR_KERNEL, "expected length 2, not 3");
}

TEST(checks_that_are_decided_cost_nothing) {
    static const char *const BODIES[] = {
        "if (i < count(m)) m[i] += 1;",
        "if (i >= count(m)) return; m[i] = s[thread_id] + s[63];",
        "for (u32 k = i; k < count(m); k += 64) m[k] = 1;",
        "f32 t; for (u32 k = 0; k < 64; k++) t += s[k]; if (count(m) > i) m[i] = t;",
        "if (i < count(m) && thread_id < 9) m[i] = i < 64 ? s[i] : 0;",
    };
    for (size_t i = 0; i < COUNT_OF(BODIES); i++) {
        const char *source = text("buffer f32 m; shared f32 s[64]; kernel(64) void k() {"
                                  "const u32 i = group_id.x * 64 + thread_id; %s }",
                                  BODIES[i]);
        Ir ir = compile_user(&PORTABLE_FLOOR, (UserSource){source, .is_checked = true});
        if (ir.memories.items[1].is_written) fail_msg("%s", BODIES[i]);
        ir_free(&ir);
    }
}

TEST(count_saturates_and_can_be_hidden) {
    Machine large = MACHINES[FLOOR];
    large.target.max_buffer_bytes = UINT64_C(1) << 40;
    static const char *const SOURCES[] = {
        "buffer u64 m; param u32 n; kernel(1) void k() { m[0] = u64(count(m)); m[1] = count64(m); "
        "}",
        "buffer u64 m; param u32 count; kernel(1) void k() { m[0] = u64(count); m[1] = count64(m); "
        "}",
    };
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        uint64_t results[2] = {0};
        Ir ir = compile_user(&large.target, (UserSource){.text = SOURCES[i]});
        interpret(&ir, &large, &(Launch){{MEMORY(results)}, .params = {9, 5, 1}});
        ir_free(&ir);
        assert_int_equal(results[0], i == 0 ? UINT32_MAX : 9);
        assert_int_equal(results[1], 0x100000005);
    }
}

TEST(habits_from_c_work) {
    static const struct {
        const char *body;
        float expected;
    } CASES[] = {
        {"m[0] = 1.5f + 2e0F + 0x1p1f;", 5.5F},
        {"m[0] = (f32)n / 2 + 2 * (f32)-(i32)n + (T)n * (T)(n) + (f32)(u8)(n + 256);", 7.5F},
        {"m[0] = ((f32x2)-i32(n)).y + f32(((boolx3)+n).z);", -2},
        {"const f32 x = 2; m[0] = (x) - 1 + (x) * (x);", 5},
        {"if (n & 1) m[0] = 1; if (!n) m[0] += 2; if (n && m[0]) m[0] += n ? 4 : 8;", 5},
        {"u32 k = n; do { k++; if (k == 4) continue; m[0] += f32(k); } while (k < 6);", 11},
        {"for (u32 a = 0, b = n; a < b; a++, b--) m[0] += 1;", 2},
        {"const f32 a[] = {1, 2, 4}; f32 z[3] = {0}; m[0] = a[n - 1] + f32(length(a)) + z[2];", 7},
        {"f32 x = f32(n); m[0] = twice(x) + x + twice(f32x2(x)).y;", 15},
        {"u8 b = 254; b += n; i8 c[2]; c[n & 1] = 200; m[0] = f32(b) + f32(c[1]);", -55},
        {"f16 h = 2049.0; m[0] = h + halved(f32(n) + 4094);", 4096},
    };
    FOR_EACH_MACHINE(machine) {
        for (size_t i = 0; i < COUNT_OF(CASES); i++) {
            float result[4] = {0};
            run(machine,
                text("typedef f32 T; buffer f32 m; param u32 n;"
                     "f32 twice(f32 x) { x *= 2; return x; } f16 halved(f16 x) { return x / 2; }"
                     "kernel(1) void k() { %s }",
                     CASES[i].body),
                (Launch){{MEMORY(result)}, .params = {3}});
            if (result[0] != CASES[i].expected) fail_msg("%g from %s", result[0], CASES[i].body);
        }
    }
}

TEST(every_damaged_source_is_taken_or_refused) {
    static const char *const SOURCES[] = {
        "const buffer u8 a; buffer f32 m; shared u32 s[4]; f16 f(f16 x) { x += 1.f; return x; }"
        "kernel(4) void k() { u32 i = (u32)-1, t[] = {1, 2}; do atomic_or(s, a[i], t[i]);"
        "while (i < count(a)); m[i] = f(load(m, s[0], 2)).y; }",
        "u8 f(f32 x, i64 n) { f32 a[2] = {0}; unroll for (i64 i = 0; i < 2; i++) { if (n % 3 && !x)"
        "break; a[n] = x > 1 ? exp(x) : (f16)n; if (a.y) return n >> i; } x = a.x; return x; }",
    };
    static const char REPLACEMENTS[] = " (){}[];,.0nxa=-?";
    for (size_t k = 0; k < COUNT_OF(SOURCES); k++) {
        char damaged[256];
        size_t size = strlen(SOURCES[k]);
        for (size_t i = 0; i <= size * strlen(REPLACEMENTS); i++) {
            memcpy(damaged, SOURCES[k], size + 1);
            bool is_whole = i == size * strlen(REPLACEMENTS);
            if (!is_whole) damaged[i % size] = REPLACEMENTS[i / size];
            UserSource source = {damaged, .is_checked = true};
            Interface interface;
            Ir ir = {0};
            plait_status status = user_inspect(&source, &interface);
            if (interface.has_kernel) status = user_compile(&source, &PORTABLE_FLOOR, &ir);
            ir_free(&ir);
            free(interface.declared.items);
            bool is_placed = *plait_last_error() >= '1' && *plait_last_error() <= '9';
            if (status == PLAIT_OK || (is_placed && !is_whole)) continue;
            fail_msg("%s in\n%s", plait_last_error(), damaged);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interface_lists_arguments_in_order),
        cmocka_unit_test(mistakes_are_found_without_a_device),
        cmocka_unit_test(bad_overrides_name_the_constant),
        cmocka_unit_test(every_access_is_checked),
        cmocka_unit_test(a_fault_is_raised_exactly_when_a_bad_access_runs),
        cmocka_unit_test(declarations_that_look_at_memory_raise_no_fault),
        cmocka_unit_test(what_is_only_inspected_does_not_run),
        cmocka_unit_test(looking_at_memory_does_not_bring_a_load_forward),
        cmocka_unit_test(an_overriding_list_sets_a_length_that_was_left_open),
        cmocka_unit_test(checks_that_are_decided_cost_nothing),
        cmocka_unit_test(count_saturates_and_can_be_hidden),
        cmocka_unit_test(habits_from_c_work),
        cmocka_unit_test(every_damaged_source_is_taken_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
