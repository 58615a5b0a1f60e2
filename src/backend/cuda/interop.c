/* Users' CUDA C kernels, and their contexts and streams. */
#include "backend/cuda/device.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_GROUP_WIDTH = 1024, MAX_GROUP_DEPTH = 64 };

/* The driver reads as many arguments as the code has, and those before 12.4 cannot say how many
 * that is. So the compiler compares their sizes with the signature's, with 0 for a pointer. */
static const char SIGNATURE_CHECK[] =
    "\n\n#line 1 \"signature\"\n"
    "template <class T> struct plait_size_ { static constexpr int value = sizeof(T); };\n"
    "template <class T> struct plait_size_<T *> { static constexpr int value = 0; };\n"
    "template <int...> struct plait_sizes_ {};\n"
    "template <class... T>\n"
    "__device__ plait_sizes_<plait_size_<T>::value...> plait_sizes_of_(void "
    "(*)(T...));\n"
    "template <class, class> struct plait_same_ { static constexpr bool value = false; };\n"
    "template <class T> struct plait_same_<T, T> { static constexpr bool value = true; };\n";

static void print_checked_source(const ForeignKernel *foreign, Bytes *source) {
    bytes_print(source, "%s%s", foreign->code->size ? foreign->code->data : "", SIGNATURE_CHECK);
    bytes_print(source, "using plait_found_ = decltype(plait_sizes_of_(%s));\n", foreign->entry);
    bytes_print(source, "using plait_wanted_ = plait_sizes_<");
    for (size_t i = 0; i < foreign->argument_count; i++) {
        ForeignArgument argument = foreign->arguments[i];
        bytes_print(source, "%s%u", i ? ", " : "", argument.is_buffer ? 0 : argument.bytes);
    }
    bytes_print(source, ">;\nstatic_assert(plait_same_<plait_found_, plait_wanted_>::value,\n"
                        "\"the arguments do not match the signature, which needs a pointer for "
                        "each buffer and a value of the same size for each param\");\n");
}

static plait_status load_module(const CudaDevice *device, const ForeignKernel *foreign,
                                CudaModule **module) {
    Bytes source = {0};
    Bytes cubin = {0};
    print_checked_source(foreign, &source);
    plait_status status = bytes_status(&source);
    if (status == PLAIT_OK) {
        status = cuda_compile_foreign(&cuda_machine.compiler, foreign->entry, source.data,
                                      device->card.chip, &cubin);
    }
    if (status == PLAIT_OK) status = CUDA_CALL(cuModuleLoadData, module, cubin.data);
    bytes_free(&source);
    bytes_free(&cubin);
    return status;
}

static plait_status find_entry(const ForeignKernel *foreign, CudaKernel *kernel) {
    CudaResult result =
        cuda_api.cuModuleGetFunction(&kernel->function, kernel->module, foreign->entry);
    if (result == CUDA_NOT_FOUND) {
        return FAIL(PLAIT_ERROR_KERNEL, "the code has no extern \"C\" __global__ function %s",
                    foreign->entry);
    }
    TRY(cuda_check(result, "cuModuleGetFunction"));
    /* Its registers or its launch bounds may allow fewer than the chip does. */
    int most = 0;
    TRY(CUDA_CALL(cuFuncGetAttribute, &most, CUDA_FUNCTION_MAX_GROUP_SIZE, kernel->function));
    const uint32_t *size = foreign->group_size;
    if (size[0] <= MAX_GROUP_WIDTH && size[1] <= MAX_GROUP_WIDTH && size[2] <= MAX_GROUP_DEPTH &&
        size[0] * size[1] * size[2] <= (uint32_t)most)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "kernel %s has a group of %u x %u x %u threads, and its limit is %d, with %d on z",
                foreign->entry, size[0], size[1], size[2], most, MAX_GROUP_DEPTH);
}

static plait_status load_kernel(const CudaDevice *device, const ForeignKernel *foreign,
                                Executable **executable) {
    size_t argument_bytes = foreign->argument_count * sizeof *foreign->arguments;
    CudaKernel *kernel = calloc(1, sizeof *kernel + argument_bytes);
    if (!kernel) return FAIL_HOST_MEMORY();
    memcpy(kernel->group_size, foreign->group_size, sizeof kernel->group_size);
    memcpy(kernel->arguments, foreign->arguments, argument_bytes);
    kernel->argument_count = foreign->argument_count;
    plait_status status = load_module(device, foreign, &kernel->module);
    if (status == PLAIT_OK) {
        status = find_entry(foreign, kernel);
        if (status != PLAIT_OK) cuda_api.cuModuleUnload(kernel->module);
    }
    if (status == PLAIT_OK) {
        *executable = (Executable *)kernel;
    } else {
        free(kernel);
    }
    return status;
}

static plait_status load_foreign(Driver *driver, const ForeignKernel *foreign,
                                 Executable **executable) {
    TRY(cuda_enter(driver));
    return cuda_leave(load_kernel((CudaDevice *)driver, foreign, executable));
}

static void lend_queue(Driver *driver, plait_native_queue *queue) {
    queue->context = ((CudaDevice *)driver)->context;
    queue->queue = ((CudaDevice *)driver)->stream;
}

/* Finds the card of the current context, which is the queue's. */
static plait_status find_card(const plait_native_queue *queue, size_t *ordinal) {
    CudaContext *owner = NULL;
    if (cuda_api.cuStreamGetCtx(queue->queue, &owner) == CUDA_OK && owner != queue->context)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the stream belongs to another context");
    int handle = 0;
    TRY(CUDA_CALL(cuCtxGetDevice, &handle));
    for (*ordinal = 0; *ordinal < cuda_machine.card_count; ++*ordinal) {
        if (cuda_machine.cards[*ordinal].handle == handle) return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_NO_DEVICE, "NVRTC cannot compile for the context's GPU");
}

static plait_status adopt_queue(const plait_native_queue *queue, bool is_floor, DeviceFacts *facts,
                                Driver **driver) {
    (void)is_floor;
    if (!cuda_machine.card_count) return FAIL(PLAIT_ERROR_NO_DEVICE, "there is no CUDA device");
    if (!queue->context) return FAIL(PLAIT_ERROR_ARGUMENT, "CUDA needs the queue's `context`");
    if ((uintptr_t)queue->queue == CUDA_STREAM_PER_THREAD) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "the per-thread stream is not one queue, and a device serves every thread");
    }
    size_t ordinal = 0;
    TRY(CUDA_CALL(cuCtxPushCurrent, queue->context));
    TRY(cuda_leave(find_card(queue, &ordinal)));
    TRY(cuda_open(cuda_machine.cards[ordinal], queue->context, driver));
    ((CudaDevice *)*driver)->stream = queue->queue;
    *facts = cuda_machine.facts[ordinal];
    return PLAIT_OK;
}

static uint64_t memory_handle(Memory *memory) {
    return (uintptr_t)((CudaMemory *)memory)->address;
}

const Interop CUDA_INTEROP = {
    .language = PLAIT_LANGUAGE_CUDA,
    .load_foreign = load_foreign,
    .lend_queue = lend_queue,
    .adopt_queue = adopt_queue,
    .memory_handle = memory_handle,
    .wrap = cuda_wrap,
    .allocate_host = cuda_allocate_host,
};
