/* A device made of others. It has no driver and no memory: its tensors are made of its members'. */
#ifndef PLAIT_RUNTIME_GROUP_H
#define PLAIT_RUNTIME_GROUP_H

#include "runtime/device.h"

/* The group with one more reference, shared with earlier callers who gave the same members. */
plait_status group_open(Device *const *members, size_t count, Device **group);

/* Lists the devices that do the work of `device`, each once, and gives their number. */
size_t group_workers(Device *device, Device *workers[PLAIT_MAX_MEMBERS]);

#endif
