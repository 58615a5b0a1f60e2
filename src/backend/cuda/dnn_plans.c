/* Finds an engine of cuDNN's for a routine's graph, and runs it. */
#include "backend/cuda/dnn.h"
#include "core/error.h"

#include <stdlib.h>

enum { MEMORY_PER_WORKSPACE_BYTE = 16, MOST_CANDIDATES = 24 };

typedef struct {
    DnnHandle *handle;
    DnnGraph graph;
    DnnDescriptor *ready;    /* The graph owns it. */
    int64_t workspace_bytes; /* The graph's scratch, and then the engine's. */
    int64_t most_workspace_bytes;
} Plan;

static bool describe(const Routine *routine, int64_t *key) {
    return routine->kind == ROUTINE_ATTENTION
               ? dnn_describe_attention(&routine->attention, key)
               : dnn_describe_convolution(&routine->convolution, key);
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
static bool try_configuration(Plan *plan, DnnDescriptor *configuration) {
    DnnGraph *graph = &plan->graph;
    if (graph->descriptor_count + 2 > DNN_MOST_DESCRIPTORS ||
        !has_no_refused_note(configuration, graph->refused_notes))
        return false;
    const DnnAttribute attributes[] = {{DNN_PLAN_HANDLE, DNN_AS_HANDLE, 1, (void *)&plan->handle},
                                       dnn_link(DNN_PLAN_CONFIGURATION, &configuration)};
    DnnDescriptor *ready = dnn_create(DNN_PLAN, attributes, COUNT_OF(attributes));
    if (!ready) return false;
    int64_t bytes = 0;
    if (get(ready, DNN_PLAN_WORKSPACE_BYTES, DNN_AS_I64, 1, &bytes) < 0 ||
        bytes + graph->scratch_bytes > plan->most_workspace_bytes) {
        dnn_api.cudnnBackendDestroyDescriptor(ready);
        return false;
    }
    graph->descriptors[graph->descriptor_count++] = configuration;
    graph->descriptors[graph->descriptor_count++] = plan->ready = ready;
    plan->workspace_bytes = bytes + graph->scratch_bytes;
    return true;
}

/* Takes the first of the heuristic's suggestions that can be built. */
static void try_heuristic(Plan *plan, DnnDescriptor *operations, int mode) {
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
        if (plan->ready || i >= count || !try_configuration(plan, candidates[i]))
            dnn_api.cudnnBackendDestroyDescriptor(candidates[i]);
    }
}

static void find_engine(Plan *plan, const Routine *routine) {
    DnnGraph *graph = &plan->graph;
    if (routine->kind == ROUTINE_ATTENTION) {
        dnn_build_attention(graph, &routine->attention);
    } else {
        dnn_build_convolution(graph, &routine->convolution);
    }
    const DnnAttribute attributes[] = {{DNN_GRAPH_OPERATIONS, DNN_AS_DESCRIPTOR,
                                        (int64_t)graph->operation_count, (void *)graph->operations},
                                       {DNN_GRAPH_HANDLE, DNN_AS_HANDLE, 1, (void *)&plan->handle}};
    DnnDescriptor *operations = dnn_describe(graph, DNN_GRAPH, attributes, COUNT_OF(attributes));
    try_heuristic(plan, operations, DNN_HEURISTIC_FAST);
    if (!plan->ready) try_heuristic(plan, operations, DNN_HEURISTIC_FALLBACK);
}

static bool start_library(CudaDevice *device) {
    if (device->dnn || device->lacks_dnn) return !device->lacks_dnn;
    DnnHandle *handle = NULL;
    if (dnn_load() && dnn_api.cudnnCreate(&handle) == DNN_OK) device->dnn = handle;
    device->lacks_dnn = !device->dnn && !cuda_is_short_of_memory();
    return device->dnn != NULL;
}

static void destroy(void *made) {
    dnn_graph_free(&((Plan *)made)->graph);
    free(made);
}

static plait_status make(CudaDevice *device, const Routine *routine, CudaPlan *kept) {
    if (!start_library(device)) return PLAIT_ERROR_UNSUPPORTED;
    Plan *plan = calloc(1, sizeof *plan);
    if (!plan) return PLAIT_ERROR_MEMORY;
    size_t memory_bytes = 0;
    cuda_api.cuDeviceTotalMem(&memory_bytes, device->card.handle);
    plan->most_workspace_bytes = (int64_t)(memory_bytes / MEMORY_PER_WORKSPACE_BYTE);
    plan->handle = device->dnn;
    find_engine(plan, routine);
    if (!plan->ready) {
        destroy(plan);
        return PLAIT_ERROR_UNSUPPORTED;
    }
    kept->made = plan;
    kept->workspace_bytes = (size_t)plan->workspace_bytes;
    return PLAIT_OK;
}

static DnnDescriptor *pack_addresses(DnnGraph *graph, const Span *bindings, CudaAddress scratch) {
    int64_t ids[DNN_MOST_PLACES];
    void *pointers[DNN_MOST_PLACES];
    for (size_t i = 0; i < graph->place_count; i++) {
        DnnPlace *place = &graph->places[i];
        ids[i] = place->id;
        if (place->binding == DNN_ON_HOST) pointers[i] = &place->value;
        if (place->binding == DNN_SCRATCH) pointers[i] = scratch + place->offset;
        if (place->binding >= 0)
            pointers[i] = cuda_address(bindings[place->binding]) + place->offset;
    }
    void *workspace = scratch ? scratch + graph->scratch_bytes : NULL;
    const int64_t count = (int64_t)graph->place_count;
    const DnnAttribute attributes[] = {{DNN_PACK_POINTERS, DNN_AS_POINTER, count, (void *)pointers},
                                       {DNN_PACK_IDS, DNN_AS_I64, count, ids},
                                       {DNN_PACK_WORKSPACE, DNN_AS_POINTER, 1, (void *)&workspace}};
    return dnn_create(DNN_PACK, attributes, COUNT_OF(attributes));
}

static plait_status run(CudaDevice *device, void *made, const Routine *routine,
                        const Span *bindings, CudaAddress workspace) {
    Plan *plan = made;
    DnnDescriptor *pack = pack_addresses(&plan->graph, bindings, workspace);
    if (!pack) return FAIL_HOST_MEMORY();
    int result = dnn_api.cudnnSetStream(plan->handle, device->stream);
    if (result == DNN_OK) result = dnn_api.cudnnBackendExecute(plan->handle, plan->ready, pack);
    dnn_api.cudnnBackendDestroyDescriptor(pack);
    if (result == DNN_OK) return PLAIT_OK;
    return FAIL(cuda_is_short_of_memory() ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE,
                "cuDNN's %s failed with status %d", routine_name(routine), result);
}

const CudaPlanner CUDNN_PLANNER = {"cuDNN", describe, make, run, destroy};

void cuda_dnn_destroy(DnnHandle *dnn) {
    if (dnn) dnn_api.cudnnDestroy(dnn);
}
