/* Macros for all three libraries. */
#ifndef PLAIT_SHARED_MACROS_H
#define PLAIT_SHARED_MACROS_H

#include <plait/base.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns the status of `call` from the enclosing function unless it is PLAIT_OK. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        plait_status tried_ = (call);                                                              \
        if (tried_ != PLAIT_OK) return tried_;                                                     \
    } while (0)

#endif
