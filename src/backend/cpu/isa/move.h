/* Copies between layouts. Each is written once for any element size, and specialised by inlining.
 */
#ifndef PLAIT_BACKEND_CPU_ISA_MOVE_H
#define PLAIT_BACKEND_CPU_ISA_MOVE_H

#include "backend/cpu/isa/vector.h"

/* Rows are moved in runs of this many elements, the last of which may overlap the one before. */
enum { RUN = 8, LONG_ROW_BYTES = 1024 };

typedef u8 Line __attribute__((vector_size(16)));

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Line){__VA_ARGS__})
#endif

/* The source of byte `i` when elements of `size` bytes are taken from two lines in turn. */
#define ZIP_BYTE(i, size, start)                                                                   \
    ((start) + (i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16)
#define ZIP_FOUR(i, size, start)                                                                   \
    ZIP_BYTE(i, size, start), ZIP_BYTE((i) + 1, size, start), ZIP_BYTE((i) + 2, size, start),      \
        ZIP_BYTE((i) + 3, size, start)
#define ZIP(a, b, size, start)                                                                     \
    SHUFFLE(a, b, ZIP_FOUR(0, size, start), ZIP_FOUR(4, size, start), ZIP_FOUR(8, size, start),    \
            ZIP_FOUR(12, size, start))

INLINE void zip(Line *pair, Line a, Line b, int size) {
    switch (size) {
    case 1: pair[0] = ZIP(a, b, 1, 0), pair[1] = ZIP(a, b, 1, 8); break;
    case 2: pair[0] = ZIP(a, b, 2, 0), pair[1] = ZIP(a, b, 2, 8); break;
    case 4: pair[0] = ZIP(a, b, 4, 0), pair[1] = ZIP(a, b, 4, 8); break;
    default: pair[0] = ZIP(a, b, 8, 0), pair[1] = ZIP(a, b, 8, 8); break;
    }
}

/* Interleaving the two halves of a square of side n, log2(n) times over, transposes it. */
INLINE void transpose_square(char *to, i64 to_stride, const char *from, i64 from_stride, int size) {
    const int side = 16 / size;
    Line lines[16];
    Line zipped[16];
    UNROLL for (int i = 0; i < side; i++) memcpy(&lines[i], from + i * from_stride, sizeof(Line));
    UNROLL for (int round = 0; round < __builtin_ctz(side); round++) {
        UNROLL for (int i = 0; i < side / 2; i++) {
            zip(&zipped[2 * i], lines[i], lines[i + side / 2], size);
        }
        UNROLL for (int i = 0; i < side; i++) lines[i] = zipped[i];
    }
    UNROLL for (int i = 0; i < side; i++) memcpy(to + i * to_stride, &lines[i], sizeof(Line));
}

/* Walks along the source, whose cache lines may all fall in one set and so cannot be revisited. */
INLINE void transpose_plane(char *to, const char *from, Plane plane, int size) {
    const int side = 16 / size;
    for (i64 j = 0; j < plane.columns; j += side) {
        i64 column = min_i64(j, plane.columns - side);
        for (i64 i = 0; i < plane.rows; i += side) {
            i64 row = min_i64(i, plane.rows - side);
            transpose_square(to + (row * plane.to_row + column) * size, plane.to_row * size,
                             from + (column * plane.from_column + row) * size,
                             plane.from_column * size, size);
        }
    }
}

INLINE void copy_row(char *to, const char *from, i64 count, int size) {
    if (count * size >= LONG_ROW_BYTES) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    for (i64 i = 0; i < count; i += RUN) {
        i64 start = min_i64(i, count - RUN) * size;
        memcpy(to + start, from + start, (size_t)RUN * size);
    }
}

INLINE void fill_row(char *to, const char *from, i64 count, int size) {
    char element[8];
    memcpy(element, from, size);
    for (i64 i = 0; i < count; i += RUN) {
        char *run = to + min_i64(i, count - RUN) * size;
        UNROLL for (int j = 0; j < RUN; j++) memcpy(run + j * size, element, size);
    }
}

INLINE void copy_elements(char *to, const char *from, Plane plane, int size) {
    for (i64 row = 0; row < plane.rows; row++) {
        _Pragma("GCC unroll 4") for (i64 column = 0; column < plane.columns; column++) {
            memcpy(to + (row * plane.to_row + column * plane.to_column) * size,
                   from + (row * plane.from_row + column * plane.from_column) * size, size);
        }
    }
}

INLINE Plane turned(Plane plane) {
    return (Plane){plane.columns, plane.rows,        plane.to_column,
                   plane.to_row,  plane.from_column, plane.from_row};
}

/* Makes the inner loop a long one, and if possible a contiguous one. */
INLINE Plane oriented(Plane plane) {
    bool has_short_rows = plane.columns < RUN && plane.rows > plane.columns;
    bool writes_columns = plane.to_column != 1 && plane.to_row == 1 && plane.rows >= RUN;
    return has_short_rows || writes_columns ? turned(plane) : plane;
}

INLINE void copy_plane(char *to, const char *from, Plane plane, int size) {
    bool writes_runs = plane.to_column == 1 && plane.columns >= RUN;
    if (writes_runs && plane.from_column == 1) {
        for (i64 i = 0; i < plane.rows; i++) {
            copy_row(to + i * plane.to_row * size, from + i * plane.from_row * size, plane.columns,
                     size);
        }
    } else if (writes_runs && plane.from_column == 0) {
        for (i64 i = 0; i < plane.rows; i++) {
            fill_row(to + i * plane.to_row * size, from + i * plane.from_row * size, plane.columns,
                     size);
        }
    } else if (writes_runs && plane.from_row == 1 &&
               min_i64(plane.rows, plane.columns) >= 16 / size) {
        transpose_plane(to, from, plane, size);
    } else {
        copy_elements(to, from, plane, size);
    }
}

#define MOVE_LOOPS(T)                                                                              \
    static void copy_##T(void *to, const void *from, const Plane *plane) {                         \
        copy_plane(to, from, oriented(*plane), sizeof(T));                                         \
    }                                                                                              \
    static void repeat_##T(void *chunk, const void *element) {                                     \
        T value;                                                                                   \
        memcpy(&value, element, sizeof value);                                                     \
        for (int i = 0; i < CHUNK; i++) ((T *)chunk)[i] = value;                                   \
    }                                                                                              \
    static void gather_##T(void *out, const void *base, const i64 *offsets, i64 count) {           \
        for (i64 i = 0; i < count; i++) ((T *)out)[i] = ((const T *)base)[offsets[i]];             \
    }

#define COUNT_LOOP(T)                                                                              \
    static void count_##T(void *to, const void *from, const Plane *given) {                        \
        const Plane plane = oriented(*given);                                                      \
        for (i64 row = 0; row < plane.rows; row++) {                                               \
            T offset = (T)(*(const i64 *)from + row * plane.from_row);                             \
            for (i64 i = 0; i < plane.columns; i++, offset += (T)plane.from_column) {              \
                ((T *)to)[row * plane.to_row + i * plane.to_column] = offset;                      \
            }                                                                                      \
        }                                                                                          \
    }

MOVE_LOOPS(u8)
MOVE_LOOPS(u16)
MOVE_LOOPS(u32)
MOVE_LOOPS(u64)
COUNT_LOOP(u32)
COUNT_LOOP(u64)

#endif
