#include "support.h"

#include "core/half.h"
#include "core/philox.h"

#include <stdlib.h>

uint64_t random_bits(void) {
    static uint64_t position;
    position += 2;
    return (uint64_t)philox_word(1, position) << 32 | philox_word(1, position + 1);
}

int64_t random_below(int64_t limit) {
    return (int64_t)(random_bits() % (uint64_t)limit);
}

Span span_new(int64_t count, plait_dtype dtype) {
    size_t size = (size_t)round_up(count * (int64_t)plait_dtype_size(dtype), 16);
    Span span = {calloc(1, size), 0, size};
    assert_non_null(span.memory);
    return span;
}

void span_free(Span span) {
    free(span.memory);
}

void span_set(Span span, plait_dtype dtype, int64_t index, double value) {
    void *data = span_data(span);
    switch (dtype) {
    case PLAIT_I8:
    case PLAIT_U8: ((uint8_t *)data)[index] = (uint8_t)(int64_t)value; break;
    case PLAIT_I16:
    case PLAIT_U16: ((uint16_t *)data)[index] = (uint16_t)(int64_t)value; break;
    case PLAIT_I32:
    case PLAIT_U32: ((uint32_t *)data)[index] = (uint32_t)(int64_t)value; break;
    case PLAIT_F16: ((uint16_t *)data)[index] = f32_to_f16((float)value); break;
    case PLAIT_BF16: ((uint16_t *)data)[index] = f32_to_bf16((float)value); break;
    case PLAIT_F32: ((float *)data)[index] = (float)value; break;
    case PLAIT_F64: ((double *)data)[index] = value; break;
    default: ((int64_t *)data)[index] = (int64_t)value; break;
    }
}

/* Unsigned elements read as signed ones, which is enough to compare them. */
double span_get(Span span, plait_dtype dtype, int64_t index) {
    const void *data = span_data(span);
    if (dtype == PLAIT_F16) return f16_to_f32(((const uint16_t *)data)[index]);
    if (dtype == PLAIT_BF16) return bf16_to_f32(((const uint16_t *)data)[index]);
    if (dtype == PLAIT_F32) return ((const float *)data)[index];
    if (dtype == PLAIT_F64) return ((const double *)data)[index];
    switch (plait_dtype_size(dtype)) {
    case 1: return ((const int8_t *)data)[index];
    case 2: return ((const int16_t *)data)[index];
    case 4: return ((const int32_t *)data)[index];
    default: return (double)((const int64_t *)data)[index];
    }
}

double rounded_to(plait_dtype dtype, double value) {
    _Alignas(double) char element[sizeof(double)];
    Span span = {(Memory *)element, 0, sizeof element};
    span_set(span, dtype, 0, value);
    return span_get(span, dtype, 0);
}

void on_each_build(void **state) {
    const Check *check = *state;
    const Loops *builds[MAX_ISAS];
    size_t count = loops_supported(builds);
    for (size_t i = 0; i < count; i++) {
        Driver *driver = NULL;
        assert_int_equal(CPU_BACKEND.open(0, &PORTABLE_FLOOR, &driver), PLAIT_OK);
        ((Cpu *)driver)->loops = builds[i];
        print_message("  with the %s loops\n", builds[i]->name);
        check->run((Cpu *)driver);
        CPU_BACKEND.close(driver);
    }
}
