/* The front end for source that a user gives to plait_kernel_create(). Errors are as for
 * kernel_compile(), and the functions are thread-safe. */
#ifndef PLAIT_KERNEL_USER_H
#define PLAIT_KERNEL_USER_H

#include "core/scalar.h"
#include "kernel/ir.h"

#include <plait/kernel.h>

typedef struct {
    const char *text;
    const plait_constant *constants;
    size_t constant_count;
    bool is_checked;
    bool is_trusted;      /* It is one of the library's own kernels, and may use matrices and the
                           * names that begin with an underscore. */
    const char *function; /* Which one user_formula() takes, if not the last. */
} UserSource;

enum { TEXTURE_SIZE_BITS = 20 };

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_PARAM } Role;

/* A `const buffer`, `buffer` or `param`. */
typedef struct {
    char name[64]; /* For messages. May be cut short. */
    Role role;
    plait_dtype dtype;
    uint32_t place; /* A buffer's binding, or a parameter's first word. */
    /* Of an input that is a `texture`: its spatial axes, from 1 to 3, and its channels. Else 0. */
    uint32_t texture_rank;
    uint32_t texture_channels;
} Declared;

/* What a launch must supply. It is the same for every target.
 *
 * The parameter words are the declared ones; then, from `lengths_word`, the number of elements of
 * each buffer, as two words, low first; then, if checked, the fault slot. A checked kernel has one
 * more binding after its own, a table of u32. An index outside a buffer or shared array touches no
 * memory, and writes 1 to the table's element at the fault slot. A buffer of no elements is bound
 * to some small memory of its own. In place of its length, a texture has the size of each spatial
 * axis in TEXTURE_SIZE_BITS bits, the first lowest. */
typedef struct {
    bool has_kernel; /* If not, the source is for user_formula(), and the rest is empty. */
    char name[64];
    LIST(Declared) declared; /* In order. The caller frees `items`. */
    uint32_t buffer_count;
    uint32_t lengths_word;
} Interface;

/* Parses the source, and finds whatever errors it has on every device. */
plait_status user_inspect(const UserSource *source, Interface *interface);

/* As kernel_compile(). */
plait_status user_compile(const UserSource *source, const Target *target, Ir *ir);

typedef enum {
    FORMULA_ARGUMENT,
    FORMULA_CONSTANT,
    FORMULA_APPLY,
    FORMULA_LOOK_UP, /* The caller's table at the index args[0]. Only in the library's formulas. */
} FormulaKind;

/* Types follow ScalarOp's rules. Only OP_CAST has a narrow dtype, and any step that uses its value
 * is an OP_CAST too. */
typedef struct {
    FormulaKind kind;
    plait_dtype dtype; /* Of its value. An argument is to be converted to it. */
    ScalarOp op;
    uint32_t args[3]; /* Earlier steps; or for an argument, its number. */
    Scalar constant;
} FormulaStep;

/* A function as primitive operations, with both sides of each branch computed and one selected. The
 * last step is the result. The caller frees `items`. */
typedef LIST(FormulaStep) Formula;

/* The source's last function, called with arguments of these value types. */
plait_status user_formula(const UserSource *source, const plait_dtype *dtypes, size_t count,
                          Formula *formula);

#endif
