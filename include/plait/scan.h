/* Running totals along an axis. Floats are combined in an order that depends only on the shape, the
 * layout and the device, and f16 and bf16 accumulate in f32. */
#ifndef PLAIT_SCAN_H
#define PLAIT_SCAN_H

#include <plait/base.h>

/** The running sum, with the dtype that plait_sum() gives. With `includes_initial` it begins with
 *  0, and is one longer. */
PLAIT_API plait_tensor plait_cumulative_sum(plait_tensor x, int axis, bool includes_initial);

/** The running product, likewise. Its initial value is 1. After a zero, finite factors leave it
 *  zero. */
PLAIT_API plait_tensor plait_cumulative_prod(plait_tensor x, int axis, bool includes_initial);

/** The largest element so far, or NaN from the first NaN on. Not for complex. */
PLAIT_API plait_tensor plait_cumulative_max(plait_tensor x, int axis);

/** The smallest element so far, or NaN from the first NaN on. Not for complex. */
PLAIT_API plait_tensor plait_cumulative_min(plait_tensor x, int axis);

/** How values are combined. Sums and products have the dtype that plait_sum() gives. */
typedef enum plait_combiner {
    PLAIT_COMBINE_SUM = 0,
    PLAIT_COMBINE_PROD = 1,
    PLAIT_COMBINE_MAX = 2,
    PLAIT_COMBINE_MIN = 3
} plait_combiner;

/* In these two, `keys` is a vector with one element for each position along `axis` of `values`. A
 * run is a stretch of equal keys that are adjacent: sort by key first to bring all together. Each
 * NaN key is a run of its own. Gradients flow to `values`. */

/** The running total of `values` along `axis`, which starts again with each run. */
PLAIT_API plait_tensor plait_scan_by_key(plait_tensor keys, plait_tensor values, int axis,
                                         plait_combiner combiner);

/** The key and the total of each run. Their shapes depend on the data. Either may be NULL. */
PLAIT_API plait_status plait_reduce_by_key(plait_tensor keys, plait_tensor values, int axis,
                                           plait_combiner combiner, plait_tensor *run_keys,
                                           plait_tensor *totals);

#endif
