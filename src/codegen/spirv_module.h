/* A SPIR-V module under construction: its sections, ids, types and constants.
 *
 * Nothing here reports failure. When memory runs out, spirv_module_finish() says so. */
#ifndef PLAIT_CODEGEN_SPIRV_MODULE_H
#define PLAIT_CODEGEN_SPIRV_MODULE_H

#include "kernel/ir.h"

#include <spirv/unified1/spirv.h>

/* In the order that a module must have them. */
typedef enum {
    SECTION_CAPABILITIES,
    SECTION_EXTENSIONS,
    SECTION_PREAMBLE, /* Imports, the memory model, the entry point and its modes. */
    SECTION_DECORATIONS,
    SECTION_GLOBALS,
    SECTION_LOCALS, /* The head of the one function, and its variables. */
    SECTION_BODY,
    SECTION_COUNT
} SpirvSection;

enum { SPIRV_HEADER_WORDS = 5, SPIRV_BUCKETS = 4096 };

typedef struct {
    const uint32_t *items;
    size_t count;
} SpirvWords;

#define WORDS(...)                                                                                 \
    ((SpirvWords){(const uint32_t[]){__VA_ARGS__}, COUNT_OF(((const uint32_t[]){__VA_ARGS__}))})
#define NO_WORDS ((SpirvWords){NULL, 0})

/* Something that a module may declare only once. */
typedef struct {
    uint32_t key[4]; /* Its opcode and operands. */
    SpvId id;
    uint32_t next; /* One more than the index of the next in its bucket, or 0. */
} SpirvDeclaration;

/* Starts zeroed. */
typedef struct {
    Bytes sections[SECTION_COUNT];
    SpvId last_id;
    LIST(SpirvDeclaration) declarations;
    uint32_t buckets[SPIRV_BUCKETS];
    bool failed;
} SpirvModule;

static inline SpvId spirv_new_id(SpirvModule *module) {
    return ++module->last_id;
}

void spirv_encode(Bytes *code, SpvOp op, SpirvWords operands);
void spirv_encode_text(Bytes *code, SpvOp op, SpirvWords before, const char *text,
                       SpirvWords after);

static inline void spirv_emit(SpirvModule *module, SpvOp op, SpirvWords operands) {
    spirv_encode(&module->sections[SECTION_BODY], op, operands);
}

/* Adds an instruction with a result to the body. */
SpvId spirv_value(SpirvModule *module, SpvOp op, SpvId type, SpirvWords operands);

/* `decoration` is the kind and then its operands. */
void spirv_decorate(SpirvModule *module, SpvId target, SpirvWords decoration);

/* `extension` is the one that brings the capability, or NULL. */
void spirv_require(SpirvModule *module, SpvCapability capability, const char *extension);

/* The one type with up to three such operands. */
SpvId spirv_type(SpirvModule *module, SpvOp op, SpirvWords operands);
/* A type apart from all others, which may therefore be decorated. */
SpvId spirv_new_type(SpirvModule *module, SpvOp op, SpirvWords operands);
SpvId spirv_scalar_type(SpirvModule *module, IrType type);
/* u32, or a vector of `count` of them. */
SpvId spirv_words_type(SpirvModule *module, uint32_t count);
SpvId spirv_pointer_type(SpirvModule *module, SpvStorageClass storage, SpvId pointee);

SpvId spirv_constant(SpirvModule *module, IrType type, uint64_t bits);
SpvId spirv_variable(SpirvModule *module, SpvStorageClass storage, SpvId type);

static inline SpvId spirv_u32(SpirvModule *module, uint32_t value) {
    return spirv_constant(module, IR_U32, value);
}

/* Appends the whole module to `code`, and frees it either way. */
plait_status spirv_module_finish(SpirvModule *module, Bytes *code);

#endif
