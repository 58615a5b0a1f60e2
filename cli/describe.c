#include "describe.h"

#include <stdio.h>

const char *describe_kind(plait_device_kind kind) {
    switch (kind) {
    case PLAIT_DEVICE_CPU: return "cpu";
    case PLAIT_DEVICE_DISCRETE_GPU: return "discrete-gpu";
    case PLAIT_DEVICE_INTEGRATED_GPU: return "integrated-gpu";
    case PLAIT_DEVICE_SOFTWARE_GPU: return "software-gpu";
    case PLAIT_DEVICE_GROUP: return "group";
    }
    return "unknown";
}

int describe_features(const plait_device_info *device, const char *names[FEATURE_BITS]) {
    int count = 0;
    for (int bit = 0; bit < FEATURE_BITS; bit++) {
        uint64_t feature = device->features & UINT64_C(1) << bit;
        const char *name = feature ? plait_feature_name(feature) : NULL;
        if (name) names[count++] = name;
    }
    return count;
}

static void print_bytes(uint64_t bytes) {
    const double mebibytes = (double)bytes / (1 << 20);
    if (mebibytes < 1024) {
        printf("%.0f MiB", mebibytes);
    } else {
        printf("%.1f GiB", mebibytes / 1024);
    }
}

void describe_device(const plait_device_info *device) {
    printf("%-10s %s\n", device->selector, device->name);
    printf("  kind     %s%s\n", describe_kind(device->kind),
           device->kind == PLAIT_DEVICE_SOFTWARE_GPU ? " (\"auto\" never picks it)" : "");
    printf("  memory   ");
    print_bytes(device->memory_bytes);
    printf(", up to ");
    print_bytes(device->max_tensor_bytes);
    printf(" a tensor\n  features");
    const char *features[FEATURE_BITS];
    int count = describe_features(device, features);
    for (int i = 0; i < count; i++) printf("%s %s", i ? "," : "", features[i]);
    printf("%s\n", count ? "" : " none");
}

void describe_if_absent(const plait_backend_info *backend) {
    if (backend->device_count > 0) return;
    printf("\n%-10s absent\n  reason   %s\n  remedy   %s\n", backend->name, backend->reason,
           backend->remedy);
}
