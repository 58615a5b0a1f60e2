/* Prints the IR as source in a C-like language, one statement for each instruction. */
#ifndef PLAIT_CODEGEN_PRINTER_H
#define PLAIT_CODEGEN_PRINTER_H

#include "kernel/ir.h"

/* Sets of IrType. */
enum {
    TYPES_ANY = 0,
    TYPES_BOOL = 1 << IR_BOOL,
    TYPES_I32 = 1 << IR_I32,
    TYPES_U32 = 1 << IR_U32,
    TYPES_I64 = 1 << IR_I64,
    TYPES_U64 = 1 << IR_U64,
    TYPES_F32 = 1 << IR_F32,
    TYPES_F64 = 1 << IR_F64,
    TYPES_MATRIX_A = 1 << IR_MATRIX_A,
    TYPES_MATRIX_B = 1 << IR_MATRIX_B,
    TYPES_MATRIX_C = 1 << IR_MATRIX_C,
    TYPES_SIGNED = TYPES_I32 | TYPES_I64,
};

/* How to write the instructions that have `op`, one of `types`, and a first operand that has one of
 * `operand_types`. The pattern is an expression, or a statement if the type is IR_VOID. In it:
 *
 *   $0 to $4  an operand                      $*  every operand but the first, with commas
 *   $v        the instruction's own value     $m  its memory: m0, m1, ...
 *   $t        its type: bool, i32, u32, ...   $u  the unsigned type of the same width
 *   $i, $x    its immediate, decimal or hex   $a  its immediate as a letter of xyzw
 *   $r        the rank of its texture
 *
 * A dialect sees to it that those type names exist, and that T(x) converts. */
typedef struct {
    IrOp op;
    uint32_t types;
    uint32_t operand_types;
    const char *pattern;
} Spelling;

typedef struct {
    /* Prints all that precedes the variables: helpers, memories, and the entry point up to and
     * including its opening brace. */
    void (*begin)(const Ir *ir, Bytes *source);
    const char *variable;  /* Declares the variable x$i of type $t. */
    const char *value;     /* Comes before the expression that defines $v. */
    const char *block_end; /* The IR_END of an IR_BLOCK. */
    /* The first match is used. Without one, the printer uses what C-like languages share. */
    const Spelling *spellings;
    size_t spelling_count;
    /* May be NULL. Prints the field that `letter` names after a $ and gives true, or leaves it to
     * the printer. So a dialect can add fields, in capitals, and change how operands appear. */
    bool (*print_field)(const Ir *ir, const IrInstruction *instruction, char letter, Bytes *source);
} Dialect;

/* Comes before Ir.name in the name of the entry point, to keep it clear of reserved words. */
#define PRINTER_ENTRY_PREFIX "plait_"

/* CUDA C that needs no header. The entry point takes one pointer for each buffer, or for
 * a texture a struct of the texture object of each IrSampler, and then, if there are any, the
 * parameter words as one struct. It must be compiled without contraction. */
extern const Dialect CUDA_DIALECT;

bool printer_has_textures(const Ir *ir);

/* Appends the source of a valid `ir`. */
plait_status printer_print(const Ir *ir, const Dialect *dialect, Bytes *source);

#endif
