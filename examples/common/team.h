/* The processes that mpirun started. Without mpirun, or in a build without MPI, there is one. */
#ifndef EXAMPLES_TEAM_H
#define EXAMPLES_TEAM_H

#include <plait/plait.h>

typedef struct {
    uint64_t communicator; /* 0 for a process that is alone. */
    plait_replicas replicas;
} Team;

plait_status team_join(Team *team);

/* The ranks of one machine take turns at its GPUs. */
plait_device team_open_device(const Team *team, const char *selector);

/* Says how many ranks there are and what carried their tensors, if there is a communicator. */
void team_print(const Team *team);

plait_status team_leave(const Team *team);

static inline bool team_is_leader(const Team *team) {
    return team->replicas.index == 0;
}

#endif
