/* In each rule, `x` holds the inputs, then the outputs, then the outputs' cotangents. */
#include "ops/linalg/gradients.h"

#include "ops/linalg/factorisations.h"
#include "ops/product.h"
#include "ops/rule.h"

static Node *halved(Node *x) {
    return op_mul(x, weak_float(0.5));
}

static Node *triple_product(Node *a, Node *b, Node *c) {
    return op_matmul(op_matmul(a, b), c);
}

/* What is left of `x` outside the span of the orthonormal columns of `basis`. */
static Node *outside(Node *basis, Node *x) {
    return op_sub(x, op_matmul(basis, op_matmul(adjoint(basis), x)));
}

/* x - x^H */
static Node *skew(Node *x) {
    return op_sub(x, adjoint(x));
}

/* The Hermitian matrix of which `triangle` is one half. */
static Node *mirrored(Node *triangle) {
    return with_diagonal(op_add(triangle, adjoint(triangle)), op_part(triangle, PART_REAL));
}

/* values[j] - values[i] at (i, j), and 1 on the diagonal. */
static Node *gaps(Node *values) {
    return with_diagonal(op_sub(as_row(values), as_column(values)), weak_int(1));
}

static Node *times_i(Node *real) {
    return op_complex(weak_int(0), real);
}

/* The gradient at 0 is taken to be 0. */
static Node *through_euclidean_norm(Node *const *x) {
    Node *is_zero = equals(x[1], 0);
    Node *direction = op_div(x[0], op_where(is_zero, weak_int(1), x[1]));
    return op_mul(op_where(is_zero, weak_int(0), x[2]), direction);
}

static Node *through_inv(Node *const *x) {
    return op_neg(triple_product(adjoint(x[1]), x[2], adjoint(x[1])));
}

/* The conjugated cofactors, by way of singular values, so that nothing is divided. */
static Node *cofactors(Node *a) {
    Svd svd;
    if (!a || op_svd(a, SVD_REDUCED, &svd) != PLAIT_OK) return NULL;
    Node *others = op_product_of_others(svd.s, 1U << (svd.s->rank - 1));
    Node *phase = op_conj(op_det(op_matmul(svd.u, svd.vh)));
    return op_mul(per_matrix(phase), op_matmul(op_mul(svd.u, as_row(others)), svd.vh));
}

/* Each method is given a harmless matrix where the other one applies. */
static Node *through_det(Node *const *x) {
    Node *a = x[0];
    const int64_t n = rows_of(a);
    Node *is_singular = per_matrix(equals(x[1], 0));
    int64_t first_singular = -1;
    if (find_first(is_singular, &first_singular) != PLAIT_OK) return NULL;
    Node *harmless =
        op_mul(identities_like(a, n, n), op_arange(node_device(a), PLAIT_I32, 1, n + 1, 1));
    Node *inverse = op_inv(first_singular < 0 ? a : op_where(is_singular, harmless, a), false);
    Node *slope = op_mul(per_matrix(op_conj(x[1])), adjoint(inverse));
    if (first_singular >= 0) {
        harmless = op_div(harmless, weak_int(n));
        slope = op_where(is_singular, cofactors(op_where(is_singular, a, harmless)), slope);
    }
    return op_mul(per_matrix(x[2]), slope);
}

static Node *through_slogdet(Node *const *x) {
    Node *weight = x[4];
    if (dtype_is_complex(x[0]->dtype))
        weight = op_complex(weight, op_part(op_mul(op_conj(x[1]), x[3]), PART_IMAGINARY));
    return op_mul(per_matrix(weight), adjoint(op_inv(x[0], false)));
}

static Node *through_cholesky(Node *const *x) {
    Node *upper = adjoint(x[1]);
    Node *middle = halved(mirrored(op_tril(op_matmul(upper, x[2]), 0)));
    return op_solve(upper, adjoint(op_solve(upper, middle, SYSTEM_UPPER)), SYSTEM_UPPER);
}

static Node *through_square_r(Node *q, Node *r, Node *q_share, Node *r_share) {
    Node *middle = op_sub(op_matmul(r_share, adjoint(r)), op_matmul(adjoint(q), q_share));
    Node *top = op_add(q_share, op_matmul(q, mirrored(op_triu(middle, 0))));
    return adjoint(op_solve(r, adjoint(top), SYSTEM_UPPER));
}

/* A wide matrix is a square one, which decides q, and a rest whose part of r is q^H rest. */
static Node *through_qr(Node *const *x) {
    Node *q = x[1];
    const int64_t m = rows_of(x[0]);
    if (m >= columns_of(x[0])) return through_square_r(q, x[2], x[3], x[4]);
    Node *rest_share = columns_between(x[4], m, PLAIT_OPEN);
    Node *q_share =
        op_add(x[3], op_matmul(columns_between(x[0], m, PLAIT_OPEN), adjoint(rest_share)));
    Node *square =
        through_square_r(q, columns_between(x[2], 0, m), q_share, columns_between(x[4], 0, m));
    return op_concat((Node *[]){square, op_matmul(q, rest_share)}, 2, -1);
}

static Node *through_svd(Node *const *x) {
    Node *u = x[1];
    Node *s = x[2];
    Node *vh = x[3];
    Node *left = skew(op_matmul(adjoint(u), x[4]));
    Node *right = skew(op_matmul(vh, adjoint(x[6])));
    /* Dividing by the sum and then the difference keeps squares of s from overflowing. */
    Node *sums = with_diagonal(op_add(as_row(s), as_column(s)), weak_int(1));
    Node *middle =
        op_add(op_mul(left, op_div(as_row(s), sums)), op_mul(right, op_div(as_column(s), sums)));
    Node *diagonal = x[5];
    if (dtype_is_complex(u->dtype)) {
        Node *turn = op_part(op_diagonal(left, 0), PART_IMAGINARY);
        diagonal = op_add(diagonal, times_i(halved(op_div(turn, s))));
    }
    Node *share = op_matmul(u, with_diagonal(op_div(middle, gaps(s)), as_row(diagonal)));
    if (rows_of(u) > columns_of(u)) share = op_add(share, op_div(outside(u, x[4]), as_row(s)));
    return op_matmul(share, vh);
}

static Node *through_eigh(Node *const *x) {
    Node *vectors = x[2];
    Node *middle = op_div(halved(skew(op_matmul(adjoint(vectors), x[4]))), gaps(x[1]));
    return triple_product(vectors, with_diagonal(middle, as_row(x[3])), adjoint(vectors));
}

/* vectors^-H middle vectors^H, in the dtype of `a`. */
static Node *out_of_eigenbasis(const Node *a, Node *vectors, Node *middle) {
    Node *share = op_solve(adjoint(vectors), op_matmul(middle, adjoint(vectors)), SYSTEM_GENERAL);
    return dtype_is_complex(a->dtype) ? share : op_part(share, PART_REAL);
}

static Node *through_eig(Node *const *x) {
    Node *vectors = x[2];
    Node *overlaps = op_matmul(adjoint(vectors), x[4]);
    /* The vectors keep their length of 1. */
    Node *stretch = as_row(op_part(op_diagonal(overlaps, 0), PART_REAL));
    overlaps = op_sub(overlaps, op_matmul(adjoint(vectors), op_mul(vectors, stretch)));
    Node *middle = with_diagonal(op_div(overlaps, gaps(op_conj(x[1]))), as_row(x[3]));
    return out_of_eigenbasis(x[0], vectors, middle);
}

/* Values have rules of their own, which hold even where some are equal. */
static Node *through_spectrum(Node *const *x) {
    return op_matmul(op_mul(x[1], as_row(x[4])), x[2]);
}

static Node *through_eigenvalues(Node *const *x) {
    return out_of_eigenbasis(x[0], x[1], with_diagonal(op_zeros_like(x[1]), as_row(x[3])));
}

/* The products are grouped so that none is larger than the matrix. */
static Node *through_pinv(Node *const *x) {
    Node *a = x[0];
    Node *p = x[1];
    Node *left = op_matmul(adjoint(x[2]), op_matmul(p, adjoint(p)));
    left = op_sub(left, op_matmul(a, op_matmul(p, left)));
    Node *inner = op_matmul(p, adjoint(x[2]));
    Node *right = op_sub(op_sub(inner, op_matmul(inner, op_matmul(p, a))), adjoint(inner));
    return op_add(left, op_matmul(adjoint(p), right));
}

static Node *through_same_value(Node *const *x) {
    return x[2];
}

typedef struct {
    size_t input_count, output_count;
    Node *(*through)(Node *const *x); /* The first input's gradient. NULL for a solve. */
    const char *refusal;
    SystemKind system;
} Rule;

static const Rule RULES[] = {
    [RULE_EUCLIDEAN_NORM] = {1, 1, .through = through_euclidean_norm},
    [RULE_SOLVE] = {2, 1, .system = SYSTEM_GENERAL},
    [RULE_SOLVE_LOWER] = {2, 1, .system = SYSTEM_LOWER},
    [RULE_SOLVE_UPPER] = {2, 1, .system = SYSTEM_UPPER},
    [RULE_INV] = {1, 1, .through = through_inv},
    [RULE_DET] = {1, 1, .through = through_det},
    [RULE_SLOGDET] = {1, 2, .through = through_slogdet},
    [RULE_CHOLESKY] = {1, 1, .through = through_cholesky},
    [RULE_QR] = {1, 2, .through = through_qr},
    [RULE_SVD] = {1, 3, .through = through_svd},
    [RULE_EIGH] = {1, 2, .through = through_eigh},
    [RULE_EIG] = {1, 2, .through = through_eig},
    [RULE_SPECTRUM] = {3, 1, .through = through_spectrum},
    [RULE_EIGENVALUES] = {2, 1, .through = through_eigenvalues},
    [RULE_PINV] = {1, 1, .through = through_pinv},
    [RULE_SAME_VALUE] = {1, 1, .through = through_same_value},
    [RULE_NONE_FOR_LU] = {1, 2, .refusal = "plait_lu"},
    [RULE_NONE_FOR_FULL_QR] = {1, 2, .refusal = "the complete plait_qr of a tall matrix"},
    [RULE_NONE_FOR_FULL_U] = {1, 1, .refusal = "the longer singular vectors of a full plait_svd"},
};

static void through_solve(SystemKind kind, Node *const *x, Node **gradients) {
    const SystemKind flipped = kind == SYSTEM_LOWER ? SYSTEM_UPPER : SYSTEM_LOWER;
    gradients[1] = op_solve(adjoint(x[0]), x[3], kind == SYSTEM_GENERAL ? kind : flipped);
    gradients[0] = op_neg(op_matmul(gradients[1], adjoint(x[2])));
    if (kind == SYSTEM_LOWER) gradients[0] = op_tril(gradients[0], 0);
    if (kind == SYSTEM_UPPER) gradients[0] = op_triu(gradients[0], 0);
}

static plait_status pass_back(const void *context, Node *const *x, Node **gradients) {
    const Rule *rule = context;
    if (rule->refusal) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "a gradient reaches %s, for which there is no rule",
                    rule->refusal);
    }
    if (rule->through)
        gradients[0] = rule->through(x);
    else
        through_solve(rule->system, x, gradients);
    return status_of(gradients[0]);
}

static plait_status apply_rule(void *context, const plait_tensor *handles, plait_tensor *shares) {
    const Rule *rule = context;
    return call_on_nodes(pass_back, rule, rule->input_count, rule->output_count, handles, shares);
}

plait_status differentiate_by(RuleName name, Node *const *inputs, Node **outputs) {
    const Rule *rule = &RULES[name];
    for (size_t i = 0; i < rule->input_count; i++) TRY(status_of(inputs[i]));
    for (size_t i = 0; i < rule->output_count; i++) TRY(status_of(outputs[i]));
    /* Nothing depends on the elements of an empty matrix. */
    if (inputs[0]->count == 0) return PLAIT_OK;
    GradientRule attached = {apply_rule, (void *)rule, rule->input_count, rule->output_count, NULL};
    return attach_rule(attached, inputs, outputs);
}

Node *with_rule(RuleName name, Node *const *inputs, Node *output) {
    return differentiate_by(name, inputs, &output) == PLAIT_OK ? output : NULL;
}
