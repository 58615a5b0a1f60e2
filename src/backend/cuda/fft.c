/* Fourier transforms through cuFFT. */
#include "backend/cuda/fft_api.h"
#include "backend/cuda/plans.h"
#include "core/error.h"
#include "core/factors.h"
#include "core/system.h"

#include <stdlib.h>
#include <string.h>

/* cuFFT wins where it needs one kernel and the template needs two, or Bluestein's method. Elsewhere
 * the template was level or faster on an H200, and it fuses with the work around it. */
static bool is_worthwhile(const Fft *fft) {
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

static bool describe(const Routine *routine, int64_t *key) {
    const Fft *fft = &routine->fft;
    const int64_t facts[] = {type_of(fft), fft->outer, fft->length, fft->inner};
    memcpy(key, facts, sizeof facts);
    return is_worthwhile(fft);
}

/* Without sizes to embed in, cuFFT takes dense rows and ignores the strides. */
static int make_handle(const Fft *fft, int *handle, size_t *workspace_bytes) {
    long long length = fft->length;
    long long *embedding = fft->inner > 1 ? &length : NULL;
    int result = api.cufftCreate(handle);
    if (result != CUFFT_OK) return result;
    result = api.cufftSetAutoAllocation(*handle, false);
    if (result == CUFFT_OK) {
        result = api.cufftMakePlanMany64(*handle, 1, &length, embedding, fft->inner, 1, embedding,
                                         fft->inner, 1, type_of(fft), fft->outer * fft->inner,
                                         workspace_bytes);
    }
    /* Its tables are made on the default stream, which the device's own does not wait for. */
    cuda_api.cuStreamSynchronize(NULL);
    if (result != CUFFT_OK) api.cufftDestroy(*handle);
    return result;
}

static plait_status make(CudaDevice *device, const Routine *routine, CudaPlan *plan) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)device;
    pthread_once(&once, load_api);
    if (!has_api) return PLAIT_ERROR_UNSUPPORTED;
    int *handle = malloc(sizeof *handle);
    const int result =
        handle ? make_handle(&routine->fft, handle, &plan->workspace_bytes) : CUFFT_OUT_OF_MEMORY;
    if (result == CUFFT_OK) {
        plan->made = handle;
        return PLAIT_OK;
    }
    free(handle);
    return result == CUFFT_OUT_OF_MEMORY ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_UNSUPPORTED;
}

static plait_status check(int result, const Fft *fft) {
    if (result == CUFFT_OK) return PLAIT_OK;
    return FAIL(result == CUFFT_OUT_OF_MEMORY ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE,
                "cuFFT failed with status %d on %lld transforms of %lld points", result,
                (long long)(fft->outer * fft->inner), (long long)fft->length);
}

static plait_status run(CudaDevice *device, void *made, const Routine *routine,
                        const Span *bindings, CudaAddress workspace) {
    const Fft *fft = &routine->fft;
    const int handle = *(const int *)made;
    const bool is_inverse = fft->kind == FFT_INVERSE || fft->kind == FFT_TO_REAL;
    TRY(check(api.cufftSetStream(handle, device->stream), fft));
    TRY(check(api.cufftSetWorkArea(handle, workspace), fft));
    return check(api.cufftXtExec(handle, cuda_address(bindings[0]), cuda_address(bindings[1]),
                                 is_inverse ? CUFFT_SIGN_INVERSE : CUFFT_SIGN_FORWARD),
                 fft);
}

static void destroy(void *made) {
    api.cufftDestroy(*(const int *)made);
    free(made);
}

const CudaPlanner CUFFT_PLANNER = {"cuFFT", describe, make, run, destroy};
