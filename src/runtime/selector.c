#include "runtime/selector.h"

#include "runtime/group.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SELECTOR_BYTES = 1024 };

static const char BLANKS[] = " \t\r\n";

/* The parts of a selector between its "+" signs, without the blanks around them. */
typedef struct {
    char text[MAX_SELECTOR_BYTES + 1];
    const char *names[PLAIT_MAX_MEMBERS];
    size_t count;
} Members;

static const char *trim(char *start, char *end) {
    while (end > start && strchr(BLANKS, end[-1])) end--;
    *end = '\0';
    return start + strspn(start, BLANKS);
}

static plait_status split(const char *selector, Members *members) {
    const size_t length = strnlen(selector, sizeof members->text);
    if (length > MAX_SELECTOR_BYTES) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "a selector has at most %d characters",
                    MAX_SELECTOR_BYTES);
    }
    size_t count = 0;
    char *at = memcpy(members->text, selector, length + 1);
    for (char *end = NULL; at <= members->text + length; at = end + 1, count++) {
        end = at + strcspn(at, "+");
        if (count < PLAIT_MAX_MEMBERS) members->names[count] = trim(at, end);
    }
    members->count = count;
    if (count <= PLAIT_MAX_MEMBERS) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "a group has 1 to %d members, not %zu", PLAIT_MAX_MEMBERS,
                count);
}

typedef struct {
    DeviceChoice members[PLAIT_MAX_MEMBERS];
    size_t count;
} Choices;

static plait_status add_choice(Choices *choices, const char *name) {
    if (choices->count < PLAIT_MAX_MEMBERS)
        return catalog_choose(name, &choices->members[choices->count++]);
    return FAIL(PLAIT_ERROR_ARGUMENT, "a group has at most %d members", PLAIT_MAX_MEMBERS);
}

static plait_status choose_preferred(Choices *choices, const char *preferred) {
    Members members;
    TRY(split(preferred, &members));
    if (members.count == 1 && !*members.names[0]) return add_choice(choices, "auto");
    for (size_t i = 0; i < members.count; i++) TRY(add_choice(choices, members.names[i]));
    return PLAIT_OK;
}

static plait_status choose(Choices *choices, const char *name) {
    const char *preferred = strcmp(name, "auto") == 0 ? getenv("PLAIT_DEVICE") : NULL;
    if (!preferred) return add_choice(choices, name);
    const plait_status status = choose_preferred(choices, preferred);
    return status == PLAIT_OK ? status : FAIL(status, "PLAIT_DEVICE: %s", error_detail());
}

static plait_status open_group(const Choices *choices, const plait_device_options *options,
                               Device **group) {
    Device *members[PLAIT_MAX_MEMBERS] = {NULL};
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < choices->count && status == PLAIT_OK; i++)
        status = device_open(choices->members[i], options, &members[i]);
    if (status == PLAIT_OK) status = group_open(members, choices->count, group);
    const ErrorId error = error_latest();
    for (size_t i = 0; i < choices->count; i++) device_release(members[i]);
    return status == PLAIT_OK ? status : error_restore(error);
}

plait_status selector_open(const char *selector, const plait_device_options *options,
                           Device **device) {
    Members members;
    Choices choices = {0};
    TRY(split(selector ? selector : "auto", &members));
    for (size_t i = 0; i < members.count; i++) TRY(choose(&choices, members.names[i]));
    if (choices.count > 1) return open_group(&choices, options, device);
    return device_open(choices.members[0], options, device);
}
