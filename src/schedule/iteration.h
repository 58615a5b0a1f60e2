/* Turns the axes of a group's tensors into the axes of its kernel. */
#ifndef PLAIT_SCHEDULE_ITERATION_H
#define PLAIT_SCHEDULE_ITERATION_H

#include "schedule/index_map.h"

/* `geometry` comes with the strides of `space`. Puts the `reduced` axes last, drops axes of size 1
 * and joins those that every access treats as one. Then sets the fusion's ranks, and by the strides
 * its `reduces_across`, and whether a TEMPLATE_MAP should be a TEMPLATE_TRANSPOSE. */
void arrange_axes(Space space, uint32_t reduced, Fusion *fusion, Geometry *geometry);

#endif
