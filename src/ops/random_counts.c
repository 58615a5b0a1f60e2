/* Random integers. Fractions are held as 32-bit words, so that no device needs f64. */
#include "ops/random.h"

#include "ops/arrange.h"
#include "ops/launch.h"
#include "ops/split/placing.h"

#include <inttypes.h>

enum { GROUP_SIZE = 128, MOST_WORDS = 4 };

static Node *high_half(Node *x) {
    return op_binary(OP_SHIFT_RIGHT, x, weak_int(32));
}

static Node *low_half(Node *x) {
    return op_binary(OP_AND, x, weak_int(UINT32_MAX));
}

/* The whole part of the u64 `factor` times a fraction, whose `words` begin with the greatest. The
 * first word of what is left over goes to `fraction`. */
static Node *scale(Node *factor, bool is_narrow, Node *const *words, int count, Node **fraction) {
    Node *carry = op_cast(weak_int(0), PLAIT_U64);
    for (int i = count; i-- > 0;) {
        Node *word = op_cast(words[i], PLAIT_U64);
        Node *low = is_narrow ? op_add(op_mul(word, factor), carry)
                              : op_add(op_mul(word, low_half(factor)), low_half(carry));
        *fraction = low_half(low);
        carry = is_narrow ? high_half(low)
                          : op_add(op_add(op_mul(word, high_half(factor)), high_half(carry)),
                                   high_half(low));
    }
    return carry;
}

/* Whether its value can be checked now. */
static bool is_known(const Node *x) {
    return !node_device(x) && !x->is_symbolic;
}

static plait_status check_parameter(Node *x, const char *role, bool is_whole,
                                    const Node *positions) {
    Device *device = NULL;
    TRY(status_of(x ? positions : NULL));
    TRY(common_device((Node *[]){x, (Node *)positions}, 2, &device));
    if (is_whole ? !dtype_is_integer(x->dtype) : dtype_is_complex(x->dtype)) {
        return FAIL(PLAIT_ERROR_DTYPE, "%s must be %s, not %s", role,
                    is_whole ? "an integer" : "real", plait_dtype_name(x->dtype));
    }
    return node_device(x) ? status_of(op_broadcast(x, node_shape(positions))) : PLAIT_OK;
}

static plait_status check_probability(Node *probability, const Node *positions) {
    TRY(check_parameter(probability, "the probability", false, positions));
    if (!is_known(probability)) return PLAIT_OK;
    const double value = scalar_cast(probability->scalar, probability->dtype, PLAIT_F64).real;
    if (value >= 0 && value <= 1) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the probability %g is outside [0, 1]", value);
}

/* The range times a random fraction with 64 more bits than it, so the bias is below 2^-64. */
static Node *integers(Device *device, plait_dtype dtype, plait_shape shape, Node *key, Node *low,
                      Node *high) {
    if (!device || !key || !low || !high) return NULL;
    if (!dtype_is_integer(dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "the dtype must be an integer, not %s",
                      plait_dtype_name(dtype));
    Node *positions = op_positions(device, shape);
    key = as_key(key, "key");
    if (!key || check_parameter(low, "`low`", true, positions) != PLAIT_OK ||
        check_parameter(high, "`high`", true, positions) != PLAIT_OK)
        return NULL;
    const plait_dtype wide =
        low->dtype == PLAIT_U64 || high->dtype == PLAIT_U64 ? PLAIT_U64 : PLAIT_I64;
    Node *has_room = op_binary(OP_LESS, op_cast(low, wide), op_cast(high, wide));
    if (has_room && is_known(has_room) && !has_room->scalar.integer)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "`low` is not below `high`");
    if (!op_convert(low, dtype) || !op_convert(op_sub(high, weak_int(1)), dtype)) return NULL;

    const bool is_narrow = plait_dtype_size(dtype) < 8;
    const int count = MOST_WORDS - is_narrow;
    Node *words[MOST_WORDS];
    for (int i = 0; i < count; i++) words[i] = random_word(key, positions, MOST_WORDS, i);
    low = op_cast(low, PLAIT_U64);
    Node *range = op_where(has_room, op_sub(op_cast(high, PLAIT_U64), low), weak_int(0));
    Node *fraction = NULL;
    return op_cast(op_add(low, scale(range, is_narrow, words, count, &fraction)), dtype);
}

Node *op_bernoulli(Device *device, plait_shape shape, Node *key, Node *probability) {
    if (!device || !key || !probability) return NULL;
    Node *positions = op_positions(device, shape);
    if (check_probability(probability, positions) != PLAIT_OK) return NULL;
    probability = op_widen(probability);
    Node *threshold = op_cast(op_mul(probability, weak_float(0x1p32)), PLAIT_U32);
    return op_binary(
        OP_OR, op_binary(OP_LESS, random_word(as_key(key, "key"), positions, 1, 0), threshold),
        op_binary(OP_LESS_EQUAL, weak_int(1), probability));
}

/* What kernels/binomial.pk takes. The mean is exact to 2^-32 for any number of trials. */
static Node *binomial_parameters(Node *trials, Node *probability, const Node *positions) {
    Node *words[MOST_WORDS];
    for (int i = 0; i < MOST_WORDS; i++) {
        Node *shifted = op_mul(probability, weak_float(0x1p32));
        words[i] = op_cast(shifted, PLAIT_U32);
        probability = op_sub(shifted, op_unary(OP_FLOOR, shifted));
    }
    Node *rows[] = {trials, NULL, NULL};
    rows[1] = scale(op_cast(trials, PLAIT_U64), false, words, MOST_WORDS, &rows[2]);
    if (!rows[1]) return NULL;
    const bool is_shared = rows[1]->count == 1;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = op_cast(rows[i], PLAIT_I64);
        if (is_shared && rows[i] && node_device(rows[i])) rows[i] = op_flatten(rows[i]);
        rows[i] = op_flatten(op_full(node_device(positions), PLAIT_I64,
                                     is_shared ? PLAIT_SHAPE(1) : node_shape(positions), rows[i]));
    }
    return op_stack(rows, COUNT_OF(rows), 0);
}

static Node *draw_counts(const void *context, Node *const *operands, Stretch stretch) {
    static const LibraryKernel KERNEL = {.file = "binomial.pk"};
    (void)context;
    (void)stretch;
    Node *counts = operands[2];
    Node *arguments[] = {operands[0], operands[1], counts, weak_int(counts->count),
                         weak_int(operands[1]->dims[1])};
    const int64_t groups = ceil_div(counts->count, GROUP_SIZE);
    return launch_library(&KERNEL, groups, arguments, &counts) == PLAIT_OK ? counts : NULL;
}

static Node *binomial(Device *device, plait_dtype dtype, plait_shape shape, Node *key, Node *trials,
                      Node *probability) {
    static const PartWork WORK = {draw_counts, NULL, 3, .shared = 0x7};
    if (!device || !key || !trials || !probability) return NULL;
    if (!dtype_is_integer(dtype) && !dtype_is_float(dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "the dtype must be an integer or a float, not %s",
                      plait_dtype_name(dtype));
    Node *positions = op_positions(device, shape);
    key = as_key(key, "key");
    if (!key || check_parameter(trials, "`trials`", true, positions) != PLAIT_OK ||
        check_probability(probability, positions) != PLAIT_OK || !op_convert(trials, dtype))
        return NULL;
    if (is_known(trials) && trials->scalar.integer < 0)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "the number of trials is negative");
    if (positions->count == 0) return op_cast(positions, dtype);

    trials = op_binary(OP_MAX, op_cast(trials, PLAIT_I64), weak_int(0));
    probability = op_widen(op_stop_gradient(probability));
    Node *counts_failures = op_binary(OP_LESS, weak_float(0.5), probability);
    probability = op_where(counts_failures, op_sub(weak_int(1), probability), probability);
    probability = op_where(op_binary(OP_LESS, weak_int(0), probability), probability, weak_int(0));
    Node *parameters = binomial_parameters(trials, probability, positions);
    Node *counts = op_by_parts(&WORK, (Node *[]){op_full(device, PLAIT_I64, PLAIT_SHAPE(1), key),
                                                 parameters, op_blank(device, PLAIT_I64, shape)});
    return op_cast(op_where(counts_failures, op_sub(trials, counts), counts), dtype);
}

plait_tensor plait_random_integers(plait_device device, plait_dtype dtype, plait_shape shape,
                                   plait_tensor key, plait_tensor low, plait_tensor high) {
    RETURN_TENSOR(integers(call_device(device), dtype, shape, call_tensor(key), call_tensor(low),
                           call_tensor(high)));
}

plait_tensor plait_random_bernoulli(plait_device device, plait_shape shape, plait_tensor key,
                                    plait_tensor probability) {
    RETURN_TENSOR(
        op_bernoulli(call_device(device), shape, call_tensor(key), call_tensor(probability)));
}

plait_tensor plait_random_binomial(plait_device device, plait_dtype dtype, plait_shape shape,
                                   plait_tensor key, plait_tensor trials,
                                   plait_tensor probability) {
    RETURN_TENSOR(binomial(call_device(device), dtype, shape, call_tensor(key), call_tensor(trials),
                           call_tensor(probability)));
}
