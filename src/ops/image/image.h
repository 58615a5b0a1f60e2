/* What the operations on images share, by the conventions of ops.h. */
#ifndef PLAIT_OPS_IMAGE_IMAGE_H
#define PLAIT_OPS_IMAGE_IMAGE_H

#include "ops/arrange.h"
#include "ops/formula.h"

/* image.c */
plait_status check_sizes(const plait_shape *sizes);
plait_status check_real(const Node *x, const char *what);
/* Takes NULL. */
plait_status check_image(Node *image, int64_t spatial_rank);
plait_status check_address(plait_address_mode address);
plait_status take_sample_options(const plait_sample_options *given, plait_sample_options *options);
/* Floats in the dtype of `image`. */
Node *as_pixels_of(Node *x, const Node *image);

static inline int first_spatial_axis(const Node *image, int spatial_rank) {
    return image->rank - 1 - spatial_rank;
}

/* f32, or f64 for f64. */
static inline plait_dtype working_dtype(const Node *x) {
    return x->dtype == PLAIT_F64 ? PLAIT_F64 : PLAIT_F32;
}

static inline Node *typed_scalar(plait_dtype dtype, double value) {
    return op_cast(weak_float(value), dtype);
}

static inline Node *i32_scalar(int64_t value) {
    return host_scalar(PLAIT_I32, (Scalar){.integer = value});
}

/* sample.c */
/* A call of plait_sample() whose arguments have passed every check. */
typedef struct {
    Node *image;
    Node *coordinates; /* As given, but in `dtype`. */
    plait_sample_options options;
    int spatial_rank;
    int batch_rank;
    plait_dtype dtype; /* Of the result. */
    plait_shape shape;
} Sampling;

Node *op_sample(Node *image, Node *coordinates, const plait_sample_options *options);
Node *sample_exactly(const Sampling *sampling);

/* hardware.c */
Node *sample_by_hardware(const Sampling *sampling);

#endif
