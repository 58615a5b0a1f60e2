#include "runtime/faults.h"

#include "runtime/device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const uint32_t CLEAN_TABLE[FAULT_SLOTS];
_Static_assert(sizeof CLEAN_TABLE <= MAX_RIDER_BYTES, "the table rides along with a download");

static bool is_pending(const Device *device, const Taint *taint) {
    return taint->round != 0 && taint->round == device->faults.round;
}

static void make_pending(const Device *device, Taint *taint) {
    if (is_pending(device, taint)) return;
    taint->round = device->faults.round;
    memset(taint->slots, 0, sizeof taint->slots);
}

void taint_spoil(Device *device, Taint *taint, ErrorId error) {
    if (!error) return;
    taint->error = error;
    device->faults.has_spoilt = true;
}

void taint_add_slot(const Device *device, Taint *taint, uint32_t slot) {
    make_pending(device, taint);
    taint->slots[slot / 64] |= UINT64_C(1) << (slot % 64);
}

void taint_merge(const Device *device, Taint *into, const Taint *from) {
    if (!into->error) into->error = from->error;
    if (!is_pending(device, from)) return;
    make_pending(device, into);
    for (size_t i = 0; i < COUNT_OF(into->slots); i++) into->slots[i] |= from->slots[i];
}

typedef struct {
    const Device *device;
    uint32_t slot;
    ErrorId error;
} RaisedFault;

static void condemn(Buffer *buffer, void *context) {
    RaisedFault *fault = context;
    Taint *taint = &buffer->taint;
    if (taint->error || !is_pending(fault->device, taint)) return;
    if (!((taint->slots[fault->slot / 64] >> (fault->slot % 64)) & 1)) return;
    if (!fault->error) {
        const IndexCheck *check = &fault->device->faults.checks[fault->slot];
        const char *current_call = error_name_call(check->call);
        if (check->kernel) {
            error_record(PLAIT_ERROR_INDEX,
                         "an index in kernel %s is out of range for its buffer or shared array",
                         check->kernel);
        } else if (check->axis_size < 0) {
            error_record(PLAIT_ERROR_INDEX, "an index is out of range, here or in a fused call");
        } else {
            error_record(PLAIT_ERROR_INDEX, "an index is out of range for an axis of size %" PRId64,
                         check->axis_size);
        }
        error_name_call(current_call);
        fault->error = error_latest();
    }
    taint->error = fault->error;
}

static plait_status settle_from(Device *device, const uint32_t *raised) {
    Faults *faults = &device->faults;
    size_t bytes = faults->used_count * sizeof raised[0];
    for (uint32_t slot = 0; slot < faults->used_count; slot++) {
        if (raised[slot]) pool_visit(device, condemn, &(RaisedFault){device, slot, 0});
    }
    if (memcmp(raised, CLEAN_TABLE, bytes) != 0) {
        TRY(device_upload(device, faults->table, CLEAN_TABLE, bytes));
    }
    faults->round++;
    faults->used_count = 0;
    return PLAIT_OK;
}

plait_status faults_settle(Device *device) {
    uint32_t raised[FAULT_SLOTS];
    const Faults *faults = &device->faults;
    if (faults->used_count == 0) return PLAIT_OK;
    TRY(device_download(device, faults->table, 0, raised, faults->used_count * sizeof raised[0]));
    return settle_from(device, raised);
}

/* The table is not a tensor, so it stays out of the pool and its accounts. */
static plait_status create_table(Device *device) {
    Buffer *table = calloc(1, sizeof *table);
    if (!table) return FAIL_HOST_MEMORY();
    device->faults.table = table;
    table->span.size = sizeof CLEAN_TABLE;
    plait_status status = DRIVER_CALL(device, allocate, table->span.size, &table->span.memory);
    if (status == PLAIT_OK) status = device_upload(device, table, CLEAN_TABLE, sizeof CLEAN_TABLE);
    if (status != PLAIT_OK) faults_free(device);
    device->faults.round++;
    return status;
}

plait_status faults_reserve(Device *device, size_t count) {
    const Faults *faults = &device->faults;
    if (!faults->table) return create_table(device);
    bool has_room = faults->used_count == 0 || faults->used_count + count <= FAULT_SLOTS;
    return has_room ? PLAIT_OK : faults_settle(device);
}

uint32_t faults_claim(Device *device, IndexCheck check) {
    Faults *faults = &device->faults;
    if (faults->used_count < FAULT_SLOTS) faults->checks[faults->used_count++] = check;
    return faults->used_count - 1;
}

plait_status faults_verdict(Device *device, const Buffer *buffer) {
    if (is_pending(device, &buffer->taint)) TRY(faults_settle(device));
    return buffer->taint.error ? error_restore(buffer->taint.error) : PLAIT_OK;
}

void faults_begin_reading(const Device *device, const Buffer *buffer, FaultReading *reading) {
    const bool rides = device->backend->download_with && is_pending(device, &buffer->taint);
    reading->round = device->faults.round;
    reading->count = rides ? device->faults.used_count : 0;
}

plait_status faults_download(Device *device, FaultReading *reading, const Buffer *buffer,
                             uint64_t offset, void *data, size_t size) {
    if (!reading->count) return device_download(device, buffer, offset, data, size);
    const Rider rider = {device->faults.table->span, reading->raised,
                         reading->count * sizeof(uint32_t)};
    return DRIVER_CALL(device, download_with, buffer->span, offset, data, size, &rider);
}

plait_status faults_end_reading(Device *device, const FaultReading *reading, const Buffer *buffer) {
    /* Another thread may have claimed more slots since, or settled these. */
    const Faults *faults = &device->faults;
    if (reading->count && reading->round == faults->round && reading->count == faults->used_count)
        TRY(settle_from(device, reading->raised));
    return faults_verdict(device, buffer);
}

void faults_free(Device *device) {
    Buffer *table = device->faults.table;
    if (table && table->span.memory) DRIVER_RETURN(device, deallocate, table->span.memory);
    free(table);
    device->faults.table = NULL;
}
