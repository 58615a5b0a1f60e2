#include "codegen/printer_opencl.h"

#include <inttypes.h>

/* The built-in vector types are aligned to their size, so each moves in one access. A single word
 * is spread over a vector when it is loaded, so that it too has an `x`. */
static const char PRELUDE[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "typedef int i32; typedef uint u32; typedef float f32;\n"
    "typedef uint stored1; typedef uint2 stored2; typedef uint4 stored4;\n"
    "typedef uint2 loaded1; typedef uint2 loaded2; typedef uint4 loaded4;\n"
    "typedef ushort __attribute__((may_alias)) half_word;\n"
    "#define i32(x) ((int)(x))\n"
    "#define u32(x) ((uint)(x))\n"
    "#define i64(x) ((long)(x))\n"
    "#define u64(x) ((ulong)(x))\n"
    "#define f32(x) ((float)(x))\n"
    "#define f64(x) ((double)(x))\n"
    "#define HELPER static inline __attribute__((always_inline))\n"
    "#ifdef PLAIT_NO_FMA\n"
    "#define fma_f32(a, b, c) ((a) * (b) + (c))\n"
    "#else\n"
    "#define fma_f32(a, b, c) fma(a, b, c)\n"
    "#endif\n";

/* NVIDIA's assembler may contract any product that does not name its rounding. */
static const char PTX_HELPERS[] =
    "#define PRODUCT(T, r) HELPER T product_##T(T a, T b) { \\\n"
    "  T y; __asm__(\"mul.rn.\" #T \" %0, %1, %2;\" : \"=\" r(y) : r(a), r(b)); return y; }\n"
    "#define UNARY(name, op, Y, y_kind, X, x_kind) HELPER Y name(X x) { \\\n"
    "  Y y; __asm__(op \" %0, %1;\" : y_kind(y) : x_kind(x)); return y; }\n"
    "UNARY(fast_exp2, \"ex2.approx.ftz.f32\", f32, \"=f\", f32, \"f\")\n"
    "UNARY(fast_log2, \"lg2.approx.ftz.f32\", f32, \"=f\", f32, \"f\")\n"
    "UNARY(fast_reciprocal, \"rcp.approx.ftz.f32\", f32, \"=f\", f32, \"f\")\n"
    "UNARY(to_f16, \"cvt.rn.f16.f32\", ushort, \"=h\", f32, \"f\")\n"
    "UNARY(from_f16, \"cvt.f32.f16\", f32, \"=f\", ushort, \"h\")\n"
    "HELPER u32 shuffle_xor(u32 x, u32 mask) {\n"
    "  u32 y;\n"
    "  __asm__ __volatile__(\"shfl.sync.bfly.b32 %0, %1, %2, 0x1f, 0xffffffff;\"\n"
    "                       : \"=r\"(y) : \"r\"(x), \"r\"(mask));\n"
    "  return y; }\n"
    "HELPER f32 atomic_add_f32(__global u32 *place, f32 x) {\n"
    "  f32 y;\n"
    "  __asm__ __volatile__(\"atom.global.add.f32 %0, [%1], %2;\"\n"
    "                       : \"=f\"(y) : \"l\"(place), \"f\"(x) : \"memory\");\n"
    "  return y; }\n";

/* The native_ functions promise no accuracy. The zero among the arguments, which the compiler
 * cannot see, keeps it from dropping a conversion to f16 and back. */
static const char PORTABLE_HELPERS[] =
    "#define PRODUCT(T, r) HELPER T product_##T(T a, T b) { return a * b; }\n"
    "#define fast_exp2(x) exp2(x)\n"
    "#define fast_log2(x) log2(x)\n"
    "#define fast_reciprocal(x) (1.0f / (x))\n"
    "HELPER u32 f16_bits(f32 x) { half_word y; vstore_half_rte(x, 0, (half *)&y); return y; }\n"
    "#define to_f16(x) (f16_bits(x) ^ ARGUMENTS.zero)\n"
    "HELPER f32 from_f16(u32 x) { half_word y = x; return vload_half(0, (const half *)&y); }\n";

static const char TEXTURE_HELPERS[] =
    "#define SAMPLER(i, address, filter) __constant sampler_t sampler##i = \\\n"
    "  CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_##address | CLK_FILTER_##filter;\n"
    "SAMPLER(0, CLAMP_TO_EDGE, NEAREST) SAMPLER(1, CLAMP_TO_EDGE, LINEAR)\n"
    "SAMPLER(2, REPEAT, LINEAR)\n"
    "#define place_2(x, y, z) (float2)(x, y)\n"
    "#define place_3(x, y, z) (float4)(x, y, z, 0)\n";

static const Spelling SPELLINGS[] = {
    {IR_CONSTANT, TYPES_BOOL, TYPES_ANY, "$i"},
    {IR_CONSTANT, TYPES_I64 | TYPES_U64, TYPES_ANY, "$t($iul)"},
    {IR_CONSTANT, TYPES_F32, TYPES_ANY, "as_float($xu)"},
    {IR_CONSTANT, TYPES_F64, TYPES_ANY, "as_double($xul)"},
    {IR_PARAM, TYPES_ANY, TYPES_ANY, "ARGUMENTS.params[$i]"},
    {IR_THREAD_ID, TYPES_ANY, TYPES_ANY, "u32(get_local_id(0))"},
    {IR_GROUP_ID, TYPES_ANY, TYPES_ANY, "u32(get_group_id($i))"},
    {IR_GROUP_COUNT, TYPES_ANY, TYPES_ANY, "u32(get_num_groups($i))"},

    {IR_FAST_EXP2, TYPES_ANY, TYPES_ANY, "fast_exp2($0)"},
    {IR_FAST_LOG2, TYPES_ANY, TYPES_ANY, "fast_log2($0)"},
    {IR_FAST_RECIPROCAL, TYPES_ANY, TYPES_ANY, "fast_reciprocal($0)"},
    {IR_LEADING_ZEROS, TYPES_ANY, TYPES_ANY, "clz($0)"},
    {IR_MUL, TYPES_F32 | TYPES_F64, TYPES_ANY, "product_$t($0, $1)"},
    {IR_MUL_HIGH, TYPES_ANY, TYPES_ANY, "mul_hi($0, $1)"},
    {IR_FMA, TYPES_F32, TYPES_ANY, "fma_f32($0, $1, $2)"},
    /* min() and max() are undefined for infinity. */
    {IR_MIN, TYPES_F32 | TYPES_F64, TYPES_ANY, "fmin($0, $1)"},
    {IR_MAX, TYPES_F32 | TYPES_F64, TYPES_ANY, "fmax($0, $1)"},

    {IR_BITCAST, TYPES_F32, TYPES_ANY, "as_float($0)"},
    {IR_BITCAST, TYPES_F64, TYPES_ANY, "as_double($0)"},
    {IR_BITCAST, TYPES_ANY, TYPES_F32, "$t(as_uint($0))"},
    {IR_BITCAST, TYPES_ANY, TYPES_F64, "$t(as_ulong($0))"},
    {IR_JOIN, TYPES_F64, TYPES_ANY, "as_double(upsample($1, $0))"},
    {IR_LOW, TYPES_ANY, TYPES_F64, "u32(as_ulong($0))"},
    {IR_HIGH, TYPES_ANY, TYPES_F64, "u32(as_ulong($0) >> 32)"},
    {IR_TO_F16_BITS, TYPES_ANY, TYPES_ANY, "to_f16($0)"},
    {IR_FROM_F16_BITS, TYPES_ANY, TYPES_ANY, "from_f16($0)"},

    {IR_LOAD, TYPES_ANY, TYPES_ANY, "const loaded$i $v = *($m_space const stored$i *)($m + $0);"},
    {IR_WORD, TYPES_ANY, TYPES_ANY, "$0.$a"},
    {IR_SAMPLE, TYPES_ANY, TYPES_ANY,
     "const float4 $v = read_imagef($m, sampler$i, place_$r($0, $*));"},
    {IR_STORE, TYPES_ANY, TYPES_ANY, "*($m_space stored$i *)($m + $0) = (stored$i)($*);"},
    {IR_STORE_8, TYPES_ANY, TYPES_ANY, "((__global uchar *)$m)[$0] = $1;"},
    {IR_STORE_16, TYPES_ANY, TYPES_ANY, "((__global half_word *)$m)[$0] = $1;"},

    {IR_ATOMIC_ADD, TYPES_F32, TYPES_ANY, "atomic_add_f32($m + $0, $1)"},
    {IR_ATOMIC_ADD, TYPES_ANY, TYPES_ANY, "atomic_add($m + $0, $1)"},
    {IR_ATOMIC_MIN, TYPES_ANY, TYPES_ANY, "atomic_min(($m_space $t *)($m + $0), $1)"},
    {IR_ATOMIC_MAX, TYPES_ANY, TYPES_ANY, "atomic_max(($m_space $t *)($m + $0), $1)"},
    {IR_ATOMIC_AND, TYPES_ANY, TYPES_ANY, "atomic_and($m + $0, $1)"},
    {IR_ATOMIC_OR, TYPES_ANY, TYPES_ANY, "atomic_or($m + $0, $1)"},
    {IR_ATOMIC_EXCHANGE, TYPES_ANY, TYPES_ANY, "atomic_xchg($m + $0, $1)"},
    {IR_ATOMIC_COMPARE_SWAP, TYPES_U64, TYPES_ANY,
     "atom_cmpxchg((__global u64 *)($m + $0), $1, $2)"},
    {IR_ATOMIC_COMPARE_SWAP, TYPES_ANY, TYPES_ANY, "atomic_cmpxchg($m + $0, $1, $2)"},
    {IR_BARRIER, TYPES_ANY, TYPES_ANY, "barrier(CLK_LOCAL_MEM_FENCE);"},
    {IR_SHUFFLE_XOR, TYPES_ANY, TYPES_ANY, "shuffle_xor($0, $1)"},
};

/* A device that lacks one of these refuses even its name. */
static void print_optional_types(const Ir *ir, Bytes *source) {
    uint32_t types = 0;
    bool has_wide_atomics = false;
    for (size_t i = 0; i < ir->variables.count; i++) types |= 1U << ir->variables.items[i];
    for (size_t i = 0; i < ir->code.count; i++) {
        const IrInstruction *instruction = &ir->code.items[i];
        types |= 1U << instruction->type;
        has_wide_atomics |=
            instruction->op == IR_ATOMIC_COMPARE_SWAP && instruction->type == IR_U64;
    }
    if (types & (TYPES_I64 | TYPES_U64)) {
        bytes_print(source, "typedef long i64; typedef ulong u64;\n");
    }
    if (types & TYPES_F64) {
        bytes_print(source, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                            "typedef double f64;\n"
                            "PRODUCT(f64, \"d\")\n");
    }
    if (has_wide_atomics) {
        bytes_print(source, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
    }
}

static void print_arguments_type(const Ir *ir, Bytes *source) {
    bytes_print(source, "typedef struct { u32 zero;");
    if (ir->buffer_count) bytes_print(source, " u32 offsets[%" PRIu32 "];", ir->buffer_count);
    if (ir->param_words) bytes_print(source, " u32 params[%" PRIu32 "];", ir->param_words);
    bytes_print(source, " } Arguments;\n"
                        "#ifdef PLAIT_ARGUMENTS_IN_MEMORY\n"
                        "#define ARGUMENTS_TYPE __global const Arguments *restrict\n"
                        "#define ARGUMENTS (*arguments)\n"
                        "#else\n"
                        "#define ARGUMENTS_TYPE const Arguments\n"
                        "#define ARGUMENTS arguments\n"
                        "#endif\n");
}

static const char *buffer_type(const IrMemory *memory) {
    return memory->is_written ? "__global u32 *" : "__global const u32 *";
}

static void print_entry_point(const Ir *ir, Bytes *source) {
    bytes_print(source,
                "\n__kernel __attribute__((reqd_work_group_size(%" PRIu32 ", 1, 1)))\n"
                "void " PRINTER_ENTRY_PREFIX "%s(\n",
                ir->group_size, ir->name);
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        const IrMemory *memory = &ir->memories.items[i];
        if (memory->texture_rank) {
            bytes_print(source, "    __read_only image%" PRIu32 "d_t m%" PRIu32 ",\n",
                        memory->texture_rank, i);
        } else {
            bytes_print(source, "    %srestrict start%" PRIu32 ",\n", buffer_type(memory), i);
        }
    }
    bytes_print(source, "    ARGUMENTS_TYPE arguments) {\n");
}

static void print_memory(const IrMemory *memory, size_t index, Bytes *source) {
    if (memory->texture_rank) return;
    bytes_print(source, "#define m%zu_space %s\n", index,
                memory->is_shared ? "__local" : "__global");
    if (!memory->is_shared) {
        bytes_print(source, "  %sm%zu = start%zu + (size_t)ARGUMENTS.offsets[%zu] * %d;\n",
                    buffer_type(memory), index, index, index, OPENCL_OFFSET_UNIT / 4);
    } else if (memory->words) {
        bytes_print(source,
                    "  __local u32 m%zu[%" PRIu32 "] __attribute__((aligned(%" PRIu32 ")));\n",
                    index, memory->words, 4 * memory->widest_access);
    }
}

static void begin(const Ir *ir, Bytes *source) {
    bytes_print(source, "%s#ifdef PLAIT_PTX\n%s#else\n%s#endif\nPRODUCT(f32, \"f\")\n", PRELUDE,
                PTX_HELPERS, PORTABLE_HELPERS);
    if (printer_has_textures(ir)) bytes_print(source, "%s", TEXTURE_HELPERS);
    print_optional_types(ir, source);
    print_arguments_type(ir, source);
    print_entry_point(ir, source);
    for (size_t i = 0; i < ir->memories.count; i++) print_memory(&ir->memories.items[i], i, source);
}

const Dialect OPENCL_DIALECT = {
    .spellings = SPELLINGS,
    .spelling_count = COUNT_OF(SPELLINGS),
    .begin = begin,
    .variable = "$t x$i = 0;",
    .value = "const $t $v = ",
    .block_end = "} while (0);",
};
