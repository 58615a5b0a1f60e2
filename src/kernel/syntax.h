/* The syntax tree. Types are expressions, so parsing needs no knowledge of names. */
#ifndef PLAIT_KERNEL_SYNTAX_H
#define PLAIT_KERNEL_SYNTAX_H

#include "core/bytes.h"
#include "kernel/lexer.h"

#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 20, MAX_SYNTAX_DEPTH = 256, MAX_ARGUMENTS = 64 };

typedef struct {
    const char *text;
    uint64_t hash;
} Name;

/* Each comment names the fields in use. Those in brackets may be NULL. */
typedef enum {
    NODE_CONSTANT, /* dtype, bits */
    NODE_STRING,   /* name */
    NODE_NAME,     /* name */
    NODE_LIST,     /* items */
    NODE_UNARY,    /* op, left */
    NODE_TRUTH,    /* left, as a bool */
    NODE_BINARY,   /* op, left, right */
    NODE_CHOICE,   /* condition, left, right */
    NODE_INDEX,    /* left, right */
    NODE_CALL,     /* left, items, and TOKEN_CLOSE_PAREN as op if it is written `(T)x` */
    NODE_VOID,     /* As a function's type. */

    NODE_BLOCK,    /* items */
    NODE_SEQUENCE, /* items, which declare into the enclosing block */
    NODE_ASSIGN,   /* left, right, op or TOKEN_END */
    NODE_IF,       /* condition, left, [right] */
    NODE_LOOP,     /* [left] to start, [condition], [right] to step, body */
    NODE_UNROLL,   /* Likewise. */
    NODE_DO,       /* body, condition */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, /* [left] */

    /* These have a name and a [type], where NULL is `auto`. */
    NODE_VARIABLE, /* [length], [right] as the first value. Also a function's parameter. */
    NODE_CONST,    /* [length], right */
    NODE_TYPEDEF,
    NODE_BUFFER, /* If it is a texture, left as its axes and right as its channels */
    NODE_PARAM,
    NODE_SHARED,   /* length */
    NODE_FUNCTION, /* items, body */
    NODE_KERNEL,   /* length as the group size, body */
    NODE_BUILTIN,  /* builtin */
    NODE_TYPE,     /* A built-in type: dtype, bits as its length */
} NodeKind;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    TokenKind op;
    plait_dtype dtype;
    uint32_t item_count;
    uint32_t number;     /* At file level: its place in Module.declarations. */
    bool is_const;       /* A buffer, or a function's parameter. */
    bool is_assigned;    /* A function's parameter that its body seems to assign. */
    bool is_overridden;  /* A file-level constant or typedef. */
    bool counts_items;   /* An array whose length is that of its list. */
    bool ends_in_return; /* A NODE_RETURN, or a block whose last statement does. */
    Position position;
    Name name;
    uint64_t bits;
    const Node *left;
    const Node *right;
    union {
        const Node *condition;
        const Node *type;
        const struct Builtin *builtin;
    };
    const Node *length;
    const Node *body;
    const Node *items;
    const Node *next; /* The following item. */
};

/* File-level declarations. Starts zeroed. */
typedef struct {
    bool is_library; /* Its nodes have no position, so errors fall on the user's call. */
    Arena arena;
    LIST(Node *) declarations;
    Node **slots; /* A hash table, by name. */
    size_t slot_count;
    const Node *kernel;
} Module;

static inline bool name_equals(Name a, Name b) {
    return a.hash == b.hash && (a.text == b.text || strcmp(a.text, b.text) == 0);
}

/* Borrows `text`. */
Name name_of(const char *text);

/* Adds the declarations in `source`. */
void module_parse(Module *module, Failure *failure, const char *source);

/* Replaces the value of a file-level NODE_CONST or NODE_TYPEDEF by `text`, whose nodes all take the
 * declaration's position. */
void module_override(Module *module, Failure *failure, Node *declaration, const char *text);

void module_declare(Module *module, Failure *failure, Node *declaration);
Node *module_find(const Module *module, Name name);
void module_free(Module *module);

#endif
