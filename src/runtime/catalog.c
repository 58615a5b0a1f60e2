#include "runtime/catalog.h"

#include "core/error.h"
#include "core/system.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In order of preference, among devices of one kind. */
static const Backend *const BACKENDS[] = {&CUDA_BACKEND, &VULKAN_BACKEND, &OPENCL_BACKEND,
                                          &WEBGPU_BACKEND, &CPU_BACKEND};
enum { BACKEND_COUNT = COUNT_OF(BACKENDS) };

static struct {
    bool is_done;
    unsigned fork_count;
    Census census;
} surveys[BACKEND_COUNT];

static Census *census_alone(size_t backend) {
    if (!surveys[backend].is_done) {
        surveys[backend].fork_count = system_fork_count();
        BACKENDS[backend]->survey(&surveys[backend].census);
        surveys[backend].is_done = true;
    }
    return &surveys[backend].census;
}

static size_t index_of(const Backend *backend) {
    size_t index = 0;
    while (BACKENDS[index] != backend) index++;
    return index;
}

plait_status catalog_check_process(const Backend *backend) {
    if (backend == &CPU_BACKEND || surveys[index_of(backend)].fork_count == system_fork_count())
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DEVICE,
                "the %s back end was started before a fork, and the child cannot use it",
                backend->name);
}

/* WebGPU cannot tell a card's memory, and gives the host's. Vulkan may know a card of that name. */
static void correct_card_memory(DeviceFacts *card) {
    const Census *vulkan = census_alone(index_of(&VULKAN_BACKEND));
    for (const DeviceFacts *same = vulkan->devices; same < vulkan->devices + vulkan->count;
         same++) {
        if (strcmp(same->name, card->name) == 0) card->memory_bytes = same->memory_bytes;
    }
}

static const Census *census_of(size_t backend) {
    static bool is_corrected;
    Census *census = census_alone(backend);
    if (BACKENDS[backend] != &WEBGPU_BACKEND || is_corrected) return census;
    is_corrected = true;
    for (DeviceFacts *facts = census->devices; facts < census->devices + census->count; facts++) {
        if (facts->kind == PLAIT_DEVICE_DISCRETE_GPU) correct_card_memory(facts);
    }
    return census;
}

static DeviceChoice choice_of(size_t backend, size_t ordinal) {
    return (DeviceChoice){BACKENDS[backend], ordinal, &census_of(backend)->devices[ordinal]};
}

static int merit(const DeviceChoice *choice) {
    if (!choice->facts) return 0;
    switch (choice->facts->kind) {
    case PLAIT_DEVICE_DISCRETE_GPU: return 4;
    case PLAIT_DEVICE_INTEGRATED_GPU: return 3;
    case PLAIT_DEVICE_CPU: return 2;
    default: return 1;
    }
}

static void prefer_best_of(size_t backend, DeviceChoice *best) {
    for (size_t ordinal = 0; ordinal < census_of(backend)->count; ordinal++) {
        DeviceChoice candidate = choice_of(backend, ordinal);
        if (merit(&candidate) > merit(best)) *best = candidate;
    }
}

static DeviceChoice choose_automatically(void) {
    DeviceChoice best = {0};
    for (size_t backend = 0; backend < BACKEND_COUNT; backend++) {
        prefer_best_of(backend, &best);
        if (best.facts && best.facts->kind == PLAIT_DEVICE_DISCRETE_GPU) break;
    }
    return best;
}

/* `suffix` is what follows the back end's name: "" or ":N". */
static plait_status choose_within(size_t backend, const char *suffix, DeviceChoice *choice) {
    const char *name = BACKENDS[backend]->name;
    const Census *census = census_of(backend);
    if (census->count == 0) {
        return FAIL(PLAIT_ERROR_NO_DEVICE, "the %s back end is absent: %s. %s", name,
                    census->reason, census->remedy);
    }
    *choice = (DeviceChoice){0};
    if (!*suffix) {
        prefer_best_of(backend, choice);
        return PLAIT_OK;
    }
    size_t digits = strspn(suffix + 1, "0123456789");
    unsigned long ordinal = strtoul(suffix + 1, NULL, 10);
    if (digits == 0 || suffix[1 + digits] || ordinal >= census->count) {
        return FAIL(PLAIT_ERROR_NO_DEVICE, "there is no device \"%s%.32s\": the last is \"%s:%zu\"",
                    name, suffix, name, census->count - 1);
    }
    *choice = choice_of(backend, ordinal);
    return PLAIT_OK;
}

static plait_status choose_named(const char *selector, DeviceChoice *choice) {
    size_t length = strcspn(selector, ":");
    char names[128] = "auto";
    for (size_t backend = 0; backend < BACKEND_COUNT; backend++) {
        const char *name = BACKENDS[backend]->name;
        if (strlen(name) == length && strncmp(name, selector, length) == 0) {
            return choose_within(backend, selector + length, choice);
        }
        snprintf(names + strlen(names), sizeof names - strlen(names), ", %s", name);
    }
    return FAIL(PLAIT_ERROR_NO_DEVICE,
                "there is no device \"%.64s\": a selector is one of %s, "
                "and a back end's name may be followed by \":N\"",
                selector, names);
}

plait_status catalog_choose(const char *name, DeviceChoice *choice) {
    if (strcmp(name, "auto") != 0) return choose_named(name, choice);
    *choice = choose_automatically();
    return PLAIT_OK;
}

static bool contains_ignoring_case(const char *text, const char *part) {
    for (; *text; text++) {
        size_t i = 0;
        while (part[i] && tolower((unsigned char)text[i]) == tolower((unsigned char)part[i])) i++;
        if (!part[i]) return true;
    }
    return !*part;
}

/* Why the device does not pass, or NULL. */
static const char *objection_to(const DeviceFacts *facts, const plait_device_filter *filter) {
    if (filter->kinds && !((filter->kinds >> facts->kind) & 1)) return "is of another kind";
    if (filter->name && !contains_ignoring_case(facts->name, filter->name) &&
        !contains_ignoring_case(facts->vendor, filter->name)) {
        return "has another name and vendor";
    }
    if (filter->features & ~facts->target.features & PLAIT_FEATURE_F64) return "lacks f64";
    if (filter->features & ~facts->target.features) return "lacks a feature";
    return facts->memory_bytes < filter->min_memory_bytes ? "has too little memory" : NULL;
}

plait_status catalog_find(const plait_device_filter *filter, DeviceChoice *choice) {
    char objections[512] = "";
    *choice = (DeviceChoice){0};
    for (size_t backend = 0; backend < BACKEND_COUNT; backend++) {
        if (filter->backend && strcmp(filter->backend, BACKENDS[backend]->name) != 0) continue;
        for (size_t ordinal = 0; ordinal < census_of(backend)->count; ordinal++) {
            DeviceChoice candidate = choice_of(backend, ordinal);
            const char *objection = objection_to(candidate.facts, filter);
            if (!objection && merit(&candidate) > merit(choice)) *choice = candidate;
            if (!objection) continue;
            size_t length = strlen(objections);
            snprintf(objections + length, sizeof objections - length, "%s %s:%zu %s",
                     length ? ";" : ":", BACKENDS[backend]->name, ordinal, objection);
        }
        if (choice->facts && choice->facts->kind == PLAIT_DEVICE_DISCRETE_GPU) break;
    }
    if (choice->facts) return PLAIT_OK;
    /* With no device to object to, the back end is absent or unknown, and opening it says which. */
    if (!*objections && filter->backend) TRY(choose_named(filter->backend, &(DeviceChoice){0}));
    return FAIL(PLAIT_ERROR_NO_DEVICE, "no device passes the filter%s", objections);
}

size_t catalog_backend_count(void) {
    return BACKEND_COUNT;
}

plait_status catalog_backend_at(size_t index, plait_backend_info *info) {
    if (index >= BACKEND_COUNT) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "no back end %zu: there are %d", index, BACKEND_COUNT);
    }
    const Census *census = census_of(index);
    *info = (plait_backend_info){.device_count = census->count};
    snprintf(info->name, sizeof info->name, "%s", BACKENDS[index]->name);
    if (census->count > 0) return PLAIT_OK;
    snprintf(info->reason, sizeof info->reason, "%s", census->reason);
    snprintf(info->remedy, sizeof info->remedy, "%s", census->remedy);
    return PLAIT_OK;
}

size_t catalog_device_count(void) {
    size_t count = 0;
    for (size_t backend = 0; backend < BACKEND_COUNT; backend++) count += census_of(backend)->count;
    return count;
}

plait_status catalog_device_at(size_t index, DeviceChoice *choice) {
    size_t ordinal = index;
    for (size_t backend = 0; backend < BACKEND_COUNT; backend++) {
        if (ordinal < census_of(backend)->count) {
            *choice = choice_of(backend, ordinal);
            return PLAIT_OK;
        }
        ordinal -= census_of(backend)->count;
    }
    return FAIL(PLAIT_ERROR_ARGUMENT, "no device %zu: there are %zu", index, index - ordinal);
}

void catalog_describe(const DeviceChoice *choice, const Target *target, plait_device_info *info) {
    *info = (plait_device_info){
        .kind = choice->facts->kind,
        .features = target->features,
        .memory_bytes = choice->facts->memory_bytes,
        .max_tensor_bytes = target->max_buffer_bytes,
    };
    snprintf(info->name, sizeof info->name, "%s", choice->facts->name);
    snprintf(info->vendor, sizeof info->vendor, "%s", choice->facts->vendor);
    if (choice->ordinal == ADOPTED_ORDINAL) {
        snprintf(info->selector, sizeof info->selector, "%s:native", choice->backend->name);
    } else if (choice->backend == &CPU_BACKEND) {
        snprintf(info->selector, sizeof info->selector, "%s", choice->backend->name);
    } else {
        snprintf(info->selector, sizeof info->selector, "%s:%zu", choice->backend->name,
                 choice->ordinal);
    }
}

const char *plait_feature_name(uint64_t feature) {
    static const char *const NAMES[] = {
        "f64",          "i64",         "narrow-storage", "f16-conversion",   "subgroups",
        "f32-atomics",  "i64-atomics", "exact-division", "buffer-addresses", "textures",
        "f32-textures",
    };
    for (size_t bit = 0; bit < COUNT_OF(NAMES); bit++) {
        if (feature == UINT64_C(1) << bit) return NAMES[bit];
    }
    return NULL;
}
