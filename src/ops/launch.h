/* Work that fuses with nothing: a whole kernel, or a back end's routine. It takes its arguments
 * from memory in row-major order. Its results are lazy, and constant to differentiation. Evaluate
 * all that are wanted together, as launch_hand_over() does, or else each runs it again. */
#ifndef PLAIT_OPS_LAUNCH_H
#define PLAIT_OPS_LAUNCH_H

#include "ops/ops.h"

enum { MOST_PRELUDES = 3 };

/* A file under kernels/ that is written as a user's kernel is. */
typedef struct {
    const char *file;
    const plait_constant *constants;
    size_t constant_count;
    bool is_checked;
    const char *preludes[MOST_PRELUDES]; /* Files that several kernels share, to go first. */
} LibraryKernel;

/* Fails for a group. The library's own kernels reach one through op_by_parts(). */
plait_status check_launchable(const Device *device);

/* As plait_launch(), whose checks of the counts and the grid are the caller's to make. */
plait_status launch_kernel(UserKernel *kernel, plait_grid grid, Node *const *arguments,
                           Node **results);

/* Launches at least `group_count` groups, of which this is number group_id.y * group_count.x +
 * group_id.x. A buffer may be given a tensor of another dtype, whose bytes it sees; then count() is
 * not to be used.  */
plait_status launch_library(const LibraryKernel *kernel, int64_t group_count,
                            Node *const *arguments, Node **results);

/* Runs a routine that device_takes_routine() accepts. The last `result_count` of `bindings` give
 * the results' shapes and dtypes, and are made by op_blank().  */
plait_status launch_routine(const Routine *routine, Node *const *bindings, size_t binding_count,
                            Node **results, size_t result_count);

/* Ends the call's temporaries, and evaluates those of `nodes` that can be. They have handles. */
plait_status launch_start(Node *const *nodes, size_t count);

/* Ends a call that has several results, at most MAX_BINDINGS, by giving each node to its handle,
 * unless that is NULL. If several are wanted, they are started together. */
plait_status launch_hand_over(plait_status status, Node *const *nodes, plait_tensor *const *handles,
                              size_t count);

#endif
