/* `plait devices`: what this machine offers, and why the rest is absent. */
#include "commands.h"

#include <plait/plait.h>

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FEATURE_BITS = 64 };

/* Gathered before anything is printed, so that a failure never leaves half a report. */
typedef struct {
    plait_device_info *devices;
    size_t device_count;
    plait_backend_info *backends;
    size_t backend_count;
} Survey;

static bool fail(const char *cause) {
    fprintf(stderr, "plait: %s\n", cause);
    return false;
}

static bool survey_machine(Survey *survey) {
    survey->device_count = plait_device_count();
    survey->backend_count = plait_backend_count();
    survey->devices = calloc(survey->device_count, sizeof *survey->devices);
    survey->backends = calloc(survey->backend_count, sizeof *survey->backends);
    if (!survey->devices || !survey->backends) return fail("out of memory");

    for (size_t i = 0; i < survey->device_count; i++) {
        survey->devices[i].size = sizeof survey->devices[i];
        if (plait_device_at(i, &survey->devices[i]) != PLAIT_OK) return fail(plait_last_error());
    }
    for (size_t i = 0; i < survey->backend_count; i++) {
        survey->backends[i].size = sizeof survey->backends[i];
        if (plait_backend_at(i, &survey->backends[i]) != PLAIT_OK) return fail(plait_last_error());
    }
    return true;
}

static const char *kind_name(plait_device_kind kind) {
    switch (kind) {
    case PLAIT_DEVICE_CPU: return "cpu";
    case PLAIT_DEVICE_DISCRETE_GPU: return "discrete-gpu";
    case PLAIT_DEVICE_INTEGRATED_GPU: return "integrated-gpu";
    case PLAIT_DEVICE_SOFTWARE_GPU: return "software-gpu";
    }
    return "unknown";
}

static int list_features(const plait_device_info *device, const char *names[FEATURE_BITS]) {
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

static void print_device(const plait_device_info *device) {
    printf("%-10s %s\n", device->selector, device->name);
    printf("  kind     %s%s\n", kind_name(device->kind),
           device->kind == PLAIT_DEVICE_SOFTWARE_GPU ? " (\"auto\" never picks it)" : "");
    printf("  memory   ");
    print_bytes(device->memory_bytes);
    printf(", up to ");
    print_bytes(device->max_tensor_bytes);
    printf(" a tensor\n  features");
    const char *features[FEATURE_BITS];
    int count = list_features(device, features);
    for (int i = 0; i < count; i++) printf("%s %s", i ? "," : "", features[i]);
    printf("%s\n", count ? "" : " none");
}

static void print_text(const Survey *survey) {
    for (size_t i = 0; i < survey->device_count; i++) {
        if (i > 0) putchar('\n');
        print_device(&survey->devices[i]);
    }
    for (size_t i = 0; i < survey->backend_count; i++) {
        const plait_backend_info *backend = &survey->backends[i];
        if (backend->device_count > 0) continue;
        printf("\n%-10s absent\n  reason   %s\n  remedy   %s\n", backend->name, backend->reason,
               backend->remedy);
    }
}

/* cJSON's calls pass a NULL parent on as a failure, so one chain of checks covers each object. */

static cJSON *append_object(cJSON *array) {
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

static bool append_device(cJSON *array, const plait_device_info *device) {
    cJSON *object = append_object(array);
    bool is_whole =
        cJSON_AddStringToObject(object, "selector", device->selector) &&
        cJSON_AddStringToObject(object, "name", device->name) &&
        cJSON_AddStringToObject(object, "kind", kind_name(device->kind)) &&
        cJSON_AddNumberToObject(object, "memory_bytes", (double)device->memory_bytes) &&
        cJSON_AddNumberToObject(object, "max_tensor_bytes", (double)device->max_tensor_bytes);
    cJSON *list = cJSON_AddArrayToObject(object, "features");
    const char *features[FEATURE_BITS];
    int count = list_features(device, features);
    for (int i = 0; list && i < count; i++) {
        is_whole = is_whole && cJSON_AddItemToArray(list, cJSON_CreateString(features[i]));
    }
    return is_whole && list;
}

static bool append_backend(cJSON *array, const plait_backend_info *backend) {
    cJSON *object = append_object(array);
    return cJSON_AddStringToObject(object, "name", backend->name) &&
           cJSON_AddNumberToObject(object, "device_count", (double)backend->device_count) &&
           cJSON_AddStringToObject(object, "reason", backend->reason) &&
           cJSON_AddStringToObject(object, "remedy", backend->remedy);
}

static bool print_json(const Survey *survey) {
    cJSON *report = cJSON_CreateObject();
    bool is_whole = cJSON_AddStringToObject(report, "version", plait_version());
    cJSON *devices = cJSON_AddArrayToObject(report, "devices");
    for (size_t i = 0; i < survey->device_count; i++) {
        is_whole = is_whole && append_device(devices, &survey->devices[i]);
    }
    cJSON *backends = cJSON_AddArrayToObject(report, "backends");
    for (size_t i = 0; i < survey->backend_count; i++) {
        is_whole = is_whole && append_backend(backends, &survey->backends[i]);
    }
    char *text = is_whole ? cJSON_Print(report) : NULL;
    cJSON_Delete(report);
    if (!text) return fail("out of memory");
    puts(text);
    cJSON_free(text);
    return true;
}

int command_devices(int count, char **arguments) {
    bool wants_json = false;
    for (int i = 0; i < count; i++) {
        if (strcmp(arguments[i], "--json") != 0) {
            return command_refuse("devices does not take", arguments[i]);
        }
        wants_json = true;
    }

    Survey survey = {0};
    bool is_done = survey_machine(&survey);
    if (is_done && wants_json) is_done = print_json(&survey);
    if (is_done && !wants_json) print_text(&survey);
    free(survey.devices);
    free(survey.backends);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
