#include "backend/cpu/matmul.h"

#include "core/system.h"

#include <limits.h>
#include <string.h>

/* From the CBLAS standard. */
enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_TRANSPOSED = 112 };

#define GEMM_FUNCTION(name, T)                                                                     \
    void (*(name))(int order, int a_form, int b_form, int m, int n, int k, T alpha, const void *a, \
                   int a_stride, const void *b, int b_stride, T beta, void *c, int c_stride)

static GEMM_FUNCTION(sgemm, float);
static GEMM_FUNCTION(dgemm, double);
static bool is_loaded;
static int widest_vector = INT_MAX; /* In bytes, if its kernels are known to be narrow. */

/* An OpenBLAS that is older than the processor does not know it, and takes kernels from long ago.
 */
static void note_kernels(void *library) {
    static const struct {
        const char *name;
        int bytes;
    } NARROW[] = {
        {"Prescott", 16}, {"Nehalem", 16}, {"Sandybridge", 16}, {"Haswell", 32}, {"Zen", 32}};
    const char *(*core_name)(void) = NULL;
    if (!library_function(library, "openblas_get_corename", &core_name)) return;
    for (size_t i = 0; i < COUNT_OF(NARROW); i++) {
        if (strcmp(core_name(), NARROW[i].name) == 0) widest_vector = NARROW[i].bytes;
    }
}

static void load(void) {
    /* Never plain libblas, which may be the reference code: far slower than the register tiles. */
    static const char *const NAMES[] = {
        "libopenblas.so.0",
        "libmkl_rt.so.2",
        "libblis.so.4",
        "libarmpl_lp64_mp.so",
        "/System/Library/Frameworks/Accelerate.framework/Accelerate",
        NULL,
    };
    void *library = library_open(NAMES, NULL, 0);
    is_loaded = library && library_function(library, "cblas_sgemm", &sgemm) &&
                library_function(library, "cblas_dgemm", &dgemm);
    if (is_loaded) note_kernels(library);
}

typedef struct {
    int form, stride;
} BlasLayout;

static bool describe(const MatrixLayout *layout, int64_t rows, int64_t columns, BlasLayout *blas) {
    bool is_row_major = layout->column_stride == 1 && layout->row_stride >= columns;
    bool is_column_major = layout->row_stride == 1 && layout->column_stride >= rows;
    int64_t stride = is_row_major ? layout->row_stride : layout->column_stride;
    if (!(is_row_major || is_column_major) || max_i64(stride, max_i64(rows, columns)) > INT_MAX) {
        return false;
    }
    *blas = (BlasLayout){is_row_major ? CBLAS_AS_IS : CBLAS_TRANSPOSED, (int)stride};
    return true;
}

bool blas_run(const Cpu *cpu, const Matmul *matmul, const Span *bindings) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    BlasLayout a;
    BlasLayout b;
    /* Not every BLAS can start its threads again after a fork. */
    if ((matmul->dtype != PLAIT_F32 && matmul->dtype != PLAIT_F64) || system_fork_count() > 0 ||
        !describe(&matmul->a, matmul->m, matmul->k, &a) ||
        !describe(&matmul->b, matmul->k, matmul->n, &b)) {
        return false;
    }
    pthread_once(&once, load);
    if (!is_loaded || widest_vector < cpu->loops->vector_bytes) return false;

    const int m = (int)matmul->m;
    const int n = (int)matmul->n;
    const int k = (int)matmul->k;
    int64_t matrix_bytes = matmul->m * matmul->n * (int64_t)plait_dtype_size(matmul->dtype);
    for (int64_t batch = 0; batch < matmul_batch_count(matmul); batch++) {
        const char *left = matmul_matrix(matmul, &matmul->a, bindings[0], batch);
        const char *right = matmul_matrix(matmul, &matmul->b, bindings[1], batch);
        char *out = span_data(bindings[2]) + batch * matrix_bytes;
        if (matmul->dtype == PLAIT_F32) {
            sgemm(CBLAS_ROW_MAJOR, a.form, b.form, m, n, k, 1, left, a.stride, right, b.stride, 0,
                  out, n);
        } else {
            dgemm(CBLAS_ROW_MAJOR, a.form, b.form, m, n, k, 1, left, a.stride, right, b.stride, 0,
                  out, n);
        }
    }
    return true;
}
