/* ThreadSanitizer cannot see into libgomp. This tells it the one order that a parallel region has:
 * its threads start after what came before, and end before what comes after. */

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the sanitizer choose these names.
void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __real_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);

typedef struct {
    void (*body)(void *);
    void *data;
    char start, end;
} Region;

static void run_in_order(void *argument) {
    Region *region = argument;
    __tsan_acquire(&region->start);
    region->body(region->data);
    __tsan_release(&region->end);
}

void __wrap_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
    Region region = {body, data, 0, 0};
    __tsan_release(&region.start);
    __real_GOMP_parallel(run_in_order, &region, threads, flags);
    __tsan_acquire(&region.end);
}
// NOLINTEND(bugprone-reserved-identifier)
