/* Writes a kernel as a SPIR-V 1.3 compute shader for Vulkan, whose entry point is "main".
 *
 * Binding 0 of descriptor set SPIRV_ARGUMENT_SET is a uniform buffer: with
 * PLAIT_FEATURE_BUFFER_ADDRESSES the 64-bit address of each buffer, then the parameter words.
 * Without that feature the buffers are the bindings of set SPIRV_BUFFER_SET. A texture always
 * is, as an array of a combined image and sampler for each IrSampler. */
#ifndef PLAIT_CODEGEN_SPIRV_H
#define PLAIT_CODEGEN_SPIRV_H

#include "kernel/ir.h"

enum { SPIRV_ARGUMENT_SET = 0, SPIRV_BUFFER_SET = 1 };

/* The float widths that each promise is asked for: a union of the bits 16, 32 and 64. */
typedef struct {
    uint32_t keeps_specials; /* NaN, infinity and the sign of zero. */
    uint32_t keeps_subnormals;
    uint32_t rounds_to_even;
} FloatControls;

/* Appends the module for a valid `ir`. A target with both buffer addresses and narrow storage must
 * have 64-bit integers too. */
plait_status spirv_generate(const Ir *ir, const Target *target, Bytes *code);

/* Whether the module must run in full subgroups of exactly the target's size. */
bool spirv_needs_full_subgroups(const Ir *ir, const Target *target);

/* Appends a copy of a generated module that asks for `controls`. They are a separate step because
 * they vary between devices with the same Target. */
plait_status spirv_add_float_controls(const Bytes *code, const FloatControls *controls,
                                      Bytes *result);

#endif
