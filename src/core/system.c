/* What is the same on every system. MinGW-w64 has POSIX threads, which its OpenMP runs on. */
#include "core/system.h"

#include <string.h>
#include <time.h>

#include <stdio.h>
#include <sys/stat.h>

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

bool file_read(const char *path, size_t limit, Bytes *contents) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    struct stat status;
    bool is_read = fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size <= limit;
    if (is_read) {
        size_t size = (size_t)status.st_size;
        void *room = bytes_extend(contents, size);
        is_read = room && fread(room, 1, size, file) == size;
    }
    fclose(file);
    return is_read;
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
