/* A function turned into ScalarOps gives what the same function gives in C. */
#include "core/dtype.h"
#include "kernel/user.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static Formula formula_of(const char *source, plait_dtype dtype, size_t count) {
    Formula formula;
    plait_dtype dtypes[] = {dtype, dtype};
    if (user_formula(&(UserSource){.text = source}, dtypes, count, &formula) != PLAIT_OK) {
        fail_msg("%s in\n%s", plait_last_error(), source);
    }
    return formula;
}

/* Also checks the rules for types. */
static Scalar apply_step(const Formula *formula, const FormulaStep *step, const Scalar *values) {
    Scalar operands[3];
    plait_dtype from = formula->items[step->args[step->op == OP_WHERE]].dtype;
    for (int k = 0; k < op_arity(step->op); k++) {
        assert_true(formula->items + step->args[k] < step);
        bool is_condition = step->op == OP_WHERE && k == 0;
        assert_int_equal(formula->items[step->args[k]].dtype, is_condition ? PLAIT_BOOL : from);
        operands[k] = values[step->args[k]];
    }
    if (step->op == OP_CAST) return scalar_cast(operands[0], from, step->dtype);
    assert_int_equal(from, dtype_computed(from));
    if (step->op == OP_BITCAST) return scalar_bitcast(operands[0], from, step->dtype);
    assert_int_equal(step->dtype, op_is_comparison(step->op) ? PLAIT_BOOL : from);
    return scalar_apply(step->op, from, operands);
}

static Scalar compute(const Formula *formula, plait_dtype dtype, const Scalar *arguments) {
    Scalar values[256] = {{0}};
    assert_in_range(formula->count, 1, COUNT_OF(values));
    for (size_t i = 0; i < formula->count; i++) {
        const FormulaStep *step = &formula->items[i];
        if (step->kind == FORMULA_ARGUMENT) {
            values[i] = scalar_cast(arguments[step->args[0]], dtype, step->dtype);
        } else {
            values[i] =
                step->kind == FORMULA_APPLY ? apply_step(formula, step, values) : step->constant;
        }
    }
    return values[formula->count - 1];
}

/* Each body is valid in both languages. */
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
#define unroll
/* clang-format off */
#define BODIES(X)                                                                                  \
    X(divides, return b == 0 ? 0 : a / b * 100 + a % b;)                                           \
    X(shifts, return (i32)((u32)a << (b & 7)) ^ a >> (b & 3) ^ (i32)((i64)a * (i64)b >> 2);)       \
    X(returns_early, if (a > 2) { if (b > 0) return 1; a += b; } if (a < b) return a; return -b;)  \
    X(assigns, i32 c = 1; if (a > b) c = a; else if (a == b) { i32 d = a * 2; c += d; } return c;) \
    X(loops, i32 s = 0; unroll for (i32 i = 0; i < 4; i++) {                                       \
        if (i == a) continue; if (i == b) break; if (s > 4 + a) return -s; s += i + 1; } return s;)\
    X(indexes, i32 t[4] = {5, 6, 7, 8}; if (a && !(b > 3)) t[a & 3] = b; return t[b & 3];)         \
    X(converts, return (i32)(a > 0 || b > 0) + (i32)((float)a * 0.75f);)
#define AS_FUNCTION(name, ...) static i32 name(i32 a, i32 b) { __VA_ARGS__ }
#define AS_ROW(name, ...) {name, "typedef f32 float; i32 f(i32 a, i32 b) {" #__VA_ARGS__ "}"},
/* clang-format on */
#pragma GCC diagnostic ignored "-Wmisleading-indentation"
BODIES(AS_FUNCTION)
#undef unroll

TEST(branches_and_integers_agree_with_c) {
    static const struct {
        i32 (*reference)(i32, i32);
        const char *source;
    } CASES[] = {BODIES(AS_ROW)};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Formula formula = formula_of(CASES[i].source, PLAIT_I32, 2);
        for (i32 a = -7; a <= 7; a++) {
            for (i32 b = -7; b <= 7; b++) {
                Scalar arguments[] = {{.integer = a}, {.integer = b}};
                int64_t found = compute(&formula, PLAIT_I32, arguments).integer;
                if (found == CASES[i].reference(a, b)) continue;
                fail_msg("%lld for %d, %d from %s", (long long)found, a, b, CASES[i].source);
            }
        }
        free(formula.items);
    }
}

TEST(missing_instructions_are_composed) {
    Formula high = formula_of("u32 f(u32 a, u32 b) { return mul_high(a, b); }", PLAIT_U32, 2);
    Formula zeros = formula_of("u32 f(u32 a) { return leading_zeros(a); }", PLAIT_U32, 1);
    for (int bits = 0; bits <= 32; bits++) {
        uint64_t a = (random_bits() >> 32 | 1U << 31) >> bits;
        uint64_t b = random_bits() >> 32;
        Scalar arguments[] = {{.integer = (int64_t)a}, {.integer = (int64_t)b}};
        assert_int_equal(compute(&high, PLAIT_U32, arguments).integer, a * b >> 32);
        assert_int_equal(compute(&zeros, PLAIT_U32, arguments).integer, bits);
    }
    free(high.items);
    free(zeros.items);
}

TEST(floats_take_few_steps) {
    const struct {
        const char *source;
        size_t steps;
        plait_dtype dtype;
        double expected; /* Of 300.3. */
    } CASES[] = {
        {"auto f(auto x) { return x; }", 1, PLAIT_F64, 300.3},
        {"f32 f(f32 x) { return x; }", 1, PLAIT_F32, 300.3F},
        {"auto f(auto x) { return log1p(exp(x)); }", 3, PLAIT_F64, log1p(exp(300.3))},
        {"auto f(auto x) { return pow(x, 2) / x; }", 4, PLAIT_F64, pow(300.3, 2) / 300.3},
        {"auto f(auto x) { return x > 0 ? x : x * 0.1; }", 6, PLAIT_F64, 300.3},
        {"f64 f(f64 x) { return x < 0 ? 1 : log(x) > 5 ? 0.1 : 3; }", 20, PLAIT_F64, 0.1},
        {"auto f(auto x) { return fma(x, 2, x); }", 4, PLAIT_F64, 300.3 * 2 + 300.3},
        {"auto f(auto x) { return isnan(x); }", 2, PLAIT_BOOL, 0},
        {"const f32 K = exp(0) + sqrt(4); auto f(auto x) { return K; }", 1, PLAIT_F32, 3},
        {"f16 f(f64 x) { return x; }", 2, PLAIT_F16, 300.25},
        {"f32 f(bf16 x) { return x; }", 3, PLAIT_F32, 300},
        {"u8 f(f64 x) { if (x > 0) return x; return 7; }", 9, PLAIT_U8, 255},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Formula formula = formula_of(CASES[i].source, PLAIT_F64, 1);
        Scalar result = compute(&formula, PLAIT_F64, &(Scalar){.real = 300.3});
        plait_dtype dtype = formula.items[formula.count - 1].dtype;
        double found = scalar_cast(result, dtype, PLAIT_F64).real;
        if (formula.count > CASES[i].steps || dtype != CASES[i].dtype ||
            found != CASES[i].expected) {
            fail_msg("%s %g in %zu steps from %s", plait_dtype_name(dtype), found, formula.count,
                     CASES[i].source);
        }
        free(formula.items);
    }
}

TEST(what_cannot_be_expressed_is_placed) {
    static const char *const CASES[][2] = {
        {"while (x > 1) x /= 2; return x;", "2:1: a loop in a function for plait_map() must be"},
        {"return f32(thread_id);", "2:12: a function for plait_map() cannot use 'thread_id'"},
        {"return f32(group_id.x);", "cannot use 'group_id'"},
        {"return shuffle_xor(x, 1);", "2:8: in shuffle_xor: a function for plait_map() cannot"},
        {"barrier(); return x;", "2:1: a function for plait_map() cannot use 'barrier'"},
        {"return low(f64(x));", "2:8: a function for plait_map() cannot use 'low'"},
        {"return join(f64, u32(x), 0);", "cannot use 'join'"},
        {"return fast_exp2(x);", "cannot use 'fast_exp2'"},
        {"return {x, x};", "1:6: 'f' must return a scalar"},
        {"unroll for (u32 i = 0; i < 20000; i++) x = sin(x); return x;",
         "at most 16384 operations"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        UserSource source = {.text = text("auto f(auto x) {\n%s }", CASES[i][0])};
        Formula formula;
        plait_status status = user_formula(&source, &(plait_dtype){PLAIT_F32}, 1, &formula);
        if (status != PLAIT_ERROR_KERNEL || !strstr(plait_last_error(), CASES[i][1])) {
            fail_msg("\"%s\", not \"%s\"", plait_last_error(), CASES[i][1]);
        }
        assert_null(formula.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_and_integers_agree_with_c),
        cmocka_unit_test(missing_instructions_are_composed),
        cmocka_unit_test(floats_take_few_steps),
        cmocka_unit_test(what_cannot_be_expressed_is_placed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
