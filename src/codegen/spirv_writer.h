/* What the parts of the SPIR-V writer share while they translate one kernel. */
#ifndef PLAIT_CODEGEN_SPIRV_WRITER_H
#define PLAIT_CODEGEN_SPIRV_WRITER_H

#include "codegen/spirv.h"
#include "codegen/spirv_module.h"

enum { SPIRV_MAX_INPUTS = 5 };

/* The element types through which a buffer's bytes can be reached. */
typedef enum {
    VIEW_U8,
    VIEW_U16,
    VIEW_U32,
    VIEW_U32X2,
    VIEW_U32X4,
    VIEW_F32,
    VIEW_U64,
    VIEW_LINES, /* As VIEW_U32X4, but always within an array, where a matrix must lie. */
    VIEW_COUNT
} SpirvView;

typedef struct {
    SpvId base; /* A shared array's or texture's variable, or a buffer's address. */
    /* Made on first use: a descriptor's variable, or one that holds a restricted pointer. */
    SpvId variables[VIEW_COUNT];
} SpirvMemory;

typedef struct {
    SpirvModule module;
    const Ir *ir;
    const Target *target;
    SpvId glsl;      /* The GLSL.std.450 instruction set. */
    SpvId arguments; /* The uniform buffer, if there is anything in it. */
    SpvId *values;   /* Of each instruction. */
    SpirvMemory *memories;
    SpvId blocks[VIEW_COUNT][2]; /* The structs that hold each view: writable, and read-only. */
    SpvBuiltIn input_kinds[SPIRV_MAX_INPUTS];
    SpvId inputs[SPIRV_MAX_INPUTS];
    size_t input_count;
    SpvId matrix_types[3];
    SpvId image_types[2]; /* Of 2 and 3 axes. */
} SpirvWriter;

static inline SpvId spirv_operand(const SpirvWriter *writer, const IrInstruction *instruction,
                                  int index) {
    return writer->values[instruction->operands[index]];
}

static inline IrType spirv_operand_type(const SpirvWriter *writer, const IrInstruction *instruction,
                                        int index) {
    return writer->ir->code.items[instruction->operands[index]].type;
}

/* A built-in input of so many words, and one axis of a three-word one. */
SpvId spirv_load_input(SpirvWriter *writer, SpvBuiltIn kind, uint32_t words);
SpvId spirv_load_axis(SpirvWriter *writer, SpvBuiltIn kind, uint64_t axis);

/* Each translates one instruction, and gives its value if it has one. */

/* From IR_NEG to IR_FROM_F16_BITS. */
SpvId spirv_arithmetic(SpirvWriter *writer, const IrInstruction *instruction);
/* IR_PARAM, and from IR_LOAD to IR_ATOMIC_COMPARE_SWAP. */
SpvId spirv_access(SpirvWriter *writer, const IrInstruction *instruction);

/* IR_MATRIX_LOAD and IR_MATRIX_STORE, from IR_MATRIX_MULTIPLY_ADD on, and constant matrices. */
SpvId spirv_matrix(SpirvWriter *writer, const IrInstruction *instruction);

/* IR_SAMPLE and IR_CHANNEL. */
SpvId spirv_texture(SpirvWriter *writer, const IrInstruction *instruction);

SpvId spirv_descriptor(SpirvModule *module, SpvStorageClass storage, SpvId block, uint32_t set,
                       uint32_t binding);

/* Of a scalar or a matrix. */
SpvId spirv_value_type(SpirvWriter *writer, IrType type);

SpvId spirv_pointer_to(SpirvWriter *writer, const IrInstruction *access, SpirvView view);

/* Encodes a load or store: `operands`, and then those that describe the access. Gives its value. */
SpvId spirv_move(SpirvWriter *writer, const IrInstruction *access, SpirvView view, SpvOp op,
                 SpvId type, SpirvWords operands);

/* Matrices need Vulkan's memory model, in which more must be said to share memory. */
static inline bool spirv_has_vulkan_model(const SpirvWriter *writer) {
    return writer->ir->matrix_dtype != PLAIT_NO_DTYPE;
}

/* At the start of the body, and after its end. */
void spirv_open_memories(SpirvWriter *writer);
void spirv_state_aliasing(SpirvWriter *writer);

#endif
