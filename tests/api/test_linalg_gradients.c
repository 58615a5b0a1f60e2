/* First and second derivatives of linear algebra, against central differences. */
#include "test_linalg_support.h"

typedef plait_tensor Operation(plait_tensor x);

static plait_tensor joined(plait_tensor a, plait_tensor b) {
    plait_tensor parts[] = {plait_reshape(a, PLAIT_SHAPE(-1)), plait_reshape(b, PLAIT_SHAPE(-1))};
    return plait_concat(parts, 2, 0);
}

/* Vectors are known only up to a phase, which this does not depend on. */
static plait_tensor phaseless(plait_tensor vectors) {
    return plait_mul(vectors, plait_conj(plait_slice_axis(vectors, -2, 0, 1, 1)));
}

static plait_tensor identity_like(plait_tensor x) {
    plait_shape shape = plait_shape_of(x);
    return plait_eye(target.device, PLAIT_F64, shape.dims[shape.rank - 2],
                     shape.dims[shape.rank - 1], 0);
}

/* Far from singular, and with eigenvalues and singular values far apart. */
static plait_tensor tame(plait_tensor x) {
    plait_shape shape = plait_shape_of(x);
    plait_tensor steps =
        plait_arange(target.device, PLAIT_F64, 1, shape.dims[shape.rank - 1] + 1, 1);
    return plait_add(plait_mul(x, plait_float(0.2)), plait_mul(identity_like(x), steps));
}

static plait_tensor hermitian(plait_tensor x) {
    return plait_add(x, adjoint(x));
}

static plait_tensor first_of_batch(plait_tensor x) {
    return plait_slice_axis(x, 0, 0, 1, 1);
}

static plait_tensor sides(plait_tensor x) {
    return plait_sin(plait_slice_axis(x, -1, 0, 2, 1));
}

#define OPERATION(name, expression)                                                                \
    static plait_tensor name(plait_tensor x) {                                                     \
        return (expression);                                                                       \
    }
/* For a call that sets some of a, b and c. A failure is in them too. */
#define OF_RESULTS(name, call, expression)                                                         \
    static plait_tensor name(plait_tensor x) {                                                     \
        plait_tensor a = {0}, b = {0}, c = {0};                                                    \
        (void)a, (void)b, (void)c, (void)(call);                                                   \
        return (expression);                                                                       \
    }

OPERATION(solve, plait_solve(x, sides(x)))
OPERATION(solve_shared, plait_solve(first_of_batch(x), sides(x)))
OPERATION(solve_vector, plait_solve(x, plait_sum(x, PLAIT_AXES(0, 1))))
OPERATION(solve_lower, plait_solve_triangular(x, sides(x), false))
OPERATION(solve_upper, plait_solve_triangular(x, sides(x), true))
OPERATION(negative_power, plait_matrix_power(x, -3))
OPERATION(cholesky_lower, plait_cholesky(hermitian(x), false))
OPERATION(cholesky_upper, plait_cholesky(hermitian(x), true))
OPERATION(pinv, plait_pinv(x, NO_TENSOR))
OPERATION(low_rank_pinv, plait_pinv(plait_matmul(sides(x), adjoint(sides(x))), plait_float(1e-9)))
OPERATION(nuclear_norm, plait_matrix_norm(x, PLAIT_NORM_NUCLEAR))
OPERATION(frobenius_norm, plait_matrix_norm(x, PLAIT_NORM_FROBENIUS))
OPERATION(cubic_norm, plait_vector_norm(x, PLAIT_AXES(-1), 3))
OPERATION(einsum, plait_einsum("bii,bij,ckj->k", (plait_tensor[]){x, x, x}, 3))
OPERATION(cross_and_dot,
          joined(plait_cross(x, plait_sin(x), -1), plait_vecdot(x, plait_sin(x), -2)))
OF_RESULTS(slogdet, plait_slogdet(x, &a, &b), joined(a, b))
OF_RESULTS(qr, plait_qr(x, false, &a, &b), joined(a, b))
OF_RESULTS(qr_triangle, plait_qr(x, false, NULL, &a), a)
OF_RESULTS(svd, plait_svd(x, false, &a, &b, &c),
           joined(joined(phaseless(a), b), plait_matmul(a, c)))
OF_RESULTS(full_svd, plait_svd(x, true, &a, &b, &c), joined(b, phaseless(adjoint(c))))
OF_RESULTS(eigh, plait_eigh(hermitian(x), &a, &b), joined(a, phaseless(b)))
OF_RESULTS(eigenvalues, plait_eig(x, &a, NULL), plait_sum(plait_exp(a), PLAIT_AXES(-1)))
OF_RESULTS(eig, plait_eig(x, &a, &b), plait_matmul(phaseless(b), plait_expand_dims(a, -1)))
OF_RESULTS(lstsq, plait_lstsq(x, sides(x), NO_TENSOR, &a, &b, NULL, &c), joined(joined(a, b), c))

typedef struct {
    Operation *operation;
    int order;
} Probe;

/* A real number that depends on every element of `y` in its own way. */
static plait_tensor weighed(plait_tensor y) {
    y = plait_reshape(y, PLAIT_SHAPE(-1));
    plait_tensor turns = counting(PLAIT_F64, shape_size(plait_shape_of(y)));
    return sum_of(plait_real(plait_mul(y, plait_complex_of(plait_cos(turns), plait_sin(turns)))));
}

/* Of order 1 it weighs the operation, and of order 2 the gradient of that. */
static plait_status probe(void *context, const plait_tensor *x, plait_tensor *outputs) {
    const Probe *own = context;
    Probe lower = {own->operation, own->order - 1};
    outputs[0] = weighed(own->order == 1 ? own->operation(x[0]) : gradient_of(probe, &lower, x[0]));
    return PLAIT_OK;
}

static void check_derivative(Probe subject, plait_tensor x) {
    const double step = 1e-5;
    plait_tensor direction = random_tensor(plait_dtype_of(x), plait_shape_of(x));
    double ends[2];
    for (int i = 0; i < 2; i++) {
        plait_tensor moved = plait_add(x, plait_mul(direction, plait_float(i ? step : -step)));
        plait_tensor value;
        probe(&subject, &moved, &value);
        ends[i] = number_of(value);
    }
    const double expected = (ends[1] - ends[0]) / (2 * step);
    plait_tensor gradient = gradient_of(probe, &subject, x);
    CHECK_NEAR(sum_of(plait_real(plait_mul(plait_conj(gradient), direction))),
               1e-6 * (1 + fabs(expected)), expected);
}

static void against_differences(void) {
    enum { SQUARE = 1, TALL = 2, WIDE = 4, ANY = 7 };
    static const plait_shape shapes[] = {DIMS(2, 3, 3), DIMS(4, 3), DIMS(2, 2, 4)};
#define ROW(operation, shapes)                                                                     \
    { #operation, operation, shapes }
    static const struct {
        const char *name;
        Operation *operation;
        int shapes;
    } table[] = {
        ROW(solve, SQUARE),
        ROW(solve_shared, SQUARE),
        ROW(solve_vector, SQUARE),
        ROW(solve_lower, SQUARE),
        ROW(solve_upper, SQUARE),
        ROW(plait_inv, SQUARE),
        ROW(negative_power, SQUARE),
        ROW(plait_det, SQUARE),
        ROW(slogdet, SQUARE),
        ROW(cholesky_lower, SQUARE),
        ROW(cholesky_upper, SQUARE),
        ROW(qr, ANY),
        ROW(qr_triangle, TALL),
        ROW(svd, ANY),
        ROW(full_svd, TALL),
        ROW(eigh, SQUARE),
        ROW(eig, SQUARE),
        ROW(eigenvalues, SQUARE),
        ROW(pinv, ANY),
        ROW(low_rank_pinv, TALL),
        ROW(lstsq, ANY),
        ROW(nuclear_norm, WIDE),
        ROW(frobenius_norm, WIDE),
        ROW(cubic_norm, TALL),
        ROW(einsum, SQUARE),
        ROW(cross_and_dot, TALL),
    };
    require_factorisations();
    if (!target_has(PLAIT_F64)) skip();
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        for (int variant = 0; variant < 4 * (int)COUNT_OF(shapes); variant++) {
            const plait_shape shape = shapes[variant / 4];
            const plait_dtype dtype = variant % 2 ? PLAIT_COMPLEX128 : PLAIT_F64;
            const Probe subject = {table[i].operation, 1 + variant / 2 % 2};
            if ((table[i].shapes >> variant / 4 & 1) &&
                case_sample(subject.order == 1 ? 24 : 100, "%s %s %s order %d", table[i].name,
                            plait_dtype_name(dtype), shape_text(shape), subject.order))
                check_derivative(subject, evaluated(tame(random_tensor(dtype, shape))));
        }
    }
}

static plait_status summed(void *context, const plait_tensor *x, plait_tensor *outputs) {
    outputs[0] = sum_of(((const Probe *)context)->operation(x[0]));
    return PLAIT_OK;
}

static plait_tensor gradient_of_sum(Operation *operation, plait_tensor x) {
    return gradient_of(summed, &(Probe){operation, 1}, x);
}

OF_RESULTS(hermitian_values, plait_eigh(x, &a, NULL), a)

static void degenerate_matrices(void) {
    require_factorisations();
    plait_tensor batch =
        TENSOR(PLAIT_F32, PLAIT_SHAPE(3, 2, 2), 1, 2, 2, 4, 1, 2, 3, 4, 0, 0, 0, 0);
    CHECK_NEAR(gradient_of_sum(plait_det, batch), 1e-5, 4, -2, -2, 1, 4, -3, -2, 1, 0, 0, 0, 0);
    plait_tensor identity = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), 1, 0, 0, 1);
    CHECK_NEAR(gradient_of_sum(nuclear_norm, identity), 1e-6, 1, 0, 0, 1);
    CHECK_NEAR(gradient_of_sum(hermitian_values, identity), 1e-6, 1, 0, 0, 1);
    CHECK_NEAR(gradient_of_sum(pinv, identity), 1e-6, -1);
    CHECK_OK(plait_status_of(gradient_of_sum(plait_det, ZEROS(PLAIT_F32, 2, 0, 0))));
    if (!target_has(PLAIT_F64) || !case_begin("a singular complex determinant")) return;
    plait_tensor mask = VECTOR(PLAIT_F64, 1, 0, 1);
    plait_tensor singular =
        plait_mul(tame(random_tensor(PLAIT_COMPLEX128, PLAIT_SHAPE(3, 3))), mask);
    check_derivative((Probe){plait_det, 1}, singular);
}

OF_RESULTS(lu, plait_lu(x, NULL, &a, NULL), a)
OF_RESULTS(complete_q, plait_qr(x, true, &a, NULL), a)
OF_RESULTS(full_u, plait_svd(x, true, &a, NULL, NULL), a)

static void missing_rules(void) {
    require_factorisations();
    plait_tensor tall = random_tensor(PLAIT_F32, PLAIT_SHAPE(3, 2));
    CHECK_ERROR(gradient_of_sum(lu, tall), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("plait_lu");
    CHECK_ERROR(gradient_of_sum(complete_q, tall), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("plait_qr");
    CHECK_ERROR(gradient_of_sum(full_u, tall), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("plait_svd");
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(against_differences), TEST(degenerate_matrices),
                                 TEST(missing_rules)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
