/* The names that cannot be written in the language. Those that begin with an underscore are seen
 * only by the library, which is trusted to use them properly. */
#ifndef PLAIT_KERNEL_BUILTIN_H
#define PLAIT_KERNEL_BUILTIN_H

#include "kernel/lower.h"

enum { NOT_CALLED = -1 };

typedef struct Builtin Builtin;

typedef struct {
    Lowerer *lowerer;
    const Builtin *builtin;
    Value *arguments;
} Call;

struct Builtin {
    const char *name;
    Value (*lower)(Call call);
    int arity;
    IrOp op;
    unsigned detail;    /* A Family, a plait_feature or a choice, as `lower` likes. */
    plait_dtype result; /* If not that of the operands. */
    bool only_inspects;
};

/* Each ends with a zeroed entry. */
extern const Builtin BUILTIN_FACTS[];
extern const Builtin BUILTIN_ARITHMETIC[];
extern const Builtin BUILTIN_DEVICE[];

static inline Value u32_constant(Call call, uint64_t bits) {
    return value_constant(call.lowerer, PLAIT_U32, bits);
}

static inline Value bool_constant(Call call, bool truth) {
    return value_constant(call.lowerer, PLAIT_BOOL, truth);
}

static inline Value emit(Call call, IrInstruction instruction) {
    IrValue value = builder_emit(&call.lowerer->builder, &instruction);
    return instruction.type == IR_VOID ? (Value){0} : value_of(call.lowerer, value);
}

static inline void refuse_in_formula(Call call) {
    if (call.lowerer->mode == MODE_FORMULA) formula_refuse(call.lowerer, call.builtin->name);
}

static inline plait_dtype first_dtype(Call call) {
    return value_dtype(call.lowerer, call.arguments[0]);
}

static inline plait_dtype wanted_type(Call call) {
    plait_dtype dtype = value_require(call.lowerer, call.arguments[0], VALUE_TYPE).dtype;
    if (!(call.builtin->detail >> dtype & 1)) {
        REJECT(call.lowerer, "'%s' cannot give %s", call.builtin->name, plait_dtype_name(dtype));
    }
    return dtype;
}

#endif
