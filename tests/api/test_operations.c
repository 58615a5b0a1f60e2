/* Every operation in every dtype, against the host reference. */
#include "support/harness.h"
#include "support/operations.h"

enum { ALWAYS = 1, ONLY_IN_FULL = 1000000, DTYPE_COUNT = PLAIT_F64 };

/* Whether a sample must hold `dtype` for entry `row` of a table. Successive rows take successive
 * dtypes, so a table covers them all. */
static bool in_turn(size_t row, plait_dtype dtype) {
    return (row + target.seed + 5 * (size_t)target.variant) % DTYPE_COUNT + 1 == dtype;
}

static int odds_for(size_t row, Op op, plait_dtype dtype) {
    bool integers_only =
        operations[op].rule == RULE_NOT_FLOAT || operations[op].rule == RULE_INTEGER;
    bool commonest = dtype == (integers_only ? PLAIT_I32 : PLAIT_F32);
    return in_turn(row, dtype) || (commonest && target.variant == VARIANT_PLAIN) ? ALWAYS
                                                                                 : ONLY_IN_FULL;
}

/* Every special value, or every pair of them for two operands, and then ordinary values. */
static const Array *probing_values(plait_dtype dtype, int operand, int operand_count) {
    const Array *special = array_special(dtype);
    int64_t n = special->size, count = operand_count == 1 ? n : n * n;
    Array *values = array_random(dtype, PLAIT_SHAPE((count + 3000) / 16 * 16), VALUES_ORDINARY);
    for (int64_t i = 0; i < count; i++) values->at[i] = special->at[operand ? i / n : i % n];
    for (int64_t i = count; dtype_is_float(dtype) && i < count + 1000; i++)
        values->at[i].real = dtype_round(dtype, ldexp(values->at[i].real, random_int(-14, 6)));
    return values;
}

/* A position says little here, so a failure also names the operands of the first wrong element. */
static void check_with_operands(Call call, const Twin *x) {
    Twin result = twin_call(call, x);
    const Array *got = array_download(result.tensor);
    if (check_array(call_text(&call), got, result.array) || got->status != PLAIT_OK) return;
    int64_t first = array_first_mismatch(got, result.array);
    for (int i = 0; first >= 0 && i < MOST_OPERANDS && x[i].array; i++)
        fprintf(stderr, "    operand %d there is %.17g\n", i, array_number(x[i].array, first));
}

static void elementwise_values(void) {
    for (Op op = 0; op < OP_ASTYPE; op++) {
        FOR_EACH_DTYPE(dtype) {
            if (!target_has(dtype) || !case_sample(odds_for(op, op, dtype), "%s %s",
                                                   operations[op].name, plait_dtype_name(dtype)))
                continue;
            Twin x[MOST_OPERANDS] = {0};
            for (int i = 0; i < operations[op].operand_count; i++)
                x[i] =
                    twin_of(probing_values(dtype, i, operations[op].operand_count), LAYOUT_DENSE);
            check_with_operands((Call){.op = op}, x);
        }
    }
}

static void casts(void) {
    FOR_EACH_DTYPE(from) {
        FOR_EACH_DTYPE(to) {
            if (!target_has(from) || !target_has(to) ||
                !case_sample(in_turn(from, to) ? ALWAYS : 16, "astype %s to %s",
                             plait_dtype_name(from), plait_dtype_name(to)))
                continue;
            Twin x[MOST_OPERANDS] = {twin_of(probing_values(from, 0, 1), LAYOUT_DENSE)};
            check_with_operands(CALL(ASTYPE, .dtype = to), x);
        }
    }
}

static void promotion(void) {
    static const Op ops[] = {OP_ADD, OP_LESS, OP_MAXIMUM, OP_CONCAT};
    cases_thin(16);
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        FOR_EACH_DTYPE(first) {
            FOR_EACH_DTYPE(second) {
                if (!target_has(first) || !target_has(second) ||
                    !case_sample(4, "%s of %s and %s", operations[ops[i]].name,
                                 plait_dtype_name(first), plait_dtype_name(second)))
                    continue;
                Twin a = twin_random(first, PLAIT_SHAPE(64), VALUES_SPECIAL);
                Twin b = twin_random(second, PLAIT_SHAPE(64), VALUES_SPECIAL);
                CHECK_TWIN(TWIN_CALL((Call){.op = ops[i]}, a, b));
            }
        }
    }
}

typedef enum Role {
    ROLE_NONE,
    ROLE_DATA,        /* Of the dtype under test. */
    ROLE_OTHER_DTYPE, /* To be converted to it. */
    ROLE_CONDITION,
    ROLE_INDICES,
    ROLE_WEAK_FLOAT,
    ROLE_WEAK_INT,
    ROLE_START /* An integer tensor of rank 0. */
} Role;

typedef struct Operand {
    Role role;
    plait_shape shape;
    double value;
} Operand;

typedef struct Row {
    Call call;
    Operand operands[MOST_OPERANDS];
} Row;

// clang-format off
#define X(...) {ROLE_DATA, DIMS(__VA_ARGS__), 0}
#define X0 {.role = ROLE_DATA}
#define OTHER(...) {ROLE_OTHER_DTYPE, DIMS(__VA_ARGS__), 0}
#define CONDITION(...) {ROLE_CONDITION, DIMS(__VA_ARGS__), 0}
#define INDICES(...) {ROLE_INDICES, DIMS(__VA_ARGS__), 0}
#define INDEX0 {.role = ROLE_INDICES}
#define FLOAT(number) {.role = ROLE_WEAK_FLOAT, .value = (number)}
#define INT(number) {.role = ROLE_WEAK_INT, .value = (number)}
#define START(number) {.role = ROLE_START, .value = (number)}
#define ABSENT {.role = ROLE_NONE}

/* Operands for each elementwise operation. A unary one takes the first. */
static const Row elementwise_rows[] = {
    {.operands = {X0, X0}},
    {.operands = {X(0, 3), X(3)}},
    {.operands = {X(5, 7), X(5, 7)}},
    {.operands = {X(3, 1, 8), X(4, 1)}},
    {.operands = {X(9), X0}},
    {.operands = {X(2, 6), INT(2)}},
    {.operands = {X(2, 6), INT(3)}},
    {.operands = {X(13), FLOAT(0.5)}},
    {.operands = {X(13), FLOAT(-1.3)}},
    {.operands = {INT(3), X(11)}},
    {.operands = {FLOAT(2.7), X(11)}},
};

/* Operands and axes for each reduction. */
static const Row reduction_rows[] = {
    {{.axes = EVERY_AXIS}, {X(5, 7)}},
    {{.axes = AXES(-1)}, {X(9, 6)}},
    {{.axes = AXES(0)}, {X(5, 9)}},
    {{.axes = KEPT_AXES(1)}, {X(3, 4, 5)}},
    {{.axes = AXES(2, 0)}, {X(3, 4, 2)}},
    {{.axes = {.all = true, .keepdims = true}}, {X(2, 1, 3)}},
    {{.axes = AXES(1)}, {X(6, 1)}},
    {{.axes = {0}}, {X(3, 4)}},
    {{.axes = EVERY_AXIS}, {X0}},
    {{.axes = AXES(1)}, {X(3, 0)}},
    {{.axes = AXES(1)}, {X(0, 3)}},
};

static const Row other_rows[] = {
    {{.op = OP_WHERE}, {CONDITION(4, 9), X(4, 9), X(4, 9)}},
    {{.op = OP_WHERE}, {X(5, 1), X(7), INT(1)}},
    {{.op = OP_WHERE}, {CONDITION(9), FLOAT(-INFINITY), X0}},
    {{.op = OP_CLIP}, {X(6, 7), X(7), X(6, 1)}},
    {{.op = OP_CLIP}, {X(33), INT(1), ABSENT}},
    {{.op = OP_CLIP}, {X(33), ABSENT, INT(2)}},
    {{.op = OP_CLIP}, {X(5), ABSENT, ABSENT}},
    {{OP_SOFTMAX, .axis = -1}, {X(30, 5)}},
    {{OP_SOFTMAX, .axis = 1}, {X(2, 4, 9)}},
    {{OP_SOFTMAX, .axis = 1}, {X(2, 0)}},
    {{OP_LOG_SOFTMAX, .axis = 1}, {X(30, 5)}},
    {{OP_LOG_SOFTMAX, .axis = 0}, {X(3, 20)}},
    {{.op = OP_MATMUL}, {X(5, 3), X(3, 7)}},
    {{.op = OP_MATMUL}, {X(6), X(6)}},
    {{.op = OP_MATMUL}, {X(4), X(2, 4, 3)}},
    {{.op = OP_MATMUL}, {X(2, 3, 4), X(4)}},
    {{.op = OP_MATMUL}, {X(2, 1, 3, 4), X(3, 4, 2)}},
    {{.op = OP_MATMUL}, {X(3, 0), X(0, 2)}},
    {{.op = OP_MATMUL}, {X(0, 3), X(3, 2)}},
    {{OP_RESHAPE, .shape = DIMS(4, -1)}, {X(2, 3, 4)}},
    {{OP_RESHAPE, .shape = DIMS(3, 1, 2, 5)}, {X(10, 3)}},
    {{OP_RESHAPE, .shape = {0}}, {X(1, 1)}},
    {{OP_RESHAPE, .shape = DIMS(5, 0)}, {X(0, 2)}},
    {{OP_PERMUTE, .axes = AXES(1, -1, 0)}, {X(2, 3, 5)}},
    {{OP_PERMUTE, .axes = EVERY_AXIS}, {X(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 2, 1, 2, 3)}},
    {{.op = OP_TRANSPOSE}, {X(2, 5, 7)}},
    {{OP_BROADCAST, .shape = DIMS(2, 3, 5)}, {X(3, 1)}},
    {{OP_BROADCAST, .shape = DIMS(7)}, {X0}},
    {{OP_BROADCAST, .shape = DIMS(0, 4)}, {X(1, 4)}},
    {{OP_EXPAND, .axis = -1}, {X(3, 2)}},
    {{OP_EXPAND, .axis = 0}, {X0}},
    {{OP_SQUEEZE, .axes = AXES(-2)}, {X(1, 3, 1, 2)}},
    {{OP_SQUEEZE, .axes = EVERY_AXIS}, {X(1, 3, 1, 2)}},
    {{OP_FLIP, .axes = AXES(0, -1)}, {X(3, 2, 5)}},
    {{OP_FLIP, .axes = EVERY_AXIS}, {X(4, 0)}},
    {{OP_SLICE, RANGES({1, -1, 1}, {OPEN, OPEN, -2})}, {X(5, 7, 3)}},
    {{OP_SLICE, RANGES({-99, 99, 3}, {99, -99, -1})}, {X(8, 3)}},
    {{OP_SLICE, RANGES({3, 1, 1})}, {X(5, 2)}},
    {{OP_SLICE_AXIS, .axis = -1, .ranges = {{-2, 0, -3}}}, {X(3, 11)}},
    {{OP_SLICE_AXIS, .axis = 0, .ranges = {{2, OPEN, 1}}}, {X(5, 3)}},
    {{.op = OP_COPY}, {X(3, 5)}},
    {{OP_SLICE_UPDATE, RANGES({1, 4, 1})}, {X(9), X(3)}},
    {{OP_SLICE_UPDATE, RANGES({OPEN, OPEN, -2}, {1, OPEN, 3})}, {X(5, 8), X(3, 1)}},
    {{OP_SLICE_UPDATE, RANGES({1, 3, 1})}, {X(4, 5), OTHER(5)}},
    {{OP_SLICE_UPDATE, RANGES({-1, OPEN, 1})}, {X(7), INT(1)}},
    {{OP_SLICE_UPDATE, RANGES({2, 2, 1})}, {X(4, 3), X(3)}},
    {{OP_SLICE_UPDATE, .range_count = 0}, {X(4, 3), X(4, 3)}},
    {{OP_WINDOW, .axis = -1, .length = 4}, {X(3, 9), START(5)}},
    {{OP_WINDOW, .axis = 0, .length = 2}, {X(5, 3), INT(1)}},
    {{OP_WINDOW, .axis = 0, .length = 0}, {X(5), START(5)}},
    {{OP_WINDOW_UPDATE, .axis = 1}, {X(3, 9), START(3), X(3, 5)}},
    {{OP_WINDOW_UPDATE, .axis = 0}, {X(6, 3), INT(4), X(2, 1)}},
    {{OP_CONCAT, .axis = 0}, {X(3), X(1), X(6)}},
    {{OP_CONCAT, .axis = -1}, {X(3, 5), X(3, 0), X(3, 2)}},
    {{OP_CONCAT, .axis = 1}, {X(2, 2, 4), X(2, 3, 4)}},
    {{OP_CONCAT, .axis = 0}, {X(2, 3)}},
    {{OP_TAKE, .axis = 0}, {X(7, 4), INDICES(9)}},
    {{OP_TAKE, .axis = 1}, {X(3, 5, 2), INDICES(2, 3)}},
    {{OP_TAKE, .axis = -1}, {X(3, 5), INDEX0}},
    {{OP_TAKE, .axis = 0}, {X(4, 2), INT(3)}},
    {{OP_TAKE, .axis = 0}, {X(4), INDICES(0)}},
    {{OP_TAKE_ALONG, .axis = 1}, {X(4, 6), INDICES(4, 9)}},
    {{OP_TAKE_ALONG, .axis = -2}, {X(1, 5, 3), INDICES(2, 4, 1)}},
    {{OP_SCATTER, .axis = 0}, {X(7), INDICES(40), X(40)}},
    {{OP_SCATTER, .axis = 1}, {X(3, 9), INDICES(3, 4), OTHER(3, 4)}},
    {{OP_SCATTER, .axis = 0}, {X(6, 5), INDICES(4, 1), X(1, 5)}},
    {{OP_SCATTER, .axis = -1}, {X(2, 5), INDICES(2, 1), INT(1)}},
    {{OP_SCATTER, .axis = 0}, {X(5), INDICES(0), X(0)}},
    {{OP_SCATTER_ADD, .axis = 0}, {X(9), INDICES(20), X(20)}},
    {{OP_SCATTER_ADD, .axis = 0}, {X(6, 5), INDICES(8, 1), X(8, 5)}},
    {{OP_SCATTER_ADD, .axis = -1}, {X(3, 5), INDICES(3, 7), INT(2)}},
};
// clang-format on

static const Array *make_operand(const Row *row, int index, plait_dtype dtype, Values values) {
    static const plait_dtype integers[] = {PLAIT_I8, PLAIT_I16, PLAIT_I32, PLAIT_I64,
                                           PLAIT_U8, PLAIT_U16, PLAIT_U32, PLAIT_U64};
    Operand operand = row->operands[index];
    plait_shape indexed = row->operands[0].shape;
    switch (operand.role) {
    case ROLE_DATA: return array_random(dtype, operand.shape, values);
    case ROLE_OTHER_DTYPE:
        return array_random(dtype == PLAIT_F32 ? PLAIT_I16 : PLAIT_F32, operand.shape, values);
    case ROLE_CONDITION: return array_random(PLAIT_BOOL, operand.shape, values);
    case ROLE_INDICES:
        return array_random_indices(RANDOM_CHOICE(integers), operand.shape,
                                    indexed.dims[(row->call.axis + indexed.rank) % indexed.rank]);
    case ROLE_WEAK_FLOAT: return array_weak(PLAIT_F64, operand.value);
    case ROLE_WEAK_INT: return array_weak(PLAIT_I64, operand.value);
    case ROLE_START: return array_of(RANDOM_CHOICE(integers), operand.shape, &operand.value);
    default: return NULL;
    }
}

static const char *operands_text(const Row *row) {
    static char text[600];
    size_t used = 0;
    for (int i = 0; i < operations[row->call.op].operand_count; i++) {
        Operand operand = row->operands[i];
        char *end = text + used;
        if (operand.role >= ROLE_WEAK_FLOAT)
            used += (size_t)snprintf(end, sizeof text - used, " %g", operand.value);
        else
            used += (size_t)snprintf(end, sizeof text - used, " %s",
                                     operand.role ? shape_text(operand.shape) : "none");
    }
    return text;
}

/* The CPU takes each layout in turn for the first operand. Others are drawn by chance. */
static void check_row(const Row *row, plait_dtype dtype, int odds) {
    if (!target_has(dtype) || !case_sample(odds, "%s of %s%s", call_text(&row->call),
                                           plait_dtype_name(dtype), operands_text(row)))
        return;
    for (int turn = 0; turn < (target_is_cpu() ? LAYOUT_COUNT : 1); turn++) {
        Twin x[MOST_OPERANDS] = {0};
        Layout layouts[MOST_OPERANDS] = {0};
        Values values = random_one_in(2) ? VALUES_SPECIAL : VALUES_ORDINARY;
        if (row->call.op == OP_PROD && values == VALUES_ORDINARY) values = VALUES_NEAR_ONE;
        for (int i = 0; i < operations[row->call.op].operand_count; i++) {
            const Array *array = make_operand(row, i, dtype, values);
            layouts[i] = target_is_cpu() && i == 0 ? turn : random_int(0, LAYOUT_COUNT - 1);
            if (array) x[i] = twin_of(array, layouts[i]);
        }
        char what[64];
        snprintf(what, sizeof what, "%s, %s, %s", layout_names[layouts[0]],
                 layout_names[layouts[1]], layout_names[layouts[2]]);
        if (!check_twin(what, twin_call(row->call, x))) return;
    }
}

static void elementwise_shapes(void) {
    cases_thin(60);
    for (Op op = 0; op < OP_ASTYPE; op++) {
        for (size_t i = 0; i < COUNT_OF(elementwise_rows); i++) {
            Row row = elementwise_rows[i];
            row.call.op = op;
            bool has_scalar = row.operands[0].role != row.operands[1].role;
            if (has_scalar && operations[op].operand_count == 1) continue;
            FOR_EACH_DTYPE(dtype) check_row(&row, dtype, 4);
        }
    }
}

static void reductions(void) {
    cases_thin(8);
    for (Op op = OP_SUM; op <= OP_ANY; op++) {
        for (size_t i = 0; i < COUNT_OF(reduction_rows); i++) {
            Row row = reduction_rows[i];
            row.call.op = op;
            FOR_EACH_DTYPE(dtype) {
                bool needed = i < 2 && odds_for(2 * op + i, op, dtype) == ALWAYS;
                check_row(&row, dtype, needed ? ALWAYS : 30);
            }
        }
    }
}

static void other_operations(void) {
    cases_thin(6);
    for (size_t i = 0; i < COUNT_OF(other_rows); i++) {
        const Row *row = &other_rows[i];
        bool first_of_its_kind = i == 0 || row[-1].call.op != row->call.op;
        FOR_EACH_DTYPE(dtype) {
            bool needed = first_of_its_kind && odds_for(i, row->call.op, dtype) == ALWAYS;
            check_row(row, dtype, needed ? ALWAYS : 6);
        }
    }
}

static void creation(void) {
    FOR_EACH_DTYPE(dtype) {
        if (!target_has(dtype) || !case_sample(6, "creation of %s", plait_dtype_name(dtype)))
            continue;
        plait_shape shape = PLAIT_SHAPE(3, 7);
        Twin fill = twin_random(dtype, PLAIT_SHAPE(3, 1), VALUES_SPECIAL);
        check_tensor("full", plait_full(target.device, dtype, shape, fill.tensor),
                     HOST_CALL(CALL(BROADCAST, .shape = shape), fill.array));
        CHECK_VALUES(plait_zeros(target.device, dtype, shape), 0);
        CHECK_VALUES(plait_ones(target.device, dtype, shape), 1);
        const bool is_byte = plait_dtype_size(dtype) == 1;
        const int64_t start = is_byte ? 126 : 7000;
        Array *steps = array_new(PLAIT_I64, PLAIT_SHAPE(is_byte ? 19 : 1001));
        for (int64_t i = 0; i < steps->size; i++) steps->at[i].whole = start - 7 * i;
        check_tensor("arange", plait_arange(target.device, dtype, start, -1, -7),
                     array_convert(steps, dtype));
        CHECK_EQUAL(plait_size_of(plait_arange(target.device, dtype, 3, 3, 1)), 0);
        CHECK_EQUAL(plait_size_of(plait_arange(target.device, dtype, 3, 9, -1)), 0);
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(elementwise_values),
                                 TEST(casts),
                                 TEST(promotion),
                                 TEST(elementwise_shapes),
                                 TEST(reductions),
                                 TEST(other_operations),
                                 TEST(creation)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
