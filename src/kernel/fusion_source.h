/* A Fusion as a kernel-language program, and the parameters that the program takes. */
#ifndef PLAIT_KERNEL_FUSION_SOURCE_H
#define PLAIT_KERNEL_FUSION_SOURCE_H

#include "kernel/fusion_tiling.h"

/* Appends the whole program. It depends only on the fusion and on the launch's Tiling. */
void fusion_write_source(const Fusion *fusion, const Geometry *geometry, const Launch *launch,
                         Bytes *source);

/* The parameters begin with Geometry.scalars, 8 bytes each, and then Geometry.fault_slot. */
typedef struct {
    uint32_t count; /* May pass MAX_PARAM_WORDS, and then the program does not compile. */
    uint32_t words[MAX_PARAM_WORDS];
} Params;

/* Packs the parameters. Appends their declarations too, unless `source` is NULL. */
void fusion_write_params(const Fusion *fusion, const Geometry *geometry, const Launch *launch,
                         Params *params, Bytes *source);

#endif
