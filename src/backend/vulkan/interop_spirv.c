/* Compares a user's SPIR-V with its signature and the device, since a driver given a mismatch may
 * crash. This reads only the declarations, and is no validator. */
#include "backend/vulkan/driver.h"

#include "codegen/spirv_module.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDS = 1 << 22, NEWEST_VERSION = 0x10300 };

typedef struct {
    const uint32_t *words;
} Instruction;

/* What the module says of an id. */
typedef struct {
    Instruction definition; /* Of a type or constant. */
    uint32_t bytes;         /* Of a type, without padding. */
    uint32_t set;
    uint32_t binding;
    bool is_buffer_block;
    bool is_group_size;
} Facts;

typedef struct {
    const VulkanDriver *driver;
    const ForeignKernel *foreign;
    const uint32_t *words;
    size_t word_count;
    Facts *ids;
    uint32_t id_count;
    SpvId entry;
    SpvId params; /* The type of the uniform struct. */
    uint32_t group_size[3];
    uint64_t shared_bytes;
} Module;

static uint32_t length_of(Instruction instruction) {
    return instruction.words ? instruction.words[0] >> SpvWordCountShift : 0;
}

/* Operands count from 1. One that is missing is 0, which is no id. */
static uint32_t operand(Instruction instruction, uint32_t index) {
    return index < length_of(instruction) ? instruction.words[index] : 0;
}

static uint32_t opcode_of(Instruction instruction) {
    return operand(instruction, 0) & SpvOpCodeMask;
}

static Facts *facts_of(const Module *module, Instruction instruction, uint32_t index) {
    SpvId id = operand(instruction, index);
    return &module->ids[id < module->id_count ? id : 0];
}

static uint32_t constant_at(const Module *module, Instruction instruction, uint32_t index) {
    return operand(facts_of(module, instruction, index)->definition, 3);
}

static uint64_t feature_for(uint32_t capability) {
    switch (capability) {
    case SpvCapabilityFloat64: return PLAIT_FEATURE_F64;
    case SpvCapabilityFloat16: return PLAIT_FEATURE_F16_CONVERSION;
    case SpvCapabilityInt64: return PLAIT_FEATURE_I64;
    case SpvCapabilityInt64Atomics: return PLAIT_FEATURE_I64_ATOMICS;
    case SpvCapabilityAtomicFloat32AddEXT: return PLAIT_FEATURE_F32_ATOMICS;
    case SpvCapabilityPhysicalStorageBufferAddresses: return PLAIT_FEATURE_BUFFER_ADDRESSES;
    case SpvCapabilityStorageBuffer8BitAccess:
    case SpvCapabilityStorageBuffer16BitAccess: return PLAIT_FEATURE_NARROW_STORAGE;
    default: return 0;
    }
}

/* Only the user knows what their own device has enabled. */
static plait_status check_capability(const VulkanDriver *driver, uint32_t capability) {
    bool is_enabled = capability <= SpvCapabilityShader || driver->adapter->is_adopted ||
                      (driver->target.features & feature_for(capability));
    /* These are in the order of Vulkan's bits. */
    if (capability >= SpvCapabilityGroupNonUniform &&
        capability <= SpvCapabilityGroupNonUniformQuad)
        is_enabled =
            driver->adapter->subgroup_operations >> (capability - SpvCapabilityGroupNonUniform) & 1;
    if (is_enabled) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "the device has not enabled what SPIR-V capability %" PRIu32 " needs", capability);
}

static void note_entry(Module *module, Instruction instruction) {
    enum { NAME = 3 };
    size_t name_bytes = strlen(module->foreign->entry) + 1;
    if (operand(instruction, 1) == SpvExecutionModelGLCompute &&
        NAME * sizeof(uint32_t) + name_bytes <= length_of(instruction) * sizeof(uint32_t) &&
        memcmp(&instruction.words[NAME], module->foreign->entry, name_bytes) == 0)
        module->entry = operand(instruction, 2);
}

static void note_mode(Module *module, Instruction instruction) {
    if (operand(instruction, 1) != module->entry ||
        operand(instruction, 2) != SpvExecutionModeLocalSize)
        return;
    for (uint32_t axis = 0; axis < 3; axis++)
        module->group_size[axis] = operand(instruction, 3 + axis);
}

static void note_decoration(Module *module, Instruction instruction) {
    Facts *facts = facts_of(module, instruction, 1);
    uint32_t value = operand(instruction, 3);
    switch (operand(instruction, 2)) {
    case SpvDecorationDescriptorSet: facts->set = value; break;
    case SpvDecorationBinding: facts->binding = value; break;
    case SpvDecorationBufferBlock: facts->is_buffer_block = true; break;
    case SpvDecorationBuiltIn: facts->is_group_size = value == SpvBuiltInWorkgroupSize; break;
    default: break;
    }
}

static void note_constant(Module *module, Instruction instruction) {
    Facts *facts = facts_of(module, instruction, 2);
    facts->definition = instruction;
    for (uint32_t axis = 0; facts->is_group_size && axis < 3; axis++)
        module->group_size[axis] = constant_at(module, instruction, 3 + axis);
}

static uint64_t type_bytes(const Module *module, Instruction type) {
    uint64_t bytes = facts_of(module, type, 2)->bytes;
    switch (opcode_of(type)) {
    case SpvOpTypeBool: return sizeof(uint32_t);
    case SpvOpTypeInt:
    case SpvOpTypeFloat: return operand(type, 2) / 8;
    case SpvOpTypeVector:
    case SpvOpTypeMatrix: return bytes * operand(type, 3);
    case SpvOpTypeArray: return bytes * constant_at(module, type, 3);
    case SpvOpTypePointer: return sizeof(VkDeviceAddress);
    case SpvOpTypeStruct:
        for (uint32_t i = 3; i < length_of(type); i++) bytes += facts_of(module, type, i)->bytes;
        return bytes;
    default: return 0;
    }
}

static void note_type(Module *module, Instruction instruction) {
    Facts *facts = facts_of(module, instruction, 1);
    uint64_t bytes = type_bytes(module, instruction);
    facts->bytes = bytes < UINT32_MAX ? (uint32_t)bytes : UINT32_MAX;
    facts->definition = instruction;
}

static plait_status check_variable(Module *module, Instruction variable) {
    const ForeignKernel *foreign = module->foreign;
    Instruction pointer = facts_of(module, variable, 1)->definition;
    const Facts *type = facts_of(module, pointer, 3);
    const Facts *facts = facts_of(module, variable, 2);
    uint32_t storage = operand(variable, 3);
    if (storage == SpvStorageClassWorkgroup) module->shared_bytes += type->bytes;
    if (storage == SpvStorageClassPushConstant)
        return FAIL(PLAIT_ERROR_KERNEL, "params come in a uniform struct, not as push constants");
    bool is_buffer = storage == SpvStorageClassStorageBuffer || type->is_buffer_block;
    bool is_uniform = storage == SpvStorageClassUniform && !is_buffer;
    if (!is_buffer && !is_uniform && storage != SpvStorageClassUniformConstant) return PLAIT_OK;

    bool is_provided = is_buffer ? facts->binding < foreign->buffer_count
                                 : is_uniform && facts->binding == foreign->buffer_count &&
                                       foreign->argument_bytes > 0;
    if (is_uniform) module->params = operand(pointer, 3);
    if (is_provided && facts->set == 0 && opcode_of(type->definition) == SpvOpTypeStruct)
        return PLAIT_OK;
    return FAIL(
        PLAIT_ERROR_KERNEL,
        "binding %" PRIu32 " of set %" PRIu32 " does not match the signature, which has %" PRIu32
        " storage buffers in set 0 and then %s uniform struct",
        facts->binding, facts->set, foreign->buffer_count, foreign->argument_bytes ? "a" : "no");
}

static plait_status read_declaration(Module *module, Instruction instruction) {
    uint32_t opcode = opcode_of(instruction);
    if (opcode == SpvOpCapability) return check_capability(module->driver, operand(instruction, 1));
    if (opcode == SpvOpVariable) return check_variable(module, instruction);
    if (opcode == SpvOpEntryPoint) note_entry(module, instruction);
    if (opcode == SpvOpExecutionMode) note_mode(module, instruction);
    if (opcode == SpvOpDecorate) note_decoration(module, instruction);
    if (opcode >= SpvOpTypeBool && opcode <= SpvOpTypePointer) note_type(module, instruction);
    if (opcode >= SpvOpConstant && opcode <= SpvOpSpecConstantComposite)
        note_constant(module, instruction);
    return PLAIT_OK;
}

/* A member of the uniform struct must cover whole params. */
static plait_status check_member(Module *module, Instruction instruction) {
    if (opcode_of(instruction) != SpvOpMemberDecorate ||
        operand(instruction, 1) != module->params || operand(instruction, 3) != SpvDecorationOffset)
        return PLAIT_OK;
    Instruction params = facts_of(module, instruction, 1)->definition;
    uint32_t member = operand(instruction, 2);
    uint64_t start = operand(instruction, 4);
    uint64_t end = start + facts_of(module, params, 2 + member)->bytes;
    bool has_start = false;
    bool has_end = false;
    for (size_t i = 0; i < module->foreign->argument_count; i++) {
        ForeignArgument argument = module->foreign->arguments[i];
        has_start |= !argument.is_buffer && argument.place == start;
        has_end |= !argument.is_buffer && argument.place + argument.bytes == end;
    }
    if (has_start && has_end) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_KERNEL,
                "member %" PRIu32 " of the uniform struct, from byte %" PRIu64 " to %" PRIu64
                ", does not match the signature",
                member, start, end);
}

static plait_status visit_all(Module *module, plait_status (*visit)(Module *, Instruction)) {
    Instruction instruction = {0};
    size_t at = SPIRV_HEADER_WORDS;
    for (; at < module->word_count; at += length_of(instruction)) {
        instruction.words = &module->words[at];
        if (!length_of(instruction) || length_of(instruction) > module->word_count - at) break;
        TRY(visit(module, instruction));
    }
    if (at == module->word_count && opcode_of(instruction) == SpvOpFunctionEnd) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_KERNEL, "the SPIR-V is cut off or damaged at word %zu", at);
}

static plait_status check_limits(const Module *module) {
    const VkPhysicalDeviceLimits *limits = &module->driver->adapter->limits;
    const uint32_t *size = module->group_size;
    const uint32_t *most = limits->maxComputeWorkGroupSize;
    if (!size[0] || !size[1] || !size[2])
        return FAIL(PLAIT_ERROR_KERNEL, "the entry point has no LocalSize");
    if (size[0] > most[0] || size[1] > most[1] || size[2] > most[2] ||
        (uint64_t)size[0] * size[1] * size[2] > limits->maxComputeWorkGroupInvocations) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "its group is %u x %u x %u threads, and the limit is %u within %u x %u x %u",
                    size[0], size[1], size[2], limits->maxComputeWorkGroupInvocations, most[0],
                    most[1], most[2]);
    }
    if (module->shared_bytes > limits->maxComputeSharedMemorySize) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "it has %" PRIu64 " bytes of shared memory, and the limit is %u",
                    module->shared_bytes, limits->maxComputeSharedMemorySize);
    }
    if (module->foreign->buffer_count <= limits->maxPerStageDescriptorStorageBuffers)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %u buffers",
                limits->maxPerStageDescriptorStorageBuffers);
}

static plait_status check_declarations(Module *module) {
    TRY(visit_all(module, read_declaration));
    if (!module->entry)
        return FAIL(PLAIT_ERROR_KERNEL, "the SPIR-V has no compute entry point of that name");
    TRY(visit_all(module, check_member));
    return check_limits(module);
}

plait_status vulkan_check_module(const VulkanDriver *driver, const ForeignKernel *foreign) {
    Module module = {.driver = driver,
                     .foreign = foreign,
                     .words = (const void *)foreign->code->data,
                     .word_count = foreign->code->size / sizeof(uint32_t)};
    if (foreign->code->size % sizeof(uint32_t) || module.word_count < SPIRV_HEADER_WORDS ||
        module.words[0] != SpvMagicNumber)
        return FAIL(PLAIT_ERROR_KERNEL, "the code is not binary SPIR-V in the host's byte order");
    if (module.words[1] > NEWEST_VERSION && !driver->adapter->is_adopted)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is SPIR-V 1.3: compile it for Vulkan 1.1");
    module.id_count = module.words[3];
    if (module.id_count > MAX_IDS)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d SPIR-V ids", MAX_IDS);
    module.ids = calloc((size_t)module.id_count + 1, sizeof *module.ids);
    if (!module.ids) return FAIL_HOST_MEMORY();
    plait_status status = check_declarations(&module);
    free(module.ids);
    return status;
}
