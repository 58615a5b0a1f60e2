/* A progress bar and stopwatch. The bar is drawn on standard error, and only on a terminal. */
#ifndef EXAMPLES_PROGRESS_H
#define EXAMPLES_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *label;
    int64_t total;
    double start_seconds;
    bool is_visible;
} Progress;

/* Starts the clock for `total` steps. `label` must last until progress_end(). */
Progress progress_begin(const char *label, int64_t total);

void progress_draw(const Progress *progress, int64_t done);

/* Erases the bar, and gives the seconds since progress_begin(). */
double progress_end(const Progress *progress);

#endif
