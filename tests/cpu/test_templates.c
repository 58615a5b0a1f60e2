/* The templates over random shapes and layouts, against loops that visit one point at a time.
 * Values are small integers unless said, so every order of summation gives the same answer. */
#include "support.h"

#include <math.h>
#include <omp.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 150, MAX_POINTS = 150000 };

/* Binding i is reached through access i. */
typedef struct {
    Fusion fusion;
    Geometry geometry;
    Span spans[MAX_BINDINGS];
    plait_dtype dtype;
    int64_t points, results;
} Kernel;

static void measure(Kernel *kernel) {
    kernel->points = kernel->results = 1;
    for (int axis = 0; axis < kernel->fusion.rank; axis++) {
        kernel->points *= kernel->geometry.sizes[axis];
        if (axis < kernel->fusion.kept_rank) kernel->results = kernel->points;
    }
}

static void begin(Kernel *kernel, Template kind) {
    static const int64_t SIZES[] = {1, 2, 3, 10, 16, 32, 45, 64, 131, 256, 700, 2048, 5001, 70000};
    static const plait_dtype DTYPES[] = {PLAIT_I8, PLAIT_F16, PLAIT_F32, PLAIT_F32, PLAIT_I64};
    bool reduces = kind == TEMPLATE_REDUCE || kind == TEMPLATE_ROW;
    *kernel = (Kernel){.dtype = DTYPES[random_below(COUNT_OF(DTYPES))]};
    Fusion *fusion = &kernel->fusion;
    fusion->template_kind = (uint8_t)kind;
    fusion->rank = (uint8_t)(1 + (kind != TEMPLATE_MAP) + random_below(3));
    fusion->kept_rank = (uint8_t)(reduces ? 1 + random_below(fusion->rank - 1) : fusion->rank);
    fusion->reduces_across = kind == TEMPLATE_REDUCE && random_below(2);
    do {
        for (int axis = 0; axis < fusion->rank; axis++) {
            kernel->geometry.sizes[axis] = SIZES[random_below(COUNT_OF(SIZES))];
        }
        measure(kernel);
    } while (kernel->points > MAX_POINTS || kernel->points <= 0 ||
             (kind == TEMPLATE_ROW && kernel->points / kernel->results > FUSION_MAX_ROW));
    omp_set_num_threads(1 + (int)random_below(2));
}

/* Lays the first `rank` axes out densely, or turned, spaced, reversed and perhaps broadcast. */
static int64_t lay_out(Access *access, const int64_t *sizes, int rank, bool may_repeat) {
    bool is_plain = random_below(2);
    int turn = random_below(2) ? 0 : (int)random_below(rank);
    int64_t count = 1;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = i < turn ? i + rank - turn : i - turn;
        int64_t oddity = is_plain ? -1 : random_below(5);
        if (oddity == 0 && may_repeat) continue;
        if (oddity == 1) count++;
        access->strides[axis] = oddity == 2 ? -count : count;
        if (oddity == 2) access->offset += count * (sizes[axis] - 1);
        count *= sizes[axis];
    }
    return count;
}

static uint8_t bind(Kernel *kernel, plait_dtype dtype, bool is_per_result, bool may_repeat,
                    int64_t copies) {
    Fusion *fusion = &kernel->fusion;
    Access *access = &kernel->geometry.accesses[fusion->access_count++];
    access->index_stride = lay_out(access, kernel->geometry.sizes,
                                   is_per_result ? fusion->kept_rank : fusion->rank, may_repeat);
    access->index_limit = copies;
    Span span = span_new(access->index_stride * copies, dtype);
    for (int64_t i = 0; i < access->index_stride * copies; i++) {
        span_set(span, dtype, i,
                 (double)((i * 2654435761U + fusion->binding_count) % 1009 % 7) - 3);
    }
    kernel->spans[fusion->binding_count] = span;
    return fusion->binding_count++;
}

static uint8_t add_term(Kernel *kernel, Term term) {
    kernel->fusion.terms[kernel->fusion.term_count] = term;
    return kernel->fusion.term_count++;
}

static uint8_t touch(Kernel *kernel, TermKind kind, uint8_t binding, bool is_per_result,
                     uint8_t arg) {
    return add_term(kernel, (Term){kind, 0, kernel->dtype, is_per_result, {arg}, binding, binding});
}

static uint8_t compute(Kernel *kernel, TermKind kind, ScalarOp op, bool is_per_result, uint8_t a,
                       uint8_t b) {
    return add_term(kernel,
                    (Term){kind, op, dtype_computed(kernel->dtype), is_per_result, {a, b}, 0, 0});
}

static int64_t address_of(const Kernel *kernel, int slot, int64_t point) {
    const Access *access = &kernel->geometry.accesses[slot];
    int64_t address = access->offset;
    for (int axis = kernel->fusion.rank - 1; axis >= 0; axis--) {
        address += point % kernel->geometry.sizes[axis] * access->strides[axis];
        point /= kernel->geometry.sizes[axis];
    }
    return address;
}

static double value_at(const Kernel *kernel, int binding, int64_t point) {
    return span_get(kernel->spans[binding], kernel->dtype, address_of(kernel, binding, point));
}

static void expect_at(const Kernel *kernel, int binding, int64_t point, double value) {
    if (value_at(kernel, binding, point) == rounded_to(kernel->dtype, value)) return;
    const int64_t *sizes = kernel->geometry.sizes;
    fail_msg("%s over %d x %d x %d x %d: binding %d is %g at %d, not %g",
             plait_dtype_name(kernel->dtype), (int)sizes[0], (int)sizes[1], (int)sizes[2],
             (int)sizes[3], binding, value_at(kernel, binding, point), (int)point, value);
}

static void run(Cpu *cpu, Kernel *kernel) {
    Command command = {COMMAND_LAUNCH, .bindings = kernel->spans, .arguments = &kernel->geometry};
    assert_int_equal(CPU_BACKEND.load_native((Driver *)cpu, &kernel->fusion, &command.executable),
                     PLAIT_OK);
    cpu->alone_until = 0; /* Threads, however busy the machine. */
    assert_int_equal(CPU_BACKEND.submit((Driver *)cpu, &command), PLAIT_OK);
    CPU_BACKEND.unload((Driver *)cpu, command.executable);
}

static void end(Kernel *kernel) {
    for (int i = 0; i < kernel->fusion.binding_count; i++) span_free(kernel->spans[i]);
}

/* x becomes x * y - y in place, while another output may still need x as it was. */
static void check_maps_in_place(Cpu *cpu) {
    static double before[MAX_POINTS];
    for (int round = 0; round < ROUNDS; round++) {
        Kernel k;
        begin(&k, round % 2 ? TEMPLATE_MAP : TEMPLATE_TRANSPOSE);
        uint8_t x = bind(&k, k.dtype, false, false, 1);
        uint8_t y = bind(&k, k.dtype, false, true, 1);
        uint8_t other = bind(&k, k.dtype, false, false, 1);
        uint8_t a = touch(&k, TERM_LOAD, x, false, 0);
        uint8_t b = touch(&k, TERM_LOAD, y, false, 0);
        uint8_t product = compute(&k, TERM_APPLY, OP_MUL, false, a, b);
        uint8_t updated = compute(&k, TERM_APPLY, OP_SUB, false, product, b);
        uint8_t sum = compute(&k, TERM_APPLY, OP_ADD, false, a, b);
        const uint8_t seconds[] = {a, sum, product};
        touch(&k, TERM_STORE, x, false, updated);
        touch(&k, TERM_STORE, other, false, seconds[round % 3]);
        for (int64_t i = 0; i < k.points; i++) before[i] = value_at(&k, x, i);
        run(cpu, &k);
        for (int64_t i = 0; i < k.points; i++) {
            double right = value_at(&k, y, i);
            const double expected[] = {before[i], before[i] + right, before[i] * right};
            expect_at(&k, x, i, before[i] * right - right);
            expect_at(&k, other, i, expected[round % 3]);
        }
        end(&k);
    }
}

/* totals = sum(x * scale) - scale. The row template also stores max(x) - x at each point. */
static void check_reductions_and_rows(Cpu *cpu) {
    for (int round = 0; round < 2 * ROUNDS; round++) {
        Kernel k;
        bool is_row = round % 3 == 0;
        begin(&k, is_row ? TEMPLATE_ROW : TEMPLATE_REDUCE);
        uint8_t x = bind(&k, k.dtype, false, true, 1);
        uint8_t scale = bind(&k, k.dtype, true, true, 1);
        uint8_t totals = bind(&k, k.dtype, true, false, 1);
        uint8_t gaps = bind(&k, k.dtype, false, false, 1);
        uint8_t a = touch(&k, TERM_LOAD, x, false, 0);
        uint8_t b = touch(&k, TERM_LOAD, scale, true, 0);
        uint8_t product = compute(&k, TERM_APPLY, OP_MUL, false, a, b);
        uint8_t sum = compute(&k, TERM_REDUCE, OP_ADD, true, product, 0);
        uint8_t total = compute(&k, TERM_APPLY, OP_SUB, true, sum, b);
        if (is_row) {
            uint8_t top = compute(&k, TERM_REDUCE, OP_MAX, true, a, 0);
            touch(&k, TERM_STORE, gaps, false, compute(&k, TERM_APPLY, OP_SUB, false, top, a));
        }
        touch(&k, TERM_STORE, totals, true, total);
        run(cpu, &k);
        int64_t length = k.points / k.results;
        for (int64_t first = 0; first < k.points; first += length) {
            double expected = 0;
            double top = -INFINITY;
            for (int64_t i = first; i < first + length; i++) {
                expected += value_at(&k, x, i);
                top = fmax(top, value_at(&k, x, i));
            }
            expect_at(&k, totals, first, (expected - 1) * value_at(&k, scale, first));
            for (int64_t i = first; is_row && i < first + length; i++) {
                expect_at(&k, gaps, i, top - value_at(&k, x, i));
            }
        }
        end(&k);
    }
}

/* Indices run from -3 to 3, so 3 copies of the table make some of them fault and 4 do not. */
static void check_gathers_and_scatters(Cpu *cpu) {
    static double expected[4 * 8 * MAX_POINTS];
    for (int round = 0; round < ROUNDS; round++) {
        Kernel k;
        begin(&k, TEMPLATE_MAP);
        bool scatters = round % 2;
        int64_t limit = 3 + random_below(2);
        plait_dtype index_type = random_below(2) ? PLAIT_I32 : PLAIT_I64;
        uint8_t indices = bind(&k, index_type, false, true, 1);
        uint8_t table = bind(&k, k.dtype, false, true, limit);
        uint8_t plain = bind(&k, k.dtype, false, scatters, 1);
        k.spans[k.fusion.binding_count++] = span_new(2, PLAIT_U32);
        k.fusion.has_fault = true;
        k.geometry.fault_slot = 1;
        uint8_t index = add_term(&k, (Term){TERM_LOAD, .dtype = index_type});
        if (scatters) {
            uint8_t value = touch(&k, TERM_LOAD, plain, false, 0);
            add_term(&k,
                     (Term){TERM_SCATTER, OP_ADD, k.dtype, false, {value, index}, table, table});
        } else {
            touch(&k, TERM_STORE, plain, false, touch(&k, TERM_GATHER, table, false, index));
        }
        int64_t stride = k.geometry.accesses[table].index_stride;
        assert_true(stride * limit <= (int64_t)COUNT_OF(expected));
        for (int64_t i = 0; i < stride * limit; i++)
            expected[i] = span_get(k.spans[table], k.dtype, i);
        run(cpu, &k);
        bool faults = false;
        for (int64_t i = 0; i < k.points; i++) {
            int64_t at =
                (int64_t)span_get(k.spans[indices], index_type, address_of(&k, indices, i));
            faults |= at == limit;
            double *place = &expected[address_of(&k, table, i) + (at + limit) % limit * stride];
            if (!scatters) expect_at(&k, plain, i, *place);
            if (scatters && at < limit)
                *place = rounded_to(k.dtype, *place + value_at(&k, plain, i));
        }
        for (int64_t i = 0; i < stride * limit; i++) {
            assert_true(span_get(k.spans[table], k.dtype, i) == expected[i]);
        }
        assert_true(span_get(k.spans[3], PLAIT_U32, 1) == faults);
        end(&k);
    }
}

/* Sums `results` columns or rows of `length` f32. With no `values`, every one is 0.1. */
static void sum_into(Cpu *cpu, Span totals, const Span *values, int64_t results, int64_t length,
                     Template kind, bool is_across) {
    float tenth[4] = {0.1F};
    Kernel k = {.fusion = {kind, 2, 1, is_across, 2, .access_count = 2},
                .geometry = {.sizes = {results, length}, .accesses[1].strides = {1}},
                .spans = {values ? *values : (Span){(Memory *)tenth, 0, sizeof tenth}, totals},
                .dtype = PLAIT_F32};
    if (values) {
        k.geometry.accesses[0].strides[0] = is_across ? 1 : length;
        k.geometry.accesses[0].strides[1] = is_across ? results : 1;
    }
    uint8_t sum = compute(&k, TERM_REDUCE, OP_ADD, true, touch(&k, TERM_LOAD, 0, false, 0), 0);
    touch(&k, TERM_STORE, 1, true, sum);
    run(cpu, &k);
}

static void check_sums_ignore_threads_and_template(Cpu *cpu) {
    enum { COUNT = 1000003, MOST_RESULTS = 3000 };
    Span values = span_new(COUNT, PLAIT_F32);
    Span first = span_new(MOST_RESULTS, PLAIT_F32);
    Span again = span_new(MOST_RESULTS, PLAIT_F32);
    for (int i = 0; i < COUNT; i++) span_set(values, PLAIT_F32, i, sin(i));
    for (int64_t results = 1; results <= MOST_RESULTS; results *= 3) {
        for (int is_across = 0; is_across < 2; is_across++) {
            int64_t length = COUNT / results;
            for (int threads = 1; threads <= 7; threads += 2) {
                bool is_row = threads == 7 && !is_across && length <= FUSION_MAX_ROW;
                omp_set_num_threads(threads);
                sum_into(cpu, threads == 1 ? first : again, &values, results, length,
                         is_row ? TEMPLATE_ROW : TEMPLATE_REDUCE, is_across);
                if (threads > 1) assert_memory_equal(first.memory, again.memory, results * 4);
            }
        }
    }
    span_free(values), span_free(first), span_free(again);
}

static bool long_sum_is_accurate(Cpu *cpu, int64_t length, bool is_across) {
    float totals[4] = {0};
    sum_into(cpu, (Span){(Memory *)totals, 0, sizeof totals}, NULL, 2, length, TEMPLATE_REDUCE,
             is_across);
    return totals[0] == totals[1] && fabs(totals[0] / (0.1F * (double)length) - 1) < 1e-6;
}

static void check_long_sums(Cpu *cpu) {
    assert_true(long_sum_is_accurate(cpu, 20000000, true));
    assert_true(long_sum_is_accurate(cpu, 20000000, false));
}

static void check_a_child_of_fork(Cpu *cpu) {
    omp_set_num_threads(2);
    assert_true(long_sum_is_accurate(cpu, 1000000, false));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!long_sum_is_accurate(cpu, 1000000, false));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILD_TEST(check_maps_in_place),
        BUILD_TEST(check_reductions_and_rows),
        BUILD_TEST(check_gathers_and_scatters),
        BUILD_TEST(check_sums_ignore_threads_and_template),
        BUILD_TEST(check_long_sums),
        BUILD_TEST(check_a_child_of_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
