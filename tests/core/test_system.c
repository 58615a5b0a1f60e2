/* The contract of core/system.h, which each operating system fulfils in its own way. */
#include "core/system.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static void libraries(void **state) {
    (void)state;
    const char *const missing[] = {"plait-first.dll", "plait-second.dll", NULL};
    char reason[256] = "";
    assert_null(library_open(missing, reason, sizeof reason));
    assert_non_null(strstr(reason, missing[0]));

    const char *const names[] = {missing[0],          "libc.so.6",  "libc.so",
                                 "libSystem.B.dylib", "msvcrt.dll", NULL};
    void *library = library_open(names, NULL, 0);
    assert_non_null(library);
    int (*parse)(const char *) = NULL;
    assert_false(library_function(library, "plait_no_such_function", &parse));
    assert_true(library_function(library, "atoi", &parse));
    assert_int_equal(parse("42"), 42);
}

static void machine(void **state) {
    (void)state;
    uint64_t start = system_nanoseconds();
    usleep(20000);
    assert_true(system_nanoseconds() - start >= 10000000);
    assert_true(system_memory_bytes() >= 64 << 20);
    char name[256] = "";
    system_processor_name(name, sizeof name);
    assert_true(name[0] != '\0');
    for (size_t bytes = 1; bytes <= 16 << 20; bytes *= 8) {
        void *block = system_allocate(bytes);
        assert_true(block && (uintptr_t)block % 64 == 0);
        system_free(block);
    }
}

static void files(void **state) {
    (void)state;
    const char *path = "system-test/inner/file";
    const char binary[] = "\r\n\x1a\0\n";
    Bytes contents = {0};
    assert_true(file_replace(path, "a longer first version", 22));
    assert_true(file_replace(path, binary, sizeof binary));
    assert_false(file_read(path, sizeof binary - 1, &contents));
    assert_true(file_read(path, sizeof binary, &contents));
    assert_int_equal(contents.size, sizeof binary);
    assert_memory_equal(contents.data, binary, sizeof binary);

    assert_false(file_replace("system-test/inner/file/below", "x", 1));
    assert_false(file_replace("system-test/inner", "x", 1));
    assert_int_equal(remove(path), 0);
    assert_false(file_read(path, 100, &contents));
    bytes_free(&contents);
    /* These fail if a half-written file was left behind. */
    assert_int_equal(rmdir("system-test/inner"), 0);
    assert_int_equal(rmdir("system-test"), 0);
}

static _Thread_local int own_number;
static int number_at_exit;

static void note_exit(void) {
    number_at_exit += own_number;
}

static void *short_life(void *unused) {
    own_number = 7;
    system_at_thread_exit(note_exit);
    system_at_thread_exit(note_exit);
    return unused;
}

static void cleanup_runs_once_and_sees_the_threads_variables(void **state) {
    (void)state;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, short_life, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(number_at_exit, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries),
        cmocka_unit_test(machine),
        cmocka_unit_test(files),
        cmocka_unit_test(cleanup_runs_once_and_sees_the_threads_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
