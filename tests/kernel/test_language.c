/* What programs mean, and what they compile to. */
#include "core/half.h"
#include "kernel/compile.h"
#include "support.h"

#include <pthread.h>

/* `seven` is 7, but not at compile time. */
typedef struct {
    const char *name;
    const char *declarations;
    const char *body;
    int32_t out[8];
} Program;

/* clang-format off */
static const Program PROGRAMS[] = {
    {"precedence", "",
     "out[0] = 1 + seven * 2 << 1; out[1] = seven & 3 | 8 ^ 1; out[2] = -seven / 2;"
     "out[3] = seven - 2 - 1; out[4] = seven < 8 == true ? 1 : 2; out[5] = -seven % 4;",
     {30, 11, -3, 4, 1, -3}},
    {"literals adapt", "f32 half(f32 x) { return x / 2; }",
     "out[0] = i32(half(5) * 10); out[1] = i32(u32(seven) & ~3); out[2] = i32(0x1.8p1 + .5e1);"
     "out[3] = i32(high(u64(seven) + 0xFFFFFFFFFFFFFFF0 >> 4)); f32 x = seven > 0 ? 1 : 0.5;"
     "u32 y = seven < 0 ? 1 : seven < 8 ? 2 : 3; out[4] = i32(x) + i32(y);"
     "out[5] = i32(i64(seven) + -9223372036854775808 >> 62); out[6] = i32(1 << u32(seven));",
     {25, 4, 8, 0x0FFFFFFF, 3, -2, 128}},
    {"a choice between literals adapts whatever its conditions do",
     "auto marked(u32 i) { out[i] = 1; return 4; }",
     "f32 sign = seven > 9 ? 1 : out[7] < 1 ? -1 : 0; out[0] = i32(sign);"
     "u64 wide = seven > 0 ? (out[6] == 0 ? 1 << 40 : 2) : 3; out[1] = i32(high(wide));"
     "out[2] = i32(4 * (seven > 0 ? (out[5] > 0 ? 1 : 2) : 0.5f));"
     "u32 a = seven < 0 ? marked(6) : marked(7); out[3] = i32(a);"
     "store(out, 4, i32(f32x2(2) * (seven < 0 ? (out[0] > 0 ? {1, 2} : 3) : {0.5, 1.5})));",
     {-1, 256, 8, 4, 1, 3, 0, 1}},
    {"a cast of a choice between literals is the cast of the one chosen", "",
     "out[0] = i32(seven > 0 ? 16777217.0 : 0); out[1] = i32(bool(seven > 0 ? 1e-60 : 0));"
     "out[2] = i32(bf16(seven > 0 ? 0xC0000000 : 1) / 0x1p24); out[3] = i8(seven < 0 ? 1 : 200);"
     "out[4] = i32(f16(seven > 0 ? 2049.00001 : 0)); if (seven > 0 ? 1 << 32 : 0) out[5] = 1;",
     {16777217, 1, 192, -56, 2050, 1}},
    {"arrays are values", "i32x2 swap(i32x2 a) { return {a.y, a.x}; }",
     "i32 a[4] = {1, 2, 3, seven}; auto b = a; b[0] = 9; b.w++; store(out, 0, a * 2 + b);"
     "i32 zeros[2], one[1] = 5; store(out, 4, swap({seven, one[0]}) + zeros);"
     "store(out, 6, i32x2(seven[0]) > {0, 9} ? 1 : -1);",
     {11, 6, 9, 22, 5, 7, 1, -1}},
    {"indices at run time", "const i32 SQUARES[8] = {0, 1, 4, 9, 16, 25, 36, 49};",
     "i32 a[8]; for (i64 i = 1; i < i64(seven); i += 2) a[i] += SQUARES[i + 1]; store(out, 0, a);",
     {0, 4, 0, 16, 0, 36}},
    {"functions apply to each element",
     "i32 clip(i32 x, i32 top) { if (x > top) return top; return x; }"
     "i32 count(auto a) { return i32(length(a)); } i32 first(i32 a[2]) { return a[0]; }",
     "store(out, 0, clip({1, 8, 7, 20}, seven)); out[4] = count({1, 2, 3}); out[5] = first({4, 5});",
     {1, 7, 7, 7, 3, 4}},
    {"auto takes anything",
     "auto apply(auto f, auto a, auto b) { return f(a, b); } typedef i8 Small;"
     "auto as(auto T, auto x) { return T(x); } void put(auto m, u32 i, i32 x) { m[i] = x; }"
     "auto twice(auto x) { typeof(x) all[length(x) * 2] = x[0]; return all; }",
     "put(out, 0, apply(maximum, seven, 9)); put(out, 1, apply(min, seven, 9));"
     "out[2] = as(Small, seven + 250); out[3] = lowest(Small) + i32(sizeof(f16));"
     "store(out, 4, twice({seven, 0}));",
     {9, 7, 1, -126, 7, 7, 7, 7}},
    {"only the side taken is compiled",
     "const u32 UNUSED = missing; void unused() { missing(); }"
     "auto pick(auto wide) { if (wide) return {1u, 2u}; if (!wide) return 3; return missing; }",
     "i32 a[pick(false)]; out[0] = i32(length(a) + length(pick(true)));"
     "out[1] = is_float(f16) || missing ? 1 : missing; if (false && missing) missing();",
     {5, 1}},
    {"unneeded operands are skipped", "i32 mark(u32 i) { out[i] = 1; return 5; }",
     "out[0] = seven > 0 ? 2 : mark(4); out[1] = seven > 0 ? mark(5) : out[1000];"
     "if (seven < 0 && mark(6) > 0 || mark(7) < 0) out[0] = 9;"
     "store(out, 2, seven < 0 ? out[1000] : {seven, 8});",
     {2, 5, 7, 8, 0, 1, 0, 1}},
    {"loops break and continue", "",
     "i32 sum = 0; for (i32 i = 0;; ++i) { if (i == 2) continue; if (i > seven) break; sum += i; }"
     "out[0] = sum; i32 n = seven; while (n != 1) { n = n % 2 == 0 ? n / 2 : 3 * n + 1; out[1]++; }"
     "i32 a = 1, b = 1; for (i32 i = 0; i < seven; i++) { const i32 c = a; a = b; b += c; }"
     "out[2] = a; while (false) out[3] = 1; for (;;) { out[4]++; break; }",
     {26, 16, 21, 0, 1}},
    {"unrolled loops break and continue", "",
     "unroll for (i32 i = 0; i < 100; i++) {"
     "    if (i == 1) continue; if (i == seven - 4) continue; if (i == seven - 1) break;"
     "    if (i == 8) break; out[i] = i + 1; } out[7] = 9;",
     {1, 0, 3, 0, 5, 6, 0, 9}},
    {"return leaves nested loops",
     "i32 factor(i32 n) { for (i32 a = 2; a < n; a++) { unroll for (i32 k = 0; k < 2; k++) {"
     "    if (a == 2) continue; for (i32 b = a; b < n; b++) {"
     "        if (b == 4) continue; if (a * b > n) break; if (a * b == n) return a * 100 + b; }"
     "    out[7]++; } } return -1; }",
     "for (i32 i = 0; i < 3; i++) out[i] = factor(5 * seven - 23 * i + 33 * (i / 2) - i / 2);"
     "if (seven > 0) { if (out[0] > 0) return; out[3] = 1; } out[4] = 1;",
     {507, -1, 307, 0, 0, 0, 0, 22}},
    {"variables are not forwarded past a change", "",
     "i32 x = 1; if (seven > 0) x = 2; out[0] = x; if (seven < 0) x = 3; else out[1] = x;"
     "for (i32 i = 2; i < 4; i++) { out[i] = x; x = 1; x = x + i; } out[4] = x;"
     "{ i32 x = x + 1; out[5] = x; } out[6] = x;",
     {2, 2, 2, 3, 4, 5, 4}},
    {"loads are not reused past a store", "",
     "const i32 before = out[0]; out[seven - 7] = 4; out[1] = out[0] + before;"
     "out[3] = out[2]; for (i32 i = 0; i < seven; i++) out[2] = out[2] + 1;",
     {4, 4, 7}},
    {"names are visible in any order and hide the library's",
     "const u32 A = B + 1; i32 exp(i32 x) { return x + i32(A); } const u32 B = group_size;"
     "auto min(auto a, auto b) { return 0; }",
     "out[0] = exp(seven); out[1] = minimum(seven, 9); // out[2] = 1;\r\n /* out[3] = 1;\n */",
     {9, 7}},
};
/* clang-format on */

static void check_program(void **state) {
    const Program *program = *state;
    FOR_EACH_MACHINE(machine) {
        int32_t out[8] = {0};
        run(machine,
            text("\xEF\xBB\xBF"
                 "buffer i32 out; param i32 seven; %s kernel(1) void program() { %s }",
                 program->declarations, program->body),
            (Launch){{MEMORY(out)}, .params = {7}});
        for (size_t i = 0; i < COUNT_OF(out); i++) {
            if (out[i] == program->out[i]) continue;
            fail_msg("%s: out[%zu] is %d, not %d", machine->name, i, out[i], program->out[i]);
        }
    }
}

TEST(unused_declarations_keep_their_places) {
    const char *source = "buffer f64 unused; param f64 skipped; param bool flag; param i64 wide;"
                         "shared f32 huge[1 << 20]; param f32 scale; buffer i64 out;"
                         "kernel(1) void places() { if (flag) out[0] = wide + i64(scale); }";
    FOR_EACH_MACHINE(machine) {
        int64_t out[1] = {0};
        run(machine, source, (Launch){{{0}, MEMORY(out)}, .params = {0, 0, 1, 5, 6, f32_bits(2)}});
        assert_int_equal(out[0], 0x600000007);
        Ir ir = compile(machine, source);
        assert_string_equal(ir.name, "places");
        assert_int_equal(ir.param_words, 6);
        assert_int_equal(ir.memories.count, 2);
        assert_false(ir.memories.items[0].is_read || ir.memories.items[0].is_written);
        assert_true(ir.memories.items[1].is_written && !ir.memories.items[1].is_read);
        assert_int_equal(ir.memories.items[1].widest_access, 2);
        ir_free(&ir);
    }
}

TEST(threads_meet_through_shuffles_and_shared_memory) {
    FOR_EACH_MACHINE(machine) {
        int64_t out[2] = {0};
        run(machine,
            "buffer i64 out; shared i64 sums[group_size]; kernel(32) void total() {"
            "    i64 sum = i64(group_id.x * group_size + thread_id) << 30;"
            "    unroll for (u32 mask = 1; mask < SUBGROUP_SIZE; mask *= 2) {"
            "        sum += shuffle_xor(sum, mask);"
            "    }"
            "    sums[thread_id] = sum;"
            "    for (u32 half = group_size / 2; half >= SUBGROUP_SIZE; half /= 2) {"
            "        barrier();"
            "        if (thread_id < half) sums[thread_id] += sums[thread_id + half];"
            "    }"
            "    if (thread_id == 0) out[group_id.x] = sums[0] + i64(group_count.x);"
            "}",
            (Launch){{MEMORY(out)}, .groups = 2});
        assert_int_equal(out[0], (INT64_C(496) << 30) + 2);
        assert_int_equal(out[1], (INT64_C(1520) << 30) + 2);
    }
}

static size_t count_in(int machine, const char *body, IrOp op) {
    return count_ops(&MACHINES[machine],
                     text("buffer u32 m; buffer u8 bytes; buffer f16 halves; buffer i64 wide;"
                          "shared f32 tile[64]; param u32 n;"
                          "u32 sign(u32 x) { if (x > 9) return 2; if (x > 0) return 1; return 0; }"
                          "kernel(64) void counted() { %s }",
                          body),
                     op);
}

TEST(accesses_are_as_wide_as_can_be) {
    const char *tile = "store(tile, n, f32x4(1)); store(m, n, bitcast(u32, load(tile, 4, 4)));";
    assert_int_equal(count_in(FLOOR, tile, IR_LOAD), 1);
    assert_int_equal(count_in(FLOOR, tile, IR_STORE), 2);
    assert_int_equal(count_in(FLOOR, "store(m, n, load(bytes, n, 4));", IR_WORD), 1);
    assert_int_equal(count_in(FLOOR, "store(bytes, n, u8(load(halves, n, 4)));", IR_WORD), 2);
    assert_int_equal(count_in(FLOOR, "store(bytes, n, load(m, n, 4));", IR_ATOMIC_OR), 0);
    assert_int_equal(count_in(FLOOR, "store(m, n, u32(load(wide, n, 4)));", IR_LOAD), 2);
    assert_int_equal(count_in(FULL, "store(bytes, n, load(m, n, 2));", IR_STORE_16), 1);
    assert_int_equal(count_in(FULL, "halves[n] = f16(f32(n) * 0.1);", IR_TO_F16_BITS), 1);
}

TEST(needless_work_is_removed) {
    const char *cheap = "m[(n * 1 + 0) * 8 / 2] = n % 16 + n * 0 + thread_id / 64;";
    for (IrOp op = IR_ADD; op <= IR_REM; op++) assert_int_equal(count_in(FULL, cheap, op), 0);
    assert_int_equal(count_in(FULL, "m[0] = m[n] * n; m[1] = n * m[n];", IR_LOAD), 2);
    assert_int_equal(count_in(FULL, "m[0] = m[n] * n + n * m[n];", IR_MUL), 1);
    assert_int_equal(count_in(FULL, "u32 x = n; x += 3; m[0] = x;", IR_SET), 0);
    assert_int_equal(count_in(FULL, "u32 x; for (u32 i = 0; i < n; i++) x += m[i];", IR_LOOP), 0);
    assert_int_equal(count_in(FULL, "if (n == 0) return; m[0] = sign(n);", IR_BLOCK), 0);
    assert_int_equal(count_in(FULL, "m[0] = n > 1 && n < 5 ? n + 1 : 0;", IR_IF), 0);
    assert_int_equal(count_in(FULL, "halves[0] = f32(n) * 0 + 0;", IR_MUL), 1);
}

static void *compile_a_kernel(void *status) {
    Ir ir;
    *(plait_status *)status = kernel_compile(
        "buffer f32 m; kernel(1) void k() { m[0] = sin(m[1]); }", &PORTABLE_FLOOR, &ir);
    ir_free(&ir);
    return NULL;
}

/* Runs first, so that the threads race to parse the library. */
TEST(threads_compile_at_once) {
    pthread_t threads[8];
    plait_status statuses[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, compile_a_kernel, &statuses[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(statuses[i], PLAIT_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_compile_at_once),
        cmocka_unit_test(unused_declarations_keep_their_places),
        cmocka_unit_test(threads_meet_through_shuffles_and_shared_memory),
        cmocka_unit_test(accesses_are_as_wide_as_can_be),
        cmocka_unit_test(needless_work_is_removed),
    };
    struct CMUnitTest programs[COUNT_OF(PROGRAMS)];
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        programs[i] = (struct CMUnitTest){PROGRAMS[i].name, check_program,
                                          .initial_state = (void *)&PROGRAMS[i]};
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + cmocka_run_group_tests(programs, NULL, NULL);
}
