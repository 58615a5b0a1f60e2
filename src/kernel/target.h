/* What a kernel may assume about the device that will run it. */
#ifndef PLAIT_KERNEL_TARGET_H
#define PLAIT_KERNEL_TARGET_H

#include <plait/device.h>

enum { MAX_BINDINGS = 16, MAX_TEXTURES = 4, MAX_PARAM_WORDS = 960 };

typedef struct {
    uint64_t features;         /* plait_feature bits. */
    uint64_t max_buffer_bytes; /* The most that one buffer, and so one binding, may hold. */
    uint32_t max_group_size;
    uint32_t max_shared_bytes;
    uint32_t max_groups[3];
    uint32_t max_bindings; /* From 4 to MAX_BINDINGS. */
    /* With PLAIT_FEATURE_SUBGROUPS, each aligned run of this many threads of a group is one
     * subgroup, provided that the group size is a multiple of it. Otherwise 1. */
    uint32_t subgroup_size;
    /* A subgroup can multiply square matrices of this side, 8 or 16, into f32 sums. Else 0. */
    uint32_t matrix_side;
    uint32_t matrix_dtypes; /* The bit 1 << dtype for what the factors may be: f16, bf16. */
    /* With PLAIT_FEATURE_TEXTURES, the most texels along an axis of a texture of 2 and 3 axes. */
    uint32_t max_flat_texture_side;
    uint32_t max_solid_texture_side;
    bool needs_four_channels; /* Textures of fewer are not known to work. */
    /* A GPU driver on the CPU: few groups run at once, and every memory access is slow. */
    bool is_software;
    bool has_ample_shared; /* Over 16 KiB a group is known not to slow a memory-bound kernel. */
    bool has_fused_fma;    /* IR_FMA is known to round once. */
    /* A group that has started is known to finish even while others wait for it in a loop. Only
     * with subgroups of 32. */
    bool has_forward_progress;
} Target;

static inline bool target_has(const Target *target, plait_feature feature) {
    return (target->features & feature) != 0;
}

static inline bool target_has_matrices(const Target *target, plait_dtype dtype) {
    return target->matrix_dtypes >> dtype & 1;
}

/* The limits that every GPU API promises. */
static const Target PORTABLE_FLOOR = {
    .max_buffer_bytes = 128 << 20,
    .max_group_size = 128,
    .max_shared_bytes = 16 << 10,
    .max_groups = {65535, 65535, 65535},
    .max_bindings = 4,
    .subgroup_size = 1,
};

#endif
