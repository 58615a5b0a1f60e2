/* Statements, and the declarators that they share with the file level. */
#include "kernel/parser.h"

static Node *parse_statement(Parser *parser);

Node *parse_named_type(Parser *parser) {
    if (parser->token.kind != TOKEN_NAME) unexpected(parser, "", "a type");
    return parse_postfix(parser);
}

/* NULL for `auto`. */
Node *parse_type(Parser *parser) {
    return accept(parser, TOKEN_AUTO) ? NULL : parse_named_type(parser);
}

/* Empty brackets give a NODE_VOID, until a list sets the length. */
static Node *parse_length(Parser *parser, bool may_be_empty) {
    expect(parser, TOKEN_OPEN_BRACKET);
    bool is_empty = may_be_empty && parser->token.kind == TOKEN_CLOSE_BRACKET;
    Node *length = is_empty ? new_node(parser, NODE_VOID) : parse_expression(parser);
    expect(parser, TOKEN_CLOSE_BRACKET);
    return length;
}

Node *parse_declarator(Parser *parser, NodeKind kind, const Node *type, bool may_infer) {
    Node *node = parse_name(parser, kind);
    node->type = type;
    bool may_be_array = kind == NODE_VARIABLE || kind == NODE_CONST;
    if (kind == NODE_SHARED || (may_be_array && parser->token.kind == TOKEN_OPEN_BRACKET)) {
        node->length = parse_length(parser, may_infer);
    }
    return node;
}

Node *parse_initialised(Parser *parser, NodeKind kind, const Node *type) {
    Node *node = parse_declarator(parser, kind, type, kind != NODE_SHARED);
    bool counts_items = node->length && node->length->kind == NODE_VOID;
    bool may_have_value = kind == NODE_VARIABLE && parser->token.kind == TOKEN_ASSIGN;
    if (kind == NODE_CONST || !type || may_have_value || counts_items) {
        expect(parser, TOKEN_ASSIGN);
        if (counts_items && parser->token.kind != TOKEN_OPEN_BRACE) unexpected(parser, "'", "{");
        node->right = counts_items ? parse_primary(parser) : parse_expression(parser);
        if (counts_items) node->length = new_constant(parser, PLAIT_U32, node->right->item_count);
        node->counts_items = counts_items;
    }
    return node;
}

static Node *parse_locals(Parser *parser, NodeKind kind, const Node *type) {
    Node *first = parse_initialised(parser, kind, type);
    if (parser->token.kind != TOKEN_COMMA) return first;
    Node *sequence = new_node(parser, NODE_SEQUENCE);
    Node *last = NULL;
    append(sequence, &last, first);
    while (accept(parser, TOKEN_COMMA)) {
        append(sequence, &last, parse_initialised(parser, kind, type));
    }
    return sequence;
}

/* A parameter is a copy. One with brackets stays constant, since C would write to the caller's. */
static void note_assignment(Parser *parser, const Node *place) {
    bool is_element = place->kind == NODE_INDEX;
    if (is_element) place = place->left;
    if (place->kind != NODE_NAME || parser->module->is_library) return;
    for (size_t i = 0; i < parser->parameter_count; i++) {
        Node *parameter = parser->parameters[i];
        if (parameter->is_const || parameter->length || (is_element && !parameter->type)) continue;
        parameter->is_assigned |= name_equals(parameter->name, place->name);
    }
}

static bool at_increment(const Parser *parser) {
    return parser->token.kind == TOKEN_INCREMENT || parser->token.kind == TOKEN_DECREMENT;
}

static Node *parse_increment(Parser *parser, const Node *place) {
    Node *node = take_node(parser, NODE_ASSIGN);
    node->op = node->op == TOKEN_INCREMENT ? TOKEN_PLUS : TOKEN_MINUS;
    node->left = place ? place : parse_postfix(parser);
    node->right = new_constant(parser, PLAIT_I64, 1);
    note_assignment(parser, node->left);
    return node;
}

/* A declaration, assignment or call, without its semicolon. */
static Node *parse_simple(Parser *parser) {
    if (accept(parser, TOKEN_CONST)) return parse_locals(parser, NODE_CONST, parse_type(parser));
    if (accept(parser, TOKEN_AUTO)) return parse_locals(parser, NODE_VARIABLE, NULL);
    if (accept(parser, TOKEN_TYPEDEF)) {
        return parse_locals(parser, NODE_TYPEDEF, parse_named_type(parser));
    }
    if (at_increment(parser)) return parse_increment(parser, NULL);
    if (parser->token.kind != TOKEN_NAME) unexpected(parser, "", "a statement");
    Node *first = parse_postfix(parser);
    if (parser->token.kind == TOKEN_NAME) return parse_locals(parser, NODE_VARIABLE, first);
    if (at_increment(parser)) return parse_increment(parser, first);
    if (parser->token.kind != TOKEN_ASSIGN) {
        if (first->kind != NODE_CALL) unexpected(parser, "", "an assignment or a call");
        return first;
    }
    TokenKind combined = parser->token.combined;
    Node *node = take_node(parser, NODE_ASSIGN);
    node->op = combined;
    node->left = first;
    node->right = parse_expression(parser);
    note_assignment(parser, first);
    return node;
}

/* The start or the step of a `for`, which may be several with commas between. */
static Node *parse_clause(Parser *parser) {
    Node *first = parse_simple(parser);
    if (parser->token.kind != TOKEN_COMMA) return first;
    Node *sequence = new_node(parser, NODE_SEQUENCE);
    Node *last = NULL;
    append(sequence, &last, first);
    while (accept(parser, TOKEN_COMMA)) append(sequence, &last, parse_simple(parser));
    return sequence;
}

static Node *parse_until(Parser *parser, Node *(*parse)(Parser *), TokenKind closer) {
    Node *node = parser->token.kind == closer ? NULL : parse(parser);
    expect(parser, closer);
    return node;
}

Node *parse_block(Parser *parser) {
    Node *block = new_node(parser, NODE_BLOCK);
    Node *last = NULL;
    expect(parser, TOKEN_OPEN_BRACE);
    while (!accept(parser, TOKEN_CLOSE_BRACE)) {
        if (parser->token.kind == TOKEN_END) unexpected(parser, "'", "}");
        append(block, &last, parse_statement(parser));
    }
    block->ends_in_return = last && last->ends_in_return;
    return block;
}

static Node *parse_for(Parser *parser) {
    Node *node = new_node(parser, NODE_LOOP);
    if (accept(parser, TOKEN_UNROLL)) node->kind = NODE_UNROLL;
    expect(parser, TOKEN_FOR);
    expect(parser, TOKEN_OPEN_PAREN);
    node->left = parse_until(parser, parse_clause, TOKEN_SEMICOLON);
    node->condition = parse_until(parser, parse_expression, TOKEN_SEMICOLON);
    node->right = parse_until(parser, parse_clause, TOKEN_CLOSE_PAREN);
    node->body = parse_statement(parser);
    return node;
}

static Node *parse_nested_statement(Parser *parser) {
    Node *node = NULL;
    switch (parser->token.kind) {
    case TOKEN_OPEN_BRACE: return parse_block(parser);
    case TOKEN_SEMICOLON: return take_node(parser, NODE_BLOCK);
    case TOKEN_UNROLL:
    case TOKEN_FOR: return parse_for(parser);
    case TOKEN_WHILE:
        node = take_node(parser, NODE_LOOP);
        node->condition = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_CLOSE_PAREN);
        node->body = parse_statement(parser);
        return node;
    case TOKEN_IF:
        node = take_node(parser, NODE_IF);
        node->condition = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_CLOSE_PAREN);
        node->left = parse_statement(parser);
        if (accept(parser, TOKEN_ELSE)) node->right = parse_statement(parser);
        return node;
    case TOKEN_RETURN:
        node = take_node(parser, NODE_RETURN);
        node->ends_in_return = true;
        node->left = parse_until(parser, parse_expression, TOKEN_SEMICOLON);
        return node;
    case TOKEN_DO:
        node = take_node(parser, NODE_DO);
        node->body = parse_statement(parser);
        expect(parser, TOKEN_WHILE);
        node->condition = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_CLOSE_PAREN);
        break;
    case TOKEN_BREAK: node = take_node(parser, NODE_BREAK); break;
    case TOKEN_CONTINUE: node = take_node(parser, NODE_CONTINUE); break;
    default: node = parse_simple(parser);
    }
    expect(parser, TOKEN_SEMICOLON);
    return node;
}

static Node *parse_statement(Parser *parser) {
    descend(parser);
    Node *node = parse_nested_statement(parser);
    parser->depth--;
    return node;
}
