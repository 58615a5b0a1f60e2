/* Small tensors that a test spells out. */
#ifndef TESTS_SUPPORT_LITERAL_H
#define TESTS_SUPPORT_LITERAL_H

#include "harness.h"

/* 0, 1, 2, ... in row-major order. */
#define COUNTING(dtype, ...)                                                                       \
    plait_reshape(counting(dtype, shape_size(PLAIT_SHAPE(__VA_ARGS__))), PLAIT_SHAPE(__VA_ARGS__))

/* CHECK_VALUES() that also checks the dtype and shape. For an empty shape, give any one value. */
#define CHECK_TENSOR(tensor, dtype, shape, ...)                                                    \
    check_tensor(HERE(#tensor), tensor, array_of(dtype, shape, NUMBERS(__VA_ARGS__)))

#endif
