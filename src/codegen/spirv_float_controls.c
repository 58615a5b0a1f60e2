/* Adds the execution modes of SPV_KHR_float_controls to a finished module. */
#include "codegen/spirv.h"

#include "codegen/spirv_module.h"
#include "core/error.h"

#include <string.h>

typedef struct {
    uint32_t widths;
    SpvCapability capability;
    SpvExecutionMode mode;
} Control;

static uint32_t word_at(const Bytes *code, size_t offset) {
    uint32_t word = 0;
    memcpy(&word, code->data + offset, sizeof word);
    return word;
}

/* The offset of the first such instruction, which has at least one operand, or 0. */
static size_t find_instruction(const Bytes *code, SpvOp op) {
    size_t offset = SPIRV_HEADER_WORDS * sizeof(uint32_t);
    while (offset + 2 * sizeof(uint32_t) <= code->size) {
        uint32_t word = word_at(code, offset);
        if ((word & SpvOpCodeMask) == op) return offset;
        if (word >> SpvWordCountShift == 0) break;
        offset += (word >> SpvWordCountShift) * sizeof word;
    }
    return 0;
}

plait_status spirv_add_float_controls(const Bytes *code, const FloatControls *controls,
                                      Bytes *result) {
    const Control table[] = {
        {controls->keeps_specials, SpvCapabilitySignedZeroInfNanPreserve,
         SpvExecutionModeSignedZeroInfNanPreserve},
        {controls->keeps_subnormals, SpvCapabilityDenormPreserve, SpvExecutionModeDenormPreserve},
        {controls->rounds_to_even, SpvCapabilityRoundingModeRTE, SpvExecutionModeRoundingModeRTE},
    };
    const size_t capabilities = SPIRV_HEADER_WORDS * sizeof(uint32_t);
    size_t imports = find_instruction(code, SpvOpExtInstImport);
    size_t modes = find_instruction(code, SpvOpExecutionMode);
    if (!imports || modes < imports) return FAIL(PLAIT_ERROR_KERNEL, "damaged SPIR-V module");
    SpvId entry_point = word_at(code, modes + sizeof(uint32_t));

    bytes_append(result, code->data, capabilities);
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (table[i].widths) spirv_encode(result, SpvOpCapability, WORDS(table[i].capability));
    }
    bytes_append(result, code->data + capabilities, imports - capabilities);
    if (controls->keeps_specials | controls->keeps_subnormals | controls->rounds_to_even) {
        spirv_encode_text(result, SpvOpExtension, NO_WORDS, "SPV_KHR_float_controls", NO_WORDS);
    }
    bytes_append(result, code->data + imports, modes - imports);
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        for (uint32_t width = 16; width <= 64; width *= 2) {
            if (!(table[i].widths & width)) continue;
            spirv_encode(result, SpvOpExecutionMode, WORDS(entry_point, table[i].mode, width));
        }
    }
    bytes_append(result, code->data + modes, code->size - modes);
    return bytes_status(result);
}
