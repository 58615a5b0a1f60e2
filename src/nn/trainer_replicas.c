/* A trainer with replicas. Its step is two programs: one finds the gradients and packs them in
 * buckets, and once the replicas have summed those, the other updates the state. So clipping and
 * loss scaling see the whole batch's gradients, and decide alike everywhere.
 *
 * Everything in a bucket is multiplied by the rows of this replica's batch. The last one also holds
 * the new untrained floats, the loss, and the rows themselves, by whose sum the update divides. */
#include "nn/trainer.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_BUCKET_BYTES = 32 << 20 };
enum { UPDATE_PARCELS = INPUT_RATE + 1 }; /* The update's inputs. */

static plait_status take_replicas(plait_replicas *replicas, const plait_replicas *given) {
    TRY(struct_take(replicas, sizeof *replicas, given));
    TRY(REQUIRE(replicas->sum));
    TRY(REQUIRE(replicas->first));
    if (replicas->index >= 0 && replicas->index < replicas->count) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "there is no replica %d among %d", (int)replicas->index,
                (int)replicas->count);
}

plait_status team_configure(Trainer *trainer, const plait_trainer_options *options,
                            const plait_tensor *weights) {
    Team *team = &trainer->team;
    if (!options->replicas) return PLAIT_OK;
    TRY(take_replicas(&team->replicas, options->replicas));
    team->bucket_ends = ARENA_ARRAY(&trainer->arena, size_t, trainer->trained_count);
    team->is_updated = ARENA_ARRAY(&trainer->arena, bool, trainer->weight_count);
    if (!team->bucket_ends || !team->is_updated) return PLAIT_ERROR_MEMORY;
    team->dtype = PLAIT_F32;
    for (size_t i = 0; i < trainer->weight_count; i++) {
        const plait_dtype dtype = call_tensor(weights[i])->dtype;
        if (dtype == PLAIT_F64) team->dtype = dtype;
        team->counter_count += !dtype_is_float(dtype);
    }
    const uint64_t limit = options->bucket_bytes ? options->bucket_bytes : DEFAULT_BUCKET_BYTES;
    uint64_t filled = 0;
    for (size_t i = 0; i < trainer->trained_count; i++) {
        const uint64_t bytes = (uint64_t)call_tensor(weights[trainer->trained[i]])->count *
                               plait_dtype_size(team->dtype);
        if (i == 0 || filled + bytes > limit) {
            team->bucket_count++;
            filled = 0;
        }
        filled += bytes;
        team->bucket_ends[team->bucket_count - 1] = i + 1;
    }
    return PLAIT_OK;
}

/* ---- The two programs ---- */

static bool is_counter(const Tracing *tracing, size_t index) {
    return !dtype_is_float(call_tensor(tracing->state[index])->dtype);
}

/* The layout of the last bucket hangs on this, and the update is traced only once. */
static plait_status note_updates(const Tracing *tracing) {
    Team *team = &tracing->trainer->team;
    for (size_t i = 0; i < tracing->trainer->weight_count; i++) {
        const bool is_updated = tracing->updated[i].id != 0;
        if (is_updated) TRY(status_of(updated_weight(tracing, i)));
        if (team->is_traced && is_updated != team->is_updated[i]) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED,
                        "with replicas, the loss must update \"%.200s\" always or never",
                        tracing->trainer->names[i]);
        }
        team->is_updated[i] = is_updated;
    }
    team->is_traced = true;
    return PLAIT_OK;
}

/* Without rows it is zeros, whatever the mean of nothing came to. */
static Node *weighted(const Tracing *tracing, Node *x) {
    Node *rows = call_tensor(tracing->inputs[INPUT_ROWS]);
    x = op_reshape(op_cast(x, tracing->trainer->team.dtype), PLAIT_SHAPE(x ? x->count : 0));
    return op_where(op_binary(OP_LESS, weak_int(0), rows), op_mul(x, rows), weak_int(0));
}

/* Appends to `parts`, which has room. */
static size_t list_tail(const Tracing *tracing, Node **parts, size_t count) {
    for (size_t i = 0; i < tracing->trainer->weight_count; i++) {
        if (tracing->updated[i].id && !is_counter(tracing, i))
            parts[count++] = weighted(tracing, updated_weight(tracing, i));
    }
    Node *loss = call_tensor(tracing->loss);
    parts[count++] = weighted(tracing, loss);
    parts[count++] = weighted(tracing, op_add(op_zeros_like(loss), weak_int(1)));
    return count;
}

plait_status team_pack(const Tracing *tracing, plait_tensor *parcels) {
    const Trainer *trainer = tracing->trainer;
    const Team *team = &trainer->team;
    TRY(note_updates(tracing));
    Node **packed = tracing->nodes, **parts = packed + team_parcel_count(team);
    size_t made = 0;
    for (size_t next = 0; made < team->bucket_count; made++) {
        size_t count = 0;
        while (next < team->bucket_ends[made])
            parts[count++] = weighted(tracing, call_tensor(tracing->gradients[next++]));
        if (next == trainer->trained_count) count = list_tail(tracing, parts, count);
        TRY(status_of(packed[made] = count == 1 ? parts[0] : op_concat(parts, count, 0)));
    }
    for (size_t i = 0; i < trainer->weight_count; i++) {
        if (!is_counter(tracing, i)) continue;
        TRY(status_of(packed[made++] = tracing->updated[i].id ? updated_weight(tracing, i)
                                                              : call_tensor(tracing->state[i])));
    }
    return hand_over(PLAIT_OK, packed, made, parcels);
}

typedef struct {
    plait_tensor bucket, rows;
    int64_t offset;
} Unpacking;

static plait_tensor unpack_next(Unpacking *from, plait_tensor like) {
    const int64_t start = from->offset;
    from->offset += plait_size_of(like);
    const plait_tensor sum = plait_slice_axis(from->bucket, 0, start, from->offset, 1);
    return plait_div(plait_reshape(sum, plait_shape_of(like)), from->rows);
}

static void unpack(Tracing *tracing) {
    const Trainer *trainer = tracing->trainer;
    const Team *team = &trainer->team;
    const plait_tensor *buckets = tracing->inputs + UPDATE_PARCELS;
    const plait_tensor *counter = buckets + team->bucket_count;
    const plait_tensor last = buckets[team->bucket_count - 1];
    const plait_tensor rows = plait_slice_axis(last, 0, -1, plait_size_of(last), 1);
    Unpacking from = {.rows = plait_reshape(rows, PLAIT_SHAPE())};
    for (size_t bucket = 0, next = 0; bucket < team->bucket_count; bucket++) {
        from = (Unpacking){buckets[bucket], from.rows, 0};
        for (; next < team->bucket_ends[bucket]; next++)
            tracing->gradients[next] = unpack_next(&from, tracing->state[trainer->trained[next]]);
    }
    for (size_t i = 0; i < trainer->weight_count; i++) {
        const bool is_float = dtype_is_float(plait_dtype_of(tracing->state[i]));
        if (team->is_updated[i])
            tracing->updated[i] =
                plait_keep(is_float ? unpack_next(&from, tracing->state[i]) : *counter);
        counter += !is_float;
    }
    tracing->loss = unpack_next(&from, from.rows);
}

static plait_status trace_update(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    Trainer *trainer = context;
    Tracing tracing;
    plait_status status = tracing_begin(&tracing, trainer, inputs,
                                        UPDATE_PARCELS + team_parcel_count(&trainer->team));
    if (status == PLAIT_OK) {
        unpack(&tracing);
        outputs[0] = tracing.loss;
        call_begin("plait_trainer_step");
        status = call_end(find_next_state(&tracing, outputs + 1));
    }
    tracing_end(&tracing);
    return status;
}

/* ---- Exchanges ---- */

static plait_status tell_of(plait_exchange_function exchange, void *context, uint64_t error) {
    const plait_status told = plait_status_of(exchange(context, (plait_tensor){error}, 0));
    return told != PLAIT_OK ? told : plait_status_of((plait_tensor){error});
}

void team_report_failure(const plait_replicas *replicas, uint64_t error) {
    if (!replicas || replicas->size < sizeof *replicas || !replicas->first) return;
    tell_of(replicas->first, replicas->context, error);
    plait_status_of((plait_tensor){error});
}

/* Replaces `*x`, which is then released. */
static plait_status exchange_one(const Team *team, plait_exchange_function exchange, int64_t serial,
                                 plait_tensor *x) {
    const plait_tensor given = *x;
    *x = exchange(team->replicas.context, given, serial);
    if (x->id != given.id) plait_release(given);
    return plait_status_of(*x);
}

static plait_status find_parcels(const Trainer *trainer, plait_program program,
                                 const plait_tensor *inputs, size_t input_count, plait_tensor *room,
                                 plait_tensor *parcels) {
    if (is_error_id(program.id)) return error_restore(program.id);
    memcpy(room, inputs, input_count * sizeof *room);
    memcpy(room + input_count, trainer->state, trainer->tensor_count * sizeof *room);
    return plait_run(program, room, NULL, parcels);
}

static plait_status exchange_and_update(Trainer *trainer, plait_tensor *inputs,
                                        plait_tensor *loss) {
    Team *team = &trainer->team;
    const size_t count = team_parcel_count(team);
    /* So replicas that are at different steps, or have other buckets, fail rather than mix them. */
    const uint64_t before = (uint64_t)trainer->numbers[STEP_COUNT] * count;
    for (size_t i = 0; i < count; i++) {
        TRY(exchange_one(team, i < team->bucket_count ? team->replicas.sum : team->replicas.first,
                         (int64_t)((before + i + 1) & INT64_MAX), &inputs[UPDATE_PARCELS + i]));
    }
    if (handle_owns_nothing(team->update.id)) {
        team->update =
            plait_compile(trace_update, trainer, UPDATE_PARCELS + count, trainer->tensor_count, 1);
    }
    return plait_run(team->update, inputs, trainer->state, loss);
}

plait_status team_step(Trainer *trainer, plait_program program, const plait_tensor *inputs,
                       size_t input_count, plait_tensor *loss) {
    const Team *team = &trainer->team;
    const size_t update_count = UPDATE_PARCELS + team_parcel_count(team);
    plait_tensor *room = calloc(update_count + input_count + trainer->tensor_count, sizeof *room);
    const plait_scope scope = plait_scope_begin();
    plait_status status =
        room ? find_parcels(trainer, program, inputs, input_count, room + update_count,
                            room + UPDATE_PARCELS)
             : plait_status_of(plait_error(PLAIT_ERROR_MEMORY, "out of host memory"));
    if (room && status == PLAIT_OK) {
        room[INPUT_RATE] = inputs[INPUT_RATE];
        status = exchange_and_update(trainer, room, loss);
    } else {
        status = tell_of(team->replicas.sum, team->replicas.context, error_latest());
    }
    free(room);
    *loss = plait_scope_return(scope, status == PLAIT_OK ? *loss : (plait_tensor){error_latest()});
    return plait_status_of(*loss);
}

static plait_status take_first_state(plait_trainer trainer, const Team *team, const char **names,
                                     plait_tensor *tensors, size_t count) {
    if (plait_trainer_state(trainer, names, tensors) != PLAIT_OK)
        return tell_of(team->replicas.first, team->replicas.context, error_latest());
    for (size_t i = 0; i < count; i++)
        TRY(exchange_one(team, team->replicas.first, (int64_t)i - (int64_t)count, &tensors[i]));
    return plait_trainer_restore(trainer, names, tensors, count);
}

plait_status plait_trainer_synchronize(plait_trainer trainer) {
    call_begin(__func__);
    const Trainer *found = call_trainer(trainer);
    const Team team = found ? found->team : (Team){0};
    TRY(call_end(status_of(found)));
    if (team.replicas.count == 0) return PLAIT_OK;
    const size_t count = plait_trainer_state_count(trainer);
    const char **names = calloc(count + 1, sizeof *names);
    plait_tensor *tensors = calloc(count + 1, sizeof *tensors);
    const plait_scope scope = plait_scope_begin();
    const plait_status status =
        names && tensors ? take_first_state(trainer, &team, names, tensors, count)
                         : tell_of(team.replicas.first, team.replicas.context,
                                   plait_error(PLAIT_ERROR_MEMORY, "out of host memory").id);
    plait_scope_end(scope);
    free(names);
    free(tensors);
    return status;
}
