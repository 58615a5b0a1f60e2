/* Reads einsum's subscripts, and checks the operands against them. */
#include "ops/linalg/contraction.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_SUBSCRIPTS = 4096, NO_ELLIPSIS = -1 };

/* A letter is its own label. The axes under "..." are labelled 0, 1, ... from the last. */
_Static_assert(PLAIT_MAX_RANK <= 'A' && 'z' < MAX_LABELS, "labels must not collide");

/* The subscripts of one operand, or of the result. */
typedef struct {
    Labels letters;
    size_t places[PLAIT_MAX_RANK]; /* Of each letter in the text. */
    int ellipsis;                  /* How many letters precede it. */
    size_t start;
} Subscripts;

typedef struct {
    const char *text;
    size_t at;
    int broadcast_rank;
    int occurrences[MAX_LABELS];
    struct {
        int64_t size;
        size_t operand;
    } known[MAX_LABELS];
} Parser;

/* Ends the latest error with the text around `place`, in which that place is marked. */
static plait_status point_at(const Parser *parser, size_t place, plait_status status) {
    enum { CONTEXT = 40 };
    int before = (int)min_i64((int64_t)place, CONTEXT);
    const char *rest = parser->text + place;
    return FAIL(status, "%s, at offset %zu of the subscripts: \"%.*s\" here \"%.*s\"",
                error_detail(), place, before, rest - before, CONTEXT, rest);
}

#define FAULT(parser, place, status, ...) point_at((parser), (place), FAIL((status), __VA_ARGS__))

static bool is_letter(int symbol) {
    return (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z');
}

static char peek(Parser *parser) {
    while (parser->text[parser->at] == ' ') parser->at++;
    return parser->text[parser->at];
}

static bool accept(Parser *parser, const char *token) {
    size_t length = 0;
    peek(parser);
    while (token[length] && parser->text[parser->at + length] == token[length]) length++;
    if (!token[length]) parser->at += length;
    return !token[length];
}

static plait_status read_subscripts(Parser *parser, Subscripts *subscripts) {
    *subscripts = (Subscripts){.ellipsis = NO_ELLIPSIS, .start = parser->at};
    Labels *letters = &subscripts->letters;
    for (char next = peek(parser); is_letter(next) || next == '.'; next = peek(parser)) {
        const size_t place = parser->at;
        if (next == '.') {
            if (!accept(parser, "..."))
                return FAULT(parser, place, PLAIT_ERROR_ARGUMENT, "a dot is not part of \"...\"");
            if (subscripts->ellipsis != NO_ELLIPSIS)
                return FAULT(parser, place, PLAIT_ERROR_ARGUMENT, "a term has a second \"...\"");
            subscripts->ellipsis = letters->count;
        } else if (letters->count == PLAIT_MAX_RANK) {
            return FAULT(parser, place, PLAIT_ERROR_UNSUPPORTED, "a term has more than %d labels",
                         PLAIT_MAX_RANK);
        } else {
            subscripts->places[letters->count] = parser->at++;
            letters->of_axis[letters->count++] = (uint8_t)next;
        }
    }
    return PLAIT_OK;
}

static Labels expand(const Subscripts *subscripts, int broadcast_rank) {
    Labels labels = {0};
    for (int i = 0; i <= subscripts->letters.count; i++) {
        for (int label = broadcast_rank; i == subscripts->ellipsis && label-- > 0;)
            labels.of_axis[labels.count++] = (uint8_t)label;
        if (i < subscripts->letters.count)
            labels.of_axis[labels.count++] = subscripts->letters.of_axis[i];
    }
    return labels;
}

static plait_status refuse_sizes(const Parser *parser, size_t place, int label, size_t operand,
                                 int64_t size, size_t other, int64_t other_size) {
    char name[] = "...";
    if (is_letter(label)) snprintf(name, sizeof name, "%c", label);
    return FAULT(parser, place, PLAIT_ERROR_SHAPE,
                 "\"%s\" has size %" PRId64 " in operand %zu, but %" PRId64 " in operand %zu", name,
                 size, operand, other_size, other);
}

static plait_status note_sizes(Parser *parser, const Subscripts *subscripts, const Factor *factor,
                               size_t operand) {
    const int64_t *dims = factor->node->dims;
    for (int axis = 0, letter = 0; axis < factor->labels.count; axis++) {
        const int label = factor->labels.of_axis[axis];
        const size_t place = is_letter(label) ? subscripts->places[letter++] : subscripts->start;
        const int64_t first = dims[labels_find(&factor->labels, label)];
        const int64_t known = parser->occurrences[label]++ ? parser->known[label].size : 1;
        if (dims[axis] != first)
            return refuse_sizes(parser, place, label, operand, dims[axis], operand, first);
        if (known == 1) {
            parser->known[label].size = first;
            parser->known[label].operand = operand;
        } else if (first != 1 && first != known) {
            return refuse_sizes(parser, place, label, operand, first, parser->known[label].operand,
                                known);
        }
    }
    return PLAIT_OK;
}

static plait_status expect_end_of_term(Parser *parser) {
    const char next = peek(parser);
    if (!next || next == ',' || (next == '-' && parser->text[parser->at + 1] == '>'))
        return PLAIT_OK;
    return FAULT(parser, parser->at, PLAIT_ERROR_ARGUMENT,
                 "expected a letter, \"...\", \",\" or \"->\"");
}

static plait_status read_operand(Parser *parser, Node *x, size_t operand, Factor *factor) {
    Subscripts subscripts;
    TRY(read_subscripts(parser, &subscripts));
    TRY(expect_end_of_term(parser));
    const int spare = x->rank - subscripts.letters.count;
    if (spare < 0 || (spare > 0 && subscripts.ellipsis == NO_ELLIPSIS)) {
        return FAULT(parser, subscripts.start, PLAIT_ERROR_SHAPE,
                     "operand %zu has shape %s, but %d labels", operand, node_shape_text(x).text,
                     subscripts.letters.count);
    }
    if (spare > parser->broadcast_rank) parser->broadcast_rank = spare;
    *factor = (Factor){x, expand(&subscripts, spare)};
    return note_sizes(parser, &subscripts, factor, operand);
}

static plait_status read_operands(Parser *parser, Node *const *operands, size_t count,
                                  Factor *factors) {
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && !accept(parser, ",")) {
            return FAULT(parser, parser->at, PLAIT_ERROR_ARGUMENT,
                         "there are %zu operands, but terms for only %zu", count, i);
        }
        TRY(read_operand(parser, operands[i], i, &factors[i]));
    }
    if (peek(parser) != ',') return PLAIT_OK;
    return FAULT(parser, parser->at, PLAIT_ERROR_ARGUMENT,
                 "there are more terms than the %zu operands", count);
}

static plait_status refuse_result_rank(void) {
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the result would have more than %d axes", PLAIT_MAX_RANK);
}

/* The broadcast axes, and then the letters that occur once, in ASCII order. */
static plait_status imply_result(const Parser *parser, Subscripts *result) {
    *result = (Subscripts){.ellipsis = 0};
    for (int label = 'A'; label <= 'z'; label++) {
        if (parser->occurrences[label] != 1) continue;
        if (result->letters.count == PLAIT_MAX_RANK) return refuse_result_rank();
        result->letters.of_axis[result->letters.count++] = (uint8_t)label;
    }
    return PLAIT_OK;
}

static plait_status read_result(Parser *parser, Subscripts *result) {
    TRY(read_subscripts(parser, result));
    if (peek(parser))
        return FAULT(parser, parser->at, PLAIT_ERROR_ARGUMENT, "expected a letter or \"...\"");
    for (int axis = 0; axis < result->letters.count; axis++) {
        const int label = result->letters.of_axis[axis];
        const bool is_repeated = labels_find(&result->letters, label) != axis;
        if (!is_repeated && parser->occurrences[label]) continue;
        return FAULT(parser, result->places[axis], PLAIT_ERROR_ARGUMENT,
                     "the result's label \"%c\" is %s", label,
                     is_repeated ? "repeated" : "in no operand");
    }
    if (parser->broadcast_rank == 0 || result->ellipsis != NO_ELLIPSIS) return PLAIT_OK;
    return FAULT(parser, result->start, PLAIT_ERROR_SHAPE,
                 "the result needs \"...\" for %d axes of the operands", parser->broadcast_rank);
}

static plait_status parse(const char *subscripts, Node *const *operands, size_t count,
                          Factor *factors, Labels *labels) {
    TRY(REQUIRE(subscripts));
    for (size_t length = 0; subscripts[length]; length++) {
        if (length == LONGEST_SUBSCRIPTS) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED, "the subscripts are longer than %d characters",
                        LONGEST_SUBSCRIPTS);
        }
        if (subscripts[length] < ' ' || subscripts[length] > '~') {
            return FAIL(PLAIT_ERROR_ARGUMENT, "offset %zu of the subscripts is not printable ASCII",
                        length);
        }
    }
    Parser parser = {.text = subscripts};
    Subscripts result;
    TRY(read_operands(&parser, operands, count, factors));
    TRY(accept(&parser, "->") ? read_result(&parser, &result) : imply_result(&parser, &result));
    if (result.letters.count + parser.broadcast_rank > PLAIT_MAX_RANK) return refuse_result_rank();
    *labels = expand(&result, parser.broadcast_rank);
    return PLAIT_OK;
}

static Node *einsum(const char *subscripts, const plait_tensor *handles, size_t count) {
    if (count == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "there are no operands");
    if (count > MAX_FACTORS)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "%zu operands are more than the limit of %d", count,
                      MAX_FACTORS);
    Factor factors[MAX_FACTORS];
    Labels result;
    Node **operands = call_tensors(handles, count);
    bool is_parsed = operands && parse(subscripts, operands, count, factors, &result) == PLAIT_OK;
    free(operands);
    return is_parsed ? op_contract(factors, count, &result) : NULL;
}

plait_tensor plait_einsum(const char *subscripts, const plait_tensor *operands, size_t count) {
    RETURN_TENSOR(einsum(subscripts, operands, count));
}
