/* Statements. One is "last" if its function has nothing left to do after it, so that a `return`
 * there needs no jump. */
#include "kernel/lower.h"

/* Below this depth, what follows `if (...) return;` becomes its `else`, which saves a block. */
enum { MAX_GUARD_DEPTH = 24 };

typedef struct {
    size_t local_count;
    size_t first_in_block;
    size_t fact_count;
} Scope;

static void lower_statement(Lowerer *lowerer, const Node *node, bool is_last);
static void lower_statements(Lowerer *lowerer, const Node *first, bool is_last);

static Scope open_scope(Lowerer *lowerer) {
    Scope outer = {lowerer->locals.count, lowerer->frame->first_in_block, lowerer->facts.count};
    lowerer->frame->first_in_block = lowerer->locals.count;
    return outer;
}

static void close_scope(Lowerer *lowerer, Scope outer) {
    lowerer->locals.count = outer.local_count;
    lowerer->frame->first_in_block = outer.first_in_block;
    lowerer->facts.count = outer.fact_count;
}

static void lower_scoped(Lowerer *lowerer, const Node *node, bool is_last) {
    if (!node) return;
    Scope outer = open_scope(lowerer);
    lower_statement(lowerer, node, is_last);
    close_scope(lowerer, outer);
}

static void declare(Lowerer *lowerer, Name name, Value value) {
    if (name_find_local(lowerer, name, lowerer->frame->first_in_block)) {
        REJECT(lowerer, "'%s' is declared twice", name.text);
    }
    name_bind(lowerer, name, value);
}

static Value first_value(Lowerer *lowerer, const Node *declaration) {
    Value type = lower_declared_type(lowerer, declaration);
    Value value = declaration->right
                      ? lower_initialiser(lowerer, declaration, type)
                      : lower_initial_value(lowerer, type, value_constant(lowerer, type.dtype, 0));
    return value_require(lowerer, value, VALUE_DATA);
}

static Value new_variable(Lowerer *lowerer, Value value) {
    lower_check_supported(lowerer, value_dtype(lowerer, value));
    Value variable = value_keep(lowerer, value);
    variable.narrow = value.narrow;
    return variable;
}

static void lower_variable(Lowerer *lowerer, const Node *declaration) {
    declare(lowerer, declaration->name, new_variable(lowerer, first_value(lowerer, declaration)));
}

static Value lower_place(Lowerer *lowerer, const Node *node, bool may_be_memory) {
    if (node->kind == NODE_NAME || may_be_memory) {
        Value place = lower_unread(lowerer, node);
        if (place.kind == VALUE_VARIABLE || (may_be_memory && place.kind == VALUE_MEMORY)) {
            return place;
        }
    }
    if (node->kind == NODE_NAME) REJECT(lowerer, "'%s' cannot be assigned", node->name.text);
    REJECT(lowerer, "only a variable or an element can be assigned");
}

static Value assigned_value(Lowerer *lowerer, const Node *node, Value old) {
    Value value = lower_expression(lowerer, node->right);
    return node->op ? operator_binary(lowerer, node->op, old, value) : value;
}

static void lower_assignment(Lowerer *lowerer, const Node *node) {
    if (node->left->kind != NODE_INDEX) {
        Value variable = lower_place(lowerer, node->left, false);
        value_write(lowerer, variable, assigned_value(lowerer, node, variable));
        return;
    }
    Value array = lower_place(lowerer, node->left->left, true);
    Value index = lower_expression(lowerer, node->left->right);
    Value old = node->op ? lower_index(lowerer, array, index) : (Value){0};
    lower_store_element(lowerer, array, index, assigned_value(lowerer, node, old));
}

/* `rest` follows the `if`, and ends the function. Gives whether it was lowered too. */
static bool lower_if(Lowerer *lowerer, const Node *node, bool is_last, const Node *rest) {
    Builder *builder = &lowerer->builder;
    IrValue condition = lower_condition(lowerer, node->condition);
    if (builder_is_constant(builder, condition)) {
        const Node *taken = builder_at(builder, condition)->immediate ? node->left : node->right;
        lower_scoped(lowerer, taken, is_last || (rest && taken && taken->ends_in_return));
        return false;
    }
    bool takes_rest =
        rest && !node->right && builder->depth < MAX_GUARD_DEPTH && node->left->ends_in_return;
    builder_if(builder, condition);
    size_t fact_count = lowerer->facts.count;
    check_assume(lowerer, condition, true);
    lower_scoped(lowerer, node->left, is_last || takes_rest);
    bool has_left = builder->is_unreachable;
    lowerer->facts.count = fact_count;
    builder_else(builder);
    check_assume(lowerer, condition, false);
    if (takes_rest) lower_statements(lowerer, rest, true);
    lower_scoped(lowerer, node->right, is_last);
    builder_end(builder);
    if (!has_left) lowerer->facts.count = fact_count;
    return takes_rest;
}

static void lower_statements(Lowerer *lowerer, const Node *first, bool is_last) {
    for (const Node *node = first; node && !lowerer->builder.is_unreachable; node = node->next) {
        if (node->kind != NODE_IF || !is_last || !node->next) {
            lower_statement(lowerer, node, is_last && (!node->next || node->kind == NODE_RETURN));
            continue;
        }
        Position outer = lower_enter(lowerer, node);
        bool is_done = lower_if(lowerer, node, false, node->next);
        lower_exit(lowerer, outer);
        if (is_done) return;
    }
}

static void lower_turn(Lowerer *lowerer, const Node *body, uint32_t break_level) {
    Frame *frame = lowerer->frame;
    Loop outer = frame->loop;
    frame->loop = (Loop){true, break_level, builder_open(&lowerer->builder, IR_BLOCK)};
    lower_scoped(lowerer, body, false);
    builder_end(&lowerer->builder);
    frame->loop = outer;
}

static void leave_unless(Lowerer *lowerer, const Node *test, uint32_t level) {
    Builder *builder = &lowerer->builder;
    if (!test || builder->is_unreachable) return;
    IrValue condition = lower_condition(lowerer, test);
    check_assume(lowerer, condition, true);
    if (builder_is_constant(builder, condition)) {
        if (!builder_at(builder, condition)->immediate) builder_leave(builder, level);
        return;
    }
    builder_if(builder, builder_unary(builder, IR_NOT, IR_BOOL, condition));
    builder_leave(builder, level);
    builder_end(builder);
}

static void lower_loop(Lowerer *lowerer, const Node *node) {
    Builder *builder = &lowerer->builder;
    if (lowerer->mode == MODE_FORMULA) {
        REJECT(lowerer, "a loop in a function for plait_map() must be 'unroll for'");
    }
    if (node->left) lower_statement(lowerer, node->left, false);
    uint32_t level = builder_open(builder, IR_LOOP);
    if (node->kind == NODE_LOOP) leave_unless(lowerer, node->condition, level);
    if (!builder->is_unreachable) lower_turn(lowerer, node->body, level);
    if (!builder->is_unreachable) lower_scoped(lowerer, node->right, false);
    if (node->kind == NODE_DO) leave_unless(lowerer, node->condition, level);
    builder_end(builder);
}

static bool is_counted(const Node *loop) {
    const Node *step = loop->right;
    return loop->left && loop->left->kind == NODE_VARIABLE && loop->condition && step &&
           step->kind == NODE_ASSIGN && step->left->kind == NODE_NAME &&
           name_equals(step->left->name, loop->left->name);
}

static bool takes_another_turn(Lowerer *lowerer, const Node *loop, Value counter) {
    IrValue condition = lower_condition(lowerer, loop->condition);
    if (!value_is_constant(lowerer, counter) ||
        !builder_is_constant(&lowerer->builder, condition)) {
        REJECT(lowerer, "the counter and condition of 'unroll for' must be known at compile time");
    }
    return builder_at(&lowerer->builder, condition)->immediate;
}

static void lower_unrolled(Lowerer *lowerer, const Node *node) {
    Builder *builder = &lowerer->builder;
    if (!is_counted(node)) {
        REJECT(lowerer, "'unroll for' must declare one counter, test it and step it");
    }
    Value counter = first_value(lowerer, node->left);
    size_t slot = lowerer->locals.count;
    name_bind(lowerer, node->left->name, counter);
    uint32_t level = builder_open(builder, IR_BLOCK);
    while (takes_another_turn(lowerer, node, counter)) {
        lower_turn(lowerer, node->body, level);
        if (builder->is_unreachable) break;
        Value stepped = assigned_value(lowerer, node->right, counter);
        counter = lower_initial_value(lowerer, counter, stepped);
        lowerer->locals.items[slot].value = counter;
    }
    builder_end(builder);
}

static void lower_jump(Lowerer *lowerer, const Node *node) {
    Loop loop = lowerer->frame->loop;
    if (!loop.exists) REJECT(lowerer, "'%s' is outside any loop", lexer_spelling(node->op));
    builder_leave(&lowerer->builder,
                  node->kind == NODE_BREAK ? loop.break_level : loop.continue_level);
}

static Value returned_value(Lowerer *lowerer, const Node *node) {
    const Frame *frame = lowerer->frame;
    Value value = node->left ? lower_expression(lowerer, node->left) : (Value){0};
    if (frame->result_type.kind == VALUE_TYPE) {
        return lower_initial_value(lowerer, frame->result_type, value);
    }
    bool is_void = frame->function->type || (frame->has_returned && !frame->result.kind);
    if (is_void && value.kind != VALUE_NOTHING) {
        REJECT(lowerer, "'%s' returns nothing", frame->function->name.text);
    }
    return value;
}

static void lower_return(Lowerer *lowerer, const Node *node, bool is_last) {
    Frame *frame = lowerer->frame;
    Builder *builder = &lowerer->builder;
    Value value = returned_value(lowerer, node);
    if (frame->result.kind == VALUE_VARIABLE) {
        value_write(lowerer, frame->result, value);
    } else if (!value.kind || builder_is_unconditional(builder, frame->return_level)) {
        frame->result = value;
    } else {
        frame->result = value_keep(lowerer, value);
    }
    frame->has_returned = true;
    (is_last ? builder_fall_out : builder_leave)(builder, frame->return_level);
}

static void lower_compound(Lowerer *lowerer, const Node *node, bool is_last) {
    Scope outer = open_scope(lowerer);
    if (node->kind == NODE_BLOCK) lower_statements(lowerer, node->items, is_last);
    if (node->kind == NODE_LOOP || node->kind == NODE_DO) lower_loop(lowerer, node);
    if (node->kind == NODE_UNROLL) lower_unrolled(lowerer, node);
    close_scope(lowerer, outer);
}

static void lower_statement(Lowerer *lowerer, const Node *node, bool is_last) {
    Position outer = lower_enter(lowerer, node);
    switch (node->kind) {
    case NODE_BLOCK:
    case NODE_LOOP:
    case NODE_DO:
    case NODE_UNROLL: lower_compound(lowerer, node, is_last); break;
    case NODE_SEQUENCE: lower_statements(lowerer, node->items, false); break;
    case NODE_VARIABLE: lower_variable(lowerer, node); break;
    case NODE_CONST:
    case NODE_TYPEDEF: declare(lowerer, node->name, lower_definition(lowerer, node)); break;
    case NODE_ASSIGN: lower_assignment(lowerer, node); break;
    case NODE_IF: lower_if(lowerer, node, is_last, NULL); break;
    case NODE_BREAK:
    case NODE_CONTINUE: lower_jump(lowerer, node); break;
    case NODE_RETURN: lower_return(lowerer, node, is_last); break;
    default: lower_unread(lowerer, node);
    }
    lower_exit(lowerer, outer);
}

static void copy_assigned_parameters(Lowerer *lowerer) {
    size_t slot = lowerer->frame->first_local;
    for (const Node *item = lowerer->frame->function->items; item; item = item->next, slot++) {
        Value argument = lowerer->locals.items[slot].value;
        if (!item->is_assigned || argument.kind != VALUE_DATA) continue;
        Value variable = new_variable(lowerer, argument);
        lowerer->locals.items[slot].value = variable;
    }
}

Value lower_body(Lowerer *lowerer) {
    Frame *frame = lowerer->frame;
    Builder *builder = &lowerer->builder;
    const Node *function = frame->function;
    frame->has_returned = false;
    frame->result = (Value){0};
    frame->return_level = builder_open(builder, IR_BLOCK);
    copy_assigned_parameters(lowerer);
    lower_compound(lowerer, function->body, true);
    if (!builder->is_unreachable && (frame->result.kind || frame->result_type.kind)) {
        lower_enter(lowerer, function);
        REJECT(lowerer, "'%s' can end without returning a value", function->name.text);
    }
    builder_end(builder);
    if (builder->is_unreachable) {
        lower_enter(lowerer, function);
        REJECT(lowerer, "'%s' never ends", function->name.text);
    }
    return value_read(lowerer, frame->result);
}
