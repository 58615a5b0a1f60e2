/* Devices and back ends in words, the same for every command. */
#ifndef PLAIT_CLI_DESCRIBE_H
#define PLAIT_CLI_DESCRIBE_H

#include <plait/plait.h>

enum { FEATURE_BITS = 64 };

const char *describe_kind(plait_device_kind kind);

/* Gives the number of names. */
int describe_features(const plait_device_info *device, const char *names[FEATURE_BITS]);

/* These print to standard output. */
void describe_device(const plait_device_info *device);
void describe_if_absent(const plait_backend_info *backend);

#endif
