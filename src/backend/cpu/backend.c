/* The CPU back end. Every command has finished by the time that submit() returns. */
#include "backend/cpu/attention.h"
#include "backend/cpu/convolution.h"
#include "backend/cpu/fft/fft.h"
#include "backend/cpu/interop.h"
#include "backend/cpu/lanes/executor.h"
#include "backend/cpu/lapack.h"
#include "backend/cpu/matmul.h"
#include "backend/cpu/sort.h"
#include "backend/cpu/sparse.h"
#include "backend/cpu/templates.h"
#include "core/error.h"
#include "core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Enough that small kernels never allocate. */
enum { FIRST_SCRATCH_BYTES = 64 << 10 };

/* What an Executable of this back end points to. */
typedef struct {
    Script *script; /* A user's kernel. If NULL, a Program follows, cut off after its steps. */
    _Alignas(Program) char program[];
} Loaded;

static const char *vendor_in(const char *processor_name) {
    static const char *const VENDORS[] = {"AMD", "Intel", "Apple", "Qualcomm", "NVIDIA", "Ampere"};
    for (size_t i = 0; i < COUNT_OF(VENDORS); i++) {
        if (strstr(processor_name, VENDORS[i])) return VENDORS[i];
    }
    return strstr(processor_name, "INTEL") ? "Intel" : "";
}

static const Loops *fastest_loops(void) {
    const Loops *supported[MAX_ISAS];
    loops_supported(supported);
    return supported[0];
}

static void survey(Census *census) {
    DeviceFacts *facts = &census->devices[census->count++];
    system_processor_name(facts->name, sizeof facts->name);
    snprintf(facts->identity, sizeof facts->identity, "cpu %s", fastest_loops()->name);
    snprintf(facts->vendor, sizeof facts->vendor, "%s", vendor_in(facts->name));
    facts->kind = PLAIT_DEVICE_CPU;
    facts->memory_bytes = system_memory_bytes();
    facts->target = PORTABLE_FLOOR;
    facts->target.features = PLAIT_FEATURE_F64 | PLAIT_FEATURE_I64 | PLAIT_FEATURE_NARROW_STORAGE |
                             PLAIT_FEATURE_F16_CONVERSION | PLAIT_FEATURE_EXACT_DIVISION |
                             PLAIT_FEATURE_F32_ATOMICS | PLAIT_FEATURE_I64_ATOMICS |
                             PLAIT_FEATURE_BUFFER_ADDRESSES;
    facts->target.max_buffer_bytes = facts->memory_bytes;
    facts->target.max_group_size = 1024;
    facts->target.max_shared_bytes = 64 << 10;
    facts->target.max_groups[0] = INT32_MAX;
    facts->target.max_bindings = MAX_BINDINGS;
}

static void close_driver(Driver *driver) {
    Cpu *cpu = (Cpu *)driver;
    cpu_fft_trim(cpu, 0, 0);
    system_free(cpu->scratch);
    free(cpu);
}

static plait_status open_driver(size_t ordinal, const Target *target, Driver **driver) {
    (void)ordinal, (void)target;
    Cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu) return FAIL_HOST_MEMORY();
    cpu->loops = fastest_loops();
    plait_status status = cpu_reserve(cpu, FIRST_SCRATCH_BYTES);
    if (status == PLAIT_OK) {
        *driver = (Driver *)cpu;
    } else {
        close_driver((Driver *)cpu);
    }
    return status;
}

static plait_status allocate(Driver *driver, uint64_t size, Memory **memory) {
    (void)driver;
    *memory = size <= PTRDIFF_MAX ? system_allocate((size_t)size) : NULL;
    if (*memory) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_MEMORY, "out of host memory for %llu bytes", (unsigned long long)size);
}

static void deallocate(Driver *driver, Memory *memory) {
    (void)driver;
    system_free(memory);
}

/* A copy, or with no source a fill, shared out by cache lines. */
typedef struct {
    char *to;
    const char *from;
    uint32_t word;
    int64_t bytes;
} Transfer;

/* For middling sizes glibc uses a string instruction that is several times slower on AMD processors
 * when the two sides are aligned differently, as a caller's array and a tensor usually are. */
static void copy_bytes(char *to, const char *from, size_t bytes) {
    enum { STREAMED_BYTES = 4 << 20 };
    size_t done = 0;
    for (; bytes < STREAMED_BYTES && done + CACHE_LINE <= bytes; done += CACHE_LINE) {
        memcpy(to + done, from + done, CACHE_LINE);
    }
    memcpy(to + done, from + done, bytes - done);
}

static void transfer_lines(void *context, int thread, int64_t first, int64_t end) {
    (void)thread;
    const Transfer transfer = *(const Transfer *)context;
    int64_t start = first * CACHE_LINE;
    size_t bytes = (size_t)(min_i64(end * CACHE_LINE, transfer.bytes) - start);
    if (transfer.from) {
        copy_bytes(transfer.to + start, transfer.from + start, bytes);
        return;
    }
    uint32_t *words = (uint32_t *)(transfer.to + start);
    for (size_t i = 0; i < bytes / sizeof *words; i++) words[i] = transfer.word;
}

static plait_status run_transfer(Driver *driver, Transfer transfer) {
    cpu_share(cpu_team((Cpu *)driver, (double)transfer.bytes / sizeof(float)),
              ceil_div(transfer.bytes, CACHE_LINE), transfer_lines, &transfer);
    return PLAIT_OK;
}

static plait_status upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    return run_transfer(driver, (Transfer){span_data(span) + offset, data, .bytes = (int64_t)size});
}

static plait_status download(Driver *driver, Span span, uint64_t offset, void *data, size_t size) {
    return run_transfer(driver, (Transfer){data, span_data(span) + offset, .bytes = (int64_t)size});
}

static plait_status load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    (void)code, (void)binary;
    Script *script = NULL;
    TRY(script_build(ir, ((Cpu *)driver)->loops, &script));
    Loaded *loaded = malloc(sizeof *loaded);
    if (!loaded) {
        free(script);
        return FAIL_HOST_MEMORY();
    }
    loaded->script = script;
    *executable = (Executable *)loaded;
    return PLAIT_OK;
}

static plait_status load_native(Driver *driver, const Fusion *fusion, Executable **executable) {
    Program program;
    TRY(program_build(fusion, ((Cpu *)driver)->loops, &program));
    Loaded *loaded = malloc(sizeof *loaded + program_bytes(&program));
    if (!loaded) return FAIL_HOST_MEMORY();
    loaded->script = NULL;
    memcpy(loaded->program, &program, program_bytes(&program));
    *executable = (Executable *)loaded;
    return PLAIT_OK;
}

static void unload(Driver *driver, Executable *executable) {
    (void)driver;
    free(((Loaded *)executable)->script);
    free(executable);
}

static plait_status launch(Cpu *cpu, const Command *command) {
    const Loaded *loaded = (const Loaded *)command->executable;
    if (loaded->script) return executor_run(cpu, loaded->script, command);
    return templates_run(cpu, (const Program *)loaded->program, command->arguments,
                         command->bindings);
}

static bool takes_matmul(Driver *driver, const Matmul *matmul, bool allows_vendor) {
    (void)matmul;
    ((Cpu *)driver)->allows_blas = allows_vendor;
    return true;
}

static bool takes_routine(Driver *driver, const Routine *routine, bool allows_vendor) {
    (void)allows_vendor;
    if (routine->kind == ROUTINE_CONVOLUTION)
        return routine->convolution.wanted != CONVOLUTION_INPUT;
    if (routine->kind == ROUTINE_FFT) return cpu_fft_takes((Cpu *)driver, &routine->fft);
    return routine->kind != ROUTINE_MATRIX || lapack_is_present();
}

static plait_status run_routine(Cpu *cpu, const Routine *routine, const Span *bindings) {
    if (routine->kind == ROUTINE_MATRIX) return lapack_run(&routine->matrix, bindings);
    if (routine->kind == ROUTINE_SPARSE) return sparse_run(cpu, &routine->sparse, bindings);
    if (routine->kind == ROUTINE_CONVOLUTION)
        return convolution_run(cpu, &routine->convolution, bindings);
    if (routine->kind == ROUTINE_ATTENTION)
        return attention_run(cpu, &routine->attention, bindings);
    if (routine->kind == ROUTINE_SORT) return sort_run(cpu, &routine->sort, bindings);
    if (routine->kind == ROUTINE_FFT)
        return cpu_fft_run(cpu, &routine->fft, span_data(bindings[0]), span_data(bindings[1]));
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the CPU has no %s", routine_name(routine));
}

static plait_status submit(Driver *driver, const Command *command) {
    Cpu *cpu = (Cpu *)driver;
    const Span *bindings = command->bindings;
    switch (command->kind) {
    case COMMAND_LAUNCH: return launch(cpu, command);
    case COMMAND_MATMUL: return matmul_run(cpu, command->arguments, bindings);
    case COMMAND_ROUTINE: return run_routine(cpu, command->arguments, bindings);
    case COMMAND_COPY:
        return run_transfer(driver, (Transfer){span_data(bindings[1]), span_data(bindings[0]),
                                               .bytes = (int64_t)bindings[0].size});
    case COMMAND_FILL:
        return run_transfer(driver, (Transfer){span_data(bindings[0]), NULL,
                                               *(const uint32_t *)command->arguments,
                                               (int64_t)bindings[0].size});
    }
    return FAIL(PLAIT_ERROR_DEVICE, "the CPU has no command of kind %d", (int)command->kind);
}

static void trim(Driver *driver) {
    cpu_fft_trim((Cpu *)driver, 0, 0);
}

static plait_status already_done(Driver *driver) {
    (void)driver;
    return PLAIT_OK;
}

static plait_status timestamp(Driver *driver, uint32_t slot) {
    ((Cpu *)driver)->timestamps[slot] = system_nanoseconds();
    return PLAIT_OK;
}

static plait_status read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    const uint64_t *nanoseconds = ((Cpu *)driver)->timestamps;
    for (uint32_t i = 0; i < count; i++) {
        seconds[i] = (double)(nanoseconds[i] - nanoseconds[0]) * 1e-9;
    }
    return PLAIT_OK;
}

const Backend CPU_BACKEND = {
    .name = "cpu",
    .interop = &CPU_INTEROP,
    .survey = survey,
    .open = open_driver,
    .close = close_driver,
    .allocate = allocate,
    .deallocate = deallocate,
    .upload = upload,
    .download = download,
    .load = load,
    .load_native = load_native,
    .unload = unload,
    .takes_matmul = takes_matmul,
    .takes_routine = takes_routine,
    .trim = trim,
    .submit = submit,
    .flush = already_done,
    .wait = already_done,
    .timestamp = timestamp,
    .read_timestamps = read_timestamps,
};
