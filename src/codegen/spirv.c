/* The SPIR-V writer's entry point, group operations and control flow. */
#include "codegen/spirv_writer.h"

#include "core/arena.h"

/* An open IR_IF, IR_LOOP or IR_BLOCK, and its labels. */
typedef struct {
    IrOp op;
    SpvId merge;
    SpvId pending; /* An else side that has not begun, or a loop's continue target. */
    SpvId header;  /* Of a loop. */
} Construct;

typedef struct {
    SpirvWriter writer;
    SpvId *variables;
    bool has_full_subgroups;
    Construct constructs[IR_MAX_NESTING];
    int depth;
    bool has_branched; /* The current block is closed. */
} Function;

bool spirv_needs_full_subgroups(const Ir *ir, const Target *target) {
    if (!target_has(target, PLAIT_FEATURE_SUBGROUPS)) return false;
    if (ir->group_size % target->subgroup_size != 0) return false;
    if (ir->matrix_dtype) return true;
    for (size_t i = 0; i < ir->code.count; i++) {
        if (ir->code.items[i].op == IR_SHUFFLE_XOR) return true;
    }
    return false;
}

/* Vulkan does not say which invocations share a subgroup, so a kernel that shuffles numbers its
 * threads by their subgroups. */
static SpvId load_thread_id(Function *function) {
    SpirvWriter *writer = &function->writer;
    if (!function->has_full_subgroups)
        return spirv_load_axis(writer, SpvBuiltInLocalInvocationId, 0);
    SpirvModule *module = &writer->module;
    SpvId word = spirv_words_type(module, 1);
    SpvId size = spirv_u32(module, writer->target->subgroup_size);
    SpvId subgroup = spirv_load_input(writer, SpvBuiltInSubgroupId, 1);
    SpvId lane = spirv_load_input(writer, SpvBuiltInSubgroupLocalInvocationId, 1);
    SpvId first = spirv_value(module, SpvOpIMul, word, WORDS(subgroup, size));
    return spirv_value(module, SpvOpIAdd, word, WORDS(first, lane));
}

static SpvId shuffle(SpirvWriter *writer, const IrInstruction *instruction) {
    SpirvModule *module = &writer->module;
    spirv_require(module, SpvCapabilityGroupNonUniform, NULL);
    spirv_require(module, SpvCapabilityGroupNonUniformShuffle, NULL);
    SpvId scope = spirv_u32(module, SpvScopeSubgroup);
    return spirv_value(
        module, SpvOpGroupNonUniformShuffleXor, spirv_words_type(module, 1),
        WORDS(scope, spirv_operand(writer, instruction, 0), spirv_operand(writer, instruction, 1)));
}

static void barrier(SpirvWriter *writer, SpvScope scope) {
    SpirvModule *module = &writer->module;
    uint32_t semantics =
        SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsWorkgroupMemoryMask;

    SpvId team = spirv_u32(module, scope);
    spirv_emit(module, SpvOpControlBarrier, WORDS(team, team, spirv_u32(module, semantics)));
}

static void branch(Function *function, SpvId label) {
    if (!function->has_branched) spirv_emit(&function->writer.module, SpvOpBranch, WORDS(label));
    function->has_branched = true;
}

static void begin_block(Function *function, SpvId label) {
    spirv_emit(&function->writer.module, SpvOpLabel, WORDS(label));
    function->has_branched = false;
}

static void open_construct(Function *function, const IrInstruction *instruction) {
    SpirvModule *module = &function->writer.module;
    Construct construct = {.op = instruction->op, .merge = spirv_new_id(module)};
    SpvId body = spirv_new_id(module);
    if (construct.op != IR_BLOCK) construct.pending = spirv_new_id(module);
    if (construct.op == IR_LOOP) {
        construct.header = spirv_new_id(module);
        branch(function, construct.header);
        begin_block(function, construct.header);
        spirv_emit(module, SpvOpLoopMerge,
                   WORDS(construct.merge, construct.pending, SpvLoopControlMaskNone));
        branch(function, body);
    } else {
        spirv_emit(module, SpvOpSelectionMerge,
                   WORDS(construct.merge, SpvSelectionControlMaskNone));
        if (construct.op == IR_IF) {
            SpvId condition = spirv_operand(&function->writer, instruction, 0);
            spirv_emit(module, SpvOpBranchConditional, WORDS(condition, body, construct.pending));
        } else { /* A switch with only a default is the construct that runs once and can be left. */
            spirv_emit(module, SpvOpSwitch, WORDS(spirv_u32(module, 0), body));
        }
    }
    begin_block(function, body);
    function->constructs[function->depth++] = construct;
}

static void begin_else(Function *function) {
    Construct *construct = &function->constructs[function->depth - 1];
    branch(function, construct->merge);
    begin_block(function, construct->pending);
    construct->pending = 0;
}

static void leave_construct(Function *function) {
    int depth = function->depth - 1;
    while (depth > 0 && function->constructs[depth].op == IR_IF) depth--;
    branch(function, function->constructs[depth].merge);
}

static void close_construct(Function *function) {
    const Construct *construct = &function->constructs[function->depth - 1];
    if (construct->op == IR_LOOP) {
        branch(function, construct->pending);
        begin_block(function, construct->pending);
        branch(function, construct->header);
    } else if (construct->pending) {
        begin_else(function);
    }
    branch(function, construct->merge);
    begin_block(function, construct->merge);
    function->depth--;
}

static SpvId variable_of(Function *function, const IrInstruction *instruction) {
    SpirvModule *module = &function->writer.module;
    SpvId *variable = &function->variables[instruction->immediate];
    if (!*variable) {
        IrType type = function->writer.ir->variables.items[instruction->immediate];
        *variable = spirv_variable(module, SpvStorageClassFunction,
                                   spirv_value_type(&function->writer, type));
    }
    return *variable;
}

static SpvId translate(Function *function, const IrInstruction *instruction) {
    SpirvWriter *writer = &function->writer;
    SpirvModule *module = &writer->module;
    switch (instruction->op) {
    case IR_CONSTANT:
        if (ir_is_matrix(instruction->type)) return spirv_matrix(writer, instruction);
        return spirv_constant(module, instruction->type, instruction->immediate);
    case IR_THREAD_ID: return load_thread_id(function);
    case IR_GROUP_ID: return spirv_load_axis(writer, SpvBuiltInWorkgroupId, instruction->immediate);
    case IR_GROUP_COUNT:
        return spirv_load_axis(writer, SpvBuiltInNumWorkgroups, instruction->immediate);
    case IR_SHUFFLE_XOR: return shuffle(writer, instruction);
    case IR_SAMPLE:
    case IR_CHANNEL: return spirv_texture(writer, instruction);
    case IR_GET: {
        SpvId variable = variable_of(function, instruction);
        SpvId type = spirv_value_type(writer, instruction->type);
        return spirv_value(module, SpvOpLoad, type, WORDS(variable));
    }
    case IR_SET:
        spirv_emit(
            module, SpvOpStore,
            WORDS(variable_of(function, instruction), spirv_operand(writer, instruction, 0)));
        return 0;
    case IR_BARRIER: barrier(writer, SpvScopeWorkgroup); return 0;
    case IR_MATRIX_BARRIER: barrier(writer, SpvScopeSubgroup); return 0;
    case IR_MATRIX_LOAD:
    case IR_MATRIX_STORE:
    case IR_MATRIX_MULTIPLY_ADD:
    case IR_MATRIX_ELEMENT:
    case IR_MATRIX_REPLACE: return spirv_matrix(writer, instruction);
    case IR_IF:
    case IR_LOOP:
    case IR_BLOCK: open_construct(function, instruction); return 0;
    case IR_ELSE: begin_else(function); return 0;
    case IR_BREAK: leave_construct(function); return 0;
    case IR_END: close_construct(function); return 0;
    default:
        if (instruction->op >= IR_NEG && instruction->op <= IR_FROM_F16_BITS) {
            return spirv_arithmetic(writer, instruction);
        }
        return spirv_access(writer, instruction);
    }
}

static void write_function(Function *function, SpvId name) {
    SpirvWriter *writer = &function->writer;
    SpirvModule *module = &writer->module;
    SpvId nothing = spirv_scalar_type(module, IR_VOID);
    SpvId type = spirv_type(module, SpvOpTypeFunction, WORDS(nothing));
    Bytes *head = &module->sections[SECTION_LOCALS];
    spirv_encode(head, SpvOpFunction, WORDS(nothing, name, SpvFunctionControlMaskNone, type));
    spirv_encode(head, SpvOpLabel, WORDS(spirv_new_id(module)));
    spirv_open_memories(writer);
    for (size_t i = 0; i < writer->ir->code.count; i++) {
        writer->values[i] = translate(function, &writer->ir->code.items[i]);
    }
    spirv_emit(module, SpvOpReturn, NO_WORDS);
    spirv_emit(module, SpvOpFunctionEnd, NO_WORDS);
    spirv_state_aliasing(writer);
}

static void write_preamble(Function *function, SpvId name) {
    SpirvWriter *writer = &function->writer;
    Bytes *code = &writer->module.sections[SECTION_PREAMBLE];
    SpvAddressingModel addressing = SpvAddressingModelLogical;
    if (target_has(writer->target, PLAIT_FEATURE_BUFFER_ADDRESSES)) {
        addressing = SpvAddressingModelPhysicalStorageBuffer64;
        spirv_require(&writer->module, SpvCapabilityPhysicalStorageBufferAddresses,
                      "SPV_KHR_physical_storage_buffer");
    }
    SpvMemoryModel model = SpvMemoryModelGLSL450;
    if (spirv_has_vulkan_model(writer)) {
        model = SpvMemoryModelVulkan;
        spirv_require(&writer->module, SpvCapabilityVulkanMemoryModel,
                      "SPV_KHR_vulkan_memory_model");
        spirv_require(&writer->module, SpvCapabilityGroupNonUniform, NULL);
    }
    spirv_encode_text(code, SpvOpExtInstImport, WORDS(writer->glsl), "GLSL.std.450", NO_WORDS);
    spirv_encode(code, SpvOpMemoryModel, WORDS(addressing, model));
    spirv_encode_text(code, SpvOpEntryPoint, WORDS(SpvExecutionModelGLCompute, name), "main",
                      (SpirvWords){writer->inputs, writer->input_count});
    spirv_encode(code, SpvOpExecutionMode,
                 WORDS(name, SpvExecutionModeLocalSize, writer->ir->group_size, 1, 1));
    spirv_encode_text(code, SpvOpName, WORDS(name), writer->ir->name, NO_WORDS);
}

plait_status spirv_generate(const Ir *ir, const Target *target, Bytes *code) {
    Arena arena = {0};
    Function function = {
        .writer = {.ir = ir,
                   .target = target,
                   .values = ARENA_ARRAY(&arena, SpvId, ir->code.count + 1),
                   .memories = ARENA_ARRAY(&arena, SpirvMemory, ir->memories.count + 1)},
        .variables = ARENA_ARRAY(&arena, SpvId, ir->variables.count + 1),
        .has_full_subgroups = spirv_needs_full_subgroups(ir, target),
    };
    plait_status status = PLAIT_ERROR_MEMORY;
    if (function.writer.values && function.writer.memories && function.variables) {
        SpirvModule *module = &function.writer.module;
        SpvId name = spirv_new_id(module);
        function.writer.glsl = spirv_new_id(module);
        spirv_require(module, SpvCapabilityShader, NULL);
        write_function(&function, name);
        write_preamble(&function, name);
        status = spirv_module_finish(module, code);
    }
    arena_free(&arena);
    return status;
}
