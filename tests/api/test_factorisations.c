/* Factorisations and solvers, by their defining properties and by known values. */
#include "test_linalg_support.h"

static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_F64, PLAIT_COMPLEX64, PLAIT_COMPLEX128};

/* Properties are worked out in complex128 on a CPU without vendor libraries. */
static plait_device referee;

static plait_tensor exact(plait_tensor x) {
    return plait_astype(plait_to_device(x, referee), PLAIT_COMPLEX128);
}

static plait_tensor product(plait_tensor a, plait_tensor b) {
    return plait_matmul(exact(a), exact(b));
}

static plait_tensor times_columns(plait_tensor x, plait_tensor scales) {
    return plait_mul(exact(x), plait_expand_dims(exact(scales), -2));
}

static int64_t size_of(plait_tensor x, int axis) {
    plait_shape shape = plait_shape_of(x);
    return shape.rank + axis >= 0 ? shape.dims[shape.rank + axis] : 0;
}

static double largest(plait_tensor x) {
    return number_of(plait_vector_norm(x, PLAIT_ALL_AXES, INFINITY));
}

/* Of the running case: a bound on the backward error, relative to the largest element. */
static double allowance;

static void check_close(const char *what, plait_tensor got, plait_tensor expected, double scale) {
    check_range(what, largest(plait_sub(exact(got), exact(expected))), 0, allowance * scale);
}

#define CHECK_CLOSE(got, expected, scale) check_close(HERE(#got), got, expected, scale)
#define CHECK_SAME(got, expected) CHECK_CLOSE(got, expected, 0)

static void check_orthonormal(plait_tensor columns) {
    int64_t count = size_of(columns, -1);
    CHECK_CLOSE(product(adjoint(exact(columns)), columns),
                plait_eye(referee, PLAIT_F64, count, count, 0), 1);
}

/* That `got` has `dtype`, is on the target, and has the batch of `x` and then `sizes`. */
static void check_form(plait_tensor got, plait_dtype dtype, plait_tensor x, plait_shape sizes) {
    plait_shape shape = plait_shape_of(x);
    shape.rank -= 2;
    for (int axis = 0; axis < sizes.rank; axis++) shape.dims[shape.rank++] = sizes.dims[axis];
    if (!shape_equal(plait_shape_of(got), shape))
        case_fail("shape %s is not %s", shape_text(plait_shape_of(got)), shape_text(shape));
    CHECK_EQUAL(plait_dtype_of(got), dtype);
    CHECK_OK(plait_status_of(plait_add(got, plait_zeros(target.device, dtype, shape))));
}

static void check_ascending(plait_tensor values) {
    plait_tensor moved = plait_to_device(values, referee);
    plait_tensor falls = plait_less(plait_slice_axis(moved, -1, 1, PLAIT_OPEN, 1),
                                    plait_slice_axis(moved, -1, 0, -1, 1));
    CHECK_VALUES(plait_any(falls, PLAIT_ALL_AXES), 0);
}

typedef struct {
    plait_tensor x;
    plait_dtype dtype;
    int64_t m, n, k;
} Sample;

static plait_tensor on_target(plait_tensor x, plait_dtype dtype) {
    return plait_to_device(plait_astype(dtype_is_complex(dtype) ? x : plait_real(x), dtype),
                           target.device);
}

static void check_lu(Sample a) {
    plait_tensor p, l, u;
    CHECK_OK(plait_lu(a.x, &p, &l, &u));
    check_form(p, a.dtype, a.x, PLAIT_SHAPE(a.m, a.m));
    check_form(l, a.dtype, a.x, PLAIT_SHAPE(a.m, a.k));
    check_form(u, a.dtype, a.x, PLAIT_SHAPE(a.k, a.n));
    CHECK_CLOSE(product(p, product(l, u)), a.x, 1 + largest(exact(u)));
    CHECK_SAME(plait_triu(exact(l), 0), plait_eye(referee, PLAIT_F64, a.m, a.k, 0));
    CHECK_SAME(plait_triu(exact(u), 0), u);
    CHECK_SAME(plait_square(exact(p)), p);
    check_orthonormal(p);
}

static void check_qr(Sample a) {
    for (int is_complete = 0; is_complete < 2; is_complete++) {
        const int64_t width = is_complete ? a.m : a.k;
        plait_tensor q, r, alone;
        CHECK_OK(plait_qr(a.x, is_complete, &q, &r));
        CHECK_OK(plait_qr(a.x, is_complete, NULL, &alone));
        check_form(q, a.dtype, a.x, PLAIT_SHAPE(a.m, width));
        check_form(r, a.dtype, a.x, PLAIT_SHAPE(width, a.n));
        CHECK_CLOSE(product(q, r), a.x, 1);
        CHECK_SAME(plait_triu(exact(r), 0), r);
        CHECK_CLOSE(alone, r, 1);
        check_orthonormal(q);
    }
}

static void check_svd(Sample a) {
    for (int is_full = 0; is_full < 2; is_full++) {
        plait_tensor u, s, vh, alone;
        CHECK_OK(plait_svd(a.x, is_full, &u, &s, &vh));
        CHECK_OK(plait_svd(a.x, is_full, NULL, &alone, NULL));
        check_form(u, a.dtype, a.x, PLAIT_SHAPE(a.m, is_full ? a.m : a.k));
        check_form(s, real_dtype(a.dtype), a.x, PLAIT_SHAPE(a.k));
        check_form(vh, a.dtype, a.x, PLAIT_SHAPE(is_full ? a.n : a.k, a.n));
        plait_tensor left = times_columns(plait_slice_axis(exact(u), -1, 0, a.k, 1), s);
        const double size = largest(exact(s));
        CHECK_CLOSE(product(left, plait_slice_axis(exact(vh), -2, 0, a.k, 1)), a.x, size);
        CHECK_CLOSE(alone, s, size);
        check_ascending(plait_neg(plait_to_device(s, referee)));
        check_orthonormal(u);
        check_orthonormal(adjoint(exact(vh)));
    }
}

/* A matrix of rank 2 at most, whose other singular values are rounding errors. */
static void check_least_squares(Sample a) {
    const int64_t rank = a.k < 2 ? a.k : 2;
    plait_tensor thin = plait_slice_axis(exact(a.x), -1, 0, rank, 1);
    plait_tensor low =
        on_target(product(thin, random_tensor(a.dtype, PLAIT_SHAPE(rank, a.n))), a.dtype);
    plait_tensor tolerance = plait_float(allowance);
    plait_tensor p = plait_pinv(low, tolerance);
    const double size = 1 + largest(exact(p));
    check_form(p, a.dtype, a.x, PLAIT_SHAPE(a.n, a.m));
    CHECK_CLOSE(product(product(low, p), low), low, size);
    CHECK_CLOSE(product(product(p, low), p), p, size * size);
    CHECK_CLOSE(product(low, p), adjoint(product(low, p)), size);
    CHECK_CLOSE(product(p, low), adjoint(product(p, low)), size);
    CHECK_SAME(plait_matrix_rank(low, tolerance), plait_int(rank));

    plait_tensor b = random_tensor(a.dtype, PLAIT_SHAPE(a.m, 2));
    plait_tensor x, residuals, found;
    CHECK_OK(plait_lstsq(low, b, tolerance, &x, &residuals, &found, NULL));
    check_form(x, a.dtype, a.x, PLAIT_SHAPE(a.n, 2));
    check_form(residuals, real_dtype(a.dtype), a.x, PLAIT_SHAPE(2));
    check_form(found, PLAIT_I64, a.x, (plait_shape){0});
    CHECK_CLOSE(x, product(p, b), size);
    plait_tensor misses = plait_abs(plait_sub(product(low, x), exact(b)));
    CHECK_CLOSE(residuals, plait_sum(plait_square(misses), PLAIT_AXES(-2)), size * (double)a.m);
}

static void check_solvers(Sample a) {
    plait_tensor identity = plait_eye(referee, PLAIT_F64, a.n, a.n, 0);
    plait_tensor b = random_tensor(a.dtype, PLAIT_SHAPE(a.n, 3));
    plait_tensor x = plait_solve(a.x, b);
    plait_tensor inverse = plait_inv(a.x);
    check_form(x, a.dtype, a.x, PLAIT_SHAPE(a.n, 3));
    CHECK_CLOSE(product(a.x, x), b, 1 + largest(exact(x)));
    CHECK_CLOSE(product(a.x, inverse), identity, 1 + largest(exact(inverse)));
    plait_tensor heavy = plait_add(exact(a.x), plait_mul(identity, plait_int(a.n + 1)));
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        x = plait_solve_triangular(on_target(heavy, a.dtype), b, is_upper);
        CHECK_CLOSE(product((is_upper ? plait_triu : plait_tril)(heavy, 0), x), b, 1);
    }
}

/* The triangle that is not to be read holds NaN. */
static plait_tensor one_triangle(plait_tensor x, bool is_upper, plait_dtype dtype) {
    plait_tensor spoilt = plait_full(referee, PLAIT_F64, plait_shape_of(x), plait_float(NAN));
    return on_target(plait_add(x, is_upper ? plait_tril(spoilt, -1) : plait_triu(spoilt, 1)),
                     dtype);
}

static void check_hermitian(Sample a) {
    plait_tensor x =
        plait_add(product(a.x, adjoint(exact(a.x))), plait_eye(referee, PLAIT_F64, a.n, a.n, 0));
    const double size = largest(x);
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        plait_tensor factor = exact(plait_cholesky(one_triangle(x, is_upper, a.dtype), is_upper));
        plait_tensor l = is_upper ? adjoint(factor) : factor;
        CHECK_SAME(plait_tril(l, 0), l);
        CHECK_CLOSE(product(l, adjoint(l)), x, size);
    }
    plait_tensor values, vectors, alone;
    CHECK_OK(plait_eigh(one_triangle(x, false, a.dtype), &values, &vectors));
    CHECK_OK(plait_eigh(on_target(x, a.dtype), &alone, NULL));
    check_form(values, real_dtype(a.dtype), a.x, PLAIT_SHAPE(a.n));
    check_form(vectors, a.dtype, a.x, PLAIT_SHAPE(a.n, a.n));
    CHECK_CLOSE(product(x, vectors), times_columns(vectors, values), size);
    CHECK_CLOSE(alone, values, largest(exact(values)));
    check_ascending(values);
    check_orthonormal(vectors);
}

static void check_eig(Sample a) {
    const plait_dtype dtype = real_dtype(a.dtype) == PLAIT_F32 ? PLAIT_COMPLEX64 : PLAIT_COMPLEX128;
    plait_tensor values, vectors, alone;
    CHECK_OK(plait_eig(a.x, &values, &vectors));
    CHECK_OK(plait_eig(a.x, &alone, NULL));
    check_form(values, dtype, a.x, PLAIT_SHAPE(a.n));
    check_form(vectors, dtype, a.x, PLAIT_SHAPE(a.n, a.n));
    CHECK_CLOSE(product(a.x, vectors), times_columns(vectors, values), 2);
    CHECK_CLOSE(plait_vector_norm(exact(vectors), PLAIT_AXES(-2), 2), plait_int(1), 1);
    CHECK_CLOSE(plait_sum(exact(alone), PLAIT_AXES(-1)), plait_trace(exact(a.x), 0), 1.0 + a.n);
    if (a.n > 8) return;
    plait_tensor expected = plait_prod(exact(values), PLAIT_AXES(-1));
    plait_tensor sign, logarithm;
    CHECK_OK(plait_slogdet(a.x, &sign, &logarithm));
    check_form(logarithm, real_dtype(a.dtype), a.x, (plait_shape){0});
    CHECK_CLOSE(plait_det(a.x), expected, 1 + largest(expected));
    CHECK_CLOSE(plait_mul(exact(sign), plait_exp(exact(logarithm))), expected,
                1 + largest(expected));
}

static void check_properties(plait_dtype dtype, plait_shape shape, int odds) {
    static const struct {
        const char *name;
        void (*run)(Sample a);
        bool needs_square;
    } checks[] = {
        {"lu", check_lu, false},          {"qr", check_qr, false},
        {"svd", check_svd, false},        {"least squares", check_least_squares, false},
        {"solvers", check_solvers, true}, {"hermitian", check_hermitian, true},
        {"eig", check_eig, true},
    };
    const int64_t m = shape.dims[shape.rank - 2];
    const int64_t n = shape.dims[shape.rank - 1];
    allowance = 8 * dtype_epsilon(real_dtype(dtype)) * (double)(m + n + 2);
    for (size_t i = 0; i < COUNT_OF(checks) && target_has(real_dtype(dtype)); i++) {
        if ((checks[i].needs_square && m != n) ||
            !case_sample(odds, "%s %s %s", checks[i].name, plait_dtype_name(dtype),
                         shape_text(shape)))
            continue;
        checks[i].run((Sample){random_tensor(dtype, shape), dtype, m, n, m < n ? m : n});
    }
}

static void defining_properties(void) {
    static const plait_shape shapes[] = {
        DIMS(1, 1),   DIMS(5, 5),     DIMS(2, 3, 4, 4), DIMS(7, 3), DIMS(2, 3, 6),
        DIMS(40, 40), DIMS(3, 60, 2), DIMS(1, 9),       DIMS(0, 0), DIMS(2, 0, 0),
        DIMS(3, 0),   DIMS(2, 0, 3),  DIMS(0, 3, 3),
    };
    require_factorisations();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (size_t j = 0; j < COUNT_OF(DTYPES); j++) check_properties(DTYPES[j], shapes[i], 6);
    }
    if (!target.full) return;
    /* Past the largest matrix and the longest batch of one call of cuSOLVER's batched routines. */
    check_properties(PLAIT_F32, PLAIT_SHAPE(2, 257, 257), 1);
    check_properties(PLAIT_COMPLEX128, PLAIT_SHAPE(300, 130), 1);
    allowance = 64 * dtype_epsilon(PLAIT_F64);
    if (!target_has(PLAIT_F64) || !case_begin("a long batch")) return;
    Sample many = {random_tensor(PLAIT_F64, PLAIT_SHAPE(33000, 2, 2)), PLAIT_F64, 2, 2, 2};
    check_solvers(many);
    check_hermitian(many);
}

#define MATRIX(rows, columns, ...) TENSOR(PLAIT_F32, PLAIT_SHAPE(rows, columns), __VA_ARGS__)

static void known_values(void) {
    require_factorisations();
    plait_tensor a = TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 2), 1, 2, 3, 4);
    plait_tensor first, second;
    CHECK_NEAR(plait_det(a), 1e-5, -2);
    CHECK_NEAR(plait_inv(a), 1e-5, -2, 1, 1.5, -0.5);
    CHECK_NEAR(plait_solve(a, VECTOR(PLAIT_F32, 5, 11)), 1e-5, 1, 2);
    CHECK_NEAR(plait_matrix_power(a, -2), 1e-5, 5.5, -2.5, -3.75, 1.75);
    CHECK_NEAR(plait_cholesky(MATRIX(2, 2, 4, 2, 2, 10), false), 1e-6, 2, 0, 1, 3);
    CHECK_OK(plait_lu(MATRIX(3, 3, 0, 1, 0, 0, 0, 1, 1, 0, 0), &first, NULL, NULL));
    CHECK_VALUES(first, 0, 1, 0, 0, 0, 1, 1, 0, 0);
    CHECK_OK(plait_eig(MATRIX(2, 2, 0, -1, 1, 0), &first, NULL));
    CHECK_NEAR(plait_abs(plait_imag(first)), 1e-6, 1, 1);

    plait_tensor stretch = MATRIX(2, 3, 0, 3, 0, -2, 0, 0);
    CHECK_NEAR(plait_matrix_norm(stretch, PLAIT_NORM_NUCLEAR), 1e-5, 5);
    CHECK_NEAR(plait_matrix_norm(stretch, PLAIT_NORM_MAX_SINGULAR), 1e-5, 3);
    CHECK_NEAR(plait_matrix_norm(stretch, PLAIT_NORM_MIN_SINGULAR), 1e-5, 2);
    CHECK_VALUES(plait_matrix_rank(stretch, VECTOR(PLAIT_F32, 0.5, 0.7, 1)), 2, 1, 0);
    CHECK_VALUES(plait_matrix_rank(ZEROS(PLAIT_F32, 2, 2), NO_TENSOR), 0);
    CHECK_VALUES(plait_pinv(ZEROS(PLAIT_F32, 2, 2), NO_TENSOR), 0);
    CHECK_OK(plait_lstsq(MATRIX(3, 2, 1, 0, 1, 1, 1, 2), VECTOR(PLAIT_F32, 6, 0, 0), NO_TENSOR,
                         &first, &second, NULL, NULL));
    CHECK_NEAR(first, 1e-5, 5, -3);
    CHECK_NEAR(second, 1e-5, 6);
}

static void broadcasting_and_views(void) {
    static const plait_shape pairs[][2] = {{DIMS(3, 3), DIMS(2, 4, 3, 2)},
                                           {DIMS(1, 1, 3, 3), DIMS(3, 2)},
                                           {DIMS(2, 1, 3, 3), DIMS(4, 3, 1)}};
    require_factorisations();
    allowance = 1e-5;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        plait_tensor a = plait_flip(random_tensor(PLAIT_F32, pairs[i][0]), PLAIT_AXES(-1));
        plait_tensor b = random_tensor(PLAIT_F32, pairs[i][1]);
        plait_tensor x = plait_solve(a, b);
        CHECK_CLOSE(product(a, x), b, 1 + largest(exact(x)));
    }
    /* These lie as a routine wants them, and still must not be overwritten. */
    plait_tensor stored = MATRIX(2, 2, 1, 2, 3, 4);
    plait_tensor side = VECTOR(PLAIT_F32, 7, 10);
    CHECK_NEAR(plait_solve(plait_matrix_transpose(stored), side), 1e-5, 1, 2);
    CHECK_VALUES(stored, 1, 2, 3, 4);
    CHECK_VALUES(side, 7, 10);
}

static void extreme_elements(void) {
    require_factorisations();
    plait_tensor wide = TENSOR(PLAIT_F32, PLAIT_SHAPE(4), 0x1p100, 0x1p-100, 0x1p100, 0x1p-100);
    plait_tensor identity = plait_eye(target.device, PLAIT_F32, 4, 4, 0);
    CHECK_NEAR(plait_det(plait_mul(identity, wide)), 1e-4, 1);
    CHECK_NEAR(plait_det(plait_mul(identity, plait_sort(wide, 0, true))), 1e-4, 1);
    plait_tensor dipping = TENSOR(PLAIT_F32, PLAIT_SHAPE(4), 1e-22, 1e-22, 1e22, 1e22);
    CHECK_NEAR(plait_det(plait_mul(identity, dipping)), 1e-4, 1);
    plait_tensor huge = MATRIX(2, 2, 3e38, 3e38, 3e38, -3e38);
    CHECK_VALUES(plait_matrix_rank(huge, NO_TENSOR), 2);
    plait_tensor tiny = plait_matrix_norm(MATRIX(1, 2, 3e-35, 4e-35), PLAIT_NORM_NUCLEAR);
    CHECK_NEAR(plait_mul(tiny, plait_float(1e35)), 1e-5, 5);

    for (int i = 0; i < 2; i++) {
        plait_tensor bad = MATRIX(2, 2, 1, 2, i ? NAN : INFINITY, 3);
        plait_tensor result;
        CHECK_STATUS(plait_svd(bad, true, NULL, &result, NULL), PLAIT_ERROR_MATRIX);
        CHECK_MESSAGE("NaN or an infinity");
        CHECK_ERROR(result, PLAIT_ERROR_MATRIX);
        CHECK_STATUS(plait_eigh(bad, &result, NULL), PLAIT_ERROR_MATRIX);
        CHECK_STATUS(plait_eig(bad, &result, NULL), PLAIT_ERROR_MATRIX);
        CHECK_ERROR(plait_pinv(bad, NO_TENSOR), PLAIT_ERROR_MATRIX);
        CHECK_ERROR(plait_cholesky(bad, false), PLAIT_ERROR_MATRIX);
        CHECK_VALUES(plait_isfinite(plait_det(bad)), 0);
        CHECK_OK(plait_qr(bad, false, NULL, &result));
        CHECK_VALUES(plait_all(plait_isfinite(result), PLAIT_ALL_AXES), 0);
    }
}

static void singular_matrices(void) {
    require_factorisations();
    plait_tensor batch = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2, 2), 2, 0, 0, 1, 1, 2, 2, 4);
    plait_tensor sign, logarithm;
    CHECK_ERROR(plait_inv(batch), PLAIT_ERROR_MATRIX);
    CHECK_MESSAGE("matrix 1 of the batch is singular");
    CHECK_ERROR(plait_solve(batch, ONES(PLAIT_F32, 2)), PLAIT_ERROR_MATRIX);
    CHECK_ERROR(plait_solve_triangular(MATRIX(2, 2, 1, 0, 1, 0), ONES(PLAIT_F32, 2), false),
                PLAIT_ERROR_MATRIX);
    CHECK_ERROR(plait_cholesky(MATRIX(2, 2, 1, 2, 2, 1), true), PLAIT_ERROR_MATRIX);
    CHECK_MESSAGE("not positive definite");
    CHECK_VALUES(plait_det(batch), 2, 0);
    CHECK_OK(plait_slogdet(batch, &sign, &logarithm));
    CHECK_VALUES(sign, 1, 0);
    CHECK_NEAR(logarithm, 1e-6, log(2), -INFINITY);

    plait_tensor misread = plait_take(MATRIX(2, 2, 1, 2, 3, 4), VECTOR(PLAIT_I32, 1, 2), 0);
    CHECK_READ(plait_det(misread), PLAIT_ERROR_INDEX);
}

FUNCTION(inverse_of, plait_inv(x[0]))

static void refusals(void) {
    plait_tensor square = ONES(PLAIT_F32, 2, 2);
    plait_tensor result;
    CHECK_ERROR(plait_det(ONES(PLAIT_F32, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_inv(ONES(PLAIT_F32, 2, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_inv(plait_float(1)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_cholesky(ONES(PLAIT_F16, 2, 2), false), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_solve(square, ONES(PLAIT_F32, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_solve(square, plait_float(1)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_solve(ONES(PLAIT_F32, 2, 2, 2), ONES(PLAIT_F32, 3, 2, 1)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_solve(square, NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_qr(NO_TENSOR, false, &result, NULL), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_lu(ONES(PLAIT_F32, 50000, 50000), NULL, &result, NULL),
                 PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("2^31 - 1 elements");
    plait_program program = plait_compile(inverse_of, NULL, 1, 0, 1);
    CHECK_ERROR(run_on(program, square), PLAIT_ERROR_TRACE);
    CHECK_OK(plait_program_release(program));

    require_factorisations();
    CHECK_STATUS(plait_qr(ONES(PLAIT_F32, 50000, 1), true, &result, NULL), PLAIT_ERROR_UNSUPPORTED);
    CHECK_ERROR(plait_pinv(ONES(PLAIT_F32, 2, 2, 2), ONES(PLAIT_F32, 3)), PLAIT_ERROR_SHAPE);
    plait_tensor endless = ONES(PLAIT_F32, 1 << 20, 1024, 1024);
    CHECK_ERROR(plait_pinv(endless, NO_TENSOR), PLAIT_ERROR_MEMORY);
    CHECK_STATUS(plait_eigh(endless, &result, NULL), PLAIT_ERROR_MEMORY);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(defining_properties), TEST(known_values),      TEST(broadcasting_and_views),
        TEST(extreme_elements),    TEST(singular_matrices), TEST(refusals),
    };
    referee =
        plait_device_open_with("cpu", &(plait_device_options){.size = sizeof(plait_device_options),
                                                              .no_vendor_libraries = true});
    int status = run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
    plait_device_close(referee);
    return status;
}
