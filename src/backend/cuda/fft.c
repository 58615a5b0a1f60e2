/* Fourier transforms through cuFFT. Each plan owns tables and a workspace on the device, which
 * queued work and recordings point into. */
#include "backend/cuda/device.h"
#include "backend/cuda/fft_api.h"
#include "core/error.h"
#include "core/factors.h"
#include "core/system.h"

#include <stdlib.h>

/* Limits on the plans that are kept beside the latest and those that recordings hold. */
enum { MAX_PLANS = 32, MEMORY_PER_WORKSPACE_BYTE = 16 };

struct CudaFftPlan {
    CudaFftPlan *older;
    int type;
    int64_t outer, length, inner;
    int handle;
    size_t workspace_bytes;
    size_t holders;
};

/* cuFFT wins where it needs one kernel and the template needs two, or Bluestein's method. Elsewhere
 * the template was level or faster on an H200, and it fuses with the work around it. */
bool cuda_fft_is_worthwhile(const Fft *fft) {
    enum {
        MIN_POINTS = 1 << 16, /* Fewer do not repay loading the library and making a plan. */
        TEMPLATE_ROW_BYTES = 64 << 10,
        CUFFT_ROW_BYTES = 256 << 10,
        TEMPLATE_PRIME = 13,
        CUFFT_PRIME = 127,
    };
    const bool is_complex = fft->kind == FFT_FORWARD || fft->kind == FFT_INVERSE;
    const int64_t bytes = fft->length * (int64_t)plait_dtype_size(fft->dtype) * (1 + is_complex);
    /* A plan has one stride between sequences, and is slow on strided reals. */
    const bool has_layout = fft->inner == 1 || (fft->outer == 1 && is_complex);
    if (!fft->is_bare || !has_layout || fft->outer * fft->length * fft->inner < MIN_POINTS)
        return false;
    if (bytes > CUFFT_ROW_BYTES || !is_smooth(fft->length, CUFFT_PRIME)) return false;
    return bytes > TEMPLATE_ROW_BYTES || !is_smooth(fft->length, TEMPLATE_PRIME);
}

static CufftApi api;
static bool has_api;

/* Its major version is one less than that of its toolkit. */
static void load_api(void) {
#define CUFFT_SYMBOL(name, suffix, ...) CUDA_SYMBOL(api, name, suffix)
    const CudaSymbol symbols[] = {CUFFT_FUNCTIONS(CUFFT_SYMBOL)};
    for (int major = cuda_machine.compiler.major; major >= CUDA_OLDEST_MAJOR && !has_api; major--) {
        void *library = cuda_toolkit_library("cufft", major - 1);
        has_api = library && !cuda_find_symbols(library, symbols, COUNT_OF(symbols));
    }
}

static int type_of(const Fft *fft) {
    int type = fft->kind == FFT_FROM_REAL ? CUFFT_TYPE_FROM_REAL
               : fft->kind == FFT_TO_REAL ? CUFFT_TYPE_TO_REAL
                                          : CUFFT_TYPE_COMPLEX;
    return fft->dtype == PLAIT_F64 ? type + CUFFT_TYPE_DOUBLE : type;
}

/* Without sizes to embed in, cuFFT takes dense rows and ignores the strides. */
static int make_plan(CudaFftPlan *plan) {
    long long length = plan->length;
    long long *embedding = plan->inner > 1 ? &length : NULL;
    int result = api.cufftCreate(&plan->handle);
    if (result != CUFFT_OK) return result;
    result = api.cufftMakePlanMany64(plan->handle, 1, &length, embedding, plan->inner, 1, embedding,
                                     plan->inner, 1, plan->type, plan->outer * plan->inner,
                                     &plan->workspace_bytes);
    /* Its tables are made on the default stream, which the device's own does not wait for. */
    cuda_api.cuStreamSynchronize(NULL);
    if (result != CUFFT_OK) api.cufftDestroy(plan->handle);
    return result;
}

/* Destroys the plans that are not held, but for as many recent ones as fit both limits. */
static void trim(CudaDevice *device, int plans_left, size_t bytes_left) {
    for (CudaFftPlan **link = &device->fft_plans; *link;) {
        CudaFftPlan *plan = *link;
        const bool fits = plans_left > 0 && plan->workspace_bytes <= bytes_left;
        if (fits) plans_left--, bytes_left -= plan->workspace_bytes;
        if (fits || plan->holders) {
            link = &plan->older;
            continue;
        }
        cuda_api.cuStreamSynchronize(device->stream);
        api.cufftDestroy(plan->handle);
        *link = plan->older;
        free(plan);
    }
}

static int create_plan(CudaDevice *device, CudaFftPlan wanted, CudaFftPlan **plan) {
    size_t memory_bytes = 0;
    cuda_api.cuDeviceTotalMem(&memory_bytes, device->card.handle);
    trim(device, MAX_PLANS, memory_bytes / MEMORY_PER_WORKSPACE_BYTE);
    *plan = malloc(sizeof **plan);
    if (!*plan) return CUFFT_OUT_OF_MEMORY;
    **plan = wanted;
    int result = make_plan(*plan);
    if (result == CUFFT_OUT_OF_MEMORY) {
        trim(device, 0, 0);
        result = make_plan(*plan);
    }
    if (result != CUFFT_OK) free(*plan);
    return result;
}

static bool is_same_plan(const CudaFftPlan *a, const CudaFftPlan *b) {
    return a->type == b->type && a->outer == b->outer && a->length == b->length &&
           a->inner == b->inner;
}

/* Makes it the first of device->fft_plans. It touches the device only if the plan is new. */
static int recall_plan(CudaDevice *device, const Fft *fft) {
    const CudaFftPlan wanted = {NULL, type_of(fft), fft->outer, fft->length, .inner = fft->inner};
    CudaFftPlan **link = &device->fft_plans;
    while (*link && !is_same_plan(*link, &wanted)) link = &(*link)->older;
    CudaFftPlan *plan = *link;
    if (plan) *link = plan->older;
    int result = plan ? CUFFT_OK : create_plan(device, wanted, &plan);
    if (result != CUFFT_OK) return result;
    plan->older = device->fft_plans;
    device->fft_plans = plan;
    return CUFFT_OK;
}

static plait_status check(int result, const Fft *fft) {
    if (result == CUFFT_OK) return PLAIT_OK;
    return FAIL(result == CUFFT_OUT_OF_MEMORY ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE,
                "cuFFT failed with status %d on %lld transforms of %lld points", result,
                (long long)(fft->outer * fft->inner), (long long)fft->length);
}

bool cuda_fft_takes(CudaDevice *device, const Fft *fft) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_api);
    return has_api && recall_plan(device, fft) == CUFFT_OK;
}

plait_status cuda_fft_run(CudaDevice *device, const Fft *fft, const Span *bindings) {
    TRY(check(recall_plan(device, fft), fft));
    const int handle = device->fft_plans->handle;
    const bool is_inverse = fft->kind == FFT_INVERSE || fft->kind == FFT_TO_REAL;
    TRY(check(api.cufftSetStream(handle, device->stream), fft));
    return check(api.cufftXtExec(handle, cuda_address(bindings[0]), cuda_address(bindings[1]),
                                 is_inverse ? CUFFT_SIGN_INVERSE : CUFFT_SIGN_FORWARD),
                 fft);
}

plait_status cuda_fft_hold(CudaDevice *device, const Command *command, CudaFftPlan **plan) {
    const Routine *routine = command->arguments;
    if (command->kind != COMMAND_ROUTINE || routine->kind != ROUTINE_FFT) return PLAIT_OK;
    TRY(check(recall_plan(device, &routine->fft), &routine->fft));
    *plan = device->fft_plans;
    (*plan)->holders++;
    return PLAIT_OK;
}

void cuda_fft_let_go(CudaFftPlan *plan) {
    if (plan) plan->holders--;
}

void cuda_fft_destroy(CudaDevice *device) {
    trim(device, 0, 0);
}
