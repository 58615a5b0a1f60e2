/* Keeps the plans of cuFFT and cuDNN, which queued work and recordings point into. That a library
 * declined a routine is kept too. */
#include "backend/cuda/plans.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PLANS = 96 }; /* Beside the latest, and those that recordings hold. */

static const CudaPlanner *planner_of(RoutineKind kind) {
    if (kind == ROUTINE_FFT) return &CUFFT_PLANNER;
    return kind == ROUTINE_ATTENTION || kind == ROUTINE_CONVOLUTION ? &CUDNN_PLANNER : NULL;
}

static bool describe(const Routine *routine, CudaProblem *problem) {
    const CudaPlanner *planner = planner_of(routine->kind);
    *problem = (CudaProblem){.kind = routine->kind};
    return planner && planner->describe(routine, problem->key);
}

static void keep_latest(CudaDevice *device, int count) {
    for (CudaPlan **link = &device->plans; *link;) {
        CudaPlan *plan = *link;
        if (count-- > 0 || plan->holders) {
            link = &plan->older;
            continue;
        }
        if (plan->made) {
            cuda_api.cuStreamSynchronize(device->stream);
            planner_of((RoutineKind)plan->problem.kind)->destroy(plan->made);
        }
        *link = plan->older;
        free(plan);
    }
}

/* NULL for lack of memory. That may pass, so a refusal that it may have caused is not kept. */
static CudaPlan *create(CudaDevice *device, const Routine *routine, const CudaProblem *problem) {
    keep_latest(device, MAX_PLANS);
    CudaPlan *plan = calloc(1, sizeof *plan);
    if (!plan) return NULL;
    plan->problem = *problem;
    const plait_status status = planner_of(routine->kind)->make(device, routine, plan);
    if (status == PLAIT_OK || (status != PLAIT_ERROR_MEMORY && !cuda_is_short_of_memory()))
        return plan;
    free(plan);
    return NULL;
}

/* Likewise. It touches the device only if the plan is new. */
static CudaPlan *recall(CudaDevice *device, const Routine *routine) {
    CudaProblem problem;
    describe(routine, &problem);
    CudaPlan **link = &device->plans;
    while (*link && memcmp(&(*link)->problem, &problem, sizeof problem) != 0)
        link = &(*link)->older;
    CudaPlan *plan = *link;
    if (plan) *link = plan->older;
    if (!plan) plan = create(device, routine, &problem);
    if (!plan) return NULL;
    plan->older = device->plans;
    return device->plans = plan;
}

bool cuda_plan_is_worthwhile(const Routine *routine) {
    CudaProblem problem;
    return describe(routine, &problem);
}

bool cuda_plan_takes(CudaDevice *device, const Routine *routine) {
    const CudaPlan *plan = recall(device, routine);
    return plan && plan->made;
}

plait_status cuda_plan_prepare(CudaDevice *device, const Routine *routine, CudaPlan **plan) {
    const CudaPlanner *planner = planner_of(routine->kind);
    if (!planner)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "CUDA cannot plan a %s", routine_name(routine));
    CudaPlan *found = recall(device, routine);
    if (!found || !found->made) {
        return FAIL(found ? PLAIT_ERROR_DEVICE : PLAIT_ERROR_MEMORY, "%s %s to plan this %s again",
                    planner->library, found ? "has failed" : "has no room", routine_name(routine));
    }
    *plan = found;
    return found->workspace_bytes
               ? cuda_workspace_reserve(device, found->workspace_bytes, planner->library)
               : PLAIT_OK;
}

plait_status cuda_plan_run(CudaDevice *device, const Routine *routine, const Span *bindings) {
    CudaPlan *plan = NULL;
    TRY(cuda_plan_prepare(device, routine, &plan));
    CudaAddress workspace = plan->workspace_bytes ? device->workspace : NULL;
    return planner_of(routine->kind)->run(device, plan->made, routine, bindings, workspace);
}

void cuda_plans_destroy(CudaDevice *device) {
    keep_latest(device, 0);
}
