/* The back ends, the devices that they find, and the choice among them. */
#ifndef PLAIT_RUNTIME_CATALOG_H
#define PLAIT_RUNTIME_CATALOG_H

#include "backend/backend.h"

/* The ordinal of a device on a user's queue, which no selector names. */
#define ADOPTED_ORDINAL SIZE_MAX

typedef struct {
    const Backend *backend;
    size_t ordinal;
    const DeviceFacts *facts;
} DeviceChoice;

/* Finds the one device that "auto", "BACKEND" or "BACKEND:N" names, whatever the environment says.
 * Loads no more drivers than it must. */
plait_status catalog_choose(const char *name, DeviceChoice *choice);

plait_status catalog_find(const plait_device_filter *filter, DeviceChoice *choice);

/* Fails in a child of the process that started the back end's driver, whose threads it would wait
 * for. */
plait_status catalog_check_process(const Backend *backend);

size_t catalog_backend_count(void);
plait_status catalog_backend_at(size_t index, plait_backend_info *info);
size_t catalog_device_count(void);
plait_status catalog_device_at(size_t index, DeviceChoice *choice);

void catalog_describe(const DeviceChoice *choice, const Target *target, plait_device_info *info);

#endif
