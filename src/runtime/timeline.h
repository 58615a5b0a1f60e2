/* Profiled launches in the Chrome trace format, which Perfetto opens. */
#ifndef PLAIT_RUNTIME_TIMELINE_H
#define PLAIT_RUNTIME_TIMELINE_H

#include "runtime/device.h"

/* Waits for the devices' timers, and writes one track for each device. */
plait_status timeline_save(Device *const *devices, size_t count, const char *path);

#endif
