/* From syntax to IR. Lowering runs the program at compile time, inlining calls and unrolling loops,
 * and emits whatever depends on values that are only known on the device. */
#ifndef PLAIT_KERNEL_LOWER_H
#define PLAIT_KERNEL_LOWER_H

#include "core/dtype.h"
#include "core/scalar_op.h"
#include "kernel/builder.h"
#include "kernel/syntax.h"

enum {
    MAX_ARRAY_LENGTH = 1024,
    MAX_CALL_DEPTH = 64,
    MAX_LOWERING_DEPTH = 768,
    MAX_LOCALS = 4096,
    MAX_MEMORIES = 1024,
};

/* Expressions, statements and array elements evaluated. A fuzzer sets fewer, to save its time. */
#ifndef MAX_STEPS
#define MAX_STEPS (1 << 24)
#endif

/* The types of matrices stand where a plait_dtype would. */
enum { DTYPE_MATRIX_A = PLAIT_COMPLEX128 + 1, DTYPE_MATRIX_B, DTYPE_MATRIX_C };

/* Sets of value types. */
typedef enum {
    FAMILY_BOOL = 1 << PLAIT_BOOL,
    FAMILY_U32 = 1 << PLAIT_U32,
    FAMILY_F32 = 1 << PLAIT_F32,
    FAMILY_WIDE = 1 << PLAIT_I64 | 1 << PLAIT_U64 | 1 << PLAIT_F64,
    FAMILY_FLOAT = FAMILY_F32 | 1 << PLAIT_F64,
    FAMILY_INTEGER = FAMILY_U32 | 1 << PLAIT_I32 | 1 << PLAIT_I64 | 1 << PLAIT_U64,
    FAMILY_BITS = FAMILY_INTEGER | FAMILY_BOOL,
    FAMILY_NUMBER = FAMILY_INTEGER | FAMILY_FLOAT,
    FAMILY_ANY = FAMILY_NUMBER | FAMILY_BOOL,
} Family;

typedef enum {
    VALUE_NOTHING,
    VALUE_DATA,     /* `scalar` if the length is 1, else `elements`. */
    VALUE_VARIABLE, /* Data that has not been read yet, from `variable`. */
    VALUE_TYPE,
    VALUE_FAMILY,   /* As the type of a library function's parameters. */
    VALUE_MEMORY,   /* `dtype` is what it stores. A buffer's length is 0. */
    VALUE_TEXTURE,  /* `memory`, of `dtype`. Its length is the number of its channels. */
    VALUE_FUNCTION, /* `node` is a NODE_FUNCTION or NODE_BUILTIN. */
    VALUE_STRING,   /* `node`. */
    VALUE_ARGUMENT, /* Number `variable` of a formula, until a parameter gives it a type. */
} ValueKind;

/* Small enough to be passed in registers, which lowering's speed depends on. */
typedef struct {
    uint8_t kind;  /* ValueKind */
    uint8_t dtype; /* plait_dtype */
    /* Data whose type is still open. It is held as i64, u64 or f64 on any target, and each element
     * is a constant or an IR_SELECT between such elements. */
    bool is_literal;
    uint8_t narrow; /* The narrow dtype, if any, that it was declared with. */
    uint32_t length;
    union {
        IrValue scalar;
        const IrValue *elements;
        uint32_t variable;
        Family family;
        struct {
            uint16_t memory;
            uint16_t texture_rank;
        };
        const Node *node;
    };
} Value;

typedef struct {
    Name name;
    Value value;
} Local;

/* The builder's levels that `break` and `continue` leave. */
typedef struct {
    bool exists;
    uint32_t break_level;
    uint32_t continue_level;
} Loop;

/* A function being inlined, or a file-level declaration being evaluated. */
typedef struct {
    bool is_library;
    size_t first_local;
    size_t first_in_block; /* The locals from here on cannot be declared again. */
    uint32_t depth;
    const Node *function;
    uint32_t return_level;
    Loop loop;
    bool has_returned;
    Value result_type; /* A VALUE_TYPE if one is declared. */
    Value result;      /* A VALUE_VARIABLE if there are several ways out. */
} Frame;

typedef struct {
    bool is_evaluating;
    Value value;    /* VALUE_NOTHING until its first use. For a param, its type. */
    uint32_t place; /* A buffer's binding, or a param's first word. */
} Global;

/* A condition whose outcome is known where code is being lowered. */
typedef struct {
    IrValue condition;
    bool holds;
} Fact;

typedef enum {
    MODE_TEMPLATE,
    MODE_UNCHECKED, /* A user's kernel, which is told the lengths of its buffers. */
    MODE_CHECKED,
    MODE_FORMULA,
} Mode;

typedef struct {
    Builder builder; /* First, so that its callback can find the rest. */
    Failure failure;
    Arena arena;
    Module *program;
    const Module *library;
    Global *program_globals;
    Global *library_globals;
    LIST(Local) locals;
    Frame *frame;
    uint32_t depth;
    uint64_t steps;
    Mode mode;
    bool is_trusted;                        /* The program is one of the library's own kernels. */
    bool *has_read_subgroup_size;           /* May be NULL. It outlasts a failure. */
    LIST(const Node *) memory_declarations; /* NULL for the table of faults. */
    uint32_t lengths_word;
    bool notes_faults; /* In MODE_CHECKED, but for code that never runs. */
    uint32_t fault;    /* Then, the bool variable that a bad index sets. */
    LIST(Fact) facts;  /* In MODE_CHECKED. They decide checks. */
} Lowerer;

#define REJECT(lowerer, ...) REFUSE(&(lowerer)->failure, __VA_ARGS__)

/* library.c: the built-in names and kernels/std_*.pk, parsed once and never changed. */
plait_status library_get(const Module **library);

/* compilation.c: calls work() with a lowerer that has parsed `source`, and frees it afterwards. */
plait_status compilation_run(const char *source, const Target *target, Mode mode,
                             void (*work)(Lowerer *lowerer, void *context), void *context);
/* Lowers the program's kernel, after name_lay_out(). */
void compilation_lower_kernel(Lowerer *lowerer, Ir *ir);
/* Validates `ir` if `status` is PLAIT_OK, and frees it unless that is the outcome. */
plait_status compilation_conclude(plait_status status, const Target *target, Ir *ir);

/* lower_value.c */
IrType value_ir_type(plait_dtype dtype);
/* As dtype_computed(), and for matrices too. */
plait_dtype value_computed_type(plait_dtype dtype);
Value value_of(const Lowerer *lowerer, IrValue scalar);
Value value_constant(Lowerer *lowerer, plait_dtype dtype, uint64_t bits);
/* Makes `value` data, and gives its elements for the caller to fill in. */
IrValue *value_start(Lowerer *lowerer, Value *value, plait_dtype dtype, uint32_t length);
Value value_element(Value value, uint32_t index);
bool value_is_constant(Lowerer *lowerer, Value value);
Value value_require(Lowerer *lowerer, Value value, ValueKind kind);
/* The type that data would have alone, or the one that a type names or a memory stores. */
plait_dtype value_dtype(Lowerer *lowerer, Value value);
/* Gives a literal the type `dtype`, and checks that other data has it. */
Value value_coerce(Lowerer *lowerer, Value value, plait_dtype dtype);
Value value_settle(Lowerer *lowerer, Value value);
/* Ends the innermost IR_IF, and gives a literal that was computed in it, still as a literal. */
Value value_leave_branch(Lowerer *lowerer, Value literal);
/* value_coerce(), also repeating a scalar to `length` elements. */
Value value_fit(Lowerer *lowerer, Value value, plait_dtype dtype, uint32_t length);
/* Gives operands of `what` one type of `family`. If all are literals they stay so. */
void value_unify(Lowerer *lowerer, Value *values, size_t count, Family family, const char *what);
uint32_t value_common_length(Lowerer *lowerer, const Value *values, size_t count);
/* An integer constant from `low` to `high`. */
uint32_t value_count(Lowerer *lowerer, Value value, uint32_t low, uint32_t high, const char *what);
/* A new variable that holds `value`. */
Value value_keep(Lowerer *lowerer, Value value);
Value value_read(Lowerer *lowerer, Value value);
void value_write(Lowerer *lowerer, Value variable, Value value);
Value value_select(Lowerer *lowerer, Value condition, Value a, Value b);
/* `value` cast to the narrow type of `variable`, if it has one. */
Value value_narrow(Lowerer *lowerer, Value variable, Value value);

static inline bool is_value_type(plait_dtype dtype) {
    return FAMILY_ANY >> dtype & 1;
}

static inline bool is_matrix_type(plait_dtype dtype) {
    return (int)dtype >= DTYPE_MATRIX_A;
}

/* A scalar gives itself for any index. */
static inline IrValue value_at(Value value, uint32_t index) {
    return value.length == 1 ? value.scalar : value.elements[index];
}

static inline Value value_type(plait_dtype dtype, uint32_t length) {
    return (Value){.kind = VALUE_TYPE, .dtype = dtype, .length = length};
}

/* lower_operator.c */
Value operator_unary(Lowerer *lowerer, TokenKind op, Value a);
Value operator_binary(Lowerer *lowerer, TokenKind op, Value a, Value b);
/* Numbers are true unless zero. */
Value operator_truth(Lowerer *lowerer, Value value);
Value operator_cast(Lowerer *lowerer, plait_dtype dtype, Value value);
/* One instruction for each element of operands that already have the right types. */
Value operator_map(Lowerer *lowerer, IrOp op, plait_dtype dtype, const Value *operands, int count);
IrValue operator_emulate(Builder *builder, const IrInstruction *instruction);

/* lower_name.c */
void name_bind(Lowerer *lowerer, Name name, Value value);
/* The innermost, among the locals from `first` on, or NULL. */
Local *name_find_local(Lowerer *lowerer, Name name, size_t first);
Value name_look_up(Lowerer *lowerer, Name name);
/* The value of a declaration of the program's; for a param, its type. */
Value name_evaluate(Lowerer *lowerer, const Node *declaration);
/* How errors speak of the value that overrides a declaration. */
const char *name_override_subject(Lowerer *lowerer, const Node *declaration);
/* Numbers the program's buffers and params. */
void name_lay_out(Lowerer *lowerer, Ir *ir);
/* Refuses f64 on a target without it. */
void lower_check_supported(Lowerer *lowerer, plait_dtype dtype);

/* lower_expression.c */
void lower_spend(Lowerer *lowerer, uint64_t steps);
/* A long search counts too, or the limit on steps would not limit the time. */
static inline void lower_spend_on_search(Lowerer *lowerer, size_t items) {
    enum { ITEMS_IN_A_STEP = 32 };
    if (items >= ITEMS_IN_A_STEP) lower_spend(lowerer, items / ITEMS_IN_A_STEP);
}
/* Counts a step and a level of depth, and blames `node` if any. Gives what lower_exit() takes. */
Position lower_enter(Lowerer *lowerer, const Node *node);
void lower_exit(Lowerer *lowerer, Position outer);
Value lower_unread(Lowerer *lowerer, const Node *node);
Value lower_expression(Lowerer *lowerer, const Node *node);
/* A scalar bool. */
IrValue lower_condition(Lowerer *lowerer, const Node *node);
Value lower_index(Lowerer *lowerer, Value array, Value index);
void lower_store_element(Lowerer *lowerer, Value array, Value index, Value element);
/* The type and length in a declaration. Each is zero if the declaration leaves it open. */
Value lower_declared_type(Lowerer *lowerer, const Node *declaration);
/* `value` as the type from lower_declared_type(). */
Value lower_initial_value(Lowerer *lowerer, Value type, Value value);
/* The first value of a NODE_CONST or NODE_VARIABLE that has one. */
Value lower_initialiser(Lowerer *lowerer, const Node *declaration, Value type);
/* What a NODE_CONST or NODE_TYPEDEF names. */
Value lower_definition(Lowerer *lowerer, const Node *declaration);

/* lower_call.c */
Value lower_call(Lowerer *lowerer, const Node *call);
Value lower_inline(Lowerer *lowerer, const Node *function, Value *arguments, uint32_t count);
Value lower_library_call(Lowerer *lowerer, const char *name, Value *arguments, uint32_t count);
void lower_check_count(Lowerer *lowerer, const Node *function, uint32_t wanted, uint32_t given);

/* lower_statement.c: inlines the body of the current frame's function, and gives its result. */
Value lower_body(Lowerer *lowerer);

/* lower_check.c */
void check_start(Lowerer *lowerer);
/* Raises the fault unless `is_valid`. */
void check_index_valid(Lowerer *lowerer, IrValue is_valid);
void check_finish(Lowerer *lowerer, const Ir *ir);
/* Adds to the facts. The end of the scope, if nothing sooner, forgets it. */
void check_assume(Lowerer *lowerer, IrValue condition, bool holds);
/* Whether the facts show that a < b, for u32. */
bool check_knows_less(const Lowerer *lowerer, IrValue a, IrValue b);

/* formula.c: what lowering does differently in MODE_FORMULA. */
_Noreturn void formula_refuse(Lowerer *lowerer, const char *name);
/* The operation that stands for a library function, or OP_COUNT. */
ScalarOp formula_op_of(const Node *function);
Value formula_apply(Lowerer *lowerer, ScalarOp op, plait_dtype dtype, const Value *operands);
Value formula_look_up(Lowerer *lowerer, plait_dtype dtype, IrValue index);
Value formula_argument(Lowerer *lowerer, Value argument, plait_dtype declared);

/* flatten.c: `result` computed again, by instructions that depend on no branch or variable. */
IrValue flatten_draft(Lowerer *lowerer, IrValue result);

/* lower_matrix.c: the built-in function on matrices that emits `op`. */
Value matrix_lower(Lowerer *lowerer, IrOp op, const Value *arguments);

/* lower_texture.c */
Value texture_define(Lowerer *lowerer, const Node *declaration, plait_dtype dtype, uint16_t memory);
/* Even one that is never sampled is bound as a texture. */
void texture_define_all(Lowerer *lowerer);
/* Takes (texture, x y and z, IrSampler), and gives its channels. */
Value texture_sample(Lowerer *lowerer, const Value *arguments);

/* builtin.c */
void builtin_declare_all(Module *library, Failure *failure);
/* The value of a built-in name, which is a VALUE_FUNCTION if it takes arguments. */
Value builtin_look_up(Lowerer *lowerer, const Node *builtin);
/* Whether it needs only the type and length of its argument, as `typeof` does. */
bool builtin_only_inspects(const Node *builtin);
/* The arguments may be unread. */
Value builtin_call(Lowerer *lowerer, const Node *builtin, Value *arguments, uint32_t count);

#endif
