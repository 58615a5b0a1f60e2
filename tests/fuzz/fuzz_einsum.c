/* An input is subscripts, then optionally ";" and bytes that vary the operands' shapes. The
 * operands otherwise fit the terms. A result is compared with a plain sum over every value of each
 * label. */
#include "fuzz.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPERANDS = 70, MOST_ELEMENTS = 2000, LABELS = 128 };

/* A letter is its own label. The axes under "..." are labelled 1, 2, ... from the last. */
typedef struct Term {
    plait_shape shape;
    int labels[PLAIT_MAX_RANK];
    uint32_t *values;
} Term;

typedef struct Sum {
    const char *variations;
    Term terms[MOST_OPERANDS];
    size_t count;
    int64_t sizes[LABELS];
    int uses[LABELS];
    int broadcast_rank;
} Sum;

void plant_seeds(void) {
    PLANT_TEXTS("ij,jk->ik", "ii", "bij, bjk -> bik", "i,j", "...ij,...jk->...ik;1a2b",
                "a...a,->...", "iji,k->j", "ab,bc,cd,de,ea->ca", "Ba,aC;xxa",
                "abcdefgh,hgfedcba->;xq0");
}

static int vary(Sum *sum) {
    return *sum->variations ? (unsigned char)*sum->variations++ : 0;
}

/* The labels of the text up to `end`, with `spare` axes for an ellipsis. */
static Term read_term(const char *at, const char *end, int spare) {
    Term term = {0};
    int room = PLAIT_MAX_RANK;
    for (const char *letter = at; letter < end; letter++) room -= !!isalpha((unsigned char)*letter);
    if (spare > room) spare = room;
    for (; at < end; at++) {
        for (; *at == '.' && spare > 0; spare--) term.labels[term.shape.rank++] = spare;
        if (isalpha((unsigned char)*at) && term.shape.rank < PLAIT_MAX_RANK)
            term.labels[term.shape.rank++] = (unsigned char)*at;
    }
    return term;
}

static plait_tensor add_operand(Sum *sum, const char *text, const char *end) {
    Term *term = &sum->terms[sum->count++];
    *term = read_term(text, end, (vary(sum) + 1) % 4);
    int64_t count = 1;
    for (int axis = 0; axis < term->shape.rank; axis++) {
        const int label = term->labels[axis], variation = vary(sum);
        int64_t size = variation % 8 == 1 ? variation / 8 % 4 : label % 3 + 1;
        if (count * size > MOST_ELEMENTS) size = 1;
        count *= term->shape.dims[axis] = size;
        if (!sum->uses[label]++ || size != 1) sum->sizes[label] = size;
        if (label < 'A' && label > sum->broadcast_rank) sum->broadcast_rank = label;
    }
    term->values = calloc((size_t)count + 1, sizeof *term->values);
    CHECK(term->values);
    for (int64_t i = 0; i < count; i++) term->values[i] = (uint32_t)(i * 2654435761 + end - text);
    return plait_from_host(cpu(), PLAIT_U32, term->shape, term->values);
}

static Term result_term(const Sum *sum, const char *subscripts) {
    char implied[LABELS] = "...";
    for (int label = 'A'; label <= 'z'; label++) {
        if (sum->uses[label] == 1) implied[strlen(implied)] = (char)label;
    }
    const char *text = strchr(subscripts, '>') ? strchr(subscripts, '>') : implied;
    Term term = read_term(text, text + strlen(text), sum->broadcast_rank);
    for (int axis = 0; axis < term.shape.rank; axis++)
        term.shape.dims[axis] = sum->sizes[term.labels[axis]];
    return term;
}

static uint32_t *element_at(const Term *term, const int64_t *positions) {
    int64_t offset = 0;
    for (int axis = 0; axis < term->shape.rank; axis++) {
        const int64_t size = term->shape.dims[axis];
        offset = offset * size + (size == 1 ? 0 : positions[term->labels[axis]]);
    }
    return &term->values[offset];
}

static void add_point(const Sum *sum, int64_t point, const Term *result) {
    int64_t positions[LABELS];
    for (int label = 0; label < LABELS; label++) {
        if (!sum->uses[label]) continue;
        positions[label] = point % sum->sizes[label];
        point /= sum->sizes[label];
    }
    uint32_t product = 1;
    for (size_t i = 0; i < sum->count; i++) product *= *element_at(&sum->terms[i], positions);
    *element_at(result, positions) += product;
}

static void check_result(const Sum *sum, Term expected, plait_tensor result) {
    const plait_shape shape = plait_shape_of(result);
    CHECK(shape.rank == expected.shape.rank);
    CHECK(memcmp(shape.dims, expected.shape.dims, (size_t)shape.rank * sizeof *shape.dims) == 0);
    double points = 1;
    for (int label = 0; label < LABELS; label++)
        points *= sum->uses[label] ? (double)sum->sizes[label] : 1;
    if (points > MOST_ELEMENTS || plait_size_of(result) > MOST_ELEMENTS) return;
    static uint32_t values[MOST_ELEMENTS], found[MOST_ELEMENTS];
    const size_t bytes = (size_t)plait_size_of(result) * sizeof *values;
    expected.values = memset(values, 0, bytes);
    for (int64_t point = 0; point < (int64_t)points; point++) add_point(sum, point, &expected);
    CHECK(plait_read(result, found, bytes) == PLAIT_OK && memcmp(found, values, bytes) == 0);
}

void try_input(const char *input, size_t size) {
    (void)size;
    const size_t length = strcspn(input, ";");
    char *subscripts = strndup(input, length);
    CHECK(subscripts);
    Sum sum = {.variations = input + length + (input[length] != '\0')};
    plait_tensor operands[MOST_OPERANDS];
    for (const char *at = subscripts; sum.count < MOST_OPERANDS; at++) {
        const char *start = at;
        at += strcspn(at, ",-");
        const size_t place = sum.count;
        operands[place] = add_operand(&sum, start, at);
        if (*at != ',') break;
    }
    const plait_tensor result = plait_einsum(subscripts, operands, sum.count);
    if (plait_status_of(result) == PLAIT_OK)
        check_result(&sum, result_term(&sum, subscripts), result);
    else
        check_refusal(plait_status_of(result));
    for (size_t i = 0; i < sum.count; i++) free(sum.terms[i].values);
    free(subscripts);
}
