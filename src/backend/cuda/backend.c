/* The CUDA back end's entry points. A device is the card's primary context, which other CUDA
 * libraries in the process share, and one stream. Each call pushes that context and pops it again,
 * so a context that the caller has made current stays so. */
#include "backend/cuda/plans.h"
#include "codegen/printer.h"
#include "core/error.h"
#include "core/system.h"

#include <stdlib.h>

static CudaDevice *device_of(Driver *driver) {
    return (CudaDevice *)driver;
}

plait_status cuda_enter(Driver *driver) {
    return CUDA_CALL(cuCtxPushCurrent, device_of(driver)->context);
}

plait_status cuda_leave(plait_status status) {
    CudaContext *popped = NULL;
    cuda_api.cuCtxPopCurrent(&popped);
    return status;
}

bool cuda_enter_quietly(Driver *driver) {
    return cuda_api.cuCtxPushCurrent(device_of(driver)->context) == CUDA_OK;
}

static void leave_quietly(bool has_entered) {
    if (has_entered) cuda_leave(PLAIT_OK);
}

/* The context is kept for the life of the process, as CUDA's own runtime keeps it: making it again
 * would cost every later open a large part of a second. */
static void close_device(Driver *driver) {
    CudaDevice *device = device_of(driver);
    bool has_entered = cuda_enter_quietly(driver);
    cuda_plans_destroy(device);
    cuda_workspace_free(device);
    cuda_dnn_destroy(device->dnn);
    cuda_blas_destroy(device->blas);
    cuda_solver_destroy(device->solver);
    cuda_staging_destroy(&device->staging);
    for (size_t slot = 0; slot < TIMESTAMP_SLOTS; slot++) {
        if (device->timestamps[slot]) cuda_api.cuEventDestroy(device->timestamps[slot]);
    }
    if (device->capture_stream) cuda_api.cuStreamDestroy(device->capture_stream);
    if (device->own_stream) cuda_api.cuStreamDestroy(device->own_stream);
    leave_quietly(has_entered);
    free(device);
}

static plait_status create_queue(CudaDevice *device) {
    CudaStream *stream = NULL;
    TRY(CUDA_CALL(cuStreamCreate, &stream, CUDA_STREAM_NON_BLOCKING));
    device->stream = device->own_stream = stream;
    return cuda_staging_create(&device->staging);
}

plait_status cuda_open(CudaCard card, CudaContext *context, Driver **driver) {
    CudaDevice *device = calloc(1, sizeof *device);
    if (!device) return FAIL_HOST_MEMORY();
    device->card = card;
    device->context = context;
    plait_status status = cuda_enter((Driver *)device);
    if (status == PLAIT_OK) status = cuda_leave(create_queue(device));
    if (status == PLAIT_OK) {
        *driver = (Driver *)device;
    } else {
        close_device((Driver *)device);
    }
    return status;
}

static plait_status open_device(size_t ordinal, const Target *target, Driver **driver) {
    (void)target;
    CudaCard card = cuda_machine.cards[ordinal];
    CudaContext *context = NULL;
    TRY(CUDA_CALL(cuDevicePrimaryCtxRetain, &context, card.handle));
    return cuda_open(card, context, driver);
}

static void deallocate(Driver *driver, Memory *memory) {
    bool has_entered = cuda_enter_quietly(driver);
    cuda_memory_free((CudaMemory *)memory);
    leave_quietly(has_entered);
}

static plait_status upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    TRY(cuda_enter(driver));
    return cuda_leave(cuda_upload(device_of(driver), cuda_address(span) + offset, data, size));
}

static plait_status download(Driver *driver, Span span, uint64_t offset, void *data, size_t size) {
    TRY(cuda_enter(driver));
    return cuda_leave(cuda_download(device_of(driver), data, cuda_address(span) + offset, size));
}

static plait_status download_with(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider) {
    TRY(cuda_enter(driver));
    return cuda_leave(
        cuda_download_with(device_of(driver), data, cuda_address(span) + offset, size, rider));
}

static plait_status generate(const Ir *ir, const Target *target, Bytes *code) {
    (void)target;
    return printer_print(ir, &CUDA_DIALECT, code);
}

static plait_status load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    TRY(cuda_enter(driver));
    CudaKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return cuda_leave(FAIL_HOST_MEMORY());
    plait_status status = cuda_kernel_load(device_of(driver), ir, code, binary, kernel);
    if (status == PLAIT_OK) {
        *executable = (Executable *)kernel;
    } else {
        free(kernel);
    }
    return cuda_leave(status);
}

static void unload(Driver *driver, Executable *executable) {
    CudaKernel *kernel = (CudaKernel *)executable;
    bool has_entered = cuda_enter_quietly(driver);
    cuda_api.cuModuleUnload(kernel->module);
    leave_quietly(has_entered);
    free(kernel);
}

static bool takes_matmul(Driver *driver, const Matmul *matmul, bool allows_vendor) {
    if (!allows_vendor || !cuda_blas_is_worthwhile(matmul) || !cuda_enter_quietly(driver))
        return false;
    bool is_taken = cuda_blas_takes(device_of(driver), matmul);
    cuda_leave(PLAIT_OK);
    return is_taken;
}

static bool takes_routine(Driver *driver, const Routine *routine, bool allows_vendor) {
    if (!allows_vendor) return false;
    if (routine->kind == ROUTINE_MATRIX) return cuda_solver_takes(&routine->matrix);
    if (!cuda_plan_is_worthwhile(routine) || !cuda_enter_quietly(driver)) return false;
    bool is_taken = cuda_plan_takes(device_of(driver), routine);
    cuda_leave(PLAIT_OK);
    return is_taken;
}

static plait_status prepare_routine(Driver *driver, const Routine *routine) {
    CudaPlan *plan = NULL;
    TRY(cuda_enter(driver));
    return cuda_leave(routine->kind == ROUTINE_MATRIX
                          ? cuda_solver_prepare(device_of(driver), &routine->matrix)
                          : cuda_plan_prepare(device_of(driver), routine, &plan));
}

static void trim(Driver *driver) {
    bool has_entered = cuda_enter_quietly(driver);
    cuda_workspace_free(device_of(driver));
    leave_quietly(has_entered);
}

static plait_status submit(Driver *driver, const Command *command) {
    TRY(cuda_enter(driver));
    return cuda_leave(cuda_submit(device_of(driver), command));
}

/* The driver starts each command as it is queued. */
static plait_status flush(Driver *driver) {
    (void)driver;
    return PLAIT_OK;
}

static plait_status wait_for_queue(Driver *driver) {
    TRY(cuda_enter(driver));
    return cuda_leave(CUDA_CALL(cuStreamSynchronize, device_of(driver)->stream));
}

static plait_status record(Driver *driver, const Command *commands, size_t count,
                           Recording **recording) {
    TRY(cuda_enter(driver));
    CudaRecording *made = NULL;
    plait_status status = cuda_record(device_of(driver), commands, count, &made);
    *recording = (Recording *)made;
    return cuda_leave(status);
}

static plait_status replay(Driver *driver, Recording *recording, const Command *commands,
                           const bool *changed) {
    TRY(cuda_enter(driver));
    return cuda_leave(
        cuda_replay(device_of(driver), (CudaRecording *)recording, commands, changed));
}

static void discard(Driver *driver, Recording *recording) {
    bool has_entered = cuda_enter_quietly(driver);
    cuda_discard((CudaRecording *)recording);
    leave_quietly(has_entered);
}

static plait_status record_timestamp(CudaDevice *device, uint32_t slot) {
    if (!device->timestamps[slot]) {
        CudaEvent *event = NULL;
        TRY(CUDA_CALL(cuEventCreate, &event, CUDA_EVENT_WITH_TIMING));
        device->timestamps[slot] = event;
    }
    return CUDA_CALL(cuEventRecord, device->timestamps[slot], device->stream);
}

static plait_status timestamp(Driver *driver, uint32_t slot) {
    TRY(cuda_enter(driver));
    return cuda_leave(record_timestamp(device_of(driver), slot));
}

/* Intervals come as floats, which would lose a short kernel in a long one, so each is taken from
 * the reading before it. */
static plait_status sum_intervals(CudaDevice *device, uint32_t count, double *seconds) {
    TRY(CUDA_CALL(cuStreamSynchronize, device->stream));
    if (count) seconds[0] = 0;
    for (uint32_t slot = 1; slot < count; slot++) {
        float milliseconds = 0;
        TRY(CUDA_CALL(cuEventElapsedTime, &milliseconds, device->timestamps[slot - 1],
                      device->timestamps[slot]));
        seconds[slot] = seconds[slot - 1] + 1e-3 * milliseconds;
    }
    return PLAIT_OK;
}

static plait_status read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    TRY(cuda_enter(driver));
    return cuda_leave(sum_intervals(device_of(driver), count, seconds));
}

const Backend CUDA_BACKEND = {
    .name = "cuda",
    .interop = &CUDA_INTEROP,
    .textures = &CUDA_TEXTURES,
    .survey = cuda_survey,
    .open = open_device,
    .close = close_device,
    .allocate = cuda_allocate,
    .deallocate = deallocate,
    .upload = upload,
    .download = download,
    .download_with = download_with,
    .generate = generate,
    .code_extension = "cu",
    .load = load,
    .loads_in_parallel = true,
    .unload = unload,
    .takes_matmul = takes_matmul,
    .takes_routine = takes_routine,
    .prepare_routine = prepare_routine,
    .trim = trim,
    .submit = submit,
    .flush = flush,
    .wait = wait_for_queue,
    .record = record,
    .replay = replay,
    .discard = discard,
    .timestamp = timestamp,
    .read_timestamps = read_timestamps,
};
