#include "backend/cpu/fft/plan.h"

#include "backend/cpu/fft/fft.h"
#include "core/error.h"
#include "core/factors.h"

#include <math.h>
#include <stdlib.h>

/* exp(-2 pi i power / order). Whole quarter turns are taken out in integers, so they are exact. */
static Root unit_root(int64_t power, int64_t order) {
    int64_t quarters = (4 * power + order / 2) / order;
    double rest = M_PI_2 * ((double)(4 * power - quarters * order) / (double)order);
    Root root = {cos(rest), -sin(rest)};
    for (; quarters > 0; quarters--) root = (Root){root.im, -root.re};
    return root;
}

static Root conjugate_if(bool is_wanted, Root root) {
    return (Root){root.re, is_wanted ? -root.im : root.im};
}

/* What weighs the difference of frequency k and the conjugate of its mirror image, in the step
 * between the transform of a real sequence and that of its samples taken in pairs. */
static Root tangle_factor(const Core *core, int64_t k) {
    Root root = unit_root(k % core->length, core->length);
    return conjugate_if(core->kind == FFT_TO_REAL, (Root){root.im, -root.re});
}

static void *take(FftPlan *plan, int64_t count, size_t size) {
    plan->bytes += count * (int64_t)size;
    return arena_allocate(&plan->arena, (size_t)count * size);
}

static void *take_table(FftPlan *plan, int64_t count) {
    return take(plan, count, 2 * plait_dtype_size(plan->key.dtype));
}

static void put_real(const FftPlan *plan, void *table, int64_t index, double value) {
    if (plan->key.dtype == PLAIT_F32) {
        ((float *)table)[index] = (float)value;
    } else {
        ((double *)table)[index] = value;
    }
}

static void put(const FftPlan *plan, void *table, int64_t index, Root root) {
    put_real(plan, table, 2 * index, root.re);
    put_real(plan, table, 2 * index + 1, root.im);
}

/* As in a block. */
static void put_lane(const FftPlan *plan, void *table, int64_t point, int lane, Root root) {
    put_real(plan, table, 2 * point * plan->key.lanes + lane, root.re);
    put_real(plan, table, (2 * point + 1) * plan->key.lanes + lane, root.im);
}

static plait_status make_roots(FftPlan *plan, int64_t order, Roots *roots) {
    int shift = 0;
    while (order >> 2 * shift > 1) shift++;
    const int64_t low_count = INT64_C(1) << shift;
    const int64_t high_count = ceil_div(order, low_count);
    Root *table = take(plan, low_count + high_count, sizeof *table);
    if (!table) return PLAIT_ERROR_MEMORY;
    for (int64_t i = 0; i < low_count; i++) table[i] = unit_root(i, order);
    for (int64_t i = 0; i < high_count; i++) table[low_count + i] = unit_root(i << shift, order);
    *roots = (Roots){shift, table, table + low_count};
    return PLAIT_OK;
}

Core core_of(FftKind kind, int64_t length) {
    enum { EVEN_FACTOR = 16 };
    bool is_halved = (kind == FFT_FROM_REAL || kind == FFT_TO_REAL) && length % 2 == 0;
    Core core = {.kind = kind, .length = length, .points = is_halved ? length / 2 : length};
    /* The chirp is symmetric, so its two ends may share a point. */
    core.padded = is_smooth(core.points, MAX_RADIX)
                      ? core.points
                      : EVEN_FACTOR * next_smooth(ceil_div(2 * core.points - 2, EVEN_FACTOR));
    return core;
}

/* `kernel` has room for twice `padded` points, and is zero. */
static plait_status fill_chirp(Cpu *cpu, FftPlan *plan, bool is_inverse, Core *core, Root *kernel) {
    const int64_t padded = core->padded;
    void *chirp = take_table(plan, core->points);
    void *filter = take_table(plan, padded);
    Roots roots;
    if (!chirp || !filter) return PLAIT_ERROR_MEMORY;
    TRY(make_roots(plan, 2 * core->points, &roots));
    for (int64_t j = 0, square = 0; j < core->points; j++) {
        Root root = conjugate_if(is_inverse, root_at(&roots, square));
        put(plan, chirp, j, root);
        kernel[j] = kernel[j ? padded - j : 0] = conjugate_if(true, root);
        square = (square + 2 * j + 1) % (2 * core->points);
    }
    Fft fft = {FFT_FORWARD, PLAIT_F64, 1, padded, 1, 1 / (double)padded, false};
    TRY(cpu_fft_run(cpu, &fft, kernel, kernel + padded));
    for (int64_t k = 0; k < padded; k++) put(plan, filter, k, kernel[padded + k]);
    core->chirp = chirp;
    core->filter = filter;
    return PLAIT_OK;
}

static plait_status make_chirp(Cpu *cpu, FftPlan *plan, bool is_inverse, Core *core) {
    if (core->padded == core->points) return PLAIT_OK;
    Root *kernel = calloc(2 * (size_t)core->padded, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    plait_status status = fill_chirp(cpu, plan, is_inverse, core, kernel);
    free(kernel);
    return status;
}

/* Eights while they leave no lone two, and then the primes in order. */
static int next_radix(int64_t rest) {
    if (rest % 8 == 0 && rest % 32 != 16) return 8;
    if (rest % 4 == 0) return 4;
    int radix = 2;
    while (rest % radix != 0) radix++;
    return radix;
}

static plait_status make_stage(FftPlan *plan, int radix, int64_t span, Stage *stage) {
    void *twiddles = take_table(plan, span * (radix - 1));
    void *roots = take_table(plan, radix);
    if (!twiddles || !roots) return PLAIT_ERROR_MEMORY;
    for (int q = 0; q < radix; q++) put(plan, roots, q, unit_root(q, radix));
    for (int64_t k = 0; k < span; k++) {
        for (int q = 1; q < radix; q++)
            put(plan, twiddles, k * (radix - 1) + q - 1, unit_root(k * q, span * radix));
    }
    *stage = (Stage){radix, span, twiddles, roots};
    return PLAIT_OK;
}

static plait_status make_stages(FftPlan *plan, BlockPlan *block) {
    const int64_t padded = block->core.padded;
    int32_t *places = take(plan, padded, sizeof *places);
    if (!places) return PLAIT_ERROR_MEMORY;
    block->places = places;
    for (int64_t span = 1; span < padded;) {
        const int radix = next_radix(padded / span);
        TRY(make_stage(plan, radix, span, &block->stages[block->stage_count++]));
        for (int64_t j = span * radix; j-- > 0;)
            places[j] = (int32_t)(j % radix * span) + places[j / radix];
        span *= radix;
    }
    return PLAIT_OK;
}

/* `places` may be NULL, for points in order. Reals that are not in pairs are real parts. */
static plait_status make_slots(FftPlan *plan, Side *side, bool is_in_pairs, bool is_swapped,
                               const int32_t *places) {
    int32_t *slots = take(plan, side->count, sizeof *slots);
    if (!slots) return PLAIT_ERROR_MEMORY;
    for (int32_t real = 0; real < side->count; real++) {
        int32_t point = is_in_pairs ? real / 2 : real;
        bool is_imaginary = is_in_pairs && real % 2 == 1;
        slots[real] = 2 * (places ? places[point] : point) + (is_imaginary != is_swapped);
    }
    side->slots = slots;
    return PLAIT_OK;
}

static Side side_of(bool is_complex, int64_t length) {
    return (Side){is_complex, is_complex ? 2 * length : length, NULL};
}

static plait_status make_block(Cpu *cpu, FftPlan *plan, FftKind kind, int64_t length,
                               BlockPlan *block) {
    Core *core = &block->core;
    *core = core_of(kind, length);
    const bool is_halved = core_is_halved(core);
    TRY(make_chirp(cpu, plan, false, core));
    TRY(make_stages(plan, block));
    block->input = side_of(kind != FFT_FROM_REAL, dft_input_length(kind, length));
    block->output = side_of(kind != FFT_TO_REAL, dft_output_length(kind, length));
    TRY(make_slots(plan, &block->input, block->input.is_complex || is_halved, kind == FFT_INVERSE,
                   kind == FFT_TO_REAL ? NULL : block->places));
    TRY(make_slots(plan, &block->output, block->output.is_complex || is_halved,
                   kind_is_inverse(kind), NULL));
    if (!is_halved) return PLAIT_OK;
    void *tangles = take_table(plan, core->points / 2 + 1);
    if (!tangles) return PLAIT_ERROR_MEMORY;
    for (int64_t k = 0; k <= core->points / 2; k++) put(plan, tangles, k, tangle_factor(core, k));
    block->tangles = tangles;
    return PLAIT_OK;
}

/* Of the heights that leave the matrix about square, the one that wastes fewest lanes. */
static int64_t choose_height(int64_t points, int lanes) {
    enum { MAX_ASPECT = 8 };
    int64_t best = 1;
    int64_t least = INT64_MAX;
    for (int64_t height = (int64_t)sqrt((double)points); height > 0; height--) {
        const int64_t width = points / height;
        if (best > 1 && width > MAX_ASPECT * height) break;
        int64_t work = round_up(height, lanes) * width + round_up(width, lanes) * height;
        if (height * width != points || work >= least) continue;
        best = height;
        least = work;
    }
    return best;
}

static plait_status make_split(Cpu *cpu, FftPlan *plan, FftKind kind, int64_t points,
                               Split *split) {
    const int lanes = plan->key.lanes;
    const int64_t height = choose_height(points, lanes);
    TRY(make_block(cpu, plan, kind, height, &split->columns));
    TRY(make_block(cpu, plan, kind, points / height, &split->rows));
    TRY(make_roots(plan, points, &split->roots));
    void *lane_roots = take_table(plan, height * lanes);
    if (!lane_roots) return PLAIT_ERROR_MEMORY;
    for (int64_t row = 0; row < height; row++) {
        for (int lane = 0; lane < lanes; lane++)
            put_lane(plan, lane_roots, row, lane, unit_root(row * lane % points, points));
    }
    split->lane_roots = lane_roots;
    return PLAIT_OK;
}

static plait_status make_row(Cpu *cpu, FftPlan *plan, RowPlan *row) {
    Core *core = &row->core;
    *core = core_of(plan->key.kind, plan->key.length);
    const bool is_inverse = kind_is_inverse(core->kind);
    TRY(make_chirp(cpu, plan, is_inverse, core));
    if (core->chirp || !is_inverse)
        TRY(make_split(cpu, plan, FFT_FORWARD, core->padded, &row->splits[false]));
    if (core->chirp || is_inverse)
        TRY(make_split(cpu, plan, FFT_INVERSE, core->padded, &row->splits[true]));
    if (!core_is_halved(core)) return PLAIT_OK;
    void *lane_tangles = take_table(plan, plan->key.lanes);
    if (!lane_tangles) return PLAIT_ERROR_MEMORY;
    for (int lane = 0; lane < plan->key.lanes; lane++)
        put_lane(plan, lane_tangles, 0, lane, tangle_factor(core, lane));
    row->lane_tangles = lane_tangles;
    return make_roots(plan, core->length, &row->roots);
}

plait_status fft_plan_create(Cpu *cpu, PlanKey key, FftPlan **plan) {
    FftPlan *made = calloc(1, sizeof *made);
    if (!made) return FAIL_HOST_MEMORY();
    made->key = key;
    plait_status status = key.is_by_rows
                              ? make_row(cpu, made, &made->row)
                              : make_block(cpu, made, key.kind, key.length, &made->block);
    if (status == PLAIT_OK) {
        *plan = made;
    } else {
        fft_plan_destroy(made);
    }
    return status;
}

void fft_plan_destroy(FftPlan *plan) {
    arena_free(&plan->arena);
    free(plan);
}
