/* Tensors that lie on several devices at once.
 *
 * A group is a device made of others, of any mix of back ends. Each of its tensors is either split
 * along one axis, with a part on each member, or replicated, with a copy on each. Placement never
 * changes what a tensor means: every operation takes it, moves what it must, and gives what one
 * device would, up to rounding. Tensors that are created on a group start replicated.
 *
 * None of these functions copies or waits, but for plait_group_bandwidths(). */
#ifndef PLAIT_SPLIT_H
#define PLAIT_SPLIT_H

#include <plait/image.h>

/** The most devices in a group. */
#define PLAIT_MAX_MEMBERS 16

/** The `axis` of a placement that is not split. */
#define PLAIT_REPLICATED (-1)

/** What plait_placement_of() tells. Set `size` to the struct's sizeof. */
typedef struct plait_placement {
    size_t size;
    int64_t axis;  /**< From 0, or PLAIT_REPLICATED. */
    int64_t count; /**< The number of members. */
    /** If split, member i holds from bounds[i] up to bounds[i + 1] along the axis. Else zeros. */
    int64_t bounds[PLAIT_MAX_MEMBERS + 1];
} plait_placement;

/** The group of 1 to PLAIT_MAX_MEMBERS devices, none of them a group. One may appear several times.
 *  The same devices in the same order give the same group, which plait_device_open() also gives for
 *  selectors joined by "+". It keeps its members alive. The caller closes the handle. */
PLAIT_API plait_device plait_device_group(const plait_device *members, size_t count);

/** The number of members, or 0 for a device that is not a group, or is an error. */
PLAIT_API size_t plait_group_size(plait_device group);

/** A new handle to member `index`, for the caller to close. Fails if there is no such member. */
PLAIT_API plait_device plait_group_member(plait_device group, size_t index);

/** Fills `bytes_per_second`, which has room for each member, with the speeds of their memory. These
 *  are weights for plait_split_over(). An open device is timed only once, on up to 128 MiB, and
 *  that waits for it. */
PLAIT_API plait_status plait_group_bandwidths(plait_device group, double *bytes_per_second);

/** `x`, from any device, split along `axis` over the group. `weights` is NULL for even parts, or
 *  has a finite share for each member: none negative, and not all 0. Whole weights that add up to
 *  the axis's size are the parts' sizes. A part may be empty. */
PLAIT_API plait_tensor plait_split_over(plait_tensor x, plait_device group, int axis,
                                        const double *weights);

/** `x`, from any device, with a whole copy on each member of the group. */
PLAIT_API plait_tensor plait_replicate(plait_tensor x, plait_device group);

/** `x` on the device of `model`, and split or replicated as that is. If `model` is split, `x` must
 *  have the same size along that axis. */
PLAIT_API plait_tensor plait_place_like(plait_tensor x, plait_tensor model);

/** Says how a tensor on a group is placed. Fails for any other tensor. */
PLAIT_API plait_status plait_placement_of(plait_tensor x, plait_placement *placement);

/** What member `index` holds of a tensor on a group, as an ordinary tensor in the same memory. */
PLAIT_API plait_tensor plait_part(plait_tensor x, size_t index);

/** The tensor, split along `axis`, whose parts are `parts`: one for each member, on that member, of
 *  one dtype and of one size along the other axes. It shares their memory, unless that is from
 *  plait_from_native(). */
PLAIT_API plait_tensor plait_from_parts(plait_device group, const plait_tensor *parts, size_t count,
                                        int axis);

/** plait_sample() with a different image for each member of the coordinates' group, on that member.
 *  The images may differ in all but their channels. Each is sampled at its member's part of
 *  `coordinates`, which must be split along an axis other than their last. */
PLAIT_API plait_tensor plait_sample_each(const plait_tensor *images, size_t count,
                                         plait_tensor coordinates,
                                         const plait_sample_options *options);

#endif
