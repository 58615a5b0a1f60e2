/* Functions of the kernel language as ordinary nodes, by the conventions of ops.h. */
#ifndef PLAIT_OPS_FORMULA_H
#define PLAIT_OPS_FORMULA_H

#include "ops/ops.h"

enum { MOST_FUNCTION_CONSTANTS = 3, MOST_FUNCTION_ARGUMENTS = 8 };

/* What `_look_up(T, index)` reads. */
typedef struct FormulaTable FormulaTable;
struct FormulaTable {
    Node *(*look_up)(const FormulaTable *table, Node *index);
    Node *values;
};

/* A function in a file under kernels/, and values for some of the file's constants. */
typedef struct {
    const char *file;
    const char *name;
    struct {
        const char *name;
        int value;
    } constants[MOST_FUNCTION_CONSTANTS];
} LibraryFunction;

/* `table` may be NULL if the formula has no use for one. */
Node *follow_formula(const Formula *formula, Node *const *arguments, const FormulaTable *table);

/* As plait_map(), for arguments that are not narrow. The result has the shape of those it uses. */
Node *op_library_function(const LibraryFunction *function, Node *const *arguments, size_t count,
                          const FormulaTable *table);

#endif
