/* What the tests of files share. */
#ifndef TESTS_API_TEST_FILES_SUPPORT_H
#define TESTS_API_TEST_FILES_SUPPORT_H

#include "support/scratch.h"

#include <plait/io.h>

#include <signal.h>

static inline plait_status save_named(const char *path, plait_file_format format, const char *name,
                                      plait_tensor x) {
    return plait_save(path, &(plait_archive){.size = sizeof(plait_archive),
                                             .format = format,
                                             .tensors = &(plait_named_tensor){name, x},
                                             .tensor_count = 1});
}

static inline plait_status save_as(const char *path, plait_file_format format, plait_tensor x) {
    return save_named(path, format, "x", x);
}

static inline plait_status save(const char *path, plait_tensor x) {
    return save_as(path, PLAIT_FILE_BY_NAME, x);
}

/* The file must be smaller than `room`. Gives its size. */
static inline size_t read_whole(const char *path, void *out, size_t room) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(out, 1, room, file);
    fclose(file);
    assert_in_range(size, 1, room - 1);
    return size;
}

/* A signal handler. */
static inline void die(int cause) {
    (void)cause;
    raise(SIGKILL);
}

#endif
