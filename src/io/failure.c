#include "io.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 2048 };

void report(plait_status status, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    plait_error(status, message);
}

plait_status about_tensor(const char *name, plait_status status) {
    if (status != PLAIT_OK && *name)
        report(status, "tensor \"%.200s\": %s", name, plait_last_error());
    return status;
}

plait_tensor error_tensor(plait_status status) {
    char message[MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s", plait_last_error());
    return plait_error(status, message);
}
