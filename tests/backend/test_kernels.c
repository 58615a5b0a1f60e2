/* What generated code must do: ids, arguments, control flow, memory and cooperation. */
#include "rig.h"

#include "core/half.h"

#include <math.h>
#include <string.h>

enum { THREADS = 128 };

/* Runs one group over `input`, and checks the start of a zeroed second buffer. */
static void expect_output(Rig *rig, const char *source, const void *input, size_t input_bytes,
                          const void *expected, size_t expected_bytes) {
    Span spans[] = {rig_span_of(rig, input, input_bytes), rig_filled_span(rig, expected_bytes, 0)};
    rig_submit(rig, launch_command(rig_load(rig, source, NULL), 1, spans, 2, NO_PARAMS));
    rig_expect(rig, spans[1], expected, expected_bytes);
}

#define EXPECT_OUTPUT(state, source, input, expected)                                              \
    expect_output(*(state), source, input, sizeof(input), expected, sizeof(expected))

static void groups_know_their_place_on_three_axes(void **state) {
    enum { X = 3, Y = 4, Z = 2, GROUP = 5 };
    Rig *rig = *state;
    Executable *places = rig_load(
        rig,
        "buffer u32 output;\n"
        "kernel(5) void places() {\n"
        "    const u32 group = (group_id.z * group_count.y + group_id.y) * group_count.x +\n"
        "                      group_id.x;\n"
        "    output[group * group_size + thread_id] = group_count.z * 10000 + group_id.z * 1000 +\n"
        "                                             group_id.y * 100 + group_id.x * 10 +\n"
        "                                             thread_id;\n"
        "}\n",
        NULL);
    uint32_t expected[X * Y * Z * GROUP];
    for (uint32_t i = 0; i < COUNT_OF(expected); i++) {
        uint32_t group = i / GROUP;
        expected[i] =
            Z * 10000 + group / (X * Y) * 1000 + group / X % Y * 100 + group % X * 10 + i % GROUP;
    }
    Span output = rig_span(rig, sizeof expected);
    Command command = launch_command(places, X, &output, 1, NO_PARAMS);
    command.groups[1] = Y;
    command.groups[2] = Z;
    rig_submit(rig, command);
    rig_expect(rig, output, expected, sizeof expected);
}

static void the_most_bindings_and_parameters_all_arrive(void **state) {
    Rig *rig = *state;
    uint32_t count = rig->target.max_bindings;
    uint32_t params[MAX_PARAM_WORDS];
    Span spans[MAX_BINDINGS];
    Bytes source = {0};
    for (uint32_t i = 0; i < count; i++) {
        bytes_print(&source, "buffer u32 b%u;\n", i);
        spans[i] = rig_filled_span(rig, 16, i);
    }
    for (int i = 0; i < MAX_PARAM_WORDS; i++) bytes_print(&source, "param u32 p%d;\n", i);
    bytes_print(&source, "kernel(1) void gather() {\n    u32 sum = b0[0];\n");
    for (uint32_t i = 1; i < count; i++) bytes_print(&source, "sum = sum * 3 + b%u[3];\n", i);
    for (int i = 0; i < MAX_PARAM_WORDS; i += 7) bytes_print(&source, "sum = sum * 3 + p%d;\n", i);
    bytes_print(&source, "    b0[0] = sum;\n}\n");
    Executable *gather = rig_load(rig, source.data, NULL);
    bytes_free(&source);
    uint32_t sum = 0;
    for (uint64_t round = 0; round < 40; round++) {
        random_words(params, MAX_PARAM_WORDS, round);
        for (uint32_t i = 1; i < count; i++) sum = sum * 3 + i;
        for (int i = 0; i < MAX_PARAM_WORDS; i += 7) sum = sum * 3 + params[i];
        rig_submit(rig, launch_command(gather, 1, spans, count, params, MAX_PARAM_WORDS));
    }
    rig_expect(rig, spans[0], &sum, sizeof sum);
}

/* Compiled both as C and, as text, in the kernel language. */
#define WANDER                                                                                     \
    u32 first_factor(u32 n) {                                                                      \
        if (n < 2) return 0;                                                                       \
        for (u32 d = 2; d * d <= n; d++) {                                                         \
            if (n % d == 0) return d;                                                              \
        }                                                                                          \
        if (n % 4 == 1) {                                                                          \
            return 1;                                                                              \
        } else {                                                                                   \
            return n;                                                                              \
        }                                                                                          \
    }                                                                                              \
    u32 wander(u32 n) {                                                                            \
        u32 sum = 0;                                                                               \
        for (u32 i = 0; i < n % 13; i++) {                                                         \
            if (i == 2) continue;                                                                  \
            u32 j = n + i;                                                                         \
            while (j > 3) {                                                                        \
                if (j % 7 == 0 || (j > 90 && j % 5 == 0)) break;                                   \
                j = j % 2 == 0 ? j / 2 : j - 1;                                                    \
                sum += 1;                                                                          \
            }                                                                                      \
            sum = sum * 3 + first_factor(j + i);                                                   \
            if (sum % 11 == 5) return sum + 1000;                                                  \
        }                                                                                          \
        return sum;                                                                                \
    }
#define TEXT_OF(...) #__VA_ARGS__
#define TEXT(...) TEXT_OF(__VA_ARGS__)

typedef uint32_t u32;
WANDER

static void threads_take_their_own_paths(void **state) {
    uint32_t input[THREADS];
    uint32_t expected[THREADS];
    random_words(input, THREADS, 1);
    for (int i = 0; i < THREADS; i++) {
        input[i] %= 1000;
        expected[i] = i % 9 == 4 ? 0 : wander(input[i]);
    }
    EXPECT_OUTPUT(state,
                  TEXT(WANDER) "buffer u32 input; buffer u32 output;\n"
                               "kernel(128) void paths() {\n"
                               "    if (thread_id % 9 == 4) return;\n"
                               "    output[thread_id] = wander(input[thread_id]);\n"
                               "}\n",
                  input, expected);
}

static void accesses_of_mixed_widths_agree(void **state) {
    uint32_t input[4 * THREADS];
    uint32_t expected[4 * THREADS];
    random_words(input, COUNT_OF(input), 2);
    for (size_t i = 0; i < THREADS; i++) {
        const uint32_t *other = &input[4 * (THREADS - 1 - i)];
        const uint32_t words[] = {other[2], other[3], other[1], other[2] + other[1]};
        memcpy(&expected[4 * i], words, sizeof words);
    }
    EXPECT_OUTPUT(state,
                  "buffer u32 input; buffer u32 output;\n"
                  "shared u32 wide[512]; shared u32 pairs[256];\n"
                  "kernel(128) void widths() {\n"
                  "    const u32 i = thread_id * 4;\n"
                  "    const u32 other = 508 - i;\n"
                  "    store(wide, i, load(input, i, 4));\n"
                  "    store(pairs, i / 2, load(input, i, 2));\n"
                  "    barrier();\n"
                  "    const u32x2 upper = load(wide, other + 2, 2);\n"
                  "    barrier();\n"
                  "    store(wide, other, upper);\n"
                  "    wide[other + 2] = pairs[other / 2 + 1];\n"
                  "    barrier();\n"
                  "    store(output, i, load(wide, other, 4));\n"
                  "    output[i + 3] = output[i] + load(output, i + 2, 2).x;\n"
                  "}\n",
                  input, expected);
}

/* Neighbouring threads write the words of one wide element. */
static void single_words_of_wide_shared_elements_do_not_race(void **state) {
    uint32_t input[THREADS];
    random_words(input, THREADS, 3);
    EXPECT_OUTPUT(state,
                  "buffer u32 input; buffer u32 output; shared u32 tile[128];\n"
                  "kernel(128) void words() {\n"
                  "    const u32 i = thread_id * 37 % 128;\n"
                  "    tile[i] = input[i];\n"
                  "    barrier();\n"
                  "    if (thread_id < 32) {\n"
                  "        store(output, thread_id * 4, load(tile, thread_id * 4, 4));\n"
                  "    }\n"
                  "}\n",
                  input, input);
}

static void the_largest_group_has_all_its_shared_memory(void **state) {
    Rig *rig = *state;
    uint32_t words = rig->target.max_shared_bytes / 4;
    Bytes source = {0};
    bytes_print(&source,
                "const u32 N = %u; buffer u32 input; buffer u32 output; shared u32 all[N];\n"
                "kernel(%u) void mirror() {\n"
                "    for (u32 i = thread_id; i < N; i += group_size) all[i] = i + input[0];\n"
                "    barrier();\n"
                "    for (u32 i = thread_id; i < N; i += group_size) output[i] = all[N - 1 - i];\n"
                "}\n",
                words, rig->target.max_group_size);
    uint32_t *expected = test_malloc(words * sizeof *expected);
    for (uint32_t i = 0; i < words; i++) expected[i] = words - i;
    expect_output(rig, source.data, &(uint32_t){1}, 4, expected, words * sizeof *expected);
    test_free(expected);
    bytes_free(&source);
}

static void narrow_stores_leave_their_neighbours(void **state) {
    uint16_t input[THREADS];
    uint16_t halves[THREADS];
    uint8_t bytes[THREADS];
    for (int i = 0; i < THREADS; i++) {
        input[i] = (uint16_t)(i * 509 + 1);
        halves[i] = i % 3 ? input[i] : 0;
        bytes[i] = (uint8_t)halves[i];
    }
#define NARROW_KERNEL(type)                                                                        \
    "buffer u16 input; buffer " type " output;\n"                                                  \
    "kernel(128) void narrow() { if (thread_id % 3 != 0) output[thread_id] = input[thread_id]; }"
    EXPECT_OUTPUT(state, NARROW_KERNEL("u16"), input, halves);
    EXPECT_OUTPUT(state, NARROW_KERNEL("u8"), input, bytes);
}

/* Past 2 GiB an offset overflows a signed word, and past 4 GiB an unsigned one. */
static void the_end_of_a_huge_buffer_is_reached(void **state) {
    Rig *rig = *state;
    uint64_t bytes = (uint64_t)min_i64((int64_t)rig->target.max_buffer_bytes - SPAN_ALIGNMENT,
                                       (INT64_C(4) << 30) + 4096);
    if (rig->facts->kind != PLAIT_DEVICE_DISCRETE_GPU || rig->facts->memory_bytes < 2 * bytes) {
        bytes = PORTABLE_FLOOR.max_buffer_bytes;
    }
    Executable *turn = rig_load(rig,
                                "buffer u32 data; param u32 last;\n"
                                "kernel(1) void turn() {\n"
                                "    const u32x4 words = load(data, last, 4);\n"
                                "    data[last] = words.w;\n"
                                "    data[i64(last) + 3] = words.x;\n"
                                "}\n",
                                NULL);
    Span data = rig_filled_span(rig, bytes, 7);
    for (uint64_t sixteenth = 0; sixteenth <= 16; sixteenth++) {
        uint32_t word = 0;
        CALL(rig, download, data, (data.size / 4 - 1) * sixteenth / 16 * 4, &word, sizeof word);
        assert_int_equal(word, 7);
    }
    uint32_t words[] = {1, 2, 3, 4};
    CALL(rig, upload, data, data.size - sizeof words, words, sizeof words);
    rig_submit(rig, launch_command(turn, 1, &data, 1, PARAMS((uint32_t)(data.size / 4 - 4))));
    CALL(rig, download, data, data.size - sizeof words, words, sizeof words);
    assert_memory_equal(words, ((uint32_t[]){4, 2, 3, 1}), sizeof words);
}

static void shuffles_pair_the_right_threads(void **state) {
    uint32_t size = ((Rig *)*state)->target.subgroup_size;
    if (size == 1) skip();
    uint32_t input[THREADS];
    uint32_t expected[THREADS];
    random_words(input, THREADS, 4);
    for (uint32_t i = 0; i < THREADS; i++) {
        expected[i] = 5 * input[i ^ (size - 1)];
        for (uint32_t lane = 0; lane < size; lane++) expected[i] += input[i / size * size + lane];
    }
    EXPECT_OUTPUT(state,
                  "buffer u32 input; buffer u32 output;\n"
                  "kernel(128) void shuffles() {\n"
                  "    const u32 own = input[thread_id];\n"
                  "    u32 sum = own;\n"
                  "    for (u32 m = 1; m < SUBGROUP_SIZE; m *= 2) sum += shuffle_xor(sum, m);\n"
                  "    output[thread_id] = sum + 5 * shuffle_xor(own, SUBGROUP_SIZE - 1);\n"
                  "}\n",
                  input, expected);
}

static void atomics_lose_no_update(void **state) {
    enum { GROUPS = 8, COUNT = GROUPS * THREADS };
    Rig *rig = *state;
    Executable *contend =
        rig_load(rig,
                 "buffer u32 input; buffer u32 plain; buffer i32 signs; buffer f32 total;\n"
                 "shared u32 local[4];\n"
                 "kernel(128) void contend() {\n"
                 "    const u32 x = input[group_id.x * group_size + thread_id];\n"
                 "    const u32x4 zeros = 0;\n"
                 "    if (thread_id == 0) store(local, 0, zeros);\n"
                 "    barrier();\n"
                 "    atomic_add(local, 3, x);\n"
                 "    barrier();\n"
                 "    if (thread_id == 0) atomic_add(plain, 0, local[3]);\n"
                 "    atomic_min(plain, 1, x);\n"
                 "    atomic_max(plain, 2, x);\n"
                 "    atomic_and(plain, 3, x | 0xF0F0);\n"
                 "    atomic_or(plain, 4, x & 0xF0F0);\n"
                 "    if (atomic_compare_swap(plain, 5, 7, 9) == 7) atomic_add(plain, 6, 1);\n"
                 "    atomic_add(plain, 7, atomic_add(plain, 8, 1));\n"
                 "    atomic_min(signs, 0, bitcast(i32, x));\n"
                 "    atomic_max(signs, 1, bitcast(i32, x));\n"
                 "    atomic_add(total, 1, f32(x % 16));\n"
                 "}\n",
                 NULL);
    uint32_t input[COUNT];
    random_words(input, COUNT, 5);
    uint32_t plain[] = {0, UINT32_MAX, 0, UINT32_MAX, 0, 7, 0, 0, 0};
    int32_t signs[2] = {0};
    float total[2] = {0};
    Span spans[] = {rig_span_of(rig, input, sizeof input), rig_span_of(rig, plain, sizeof plain),
                    rig_span_of(rig, signs, sizeof signs), rig_span_of(rig, total, sizeof total)};
    rig_submit(rig, launch_command(contend, GROUPS, spans, COUNT_OF(spans), NO_PARAMS));
    plain[5] = 9;
    plain[6] = 1;
    for (int i = 0; i < COUNT; i++) {
        uint32_t x = input[i];
        plain[0] += x;
        plain[1] = (uint32_t)min_i64(plain[1], x);
        plain[2] = (uint32_t)max_i64(plain[2], x);
        plain[3] &= x | 0xF0F0;
        plain[4] |= x & 0xF0F0;
        plain[7] += plain[8]++;
        signs[0] = (int32_t)min_i64(signs[0], (int32_t)x);
        signs[1] = (int32_t)max_i64(signs[1], (int32_t)x);
        total[1] += (float)(x % 16);
    }
    rig_expect(rig, spans[1], plain, sizeof plain);
    rig_expect(rig, spans[2], signs, sizeof signs);
    rig_expect(rig, spans[3], total, sizeof total);
}

static void doubles_add_atomically(void **state) {
    const Target *target = &((Rig *)*state)->target;
    if (!target_has(target, PLAIT_FEATURE_F64) || !target_has(target, PLAIT_FEATURE_I64_ATOMICS)) {
        skip();
    }
    const double input[] = {1 + 0x1p-40};
    const double expected[] = {0, THREADS * input[0]};
    EXPECT_OUTPUT(state,
                  "buffer f64 input; buffer f64 output;\n"
                  "kernel(128) void total() { atomic_add(output, 1, input[0]); }\n",
                  input, expected);
}

static void integers_have_their_meaning_in_c(void **state) {
    uint32_t input[2 * THREADS];
    uint64_t expected[THREADS][8];
    random_words(input, COUNT_OF(input), 6);
    for (size_t i = 0; i < THREADS; i++) {
        uint32_t a = input[2 * i] = i == 40 ? 0 : input[2 * i] >> (i < 32 ? i : 0);
        uint32_t b = input[2 * i + 1];
        int64_t wide = (int64_t)((uint64_t)b << 32 | a);
        expected[i][0] = (uint64_t)a * b >> 32;
        expected[i][1] = a ? (uint64_t)__builtin_clz(a) : 32;
        expected[i][2] = (uint64_t)(int64_t)((int32_t)b >> a % 32);
        expected[i][3] = (uint64_t)min_i64((int32_t)a, (int32_t)b) + (uint64_t)max_i64(a, b);
        expected[i][4] = (uint64_t)(wide >> a % 64) ^ (uint64_t)wide << b % 64;
        expected[i][5] = (uint64_t)wide * (uint64_t)wide - b / (a | 1);
        expected[i][6] = (uint64_t)(((int32_t)a < (int32_t)b) != (a <= b));
        expected[i][7] = (uint64_t)(wide / ((int32_t)a | 1));
    }
    EXPECT_OUTPUT(state,
                  "buffer u32 input; buffer u64 output;\n"
                  "kernel(128) void integers() {\n"
                  "    const u32 a = input[2 * thread_id];\n"
                  "    const u32 b = input[2 * thread_id + 1];\n"
                  "    const i64 wide = join(i64, a, b);\n"
                  "    const u64 results[8] = {\n"
                  "        u64(mul_high(a, b)), u64(leading_zeros(a)), u64(i32(b) >> a % 32),\n"
                  "        u64(min(i32(a), i32(b))) + u64(max(a, b)),\n"
                  "        u64(wide >> a % 64) ^ u64(wide) << b % 64,\n"
                  "        u64(wide * wide) - u64(b / (a | 1)),\n"
                  "        u64((i32(a) < i32(b)) != (a <= b)), u64(wide / i64(i32(a) | 1))};\n"
                  "    store(output, 8 * thread_id, results);\n"
                  "}\n",
                  input, expected);
}

static void floats_are_not_rearranged(void **state) {
    const float input[] = {1 + 0x1p-12F, -(1 + 0x1p-11F), 1e20F, INFINITY, NAN, 0, 2.5F, -3.5F};
    const float expected[] = {0, 0, -0.0F, 0, 1, 1, 0, 2, -4, -3, -4, 3, -3, 2.5F};
    EXPECT_OUTPUT(state,
                  "buffer f32 input; buffer f32 output;\n"
                  "kernel(1) void floats() {\n"
                  "    const auto x = load(input, 0, 8);\n"
                  "    output[0] = x[0] * x[0] + x[1];\n"
                  "    output[1] = x[0] + x[2] - x[2];\n"
                  "    output[2] = x[1] * 0;\n"
                  "    output[3] = -x[5] + 0;\n"
                  "    output[4] = f32(isnan(x[3] * 0));\n"
                  "    output[5] = f32(x[4] != x[4]);\n"
                  "    output[6] = f32(x[4] == x[4] || x[4] < x[0] || !(x[0] <= x[3]));\n"
                  "    output[7] = round(x[6]);\n"
                  "    output[8] = round(x[7]);\n"
                  "    output[9] = trunc(x[7]);\n"
                  "    output[10] = floor(x[7]);\n"
                  "    output[11] = ceil(x[6]);\n"
                  "    output[12] = f32(i32(x[7]));\n"
                  "    output[13] = min(abs(x[7]), x[6]);\n"
                  "}\n",
                  input, expected);
}

static void doubles_keep_the_sign_of_zero(void **state) {
    if (!target_has(&((Rig *)*state)->target, PLAIT_FEATURE_F64)) skip();
    const double input[] = {-0.25};
    const double expected[] = {-0.0, -0.0, -0.0, -0.0, -INFINITY};
    EXPECT_OUTPUT(state,
                  "buffer f64 input; buffer f64 output;\n"
                  "kernel(1) void zeros() {\n"
                  "    const f64 x = input[0];\n"
                  "    output[0] = round(x);\n"
                  "    output[1] = trunc(x);\n"
                  "    output[2] = ceil(x);\n"
                  "    output[3] = x * 0;\n"
                  "    output[4] = x / 0;\n"
                  "}\n",
                  input, expected);
}

/* A driver that drops the round trip, flushes subnormals or rounds toward zero fails this. */
static void halves_round_to_even(void **state) {
    const float input[] = {2049, 2051, 70000, 65519, 0x1.8p-24F, 0x1p-25F, -0x1.4p-16F, -0.0F};
    const float expected[] = {2048, 2052, INFINITY, 65504, 0x1p-23F, 0, -0x1.4p-16F, -0.0F};
    uint16_t bits[COUNT_OF(input)];
    for (size_t i = 0; i < COUNT_OF(input); i++) bits[i] = f32_to_f16(expected[i]);
#define CAST_KERNEL(from, to)                                                                      \
    "buffer " from " input; buffer " to " output;\n"                                               \
    "kernel(8) void halves() { output[thread_id] = f16(input[thread_id]); }"
    EXPECT_OUTPUT(state, CAST_KERNEL("f32", "f32"), input, expected);
    EXPECT_OUTPUT(state, CAST_KERNEL("f32", "f16"), input, bits);
    EXPECT_OUTPUT(state, CAST_KERNEL("f16", "f32"), bits, expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(groups_know_their_place_on_three_axes),
        RIG_TEST(the_most_bindings_and_parameters_all_arrive),
        RIG_TEST(threads_take_their_own_paths),
        RIG_TEST(accesses_of_mixed_widths_agree),
        RIG_TEST(single_words_of_wide_shared_elements_do_not_race),
        RIG_TEST(the_largest_group_has_all_its_shared_memory),
        RIG_TEST(narrow_stores_leave_their_neighbours),
        RIG_TEST(the_end_of_a_huge_buffer_is_reached),
        RIG_TEST(shuffles_pair_the_right_threads),
        RIG_TEST(atomics_lose_no_update),
        RIG_TEST(doubles_add_atomically),
        RIG_TEST(integers_have_their_meaning_in_c),
        RIG_TEST(floats_are_not_rearranged),
        RIG_TEST(doubles_keep_the_sign_of_zero),
        RIG_TEST(halves_round_to_even),
    };
    return rig_combine(rig_run_on(&CPU_BACKEND, tests, COUNT_OF(tests)),
                       rig_run(tests, COUNT_OF(tests)));
}
