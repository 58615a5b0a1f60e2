#include "codegen/printer.h"

#include "core/error.h"

#include <inttypes.h>
#include <string.h>

static const Spelling COMMON_SPELLINGS[] = {
    {IR_CONSTANT, TYPES_BOOL, TYPES_ANY, "bool($i)"},
    {IR_CONSTANT, TYPES_U32, TYPES_ANY, "$iu"},
    {IR_CONSTANT, TYPES_I32, TYPES_ANY, "i32($iu)"},

    /* Signed overflow is undefined in C, so what may wrap is done unsigned. */
    {IR_NEG, TYPES_SIGNED, TYPES_ANY, "$t($u(0) - $u($0))"},
    {IR_ADD, TYPES_SIGNED, TYPES_ANY, "$t($u($0) + $u($1))"},
    {IR_SUB, TYPES_SIGNED, TYPES_ANY, "$t($u($0) - $u($1))"},
    {IR_MUL, TYPES_SIGNED, TYPES_ANY, "$t($u($0) * $u($1))"},
    {IR_SHIFT_LEFT, TYPES_SIGNED, TYPES_ANY, "$t($u($0) << $1)"},

    {IR_NEG, TYPES_U32 | TYPES_U64, TYPES_ANY, "$t(0) - $0"},
    {IR_NEG, TYPES_ANY, TYPES_ANY, "-$0"},
    {IR_NOT, TYPES_BOOL, TYPES_ANY, "!$0"},
    {IR_NOT, TYPES_ANY, TYPES_ANY, "~$0"},
    {IR_ABS, TYPES_ANY, TYPES_ANY, "fabs($0)"},
    {IR_SQRT, TYPES_ANY, TYPES_ANY, "sqrt($0)"},
    {IR_FLOOR, TYPES_ANY, TYPES_ANY, "floor($0)"},
    {IR_CEIL, TYPES_ANY, TYPES_ANY, "ceil($0)"},
    {IR_TRUNC, TYPES_ANY, TYPES_ANY, "trunc($0)"},
    {IR_ROUND, TYPES_ANY, TYPES_ANY, "rint($0)"},
    {IR_ADD, TYPES_ANY, TYPES_ANY, "$0 + $1"},
    {IR_SUB, TYPES_ANY, TYPES_ANY, "$0 - $1"},
    {IR_MUL, TYPES_ANY, TYPES_ANY, "$0 * $1"},
    {IR_DIV, TYPES_ANY, TYPES_ANY, "$0 / $1"},
    {IR_REM, TYPES_ANY, TYPES_ANY, "$0 % $1"},
    {IR_MIN, TYPES_ANY, TYPES_ANY, "min($0, $1)"},
    {IR_MAX, TYPES_ANY, TYPES_ANY, "max($0, $1)"},
    {IR_AND, TYPES_ANY, TYPES_ANY, "$0 & $1"},
    {IR_OR, TYPES_ANY, TYPES_ANY, "$0 | $1"},
    {IR_XOR, TYPES_BOOL, TYPES_ANY, "$0 != $1"},
    {IR_XOR, TYPES_ANY, TYPES_ANY, "$0 ^ $1"},
    {IR_SHIFT_LEFT, TYPES_ANY, TYPES_ANY, "$0 << $1"},
    {IR_SHIFT_RIGHT, TYPES_ANY, TYPES_ANY, "$0 >> $1"},
    {IR_EQUAL, TYPES_ANY, TYPES_ANY, "$0 == $1"},
    {IR_NOT_EQUAL, TYPES_ANY, TYPES_ANY, "$0 != $1"},
    {IR_LESS, TYPES_ANY, TYPES_ANY, "$0 < $1"},
    {IR_LESS_EQUAL, TYPES_ANY, TYPES_ANY, "$0 <= $1"},
    {IR_FMA, TYPES_ANY, TYPES_ANY, "fma($0, $1, $2)"},
    {IR_SELECT, TYPES_ANY, TYPES_ANY, "$0 ? $1 : $2"},

    /* A dialect spells the forms of these that involve floats. */
    {IR_BITCAST, TYPES_ANY, TYPES_ANY, "$t($0)"},
    {IR_JOIN, TYPES_ANY, TYPES_ANY, "$t((u64($1) << 32) | u64($0))"},
    {IR_LOW, TYPES_ANY, TYPES_ANY, "u32($0)"},
    {IR_HIGH, TYPES_ANY, TYPES_ANY, "u32(u64($0) >> 32)"},

    {IR_CONVERT, TYPES_ANY, TYPES_ANY, "$t($0)"},
    {IR_GET, TYPES_ANY, TYPES_ANY, "x$i"},
    {IR_SET, TYPES_ANY, TYPES_ANY, "x$i = $0;"},
    {IR_CHANNEL, TYPES_ANY, TYPES_ANY, "$0.$a"},
    {IR_IF, TYPES_ANY, TYPES_ANY, "if ($0) {"},
    {IR_ELSE, TYPES_ANY, TYPES_ANY, "} else {"},
    {IR_LOOP, TYPES_ANY, TYPES_ANY, "for (;;) {"},
    {IR_BLOCK, TYPES_ANY, TYPES_ANY, "do {"},
    {IR_BREAK, TYPES_ANY, TYPES_ANY, "break;"},
    {IR_END, TYPES_ANY, TYPES_ANY, "}"},
};

static const char *const TYPE_NAMES[] = {
    [IR_VOID] = "void",         [IR_BOOL] = "bool",         [IR_I32] = "i32",
    [IR_U32] = "u32",           [IR_I64] = "i64",           [IR_U64] = "u64",
    [IR_F32] = "f32",           [IR_F64] = "f64",           [IR_MATRIX_A] = "matrix_a",
    [IR_MATRIX_B] = "matrix_b", [IR_MATRIX_C] = "matrix_c",
};

typedef struct {
    const Ir *ir;
    const Dialect *dialect;
    Bytes *source;
    int depth;
    IrOp open_constructs[IR_MAX_NESTING + 1];
} Printer;

static bool types_include(uint32_t types, IrType type) {
    return types == TYPES_ANY || (types >> type & 1);
}

static const char *find_pattern(const Spelling *spellings, size_t count, const Ir *ir,
                                const IrInstruction *instruction) {
    IrType operand_type =
        instruction->operand_count ? ir->code.items[instruction->operands[0]].type : IR_VOID;
    for (const Spelling *spelling = spellings; spelling < spellings + count; spelling++) {
        if (spelling->op == instruction->op && types_include(spelling->types, instruction->type) &&
            types_include(spelling->operand_types, operand_type)) {
            return spelling->pattern;
        }
    }
    return NULL;
}

static void print_field(const Printer *printer, char field, const IrInstruction *instruction,
                        IrValue self) {
    Bytes *source = printer->source;
    switch (field) {
    case 'v': bytes_print(source, "v%" PRIu32, self); break;
    case 'm': bytes_print(source, "m%d", instruction->memory); break;
    case 't': bytes_print(source, "%s", TYPE_NAMES[instruction->type]); break;
    case 'u': bytes_print(source, "%s", ir_is_wide(instruction->type) ? "u64" : "u32"); break;
    case 'i': bytes_print(source, "%" PRIu64, instruction->immediate); break;
    case 'x': bytes_print(source, "0x%" PRIX64, instruction->immediate); break;
    case 'a': bytes_print(source, "%c", "xyzw"[instruction->immediate]); break;
    case 'r':
        bytes_print(source, "%" PRIu32,
                    printer->ir->memories.items[instruction->memory].texture_rank);
        break;
    case '*':
        for (int i = 1; i < instruction->operand_count; i++) {
            bytes_print(source, "%sv%" PRIu32, i > 1 ? ", " : "", instruction->operands[i]);
        }
        break;
    default: bytes_print(source, "v%" PRIu32, instruction->operands[field - '0']);
    }
}

static void print_pattern(const Printer *printer, const char *pattern,
                          const IrInstruction *instruction, IrValue self) {
    const Dialect *dialect = printer->dialect;
    Bytes *source = printer->source;
    for (const char *mark = strchr(pattern, '$'); mark; mark = strchr(pattern, '$')) {
        bytes_append(source, pattern, (size_t)(mark - pattern));
        if (!dialect->print_field ||
            !dialect->print_field(printer->ir, instruction, mark[1], source)) {
            print_field(printer, mark[1], instruction, self);
        }
        pattern = mark + 2;
    }
    bytes_append(source, pattern, strlen(pattern));
}

static void print_indentation(const Printer *printer) {
    bytes_print(printer->source, "%*s", 2 * (printer->depth + 1), "");
}

static void print_variables(const Printer *printer) {
    for (size_t i = 0; i < printer->ir->variables.count; i++) {
        IrInstruction variable = {.type = printer->ir->variables.items[i], .immediate = i};
        print_indentation(printer);
        print_pattern(printer, printer->dialect->variable, &variable, 0);
        bytes_print(printer->source, "\n");
    }
}

static plait_status print_instruction(Printer *printer, IrValue self) {
    const Ir *ir = printer->ir;
    const Dialect *dialect = printer->dialect;
    const IrInstruction *instruction = &ir->code.items[self];
    IrOp op = instruction->op;
    const char *pattern =
        find_pattern(dialect->spellings, dialect->spelling_count, ir, instruction);
    if (!pattern) {
        pattern = find_pattern(COMMON_SPELLINGS, COUNT_OF(COMMON_SPELLINGS), ir, instruction);
    }
    if (!pattern) {
        return FAIL(PLAIT_ERROR_KERNEL, "kernel %s: the dialect cannot spell operation %d on %s",
                    ir->name, (int)op, TYPE_NAMES[instruction->type]);
    }

    if (op == IR_ELSE || op == IR_END) printer->depth--;
    if (op == IR_END && printer->open_constructs[printer->depth] == IR_BLOCK) {
        pattern = dialect->block_end;
    }
    print_indentation(printer);
    bool has_value = instruction->type != IR_VOID;
    if (has_value) print_pattern(printer, dialect->value, instruction, self);
    print_pattern(printer, pattern, instruction, self);
    bytes_print(printer->source, "%s\n", has_value ? ";" : "");
    if (op == IR_IF || op == IR_ELSE || op == IR_LOOP || op == IR_BLOCK) {
        printer->open_constructs[printer->depth++] = op;
    }
    return PLAIT_OK;
}

bool printer_has_textures(const Ir *ir) {
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        if (ir->memories.items[i].texture_rank) return true;
    }
    return false;
}

plait_status printer_print(const Ir *ir, const Dialect *dialect, Bytes *source) {
    Printer printer = {.ir = ir, .dialect = dialect, .source = source};
    dialect->begin(ir, source);
    print_variables(&printer);
    for (IrValue value = 0; value < ir->code.count; value++) {
        TRY(print_instruction(&printer, value));
    }
    bytes_print(source, "}\n");
    return bytes_status(source);
}
