/* Selectors, the text that names a device or a group of them. */
#ifndef PLAIT_RUNTIME_SELECTOR_H
#define PLAIT_RUNTIME_SELECTOR_H

#include "runtime/device.h"

/* Opens what `selector` names, as plait_device_open() documents. Opens nothing unless all of it is
 * understood. */
plait_status selector_open(const char *selector, const plait_device_options *options,
                           Device **device);

#endif
