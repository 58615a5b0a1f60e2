/* Convolutions through the register tiles of a matrix product. The patch matrix has a line for each
 * channel and tap, and a column for each place. A thread packs a slice of its lines for a block of
 * places, which stays in cache. What is summed together never depends on the threads. */
#include "backend/cpu/convolution.h"

#include "backend/cpu/tiles.h"

#include <string.h>

enum {
    SLICE = 40 * TILE_ROWS,
    BLOCK_BYTES = 1024,
    MOST_FILTERS = 256, /* In a task of the weight's gradient. */
    WANTED_TASKS = 32,
};

/* An axis cut into `count` pieces of `length`, of which the last may be short. */
typedef struct {
    int64_t size, length, count;
} Cut;

typedef struct {
    int64_t first, count;
} Range;

typedef struct {
    const Convolution *sizes;
    const Loops *loops;
    Move copy;
    plait_dtype dtype;
    int64_t size; /* Of an element. */
    const char *input, *other;
    char *result;
    Cut rows, columns, lines, filters;
    Cut parts;           /* Of the blocks of all examples, which the weight's gradient sums. */
    int64_t line_stride; /* Of the packed patches. */
    char *scratch;
    int64_t patch_bytes, thread_bytes;
    char *partials;
} Work;

/* Whole rows of places, or a part of one, so they are adjacent in the output. */
typedef struct {
    int64_t plane; /* Its example and group. */
    Range rows, columns;
} Block;

static Cut cut_up(int64_t size, int64_t longest, int64_t multiple) {
    const int64_t length = round_up(ceil_div(size, ceil_div(size, longest)), multiple);
    return (Cut){size, min_i64(length, size), ceil_div(size, length)};
}

/* The piece for the last digit of `*number`, which is removed. */
static Range take_piece(Cut cut, int64_t *number) {
    const int64_t first = *number % cut.count * cut.length;
    *number /= cut.count;
    return (Range){first, min_i64(cut.length, cut.size - first)};
}

static Block block_of(const Work *work, int64_t number, int64_t group) {
    Block block;
    block.columns = take_piece(work->columns, &number);
    block.rows = take_piece(work->rows, &number);
    block.plane = number * work->sizes->groups + group;
    return block;
}

/* Which of `places` have `tap` inside the input, counted from the first of them. */
static Range inside(const Slide *slide, int64_t tap, Range places, int64_t *coordinate) {
    const int64_t start = places.first * slide->stride + tap * slide->dilation - slide->padding;
    int64_t first = max_i64(-start, 0);
    int64_t end = max_i64(slide->size - start, 0);
    if (slide->stride > 1) {
        first = ceil_div(first, slide->stride);
        end = ceil_div(end, slide->stride);
    }
    *coordinate = start + first * slide->stride;
    return (Range){first, min_i64(end, places.count) - first};
}

static void clear(const Work *work, char *to, int64_t rows, int64_t stride, int64_t columns) {
    static const uint64_t ZERO = 0;
    if (columns > 0 && rows > 0) work->copy(to, &ZERO, &(Plane){rows, columns, stride, 1, 0, 0});
}

/* Packs one tap of `count` channels, whose lines are `step` elements apart. */
static void pack_tap(const Work *work, const Block *block, int64_t tap, const char *from, char *to,
                     int64_t count, int64_t step) {
    const Slide *axes = work->sizes->axes;
    const int64_t width = block->columns.count;
    int64_t top = 0;
    int64_t left = 0;
    const Range rows = inside(&axes[0], tap / axes[1].taps, block->rows, &top);
    const Range columns = inside(&axes[1], tap % axes[1].taps, block->columns, &left);
    if (rows.count <= 0 || columns.count <= 0) {
        clear(work, to, count, step, work->line_stride);
        return;
    }
    const int64_t start = rows.first * width + columns.first;
    const int64_t run = (rows.count - 1) * width + columns.count;
    clear(work, to, count, step, start);
    clear(work, to + (start + run) * work->size, count, step, work->line_stride - start - run);
    from += (top * axes[1].size + left) * work->size;
    to += start * work->size;
    /* Rows that are as long as the input's move as one run, and their ends are cleared after. */
    const bool is_run = axes[1].stride == 1 && axes[0].stride * axes[1].size == width;
    if (is_run) work->copy(to, from, &(Plane){count, run, step, 1, plane_size(axes), 1});
    for (int64_t row = 0; row < rows.count && !is_run; row++) {
        work->copy(to + row * width * work->size,
                   from + row * axes[0].stride * axes[1].size * work->size,
                   &(Plane){count, columns.count, step, 1, plane_size(axes), axes[1].stride});
    }
    for (int64_t column = columns.count; column < width && rows.count > 1; column++) {
        static const uint64_t ZERO = 0;
        work->copy(to + column * work->size, &ZERO,
                   &(Plane){count, rows.count - 1, step, width, 0, 0});
    }
}

static void pack_patches(const Work *work, const Block *block, Range lines, char *patches) {
    const Convolution *sizes = work->sizes;
    const int64_t taps = plane_taps(sizes->axes);
    for (int64_t i = 0; i < min_i64(lines.count, taps); i++) {
        const int64_t channel = block->plane * sizes->channels + (lines.first + i) / taps;
        pack_tap(work, block, (lines.first + i) % taps,
                 work->input + channel * plane_size(sizes->axes) * work->size,
                 patches + i * work->line_stride * work->size, ceil_div(lines.count - i, taps),
                 taps * work->line_stride);
    }
}

/* In bytes from the start of the output. */
static int64_t output_offset(const Work *work, const Block *block, int64_t filter) {
    const Slide *axes = work->sizes->axes;
    return ((block->plane * work->sizes->filters + filter) * plane_places(axes) +
            block->rows.first * axes[1].places + block->columns.first) *
           work->size;
}

static void compute_outputs(void *context, int thread, int64_t first, int64_t end) {
    const Work *work = context;
    const Convolution *sizes = work->sizes;
    char *patches = work->scratch + thread * work->thread_bytes;
    for (int64_t task = first; task < end; task++) {
        int64_t number = task;
        const Range filters = take_piece(work->filters, &number);
        const int64_t group = number % sizes->groups;
        const Block block = block_of(work, number / sizes->groups, group);
        const int64_t weight = (group * sizes->filters + filters.first) * work->lines.size;
        for (int64_t slice = 0; slice < work->lines.count; slice++) {
            const Range lines = take_piece(work->lines, &(int64_t){slice});
            pack_patches(work, &block, lines, patches);
            multiply_tiles(work->loops, work->dtype,
                           (Tile){.a = work->other + (weight + lines.first) * work->size,
                                  .b = patches,
                                  .c = work->result + output_offset(work, &block, filters.first),
                                  .a_row = work->lines.size,
                                  .a_step = 1,
                                  .b_step = work->line_stride,
                                  .c_row = plane_places(sizes->axes),
                                  .rows = filters.count,
                                  .columns = block.rows.count * block.columns.count,
                                  .depth = lines.count,
                                  .accumulates = slice > 0});
        }
    }
}

static int64_t whole_vectors(const Work *work, int64_t count) {
    return round_up(count, work->loops->vector_bytes / work->size);
}

/* The partial sums are (parts, groups, lines, filters), since a tile's columns must be adjacent. */
static char *partial_at(const Work *work, int64_t part, int64_t group, int64_t line) {
    const int64_t row = (part * work->sizes->groups + group) * work->lines.size + line;
    return work->partials + row * work->sizes->filters * work->size;
}

static void compute_partials(void *context, int thread, int64_t first, int64_t end) {
    const Work *work = context;
    const Convolution *sizes = work->sizes;
    char *patches = work->scratch + thread * work->thread_bytes;
    char *turned = patches + work->patch_bytes;
    const int64_t stride = whole_vectors(work, work->filters.length);
    memset(turned, 0, (size_t)(work->thread_bytes - work->patch_bytes));
    for (int64_t task = first; task < end; task++) {
        int64_t number = task;
        const Range filters = take_piece(work->filters, &number);
        const Range lines = take_piece(work->lines, &number);
        const int64_t part = number % work->parts.count;
        const Range blocks = take_piece(work->parts, &number);
        for (int64_t i = 0; i < blocks.count; i++) {
            const Block block = block_of(work, blocks.first + i, number);
            const int64_t places = block.rows.count * block.columns.count;
            pack_patches(work, &block, lines, patches);
            work->copy(turned, work->other + output_offset(work, &block, filters.first),
                       &(Plane){places, filters.count, stride, 1, 1, plane_places(sizes->axes)});
            char *sums = partial_at(work, part, number, lines.first) + filters.first * work->size;
            multiply_tiles(work->loops, work->dtype,
                           (Tile){.a = patches,
                                  .b = turned,
                                  .c = sums,
                                  .a_row = work->line_stride,
                                  .a_step = 1,
                                  .b_step = stride,
                                  .c_row = sizes->filters,
                                  .rows = lines.count,
                                  .columns = filters.count,
                                  .depth = places,
                                  .accumulates = i > 0});
        }
    }
}

static void total_partials(const Work *work) {
    const Convolution *sizes = work->sizes;
    const int64_t each = work->lines.size * sizes->filters;
    for (int64_t part = 1; part < work->parts.count; part++) {
        work->loops->reduce[OP_ADD][work->dtype].combine(
            work->partials, partial_at(work, part, 0, 0), sizes->groups * each);
    }
    for (int64_t group = 0; group < sizes->groups; group++) {
        work->copy(
            work->result + group * each * work->size, partial_at(work, 0, group, 0),
            &(Plane){sizes->filters, work->lines.size, work->lines.size, 1, 1, sizes->filters});
    }
}

static plait_status run_output(Work *work, Team team, int64_t blocks) {
    const Convolution *sizes = work->sizes;
    const int64_t tasks = blocks * sizes->groups;
    const int64_t pieces = ceil_div(team.threads, tasks);
    work->filters = cut_up(sizes->filters, ceil_div(sizes->filters, pieces), TILE_ROWS);
    work->thread_bytes = work->patch_bytes;
    TRY(cpu_reserve(team.cpu, team.threads * work->thread_bytes));
    work->scratch = team.cpu->scratch;
    cpu_share(team, tasks * work->filters.count, compute_outputs, work);
    return PLAIT_OK;
}

static plait_status run_weight(Work *work, Team team, int64_t blocks) {
    const Convolution *sizes = work->sizes;
    work->filters = cut_up(sizes->filters, MOST_FILTERS, whole_vectors(work, 1));
    const int64_t tasks = sizes->groups * work->lines.count * work->filters.count;
    work->parts = cut_up(blocks, ceil_div(blocks, ceil_div(WANTED_TASKS, tasks)), 1);
    const int64_t turned = work->line_stride * whole_vectors(work, work->filters.length);
    work->thread_bytes = work->patch_bytes + round_up(turned * work->size, CACHE_LINE);
    const int64_t partials = work->parts.count * sizes->groups * work->lines.size * sizes->filters;
    TRY(cpu_reserve(team.cpu, team.threads * work->thread_bytes + partials * work->size));
    work->scratch = team.cpu->scratch;
    work->partials = work->scratch + team.threads * work->thread_bytes;
    cpu_share(team, tasks * work->parts.count, compute_partials, work);
    total_partials(work);
    return PLAIT_OK;
}

plait_status convolution_run(Cpu *cpu, const ConvolutionRoutine *routine, const Span *bindings) {
    const Convolution *sizes = &routine->sizes;
    const int64_t size = (int64_t)plait_dtype_size(routine->dtype);
    Work work = {.sizes = sizes,
                 .loops = cpu->loops,
                 .copy = cpu->loops->copy[size],
                 .dtype = routine->dtype,
                 .size = size,
                 .input = span_data(bindings[0]),
                 .other = span_data(bindings[1]),
                 .result = span_data(bindings[2]),
                 .columns = cut_up(sizes->axes[1].places, BLOCK_BYTES / size, CACHE_LINE / size),
                 .lines = cut_up(sizes->channels * plane_taps(sizes->axes), SLICE, TILE_ROWS)};
    const int64_t rows = work.columns.count > 1 ? 1 : BLOCK_BYTES / size / work.columns.length;
    work.rows = cut_up(sizes->axes[0].places, rows, 1);
    /* An odd number of cache lines keeps the lines in different sets. */
    const int64_t line_bytes = round_up(work.rows.length * work.columns.length * size, CACHE_LINE);
    work.line_stride = (line_bytes | CACHE_LINE) / size;
    work.patch_bytes = work.lines.length * work.line_stride * size;

    const int64_t blocks = sizes->batch * work.rows.count * work.columns.count;
    const Team team = cpu_team(
        cpu, (double)(sizes->batch * sizes->groups) * (double)plane_places(sizes->axes) *
                 (double)work.lines.size * (1 + (double)sizes->filters / PRODUCTS_PER_WORK));
    return routine->wanted == CONVOLUTION_OUTPUT ? run_output(&work, team, blocks)
                                                 : run_weight(&work, team, blocks);
}
