/* What is the same on every system. MinGW-w64 has POSIX threads, which its OpenMP runs on. */
#include "core/system.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <utime.h>

void mutex_init(Mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void mutex_destroy(Mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void mutex_lock(Mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void mutex_unlock(Mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void folder_visit(const char *path, void (*visit)(const FileFacts *file, void *context),
                  void *context) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        Bytes inner = {0};
        struct stat status;
        bytes_print(&inner, "%s/%s", path, entry->d_name);
        if (!inner.failed && stat(inner.data, &status) == 0 && S_ISREG(status.st_mode))
            visit(&(FileFacts){entry->d_name, (uint64_t)status.st_size, status.st_mtime}, context);
        bytes_free(&inner);
    }
    closedir(folder);
}

void file_touch(const char *path) {
    utime(path, NULL);
}

void file_remove(const char *path) {
    remove(path);
}

static void *run_thread(void *function) {
    void (*run)(void) = NULL;
    memcpy(&run, &function, sizeof run);
    run();
    return NULL;
}

bool system_start_thread(void (*function)(void)) {
    pthread_t thread;
    void *argument = NULL;
    memcpy(&argument, &function, sizeof argument);
    if (pthread_create(&thread, NULL, run_thread, argument) != 0) return false;
    pthread_detach(thread);
    return true;
}

void system_sleep(unsigned milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}
