#include "backend/cpu/program.h"

#include "core/error.h"

#include <string.h>

enum { MAX_BLOCK_POINTS = 4096, BLOCK_BUDGET_BYTES = 16 << 10 };

typedef struct {
    const Fusion *fusion;
    const Loops *loops;
    Program *program;
    bool is_constant[FUSION_MAX_TERMS];
    uint16_t step_of[FUSION_MAX_TERMS];
    uint16_t spread_of[FUSION_MAX_TERMS];
    uint16_t last_use[MAX_STEPS];
} Builder;

static plait_dtype computed_type(const Term *term) {
    return dtype_computed((plait_dtype)term->dtype);
}

static uint16_t append(Builder *builder, Step step) {
    uint16_t index = (uint16_t)builder->program->step_count++;
    step.store = NO_STEP;
    builder->program->steps[index] = step;
    builder->last_use[index] = index;
    for (int i = 0; i < step.arity; i++) builder->last_use[step.args[i]] = index;
    return index;
}

/* The step that gives the term `index` at each point or each result. */
static uint16_t argument(Builder *builder, int index, bool is_per_result) {
    uint16_t source = builder->step_of[index];
    const Step *step = &builder->program->steps[source];
    if (is_per_result || !step->is_per_result) return source;
    if (builder->spread_of[index] == NO_STEP) {
        Step spread = {.kind = STEP_SPREAD, .arity = 1, .size = step->size, .args = {source}};
        builder->spread_of[index] = append(builder, spread);
    }
    return builder->spread_of[index];
}

static Loop loop_of(const Builder *builder, const Term *term) {
    const Loops *loops = builder->loops;
    if (term_reads(term)) return loops->widen[term->dtype];
    if (term_writes(term)) return loops->narrow[term->dtype];
    if (term->kind != TERM_APPLY) return NULL;
    plait_dtype type = computed_type(&builder->fusion->terms[term->args[term_arity(term) - 1]]);
    return term->op == OP_CAST ? loops->cast[type][term->dtype] : loops->apply[term->op][type];
}

static plait_status refuse(const Term *term) {
    return FAIL(PLAIT_ERROR_KERNEL, "the CPU has no loop for a term of kind %d, %s of %s",
                term->kind, op_name((ScalarOp)term->op), plait_dtype_name(term->dtype));
}

static plait_status emit(Builder *builder, int index) {
    static const uint8_t KINDS[TERM_IMAGINARY + 1] = {
        [TERM_APPLY] = STEP_APPLY, [TERM_SCALAR] = STEP_SCALAR,   [TERM_POSITION] = STEP_POSITION,
        [TERM_LOAD] = STEP_LOAD,   [TERM_GATHER] = STEP_GATHER,   [TERM_REDUCE] = STEP_FOLD,
        [TERM_STORE] = STEP_STORE, [TERM_SCATTER] = STEP_SCATTER, [TERM_SCAN] = STEP_SCAN,
    };
    const Term *term = &builder->fusion->terms[index];
    bool is_row = builder->fusion->template_kind == TEMPLATE_ROW;
    Step step = {
        .kind = KINDS[term->kind],
        .op = term->op,
        .dtype = term->dtype,
        .slot = term->slot,
        .binding = term->binding,
        .arity = (uint8_t)term_arity(term),
        .size = (uint8_t)plait_dtype_size(computed_type(term)),
        .stored_size = (uint8_t)plait_dtype_size(term->dtype),
        .is_per_result = is_row && !builder->is_constant[index] &&
                         (term->is_per_result || term->kind == TERM_REDUCE),
        .loop = loop_of(builder, term),
        .reduction = &builder->loops->reduce[term->op][computed_type(term)],
    };
    if (term->kind == TERM_PRODUCT || term->kind == TERM_OPERAND || term->kind >= TERM_TRANSFORM)
        return refuse(term);
    if (term->kind == TERM_APPLY && !step.loop) return refuse(term);
    if (term_combines(term) && !step.reduction->fold) return refuse(term);
    if (term->kind == TERM_REDUCE && !is_row) {
        step.kind = STEP_TOTAL;
        step.arity = 0;
    }
    for (int i = 0; i < step.arity; i++) {
        step.args[i] =
            argument(builder, term->args[i], step.is_per_result && step.kind != STEP_FOLD);
    }
    builder->step_of[index] = append(builder, step);
    builder->spread_of[index] = NO_STEP;
    if (step.kind == STEP_SCAN) builder->program->scan_step = builder->step_of[index];
    return PLAIT_OK;
}

static plait_status emit_constants(Builder *builder) {
    for (int i = 0; i < builder->fusion->term_count; i++) {
        const Term *term = &builder->fusion->terms[i];
        bool is_constant = term->kind == TERM_SCALAR || term->kind == TERM_APPLY;
        for (int j = 0; j < term_arity(term); j++) {
            is_constant &= builder->is_constant[term->args[j]];
        }
        builder->is_constant[i] = is_constant;
        if (is_constant) TRY(emit(builder, i));
    }
    return PLAIT_OK;
}

/* Emits the terms marked as `needed` and all that they need, up to a reduction made elsewhere. */
static plait_status emit_pass(Builder *builder, bool *needed) {
    const Fusion *fusion = builder->fusion;
    for (int i = fusion->term_count - 1; i >= 0; i--) {
        const Term *term = &fusion->terms[i];
        bool is_given = term->kind == TERM_REDUCE && fusion->template_kind == TEMPLATE_REDUCE;
        for (int j = 0; needed[i] && !is_given && j < term_arity(term); j++) {
            needed[term->args[j]] = true;
        }
    }
    for (int i = 0; i < fusion->term_count; i++) {
        if (needed[i] && !builder->is_constant[i]) TRY(emit(builder, i));
    }
    return PLAIT_OK;
}

static plait_status emit_single_pass(Builder *builder) {
    bool needed[FUSION_MAX_TERMS] = {0};
    for (int i = 0; i < builder->fusion->term_count; i++) {
        needed[i] = term_writes(&builder->fusion->terms[i]);
    }
    TRY(emit_pass(builder, needed));
    builder->program->block_end = builder->program->step_count;
    return PLAIT_OK;
}

static plait_status emit_reduction_passes(Builder *builder) {
    const Fusion *fusion = builder->fusion;
    bool for_points[FUSION_MAX_TERMS] = {0};
    bool for_results[FUSION_MAX_TERMS] = {0};
    int total = -1;
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (term_writes(term)) (term->is_per_result ? for_results : for_points)[i] = true;
        if (term->kind == TERM_REDUCE) total = i;
    }
    if (total < 0) return FAIL(PLAIT_ERROR_KERNEL, "a reduce kernel has no reduction");
    int source = fusion->terms[total].args[0];
    for_points[source] = true;
    TRY(emit_pass(builder, for_points));
    append(builder, (Step){.kind = STEP_YIELD, .arity = 1, .args = {builder->step_of[source]}});
    builder->program->block_end = builder->program->step_count;
    const Term *last = &fusion->terms[source];
    if (fusion->terms[total].op == OP_ADD && last->kind == TERM_APPLY && last->op == OP_MUL &&
        !builder->is_constant[source] &&
        builder->step_of[source] == builder->program->block_end - 2)
        builder->program->dot = builder->loops->dot[computed_type(last)];
    TRY(emit(builder, total));
    builder->is_constant[total] = true; /* So that the pass leaves it at its head. */
    return emit_pass(builder, for_results);
}

static bool has_register(const Step *step) {
    return step->kind != STEP_STORE && step->kind != STEP_SCATTER && step->kind != STEP_YIELD &&
           step->kind != STEP_TOTAL;
}

/* A load points at memory rather than copying it, so its binding must last until its last use. */
static void plan_store(Builder *builder, int index) {
    Program *program = builder->program;
    const Step *store = &program->steps[index];
    int source = store->args[0];
    bool is_direct =
        source >= program->constant_end && source >= program->scan_step && !store->loop;
    for (int i = program->constant_end; i < index; i++) {
        Step *load = &program->steps[i];
        if (load->kind != STEP_LOAD || load->binding != store->binding) continue;
        load->must_copy |= builder->last_use[i] > index;
        is_direct &= builder->last_use[i] <= source;
    }
    if (is_direct) program->steps[source].store = (uint16_t)index;
}

static void release_arguments(const Builder *builder, int index, bool *is_taken, bool same_size) {
    const Program *program = builder->program;
    const Step *step = &program->steps[index];
    for (int i = 0; i < step->arity; i++) {
        const Step *source = &program->steps[step->args[i]];
        bool can_overwrite = step->kind == STEP_APPLY && source->size == step->size;
        if (step->args[i] >= program->constant_end && has_register(source) &&
            builder->last_use[step->args[i]] == index && can_overwrite == same_size) {
            is_taken[source->home] = false;
        }
    }
}

static void assign_registers(Builder *builder) {
    Program *program = builder->program;
    bool is_taken[MAX_STEPS] = {0};
    for (int i = program->constant_end; i < program->step_count; i++) {
        Step *step = &program->steps[i];
        release_arguments(builder, i, is_taken, true);
        if (has_register(step)) {
            while (is_taken[step->home]) step->home++;
            is_taken[step->home] = true;
            program->register_count = (int)max_i64(program->register_count, step->home + 1);
        }
        release_arguments(builder, i, is_taken, false);
        program->widest = (int)max_i64(program->widest, step->size);
    }
    program->block_points = MAX_BLOCK_POINTS;
    while (program->block_points > FOLD_LEAF &&
           program->block_points * program->widest * program->register_count > BLOCK_BUDGET_BYTES) {
        program->block_points /= 2;
    }
    for (int i = program->constant_end; i < program->step_count; i++) {
        Step *step = &program->steps[i];
        if (step->kind == STEP_LOAD) step->keepsake = (uint16_t)program->register_count++;
    }
}

static int cost_of(const Step *step) {
    enum { PLAIN = 1, SCATTERED = 8, VECTOR_MATHS = 6, SCALAR_MATHS = 64 };
    if (step->kind == STEP_GATHER || step->kind == STEP_SCATTER) return SCATTERED;
    if (step->kind != STEP_APPLY) return PLAIN;
    if (step->op >= OP_EXP && step->op <= OP_CBRT) {
        return step->dtype == PLAIT_F64 ? SCALAR_MATHS : VECTOR_MATHS;
    }
    if (step->op == OP_HYPOT || step->op == OP_ATAN2) return VECTOR_MATHS;
    return step->op != OP_SQRT && op_is_expensive((ScalarOp)step->op) ? SCALAR_MATHS : PLAIN;
}

static void count_slow_steps(Program *program) {
    uint8_t count = 0;
    for (int i = program->block_end - 1; i >= program->constant_end; i--) {
        Step *step = &program->steps[i];
        if (step->kind == STEP_APPLY && !step->is_per_result && cost_of(step) > 1) {
            step->slow_steps_left = ++count;
        }
    }
}

plait_status program_build(const Fusion *fusion, const Loops *loops, Program *program) {
    memset(program, 0, offsetof(Program, steps));
    program->template_kind = fusion->template_kind;
    program->rank = fusion->rank;
    program->kept_rank = fusion->kept_rank;
    program->reduces_across = fusion->reduces_across;
    program->fault_binding = (uint8_t)(fusion->binding_count - 1);

    Builder builder = {.fusion = fusion, .loops = loops, .program = program};
    TRY(emit_constants(&builder));
    program->constant_end = program->step_count;
    TRY(fusion->template_kind == TEMPLATE_REDUCE ? emit_reduction_passes(&builder)
                                                 : emit_single_pass(&builder));
    for (int i = program->constant_end; i < program->step_count; i++) {
        const Step *step = &program->steps[i];
        if (step->kind == STEP_STORE) plan_store(&builder, i);
        if (i < program->block_end) program->cost += cost_of(step);
        program->is_serial |= step->kind == STEP_SCATTER && step->op != OP_CAST;
    }
    count_slow_steps(program);
    assign_registers(&builder);
    return PLAIT_OK;
}
