#include "kernels.h"

#include "core/error.h"
#include "kernel/compile.h"

void run_ir(const Bench *bench, const Ir *ir, Arguments arguments) {
    Driver *driver = (Driver *)bench->cpu;
    Span spans[MAX_BINDINGS];
    for (size_t i = 0; i < MAX_BINDINGS; i++) spans[i] = (Span){.memory = arguments.buffers[i]};
    Command command = {.kind = COMMAND_LAUNCH,
                       .binding_count = ir->buffer_count,
                       .bindings = spans,
                       .argument_bytes = 4 * ir->param_words,
                       .arguments = arguments.params};
    for (int i = 0; i < 3; i++) command.groups[i] = (uint32_t)max_i64(arguments.groups[i], 1);
    Bytes none = {0};
    assert_int_equal(CPU_BACKEND.load(driver, ir, &none, &none, &command.executable), PLAIT_OK);
    /* Threads are to be used even if the machine is busy. */
    bench->cpu->alone_until = 0;
    assert_int_equal(CPU_BACKEND.submit(driver, &command), PLAIT_OK);
    CPU_BACKEND.unload(driver, command.executable);
}

void run_kernel(const Bench *bench, const char *source, Arguments arguments) {
    Ir ir;
    if (kernel_compile(source, &bench->target, &ir) != PLAIT_OK) fail_msg("%s", error_detail());
    run_ir(bench, &ir, arguments);
    ir_free(&ir);
}

void on_each_target(Cpu *cpu, void (*check)(const Bench *bench)) {
    static Census census;
    if (!census.count) CPU_BACKEND.survey(&census);
    check(&(Bench){cpu, census.devices[0].target});
    check(&(Bench){cpu, PORTABLE_FLOOR});
}
