#include "kernel/failure.h"

#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

plait_status failure_catch(Failure *failure, void (*work)(void *), void *context) {
    if (setjmp(failure->exit)) return failure->status;
    work(context);
    return PLAIT_OK;
}

void failure_raise(Failure *failure, plait_status status, const char *format, ...) {
    char text[ERROR_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Position at = failure->position;
    if (failure->subject) {
        error_record(status, "%u:%u: in %s: %s", at.line, at.column, failure->subject, text);
    } else {
        error_record(status, "%u:%u: %s", at.line, at.column, text);
    }
    failure_pass(failure, status);
}

void failure_pass(Failure *failure, plait_status status) {
    failure->status = status;
    longjmp(failure->exit, 1);
}

void *failure_allocate(Failure *failure, Arena *arena, size_t size) {
    void *room = arena_allocate(arena, size);
    if (!room) failure_pass(failure, PLAIT_ERROR_MEMORY);
    return room;
}
