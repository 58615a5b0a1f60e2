/* A wide table of operations, each with its gradient, on one device and split over a group. */
#include "sweep.h"

#define X x[0] /* f32 of shape (4, 4). */
#define ROW plait_reshape(part_of(X, 1, 2), PLAIT_SHAPE(4))
#define IMAGE plait_reshape(X, PLAIT_SHAPE(4, 2, 2))
#define BATCH plait_reshape(X, PLAIT_SHAPE(2, 2, 2, 2))
#define ORDER plait_argmax(X, PLAIT_AXES(1))
#define PLACES plait_astype(plait_greater(X, ROW), PLAIT_I32)
#define Z plait_complex_of(X, ROW)
#define DEFINITE plait_add(plait_matmul(X, plait_matrix_transpose(X)), plait_int(1))

static plait_tensor first_of(plait_status status, const plait_tensor *results) {
    return status == PLAIT_OK ? results[0] : plait_error(status, plait_last_error());
}

static plait_tensor results[4];
#define FIRST(call) first_of(call, results)

static void differentiate(plait_function function, plait_tensor x) {
    plait_tensor value, gradient;
    NOTE_STATUS(plait_value_and_grad(function, NULL, &x, 1, &value, &gradient));
    NOTE(gradient);
    NOTE(value);
}

static void differentiate_split(plait_function function) {
    plait_device group = plait_device_group((plait_device[]){target.device, target.device}, 2);
    differentiate(function, plait_split_over(VARIED(4, 4), group, 0, NULL));
    CHECK_OK(plait_device_close(group));
}

#define OPERATION(name, expression)                                                                \
    FUNCTION(name, sum_of(plait_sin(expression)))                                                  \
    static void whole_##name(void) {                                                               \
        differentiate(name, VARIED(4, 4));                                                         \
    }                                                                                              \
    static void split_##name(void) {                                                               \
        differentiate_split(name);                                                                 \
    }

OPERATION(arithmetic, plait_remainder(plait_pow(plait_abs(X), ROW), plait_hypot(X, ROW)))
OPERATION(choices, plait_where(plait_isclose(X, ROW, 0.1, 0.1, false),
                               plait_clip(X, ROW, NO_TENSOR), plait_maximum(X, ROW)))
OPERATION(special, plait_add(plait_lgamma(X), plait_logaddexp(plait_erf(X), plait_asinh(X))))
OPERATION(activations, plait_mish(plait_gelu(plait_elu(X, 1))))
OPERATION(complex_numbers, plait_angle(plait_div(plait_sqrt(Z), plait_exp(Z))))
OPERATION(reductions, plait_add(plait_prod(X, PLAIT_AXES(0)), plait_min(X, PLAIT_AXES(1))))
OPERATION(positions, plait_mul(ROW, plait_argmin(X, PLAIT_AXES(0))))
OPERATION(moments, plait_add(plait_cov(X, 1), plait_kurtosis(X, PLAIT_AXES(0))))
OPERATION(quantiles, plait_quantile(X, plait_float(0.3), PLAIT_AXES(0)))
OPERATION(modes, FIRST(plait_mode(X, PLAIT_AXES(0), results, results + 1)))
OPERATION(counts, plait_bincount(ORDER, ROW, 4))
OPERATION(histograms, plait_histogram(X, plait_sort(ROW, 0, false), X))
OPERATION(scans, plait_cumulative_prod(plait_cumulative_max(X, 0), 0, true))
OPERATION(keyed_scans, plait_scan_by_key(ORDER, X, 0, PLAIT_COMBINE_SUM))
OPERATION(keyed_totals, FIRST(plait_reduce_by_key(ORDER, ROW, 0, PLAIT_COMBINE_SUM, NULL, results)))
OPERATION(sorts, plait_sort(X, 0, true))
OPERATION(searches, plait_mul(X, plait_searchsorted(plait_sort(ROW, 0, false), X, false)))
OPERATION(membership, plait_mul(X, plait_isin(X, ROW)))
OPERATION(views, plait_diagonal(plait_flip(plait_moveaxis(IMAGE, PLAIT_AXES(0), PLAIT_AXES(2)),
                                           PLAIT_ALL_AXES),
                                0))
OPERATION(joins, plait_concat((plait_tensor[]){X, plait_tril(X, 0), plait_diff(X, 0, 1)}, 3, 0))
OPERATION(rolls,
          plait_tile(plait_roll(X, (const int64_t[]){1}, 1, PLAIT_AXES(0)), PLAIT_SHAPE(2, 1)))
OPERATION(repeats, plait_repeat(X, ORDER, 0))
OPERATION(padding, plait_pad(X, (const int64_t[]){1, 2, 0, 1}, 4, PLAIT_PAD_WRAP, NO_TENSOR))
OPERATION(updates, plait_window_update(with_part(X, 1, 3, ROW), 0, plait_int(3), part_of(X, 0, 1)))
OPERATION(gathers, plait_take_along_axis(plait_take(X, ORDER, 0), PLACES, 0))
OPERATION(scatters, plait_scatter_max(plait_scatter(X, PLACES, ROW, 0), PLACES, X, 1))
OPERATION(products, plait_tensordot(plait_outer(ROW, ROW), X, PLAIT_AXES(0), PLAIT_AXES(0)))
OPERATION(norms, plait_add(plait_vector_norm(X, PLAIT_AXES(0), 3),
                           plait_matrix_norm(X, PLAIT_NORM_NUCLEAR)))
OPERATION(inverses, plait_mul(plait_matrix_power(X, -2), plait_det(X)))
OPERATION(triangles, plait_solve_triangular(plait_cholesky(DEFINITE, false), X, false))
OPERATION(least_squares, FIRST(plait_lstsq(X, ROW, NO_TENSOR, results, NULL, NULL, NULL)))
OPERATION(eigenvalues, FIRST(plait_eigh(DEFINITE, results, results + 1)))
OPERATION(transforms, plait_irfft(plait_fft(Z, PLAIT_ALL_AXES, NULL), PLAIT_AXES(0), NULL))
OPERATION(filters, plait_fft_convolve(X, plait_idct(X, 3, PLAIT_AXES(0), NULL), PLAIT_AXES(0),
                                      PLAIT_CONVOLVE_SAME))
OPERATION(sampling, plait_sample(plait_spline_filter(IMAGE, 2, NULL), IMAGE, NULL))
OPERATION(resizing,
          plait_box_blur(plait_resize(IMAGE, PLAIT_SHAPE(3, 3), NULL), PLAIT_SHAPE(2, 3), NULL))
OPERATION(convolutions,
          plait_conv_transpose(plait_conv(BATCH, BATCH, NO_TENSOR, NULL), BATCH, NO_TENSOR, NULL))
OPERATION(pooling, plait_add(plait_avg_pool(BATCH, PLAIT_SHAPE(2, 1), NULL),
                             plait_max_pool(BATCH, PLAIT_SHAPE(2, 2), NULL)))
OPERATION(attention, plait_attention(BATCH, BATCH, BATCH, NO_TENSOR, NULL))
OPERATION(layers, plait_rms_norm(plait_linear(plait_embedding(ORDER, X), X, ROW), ROW, NULL))
OPERATION(encodings, plait_rotary_encoding(plait_dropout(X, 0.5, plait_int(1)), ORDER, NULL))
OPERATION(losses,
          plait_add(plait_cross_entropy(X, ORDER, NULL), plait_huber_loss(X, plait_abs(X), NULL)))

#define BOTH(name) SCENARIO(whole_##name, 1), SCENARIO(split_##name, 1)
const Scenario OPERATION_SCENARIOS[] = {
    BOTH(arithmetic),
    BOTH(choices),
    BOTH(special),
    BOTH(activations),
    BOTH(complex_numbers),
    BOTH(reductions),
    BOTH(positions),
    BOTH(moments),
    BOTH(quantiles),
    BOTH(modes),
    BOTH(counts),
    BOTH(histograms),
    BOTH(scans),
    BOTH(keyed_scans),
    BOTH(keyed_totals),
    BOTH(sorts),
    BOTH(searches),
    BOTH(membership),
    BOTH(views),
    BOTH(joins),
    BOTH(rolls),
    BOTH(repeats),
    BOTH(padding),
    BOTH(updates),
    BOTH(gathers),
    BOTH(scatters),
    BOTH(products),
    BOTH(norms),
    BOTH(inverses),
    BOTH(triangles),
    BOTH(least_squares),
    BOTH(eigenvalues),
    BOTH(transforms),
    BOTH(filters),
    BOTH(sampling),
    BOTH(resizing),
    BOTH(convolutions),
    BOTH(pooling),
    BOTH(attention),
    BOTH(layers),
    BOTH(encodings),
    BOTH(losses),
    {0},
};
