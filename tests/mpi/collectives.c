/* Each rank makes the data of all, so it knows what to expect. */
#include "ranks.h"

enum { MOST_RANKS = 4 };

plait_communicator_info info_of(plait_communicator communicator) {
    plait_communicator_info info = {.size = sizeof info};
    CHECK_OK(plait_communicator_describe(communicator, &info));
    return info;
}

/* Small whole numbers, so that doubles are exact. */
static Array *reduced(Array *const *arrays, plait_mpi_reduction reduction) {
    const plait_dtype dtype = arrays[0]->dtype;
    Array *result = array_copy(arrays[0]);
    for (int64_t i = 0; i < result->size; i++) {
        double total = array_number(arrays[0], i);
        for (int other = 1; other < rank_count; other++) {
            const double value = array_number(arrays[other], i);
            total = reduction == PLAIT_MPI_MIN    ? fmin(total, value)
                    : reduction == PLAIT_MPI_MAX  ? fmax(total, value)
                    : reduction == PLAIT_MPI_PROD ? total * value
                                                  : total + value;
        }
        if (reduction == PLAIT_MPI_MEAN) total /= rank_count;
        result->at[i] = element_convert((Element){.real = total}, PLAIT_F64, dtype);
    }
    return result;
}

static Array *joined(Array *const *arrays) {
    const int64_t size = arrays[0]->size;
    Array *whole = array_new(arrays[0]->dtype, PLAIT_SHAPE(size * rank_count));
    for (int64_t i = 0; i < whole->size; i++) whole->at[i] = arrays[i / size]->at[i % size];
    return whole;
}

static Array *own_part(const Array *whole) {
    Array *part = array_new(whole->dtype, PLAIT_SHAPE(whole->size / rank_count));
    memcpy(part->at, whole->at + rank * part->size, (size_t)part->size * sizeof *part->at);
    return part;
}

static void check_all(plait_dtype dtype, int64_t size) {
    Array *arrays[MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++) {
        arrays[i] = array_new(dtype, PLAIT_SHAPE(size));
        for (int64_t k = 0; k < size; k++) {
            const Element drawn = {
                .whole = random_int(dtype_is_signed(dtype) || dtype_is_float(dtype) ? -3 : 0, 3)};
            arrays[i]->at[k] = element_convert(drawn, PLAIT_I64, dtype);
        }
    }
    const plait_tensor x = array_upload(arrays[rank], target.device);
    for (plait_mpi_reduction kind = PLAIT_MPI_SUM; kind <= PLAIT_MPI_PROD; kind++) {
        if (kind == PLAIT_MPI_MEAN && !dtype_is_float(dtype)) continue;
        const Array *expected = reduced(arrays, kind);
        check_tensor("all-reduce", plait_mpi_all_reduce(world, x, kind), expected);
        if (size % rank_count != 0) continue;
        check_tensor("reduce-scatter", plait_mpi_reduce_scatter(world, x, kind, 0),
                     own_part(expected));
    }
    check_tensor("all-gather", plait_mpi_all_gather(world, x, 0), joined(arrays));
    check_tensor("broadcast", plait_mpi_broadcast(world, x, rank_count - 1),
                 arrays[rank_count - 1]);
}

void every_dtype_and_size(void) {
    static const int64_t SIZES[] = {0, 1, 5, 12};
    /* On NCCL the device reduces, and builds a kernel for each dtype and reduction. */
    const bool is_thorough = target.full || rank_count > 1;
    FOR_EACH_DTYPE(dtype) {
        if (!is_thorough && dtype != PLAIT_I16 && dtype != PLAIT_BF16 && dtype != PLAIT_F32)
            continue;
        for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
            if (case_begin("%s of %d", plait_dtype_name(dtype), (int)SIZES[i]))
                check_all(dtype, SIZES[i]);
        }
    }
    if (case_begin("long")) check_all(PLAIT_F32, 40000);
}

void special_values(void) {
    const bool is_last = rank == rank_count - 1;
    const plait_tensor x = VECTOR(PLAIT_F32, is_last ? NAN : 1, rank == 0 ? NAN : 1, -INFINITY);
    CHECK_VALUES(plait_mpi_all_reduce(world, x, PLAIT_MPI_MAX), NAN, NAN, -INFINITY);
    CHECK_VALUES(plait_mpi_all_reduce(world, x, PLAIT_MPI_MIN), NAN, NAN, -INFINITY);
    /* In f16 the sum would overflow, and in bf16 each 1 would be lost. */
    CHECK_VALUES(plait_mpi_all_reduce(world, VECTOR(PLAIT_F16, 65504), PLAIT_MPI_MEAN), 65504);
    CHECK_VALUES(plait_mpi_all_reduce(world, VECTOR(PLAIT_BF16, rank ? 1 : 256), PLAIT_MPI_SUM),
                 dtype_round(PLAIT_BF16, 255 + rank_count));
    CHECK_VALUES(plait_mpi_all_reduce(world, VECTOR(PLAIT_U8, 200), PLAIT_MPI_SUM),
                 200 * rank_count % 256);

    const float unit[] = {0, 1}, powers[][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    const plait_tensor i = plait_from_host(target.device, PLAIT_COMPLEX64, PLAIT_SHAPE(), unit);
    float power[2] = {0};
    CHECK_OK(plait_read(plait_mpi_all_reduce(world, i, PLAIT_MPI_PROD), power, sizeof power));
    CHECK_EQUAL(power[0], powers[rank_count % 4][0]);
    CHECK_EQUAL(power[1], powers[rank_count % 4][1]);
    CHECK_ERROR(plait_mpi_all_reduce(world, i, PLAIT_MPI_MAX), PLAIT_ERROR_DTYPE);
}

void views_and_axes(void) {
    const double first = 10 * rank;
    const plait_tensor base = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), first, first + 1, 2, 3);
    const plait_tensor x = plait_moveaxis(base, PLAIT_AXES(0), PLAIT_AXES(1));
    Array *expected = array_new(PLAIT_F32, PLAIT_SHAPE(2, 2 * rank_count));
    for (int i = 0; i < expected->size; i++) {
        const int row = i / (2 * rank_count), owner = i / 2 % rank_count;
        expected->at[i].real = row + (i % 2 ? 2 : 10 * owner);
    }
    const plait_tensor all = plait_mpi_all_gather(world, x, -1);
    check_tensor("gathered columns", all, expected);
    const plait_tensor back = plait_mpi_reduce_scatter(world, all, PLAIT_MPI_MEAN, 1);
    CHECK_VALUES(back, first, 2, first + 1, 3);
    const plait_device device = plait_device_of(back);
    CHECK_EQUAL(plait_device_equal(device, target.device), true);
    plait_device_close(device);
    const plait_tensor blank = plait_empty(target.device, PLAIT_F32, PLAIT_SHAPE(2, 2));
    CHECK_VALUES(plait_mpi_broadcast(world, rank ? blank : x, 0), 0, 2, 1, 3);
    CHECK_VALUES(base, first, first + 1, 2, 3);
    const plait_tensor none = plait_mpi_all_gather(world, ONES(PLAIT_F32, 0, 3), 1);
    CHECK_EQUAL(plait_shape_of(none).dims[1], 3 * rank_count);
}

void ranks_get_the_same_bits(void) {
    random_seed((uint64_t)rank);
    const Array *own = array_random(PLAIT_F32, PLAIT_SHAPE(1003), VALUES_ORDINARY);
    const plait_tensor mean =
        plait_mpi_all_reduce(world, array_upload(own, target.device), PLAIT_MPI_MEAN);
    check_tensor("mean", mean, array_download(plait_mpi_broadcast(world, mean, 0)));
    CHECK_OK(plait_status_of(mean));
}

void counts_past_two_to_the_31(void) {
    if (!target.full || rank_count != 2 || !target_is_cpu()) return;
    if (target.info.memory_bytes < UINT64_C(32) << 30) {
        puts("SKIPPED: counts past 2^31 need 32 GiB of memory");
        return;
    }
    const int64_t size = (INT64_C(1) << 31) + 9;
    plait_tensor x = ZEROS(PLAIT_U8, size);
    x = with_part(x, size - 1, size, plait_int(rank + 1));
    plait_tensor result = plait_mpi_all_reduce(world, x, PLAIT_MPI_MAX);
    CHECK_VALUES(part_of(result, size - 2, size), 0, 2);
    plait_release(result);
    CHECK_VALUES(part_of(plait_mpi_broadcast(world, x, 0), size - 2, size), 0, 1);
}

FUNCTION(summed, plait_mpi_all_reduce(world, x[0], PLAIT_MPI_SUM))

static void ranks_differ(bool is_odd) {
    const plait_tensor x = VECTOR(PLAIT_F32, 1, 2, 3, 4);
    CHECK_ERROR(plait_mpi_all_gather(world, is_odd ? VECTOR(PLAIT_F32, 1) : x, 0),
                PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("rank 0 has shape (4), but rank");
    CHECK_ERROR(plait_mpi_broadcast(world, is_odd ? ONES(PLAIT_I32, 4) : x, 0), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_mpi_broadcast(world, x, is_odd), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_mpi_all_reduce(world, x, is_odd), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("by mean");
    CHECK_STATUS(is_odd ? plait_mpi_barrier(world)
                        : plait_status_of(plait_mpi_all_gather(world, x, 0)),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_mpi_reduce_scatter(world, ONES(PLAIT_F32, 5), PLAIT_MPI_SUM, 0),
                PLAIT_ERROR_SHAPE);
}

void one_rank_at_fault_fails_all(void) {
    const bool is_odd = rank == rank_count - 1;
    const plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    const plait_tensor error = plait_error(PLAIT_ERROR_FILE, "no such batch");
    CHECK_ERROR(plait_mpi_all_reduce(world, is_odd ? error : x, PLAIT_MPI_SUM), PLAIT_ERROR_FILE);
    CHECK_MESSAGE("no such batch");
    /* Only the device finds this. */
    const plait_tensor taken = plait_take(x, VECTOR(PLAIT_I32, is_odd ? 2 : 0), 0);
    CHECK_ERROR(plait_mpi_all_reduce(world, taken, PLAIT_MPI_MAX), PLAIT_ERROR_INDEX);
    CHECK_OK(plait_device_limit_memory(target.device, is_odd));
    CHECK_ERROR(plait_mpi_all_gather(world, ONES(PLAIT_F32, 1 << 24), 0), PLAIT_ERROR_MEMORY);
    CHECK_OK(plait_device_limit_memory(target.device, 0));
    CHECK_ERROR(plait_mpi_all_gather(world, is_odd ? plait_float(1) : x, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_mpi_all_gather(world, is_odd ? NO_TENSOR : x, 0), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_mpi_all_gather(world, x, 1), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_mpi_broadcast(world, x, rank_count), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_mpi_all_reduce(world, x, (plait_mpi_reduction)7), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_mpi_all_reduce(world, ONES(PLAIT_I32, 1), PLAIT_MPI_MEAN), PLAIT_ERROR_DTYPE);
    const plait_program program = plait_compile(summed, NULL, 1, 0, 1);
    CHECK_ERROR(run_on(program, x), PLAIT_ERROR_TRACE);
    plait_program_release(program);
    if (rank_count > 1) ranks_differ(is_odd);
    CHECK_OK(plait_mpi_barrier(world));
    CHECK_VALUES(plait_mpi_all_reduce(world, x, PLAIT_MPI_SUM), rank_count, 2 * rank_count);
}

/* Each rank weighs element i of the result by (rank + 1) * (i + 1). */
static plait_tensor weighed(plait_tensor y) {
    const plait_tensor weights = plait_arange(target.device, PLAIT_F32, 1, plait_size_of(y) + 1, 1);
    return sum_of(plait_mul(y, plait_mul(weights, plait_int(rank + 1))));
}

FUNCTION(through_mean, weighed(plait_mpi_all_reduce(world, x[0], PLAIT_MPI_MEAN)))
FUNCTION(through_max, weighed(plait_mpi_all_reduce(world, x[0], PLAIT_MPI_MAX)))
FUNCTION(through_gather, weighed(plait_mpi_all_gather(world, x[0], 0)))
FUNCTION(through_scatter, weighed(plait_mpi_reduce_scatter(world, x[0], PLAIT_MPI_SUM, 0)))
FUNCTION(through_broadcast, weighed(plait_mpi_broadcast(world, x[0], 0)))

void gradients_pass_through(void) {
    const double all = rank_count * (rank_count + 1) / 2.0;
    const plait_tensor x = VECTOR(PLAIT_F32, 5, 7);
    CHECK_VALUES(gradient_of(through_mean, NULL, x), all / rank_count, 2 * all / rank_count);
    CHECK_VALUES(gradient_of(through_gather, NULL, x), all * (2 * rank + 1), all * (2 * rank + 2));
    CHECK_VALUES(gradient_of(through_broadcast, NULL, x), rank ? 0 : all, rank ? 0 : 2 * all);
    check_values("through a scatter",
                 gradient_of(through_scatter, NULL, ONES(PLAIT_F32, rank_count)), 0,
                 NUMBERS(1, 2, 3, 4), (size_t)rank_count);
    CHECK_ERROR(gradient_of(through_max, NULL, x), PLAIT_ERROR_UNSUPPORTED);
}

FUNCTION(through_sum, sum_of(plait_mpi_all_reduce(world, x[0], PLAIT_MPI_SUM)))

/* Each rank cuts its tensor in another place. */
void split_tensors_come_back_replicated(void) {
    const plait_device group =
        plait_device_group((plait_device[]){target.device, target.device}, 2);
    const plait_tensor whole = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), rank, 1, 2, 3);
    const plait_tensor x = plait_split_over(whole, group, rank % 2, NULL);
    const plait_tensor sum = plait_mpi_all_reduce(world, x, PLAIT_MPI_SUM);
    const double n = rank_count, ranks = n * (n - 1) / 2;
    CHECK_VALUES(sum, ranks, n, 2 * n, 3 * n);
    plait_placement placement = {.size = sizeof placement};
    CHECK_OK(plait_placement_of(sum, &placement));
    CHECK_EQUAL(placement.axis, PLAIT_REPLICATED);
    CHECK_VALUES(plait_mpi_broadcast(world, x, rank_count - 1), n - 1, 1, 2, 3);
    const plait_tensor all = plait_split_over(plait_mpi_all_gather(world, x, 1), group, 1, NULL);
    CHECK_VALUES(plait_mpi_reduce_scatter(world, all, PLAIT_MPI_SUM, 1), n * rank, n, 2 * n, 3 * n);
    CHECK_VALUES(plait_mpi_all_reduce(world, rank ? whole : x, PLAIT_MPI_MAX), n - 1, 1, 2, 3);
    CHECK_VALUES(gradient_of(through_sum, NULL, x), n, n, n, n);
    plait_device_close(group);
}
