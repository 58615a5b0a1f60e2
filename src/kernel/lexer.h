/* Source text to tokens, one at a time. */
#ifndef PLAIT_KERNEL_LEXER_H
#define PLAIT_KERNEL_LEXER_H

#include "kernel/failure.h"

typedef enum {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,

    TOKEN_AUTO, /* Keywords, from here to TOKEN_WHILE. */
    TOKEN_BREAK,
    TOKEN_BUFFER,
    TOKEN_CONST,
    TOKEN_CONTINUE,
    TOKEN_DO,
    TOKEN_ELSE,
    TOKEN_FALSE,
    TOKEN_FOR,
    TOKEN_IF,
    TOKEN_KERNEL,
    TOKEN_PARAM,
    TOKEN_RETURN,
    TOKEN_SHARED,
    TOKEN_TRUE,
    TOKEN_TYPEDEF,
    TOKEN_UNROLL,
    TOKEN_VOID,
    TOKEN_WHILE,

    TOKEN_OPEN_PAREN, /* Punctuation, from here on. */
    TOKEN_CLOSE_PAREN,
    TOKEN_OPEN_BRACKET,
    TOKEN_CLOSE_BRACKET,
    TOKEN_OPEN_BRACE,
    TOKEN_CLOSE_BRACE,
    TOKEN_COMMA,
    TOKEN_SEMICOLON,
    TOKEN_DOT,
    TOKEN_QUESTION,
    TOKEN_COLON,
    TOKEN_TILDE,
    TOKEN_INCREMENT,
    TOKEN_DECREMENT,
    TOKEN_LOGICAL_AND,
    TOKEN_LOGICAL_OR,
    TOKEN_PLUS, /* Those that combine with '=', from here to TOKEN_SHIFT_RIGHT. */
    TOKEN_MINUS,
    TOKEN_STAR,
    TOKEN_SLASH,
    TOKEN_PERCENT,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_XOR,
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_EQUAL, /* Comparisons, from here to TOKEN_GREATER. */
    TOKEN_NOT_EQUAL,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_LESS,
    TOKEN_GREATER,
    TOKEN_BANG,
    TOKEN_ASSIGN,
    TOKEN_KIND_COUNT
} TokenKind;

typedef struct {
    TokenKind kind;
    TokenKind combined; /* For TOKEN_ASSIGN: the operator before '=', or TOKEN_END. */
    Position position;
    const char *text;
    size_t size;
    /* For TOKEN_NUMBER: u32 or f32 by its suffix, else f64, i64, or u64 for what i64 cannot hold.
     */
    plait_dtype dtype;
    uint64_t bits;
} Token;

typedef struct {
    Failure *failure;
    const char *next;
    const char *line_start;
    uint32_t line;
    Position pinned; /* If it has a line, the position of every token. */
} Lexer;

Lexer lexer_start(Failure *failure, const char *source);
Token lexer_next(Lexer *lexer);

/* The text of a keyword or punctuation, or a description of any other kind. */
const char *lexer_spelling(TokenKind kind);

#endif
