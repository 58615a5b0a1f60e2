/* The command line. */
#ifndef SPECTRUM_OPTIONS_H
#define SPECTRUM_OPTIONS_H

#include "grid.h"

enum { MAX_STATES = 10000 };

extern const char USAGE[];

typedef struct {
    bool wants_help;
    bool wants_timing;
    const char *lines;
    const char *partition;
    const char *device;
    const char *output;
    Problem problem; /* Without its lines and partition sums. */
    State states[MAX_STATES];
} Options;

plait_status options_parse(int count, char **arguments, Options *options);

#endif
