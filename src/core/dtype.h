/* Facts about element types. Every function here but dtype_is_valid() takes a valid dtype. */
#ifndef PLAIT_CORE_DTYPE_H
#define PLAIT_CORE_DTYPE_H

#include "core/common.h"

/* Past the real dtypes, which are all that kernels see. */
enum { DTYPE_END = PLAIT_F64 + 1 };

static inline bool dtype_is_valid(plait_dtype dtype) {
    return dtype >= PLAIT_BOOL && dtype <= PLAIT_COMPLEX128;
}

static inline bool dtype_is_complex(plait_dtype dtype) {
    return dtype == PLAIT_COMPLEX64 || dtype == PLAIT_COMPLEX128;
}

/* The dtype of each part of a complex number, or a real dtype itself. */
static inline plait_dtype dtype_part(plait_dtype dtype) {
    if (!dtype_is_complex(dtype)) return dtype;
    return dtype == PLAIT_COMPLEX64 ? PLAIT_F32 : PLAIT_F64;
}

static inline int dtype_part_count(plait_dtype dtype) {
    return 1 + dtype_is_complex(dtype);
}

static inline bool dtype_is_float(plait_dtype dtype) {
    return dtype >= PLAIT_F16 && dtype <= PLAIT_F64;
}

/* Whether it can have a gradient. */
static inline bool dtype_is_inexact(plait_dtype dtype) {
    return dtype_is_float(dtype_part(dtype));
}

static inline bool dtype_is_signed(plait_dtype dtype) {
    return dtype >= PLAIT_I8 && dtype <= PLAIT_I64;
}

static inline bool dtype_is_unsigned(plait_dtype dtype) {
    return dtype >= PLAIT_U8 && dtype <= PLAIT_U64;
}

static inline bool dtype_is_integer(plait_dtype dtype) {
    return dtype_is_signed(dtype) || dtype_is_unsigned(dtype);
}

/* The type that holds a value of `dtype` inside a kernel: bool, i32, u32, i64, u64, f32 or f64. */
plait_dtype dtype_computed(plait_dtype dtype);

/* The common dtype of two tensors, or PLAIT_NO_DTYPE if there is none. */
plait_dtype dtype_promote(plait_dtype a, plait_dtype b);

/* The range of an integer dtype or bool. */
int64_t dtype_lowest(plait_dtype dtype);
uint64_t dtype_highest(plait_dtype dtype);

/* The bits of a float dtype's significand, the implied one included. */
int dtype_precision(plait_dtype dtype);

#endif
