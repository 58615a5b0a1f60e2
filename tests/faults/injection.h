/* Makes the library's allocations and its calls to a back end fail, and counts what it holds. Any
 * thread may use these. */
#ifndef TESTS_FAULTS_INJECTION_H
#define TESTS_FAULTS_INJECTION_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { FAULT_HOST_MEMORY, FAULT_DEVICE_MEMORY, FAULT_DRIVER } FaultKind;

typedef struct {
    FaultKind kind;
    bool lasts; /* Every later chance fails too: memory stays full, or the device is lost. */
} Fault;

/* Each host allocation, device allocation or back-end call is a chance for its kind of fault.
 * Numbers the chances from 1, and fails number `chance`. */
void fault_arm(Fault fault, uint64_t chance);
/* Ends the fault, and tells whether it came about. */
bool fault_disarm(void);

typedef struct {
    int64_t host_blocks, host_bytes;
    int64_t drivers, memories, executables, recordings;
} Holdings;

/* Waits until the library's own threads have ended, as they hold what they are working on. */
void await_library_threads(void);

Holdings holdings_now(void);

/* How many chances had passed when the oldest host block that is left from the latest fault_arm()
 * was allocated, or UINT64_MAX if there is none. */
uint64_t oldest_survivor(void);

/* Prints where the host blocks were allocated that are left from after the last call to
 * blocks_mark(), as offsets for addr2line. */
void blocks_mark(void);
void blocks_print_since_mark(void);

/* The rest is for the wrappers. */

/* Takes one chance, and tells whether it fails. */
bool fault_strikes(FaultKind kind);
uint64_t fault_chances_taken(void);
/* How many times fault_arm() has been called. */
uint64_t fault_trial(void);

void count_host_holdings(Holdings *holdings);
void count_device_holdings(Holdings *holdings);

#endif
