/* Numbers as text, each in the form that lines it up with the others of its tensor. */
#ifndef PLAIT_OPS_FORMAT_ELEMENTS_H
#define PLAIT_OPS_FORMAT_ELEMENTS_H

#include "core/bytes.h"

/* How the reals of a tensor, or the real or imaginary parts of one, are written. */
typedef struct {
    plait_dtype dtype;
    bool always_has_sign;
    bool has_exponent;
    int precision;
    int whole_width; /* Before the point, with the sign. */
    int fraction_width;
    int exponent_width; /* Its digits alone. */
} Column;

typedef struct {
    plait_dtype dtype;
    const char *data;
    Column columns[2]; /* By Part. */
} Elements;

/* Chooses the form for `count` elements in memory, which must outlast the result. */
Elements elements_survey(plait_dtype dtype, const void *data, int64_t count, int precision);

void elements_write(const Elements *elements, int64_t position, Bytes *text);

/* One element in memory, as str() writes a NumPy scalar. */
void element_write_alone(plait_dtype dtype, const void *element, Bytes *text);

#endif
