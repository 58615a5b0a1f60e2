/* Every loop, and LOOP_TABLE(), the initialiser of the Loops that lists them. */
#ifndef PLAIT_BACKEND_CPU_ISA_TABLE_H
#define PLAIT_BACKEND_CPU_ISA_TABLE_H

#include "backend/cpu/isa/arithmetic.h"
#include "backend/cpu/isa/convert.h"
#include "backend/cpu/isa/fold.h"
#include "backend/cpu/isa/instructions.h"
#include "backend/cpu/isa/maths.h"
#include "backend/cpu/isa/move.h"
#include "backend/cpu/isa/polar.h"
#include "backend/cpu/isa/tile.h"

/* Rows of a table by dtype. `entry` makes an entry from a name such as add_f32. */
#define LOOP(name) name
#define REDUCTION(name)                                                                            \
    {                                                                                              \
        clear_##name, combine_##name, combine_two_##name, fold_##name, scan_##name,                \
            combine_one_##name                                                                     \
    }
#define FOR_BOOL(entry, name) [PLAIT_BOOL] = entry(name##_b8)
#define FOR_FLOATS(entry, name) [PLAIT_F32] = entry(name##_f32), [PLAIT_F64] = entry(name##_f64)
#define FOR_UNSIGNED(entry, name) [PLAIT_U32] = entry(name##_u32), [PLAIT_U64] = entry(name##_u64)
#define FOR_SIGNED(entry, name) [PLAIT_I32] = entry(name##_i32), [PLAIT_I64] = entry(name##_i64)
#define FOR_INTEGERS(entry, name) FOR_SIGNED(entry, name), FOR_UNSIGNED(entry, name)
#define FOR_NUMBERS(entry, name) FOR_INTEGERS(entry, name), FOR_FLOATS(entry, name)
#define FOR_WORDS(entry, name)                                                                     \
    [PLAIT_I32] = entry(name##_u32), [PLAIT_I64] = entry(name##_u64), FOR_UNSIGNED(entry, name)
#define FOR_RINGS(entry, name) FOR_WORDS(entry, name), FOR_FLOATS(entry, name)
#define FOR_BITS(entry, name) FOR_BOOL(entry, name), FOR_WORDS(entry, name)
#define FOR_SIZES(name) [1] = name##_u8, [2] = name##_u16, [4] = name##_u32, [8] = name##_u64

/* clang-format off */
#define APPLY_TABLE                                                                                \
    [OP_BITCAST] = {FOR_WORDS(LOOP, same), [PLAIT_F32] = same_u32, [PLAIT_F64] = same_u64},        \
    [OP_NEG] = {FOR_RINGS(LOOP, neg)},                                                             \
    [OP_ABS] = {FOR_SIGNED(LOOP, abs), FOR_UNSIGNED(LOOP, same), FOR_FLOATS(LOOP, abs)},           \
    [OP_NOT] = {FOR_BITS(LOOP, not)},                                                              \
    [OP_SQRT] = {FOR_FLOATS(LOOP, sqrt)},                                                          \
    [OP_EXP] = {FOR_FLOATS(LOOP, exp)},                                                            \
    [OP_EXPM1] = {FOR_FLOATS(LOOP, expm1)},                                                        \
    [OP_LOG] = {FOR_FLOATS(LOOP, log)},                                                            \
    [OP_LOG1P] = {FOR_FLOATS(LOOP, log1p)},                                                        \
    [OP_LOG2] = {FOR_FLOATS(LOOP, log2)},                                                          \
    [OP_LOG10] = {FOR_FLOATS(LOOP, log10)},                                                        \
    [OP_SIN] = {FOR_FLOATS(LOOP, sin)},                                                            \
    [OP_COS] = {FOR_FLOATS(LOOP, cos)},                                                            \
    [OP_TAN] = {FOR_FLOATS(LOOP, tan)},                                                            \
    [OP_SINH] = {FOR_FLOATS(LOOP, sinh)},                                                          \
    [OP_COSH] = {FOR_FLOATS(LOOP, cosh)},                                                          \
    [OP_TANH] = {FOR_FLOATS(LOOP, tanh)},                                                          \
    [OP_ASINH] = {FOR_FLOATS(LOOP, asinh)},                                                        \
    [OP_ERF] = {FOR_FLOATS(LOOP, erf)},                                                            \
    [OP_CBRT] = {FOR_FLOATS(LOOP, cbrt)},                                                          \
    [OP_ERFC] = {FOR_FLOATS(LOOP, erfc)},                                                          \
    [OP_GAMMA] = {FOR_FLOATS(LOOP, gamma)},                                                        \
    [OP_LGAMMA] = {FOR_FLOATS(LOOP, lgamma)},                                                      \
    [OP_DIGAMMA] = {FOR_FLOATS(LOOP, digamma)},                                                    \
    [OP_FLOOR] = {FOR_FLOATS(LOOP, floor)},                                                        \
    [OP_CEIL] = {FOR_FLOATS(LOOP, ceil)},                                                          \
    [OP_TRUNC] = {FOR_FLOATS(LOOP, trunc)},                                                        \
    [OP_ROUND] = {FOR_FLOATS(LOOP, round)},                                                        \
    [OP_ADD] = {FOR_RINGS(LOOP, add)},                                                             \
    [OP_SUB] = {FOR_RINGS(LOOP, sub)},                                                             \
    [OP_MUL] = {FOR_RINGS(LOOP, mul)},                                                             \
    [OP_DIV] = {FOR_FLOATS(LOOP, div)},                                                            \
    [OP_COPYSIGN] = {FOR_FLOATS(LOOP, copysign)},                                                  \
    [OP_HYPOT] = {FOR_FLOATS(LOOP, hypot)},                                                        \
    [OP_ATAN2] = {FOR_FLOATS(LOOP, atan2)},                                                        \
    [OP_ZETA] = {FOR_FLOATS(LOOP, zeta)},                                                          \
    [OP_FLOOR_DIVIDE] = {FOR_NUMBERS(LOOP, floor_divide)},                                         \
    [OP_REMAINDER] = {FOR_NUMBERS(LOOP, remainder)},                                               \
    [OP_POW] = {FOR_NUMBERS(LOOP, pow)},                                                           \
    [OP_MAX] = {FOR_NUMBERS(LOOP, maximum)},                                                       \
    [OP_MIN] = {FOR_NUMBERS(LOOP, minimum)},                                                       \
    [OP_AND] = {FOR_BITS(LOOP, and)},                                                              \
    [OP_OR] = {FOR_BITS(LOOP, or)},                                                                \
    [OP_XOR] = {FOR_BITS(LOOP, xor)},                                                              \
    [OP_SHIFT_LEFT] = {FOR_WORDS(LOOP, shift_left)},                                               \
    [OP_SHIFT_RIGHT] = {FOR_INTEGERS(LOOP, shift_right)},                                          \
    [OP_GCD] = {FOR_INTEGERS(LOOP, gcd)},                                                          \
    [OP_EQUAL] = {FOR_BITS(LOOP, equal), FOR_FLOATS(LOOP, equal)},                                 \
    [OP_NOT_EQUAL] = {FOR_BITS(LOOP, not_equal), FOR_FLOATS(LOOP, not_equal)},                     \
    [OP_LESS] = {FOR_NUMBERS(LOOP, less)},                                                         \
    [OP_LESS_EQUAL] = {FOR_NUMBERS(LOOP, less_equal)},                                             \
    [OP_RANDOM] = {[PLAIT_I64] = random_u64, [PLAIT_U64] = random_u64},                            \
    [OP_WHERE] = {FOR_BITS(LOOP, where), [PLAIT_F32] = where_u32, [PLAIT_F64] = where_u64}

/* The casts from T, where U is the type whose loops give its narrow integers. */
#define CAST_ROW(T, U, to_i32, to_i64, to_u32, to_u64) {                                           \
    [PLAIT_BOOL] = cast_##T##_b8,                                                                  \
    [PLAIT_I8] = cast_##U##_i8, [PLAIT_I16] = cast_##U##_i16,                                      \
    [PLAIT_I32] = (to_i32), [PLAIT_I64] = (to_i64),                                                \
    [PLAIT_U8] = cast_##U##_u8, [PLAIT_U16] = cast_##U##_u16,                                      \
    [PLAIT_U32] = (to_u32), [PLAIT_U64] = (to_u64),                                                \
    [PLAIT_F16] = cast_##T##_f16, [PLAIT_BF16] = cast_##T##_bf16, FOR_FLOATS(LOOP, cast_##T)}

#define CAST_TABLE                                                                                 \
    [PLAIT_BOOL] = {                                                                               \
        [PLAIT_BOOL] = widen_b8,                                                                   \
        [PLAIT_I8] = widen_u8, [PLAIT_I16] = widen_u8, [PLAIT_I32] = widen_u8,                     \
        [PLAIT_U8] = widen_u8, [PLAIT_U16] = widen_u8, [PLAIT_U32] = widen_u8,                     \
        [PLAIT_I64] = cast_b8_u64, [PLAIT_U64] = cast_b8_u64,                                      \
        [PLAIT_F16] = cast_b8_f32, [PLAIT_BF16] = cast_b8_f32, FOR_FLOATS(LOOP, cast_b8)},         \
    [PLAIT_I32] = CAST_ROW(i32, u32, cast_u32_u32, cast_i32_i64, cast_u32_u32, cast_i32_i64),      \
    [PLAIT_U32] = CAST_ROW(u32, u32, cast_u32_u32, cast_u32_u64, cast_u32_u32, cast_u32_u64),      \
    [PLAIT_I64] = CAST_ROW(i64, u64, cast_u64_u32, cast_u64_u64, cast_u64_u32, cast_u64_u64),      \
    [PLAIT_U64] = CAST_ROW(u64, u64, cast_u64_u32, cast_u64_u64, cast_u64_u32, cast_u64_u64),      \
    [PLAIT_F32] = CAST_ROW(f32, f32, cast_f32_i32, cast_f32_i64, cast_f32_u32, cast_f32_u64),      \
    [PLAIT_F64] = CAST_ROW(f64, f64, cast_f64_i32, cast_f64_i64, cast_f64_u32, cast_f64_u64)

#define INSTRUCTION_TABLE                                                                          \
    [IR_FAST_EXP2] = {[PLAIT_F32] = exp2_f32},                                                     \
    [IR_FAST_LOG2] = {[PLAIT_F32] = log2_f32},                                                     \
    [IR_FAST_RECIPROCAL] = {[PLAIT_F32] = reciprocal_f32},                                         \
    [IR_LEADING_ZEROS] = {[PLAIT_U32] = leading_zeros_u32},                                        \
    [IR_DIV] = {[PLAIT_U32] = quotient_u32, [PLAIT_U64] = floor_divide_u64},                       \
    [IR_REM] = {[PLAIT_U32] = rest_u32},                                                           \
    [IR_MUL_HIGH] = {[PLAIT_U32] = mul_high_u32},                                                  \
    [IR_SHIFT_LEFT] = {[PLAIT_I64] = wide_left_u64, [PLAIT_U64] = wide_left_u64},                  \
    [IR_SHIFT_RIGHT] = {[PLAIT_I64] = wide_right_i64, [PLAIT_U64] = wide_right_u64},               \
    [IR_FMA] = {FOR_FLOATS(LOOP, fma)},                                                            \
    [IR_JOIN] = {[PLAIT_I64] = join_u32, [PLAIT_U64] = join_u32, [PLAIT_F64] = join_u32},          \
    [IR_LOW] = {[PLAIT_U32] = cast_u64_u32},                                                       \
    [IR_HIGH] = {[PLAIT_U32] = high_u64},                                                          \
    [IR_TO_F16_BITS] = {[PLAIT_U32] = to_f16_bits},                                                \
    [IR_FROM_F16_BITS] = {[PLAIT_F32] = from_f16_bits}

#define LOAD_ROW(T) {[1] = load_1_##T, [2] = load_2_##T, [4] = load_4_##T}
#define STORE_ROW(T)                                                                               \
    {[1] = store_1_##T, [2] = store_2_##T, [4] = store_4_##T, [8] = store_8_##T,                   \
     [16] = store_16_##T}

#define LOOP_TABLE(isa) {                                                                          \
    .name = (isa),                                                                                 \
    .vector_bytes = VECTOR_BYTES,                                                                  \
    .tile_vectors = TILE_VECTORS,                                                                  \
    .apply = {APPLY_TABLE},                                                                        \
    .cast = {CAST_TABLE},                                                                          \
    .widen = {[PLAIT_BOOL] = widen_b8,                                                             \
              [PLAIT_I8] = widen_i8, [PLAIT_I16] = widen_i16,                                      \
              [PLAIT_U8] = widen_u8, [PLAIT_U16] = widen_u16,                                      \
              [PLAIT_F16] = widen_f16, [PLAIT_BF16] = widen_bf16},                                 \
    .narrow = {[PLAIT_I8] = narrow_u8, [PLAIT_I16] = narrow_u16,                                   \
               [PLAIT_U8] = narrow_u8, [PLAIT_U16] = narrow_u16,                                   \
               [PLAIT_F16] = narrow_f16, [PLAIT_BF16] = narrow_bf16},                              \
    .reduce = {[OP_ADD] = {FOR_RINGS(REDUCTION, add)},                                             \
               [OP_MUL] = {FOR_RINGS(REDUCTION, mul)},                                             \
               [OP_MAX] = {FOR_NUMBERS(REDUCTION, max)},                                           \
               [OP_MIN] = {FOR_NUMBERS(REDUCTION, min)},                                           \
               [OP_AND] = {FOR_BOOL(REDUCTION, all)},                                              \
               [OP_OR] = {FOR_BOOL(REDUCTION, any)}},                                              \
    .dot = {FOR_FLOATS(LOOP, dot)},                                                                \
    .multiply = {FOR_RINGS(LOOP, multiply)},                                                       \
    .copy = {FOR_SIZES(copy)},                                                                     \
    .count = {[4] = count_u32, [8] = count_u64},                                                   \
    .repeat = {FOR_SIZES(repeat)},                                                                 \
    .gather = {FOR_SIZES(gather)},                                                                 \
    .instruction = {INSTRUCTION_TABLE},                                                            \
    .load = {LOAD_ROW(u32), LOAD_ROW(u64)},                                                        \
    .store = {STORE_ROW(u32), STORE_ROW(u64)},                                                     \
    .regroup = {[REGROUP_SPLIT] = split_lanes, [REGROUP_LEAVE] = leave_lanes,                      \
                [REGROUP_SWAP] = swap_lanes, [REGROUP_JOIN] = join_lanes}}
/* clang-format on */

#endif
