/* A program that initialises MPI itself. Its argument is this rank's back end. */
#include "ranks.h"

#include <mpi.h>

#include <sys/wait.h>
#include <unistd.h>

plait_communicator world;
int rank, rank_count;

static void a_users_communicator(void) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    const plait_communicator_options options = {sizeof options, PLAIT_TRANSPORT_MPI, 77};
    const plait_communicator own = plait_communicator_from_mpi(MPI_Comm_c2f(half), &options);
    MPI_Comm_free(&half);
    const plait_communicator_info info = info_of(own);
    const int count = (rank_count + 1 - rank % 2) / 2, place = count - 1 - rank / 2;
    CHECK_EQUAL(info.rank_count, count);
    CHECK_EQUAL(info.rank, place);
    CHECK_EQUAL(info.local_rank, info.rank);
    CHECK_EQUAL(info.local_rank_count, info.rank_count);
    CHECK_EQUAL(info.timeout_seconds, 77);
    CHECK_VALUES(plait_mpi_all_reduce(own, VECTOR(PLAIT_I32, rank), PLAIT_MPI_MIN), rank % 2);
    CHECK_EQUAL(info_of(own).mpi_calls, 1);
    const plait_device dealt = plait_mpi_device_open(own, "cpu", NULL);
    CHECK_OK(plait_device_close(dealt));
    CHECK_OK(plait_communicator_release(own));
    CHECK_STATUS(plait_communicator_release(own), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_mpi_barrier(own), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_device_status(plait_mpi_device_open(own, "cpu", NULL)), PLAIT_ERROR_HANDLE);
}

static void bad_communicators(void) {
    CHECK_STATUS(plait_mpi_barrier((plait_communicator){0}), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_communicator_release((plait_communicator){12345}), PLAIT_ERROR_HANDLE);
    CHECK_OK(plait_communicator_release((plait_communicator){0}));
    CHECK_STATUS(plait_communicator_status(plait_communicator_from_mpi(9999, NULL)),
                 PLAIT_ERROR_ARGUMENT);
    const plait_communicator_options options = {sizeof options, 0, rank == rank_count - 1 ? -1 : 0};
    const plait_communicator failed = plait_communicator_world(&options);
    CHECK_ERROR(plait_mpi_broadcast(failed, ONES(PLAIT_F32, 1), 0), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("timeout");
    CHECK_OK(plait_communicator_release(failed));
}

static void the_timeout_in_the_environment(void) {
    static const char *const wishes[] = {"1.5", "1,5", "0", "-3", "soon", "120"};
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        setenv("PLAIT_MPI_TIMEOUT", wishes[i], 1);
        const plait_communicator own = plait_communicator_world(NULL);
        if (i + 1 < COUNT_OF(wishes)) {
            CHECK_STATUS(plait_communicator_status(own), PLAIT_ERROR_ARGUMENT);
            CHECK_MESSAGE("whole seconds");
        } else {
            CHECK_EQUAL(info_of(own).timeout_seconds, 120);
        }
        CHECK_OK(plait_communicator_release(own));
    }
}

static void a_child_of_fork_is_refused(void) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(plait_mpi_barrier(world) != PLAIT_ERROR_COMMUNICATION ||
              plait_communicator_release(world) != PLAIT_ERROR_COMMUNICATION);
    }
    int status = -1;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    CHECK_OK(plait_mpi_barrier(world));
}

/* A rank that is alone has a CUDA card. Several have no more than one among them. */
static void the_transport_follows_the_rule(void) {
    const plait_communicator_info info = info_of(world);
    printf("%llu calls on NCCL, and %llu on MPI. %s\n", (unsigned long long)info.nccl_calls,
           (unsigned long long)info.mpi_calls, info.reason);
    CHECK_RANGE(rank_count == 1 ? info.nccl_calls : info.mpi_calls, 100, INFINITY);
    CHECK_EQUAL(rank_count == 1 ? info.mpi_calls : info.nccl_calls, 0);
    if (rank_count == 1) return;
    const plait_communicator_options options = {sizeof options, PLAIT_TRANSPORT_NCCL, 0};
    const plait_communicator strict = plait_communicator_world(&options);
    CHECK_ERROR(plait_mpi_all_gather(strict, ONES(PLAIT_F32, 1), 0), PLAIT_ERROR_UNSUPPORTED);
    CHECK_OK(plait_communicator_release(strict));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(every_dtype_and_size),
                                 TEST(special_values),
                                 TEST(views_and_axes),
                                 TEST(ranks_get_the_same_bits),
                                 TEST(counts_past_two_to_the_31),
                                 TEST(one_rank_at_fault_fails_all),
                                 TEST(gradients_pass_through),
                                 TEST(replicas_follow_one_trainer),
                                 TEST(replicas_share_overflows_and_statistics),
                                 TEST(a_failed_step_fails_everywhere),
                                 TEST(a_users_communicator),
                                 TEST(bad_communicators),
                                 TEST(the_timeout_in_the_environment),
                                 TEST(a_child_of_fork_is_refused),
                                 TEST(the_transport_follows_the_rule),
                                 TEST(split_tensors_come_back_replicated)};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    world = plait_communicator_world(NULL);
    const plait_communicator late = plait_communicator_world(NULL);
    int status = run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));

    if (plait_communicator_release(world) != PLAIT_OK) return EXIT_FAILURE;
    MPI_Finalize();
    if (plait_mpi_barrier(late) != PLAIT_ERROR_COMMUNICATION) status = EXIT_FAILURE;
    plait_communicator_release(late);
    return status;
}
