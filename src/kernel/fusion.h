/* A fused kernel: a template, and the terms spliced into its hooks.
 *
 * A Fusion is structure alone, and a Geometry holds the numbers of one launch, so new sizes and
 * scalars reuse the kernel. GPUs get a Fusion as kernel-language source. The CPU runs it directly.
 *
 * The kernel visits every point of an iteration space of `rank` axes, each of size 1 or more. The
 * first `kept_rank` axes are kept and the rest are reduced. There is at least one kept axis, and in
 * the reduce, row, scan and FFT templates at least one reduced axis. */
#ifndef PLAIT_KERNEL_FUSION_H
#define PLAIT_KERNEL_FUSION_H

#include "core/bytes.h"
#include "core/convolution.h"
#include "core/scalar_op.h"
#include "kernel/target.h"

enum {
    FUSION_MAX_RANK = PLAIT_MAX_RANK + 1,
    FUSION_MAX_TERMS = 160,
    FUSION_MAX_ACCESSES = 24,
    FUSION_MAX_SCALARS = 48,
    FUSION_MAX_ROW = 16384,
};

typedef enum {
    TEMPLATE_MAP,
    /* A map of rank 2 or more in which some loads are contiguous along the last axis but one. It
     * has no scatter. */
    TEMPLATE_TRANSPOSE,
    /* One TERM_REDUCE, which only per-result terms depend on. */
    TEMPLATE_REDUCE,
    /* Any number of TERM_REDUCE over at most FUSION_MAX_ROW points, usable by every later term. */
    TEMPLATE_ROW,
    /* A map over (batch..., m, n) with one TERM_PRODUCT. Only for back ends that compile IR. */
    TEMPLATE_MATMUL,
    /* One TERM_SCAN along the one reduced axis. No term is per result. */
    TEMPLATE_SCAN,
    /* One TERM_TRANSFORM along the one reduced axis, or one of the result of another. The terms
     * before, between and after them are computed at as many points as Geometry.transform says.
     * Only for back ends that compile IR. */
    TEMPLATE_FFT,
} Template;

/* "The address" of a term is the element offset that its Access gives for the current point. */
typedef enum {
    TERM_APPLY,    /* `op` of the terms `args`. */
    TERM_SCALAR,   /* Geometry.scalars[slot]. */
    TERM_POSITION, /* The address itself, as an i32 or i64. */
    TERM_LOAD,     /* The element of `binding` at the address. */
    /* The element at address + i * index_stride, where i is args[0], an i32 or i64, plus
     * index_limit if negative. If i is outside [0, index_limit), raises the fault and uses 0. */
    TERM_GATHER,
    /* args[0] combined over the reduced axes by `op`: ADD, MUL, MAX or MIN for numbers, AND or OR
     * for bool. The order is fixed for a given geometry, and float sums are blocked or pairwise. */
    TERM_REDUCE,
    /* The sum over k in [0, index_limit) of args[0] * args[1], two TERM_OPERAND. */
    TERM_PRODUCT,
    TERM_OPERAND, /* The element at address + k * index_stride, or as `op` says. */
    TERM_STORE,   /* Writes args[0], already rounded to `dtype`. No two points share an address. */
    /* Combines args[0] into the element that TERM_GATHER would find with the index args[1], or
     * raises the fault and does nothing. `op` is ADD (any number), MAX (i32) or CAST, which
     * overwrites, and whose points collide only with equal values. Only in TEMPLATE_MAP, as its
     * only write. */
    TERM_SCATTER,
    TERM_SCAN, /* As TERM_REDUCE, over the points up to and including this one. */
    /* The real part of the Fourier transform of args[0] + i args[1]. `op` holds TRANSFORM_ flags.
     */
    TERM_TRANSFORM,
    TERM_IMAGINARY, /* The other part of the TERM_TRANSFORM args[0]. */
} TermKind;

/* The `op` of a TERM_OPERAND. After the first come the two pairs of factors in
 * Geometry.convolution, whose memory is dense and whose access has only an index_limit. */
typedef enum {
    OPERAND_MATRIX,
    OPERAND_FILTERS,
    OPERAND_PATCH_COLUMNS,
    OPERAND_OUTPUTS,
    OPERAND_PATCH_ROWS,
} OperandKind;

enum {
    TRANSFORM_INVERSE = 1,
    TRANSFORM_REAL = 2, /* From an even number of reals; or if inverse, to them. */
    /* A pass of a longer transform, after others that made transforms of `twist_span` points: point
     * n is first multiplied by the root of unity of order twist_span * length to the power of
     * n * args[2]. For a node, the span is the size of the next axis, and args[2] runs along that.
     */
    TRANSFORM_TWISTED = 4,
};

/* Terms follow their arguments, and writes come last. A term's value is held in
 * dtype_computed(dtype). Only OP_CAST and terms that touch memory have a narrow dtype. */
typedef struct {
    uint8_t kind;  /* TermKind */
    uint8_t op;    /* ScalarOp */
    uint8_t dtype; /* plait_dtype */
    /* In the reduce and row templates: the value does not vary along the reduced axes. Such a term
     * has only such arguments, unless it is a TERM_REDUCE. Such a store writes once per result. */
    bool is_per_result;
    uint8_t args[3];
    uint8_t slot; /* Into Geometry.accesses, or Geometry.scalars. Terms may share one. */
    uint8_t binding;
} Term;

/* Unused fields are zero, so that the first fusion_bytes() bytes are a key.
 *
 * A binding may be both loaded and stored: an update in place. Then all terms that touch it have
 * the same address and `is_per_result`, and every load must see the old value. */
typedef struct {
    uint8_t template_kind; /* Template */
    uint8_t rank;
    uint8_t kept_rank;
    /* In a reduction, row or scan: memory is contiguous along the last kept axis, not the last
     * axis. */
    bool reduces_across;
    uint8_t binding_count;
    /* With a gather or scatter, the last binding is a table of u32, and raising the fault is
     * writing 1 to its element Geometry.fault_slot. */
    bool has_fault;
    uint8_t access_count;
    uint8_t scalar_count;
    uint8_t term_count;
    Term terms[FUSION_MAX_TERMS];
} Fusion;

/* The address of a point is offset + the sum of its coordinates times `strides`, in elements.
 * Strides may be negative or zero. */
typedef struct {
    int64_t offset;
    int64_t index_stride;
    int64_t index_limit;
    int64_t strides[FUSION_MAX_RANK];
} Access;

/* Rows that are shorter than their transform needs go on with zeros. */
typedef struct {
    uint32_t length;
    uint32_t input_count;
    uint32_t middle_count;
    uint32_t output_start; /* The result that is point 0 of the terms after it. */
    uint32_t output_count;
    uint32_t twist_span;
} TransformSizes;

/* May be stored cut off after the last access in use: see geometry_bytes(). */
typedef struct {
    int64_t sizes[FUSION_MAX_RANK];
    uint64_t
        scalars[FUSION_MAX_SCALARS]; /* The bits of each, in its computed type, zero-extended. */
    uint32_t fault_slot;
    TransformSizes transform;
    Convolution convolution;
    Access accesses[FUSION_MAX_ACCESSES];
} Geometry;

static inline size_t fusion_bytes(const Fusion *fusion) {
    return offsetof(Fusion, terms) + fusion->term_count * sizeof(Term);
}

static inline size_t geometry_bytes(const Fusion *fusion) {
    return offsetof(Geometry, accesses) + fusion->access_count * sizeof(Access);
}

static inline int term_arity(const Term *term) {
    switch ((TermKind)term->kind) {
    case TERM_APPLY: return op_arity((ScalarOp)term->op);
    case TERM_GATHER:
    case TERM_REDUCE:
    case TERM_SCAN:
    case TERM_IMAGINARY:
    case TERM_STORE: return 1;
    case TERM_TRANSFORM: return term->op & TRANSFORM_TWISTED ? 3 : 2;
    case TERM_PRODUCT:
    case TERM_SCATTER: return 2;
    default: return 0;
    }
}

/* Whether the template computes it, between one hook and the next. */
static inline bool term_combines(const Term *term) {
    return term->kind == TERM_REDUCE || term->kind == TERM_PRODUCT || term->kind == TERM_SCAN ||
           term->kind == TERM_TRANSFORM;
}

static inline bool term_writes(const Term *term) {
    return term->kind == TERM_STORE || term->kind == TERM_SCATTER;
}

static inline bool term_reads(const Term *term) {
    return term->kind == TERM_LOAD || term->kind == TERM_GATHER || term->kind == TERM_OPERAND;
}

static inline bool term_has_access(const Term *term) {
    return term_reads(term) || term_writes(term) || term->kind == TERM_POSITION;
}

/* Lower case, such as "map". The template's source is that name with ".pk". */
const char *template_name(Template kind);

/* The first term of `kind`, or NULL. */
const Term *fusion_find(const Fusion *fusion, TermKind kind);

/* Marks whatever the marked terms depend on, or only what follows a term that combines. */
void fusion_mark_ancestors(const Fusion *fusion, bool *is_marked, bool stops_at_reduce);

/* The first term that combines, or NULL. */
const Term *fusion_total(const Fusion *fusion);

/* Marks exactly the terms that a reduction or scan computes before it combines. */
void fusion_mark_input_hook(const Fusion *fusion, bool *is_marked);

/* A C identifier made of the template and the first few operations. */
void fusion_name(const Fusion *fusion, char *name, size_t size);

/* Appends one readable line for each term. */
void fusion_list(const Fusion *fusion, Bytes *text);

#endif
