/* Attention a block of scores at a time, in the cache. A block has a row for each key and a column
 * for each query, so that what is kept for each query is a vector. Blocks are always cut and summed
 * in the same order, so the bits do not depend on the threads. */
#include "backend/cpu/attention.h"

#include "backend/cpu/attention_block.h"

#include <math.h>
#include <string.h>

static void apply_mask(const Block *block) {
    const Work *work = block->work;
    const int64_t count = block->keys * work->width;
    const Matrix mask = transposed(by_query(block, ATTENTION_MASK, &work->sizes->mask));
    pack(block, turned(block, SLOPES), mask, work->sizes->mask_dtype, block->keys, block->queries);
    if (work->sizes->mask_dtype != PLAIT_BOOL) {
        apply(block, OP_ADD, area(block, SCORES), dense(block, SLOPES), count);
        return;
    }
    const Operand choices[] = {dense(block, SLOPES), dense(block, SCORES),
                               repeated(block, -INFINITY)};
    const Operand *args[] = {&choices[0], &choices[1], &choices[2]};
    work->cpu->loops->apply[OP_WHERE][work->computed](area(block, SCORES), args, count);
}

static void find_scores(const Block *block, Matrix keys) {
    const Work *work = block->work;
    multiply(block, turned(block, SCORES), keys, turned(block, TURNED_QUERIES),
             (int64_t[]){block->keys, work->width, work->sizes->size}, false);
    if (work->sizes->mask_dtype) apply_mask(block);
    const int64_t diagonal = block->first_query + work->offset - block->first_key;
    for (int64_t row = max_i64(diagonal + 1, 0); row < block->keys; row++) {
        work->cpu->loops->reduce[OP_MAX][work->computed].clear(
            area(block, SCORES) + row * work->width * work->word,
            min_i64(row - diagonal, work->width));
    }
}

static void start_queries(Block *block, int64_t first) {
    const Work *work = block->work;
    const Attention *sizes = work->sizes;
    block->first_query = first;
    block->queries = min_i64(work->width, sizes->queries - first);
    pack_turned(block, TURNED_QUERIES, ATTENTION_Q, &sizes->q, sizes->size);
    apply(block, OP_MUL, area(block, TURNED_QUERIES), repeated(block, sizes->scale),
          sizes->size * work->width);
}

/* Moves to the keys from `first`, if any before `end` is seen. */
static bool start_keys(Block *block, int64_t first, int64_t end) {
    block->first_key = first;
    end = min_i64(end, block->first_query + block->queries + block->work->offset);
    block->keys = min_i64(KEY_BLOCK, end - first);
    return block->keys > 0;
}

static char *statistics(const Block *block, int plane) {
    const Attention *sizes = block->work->sizes;
    const int64_t pair = (plane * sizes->batch + block->item) * sizes->heads + block->head;
    return span_data(block->work->bindings[ATTENTION_STATISTICS]) +
           (pair * sizes->queries + block->first_query) * block->work->word;
}

/* Turns scores into weights, measured from the largest score so far. */
static void weigh_scores(const Block *block) {
    const Work *work = block->work;
    memcpy(area(block, FACTOR), area(block, TOP), (size_t)(work->width * work->word));
    combine_rows(block, OP_MAX, TOP, SCORES, block->keys);
    for (int64_t i = 0; i < work->width; i++) {
        const double top = get(block, area(block, TOP), i);
        set(block, area(block, SHIFT), i, top == -INFINITY ? 0 : top);
    }
    apply(block, OP_SUB, area(block, FACTOR), dense(block, SHIFT), work->width);
    apply(block, OP_EXP, area(block, FACTOR), (Operand){0}, work->width);
    apply_to_rows(block, OP_SUB, SCORES, block->keys, SHIFT);
    apply(block, OP_EXP, area(block, SCORES), (Operand){0}, block->keys * work->width);
    apply(block, OP_MUL, area(block, TOTAL), dense(block, FACTOR), work->width);
    combine_rows(block, OP_ADD, TOTAL, SCORES, block->keys);
}

static void finish_queries(const Block *block) {
    const Attention *sizes = block->work->sizes;
    for (int64_t i = 0; i < block->queries; i++) {
        const double top = get(block, area(block, TOP), i);
        const double total = get(block, area(block, TOTAL), i);
        const bool is_blind = total == 0;
        set(block, area(block, FACTOR), i, is_blind ? 0 : 1 / total);
        set(block, statistics(block, 0), i, is_blind ? INFINITY : top + log(total));
        if (!attention_has_remainders(sizes)) continue;
        const double kept = get(block, statistics(block, 0), i) - top;
        set(block, statistics(block, 1), i, is_blind ? 0 : log(total) - kept);
    }
    apply_to_rows(block, OP_MUL, TURNED_SUMS, sizes->value_size, FACTOR);
    unpack(block, transposed(by_query(block, ATTENTION_RESULT, &sizes->result)),
           turned(block, TURNED_SUMS), sizes->value_size, block->queries);
}

static void clear(const Block *block, Area which, int64_t count) {
    memset(area(block, which), 0, (size_t)(count * block->work->word));
}

static void run_forward(Block *block, int64_t first_query) {
    const Work *work = block->work;
    const Attention *sizes = work->sizes;
    start_queries(block, first_query);
    clear(block, TURNED_SUMS, sizes->value_size * work->width);
    clear(block, TOTAL, work->width);
    work->cpu->loops->reduce[OP_MAX][work->computed].clear(area(block, TOP), work->width);
    for (int64_t first = 0; start_keys(block, first, sizes->keys); first += KEY_BLOCK) {
        find_scores(block, by_key(block, ATTENTION_K));
        weigh_scores(block);
        apply_to_rows(block, OP_MUL, TURNED_SUMS, sizes->value_size, FACTOR);
        multiply(block, turned(block, TURNED_SUMS), transposed(by_key(block, ATTENTION_V)),
                 turned(block, SCORES), (int64_t[]){sizes->value_size, work->width, block->keys},
                 true);
    }
    finish_queries(block);
}

/* Puts the statistics in TOP and SHIFT, and the dot products of results and cotangents in TOTAL. */
static void start_cotangents(const Block *block) {
    const Work *work = block->work;
    const Attention *sizes = work->sizes;
    pack_turned(block, TURNED_COTANGENTS, ATTENTION_COTANGENT, &sizes->cotangent,
                sizes->value_size);
    pack_turned(block, TURNED_SUMS, ATTENTION_RESULT, &sizes->result, sizes->value_size);
    apply(block, OP_MUL, area(block, TURNED_SUMS), dense(block, TURNED_COTANGENTS),
          sizes->value_size * work->width);
    clear(block, TOTAL, work->width);
    combine_rows(block, OP_ADD, TOTAL, TURNED_SUMS, sizes->value_size);
    for (int plane = 0; plane <= attention_has_remainders(sizes); plane++) {
        pack(block, turned(block, plane ? SHIFT : TOP), (Matrix){statistics(block, plane), 0, 1},
             work->computed, 1, block->queries);
    }
    clear(block, TURNED_SUMS, sizes->size * work->width);
}

/* Leaves the weights in SCORES, and the gradient of the scores in SLOPES. */
static void find_slopes(const Block *block, Matrix keys) {
    const Work *work = block->work;
    const int64_t count = block->keys * work->width;
    find_scores(block, keys);
    apply_to_rows(block, OP_SUB, SCORES, block->keys, TOP);
    if (attention_has_remainders(work->sizes))
        apply_to_rows(block, OP_SUB, SCORES, block->keys, SHIFT);
    apply(block, OP_EXP, area(block, SCORES), (Operand){0}, count);
    multiply(block, turned(block, SLOPES), by_key(block, ATTENTION_V),
             turned(block, TURNED_COTANGENTS),
             (int64_t[]){block->keys, work->width, work->sizes->value_size}, false);
    apply_to_rows(block, OP_SUB, SLOPES, block->keys, TOTAL);
    apply(block, OP_MUL, area(block, SLOPES), dense(block, SCORES), count);
}

typedef struct {
    int64_t first_key, end_key;
    bool sums_keys, sums_queries;
} Duty;

static void run_backward_block(Block *block, int64_t first_query, Duty duty) {
    const Work *work = block->work;
    const Attention *sizes = work->sizes;
    start_queries(block, first_query);
    start_cotangents(block);
    const Matrix queries = in_lines(block, QUERIES, 0);
    const Matrix cotangents = in_lines(block, COTANGENTS, 0);
    pack(block, queries, transposed(turned(block, TURNED_QUERIES)), work->computed, block->queries,
         sizes->size);
    pack(block, cotangents, by_query(block, ATTENTION_COTANGENT, &sizes->cotangent), sizes->dtype,
         block->queries, sizes->value_size);
    for (int64_t first = duty.first_key; start_keys(block, first, duty.end_key);
         first += KEY_BLOCK) {
        const Matrix keys = by_key(block, ATTENTION_K);
        find_slopes(block, keys);
        if (duty.sums_queries) {
            multiply(block, turned(block, TURNED_SUMS), transposed(keys), turned(block, SLOPES),
                     (int64_t[]){sizes->size, work->width, block->keys}, true);
        }
        if (!duty.sums_keys) continue;
        multiply(block, in_lines(block, KEY_SUMS, first - duty.first_key), turned(block, SLOPES),
                 queries, (int64_t[]){block->keys, sizes->size, block->queries}, true);
        multiply(block, in_lines(block, VALUE_SUMS, first - duty.first_key), turned(block, SCORES),
                 cotangents, (int64_t[]){block->keys, sizes->value_size, block->queries}, true);
    }
    if (!duty.sums_queries) return;
    apply(block, OP_MUL, area(block, TURNED_SUMS), repeated(block, sizes->scale),
          sizes->size * work->width);
    unpack(block, transposed(by_query(block, ATTENTION_GRADIENTS, &sizes->gradients[ATTENTION_Q])),
           turned(block, TURNED_SUMS), sizes->size, block->queries);
}

/* For some keys, with every head that shares them. */
static void run_backward_keys(Block *block, int64_t key_head, Duty duty) {
    const Work *work = block->work;
    const Attention *sizes = work->sizes;
    const int64_t sharers = sizes->heads / sizes->key_heads;
    const int64_t count = duty.end_key - duty.first_key;
    clear(block, KEY_SUMS, count * work->line);
    clear(block, VALUE_SUMS, count * work->line);
    for (block->head = key_head * sharers; block->head < (key_head + 1) * sharers; block->head++) {
        for (int64_t first = 0; first < sizes->queries; first += work->width) {
            if (duty.sums_queries || first + work->width + work->offset > duty.first_key)
                run_backward_block(block, first, duty);
        }
    }
    for (int64_t first = 0; first < count; first += KEY_BLOCK) {
        for (int of = ATTENTION_K; of <= ATTENTION_V; of++) {
            unpack(block,
                   stored(block, ATTENTION_GRADIENTS, &sizes->gradients[of], key_head,
                          duty.first_key + first),
                   in_lines(block, of == ATTENTION_K ? KEY_SUMS : VALUE_SUMS, first),
                   min_i64(KEY_BLOCK, count - first),
                   of == ATTENTION_K ? sizes->size : sizes->value_size);
        }
    }
}

static int64_t keys_of_a_task(const Work *work) {
    return work->is_split ? KEYS_OF_A_TASK : work->sizes->keys;
}

static int64_t key_task_count(const Work *work) {
    const Attention *sizes = work->sizes;
    if (!sizes->is_backward) return 0;
    return sizes->batch * sizes->key_heads * ceil_div(sizes->keys, keys_of_a_task(work));
}

static int64_t query_task_count(const Work *work) {
    const Attention *sizes = work->sizes;
    if (sizes->is_backward && !work->is_split) return 0;
    return sizes->batch * sizes->heads * ceil_div(sizes->queries, work->width);
}

static void run_task(const Work *work, char *scratch, int64_t task) {
    const Attention *sizes = work->sizes;
    Block block = {.work = work, .scratch = scratch};
    if (task < key_task_count(work)) {
        const int64_t span = keys_of_a_task(work);
        const int64_t pair = task / ceil_div(sizes->keys, span);
        const int64_t first = task % ceil_div(sizes->keys, span) * span;
        block.item = pair / sizes->key_heads;
        run_backward_keys(&block, pair % sizes->key_heads,
                          (Duty){first, min_i64(first + span, sizes->keys), true, !work->is_split});
        return;
    }
    task -= key_task_count(work);
    const int64_t blocks = ceil_div(sizes->queries, work->width);
    /* Causality gives later queries more work, so they alternate with earlier ones. */
    const int64_t turn = task % blocks;
    const int64_t first = (turn % 2 ? turn / 2 : blocks - 1 - turn / 2) * work->width;
    block.item = task / blocks / sizes->heads;
    block.head = task / blocks % sizes->heads;
    if (sizes->is_backward) {
        run_backward_block(&block, first, (Duty){0, sizes->keys, false, true});
    } else {
        run_forward(&block, first);
    }
}

static void run_tasks(void *context, int thread, int64_t first, int64_t end) {
    const Work *work = context;
    char *scratch = work->cpu->scratch + thread * work->areas[AREA_COUNT];
    for (int64_t task = first; task < end; task++) run_task(work, scratch, task);
}

static void lay_out_scratch(Work *work) {
    const int64_t summed_keys = work->sizes->is_backward ? keys_of_a_task(work) : 0;
    for (int which = 0; which < AREA_COUNT; which++) {
        const int64_t count = which >= KEY_SUMS ? summed_keys * work->line
                              : which >= SCORES ? KEY_BLOCK * max_i64(work->line, QUERY_BLOCK)
                                                : QUERY_BLOCK;
        work->areas[which + 1] = work->areas[which] + (count + CHUNK) * work->word;
    }
}

plait_status attention_run(Cpu *cpu, const Attention *attention, const Span *bindings) {
    const int64_t queries = attention->queries;
    Work work = {.cpu = cpu,
                 .sizes = attention,
                 .bindings = bindings,
                 .computed = dtype_computed(attention->dtype),
                 .width = queries <= 2 ? 1 : min_i64(whole_chunks(queries), QUERY_BLOCK),
                 .line = whole_chunks(max_i64(attention->size, attention->value_size)),
                 .offset = attention->causality == CAUSAL_NOT ? attention->keys : 0};
    work.word = (int64_t)plait_dtype_size(work.computed);
    if (attention->causality == CAUSAL_FROM_OFFSET)
        work.offset = *(const int32_t *)span_data(bindings[ATTENTION_OFFSET]);
    const double products = (double)(attention->batch * attention->heads) *
                            (double)whole_chunks(queries) *
                            (double)max_i64(min_i64(attention->keys, queries + work.offset), 1) *
                            (double)(attention->size + attention->value_size);
    const Team team =
        cpu_team(cpu, products * (attention->is_backward ? 3 : 1) / PRODUCTS_PER_WORK);
    /* Splitting costs two more products than the five, so it is for when threads would be idle. */
    work.is_split = attention->batch * attention->key_heads * 7 < (int64_t)team.threads * 5;
    lay_out_scratch(&work);
    TRY(cpu_reserve(cpu, team.threads * work.areas[AREA_COUNT]));
    cpu_share(team, key_task_count(&work) + query_task_count(&work), run_tasks, &work);
    return PLAIT_OK;
}
