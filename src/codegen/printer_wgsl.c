/* The WGSL dialect.
 *
 * WGSL lets a driver rearrange float arithmetic and assume that nothing is NaN, infinite or a
 * negative zero. A driver cannot rearrange what it cannot see, so an operand is hidden where that
 * matters: its bits are XORed with a zero that is known only at run time. */
#include "codegen/printer_wgsl.h"

#include <inttypes.h>

enum {
    TYPES_FLOAT = TYPES_F32 | TYPES_F64,
    TYPES_LONG = TYPES_I64 | TYPES_U64,
    TYPES_SHORT = TYPES_I32 | TYPES_U32,
};

/* The dialect's own fields are $C, a float constant; $-, a float negated; $N, a test that no
 * operand is NaN; $<, whether one float is less than another; $L and $S, a load and a store; $W, a
 * word of a load; and $|, an atomic OR. */
static const Spelling SPELLINGS[] = {
    {IR_CONSTANT, TYPES_LONG, TYPES_ANY, "bitcast<$t>($ilu)"},
    {IR_CONSTANT, TYPES_FLOAT, TYPES_ANY, "$C"},
    {IR_PARAM, TYPES_ANY, TYPES_ANY, "params.p$i"},
    {IR_THREAD_ID, TYPES_ANY, TYPES_ANY, "thread_id.x"},
    {IR_GROUP_ID, TYPES_ANY, TYPES_ANY, "group_id.$a"},
    {IR_GROUP_COUNT, TYPES_ANY, TYPES_ANY, "group_count.$a"},

    {IR_NEG, TYPES_FLOAT, TYPES_ANY, "$-"},
    {IR_ABS, TYPES_ANY, TYPES_ANY, "bitcast<$t>(bitcast<$u>($0) & magnitude_$u)"},
    {IR_ROUND, TYPES_ANY, TYPES_ANY, "round($0)"},
    {IR_FAST_EXP2, TYPES_ANY, TYPES_ANY, "exp2($0)"},
    {IR_FAST_LOG2, TYPES_ANY, TYPES_ANY, "log2($0)"},
    {IR_FAST_RECIPROCAL, TYPES_ANY, TYPES_ANY, "1.0f / $0"},
    {IR_LEADING_ZEROS, TYPES_ANY, TYPES_ANY, "countLeadingZeros($0)"},
    {IR_MUL_HIGH, TYPES_ANY, TYPES_ANY, "mul_high($0, $1)"},
    {IR_EQUAL, TYPES_ANY, TYPES_FLOAT, "($0 == $1)$N"},
    {IR_NOT_EQUAL, TYPES_ANY, TYPES_FLOAT, "!(($0 == $1)$N)"},
    {IR_LESS, TYPES_ANY, TYPES_FLOAT, "$<"},
    {IR_LESS_EQUAL, TYPES_ANY, TYPES_FLOAT, "($0 <= $1)$N"},
    {IR_SELECT, TYPES_ANY, TYPES_ANY, "select($2, $1, $0)"},

    /* Widths change only between unsigned types. Mesa 22 miscompiles a comparison of a widened
     * signed number with a constant. */
    {IR_CONVERT, TYPES_LONG, TYPES_I32, "$t((u64(u32($0 >> 31)) << 32) | u64(u32($0)))"},
    {IR_CONVERT, TYPES_LONG, TYPES_U32, "$t(u64($0))"},
    {IR_CONVERT, TYPES_SHORT, TYPES_LONG, "$t(u32(u64($0)))"},
    {IR_BITCAST, TYPES_ANY, TYPES_ANY, "bitcast<$t>($0)"},
    {IR_JOIN, TYPES_ANY, TYPES_ANY, "bitcast<$t>((u64($1) << 32) | u64($0))"},
    {IR_LOW, TYPES_ANY, TYPES_ANY, "u32(bitcast<u64>($0))"},
    {IR_HIGH, TYPES_ANY, TYPES_ANY, "u32(bitcast<u64>($0) >> 32)"},

    {IR_LOAD, TYPES_ANY, TYPES_ANY, "let $v = $L;"},
    {IR_WORD, TYPES_ANY, TYPES_ANY, "$W"},
    {IR_SAMPLE, TYPES_ANY, TYPES_ANY,
     "let $v = textureSampleLevel($m, sampler$i, place_$r($0, $*), 0.0);"},
    {IR_STORE, TYPES_ANY, TYPES_ANY, "$S"},
    {IR_ATOMIC_ADD, TYPES_U32, TYPES_ANY, "atomicAdd(&$m[u32($0)], $1)"},
    {IR_ATOMIC_MIN, TYPES_U32, TYPES_ANY, "atomicMin(&$m[u32($0)], $1)"},
    {IR_ATOMIC_MAX, TYPES_U32, TYPES_ANY, "atomicMax(&$m[u32($0)], $1)"},
    {IR_ATOMIC_MIN, TYPES_I32, TYPES_ANY, "clamp_$m(u32($0), i32(0x80000000u), $1)"},
    {IR_ATOMIC_MAX, TYPES_I32, TYPES_ANY, "clamp_$m(u32($0), $1, 0x7FFFFFFF)"},
    {IR_ATOMIC_AND, TYPES_ANY, TYPES_ANY, "atomicAnd(&$m[u32($0)], $1)"},
    {IR_ATOMIC_OR, TYPES_ANY, TYPES_ANY, "$|"},
    {IR_ATOMIC_EXCHANGE, TYPES_ANY, TYPES_ANY, "atomicExchange(&$m[u32($0)], $1)"},
    {IR_ATOMIC_COMPARE_SWAP, TYPES_U32, TYPES_ANY, "compare_swap_$m(u32($0), $1, $2)"},
    {IR_BARRIER, TYPES_ANY, TYPES_ANY, "workgroupBarrier();"},
    {IR_SHUFFLE_XOR, TYPES_ANY, TYPES_ANY, "subgroupShuffleXor($0, $1)"},

    {IR_LOOP, TYPES_ANY, TYPES_ANY, "loop {"},
    /* Not a loop, because wgpu gives each of those a 64-bit counter. */
    {IR_BLOCK, TYPES_ANY, TYPES_ANY, "switch 0u { default: {"},
};

/* Floats */

typedef struct {
    const char *name, *bits_name, *bits_suffix;
    uint64_t sign, infinity;
} FloatFormat;

static const FloatFormat *format_of(IrType type) {
    static const FloatFormat narrow = {"f32", "u32", "u", UINT64_C(1) << 31, 0x7F800000};
    static const FloatFormat wide = {"f64", "u64", "lu", UINT64_C(1) << 63, UINT64_C(0x7FF) << 52};
    return type == IR_F64 ? &wide : &narrow;
}

static const IrInstruction *operand_of(const Ir *ir, const IrInstruction *instruction, int index) {
    return &ir->code.items[instruction->operands[index]];
}

static uint64_t magnitude_of(const IrInstruction *constant) {
    return constant->immediate & ~format_of(constant->type)->sign;
}

/* Zeros, infinities and NaN are hidden from the start. */
static void print_constant(const IrInstruction *constant, Bytes *source) {
    const FloatFormat *format = format_of(constant->type);
    bytes_print(source, "bitcast<%s>(0x%" PRIX64 "%s", format->name, constant->immediate,
                format->bits_suffix);
    if (magnitude_of(constant) == 0 || magnitude_of(constant) >= format->infinity) {
        bytes_print(source, " ^ zero0_%s", format->bits_name);
    }
    bytes_print(source, ")");
}

/* Whether a driver can find no arithmetic behind a float. */
static bool is_opaque(const Ir *ir, const IrInstruction *value) {
    if (ir_is_loose(value)) return false;
    if (value->op == IR_CONSTANT || value->op == IR_NEG || value->op == IR_ABS) return true;
    if (value->op != IR_BITCAST && value->op != IR_JOIN) return false;
    const IrInstruction *bits = operand_of(ir, value, 0);
    if (bits->op != IR_WORD) return bits->op == IR_PARAM || bits->op == IR_SHIFT_LEFT;
    /* A thread's own store to a buffer may be forwarded to its load. */
    const IrMemory *memory = &ir->memories.items[operand_of(ir, bits, 0)->memory];
    return memory->is_shared || !memory->is_written;
}

/* Sums of products and polynomials stay bare, for speed. Drivers regroup a chain of fused
 * operations only to merge constant factors. */
static bool is_bare_chain(const Ir *ir, const IrInstruction *fma, const IrInstruction *operand) {
    return (operand->op == IR_FMA || operand->op == IR_GET) &&
           operand_of(ir, fma, 0)->op != IR_CONSTANT && operand_of(ir, fma, 1)->op != IR_CONSTANT;
}

static bool must_hide(const Ir *ir, const IrInstruction *instruction, int index) {
    const IrInstruction *operand = operand_of(ir, instruction, index);
    if (!ir_is_float(operand->type) || ir_is_loose(instruction)) return false;
    switch (instruction->op) {
    case IR_FMA:
        return !is_opaque(ir, operand) && !is_bare_chain(ir, instruction, operand) &&
               operand->op != IR_MIN;
    /* One bare power, of a product whose own factors are hidden, has nothing to be merged with. */
    case IR_MUL: return !is_opaque(ir, operand) && (index == 1 || operand->op != IR_FAST_EXP2);
    case IR_FAST_EXP2: return !is_opaque(ir, operand) && operand->op != IR_MUL;
    /* x - x is not always 0, x / x is not always 1, and x / c is not x * (1 / c). */
    case IR_SUB: return !is_opaque(ir, operand) || (index == 1 && operand->op != IR_CONSTANT);
    case IR_DIV: return !is_opaque(ir, operand) || index == 1;
    case IR_ADD:
    case IR_SQRT:
    case IR_FAST_LOG2:
    case IR_FAST_RECIPROCAL:
    case IR_EQUAL:
    case IR_NOT_EQUAL:
    case IR_LESS:
    case IR_LESS_EQUAL:
    case IR_CONVERT: return !is_opaque(ir, operand);
    default: return false;
    }
}

/* What is subtracted or divided by has a zero of its own, so it never matches the other side. */
static void print_hidden(const Ir *ir, const IrInstruction *instruction, int index, Bytes *source) {
    const FloatFormat *format = format_of(operand_of(ir, instruction, index)->type);
    int zero = index == 1 && (instruction->op == IR_SUB || instruction->op == IR_DIV);
    bytes_print(source, "bitcast<%s>(bitcast<%s>(v%" PRIu32 ") ^ zero%d_%s)", format->name,
                format->bits_name, instruction->operands[index], zero, format->bits_name);
}

static void print_negation(const IrInstruction *negation, Bytes *source) {
    const FloatFormat *format = format_of(negation->type);
    if (ir_is_loose(negation)) {
        bytes_print(source, "-v%" PRIu32, negation->operands[0]);
    } else {
        bytes_print(source, "bitcast<%s>(bitcast<%s>(v%" PRIu32 ") ^ sign_%s)", format->name,
                    format->bits_name, negation->operands[0], format->bits_name);
    }
}

static void print_nan_tests(const Ir *ir, const IrInstruction *comparison, Bytes *source) {
    int count = comparison->operands[0] == comparison->operands[1] ? 1 : 2;
    for (int i = 0; i < count; i++) {
        const IrInstruction *operand = operand_of(ir, comparison, i);
        const FloatFormat *format = format_of(operand->type);
        if (operand->op == IR_CONSTANT && magnitude_of(operand) <= format->infinity) continue;
        bytes_print(source, " & ((bitcast<%s>(v%" PRIu32 ") & magnitude_%s) <= 0x%" PRIX64 "%s)",
                    format->bits_name, comparison->operands[i], format->bits_name, format->infinity,
                    format->bits_suffix);
    }
}

static bool is_positive_normal(const IrInstruction *value) {
    return value->op == IR_CONSTANT && value->type == IR_F32 && value->immediate >= 1 << 23 &&
           value->immediate <= format_of(IR_F32)->infinity;
}

static void print_compared(const Ir *ir, const IrInstruction *less, int index, Bytes *source) {
    if (must_hide(ir, less, index)) {
        print_hidden(ir, less, index, source);
    } else {
        bytes_print(source, "v%" PRIu32, less->operands[index]);
    }
}

/* Against a positive constant, the bits can be compared instead, which rules out NaN for free. */
static void print_less(const Ir *ir, const IrInstruction *less, Bytes *source) {
    const IrInstruction *left = operand_of(ir, less, 0);
    const IrInstruction *right = operand_of(ir, less, 1);
    if (is_positive_normal(left)) {
        bytes_print(source, "bitcast<u32>(v%" PRIu32 ") - %" PRIu64 "u < %" PRIu64 "u",
                    less->operands[1], left->immediate + 1,
                    format_of(IR_F32)->infinity - left->immediate);
    } else if (is_positive_normal(right) && left->op == IR_ABS) {
        bytes_print(source, "bitcast<u32>(v%" PRIu32 ") < %" PRIu64 "u", less->operands[0],
                    right->immediate);
    } else {
        bytes_print(source, "(");
        print_compared(ir, less, 0, source);
        bytes_print(source, " < ");
        print_compared(ir, less, 1, source);
        bytes_print(source, ")");
        print_nan_tests(ir, less, source);
    }
}

static void print_masks(IrType type, Bytes *source) {
    const FloatFormat *format = format_of(type);
    const char *bits = format->bits_name;
    for (int i = 0; i < WGSL_ZERO_WORDS; i++) {
        bytes_print(source, "  let zero%d_%s = %s(params.zero%d)%s;\n", i, bits, bits, i,
                    type == IR_F64 ? " << 32" : "");
    }
    bytes_print(source, "  let sign_%s = zero1_%s ^ 0x%" PRIX64 "%s;\n", bits, bits, format->sign,
                format->bits_suffix);
    bytes_print(source, "  let magnitude_%s = ~sign_%s;\n", bits, bits);
}

/* Memory. Each is an array of elements of `widest_access` words, which wgsl_print() may have
 * lowered. An access of another width is made of parts: whole elements, or single words. */

static uint32_t part_words(const Ir *ir, const IrInstruction *access) {
    uint32_t element_words = ir->memories.items[access->memory].widest_access;
    return access->immediate >= element_words ? element_words : 1;
}

static void print_part(const Ir *ir, const IrInstruction *access, uint32_t part, Bytes *source) {
    uint32_t element_words = ir->memories.items[access->memory].widest_access;
    IrValue index = access->operands[0];
    bytes_print(source, "m%d[(u32(v%" PRIu32 ") >> %" PRIu32 ")", access->memory, index,
                element_words / 2);
    if (access->immediate < element_words) {
        bytes_print(source, "][(u32(v%" PRIu32 ") & %" PRIu32 ")", index, element_words - 1);
    }
    if (part) bytes_print(source, " + %" PRIu32, part);
    bytes_print(source, "]");
}

static void print_words_type(uint32_t words, Bytes *source) {
    if (words == 1) {
        bytes_print(source, "u32");
    } else {
        bytes_print(source, "vec%" PRIu32 "u", words);
    }
}

static void print_load(const Ir *ir, const IrInstruction *load, Bytes *source) {
    bool is_atomic = ir->memories.items[load->memory].has_atomics;
    print_words_type((uint32_t)load->immediate, source);
    for (uint32_t part = 0; part < load->immediate / part_words(ir, load); part++) {
        bytes_print(source, "%s%s", part ? ", " : "(", is_atomic ? "atomicLoad(&" : "");
        print_part(ir, load, part, source);
        if (is_atomic) bytes_print(source, ")");
    }
    bytes_print(source, ")");
}

static void print_word(const Ir *ir, const IrInstruction *word, Bytes *source) {
    bytes_print(source, "v%" PRIu32, word->operands[0]);
    if (operand_of(ir, word, 0)->immediate > 1) bytes_print(source, ".%c", "xyzw"[word->immediate]);
}

static void print_store(const Ir *ir, const IrInstruction *store, Bytes *source) {
    bool is_atomic = ir->memories.items[store->memory].has_atomics;
    uint32_t words = part_words(ir, store);
    for (uint32_t part = 0; part < store->immediate / words; part++) {
        bytes_print(source, "%s%s", part ? " " : "", is_atomic ? "atomicStore(&" : "");
        print_part(ir, store, part, source);
        bytes_print(source, "%s", is_atomic ? ", " : " = ");
        print_words_type(words, source);
        for (uint32_t i = 0; i < words; i++) {
            bytes_print(source, "%sv%" PRIu32, i ? ", " : "(",
                        store->operands[1 + part * words + i]);
        }
        bytes_print(source, "%s", is_atomic ? "));" : ");");
    }
}

/* An OR with 0 is how the kernel language reads atomically. A load takes no turn at the word. */
static void print_atomic_or(const Ir *ir, const IrInstruction *atomic, Bytes *source) {
    const IrInstruction *bits = operand_of(ir, atomic, 1);
    const bool only_reads = bits->op == IR_CONSTANT && bits->immediate == 0;
    bytes_print(source, "atomic%s(&m%d[u32(v%" PRIu32 ")]", only_reads ? "Load" : "Or",
                atomic->memory, atomic->operands[0]);
    if (!only_reads) bytes_print(source, ", v%" PRIu32, atomic->operands[1]);
    bytes_print(source, ")");
}

/* WGSL's exchange may fail for no reason, and an array of atomics is either signed or not. */
static void print_atomic_helpers(size_t memory, Bytes *source) {
    bytes_print(source,
                "fn compare_swap_m%zu(i: u32, expected: u32, replacement: u32) -> u32 {\n"
                "  var old: u32;\n"
                "  loop {\n"
                "    let result = atomicCompareExchangeWeak(&m%zu[i], expected, replacement);\n"
                "    old = result.old_value;\n"
                "    if (result.exchanged | (old != expected)) { break; }\n"
                "  }\n"
                "  return old;\n"
                "}\n"
                "fn clamp_m%zu(i: u32, bottom: i32, top: i32) -> i32 {\n"
                "  var old = atomicLoad(&m%zu[i]);\n"
                "  loop {\n"
                "    let wanted = u32(min(max(i32(old), bottom), top));\n"
                "    if (wanted == old) { break; }\n"
                "    let result = atomicCompareExchangeWeak(&m%zu[i], old, wanted);\n"
                "    if (result.exchanged) { break; }\n"
                "    old = result.old_value;\n"
                "  }\n"
                "  return i32(old);\n"
                "}\n",
                memory, memory, memory, memory, memory);
}

static void print_samplers(const Ir *ir, Bytes *source) {
    for (uint32_t i = 0; i < SAMPLER_COUNT; i++) {
        bytes_print(source, "@group(0) @binding(%" PRIu32 ") var sampler%" PRIu32 ": sampler;\n",
                    ir->buffer_count + 1 + i, i);
    }
    bytes_print(source, "fn place_2(x: f32, y: f32, z: f32) -> vec2f { return vec2f(x, y); }\n"
                        "fn place_3(x: f32, y: f32, z: f32) -> vec3f { return vec3f(x, y, z); }\n");
}

static void print_memory(const IrMemory *memory, size_t index, Bytes *source) {
    if (memory->texture_rank) {
        bytes_print(source, "@group(0) @binding(%zu) var m%zu: texture_%" PRIu32 "d<f32>;\n", index,
                    index, memory->texture_rank);
        return;
    }
    if (memory->is_shared) {
        if (!memory->words) return;
        bytes_print(source, "var<workgroup>");
    } else {
        bytes_print(source, "@group(0) @binding(%zu) var<storage, %s>", index,
                    memory->is_written ? "read_write" : "read");
    }
    bytes_print(source, " m%zu: array<", index);
    if (memory->has_atomics) {
        bytes_print(source, "atomic<u32>");
    } else {
        print_words_type(memory->widest_access, source);
    }
    if (memory->is_shared) bytes_print(source, ", %" PRIu32, memory->words / memory->widest_access);
    bytes_print(source, ">;\n");
    if (memory->has_atomics) print_atomic_helpers(index, source);
}

/* The whole kernel */

static bool print_field(const Ir *ir, const IrInstruction *instruction, char letter,
                        Bytes *source) {
    switch (letter) {
    case 'C': print_constant(instruction, source); return true;
    case '-': print_negation(instruction, source); return true;
    case 'N': print_nan_tests(ir, instruction, source); return true;
    case '<': print_less(ir, instruction, source); return true;
    case 'L': print_load(ir, instruction, source); return true;
    case '|': print_atomic_or(ir, instruction, source); return true;
    case 'W': print_word(ir, instruction, source); return true;
    case 'S': print_store(ir, instruction, source); return true;
    case '0':
    case '1':
    case '2':
        if (!must_hide(ir, instruction, letter - '0')) return false;
        print_hidden(ir, instruction, letter - '0', source);
        return true;
    default: return false;
    }
}

static bool has_type(const Ir *ir, IrType type) {
    for (size_t i = 0; i < ir->code.count; i++) {
        if (ir->code.items[i].type == type) return true;
    }
    return false;
}

static void begin(const Ir *ir, Bytes *source) {
    for (size_t i = 0; i < ir->memories.count; i++) print_memory(&ir->memories.items[i], i, source);
    if (printer_has_textures(ir)) print_samplers(ir, source);
    bytes_print(source, "struct Params {");
    for (int i = 0; i < WGSL_ZERO_WORDS; i++) bytes_print(source, " zero%d: u32,", i);
    for (uint32_t i = 0; i < ir->param_words; i++) bytes_print(source, " p%" PRIu32 ": u32,", i);
    bytes_print(source,
                " }\n"
                "@group(0) @binding(%" PRIu32 ") var<uniform> params: Params;\n\n"
                "@compute @workgroup_size(%" PRIu32 ")\n"
                "fn " PRINTER_ENTRY_PREFIX "%s(\n"
                "    @builtin(local_invocation_id) thread_id: vec3u,\n"
                "    @builtin(workgroup_id) group_id: vec3u,\n"
                "    @builtin(num_workgroups) group_count: vec3u) {\n",
                ir->buffer_count, ir->group_size, ir->name);
    if (has_type(ir, IR_F32)) print_masks(IR_F32, source);
    if (has_type(ir, IR_F64)) print_masks(IR_F64, source);
}

static const Dialect WGSL_DIALECT = {
    .begin = begin,
    .variable = "var x$i: $t;",
    .value = "let $v = ",
    .block_end = "} }",
    .spellings = SPELLINGS,
    .spelling_count = COUNT_OF(SPELLINGS),
    .print_field = print_field,
};

static const char MUL_HIGH_BY_U64[] =
    "fn mul_high(a: u32, b: u32) -> u32 { return u32((u64(a) * u64(b)) >> 32); }\n";

static const char MUL_HIGH_BY_HALVES[] =
    "fn mul_high(a: u32, b: u32) -> u32 {\n"
    "  let first = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);\n"
    "  let second = (a & 0xFFFF) * (b >> 16) + (first & 0xFFFF);\n"
    "  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);\n"
    "}\n";

static void choose_elements(Ir *ir, bool stores_components) {
    for (size_t i = 0; i < ir->memories.count; i++) {
        IrMemory *memory = &ir->memories.items[i];
        if (memory->has_atomics || !memory->widest_access) memory->widest_access = 1;
    }
    for (size_t i = 0; i < ir->code.count && !stores_components; i++) {
        const IrInstruction *store = &ir->code.items[i];
        if (store->op != IR_STORE) continue;
        uint32_t *words = &ir->memories.items[store->memory].widest_access;
        if (store->immediate < *words) *words = (uint32_t)store->immediate;
    }
}

plait_status wgsl_print(const Ir *ir, const Target *target, bool stores_components, Bytes *source) {
    Bytes memories = {0};
    bytes_append(&memories, ir->memories.items, ir->memories.count * sizeof(IrMemory));
    plait_status status = bytes_status(&memories);
    if (status == PLAIT_OK) {
        Ir narrowed = *ir;
        narrowed.memories.items = (IrMemory *)memories.data;
        choose_elements(&narrowed, stores_components);
        bytes_print(source, "%s",
                    target_has(target, PLAIT_FEATURE_I64) ? MUL_HIGH_BY_U64 : MUL_HIGH_BY_HALVES);
        status = printer_print(&narrowed, &WGSL_DIALECT, source);
    }
    bytes_free(&memories);
    return status;
}
