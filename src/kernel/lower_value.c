/* Types and lengths of values, and how literals adapt to them. */
#include "kernel/lower.h"

static const plait_dtype DTYPES[] = {[IR_BOOL] = PLAIT_BOOL,
                                     [IR_I32] = PLAIT_I32,
                                     [IR_U32] = PLAIT_U32,
                                     [IR_I64] = PLAIT_I64,
                                     [IR_U64] = PLAIT_U64,
                                     [IR_F32] = PLAIT_F32,
                                     [IR_F64] = PLAIT_F64,
                                     [IR_MATRIX_A] = (plait_dtype)DTYPE_MATRIX_A,
                                     [IR_MATRIX_B] = (plait_dtype)DTYPE_MATRIX_B,
                                     [IR_MATRIX_C] = (plait_dtype)DTYPE_MATRIX_C};

IrType value_ir_type(plait_dtype dtype) {
    static const IrType TYPES[DTYPE_END] = {
        [PLAIT_BOOL] = IR_BOOL, [PLAIT_I32] = IR_I32, [PLAIT_U32] = IR_U32, [PLAIT_I64] = IR_I64,
        [PLAIT_U64] = IR_U64,   [PLAIT_F32] = IR_F32, [PLAIT_F64] = IR_F64};
    if (is_matrix_type(dtype)) return (IrType)(IR_MATRIX_A + (dtype - DTYPE_MATRIX_A));
    return TYPES[dtype];
}

static const char *value_type_name(plait_dtype dtype) {
    static const char *const MATRICES[] = {"matrix_a", "matrix_b", "matrix_c"};
    return is_matrix_type(dtype) ? MATRICES[dtype - DTYPE_MATRIX_A] : plait_dtype_name(dtype);
}

plait_dtype value_computed_type(plait_dtype dtype) {
    return is_matrix_type(dtype) ? dtype : dtype_computed(dtype);
}

Value value_of(const Lowerer *lowerer, IrValue scalar) {
    plait_dtype dtype = DTYPES[builder_type(&lowerer->builder, scalar)];
    return (Value){.kind = VALUE_DATA, .dtype = dtype, .length = 1, .scalar = scalar};
}

Value value_constant(Lowerer *lowerer, plait_dtype dtype, uint64_t bits) {
    return value_of(lowerer, builder_constant(&lowerer->builder, value_ir_type(dtype), bits));
}

IrValue *value_start(Lowerer *lowerer, Value *value, plait_dtype dtype, uint32_t length) {
    *value = (Value){.kind = VALUE_DATA, .dtype = dtype, .length = length};
    if (length == 1) return &value->scalar;
    lower_spend(lowerer, length);
    IrValue *elements =
        failure_allocate(&lowerer->failure, &lowerer->arena, length * sizeof(IrValue));
    value->elements = elements;
    return elements;
}

Value value_element(Value value, uint32_t index) {
    value.scalar = value_at(value, index);
    value.length = 1;
    return value;
}

bool value_is_constant(Lowerer *lowerer, Value value) {
    lower_spend_on_search(lowerer, value.length);
    for (uint32_t i = 0; i < value.length; i++) {
        if (!builder_is_constant(&lowerer->builder, value_at(value, i))) return false;
    }
    return true;
}

Value value_require(Lowerer *lowerer, Value value, ValueKind kind) {
    static const char *const NAMES[] = {[VALUE_NOTHING] = "void",
                                        [VALUE_DATA] = "a value",
                                        [VALUE_VARIABLE] = "a value",
                                        [VALUE_TYPE] = "a type",
                                        [VALUE_FAMILY] = "a family of types",
                                        [VALUE_MEMORY] = "a buffer or shared array",
                                        [VALUE_TEXTURE] = "a texture",
                                        [VALUE_FUNCTION] = "a function",
                                        [VALUE_STRING] = "a string",
                                        [VALUE_ARGUMENT] = "an argument"};
    if (kind == VALUE_DATA) value = value_read(lowerer, value);
    if (value.kind != kind) REJECT(lowerer, "expected %s, not %s", NAMES[kind], NAMES[value.kind]);
    return value;
}

plait_dtype value_dtype(Lowerer *lowerer, Value value) {
    if (value.is_literal) return value.dtype == PLAIT_F64 ? PLAIT_F32 : PLAIT_I32;
    if (value.dtype == PLAIT_NO_DTYPE) value_require(lowerer, value, VALUE_DATA);
    return value.dtype;
}

/* Either reading of the bits will do, so that masks such as ~3 and 0x80000000 suit both signs. */
static bool fits_32_bits(IrType type, uint64_t bits) {
    return bits <= UINT32_MAX || (type == IR_I64 && bits >= (uint64_t)INT32_MIN);
}

static IrValue select_literal(Builder *builder, IrValue condition, IrValue a, IrValue b) {
    IrInstruction select = {IR_SELECT, builder_type(builder, a), 3, .operands = {condition, a, b}};
    return builder_append(builder, &select);
}

static IrValue retype_literal(Lowerer *lowerer, IrValue literal, IrType type, bool stays_literal) {
    Builder *builder = &lowerer->builder;
    IrInstruction source = *builder_at(builder, literal);
    if (source.op == IR_SELECT) {
        if (!stays_literal) lower_check_supported(lowerer, DTYPES[type]);
        Position outer = lower_enter(lowerer, NULL);
        IrValue a = retype_literal(lowerer, source.operands[1], type, stays_literal);
        IrValue b = retype_literal(lowerer, source.operands[2], type, stays_literal);
        lower_exit(lowerer, outer);
        return (stays_literal ? select_literal : builder_select)(builder, source.operands[0], a, b);
    }
    if ((type == IR_I32 || type == IR_U32) && !fits_32_bits(source.type, source.immediate)) {
        REJECT(lowerer, "this number does not fit in %s", plait_dtype_name(DTYPES[type]));
    }
    return builder_unary(builder, IR_CONVERT, type, literal);
}

static Value retype(Lowerer *lowerer, Value literal, plait_dtype dtype, bool stays_literal) {
    Value result;
    IrValue *elements = value_start(lowerer, &result, dtype, literal.length);
    for (uint32_t i = 0; i < literal.length; i++) {
        elements[i] =
            retype_literal(lowerer, value_at(literal, i), value_ir_type(dtype), stays_literal);
    }
    result.is_literal = stays_literal;
    return result;
}

/* Sets a new variable to the condition of each choice in `literal`. */
static void keep_conditions(Lowerer *lowerer, IrValue literal) {
    Builder *builder = &lowerer->builder;
    IrInstruction choice = *builder_at(builder, literal);
    if (choice.op != IR_SELECT) return;
    Position outer = lower_enter(lowerer, NULL);
    builder_set(builder, builder_variables(builder, IR_BOOL, 1), 0, choice.operands[0]);
    keep_conditions(lowerer, choice.operands[1]);
    keep_conditions(lowerer, choice.operands[2]);
    lower_exit(lowerer, outer);
}

/* Makes the same choices by those variables, of which `*next` is the first. */
static IrValue choose_again(Builder *builder, IrValue literal, uint32_t *next) {
    IrInstruction choice = *builder_at(builder, literal);
    if (choice.op != IR_SELECT) return literal;
    IrValue condition = builder_get(builder, (*next)++, 0);
    IrValue a = choose_again(builder, choice.operands[1], next);
    return select_literal(builder, condition, a, choose_again(builder, choice.operands[2], next));
}

Value value_leave_branch(Lowerer *lowerer, Value literal) {
    Builder *builder = &lowerer->builder;
    uint32_t next = (uint32_t)builder->variables.count;
    for (uint32_t i = 0; i < literal.length; i++) keep_conditions(lowerer, value_at(literal, i));
    builder_else(builder);
    for (uint32_t variable = next; variable < builder->variables.count; variable++) {
        builder_set(builder, variable, 0, builder_constant(builder, IR_BOOL, false));
    }
    builder_end(builder);
    Value result;
    IrValue *elements = value_start(lowerer, &result, literal.dtype, literal.length);
    for (uint32_t i = 0; i < literal.length; i++) {
        elements[i] = choose_again(builder, value_at(literal, i), &next);
    }
    result.is_literal = true;
    return result;
}

static bool can_become(Value value, plait_dtype dtype) {
    if (!value.is_literal || is_matrix_type(dtype)) return value.dtype == dtype;
    return dtype_is_float(dtype) || (dtype != PLAIT_BOOL && value.dtype != PLAIT_F64);
}

static const char *type_name(Value value) {
    if (!value.is_literal) return value_type_name(value.dtype);
    return value.dtype == PLAIT_F64 ? "a float literal" : "an integer literal";
}

Value value_coerce(Lowerer *lowerer, Value value, plait_dtype dtype) {
    if (value.kind != VALUE_DATA) value = value_require(lowerer, value, VALUE_DATA);
    if (!can_become(value, dtype)) {
        REJECT(lowerer, "expected %s, not %s", value_type_name(dtype), type_name(value));
    }
    return value.is_literal ? retype(lowerer, value, dtype, false) : value;
}

Value value_settle(Lowerer *lowerer, Value value) {
    return value_coerce(lowerer, value, value_dtype(lowerer, value));
}

Value value_fit(Lowerer *lowerer, Value value, plait_dtype dtype, uint32_t length) {
    value = value_coerce(lowerer, value, dtype);
    if (value.length == length) return value;
    if (value.length != 1) REJECT(lowerer, "expected length %u, not %u", length, value.length);
    Value result;
    IrValue *elements = value_start(lowerer, &result, dtype, length);
    for (uint32_t i = 0; i < length; i++) elements[i] = value.scalar;
    return result;
}

void value_unify(Lowerer *lowerer, Value *values, size_t count, Family family, const char *what) {
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind != VALUE_DATA) values[i] = value_require(lowerer, values[i], VALUE_DATA);
        /* As enumerators, i64 < u64 < f64. */
        bool is_firmer = !values[i].is_literal || values[i].dtype > values[chosen].dtype;
        if (values[chosen].is_literal && is_firmer) chosen = i;
    }
    Value model = values[chosen];
    if (model.is_literal && !(family & FAMILY_INTEGER)) model.dtype = PLAIT_F64;
    bool is_allowed = family >> model.dtype & 1;
    if (model.is_literal) {
        is_allowed = family & (model.dtype == PLAIT_F64 ? FAMILY_FLOAT : FAMILY_INTEGER);
    }
    if (!is_allowed) REJECT(lowerer, "'%s' does not take %s", what, type_name(values[chosen]));
    for (size_t i = 0; i < count; i++) {
        if (values[i].dtype == model.dtype && values[i].is_literal == model.is_literal) continue;
        if (!can_become(values[i], model.dtype)) {
            REJECT(lowerer, "'%s' cannot mix %s and %s without a cast", what,
                   type_name(i < chosen ? values[i] : model),
                   type_name(i < chosen ? model : values[i]));
        }
        values[i] = retype(lowerer, values[i], model.dtype, model.is_literal);
    }
}

uint32_t value_common_length(Lowerer *lowerer, const Value *values, size_t count) {
    uint32_t length = 1;
    for (size_t i = 0; i < count; i++) {
        if (values[i].length == 1 || values[i].length == length) continue;
        if (length != 1) REJECT(lowerer, "lengths %u and %u differ", length, values[i].length);
        length = values[i].length;
    }
    return length;
}

uint32_t value_count(Lowerer *lowerer, Value value, uint32_t low, uint32_t high, const char *what) {
    value = value_require(lowerer, value, VALUE_DATA);
    if (value.length != 1 || !dtype_is_integer(value.dtype) || !value_is_constant(lowerer, value)) {
        REJECT(lowerer, "%s must be an integer known at compile time", what);
    }
    uint64_t bits = builder_at(&lowerer->builder, value.scalar)->immediate;
    if (bits < low || bits > high) {
        long long shown = value.dtype == PLAIT_I32 ? (int32_t)bits : (long long)bits;
        REJECT(lowerer, "%s must be from %u to %u, not %lld", what, low, high, shown);
    }
    return (uint32_t)bits;
}

Value value_keep(Lowerer *lowerer, Value value) {
    value = value_settle(lowerer, value);
    Value variable = {.kind = VALUE_VARIABLE, .dtype = value.dtype, .length = value.length};
    variable.variable =
        builder_variables(&lowerer->builder, value_ir_type(value.dtype), value.length);
    value_write(lowerer, variable, value);
    return variable;
}

Value value_read(Lowerer *lowerer, Value value) {
    if (value.kind != VALUE_VARIABLE) return value;
    Value result;
    IrValue *elements = value_start(lowerer, &result, value.dtype, value.length);
    for (uint32_t i = 0; i < value.length; i++) {
        elements[i] = builder_get(&lowerer->builder, value.variable, i);
    }
    return result;
}

Value value_narrow(Lowerer *lowerer, Value variable, Value value) {
    return variable.narrow ? operator_cast(lowerer, variable.narrow, value) : value;
}

void value_write(Lowerer *lowerer, Value variable, Value value) {
    value =
        value_fit(lowerer, value_narrow(lowerer, variable, value), variable.dtype, variable.length);
    lower_spend(lowerer, variable.length);
    for (uint32_t i = 0; i < variable.length; i++) {
        builder_set(&lowerer->builder, variable.variable, i, value_at(value, i));
    }
}

Value value_select(Lowerer *lowerer, Value condition, Value a, Value b) {
    Value operands[] = {value_coerce(lowerer, condition, PLAIT_BOOL), a, b};
    value_unify(lowerer, operands + 1, 2, FAMILY_ANY, "?:");
    Value result;
    uint32_t length = value_common_length(lowerer, operands, COUNT_OF(operands));
    IrValue *elements = value_start(lowerer, &result, operands[1].dtype, length);
    result.is_literal = operands[1].is_literal;
    for (uint32_t i = 0; i < length; i++) {
        IrValue test = value_at(operands[0], i);
        bool defers = result.is_literal && !builder_is_constant(&lowerer->builder, test);
        elements[i] = (defers ? select_literal : builder_select)(
            &lowerer->builder, test, value_at(operands[1], i), value_at(operands[2], i));
    }
    return result;
}
