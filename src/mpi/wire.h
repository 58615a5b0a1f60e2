/* All that the library asks of MPI. It knows nothing of Plait, so that the Python package can keep
 * it in a file of its own, and load MPI only when that is wanted. */
#ifndef MPI_WIRE_H
#define MPI_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* An MPI communicator of the library's own, and the operations that are posted on it. */
typedef struct Link Link;

typedef struct {
    int rank, count;
    int local_rank, local_count;
} Place;

/* A function that gives text gives NULL for success. The text lasts until the thread's next. */
typedef struct {
    /* Initialises MPI if need be, and tells whether it did. */
    const char *(*start)(bool *has_initialised);
    void (*finish)(void);
    /* `handle` is a Fortran one, or NULL for the world. close() must follow, even a failure. */
    const char *(*open)(const int64_t *handle, double seconds, Link **link, Place *place);
    void (*close)(Link *link);

    /* These post an operation of any size. wait() tells how they fared. */
    void (*maximize)(Link *link, int64_t *values, int count);
    void (*send)(Link *link, int peer, const char *data, size_t bytes);
    void (*receive)(Link *link, int peer, char *data, size_t bytes);
    void (*broadcast)(Link *link, int root, char *data, size_t bytes);
    /* After a failure MPI may still use the memory of what was posted. A wait that may be long
     * sleeps, which would slow a transfer. */
    const char *(*wait)(Link *link, double seconds, bool may_be_long);
} Wire;

/* Or NULL, and why. */
const Wire *wire_find(const char **problem);

static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
