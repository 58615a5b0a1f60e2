/* Recursive descent, with a limit on the depth. */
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

static Node *parse_unary(Parser *parser);
static Node *parse_expression(Parser *parser);
static Node *parse_statement(Parser *parser);

static void advance(Parser *parser) {
    parser->token = lexer_next(&parser->lexer);
}

static bool accept(Parser *parser, TokenKind kind) {
    if (parser->token.kind != kind) return false;
    advance(parser);
    return true;
}

static _Noreturn void unexpected(Parser *parser, const char *quote, const char *wanted) {
    const Token *token = &parser->token;
    if (token->kind == TOKEN_END) {
        REFUSE(parser->failure, "expected %s%s%s before the end", quote, wanted, quote);
    }
    REFUSE(parser->failure, "expected %s%s%s, not '%.*s'", quote, wanted, quote, (int)token->size,
           token->text);
}

static void expect(Parser *parser, TokenKind kind) {
    if (parser->token.combined || !accept(parser, kind)) {
        unexpected(parser, "'", lexer_spelling(kind));
    }
}

static void descend(Parser *parser) {
    if (++parser->depth > MAX_SYNTAX_DEPTH) {
        REFUSE(parser->failure, "nested more than %d deep", MAX_SYNTAX_DEPTH);
    }
}

/* Placed at the current token. */
static Node *new_node(Parser *parser, NodeKind kind) {
    Node *node = failure_allocate(parser->failure, &parser->module->arena, sizeof *node);
    node->kind = kind;
    if (!parser->module->is_library) node->position = parser->token.position;
    return node;
}

/* Also consumes the current token. */
static Node *take_node(Parser *parser, NodeKind kind) {
    Node *node = new_node(parser, kind);
    node->op = parser->token.kind;
    advance(parser);
    return node;
}

static Node *new_constant(Parser *parser, plait_dtype dtype, uint64_t bits) {
    Node *node = new_node(parser, NODE_CONSTANT);
    node->dtype = dtype;
    node->bits = bits;
    return node;
}

static Name copy_name(Parser *parser, const char *text, size_t size) {
    char *copy = failure_allocate(parser->failure, &parser->module->arena, size + 1);
    return name_of(memcpy(copy, text, size));
}

static Node *parse_name(Parser *parser, NodeKind kind) {
    if (parser->token.kind != TOKEN_NAME) unexpected(parser, "", "a name");
    Name name = copy_name(parser, parser->token.text, parser->token.size);
    Node *node = take_node(parser, kind);
    node->name = name;
    return node;
}

static void append(Node *list, Node **last, Node *item) {
    *(*last ? &(*last)->next : &list->items) = item;
    *last = item;
    list->item_count++;
}

static void parse_items(Parser *parser, Node *list, Node *(*parse)(Parser *), TokenKind closer) {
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

static Node *parse_enclosed(Parser *parser, TokenKind opener, TokenKind closer) {
    expect(parser, opener);
    Node *node = parse_expression(parser);
    expect(parser, closer);
    return node;
}

static bool names_dtype(const Node *node) {
    for (plait_dtype dtype = PLAIT_BOOL; node->kind == NODE_NAME && dtype <= PLAIT_F64; dtype++) {
        if (strcmp(node->name.text, plait_dtype_name(dtype)) == 0) return true;
    }
    return false;
}

/* Whether the current token makes `(inner)` a cast. A sign does so only after a built-in type. */
static bool follows_cast(const Parser *parser, const Node *inner) {
    TokenKind kind = parser->token.kind;
    if (kind == TOKEN_MINUS || kind == TOKEN_PLUS) return names_dtype(inner);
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

static Node *parse_primary(Parser *parser) {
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

static Node *parse_postfix(Parser *parser) {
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

static Node *parse_expression(Parser *parser) {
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

static Node *parse_named_type(Parser *parser) {
    if (parser->token.kind != TOKEN_NAME) unexpected(parser, "", "a type");
    return parse_postfix(parser);
}

/* NULL for `auto`. */
static Node *parse_type(Parser *parser) {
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

static Node *parse_declarator(Parser *parser, NodeKind kind, const Node *type, bool may_infer) {
    Node *node = parse_name(parser, kind);
    node->type = type;
    bool may_be_array = kind == NODE_VARIABLE || kind == NODE_CONST;
    if (kind == NODE_SHARED || (may_be_array && parser->token.kind == TOKEN_OPEN_BRACKET)) {
        node->length = parse_length(parser, may_infer);
    }
    return node;
}

static Node *parse_initialised(Parser *parser, NodeKind kind, const Node *type) {
    Node *node = parse_declarator(parser, kind, type, kind != NODE_SHARED);
    bool counts_items = node->length && node->length->kind == NODE_VOID;
    bool may_have_value = kind == NODE_VARIABLE && parser->token.kind == TOKEN_ASSIGN;
    if (kind == NODE_CONST || !type || may_have_value || counts_items) {
        expect(parser, TOKEN_ASSIGN);
        if (counts_items && parser->token.kind != TOKEN_OPEN_BRACE) unexpected(parser, "'", "{");
        node->right = counts_items ? parse_primary(parser) : parse_expression(parser);
        if (counts_items) node->length = new_constant(parser, PLAIT_U32, node->right->item_count);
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

static Node *parse_block(Parser *parser) {
    Node *block = new_node(parser, NODE_BLOCK);
    Node *last = NULL;
    expect(parser, TOKEN_OPEN_BRACE);
    while (!accept(parser, TOKEN_CLOSE_BRACE)) {
        if (parser->token.kind == TOKEN_END) unexpected(parser, "'", "}");
        append(block, &last, parse_statement(parser));
    }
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

static Node *parse_parameter(Parser *parser) {
    bool is_const = accept(parser, TOKEN_CONST);
    Node *parameter = parse_declarator(parser, NODE_VARIABLE, parse_type(parser), false);
    parameter->is_const = is_const;
    parser->parameters[parser->parameter_count++] = parameter;
    return parameter;
}

static Node *parse_function(Parser *parser) {
    bool is_void = parser->token.kind == TOKEN_VOID;
    const Node *type = is_void ? take_node(parser, NODE_VOID) : parse_type(parser);
    Node *function = parse_declarator(parser, NODE_FUNCTION, type, false);
    parser->parameter_count = 0;
    expect(parser, TOKEN_OPEN_PAREN);
    (void)accept(parser, TOKEN_VOID);
    parse_items(parser, function, parse_parameter, TOKEN_CLOSE_PAREN);
    function->body = parse_block(parser);
    return function;
}

static Node *parse_kernel(Parser *parser) {
    if (parser->module->kernel) REFUSE(parser->failure, "a file has only one kernel");
    advance(parser);
    const Node *group_size = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_CLOSE_PAREN);
    if (parser->token.kind != TOKEN_VOID) unexpected(parser, "'", "void");
    Node *kernel = parse_function(parser);
    if (kernel->items) {
        parser->failure->position = kernel->items->position;
        REFUSE(parser->failure, "a kernel has no parameters: declare a 'param' or a 'buffer'");
    }
    kernel->kind = NODE_KERNEL;
    kernel->length = group_size;
    parser->module->kernel = kernel;
    return kernel;
}

static void parse_globals(Parser *parser, NodeKind kind) {
    advance(parser);
    bool is_const = kind == NODE_CONST && accept(parser, TOKEN_BUFFER);
    if (is_const) kind = NODE_BUFFER;
    const Node *type = kind == NODE_CONST ? parse_type(parser) : parse_named_type(parser);
    do {
        Node *declaration = parse_initialised(parser, kind, type);
        declaration->is_const = is_const;
        module_declare(parser->module, parser->failure, declaration);
    } while (accept(parser, TOKEN_COMMA));
    expect(parser, TOKEN_SEMICOLON);
}

/* `texture` is no keyword, so that it may still name a variable. */
static bool at_texture(const Parser *parser) {
    static const char WORD[] = "texture";
    const Token *token = &parser->token;
    return token->size == sizeof WORD - 1 && memcmp(token->text, WORD, token->size) == 0;
}

static Node *parse_texture(Parser *parser) {
    advance(parser);
    const Node *rank = parse_enclosed(parser, TOKEN_OPEN_PAREN, TOKEN_COMMA);
    const Node *channels = parse_expression(parser);
    expect(parser, TOKEN_CLOSE_PAREN);
    Node *texture = parse_initialised(parser, NODE_BUFFER, parse_named_type(parser));
    texture->is_const = true;
    texture->left = rank;
    texture->right = channels;
    expect(parser, TOKEN_SEMICOLON);
    return texture;
}

static Parser start(Module *module, Failure *failure, const char *source, Position pinned) {
    failure->position = pinned.line ? pinned : (Position){1, 1};
    if (strnlen(source, MAX_SOURCE_BYTES + 1) > MAX_SOURCE_BYTES) {
        REFUSE(failure, "the source is longer than %d bytes", MAX_SOURCE_BYTES);
    }
    Parser parser = {.module = module, .failure = failure, .lexer = lexer_start(failure, source)};
    parser.lexer.pinned = pinned;
    advance(&parser);
    return parser;
}

void module_override(Module *module, Failure *failure, Node *declaration, const char *text) {
    Parser parser = start(module, failure, text, declaration->position);
    const Node *value = parse_expression(&parser);
    if (parser.token.kind != TOKEN_END) unexpected(&parser, "", "the end");
    *(declaration->kind == NODE_TYPEDEF ? &declaration->type : &declaration->right) = value;
    declaration->is_overridden = true;
}

void module_parse(Module *module, Failure *failure, const char *source) {
    Parser parser = start(module, failure, source, (Position){0});
    while (parser.token.kind != TOKEN_END) {
        switch (parser.token.kind) {
        case TOKEN_CONST: parse_globals(&parser, NODE_CONST); break;
        case TOKEN_TYPEDEF: parse_globals(&parser, NODE_TYPEDEF); break;
        case TOKEN_BUFFER: parse_globals(&parser, NODE_BUFFER); break;
        case TOKEN_PARAM: parse_globals(&parser, NODE_PARAM); break;
        case TOKEN_SHARED: parse_globals(&parser, NODE_SHARED); break;
        case TOKEN_KERNEL: module_declare(module, failure, parse_kernel(&parser)); break;
        default:
            module_declare(module, failure,
                           (at_texture(&parser) ? parse_texture : parse_function)(&parser));
        }
    }
}
