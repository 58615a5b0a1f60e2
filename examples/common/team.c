#include "team.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef HAS_PLAIT_MPI
#include <plait/mpi.h>

plait_status team_join(Team *team) {
    *team = (Team){.replicas.size = sizeof team->replicas};
    if (!plait_mpi_is_launched()) return PLAIT_OK;
    const plait_communicator world = plait_communicator_world(NULL);
    team->communicator = world.id;
    return plait_mpi_replicas(world, &team->replicas);
}

plait_device team_open_device(const Team *team, const char *selector) {
    if (!team->communicator) return plait_device_open(selector);
    return plait_mpi_device_open((plait_communicator){team->communicator}, selector, NULL);
}

void team_print(const Team *team) {
    plait_communicator_info info = {.size = sizeof info};
    if (!team->communicator) return;
    plait_communicator_describe((plait_communicator){team->communicator}, &info);
    printf("%d ranks, on %s%s\n", (int)info.rank_count,
           *info.reason ? "MPI and not NCCL: " : "NCCL", info.reason);
}

plait_status team_leave(const Team *team) {
    return plait_communicator_release((plait_communicator){team->communicator});
}

#else

plait_status team_join(Team *team) {
    *team = (Team){0};
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMI_RANK")) return PLAIT_OK;
    return plait_status_of(plait_error(PLAIT_ERROR_UNSUPPORTED, "this build has no MPI"));
}

plait_device team_open_device(const Team *team, const char *selector) {
    (void)team;
    return plait_device_open(selector);
}

void team_print(const Team *team) {
    (void)team;
}

plait_status team_leave(const Team *team) {
    (void)team;
    return PLAIT_OK;
}

#endif
