#include "kernel/lower.h"

/* An operand that is not needed is computed anyway, to save a branch, up to this many instructions
 * for each element. */
enum { SPECULATION_BUDGET = 8 };

void lower_spend(Lowerer *lowerer, uint64_t steps) {
    lowerer->steps += steps;
    if (lowerer->steps > MAX_STEPS) {
        REJECT(lowerer, "the kernel takes more than %d steps to compile", MAX_STEPS);
    }
}

Position lower_enter(Lowerer *lowerer, const Node *node) {
    Position outer = lowerer->failure.position;
    if (node && node->position.line) lowerer->failure.position = node->position;
    if (++lowerer->depth > MAX_LOWERING_DEPTH) {
        REJECT(lowerer, "nested more than %d deep once calls are inlined", MAX_LOWERING_DEPTH);
    }
    lower_spend(lowerer, 1);
    return outer;
}

void lower_exit(Lowerer *lowerer, Position outer) {
    lowerer->depth--;
    lowerer->failure.position = outer;
}

static Value lower_data(Lowerer *lowerer, const Node *node) {
    return value_require(lowerer, lower_expression(lowerer, node), VALUE_DATA);
}

IrValue lower_condition(Lowerer *lowerer, const Node *node) {
    Position outer = lower_enter(lowerer, node);
    Value truth = operator_truth(lowerer, lower_expression(lowerer, node));
    IrValue condition = value_fit(lowerer, truth, PLAIT_BOOL, 1).scalar;
    lower_exit(lowerer, outer);
    return condition;
}

static Value lower_list(Lowerer *lowerer, const Node *list) {
    uint32_t count = list->item_count;
    if (count > MAX_ARRAY_LENGTH) {
        REJECT(lowerer, "an array has at most %d elements", MAX_ARRAY_LENGTH);
    }
    lower_spend(lowerer, count * sizeof(Value) / sizeof(IrValue));
    Value *items = failure_allocate(&lowerer->failure, &lowerer->arena, count * sizeof(Value));
    Value *next = items;
    for (const Node *item = list->items; item; item = item->next, next++) {
        *next = lower_data(lowerer, item);
        if (next->length != 1) REJECT(lowerer, "the items of a list must be scalars");
    }
    value_unify(lowerer, items, count, FAMILY_ANY, "{}");
    Value result;
    IrValue *elements = value_start(lowerer, &result, items[0].dtype, count);
    for (uint32_t i = 0; i < count; i++) elements[i] = items[i].scalar;
    result.is_literal = items[0].is_literal;
    return result;
}

/* Takes `arm` out of the branch that has just computed it, if it is cheap enough to need none, or
 * is a literal, whose type a variable would fix. */
static bool take_out(Lowerer *lowerer, Value *arm) {
    size_t budget = (size_t)SPECULATION_BUDGET * arm->length;
    if (lowerer->mode == MODE_FORMULA) budget = 0; /* Flattening must know what is conditional. */
    if (arm->is_literal) budget = SIZE_MAX;
    if (builder_speculate(&lowerer->builder, budget)) return true;
    if (!arm->is_literal) return false;
    *arm = value_leave_branch(lowerer, *arm);
    return true;
}

/* The rest of a choice whose first operand `a` is already computed, and is in no branch. */
static Value choose_after_cheap(Lowerer *lowerer, Value condition, Value a, const Node *otherwise) {
    Builder *builder = &lowerer->builder;
    builder_if(builder, builder_unary(builder, IR_NOT, IR_BOOL, condition.scalar));
    Value b = lower_data(lowerer, otherwise);
    if (take_out(lowerer, &b)) return value_select(lowerer, condition, a, b);
    Value never = value_constant(lowerer, PLAIT_BOOL, false);
    Value result = value_keep(lowerer, value_select(lowerer, never, a, b));
    builder_else(builder);
    value_write(lowerer, result, a);
    builder_end(builder);
    return result;
}

static Value choose_by_branch(Lowerer *lowerer, Value condition, const Node *yes, const Node *no) {
    Builder *builder = &lowerer->builder;
    builder_if(builder, condition.scalar);
    size_t fact_count = lowerer->facts.count;
    check_assume(lowerer, condition.scalar, true);
    Value a = lower_data(lowerer, yes);
    lowerer->facts.count = fact_count;
    if (take_out(lowerer, &a)) return choose_after_cheap(lowerer, condition, a, no);
    a = value_keep(lowerer, a);
    builder_else(builder);
    Value b = value_coerce(lowerer, lower_expression(lowerer, no), a.dtype);
    if (a.length > 1 || b.length == 1) {
        value_write(lowerer, a, b);
        builder_end(builder);
        return a;
    }
    b = value_keep(lowerer, b);
    builder_end(builder);
    return value_select(lowerer, condition, a, b);
}

static Value choose(Lowerer *lowerer, const Node *test, const Node *yes, const Node *no) {
    Value condition = operator_truth(lowerer, lower_expression(lowerer, test));
    if (condition.length > 1) {
        Value a = lower_data(lowerer, yes);
        return value_select(lowerer, condition, a, lower_data(lowerer, no));
    }
    const IrInstruction *known = builder_at(&lowerer->builder, condition.scalar);
    if (known->op == IR_CONSTANT) return lower_expression(lowerer, known->immediate ? yes : no);
    return value_read(lowerer, choose_by_branch(lowerer, condition, yes, no));
}

static Value lower_binary(Lowerer *lowerer, const Node *node) {
    static const Node NEVER = {.kind = NODE_CONSTANT, .dtype = PLAIT_BOOL, .bits = false};
    static const Node ALWAYS = {.kind = NODE_CONSTANT, .dtype = PLAIT_BOOL, .bits = true};
    if (node->op == TOKEN_LOGICAL_AND || node->op == TOKEN_LOGICAL_OR) {
        const Node right = {.kind = NODE_TRUTH, .left = node->right};
        if (node->op == TOKEN_LOGICAL_OR) return choose(lowerer, node->left, &ALWAYS, &right);
        return choose(lowerer, node->left, &right, &NEVER);
    }
    Value a = lower_expression(lowerer, node->left);
    return operator_binary(lowerer, node->op, a, lower_expression(lowerer, node->right));
}

static Value check_index(Lowerer *lowerer, Value index) {
    index = value_require(lowerer, index, VALUE_DATA);
    if (index.length != 1 || !dtype_is_integer(index.dtype)) {
        REJECT(lowerer, "an index must be one integer");
    }
    return index;
}

static Value read_element(Lowerer *lowerer, Value array, uint32_t index) {
    if (array.kind == VALUE_DATA) return value_element(array, index);
    return value_of(lowerer, builder_get(&lowerer->builder, array.variable, index));
}

static Value index_equals(Lowerer *lowerer, Value index, uint32_t candidate) {
    return operator_binary(lowerer, TOKEN_EQUAL, operator_cast(lowerer, PLAIT_U32, index),
                           value_constant(lowerer, PLAIT_U32, candidate));
}

static uint32_t constant_index(Lowerer *lowerer, Value array, Value index) {
    return value_count(lowerer, index, 0, array.length - 1, "the index");
}

static void prepare_search(Lowerer *lowerer, Value array, Value index) {
    lower_spend(lowerer, array.length);
    if (lowerer->mode != MODE_CHECKED || lowerer->frame->is_library) return;
    Value arguments[] = {index, value_constant(lowerer, PLAIT_U32, array.length)};
    lower_library_call(lowerer, "_check_element", arguments, COUNT_OF(arguments));
}

Value lower_index(Lowerer *lowerer, Value array, Value index) {
    index = check_index(lowerer, index);
    if (array.kind == VALUE_MEMORY) {
        Value arguments[] = {array, index, value_constant(lowerer, PLAIT_U32, 1)};
        return lower_library_call(lowerer, "load", arguments, COUNT_OF(arguments));
    }
    if (array.kind != VALUE_VARIABLE) value_require(lowerer, array, VALUE_DATA);
    if (value_is_constant(lowerer, index)) {
        return read_element(lowerer, array, constant_index(lowerer, array, index));
    }
    array = value_settle(lowerer, array);
    prepare_search(lowerer, array, index);
    Value result = value_element(array, 0);
    for (uint32_t i = 1; i < array.length; i++) {
        Value is_wanted = index_equals(lowerer, index, i);
        result = value_select(lowerer, is_wanted, value_element(array, i), result);
    }
    return result;
}

void lower_store_element(Lowerer *lowerer, Value array, Value index, Value element) {
    index = check_index(lowerer, index);
    if (array.kind == VALUE_MEMORY) {
        if (value_require(lowerer, element, VALUE_DATA).length != 1) {
            REJECT(lowerer, "expected length 1, not %u", element.length);
        }
        lower_library_call(lowerer, "store", (Value[]){array, index, element}, 3);
        return;
    }
    Builder *builder = &lowerer->builder;
    element = value_fit(lowerer, value_narrow(lowerer, array, element), array.dtype, 1);
    if (value_is_constant(lowerer, index)) {
        builder_set(builder, array.variable, constant_index(lowerer, array, index), element.scalar);
        return;
    }
    prepare_search(lowerer, array, index);
    for (uint32_t i = 0; i < array.length; i++) {
        Value is_wanted = index_equals(lowerer, index, i);
        Value updated = value_select(lowerer, is_wanted, element, read_element(lowerer, array, i));
        builder_set(builder, array.variable, i, updated.scalar);
    }
}

static Value evaluate(Lowerer *lowerer, const Node *node) {
    Value value;
    switch (node->kind) {
    case NODE_CONSTANT:
        value = value_constant(lowerer, node->dtype, node->bits);
        value.is_literal = FAMILY_WIDE >> node->dtype & 1;
        return value;
    case NODE_STRING: return (Value){.kind = VALUE_STRING, .node = node};
    case NODE_NAME: return name_look_up(lowerer, node->name);
    case NODE_LIST: return lower_list(lowerer, node);
    case NODE_UNARY: return operator_unary(lowerer, node->op, lower_data(lowerer, node->left));
    case NODE_TRUTH: return operator_truth(lowerer, lower_expression(lowerer, node->left));
    case NODE_BINARY: return lower_binary(lowerer, node);
    case NODE_CHOICE: return choose(lowerer, node->condition, node->left, node->right);
    case NODE_INDEX:
        value = lower_unread(lowerer, node->left);
        return lower_index(lowerer, value, lower_expression(lowerer, node->right));
    case NODE_CALL: return lower_call(lowerer, node);
    default: return (Value){0};
    }
}

Value lower_unread(Lowerer *lowerer, const Node *node) {
    Position outer = lower_enter(lowerer, node);
    Value value = evaluate(lowerer, node);
    if (value.dtype == PLAIT_F64 && value.kind == VALUE_DATA && !value.is_literal &&
        !value_is_constant(lowerer, value)) {
        lower_check_supported(lowerer, PLAIT_F64);
    }
    lower_exit(lowerer, outer);
    return value;
}

Value lower_expression(Lowerer *lowerer, const Node *node) {
    Value value = lower_unread(lowerer, node);
    return value.kind == VALUE_VARIABLE ? value_read(lowerer, value) : value;
}

Value lower_declared_type(Lowerer *lowerer, const Node *declaration) {
    Value type = value_type(PLAIT_NO_DTYPE, 0);
    if (declaration->type) {
        type = lower_expression(lowerer, declaration->type);
        if (type.kind == VALUE_FAMILY) return type;
        value_require(lowerer, type, VALUE_TYPE);
        plait_dtype computed = value_computed_type(type.dtype);
        if (computed != type.dtype) type.narrow = type.dtype;
        type.dtype = computed;
    }
    if (!declaration->length) return type;
    if (type.length > 1) REJECT(lowerer, "there are no arrays of arrays");
    Value length = lower_expression(lowerer, declaration->length);
    type.length = value_count(lowerer, length, 1, MAX_ARRAY_LENGTH, "an array's length");
    return type;
}

Value lower_initial_value(Lowerer *lowerer, Value type, Value value) {
    if (type.length) {
        plait_dtype dtype = type.dtype ? type.dtype : value_dtype(lowerer, value);
        value = value_fit(lowerer, value_narrow(lowerer, type, value), dtype, type.length);
    } else if (value.is_literal) {
        value = value_settle(lowerer, value);
    }
    value.narrow = type.narrow;
    return value;
}

Value lower_initialiser(Lowerer *lowerer, const Node *declaration, Value type) {
    Value value = lower_expression(lowerer, declaration->right);
    if (value.kind == VALUE_NOTHING) value_require(lowerer, value, VALUE_DATA);
    /* C would set only the first element, which is the same only for zero. */
    if (declaration->right->kind == NODE_LIST && value.length == 1 && type.length > 1) {
        const IrInstruction *item = builder_at(&lowerer->builder, value.scalar);
        if (item->op != IR_CONSTANT || item->immediate != 0) {
            REJECT(lowerer, "expected length %u, not 1: leave out the braces to repeat it",
                   type.length);
        }
    }
    return lower_initial_value(lowerer, type, value);
}

Value lower_definition(Lowerer *lowerer, const Node *declaration) {
    if (declaration->kind == NODE_TYPEDEF) {
        return value_require(lowerer, lower_expression(lowerer, declaration->type), VALUE_TYPE);
    }
    return lower_initialiser(lowerer, declaration, lower_declared_type(lowerer, declaration));
}
