/* Textures. kernels/std_texture.pk composes every filter and address mode from IR_SAMPLE. */
#include "kernel/lower.h"

Value texture_define(Lowerer *lowerer, const Node *declaration, plait_dtype dtype,
                     uint16_t memory) {
    if (dtype != PLAIT_U8 && dtype != PLAIT_F16 && dtype != PLAIT_F32) {
        REJECT(lowerer, "a texture holds u8, f16 or f32, not %s", plait_dtype_name(dtype));
    }
    Value rank = lower_expression(lowerer, declaration->left);
    Value channels = lower_expression(lowerer, declaration->right);
    Value texture = {
        .kind = VALUE_TEXTURE,
        .dtype = dtype,
        .length = value_count(lowerer, channels, 1, 4, "the number of a texture's channels"),
        .memory = memory,
        .texture_rank = value_count(lowerer, rank, 1, 3, "the number of a texture's axes")};
    /* A line is a flat texture of one row, since WGSL cannot filter any other kind. */
    lowerer->builder.memories.items[memory].facts.texture_rank = texture.texture_rank == 3 ? 3 : 2;
    return texture;
}

void texture_define_all(Lowerer *lowerer) {
    int count = 0;
    for (size_t i = 0; i < lowerer->program->declarations.count; i++) {
        const Node *declaration = lowerer->program->declarations.items[i];
        if (declaration->kind != NODE_BUFFER || !declaration->left) continue;
        lowerer->failure.position = declaration->position;
        if (++count > MAX_TEXTURES)
            REJECT(lowerer, "a kernel has at most %d textures", MAX_TEXTURES);
        name_evaluate(lowerer, declaration);
    }
}

Value texture_sample(Lowerer *lowerer, const Value *arguments) {
    Value texture = value_require(lowerer, arguments[0], VALUE_TEXTURE);
    Value place = value_fit(lowerer, arguments[1], PLAIT_F32, 3);
    IrInstruction sample = {IR_SAMPLE, IR_VOID, 3, .memory = texture.memory};
    for (uint32_t axis = 0; axis < 3; axis++) sample.operands[axis] = value_at(place, axis);
    sample.immediate = value_count(lowerer, arguments[2], 0, SAMPLER_COUNT - 1, "the sampler");
    IrValue texel = builder_emit(&lowerer->builder, &sample);
    Value result;
    IrValue *channels = value_start(lowerer, &result, PLAIT_F32, texture.length);
    for (uint32_t i = 0; i < texture.length; i++) {
        IrInstruction channel = {IR_CHANNEL, IR_F32, 1, .operands = {texel}, .immediate = i};
        channels[i] = builder_emit(&lowerer->builder, &channel);
    }
    return result;
}
