/* SPIR-V for sampling textures. */
#include "codegen/spirv_writer.h"

static SpvId floats_type(SpirvModule *module, uint32_t count) {
    return spirv_type(module, SpvOpTypeVector, WORDS(spirv_scalar_type(module, IR_F32), count));
}

static SpvId sampled_image_type(SpirvWriter *writer, uint32_t rank) {
    enum { IS_DEPTH = 0, IS_ARRAY = 0, IS_MULTISAMPLED = 0, IS_SAMPLED = 1 };
    SpirvModule *module = &writer->module;
    SpvId *image = &writer->image_types[rank - 2];
    if (!*image) {
        *image = spirv_new_type(module, SpvOpTypeImage,
                                WORDS(spirv_scalar_type(module, IR_F32),
                                      rank == 3 ? SpvDim3D : SpvDim2D, IS_DEPTH, IS_ARRAY,
                                      IS_MULTISAMPLED, IS_SAMPLED, SpvImageFormatUnknown));
    }
    return spirv_type(module, SpvOpTypeSampledImage, WORDS(*image));
}

static SpvId load_sampled_image(SpirvWriter *writer, const IrInstruction *sample, uint32_t rank) {
    const SpvStorageClass storage = SpvStorageClassUniformConstant;
    SpirvModule *module = &writer->module;
    SpvId type = sampled_image_type(writer, rank);
    SpvId *variable = &writer->memories[sample->memory].base;
    if (!*variable) {
        SpvId length = spirv_u32(module, SAMPLER_COUNT);
        SpvId array = spirv_type(module, SpvOpTypeArray, WORDS(type, length));
        *variable = spirv_descriptor(module, storage, array, SPIRV_BUFFER_SET, sample->memory);
    }
    SpvId index = spirv_u32(module, (uint32_t)sample->immediate);
    SpvId pointer = spirv_value(module, SpvOpAccessChain, spirv_pointer_type(module, storage, type),
                                WORDS(*variable, index));
    return spirv_value(module, SpvOpLoad, type, WORDS(pointer));
}

SpvId spirv_texture(SpirvWriter *writer, const IrInstruction *instruction) {
    SpirvModule *module = &writer->module;
    if (instruction->op == IR_CHANNEL) {
        return spirv_value(
            module, SpvOpCompositeExtract, spirv_scalar_type(module, IR_F32),
            WORDS(spirv_operand(writer, instruction, 0), (uint32_t)instruction->immediate));
    }
    uint32_t rank = writer->ir->memories.items[instruction->memory].texture_rank;
    SpvId axes[3];
    for (int axis = 0; axis < 3; axis++) axes[axis] = spirv_operand(writer, instruction, axis);
    SpvId place = spirv_value(module, SpvOpCompositeConstruct, floats_type(module, rank),
                              (SpirvWords){axes, rank});
    SpvId image = load_sampled_image(writer, instruction, rank);
    SpvId level = spirv_constant(module, IR_F32, 0);
    return spirv_value(module, SpvOpImageSampleExplicitLod, floats_type(module, 4),
                       WORDS(image, place, SpvImageOperandsLodMask, level));
}
