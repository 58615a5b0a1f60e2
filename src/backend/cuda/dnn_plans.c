/* Finds, keeps and runs cuDNN's plans. Each owns a workspace on the device, which queued work and
 * recordings point into. That cuDNN declined a problem is kept too. */
#include "backend/cuda/dnn.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

/* The first two limit the plans that are kept beside the latest and those that recordings hold. */
enum { MAX_PLANS = 64, MEMORY_PER_WORKSPACE_BYTE = 16, MOST_CANDIDATES = 24 };

struct CudaDnnPlan {
    CudaDnnPlan *older;
    DnnProblem problem;
    DnnGraph graph;
    DnnDescriptor *ready;  /* NULL if cuDNN declined. The graph owns it. */
    CudaAddress workspace; /* The graph's scratch, and then the engine's. */
    int64_t workspace_bytes;
    size_t holders;
};

struct CudaDnn {
    DnnHandle *handle;
    CudaDnnPlan *plans; /* The most recently used first. */
    int64_t most_workspace_bytes;
};

/* False unless cuDNN can do the routine, and would be faster than Plait's kernels. */
static bool describe_problem(const Routine *routine, DnnProblem *problem) {
    *problem = (DnnProblem){0};
    switch (routine->kind) {
    case ROUTINE_ATTENTION: return dnn_attention_problem(&routine->attention, problem);
    case ROUTINE_CONVOLUTION: return dnn_convolution_problem(&routine->convolution, problem);
    default: return false;
    }
}

static int64_t get(DnnDescriptor *descriptor, int name, DnnType type, int64_t room, void *values) {
    int64_t count = 0;
    const int result =
        dnn_api.cudnnBackendGetAttribute(descriptor, name, (int)type, room, &count, values);
    return result == DNN_OK ? min_i64(count, room) : -1;
}

static bool has_no_refused_note(DnnDescriptor *configuration, uint32_t refused_notes) {
    DnnDescriptor *engine = NULL;
    if (dnn_api.cudnnBackendCreateDescriptor(DNN_ENGINE, &engine) != DNN_OK) return false;
    int notes[DNN_NOTE_COUNT];
    int64_t count =
        get(configuration, DNN_CONFIGURATION_ENGINE, DNN_AS_DESCRIPTOR, 1, (void *)&engine);
    if (count >= 0) count = get(engine, DNN_ENGINE_NOTES, DNN_AS_NOTE, DNN_NOTE_COUNT, notes);
    dnn_api.cudnnBackendDestroyDescriptor(engine);
    for (int64_t i = 0; i < count; i++) {
        if (notes[i] < 32 && (refused_notes >> notes[i] & 1)) return false;
    }
    return count >= 0;
}

/* If it succeeds, the graph owns the configuration. */
static bool try_configuration(CudaDnn *dnn, CudaDnnPlan *plan, DnnDescriptor *configuration) {
    DnnGraph *graph = &plan->graph;
    if (graph->descriptor_count + 2 > DNN_MOST_DESCRIPTORS ||
        !has_no_refused_note(configuration, graph->refused_notes))
        return false;
    const DnnAttribute attributes[] = {{DNN_PLAN_HANDLE, DNN_AS_HANDLE, 1, (void *)&dnn->handle},
                                       dnn_link(DNN_PLAN_CONFIGURATION, &configuration)};
    DnnDescriptor *ready = dnn_create(DNN_PLAN, attributes, COUNT_OF(attributes));
    if (!ready) return false;
    int64_t bytes = 0;
    if (get(ready, DNN_PLAN_WORKSPACE_BYTES, DNN_AS_I64, 1, &bytes) < 0 ||
        bytes + graph->scratch_bytes > dnn->most_workspace_bytes) {
        dnn_api.cudnnBackendDestroyDescriptor(ready);
        return false;
    }
    graph->descriptors[graph->descriptor_count++] = configuration;
    graph->descriptors[graph->descriptor_count++] = plan->ready = ready;
    plan->workspace_bytes = bytes + graph->scratch_bytes;
    return true;
}

/* Takes the first of the heuristic's suggestions that can be built. */
static void try_heuristic(CudaDnn *dnn, CudaDnnPlan *plan, DnnDescriptor *operations, int mode) {
    const DnnAttribute attributes[] = {dnn_link(DNN_HEURISTIC_GRAPH, &operations),
                                       {DNN_HEURISTIC_MODE, DNN_AS_HEURISTIC_MODE, 1, &mode}};
    DnnDescriptor *heuristic =
        dnn_describe(&plan->graph, DNN_HEURISTIC, attributes, COUNT_OF(attributes));
    if (!heuristic) return;
    DnnDescriptor *candidates[MOST_CANDIDATES];
    int64_t room = 0;
    while (room < MOST_CANDIDATES &&
           dnn_api.cudnnBackendCreateDescriptor(DNN_CONFIGURATION, &candidates[room]) == DNN_OK)
        room++;
    const int64_t count =
        get(heuristic, DNN_HEURISTIC_RESULTS, DNN_AS_DESCRIPTOR, room, (void *)candidates);
    for (int64_t i = 0; i < room; i++) {
        if (plan->ready || i >= count || !try_configuration(dnn, plan, candidates[i]))
            dnn_api.cudnnBackendDestroyDescriptor(candidates[i]);
    }
}

static void make_plan(CudaDnn *dnn, CudaDnnPlan *plan, const Routine *routine) {
    DnnGraph *graph = &plan->graph;
    plan->problem.build(graph, routine);
    const DnnAttribute attributes[] = {{DNN_GRAPH_OPERATIONS, DNN_AS_DESCRIPTOR,
                                        (int64_t)graph->operation_count, (void *)graph->operations},
                                       {DNN_GRAPH_HANDLE, DNN_AS_HANDLE, 1, (void *)&dnn->handle}};
    DnnDescriptor *operations = dnn_describe(graph, DNN_GRAPH, attributes, COUNT_OF(attributes));
    try_heuristic(dnn, plan, operations, DNN_HEURISTIC_FAST);
    if (!plan->ready) try_heuristic(dnn, plan, operations, DNN_HEURISTIC_FALLBACK);
    if (!plan->ready) dnn_graph_free(graph);
}

static void destroy_plan(CudaDevice *device, CudaDnnPlan *plan) {
    if (plan->ready) cuda_api.cuStreamSynchronize(device->stream);
    if (plan->workspace) cuda_api.cuMemFree(plan->workspace);
    dnn_graph_free(&plan->graph);
    free(plan);
}

/* Destroys the plans that are not held, but for as many recent ones as fit both limits. */
static void trim(CudaDevice *device, int plans_left, int64_t bytes_left) {
    for (CudaDnnPlan **link = &device->dnn->plans; *link;) {
        CudaDnnPlan *plan = *link;
        if (plans_left > 0 && plan->workspace_bytes <= bytes_left) {
            plans_left--;
            bytes_left -= plan->workspace_bytes;
        } else if (!plan->holders) {
            *link = plan->older;
            destroy_plan(device, plan);
            continue;
        }
        link = &plan->older;
    }
}

static CudaDnnPlan *create_plan(CudaDevice *device, const DnnProblem *problem,
                                const Routine *routine) {
    trim(device, MAX_PLANS, device->dnn->most_workspace_bytes);
    CudaDnnPlan *plan = calloc(1, sizeof *plan);
    if (!plan) return NULL;
    plan->problem = *problem;
    make_plan(device->dnn, plan, routine);
    if (plan->workspace_bytes == 0 ||
        cuda_api.cuMemAlloc(&plan->workspace, (size_t)plan->workspace_bytes) == CUDA_OK)
        return plan;
    plan->workspace = NULL;
    destroy_plan(device, plan);
    return NULL;
}

/* NULL if there is none. It touches the device only if the problem is new. */
static CudaDnnPlan *recall_plan(CudaDevice *device, const Routine *routine) {
    DnnProblem problem;
    if (!device->dnn || !describe_problem(routine, &problem)) return NULL;
    CudaDnnPlan **link = &device->dnn->plans;
    while (*link && ((*link)->problem.build != problem.build ||
                     memcmp((*link)->problem.key, problem.key, sizeof problem.key) != 0))
        link = &(*link)->older;
    CudaDnnPlan *plan = *link;
    if (plan) *link = plan->older;
    if (!plan) plan = create_plan(device, &problem, routine);
    if (!plan) return NULL;
    plan->older = device->dnn->plans;
    device->dnn->plans = plan;
    return plan->ready ? plan : NULL;
}

static CudaDnn *open_library(const CudaDevice *device) {
    size_t memory_bytes = 0;
    cuda_api.cuDeviceTotalMem(&memory_bytes, device->card.handle);
    CudaDnn *dnn = dnn_load() ? calloc(1, sizeof *dnn) : NULL;
    if (!dnn) return NULL;
    dnn->most_workspace_bytes = (int64_t)(memory_bytes / MEMORY_PER_WORKSPACE_BYTE);
    if (dnn_api.cudnnCreate(&dnn->handle) == DNN_OK) return dnn;
    free(dnn);
    return NULL;
}

bool cuda_dnn_is_worthwhile(const Routine *routine) {
    DnnProblem problem;
    return describe_problem(routine, &problem);
}

bool cuda_dnn_takes(CudaDevice *device, const Routine *routine) {
    if (!device->dnn && !device->lacks_dnn) device->dnn = open_library(device);
    device->lacks_dnn = !device->dnn;
    return recall_plan(device, routine) != NULL;
}

static plait_status fail_to_plan(const Routine *routine) {
    return FAIL(PLAIT_ERROR_MEMORY, "cuDNN has no room to plan this %s again",
                routine_name(routine));
}

static DnnDescriptor *pack_addresses(CudaDnnPlan *plan, const Span *bindings) {
    DnnGraph *graph = &plan->graph;
    int64_t ids[DNN_MOST_PLACES];
    void *pointers[DNN_MOST_PLACES];
    for (size_t i = 0; i < graph->place_count; i++) {
        DnnPlace *place = &graph->places[i];
        ids[i] = place->id;
        if (place->binding == DNN_ON_HOST) pointers[i] = &place->value;
        if (place->binding == DNN_SCRATCH) pointers[i] = plan->workspace + place->offset;
        if (place->binding >= 0)
            pointers[i] = cuda_address(bindings[place->binding]) + place->offset;
    }
    void *workspace = plan->workspace ? plan->workspace + graph->scratch_bytes : NULL;
    const int64_t count = (int64_t)graph->place_count;
    const DnnAttribute attributes[] = {{DNN_PACK_POINTERS, DNN_AS_POINTER, count, (void *)pointers},
                                       {DNN_PACK_IDS, DNN_AS_I64, count, ids},
                                       {DNN_PACK_WORKSPACE, DNN_AS_POINTER, 1, (void *)&workspace}};
    return dnn_create(DNN_PACK, attributes, COUNT_OF(attributes));
}

plait_status cuda_dnn_run(CudaDevice *device, const Routine *routine, const Span *bindings) {
    CudaDnnPlan *plan = recall_plan(device, routine);
    if (!plan) return fail_to_plan(routine);
    DnnDescriptor *pack = pack_addresses(plan, bindings);
    if (!pack) return FAIL_HOST_MEMORY();
    DnnHandle *handle = device->dnn->handle;
    int result = dnn_api.cudnnSetStream(handle, device->stream);
    if (result == DNN_OK) result = dnn_api.cudnnBackendExecute(handle, plan->ready, pack);
    dnn_api.cudnnBackendDestroyDescriptor(pack);
    if (result == DNN_OK) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DEVICE, "cuDNN's %s failed with status %d", routine_name(routine),
                result);
}

plait_status cuda_dnn_hold(CudaDevice *device, const Command *command, CudaDnnPlan **plan) {
    if (command->kind != COMMAND_ROUTINE || !cuda_dnn_is_worthwhile(command->arguments))
        return PLAIT_OK;
    *plan = recall_plan(device, command->arguments);
    if (!*plan) return fail_to_plan(command->arguments);
    (*plan)->holders++;
    return PLAIT_OK;
}

void cuda_dnn_let_go(CudaDnnPlan *plan) {
    if (plan) plan->holders--;
}

void cuda_dnn_destroy(CudaDevice *device) {
    if (!device->dnn) return;
    trim(device, 0, 0);
    dnn_api.cudnnDestroy(device->dnn->handle);
    free(device->dnn);
}
