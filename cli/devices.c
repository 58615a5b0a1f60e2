/* `plait devices`: what this machine offers, and why the rest is absent. */
#include "commands.h"
#include "describe.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void print_text(const Survey *survey) {
    for (size_t i = 0; i < survey->device_count; i++) {
        if (i > 0) putchar('\n');
        describe_device(&survey->devices[i]);
    }
    for (size_t i = 0; i < survey->backend_count; i++) {
        describe_if_absent(&survey->backends[i]);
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
        cJSON_AddStringToObject(object, "kind", describe_kind(device->kind)) &&
        cJSON_AddNumberToObject(object, "memory_bytes", (double)device->memory_bytes) &&
        cJSON_AddNumberToObject(object, "max_tensor_bytes", (double)device->max_tensor_bytes);
    cJSON *list = cJSON_AddArrayToObject(object, "features");
    const char *features[FEATURE_BITS];
    int count = describe_features(device, features);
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
