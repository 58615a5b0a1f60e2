/* What the parts of the parser share. It is recursive descent, with a limit on the depth. */
#ifndef PLAIT_KERNEL_PARSER_H
#define PLAIT_KERNEL_PARSER_H

#include "kernel/syntax.h"

typedef struct {
    Module *module;
    Failure *failure;
    Lexer lexer;
    Token token;
    int depth;
    Node *parameters[MAX_ARGUMENTS]; /* Of the function being parsed. */
    size_t parameter_count;
} Parser;

/* parser_expression.c */
Node *parse_name(Parser *parser, NodeKind kind);
void parse_items(Parser *parser, Node *list, Node *(*parse)(Parser *), TokenKind closer);
Node *parse_enclosed(Parser *parser, TokenKind opener, TokenKind closer);
Node *parse_primary(Parser *parser);
Node *parse_postfix(Parser *parser);
Node *parse_expression(Parser *parser);

/* parser_statement.c */
Node *parse_named_type(Parser *parser);
Node *parse_type(Parser *parser);
Node *parse_declarator(Parser *parser, NodeKind kind, const Node *type, bool may_infer);
Node *parse_initialised(Parser *parser, NodeKind kind, const Node *type);
Node *parse_block(Parser *parser);

static inline void advance(Parser *parser) {
    parser->token = lexer_next(&parser->lexer);
}

static inline bool accept(Parser *parser, TokenKind kind) {
    if (parser->token.kind != kind) return false;
    advance(parser);
    return true;
}

static inline _Noreturn void unexpected(Parser *parser, const char *quote, const char *wanted) {
    const Token *token = &parser->token;
    if (token->kind == TOKEN_END) {
        REFUSE(parser->failure, "expected %s%s%s before the end", quote, wanted, quote);
    }
    REFUSE(parser->failure, "expected %s%s%s, not '%.*s'", quote, wanted, quote, (int)token->size,
           token->text);
}

static inline void expect(Parser *parser, TokenKind kind) {
    if (parser->token.combined || !accept(parser, kind)) {
        unexpected(parser, "'", lexer_spelling(kind));
    }
}

static inline void descend(Parser *parser) {
    if (++parser->depth > MAX_SYNTAX_DEPTH) {
        REFUSE(parser->failure, "nested more than %d deep", MAX_SYNTAX_DEPTH);
    }
}

/* Placed at the current token. */
static inline Node *new_node(Parser *parser, NodeKind kind) {
    Node *node = failure_allocate(parser->failure, &parser->module->arena, sizeof *node);
    node->kind = kind;
    if (!parser->module->is_library) node->position = parser->token.position;
    return node;
}

/* Also consumes the current token. */
static inline Node *take_node(Parser *parser, NodeKind kind) {
    Node *node = new_node(parser, kind);
    node->op = parser->token.kind;
    advance(parser);
    return node;
}

static inline Node *new_constant(Parser *parser, plait_dtype dtype, uint64_t bits) {
    Node *node = new_node(parser, NODE_CONSTANT);
    node->dtype = dtype;
    node->bits = bits;
    return node;
}

static inline void append(Node *list, Node **last, Node *item) {
    *(*last ? &(*last)->next : &list->items) = item;
    *last = item;
    list->item_count++;
}

#endif
