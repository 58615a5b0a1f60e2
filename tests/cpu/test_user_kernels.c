/* Whole kernels in the kernel language, against plain C. */
#include "backend/cpu/lanes/script.h"
#include "kernel/compile.h"
#include "kernels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INDEX "const u32 i = group_id.x * group_size + thread_id;"

static float random_unit(void) {
    return (float)random_below(1 << 24) * 0x1p-24F;
}

static uint32_t collatz_digest(uint32_t x, uint32_t limit) {
    uint32_t digest = 0;
    for (uint32_t turn = 0; turn < limit; turn++) {
        if (x == 1) return digest + turn;
        x = x % 2 ? 3 * x + 1 : x / 2;
        if (x % 5 == 0) continue;
        for (uint32_t k = 0; k < x % 7; k++) {
            if (k * x % 11 == 3) break;
            if (k * x % 97 == 4) return ~digest;
            digest = digest * 3 + k;
        }
    }
    return digest;
}

KERNEL_CHECK(loops_diverge_and_exit_early) {
    enum { COUNT = 1000, LIMIT = 60 };
    uint32_t out[COUNT + 1] = {0};
    run_kernel(bench,
               "buffer u32 out; param u32 count; param u32 limit;"
               "u32 walk(u32 start) { u32 x = start; u32 digest = 0;"
               "  for (u32 turn = 0; turn < limit; turn++) {"
               "    if (x == 1) return digest + turn;"
               "    x = x % 2 != 0 ? 3 * x + 1 : x / 2;"
               "    if (x % 5 == 0) continue;"
               "    for (u32 k = 0; k < x % 7; k++) {"
               "      if (k * x % 11 == 3) break;"
               "      if (k * x % 97 == 4) return ~digest;"
               "      digest = digest * 3 + k; } }"
               "  return digest; }"
               "kernel(72) void k() {" INDEX "if (i >= count) return; out[i] = walk(i + 1); }",
               (Arguments){{out}, {COUNT, LIMIT}, {COUNT / 72 + 2}});
    for (uint32_t i = 0; i < COUNT; i++) assert_int_equal(out[i], collatz_digest(i + 1, LIMIT));
    assert_int_equal(out[COUNT], 0);
}

/* Idle lanes have wild indices and zero divisors, and `absent` has no memory at all. */
KERNEL_CHECK(idle_lanes_do_nothing) {
    enum { COUNT = 100 };
    uint32_t in[COUNT];
    uint32_t out[COUNT] = {0};
    uint32_t hits[COUNT] = {0};
    for (uint32_t i = 0; i < COUNT; i++) in[i] = i % 3 ? 0 : i + 1;
    run_kernel(bench,
               "buffer u32 in; buffer u32 out; buffer u32 hits; buffer u32 absent;"
               "kernel(100) void k() {" INDEX "const u32 d = in[i];"
               "  const u32 at = d == 0 ? 0x7FFFFFF0u - i : i;"
               "  if (d != 0) { atomic_add(hits, at, 1u);"
               "    out[at] = 1000000 / d + 1000 % in[at] + u32((u64(i) << 33) / u64(d) >> 8); }"
               "  if (d > 1000) absent[1] = absent[0] + absent[i]; }",
               (Arguments){{in, out, hits, NULL}, .groups = {1}});
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t d = in[i];
        uint32_t wide = d ? (uint32_t)(((uint64_t)i << 33) / d >> 8) : 0;
        assert_int_equal(out[i], d ? 1000000 / d + 1000 % d + wide : 0);
        assert_int_equal(hits[i], d != 0);
    }
}

KERNEL_CHECK(groups_cover_three_axes) {
    enum { X = 67, Y = 29, Z = 5, COUNT = X * Y * Z };
    static uint32_t out[COUNT];
    memset(out, 0, sizeof out);
    run_kernel(bench,
               "buffer u32 out; kernel(1) void k() { const u32x3 g = group_id;"
               "  out[(g.z * group_count.y + g.y) * group_count.x + g.x] +="
               "      g.x + (g.y << 8) + (g.z << 16) + (group_count.z << 24); }",
               (Arguments){{out}, .groups = {X, Y, Z}});
    for (uint32_t i = 0; i < COUNT; i++) {
        assert_int_equal(out[i], i % X + (i / X % Y << 8) + (i / (X * Y) << 16) + (Z << 24));
    }
}

/* A scan, in the largest group and at the far end of all the shared memory that there is. */
KERNEL_CHECK(barriers_order_shared_memory) {
    enum { GROUPS = 40, MOST = GROUPS * 1024 };
    static uint64_t in[MOST];
    static uint64_t out[MOST];
    uint32_t size = bench->target.max_group_size;
    for (size_t i = 0; i < MOST; i++) in[i] = random_bits();
    char source[1024];
    snprintf(source, sizeof source,
             "const u32 N = %u; buffer u64 in; buffer u64 out; shared u64 sums[N];"
             "kernel(%u) void k() {" INDEX "const u32 me = N - 1 - thread_id; sums[me] = in[i];"
             "  for (u32 gap = 1; gap < group_size; gap *= 2) { barrier();"
             "    u64 before = 0; if (thread_id >= gap) before = sums[me + gap];"
             "    barrier(); sums[me] += before; }"
             "  out[i] = sums[me]; }",
             bench->target.max_shared_bytes / 8, size);
    run_kernel(bench, source, (Arguments){{in, out}, .groups = {GROUPS}});
    uint64_t sum = 0;
    for (uint32_t i = 0; i < GROUPS * size; i++) {
        sum = (i % size ? sum : 0) + in[i];
        assert_int_equal(out[i], sum);
    }
}

KERNEL_CHECK(atomics_hold_across_groups) {
    enum { GROUPS = 2048, COUNT = GROUPS * 64 };
    uint32_t words[8] = {0, UINT32_MAX, 0, UINT32_MAX};
    int32_t extremes[2] = {0};
    float sums[8] = {0};
    static uint32_t tickets[COUNT];
    memset(tickets, 0, sizeof tickets);
    run_kernel(bench,
               "buffer u32 words; buffer i32 extremes; buffer f32 sums; buffer u32 tickets;"
               "kernel(64) void k() {" INDEX "const u32 noise = (i + 1) * 2654435761u;"
               "  atomic_add(tickets, atomic_add(words, 0, 1u), 1u);"
               "  atomic_min(words, 1, noise); atomic_max(words, 2, noise);"
               "  atomic_and(words, 3, ~(1u << i % 19)); atomic_or(words, 4, 1u << i % 23);"
               "  if (i % 3 == 0) atomic_add(words, 5 + i % 2, i);"
               "  atomic_min(extremes, 0, i32(noise)); atomic_max(extremes, 1, i32(noise));"
               "  atomic_add(sums, i % 8, f32(i % 5));"
               "  if (i % 16 == 0) { u32 seen = 0; while (true) {"
               "    const u32 old = atomic_compare_swap(words, 7, seen, seen + 3);"
               "    if (old == seen) break; seen = old; } } }",
               (Arguments){{words, extremes, sums, tickets}, .groups = {GROUPS}});
    uint32_t wanted[8] = {COUNT, UINT32_MAX, 0, ~0U << 19, (1U << 23) - 1, [7] = COUNT / 16 * 3};
    int32_t wanted_extremes[2] = {0};
    float wanted_sums[8] = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t noise = (i + 1) * 2654435761U;
        wanted[1] = (uint32_t)min_i64(wanted[1], noise);
        wanted[2] = (uint32_t)max_i64(wanted[2], noise);
        wanted[5 + i % 2] += i % 3 ? 0 : i;
        wanted_extremes[0] = (int32_t)min_i64(wanted_extremes[0], (int32_t)noise);
        wanted_extremes[1] = (int32_t)max_i64(wanted_extremes[1], (int32_t)noise);
        wanted_sums[i % 8] += (float)(i % 5);
        assert_int_equal(tickets[i], 1);
    }
    assert_memory_equal(words, wanted, sizeof words);
    assert_memory_equal(extremes, wanted_extremes, sizeof extremes);
    assert_memory_equal(sums, wanted_sums, sizeof sums);
}

static const plait_dtype NUMBERS[] = {PLAIT_I8,  PLAIT_I16,  PLAIT_I32, PLAIT_I64,
                                      PLAIT_U8,  PLAIT_U16,  PLAIT_U32, PLAIT_U64,
                                      PLAIT_F16, PLAIT_BF16, PLAIT_F32, PLAIT_F64};

static bool can_hold(const Bench *bench, plait_dtype dtype) {
    return dtype != PLAIT_F64 || target_has(&bench->target, PLAIT_FEATURE_F64);
}

/* Totals stay small enough for bf16 to hold exactly. */
KERNEL_CHECK(every_dtype_adds_atomically) {
    enum { GROUPS = 100, BINS = 50 };
    for (size_t d = 0; d < COUNT_OF(NUMBERS); d++) {
        plait_dtype dtype = NUMBERS[d];
        if (!can_hold(bench, dtype)) continue;
        char source[256];
        snprintf(source, sizeof source,
                 "buffer %s bins; kernel(50) void k() {" INDEX
                 "atomic_add(bins, i * 7 %% 50, 1); }",
                 plait_dtype_name(dtype));
        Span bins = span_new(BINS, dtype);
        run_kernel(bench, source, (Arguments){{bins.memory}, .groups = {GROUPS}});
        for (int i = 0; i < BINS; i++) assert_true(span_get(bins, dtype, i) == GROUPS);
        span_free(bins);
    }
}

/* Thread i moves `width` elements from place i * `from` to place i * `to`, both modulo PLACES. */
static void check_move(const Bench *bench, plait_dtype dtype, int width, const char *index_type,
                       uint32_t from, uint32_t to) {
    enum { PLACES = 211 };
    char source[512];
    const char *name = plait_dtype_name(dtype);
    snprintf(
        source, sizeof source,
        "const u32 W = %d; typedef %s Index; buffer %s in; buffer %s out;"
        "param u32 from; param u32 to; kernel(96) void k() {" INDEX
        "  if (i < 211 && i != 70) store(out, Index(i * to %% 211) * Index(W),"
        "      load(in, Index(i * from %% 211) * Index(W), W) * 3 + load(in, Index(to), 1)); }",
        width, index_type, name, name);
    int64_t count = (int64_t)PLACES * width;
    Span in = span_new(count, dtype);
    Span out = span_new(count, dtype);
    for (int64_t i = 0; i < count; i++) span_set(in, dtype, i, (double)(random_below(61) - 30));
    run_kernel(bench, source, (Arguments){{in.memory, out.memory}, {from, to}, {3}});
    for (int64_t i = 0; i < PLACES; i++) {
        for (int j = 0; j < width; j++) {
            double moved = span_get(in, dtype, i * from % PLACES * width + j);
            double wanted = i == 70 ? 0 : moved * 3 + span_get(in, dtype, to);
            if (span_get(out, dtype, i * to % PLACES * width + j) == wanted) continue;
            fail_msg("thread %d is wrong, from %u to %u, in %s", (int)i, from, to, source);
        }
    }
    span_free(in);
    span_free(out);
}

KERNEL_CHECK(every_dtype_moves_in_every_pattern) {
    static const uint32_t STRIDES[][2] = {{1, 1}, {0, 5}, {17, 1}};
    for (size_t d = 0; d < COUNT_OF(NUMBERS); d++) {
        for (int width = 1; width <= 4 && can_hold(bench, NUMBERS[d]); width *= 2) {
            for (size_t s = 0; s < COUNT_OF(STRIDES); s++) {
                check_move(bench, NUMBERS[d], width, "u32", STRIDES[s][0], STRIDES[s][1]);
                check_move(bench, NUMBERS[d], width, "i64", STRIDES[s][0], STRIDES[s][1]);
            }
        }
    }
}

KERNEL_CHECK(bools_load_vary_and_store) {
    enum { COUNT = 80 };
    _Alignas(uint32_t) uint8_t in[COUNT];
    _Alignas(uint32_t) uint8_t out[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) in[i] = (uint8_t)random_below(2);
    run_kernel(bench,
               "buffer bool in; buffer bool out; kernel(80) void k() {" INDEX "bool odd = false;"
               "  for (u32 j = 0; j <= i; j++) { if (in[j]) odd = !odd; } out[i] = odd; }",
               (Arguments){{in, out}, .groups = {1}});
    for (int i = 0; i < COUNT; i++) assert_int_equal(out[i], in[i] ^ (i ? out[i - 1] : 0));
}

KERNEL_CHECK(histogram_counts_every_byte) {
    enum { COUNT = 300001, BINS = 256 };
    static _Alignas(uint32_t) uint8_t bytes[COUNT + 3];
    uint32_t counts[BINS] = {0};
    uint32_t wanted[BINS] = {0};
    for (int i = 0; i < COUNT; i++) wanted[bytes[i] = (uint8_t)random_below(1 + i % BINS)]++;
    run_kernel(
        bench,
        "buffer u8 bytes; buffer u32 counts; param u32 count; shared u32 own[256];"
        "kernel(128) void k() {" INDEX
        "  for (u32 b = thread_id; b < 256; b += group_size) own[b] = 0;"
        "  barrier();"
        "  for (u32 j = i; j < count; j += group_count.x * group_size)"
        "    atomic_add(own, bytes[j], 1u);"
        "  barrier();"
        "  for (u32 b = thread_id; b < 256; b += group_size) atomic_add(counts, b, own[b]); }",
        (Arguments){{bytes, counts}, {COUNT}, {37}});
    assert_memory_equal(counts, wanted, sizeof counts);
}

static const char GRAVITY[] =
    "buffer f32 bodies; buffer f32 pulls; param u32 count; shared f32 tile[4 * 128];"
    "kernel(128) void gravity() {" INDEX "const f32x4 me = load(bodies, 4 * min(i, count - 1), 4);"
    "  f32x4 pull;"
    "  for (u32 start = 0; start < count; start += group_size) {"
    "    if (start + thread_id < count)"
    "      store(tile, 4 * thread_id, load(bodies, 4 * (start + thread_id), 4));"
    "    barrier();"
    "    for (u32 j = 0; j < min(group_size, count - start); j++) {"
    "      const f32x4 other = load(tile, 4 * j, 4); const f32x4 d = other - me;"
    "      const f32 square = fma(d.x, d.x, fma(d.y, d.y, fma(d.z, d.z, 0.01)));"
    "      const f32 strength = other.w / (square * sqrt(square));"
    "      unroll for (u32 k = 0; k < 3; k++) pull[k] = fma(d[k], strength, pull[k]); }"
    "    barrier(); }"
    "  if (i < count) store(pulls, 4 * i, pull); }";

KERNEL_CHECK(tiled_bodies_attract) {
    enum { COUNT = 333 };
    float bodies[COUNT][4];
    float pulls[COUNT][4] = {{0}};
    for (int i = 0; i < 4 * COUNT; i++) bodies[i / 4][i % 4] = random_unit();
    run_kernel(bench, GRAVITY, (Arguments){{bodies, pulls}, {COUNT}, {3}});
    for (int i = 0; i < 3 * COUNT; i++) {
        const float *me = bodies[i / 3];
        double pull = 0;
        double total_size = 0;
        for (int j = 0; j < COUNT; j++) {
            double square = 0.01;
            for (int k = 0; k < 3; k++) square += pow((double)bodies[j][k] - me[k], 2);
            double term = ((double)bodies[j][i % 3] - me[i % 3]) * bodies[j][3] * pow(square, -1.5);
            pull += term;
            total_size += fabs(term);
        }
        assert_true(fabs(pulls[i / 3][i % 3] - pull) <= 2e-6 * total_size);
    }
}

/* Each variable learns that it varies only from the next, which takes one pass for each. */
KERNEL_CHECK(long_chains_of_variables_vary) {
    uint32_t out[40] = {0};
    run_kernel(bench,
               "buffer u32 out; param u32 turns; kernel(40) void k() { u32 line[30];"
               "  for (u32 turn = 0; turn < turns; turn++) {"
               "    unroll for (u32 j = 0; j < 29; j++) line[j] = line[j + 1];"
               "    line[29] = thread_id * 100 + turn; }"
               "  out[thread_id] = line[0]; }",
               (Arguments){{out}, {35}, {1}});
    for (uint32_t i = 0; i < COUNT_OF(out); i++) assert_int_equal(out[i], i * 100 + 5);
}

static Script *script_of(const Bench *bench, const char *source) {
    Ir ir;
    Script *script = NULL;
    assert_int_equal(kernel_compile(source, &bench->target, &ir), PLAIT_OK);
    assert_int_equal(script_build(&ir, bench->cpu->loops, &script), PLAIT_OK);
    ir_free(&ir);
    return script;
}

KERNEL_CHECK(counters_stay_uniform_while_lanes_leave) {
    Script *script = script_of(
        bench, "buffer u32 in; buffer u32 out; param u32 count; kernel(64) void k() {" INDEX
               "  if (i >= count) return; u32 sum = 0;"
               "  for (u32 j = 0; j < i; j++) { if (sum > 99) break; sum += in[j]; }"
               "  out[i] = sum; }");
    int broadcasts = 0;
    for (uint32_t i = 0; i < script->count; i++) {
        broadcasts += script->actions[i].kind == ACTION_BROADCAST;
    }
    assert_int_equal(broadcasts, 1);
    free(script);
}

KERNEL_CHECK(registers_are_reused) {
    Script *script =
        script_of(bench, "buffer f32 out; kernel(128) void k() {" INDEX "  f32 x = out[i];"
                         "  unroll for (u32 j = 0; j < 500; j++) x = x * x - x;"
                         "  out[i] = x; }");
    assert_true(script->count > 1000);
    assert_true(script->thread_bytes < (int64_t)sizeof(float) * 128 * 8);
    free(script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILD_TEST(loops_diverge_and_exit_early),
        BUILD_TEST(idle_lanes_do_nothing),
        BUILD_TEST(groups_cover_three_axes),
        BUILD_TEST(barriers_order_shared_memory),
        BUILD_TEST(atomics_hold_across_groups),
        BUILD_TEST(every_dtype_adds_atomically),
        BUILD_TEST(every_dtype_moves_in_every_pattern),
        BUILD_TEST(bools_load_vary_and_store),
        BUILD_TEST(histogram_counts_every_byte),
        BUILD_TEST(tiled_bodies_attract),
        BUILD_TEST(long_chains_of_variables_vary),
        BUILD_TEST(counters_stay_uniform_while_lanes_leave),
        BUILD_TEST(registers_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
