/* Matrix routines through cuSOLVER and cuBLAS. A batch of small matrices goes to a batched routine
 * where there is one. Any other is queued a matrix at a time. */
#include "backend/cuda/device.h"
#include "backend/cuda/solver_api.h"
#include "core/dtype.h"
#include "core/error.h"

#include <stdlib.h>

enum {
    LARGEST_BATCHED_SIDE = 256,
    /* Of one call, whose grid and workspace grow with it. */
    LONGEST_RUN = 32768,
    LONGEST_EIGH_RUN = 512,
    ADDRESS_LISTS = 2,
    LIST_BYTES = LONGEST_RUN * sizeof(CudaAddress),
};

struct CudaSolver {
    const SolverApi *api;
    DnHandle *handle;
    DnParams *params;
    BlasHandle *blas;
    CudaAddress lists; /* ADDRESS_LISTS lists, and then one more for outcomes that nothing reads. */
    CudaAddress addresses[LONGEST_RUN];
};

/* The matrices of one call. */
typedef struct {
    CudaDevice *device;
    CudaSolver *solver;
    MatrixRoutine routine;
    const SolverRoutines *library;
    CudaAddress at[MAX_MATRIX_BINDINGS];
    int64_t item_bytes[MAX_MATRIX_BINDINGS];
    CudaAddress unread;
    bool is_batched;
    int count;
    size_t workspace_bytes;
    size_t host_bytes; /* The newer routines have a workspace on the host too. */
} Run;

static plait_status check(const Run *run, const char *library, int result, int out_of_memory) {
    if (result == SOLVER_OK) return PLAIT_OK;
    const bool is_short = result == out_of_memory || cuda_is_short_of_memory();
    return FAIL(is_short ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE,
                "%s%s failed with status %d on %s matrices of %d x %d",
                is_short ? "out of memory: " : "", library, result,
                plait_dtype_name(run->routine.dtype), run->routine.rows, run->routine.columns);
}

static plait_status check_solver(const Run *run, int result) {
    return check(run, "cuSOLVER", result, DN_OUT_OF_MEMORY);
}

static plait_status check_blas(const Run *run, int result) {
    return check(run, "cuBLAS", result, BLAS_OUT_OF_MEMORY);
}

static int vector_mode(const Run *run) {
    return run->routine.gives_vectors ? DN_VECTORS : DN_NO_VECTORS;
}

static int triangle(const Run *run) {
    return run->routine.is_upper ? BLAS_UPPER : BLAS_LOWER;
}

static int data_type(plait_dtype dtype) {
    static const int TYPES[] = {DN_TYPE_F32, DN_TYPE_F64, DN_TYPE_COMPLEX64, DN_TYPE_COMPLEX128};
    return TYPES[matrix_precision(dtype)];
}

/* Of eigenvalues. */
static int value_type(const Run *run) {
    const plait_dtype dtype = run->routine.dtype;
    return data_type(run->routine.task == MATRIX_EIG ? dtype_promote(dtype, PLAIT_COMPLEX64)
                                                     : dtype_part(dtype));
}

static int count_workspace(const Run *run, int *length) {
    const SolverRoutines *library = run->library;
    DnHandle *handle = run->solver->handle;
    const CudaAddress *at = run->at;
    const int m = run->routine.rows;
    const int n = run->routine.columns;
    switch (run->routine.task) {
    case MATRIX_LU: return library->getrf_bufferSize(handle, m, n, at[0], m, length);
    case MATRIX_CHOLESKY: return library->potrf_bufferSize(handle, BLAS_LOWER, n, at[0], n, length);
    case MATRIX_QR: return library->geqrf_bufferSize(handle, m, n, at[0], m, length);
    case MATRIX_EXPAND_Q:
        return library->orgqr_bufferSize(handle, m, n, run->routine.extent, at[1], m, at[0],
                                         length);
    case MATRIX_SVD: return library->gesvd_bufferSize(handle, m, n, length);
    case MATRIX_EIGH:
        return library->syevd_bufferSize(handle, vector_mode(run), BLAS_LOWER, n, at[0], n, at[2],
                                         length);
    default: return SOLVER_OK;
    }
}

static int measure_eig(Run *run) {
    const CudaSolver *solver = run->solver;
    const CudaAddress *at = run->at;
    const int64_t n = run->routine.rows;
    const int type = data_type(run->routine.dtype);
    return solver->api->cusolverDnXgeev_bufferSize(
        solver->handle, solver->params, DN_NO_VECTORS, vector_mode(run), n, type, at[0], n,
        value_type(run), at[2], type, NULL, n, type, at[3], n, type, &run->workspace_bytes,
        &run->host_bytes);
}

static int measure_batched_eigh(Run *run) {
    const CudaSolver *solver = run->solver;
    const int64_t n = run->routine.rows;
    const int type = data_type(run->routine.dtype);
    return solver->api->cusolverDnXsyevBatched_bufferSize(
        solver->handle, solver->params, vector_mode(run), BLAS_LOWER, n, type, run->at[0], n,
        value_type(run), run->at[2], type, &run->workspace_bytes, &run->host_bytes, run->count);
}

static int measure_workspace(Run *run) {
    if (run->routine.task == MATRIX_EIG) return measure_eig(run);
    if (run->is_batched)
        return run->routine.task == MATRIX_EIGH ? measure_batched_eigh(run) : SOLVER_OK;
    int length = 0;
    const int result = count_workspace(run, &length);
    run->workspace_bytes = (size_t)length * plait_dtype_size(run->routine.dtype);
    return length < 0 ? DN_INVALID_VALUE : result;
}

/* The sizes are valid, so a refusal means that they pass a limit of the library's own, which it
 * does not publish, or that its count overflows. */
static plait_status reserve_workspace(Run *run) {
    const int result = measure_workspace(run);
    if (result == DN_INVALID_VALUE) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "a matrix of %d x %d is too large for cuSOLVER: move it to the CPU",
                    run->routine.rows, run->routine.columns);
    }
    TRY(check_solver(run, result));
    return cuda_workspace_reserve(run->device, run->workspace_bytes, "cuSOLVER");
}

static int call_solver(const Run *run) {
    const SolverRoutines *library = run->library;
    DnHandle *handle = run->solver->handle;
    const CudaAddress *at = run->at;
    CudaAddress work = run->device->workspace;
    const int length = (int)(run->workspace_bytes / plait_dtype_size(run->routine.dtype));
    const int m = run->routine.rows;
    const int n = run->routine.columns;
    const int extent = run->routine.extent;
    const signed char job = !run->routine.gives_vectors ? 'N' : extent == m ? 'A' : 'S';
    switch (run->routine.task) {
    case MATRIX_LU: return library->getrf(handle, m, n, at[0], m, work, at[1], run->unread);
    case MATRIX_LU_SOLVE:
        return library->getrs(handle, BLAS_AS_IS, n, extent, at[0], n, at[1], at[2], n,
                              run->unread);
    case MATRIX_CHOLESKY:
        return library->potrf(handle, BLAS_LOWER, n, at[0], n, work, length, at[1]);
    case MATRIX_QR: return library->geqrf(handle, m, n, at[0], m, at[1], work, length, run->unread);
    case MATRIX_EXPAND_Q:
        return library->orgqr(handle, m, n, extent, at[1], m, at[0], work, length, run->unread);
    case MATRIX_SVD:
        return library->gesvd(handle, job, job, m, n, at[0], m, at[2], at[3], m, at[4], n, work,
                              length, NULL, at[1]);
    default:
        return library->syevd(handle, vector_mode(run), BLAS_LOWER, n, at[0], n, at[2], work,
                              length, at[1]);
    }
}

static int call_newer_solver(const Run *run, void *host) {
    const CudaSolver *solver = run->solver;
    const CudaAddress *at = run->at;
    CudaAddress work = run->device->workspace;
    const int64_t n = run->routine.rows;
    const int type = data_type(run->routine.dtype);
    if (run->routine.task == MATRIX_EIG) {
        return solver->api->cusolverDnXgeev(solver->handle, solver->params, DN_NO_VECTORS,
                                            vector_mode(run), n, type, at[0], n, value_type(run),
                                            at[2], type, NULL, n, type, at[3], n, type, work,
                                            run->workspace_bytes, host, run->host_bytes, at[1]);
    }
    return solver->api->cusolverDnXsyevBatched(solver->handle, solver->params, vector_mode(run),
                                               BLAS_LOWER, n, type, at[0], n, value_type(run),
                                               at[2], type, work, run->workspace_bytes, host,
                                               run->host_bytes, at[1], run->count);
}

/* The workspace on the host must outlast the work. */
static plait_status run_newer(const Run *run) {
    void *host = malloc(run->host_bytes + 1);
    if (!host) return FAIL_HOST_MEMORY();
    const int result = call_newer_solver(run, host);
    const plait_status waited =
        run->host_bytes ? CUDA_CALL(cuStreamSynchronize, run->device->stream) : PLAIT_OK;
    free(host);
    return result == SOLVER_OK ? waited : check_solver(run, result);
}

static plait_status run_single(const Run *run) {
    const MatrixRoutine *routine = &run->routine;
    if (routine->task == MATRIX_EIG) return run_newer(run);
    if (routine->task != MATRIX_TRIANGULAR_SOLVE) return check_solver(run, call_solver(run));
    const int n = routine->rows;
    return check_blas(run, run->library->trsm_v2(run->solver->blas, BLAS_LEFT, triangle(run),
                                                 BLAS_AS_IS, BLAS_OWN_DIAGONAL, n, routine->extent,
                                                 matrix_one(routine->dtype), run->at[0], n,
                                                 run->at[1], n));
}

/* Puts the address of each item of a binding in a list on the device. */
static plait_status list_addresses(const Run *run, int binding, CudaAddress list) {
    CudaAddress *addresses = run->solver->addresses;
    for (int i = 0; i < run->count; i++)
        addresses[i] = run->at[binding] + i * run->item_bytes[binding];
    return cuda_upload(run->device, list, (const char *)addresses, run->count * sizeof *addresses);
}

static plait_status run_batched(const Run *run) {
    const MatrixRoutine *routine = &run->routine;
    if (routine->task == MATRIX_EIGH) return run_newer(run);
    const SolverRoutines *library = run->library;
    BlasHandle *blas = run->solver->blas;
    CudaAddress a = run->solver->lists;
    CudaAddress b = a + LIST_BYTES;
    const int n = routine->rows;
    int bad_argument = 0;
    TRY(list_addresses(run, 0, a));
    switch (routine->task) {
    case MATRIX_LU:
        return check_blas(
            run, library->getrfBatched(blas, n, a, n, run->at[1], run->unread, run->count));
    case MATRIX_LU_SOLVE:
        TRY(list_addresses(run, 2, b));
        TRY(check_blas(run, library->getrsBatched(blas, BLAS_AS_IS, n, routine->extent, a, n,
                                                  run->at[1], b, n, &bad_argument, run->count)));
        return check_blas(run, bad_argument);
    case MATRIX_TRIANGULAR_SOLVE:
        TRY(list_addresses(run, 1, b));
        return check_blas(run,
                          library->trsmBatched(blas, BLAS_LEFT, triangle(run), BLAS_AS_IS,
                                               BLAS_OWN_DIAGONAL, n, routine->extent,
                                               matrix_one(routine->dtype), a, n, b, n, run->count));
    default:
        return check_solver(run, library->potrfBatched(run->solver->handle, BLAS_LOWER, n, a, n,
                                                       run->at[1], run->count));
    }
}

/* How many matrices one call takes: 1 unless a batched routine does them. */
static int longest_run(const SolverApi *api, const MatrixRoutine *routine) {
    if (routine->count == 1 || routine->rows != routine->columns ||
        max_i64(routine->rows, routine->extent) > LARGEST_BATCHED_SIDE)
        return 1;
    switch (routine->task) {
    case MATRIX_LU:
    case MATRIX_LU_SOLVE:
    case MATRIX_TRIANGULAR_SOLVE:
    case MATRIX_CHOLESKY: return LONGEST_RUN;
    case MATRIX_EIGH: return api->has_newer_functions ? LONGEST_EIGH_RUN : 1;
    default: return 1;
    }
}

static plait_status run_all(Run *run) {
    const CudaSolver *solver = run->solver;
    TRY(check_solver(run, solver->api->cusolverDnSetStream(solver->handle, run->device->stream)));
    TRY(check_blas(run, solver->api->cublasSetStream(solver->blas, run->device->stream)));
    for (int64_t left = run->routine.count; left > 0; left -= run->count) {
        if (left < run->count) {
            run->count = (int)left;
            TRY(reserve_workspace(run));
        }
        TRY(run->is_batched ? run_batched(run) : run_single(run));
        for (int i = 0; i < MAX_MATRIX_BINDINGS && run->item_bytes[i]; i++)
            run->at[i] += run->count * run->item_bytes[i];
    }
    return PLAIT_OK;
}

static plait_status open_solver(const Run *run, CudaSolver *solver) {
    DnHandle *handle = NULL;
    DnParams *params = NULL;
    BlasHandle *blas = NULL;
    CudaAddress lists = NULL;
    TRY(check_solver(run, solver->api->cusolverDnCreate(&handle)));
    solver->handle = handle;
    TRY(check_solver(run, solver->api->cusolverDnCreateParams(&params)));
    solver->params = params;
    TRY(check_blas(run, solver->api->cublasCreate(&blas)));
    solver->blas = blas;
    TRY(CUDA_CALL(cuMemAlloc, &lists, (ADDRESS_LISTS + 1) * LIST_BYTES));
    solver->lists = lists;
    return PLAIT_OK;
}

static plait_status start_solver(const Run *run) {
    if (run->device->solver) return PLAIT_OK;
    CudaSolver *solver = calloc(1, sizeof *solver);
    if (!solver) return FAIL_HOST_MEMORY();
    solver->api = cuda_solver_api();
    plait_status status = open_solver(run, solver);
    if (status == PLAIT_OK)
        run->device->solver = solver;
    else
        cuda_solver_destroy(solver);
    return status;
}

void cuda_solver_destroy(CudaSolver *solver) {
    if (!solver) return;
    if (solver->lists) cuda_api.cuMemFree(solver->lists);
    if (solver->blas) solver->api->cublasDestroy(solver->blas);
    if (solver->params) solver->api->cusolverDnDestroyParams(solver->params);
    if (solver->handle) solver->api->cusolverDnDestroy(solver->handle);
    free(solver);
}

bool cuda_solver_takes(const MatrixRoutine *routine) {
    const SolverApi *api = cuda_solver_api();
    return api && (routine->task != MATRIX_EIG || api->has_newer_functions);
}

/* Without `bindings`, the run can only be measured. */
static plait_status prepare(Run *run, const Span *bindings) {
    const MatrixRoutine *routine = &run->routine;
    if (!cuda_solver_takes(routine))
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "there is no cuSOLVER with this routine");
    TRY(start_solver(run));
    run->solver = run->device->solver;
    run->library = &run->solver->api->by_precision[matrix_precision(routine->dtype)];
    run->unread = run->solver->lists + ADDRESS_LISTS * LIST_BYTES;
    matrix_item_bytes(routine, run->item_bytes);
    for (int i = 0; i < MAX_MATRIX_BINDINGS && run->item_bytes[i]; i++)
        run->at[i] = bindings ? cuda_address(bindings[i]) : run->unread;
    const int longest = longest_run(run->solver->api, routine);
    run->is_batched = longest > 1;
    run->count = (int)min_i64(longest, routine->count);
    return reserve_workspace(run);
}

plait_status cuda_solver_prepare(CudaDevice *device, const MatrixRoutine *routine) {
    return prepare(&(Run){.device = device, .routine = *routine}, NULL);
}

plait_status cuda_solver_run(CudaDevice *device, const MatrixRoutine *routine,
                             const Span *bindings) {
    Run run = {.device = device, .routine = *routine};
    TRY(prepare(&run, bindings));
    return run_all(&run);
}
