#include "nn/loader.h"

#include "ops/random.h"
#include "ops/split/courier.h"
#include "schedule/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>

Node *make_resident(Node *x) {
    x = op_stop_gradient(on_device(x));
    if (x && x->reads_imported) x = node_copy(x);
    if (!x || x->count == 0) return x;
    if (node_is_on_group(x)) return start_all((Node *[]){x}, 1) == PLAIT_OK ? x : NULL;
    Node *holder = NULL;
    if (evaluate_in_order(x, &holder, NULL) != PLAIT_OK) return NULL;
    return op_stop_gradient(op_reshape(holder, node_shape(x)));
}

plait_status read_key(Node *key, int64_t *value) {
    return op_read_integer(as_key(key, "key"), value);
}

static void loader_free(Loader *loader) {
    held_free(&loader->tensors);
    node_release(loader->order);
    free(loader);
}

static int64_t sample_count(const Loader *loader) {
    return loader->tensors.items[0]->dims[0];
}

static plait_status take_tensors(Loader *loader, const plait_tensor *tensors, size_t count) {
    if (count == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "there are no tensors");
    TRY(REQUIRE(tensors));
    TRY(held_create(&loader->tensors, count));
    for (size_t i = 0; i < count; i++) {
        TRY(held_set(&loader->tensors, i, call_tensor(tensors[i])));
        const Node *x = loader->tensors.items[i];
        if (x->rank == 0) return FAIL(PLAIT_ERROR_SHAPE, "tensor %zu has no axis of samples", i);
        if (x->dims[0] == sample_count(loader)) continue;
        return FAIL(PLAIT_ERROR_SHAPE,
                    "tensor %zu has %" PRId64 " samples, but tensor 0 has %" PRId64, i, x->dims[0],
                    sample_count(loader));
    }
    if (sample_count(loader) > INT32_MAX)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d samples", INT32_MAX);
    Device *device = NULL;
    return common_device(loader->tensors.items, count, &device);
}

static plait_status take_share(Loader *loader, const plait_loader_options *options) {
    const int64_t count = loader->share_count = options->share_count ? options->share_count : 1;
    const int64_t index = loader->share_index = options->share_index;
    if (count < 1 || count > loader->batch_size) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "a batch of %" PRId64 " cannot have %" PRId64 " shares",
                    loader->batch_size, count);
    }
    if (index >= 0 && index < count) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "there is no share %" PRId64 " among %" PRId64, index, count);
}

static plait_status count_batches(Loader *loader, const plait_loader_options *given) {
    plait_loader_options options;
    TRY(struct_take(&options, sizeof options, given));
    const int64_t size = loader->batch_size;
    if (size < 1)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the batch size must be positive, not %" PRId64, size);
    TRY(take_share(loader, &options));
    const int64_t samples = sample_count(loader);
    loader->batch_count = options.drop_last ? samples / size : ceil_div(samples, size);
    if (loader->batch_count > 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%" PRId64 " samples are too few for a batch of %" PRId64,
                samples, size);
}

static plait_status set_up(Loader *loader, const plait_tensor *tensors, size_t count,
                           plait_tensor key, const plait_loader_options *options) {
    TRY(take_tensors(loader, tensors, count));
    TRY(count_batches(loader, options));
    loader->shuffles = key.id != 0;
    if (loader->shuffles) TRY(read_key(call_tensor(key), &loader->key));
    for (size_t i = 0; i < count; i++)
        TRY(held_set(&loader->tensors, i, make_resident(loader->tensors.items[i])));
    return PLAIT_OK;
}

plait_loader plait_loader_create(const plait_tensor *tensors, size_t count, int64_t batch_size,
                                 plait_tensor key, const plait_loader_options *options) {
    call_begin(__func__);
    Loader *loader = calloc(1, sizeof *loader);
    if (loader) loader->batch_size = batch_size;
    plait_status status =
        loader ? set_up(loader, tensors, count, key, options) : FAIL_HOST_MEMORY();
    plait_loader handle = {status == PLAIT_OK ? handle_create(HANDLE_LOADER, loader)
                                              : error_latest()};
    if (status != PLAIT_OK || is_error_id(handle.id)) {
        if (loader) loader_free(loader);
        status = error_restore(handle.id);
    }
    call_end(status);
    return handle;
}

plait_status plait_loader_status(plait_loader loader) {
    RETURN_STATUS(status_of(handle_find(HANDLE_LOADER, loader.id)));
}

static plait_status draw_order(Loader *loader, int64_t epoch) {
    Device *device = node_device(loader->tensors.items[0]);
    Node *order = loader->shuffles
                      ? op_permutation(device, sample_count(loader),
                                       op_random_fold(weak_int(loader->key), weak_int(epoch)))
                      : op_positions(device, PLAIT_SHAPE(sample_count(loader)));
    order = make_resident(op_cast(order, PLAIT_I32));
    TRY(status_of(order));
    node_release(loader->order);
    loader->order = node_retain(order);
    loader->epoch = epoch;
    return PLAIT_OK;
}

static int64_t share_size(const Loader *loader, int64_t rows) {
    return rows / loader->share_count + (loader->share_index < rows % loader->share_count);
}

plait_status loader_locate(Loader *loader, BatchPlace *place) {
    const int64_t epoch = loader->position / loader->batch_count;
    if (!loader->order || (loader->shuffles && loader->epoch != epoch))
        TRY(draw_order(loader, epoch));
    const int64_t first = loader->position % loader->batch_count * loader->batch_size;
    const int64_t rows = min_i64(loader->batch_size, sample_count(loader) - first);
    const int64_t rows_before = rows / loader->share_count * loader->share_index +
                                min_i64(loader->share_index, rows % loader->share_count);
    *place = (BatchPlace){loader->order, first + rows_before,
                          share_size(loader, loader->batch_size), share_size(loader, rows)};
    if (place->size == place->full_size) return PLAIT_OK;
    const int64_t start = place->size ? place->start : first;
    place->order = op_part_along(place->order, 0, start, start + max_i64(place->size, 1));
    place->start = 0;
    return status_of(place->order);
}

Node *batch_samples(Node *order, Node *start, int64_t batch_size) {
    if (!order) return NULL;
    Node *places = op_positions(node_device(order), PLAIT_SHAPE(min_i64(batch_size, order->count)));
    return op_take(order, op_add(places, start), 0);
}

static plait_status gather(Loader *loader, HeldNodes *batch) {
    BatchPlace place;
    TRY(held_create(batch, loader->tensors.count));
    TRY(loader_locate(loader, &place));
    Node *samples = batch_samples(place.order, weak_int(place.start), place.size);
    for (size_t i = 0; i < batch->count; i++)
        TRY(held_set(batch, i, op_take(loader->tensors.items[i], samples, 0)));
    return PLAIT_OK;
}

static plait_status next(Loader *loader, plait_tensor *batch) {
    TRY(status_of(loader));
    TRY(REQUIRE(batch));
    HeldNodes nodes = {0};
    plait_status status = gather(loader, &nodes);
    status = hand_over(status, nodes.items, loader->tensors.count, batch);
    held_free(&nodes);
    loader->position += status == PLAIT_OK;
    return status;
}

plait_status plait_loader_next(plait_loader loader, plait_tensor *batch) {
    RETURN_STATUS(next(handle_find(HANDLE_LOADER, loader.id), batch));
}

/* A copy of the loader's numbers, which are -1 for an error. */
static Loader look_at(const char *call, plait_loader handle) {
    call_begin(call);
    const Loader *found = handle_find(HANDLE_LOADER, handle.id);
    Loader loader = found ? *found : (Loader){.batch_count = -1, .position = -1};
    call_end(PLAIT_OK);
    return loader;
}

int64_t plait_loader_batch_count(plait_loader loader) {
    return look_at(__func__, loader).batch_count;
}

int64_t plait_loader_position(plait_loader loader) {
    return look_at(__func__, loader).position;
}

static plait_status seek(Loader *loader, int64_t position) {
    TRY(status_of(loader));
    if (position < 0 || position > LAST_POSITION) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the position must be from 0 to 2^62, not %" PRId64,
                    position);
    }
    loader->position = position;
    return PLAIT_OK;
}

plait_status plait_loader_seek(plait_loader loader, int64_t position) {
    RETURN_STATUS(seek(handle_find(HANDLE_LOADER, loader.id), position));
}

plait_status plait_loader_release(plait_loader loader) {
    if (handle_owns_nothing(loader.id)) return PLAIT_OK;
    call_begin(__func__);
    Loader *found = handle_find(HANDLE_LOADER, loader.id);
    if (!found) return call_end(status_of(found));
    handle_destroy(loader.id);
    loader_free(found);
    return call_end(PLAIT_OK);
}
