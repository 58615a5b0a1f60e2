#include "kernel/lexer.h"

#include "core/half.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TOKEN_BYTES = 255, MAX_EXPONENT = 100000 };

/* In the order of TokenKind, where punctuation comes before its own prefixes. */
static const char *const SPELLINGS[TOKEN_KIND_COUNT] = {
    "the end", "a name",  "a number", "a string", "auto",  "break",  "buffer", "const",  "continue",
    "do",      "else",    "false",    "for",      "if",    "kernel", "param",  "return", "shared",
    "true",    "typedef", "unroll",   "void",     "while", "(",      ")",      "[",      "]",
    "{",       "}",       ",",        ";",        ".",     "?",      ":",      "~",      "++",
    "--",      "&&",      "||",       "+",        "-",     "*",      "/",      "%",      "&",
    "|",       "^",       "<<",       ">>",       "==",    "!=",     "<=",     ">=",     "<",
    ">",       "!",       "="};

const char *lexer_spelling(TokenKind kind) {
    return SPELLINGS[kind];
}

Lexer lexer_start(Failure *failure, const char *source) {
    if (strncmp(source, "\xEF\xBB\xBF", 3) == 0) source += 3;
    return (Lexer){.failure = failure, .next = source, .line_start = source, .line = 1};
}

/* <ctype.h> depends on the locale. */
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_name_part(char c) {
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static unsigned digit_value(char c) {
    if (is_digit(c)) return (unsigned)(c - '0');
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (unsigned)((c | 0x20) - 'a' + 10) : 16;
}

static Position here(const Lexer *lexer) {
    if (lexer->pinned.line) return lexer->pinned;
    return (Position){lexer->line, (uint32_t)(lexer->next - lexer->line_start) + 1};
}

static void advance(Lexer *lexer) {
    const char c = *lexer->next++;
    if (c != '\n' && (c != '\r' || *lexer->next == '\n')) return;
    lexer->line++;
    lexer->line_start = lexer->next;
}

static void skip_block_comment(Lexer *lexer) {
    lexer->failure->position = here(lexer);
    const char *end = strstr(lexer->next + 2, "*/");
    if (!end) REFUSE(lexer->failure, "this comment never ends");
    while (lexer->next < end + 2) advance(lexer);
}

static void skip_blanks(Lexer *lexer) {
    for (;;) {
        const char *at = lexer->next;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            advance(lexer);
        } else if (at[0] == '/' && at[1] == '/') {
            lexer->next += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            skip_block_comment(lexer);
        } else {
            return;
        }
    }
}

static TokenKind read_word(Lexer *lexer) {
    const char *start = lexer->next;
    while (is_name_part(*lexer->next)) lexer->next++;
    size_t size = (size_t)(lexer->next - start);
    if (size > MAX_TOKEN_BYTES) {
        REFUSE(lexer->failure, "a name has at most %d characters", MAX_TOKEN_BYTES);
    }
    for (TokenKind kind = TOKEN_AUTO; kind <= TOKEN_WHILE; kind++) {
        const char *word = SPELLINGS[kind];
        if (*word == *start && strncmp(word, start, size) == 0 && !word[size]) return kind;
    }
    return TOKEN_NAME;
}

static size_t skip_digits(Lexer *lexer, unsigned base) {
    const char *start = lexer->next;
    while (digit_value(*lexer->next) < base) lexer->next++;
    size_t count = (size_t)(lexer->next - start);
    if (count > MAX_TOKEN_BYTES) {
        REFUSE(lexer->failure, "a number has at most %d digits", MAX_TOKEN_BYTES);
    }
    return count;
}

static bool at_exponent(const Lexer *lexer, unsigned base) {
    return (*lexer->next | 0x20) == (base == 16 ? 'p' : 'e');
}

static int read_exponent(Lexer *lexer) {
    lexer->next++;
    bool is_negative = *lexer->next == '-';
    if (is_negative || *lexer->next == '+') lexer->next++;
    if (!is_digit(*lexer->next)) REFUSE(lexer->failure, "this exponent has no digits");
    int exponent = 0;
    for (; is_digit(*lexer->next); lexer->next++) {
        if (exponent < MAX_EXPONENT) exponent = exponent * 10 + (*lexer->next - '0');
    }
    return is_negative ? -exponent : exponent;
}

/* strtod() is given no decimal point, because which character that is depends on the locale. */
static void read_float(Lexer *lexer, const char *whole, unsigned base, Token *token) {
    int whole_size = (int)(lexer->next - whole);
    if (*lexer->next == '.') lexer->next++;
    const char *fraction = lexer->next;
    int fraction_size = (int)skip_digits(lexer, base);
    bool has_exponent = at_exponent(lexer, base);
    if (whole_size + fraction_size == 0 || (base == 16 && !has_exponent)) {
        REFUSE(lexer->failure, "malformed number");
    }
    int exponent = has_exponent ? read_exponent(lexer) : 0;
    char text[2 * MAX_TOKEN_BYTES + 32];
    snprintf(text, sizeof text, "%s%.*s%.*s%c%d", base == 16 ? "0x" : "", whole_size, whole,
             fraction_size, fraction, base == 16 ? 'p' : 'e',
             exponent - fraction_size * (base == 16 ? 4 : 1));
    bool is_f32 = (*lexer->next | 0x20) == 'f';
    if (is_f32) lexer->next++;
    double value = is_f32 ? strtof(text, NULL) : strtod(text, NULL);
    token->dtype = is_f32 ? PLAIT_F32 : PLAIT_F64;
    token->bits = is_f32 ? f32_bits((float)value) : f64_bits(value);
    if (isinf(value)) {
        REFUSE(lexer->failure, "this number is too large for %s", plait_dtype_name(token->dtype));
    }
}

static void read_integer(Lexer *lexer, const char *digits, unsigned base, Token *token) {
    if (digits == lexer->next) REFUSE(lexer->failure, "malformed number");
    if (base == 10 && *digits == '0' && lexer->next - digits > 1) {
        REFUSE(lexer->failure, "an integer cannot begin with 0: there are no octal numbers");
    }
    for (; digits < lexer->next; digits++) {
        unsigned digit = digit_value(*digits);
        if (token->bits > (UINT64_MAX - digit) / base) {
            REFUSE(lexer->failure, "this number does not fit in 64 bits");
        }
        token->bits = token->bits * base + digit;
    }
    token->dtype = token->bits > INT64_MAX ? PLAIT_U64 : PLAIT_I64;
    if ((*lexer->next | 0x20) != 'u') return;
    lexer->next++;
    if (token->bits > UINT32_MAX) REFUSE(lexer->failure, "this number does not fit in u32");
    token->dtype = PLAIT_U32;
}

static void read_number(Lexer *lexer, Token *token) {
    unsigned base = lexer->next[0] == '0' && (lexer->next[1] | 0x20) == 'x' ? 16 : 10;
    if (base == 16) lexer->next += 2;
    const char *digits = lexer->next;
    skip_digits(lexer, base);
    if (*lexer->next == '.' || at_exponent(lexer, base)) {
        read_float(lexer, digits, base, token);
    } else {
        read_integer(lexer, digits, base, token);
    }
    if (is_name_part(*lexer->next)) REFUSE(lexer->failure, "unknown suffix on a number");
    token->kind = TOKEN_NUMBER;
}

static TokenKind read_string(Lexer *lexer) {
    lexer->next += 1 + strcspn(lexer->next + 1, "\"\n");
    if (*lexer->next != '"') REFUSE(lexer->failure, "this string never ends");
    lexer->next++;
    return TOKEN_STRING;
}

static void read_punctuation(Lexer *lexer, Token *token) {
    const char *at = lexer->next;
    for (TokenKind kind = TOKEN_OPEN_PAREN; kind < TOKEN_KIND_COUNT; kind++) {
        const char *text = SPELLINGS[kind];
        if (text[0] != at[0] || (text[1] && text[1] != at[1])) continue;
        lexer->next += text[1] ? 2 : 1;
        token->kind = kind;
        if (kind >= TOKEN_PLUS && kind <= TOKEN_SHIFT_RIGHT && *lexer->next == '=') {
            lexer->next++;
            token->kind = TOKEN_ASSIGN;
            token->combined = kind;
        }
        return;
    }
    if (*at == '#') REFUSE(lexer->failure, "there is no preprocessor: use 'const' or 'typedef'");
    if (*at > ' ' && *at <= '~') REFUSE(lexer->failure, "unexpected character '%c'", *at);
    REFUSE(lexer->failure,
           "unexpected byte 0x%02X: only a comment may hold what is not plain ASCII",
           (unsigned char)*at);
}

Token lexer_next(Lexer *lexer) {
    skip_blanks(lexer);
    const char *at = lexer->next;
    Token token = {.position = here(lexer), .text = at};
    lexer->failure->position = token.position;
    if (is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]))) {
        read_number(lexer, &token);
    } else if (is_name_part(*at)) {
        token.kind = read_word(lexer);
    } else if (*at == '"') {
        token.kind = read_string(lexer);
    } else if (*at) {
        read_punctuation(lexer, &token);
    }
    token.size = (size_t)(lexer->next - at);
    return token;
}
