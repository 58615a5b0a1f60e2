/* Routines for which a vendor's library first makes a plan. */
#ifndef PLAIT_BACKEND_CUDA_PLANS_H
#define PLAIT_BACKEND_CUDA_PLANS_H

#include "backend/cuda/device.h"

enum { PLAN_KEY_WORDS = 48 };

/* Compared by its bytes, so it has no padding. */
typedef struct {
    int64_t kind;
    int64_t key[PLAN_KEY_WORDS];
} CudaProblem;

struct CudaPlan {
    CudaPlan *older;
    CudaProblem problem;
    void *made; /* The planner's. NULL if its library declined. */
    size_t workspace_bytes;
    size_t holders; /* Recordings, for which it is kept. */
};

typedef struct {
    const char *library;
    /* False unless the library can do the routine, and would be faster than Plait's kernels. Fills
     * a zeroed key with all that tells its plan from others of its kind. Needs no context. */
    bool (*describe)(const Routine *routine, int64_t *key);
    /* Sets `made` and `workspace_bytes`, or gives PLAIT_ERROR_MEMORY or PLAIT_ERROR_UNSUPPORTED.
     * Plait's kernels can stand in, so it records no error. */
    plait_status (*make)(CudaDevice *device, const Routine *routine, CudaPlan *plan);
    plait_status (*run)(CudaDevice *device, void *made, const Routine *routine,
                        const Span *bindings, CudaAddress workspace);
    void (*destroy)(void *made);
} CudaPlanner;

extern const CudaPlanner CUFFT_PLANNER;
extern const CudaPlanner CUDNN_PLANNER;

/* Needs no context. The rest are for routines for which it holds. */
bool cuda_plan_is_worthwhile(const Routine *routine);
bool cuda_plan_takes(CudaDevice *device, const Routine *routine);
/* Finds the plan, and reserves its workspace. */
plait_status cuda_plan_prepare(CudaDevice *device, const Routine *routine, CudaPlan **plan);
/* While the stream is being captured, the plan must be prepared and held. */
plait_status cuda_plan_run(CudaDevice *device, const Routine *routine, const Span *bindings);
void cuda_plans_destroy(CudaDevice *device);

#endif
