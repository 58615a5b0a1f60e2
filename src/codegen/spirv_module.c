#include "codegen/spirv_module.h"

#include "core/error.h"
#include "core/hash.h"

#include <stdlib.h>
#include <string.h>

enum { SPIRV_1_3 = 0x00010300 };

static void append_words(Bytes *code, SpirvWords words) {
    bytes_append(code, words.items, words.count * sizeof(uint32_t));
}

static void append_opcode(Bytes *code, SpvOp op, size_t operand_words) {
    append_words(code, WORDS((uint32_t)(operand_words + 1) << SpvWordCountShift | op));
}

static void encode_joined(Bytes *code, SpvOp op, SpirvWords first, SpirvWords rest) {
    append_opcode(code, op, first.count + rest.count);
    append_words(code, first);
    append_words(code, rest);
}

void spirv_encode(Bytes *code, SpvOp op, SpirvWords operands) {
    encode_joined(code, op, operands, NO_WORDS);
}

void spirv_encode_text(Bytes *code, SpvOp op, SpirvWords before, const char *text,
                       SpirvWords after) {
    size_t length = strlen(text);
    append_opcode(code, op, before.count + length / 4 + 1 + after.count);
    append_words(code, before);
    bytes_append(code, text, length);
    bytes_append(code, "\0\0\0", 4 - length % 4);
    append_words(code, after);
}

SpvId spirv_value(SpirvModule *module, SpvOp op, SpvId type, SpirvWords operands) {
    SpvId id = spirv_new_id(module);
    encode_joined(&module->sections[SECTION_BODY], op, WORDS(type, id), operands);
    return id;
}

void spirv_decorate(SpirvModule *module, SpvId target, SpirvWords decoration) {
    encode_joined(&module->sections[SECTION_DECORATIONS], SpvOpDecorate, WORDS(target), decoration);
}

/* Finds the id of a declaration. True if it is new, and so for the caller to write. */
static bool declare(SpirvModule *module, SpvOp op, SpirvWords operands, SpvId *id) {
    SpirvDeclaration wanted = {.key = {(uint32_t)operands.count << SpvWordCountShift | op}};
    for (size_t i = 0; i < operands.count; i++) wanted.key[i + 1] = operands.items[i];
    uint64_t hash = hash_bytes(0, wanted.key, sizeof wanted.key);
    uint32_t *bucket = &module->buckets[hash % SPIRV_BUCKETS];
    for (uint32_t link = *bucket; link;) {
        const SpirvDeclaration *known = &module->declarations.items[link - 1];
        *id = known->id;
        if (memcmp(known->key, wanted.key, sizeof wanted.key) == 0) return false;
        link = known->next;
    }
    *id = wanted.id = spirv_new_id(module);
    wanted.next = *bucket;
    if (LIST_PUSH(module->declarations, wanted)) {
        *bucket = (uint32_t)module->declarations.count;
    } else {
        module->failed = true;
    }
    return true;
}

void spirv_require(SpirvModule *module, SpvCapability capability, const char *extension) {
    SpvId unused = 0;
    if (!declare(module, SpvOpCapability, WORDS(capability), &unused)) return;
    spirv_encode(&module->sections[SECTION_CAPABILITIES], SpvOpCapability, WORDS(capability));
    if (!extension) return;
    spirv_encode_text(&module->sections[SECTION_EXTENSIONS], SpvOpExtension, NO_WORDS, extension,
                      NO_WORDS);
}

SpvId spirv_type(SpirvModule *module, SpvOp op, SpirvWords operands) {
    SpvId id = 0;
    if (declare(module, op, operands, &id)) {
        encode_joined(&module->sections[SECTION_GLOBALS], op, WORDS(id), operands);
    }
    return id;
}

SpvId spirv_new_type(SpirvModule *module, SpvOp op, SpirvWords operands) {
    SpvId id = spirv_new_id(module);
    encode_joined(&module->sections[SECTION_GLOBALS], op, WORDS(id), operands);
    return id;
}

SpvId spirv_scalar_type(SpirvModule *module, IrType type) {
    if (type == IR_VOID) return spirv_type(module, SpvOpTypeVoid, NO_WORDS);
    if (type == IR_BOOL) return spirv_type(module, SpvOpTypeBool, NO_WORDS);
    uint32_t width = ir_is_wide(type) ? 64 : 32;
    if (ir_is_wide(type)) {
        spirv_require(module, type == IR_F64 ? SpvCapabilityFloat64 : SpvCapabilityInt64, NULL);
    }
    if (ir_is_float(type)) return spirv_type(module, SpvOpTypeFloat, WORDS(width));
    return spirv_type(module, SpvOpTypeInt, WORDS(width, ir_is_signed(type)));
}

SpvId spirv_words_type(SpirvModule *module, uint32_t count) {
    SpvId word = spirv_scalar_type(module, IR_U32);
    return count == 1 ? word : spirv_type(module, SpvOpTypeVector, WORDS(word, count));
}

SpvId spirv_pointer_type(SpirvModule *module, SpvStorageClass storage, SpvId pointee) {
    return spirv_type(module, SpvOpTypePointer, WORDS(storage, pointee));
}

SpvId spirv_constant(SpirvModule *module, IrType type, uint64_t bits) {
    const uint32_t key[] = {spirv_scalar_type(module, type), (uint32_t)bits,
                            (uint32_t)(bits >> 32)};
    SpirvWords literal = {key + 1, ir_is_wide(type) ? 2 : 1};
    SpvOp op = SpvOpConstant;
    if (type == IR_BOOL) {
        op = bits ? SpvOpConstantTrue : SpvOpConstantFalse;
        literal.count = 0;
    }
    SpvId id = 0;
    if (declare(module, op, (SpirvWords){key, COUNT_OF(key)}, &id)) {
        encode_joined(&module->sections[SECTION_GLOBALS], op, WORDS(key[0], id), literal);
    }
    return id;
}

SpvId spirv_variable(SpirvModule *module, SpvStorageClass storage, SpvId type) {
    SpvId pointer = spirv_pointer_type(module, storage, type);
    SpvId id = spirv_new_id(module);
    SpirvSection section = storage == SpvStorageClassFunction ? SECTION_LOCALS : SECTION_GLOBALS;
    spirv_encode(&module->sections[section], SpvOpVariable, WORDS(pointer, id, storage));
    return id;
}

plait_status spirv_module_finish(SpirvModule *module, Bytes *code) {
    append_words(code, WORDS(SpvMagicNumber, SPIRV_1_3, 0, module->last_id + 1, 0));
    for (int i = 0; i < SECTION_COUNT; i++) {
        Bytes *section = &module->sections[i];
        module->failed |= section->failed;
        bytes_append(code, section->data, section->size);
        bytes_free(section);
    }
    free(module->declarations.items);
    return module->failed ? FAIL_HOST_MEMORY() : bytes_status(code);
}
