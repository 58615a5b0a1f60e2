/* Where a rank finds itself: under a launcher or not, and with which device. */
#include "communicator.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool plait_mpi_is_launched(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

static size_t backend_length(const plait_device_info *info) {
    return strcspn(info->selector, ":");
}

/* As plait_device_open() judges: "auto", for which `backend` is NULL, takes no software driver. */
static int merit(const plait_device_info *info, const char *backend) {
    if (backend && (strlen(backend) != backend_length(info) ||
                    strncmp(backend, info->selector, backend_length(info)) != 0))
        return 0;
    if (info->kind == PLAIT_DEVICE_DISCRETE_GPU) return 3;
    return info->kind == PLAIT_DEVICE_INTEGRATED_GPU ? 2 : backend != NULL;
}

/* Leaves in `chosen` the device for `turn`, going round the best. False if there is none. */
static bool deal(const char *backend, size_t turn, plait_device_info *chosen) {
    const size_t count = plait_device_count();
    plait_device_info info = {.size = sizeof info};
    size_t first = 0;
    int best = 0;
    for (size_t i = 0; i < count && plait_device_at(i, &info) == PLAIT_OK; i++) {
        if (merit(&info, backend) <= best) continue;
        best = merit(&info, backend);
        first = i;
        *chosen = info;
    }
    for (size_t i = first; best > 0 && turn > 0;) {
        i = (i + 1) % count;
        if (plait_device_at(i, &info) != PLAIT_OK) return false;
        if (info.kind != chosen->kind ||
            strncmp(info.selector, chosen->selector, backend_length(chosen) + 1) != 0)
            continue;
        *chosen = info;
        turn--;
    }
    return best > 0;
}

/* Threads that outnumber the cores spin against each other. */
static void share_cores(int local_rank_count) {
    const long share = sysconf(_SC_NPROCESSORS_ONLN) / local_rank_count;
    if (!getenv("OMP_NUM_THREADS") && share < omp_get_max_threads())
        omp_set_num_threads(share > 1 ? (int)share : 1);
}

plait_device plait_mpi_device_open(plait_communicator communicator, const char *selector,
                                   const plait_device_options *options) {
    plait_communicator_info info = {.size = sizeof info};
    const plait_status status = plait_communicator_describe(communicator, &info);
    if (status != PLAIT_OK)
        return plait_device_of(refuse(status, "%s: %s", __func__, plait_last_error()));
    share_cores(info.local_rank_count);
    const char *wish =
        selector && strcmp(selector, "auto") != 0 ? selector : getenv("PLAIT_DEVICE");
    if (wish && (!*wish || strcmp(wish, "auto") == 0)) wish = NULL;
    plait_device_info dealt = {.size = sizeof dealt};
    const bool is_exact = wish && (strchr(wish, ':') || strcmp(wish, "cpu") == 0);
    if (!is_exact && deal(wish, (size_t)info.local_rank, &dealt)) selector = dealt.selector;
    return plait_device_open_with(selector, options);
}
