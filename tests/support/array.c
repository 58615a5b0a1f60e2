#include "array.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool dtype_is_float(plait_dtype dtype) {
    return dtype >= PLAIT_F16;
}

bool dtype_is_complex(plait_dtype dtype) {
    return dtype == PLAIT_COMPLEX64 || dtype == PLAIT_COMPLEX128;
}

bool dtype_is_signed(plait_dtype dtype) {
    return dtype >= PLAIT_I8 && dtype <= PLAIT_I64;
}

int dtype_bits(plait_dtype dtype) {
    static const int bits[] = {0, 8, 8, 16, 32, 64, 8, 16, 32, 64, 16, 16, 32, 64};
    return bits[dtype];
}

int dtype_significant_bits(plait_dtype dtype) {
    return dtype == PLAIT_F16 ? 11 : dtype == PLAIT_BF16 ? 8 : dtype == PLAIT_F32 ? 24 : 53;
}

plait_dtype dtype_working(plait_dtype dtype) {
    return dtype == PLAIT_F64 ? PLAIT_F64 : PLAIT_F32;
}

double dtype_epsilon(plait_dtype dtype) {
    return 2.0 / (double)((int64_t)1 << dtype_significant_bits(dtype));
}

double dtype_smallest_normal(plait_dtype dtype) {
    return dtype == PLAIT_F16 ? 0x1p-14 : dtype == PLAIT_F64 ? DBL_MIN : FLT_MIN;
}

/* The gap between neighbouring values of a 16-bit float near `value`. */
static double narrow_step(plait_dtype dtype, double value) {
    int exponent = ilogb(fmax(fabs(value), dtype_smallest_normal(dtype)));
    return ldexp(dtype_epsilon(dtype), exponent);
}

double dtype_round(plait_dtype dtype, long double value) {
    if (dtype == PLAIT_F32) return (float)value;
    if (dtype == PLAIT_F64 || !isfinite((double)value)) return (double)value;
    double step = narrow_step(dtype, (double)value);
    double rounded = (double)(rintl(value / step) * step);
    double overflow = dtype == PLAIT_F16 ? 0x1p16 : 0x1p128;
    return fabs(rounded) >= overflow ? copysign(INFINITY, rounded) : rounded;
}

int64_t dtype_wrap(plait_dtype dtype, uint64_t bits) {
    if (dtype == PLAIT_BOOL) return bits != 0;
    int unused = 64 - dtype_bits(dtype);
    if (dtype_is_signed(dtype)) return (int64_t)(bits << unused) >> unused;
    return (int64_t)((bits << unused) >> unused);
}

double distance_between(double a, double b) {
    if (isnan(a) || isnan(b)) return isnan(a) && isnan(b) ? 0 : INFINITY;
    return a == b ? 0 : fabs(a - b);
}

Element element_between(plait_dtype dtype, double value, double low, double high) {
    Element element = {.real = dtype_round(dtype, value)};
    if (low != value || high != value)
        element.slack = fmax(distance_between(dtype_round(dtype, low), element.real),
                             distance_between(dtype_round(dtype, high), element.real));
    return element;
}

static int64_t saturate(plait_dtype dtype, double value) {
    if (dtype == PLAIT_BOOL) return value != 0;
    if (isnan(value)) return 0;
    int magnitude_bits = dtype_bits(dtype) - dtype_is_signed(dtype);
    uint64_t largest =
        magnitude_bits == 64 ? UINT64_MAX : ((uint64_t)1 << (magnitude_bits & 63)) - 1;
    double limit = ldexp(1, magnitude_bits);
    if (value >= limit) return (int64_t)largest;
    if (!dtype_is_signed(dtype)) return value <= 0 ? 0 : (int64_t)(uint64_t)value;
    return value <= -limit ? (int64_t)~largest : (int64_t)value;
}

static Element convert_float(Element element, plait_dtype to) {
    double low = element.real - element.slack, high = element.real + element.slack;
    if (dtype_is_float(to)) return element_between(to, element.real, low, high);
    Element result = {.whole = saturate(to, element.real)};
    bool may_be_zero = to == PLAIT_BOOL && element.slack > 0 && low <= 0 && high >= 0;
    if (may_be_zero || saturate(to, low) != saturate(to, high)) result.slack = INFINITY;
    return result;
}

Element element_convert(Element element, plait_dtype from, plait_dtype to) {
    if (from == to) return element;
    Element result = {.whole = 0};
    if (dtype_is_float(from))
        result = convert_float(element, to);
    else if (!dtype_is_float(to))
        result.whole = dtype_wrap(to, (uint64_t)element.whole);
    else if (from == PLAIT_U64)
        result.real = dtype_round(to, (long double)(uint64_t)element.whole);
    else
        result.real = dtype_round(to, (long double)element.whole);
    if (isinf(element.slack)) result.slack = INFINITY;
    return result;
}

int64_t shape_size(plait_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++) size *= shape.dims[axis];
    return size;
}

bool shape_equal(plait_shape a, plait_shape b) {
    return a.rank == b.rank &&
           (a.rank <= 0 || memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0);
}

const char *shape_text(plait_shape shape) {
    static char texts[8][PLAIT_MAX_RANK * 24];
    static unsigned next;
    char *text = texts[next++ % COUNT_OF(texts)];
    size_t used = 1;
    text[0] = '(';
    for (int axis = 0; axis < shape.rank; axis++)
        used += (size_t)snprintf(text + used, sizeof texts[0] - used, axis ? ", %lld" : "%lld",
                                 (long long)shape.dims[axis]);
    memcpy(text + used, ")", 2);
    return text;
}

static Array *newest;

void *allocate_zeroed(size_t bytes) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) abort();
    return memory;
}

Array *array_new(plait_dtype dtype, plait_shape shape) {
    int64_t size = shape_size(shape);
    Array *array = allocate_zeroed(sizeof(Array) + (size_t)size * sizeof(Element));
    *array = (Array){.dtype = dtype, .shape = shape, .size = size, .older = newest};
    newest = array;
    return array;
}

void arrays_release(void) {
    while (newest) {
        Array *older = newest->older;
        free(newest);
        newest = older;
    }
}

Array *array_error(plait_status status) {
    Array *array = array_new(PLAIT_BOOL, PLAIT_SHAPE());
    array->status = status;
    return array;
}

Array *array_convert(const Array *array, plait_dtype dtype) {
    Array *result = array_new(dtype, array->shape);
    for (int64_t i = 0; i < array->size; i++)
        result->at[i] = element_convert(array->at[i], array->dtype, dtype);
    return result;
}

Array *array_copy(const Array *array) {
    Array *copy = array_convert(array, array->dtype);
    copy->weak = array->weak;
    return copy;
}

Array *array_of(plait_dtype dtype, plait_shape shape, const double *values) {
    Array *array = array_new(dtype, shape);
    for (int64_t i = 0; i < array->size; i++)
        array->at[i] = element_convert((Element){.real = values[i]}, PLAIT_F64, dtype);
    return array;
}

Array *array_weak(plait_dtype dtype, double value) {
    Array *array = array_new(dtype, PLAIT_SHAPE());
    array->at[0] = element_convert((Element){.real = value}, PLAIT_F64, dtype);
    array->weak = true;
    return array;
}

double array_number(const Array *array, int64_t position) {
    return element_convert(array->at[position], array->dtype, PLAIT_F64).real;
}

/* A 16-bit float's codes count up through its magnitudes, one step each. */
static uint64_t encode_narrow(plait_dtype dtype, double value) {
    uint64_t sign = signbit(value) ? 0x8000 : 0, infinity = dtype == PLAIT_F16 ? 0x7C00 : 0x7F80;
    if (isnan(value)) return 0x7FFF;
    if (isinf(value)) return sign | infinity;
    double step = narrow_step(dtype, value);
    uint64_t doublings = (uint64_t)ilogb(step / narrow_step(dtype, 0));
    return sign |
           ((doublings << (dtype_significant_bits(dtype) - 1)) + (uint64_t)(fabs(value) / step));
}

static double decode_narrow(plait_dtype dtype, uint64_t code) {
    uint64_t magnitude = code & 0x7FFF, infinity = encode_narrow(dtype, INFINITY);
    if (magnitude > infinity) return NAN;
    int fraction_bits = dtype_significant_bits(dtype) - 1;
    uint64_t doublings = magnitude >> fraction_bits ? (magnitude >> fraction_bits) - 1 : 0;
    double steps = (double)(magnitude - (doublings << fraction_bits));
    double value = ldexp(steps * narrow_step(dtype, 0), (int)doublings);
    if (magnitude == infinity) value = INFINITY;
    return code & 0x8000 ? -value : value;
}

/* Elements are stored as the low bytes of these words, so the host must be little-endian. */
typedef union Word {
    uint64_t bits;
    float f32;
    double f64;
} Word;

static Word encode(plait_dtype dtype, Element element) {
    if (dtype == PLAIT_F64) return (Word){.f64 = element.real};
    if (dtype == PLAIT_F32) return (Word){.f32 = (float)element.real};
    if (dtype_is_float(dtype)) return (Word){.bits = encode_narrow(dtype, element.real)};
    return (Word){.bits = (uint64_t)element.whole};
}

static Element decode(plait_dtype dtype, Word word) {
    if (dtype == PLAIT_F64) return (Element){.real = word.f64};
    if (dtype == PLAIT_F32) return (Element){.real = word.f32};
    if (dtype_is_float(dtype)) return (Element){.real = decode_narrow(dtype, word.bits)};
    /* Reading a bool as its byte shows one that is neither 0 nor 1. */
    return (Element){.whole = dtype_wrap(dtype == PLAIT_BOOL ? PLAIT_U8 : dtype, word.bits)};
}

plait_tensor array_upload(const Array *array, plait_device device) {
    if (array->weak && array->dtype == PLAIT_F64) return plait_float(array->at[0].real);
    if (array->weak && array->dtype == PLAIT_I64) return plait_int(array->at[0].whole);
    if (array->weak) return plait_bool(array->at[0].whole != 0);
    size_t width = (size_t)dtype_bits(array->dtype) / 8;
    char *bytes = allocate_zeroed((size_t)array->size * width);
    for (int64_t i = 0; i < array->size; i++) {
        Word word = encode(array->dtype, array->at[i]);
        memcpy(bytes + (size_t)i * width, &word, width);
    }
    plait_tensor tensor = plait_from_host(device, array->dtype, array->shape, bytes);
    free(bytes);
    return tensor;
}

Array *array_download(plait_tensor tensor) {
    plait_status status = plait_status_of(tensor);
    if (status != PLAIT_OK) return array_error(status);
    Array *array = array_new(plait_dtype_of(tensor), plait_shape_of(tensor));
    size_t width = (size_t)dtype_bits(array->dtype) / 8;
    char *bytes = allocate_zeroed((size_t)array->size * width);
    array->status = plait_read(tensor, bytes, (size_t)array->size * width);
    for (int64_t i = 0; i < array->size; i++) {
        Word word = {0};
        memcpy(&word, bytes + (size_t)i * width, width);
        array->at[i] = decode(array->dtype, word);
    }
    free(bytes);
    return array;
}
