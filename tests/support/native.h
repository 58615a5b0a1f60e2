/* The tests of <plait/native.h> that are the same on every back end, given a few calls of its API.
 *
 * Each back end's program supplies this kernel, with NATIVE_SIGNATURE and groups of 4 by 2 threads:
 *
 *   i = row * width + column;     (the thread's global y and x)
 *   y[i] += scale * x[i] + f32(high half of halves - low half of halves + row);
 *
 * A language without 64-bit integers may take `halves` as a vector of two words, low half first. */
#ifndef TESTS_SUPPORT_NATIVE_H
#define TESTS_SUPPORT_NATIVE_H

#include "harness.h"

#include <plait/native.h>

#define NATIVE_SIGNATURE                                                                           \
    "const buffer f32 x; param u32 width; buffer f32 y; param u64 halves; param f32 scale;"

/* The functions check their own calls. `queue` is what Plait lent, or what open_queue() made. */
typedef struct NativeApi {
    const char *backend;
    plait_native_source kernel; /* All zero if the back end has no language. */
    const void *broken_code;    /* Does not compile, with an error that holds `broken_log`. */
    size_t broken_bytes;
    const char *broken_log;
    uint64_t alignment; /* Of an offset for plait_from_native(). */

    /* Called before each test, which may be the first to use the API. May be NULL. */
    void (*load)(const plait_native_queue *queue);
    /* A buffer that plait_from_native() accepts and write() can fill. */
    uint64_t (*create)(const plait_native_queue *queue, size_t bytes);
    void (*destroy)(const plait_native_queue *queue, uint64_t handle);
    /* Both work in queue order, on a multiple of 4 bytes, and are done with `data` on return. */
    void (*write)(const plait_native_queue *queue, plait_native_buffer to, const void *data);
    void (*read)(const plait_native_queue *queue, plait_native_buffer from, void *data);
    /* Turns a copy of the lent queue into one of the test's own. NULL if the API has no queues. */
    void (*open_queue)(plait_native_queue *queue);
    void (*close_queue)(const plait_native_queue *queue);
} NativeApi;

/* Runs the shared tests and then `tests`, on the API's back end only. Gives the exit status. */
int native_run(int argc, char **argv, const NativeApi *given, const Test *tests, size_t count);

/* The target's objects. */
plait_native_queue native_queue(void);
/* Loads a library, or a function of it into the pointer at `slot`. The test ends if it cannot. */
void *native_library(const char *const *names);
void native_function(void *library, const char *name, void *slot);
/* Ends the test as skipped. */
void native_skip(const char *reason);
/* That a launch of `source` fails with `status` and a message that holds `text`, and that the right
 * kernel works afterwards. The source takes a tensor of f32 for each buffer, and 1 for each param.
 */
void native_check_refused(plait_native_source source, plait_status status, const char *text);

#endif
