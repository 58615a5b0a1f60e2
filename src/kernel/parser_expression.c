/* Expressions, which include types. */
#include "core/dtype.h"
#include "kernel/parser.h"

static Node *parse_unary(Parser *parser);

static Name copy_name(Parser *parser, const char *text, size_t size) {
    char *copy = failure_allocate(parser->failure, &parser->module->arena, size + 1);
    return name_of(memcpy(copy, text, size));
}

Node *parse_name(Parser *parser, NodeKind kind) {
    if (parser->token.kind != TOKEN_NAME) unexpected(parser, "", "a name");
    Name name = copy_name(parser, parser->token.text, parser->token.size);
    Node *node = take_node(parser, kind);
    node->name = name;
    return node;
}

void parse_items(Parser *parser, Node *list, Node *(*parse)(Parser *), TokenKind closer) {
    Node *last = NULL;
    while (parser->token.kind != closer) {
        if (closer == TOKEN_CLOSE_PAREN && list->item_count == MAX_ARGUMENTS) {
            REFUSE(parser->failure, "a function takes at most %d arguments", MAX_ARGUMENTS);
        }
        append(list, &last, parse(parser));
        if (!accept(parser, TOKEN_COMMA)) break;
    }
    expect(parser, closer);
}

Node *parse_enclosed(Parser *parser, TokenKind opener, TokenKind closer) {
    expect(parser, opener);
    Node *node = parse_expression(parser);
    expect(parser, closer);
    return node;
}

/* Such as f32 or f32x4. */
static bool names_builtin_type(const Node *node) {
    for (plait_dtype dtype = PLAIT_BOOL; node->kind == NODE_NAME && dtype <= PLAIT_F64; dtype++) {
        size_t size = strlen(plait_dtype_name(dtype));
        if (strncmp(node->name.text, plait_dtype_name(dtype), size) != 0) continue;
        const char *rest = node->name.text + size;
        bool has_vectors = dtype_computed(dtype) == dtype;
        if (!*rest) return true;
        if (has_vectors && rest[0] == 'x' && rest[1] >= '2' && rest[1] <= '4') return !rest[2];
    }
    return false;
}

/* Whether the current token makes `(inner)` a cast. A sign does so only after a built-in type. */
static bool follows_cast(const Parser *parser, const Node *inner) {
    TokenKind kind = parser->token.kind;
    if (kind == TOKEN_MINUS || kind == TOKEN_PLUS) return names_builtin_type(inner);
    if (kind == TOKEN_OPEN_PAREN) return inner->kind == NODE_NAME;
    bool may_be_type = inner->kind == NODE_NAME || inner->kind == NODE_CALL;
    return may_be_type && (kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_TRUE ||
                           kind == TOKEN_FALSE || kind == TOKEN_BANG || kind == TOKEN_TILDE);
}

static Node *parse_group_or_cast(Parser *parser) {
    Node *inner = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_CLOSE_PAREN);
    if (!follows_cast(parser, inner)) return inner;
    Node *cast = new_node(parser, NODE_CALL);
    cast->position = inner->position;
    cast->op = TOKEN_CLOSE_PAREN;
    cast->left = inner;
    cast->item_count = 1;
    descend(parser);
    cast->items = parse_unary(parser);
    parser->depth--;
    return cast;
}

Node *parse_primary(Parser *parser) {
    const Token *token = &parser->token;
    Node *node = NULL;
    switch (token->kind) {
    case TOKEN_NAME: return parse_name(parser, NODE_NAME);
    case TOKEN_OPEN_PAREN: return parse_group_or_cast(parser);
    case TOKEN_OPEN_BRACE:
        node = take_node(parser, NODE_LIST);
        if (token->kind == TOKEN_CLOSE_BRACE) unexpected(parser, "", "an expression");
        parse_items(parser, node, parse_expression, TOKEN_CLOSE_BRACE);
        return node;
    case TOKEN_NUMBER: node = new_constant(parser, token->dtype, token->bits); break;
    case TOKEN_TRUE:
    case TOKEN_FALSE: node = new_constant(parser, PLAIT_BOOL, token->kind == TOKEN_TRUE); break;
    case TOKEN_STRING:
        if (!parser->module->is_library) unexpected(parser, "", "an expression");
        node = new_node(parser, NODE_STRING);
        node->name = copy_name(parser, token->text + 1, token->size - 2);
        break;
    default: unexpected(parser, "", "an expression");
    }
    advance(parser);
    return node;
}

/* A component is a constant index. */
static Node *parse_component(Parser *parser) {
    static const char COMPONENTS[] = "xyzw";
    const Token *token = &parser->token;
    const char *found = token->size == 1 ? strchr(COMPONENTS, *token->text) : NULL;
    if (!found) unexpected(parser, "", "x, y, z or w");
    Node *index = new_constant(parser, PLAIT_U32, (uint64_t)(found - COMPONENTS));
    advance(parser);
    return index;
}

Node *parse_postfix(Parser *parser) {
    Node *node = parse_primary(parser);
    for (;;) {
        TokenKind kind = parser->token.kind;
        if (kind != TOKEN_OPEN_PAREN && kind != TOKEN_OPEN_BRACKET && kind != TOKEN_DOT) {
            return node;
        }
        Node *outer = take_node(parser, kind == TOKEN_OPEN_PAREN ? NODE_CALL : NODE_INDEX);
        outer->left = node;
        outer->position = node->position;
        if (kind == TOKEN_OPEN_PAREN) {
            parse_items(parser, outer, parse_expression, TOKEN_CLOSE_PAREN);
        } else if (kind == TOKEN_DOT) {
            outer->right = parse_component(parser);
        } else {
            outer->right = parse_expression(parser);
            expect(parser, TOKEN_CLOSE_BRACKET);
        }
        node = outer;
    }
}

static Node *parse_unary(Parser *parser) {
    TokenKind kind = parser->token.kind;
    if (kind != TOKEN_MINUS && kind != TOKEN_PLUS && kind != TOKEN_BANG && kind != TOKEN_TILDE) {
        return parse_postfix(parser);
    }
    descend(parser);
    Node *node = take_node(parser, NODE_UNARY);
    node->left = parse_unary(parser);
    parser->depth--;
    return node;
}

static Node *parse_binary(Parser *parser, int weakest) {
    static const uint8_t PRECEDENCE[TOKEN_KIND_COUNT] = {
        [TOKEN_LOGICAL_OR] = 1,  [TOKEN_LOGICAL_AND] = 2,   [TOKEN_OR] = 3,
        [TOKEN_XOR] = 4,         [TOKEN_AND] = 5,           [TOKEN_EQUAL] = 6,
        [TOKEN_NOT_EQUAL] = 6,   [TOKEN_LESS] = 7,          [TOKEN_LESS_EQUAL] = 7,
        [TOKEN_GREATER] = 7,     [TOKEN_GREATER_EQUAL] = 7, [TOKEN_SHIFT_LEFT] = 8,
        [TOKEN_SHIFT_RIGHT] = 8, [TOKEN_PLUS] = 9,          [TOKEN_MINUS] = 9,
        [TOKEN_STAR] = 10,       [TOKEN_SLASH] = 10,        [TOKEN_PERCENT] = 10};
    Node *left = parse_unary(parser);
    while (PRECEDENCE[parser->token.kind] >= weakest) {
        Node *node = take_node(parser, NODE_BINARY);
        node->left = left;
        node->right = parse_binary(parser, PRECEDENCE[node->op] + 1);
        left = node;
    }
    return left;
}

Node *parse_expression(Parser *parser) {
    descend(parser);
    Node *node = parse_binary(parser, 1);
    if (parser->token.kind == TOKEN_QUESTION) {
        Node *choice = take_node(parser, NODE_CHOICE);
        choice->condition = node;
        choice->left = parse_expression(parser);
        expect(parser, TOKEN_COLON);
        choice->right = parse_expression(parser);
        node = choice;
    }
    parser->depth--;
    return node;
}
