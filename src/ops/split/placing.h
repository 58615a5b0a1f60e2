/* Putting tensors on a group, taking them off, and running an operation on each part. These follow
 * the conventions of ops.h. */
#ifndef PLAIT_OPS_SPLIT_PLACING_H
#define PLAIT_OPS_SPLIT_PLACING_H

#include "ops/split/partition.h"

/* `x`, from anywhere, on a group or an ordinary device. `layout` is REPLICATED for the latter. */
Node *op_place(Node *x, Device *device, const Layout *layout);

Node *op_place_like(Node *x, Node *model);

/* `x`, split as `model` is, if that has been partitioned and is split. Otherwise just `x`. */
Node *op_split_as(Node *x, const Node *model);

/* `x`, with whole lines along `axis` on each member if it is on a group. */
Node *op_whole_along(Node *x, int axis);

/* The running sum of the real, split `x` from the end of its split axis. Flipping would move it. */
Node *op_split_sum_from_end(Node *x);

/* plait_part() and plait_from_parts(). */
Node *op_member_part(Node *x, size_t index);
Node *op_join(Device *group, Node *const *parts, size_t count, int axis);

/* `x` as a constant that may become a part: partitioned, and in no memory that a user may change.
 */
Node *op_settled(Node *x);

/* A tensor on `group` made of `parts`, which are not being differentiated. */
Node *op_assemble(Device *group, const Layout *layout, plait_shape shape, Node *const *parts);

/* A blank tensor to concatenate `pieces` into, placed so that few of their elements move. */
Node *op_blank_for(Node *const *pieces, size_t count, int axis, plait_dtype dtype,
                   plait_shape shape);

/* What a member gives for a stretch that is not empty. */
typedef Node *MakePart(const void *context, size_t member, Stretch stretch);

/* The constant whose parts `make` gives; or for a split with `is_summed`, their sum. */
Node *op_from_members(Device *group, const Layout *layout, bool is_summed, MakePart *make,
                      const void *context);

enum { MOST_PART_OPERANDS = 4 };

/* An operation that chooses its method by the device, and so is made afresh on each member. */
typedef struct {
    /* Gives the result for ordinary operands, of which none is empty that was not before. `stretch`
     * is the part of the whole that they are. */
    Node *(*compute)(const void *context, Node *const *operands, Stretch stretch);
    const void *context;
    size_t count;
    uint32_t shared;    /* A bit for each operand that every member needs whole. */
    uint32_t free_axes; /* Those along which the other operands, and the result, may be split. */
    bool is_summed;     /* The result is instead the sum of the members' results. */
} PartWork;

/* The result is constant to differentiation. Operands that are not on a group are passed as they
 * are. */
Node *op_by_parts(const PartWork *work, Node *const *operands);

#endif
