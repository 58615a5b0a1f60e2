#include "core/dtype.h"

static const struct {
    const char *name;
    size_t size;
    plait_dtype computed;
    int precision;
} FACTS[] = {
    [PLAIT_NO_DTYPE] = {"invalid", 0, PLAIT_NO_DTYPE, 0},
    [PLAIT_BOOL] = {"bool", 1, PLAIT_BOOL, 0},
    [PLAIT_I8] = {"i8", 1, PLAIT_I32, 0},
    [PLAIT_I16] = {"i16", 2, PLAIT_I32, 0},
    [PLAIT_I32] = {"i32", 4, PLAIT_I32, 0},
    [PLAIT_I64] = {"i64", 8, PLAIT_I64, 0},
    [PLAIT_U8] = {"u8", 1, PLAIT_U32, 0},
    [PLAIT_U16] = {"u16", 2, PLAIT_U32, 0},
    [PLAIT_U32] = {"u32", 4, PLAIT_U32, 0},
    [PLAIT_U64] = {"u64", 8, PLAIT_U64, 0},
    [PLAIT_F16] = {"f16", 2, PLAIT_F32, 11},
    [PLAIT_BF16] = {"bf16", 2, PLAIT_F32, 8},
    [PLAIT_F32] = {"f32", 4, PLAIT_F32, 24},
    [PLAIT_F64] = {"f64", 8, PLAIT_F64, 53},
    [PLAIT_COMPLEX64] = {"complex64", 8, PLAIT_COMPLEX64, 24},
    [PLAIT_COMPLEX128] = {"complex128", 16, PLAIT_COMPLEX128, 53},
};

const char *plait_dtype_name(plait_dtype dtype) {
    return FACTS[dtype_is_valid(dtype) ? dtype : PLAIT_NO_DTYPE].name;
}

size_t plait_dtype_size(plait_dtype dtype) {
    return dtype_is_valid(dtype) ? FACTS[dtype].size : 0;
}

plait_dtype dtype_computed(plait_dtype dtype) {
    return FACTS[dtype].computed;
}

int dtype_precision(plait_dtype dtype) {
    return FACTS[dtype].precision;
}

static plait_dtype promote_mixed_signs(plait_dtype with_sign, plait_dtype without) {
    if (FACTS[with_sign].size > FACTS[without].size) return with_sign;
    if (without == PLAIT_U64) return PLAIT_NO_DTYPE;
    return (plait_dtype)(PLAIT_I16 + (without - PLAIT_U8));
}

/* The enumerators rise by kind, and within a kind by size. */
plait_dtype dtype_promote(plait_dtype a, plait_dtype b) {
    plait_dtype low = a < b ? a : b;
    plait_dtype high = a < b ? b : a;
    if (low == PLAIT_F16 && high == PLAIT_BF16) return PLAIT_F32;
    if (low == PLAIT_F64 && high == PLAIT_COMPLEX64) return PLAIT_COMPLEX128;
    if (dtype_is_signed(low) && dtype_is_unsigned(high)) return promote_mixed_signs(low, high);
    return high;
}

uint64_t dtype_highest(plait_dtype dtype) {
    if (dtype == PLAIT_BOOL) return 1;
    return UINT64_MAX >> (64 - 8 * FACTS[dtype].size + dtype_is_signed(dtype));
}

int64_t dtype_lowest(plait_dtype dtype) {
    return dtype_is_signed(dtype) ? -(int64_t)dtype_highest(dtype) - 1 : 0;
}
