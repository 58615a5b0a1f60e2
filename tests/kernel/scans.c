#include "scans.h"

#include "kernel/fusion_source.h"

#include <string.h>

RunningSum running_sum(const Target *target, plait_dtype dtype, int64_t lines, int64_t length) {
    const Fusion fusion = {
        .template_kind = TEMPLATE_SCAN,
        .rank = 2,
        .kept_rank = 1,
        .binding_count = 2,
        .access_count = 1,
        .term_count = 3,
        .terms = {{.kind = TERM_LOAD, .dtype = dtype},
                  {.kind = TERM_SCAN, .op = OP_ADD, .dtype = dtype},
                  {.kind = TERM_STORE, .dtype = dtype, .args = {1}, .binding = 1}},
    };
    const Geometry geometry = {.sizes = {lines, length}, .accesses = {{.strides = {length, 1}}}};
    RunningSum sum = {0};
    Launch launches[MAX_PASSES];
    fusion_tile(&fusion, &geometry, target, launches, &sum.board_bytes);
    sum.is_chained = launches[0].tiling.pass == PASS_CHAINED;
    sum.groups = (uint32_t)launches[0].group_count;
    Params params = {0};
    fusion_write_params(&fusion, &geometry, launches, &params, NULL);
    memcpy(sum.params, params.words, sizeof sum.params);
    fusion_write_source(&fusion, &geometry, launches, &sum.source);
    return sum;
}
