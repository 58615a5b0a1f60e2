/* `plait check`: tries each feature on each device, in a report fit for pasting into a bug. */
#include "commands.h"
#include "describe.h"
#include "trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool check_feature(plait_device device, const plait_device_info *info,
                          const Feature *feature) {
    /* Shown first, so that if a driver crashes or hangs, the last line names the feature. */
    printf("  %-18s ", feature->name);
    fflush(stdout);
    Trial trial = {.device = device, .info = info};
    plait_scope scope = plait_scope_begin();
    feature->run(&trial);
    plait_scope_end(scope);

    if (trial.problem[0]) {
        printf("FAILED: %s\n", trial.problem);
        fflush(stdout);
        fprintf(stderr, "plait: %s failed on %s\n", feature->name, info->selector);
    } else if (trial.note) {
        printf("ok (%s)\n", trial.note);
    } else {
        puts("ok");
    }
    return !trial.problem[0];
}

/* Gives the number of failures. */
static int check_device(const char *selector) {
    plait_device device = plait_device_open(selector);
    plait_device_info info = {.size = sizeof info};
    if (plait_device_describe(device, &info) != PLAIT_OK) {
        printf("\n%-10s FAILED to open\n", selector);
        fflush(stdout);
        fprintf(stderr, "plait: %s\n", plait_last_error());
        return 1;
    }
    putchar('\n');
    describe_device(&info);
    int failures = 0;
    const Feature *const lists[] = {NUMBER_FEATURES, ARRAY_FEATURES, NULL};
    for (const Feature *const *list = lists; *list; list++) {
        for (const Feature *feature = *list; feature->name; feature++) {
            failures += !check_feature(device, &info, feature);
        }
    }
    plait_device_stats stats = {.size = sizeof stats};
    if (plait_device_measure(device, &stats) == PLAIT_OK) {
        printf("  %" PRIu64 " kernels, %" PRIu64 " of them from the disk cache\n",
               stats.kernels_built, stats.kernels_from_disk);
    }
    plait_device_close(device);
    return failures;
}

static int fail_to_list(void) {
    fprintf(stderr, "plait: %s\n", plait_last_error());
    return 1;
}

static int check_machine(void) {
    int failures = 0;
    for (size_t i = 0; i < plait_device_count(); i++) {
        plait_device_info info = {.size = sizeof info};
        bool is_listed = plait_device_at(i, &info) == PLAIT_OK;
        failures += is_listed ? check_device(info.selector) : fail_to_list();
    }
    for (size_t i = 0; i < plait_backend_count(); i++) {
        plait_backend_info backend = {.size = sizeof backend};
        if (plait_backend_at(i, &backend) != PLAIT_OK) return failures + fail_to_list();
        describe_if_absent(&backend);
    }
    return failures;
}

int command_check(int count, char **arguments) {
    const char *selector = NULL;
    for (int i = 0; i < count; i++) {
        if (strcmp(arguments[i], "--device") != 0) {
            return command_refuse("check does not take", arguments[i]);
        }
        if (selector) return command_refuse("check takes only one", arguments[i]);
        if (i + 1 == count) return command_refuse("a selector must follow", arguments[i]);
        selector = arguments[++i];
    }

    printf("plait %s for %s\n", plait_version(), BUILD_DESCRIPTION);
    int failures = selector ? check_device(selector) : check_machine();
    if (failures == 0) {
        puts("\nAll checks passed.");
    } else {
        printf("\n%d %s FAILED.\n", failures, failures == 1 ? "check" : "checks");
    }
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
