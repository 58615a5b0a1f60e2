/* Bad source and bad IR are refused, with a message that says where and why. */
#include "kernel/compile.h"
#include "support.h"

#include <string.h>

static void expect_error(int machine, const char *source, plait_status status, const char *part) {
    Ir ir;
    plait_status found = kernel_compile(source, &MACHINES[machine].target, &ir);
    if (found != status || !strstr(plait_last_error(), part)) {
        fail_msg("status %d and \"%s\", not \"%s\", for\n%.300s", found, plait_last_error(), part,
                 source);
    }
    assert_null(ir.code.items);
}

/* The body is line 3. */
static const char *in_kernel(const char *body) {
    return text("buffer f32 m; param u32 n; shared f32 s[4]; f32 f(const f32 x) { x = 1; }\n"
                "u32 g(u32 x) { if (x > 0) return 1; } void h() { h(); } kernel(1) void k() {\n"
                "%s\n}",
                body);
}

TEST(mistakes_in_statements_are_placed) {
    static const char *const CASES[][2] = {
        {"m[0] = 1", "4:1: expected ';', not '}'"},
        {"m[0] = @;", "3:8: unexpected character '@'"},
        {"m[0] = 1.0d;", "3:8: unknown suffix"},
        {"m[0] = 1e;", "3:8: this exponent has no digits"},
        {"m[010] = 1;", "3:3: an integer cannot begin with 0"},
        {"m[0] = 18446744073709551616;", "3:8: this number does not fit in 64 bits"},
        {"  /* never", "3:3: this comment never ends"},
        {"n + 1;", "3:3: expected an assignment or a call, not '+'"},
        {"m[0] = group_id.q;", "3:17: expected x, y, z or w, not 'q'"},
        {"m[0] = nothing;", "3:8: unknown name 'nothing'"},
        {"m[0] = m[1] + n;", "3:13: '+' cannot mix f32 and u32 without a cast"},
        {"m[0] = n;", "3:6: in store: expected f32, not u32"},
        {"u32 x = 0.5;", "3:5: expected u32, not a float literal"},
        {"i32 x = 0x100000000;", "3:5: this number does not fit in i32"},
        {"m[0] = exp(n);", "3:8: 'exp' does not take u32"},
        {"m[0] = m[1] % 2;", "3:13: '%' does not take f32"},
        {"m[0] = pow(m[1]);", "3:8: 'pow' takes 2 arguments, not 1"},
        {"auto x = load(m, n, 3);", "3:10: in load: the count must be a power of two"},
        {"auto x = load(m, 2, 4);", "3:10: in load: the index must be a multiple of the count"},
        {"s[4] = 1;", "3:6: in store: the index is outside the shared array"},
        {"m[0.5] = 1;", "3:8: an index must be one integer"},
        {"atomic_max(m, 0, 1);", "3:1: in atomic_max: the memory must be of i32 or u32"},
        {"f32 a[2]; m[0] = a[2];", "3:18: the index must be from 0 to 1, not 2"},
        {"f32 a[n];", "3:5: an array's length must be an integer known at compile time"},
        {"f32 a[1025];", "3:5: an array's length must be from 1 to 1024, not 1025"},
        {"f32x2 a = f32x3(1) + f32x2(1);", "3:20: lengths 3 and 2 differ"},
        {"f32 a[2] = {1};", "3:5: expected length 2, not 1"},
        {"f32 a[] = 1;", "3:11: expected '{', not '1'"},
        {"float x;", "3:1: unknown name 'float': write 'f32'"},
        {"#define N 4", "3:1: there is no preprocessor"},
        {"m[0] = (f)n;", "3:9: expected a type, not a function"},
        {"s[-1] = 1;", "3:7: in store: the index is outside the shared array"},
        {"atomic_add(s, 0x100000000, 1);", "3:1: in atomic_add: the index is outside"},
        {"u32 x; u32 x;", "3:12: 'x' is declared twice"},
        {"const u32 x = 1; x++;", "3:19: 'x' cannot be assigned"},
        {"if (m) return;", "3:5: expected a value, not a buffer"},
        {"break;", "3:1: 'break' is outside any loop"},
        {"return 1;", "3:1: 'k' returns nothing"},
        {"m[0] = barrier();", "3:6: expected a value, not void"},
        {"auto x = bitcast(u64, n);", "3:10: u32 and u64 differ in width"},
        {"unroll for (u32 i = 0; i < n; i++) {}", "3:1: the counter and condition"},
        {"m[0] = f(1);", "1:68: 'x' cannot be assigned"},
        {"m[g(n)] = 1;", "2:5: 'g' can end without returning a value"},
        {"h();", "2:50: calls are nested more than 64 deep"},
        {"for (;;) m[0] = 1;", "'k' never ends"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        expect_error(FULL, in_kernel(CASES[i][0]), PLAIT_ERROR_KERNEL, CASES[i][1]);
    }
}

TEST(mistakes_in_declarations_are_placed) {
    static const char *const CASES[][2] = {
        {"", "1:1: there is no kernel"},
        {"param u32 a;\r\nbuffer u32 a;", "2:12: 'a' is declared twice"},
        {"kernel(1) void a() {} kernel(1) void b() {}", "1:23: a file has only one kernel"},
        {"const u32 A = A; kernel(A) void k() {}", "1:15: 'A' is defined in terms of itself"},
        {"param u32 n; const u32 A = n; kernel(A) void k() {}", "1:24: 'A' is not known"},
        {"kernel(group_size) void k() {}", "1:8: the group size is defined in terms of itself"},
        {"void f(void u32 a) {}", "1:13: expected ')', not 'u32'"},
        {"kernel(0) void k() {}", "1:16: the group size must be from 1"},
        {"shared u8 s[4]; kernel(1) void k() { s[0] = 1; }", "1:11: a shared array cannot hold u8"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        expect_error(FULL, CASES[i][0], PLAIT_ERROR_KERNEL, CASES[i][1]);
    }
}

TEST(what_the_target_lacks_is_named) {
    static const char *const CASES[][2] = {
        {"buffer f64 m; kernel(1) void k() { m[0] = 1; }",
         "1:36: the device lacks the feature f64"},
        {"buffer f32 m; kernel(1) void k() { m[0] = f32(f64(m[0])); }", "1:47: the device lacks"},
        {"buffer u32 m; kernel(1) void k() { m[0] = high(m[0] ? 0.5 : 2); }", "1:43: the device"},
        {"kernel(256) void k() {}",
         "1:8: the kernel needs 256 threads in a group, and the device allows 128"},
        {"buffer u8 a, b, c, d, e; kernel(1) void k() {}", "1:23: the kernel needs 5 buffers"},
        {"shared u32 s[4097]; kernel(1) void k() { s[0] = 1; }",
         "1:12: the kernel needs 16388 bytes of shared memory"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        expect_error(FLOOR, CASES[i][0], PLAIT_ERROR_UNSUPPORTED, CASES[i][1]);
    }
    expect_error(FLOOR_WITH_F64, "buffer f64 m; kernel(1) void k() { atomic_add(m, 0, 1); }",
                 PLAIT_ERROR_UNSUPPORTED, "1:36: in atomic_add: the device lacks the feature i64");
}

static void expect_too_much(const char *before, const char *repeated, size_t count,
                            const char *after, const char *part) {
    Bytes source = {0};
    bytes_print(&source, "buffer u32 m; param u32 n; kernel(1) void k() { %s", before);
    for (size_t i = 0; i < count; i++) bytes_append(&source, repeated, strlen(repeated));
    bytes_print(&source, "%s }", after);
    assert_false(source.failed);
    expect_error(FULL, source.data, PLAIT_ERROR_KERNEL, part);
    bytes_free(&source);
}

TEST(limits_are_kept) {
    expect_too_much("m[0] = ", "(", 100000, "", "nested more than 256 deep");
    expect_too_much("m[0] = ", "!", 100000, "", "nested more than 256 deep");
    expect_too_much("", "{", 100000, "", "nested more than 256 deep");
    expect_too_much("m[0] = n", "+n", 100000, ";", "nested more than 768 deep");
    expect_too_much("", "if (m[n] > 0) ", 129, "m[0] = 1;",
                    "1:1841: branches and loops are nested more");
    expect_too_much("", " ", 1 << 20, "", "longer than 1048576 bytes");
    expect_too_much("", "a", 256, "();", "at most 255 characters");
    expect_too_much("min(", "n,", 65, "n);", "at most 64 arguments");
    expect_too_much("unroll for (u32 i = 0; true; i += 0) {", "u32(n);", 20, "}", "steps");
    expect_too_much("u32 a[1024] = n; unroll for (u32 i = 0; i < 1024; i++) a *= a[0] + n;", "", 0,
                    "unroll for (u32 i = 0; true; i++) barrier();", "1048576 instructions");
}

/* Each has few steps but for its searches, which could otherwise be made to take hours. */
TEST(long_searches_count_as_steps) {
    Bytes locals = {0};
    for (int i = 0; i < 4000; i++) bytes_print(&locals, "const u32 a%d = 0;", i);
    bytes_print(&locals, "unroll for (u32 i = 0; i < 2000; i++) {");
    assert_false(locals.failed);
    expect_too_much(locals.data, "u32(a0);", 40, "}", "steps");
    bytes_free(&locals);
    expect_too_much("const f64 a[1024] = 1; unroll for (u32 i = 0; i < 15000; i++) {", "length(a);",
                    40, "}", "steps");
}

TEST(any_line_end_ends_a_comment_and_counts_once) {
    expect_error(FULL, "// a\n// b\r\n// c\r/*\r*/ \xC2\xA0", PLAIT_ERROR_KERNEL,
                 "5:4: unexpected byte 0xC2: only a comment may");
}

TEST(every_damaged_source_compiles_or_is_refused) {
    const char *source = in_kernel(
        "auto a = {1.5, f32(n), 0x1p3, 2}; for (i64 i = 0; i < 3; i++) { if (n > 1 && a.y < 2)"
        "continue; a[i] += n == 0 ? s[1] : -exp(a.x); } unroll for (u32 i = 0; i < length(a); i++)"
        "{ typedef typeof(m) T; const T b[2] = T(u8(n << i)); store(m, 2 * i, max(b, a[i])); }");
    static const char REPLACEMENTS[] = " (){}[];,.0nma=-?";
    char damaged[1024];
    size_t size = strlen(source);
    assert_in_range(size, 1, sizeof damaged - 1);
    for (size_t i = 0; i < size * sizeof REPLACEMENTS; i++) {
        memcpy(damaged, source, size + 1);
        damaged[i % size] = REPLACEMENTS[i / size];
        Ir ir;
        plait_status status = kernel_compile(damaged, &PORTABLE_FLOOR, &ir);
        ir_free(&ir);
        /* Only the validator's messages have no position, and it should find nothing. */
        if (status == PLAIT_OK || (*plait_last_error() >= '1' && *plait_last_error() <= '9'))
            continue;
        fail_msg("%s in\n%s", plait_last_error(), damaged);
    }
}

/* The code follows a U32 at position 0, an F32 at 1 and a BOOL at 2. */
typedef struct {
    const char *complaint;
    size_t count;
    IrInstruction code[4];
} BadCode;

/* clang-format off */
static const BadCode BAD_CODE[] = {
    {"no such operation", 1, {{.op = IR_OP_COUNT}}},
    {"lacks its type", 1, {{IR_CONSTANT, .type = IR_U64}}},
    {"its type is wrong", 1, {{IR_SQRT, IR_U32, 1, .operands = {0}}}},
    {"number of operands", 1, {{IR_ADD, IR_U32, 1, .operands = {0}}}},
    {"operand has the wrong type", 1, {{IR_ADD, IR_U32, 2, .operands = {0, 1}}}},
    {"not visible", 1, {{IR_NOT, IR_U32, 1, .operands = {3}}}},
    {"not visible", 4, {{.op = IR_BLOCK}, {IR_THREAD_ID, .type = IR_U32}, {.op = IR_END},
                        {IR_NOT, IR_U32, 1, .operands = {4}}}},
    {"too wide", 1, {{IR_CONSTANT, IR_BOOL, .immediate = 2}}},
    {"no such word", 1, {{IR_PARAM, .type = IR_U32}}},
    {"no such variable", 1, {{IR_GET, .type = IR_U32}}},
    {"shifts too far", 1, {{IR_SHIFT_LEFT, IR_U32, 2, .operands = {0, 0}}}},
    {"lacks f16", 1, {{IR_TO_F16_BITS, IR_U32, 1, .operands = {1}}}},
    {"lacks subgroups", 1, {{IR_SHUFFLE_XOR, IR_U32, 2, .operands = {0, 0}}}},
    {"no such memory", 1, {{IR_LOAD, IR_VOID, 1, .memory = 1, .immediate = 1}}},
    {"width is wrong", 1, {{IR_LOAD, IR_VOID, 1, .immediate = 4}}},
    {"misaligned", 1, {{IR_LOAD, IR_VOID, 1, .immediate = 2}}},
    {"no such word was loaded", 2, {{IR_LOAD, IR_VOID, 1, .immediate = 1},
                                    {IR_WORD, IR_U32, 1, .operands = {3}, .immediate = 1}}},
    {"lacks this access", 1, {{IR_STORE_8, IR_VOID, 2, .operands = {0, 0}}}},
    {"not marked for atomics", 1, {{IR_ATOMIC_OR, IR_U32, 2, .operands = {0, 0}}}},
    {"no loop or block", 3, {{IR_IF, IR_VOID, 1, .operands = {2}}, {.op = IR_BREAK}, {.op = IR_END}}},
    {"follows a break", 4, {{.op = IR_LOOP}, {.op = IR_BREAK}, {.op = IR_BARRIER}, {.op = IR_END}}},
    {"follows no IR_IF", 3, {{.op = IR_LOOP}, {.op = IR_ELSE}, {.op = IR_END}}},
    {"no construct is open", 1, {{.op = IR_END}}},
    {"never ends", 1, {{.op = IR_LOOP}}},
};
/* clang-format on */

TEST(the_validator_refuses_bad_code) {
    IrInstruction code[8] = {{IR_CONSTANT, IR_U32, .immediate = 33},
                             {IR_CONSTANT, .type = IR_F32},
                             {IR_CONSTANT, .type = IR_BOOL}};
    IrMemory memory = {.is_read = true, .is_written = true, .widest_access = 2};
    Ir ir = {"bad", 1, .buffer_count = 1, .memories = {&memory, 1, 1}, .code = {code, 3, 8}};
    assert_int_equal(ir_validate(&ir, &PORTABLE_FLOOR), PLAIT_OK);
    for (size_t i = 0; i < COUNT_OF(BAD_CODE); i++) {
        memcpy(code + 3, BAD_CODE[i].code, sizeof BAD_CODE[i].code);
        ir.code.count = 3 + BAD_CODE[i].count;
        assert_int_equal(ir_validate(&ir, &PORTABLE_FLOOR), PLAIT_ERROR_KERNEL);
        if (strstr(plait_last_error(), BAD_CODE[i].complaint)) continue;
        fail_msg("\"%s\", not \"%s\"", plait_last_error(), BAD_CODE[i].complaint);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_in_statements_are_placed),
        cmocka_unit_test(mistakes_in_declarations_are_placed),
        cmocka_unit_test(what_the_target_lacks_is_named),
        cmocka_unit_test(limits_are_kept),
        cmocka_unit_test(long_searches_count_as_steps),
        cmocka_unit_test(any_line_end_ends_a_comment_and_counts_once),
        cmocka_unit_test(every_damaged_source_compiles_or_is_refused),
        cmocka_unit_test(the_validator_refuses_bad_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
