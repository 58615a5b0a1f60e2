/* Declares the built-in names, and calls them. */
#include "kernel/builtin.h"

#include <stdio.h>

Value builtin_look_up(Lowerer *lowerer, const Node *builtin) {
    const Builtin *entry = builtin->builtin;
    if (entry->arity == NOT_CALLED) return entry->lower((Call){lowerer, entry, NULL});
    return (Value){.kind = VALUE_FUNCTION, .node = builtin};
}

bool builtin_only_inspects(const Node *builtin) {
    return builtin->builtin->only_inspects;
}

Value builtin_call(Lowerer *lowerer, const Node *builtin, Value *arguments, uint32_t count) {
    const Builtin *entry = builtin->builtin;
    lower_check_count(lowerer, builtin, (uint32_t)entry->arity, count);
    return entry->lower((Call){lowerer, entry, arguments});
}

static void declare(Module *library, Failure *failure, Node model) {
    Node *node = failure_allocate(failure, &library->arena, sizeof *node);
    *node = model;
    module_declare(library, failure, node);
}

static void declare_type(Module *library, Failure *failure, plait_dtype dtype, unsigned length) {
    enum { NAME_BYTES = 16 };
    char *name = failure_allocate(failure, &library->arena, NAME_BYTES);
    snprintf(name, NAME_BYTES, length == 1 ? "%s" : "%sx%u", plait_dtype_name(dtype), length);
    declare(library, failure,
            (Node){NODE_TYPE, .dtype = dtype, .name = name_of(name), .bits = length});
}

void builtin_declare_all(Module *library, Failure *failure) {
    static const Builtin *const TABLES[] = {BUILTIN_FACTS, BUILTIN_ARITHMETIC, BUILTIN_DEVICE};
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        for (const Builtin *entry = TABLES[i]; entry->name; entry++)
            declare(library, failure,
                    (Node){NODE_BUILTIN, .name = name_of(entry->name), .builtin = entry});
    }
    for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_F64; dtype++) {
        unsigned longest = FAMILY_ANY >> dtype & 1 ? 4 : 1;
        for (unsigned length = 1; length <= longest; length++) {
            declare_type(library, failure, dtype, length);
        }
    }
}
