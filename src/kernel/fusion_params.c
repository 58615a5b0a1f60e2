/* One walk both declares and packs the parameters, so that the two cannot disagree. */
#include "kernel/fusion_source.h"

#include "core/dtype.h"
#include "kernel/fusion_convolution.h"

typedef struct {
    Params *params;
    Bytes *source;
    bool has_wide_index;
} Packer;

/* A parameter's name is a stem and up to two numbers, such as stride3_1. */
typedef struct {
    const char *stem;
    int first;
    int second;
} Name;

enum { NONE = -1 };

static void pack(Packer *packer, const char *type, Name name, uint64_t value, bool is_wide) {
    Params *params = packer->params;
    for (int word = 0; word <= is_wide; word++, params->count++) {
        if (params->count < MAX_PARAM_WORDS) {
            params->words[params->count] = (uint32_t)(value >> (32 * word));
        }
    }
    if (!packer->source) return;
    bytes_print(packer->source, "param %s %s", type, name.stem);
    if (name.first != NONE) bytes_print(packer->source, "%d", name.first);
    if (name.second != NONE) bytes_print(packer->source, "_%d", name.second);
    bytes_print(packer->source, ";\n");
}

/* Negative strides wrap, and so do the sums that they are used in. */
static void pack_index(Packer *packer, const char *stem, int first, int second, int64_t value) {
    pack(packer, "Index", (Name){stem, first, second}, (uint64_t)value, packer->has_wide_index);
}

static void pack_scalars(Packer *packer, const Fusion *fusion, const Geometry *geometry) {
    plait_dtype dtypes[FUSION_MAX_SCALARS] = {0};
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (term->kind == TERM_SCALAR) dtypes[term->slot] = term->dtype;
    }
    for (int slot = 0; slot < fusion->scalar_count; slot++) {
        bool is_wide = plait_dtype_size(dtypes[slot]) == 8;
        pack(packer, plait_dtype_name(dtypes[slot]), (Name){"scalar", slot, NONE},
             geometry->scalars[slot], is_wide);
        if (!is_wide) pack(packer, "u32", (Name){"padding", slot, NONE}, 0, false);
    }
}

/* The numbers that let quotient() in hooks.pk divide by multiplying. */
static void pack_named_divisor(Packer *packer, const char *const stems[3], int axis, int64_t size) {
    uint64_t shift = 0;
    uint64_t magic = 0;
    if (!packer->has_wide_index) {
        while (INT64_C(1) << shift < size) shift++;
        magic = (((UINT64_C(1) << shift) - (uint64_t)size) << 32) / (uint64_t)size + 1;
    }
    pack_index(packer, stems[0], axis, NONE, size);
    pack(packer, "u32", (Name){stems[1], axis, NONE}, magic, false);
    pack(packer, "u32", (Name){stems[2], axis, NONE}, shift, false);
}

static void pack_divisor(Packer *packer, int axis, int64_t size) {
    pack_named_divisor(packer, (const char *[]){"size", "magic", "shift"}, axis, size);
}

static void pack_strides(Packer *packer, const int *bounds, const AccessClass *class, int index,
                         const Access *access) {
    for (int part = 0; part < PART_COUNT; part++) {
        for (int axis = bounds[part]; axis < bounds[part + 1]; axis++) {
            bool is_scale = class->walks[part] == WALK_SCALED && axis == bounds[part + 1] - 1;
            if (is_scale || ((class->moving_axes >> axis) & 1)) {
                pack_index(packer, "stride", index, axis, access->strides[axis]);
            }
        }
    }
}

static void pack_accesses(Packer *packer, const Fusion *fusion, const Geometry *geometry,
                          const Tiling *tiling) {
    int bounds[PART_COUNT + 1];
    fusion_part_bounds(fusion, bounds);
    bool needs_coordinates[PART_COUNT] = {false};
    for (int i = 0; i < fusion->access_count; i++) {
        const AccessClass *class = &tiling->accesses[i];
        const Access *access = &geometry->accesses[i];
        if (class->has_offset) pack_index(packer, "offset", i, NONE, access->offset);
        if (class->strides_of == i) pack_strides(packer, bounds, class, i, access);
        if (class->lanes == LANES_STRIDED) {
            int axis = fusion_lane_axis(fusion, tiling, i);
            pack_index(packer, "lane_stride", i, NONE, access->strides[axis]);
        }
        if (access->index_limit > 0) {
            pack_index(packer, "index_stride", i, NONE, access->index_stride);
            pack_index(packer, "index_limit", i, NONE, access->index_limit);
        }
        for (int part = 0; part < PART_COUNT; part++) {
            needs_coordinates[part] |= class->walks[part] == WALK_COORDINATES;
        }
    }
    for (int part = 0; part < PART_COUNT; part++) {
        for (int axis = bounds[part] + 1; needs_coordinates[part] && axis < bounds[part + 1];
             axis++) {
            pack_divisor(packer, axis, geometry->sizes[axis]);
        }
    }
}

static void pack_transform(Packer *packer, const TransformSizes *sizes) {
    pack(packer, "u32", (Name){"input_count", NONE, NONE}, sizes->input_count, false);
    pack(packer, "u32", (Name){"middle_count", NONE, NONE}, sizes->middle_count, false);
    pack(packer, "u32", (Name){"output_start", NONE, NONE}, sizes->output_start, false);
    pack(packer, "u32", (Name){"output_count", NONE, NONE}, sizes->output_count, false);
    pack(packer, "u32", (Name){"twist_span", NONE, NONE}, sizes->twist_span, false);
}

#define PACK_DIVISOR(name, size)                                                                   \
    pack_named_divisor(packer, (const char *[]){name, name "_magic", name "_shift"}, NONE, size)

static void pack_convolution(Packer *packer, const Convolution *sizes) {
    const Slide *axes = sizes->axes;
    pack_index(packer, "groups", NONE, NONE, sizes->groups);
    pack_index(packer, "filters", NONE, NONE, sizes->filters);
    pack_index(packer, "height", NONE, NONE, axes[0].size);
    pack_index(packer, "breadth", NONE, NONE, axes[1].size);
    PACK_DIVISOR("channels", sizes->channels);
    PACK_DIVISOR("places", plane_places(axes));
    PACK_DIVISOR("columns", axes[1].places);
    PACK_DIVISOR("taps", plane_taps(axes));
    PACK_DIVISOR("tap_columns", axes[1].taps);
    for (int i = 0; i < 2; i++) {
        pack_index(packer, "window_stride", i, NONE, axes[i].stride);
        pack_index(packer, "window_padding", i, NONE, axes[i].padding);
        pack_index(packer, "window_dilation", i, NONE, axes[i].dilation);
    }
}

void fusion_write_params(const Fusion *fusion, const Geometry *geometry, const Launch *launch,
                         Params *params, Bytes *source) {
    Packer packer = {params, source, launch->tiling.has_wide_index};
    params->count = 0;
    pack_scalars(&packer, fusion, geometry);
    pack(&packer, "u32", (Name){"fault_slot", NONE, NONE}, geometry->fault_slot, false);
    for (int part = 0; part < PART_COUNT; part++) {
        pack_index(&packer, "extent", part, NONE, launch->extents[part]);
    }
    pack_index(&packer, "depth", NONE, NONE, launch->depth);
    pack_index(&packer, "chunk", NONE, NONE, launch->chunk);
    pack_index(&packer, "groups_in_use", NONE, NONE, launch->group_count);
    if (fusion->template_kind == TEMPLATE_FFT) pack_transform(&packer, &geometry->transform);
    if (fusion_operand_kind(fusion)) pack_convolution(&packer, &geometry->convolution);
    pack_accesses(&packer, fusion, geometry, &launch->tiling);
}
