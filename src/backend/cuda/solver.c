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
    KEPT_WORKSPACE_BYTES = 32 << 20,
    ADDRESS_LISTS = 2,
    LIST_BYTES = LONGEST_RUN * sizeof(CudaAddress),
};

struct CudaSolver {
    const SolverApi *api;
    DnHandle *handle;
    DnParams *params;
    BlasHandle *blas;
    CudaAddress lists; /* ADDRESS_LISTS lists, and then one more for outcomes that nothing reads. */
    CudaAddress workspace;
    size_t workspace_bytes;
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
    int count;
    int workspace_length; /* In elements. */
} Run;

static plait_status check(const Run *run, const char *library, int result, int out_of_memory) {
    if (result == SOLVER_OK) return PLAIT_OK;
    return FAIL(result == out_of_memory ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE,
                "%s failed with status %d on %s matrices of %d x %d", library, result,
                plait_dtype_name(run->routine.dtype), run->routine.rows, run->routine.columns);
}

static plait_status check_solver(const Run *run, int result) {
    return check(run, "cuSOLVER", result, DN_OUT_OF_MEMORY);
}

static plait_status check_blas(const Run *run, int result) {
    return check(run, "cuBLAS", result, BLAS_OUT_OF_MEMORY);
}

static plait_status drop_workspace(CudaDevice *device) {
    CudaSolver *solver = device->solver;
    if (!solver->workspace) return PLAIT_OK;
    TRY(CUDA_CALL(cuStreamSynchronize, device->stream));
    cuda_api.cuMemFree(solver->workspace);
    solver->workspace = NULL;
    solver->workspace_bytes = 0;
    return PLAIT_OK;
}

static plait_status reserve(const Run *run, size_t bytes) {
    CudaSolver *solver = run->solver;
    if (solver->workspace && bytes <= solver->workspace_bytes) return PLAIT_OK;
    TRY(drop_workspace(run->device));
    CudaAddress workspace = NULL;
    TRY(CUDA_CALL(cuMemAlloc, &workspace, bytes + SPAN_ALIGNMENT));
    solver->workspace = workspace;
    solver->workspace_bytes = bytes;
    return PLAIT_OK;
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

static int measure_workspace(const Run *run, int *length) {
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

static plait_status prepare_workspace(Run *run) {
    TRY(check_solver(run, measure_workspace(run, &run->workspace_length)));
    if (run->workspace_length < 0)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the workspace is too large for cuSOLVER's integers");
    return reserve(run, (size_t)run->workspace_length * plait_dtype_size(run->routine.dtype));
}

static int call_solver(const Run *run) {
    const SolverRoutines *library = run->library;
    DnHandle *handle = run->solver->handle;
    const CudaAddress *at = run->at;
    CudaAddress work = run->solver->workspace;
    const int length = run->workspace_length;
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

/* The newer routines have a workspace on the host too, which must outlast their work. */
static plait_status reserve_both(const Run *run, size_t device_bytes, size_t host_bytes,
                                 void **host) {
    TRY(reserve(run, device_bytes));
    *host = malloc(host_bytes + 1);
    return *host ? PLAIT_OK : FAIL_HOST_MEMORY();
}

static plait_status release_host(const Run *run, int result, void *host, size_t host_bytes) {
    plait_status waited =
        host_bytes ? CUDA_CALL(cuStreamSynchronize, run->device->stream) : PLAIT_OK;
    free(host);
    return result == SOLVER_OK ? waited : check_solver(run, result);
}

static plait_status find_eigenvalues(const Run *run) {
    const CudaSolver *solver = run->solver;
    const CudaAddress *at = run->at;
    const int64_t n = run->routine.rows;
    const int type = data_type(run->routine.dtype);
    const int value_type = data_type(dtype_promote(run->routine.dtype, PLAIT_COMPLEX64));
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    void *host = NULL;
    TRY(check_solver(run, solver->api->cusolverDnXgeev_bufferSize(
                              solver->handle, solver->params, DN_NO_VECTORS, vector_mode(run), n,
                              type, at[0], n, value_type, at[2], type, NULL, n, type, at[3], n,
                              type, &device_bytes, &host_bytes)));
    TRY(reserve_both(run, device_bytes, host_bytes, &host));
    int result = solver->api->cusolverDnXgeev(
        solver->handle, solver->params, DN_NO_VECTORS, vector_mode(run), n, type, at[0], n,
        value_type, at[2], type, NULL, n, type, at[3], n, type, solver->workspace, device_bytes,
        host, host_bytes, at[1]);
    return release_host(run, result, host, host_bytes);
}

static plait_status run_single(const Run *run) {
    const MatrixRoutine *routine = &run->routine;
    if (routine->task == MATRIX_EIG) return find_eigenvalues(run);
    if (routine->task != MATRIX_TRIANGULAR_SOLVE) return check_solver(run, call_solver(run));
    const int n = routine->rows;
    return check_blas(run, run->library->trsm_v2(run->solver->blas, BLAS_LEFT, triangle(run),
                                                 BLAS_AS_IS, BLAS_OWN_DIAGONAL, n, routine->extent,
                                                 matrix_one(routine->dtype), run->at[0], n,
                                                 run->at[1], n));
}

static plait_status run_batched_eigh(const Run *run) {
    const CudaSolver *solver = run->solver;
    const CudaAddress *at = run->at;
    const int64_t n = run->routine.rows;
    const int type = data_type(run->routine.dtype);
    const int value_type = data_type(dtype_part(run->routine.dtype));
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    void *host = NULL;
    TRY(check_solver(run, solver->api->cusolverDnXsyevBatched_bufferSize(
                              solver->handle, solver->params, vector_mode(run), BLAS_LOWER, n, type,
                              at[0], n, value_type, at[2], type, &device_bytes, &host_bytes,
                              run->count)));
    TRY(reserve_both(run, device_bytes, host_bytes, &host));
    int result = solver->api->cusolverDnXsyevBatched(
        solver->handle, solver->params, vector_mode(run), BLAS_LOWER, n, type, at[0], n, value_type,
        at[2], type, solver->workspace, device_bytes, host, host_bytes, at[1], run->count);
    return release_host(run, result, host, host_bytes);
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
    if (routine->task == MATRIX_EIGH) return run_batched_eigh(run);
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
    const int longest = longest_run(solver->api, &run->routine);
    if (longest == 1) TRY(prepare_workspace(run));
    for (int64_t done = 0; done < run->routine.count; done += run->count) {
        run->count = (int)min_i64(longest, run->routine.count - done);
        TRY(longest == 1 ? run_single(run) : run_batched(run));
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
    if (solver->workspace) cuda_api.cuMemFree(solver->workspace);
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

plait_status cuda_solver_run(CudaDevice *device, const MatrixRoutine *routine,
                             const Span *bindings) {
    Run run = {.device = device, .routine = *routine};
    if (!cuda_solver_takes(routine))
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "there is no cuSOLVER with this routine");
    TRY(start_solver(&run));
    run.solver = device->solver;
    run.library = &run.solver->api->by_precision[matrix_precision(routine->dtype)];
    run.unread = run.solver->lists + ADDRESS_LISTS * LIST_BYTES;
    matrix_item_bytes(routine, run.item_bytes);
    for (int i = 0; i < MAX_MATRIX_BINDINGS && run.item_bytes[i]; i++)
        run.at[i] = cuda_address(bindings[i]);
    plait_status status = run_all(&run);
    /* The pool cannot take this memory back when it runs short. */
    if (run.solver->workspace_bytes > KEPT_WORKSPACE_BYTES) TRY(drop_workspace(device));
    return status;
}
