/* Linear convolution, as part of a circular one. */
#include "core/factors.h"
#include "ops/fft/axis.h"
#include "ops/fft/request.h"

typedef struct {
    FftRequest request; /* The convolved axes along which neither operand has just one element. */
    plait_shape shape;
    plait_range kept[PLAIT_MAX_RANK]; /* Of the full result. */
} LinearConvolution;

static plait_status refuse_shapes(const Node *a, const Node *b, const char *reason) {
    return FAIL(PLAIT_ERROR_SHAPE, "shapes %s and %s %s", node_shape_text(a).text,
                node_shape_text(b).text, reason);
}

static int64_t kept_size(plait_convolve_mode mode, int64_t a, int64_t b, bool is_convolved) {
    if (mode == PLAIT_CONVOLVE_SAME) return a;
    if (!is_convolved) return a == 1 ? b : a;
    if (a == 0 || b == 0) return 0;
    return mode == PLAIT_CONVOLVE_FULL ? a + b - 1 : max_i64(a, b) - min_i64(a, b) + 1;
}

static plait_status lay_out(const Node *a, const Node *b, uint32_t axes, plait_convolve_mode mode,
                            LinearConvolution *convolution) {
    FftRequest *request = &convolution->request;
    bool a_covers = true;
    bool b_covers = true;
    convolution->shape.rank = a->rank;
    for (int axis = 0; axis < a->rank; axis++) {
        const int64_t m = a->dims[axis];
        const int64_t n = b->dims[axis];
        const bool is_convolved = mask_has(axes, axis);
        if (!is_convolved && m != n && m != 1 && n != 1)
            return refuse_shapes(a, b, "do not broadcast along the axes that are not convolved");
        int64_t full = kept_size(PLAIT_CONVOLVE_FULL, m, n, is_convolved);
        int64_t size = convolution->shape.dims[axis] = kept_size(mode, m, n, is_convolved);
        int64_t start = (full - size) / 2;
        convolution->kept[axis] = (plait_range){start, start + size, 1};
        if (!is_convolved || m <= 1 || n <= 1) continue;
        a_covers &= m >= n;
        b_covers &= n >= m;
        /* The end may wrap round on to the part that is dropped. A real transform likes it even. */
        request->lengths[request->count] = 2 * next_smooth(ceil_div(max_i64(full - start, n), 2));
        request->axes[request->count++] = axis;
    }
    if (mode != PLAIT_CONVOLVE_VALID || a_covers || b_covers) return PLAIT_OK;
    return refuse_shapes(a, b, "have no valid convolution: neither covers the other");
}

static Node *circular(Node *a, Node *b, plait_dtype dtype, const FftRequest *request) {
    a = op_cast(a, dtype);
    b = op_cast(b, dtype);
    const bool is_real = !dtype_is_complex(dtype);
    const FftKind forward = is_real ? FFT_FROM_REAL : FFT_FORWARD;
    double points = 1;
    for (int i = 0; i < request->count; i++) points *= (double)request->lengths[i];
    Node *product =
        op_mul(op_dft_axes(forward, a, request, 1), op_dft_axes(forward, b, request, 1));
    return op_dft_axes(is_real ? FFT_TO_REAL : FFT_INVERSE, product, request, 1 / points);
}

static plait_status check_operands(Node *a, Node *b, const plait_axes *axes,
                                   plait_convolve_mode mode) {
    Device *device = NULL;
    TRY(status_of(a && b && on_device(a) ? on_device(b) : NULL));
    TRY(common_device((Node *[]){a, b}, 2, &device));
    if ((unsigned)mode > PLAIT_CONVOLVE_VALID)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a plait_convolve_mode", (int)mode);
    if (a->rank != b->rank) return refuse_shapes(a, b, "differ in rank");
    if (axes->all || axes->count != 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "there are no axes to convolve along");
}

static Node *convolve(Node *a, Node *b, plait_axes axes, plait_convolve_mode mode) {
    LinearConvolution convolution = {0};
    plait_dtype dtype = PLAIT_NO_DTYPE;
    uint32_t mask = 0;
    if (check_operands(a, b, &axes, mode) != PLAIT_OK ||
        axes_mask(&axes, a->rank, &mask) != PLAIT_OK ||
        common_dtype((Node *[]){a, b}, 2, &dtype) != PLAIT_OK ||
        lay_out(a, b, mask, mode, &convolution) != PLAIT_OK)
        return NULL;
    dtype = dtype_promote(dtype, PLAIT_F32);
    if (a->count == 0 || b->count == 0)
        return op_full(node_device(a), dtype, convolution.shape, weak_int(0));
    Node *result = circular(a, b, dtype, &convolution.request);
    for (int axis = 0; axis < a->rank; axis++)
        result = op_slice_axis(result, axis, convolution.kept[axis]);
    return result;
}

plait_tensor plait_fft_convolve(plait_tensor a, plait_tensor b, plait_axes axes,
                                plait_convolve_mode mode) {
    RETURN_TENSOR(convolve(call_tensor(a), call_tensor(b), axes, mode));
}
