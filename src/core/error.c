#include "core/error.h"

#include "core/system.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { KEPT_MESSAGES = 256, STATUS_SHIFT = 48 };
static const uint64_t SERIAL_MASK = (UINT64_C(1) << STATUS_SHIFT) - 1;

typedef struct {
    ErrorId id;
    size_t detail_start;
    char text[ERROR_MESSAGE_BYTES];
} Message;

static Mutex kept_lock = MUTEX_INITIALIZER;
static Message kept[KEPT_MESSAGES];
static uint64_t last_serial;

static _Thread_local Message latest;
static _Thread_local const char *call_name;

void error_record(plait_status status, const char *format, ...) {
    Message message = {0};
    if (call_name) {
        message.detail_start =
            (size_t)snprintf(message.text, sizeof message.text, "%.64s: ", call_name);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text + message.detail_start, sizeof message.text - message.detail_start,
              format, arguments);
    va_end(arguments);

    mutex_lock(&kept_lock);
    uint64_t serial = ++last_serial & SERIAL_MASK;
    message.id = UINT64_C(1) << 63 | (uint64_t)status << STATUS_SHIFT | serial;
    kept[serial % KEPT_MESSAGES] = message;
    mutex_unlock(&kept_lock);
    latest = message;
}

ErrorId error_latest(void) {
    return latest.id;
}

const char *error_detail(void) {
    return latest.text + latest.detail_start;
}

plait_status error_status(ErrorId error) {
    if (!error) return PLAIT_OK;
    unsigned status = (error >> STATUS_SHIFT) & 0x7FFF;
    bool is_known = status > PLAIT_OK && status <= LAST_STATUS;
    return is_known ? (plait_status)status : PLAIT_ERROR_HANDLE;
}

plait_status error_restore(ErrorId error) {
    plait_status status = error_status(error);
    if (latest.id == error) return status;
    mutex_lock(&kept_lock);
    latest = kept[(error & SERIAL_MASK) % KEPT_MESSAGES];
    mutex_unlock(&kept_lock);
    if (latest.id != error) {
        latest = (Message){.id = error};
        snprintf(latest.text, sizeof latest.text, "%s, in a call too long ago to describe",
                 plait_status_name(status));
    }
    return status;
}

bool error_precedes(ErrorId a, ErrorId b) {
    return (a & SERIAL_MASK) < (b & SERIAL_MASK);
}

const char *error_name_call(const char *name) {
    const char *previous = call_name;
    call_name = name;
    return previous;
}

const char *plait_last_error(void) {
    return latest.text;
}

const char *plait_status_name(plait_status status) {
    static const char *const NAMES[] = {
        [PLAIT_OK] = "ok",
        [PLAIT_ERROR_ARGUMENT] = "invalid argument",
        [PLAIT_ERROR_SHAPE] = "wrong shape",
        [PLAIT_ERROR_DTYPE] = "wrong dtype",
        [PLAIT_ERROR_HANDLE] = "invalid handle",
        [PLAIT_ERROR_NO_DEVICE] = "no such device",
        [PLAIT_ERROR_UNSUPPORTED] = "unsupported",
        [PLAIT_ERROR_MEMORY] = "out of memory",
        [PLAIT_ERROR_INDEX] = "index out of range",
        [PLAIT_ERROR_DEVICE] = "device failure",
        [PLAIT_ERROR_KERNEL] = "kernel did not compile",
        [PLAIT_ERROR_TRACE] = "value needed while tracing",
        [PLAIT_ERROR_FILE] = "file error",
        [PLAIT_ERROR_MATRIX] = "singular or indefinite matrix",
        [PLAIT_ERROR_COMMUNICATION] = "communication failed",
    };
    return (unsigned)status < COUNT_OF(NAMES) ? NAMES[status] : "unknown status";
}

const char *plait_version(void) {
    return PLAIT_VERSION;
}
