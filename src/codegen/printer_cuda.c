/* The CUDA C dialect. */
#include "codegen/printer.h"

#include <inttypes.h>

static const char PRELUDE[] =
    "typedef int i32;\n"
    "typedef unsigned u32;\n"
    "typedef long long i64;\n"
    "typedef unsigned long long u64;\n"
    "typedef float f32;\n"
    "typedef double f64;\n"
    "#define HELPER static __device__ __forceinline__\n"
    "#define APPROXIMATE(op) HELPER f32 fast_##op(f32 x) { \\\n"
    "  f32 y; asm(#op \".approx.ftz.f32 %0, %1;\" : \"=f\"(y) : \"f\"(x)); return y; }\n"
    "APPROXIMATE(ex2) APPROXIMATE(lg2) APPROXIMATE(rcp)\n"
    "HELPER u32 to_f16(f32 x) {\n"
    "  unsigned short y; asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(y) : \"f\"(x)); return y; }\n"
    "HELPER f32 from_f16(unsigned short x) {\n"
    "  f32 y; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"(x)); return y; }\n";

/* A 16 x 16 matrix is four blocks of 8 x 8, in the registers that mma.m16n8k16 takes. A block of a
 * factor is turned as it is loaded unless its lines run along k. */
static const char MATRIX_PRELUDE[] =
    "struct matrix_a { u32 r[4]; };\n"
    "typedef matrix_a matrix_b;\n"
    "struct matrix_c { f32 r[8]; };\n"
    "#define LANE (threadIdx.x % 32)\n"
    "#define LOAD_BLOCKS(how) asm volatile( \\\n"
    "  \"ldmatrix.sync.aligned.m8n8.x4\" how \".shared.b16 {%0, %1, %2, %3}, [%4];\" \\\n"
    "  : \"=r\"(f.r[0]), \"=r\"(f.r[1]), \"=r\"(f.r[2]), \"=r\"(f.r[3]) : \"r\"(address) : "
    "\"memory\")\n"
    "template <bool BY_COLUMNS> HELPER u32 block_start(u32 block, u32 line, u32 stride) {\n"
    "  return ((BY_COLUMNS ? block / 2 : block % 2) * 8 + line) * stride +\n"
    "         (BY_COLUMNS ? block % 2 : block / 2) * 4; }\n"
    "template <bool IS_SHARED, bool BY_COLUMNS, bool TURNS>\n"
    "HELPER matrix_a load_factor(const u32 *p, u32 stride) {\n"
    "  matrix_a f;\n"
    "  if (IS_SHARED) {\n"
    "    const u32 address = u32(__cvta_generic_to_shared(p)) +\n"
    "                        4 * block_start<BY_COLUMNS>(LANE / 8, LANE % 8, stride);\n"
    "    if (TURNS) LOAD_BLOCKS(\".trans\"); else LOAD_BLOCKS(\"\");\n"
    "    return f;\n"
    "  }\n"
    "  for (u32 i = 0; i < 4; i++) {\n"
    "    f.r[i] = p[block_start<BY_COLUMNS>(i, LANE / 4, stride) + LANE % 4];\n"
    "    if (TURNS) asm volatile(\"movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;\" : "
    "\"+r\"(f.r[i]));\n"
    "  }\n"
    "  return f; }\n"
    "template <bool BY_COLUMNS> HELPER u32 sum_place(u32 i, u32 stride) {\n"
    "  const u32 row = LANE / 4 + i / 2 % 2 * 8, column = LANE % 4 * 2 + i % 2 + i / 4 * 8;\n"
    "  return BY_COLUMNS ? column * stride + row : row * stride + column; }\n"
    "template <bool BY_COLUMNS> HELPER matrix_c load_sums(const u32 *p, u32 stride) {\n"
    "  matrix_c c;\n"
    "  for (u32 i = 0; i < 8; i++) c.r[i] = __uint_as_float(p[sum_place<BY_COLUMNS>(i, stride)]);\n"
    "  return c; }\n"
    "template <bool BY_COLUMNS> HELPER void store_sums(u32 *p, u32 stride, matrix_c c) {\n"
    "  for (u32 i = 0; i < 8; i += 2) {\n"
    "    const uint2 two = make_uint2(__float_as_uint(c.r[i]), __float_as_uint(c.r[i + 1]));\n"
    "    u32 *at = p + sum_place<BY_COLUMNS>(i, stride);\n"
    "    if (BY_COLUMNS) { at[0] = two.x; at[stride] = two.y; } else *(uint2 *)at = two;\n"
    "  } }\n"
    "HELPER matrix_c replace(matrix_c c, u32 i, f32 x) { c.r[i] = x; return c; }\n"
    "HELPER matrix_c multiply_add(matrix_a a, matrix_b b, matrix_c c) {\n"
    "  for (u32 i = 0; i < 2; i++) asm volatile(\n"
    "    \"mma.sync.aligned.m16n8k16.row.col.f32.\" FACTOR \".\" FACTOR \".f32 \"\n"
    "    \"{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\"\n"
    "    : \"+f\"(c.r[4 * i]), \"+f\"(c.r[4 * i + 1]), \"+f\"(c.r[4 * i + 2]), \"+f\"(c.r[4 * i + "
    "3])\n"
    "    : \"r\"(a.r[0]), \"r\"(a.r[1]), \"r\"(a.r[2]), \"r\"(a.r[3]), \"r\"(b.r[2 * i]), "
    "\"r\"(b.r[2 * i + 1]));\n"
    "  return c; }\n";

static const char TEXTURE_PRELUDE[] =
    "struct Texture { u64 samplers[3]; };\n"
    "#define SAMPLE(n, place) HELPER float4 sample_##n(u64 texture, f32 x, f32 y, f32 z) { \\\n"
    "  float4 t; asm(\"tex.\" #n \"d.v4.f32.f32 {%0, %1, %2, %3}, [%4, \" place \"];\" \\\n"
    "    : \"=f\"(t.x), \"=f\"(t.y), \"=f\"(t.z), \"=f\"(t.w) \\\n"
    "    : \"l\"(texture), \"f\"(x), \"f\"(y), \"f\"(z)); return t; }\n"
    "SAMPLE(2, \"{%5, %6}\") SAMPLE(3, \"{%5, %6, %7, %7}\")\n";
_Static_assert(SAMPLER_COUNT == 3, "a Texture has an object for each sampler");

static const Spelling SPELLINGS[] = {
    {IR_CONSTANT, TYPES_I64 | TYPES_U64, TYPES_ANY, "$t($iull)"},
    {IR_CONSTANT, TYPES_F32, TYPES_ANY, "__uint_as_float($xu)"},
    {IR_CONSTANT, TYPES_F64, TYPES_ANY, "__longlong_as_double(i64($xull))"},
    {IR_CONSTANT, TYPES_MATRIX_A | TYPES_MATRIX_B | TYPES_MATRIX_C, TYPES_ANY, "{}"},
    {IR_PARAM, TYPES_ANY, TYPES_ANY, "params.words[$i]"},
    {IR_THREAD_ID, TYPES_ANY, TYPES_ANY, "threadIdx.x"},
    {IR_GROUP_ID, TYPES_ANY, TYPES_ANY, "blockIdx.$a"},
    {IR_GROUP_COUNT, TYPES_ANY, TYPES_ANY, "gridDim.$a"},

    {IR_FAST_EXP2, TYPES_ANY, TYPES_ANY, "fast_ex2($0)"},
    {IR_FAST_LOG2, TYPES_ANY, TYPES_ANY, "fast_lg2($0)"},
    {IR_FAST_RECIPROCAL, TYPES_ANY, TYPES_ANY, "fast_rcp($0)"},
    {IR_LEADING_ZEROS, TYPES_ANY, TYPES_ANY, "u32(__clz(i32($0)))"},
    {IR_MUL_HIGH, TYPES_ANY, TYPES_ANY, "__umulhi($0, $1)"},

    {IR_BITCAST, TYPES_F32, TYPES_F32, "$0"},
    {IR_BITCAST, TYPES_F64, TYPES_F64, "$0"},
    {IR_BITCAST, TYPES_F32, TYPES_ANY, "__uint_as_float(u32($0))"},
    {IR_BITCAST, TYPES_F64, TYPES_ANY, "__longlong_as_double(i64($0))"},
    {IR_BITCAST, TYPES_ANY, TYPES_F32, "$t(__float_as_uint($0))"},
    {IR_BITCAST, TYPES_ANY, TYPES_F64, "$t(__double_as_longlong($0))"},
    {IR_JOIN, TYPES_F64, TYPES_ANY, "__hiloint2double(i32($1), i32($0))"},
    {IR_LOW, TYPES_ANY, TYPES_F64, "u32(__double2loint($0))"},
    {IR_HIGH, TYPES_ANY, TYPES_F64, "u32(__double2hiint($0))"},
    {IR_TO_F16_BITS, TYPES_ANY, TYPES_ANY, "to_f16($0)"},
    {IR_FROM_F16_BITS, TYPES_ANY, TYPES_ANY, "from_f16($0)"},

    /* The built-in vector types are aligned to their size, so each moves in one access. */
    {IR_LOAD, TYPES_ANY, TYPES_ANY, "const uint$i $v = *(const uint$i *)($m + $0);"},
    {IR_WORD, TYPES_ANY, TYPES_ANY, "$0.$a"},
    {IR_SAMPLE, TYPES_ANY, TYPES_ANY, "const float4 $v = sample_$r($m.samplers[$i], $0, $*);"},
    {IR_STORE, TYPES_ANY, TYPES_ANY, "*(uint$i *)($m + $0) = make_uint$i($*);"},
    {IR_STORE_8, TYPES_ANY, TYPES_ANY, "((unsigned char *)$m)[$0] = $1;"},
    {IR_STORE_16, TYPES_ANY, TYPES_ANY, "((unsigned short *)$m)[$0] = $1;"},

    {IR_ATOMIC_ADD, TYPES_ANY, TYPES_ANY, "atomicAdd(($t *)($m + $0), $1)"},
    {IR_ATOMIC_MIN, TYPES_ANY, TYPES_ANY, "atomicMin(($t *)($m + $0), $1)"},
    {IR_ATOMIC_MAX, TYPES_ANY, TYPES_ANY, "atomicMax(($t *)($m + $0), $1)"},
    {IR_ATOMIC_AND, TYPES_ANY, TYPES_ANY, "atomicAnd($m + $0, $1)"},
    {IR_ATOMIC_OR, TYPES_ANY, TYPES_ANY, "atomicOr($m + $0, $1)"},
    {IR_ATOMIC_EXCHANGE, TYPES_ANY, TYPES_ANY, "atomicExch($m + $0, $1)"},
    {IR_ATOMIC_COMPARE_SWAP, TYPES_ANY, TYPES_ANY, "atomicCAS(($t *)($m + $0), $1, $2)"},
    {IR_BARRIER, TYPES_ANY, TYPES_ANY, "__syncthreads();"},
    {IR_SHUFFLE_XOR, TYPES_ANY, TYPES_ANY, "__shfl_xor_sync(0xFFFFFFFFu, $0, $1)"},

    {IR_MATRIX_LOAD, TYPES_MATRIX_A, TYPES_ANY, "load_factor<$S, $i, $i>($m + $0, $1)"},
    {IR_MATRIX_LOAD, TYPES_MATRIX_B, TYPES_ANY, "load_factor<$S, $i, !$i>($m + $0, $1)"},
    {IR_MATRIX_LOAD, TYPES_MATRIX_C, TYPES_ANY, "load_sums<$i>($m + $0, $1)"},
    {IR_MATRIX_STORE, TYPES_ANY, TYPES_ANY, "store_sums<$i>($m + $0, $1, $2);"},
    {IR_MATRIX_BARRIER, TYPES_ANY, TYPES_ANY, "__syncwarp();"},
    {IR_MATRIX_MULTIPLY_ADD, TYPES_ANY, TYPES_ANY, "multiply_add($0, $1, $2)"},
    {IR_MATRIX_ELEMENT, TYPES_ANY, TYPES_ANY, "$0.r[$i]"},
    {IR_MATRIX_REPLACE, TYPES_ANY, TYPES_ANY, "replace($0, $i, $1)"},
};

/* $S is whether the memory is shared. */
static bool print_field(const Ir *ir, const IrInstruction *instruction, char letter,
                        Bytes *source) {
    if (letter == 'S') bytes_print(source, "%d", ir->memories.items[instruction->memory].is_shared);
    return letter == 'S';
}

static void print_signature(const Ir *ir, Bytes *source) {
    bytes_print(source,
                "\nextern \"C\" __global__ void __launch_bounds__(%" PRIu32
                ") " PRINTER_ENTRY_PREFIX "%s(",
                ir->group_size, ir->name);
    const char *separator = "";
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        const IrMemory *memory = &ir->memories.items[i];
        bytes_print(source, "%s\n    %s%s m%" PRIu32, separator, memory->is_written ? "" : "const ",
                    memory->texture_rank ? "Texture" : "u32 *__restrict__", i);
        separator = ",";
    }
    if (ir->param_words) bytes_print(source, "%s\n    const Params params", separator);
    bytes_print(source, ") {\n");
}

static void begin(const Ir *ir, Bytes *source) {
    bytes_append(source, PRELUDE, sizeof PRELUDE - 1);
    if (printer_has_textures(ir)) bytes_print(source, "%s", TEXTURE_PRELUDE);
    if (ir->matrix_dtype) {
        bytes_print(source, "#define FACTOR \"%s\"\n%s", plait_dtype_name(ir->matrix_dtype),
                    MATRIX_PRELUDE);
    }
    if (ir->param_words) {
        bytes_print(source, "struct Params { u32 words[%" PRIu32 "]; };\n", ir->param_words);
    }
    print_signature(ir, source);
    for (size_t i = ir->buffer_count; i < ir->memories.count; i++) {
        const IrMemory *memory = &ir->memories.items[i];
        if (!memory->words) continue;
        bytes_print(source, "  __shared__ __align__(%" PRIu32 ") u32 m%zu[%" PRIu32 "];\n",
                    4 * memory->widest_access, i, memory->words);
    }
}

const Dialect CUDA_DIALECT = {
    .begin = begin,
    .variable = "$t x$i = {};",
    .value = "const $t $v = ",
    .block_end = "} while (false);",
    .spellings = SPELLINGS,
    .spelling_count = COUNT_OF(SPELLINGS),
    .print_field = print_field,
};
