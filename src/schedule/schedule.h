/* The scheduler's working state, shared by its stages.
 *
 * - anchors.c decides which nodes get a kernel of their own. The rest are inlined into their users.
 * - grouping.c merges those kernels where that saves a trip through memory.
 * - builder.c turns a group of anchors into a Fusion, or finds that it cannot be one.
 * - ordering.c moves the updates of a program's states as early as they can be.
 * - memory.c gives each stored value a buffer, in place where nothing else can see the old one.
 * - sharing.c lets a program's buffers of different sizes be one.
 * - plan.c runs those, and has the emitter build the kernels and write the commands. */
#ifndef PLAIT_SCHEDULE_SCHEDULE_H
#define PLAIT_SCHEDULE_SCHEDULE_H

#include "core/arena.h"
#include "graph/walk.h"
#include "schedule/index_map.h"

enum { MAX_GROUP_ANCHORS = 24, NO_SLOT = -2 };

typedef struct Value Value;
typedef struct Group Group;

/* An upper bound on what inlining a node adds to a kernel. */
typedef struct {
    int terms;
    int accesses;
    int bindings;
    int scalars;
    int work; /* In cheap operations. */
} Weight;

typedef struct Reader {
    Value *anchor;
    struct Reader *next;
} Reader;

/* What the scheduler knows about one node. */
struct Value {
    Node *node;
    size_t inner_references; /* From other nodes of this schedule. */
    size_t inner_complex_count;
    size_t user_count; /* Operations that use it, counted through views. */
    bool is_root;
    bool is_expanded;          /* Some user reads it through a broadcast. */
    bool is_visible;           /* Something outside this schedule can still reach it. */
    bool has_outer_user;       /* A lazy node outside this schedule uses it. */
    bool has_fresh_user;       /* A user is being computed for the first time. */
    bool is_scattered;         /* A reshape that a scatter sees through: see scatter_iterated(). */
    bool feeds_long_reduction; /* One that no row can hold. */
    bool is_anchor;
    bool must_store;     /* Even if all its users share its kernel. */
    bool follows_anchor; /* Inlined, and reads an anchor that might never be stored. */
    Weight weight;

    Group *group;    /* Of an anchor. */
    Reader *readers; /* Anchors that read this anchor or leaf. */

    bool is_stored;
    bool is_kept; /* Its buffer must hold it when the plan ends. */
    size_t last_read;
    int slot;
    int home; /* The slot of a program's state, where it should end up; or NO_SLOT. */
};

/* One kernel, before its buffers are chosen. */
typedef struct {
    /* Only as long as fusion_bytes() and geometry_bytes() say. NULL for a `matmul` or `launch`. */
    Fusion *fusion;
    Geometry *geometry;
    Matmul *matmul;
    const Node *launch;
    int binding_count; /* Without the fault table. Results come last. */
    int input_count;
    Value *bindings[2 * MAX_BINDINGS]; /* A launch has its first contents among the inputs. */
    Node **scalars;
    IndexCheck check;
} Draft;

struct Group {
    size_t position; /* In Schedule.order. */
    size_t turn;     /* For ordering.c. */
    int anchor_count;
    Value *anchors[MAX_GROUP_ANCHORS]; /* Sources first. */
    Draft draft;
};

typedef struct {
    Device *device;
    Arena *arena;
    NodeList nodes;
    Value *values; /* One for each node, at its `index`. */
    size_t order_count;
    Group **order; /* Every group follows those that it reads. Merging leaves gaps of NULL. */
} Schedule;

static inline Value *value_of(const Schedule *schedule, const Node *node) {
    return &schedule->values[node->index];
}

/* Already in memory, or will be before the plan runs. */
static inline bool node_is_leaf(const Node *node) {
    return node->is_evaluated || node->kind == NODE_ARGUMENT;
}

static inline bool node_is_product(const Node *node) {
    return node->kind == NODE_MATMUL || node->kind == NODE_CONVOLUTION;
}

/* Whether it needs a template of its own, which other nodes can only join as hooks. */
static inline bool node_combines(const Node *node) {
    return node->kind == NODE_REDUCE || node->kind == NODE_SCAN || node_is_product(node) ||
           node->kind == NODE_FFT;
}

/* Whether a kernel that uses the node computes it, rather than loading it. */
static inline bool schedule_inlines(const void *schedule, const Node *node) {
    return !node_is_leaf(node) && !value_of(schedule, node)->is_anchor;
}

/* Follows `*node` through its views, to the map of its own shape into what is stored under them. */
static inline bool schedule_resolve(const Schedule *schedule, Node **node, IndexMap *layout) {
    Space space = node_space(*node);
    map_dense(space, 0, layout);
    return map_to_storage(space, layout, node, schedule_inlines, schedule);
}

/* What must be stored for the node's elements to lie in order in memory. */
Value *schedule_in_order(const Schedule *schedule, const Node *node);

/* The node in whose shape a scatter visits its values. For a scatter into a vector, of values and
 * indices that were flattened from one shape, it is that shape: broadcasts then stay inlined. */
const Node *scatter_iterated(const Node *scatter);

/* What an update, a scatter or the result of a launch writes into, or NULL. */
Value *schedule_base_of(const Schedule *schedule, const Node *node);

Value *launch_base_of(const Schedule *schedule, const Node *result);

/* The most points that several reductions in one kernel can each combine. */
int64_t schedule_longest_row(const Schedule *schedule, bool is_across);

void choose_anchors(Schedule *schedule);
plait_status form_groups(Schedule *schedule);

/* Sets `*is_possible`, and if so the group's draft. Fails only for lack of memory. */
plait_status draft_group(const Schedule *schedule, Group *group, bool *is_possible);

/* Drafts a launch without its results, which are added as they are met. */
void draft_user_launch(const Schedule *schedule, Group *group);

/* Drafts a lone matmul as the back end's own, if it takes it. */
plait_status draft_native_matmul(const Schedule *schedule, Group *group);

#endif
