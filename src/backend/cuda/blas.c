/* Large matrix products through cuBLASLt. That library is column-major, and a row-major matrix read
 * that way is its transpose, so c = a b is computed as c' = b' a'. */
#include "backend/cuda/blas_api.h"
#include "backend/cuda/device.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Below this the portable template, which fuses what follows it, is faster, and the time that
     * the library takes to load is saved. */
    MIN_MULTIPLY_ADDS = 1 << 28,
    MAX_BATCH = 65535, /* Its kernels put the batch on an axis of the grid. */
    WORKSPACE_BYTES = 32 << 20,
    PLAN_SLOTS = 256,
};

/* A column-major matrix as it lies in memory. Compared by its bytes, so it has no padding. */
typedef struct {
    int64_t is_transposed;
    int64_t rows;
    int64_t columns;
    int64_t leading;
    int64_t batch_stride;
    int64_t alignment; /* In bytes, of every matrix of the batch. */
} Operand;

enum { FIRST, SECOND, RESULT, OPERAND_COUNT };

typedef struct {
    int64_t dtype;
    int64_t uses_tf32;
    int64_t batch;
    Operand operands[OPERAND_COUNT];
} Product;

typedef struct {
    Product product;
    int result; /* LT_OK if the rest can be used. */
    LtOperation *operation;
    LtLayout *layouts[OPERAND_COUNT];
    LtChoice choice;
} Plan;

struct CudaBlas {
    LtApi api;
    LtHandle *handle;
    CudaAddress workspace;
    Plan plans[PLAN_SLOTS]; /* By hash. A collision costs only another call of the heuristic. */
};

#define LT_TRY(call)                                                                               \
    do {                                                                                           \
        int result_ = (call);                                                                      \
        if (result_ != LT_OK) return result_;                                                      \
    } while (0)

/* The library takes one axis of a batch. Another, as when heads lie within examples, is a loop. */
static int64_t inner_batch(const Matmul *matmul) {
    return matmul->batch_rank ? matmul->batch[matmul->batch_rank - 1] : 1;
}

static int64_t outer_batch(const Matmul *matmul) {
    return matmul->batch_rank > 1 ? matmul->batch[0] : 1;
}

/* Describes the transpose of a `rows` x `columns` matrix. False unless one axis is dense. */
static bool describe_operand(const Matmul *matmul, const MatrixLayout *layout, int64_t rows,
                             int64_t columns, Operand *operand) {
    int64_t row_step = rows == 1 ? columns : layout->row_stride;
    int64_t column_step = columns == 1 ? rows : layout->column_stride;
    if ((columns == 1 || column_step == 1) && row_step >= columns) {
        *operand = (Operand){.rows = columns, .columns = rows, .leading = row_step};
    } else if ((rows == 1 || row_step == 1) && column_step >= rows) {
        *operand = (Operand){
            .is_transposed = true, .rows = rows, .columns = columns, .leading = column_step};
    } else {
        return false;
    }
    if (inner_batch(matmul) > 1)
        operand->batch_stride = layout->batch_strides[matmul->batch_rank - 1];
    uint64_t steps = (uint64_t)layout->offset | (uint64_t)operand->batch_stride;
    if (outer_batch(matmul) > 1) steps |= (uint64_t)layout->batch_strides[0];
    uint64_t low_bits = steps * plait_dtype_size(matmul->dtype) | SPAN_ALIGNMENT;
    operand->alignment = (int64_t)(low_bits & (0 - low_bits));
    return operand->batch_stride >= 0 && operand->leading <= INT32_MAX &&
           operand->columns <= INT32_MAX;
}

static bool describe_product(const Matmul *matmul, Product *product) {
    *product = (Product){.dtype = matmul->dtype,
                         .uses_tf32 = matmul->allows_tf32 && matmul->dtype == PLAIT_F32,
                         .batch = inner_batch(matmul)};
    MatrixLayout dense = {.row_stride = matmul->n, .column_stride = 1};
    dense.batch_strides[0] = product->batch * matmul->m * matmul->n;
    dense.batch_strides[matmul->batch_rank > 1] = matmul->m * matmul->n;
    return dtype_is_float(matmul->dtype) && matmul->batch_rank <= 2 &&
           product->batch <= MAX_BATCH &&
           describe_operand(matmul, &matmul->b, matmul->k, matmul->n, &product->operands[FIRST]) &&
           describe_operand(matmul, &matmul->a, matmul->m, matmul->k, &product->operands[SECOND]) &&
           describe_operand(matmul, &dense, matmul->m, matmul->n, &product->operands[RESULT]);
}

bool cuda_blas_is_worthwhile(const Matmul *matmul) {
    double work = (double)matmul->m * (double)matmul->n * (double)matmul->k;
    return work * (double)inner_batch(matmul) >= MIN_MULTIPLY_ADDS;
}

static int storage_type(int64_t dtype) {
    switch (dtype) {
    case PLAIT_F16: return LT_TYPE_F16;
    case PLAIT_BF16: return LT_TYPE_BF16;
    case PLAIT_F64: return LT_TYPE_F64;
    default: return LT_TYPE_F32;
    }
}

static int create_layout(const LtApi *api, const Product *product, const Operand *operand,
                         LtLayout **layout) {
    LT_TRY(api->cublasLtMatrixLayoutCreate(layout, storage_type(product->dtype),
                                           (uint64_t)operand->rows, (uint64_t)operand->columns,
                                           operand->leading));
    if (product->batch == 1) return LT_OK;
    int32_t batch = (int32_t)product->batch;
    LT_TRY(api->cublasLtMatrixLayoutSetAttribute(*layout, LT_LAYOUT_BATCH_COUNT, &batch,
                                                 sizeof batch));
    return api->cublasLtMatrixLayoutSetAttribute(*layout, LT_LAYOUT_BATCH_STRIDE,
                                                 &operand->batch_stride, sizeof(int64_t));
}

static int create_descriptors(const LtApi *api, Plan *plan) {
    const Product *product = &plan->product;
    bool is_f64 = product->dtype == PLAIT_F64;
    int single = product->uses_tf32 ? LT_COMPUTE_TF32 : LT_COMPUTE_F32;
    LT_TRY(api->cublasLtMatmulDescCreate(&plan->operation, is_f64 ? LT_COMPUTE_F64 : single,
                                         is_f64 ? LT_TYPE_F64 : LT_TYPE_F32));
    for (int i = FIRST; i <= SECOND; i++) {
        int32_t is_transposed = (int32_t)product->operands[i].is_transposed;
        int attribute = i == FIRST ? LT_OPERATION_TRANSPOSE_FIRST : LT_OPERATION_TRANSPOSE_SECOND;
        LT_TRY(api->cublasLtMatmulDescSetAttribute(plan->operation, attribute, &is_transposed,
                                                   sizeof is_transposed));
    }
    for (int i = 0; i < OPERAND_COUNT; i++) {
        LT_TRY(create_layout(api, product, &product->operands[i], &plan->layouts[i]));
    }
    return LT_OK;
}

static int state_preferences(const LtApi *api, const Product *product, LtPreference *preference) {
    int (*set)(LtPreference *, int, const void *, size_t) =
        api->cublasLtMatmulPreferenceSetAttribute;
    const uint64_t workspace = WORKSPACE_BYTES;
    LT_TRY(set(preference, LT_PREFER_WORKSPACE_BYTES, &workspace, sizeof workspace));
    /* The other schemes round the partial sums of a split product to the type of the result. */
    const uint32_t schemes = LT_REDUCE_IN_COMPUTE_TYPE;
    LT_TRY(set(preference, LT_PREFER_REDUCTION_SCHEMES, &schemes, sizeof schemes));
    if (product->dtype == PLAIT_F32 && !product->uses_tf32) {
        /* Environment variables can make the library favour these even at full precision. */
        const uint64_t allowed = ~(uint64_t)LT_INPUTS_BELOW_F32;
        LT_TRY(set(preference, LT_PREFER_IMPLEMENTATIONS, &allowed, sizeof allowed));
    }
    /* The result is both C and D. */
    static const int operands[] = {FIRST, SECOND, RESULT, RESULT};
    for (int i = 0; i < (int)COUNT_OF(operands); i++) {
        uint32_t alignment = (uint32_t)product->operands[operands[i]].alignment;
        LT_TRY(set(preference, LT_PREFER_FIRST_ALIGNMENT + i, &alignment, sizeof alignment));
    }
    return LT_OK;
}

static int choose_algorithm(const CudaBlas *blas, Plan *plan) {
    const LtApi *api = &blas->api;
    LT_TRY(create_descriptors(api, plan));
    LtPreference *preference = NULL;
    LT_TRY(api->cublasLtMatmulPreferenceCreate(&preference));
    int found = 0;
    int result = state_preferences(api, &plan->product, preference);
    if (result == LT_OK) {
        LtLayout **layouts = plan->layouts;
        result = api->cublasLtMatmulAlgoGetHeuristic(
            blas->handle, plan->operation, layouts[FIRST], layouts[SECOND], layouts[RESULT],
            layouts[RESULT], preference, 1, &plan->choice, &found);
    }
    api->cublasLtMatmulPreferenceDestroy(preference);
    LT_TRY(result);
    return found ? plan->choice.state : LT_NOT_SUPPORTED;
}

static void clear_plan(const LtApi *api, Plan *plan) {
    if (plan->operation) api->cublasLtMatmulDescDestroy(plan->operation);
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (plan->layouts[i]) api->cublasLtMatrixLayoutDestroy(plan->layouts[i]);
    }
    *plan = (Plan){0};
}

static const Plan *find_plan(CudaBlas *blas, const Product *product) {
    Plan *plan = &blas->plans[hash_bytes(0, product, sizeof *product) % PLAN_SLOTS];
    bool is_settled = plan->result == LT_OK || plan->result == LT_NOT_SUPPORTED;
    if (is_settled && memcmp(&plan->product, product, sizeof *product) == 0) return plan;
    clear_plan(&blas->api, plan);
    plan->product = *product;
    plan->result = choose_algorithm(blas, plan);
    return plan;
}

static bool load_library(LtApi *api) {
#define LT_SYMBOL(name, suffix, ...) CUDA_SYMBOL(*api, name, suffix)
    const CudaSymbol symbols[] = {LT_FUNCTIONS(LT_SYMBOL)};
    /* The compiler's version is known to suit both the driver and the chip. */
    for (int major = cuda_machine.compiler.major; major >= CUDA_OLDEST_MAJOR; major--) {
        void *library = cuda_toolkit_library("cublasLt", major);
        if (library && !cuda_find_symbols(library, symbols, COUNT_OF(symbols))) return true;
    }
    return false;
}

/* A lack of memory may pass, so only a missing library is remembered. */
static bool start_blas(CudaDevice *device) {
    if (device->blas) return true;
    LtApi api = {0};
    device->lacks_blas = device->lacks_blas || !load_library(&api);
    CudaBlas *blas = device->lacks_blas ? NULL : calloc(1, sizeof *blas);
    if (!blas) return false;
    blas->api = api;
    if (cuda_api.cuMemAlloc(&blas->workspace, WORKSPACE_BYTES) == CUDA_OK) {
        if (api.cublasLtCreate(&blas->handle) == LT_OK) {
            device->blas = blas;
            return true;
        }
        cuda_api.cuMemFree(blas->workspace);
    }
    free(blas);
    return false;
}

void cuda_blas_destroy(CudaBlas *blas) {
    if (!blas) return;
    for (size_t i = 0; i < PLAN_SLOTS; i++) clear_plan(&blas->api, &blas->plans[i]);
    blas->api.cublasLtDestroy(blas->handle);
    cuda_api.cuMemFree(blas->workspace);
    free(blas);
}

bool cuda_blas_takes(CudaDevice *device, const Matmul *matmul) {
    Product product;
    return describe_product(matmul, &product) && start_blas(device) &&
           find_plan(device->blas, &product)->result == LT_OK;
}

/* Wrapped memory may be less aligned than takes_matmul() had to assume. */
static void limit_alignment(Operand *operand, Span span) {
    if ((uintptr_t)cuda_address(span) % SPAN_ALIGNMENT)
        operand->alignment = min_i64(operand->alignment, WRAPPED_ALIGNMENT);
}

static int multiply(CudaDevice *device, const Matmul *matmul, const Span *bindings) {
    CudaBlas *blas = device->blas;
    Product product;
    if (!blas || !describe_product(matmul, &product)) return LT_NOT_SUPPORTED;
    limit_alignment(&product.operands[FIRST], bindings[1]);
    limit_alignment(&product.operands[SECOND], bindings[0]);
    const Plan *plan = find_plan(blas, &product);
    LT_TRY(plan->result);

    static const float f32_scales[] = {1, 0};
    static const double f64_scales[] = {1, 0};
    bool is_f64 = matmul->dtype == PLAIT_F64;
    const void *one = is_f64 ? (const void *)&f64_scales[0] : &f32_scales[0];
    const void *zero = is_f64 ? (const void *)&f64_scales[1] : &f32_scales[1];
    int64_t element_bytes = (int64_t)plait_dtype_size(matmul->dtype);
    CudaAddress a = cuda_address(bindings[0]) + matmul->a.offset * element_bytes;
    CudaAddress b = cuda_address(bindings[1]) + matmul->b.offset * element_bytes;
    CudaAddress c = cuda_address(bindings[2]);
    LtLayout *const *layouts = plan->layouts;
    for (int64_t i = 0; i < outer_batch(matmul); i++) {
        LT_TRY(blas->api.cublasLtMatmul(blas->handle, plan->operation, one, b, layouts[FIRST], a,
                                        layouts[SECOND], zero, c, layouts[RESULT], c,
                                        layouts[RESULT], plan->choice.algorithm, blas->workspace,
                                        WORKSPACE_BYTES, device->stream));
        a += matmul->a.batch_strides[0] * element_bytes;
        b += matmul->b.batch_strides[0] * element_bytes;
        c += product.batch * matmul->m * matmul->n * element_bytes;
    }
    return LT_OK;
}

plait_status cuda_blas_multiply(CudaDevice *device, const Command *command) {
    Matmul matmul;
    memcpy(&matmul, command->arguments, sizeof matmul);
    int result = multiply(device, &matmul, command->bindings);
    if (result == LT_OK) return PLAIT_OK;
    plait_status status = result == LT_OUT_OF_MEMORY ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE;
    return FAIL(status, "cuBLASLt failed with status %d on a %s product of %lld x %lld x %lld",
                result, plait_dtype_name(matmul.dtype), (long long)matmul.m, (long long)matmul.k,
                (long long)matmul.n);
}
