/* What the files that build a group's terms share. */
#ifndef PLAIT_SCHEDULE_BUILDER_H
#define PLAIT_SCHEDULE_BUILDER_H

#include "schedule/schedule.h"

enum { FAILED = -1, MAX_VISITS = 2 * FUSION_MAX_TERMS };

typedef struct {
    const Node *node;
    IndexMap map;
    Part part;
    int term;
} Visit;

typedef struct {
    const Schedule *schedule;
    const Group *group;
    Space space;
    uint32_t reduced;
    uint32_t scanned; /* Or transformed. */
    int64_t point_count;
    IndexMap every_point; /* Where an anchor of the space's size is stored, */
    IndexMap per_result;  /* and one of the size of a reduction's result. */

    /* In an FFT: the transform whose results the present hook is given, or NULL; their terms; and
     * which of them is the hook's point 0, or FAILED until it uses them. */
    const Node *transformed;
    int transformed_terms[2];
    int64_t window_start;

    Fusion fusion;
    Geometry geometry;
    Draft draft;
    const Node *first_checked; /* The first gather or scatter. */
    bool has_several_checks;
    Node *scalars[FUSION_MAX_SCALARS];
    bool is_shareable[FUSION_MAX_ACCESSES];
    int anchor_terms[MAX_GROUP_ANCHORS][2]; /* By Part. */
    int visit_count;
    Visit visits[MAX_VISITS];
} Builder;

/* These give the index of a term, or FAILED, which they also pass on from `args`. */
int add_operation(Builder *builder, TermKind kind, int op, plait_dtype dtype, const int *args);
int add_position(Builder *builder, plait_dtype dtype, const IndexMap *map);
int visit(Builder *builder, Node *node, IndexMap map, Part part);

/* Stores the parts of `node`, which are the terms `values`, at `map`. */
bool add_stores(Builder *builder, Node *node, IndexMap map, const int *values);

bool is_needed_outside(const Value *anchor);

/* builder_fft.c */
bool group_has_fft(const Group *group);
/* Builds the terms of such a group, and leaves its space with the transform's axis last. */
bool build_fft_terms(Builder *builder);
/* The term for a NODE_FFT of the group, if the present hook has it at `map`. */
int reuse_transform(Builder *builder, const Node *node, const IndexMap *map, Part part);

#endif
