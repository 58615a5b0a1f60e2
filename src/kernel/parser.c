/* A file: its functions, its kernel and its other declarations. */
#include "kernel/parser.h"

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
    if (accept(parser, TOKEN_VOID)) {
        expect(parser, TOKEN_CLOSE_PAREN);
    } else {
        parse_items(parser, function, parse_parameter, TOKEN_CLOSE_PAREN);
    }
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
    if (declaration->counts_items && value->kind == NODE_LIST) {
        declaration->length = new_constant(&parser, PLAIT_U32, value->item_count);
    }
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
