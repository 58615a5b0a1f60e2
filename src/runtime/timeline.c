/* Only selectors, kernel names and integers are written, and none of those needs escaping. */
#include "runtime/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* In microseconds, whatever the locale's decimal point. */
static void print_time(Bytes *text, const char *key, uint64_t nanoseconds) {
    bytes_print(text, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / 1000,
                (unsigned)(nanoseconds % 1000));
}

static void print_track(Bytes *text, const Device *device, size_t track, uint64_t origin) {
    const Profiler *profiler = &device->profiler;
    bytes_print(text,
                "%s\n{\"ph\":\"M\",\"pid\":1,\"tid\":%zu,\"name\":\"thread_name\",\"args\":{"
                "\"name\":\"%s\"}}",
                track > 1 ? "," : "", track, device->selector);
    for (size_t i = 0; i < profiler->events.count; i++) {
        const TimedLaunch *event = &profiler->events.items[i];
        bytes_print(text, ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%zu,\"name\":\"%s\"", track,
                    event->kernel->name);
        print_time(text, "ts", event->start - origin);
        print_time(text, "dur", event->end - event->start);
        bytes_print(text, "}");
    }
}

plait_status timeline_save(Device *const *devices, size_t count, const char *path) {
    uint64_t origin = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        TRY(profiler_collect(devices[i]));
        const Profiler *profiler = &devices[i]->profiler;
        if (profiler->events.count > 0 && profiler->events.items[0].start < origin)
            origin = profiler->events.items[0].start;
    }
    Bytes text = {0};
    bytes_print(&text, "{\"traceEvents\":[");
    for (size_t i = 0; i < count; i++) print_track(&text, devices[i], i + 1, origin);
    bytes_print(&text, "\n]}\n");
    plait_status status = bytes_status(&text);
    if (status == PLAIT_OK && !file_replace(path, text.data, text.size)) {
        status = errno == ENOMEM
                     ? FAIL_HOST_MEMORY()
                     : FAIL(PLAIT_ERROR_FILE, "cannot write \"%.512s\": %s", path, strerror(errno));
    }
    bytes_free(&text);
    return status;
}
