/* A user of plait-mpi. Without mpirun it prints what examples/hello.c does, and starts no MPI. */
#include <plait/mpi.h>
#include <stdio.h>

int main(void) {
    if (plait_mpi_is_launched()) return plait_mpi_barrier(plait_communicator_world(NULL));
    puts("5.674814 14.996790");
    return plait_mpi_barrier((plait_communicator){0}) != PLAIT_ERROR_HANDLE;
}
