#include "fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *corpus;

const char *seed_path(void) {
    static char path[PATH_MAX];
    static int count;
    snprintf(path, sizeof path, "%s/seed-%03d", corpus, count++);
    return path;
}

void plant_texts(const char *const *texts) {
    for (; *texts; texts++) {
        FILE *file = fopen(seed_path(), "wb");
        CHECK(file && fputs(*texts, file) >= 0 && fclose(file) == 0);
    }
}

plait_device cpu(void) {
    static plait_device device;
    if (!device.id) device = plait_device_open("cpu");
    return device;
}

void report_broken(const char *claim, const char *file, int line) {
    fprintf(stderr, "%s:%d: false: %s\nThe latest error: %s\n", file, line, claim,
            plait_last_error());
    abort();
}

void check_refusal(plait_status status) {
    CHECK(status != PLAIT_OK && status != PLAIT_ERROR_DEVICE && status != PLAIT_ERROR_HANDLE);
    CHECK(*plait_last_error());
}

/* The seeds go into the corpus, which is the last argument unless single inputs are being run. */
int LLVMFuzzerInitialize(const int *count, char **const *arguments) {
    struct stat facts;
    corpus = (*arguments)[*count - 1];
    if (stat(corpus, &facts) != 0 || !S_ISDIR(facts.st_mode)) return 0;
    plait_scope scope = plait_scope_begin();
    plant_seeds();
    plait_scope_end(scope);
    return 0;
}

static uint64_t bytes_in_use(void) {
    plait_device_stats stats = {.size = sizeof stats};
    CHECK(plait_device_measure(cpu(), &stats) == PLAIT_OK);
    return stats.bytes_in_use;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *input = calloc(size + 1, 1);
    CHECK(input);
    memcpy(input, data, size);
    const uint64_t before = bytes_in_use();
    plait_scope scope = plait_scope_begin();
    try_input(input, size);
    plait_scope_end(scope);
    CHECK(bytes_in_use() == before);
    free(input);
    return 0;
}
