/* A temporary working folder, and files in it that are written by hand. Only for POSIX systems. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "harness.h"

#include <glob.h>
#include <unistd.h>

static char scratch_folder[4096];

static inline bool scratch_enter(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(scratch_folder, sizeof scratch_folder, "%s/plait-XXXXXX", parent ? parent : P_tmpdir);
    return mkdtemp(scratch_folder) && chdir(scratch_folder) == 0;
}

/* Removes the files that match, and counts them. */
static inline size_t scratch_remove(const char *pattern) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) remove(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

/* Gives the exit status, which is a failure too if a hidden file was left behind. */
static inline int scratch_leave(int status) {
    scratch_remove("*");
    if (rmdir(scratch_folder) == 0) return status;
    perror(scratch_folder);
    return 1;
}

static inline void write_bytes(const char *path, const char *mode, const void *data, size_t bytes) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

/* Appends the length of `header` in `length_bytes`, then the header and the data. */
static inline void append_framed(const char *path, size_t length_bytes, const char *header,
                                 const char *data, size_t bytes) {
    write_bytes(path, "ab", &(uint64_t){strlen(header)}, length_bytes);
    write_bytes(path, "ab", header, strlen(header));
    write_bytes(path, "ab", data, bytes);
}

static inline void write_npy(const char *path, int version, const char *header, const char *data,
                             size_t bytes) {
    write_bytes(path, "wb", (const char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0}, 8);
    append_framed(path, version == 1 ? 2 : 4, header, data, bytes);
}

#endif
