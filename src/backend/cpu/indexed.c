#include "backend/cpu/indexed.h"

#include "core/half.h"

/* The usual case, in loops that the compiler can vectorise. */
static bool add_if_all_inside(int64_t *addresses, const uint32_t *indices, int64_t count,
                              const Access *access) {
    if (access->index_limit > INT32_MAX || (uint64_t)access->index_stride > UINT32_MAX)
        return false;
    const uint32_t last = (uint32_t)access->index_limit - 1;
    const uint32_t stride = (uint32_t)access->index_stride;
    uint32_t signs = 0;
    for (int64_t i = 0; i < count; i++) signs |= indices[i] | (last - indices[i]);
    if (signs >> 31) return false;
    for (int64_t i = 0; i < count; i++) addresses[i] += (int64_t)((uint64_t)indices[i] * stride);
    return true;
}

bool indexed_resolve(int64_t *addresses, const Operand *indices, int size, int64_t count,
                     const Access *access, bool skips) {
    if (size == 4 && indices->step && add_if_all_inside(addresses, indices->data, count, access))
        return true;
    const int64_t limit = access->index_limit;
    const int64_t stride = access->index_stride;
    const int64_t varies = indices->step ? -1 : 0;
    const void *data = indices->data;
    bool are_valid = true;
    for (int64_t i = 0; i < count; i++) {
        int64_t index =
            size == 4 ? ((const int32_t *)data)[i & varies] : ((const int64_t *)data)[i & varies];
        if (index < 0) index += limit;
        if (index >= 0 && index < limit) {
            addresses[i] += index * stride;
        } else {
            are_valid = false;
            if (skips) addresses[i] = -1;
        }
    }
    return are_valid;
}

#define SCATTER(Stored, Value, update)                                                             \
    for (int64_t i = 0; i < count; i++) {                                                          \
        if (addresses[i] < 0) continue;                                                            \
        typedef Stored Element;                                                                    \
        Element *place = (Element *)memory + addresses[i];                                         \
        const Value value = ((const Value *)values)[i];                                            \
        *place = (Element)(update);                                                                \
    }                                                                                              \
    return

void indexed_scatter(void *memory, const int64_t *addresses, const void *values, int64_t count,
                     ScalarOp op, plait_dtype dtype) {
    const bool adds = op == OP_ADD;
    if (op == OP_MAX) {
        SCATTER(int32_t, int32_t, max_i64(*place, value));
    }
    switch (dtype) {
    case PLAIT_BOOL: SCATTER(uint8_t, uint8_t, value);
    case PLAIT_I8:
    case PLAIT_U8: SCATTER(uint8_t, uint32_t, adds ? *place + value : value);
    case PLAIT_I16:
    case PLAIT_U16: SCATTER(uint16_t, uint32_t, adds ? *place + value : value);
    case PLAIT_I32:
    case PLAIT_U32: SCATTER(uint32_t, uint32_t, adds ? *place + value : value);
    case PLAIT_I64:
    case PLAIT_U64: SCATTER(uint64_t, uint64_t, adds ? *place + value : value);
    case PLAIT_F16: SCATTER(uint16_t, float, f32_to_f16(adds ? f16_to_f32(*place) + value : value));
    case PLAIT_BF16:
        SCATTER(uint16_t, float, f32_to_bf16(adds ? bf16_to_f32(*place) + value : value));
    case PLAIT_F32: SCATTER(float, float, adds ? *place + value : value);
    case PLAIT_F64: SCATTER(double, double, adds ? *place + value : value);
    default: return;
    }
}
