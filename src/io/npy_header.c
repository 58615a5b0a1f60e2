/* Parses the header of an npy file, a Python literal such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "io.h"

#include <string.h>

enum { WORD_BYTES = 32 };

typedef struct Cursor {
    const char *start;
    const char *at;
} Cursor;

static plait_status expected(const Cursor *cursor, const char *what) {
    return DAMAGED("its header is damaged: expected %s at character %td", what,
                   cursor->at - cursor->start + 1);
}

static void skip_space(Cursor *cursor) {
    cursor->at += strspn(cursor->at, " \t\r\n");
}

static bool take(Cursor *cursor, const char *token) {
    skip_space(cursor);
    if (strncmp(cursor->at, token, strlen(token)) != 0) return false;
    cursor->at += strlen(token);
    return true;
}

static plait_status parse_word(Cursor *cursor, char word[WORD_BYTES]) {
    if (!take(cursor, "'") && !take(cursor, "\"")) return expected(cursor, "a string");
    char quote = cursor->at[-1];
    for (int length = 0; length < WORD_BYTES && *cursor->at >= ' ' && *cursor->at <= '~';
         length++) {
        word[length] = *cursor->at++;
        if (word[length] != quote) continue;
        word[length] = '\0';
        return PLAIT_OK;
    }
    return expected(cursor, "the end of the string");
}

static const char *kind_of(const char *code) {
    switch (code[0]) {
    case 'O': return "an object array";
    case 'S':
    case 'T':
    case 'U':
    case 'a': return "a string array";
    case 'M': return "a datetime array";
    case 'm': return "a timedelta array";
    case 'V':
        return code[1] == '2' && !code[2] ? "a void array, as NumPy saves bf16" : "a void array";
    case 'c':
    case 'f': return "an array of another floating-point type";
    default: return "an array of an unknown type";
    }
}

static plait_status parse_descr(Cursor *cursor, Layout *layout) {
    if (take(cursor, "[") || take(cursor, "(") || take(cursor, "{"))
        return FAIL(PLAIT_ERROR_DTYPE, "it is a structured array, which no tensor can hold");
    char descr[WORD_BYTES];
    TRY(parse_word(cursor, descr));
    const char *code = descr + (strspn(descr, "<>|=") > 0);
    layout->is_big_endian = descr[0] == '>';
    layout->dtype = npy_dtype(code);
    if (layout->dtype != PLAIT_NO_DTYPE) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "it is %s ('%s'), which no tensor can hold", kind_of(code),
                descr);
}

static plait_status parse_order(Cursor *cursor, Layout *layout) {
    layout->is_column_major = take(cursor, "True");
    if (layout->is_column_major || take(cursor, "False")) return PLAIT_OK;
    return expected(cursor, "True or False");
}

static plait_status parse_size(Cursor *cursor, int64_t *size) {
    size_t digits = strspn(cursor->at, "0123456789");
    if (digits == 0) return expected(cursor, "a size of 0 or more");
    for (*size = 0; digits > 0; digits--) {
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *cursor->at++ - '0', size))
            return DAMAGED("its shape is too large: a size overflows 64 bits");
    }
    take(cursor, "L"); /* Python 2 marked long integers. */
    return PLAIT_OK;
}

static plait_status parse_shape(Cursor *cursor, Layout *layout) {
    if (!take(cursor, "(")) return expected(cursor, "a tuple");
    for (bool may_go_on = true; !take(cursor, ")"); may_go_on = take(cursor, ",")) {
        if (!may_go_on) return expected(cursor, "',' or ')'");
        int64_t size = 0;
        TRY(parse_size(cursor, &size));
        TRY(layout_add_axis(layout, size));
    }
    return PLAIT_OK;
}

static const struct {
    const char *key;
    plait_status (*parse)(Cursor *cursor, Layout *layout);
} FIELDS[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static plait_status parse_field(Cursor *cursor, bool *is_seen, Layout *layout) {
    char key[WORD_BYTES];
    TRY(parse_word(cursor, key));
    if (!take(cursor, ":")) return expected(cursor, "':'");
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (strcmp(key, FIELDS[i].key) != 0 || is_seen[i]) continue;
        is_seen[i] = true;
        return FIELDS[i].parse(cursor, layout);
    }
    return DAMAGED("its header has the unknown or repeated key '%s'", key);
}

plait_status npy_parse_header(const char *text, size_t length, Layout *layout) {
    *layout = (Layout){0};
    Cursor cursor = {text, text};
    bool is_seen[COUNT_OF(FIELDS)] = {false};
    if (!take(&cursor, "{")) return expected(&cursor, "'{'");
    for (bool may_go_on = true; !take(&cursor, "}"); may_go_on = take(&cursor, ",")) {
        if (!may_go_on) return expected(&cursor, "',' or '}'");
        TRY(parse_field(&cursor, is_seen, layout));
    }
    skip_space(&cursor);
    if (cursor.at != text + length) return expected(&cursor, "only spaces");
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (!is_seen[i]) return DAMAGED("its header lacks '%s'", FIELDS[i].key);
    }
    return PLAIT_OK;
}
