/* How the front end gives up. Everything that it allocates hangs from one structure, so an error
 * jumps straight back to the owner of that structure, which frees it. */
#ifndef PLAIT_KERNEL_FAILURE_H
#define PLAIT_KERNEL_FAILURE_H

#include "core/arena.h"

#include <setjmp.h>

/* Both count from 1. Line 0 is anywhere in the library. */
typedef struct {
    uint32_t line;
    uint32_t column;
} Position;

typedef struct {
    jmp_buf exit;
    plait_status status;
    Position position;   /* What the next error is blamed on. */
    const char *subject; /* The library function or file being compiled, or NULL. */
} Failure;

/* Calls work(context), and returns the status that it raised, if any. */
plait_status failure_catch(Failure *failure, void (*work)(void *), void *context);

_Noreturn void failure_raise(Failure *failure, plait_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Passes on an error that is already recorded. */
_Noreturn void failure_pass(Failure *failure, plait_status status);

/* arena_allocate() that never gives NULL. */
void *failure_allocate(Failure *failure, Arena *arena, size_t size);

#define REFUSE(failure, ...) failure_raise((failure), PLAIT_ERROR_KERNEL, __VA_ARGS__)

#define PUSH_OR_FAIL(failure, list, ...)                                                           \
    (LIST_PUSH(list, __VA_ARGS__) ? (void)0 : failure_pass((failure), PLAIT_ERROR_MEMORY))

#endif
