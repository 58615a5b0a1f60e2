#include "backend/backend.h"

#include <stdio.h>

static void survey(Census *census) {
    snprintf(census->reason, sizeof census->reason, "it is not part of this build");
    snprintf(census->remedy, sizeof census->remedy, "Use another back end.");
}

const Backend WEBGPU_BACKEND = {.name = "webgpu", .survey = survey};
