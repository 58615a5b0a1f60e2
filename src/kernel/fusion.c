#include "kernel/fusion.h"

#include "kernel/fusion_convolution.h"

#include <stdio.h>
#include <string.h>

const char *template_name(Template kind) {
    static const char *const NAMES[] = {"map",    "transpose", "reduce", "row",
                                        "matmul", "scan",      "fft"};
    return NAMES[kind];
}

static const char *term_name(const Term *term) {
    static const char *const NAMES[] = {"apply",  "scalar",    "position", "load",  "gather",
                                        "reduce", "product",   "operand",  "store", "scatter",
                                        "scan",   "transform", "imaginary"};
    bool is_operation =
        term->kind == TERM_APPLY || term->kind == TERM_REDUCE || term->kind == TERM_SCAN;
    return is_operation ? op_name((ScalarOp)term->op) : NAMES[term->kind];
}

void fusion_name(const Fusion *fusion, char *name, size_t size) {
    size_t length = (size_t)snprintf(
        name, size, "%s",
        fusion_operand_kind(fusion) ? "convolution" : template_name(fusion->template_kind));
    int shown_count = 0;
    for (int i = 0; i < fusion->term_count && shown_count < 4 && length < size; i++) {
        const Term *term = &fusion->terms[i];
        if (term_arity(term) == 0 || term->kind == TERM_STORE || term->kind == TERM_PRODUCT ||
            term->kind == TERM_IMAGINARY)
            continue;
        length += (size_t)snprintf(name + length, size - length, "_%s", term_name(term));
        shown_count++;
    }
    if (shown_count == 0 && length < size) {
        snprintf(name + length, size - length, "_%s",
                 plait_dtype_name(fusion->terms[fusion->term_count - 1].dtype));
    }
}

void fusion_list(const Fusion *fusion, Bytes *text) {
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        bytes_print(text, "t%d = %s %s%s", i, plait_dtype_name(term->dtype),
                    term->kind == TERM_REDUCE ? "reduce "
                    : term->kind == TERM_SCAN ? "scan "
                                              : "",
                    term_name(term));
        if (term_reads(term) || term_writes(term)) bytes_print(text, " buffer%d", term->binding);
        for (int arg = 0; arg < term_arity(term); arg++) bytes_print(text, " t%d", term->args[arg]);
        bytes_print(text, "%s\n", term->is_per_result ? " (per result)" : "");
    }
}

void fusion_mark_ancestors(const Fusion *fusion, bool *is_marked, bool stops_at_reduce) {
    for (int i = fusion->term_count - 1; i >= 0; i--) {
        const Term *term = &fusion->terms[i];
        bool stops = stops_at_reduce && term_combines(term);
        if (!is_marked[i] || stops) continue;
        for (int arg = 0; arg < term_arity(term); arg++) is_marked[term->args[arg]] = true;
    }
}

void fusion_mark_input_hook(const Fusion *fusion, bool *is_marked) {
    memset(is_marked, false, fusion->term_count);
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (term_combines(term)) is_marked[term->args[0]] = true;
        if (term_writes(term) && !term->is_per_result && fusion->template_kind != TEMPLATE_SCAN)
            is_marked[i] = true;
    }
    fusion_mark_ancestors(fusion, is_marked, false);
}

const Term *fusion_find(const Fusion *fusion, TermKind kind) {
    for (int i = 0; i < fusion->term_count; i++) {
        if (fusion->terms[i].kind == kind) return &fusion->terms[i];
    }
    return NULL;
}

const Term *fusion_total(const Fusion *fusion) {
    for (int i = 0; i < fusion->term_count; i++) {
        if (term_combines(&fusion->terms[i])) return &fusion->terms[i];
    }
    return NULL;
}
