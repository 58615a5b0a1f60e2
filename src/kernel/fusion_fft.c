#include "kernel/fusion_fft.h"

#include "core/dtype.h"

#include <stdlib.h>

enum { FROM_REAL = TRANSFORM_REAL, TO_REAL = TRANSFORM_REAL | TRANSFORM_INVERSE };

const Term *fusion_last_transform(const Fusion *fusion) {
    const Term *term = &fusion->terms[fusion->term_count - 1];
    while (term->kind != TERM_TRANSFORM) term--;
    return term;
}

/* Whether the largest load in the first `count` terms moves less across rows than along one. */
static bool loads_across(const Fusion *fusion, const Geometry *geometry, int count) {
    bool is_across = false;
    int64_t most_elements = 0;
    for (const Term *term = fusion->terms; term < fusion->terms + count; term++) {
        if (!term_reads(term)) continue;
        const int64_t *strides = geometry->accesses[term->slot].strides;
        int64_t elements = 1;
        for (int axis = 0; axis < fusion->rank; axis++)
            elements *= strides[axis] ? geometry->sizes[axis] : 1;
        if (elements <= most_elements) continue;
        most_elements = elements;
        const int64_t between_rows = llabs(strides[fusion->rank - 2]);
        is_across = between_rows > 0 && between_rows < llabs(strides[fusion->rank - 1]);
    }
    return is_across;
}

void fusion_tile_fft(const Fusion *fusion, const Geometry *geometry, const Target *target,
                     Launch *launch) {
    const Term *first = fusion_total(fusion);
    const Term *last = fusion_last_transform(fusion);
    const TransformSizes *sizes = &geometry->transform;
    const bool is_real = first->op & TRANSFORM_REAL;
    const uint32_t frequencies = is_real ? sizes->length / 2 + 1 : sizes->length;
    const Term *store = &fusion->terms[fusion->term_count - 1];
    const int64_t *store_strides = geometry->accesses[store->slot].strides + fusion->rank - 2;

    FftTiling *fft = &launch->tiling.fft;
    fft->loads_across = loads_across(fusion, geometry, (int)(first - fusion->terms));
    fft->stores_across = store_strides[0] > 0 && store_strides[0] < store_strides[1];
    fft->pads = sizes->input_count < (first->op == TO_REAL ? frequencies : sizes->length);
    fft->pads_half = first->op != TO_REAL && sizes->input_count <= sizes->length / 2;
    fft->crops_half =
        last->op != FROM_REAL && sizes->output_start + sizes->output_count <= sizes->length / 2;
    fft->pads_middle = last != first && sizes->middle_count < frequencies;
    fft->wraps = !is_real && sizes->output_start + sizes->output_count > sizes->length;
    fft->crops = sizes->output_start > 0 ||
                 sizes->output_count < (last->op == FROM_REAL ? frequencies : sizes->length);
    fft->input_width = first->op == FROM_REAL && sizes->input_count % 2 == 0 ? 2 : 1;
    fft->output_width =
        last->op == TO_REAL && (sizes->output_start | sizes->output_count) % 2 == 0 ? 2 : 1;
    fft_plan(target, is_real ? sizes->length / 2 : sizes->length, plait_dtype_size(first->dtype),
             fft->loads_across || fft->stores_across, &fft->plan);

    launch->tiling.width = (uint8_t)max_i64(fft->input_width, fft->output_width);
    launch->tiling.team = fft->plan.team;
    launch->tiling.group_size = (uint16_t)(fft->plan.team * fft->plan.rows);
    launch->group_count = ceil_div(launch->extents[0], fft->plan.rows);
}

static void write_stages(const FftPlan *plan, Bytes *text) {
    static const char *const NAMES[] = {"RADICES", "SPANS", "GAPS", "GAP_PERIODS"};
    for (size_t list = 0; list < COUNT_OF(NAMES); list++) {
        bytes_print(text, "const u32 %s[] = {", NAMES[list]);
        for (int i = 0; i < 2 * plan->stage_count; i++) {
            const FftStage stage = fft_stage(plan, i);
            const int values[] = {stage.radix, stage.span, stage.gap, stage.gap_period};
            bytes_print(text, "%s%d", i > 0 ? ", " : "", values[list]);
        }
        bytes_print(text, "};\n");
    }
}

void fusion_write_fft_constants(const Fusion *fusion, const FftTiling *tiling, Bytes *text) {
    const Term *first = fusion_total(fusion);
    const Term *last = fusion_last_transform(fusion);
    const struct {
        const char *name;
        bool value;
    } flags[] = {
        {"STARTS_REAL", first->op == FROM_REAL},
        {"ENDS_REAL", last->op == TO_REAL},
        {"STARTS_INVERSE", first->op & TRANSFORM_INVERSE},
        {"ENDS_INVERSE", last->op & TRANSFORM_INVERSE},
        {"TWISTS", first->op & TRANSFORM_TWISTED},
        {"HAS_MIDDLE", last != first},
        {"IN_TURN", tiling->plan.is_in_turn},
        {"LOADS_ACROSS", tiling->loads_across},
        {"STORES_ACROSS", tiling->stores_across},
        {"PADS", tiling->pads},
        {"PADS_HALF", tiling->pads_half},
        {"PADS_MIDDLE", tiling->pads_middle},
        {"CROPS", tiling->crops},
        {"CROPS_HALF", tiling->crops_half},
        {"WRAPS", tiling->wraps},
    };
    bytes_print(text, "typedef %s Real;\n", plait_dtype_name(first->dtype));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        bytes_print(text, "const bool %s = %s;\n", flags[i].name,
                    flags[i].value ? "true" : "false");
    bytes_print(text,
                "const u32 POINTS = %d;\nconst u32 PITCH = %d;\nconst u32 MOST_ELEMENTS = %d;\n"
                "const u32 INPUT_WIDTH = %d;\nconst u32 OUTPUT_WIDTH = %d;\n",
                tiling->plan.points, tiling->plan.pitch, FFT_MOST_ELEMENTS, tiling->input_width,
                tiling->output_width);
    write_stages(&tiling->plan, text);
}
