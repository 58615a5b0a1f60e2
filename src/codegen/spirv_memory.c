/* SPIR-V for built-in inputs, arguments, buffers and shared arrays. */
#include "codegen/spirv_writer.h"

/* Base-2 logarithms of the bytes in one element, and in one step of the IR's index. */
static const struct {
    uint32_t size_shift, index_shift;
} VIEWS[VIEW_COUNT] = {
    [VIEW_U8] = {0, 0},    [VIEW_U16] = {1, 1}, [VIEW_U32] = {2, 2}, [VIEW_U32X2] = {3, 2},
    [VIEW_U32X4] = {4, 2}, [VIEW_F32] = {2, 2}, [VIEW_U64] = {3, 2}, [VIEW_LINES] = {4, 2},
};

static bool uses_addresses(const SpirvWriter *writer) {
    return target_has(writer->target, PLAIT_FEATURE_BUFFER_ADDRESSES);
}

static uint32_t address_words(const SpirvWriter *writer) {
    return uses_addresses(writer) ? 2 * writer->ir->buffer_count : 0;
}

static SpvId word_op(SpirvModule *module, SpvOp op, SpirvWords operands) {
    return spirv_value(module, op, spirv_words_type(module, 1), operands);
}

static SpvId word_op_constant(SpirvModule *module, SpvOp op, SpvId value, uint32_t constant) {
    return constant ? word_op(module, op, WORDS(value, spirv_u32(module, constant))) : value;
}

static SpvId view_type(SpirvModule *module, SpirvView view) {
    switch (view) {
    case VIEW_U8:
        spirv_require(module, SpvCapabilityStorageBuffer8BitAccess, "SPV_KHR_8bit_storage");
        return spirv_type(module, SpvOpTypeInt, WORDS(8, 0));
    case VIEW_U16:
        spirv_require(module, SpvCapabilityStorageBuffer16BitAccess, NULL);
        return spirv_type(module, SpvOpTypeInt, WORDS(16, 0));
    case VIEW_F32: return spirv_scalar_type(module, IR_F32);
    case VIEW_U64: return spirv_scalar_type(module, IR_U64);
    default: return spirv_words_type(module, 1U << (VIEWS[view].size_shift - 2));
    }
}

static SpirvView view_of_words(uint32_t words) {
    if (words == 4) return VIEW_U32X4;
    return words == 2 ? VIEW_U32X2 : VIEW_U32;
}

static SpvId new_block(SpirvModule *module, SpvId member, bool is_read_only) {
    Bytes *decorations = &module->sections[SECTION_DECORATIONS];
    SpvId block = spirv_new_type(module, SpvOpTypeStruct, WORDS(member));
    spirv_decorate(module, block, WORDS(SpvDecorationBlock));
    spirv_encode(decorations, SpvOpMemberDecorate, WORDS(block, 0, SpvDecorationOffset, 0));
    if (is_read_only) {
        spirv_encode(decorations, SpvOpMemberDecorate, WORDS(block, 0, SpvDecorationNonWritable));
    }
    return block;
}

/* An address points to a block of one element, and a descriptor to a block of many. */
static SpvId view_block(SpirvWriter *writer, SpirvView view, bool is_read_only) {
    SpirvModule *module = &writer->module;
    SpvId *block = &writer->blocks[view][is_read_only];
    if (*block) return *block;
    SpvId member = view_type(module, view);
    if (!uses_addresses(writer) || view == VIEW_LINES) {
        member = spirv_new_type(module, SpvOpTypeRuntimeArray, WORDS(member));
        spirv_decorate(module, member,
                       WORDS(SpvDecorationArrayStride, 1U << VIEWS[view].size_shift));
    }
    *block = new_block(module, member, is_read_only);
    return *block;
}

SpvId spirv_descriptor(SpirvModule *module, SpvStorageClass storage, SpvId block, uint32_t set,
                       uint32_t binding) {
    SpvId variable = spirv_variable(module, storage, block);
    spirv_decorate(module, variable, WORDS(SpvDecorationDescriptorSet, set));
    spirv_decorate(module, variable, WORDS(SpvDecorationBinding, binding));
    return variable;
}

/* The elements of a uniform array are 16 bytes apart, so the words are declared in fours. */
static void declare_arguments(SpirvWriter *writer) {
    SpirvModule *module = &writer->module;
    uint32_t words = address_words(writer) + writer->ir->param_words;
    if (!words) return;
    SpvId length = spirv_u32(module, (words + 3) / 4);
    SpvId array =
        spirv_new_type(module, SpvOpTypeArray, WORDS(spirv_words_type(module, 4), length));
    spirv_decorate(module, array, WORDS(SpvDecorationArrayStride, 16));
    writer->arguments = spirv_descriptor(module, SpvStorageClassUniform,
                                         new_block(module, array, false), SPIRV_ARGUMENT_SET, 0);
}

static SpvId load_argument(SpirvWriter *writer, uint32_t word) {
    SpirvModule *module = &writer->module;
    SpvId type = spirv_pointer_type(module, SpvStorageClassUniform, spirv_words_type(module, 1));
    SpvId pointer = spirv_value(module, SpvOpAccessChain, type,
                                WORDS(writer->arguments, spirv_u32(module, 0),
                                      spirv_u32(module, word / 4), spirv_u32(module, word % 4)));
    return word_op(module, SpvOpLoad, WORDS(pointer));
}

SpvId spirv_load_input(SpirvWriter *writer, SpvBuiltIn kind, uint32_t words) {
    SpirvModule *module = &writer->module;
    SpvId type = spirv_words_type(module, words);
    size_t i = 0;
    while (i < writer->input_count && writer->input_kinds[i] != kind) i++;
    if (i == writer->input_count) {
        writer->input_count++;
        writer->input_kinds[i] = kind;
        writer->inputs[i] = spirv_variable(module, SpvStorageClassInput, type);
        spirv_decorate(module, writer->inputs[i], WORDS(SpvDecorationBuiltIn, kind));
    }
    return spirv_value(module, SpvOpLoad, type, WORDS(writer->inputs[i]));
}

SpvId spirv_load_axis(SpirvWriter *writer, SpvBuiltIn kind, uint64_t axis) {
    SpirvModule *module = &writer->module;
    SpvId vector = spirv_load_input(writer, kind, 3);
    return spirv_value(module, SpvOpCompositeExtract, spirv_words_type(module, 1),
                       WORDS(vector, (uint32_t)axis));
}

/* A u64 if the target has them, else a pair of words. */
static SpvId load_address(SpirvWriter *writer, uint32_t buffer) {
    SpirvModule *module = &writer->module;
    SpvId low = load_argument(writer, 2 * buffer);
    SpvId high = load_argument(writer, 2 * buffer + 1);
    SpvId pair =
        spirv_value(module, SpvOpCompositeConstruct, spirv_words_type(module, 2), WORDS(low, high));
    if (!target_has(writer->target, PLAIT_FEATURE_I64)) return pair;
    return spirv_value(module, SpvOpBitcast, spirv_scalar_type(module, IR_U64), WORDS(pair));
}

/* Drivers keep a shared access whole only if the array's elements are that wide. */
static SpvId declare_shared(SpirvModule *module, const IrMemory *memory) {
    SpvId element = spirv_words_type(module, memory->widest_access);
    SpvId length = spirv_u32(module, memory->words / memory->widest_access);
    SpvId array = spirv_type(module, SpvOpTypeArray, WORDS(element, length));
    return spirv_variable(module, SpvStorageClassWorkgroup, array);
}

void spirv_open_memories(SpirvWriter *writer) {
    declare_arguments(writer);
    for (uint32_t i = 0; i < writer->ir->memories.count; i++) {
        const IrMemory *memory = &writer->ir->memories.items[i];
        if (memory->texture_rank || (!memory->is_read && !memory->is_written)) continue;
        if (memory->is_shared) {
            writer->memories[i].base = declare_shared(&writer->module, memory);
        } else if (uses_addresses(writer)) {
            writer->memories[i].base = load_address(writer, i);
        }
    }
}

/* Only the views of one written buffer can alias in a way that matters. */
void spirv_state_aliasing(SpirvWriter *writer) {
    for (uint32_t i = 0; i < writer->ir->buffer_count; i++) {
        const SpvId *variables = writer->memories[i].variables;
        int count = 0;
        for (int view = 0; view < VIEW_COUNT; view++) count += variables[view] != 0;
        SpvDecoration decoration = SpvDecorationRestrict;
        if (count > 1 && writer->ir->memories.items[i].is_written) {
            decoration = SpvDecorationAliased;
        }
        if (uses_addresses(writer)) decoration = SpvDecorationRestrictPointer;
        for (int view = 0; view < VIEW_COUNT; view++) {
            if (!variables[view]) continue;
            spirv_decorate(&writer->module, variables[view], WORDS(decoration));
        }
    }
}

static SpvId offset_address(SpirvModule *module, SpvId base, SpvId index, IrType index_type,
                            uint32_t shift) {
    SpvId u64 = spirv_scalar_type(module, IR_U64);
    if (index_type != IR_U64) index = spirv_value(module, SpvOpUConvert, u64, WORDS(index));
    SpvId step = spirv_constant(module, IR_U64, 1U << shift);
    SpvId offset = spirv_value(module, SpvOpIMul, u64, WORDS(index, step));
    return spirv_value(module, SpvOpIAdd, u64, WORDS(base, offset));
}

static SpvId offset_address_pair(SpirvModule *module, SpvId base, SpvId index, uint32_t shift) {
    SpvId word = spirv_words_type(module, 1);
    SpvId low = word_op(module, SpvOpCompositeExtract, WORDS(base, 0));
    SpvId high = word_op(module, SpvOpCompositeExtract, WORDS(base, 1));
    SpvId offset = word_op_constant(module, SpvOpShiftLeftLogical, index, shift);
    SpvId sum_type = spirv_type(module, SpvOpTypeStruct, WORDS(word, word));
    SpvId sum = spirv_value(module, SpvOpIAddCarry, sum_type, WORDS(low, offset));
    low = word_op(module, SpvOpCompositeExtract, WORDS(sum, 0));
    SpvId carry = word_op(module, SpvOpCompositeExtract, WORDS(sum, 1));
    high = word_op(module, SpvOpIAdd, WORDS(high, carry));
    if (shift) {
        SpvId overflow = word_op_constant(module, SpvOpShiftRightLogical, index, 32 - shift);
        high = word_op(module, SpvOpIAdd, WORDS(high, overflow));
    }
    return spirv_value(module, SpvOpCompositeConstruct, spirv_words_type(module, 2),
                       WORDS(low, high));
}

/* The address is computed here because an access chain's index is signed, and drivers may scale it
 * in 32 bits. */
static SpvId address_pointer(SpirvWriter *writer, const IrInstruction *access, SpirvView view) {
    const SpvStorageClass storage = SpvStorageClassPhysicalStorageBuffer;
    SpirvModule *module = &writer->module;
    SpirvMemory *memory = &writer->memories[access->memory];
    bool is_read_only = !writer->ir->memories.items[access->memory].is_written;
    SpvId type = spirv_pointer_type(module, storage, view_block(writer, view, is_read_only));
    SpvId index = spirv_operand(writer, access, 0);
    uint32_t shift = VIEWS[view].index_shift;
    SpvId block = 0;
    if (target_has(writer->target, PLAIT_FEATURE_I64)) {
        IrType index_type = spirv_operand_type(writer, access, 0);
        SpvId address = offset_address(module, memory->base, index, index_type, shift);
        block = spirv_value(module, SpvOpConvertUToPtr, type, WORDS(address));
    } else {
        SpvId address = offset_address_pair(module, memory->base, index, shift);
        block = spirv_value(module, SpvOpBitcast, type, WORDS(address));
    }
    /* Loads may pass stores only if they are restricted, which only a variable can say. */
    if (is_read_only) {
        SpvId *variable = &memory->variables[view];
        if (!*variable) *variable = spirv_variable(module, SpvStorageClassFunction, type);
        spirv_emit(module, SpvOpStore, WORDS(*variable, block));
        block = spirv_value(module, SpvOpLoad, type, WORDS(*variable));
    }
    SpvId element = spirv_pointer_type(module, storage, view_type(module, view));
    const uint32_t path[] = {block, spirv_u32(module, 0), spirv_u32(module, 0)};
    return spirv_value(module, SpvOpAccessChain, element,
                       (SpirvWords){path, view == VIEW_LINES ? 3 : 2});
}

static SpvId descriptor_pointer(SpirvWriter *writer, const IrInstruction *access, SpirvView view) {
    const SpvStorageClass storage = SpvStorageClassStorageBuffer;
    SpirvModule *module = &writer->module;
    SpvId *variable = &writer->memories[access->memory].variables[view];
    if (!*variable) {
        bool is_read_only = !writer->ir->memories.items[access->memory].is_written;
        SpvId block = view_block(writer, view, is_read_only);
        *variable = spirv_descriptor(module, storage, block, SPIRV_BUFFER_SET, access->memory);
    }
    SpvId index = spirv_operand(writer, access, 0);
    if (spirv_operand_type(writer, access, 0) == IR_U64) {
        index = word_op(module, SpvOpUConvert, WORDS(index));
    }
    index = word_op_constant(module, SpvOpShiftRightLogical, index,
                             VIEWS[view].size_shift - VIEWS[view].index_shift);
    SpvId type = spirv_pointer_type(module, storage, view_type(module, view));
    return spirv_value(module, SpvOpAccessChain, type,
                       WORDS(*variable, spirv_u32(module, 0), index));
}

/* To a whole element of the array, or else to the one word that lies `skipped` past the index. */
static SpvId shared_pointer(SpirvWriter *writer, const IrInstruction *access, SpirvView view,
                            uint32_t skipped) {
    SpirvModule *module = &writer->module;
    uint32_t width = writer->ir->memories.items[access->memory].widest_access;
    SpvId array = writer->memories[access->memory].base;
    SpvId type = spirv_pointer_type(module, SpvStorageClassWorkgroup, view_type(module, view));
    SpvId index = word_op_constant(module, SpvOpIAdd, spirv_operand(writer, access, 0), skipped);
    SpvId element = word_op_constant(module, SpvOpShiftRightLogical, index, width / 2);
    if (view == view_of_words(width) || view == VIEW_LINES) {
        return spirv_value(module, SpvOpAccessChain, type, WORDS(array, element));
    }
    SpvId component = word_op_constant(module, SpvOpBitwiseAnd, index, width - 1);
    return spirv_value(module, SpvOpAccessChain, type, WORDS(array, element, component));
}

static bool is_shared(const SpirvWriter *writer, const IrInstruction *access) {
    return writer->ir->memories.items[access->memory].is_shared;
}

SpvId spirv_pointer_to(SpirvWriter *writer, const IrInstruction *access, SpirvView view) {
    if (is_shared(writer, access)) return shared_pointer(writer, access, view, 0);
    return uses_addresses(writer) ? address_pointer(writer, access, view)
                                  : descriptor_pointer(writer, access, view);
}

SpvId spirv_move(SpirvWriter *writer, const IrInstruction *access, SpirvView view, SpvOp op,
                 SpvId type, SpirvWords operands) {
    uint32_t all[6];
    size_t count = operands.count;
    for (size_t i = 0; i < count; i++) all[i] = operands.items[i];
    if (is_shared(writer, access)) {
        if (spirv_has_vulkan_model(writer)) {
            all[count++] = SpvMemoryAccessNonPrivatePointerMask |
                           (type ? SpvMemoryAccessMakePointerVisibleMask
                                 : SpvMemoryAccessMakePointerAvailableMask);
            all[count++] = spirv_u32(&writer->module, SpvScopeWorkgroup);
        }
    } else if (uses_addresses(writer)) {
        all[count++] = SpvMemoryAccessAlignedMask;
        all[count++] = 1U << VIEWS[view].size_shift;
    }
    if (type) return spirv_value(&writer->module, op, type, (SpirvWords){all, count});
    spirv_emit(&writer->module, op, (SpirvWords){all, count});
    return 0;
}

/* Whether it moves half of an element of a shared array, to which nothing can point. */
static bool is_split(const SpirvWriter *writer, const IrInstruction *access) {
    const IrMemory *memory = &writer->ir->memories.items[access->memory];
    return memory->is_shared && access->immediate == 2 && memory->widest_access == 4;
}

static SpvId load_words(SpirvWriter *writer, const IrInstruction *access) {
    SpirvModule *module = &writer->module;
    SpirvView view = view_of_words((uint32_t)access->immediate);
    SpvId type = view_type(module, view);
    if (is_split(writer, access)) {
        SpvId halves[2];
        for (uint32_t i = 0; i < 2; i++) {
            SpvId pointer = shared_pointer(writer, access, VIEW_U32, i);
            halves[i] = spirv_move(writer, access, VIEW_U32, SpvOpLoad, view_type(module, VIEW_U32),
                                   WORDS(pointer));
        }
        return spirv_value(module, SpvOpCompositeConstruct, type, (SpirvWords){halves, 2});
    }
    SpvId pointer = spirv_pointer_to(writer, access, view);
    return spirv_move(writer, access, view, SpvOpLoad, type, WORDS(pointer));
}

static void store(SpirvWriter *writer, const IrInstruction *access, SpirvView view, SpvId value) {
    SpvId pointer = spirv_pointer_to(writer, access, view);
    spirv_move(writer, access, view, SpvOpStore, 0, WORDS(pointer, value));
}

static void store_words(SpirvWriter *writer, const IrInstruction *access) {
    SpirvModule *module = &writer->module;
    uint32_t count = (uint32_t)access->immediate;
    SpirvView view = view_of_words(count);
    SpvId words[4] = {0};
    for (uint32_t i = 0; i < count; i++) words[i] = spirv_operand(writer, access, 1 + (int)i);
    if (is_split(writer, access)) {
        for (uint32_t i = 0; i < count; i++) {
            SpvId pointer = shared_pointer(writer, access, VIEW_U32, i);
            spirv_move(writer, access, VIEW_U32, SpvOpStore, 0, WORDS(pointer, words[i]));
        }
        return;
    }
    SpvId value = count == 1 ? words[0]
                             : spirv_value(module, SpvOpCompositeConstruct, view_type(module, view),
                                           (SpirvWords){words, count});
    store(writer, access, view, value);
}

static void store_narrow(SpirvWriter *writer, const IrInstruction *access, SpirvView view) {
    SpirvModule *module = &writer->module;
    SpvId word = spirv_operand(writer, access, 1);
    SpvId value = spirv_value(module, SpvOpUConvert, view_type(module, view), WORDS(word));
    store(writer, access, view, value);
}

static SpvOp atomic_opcode(IrOp op, IrType type) {
    switch (op) {
    case IR_ATOMIC_ADD: return type == IR_F32 ? SpvOpAtomicFAddEXT : SpvOpAtomicIAdd;
    case IR_ATOMIC_MIN: return type == IR_I32 ? SpvOpAtomicSMin : SpvOpAtomicUMin;
    case IR_ATOMIC_MAX: return type == IR_I32 ? SpvOpAtomicSMax : SpvOpAtomicUMax;
    case IR_ATOMIC_AND: return SpvOpAtomicAnd;
    case IR_ATOMIC_EXCHANGE: return SpvOpAtomicExchange;
    default: return SpvOpAtomicOr;
    }
}

static SpvId atomic(SpirvWriter *writer, const IrInstruction *access) {
    SpirvModule *module = &writer->module;
    SpirvView view = VIEW_U32;
    if (access->type == IR_F32) {
        spirv_require(module, SpvCapabilityAtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add");
        view = VIEW_F32;
    } else if (access->type == IR_U64) {
        spirv_require(module, SpvCapabilityInt64Atomics, NULL);
        view = VIEW_U64;
    }
    SpvId type = view_type(module, view);
    SpvId pointer = spirv_pointer_to(writer, access, view);
    SpvScope widest = spirv_has_vulkan_model(writer) ? SpvScopeQueueFamily : SpvScopeDevice;
    SpvId scope = spirv_u32(module, is_shared(writer, access) ? SpvScopeWorkgroup : widest);
    SpvId relaxed = spirv_u32(module, SpvMemorySemanticsMaskNone);
    SpvId operand = spirv_operand(writer, access, 1);
    if (access->op == IR_ATOMIC_COMPARE_SWAP) {
        SpvId replacement = spirv_operand(writer, access, 2);
        return spirv_value(module, SpvOpAtomicCompareExchange, type,
                           WORDS(pointer, scope, relaxed, relaxed, replacement, operand));
    }
    if (access->type == IR_I32) operand = word_op(module, SpvOpBitcast, WORDS(operand));
    SpvId old = spirv_value(module, atomic_opcode(access->op, access->type), type,
                            WORDS(pointer, scope, relaxed, operand));
    if (access->type != IR_I32) return old;
    return spirv_value(module, SpvOpBitcast, spirv_scalar_type(module, IR_I32), WORDS(old));
}

static SpvId take_word(SpirvWriter *writer, const IrInstruction *instruction) {
    SpvId loaded = spirv_operand(writer, instruction, 0);
    if (writer->ir->code.items[instruction->operands[0]].immediate == 1) return loaded;
    return word_op(&writer->module, SpvOpCompositeExtract,
                   WORDS(loaded, (uint32_t)instruction->immediate));
}

SpvId spirv_access(SpirvWriter *writer, const IrInstruction *instruction) {
    switch (instruction->op) {
    case IR_PARAM:
        return load_argument(writer, address_words(writer) + (uint32_t)instruction->immediate);
    case IR_LOAD: return load_words(writer, instruction);
    case IR_WORD: return take_word(writer, instruction);
    case IR_STORE: store_words(writer, instruction); return 0;
    case IR_STORE_8: store_narrow(writer, instruction, VIEW_U8); return 0;
    case IR_STORE_16: store_narrow(writer, instruction, VIEW_U16); return 0;
    default: return atomic(writer, instruction);
    }
}
