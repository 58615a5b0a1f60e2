/* What the C fragments of a page are given: headers, an open `device`, a scope and `source`. */
#ifndef TESTS_DOCS_FRAGMENT_H
#define TESTS_DOCS_FRAGMENT_H

#include <plait/plait.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *source;

static void run(plait_device device);

/* Failures show in end_block(), those that the device finds included. */
static inline void compute(plait_tensor x) {
    size_t length;
    plait_format(x, NULL, NULL, 0, &length);
}

/* Most fragments check nothing, so any call that failed fails the page. */
static void end_block(void) {
    if (*plait_last_error()) {
        fprintf(stderr, "%s\n", plait_last_error());
        exit(1);
    }
    putchar('\f');
}

int main(void) {
    plait_device device = plait_device_open("auto");
    plait_scope scope = plait_scope_begin();
    run(device);
    plait_scope_end(scope);
    return plait_device_close(device) != PLAIT_OK;
}

#endif
