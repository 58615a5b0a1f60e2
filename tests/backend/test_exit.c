/* A process may end with work queued and its device open. This one loads no driver itself, so that
 * each child starts as a new program would. An argument overrides the number of rounds. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Nothing is released here, and LeakSanitizer takes part of a live lavapipe pipeline for lost. */
int __lsan_is_turned_off(void) { // NOLINT(bugprone-reserved-identifier)
    return 1;
}

/* With few launches the driver may still be compiling at exit, and with many it is running. No back
 * end makes that safe on a software driver: device_finish_software() waits, and so does this. */
static int leave_work_queued(const Backend *backend, long round) {
    enum { GROUPS = 2048, BYTES = GROUPS * STEP_GROUP * 4 };
    static Census census;
    static Rig rig;
    backend->survey(&census);
    if (!census.count) return rig_report_absent(backend, &census);
    rig.backend = backend;
    rig.ordinal = (size_t)round / 4 % census.count;
    rig.target = census.devices[rig.ordinal].target;
    CHECK(backend->open(rig.ordinal, &rig.target, &rig.driver));
    Span spans[] = {rig_filled_span(&rig, BYTES, 1), rig_span(&rig, BYTES)};
    Executable *step = rig_load(&rig, STEP_KERNEL, NULL);
    for (long i = 0; i < 1 + round % 4 * 10; i++) {
        rig_submit(&rig, launch_command(step, GROUPS, spans, 2, PARAMS(1)));
        CHECK(backend->flush(rig.driver));
    }
    if (census.devices[rig.ordinal].kind == PLAIT_DEVICE_SOFTWARE_GPU)
        CHECK(backend->wait(rig.driver));
    rig_submit(&rig, copy_command(spans));
    usleep((useconds_t)(round % 5 * 1000));
    return EXIT_SUCCESS;
}

static int run_child(const Backend *backend, long round) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) exit(leave_work_queued(backend, round));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) return EXIT_FAILURE;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED) return EXIT_SKIPPED;
    if (status == 0) return EXIT_SUCCESS;
    printf("FAILED %s: round %ld ended with wait status 0x%x\n", backend->name, round, status);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 8;
    int status = EXIT_SKIPPED;
    for (size_t i = 0; i < RIG_BACKEND_COUNT; i++) {
        int result = EXIT_SUCCESS;
        for (long round = 0; round < rounds && result == EXIT_SUCCESS; round++) {
            result = run_child(RIG_BACKENDS[i], round);
        }
        if (result == EXIT_SUCCESS) printf("%s: %ld clean exits\n", RIG_BACKENDS[i]->name, rounds);
        status = rig_combine(status, result);
    }
    return status;
}
