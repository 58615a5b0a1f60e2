/* The collective operations, composed from transfers and ordinary operations.
 *
 * To reduce, each rank receives its own part of every tensor and reduces those itself. So every
 * dtype travels as it is and means what it does elsewhere, and since one rank alone works out each
 * element, all get the same bits. */
#include "communicator.h"

#include <inttypes.h>
#include <stdio.h>

typedef enum { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST } Kind;

static const char *const NAMES[] = {"plait_mpi_all_reduce", "plait_mpi_all_gather",
                                    "plait_mpi_reduce_scatter", "plait_mpi_broadcast"};
static const char *const REDUCTIONS[] = {"sum", "mean", "min", "max", "product"};

/* All are i64, since the rule for a gradient gets them back as tensors. */
typedef union {
    struct {
        int64_t communicator, kind, reduction;
        int64_t where;  /* The axis or the root. */
        int64_t serial; /* A trainer's, or 0. */
    };
    int64_t fields[5];
} Request;

enum { FIELD_COUNT = sizeof(Request) / sizeof(int64_t) };

static plait_status check_reduction(int64_t reduction, plait_dtype dtype) {
    if (reduction < 0 || reduction > PLAIT_MPI_PROD)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%" PRId64 " is not a reduction", reduction);
    const bool orders = reduction == PLAIT_MPI_MIN || reduction == PLAIT_MPI_MAX;
    if (orders ? dtype < PLAIT_COMPLEX64 : reduction != PLAIT_MPI_MEAN || dtype >= PLAIT_F16)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "there is no %s of %s", REDUCTIONS[reduction],
                plait_dtype_name(dtype));
}

/* Also makes the axis count from the first. */
static plait_status check(Request *request, plait_tensor x, plait_device device, int rank_count) {
    TRY(plait_status_of(x));
    if (device.id == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "the tensor has no device");
    TRY(plait_device_status(device));
    TRY(check_reduction(request->reduction, plait_dtype_of(x)));
    if (request->kind == ALL_REDUCE) return PLAIT_OK;
    const int where = (int)request->where;
    if (request->kind == BROADCAST) {
        if (where >= 0 && where < rank_count) return PLAIT_OK;
        return FAIL(PLAIT_ERROR_ARGUMENT, "there is no rank %d among %d", where, rank_count);
    }
    const plait_shape shape = plait_shape_of(x);
    if (where < -shape.rank || where >= shape.rank) {
        return FAIL(PLAIT_ERROR_SHAPE, "axis %d is out of range for %d axes", where,
                    (int)shape.rank);
    }
    request->where += where < 0 ? shape.rank : 0;
    const int64_t size = shape.dims[request->where];
    if (request->kind == ALL_GATHER) {
        if (size <= INT64_MAX / rank_count && plait_size_of(x) <= INT64_MAX / rank_count)
            return PLAIT_OK;
        return FAIL(PLAIT_ERROR_SHAPE, "the result would have 2^63 elements or more");
    }
    if (size % rank_count == 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%d ranks cannot have equal parts of an axis of %" PRId64,
                rank_count, size);
}

static void write_subject(const Request *request, char *text) {
    int length = snprintf(text, TEXT_BYTES, "%s", NAMES[request->kind]);
    if (request->kind == ALL_REDUCE || request->kind == REDUCE_SCATTER)
        length += sprintf(text + length, " by %s", REDUCTIONS[request->reduction]);
    if (request->kind != ALL_REDUCE) {
        length += sprintf(text + length, " %s %" PRId64,
                          request->kind == BROADCAST ? "from rank" : "along axis", request->where);
    }
    if (request->serial != 0)
        sprintf(text + length, " for a trainer's exchange %" PRId64, request->serial);
}

static void write_shape(plait_shape shape, char *text) {
    int length = sprintf(text, "shape (");
    for (int i = 0; i < shape.rank; i++)
        length += sprintf(text + length, "%s%" PRId64, i ? ", " : "", shape.dims[i]);
    sprintf(text + length, ")");
}

/* The ranks have the same facts here, so all choose alike. */
static plait_status choose_transport(Communicator *communicator, plait_device device,
                                     const char *own_objection, bool any_objects, bool *uses_nccl) {
    if (!any_objects && !communicator->nccl) TRY(nccl_start(communicator, device));
    *uses_nccl = !any_objects && communicator->nccl;
    const char *reason = *uses_nccl      ? ""
                         : own_objection ? own_objection
                         : any_objects   ? "another rank cannot use it for its tensor"
                                         : communicator->nccl_refusal;
    snprintf(communicator->reason, TEXT_BYTES, "%s", reason);
    if (*uses_nccl || communicator->transport != PLAIT_TRANSPORT_NCCL) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "NCCL was asked for, but %s", reason);
}

static plait_status settle(Communicator *communicator, Request *request, plait_tensor x,
                           plait_device device, bool *uses_nccl) {
    char subject[TEXT_BYTES], shape[TEXT_BYTES];
    Proposal proposal = {.status = check(request, x, device, communicator->place.count),
                         .subject = subject,
                         .shape = shape};
    const char *objection = NULL;
    if (proposal.status == PLAIT_OK) {
        write_subject(request, subject);
        write_shape(plait_shape_of(x), shape);
        proposal.dtype = plait_dtype_name(plait_dtype_of(x));
        objection = nccl_objection(communicator, device);
        proposal.objects = objection != NULL;
    }
    TRY(agree(communicator, &proposal));
    return choose_transport(communicator, device, objection, proposal.objects, uses_nccl);
}

static plait_tensor reduce_parts(plait_tensor parts, int count, int64_t reduction) {
    static plait_tensor (*const REDUCE[])(plait_tensor, plait_axes) = {
        plait_sum, plait_mean, plait_min, plait_max, plait_prod};
    const plait_tensor rows =
        plait_reshape(parts, PLAIT_SHAPE(count, plait_size_of(parts) / count));
    return plait_astype(REDUCE[reduction](rows, PLAIT_AXES(0)), plait_dtype_of(parts));
}

static plait_tensor reduce_whole(Communicator *communicator, Move move, plait_tensor x,
                                 int64_t reduction) {
    if (move.uses_nccl && reduction <= PLAIT_MPI_MEAN &&
        (move.dtype == PLAIT_F32 || move.dtype == PLAIT_F64)) {
        move.pattern = MOVE_SUM;
        const plait_tensor sum = transfer(communicator, &move, x);
        return reduction == PLAIT_MPI_SUM ? sum
                                          : plait_div(sum, plait_int(communicator->place.count));
    }
    const plait_tensor parts = transfer(communicator, &move, x);
    if (plait_status_of(parts) != PLAIT_OK) return parts;
    move.pattern = MOVE_GATHER;
    return transfer(communicator, &move, reduce_parts(parts, communicator->place.count, reduction));
}

static plait_tensor move_axis(plait_tensor x, int64_t from, int64_t to) {
    return plait_moveaxis(x, PLAIT_AXES(from), PLAIT_AXES(to));
}

/* The result is on the move's device. */
static plait_tensor carry_out(Communicator *communicator, const Request *request, Move move,
                              plait_tensor x) {
    const int count = communicator->place.count;
    const bool has_axis = request->kind == ALL_GATHER || request->kind == REDUCE_SCATTER;
    plait_shape shape = plait_shape_of(x);
    move.total = plait_size_of(x);
    move.part = move.total / count + (move.total % count != 0);
    if (has_axis) {
        const int64_t size = shape.dims[request->where];
        for (int64_t i = request->where; i > 0; i--) shape.dims[i] = shape.dims[i - 1];
        shape.dims[0] = request->kind == ALL_GATHER ? size * count : size / count;
        x = move_axis(x, request->where, 0);
    }
    if (request->kind != BROADCAST || communicator->place.rank == request->where)
        x = plait_to_device(x, move.device);

    if (request->kind == ALL_REDUCE) {
        x = reduce_whole(communicator, move, x, request->reduction);
    } else if (request->kind == REDUCE_SCATTER) {
        x = reduce_parts(transfer(communicator, &move, x), count, request->reduction);
    } else if (request->kind == ALL_GATHER) {
        move.pattern = MOVE_GATHER;
        move.part = move.total;
        move.total *= count;
        x = transfer(communicator, &move, x);
    } else {
        move.pattern = MOVE_BROADCAST;
        move.root = (int)request->where;
        x = transfer(communicator, &move, x);
    }
    x = plait_reshape(x, shape);
    return has_axis ? move_axis(x, 0, request->where) : x;
}

static plait_tensor collective(Request request, plait_tensor x);

/* Is given the tensor, the request's fields, the result and its cotangent. */
static plait_status pass_back(void *context, const plait_tensor *inputs, plait_tensor *gradients) {
    (void)context;
    Request request;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        TRY(plait_read(inputs[1 + i], &request.fields[i], sizeof(int64_t)));
    const Request forward = request;
    if (forward.reduction > PLAIT_MPI_MEAN) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "%s by %s has no gradient", NAMES[forward.kind],
                    REDUCTIONS[forward.reduction]);
    }
    plait_communicator_info info = {.size = sizeof info};
    TRY(plait_communicator_describe((plait_communicator){(uint64_t)forward.communicator}, &info));
    static const Kind ADJOINTS[] = {ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, ALL_REDUCE};
    request.kind = ADJOINTS[forward.kind];
    request.reduction = PLAIT_MPI_SUM;
    plait_tensor sum = collective(request, inputs[FIELD_COUNT + 2]);
    if (forward.reduction == PLAIT_MPI_MEAN) sum = plait_div(sum, plait_int(info.rank_count));
    if (forward.kind != BROADCAST || forward.where == info.rank) gradients[0] = sum;
    return plait_status_of(sum);
}

static plait_tensor with_gradient(const Request *request, plait_tensor x, plait_tensor result) {
    plait_tensor inputs[1 + FIELD_COUNT] = {x};
    for (size_t i = 0; i < FIELD_COUNT; i++) inputs[1 + i] = plait_int(request->fields[i]);
    return plait_custom_gradient(result, inputs, 1 + FIELD_COUNT, pass_back, NULL);
}

static plait_status perform(Communicator *communicator, Request request, plait_tensor x,
                            plait_device device, plait_tensor *result) {
    Move move = {.pattern = MOVE_SCATTER};
    TRY(settle(communicator, &request, x, device, &move.uses_nccl));
    move.dtype = plait_dtype_of(x);
    move.device = move.uses_nccl ? device : communicator->host;
    *result =
        plait_to_device(carry_out(communicator, &request, move, plait_stop_gradient(x)), device);
    TRY(plait_status_of(*result));
    ++*(move.uses_nccl ? &communicator->nccl_calls : &communicator->mpi_calls);
    return plait_status_of(*result = with_gradient(&request, x, *result));
}

static plait_tensor collective(Request request, plait_tensor x) {
    Communicator *communicator = NULL;
    plait_status status =
        communicator_enter((plait_communicator){(uint64_t)request.communicator}, &communicator);
    const plait_scope scope = plait_scope_begin();
    plait_tensor result = {0};
    if (status == PLAIT_OK) {
        const plait_device device = plait_device_of(x);
        status = perform(communicator, request, x, device, &result);
        plait_device_close(device);
        communicator_leave(communicator);
    }
    if (status != PLAIT_OK)
        result = refuse(status, "%s: %s", NAMES[request.kind], plait_last_error());
    return plait_scope_return(scope, result);
}

#define REQUEST(id, ...) ((Request){{(int64_t)(id), __VA_ARGS__}})

plait_tensor plait_mpi_all_reduce(plait_communicator communicator, plait_tensor x,
                                  plait_mpi_reduction reduction) {
    return collective(REQUEST(communicator.id, ALL_REDUCE, reduction, 0, 0), x);
}

plait_tensor plait_mpi_all_gather(plait_communicator communicator, plait_tensor x, int axis) {
    return collective(REQUEST(communicator.id, ALL_GATHER, PLAIT_MPI_SUM, axis, 0), x);
}

plait_tensor plait_mpi_reduce_scatter(plait_communicator communicator, plait_tensor x,
                                      plait_mpi_reduction reduction, int axis) {
    return collective(REQUEST(communicator.id, REDUCE_SCATTER, reduction, axis, 0), x);
}

plait_tensor plait_mpi_broadcast(plait_communicator communicator, plait_tensor x, int root) {
    return collective(REQUEST(communicator.id, BROADCAST, PLAIT_MPI_SUM, root, 0), x);
}

plait_status plait_mpi_barrier(plait_communicator communicator) {
    Communicator *found = NULL;
    TRY(about_call(__func__, communicator_enter(communicator, &found)));
    const plait_status status =
        agree(found, &(Proposal){.status = nccl_drain(found), .subject = __func__});
    communicator_leave(found);
    return about_call(__func__, status);
}

static plait_tensor sum_of_replicas(void *context, plait_tensor x, int64_t serial) {
    return collective(REQUEST((uintptr_t)context, ALL_REDUCE, PLAIT_MPI_SUM, 0, serial), x);
}

static plait_tensor first_of_replicas(void *context, plait_tensor x, int64_t serial) {
    return collective(REQUEST((uintptr_t)context, BROADCAST, PLAIT_MPI_SUM, 0, serial), x);
}

/* The context is the id, so that a trainer that outlives its communicator merely fails. */
plait_status plait_mpi_replicas(plait_communicator communicator, plait_replicas *replicas) {
    plait_communicator_info info = {.size = sizeof info};
    TRY(plait_communicator_describe(communicator, &info));
    const plait_replicas full = {.index = info.rank,
                                 .count = info.rank_count,
                                 .sum = sum_of_replicas,
                                 .first = first_of_replicas,
                                 .context = (void *)(uintptr_t)communicator.id};
    return about_call(__func__, sized_struct_give(replicas, &full, sizeof full));
}
