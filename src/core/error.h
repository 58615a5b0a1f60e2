/* The per-thread error message, and errors as values that need no memory of their own. */
#ifndef PLAIT_CORE_ERROR_H
#define PLAIT_CORE_ERROR_H

#include "core/common.h"

enum { ERROR_MESSAGE_BYTES = 2048 };
#define LAST_STATUS PLAIT_ERROR_COMMUNICATION

/* A status with the serial number of its message. The top bit is set, which no handle's is. Zero
 * is no error. The latest 256 messages of the process are kept; an older error keeps its status. */
typedef uint64_t ErrorId;

/* Records this thread's error, after the name of the public call under way. The arguments may
 * include error_detail(). */
void error_record(plait_status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* error_record() as an expression whose value is `status`: `return FAIL(...)`. */
#define FAIL(status, ...) (error_record((status), __VA_ARGS__), (status))
#define FAIL_HOST_MEMORY() FAIL(PLAIT_ERROR_MEMORY, "out of host memory")

/* This thread's latest error, and its message without the name of the call. */
ErrorId error_latest(void);
const char *error_detail(void);

/* Makes `error` this thread's latest again, and returns its status. */
plait_status error_restore(ErrorId error);

/* Names the public call under way on this thread, or none for NULL. Returns the previous name. */
const char *error_name_call(const char *name);

static inline bool is_error_id(uint64_t id) {
    return id >> 63;
}

plait_status error_status(ErrorId error);

/* Whether `a` was recorded before `b`. */
bool error_precedes(ErrorId a, ErrorId b);

#endif
