/* LAPACK answers a bad argument by printing, and often by ending the process. Sizes are therefore
 * 1 or more, and every workspace has its documented least size whatever a query says. */
#include "backend/cpu/lapack.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fortran takes everything by address, and then the length of each string. */
typedef const int *Size;
typedef const char *Letter;

/* The routines of one precision. Where the complex one has more parameters, there are two. */
typedef struct {
    void (*getrf)(Size m, Size n, void *a, Size lda, void *pivots, int *info);
    void (*getrs)(Letter form, Size n, Size sides, void *a, Size lda, void *pivots, void *b,
                  Size ldb, int *info, size_t);
    void (*trsm)(Letter side, Letter triangle, Letter form, Letter diagonal, Size m, Size n,
                 const void *alpha, void *a, Size lda, void *b, Size ldb, size_t, size_t, size_t,
                 size_t);
    void (*potrf)(Letter triangle, Size n, void *a, Size lda, int *info, size_t);
    void (*geqrf)(Size m, Size n, void *a, Size lda, void *scales, void *work, Size lwork,
                  int *info);
    void (*orgqr)(Size m, Size n, Size k, void *a, Size lda, void *scales, void *work, Size lwork,
                  int *info);
    union {
        void (*gesdd)(Letter job, Size m, Size n, void *a, Size lda, void *s, void *u, Size ldu,
                      void *vh, Size ldvh, void *work, Size lwork, int *iwork, int *info, size_t);
        void (*complex_gesdd)(Letter job, Size m, Size n, void *a, Size lda, void *s, void *u,
                              Size ldu, void *vh, Size ldvh, void *work, Size lwork, void *rwork,
                              int *iwork, int *info, size_t);
    };
    union {
        void (*syevd)(Letter job, Letter triangle, Size n, void *a, Size lda, void *w, void *work,
                      Size lwork, int *iwork, Size liwork, int *info, size_t, size_t);
        void (*heevd)(Letter job, Letter triangle, Size n, void *a, Size lda, void *w, void *work,
                      Size lwork, void *rwork, Size lrwork, int *iwork, Size liwork, int *info,
                      size_t, size_t);
    };
    union {
        void (*geev)(Letter left, Letter right, Size n, void *a, Size lda, void *real,
                     void *imaginary, void *vl, Size ldvl, void *vr, Size ldvr, void *work,
                     Size lwork, int *info, size_t, size_t);
        void (*complex_geev)(Letter left, Letter right, Size n, void *a, Size lda, void *w,
                             void *vl, Size ldvl, void *vr, Size ldvr, void *work, Size lwork,
                             void *rwork, int *info, size_t, size_t);
    };
} Lapack;

static Lapack by_precision[4];
static bool is_loaded;
static void (*set_openmp_threads)(int count);

static bool find_routines(void *library, const char *prefix, int precision) {
    Lapack *lapack = &by_precision[precision];
    const bool is_complex = precision >= 2;
    const struct {
        const char *name;
        void *slot;
    } routines[] = {
        {"getrf", &lapack->getrf}, {"getrs", &lapack->getrs},
        {"trsm", &lapack->trsm},   {"potrf", &lapack->potrf},
        {"geqrf", &lapack->geqrf}, {is_complex ? "ungqr" : "orgqr", &lapack->orgqr},
        {"gesdd", &lapack->gesdd}, {is_complex ? "heevd" : "syevd", &lapack->syevd},
        {"geev", &lapack->geev},
    };
    for (size_t i = 0; i < COUNT_OF(routines); i++) {
        char symbol[32];
        snprintf(symbol, sizeof symbol, "%s%c%s_", prefix, "sdcz"[precision], routines[i].name);
        if (!library_function(library, symbol, routines[i].slot)) return false;
    }
    return true;
}

static void find_thread_control(void *library) {
    enum { OPENBLAS_USES_OPENMP = 2 };
    int (*threading)(void) = NULL;
    if (library_function(library, "openblas_get_parallel", &threading) &&
        threading() == OPENBLAS_USES_OPENMP)
        library_function(library, "openblas_set_num_threads", &set_openmp_threads);
}

static bool load_file(const char *name) {
    /* The OpenBLAS in SciPy's wheels has a prefix on its symbols. */
    static const char *const PREFIXES[] = {"", "scipy_"};
    void *library = library_open((const char *[]){name, NULL}, NULL, 0);
    for (size_t i = 0; library && i < COUNT_OF(PREFIXES); i++) {
        int found = 0;
        while (found < 4 && find_routines(library, PREFIXES[i], found)) found++;
        if (found < 4) continue;
        find_thread_control(library);
        return true;
    }
    return false;
}

static void load(void) {
    static const char *const NAMES[] = {
        "libopenblas.so.0",
        "libmkl_rt.so.2",
        "libarmpl_lp64_mp.so",
        "liblapack.so.3",
        "/System/Library/Frameworks/Accelerate.framework/Accelerate",
        "libopenblas.dll",
        "openblas.dll",
    };
    const char *chosen = getenv("PLAIT_LAPACK_LIBRARY");
    if (chosen && chosen[0]) {
        is_loaded = load_file(chosen);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(NAMES) && !is_loaded; i++) is_loaded = load_file(NAMES[i]);
}

bool lapack_is_present(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded;
}

/* One matrix's call. With a `length` of -1 it only leaves the best length in `work`. */
typedef struct {
    const MatrixRoutine *routine;
    const Lapack *lapack;
    char *at[MAX_MATRIX_BINDINGS];
    void *work;
    char *reals;
    int *integers;
    int length, real_count, integer_count;
} Call;

static int singular_values(const Call *call) {
    const MatrixRoutine *routine = call->routine;
    Size m = &routine->rows;
    Size n = &routine->columns;
    Letter job = !routine->gives_vectors ? "N" : routine->extent == *m ? "A" : "S";
    char *const *at = call->at;
    int info = 0;
    if (dtype_is_complex(routine->dtype)) {
        call->lapack->complex_gesdd(job, m, n, at[0], m, at[2], at[3], m, at[4], n, call->work,
                                    &call->length, call->reals, call->integers, &info, 1);
    } else {
        call->lapack->gesdd(job, m, n, at[0], m, at[2], at[3], m, at[4], n, call->work,
                            &call->length, call->integers, &info, 1);
    }
    return info;
}

static int hermitian_eigenvalues(const Call *call) {
    Size n = &call->routine->rows;
    Letter job = call->routine->gives_vectors ? "V" : "N";
    int info = 0;
    if (dtype_is_complex(call->routine->dtype)) {
        call->lapack->heevd(job, "L", n, call->at[0], n, call->at[2], call->work, &call->length,
                            call->reals, &call->real_count, call->integers, &call->integer_count,
                            &info, 1, 1);
    } else {
        call->lapack->syevd(job, "L", n, call->at[0], n, call->at[2], call->work, &call->length,
                            call->integers, &call->integer_count, &info, 1, 1);
    }
    return info;
}

static int eigenvalues(const Call *call) {
    Size n = &call->routine->rows;
    Letter job = call->routine->gives_vectors ? "V" : "N";
    char *const *at = call->at;
    int info = 0;
    if (dtype_is_complex(call->routine->dtype)) {
        call->lapack->complex_geev("N", job, n, at[0], n, at[2], NULL, n, at[3], n, call->work,
                                   &call->length, call->reals, &info, 1, 1);
        return info;
    }
    const size_t bytes = plait_dtype_size(call->routine->dtype);
    char *parts[] = {call->reals, call->reals + bytes * *n};
    call->lapack->geev("N", job, n, at[0], n, parts[0], parts[1], NULL, n, at[3], n, call->work,
                       &call->length, &info, 1, 1);
    for (int i = 0; i < 2 * *n && call->length >= 0; i++)
        memcpy(at[2] + i * bytes, parts[i % 2] + i / 2 * bytes, bytes);
    return info;
}

static void run_one(const Call *call) {
    const MatrixRoutine *routine = call->routine;
    const Lapack *lapack = call->lapack;
    char *const *at = call->at;
    Size m = &routine->rows;
    Size n = &routine->columns;
    Size extent = &routine->extent;
    int *outcome = (int *)at[1];
    int ignored = 0;
    switch (routine->task) {
    case MATRIX_LU: lapack->getrf(m, n, at[0], m, at[1], &ignored); break;
    case MATRIX_LU_SOLVE:
        lapack->getrs("N", m, extent, at[0], m, at[1], at[2], m, &ignored, 1);
        break;
    case MATRIX_TRIANGULAR_SOLVE:
        lapack->trsm("L", routine->is_upper ? "U" : "L", "N", "N", m, extent,
                     matrix_one(routine->dtype), at[0], m, at[1], m, 1, 1, 1, 1);
        break;
    case MATRIX_CHOLESKY: lapack->potrf("L", m, at[0], m, outcome, 1); break;
    case MATRIX_QR:
        lapack->geqrf(m, n, at[0], m, at[1], call->work, &call->length, &ignored);
        break;
    case MATRIX_EXPAND_Q:
        lapack->orgqr(m, n, extent, at[1], m, at[0], call->work, &call->length, &ignored);
        break;
    case MATRIX_SVD: *outcome = singular_values(call); break;
    case MATRIX_EIGH: *outcome = hermitian_eigenvalues(call); break;
    case MATRIX_EIG: *outcome = eigenvalues(call); break;
    }
}

typedef struct {
    int64_t elements, reals, integers;
} Workspace;

static Workspace least_workspace(const MatrixRoutine *routine) {
    const int64_t m = routine->rows;
    const int64_t n = routine->columns;
    const int64_t square = routine->gives_vectors ? n * n : 0;
    const int64_t whole = routine->gives_vectors ? m * n : 0;
    const bool is_complex = dtype_is_complex(routine->dtype);
    switch (routine->task) {
    case MATRIX_QR:
    case MATRIX_EXPAND_Q: return (Workspace){n, 0, 0};
    case MATRIX_SVD:
        if (!is_complex) return (Workspace){4 * square + 10 * n + m, 0, 8 * n};
        return (Workspace){square + 3 * n + m, max_i64(5 * square, 2 * (whole + square)) + 7 * n,
                           8 * n};
    case MATRIX_EIGH:
        if (!is_complex) return (Workspace){2 * square + 6 * n + 1, 0, 5 * n + 3};
        return (Workspace){square + 2 * n, 2 * square + 5 * n + 1, 5 * n + 3};
    case MATRIX_EIG: return (Workspace){4 * n, 2 * n, 0};
    default: return (Workspace){0, 0, 0};
    }
}

static int64_t preferred_length(Call call) {
    union {
        float narrow[2];
        double wide[2];
    } answer = {.wide = {0, 0}};
    call.work = &answer;
    call.length = -1;
    run_one(&call);
    double length =
        dtype_part(call.routine->dtype) == PLAIT_F64 ? answer.wide[0] : answer.narrow[0];
    /* As an f32, a long length may have been rounded down. */
    length *= 1 + 0x1p-22;
    return length > 0 && length < INT32_MAX ? (int64_t)length : 0;
}

/* On failure too, the caller frees what there is. */
static plait_status allocate_workspace(Call *call) {
    const Workspace least = least_workspace(call->routine);
    const plait_dtype dtype = call->routine->dtype;
    if (least.elements <= 0) return PLAIT_OK;
    if (max_i64(least.elements, least.reals) > INT32_MAX)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the workspace is too large for LAPACK's integers");
    call->real_count = (int)least.reals;
    call->integer_count = (int)least.integers;
    call->reals = calloc((size_t)least.reals + 1, plait_dtype_size(dtype_part(dtype)));
    call->integers = calloc((size_t)least.integers + 1, sizeof(int));
    if (!call->reals || !call->integers) return FAIL_HOST_MEMORY();
    call->length = (int)max_i64(least.elements, preferred_length(*call));
    call->work = calloc((size_t)call->length + 1, plait_dtype_size(dtype));
    return call->work ? PLAIT_OK : FAIL_HOST_MEMORY();
}

plait_status lapack_run(const MatrixRoutine *routine, const Span *bindings) {
    if (!lapack_is_present()) return FAIL(PLAIT_ERROR_UNSUPPORTED, "there is no LAPACK library");
    /* A child of fork() would wait for ever on its parent's OpenMP threads. */
    if (set_openmp_threads && system_fork_count() > 0) set_openmp_threads(1);
    Call call = {.routine = routine, .lapack = &by_precision[matrix_precision(routine->dtype)]};
    int64_t bytes[MAX_MATRIX_BINDINGS];
    matrix_item_bytes(routine, bytes);
    /* LAPACK is given an address even for an array that it leaves alone. */
    for (int i = 0; i < MAX_MATRIX_BINDINGS; i++)
        call.at[i] = span_data(bindings[bytes[i] ? i : 0]);
    plait_status status = allocate_workspace(&call);
    for (int64_t item = 0; item < routine->count && status == PLAIT_OK; item++) {
        run_one(&call);
        for (int i = 0; i < MAX_MATRIX_BINDINGS; i++) call.at[i] += bytes[i];
    }
    free(call.work);
    free(call.reals);
    free(call.integers);
    return status;
}
