/* NCCL's place on the device's queue, as one rank on one card. */
#include "support/harness.h"

#include <plait/mpi.h>

#include <mpi.h>

/* Holds the queue until the host opens its gate, and sets 1. After some seconds it gives up. */
static const plait_native_source GATE = {
    .size = sizeof GATE,
    .language = PLAIT_LANGUAGE_CUDA,
    .code =
        "extern \"C\" __global__ void gate(float *passed, long long address, long long cycles) {\n"
        "    volatile int *is_open = (volatile int *)address;\n"
        "    for (long long start = clock64(); !*is_open && clock64() - start < cycles;) {}\n"
        "    *passed = *is_open;\n"
        "}\n",
    .entry = "gate",
    .signature = "buffer f32 passed; param i64 address; param i64 cycles;"};

static volatile int *is_open;

static plait_tensor behind_gate(int64_t cycles) {
    static plait_native_buffer buffer = {.size = sizeof buffer};
    void *memory = (void *)is_open;
    if (!memory) CHECK_OK(plait_host_allocate(target.device, sizeof(int), &memory, &buffer));
    is_open = memory;
    *is_open = 0;
    const plait_kernel gate = plait_kernel_create_native(&GATE, NULL);
    const plait_tensor arguments[] = {ZEROS(PLAIT_F32, 1),
                                      plait_int((int64_t)(buffer.handle + buffer.offset)),
                                      plait_int(cycles)};
    plait_tensor passed = {0};
    CHECK_OK(plait_launch(gate, (plait_grid){1, 1, 1}, arguments, 3, &passed, 1));
    plait_kernel_release(gate);
    return passed;
}

static plait_tensor through_all(plait_communicator world, plait_tensor x) {
    x = plait_mpi_all_reduce(world, x, PLAIT_MPI_SUM);
    x = plait_mpi_all_gather(world, plait_add(x, x), 0);
    return plait_mpi_broadcast(world, plait_mpi_reduce_scatter(world, x, PLAIT_MPI_MAX, 0), 0);
}

static void the_host_does_not_wait(void) {
    const plait_communicator world = plait_communicator_world(NULL);
    /* The first time builds kernels and takes memory, which may wait. */
    const plait_scope scope = plait_scope_begin();
    CHECK_VALUES(through_all(world, behind_gate(0)), 0);
    plait_scope_end(scope);
    const plait_tensor result = through_all(world, behind_gate(INT64_C(5000000000)));
    *is_open = 1;
    CHECK_VALUES(result, 2);
    plait_communicator_info info = {.size = sizeof info};
    CHECK_OK(plait_communicator_describe(world, &info));
    CHECK_EQUAL(info.nccl_calls, 8);
    CHECK_EQUAL(info.mpi_calls, 0);
    CHECK_OK(plait_mpi_barrier(world));
    CHECK_OK(plait_communicator_release(world));
}

/* It loses the device, so it comes last. */
static void a_stuck_queue_times_out(void) {
    const plait_communicator_options options = {sizeof options, PLAIT_TRANSPORT_NCCL, 1};
    const plait_communicator world = plait_communicator_world(&options);
    CHECK_VALUES(plait_mpi_all_reduce(world, ONES(PLAIT_F32, 1), PLAIT_MPI_SUM), 1);
    const plait_tensor late =
        plait_mpi_all_reduce(world, behind_gate(INT64_C(3000000000)), PLAIT_MPI_SUM);
    CHECK_OK(plait_status_of(late));
    CHECK_READ(late, PLAIT_ERROR_DEVICE);
    CHECK_STATUS(plait_mpi_barrier(world), PLAIT_ERROR_COMMUNICATION);
    CHECK_MESSAGE("timeout of 1 s");
    CHECK_OK(plait_communicator_release(world));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(the_host_does_not_wait), TEST(a_stuck_queue_times_out)};
    /* Here a broken communicator is success, so MPI is finalised all the same. */
    MPI_Init(NULL, NULL);
    const int status = run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
    MPI_Finalize();
    return status;
}
