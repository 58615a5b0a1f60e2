/* Reading files, and replacing them atomically. */
#include "io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BYTES_A_CALL = 1 << 30, MOST_LINKS = 40, MOST_TEMPORARY_NAMES = 1000 };

static plait_status system_failure(const char *action) {
    int code = errno;
    char cause[128] = "";
    strerror_r(code, cause, sizeof cause);
    plait_status status = code == ENOMEM ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_FILE;
    return FAIL(status, "cannot %s: %s", action, cause);
}

static plait_status require_regular(const struct stat *facts) {
    if (S_ISREG(facts->st_mode)) return PLAIT_OK;
    return DAMAGED("it is %s", S_ISDIR(facts->st_mode) ? "a folder" : "not a regular file");
}

static size_t one_call_of(size_t bytes) {
    return bytes < MOST_BYTES_A_CALL ? bytes : MOST_BYTES_A_CALL;
}

plait_status input_open(const char *path, Input *input) {
    /* Opening a pipe would otherwise wait for a writer. */
    *input = (Input){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (input->descriptor < 0) return system_failure("open it");
    struct stat facts;
    if (fstat(input->descriptor, &facts) != 0) return system_failure("examine it");
    input->size = (uint64_t)facts.st_size;
    return require_regular(&facts);
}

void input_close(Input *input) {
    if (input->descriptor >= 0) close(input->descriptor);
    input->descriptor = -1;
}

/* A mapping would turn a disk's error, or a file that shrinks meanwhile, into a fatal signal. */
static plait_status input_read(void *source, void *out, size_t bytes) {
    Input *input = source;
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pread(input->descriptor, (char *)out + done, one_call_of(bytes - done),
                              (off_t)input->position);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return system_failure("read it");
        if (count == 0) return DAMAGED("it became shorter while it was read");
        done += (size_t)count;
        input->position += (uint64_t)count;
    }
    return PLAIT_OK;
}

Stream input_stream(Input *input) {
    return (Stream){input_read, input, input->size - input->position};
}

plait_status stream_expect(const Stream *stream, uint64_t bytes, const char *what) {
    if (bytes <= stream->left) return PLAIT_OK;
    return DAMAGED("truncated or damaged: %s takes %" PRIu64 " bytes, but only %" PRIu64 " remain",
                   what, bytes, stream->left);
}

plait_status stream_read(Stream *stream, void *out, size_t bytes, const char *what) {
    TRY(stream_expect(stream, bytes, what));
    stream->left -= bytes;
    return stream->read(stream->source, out, bytes);
}

/* The path of `name` in the folder of `path`. The caller frees it. */
static char *beside(const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    int folder_length = slash && name[0] != '/' ? (int)(slash + 1 - path) : 0;
    size_t size = (size_t)folder_length + strlen(name) + 1;
    char *joined = malloc(size);
    if (joined) snprintf(joined, size, "%.*s%s", folder_length, path, name);
    return joined;
}

/* Unlike realpath(), this also follows a link to a file that is yet to be made. */
static plait_status follow_links(char **path) {
    for (int links = 0; *path && links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(*path, target, sizeof target - 1);
        if (length < 0) break;
        target[length] = '\0';
        char *next = beside(*path, target);
        free(*path);
        *path = next;
    }
    return *path ? PLAIT_OK : NO_MEMORY();
}

/* Not mkstemp(), which ignores the umask and the folder's default permissions. */
static plait_status create_temporary(Output *output, mode_t mode) {
    static atomic_uint serial;
    for (int tries = 0; tries < MOST_TEMPORARY_NAMES; tries++) {
        char name[64];
        snprintf(name, sizeof name, ".plait-%ld-%u.tmp", (long)getpid(), serial++);
        free(output->temporary_path);
        output->temporary_path = beside(output->path, name);
        if (!output->temporary_path) return NO_MEMORY();
        output->descriptor =
            open(output->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (output->descriptor >= 0) return PLAIT_OK;
        if (errno != EEXIST) break;
    }
    return system_failure("create a file in its folder");
}

/* As far as the user's rights and the file system allow. The rights of the old file's group are
 * not handed to another group. */
static void inherit_access(int descriptor, const struct stat *old) {
    mode_t mode = old->st_mode & 0777;
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode = (mode & 0707) | (mode & 0007) << 3;
    fchmod(descriptor, mode);
}

plait_status output_begin(const char *path, Output *output) {
    *output = (Output){.descriptor = -1, .path = strdup(path)};
    TRY(follow_links(&output->path));
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? create_temporary(output, 0666) : system_failure("write it");
    TRY(require_regular(&old));
    /* A rename would replace even a file that its owner has made read-only. */
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return system_failure("write it");
    TRY(create_temporary(output, 0600));
    inherit_access(output->descriptor, &old);
    return PLAIT_OK;
}

plait_status output_write(Output *output, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pwrite(output->descriptor, (const char *)data + done,
                               one_call_of(bytes - done), (off_t)output->position);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return system_failure("write it");
        done += (size_t)count;
        output->position += (uint64_t)count;
    }
    return PLAIT_OK;
}

/* Makes a rename last through a power cut. The file is in place by now, so this cannot fail. */
static void sync_folder_of(const char *path) {
    char *folder = beside(path, ".");
    int descriptor = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    free(folder);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

static plait_status close_and_rename(const Output *output, plait_status status) {
    if (status == PLAIT_OK && fsync(output->descriptor) != 0) status = system_failure("write it");
    if (close(output->descriptor) != 0 && status == PLAIT_OK) status = system_failure("write it");
    if (status == PLAIT_OK && rename(output->temporary_path, output->path) != 0)
        status = system_failure("replace it");
    if (status == PLAIT_OK)
        sync_folder_of(output->path);
    else
        unlink(output->temporary_path);
    return status;
}

plait_status output_finish(Output *output, plait_status status) {
    if (output->descriptor >= 0) status = close_and_rename(output, status);
    free(output->path);
    free(output->temporary_path);
    return status;
}
