/* Writes the constants, buffers and hooks that a template in kernels/ expects, then the template.
 *
 * A hook is straight-line code over arrays. It is given N positions in each part, and computes W
 * lanes at each, so one text serves every vector width and amount of unrolling. All its loads come
 * before its stores, which keeps them in flight together and makes updates in place safe. */
#include "kernel/fusion_source.h"

#include "core/dtype.h"
#include "kernel/compile.h"
#include "kernel/fusion_convolution.h"
#include "kernel/fusion_fft.h"
#include "kernel/fusion_matrices.h"

typedef struct {
    const Fusion *fusion;
    const Tiling *tiling;
    Bytes *text;
    int bounds[PART_COUNT + 1];
} Writer;

#define WRITE(...) bytes_print(writer->text, __VA_ARGS__)

static const char *function_name(ScalarOp op) {
    return op == OP_MAX ? "maximum" : op == OP_MIN ? "minimum" : op_name(op);
}

/* The operator that spells `op`, or NULL if it is a function. */
static const char *operator_of(const Term *term) {
    static const char *const OPERATORS[OP_COUNT] = {
        [OP_NEG] = "-",         [OP_NOT] = "~",    [OP_ADD] = "+",        [OP_SUB] = "-",
        [OP_MUL] = "*",         [OP_DIV] = "/",    [OP_AND] = "&",        [OP_OR] = "|",
        [OP_XOR] = "^",         [OP_EQUAL] = "==", [OP_NOT_EQUAL] = "!=", [OP_LESS] = "<",
        [OP_LESS_EQUAL] = "<=",
    };
    return term->op == OP_NOT && term->dtype == PLAIT_BOOL ? "!" : OPERATORS[term->op];
}

static void write_apply(const Writer *writer, const Term *term) {
    const uint8_t *args = term->args;
    const char *symbol = operator_of(term);
    int arity = term_arity(term);
    if (term->op == OP_CAST) {
        WRITE("%s(t%d)", plait_dtype_name(term->dtype), args[0]);
    } else if (term->op == OP_BITCAST) {
        WRITE("bitcast(%s, t%d)", plait_dtype_name(term->dtype), args[0]);
    } else if (term->op == OP_WHERE) {
        WRITE("t%d ? t%d : t%d", args[0], args[1], args[2]);
    } else if (symbol && arity == 1) {
        WRITE("%st%d", symbol, args[0]);
    } else if (symbol) {
        WRITE("t%d %s t%d", args[0], symbol, args[1]);
    } else if (arity == 1) {
        WRITE("%s(t%d)", function_name(term->op), args[0]);
    } else {
        WRITE("%s(t%d, t%d)", function_name(term->op), args[0], args[1]);
    }
}

/* Splits the position in a part into one coordinate for each of its axes. */
static void write_coordinates(const Writer *writer, int part) {
    int first = writer->bounds[part];
    int last = writer->bounds[part + 1] - 1;
    WRITE("    const auto rest%d = p%d;\n", last, part);
    for (int axis = last; axis > first; axis--) {
        WRITE("    const auto rest%d = quotient(rest%d, size%d, magic%d, shift%d);\n", axis - 1,
              axis, axis, axis, axis);
        WRITE("    const auto c%d = rest%d - rest%d * size%d;\n", axis, axis, axis - 1, axis);
    }
    WRITE("    const auto c%d = rest%d;\n", first, first);
}

static void write_needed_coordinates(const Writer *writer) {
    for (int part = 0; part < PART_COUNT; part++) {
        bool is_needed = false;
        for (int i = 0; i < writer->fusion->access_count; i++) {
            is_needed |= writer->tiling->accesses[i].walks[part] == WALK_COORDINATES;
        }
        if (is_needed) write_coordinates(writer, part);
    }
}

static void write_address(const Writer *writer, int access) {
    const AccessClass *class = &writer->tiling->accesses[access];
    WRITE("Index(0)");
    for (int part = 0; part < PART_COUNT; part++) {
        const char *position = class->is_turned && part > 0 ? "turned_p" : "p";
        int last = writer->bounds[part + 1] - 1;
        if (class->walks[part] == WALK_UNIT) WRITE(" + %s%d", position, part);
        if (class->walks[part] == WALK_SCALED) {
            WRITE(" + %s%d * stride%d_%d", position, part, class->strides_of, last);
        }
        for (int axis = writer->bounds[part]; axis <= last; axis++) {
            if (!((class->moving_axes >> axis) & 1)) continue;
            WRITE(" + c%d * stride%d_%d", axis, class->strides_of, axis);
        }
    }
    if (class->has_offset) WRITE(" + offset%d", access);
}

static bool is_per_row(const Writer *writer, const Term *term) {
    return writer->fusion->template_kind == TEMPLATE_ROW && term->is_per_result;
}

/* A thread that has only one row holds such terms once, not once for each lane. */
static bool is_single(const Writer *writer, const Term *term) {
    const Tiling *tiling = writer->tiling;
    return is_per_row(writer, term) && (!tiling->is_across || tiling->width == 1);
}

/* Which lanes write the term, or check its index. */
static const char *live_lanes(const Writer *writer, const Term *term) {
    if (!is_per_row(writer, term)) return "spread(live, W)";
    return is_single(writer, term) ? "leads" : "spread(leads, W)";
}

static void write_lane_addresses(const Writer *writer, const Term *term, int index) {
    Lanes lanes = writer->tiling->accesses[term->slot].lanes;
    if (is_single(writer, term)) {
        WRITE("a%d", index);
    } else if (lanes == LANES_STRIDED) {
        WRITE("lanes(a%d, lane_stride%d, W)", index, term->slot);
    } else {
        WRITE("lanes(a%d, Index(%d), W)", index, lanes == LANES_VECTOR);
    }
}

static void write_load(const Writer *writer, const Term *term, int index) {
    const AccessClass *class = &writer->tiling->accesses[term->slot];
    if (class->is_turned) WRITE("turn(");
    if (class->lanes == LANES_VECTOR) {
        WRITE("load_runs(buffer%d, a%d, W)", term->binding, index);
    } else {
        WRITE("load_runs(buffer%d, ", term->binding);
        write_lane_addresses(writer, term, index);
        WRITE(", 1u)");
    }
    if (class->is_turned) WRITE(")");
}

static void write_store(const Writer *writer, const Term *term, int index) {
    WRITE("store_%sruns", term->dtype == PLAIT_BF16 ? "bf16_" : "");
    if (writer->tiling->accesses[term->slot].lanes == LANES_VECTOR) {
        WRITE("(buffer%d, a%d, t%d, %s, W)", term->binding, index, term->args[0],
              is_per_row(writer, term) ? "leads" : "live");
    } else {
        WRITE("(buffer%d, ", term->binding);
        write_lane_addresses(writer, term, index);
        WRITE(", t%d, %s, 1u)", term->args[0], live_lanes(writer, term));
    }
}

static void write_indexed(const Writer *writer, const Term *term, int index) {
    bool is_gather = term->kind == TERM_GATHER;
    WRITE("%s(buffer%d, ", is_gather ? "gather" : "scatter", term->binding);
    write_lane_addresses(writer, term, index);
    WRITE(", t%d, index_stride%d, index_limit%d, %s", term->args[is_gather ? 0 : 1], term->slot,
          term->slot, live_lanes(writer, term));
    if (!is_gather) WRITE(", t%d, scatter_%s", term->args[0], op_name(term->op));
    WRITE(")");
}

static void write_identity(const Writer *writer, const Term *term) {
    const char *type = plait_dtype_name(term->dtype);
    if (term->op == OP_MAX || term->op == OP_MIN) {
        WRITE("%s(%s)", term->op == OP_MAX ? "lowest" : "highest", type);
    } else {
        WRITE("%s(%d)", type, term->op == OP_MUL || term->op == OP_AND);
    }
}

static void write_expression(const Writer *writer, const Term *term, int index) {
    switch ((TermKind)term->kind) {
    case TERM_APPLY: write_apply(writer, term); break;
    case TERM_SCALAR: WRITE("scalar%d", term->slot); break;
    case TERM_TRANSFORM:
        WRITE(term->op == (TRANSFORM_REAL | TRANSFORM_INVERSE) ? "total" : "part_of(total, 0u)");
        break;
    case TERM_IMAGINARY: WRITE("part_of(total, 1u)"); break;
    case TERM_LOAD: write_load(writer, term, index); break;
    case TERM_STORE: write_store(writer, term, index); break;
    case TERM_GATHER:
    case TERM_SCATTER: write_indexed(writer, term, index); break;
    case TERM_POSITION:
        WRITE("%s(", plait_dtype_name(term->dtype));
        write_lane_addresses(writer, term, index);
        WRITE(")");
        break;
    default:
        if (writer->fusion->template_kind != TEMPLATE_ROW) {
            WRITE("total");
            break;
        }
        WRITE("row_%s(t%d, live)", op_name(term->op), term->args[0]);
    }
}

static void declare_address(const Writer *writer, int index) {
    const Term *term = &writer->fusion->terms[index];
    WRITE("    const Index a%d%s = ", index, is_single(writer, term) ? "" : "[length(live)]");
    write_address(writer, term->slot);
    WRITE(";\n");
}

static void write_term(const Writer *writer, int index) {
    const Term *term = &writer->fusion->terms[index];
    if (term_has_access(term)) declare_address(writer, index);
    WRITE("    ");
    if (!term_writes(term)) WRITE("const auto t%d = ", index);
    write_expression(writer, term, index);
    WRITE(";\n");
}

static bool are_pair(const Writer *writer, const Term *first, const Term *second) {
    return (first->kind == TERM_LOAD || first->kind == TERM_STORE) && first->kind == second->kind &&
           first->binding == second->binding && first->is_per_result == second->is_per_result &&
           writer->tiling->accesses[second->slot].follows == first->slot + 1;
}

static void write_pair(const Writer *writer, int first, int second) {
    const Term *terms = writer->fusion->terms;
    declare_address(writer, first);
    if (terms[first].kind == TERM_LOAD) {
        WRITE("    const auto pair%d = load_runs(buffer%d, ", first, terms[first].binding);
        write_lane_addresses(writer, &terms[first], first);
        WRITE(", 2u);\n    const auto t%d = part_of(pair%d, 0u);\n", first, first);
        WRITE("    const auto t%d = part_of(pair%d, 1u);\n", second, first);
        return;
    }
    WRITE("    store_pairs(buffer%d, ", terms[first].binding);
    write_lane_addresses(writer, &terms[first], first);
    WRITE(", t%d, t%d, %s);\n", terms[first].args[0], terms[second].args[0],
          live_lanes(writer, &terms[first]));
}

/* Writes a pending term, with a later one if the two touch adjacent elements. */
static void write_pending(const Writer *writer, int index, bool *is_pending) {
    const Term *terms = writer->fusion->terms;
    for (int other = index + 1; other < writer->fusion->term_count; other++) {
        bool leads = are_pair(writer, &terms[index], &terms[other]);
        if (!is_pending[other] || !(leads || are_pair(writer, &terms[other], &terms[index])))
            continue;
        write_pair(writer, leads ? index : other, leads ? other : index);
        is_pending[other] = false;
        return;
    }
    write_term(writer, index);
}

/* Leaves the function open. */
static void write_hook(const Writer *writer, const char *signature, bool *is_pending) {
    WRITE("\n%s {\n", signature);
    write_needed_coordinates(writer);
    for (int i = 0; i < writer->fusion->term_count; i++) {
        if (is_pending[i]) write_pending(writer, i, is_pending);
    }
}

/* The hook that ends in the fusion's writes, or in a reduction only its per-result ones. */
static void write_output_hook(const Writer *writer, const char *signature) {
    const Fusion *fusion = writer->fusion;
    bool is_included[FUSION_MAX_TERMS];
    for (int i = 0; i < fusion->term_count; i++) {
        is_included[i] =
            term_writes(&fusion->terms[i]) &&
            (fusion->template_kind != TEMPLATE_REDUCE || fusion->terms[i].is_per_result);
    }
    fusion_mark_ancestors(fusion, is_included, fusion->template_kind != TEMPLATE_ROW);
    write_hook(writer, signature, is_included);
    WRITE("}\n");
}

static void write_total_type(const Writer *writer, const Term *total) {
    WRITE("typedef %s Total;\n", plait_dtype_name(total->dtype));
    if (writer->tiling->pass == PASS_CHAINED) {
        WRITE("%s", kernel_file("scan_chain.pk"));
    } else if (writer->tiling->pass != PASS_WHOLE) {
        WRITE("buffer Total partials;\n");
    }
}

static void write_reduce_hooks(const Writer *writer) {
    const Term *reduce = fusion_total(writer->fusion);
    write_total_type(writer, reduce);
    WRITE("Total combine(Total a, Total b) { return combine_%s(a, b); }\n", op_name(reduce->op));
    WRITE("const Total IDENTITY = ");
    write_identity(writer, reduce);
    WRITE(";\n");
    bool is_included[FUSION_MAX_TERMS];
    fusion_mark_input_hook(writer->fusion, is_included);
    write_hook(writer, "auto input(auto p0, auto p1, auto live, auto W)", is_included);
    WRITE("    return t%d;\n}\n", reduce->args[0]);
    write_output_hook(writer, "void output(auto p0, auto p1, auto live, auto W, auto total)");
}

static void write_operand_hook(const Writer *writer, const Term *operand, int side) {
    static const char *const READERS[] = {[OPERAND_FILTERS] = "filter_rows",
                                          [OPERAND_PATCH_COLUMNS] = "patch_columns",
                                          [OPERAND_OUTPUTS] = "output_rows",
                                          [OPERAND_PATCH_ROWS] = "patch_rows"};
    WRITE("auto input_%c(auto p0, auto p%d, auto k) {\n", 'a' + side, 1 + side);
    if (operand->op != OPERAND_MATRIX) {
        WRITE("    return %s(buffer%d, p0, p%d, k);\n}\n", READERS[operand->op], operand->binding,
              1 + side);
        return;
    }
    write_needed_coordinates(writer);
    WRITE("    return load_runs(buffer%d, ", operand->binding);
    write_address(writer, operand->slot);
    WRITE(" + k * index_stride%d, %c_WIDTH);\n}\n", operand->slot, 'A' + side);
}

#define MATMUL_OUTPUT "(auto p0, auto p1, auto p2, auto live, auto W, auto total)"

static void write_matmul_hooks(const Writer *writer) {
    const Tiling *tiling = writer->tiling;
    const Term *product = fusion_find(writer->fusion, TERM_PRODUCT);
    write_total_type(writer, product);
    WRITE(
        "const u32 TILE_DEPTH = %d;\nconst u32 THREAD_ROWS = %d;\nconst u32 THREAD_COLUMNS = %d;\n",
        tiling->tile_depth, tiling->thread_rows, tiling->thread_columns);
    WRITE("const u32 BAND = %d;\n", fusion_band_width(product));
    WRITE("const bool USES_MATRICES = %s;\n", tiling->uses_matrices ? "true" : "false");
    WRITE("const bool HAS_WHOLE_SLABS = %s;\n", tiling->has_whole_slabs ? "true" : "false");
    if (tiling->uses_matrices) {
        WRITE("typedef %s Factor;\n\n%s", plait_dtype_name(fusion_factor_dtype(writer->fusion)),
              kernel_file("matmul_matrices.pk"));
    }
    for (int side = 0; side < 2; side++) {
        const Term *operand = &writer->fusion->terms[product->args[side]];
        WRITE("\nconst bool %c_ALONG_K = %s;\n", 'A' + side,
              tiling->operand_along_k[side] ? "true" : "false");
        WRITE("const u32 %c_WIDTH = %d;\n", 'A' + side, tiling->operand_width[side]);
        write_operand_hook(writer, operand, side);
    }
    const OperandKind first = fusion_operand_kind(writer->fusion);
    if (first != OPERAND_MATRIX) {
        WRITE("const bool SLAB_HAS_ONE_TAP = %s;\n%s", tiling->slab_has_one_tap ? "true" : "false",
              kernel_file("patches.pk"));
    }
    if (first == OPERAND_FILTERS) {
        WRITE("\nvoid output" MATMUL_OUTPUT
              " { output_by_example(p0, p1, p2, live, W, total); }\n");
    }
    write_output_hook(writer, first == OPERAND_FILTERS ? "void epilogue" MATMUL_OUTPUT
                                                       : "void output" MATMUL_OUTPUT);
}

/* The hook that gives the term `first`, or pairs of that and `second`. */
static void write_giving_hook(const Writer *writer, const char *signature, int first, int second,
                              bool gives_pairs) {
    bool is_included[FUSION_MAX_TERMS] = {false};
    is_included[first] = is_included[second] = true;
    fusion_mark_ancestors(writer->fusion, is_included, true);
    write_hook(writer, signature, is_included);
    if (gives_pairs) {
        WRITE("    return pairs(t%d, t%d, length(live));\n}\n", first, second);
    } else {
        WRITE("    const typeof(t%d) all[length(live) * W] = t%d;\n    return all;\n}\n", first,
              first);
    }
}

static void write_fft_hooks(const Writer *writer) {
    const Term *first = fusion_total(writer->fusion);
    const Term *last = fusion_last_transform(writer->fusion);
    fusion_write_fft_constants(writer->fusion, &writer->tiling->fft, writer->text);
    write_giving_hook(writer, "auto input(auto p0, auto p1, auto live, auto W, auto total)",
                      first->args[0], first->args[1], first->op != TRANSFORM_REAL);
    if (last != first) {
        write_giving_hook(writer, "auto middle(auto p0, auto p1, auto live, auto W, auto total)",
                          last->args[0], last->args[1], true);
    }
    if (first->op & TRANSFORM_TWISTED) {
        write_giving_hook(writer, "auto twist(auto p0, auto p1, auto live, auto W)", first->args[2],
                          first->args[2], false);
    }
    write_output_hook(writer, "void output(auto p0, auto p1, auto live, auto W, auto total)");
    WRITE("\n%s", kernel_file("fft_butterfly.pk"));
}

/* Whether a point may be visited twice: it neither scatters nor updates in place. */
static bool is_repeatable(const Fusion *fusion) {
    uint32_t read = 0;
    for (const Term *term = fusion->terms; term < fusion->terms + fusion->term_count; term++) {
        if (term_reads(term)) read |= 1U << term->binding;
        if (term->kind == TERM_SCATTER || (term_writes(term) && (read >> term->binding & 1)))
            return false;
    }
    return true;
}

static void write_hooks(const Writer *writer) {
    switch ((Template)writer->fusion->template_kind) {
    case TEMPLATE_MAP:
        WRITE("const bool IS_REPEATABLE = %s;\n", is_repeatable(writer->fusion) ? "true" : "false");
        WRITE("const bool TAKES_ROUNDS = %s;\n", writer->tiling->takes_rounds ? "true" : "false");
        write_output_hook(writer, "void output(auto p0, auto live, auto W)");
        break;
    case TEMPLATE_TRANSPOSE:
        write_output_hook(writer, "void output(auto p0, auto p1, auto p2, auto live, auto W, "
                                  "auto turned_p1, auto turned_p2)");
        break;
    case TEMPLATE_SCAN:
    case TEMPLATE_REDUCE: write_reduce_hooks(writer); break;
    case TEMPLATE_ROW:
        write_output_hook(writer, "void output(auto p0, auto p1, auto live, auto W, auto leads)");
        break;
    case TEMPLATE_MATMUL: write_matmul_hooks(writer); break;
    case TEMPLATE_FFT: write_fft_hooks(writer); break;
    }
}

static void write_constants(const Writer *writer) {
    const Tiling *tiling = writer->tiling;
    const struct {
        const char *name;
        int value;
    } constants[] = {
        {"GROUP", tiling->group_size},    {"WIDTH", tiling->width},
        {"UNROLL", tiling->unroll},       {"TEAM", tiling->team},
        {"TILE_ROWS", tiling->tile_rows}, {"TILE_COLUMNS", tiling->tile_columns},
        {"ROWS", tiling->thread_rows},
    };
    WRITE("typedef %s Index;\n", tiling->has_wide_index ? "u64" : "u32");
    WRITE("const u32 PASS = %d;\n", tiling->pass);
    WRITE("const bool ACROSS = %s;\n", tiling->is_across ? "true" : "false");
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (constants[i].value)
            WRITE("const u32 %s = %d;\n", constants[i].name, constants[i].value);
    }
}

static void write_buffers(const Writer *writer) {
    const Fusion *fusion = writer->fusion;
    plait_dtype dtypes[MAX_BINDINGS] = {0};
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (term_reads(term) || term_writes(term)) dtypes[term->binding] = term->dtype;
    }
    for (int binding = 0; binding < fusion->binding_count - fusion->has_fault; binding++) {
        WRITE("buffer %s buffer%d;\n", plait_dtype_name(dtypes[binding]), binding);
    }
    if (fusion->has_fault) WRITE("buffer u32 faults;\n");
}

void fusion_write_source(const Fusion *fusion, const Geometry *geometry, const Launch *launch,
                         Bytes *source) {
    Writer *writer = &(Writer){.fusion = fusion, .tiling = &launch->tiling, .text = source};
    fusion_part_bounds(fusion, writer->bounds);
    write_constants(writer);
    write_buffers(writer);
    Params unused;
    fusion_write_params(fusion, geometry, launch, &unused, source);
    write_hooks(writer);

    char name[64];
    fusion_name(fusion, name, sizeof name);
    WRITE("\nkernel(GROUP) void %s() { run(); }\n\n", name);
    Bytes file = {0};
    bytes_print(&file, "%s.pk", template_name(fusion->template_kind));
    source->failed |= file.failed;
    if (!file.failed) WRITE("%s\n%s", kernel_file(file.data), kernel_file("hooks.pk"));
    bytes_free(&file);
}
