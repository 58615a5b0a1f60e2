/* An input is a selector, and then optionally "=" and the value of PLAIT_DEVICE. The GPU back ends
 * here stand in for the real ones, so no driver is loaded. */
#include "fuzz.h"

#include "backend/backend.h"
#include "core/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICE_COUNT = 3, BROKEN_ORDINAL = 2 };

static void survey_some(Census *census) {
    for (; census->count < DEVICE_COUNT; census->count++) {
        census->devices[census->count].target = PORTABLE_FLOOR;
        census->devices[census->count].kind = (plait_device_kind)(DEVICE_COUNT - census->count);
    }
    census->devices[BROKEN_ORDINAL].kind = PLAIT_DEVICE_SOFTWARE_GPU;
}

static void survey_none(Census *census) {
    snprintf(census->reason, sizeof census->reason, "it is a stand-in");
}

/* Each driver is an allocation, so that LeakSanitizer sees one that is not closed. */
static plait_status open_driver(size_t ordinal, const Target *target, Driver **driver) {
    (void)target;
    if (ordinal == BROKEN_ORDINAL) return FAIL(PLAIT_ERROR_NO_DEVICE, "it does not open");
    *driver = malloc(1);
    return PLAIT_OK;
}

static void close_driver(Driver *driver) {
    free(driver);
}

static plait_status do_nothing(Driver *driver) {
    (void)driver;
    return PLAIT_OK;
}

#define PRESENT(backend_name)                                                                      \
    {                                                                                              \
        .name = (backend_name), .survey = survey_some, .open = open_driver, .close = close_driver, \
        .flush = do_nothing, .wait = do_nothing                                                    \
    }

const Backend CUDA_BACKEND = PRESENT("cuda");
const Backend VULKAN_BACKEND = PRESENT("vulkan");
const Backend OPENCL_BACKEND = {.name = "opencl", .survey = survey_none};
const Backend WEBGPU_BACKEND = PRESENT("webgpu");

void plant_seeds(void) {
    PLANT_TEXTS("cpu", "cuda:0", "opencl", "auto=vulkan:1", "auto=", " webgpu + cpu:0\r\n",
                "cuda+cuda:2", "auto+auto+auto+auto=cuda:0+cuda:1+auto+cpu");
}

/* A device's own selector opens it, unless it is a group that is too large to have one. */
static void check_reopens(plait_device device) {
    plait_device_info info = {.size = sizeof info};
    CHECK(plait_device_describe(device, &info) == PLAIT_OK);
    if (strncmp(info.selector, "a group", strlen("a group")) == 0) return;
    const plait_device again = plait_device_open(info.selector);
    CHECK(plait_device_equal(device, again) && plait_device_close(again) == PLAIT_OK);
}

void try_input(const char *input, size_t size) {
    /* setenv() would keep every value that it was ever given. */
    static char variable[8192];
    (void)size;
    const size_t length = strcspn(input, "=");
    snprintf(variable, sizeof variable, "PLAIT_DEVICE%s", input + length);
    CHECK((input[length] ? putenv(variable) : unsetenv("PLAIT_DEVICE")) == 0);
    char *selector = strndup(input, length);
    const plait_device device = plait_device_open(selector);
    free(selector);
    if (plait_device_status(device) == PLAIT_OK)
        check_reopens(device);
    else
        check_refusal(plait_device_status(device));
    CHECK(plait_device_close(device) == PLAIT_OK && unsetenv("PLAIT_DEVICE") == 0);
}
