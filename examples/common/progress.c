#include "progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static const char FULL_BAR[] = "##############################";
enum { BAR_WIDTH = sizeof FULL_BAR - 1 };

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

Progress progress_begin(const char *label, int64_t total) {
    const char *terminal = getenv("TERM");
    bool can_erase = !terminal || strcmp(terminal, "dumb") != 0;
    Progress progress = {label, total, now_seconds(), can_erase && isatty(STDERR_FILENO)};
    progress_draw(&progress, 0);
    return progress;
}

void progress_draw(const Progress *progress, int64_t done) {
    if (!progress->is_visible) return;
    double fraction = progress->total > 0 ? (double)done / (double)progress->total : 1;
    fprintf(stderr, ERASE_LINE "%s  [%-*.*s] %3.0f%%  %.1f s", progress->label, BAR_WIDTH,
            (int)(fraction * BAR_WIDTH), FULL_BAR, 100 * fraction,
            now_seconds() - progress->start_seconds);
}

double progress_end(const Progress *progress) {
    if (progress->is_visible) fputs(ERASE_LINE, stderr);
    return now_seconds() - progress->start_seconds;
}
