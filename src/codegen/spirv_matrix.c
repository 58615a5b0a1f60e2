/* SPIR-V for matrices: SPV_KHR_cooperative_matrix, and SPV_KHR_bfloat16. */
#include "codegen/spirv_writer.h"

/* The oldest headers that Plait builds with lack these. */
enum {
    CAPABILITY_MATRIX = 6022,
    CAPABILITY_BF16 = 5116,
    CAPABILITY_BF16_MATRIX = 5118,
    ENCODING_BF16 = 0,
    OP_TYPE_MATRIX = 4456,
    OP_MATRIX_LOAD = 4457,
    OP_MATRIX_STORE = 4458,
    OP_MATRIX_MULTIPLY_ADD = 4459,
};

static SpvId component_type(SpirvWriter *writer, IrType type) {
    SpirvModule *module = &writer->module;
    if (type == IR_MATRIX_C) return spirv_scalar_type(module, IR_F32);
    if (writer->ir->matrix_dtype == PLAIT_F16) {
        spirv_require(module, SpvCapabilityFloat16, NULL);
        return spirv_type(module, SpvOpTypeFloat, WORDS(16));
    }
    spirv_require(module, (SpvCapability)CAPABILITY_BF16, "SPV_KHR_bfloat16");
    spirv_require(module, (SpvCapability)CAPABILITY_BF16_MATRIX, NULL);
    return spirv_type(module, SpvOpTypeFloat, WORDS(16, ENCODING_BF16));
}

SpvId spirv_value_type(SpirvWriter *writer, IrType type) {
    SpirvModule *module = &writer->module;
    if (!ir_is_matrix(type)) return spirv_scalar_type(module, type);
    uint32_t use = type - IR_MATRIX_A; /* SPIR-V has them in the same order. */
    if (!writer->matrix_types[use]) {
        spirv_require(module, (SpvCapability)CAPABILITY_MATRIX, "SPV_KHR_cooperative_matrix");
        SpvId component = component_type(writer, type);
        SpvId scope = spirv_u32(module, SpvScopeSubgroup);
        SpvId side = spirv_u32(module, writer->target->matrix_side);
        writer->matrix_types[use] =
            spirv_new_type(module, (SpvOp)OP_TYPE_MATRIX,
                           WORDS(component, scope, side, side, spirv_u32(module, use)));
    }
    return writer->matrix_types[use];
}

static SpvId zero(SpirvWriter *writer, IrType type) {
    SpirvModule *module = &writer->module;
    Bytes *globals = &module->sections[SECTION_GLOBALS];
    SpvId matrix_type = spirv_value_type(writer, type);
    SpvId element = spirv_new_id(module);
    SpvId matrix = spirv_new_id(module);
    spirv_encode(globals, SpvOpConstant, WORDS(component_type(writer, type), element, 0));
    spirv_encode(globals, SpvOpConstantComposite, WORDS(matrix_type, matrix, element));
    return matrix;
}

static SpvId move(SpirvWriter *writer, const IrInstruction *access) {
    SpirvModule *module = &writer->module;
    SpvId pointer = spirv_pointer_to(writer, access, VIEW_LINES);
    SpvId layout = spirv_u32(module, (uint32_t)access->immediate);
    /* The stride counts what the pointer points to, which is four words. */
    const IrInstruction *words = &writer->ir->code.items[access->operands[1]];
    SpvId stride = words->op == IR_CONSTANT
                       ? spirv_u32(module, (uint32_t)words->immediate / 4)
                       : spirv_value(module, SpvOpShiftRightLogical, spirv_words_type(module, 1),
                                     WORDS(spirv_operand(writer, access, 1), spirv_u32(module, 2)));
    if (access->op == IR_MATRIX_STORE) {
        return spirv_move(writer, access, VIEW_LINES, (SpvOp)OP_MATRIX_STORE, 0,
                          WORDS(pointer, spirv_operand(writer, access, 2), layout, stride));
    }
    return spirv_move(writer, access, VIEW_LINES, (SpvOp)OP_MATRIX_LOAD,
                      spirv_value_type(writer, access->type), WORDS(pointer, layout, stride));
}

SpvId spirv_matrix(SpirvWriter *writer, const IrInstruction *instruction) {
    IrOp op = instruction->op;
    if (op == IR_CONSTANT) return zero(writer, instruction->type);
    if (op == IR_MATRIX_LOAD || op == IR_MATRIX_STORE) return move(writer, instruction);
    SpirvModule *module = &writer->module;
    SpvId type = spirv_value_type(writer, instruction->type);
    SpvId first = spirv_operand(writer, instruction, 0);
    uint32_t element = (uint32_t)instruction->immediate;
    if (op == IR_MATRIX_ELEMENT) {
        return spirv_value(module, SpvOpCompositeExtract, type, WORDS(first, element));
    }
    SpvId second = spirv_operand(writer, instruction, 1);
    if (op == IR_MATRIX_REPLACE) {
        return spirv_value(module, SpvOpCompositeInsert, type, WORDS(second, first, element));
    }
    return spirv_value(module, (SpvOp)OP_MATRIX_MULTIPLY_ADD, type,
                       WORDS(first, second, spirv_operand(writer, instruction, 2)));
}
