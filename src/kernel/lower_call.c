/* Calls: casts, built-ins, and functions, which are inlined once or for each element. */
#include "kernel/lower.h"

enum { USUAL_ARGUMENTS = 6 };

/* Gives a library function's parameters of one family the same type. */
static void unify_family(Lowerer *lowerer, const Node *function, Family family, Value *arguments) {
    value_unify(lowerer, arguments, function->item_count, family, function->name.text);
    for (uint32_t i = 0; i < function->item_count; i++) {
        if (arguments[i].is_literal) arguments[i] = value_settle(lowerer, arguments[i]);
    }
}

static Value coerce_argument(Lowerer *lowerer, const Node *parameter, Value type, Value argument) {
    if (argument.kind == VALUE_NOTHING) value_require(lowerer, argument, VALUE_DATA);
    if (argument.kind == VALUE_ARGUMENT) {
        argument = formula_argument(lowerer, argument, type.narrow ? PLAIT_NO_DTYPE : type.dtype);
    }
    if (parameter->length || type.length > 1) return lower_initial_value(lowerer, type, argument);
    if (type.dtype) {
        argument = value_coerce(lowerer, value_narrow(lowerer, type, argument), type.dtype);
    }
    argument.narrow = type.narrow;
    return argument;
}

/* Binds whole arguments, and gives how many times to inline the function. */
static uint32_t bind_parameters(Lowerer *lowerer, const Node *function, Value *arguments) {
    bool applies_to_elements = true;
    const Node *overfull = NULL;
    Value *argument = arguments;
    for (const Node *parameter = function->items; parameter; parameter = parameter->next) {
        Value type = lower_declared_type(lowerer, parameter);
        if (type.kind == VALUE_FAMILY) {
            if (argument == arguments) unify_family(lowerer, function, type.family, arguments);
        } else {
            *argument = coerce_argument(lowerer, parameter, type, *argument);
            bool is_scalar = type.length == 1 && !parameter->length;
            applies_to_elements &= is_scalar;
            if (is_scalar && argument->length > 1) overfull = parameter;
        }
        if (name_find_local(lowerer, parameter->name, lowerer->frame->first_local)) {
            REJECT(lowerer, "'%s' is declared twice", parameter->name.text);
        }
        name_bind(lowerer, parameter->name, *argument++);
    }
    if (applies_to_elements) return value_common_length(lowerer, arguments, function->item_count);
    if (overfull) {
        REJECT(lowerer, "parameter '%s' of '%s' takes a scalar, not an array", overfull->name.text,
               function->name.text);
    }
    return 1;
}

static Value inline_per_element(Lowerer *lowerer, const Value *arguments, uint32_t length) {
    const Frame *frame = lowerer->frame;
    Value result = {0};
    IrValue *elements = NULL;
    for (uint32_t i = 0; i < length; i++) {
        for (uint32_t k = 0; k < frame->function->item_count; k++) {
            lowerer->locals.items[frame->first_local + k].value = value_element(arguments[k], i);
        }
        Value element = lower_body(lowerer);
        if (element.kind == VALUE_NOTHING && !elements) continue;
        if (i == 0) elements = value_start(lowerer, &result, value_dtype(lowerer, element), length);
        if (!elements) REJECT(lowerer, "only some elements give a value");
        elements[i] = value_fit(lowerer, element, result.dtype, 1).scalar;
    }
    return result;
}

static Value lower_bound(Lowerer *lowerer, const Value *arguments, uint32_t length) {
    const Frame *frame = lowerer->frame;
    if (lowerer->mode == MODE_FORMULA && frame->is_library) {
        ScalarOp op = formula_op_of(frame->function);
        if (op != OP_COUNT) {
            plait_dtype dtype = op == OP_RANDOM ? PLAIT_U32 : arguments[0].dtype;
            return formula_apply(lowerer, op, dtype, arguments);
        }
    }
    return length == 1 ? lower_body(lowerer) : inline_per_element(lowerer, arguments, length);
}

Value lower_inline(Lowerer *lowerer, const Node *function, Value *arguments, uint32_t count) {
    const char *name = function->name.text;
    lower_check_count(lowerer, function, function->item_count, count);
    Frame *caller = lowerer->frame;
    if (caller->depth == MAX_CALL_DEPTH) {
        REJECT(lowerer, "calls are nested more than %d deep: is '%s' recursive?", MAX_CALL_DEPTH,
               name);
    }
    Frame frame = {.is_library = function->position.line == 0,
                   .first_local = lowerer->locals.count,
                   .depth = caller->depth + 1,
                   .function = function};
    lowerer->frame = &frame;
    uint32_t length = bind_parameters(lowerer, function, arguments);
    if (function->type && function->type->kind != NODE_VOID) {
        frame.result_type = lower_declared_type(lowerer, function);
    }
    const char *subject = lowerer->failure.subject;
    if (frame.is_library && !subject && name[0] != '_') lowerer->failure.subject = name;
    const bool was_loose = lowerer->builder.is_loose;
    Value result = lower_bound(lowerer, arguments, length);
    lowerer->builder.is_loose = was_loose;
    result.narrow = frame.result_type.narrow;
    lowerer->failure.subject = subject;
    lowerer->locals.count = frame.first_local;
    lowerer->frame = caller;
    return result;
}

Value lower_library_call(Lowerer *lowerer, const char *name, Value *arguments, uint32_t count) {
    const Node *function = module_find(lowerer->library, name_of(name));
    if (!function) REJECT(lowerer, "the library lacks '%s'", name);
    return lower_inline(lowerer, function, arguments, count);
}

void lower_check_count(Lowerer *lowerer, const Node *function, uint32_t wanted, uint32_t given) {
    if (given == wanted) return;
    REJECT(lowerer, "'%s' takes %u argument%s, not %u", function->name.text, wanted,
           wanted == 1 ? "" : "s", given);
}

static Value cast(Lowerer *lowerer, Value type, const Node *call) {
    if (call->item_count != 1) REJECT(lowerer, "a cast takes 1 argument, not %u", call->item_count);
    Value value = lower_expression(lowerer, call->items);
    if (is_matrix_type(type.dtype) || is_matrix_type(value.dtype)) {
        REJECT(lowerer, "there is no cast to or from a matrix");
    }
    value = operator_cast(lowerer, type.dtype, value);
    return type.length == 1 ? value : value_fit(lowerer, value, value.dtype, type.length);
}

/* As in C, the operand of `sizeof` and its like never runs. The library's own have no effects, and
 * what they compute stays at hand for reuse. */
static Value lower_argument(Lowerer *lowerer, const Node *function, const Node *argument) {
    if (function->kind != NODE_BUILTIN) return lower_expression(lowerer, argument);
    if (lowerer->is_trusted || lowerer->frame->is_library || !builtin_only_inspects(function)) {
        return lower_unread(lowerer, argument);
    }
    const IrValue start = (IrValue)lowerer->builder.code.count;
    const bool noted_faults = lowerer->notes_faults;
    lowerer->notes_faults = false;
    Value value = lower_unread(lowerer, argument);
    lowerer->notes_faults = noted_faults;
    lower_spend_on_search(lowerer, lowerer->builder.code.count - start);
    builder_discard(&lowerer->builder, start);
    return value;
}

Value lower_call(Lowerer *lowerer, const Node *call) {
    Value callee = lower_unread(lowerer, call->left);
    if (call->op == TOKEN_CLOSE_PAREN) value_require(lowerer, callee, VALUE_TYPE);
    if (callee.kind == VALUE_TYPE) return cast(lowerer, callee, call);
    const Node *function = value_require(lowerer, callee, VALUE_FUNCTION).node;
    bool is_builtin = function->kind == NODE_BUILTIN;
    Value few[USUAL_ARGUMENTS] = {0};
    Value *arguments = few;
    if (call->item_count > USUAL_ARGUMENTS) {
        size_t size = call->item_count * sizeof(Value);
        lower_spend(lowerer, size / sizeof(IrValue));
        arguments = failure_allocate(&lowerer->failure, &lowerer->arena, size);
    }
    uint32_t count = 0;
    for (const Node *item = call->items; item; item = item->next) {
        arguments[count++] = lower_argument(lowerer, function, item);
    }
    return (is_builtin ? builtin_call : lower_inline)(lowerer, function, arguments, count);
}
