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

static const Spelling SPELLINGS[] = {
    {IR_CONSTANT, TYPES_I64 | TYPES_U64, TYPES_ANY, "$t($iull)"},
    {IR_CONSTANT, TYPES_F32, TYPES_ANY, "__uint_as_float($xu)"},
    {IR_CONSTANT, TYPES_F64, TYPES_ANY, "__longlong_as_double(i64($xull))"},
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
    {IR_STORE, TYPES_ANY, TYPES_ANY, "*(uint$i *)($m + $0) = make_uint$i($*);"},
    {IR_STORE_8, TYPES_ANY, TYPES_ANY, "((unsigned char *)$m)[$0] = $1;"},
    {IR_STORE_16, TYPES_ANY, TYPES_ANY, "((unsigned short *)$m)[$0] = $1;"},

    {IR_ATOMIC_ADD, TYPES_ANY, TYPES_ANY, "atomicAdd(($t *)($m + $0), $1)"},
    {IR_ATOMIC_MIN, TYPES_ANY, TYPES_ANY, "atomicMin(($t *)($m + $0), $1)"},
    {IR_ATOMIC_MAX, TYPES_ANY, TYPES_ANY, "atomicMax(($t *)($m + $0), $1)"},
    {IR_ATOMIC_AND, TYPES_ANY, TYPES_ANY, "atomicAnd($m + $0, $1)"},
    {IR_ATOMIC_OR, TYPES_ANY, TYPES_ANY, "atomicOr($m + $0, $1)"},
    {IR_ATOMIC_COMPARE_SWAP, TYPES_ANY, TYPES_ANY, "atomicCAS(($t *)($m + $0), $1, $2)"},
    {IR_BARRIER, TYPES_ANY, TYPES_ANY, "__syncthreads();"},
    {IR_SHUFFLE_XOR, TYPES_ANY, TYPES_ANY, "__shfl_xor_sync(0xFFFFFFFFu, $0, $1)"},
};

static void print_signature(const Ir *ir, Bytes *source) {
    bytes_print(source,
                "\nextern \"C\" __global__ void __launch_bounds__(%" PRIu32
                ") " PRINTER_ENTRY_PREFIX "%s(",
                ir->group_size, ir->name);
    const char *separator = "";
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        bytes_print(source, "%s\n    %su32 *__restrict__ m%" PRIu32, separator,
                    ir->memories.items[i].is_written ? "" : "const ", i);
        separator = ",";
    }
    if (ir->param_words) bytes_print(source, "%s\n    const Params params", separator);
    bytes_print(source, ") {\n");
}

static void begin(const Ir *ir, Bytes *source) {
    bytes_append(source, PRELUDE, sizeof PRELUDE - 1);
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
    .variable = "$t x$i = 0;",
    .value = "const $t $v = ",
    .block_end = "} while (false);",
    .spellings = SPELLINGS,
    .spelling_count = COUNT_OF(SPELLINGS),
};
