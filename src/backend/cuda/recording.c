/* Command lists as CUDA graphs, with one node for each command. A launch is a kernel node. Any
 * other command is captured from the stream into a child graph, since only a vendor's library knows
 * which kernels it runs. */
#include "backend/cuda/plans.h"
#include "core/error.h"

#include <stdlib.h>

/* A stage is a run of nodes that may overlap. Each waits for every node of the stage before, so
 * edges grow with the square of this. */
enum { MAX_STAGE_NODES = 8 };

struct CudaRecording {
    CudaGraph *graph;       /* Owns the nodes, by which those of `ready` are named. */
    CudaGraphExec *ready;   /* NULL if the graph must be built again. */
    CudaPlan **plans;       /* For each command, the one that it holds, or NULL. */
    size_t workspace_bytes; /* The most that any of those needs. */
    CudaAddress workspace;  /* Where the device's was when the graph was built. */
    size_t count;
    CudaNode *nodes[];
};

static plait_status capture_stream(CudaDevice *device, const Command *command, CudaGraph **graph) {
    /* Relaxed, so that cuBLASLt may load its kernels and other threads may allocate meanwhile. */
    TRY(CUDA_CALL(cuStreamBeginCapture, device->stream, CUDA_CAPTURE_RELAXED));
    plait_status status = cuda_submit(device, command);
    CudaResult ending = cuda_api.cuStreamEndCapture(device->stream, graph);
    if (status == PLAIT_OK) return cuda_check(ending, "cuStreamEndCapture");
    if (ending == CUDA_OK) cuda_api.cuGraphDestroy(*graph);
    return status;
}

/* The device's stream may be the default one, which cannot be captured. It is also lent to users,
 * and what their threads put on it meanwhile would go into the graph instead of running. */
static plait_status capture(CudaDevice *device, const Command *command, CudaGraph **graph) {
    if (!device->capture_stream) {
        CudaStream *made = NULL;
        TRY(CUDA_CALL(cuStreamCreate, &made, CUDA_STREAM_NON_BLOCKING));
        device->capture_stream = made;
    }
    CudaStream *stream = device->stream;
    device->stream = device->capture_stream;
    plait_status status = capture_stream(device, command, graph);
    device->stream = stream;
    return status;
}

static plait_status add_node(CudaDevice *device, CudaGraph *graph, const Command *command,
                             CudaNode *const *earlier, size_t earlier_count, CudaNode **node) {
    if (!earlier_count) earlier = NULL;
    if (command->kind == COMMAND_LAUNCH) {
        CudaLaunch launch;
        cuda_launch_prepare(&launch, command);
        return CUDA_CALL(cuGraphAddKernelNode, node, graph, earlier, earlier_count, &launch.node);
    }
    CudaGraph *child = NULL;
    TRY(capture(device, command, &child));
    plait_status status =
        CUDA_CALL(cuGraphAddChildGraphNode, node, graph, earlier, earlier_count, child);
    cuda_api.cuGraphDestroy(child);
    return status;
}

/* Runs that have been launched still finish. */
static void clear(CudaRecording *recording) {
    if (recording->ready) cuda_api.cuGraphExecDestroy(recording->ready);
    if (recording->graph) cuda_api.cuGraphDestroy(recording->graph);
    recording->ready = NULL;
    recording->graph = NULL;
}

static plait_status build(CudaDevice *device, CudaRecording *recording, const Command *commands) {
    clear(recording);
    CudaGraph *graph = NULL;
    TRY(CUDA_CALL(cuGraphCreate, &graph, 0));
    recording->graph = graph;
    recording->workspace = device->workspace;
    size_t previous_stage = 0;
    size_t stage = 0;
    bool stage_has_workspace = false;
    for (size_t i = 0; i < recording->count; i++) {
        bool has_workspace =
            commands[i].kind == COMMAND_MATMUL || commands[i].kind == COMMAND_ROUTINE;
        if (commands[i].needs_barrier || i - stage == MAX_STAGE_NODES ||
            (has_workspace && stage_has_workspace)) {
            previous_stage = stage;
            stage = i;
            stage_has_workspace = false;
        }
        stage_has_workspace |= has_workspace;
        TRY(add_node(device, graph, &commands[i], &recording->nodes[previous_stage],
                     stage - previous_stage, &recording->nodes[i]));
    }
    CudaGraphExec *ready = NULL;
    TRY(CUDA_CALL(cuGraphInstantiateWithFlags, &ready, graph, 0));
    recording->ready = ready;
    return PLAIT_OK;
}

static plait_status hold_plans(CudaDevice *device, CudaRecording *recording,
                               const Command *commands) {
    for (size_t i = 0; i < recording->count; i++) {
        if (commands[i].kind != COMMAND_ROUTINE) continue;
        CudaPlan *plan = NULL;
        TRY(cuda_plan_prepare(device, commands[i].arguments, &plan));
        plan->holders++;
        recording->plans[i] = plan;
        if (plan->workspace_bytes > recording->workspace_bytes)
            recording->workspace_bytes = plan->workspace_bytes;
    }
    return PLAIT_OK;
}

plait_status cuda_record(CudaDevice *device, const Command *commands, size_t count,
                         CudaRecording **recording) {
    CudaRecording *made = calloc(1, sizeof *made + count * sizeof(CudaNode *));
    if (!made) return FAIL_HOST_MEMORY();
    made->plans = (CudaPlan **)calloc(count, sizeof(CudaPlan *));
    made->count = made->plans ? count : 0;
    plait_status status = made->plans ? hold_plans(device, made, commands) : FAIL_HOST_MEMORY();
    if (status == PLAIT_OK) status = build(device, made, commands);
    if (status == PLAIT_OK) {
        *recording = made;
    } else {
        cuda_discard(made);
    }
    return status;
}

/* Affects only later runs. False if the driver cannot change the node in place. */
static bool patch(CudaDevice *device, CudaGraphExec *ready, CudaNode *node,
                  const Command *command) {
    if (command->kind == COMMAND_LAUNCH) {
        CudaLaunch launch;
        cuda_launch_prepare(&launch, command);
        return cuda_api.cuGraphExecKernelNodeSetParams(ready, node, &launch.node) == CUDA_OK;
    }
    CudaGraph *child = NULL;
    if (capture(device, command, &child) != PLAIT_OK) return false;
    CudaResult result = cuda_api.cuGraphExecChildGraphNodeSetParams(ready, node, child);
    cuda_api.cuGraphDestroy(child);
    return result == CUDA_OK;
}

plait_status cuda_replay(CudaDevice *device, CudaRecording *recording, const Command *commands,
                         const bool *changed) {
    bool is_current = recording->ready != NULL;
    if (recording->workspace_bytes) {
        TRY(cuda_workspace_reserve(device, recording->workspace_bytes, "a program's routines"));
        is_current &= recording->workspace == device->workspace;
    }
    for (size_t i = 0; i < recording->count && is_current; i++) {
        if (!changed[i]) continue;
        is_current = patch(device, recording->ready, recording->nodes[i], &commands[i]);
    }
    if (!is_current) TRY(build(device, recording, commands));
    return CUDA_CALL(cuGraphLaunch, recording->ready, device->stream);
}

void cuda_discard(CudaRecording *recording) {
    clear(recording);
    for (size_t i = 0; i < recording->count; i++) {
        if (recording->plans[i]) recording->plans[i]->holders--;
    }
    free((void *)recording->plans);
    free(recording);
}
