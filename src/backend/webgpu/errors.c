/* Catches wgpu's errors in error scopes, and turns them into Plait's. */
#include "backend/webgpu/device.h"
#include "core/error.h"

#include <ctype.h>

/* wgpu lays a message out on several lines. */
void webgpu_keep_message(WebgpuDevice *device, WgpuText message) {
    size_t size = 0;
    for (size_t i = 0; message.data && i < message.length && message.data[i]; i++) {
        bool is_space = isspace((unsigned char)message.data[i]);
        if (is_space && (size == 0 || device->message[size - 1] == ' ')) continue;
        if (size == sizeof device->message - 1) break;
        device->message[size++] = (char)(is_space ? ' ' : message.data[i]);
    }
    if (size && device->message[size - 1] == ' ') size--;
    device->message[size] = '\0';
}

/* An earlier error says more, such as that memory ran out. */
void webgpu_note_loss(WebgpuDevice *device, WgpuText message) {
    if (!device->has_error && !device->has_stopped) webgpu_keep_message(device, message);
    device->has_stopped = device->is_lost = true;
}

static void on_scope(uint32_t status, uint32_t type, WgpuText message, void *context,
                     void *unused) {
    (void)unused;
    WebgpuDevice *device = context;
    if (status != WGPU_SUCCESS || type == WGPU_ERROR_NONE) return;
    if (device->has_error || device->has_stopped) return;
    device->has_error = true;
    device->is_out_of_memory = type == WGPU_ERROR_OUT_OF_MEMORY;
    webgpu_keep_message(device, message);
}

/* The inner scope is read first: a lack of memory leads to invalid objects, not the reverse. */
void webgpu_scopes_open(WebgpuDevice *device) {
    wgpu.DevicePushErrorScope(device->handle, WGPU_FILTER_VALIDATION);
    wgpu.DevicePushErrorScope(device->handle, WGPU_FILTER_OUT_OF_MEMORY);
}

void webgpu_scopes_close(WebgpuDevice *device) {
    WgpuScopeCallback callback = {
        .mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_scope, .context = device};
    wgpu.DevicePopErrorScope(device->handle, callback);
    wgpu.DevicePopErrorScope(device->handle, callback);
}

bool webgpu_has_failed(WebgpuDevice *device) {
    webgpu_scopes_close(device);
    webgpu_scopes_open(device);
    return device->has_error || device->has_stopped;
}

static void on_probe(uint32_t status, uint32_t type, WgpuText message, void *context,
                     void *unused) {
    (void)unused;
    if (status == WGPU_SUCCESS && type != WGPU_ERROR_NONE) webgpu_note_loss(context, message);
}

/* Only a lost device refuses to make an empty layout. */
bool webgpu_is_lost(WebgpuDevice *device) {
    if (device->is_lost) return true;
    WgpuScopeCallback callback = {
        .mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_probe, .context = device};
    wgpu.DevicePushErrorScope(device->handle, WGPU_FILTER_VALIDATION);
    wgpu.BindGroupLayoutRelease(
        wgpu.DeviceCreateBindGroupLayout(device->handle, &(WgpuGroupLayoutDescriptor){0}));
    wgpu.DevicePopErrorScope(device->handle, callback);
    return device->is_lost;
}

plait_status webgpu_check(WebgpuDevice *device, const char *action) {
    if (!webgpu_has_failed(device)) return PLAIT_OK;
    if (device->has_stopped || webgpu_is_lost(device)) {
        return FAIL(PLAIT_ERROR_DEVICE, "the WebGPU device has stopped: %s", device->message);
    }
    device->has_error = false;
    plait_status status = device->is_out_of_memory ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE;
    return FAIL(status, "WebGPU could not %s: %s", action, device->message);
}
