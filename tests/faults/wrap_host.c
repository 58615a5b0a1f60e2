/* The C allocator, as the library's objects see it. Other libraries' allocations pass it by. */
#include "injection.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
char *__real_strdup(const char *text);
char *__real_strndup(const char *text, size_t most);
void __real_free(void *block);
extern const char __ehdr_start[];

typedef struct Block {
    struct Block *next;
    uintptr_t address; /* Inverted, or LeakSanitizer would take it for a reference. */
    size_t bytes;
    const char *caller;
    uint64_t trial, chance;
} Block;

enum { BUCKETS = 4093 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block *buckets[BUCKETS];
static int64_t block_count, byte_count;
static uint64_t marked_trial;

static void *enter(void *address, size_t bytes, const void *caller) {
    Block *block = address ? __real_malloc(sizeof *block) : NULL;
    if (!block) return address;
    pthread_mutex_lock(&lock);
    Block **bucket = &buckets[(uintptr_t)address % BUCKETS];
    *block =
        (Block){*bucket, ~(uintptr_t)address, bytes, caller, fault_trial(), fault_chances_taken()};
    *bucket = block;
    block_count++;
    byte_count += (int64_t)bytes;
    pthread_mutex_unlock(&lock);
    return address;
}

static void strike_off(const void *address) {
    pthread_mutex_lock(&lock);
    Block **link = &buckets[(uintptr_t)address % BUCKETS];
    while (*link && (*link)->address != ~(uintptr_t)address) link = &(*link)->next;
    Block *block = *link;
    if (block) {
        *link = block->next;
        block_count--;
        byte_count -= (int64_t)block->bytes;
    }
    pthread_mutex_unlock(&lock);
    __real_free(block);
}

static bool is_refused(void) {
    if (!fault_strikes(FAULT_HOST_MEMORY)) return false;
    errno = ENOMEM;
    return true;
}

#define CALLER __builtin_return_address(0)

void *__wrap_malloc(size_t bytes) {
    return is_refused() ? NULL : enter(__real_malloc(bytes), bytes, CALLER);
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return is_refused() ? NULL : enter(__real_calloc(count, bytes), count * bytes, CALLER);
}

void *__wrap_realloc(void *block, size_t bytes) {
    if (is_refused()) return NULL;
    strike_off(block);
    return enter(__real_realloc(block, bytes), bytes, CALLER);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
    const int error = is_refused() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
    if (!error) enter(*block, bytes, CALLER);
    return error;
}

char *__wrap_strdup(const char *text) {
    return is_refused() ? NULL : enter(__real_strdup(text), strlen(text) + 1, CALLER);
}

char *__wrap_strndup(const char *text, size_t most) {
    return is_refused() ? NULL : enter(__real_strndup(text, most), strnlen(text, most) + 1, CALLER);
}

void __wrap_free(void *block) {
    if (block) strike_off(block);
    __real_free(block);
}

static size_t offset_in_library(const char *code) {
    return (uintptr_t)code - (uintptr_t)__ehdr_start;
}
// NOLINTEND(bugprone-reserved-identifier)

void count_host_holdings(Holdings *holdings) {
    pthread_mutex_lock(&lock);
    holdings->host_blocks = block_count;
    holdings->host_bytes = byte_count;
    pthread_mutex_unlock(&lock);
}

uint64_t oldest_survivor(void) {
    uint64_t oldest = UINT64_MAX;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const Block *block = buckets[i]; block; block = block->next)
            if (block->trial == fault_trial() && block->chance < oldest) oldest = block->chance;
    }
    pthread_mutex_unlock(&lock);
    return oldest;
}

void blocks_mark(void) {
    marked_trial = fault_trial();
}

void blocks_print_since_mark(void) {
    enum { MOST_SHOWN = 8 };
    int shown = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const Block *block = buckets[i]; block; block = block->next) {
            if (block->trial <= marked_trial || shown++ >= MOST_SHOWN) continue;
            fprintf(stderr, "  %zu bytes from 0x%zx, at chance %" PRIu64 " of trial %" PRIu64 "\n",
                    block->bytes, offset_in_library(block->caller), block->chance, block->trial);
        }
    }
    pthread_mutex_unlock(&lock);
}
