/* Choosing a device by filter, and saving what it did as a Chrome trace. */
#include "support/harness.h"

#include <ctype.h>

/* A filter that the target passes, and that no device of another back end does. */
static plait_device_filter own_filter(void) {
    static char backend[32];
    snprintf(backend, sizeof backend, "%.*s", (int)strcspn(target.info.selector, ":"),
             target.info.selector);
    return (plait_device_filter){.size = sizeof(plait_device_filter),
                                 .backend = backend,
                                 .name = target.info.name,
                                 .kinds = 1U << target.info.kind,
                                 .features = target.info.features,
                                 .min_memory_bytes = target.info.memory_bytes};
}

static void check_finds_target(const plait_device_filter *filter) {
    plait_device device = plait_device_find(filter, NULL);
    plait_device_info info = {.size = sizeof info};
    CHECK_OK(plait_device_describe(device, &info));
    assert_string_equal(info.name, target.info.name);
    assert_memory_equal(info.selector, filter->backend, strlen(filter->backend));
    plait_device_close(device);
}

static void filters_find_the_device(void) {
    plait_device_filter filter = own_filter();
    check_finds_target(&filter);
    char part[sizeof target.info.name] = "";
    for (size_t i = 1; target.info.name[i]; i++)
        part[i - 1] = (char)toupper((unsigned char)target.info.name[i]);
    filter.name = part;
    check_finds_target(&filter);
    filter.name = target.info.vendor;
    check_finds_target(&filter);
}

static void check_refused(plait_device_filter filter, const char *reason) {
    CHECK_STATUS(plait_device_status(plait_device_find(&filter, NULL)), PLAIT_ERROR_NO_DEVICE);
    CHECK_MESSAGE(reason);
}

static void filters_say_why_not(void) {
    plait_device_filter filter = own_filter();
    filter.min_memory_bytes = UINT64_MAX;
    check_refused(filter, "too little memory");
    filter.features = UINT64_C(1) << 62;
    check_refused(filter, "lacks a feature");
    filter.name = "difference engine";
    check_refused(filter, "another name");
    filter.kinds = 1U << 20;
    check_refused(filter, "another kind");
    filter.backend = "abacus";
    check_refused(filter, "abacus");
}

static void traces_hold_each_launch(void) {
    enum { LAUNCHES = 600 }; /* More than one round of timers. */
    plait_tensor x = evaluated(counting(PLAIT_F32, 64));
    CHECK_OK(plait_device_profile(target.device, true));
    for (int i = 0; i < LAUNCHES; i++) CHECK_OK(plait_eval(plait_neg(x)));
    CHECK_OK(plait_device_profile(target.device, false));
    CHECK_OK(plait_eval(plait_abs(x)));
    char path[96];
    snprintf(path, sizeof path, "trace-%s.json", own_filter().backend);
    CHECK_OK(plait_save_profile(path, &target.device, 1));

    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char line[256];
    int track_count = 0, event_count = 0;
    double end = 0;
    while (fgets(line, sizeof line, file)) {
        track_count += strstr(line, target.info.selector) != NULL;
        if (!strstr(line, "\"ph\":\"X\"")) continue;
        assert_non_null(strstr(line, "\"name\":\"map_neg\""));
        double start = strtod(strstr(line, "\"ts\":") + 5, NULL);
        CHECK_RANGE(start, end - 1e-4, INFINITY);
        end = start + strtod(strstr(line, "\"dur\":") + 6, NULL);
        event_count++;
    }
    fclose(file);
    CHECK_EQUAL(track_count, 1);
    CHECK_EQUAL(event_count, LAUNCHES);

    char inside_file[128];
    snprintf(inside_file, sizeof inside_file, "%s/trace.json", path);
    CHECK_STATUS(plait_save_profile(inside_file, &target.device, 1), PLAIT_ERROR_FILE);
    CHECK_MESSAGE(inside_file);
    remove(path);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(filters_find_the_device), TEST(filters_say_why_not),
                                 TEST(traces_hold_each_launch)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
