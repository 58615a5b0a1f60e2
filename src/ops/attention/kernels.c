/* Chooses and launches the kernels of a fused attention. Their names are those of
 * kernels/attention_common.pk. */
#include "ops/arrange.h"
#include "ops/attention/fused.h"
#include "ops/launch.h"

#include <stdio.h>

enum {
    GROUP = 128,
    CHUNK = 32,
    OPERANDS = 4,
    BINDINGS_APART = OPERANDS + 3,
    MOST_ARGUMENTS = 48,
    SCALAR_LANES = 8,
    MATRIX_WIDTH = 8,
    LARGEST_MATRIX_SIZE = 128, /* Beyond it the sums and the held rows overflow the registers. */
    MOST_DECODED_QUERIES = 4,
    MOST_UNSPLIT_KEYS = 256,
    MOST_SPANS = 64,
    ENOUGH_GROUPS = 512,
};

enum { PASS_QUERIES, PASS_KEYS };
enum { PASS_WHOLE, PASS_SPLIT, PASS_COMBINE };

typedef struct {
    bool uses_matrices;
    int lanes, thread_rows, columns;
} Tiling;

/* What every pass of one call shares. */
typedef struct {
    const Attention *sizes;
    Device *device;
    Node *operands[OPERANDS]; /* Only the first, if they are joined. */
    Placing placings[OPERANDS];
    bool are_joined;
    Node *mask; /* Anything, if it is not used. */
    bool has_mask, offset_is_stored;
    Node *offset;
    int width;
    bool is_far;
} Setting;

typedef struct {
    const char *file;
    int pass;
    Tiling tiling;
    int64_t groups;
    Node *statistics, *written;
    int64_t extras[8]; /* The parameters that the file itself declares. */
    size_t extra_count;
} Pass;

typedef struct {
    char text[12];
} Number;

static Number number(int64_t value) {
    Number written;
    snprintf(written.text, sizeof written.text, "%d", (int)value);
    return written;
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static int64_t rows_of(Tiling tiling) {
    return (int64_t)GROUP / tiling.lanes * tiling.thread_rows;
}

static int64_t padded_sizes(const Attention *sizes) {
    return round_up(sizes->size, CHUNK) + round_up(sizes->value_size, CHUNK);
}

static bool fits_shared(const Setting *setting, Tiling tiling) {
    const int64_t rows = rows_of(tiling);
    const int64_t columns = tiling.columns;
    const int64_t word = (int64_t)plait_dtype_size(dtype_computed(setting->sizes->dtype));
    const int64_t tiles =
        tiling.uses_matrices
            ? 2 * columns * (padded_sizes(setting->sizes) + 16) + 6 * rows * (columns + 8)
            : word * ((rows + columns) * (CHUNK + 4) + rows * (columns + 4));
    return tiles + word * (rows * tiling.lanes + 3 * columns) <=
           setting->device->target.max_shared_bytes;
}

static bool can_use_matrices(const Setting *setting) {
    const Attention *sizes = setting->sizes;
    const Target *target = &setting->device->target;
    return target_has_matrices(target, sizes->dtype) && setting->width == MATRIX_WIDTH &&
           max_i64(sizes->size, sizes->value_size) <= LARGEST_MATRIX_SIZE &&
           target->subgroup_size >= target->matrix_side && GROUP % target->subgroup_size == 0 &&
           target->subgroup_size <= 8 * target->matrix_side;
}

/* The largest block that fits, for a pass whose rows each keep `summed` sums and `blocks` rows of a
 * block in registers. */
static Tiling choose_tiling(const Setting *setting, int64_t summed, int blocks) {
    enum { MOST_KEPT_BYTES = 400 };
    const Target *target = &setting->device->target;
    const int lanes =
        can_use_matrices(setting) ? (int)(target->subgroup_size / target->matrix_side) : 0;
    const Tiling choices[] = {{true, lanes, 1, 64},
                              {true, lanes, 1, 32},
                              {false, SCALAR_LANES, 4, 32},
                              {false, SCALAR_LANES, 2, 32},
                              {false, SCALAR_LANES, 1, 16}};
    const int64_t word = (int64_t)plait_dtype_size(dtype_computed(setting->sizes->dtype));
    const Tiling *const smallest = &choices[COUNT_OF(choices) - 1];
    /* A software driver takes seconds to compile any other. */
    const Tiling *choice = target->is_software && !lanes ? smallest : choices;
    for (; choice < smallest; choice++) {
        /* The backward passes gain more from the registers that a narrow block leaves. */
        const bool is_too_wide = blocks > 1 && choice->columns > CHUNK;
        if (!choice->lanes || is_too_wide || !fits_shared(setting, *choice)) continue;
        const int64_t kept = (round_up(summed, CHUNK) + (int64_t)blocks * choice->columns) *
                             choice->thread_rows / choice->lanes * word;
        if (kept <= MOST_KEPT_BYTES || (choice->uses_matrices && choice->columns == CHUNK)) break;
    }
    return *choice;
}

static size_t list_placing(const Placing *placing, int64_t *values) {
    values[0] = placing->offset;
    values[1] = placing->batch;
    values[2] = placing->head;
    values[3] = placing->row;
    return 4;
}

static void list_arguments(const Setting *setting, const Pass *pass, Node **next) {
    const Attention *sizes = setting->sizes;
    for (int i = 0; i < (setting->are_joined ? 1 : OPERANDS); i++) *next++ = setting->operands[i];
    *next++ = setting->mask;
    const int64_t counts[] = {pass->groups,   sizes->batch, sizes->heads, sizes->key_heads,
                              sizes->queries, sizes->keys,  sizes->size,  sizes->value_size};
    for (size_t i = 0; i < COUNT_OF(counts); i++) *next++ = weak_int(counts[i]);
    *next++ = setting->offset;
    *next++ = weak_float(sizes->scale);
    int64_t places[1 + 4 * (1 + OPERANDS)] = {sizes->mask.column};
    size_t count = 1 + list_placing(&sizes->mask, places + 1);
    for (int i = 0; i < OPERANDS; i++) count += list_placing(&setting->placings[i], places + count);
    for (size_t i = 0; i < count; i++) *next++ = weak_int(places[i]);
    *next++ = pass->statistics;
    *next++ = pass->written;
    for (size_t i = 0; i < pass->extra_count; i++) *next++ = weak_int(pass->extras[i]);
}

static plait_status launch_pass(const Setting *setting, const Pass *pass, Node **results) {
    const Attention *sizes = setting->sizes;
    const Tiling tiling = pass->tiling;
    const int width = tiling.uses_matrices ? MATRIX_WIDTH : setting->width < 4 ? 1 : 4;
    const Number numbers[] = {number(pass->pass),
                              number(round_up(sizes->size, CHUNK)),
                              number(round_up(sizes->value_size, CHUNK)),
                              number(width),
                              number(tiling.lanes),
                              number(tiling.thread_rows),
                              number(tiling.columns)};
    const plait_constant constants[] = {{"T", plait_dtype_name(sizes->dtype)},
                                        {"Total", plait_dtype_name(dtype_computed(sizes->dtype))},
                                        {"Index", setting->is_far ? "u64" : "u32"},
                                        {"Mask", plait_dtype_name(setting->mask->dtype)},
                                        {"HAS_MASK", truth(setting->has_mask)},
                                        {"HAS_REMAINDERS", truth(attention_has_remainders(sizes))},
                                        {"OFFSET_IS_STORED", truth(setting->offset_is_stored)},
                                        {"PASS", numbers[0].text},
                                        {"SIZE", numbers[1].text},
                                        {"VALUE_SIZE", numbers[2].text},
                                        {"WIDTH", numbers[3].text},
                                        {"LANES", numbers[4].text},
                                        {"THREAD_ROWS", numbers[5].text},
                                        {"COLUMNS", numbers[6].text}};
    const LibraryKernel kernel = {
        .file = pass->file,
        .constants = constants,
        .constant_count = COUNT_OF(constants),
        .preludes = {setting->are_joined ? "attention_joined.pk" : "attention_apart.pk",
                     "attention_common.pk",
                     tiling.uses_matrices ? "attention_matrices.pk" : "attention_scalars.pk"}};
    Node *arguments[MOST_ARGUMENTS];
    list_arguments(setting, pass, arguments);
    return launch_library(&kernel, pass->groups, arguments, results);
}

/* Puts the different operands end to end. */
static plait_status join_operands(Setting *setting, int count) {
    Node *parts[OPERANDS];
    int64_t starts[OPERANDS + 1] = {0};
    size_t part_count = 0;
    for (int i = 0; i < count; i++) {
        size_t at = 0;
        while (at < part_count && parts[at] != setting->operands[i]) at++;
        if (at == part_count) {
            parts[part_count++] = setting->operands[i];
            starts[part_count] = starts[at] + parts[at]->count;
        }
        setting->placings[i].offset += starts[at];
    }
    for (size_t i = 0; i < part_count; i++) parts[i] = op_flatten(op_stop_gradient(parts[i]));
    setting->operands[0] = part_count == 1 ? parts[0] : op_concat(parts, part_count, 0);
    return status_of(setting->operands[0]);
}

static int64_t bits_of(const Placing *placing) {
    return placing->offset | placing->batch | placing->head | placing->row;
}

static plait_status prepare(const AttentionCall *call, Setting *setting) {
    const Attention *sizes = &call->sizes;
    Node *const *bindings = call->bindings;
    Node *q = bindings[ATTENTION_Q];
    Node *offset = bindings[ATTENTION_OFFSET];
    const bool is_stored = offset && node_device(offset);
    *setting = (Setting){.sizes = sizes,
                         .device = node_device(q),
                         .operands = {q, bindings[ATTENTION_K], bindings[ATTENTION_V],
                                      sizes->is_backward ? bindings[ATTENTION_COTANGENT] : q},
                         .placings = {sizes->q, sizes->k, sizes->v,
                                      sizes->is_backward ? sizes->cotangent : sizes->result},
                         .are_joined = node_device(q)->target.max_bindings < BINDINGS_APART,
                         .mask = is_stored ? offset : bindings[ATTENTION_MASK],
                         .has_mask = bindings[ATTENTION_MASK] != NULL,
                         .offset_is_stored = is_stored,
                         .offset = offset && !is_stored ? offset : weak_int(sizes->keys)};
    if (setting->are_joined) TRY(join_operands(setting, OPERANDS - !sizes->is_backward));
    if (!setting->mask) setting->mask = setting->operands[0];

    int64_t bits = sizes->size | sizes->value_size;
    for (int i = 0; i < OPERANDS; i++) bits |= bits_of(&setting->placings[i]);
    for (int i = 0; i < 3 && sizes->is_backward; i++) bits |= bits_of(&sizes->gradients[i]);
    setting->width = bits % MATRIX_WIDTH == 0 ? MATRIX_WIDTH : bits % 4 == 0 ? 4 : 1;
    int64_t largest = max_i64(setting->operands[0]->count, 3 * attention_query_count(sizes));
    for (int i = 0; i < ATTENTION_BINDINGS; i++)
        largest = max_i64(largest, bindings[i] ? bindings[i]->count : 0);
    setting->is_far = largest > INT32_MAX / 2;
    return PLAIT_OK;
}

/* Long rows are split until there are enough groups. Gives the statistics and the result. */
static plait_status decode(Setting *setting, Pass pass, Node **results) {
    const Attention *sizes = setting->sizes;
    const int64_t lines = attention_query_count(sizes);
    const int64_t wanted =
        sizes->keys <= MOST_UNSPLIT_KEYS ? 1 : min_i64(ceil_div(ENOUGH_GROUPS, lines), MOST_SPANS);
    const int64_t span = round_up(ceil_div(sizes->keys, wanted), GROUP);
    const int64_t spans = ceil_div(sizes->keys, span);
    pass = (Pass){"attention_decode.pk",
                  PASS_WHOLE,
                  {false, SCALAR_LANES, 1, CHUNK},
                  lines,
                  pass.statistics,
                  pass.written,
                  {spans, span},
                  2};
    if (spans == 1) return launch_pass(setting, &pass, results);
    Pass split = pass;
    split.pass = PASS_SPLIT;
    split.groups = lines * spans;
    split.statistics = op_blank(setting->device, dtype_computed(sizes->dtype),
                                PLAIT_SHAPE(split.groups, round_up(sizes->value_size, CHUNK) + 4));
    split.written = op_blank(setting->device, sizes->dtype, PLAIT_SHAPE(1));
    TRY(launch_pass(setting, &split, results));
    setting->mask = results[0];
    setting->has_mask = setting->offset_is_stored = false;
    pass.pass = PASS_COMBINE;
    return launch_pass(setting, &pass, results);
}

static plait_status forward(Setting *setting, Node **bindings) {
    const Attention *sizes = setting->sizes;
    Pass pass = {.file = "attention_forward.pk",
                 .tiling = choose_tiling(setting, sizes->value_size, 1),
                 .statistics = bindings[ATTENTION_STATISTICS],
                 .written = bindings[ATTENTION_RESULT]};
    pass.groups = sizes->batch * sizes->heads * ceil_div(sizes->queries, rows_of(pass.tiling));
    Node *results[2];
    TRY(sizes->queries <= MOST_DECODED_QUERIES ? decode(setting, pass, results)
                                               : launch_pass(setting, &pass, results));
    bindings[ATTENTION_STATISTICS] = results[0];
    bindings[ATTENTION_RESULT] = results[1];
    return PLAIT_OK;
}

/* The statistics, and then the dot product of each result with its cotangent. */
static Node *with_overlaps(const Attention *sizes, Node *const *bindings) {
    const plait_shape shape =
        PLAIT_SHAPE(sizes->batch, sizes->heads, sizes->queries, sizes->value_size);
    Node *terms =
        op_mul(op_widen(placing_view(bindings[ATTENTION_RESULT], shape, &sizes->result)),
               op_widen(placing_view(bindings[ATTENTION_COTANGENT], shape, &sizes->cotangent)));
    Node *overlaps = op_reshape(op_reduce(OP_ADD, terms, 1U << AXIS_COLUMN),
                                PLAIT_SHAPE(1, attention_query_count(sizes)));
    return op_concat((Node *[]){bindings[ATTENTION_STATISTICS], overlaps}, 2, 0);
}

static plait_status backward(const Setting *setting, Node **bindings) {
    const Attention *sizes = setting->sizes;
    Pass pass = {.file = "attention_backward.pk",
                 .pass = PASS_QUERIES,
                 .tiling = choose_tiling(setting, sizes->size, 2),
                 .statistics = with_overlaps(sizes, bindings),
                 .written = bindings[ATTENTION_GRADIENTS],
                 .extra_count = 8};
    pass.groups = sizes->batch * sizes->heads * ceil_div(sizes->queries, rows_of(pass.tiling));
    list_placing(&sizes->gradients[ATTENTION_Q], pass.extras);
    TRY(launch_pass(setting, &pass, &pass.written));

    pass.pass = PASS_KEYS;
    pass.tiling = choose_tiling(setting, padded_sizes(sizes), 2);
    pass.groups = sizes->batch * sizes->key_heads * ceil_div(sizes->keys, rows_of(pass.tiling));
    list_placing(&sizes->gradients[ATTENTION_K], pass.extras);
    list_placing(&sizes->gradients[ATTENTION_V], pass.extras + 4);
    return launch_pass(setting, &pass, &bindings[ATTENTION_GRADIENTS]);
}

plait_status attention_launch(AttentionCall *call) {
    Setting setting;
    TRY(prepare(call, &setting));
    return call->sizes.is_backward ? backward(&setting, call->bindings)
                                   : forward(&setting, call->bindings);
}
