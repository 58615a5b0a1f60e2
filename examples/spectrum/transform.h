/* Spectra by the discrete integral transform of van den Bekerom and Pannier (JQSRT, 2021). */
#ifndef SPECTRUM_TRANSFORM_H
#define SPECTRUM_TRANSFORM_H

#include "tables.h"

typedef enum { STAGE_SCATTER, STAGE_FFT, STAGE_PROFILES, STAGE_INVERSE, STAGES } Stage;

/* Is given each stage's result as soon as it is described. */
typedef void (*Observer)(void *context, Stage stage, plait_tensor result);

typedef struct {
    plait_device device;
    Problem problem;
    Grid grid;
    Tables tables;
    plait_tensor wings; /* The transform of the wrapped wings. */
    int64_t planes;
    int64_t batch_planes;
    int64_t batch_lines;
    plait_program program;
    Observer observer;
    void *observer_context;
} Transform;

/* Plans the grids and uploads the tables, which belong to the caller's scope. `transform` must stay
 * where it is, and the problem's states must last, until transform_end(), which must follow. */
plait_status transform_begin(Transform *transform, plait_device device, const Problem *problem);
void transform_end(Transform *transform);

/* Runs the compiled program for one of the problem's states, and reads `grid.points` values. */
plait_status transform_run(Transform *transform, size_t state, float *spectrum);

/* The same work without the program, for an observer that evaluates each stage by itself. */
plait_status transform_observe(Transform *transform, size_t state, Observer observer,
                               void *context);

#endif
