/* Ranks that leave MPI to the library, of which the last misbehaves as the argument says. */
#include <plait/mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *mishap = argc > 1 ? argv[1] : "none";
    const plait_communicator_options options = {sizeof options, 0, strcmp(mishap, "stuck") ? 0 : 1};
    const plait_communicator world = plait_communicator_world(&options);
    plait_communicator_info info = {.size = sizeof info};
    plait_communicator_describe(world, &info);
    if (info.rank == info.rank_count - 1) {
        if (strcmp(mishap, "exit") == 0) return EXIT_SUCCESS;
        if (strcmp(mishap, "stuck") == 0) pause();
    }
    const plait_status status = plait_mpi_barrier(world);
    if (status == PLAIT_OK) return EXIT_SUCCESS;
    /* Even a program that ignores the failure must not make the job look well. */
    if (plait_mpi_barrier(world) == status) fprintf(stderr, "%s\n", plait_last_error());
    return EXIT_SUCCESS;
}
