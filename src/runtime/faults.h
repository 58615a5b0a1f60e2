/* Errors that only the device can find: indices out of range.
 *
 * Each launch that checks indices gets a slot in a small table on the device, which it sets if one
 * is bad. Nobody waits for that. Instead a buffer carries the set of slots that its contents depend
 * on, and passes it on to what is computed from it. When such a buffer is read, or the slots run
 * out, the table is settled: fetched once, and turned into errors on the buffers concerned. */
#ifndef PLAIT_RUNTIME_FAULTS_H
#define PLAIT_RUNTIME_FAULTS_H

#include "core/error.h"

typedef struct Device Device;
typedef struct Buffer Buffer;

enum { FAULT_SLOTS = 512 };

typedef struct {
    ErrorId error;
    uint64_t round; /* `slots` counts only if this is Faults.round. */
    uint64_t slots[FAULT_SLOTS / 64];
} Taint;

/* What a slot's error will say. */
typedef struct {
    const char *call;   /* NULL if there is no check. */
    int64_t axis_size;  /* -1 if it checks axes of several sizes. */
    const char *kernel; /* The name of a user's kernel, or NULL. */
} IndexCheck;

typedef struct {
    Buffer *table;
    uint64_t round; /* Rises each time the table is settled. 0 until there is a table. */
    uint32_t used_count;
    bool has_spoilt; /* Some buffer has been given an error by taint_spoil(). */

    IndexCheck checks[FAULT_SLOTS];
} Faults;

static inline void taint_clear(Taint *taint) {
    taint->error = 0;
    taint->round = 0;
}

/* Makes sure that the table exists and that `count` slots are free, or else all of them. */
plait_status faults_reserve(Device *device, size_t count);

/* A slot for one launch. Past what was reserved, launches share the last slot. */
uint32_t faults_claim(Device *device, IndexCheck check);

/* Makes `error`, unless it is 0, that of these contents and of all that is computed from them. */
void taint_spoil(Device *device, Taint *taint, ErrorId error);
void taint_add_slot(const Device *device, Taint *taint, uint32_t slot);
void taint_merge(const Device *device, Taint *into, const Taint *from);

/* Waits, and turns the outstanding checks, if there are any, into errors. */
plait_status faults_settle(Device *device);

/* The error that the contents of `buffer` carry, if any. Waits if that is not yet known. */
plait_status faults_verdict(Device *device, const Buffer *buffer);

/* A download that brings the table along, and so spares its buffer's verdict a second wait. */
typedef struct {
    uint64_t round;
    uint32_t count; /* 0 if the table stays behind. */
    uint32_t raised[FAULT_SLOTS];
} FaultReading;

/* These three are called in turn, and only the second may run without the library's lock. */
void faults_begin_reading(const Device *device, const Buffer *buffer, FaultReading *reading);
plait_status faults_download(Device *device, FaultReading *reading, const Buffer *buffer,
                             uint64_t offset, void *data, size_t size);
/* Gives the buffer's verdict. */
plait_status faults_end_reading(Device *device, const FaultReading *reading, const Buffer *buffer);

void faults_free(Device *device);

#endif
