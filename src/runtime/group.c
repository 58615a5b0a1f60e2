#include "runtime/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const Backend GROUP_BACKEND = {.name = "group"};

/* Operations choose among methods again for each part, so only what they refuse matters here. */
static const uint64_t FEATURES_OF_ALL =
    PLAIT_FEATURE_F64 | PLAIT_FEATURE_TEXTURES | PLAIT_FEATURE_F32_TEXTURES;

size_t group_workers(Device *device, Device *workers[PLAIT_MAX_MEMBERS]) {
    size_t count = 0;
    if (!device_is_group(device)) workers[count++] = device;
    for (size_t i = 0; i < device->member_count; i++) {
        size_t earlier = 0;
        while (earlier < count && workers[earlier] != device->members[i]) earlier++;
        if (earlier == count) workers[count++] = device->members[i];
    }
    return count;
}

static void name_group(Device *group) {
    char *name = group->own_facts.name;
    size_t length = 0;
    for (size_t i = 0; i < group->member_count && length < sizeof group->own_facts.name; i++) {
        length += (size_t)snprintf(name + length, sizeof group->own_facts.name - length, "%s%s",
                                   i > 0 ? "+" : "", group->members[i]->selector);
    }
    if (group->member_count > 1 && length < sizeof group->selector) {
        memcpy(group->selector, name, length + 1);
    } else {
        snprintf(group->selector, sizeof group->selector, "a group of %zu", group->member_count);
    }
}

static void describe_group(Device *group) {
    Device *workers[PLAIT_MAX_MEMBERS];
    const size_t count = group_workers(group, workers);
    group->target = PORTABLE_FLOOR;
    group->target.features = FEATURES_OF_ALL;
    group->target.max_bindings = MAX_BINDINGS;
    group->target.max_buffer_bytes = UINT64_MAX;
    group->own_facts.kind = PLAIT_DEVICE_GROUP;
    for (size_t i = 0; i < count; i++) {
        const Target *target = &workers[i]->target;
        group->target.features &= target->features;
        if (target->max_buffer_bytes < group->target.max_buffer_bytes)
            group->target.max_buffer_bytes = target->max_buffer_bytes;
        group->own_facts.memory_bytes += workers[i]->choice.facts->memory_bytes;
    }
    name_group(group);
}

plait_status group_open(Device *const *members, size_t count, Device **group) {
    if (count == 0 || count > PLAIT_MAX_MEMBERS) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "a group has 1 to %d members, not %zu", PLAIT_MAX_MEMBERS,
                    count);
    }
    for (size_t i = 0; i < count; i++) {
        if (device_is_group(members[i]))
            return FAIL(PLAIT_ERROR_ARGUMENT, "member %zu is itself a group", i);
    }
    for (*group = device_first_open(); *group; *group = (*group)->next_open) {
        if ((*group)->member_count != count ||
            memcmp((*group)->members, members, count * sizeof(Device *)) != 0)
            continue;
        device_retain(*group);
        return PLAIT_OK;
    }
    Device *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    fresh->backend = &GROUP_BACKEND;
    fresh->choice = (DeviceChoice){&GROUP_BACKEND, 0, &fresh->own_facts};
    fresh->member_count = count;
    for (size_t i = 0; i < count; i++) fresh->members[i] = device_retain(members[i]);
    describe_group(fresh);
    *group = device_enlist(fresh);
    return PLAIT_OK;
}
