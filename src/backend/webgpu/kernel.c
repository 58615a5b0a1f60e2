/* Pipelines, and the bind groups that give them their buffers. */
#include "backend/webgpu/device.h"
#include "codegen/printer_wgsl.h"
#include "core/error.h"
#include "core/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = MAX_BINDINGS + 1 + SAMPLER_COUNT };

/* With a least size, wgpu need not check sizes at every dispatch. */
static WgpuGroupLayoutEntry describe_binding(const WebgpuSource *source, uint32_t i) {
    WgpuGroupLayoutEntry entry = {.binding = i, .stages = WGPU_STAGE_COMPUTE};
    if (source->texture_ranks[i]) {
        entry.texture.type = WGPU_BINDING_FLOAT_TEXTURE;
        entry.texture.view = source->texture_ranks[i] == 3 ? WGPU_VIEW_3D : WGPU_VIEW_2D;
    } else {
        entry.buffer.type =
            source->is_written[i] ? WGPU_BINDING_STORAGE : WGPU_BINDING_READ_ONLY_STORAGE;
        entry.buffer.least_bytes = source->is_foreign ? 0 : 16;
    }
    return entry;
}

static WgpuGroupLayout *create_layout(WebgpuDevice *device, const WebgpuSource *source,
                                      const WebgpuKernel *kernel) {
    uint32_t count = source->buffer_count;
    WgpuGroupLayoutEntry entries[MAX_ENTRIES];
    for (uint32_t i = 0; i < count; i++) entries[i] = describe_binding(source, i);
    entries[count] = (WgpuGroupLayoutEntry){.binding = count,
                                            .stages = WGPU_STAGE_COMPUTE,
                                            .buffer = {.type = WGPU_BINDING_UNIFORM,
                                                       .has_dynamic_offset = true,
                                                       .least_bytes = kernel->uniform_bytes}};
    count += kernel->uniform_bytes > 0;
    for (int i = 0; kernel->has_textures && i < SAMPLER_COUNT; i++, count++) {
        entries[count] = (WgpuGroupLayoutEntry){.binding = count,
                                                .stages = WGPU_STAGE_COMPUTE,
                                                .sampler.type = WGPU_BINDING_FILTERING_SAMPLER};
    }
    WgpuGroupLayoutDescriptor descriptor = {.count = count, .entries = entries};
    return wgpu.DeviceCreateBindGroupLayout(device->handle, &descriptor);
}

static void create_pipeline(WebgpuDevice *device, const WebgpuSource *source,
                            WebgpuKernel *kernel) {
    WgpuWgslSource wgsl = {.chain.type = WGPU_CHAIN_WGSL, .code = source->code};
    WgpuPipelineLayoutDescriptor groups = {.count = 1, .groups = &kernel->layout};
    WgpuPipelineDescriptor descriptor = {.entry_point = {source->entry, strlen(source->entry)}};
    descriptor.layout = wgpu.DeviceCreatePipelineLayout(device->handle, &groups);
    descriptor.shader =
        wgpu.DeviceCreateShaderModule(device->handle, &(WgpuHead){.next = &wgsl.chain});
    if (!webgpu_has_failed(device)) {
        kernel->pipeline = wgpu.DeviceCreateComputePipeline(device->handle, &descriptor);
    }
    wgpu.ShaderModuleRelease(descriptor.shader);
    wgpu.PipelineLayoutRelease(descriptor.layout);
}

static void destroy_kernel(WebgpuKernel *kernel) {
    if (kernel->pipeline) wgpu.ComputePipelineRelease(kernel->pipeline);
    wgpu.BindGroupLayoutRelease(kernel->layout);
    free(kernel);
}

plait_status webgpu_kernel_create(WebgpuDevice *device, const WebgpuSource *source,
                                  WebgpuKernel **created) {
    WebgpuKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    kernel->is_foreign = source->is_foreign;
    kernel->uniform_bytes = (uint32_t)round_up(webgpu_zero_bytes(kernel) + source->param_bytes, 16);
    for (uint32_t i = 0; i < source->buffer_count; i++)
        kernel->has_textures |= source->texture_ranks[i] != 0;
    kernel->layout = create_layout(device, source, kernel);
    create_pipeline(device, source, kernel);
    plait_status status = webgpu_check(device, "compile it");
    if (status == PLAIT_OK) {
        *created = kernel;
        return PLAIT_OK;
    }
    destroy_kernel(kernel);
    if (device->has_stopped || status == PLAIT_ERROR_MEMORY) return status;
    return FAIL(PLAIT_ERROR_KERNEL, "kernel %s: %s", source->entry, error_detail());
}

/* wgpu-native has no way to save a pipeline, so `binary` stays empty. */
plait_status webgpu_load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    (void)binary;
    char entry[sizeof PRINTER_ENTRY_PREFIX + sizeof ir->name];
    snprintf(entry, sizeof entry, PRINTER_ENTRY_PREFIX "%s", ir->name);
    WebgpuSource source = {.entry = entry,
                           .code = {code->data, code->size},
                           .buffer_count = ir->buffer_count,
                           .param_bytes = ir->param_words * (uint32_t)sizeof(uint32_t)};
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        source.is_written[i] = ir->memories.items[i].is_written;
        source.texture_ranks[i] = ir->memories.items[i].texture_rank;
    }

    WebgpuKernel *kernel = NULL;
    TRY(webgpu_kernel_create(webgpu_device(driver), &source, &kernel));
    *executable = (Executable *)kernel;
    return PLAIT_OK;
}

void webgpu_unload(Driver *driver, Executable *executable) {
    webgpu_groups_forget(webgpu_device(driver));
    destroy_kernel((WebgpuKernel *)executable);
}

/* WebGPU itself can fill only with zeros and copy only between two buffers, and must end the pass
 * for either. A buffer cannot be both read-only and writable in one dispatch. */
enum { MOVE_GROUP_BYTES = 128 * 16 };
#define MOVE_SOURCE(declarations, value)                                                           \
    declarations "@compute @workgroup_size(128)\n"                                                 \
                 "fn " PRINTER_ENTRY_PREFIX "move(@builtin(global_invocation_id) id: vec3u,\n"     \
                 "    @builtin(num_workgroups) groups: vec3u) {\n"                                 \
                 "  for (var i = id.x; i < arrayLength(&output); i += 128 * groups.x) {\n"         \
                 "    output[i] = " value ";\n"                                                    \
                 "  }\n"                                                                           \
                 "}\n"

static const char FILL_SOURCE[] =
    MOVE_SOURCE("@group(0) @binding(0) var<storage, read_write> output: array<vec4u>;\n"
                "@group(0) @binding(1) var<uniform> params: vec4u;\n",
                "params.zzzz");
_Static_assert(WGSL_ZERO_WORDS == 2, "the fill kernel takes its word from params.z");

static const char COPY_SOURCE[] =
    MOVE_SOURCE("@group(0) @binding(0) var<storage, read_write> input: array<vec4u>;\n"
                "@group(0) @binding(1) var<storage, read_write> output: array<vec4u>;\n",
                "input[i]");

plait_status webgpu_move_as_launch(WebgpuDevice *device, const Command *move, Command *launch) {
    bool is_fill = move->kind == COMMAND_FILL;
    WebgpuKernel **kernel = is_fill ? &device->fill : &device->copy;
    if (!*kernel) {
        const char *code = is_fill ? FILL_SOURCE : COPY_SOURCE;
        WebgpuSource source = {.entry = PRINTER_ENTRY_PREFIX "move",
                               .code = {code, strlen(code)},
                               .buffer_count = is_fill ? 1 : 2,
                               .is_written = {true, true},
                               .param_bytes = is_fill ? sizeof(uint32_t) : 0};
        TRY(webgpu_kernel_create(device, &source, kernel));
    }
    int64_t groups = ceil_div((int64_t)move->bindings[0].size, MOVE_GROUP_BYTES);
    *launch = *move;
    launch->kind = COMMAND_LAUNCH;
    launch->executable = (Executable *)*kernel;
    launch->groups[0] = (uint32_t)min_i64(groups, PORTABLE_FLOOR.max_groups[0]);
    launch->groups[1] = launch->groups[2] = 1;
    return PLAIT_OK;
}

static plait_status create_group(WebgpuDevice *device, const Command *launch, WgpuGroup **group) {
    const WebgpuKernel *kernel = (const WebgpuKernel *)launch->executable;
    uint32_t count = launch->binding_count;
    WgpuGroupEntry entries[MAX_ENTRIES];
    for (uint32_t i = 0; i < count; i++) {
        Span span = launch->bindings[i];
        entries[i] = (WgpuGroupEntry){.binding = i,
                                      .buffer = webgpu_buffer(span)->handle,
                                      .offset = span.offset,
                                      .size = span.size,
                                      .texture = webgpu_buffer(span)->view};
    }
    entries[count] = (WgpuGroupEntry){
        .binding = count, .buffer = device->uniforms, .size = kernel->uniform_bytes};
    count += kernel->uniform_bytes > 0;
    for (int i = 0; kernel->has_textures && i < SAMPLER_COUNT; i++, count++)
        entries[count] = (WgpuGroupEntry){.binding = count, .sampler = device->samplers[i]};
    WgpuGroupDescriptor descriptor = {.layout = kernel->layout, .count = count, .entries = entries};
    *group = wgpu.DeviceCreateBindGroup(device->handle, &descriptor);
    plait_status status = webgpu_check(device, "bind a kernel's buffers");
    if (status == PLAIT_OK && kernel->is_foreign) status = webgpu_rehearse(device, kernel, *group);
    if (status != PLAIT_OK) wgpu.BindGroupRelease(*group);
    return status;
}

static bool group_suits(const WebgpuGroup *group, const Command *launch) {
    if (!group->handle || group->kernel != (const WebgpuKernel *)launch->executable) return false;
    for (uint32_t i = 0; i < launch->binding_count; i++) {
        Span a = group->spans[i];
        Span b = launch->bindings[i];
        if (a.memory != b.memory || a.offset != b.offset || a.size != b.size) return false;
    }
    return true;
}

static void forget_group(WebgpuDevice *device, WebgpuGroup *group) {
    if (!group->handle) return;
    wgpu.BindGroupRelease(group->handle);
    group->handle = NULL;
    device->group_count--;
}

plait_status webgpu_group_find(WebgpuDevice *device, const Command *launch, WgpuGroup **group) {
    uint64_t hash = hash_bytes((uintptr_t)launch->executable, launch->bindings,
                               launch->binding_count * sizeof(Span));
    WebgpuGroup *cached = &device->groups[hash % WEBGPU_CACHED_GROUPS];
    if (!group_suits(cached, launch)) {
        WgpuGroup *created = NULL;
        TRY(create_group(device, launch, &created));
        forget_group(device, cached);
        cached->handle = created;
        cached->kernel = (const WebgpuKernel *)launch->executable;
        for (uint32_t i = 0; i < launch->binding_count; i++) cached->spans[i] = launch->bindings[i];
        device->group_count++;
    }
    *group = cached->handle;
    return PLAIT_OK;
}

void webgpu_groups_forget(WebgpuDevice *device) {
    for (size_t i = 0; device->group_count; i++) forget_group(device, &device->groups[i]);
}
