/* Everything that the library asks of the operating system. */
#ifndef PLAIT_CORE_SYSTEM_H
#define PLAIT_CORE_SYSTEM_H

#include "core/bytes.h"

#include <pthread.h>

typedef pthread_mutex_t Mutex;
#define MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER

void mutex_init(Mutex *mutex);
void mutex_destroy(Mutex *mutex);
void mutex_lock(Mutex *mutex);
void mutex_unlock(Mutex *mutex);

/* Loads the first of the NULL-terminated `names` that loads, for the life of the process. If none
 * does, gives NULL and the loader's complaint about the first in `reason`. Windows tries only the
 * names that end in ".dll", and never looks for a bare name in the current folder or on PATH. */
void *library_open(const char *const *names, char *reason, size_t reason_size);

/* Stores the function `name` in the function pointer at `slot`. False if it is missing. */
bool library_function(void *library, const char *name, void *slot);

/* Runs `function` on a new thread that nobody joins. False if there is none to be had. */
bool system_start_thread(void (*function)(void));

void system_sleep(unsigned milliseconds);

/* A monotonic clock. */
uint64_t system_nanoseconds(void);

uint64_t system_memory_bytes(void);
void system_processor_name(char *name, size_t size);

/* Page-friendly memory, aligned to at least 64 bytes, or NULL. Large blocks ask for huge pages. */
void *system_allocate(size_t bytes);
void system_free(void *block);

/* How many forks lie between this process and the one that loaded the library. Threads and driver
 * state made under a smaller count do not exist here. */
unsigned system_fork_count(void);

/* Holds `mutex` across every fork, so that a child never finds it locked. For one mutex only. */
void system_guard_fork(Mutex *mutex);

/* Calls `cleanup` when the calling thread ends. One function for the whole library. */
void system_at_thread_exit(void (*cleanup)(void));

/* If the calling thread calls exit(), `stop(NULL)` runs before every atexit() handler and static
 * destructor, however late they were registered. It also runs if the thread just ends. Only glibc
 * offers this; elsewhere it never runs. */
void system_before_exit_handlers(void (*stop)(void *unused));

/* Appends the folder for this user's caches to `path`. False if there is none. */
bool system_cache_folder(Bytes *path);

/* Appends what tells this user from others in a file's name. */
void system_user_tag(Bytes *path);

/* Makes a folder that only this user can enter, and those above it, where they are missing. */
void folder_make(char *path);

/* Whether `path` is a folder, and no link to one, that only this user can write. */
bool folder_is_private(const char *path);

typedef struct {
    const char *name;
    uint64_t bytes;
    int64_t modified; /* In seconds. */
} FileFacts;

/* Calls `visit` on each regular file in a folder. */
void folder_visit(const char *path, void (*visit)(const FileFacts *file, void *context),
                  void *context);

/* Sets the time of a file's last modification to now. */
void file_touch(const char *path);
void file_remove(const char *path);

/* Appends a whole regular file of at most `limit` bytes to `contents`, unless another user owns it
 * or can write it. */
bool file_read(const char *path, size_t limit, Bytes *contents);

/* Writes a file that only this user can read, making its folders. Readers see all of it or none. */
bool file_replace(const char *path, const void *data, size_t size);

#endif
