/* Failing as Plait's own functions do. */
#ifndef EXAMPLES_FAILURE_H
#define EXAMPLES_FAILURE_H

#include <plait/plait.h>

#include <stdarg.h>
#include <stdio.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        plait_status tried = (call);                                                               \
        if (tried != PLAIT_OK) return tried;                                                       \
    } while (0)

__attribute__((format(printf, 1, 2))) static inline void complain(const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    plait_error(PLAIT_ERROR_ARGUMENT, message);
}

/* Sets plait_last_error(), and gives a status that is not PLAIT_OK. */
#define FAIL(...) (complain(__VA_ARGS__), PLAIT_ERROR_ARGUMENT)

#endif
