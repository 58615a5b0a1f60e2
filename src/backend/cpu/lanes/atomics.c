#include "backend/cpu/lanes/atomics.h"

#include "core/half.h"

#define INLINE static inline __attribute__((always_inline))

/* An instruction, given as constants so that each gets a loop of its own. */
typedef struct {
    IrOp op;
    IrType type;
} Update;

INLINE bool is_less(Update update, uint64_t a, uint64_t b) {
    return update.type == IR_I32 ? (int32_t)a < (int32_t)b : a < b;
}

INLINE uint64_t updated(Update update, const Lanes *lanes, int64_t lane, uint64_t old) {
    const bool is_wide = update.type == IR_U64;
    const uint64_t value = operand_word(lanes->words[0], is_wide, lane);
    switch (update.op) {
    case IR_ATOMIC_ADD:
        if (update.type != IR_F32) return (uint32_t)(old + value);
        return f32_bits(f32_from_bits((uint32_t)old) + f32_from_bits((uint32_t)value));
    case IR_ATOMIC_MIN: return is_less(update, value, old) ? value : old;
    case IR_ATOMIC_MAX: return is_less(update, old, value) ? value : old;
    case IR_ATOMIC_AND: return old & value;
    case IR_ATOMIC_OR: return old | value;
    case IR_ATOMIC_EXCHANGE: return value;
    default: return old == value ? operand_word(lanes->words[1], is_wide, lane) : old;
    }
}

INLINE uint64_t read_word(const void *place, bool is_wide) {
    return is_wide ? __atomic_load_n((const uint64_t *)place, __ATOMIC_RELAXED)
                   : __atomic_load_n((const uint32_t *)place, __ATOMIC_RELAXED);
}

INLINE void write_word(void *words, int64_t index, bool is_wide, uint64_t value) {
    if (is_wide) {
        ((uint64_t *)words)[index] = value;
    } else {
        ((uint32_t *)words)[index] = (uint32_t)value;
    }
}

INLINE bool replace_word(void *place, bool is_wide, uint64_t old, uint64_t value) {
    uint32_t narrow = (uint32_t)old;
    return is_wide ? __atomic_compare_exchange_n((uint64_t *)place, &old, value, true,
                                                 __ATOMIC_RELAXED, __ATOMIC_RELAXED)
                   : __atomic_compare_exchange_n((uint32_t *)place, &narrow, (uint32_t)value, true,
                                                 __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Lanes [first, end) all update `place`, which other threads see happen at once. */
INLINE void update_place(Update update, const Lanes *lanes, int64_t first, int64_t end, void *place,
                         void *olds, bool is_contended) {
    const bool is_wide = update.type == IR_U64;
    for (;;) {
        const uint64_t old = read_word(place, is_wide);
        uint64_t value = old;
        for (int64_t lane = first; lane < end; lane++) {
            if (!lanes->running[lane]) continue;
            write_word(olds, lane, is_wide, value);
            value = updated(update, lanes, lane, value);
        }
        if (!is_contended) write_word(place, 0, is_wide, value);
        if (!is_contended || value == old || replace_word(place, is_wide, old, value)) return;
    }
}

INLINE void update_all(Update update, const Action *action, const Lanes *given, void *olds,
                       bool is_contended) {
    const Lanes lanes = *given;
    const bool has_wide_index = action->has_wide_index;
    uint32_t *words = lanes.memory;
    if (!lanes.index.step) {
        uint32_t *place = words + operand_word(lanes.index, has_wide_index, 0);
        update_place(update, &lanes, 0, lanes.count, place, olds, is_contended);
        return;
    }
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        if (!lanes.running[lane]) continue;
        uint32_t *place = words + operand_word(lanes.index, has_wide_index, lane);
        if (!is_contended) {
            update_place(update, &lanes, lane, lane + 1, place, olds, false);
        } else if (update.op == IR_ATOMIC_ADD && update.type == IR_U32) {
            uint32_t addend = (uint32_t)operand_word(lanes.words[0], false, lane);
            write_word(olds, lane, false, __atomic_fetch_add(place, addend, __ATOMIC_RELAXED));
        } else {
            update_place(update, &lanes, lane, lane + 1, place, olds, true);
        }
    }
}

void atomics_run(const Action *action, const Lanes *lanes, void *olds, bool is_contended) {
#define UPDATE(op, type)                                                                           \
    case (op) << 8 | (type):                                                                       \
        update_all((Update){op, type}, action, lanes, olds, is_contended);                         \
        break
    switch (action->op << 8 | action->type) {
        UPDATE(IR_ATOMIC_ADD, IR_U32);
        UPDATE(IR_ATOMIC_ADD, IR_F32);
        UPDATE(IR_ATOMIC_MIN, IR_U32);
        UPDATE(IR_ATOMIC_MIN, IR_I32);
        UPDATE(IR_ATOMIC_MAX, IR_U32);
        UPDATE(IR_ATOMIC_MAX, IR_I32);
        UPDATE(IR_ATOMIC_AND, IR_U32);
        UPDATE(IR_ATOMIC_OR, IR_U32);
        UPDATE(IR_ATOMIC_EXCHANGE, IR_U32);
        UPDATE(IR_ATOMIC_COMPARE_SWAP, IR_U32);
        UPDATE(IR_ATOMIC_COMPARE_SWAP, IR_U64);
    default: break;
    }
}
