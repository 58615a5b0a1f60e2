/* Linux, Android and macOS. */
#include "core/system.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#define CACHES_IN_HOME "Library/Caches"
#else
#define CACHES_IN_HOME ".cache"
#endif

void *library_open(const char *const *names, char *reason, size_t reason_size) {
    for (const char *const *name = names; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
        if (library) return library;
        if (name == names && reason) snprintf(reason, reason_size, "%s", dlerror());
    }
    return NULL;
}

bool library_function(void *library, const char *name, void *slot) {
    void *function = dlsym(library, name);
    memcpy(slot, &function, sizeof function);
    return function != NULL;
}

uint64_t system_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t system_memory_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void system_processor_name(char *name, size_t size) {
#ifdef __APPLE__
    size_t length = size;
    if (sysctlbyname("machdep.cpu.brand_string", name, &length, NULL, 0) == 0) return;
#endif
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (!file) return;
    char line[256];
    char model[128];
    while (fgets(line, sizeof line, file)) {
        /* ARM kernels give no model, but Android's may name the chip. */
        if (sscanf(line, "model name : %127[^\n]", model) != 1 &&
            sscanf(line, "Hardware : %127[^\n]", model) != 1) {
            continue;
        }
        snprintf(name, size, "%s", model);
        break;
    }
    fclose(file);
}

void *system_allocate(size_t bytes) {
    const size_t huge_page = (size_t)2 << 20;
    bool is_large = bytes >= 2 * huge_page;
    void *block = NULL;
    if (posix_memalign(&block, is_large ? huge_page : 256, bytes) != 0) return NULL;
#ifdef MADV_HUGEPAGE
    if (is_large) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
}

void system_free(void *block) {
    free(block);
}

static unsigned fork_count;
static Mutex *fork_guard;

static void before_fork(void) {
    if (fork_guard) mutex_lock(fork_guard);
}

static void after_fork_in_parent(void) {
    if (fork_guard) mutex_unlock(fork_guard);
}

static void after_fork_in_child(void) {
    fork_count++;
    after_fork_in_parent();
}

static pthread_key_t thread_exit_key;
/* Not thread-local: macOS may have cleared such variables by the time that the key's turn comes. */
static void (*_Atomic thread_cleanup)(void);

static void run_thread_cleanup(void *unused) {
    (void)unused;
    thread_cleanup();
}

__attribute__((constructor)) static void watch_process(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    pthread_key_create(&thread_exit_key, run_thread_cleanup);
}

unsigned system_fork_count(void) {
    return fork_count;
}

void system_guard_fork(Mutex *mutex) {
    fork_guard = mutex;
}

void system_at_thread_exit(void (*cleanup)(void)) {
    if (!thread_cleanup) thread_cleanup = cleanup;
    pthread_setspecific(thread_exit_key, &thread_exit_key);
}

#ifdef __GLIBC__
/* What runs the destructors of C++'s thread-local objects, which exit() calls first. */
// NOLINTBEGIN(bugprone-reserved-identifier)
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle;
// NOLINTEND(bugprone-reserved-identifier)

void system_before_exit_handlers(void (*stop)(void *unused)) {
    __cxa_thread_atexit_impl(stop, NULL, (void *)&__dso_handle);
}
#else
void system_before_exit_handlers(void (*stop)(void *unused)) {
    (void)stop;
}
#endif

bool system_cache_folder(Bytes *path) {
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (cache && *cache == '/') {
        bytes_print(path, "%s", cache);
    } else if (home && *home) {
        bytes_print(path, "%s/" CACHES_IN_HOME, home);
    } else {
        return false;
    }
    return !path->failed;
}

void system_user_tag(Bytes *path) {
    bytes_print(path, "%lu", (unsigned long)geteuid());
}

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool folder_is_private(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && is_private(&status);
}

/* Opening a pipe would otherwise wait for a writer. */
bool file_read(const char *path, size_t limit, Bytes *contents) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return false;
    struct stat status;
    const bool is_fit = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                        is_private(&status) && (uint64_t)status.st_size <= limit;
    void *room = is_fit ? bytes_extend(contents, (size_t)status.st_size) : NULL;
    const bool is_read = room && read(descriptor, room, (size_t)status.st_size) == status.st_size;
    close(descriptor);
    return is_read;
}

static void make_parent_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

void folder_make(char *path) {
    make_parent_folders(path);
    mkdir(path, 0700);
}

static bool write_and_rename(char *pattern, const char *path, const void *data, size_t size) {
    int descriptor = mkstemp(pattern);
    if (descriptor < 0) return false;
    bool is_written = write(descriptor, data, size) == (ssize_t)size;
    if (close(descriptor) == 0 && is_written && rename(pattern, path) == 0) return true;
    unlink(pattern);
    return false;
}

bool file_replace(const char *path, const void *data, size_t size) {
    Bytes pattern = {0};
    bytes_print(&pattern, "%s.XXXXXX", path);
    if (!pattern.failed) make_parent_folders(pattern.data);
    bool is_replaced = !pattern.failed && write_and_rename(pattern.data, path, data, size);
    bytes_free(&pattern);
    return is_replaced;
}

#endif
