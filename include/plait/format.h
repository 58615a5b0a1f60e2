/* Tensors as text, laid out as NumPy lays them out. */
#ifndef PLAIT_FORMAT_H
#define PLAIT_FORMAT_H

#include <plait/base.h>

/** Zero is the default of every field. Set `size` to the struct's sizeof. For a `precision` or a
 *  `threshold` of 0, give PLAIT_ZERO. */
typedef struct plait_format_options {
    size_t size;
    int32_t precision;  /**< The most digits after the point; 8 by default. */
    int32_t line_width; /**< 75 by default. */
    int64_t threshold;  /**< Above this many elements, only the edges show; 1,000 by default. */
    int32_t edge_items; /**< How many show at each edge; 3 by default. */
    int32_t indent;     /**< The column at which the text begins. */
    bool commas;        /**< As in NumPy's repr(), rather than its str(). */
} plait_format_options;

/** Evaluates `x`, waits, and writes it as snprintf() would: at most `capacity` bytes, the last of
 *  them zero. `length`, which may be NULL, gets the length of the whole text. `options` may be
 *  NULL, and so may `text` if `capacity` is 0. Only the elements that show are fetched, of which
 *  there may be 2^26. The C locale has no effect. bf16 is written by the rules for f16. */
PLAIT_API plait_status plait_format(plait_tensor x, const plait_format_options *options, char *text,
                                    size_t capacity, size_t *length);

#endif
