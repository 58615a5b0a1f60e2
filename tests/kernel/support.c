#include "support.h"

#include "core/hash.h"
#include "kernel/compile.h"

#include <stdio.h>
#include <stdlib.h>

#define TARGET(feature_bits, subgroup)                                                             \
    {                                                                                              \
        .features = (feature_bits), .max_group_size = 128, .max_shared_bytes = 16 << 10,           \
        .max_bindings = 4, .subgroup_size = (subgroup)                                             \
    }

const Machine MACHINES[MACHINE_COUNT] = {
    [FULL] = {"full", TARGET(UINT64_MAX, 8), true, false, false},
    [FLOOR] = {"floor", TARGET(0, 1), true, true, true},
    [FLOOR_WITH_F64] = {"floor with f64", TARGET(PLAIT_FEATURE_F64, 1), true, true, false},
};

const char *text(const char *format, ...) {
    static char buffers[8][8192];
    static size_t turn;
    char *buffer = buffers[turn++ % COUNT_OF(buffers)];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(buffer, sizeof buffers[0], format, arguments);
    va_end(arguments);
    assert_in_range(size, 0, sizeof buffers[0] - 1);
    return buffer;
}

Ir compile(const Machine *machine, const char *source) {
    Ir ir;
    if (kernel_compile(source, &machine->target, &ir) != PLAIT_OK) {
        fail_msg("%s: %s in\n%s", machine->name, plait_last_error(), source);
    }
    return ir;
}

void run(const Machine *machine, const char *source, Launch launch) {
    Ir ir = compile(machine, source);
    interpret(&ir, machine, &launch);
    ir_free(&ir);
}

size_t count_ops(const Machine *machine, const char *source, IrOp op) {
    Ir ir = compile(machine, source);
    size_t count = 0;
    for (size_t i = 0; i < ir.code.count; i++) count += ir.code.items[i].op == op;
    ir_free(&ir);
    return count;
}

static Memory pack(plait_dtype dtype, const uint64_t *values, size_t count) {
    size_t size = plait_dtype_size(dtype);
    Memory memory = {calloc(count + 4, size), (count + 4) * size};
    assert_non_null(memory.data);
    for (size_t i = 0; values && i < count; i++) {
        memcpy((char *)memory.data + i * size, &values[i], size);
    }
    return memory;
}

void evaluate(const Machine *machine, const char *expression, plait_dtype from, plait_dtype to,
              const uint64_t *a, const uint64_t *b, uint64_t *results, size_t count) {
    Launch launch = {{pack(from, a, count), pack(from, b, count), pack(to, NULL, count)},
                     .params = {(uint32_t)count}};
    run(machine,
        text("buffer %s as, bs; buffer %s results; param u32 count;"
             "kernel(1) void each() {"
             "    for (u32 i = 0; i < count; i++) {"
             "        const auto a = as[i], b = bs[i];"
             "        results[i] = %s;"
             "    }"
             "}",
             plait_dtype_name(from), plait_dtype_name(to), expression),
        launch);
    size_t size = plait_dtype_size(to);
    for (size_t i = 0; i < count; i++) {
        results[i] = 0;
        memcpy(&results[i], (char *)launch.buffers[2].data + i * size, size);
    }
    for (int i = 0; i < 3; i++) free(launch.buffers[i].data);
}

uint64_t random_bits(void) {
    static uint64_t counter;
    return hash_word(hash_word(hash_word(0, ++counter), 1), 2);
}

bool machine_has(const Machine *machine, plait_dtype dtype) {
    return dtype != PLAIT_F64 || target_has(&machine->target, PLAIT_FEATURE_F64);
}
