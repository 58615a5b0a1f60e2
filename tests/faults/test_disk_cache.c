/* The cache of kernels on disk: whom it trusts, what it removes, and how large it grows. */
#include "core/system.h"
#include "runtime/disk_cache.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include <cmocka.h>

enum { PATH_BYTES = 256, MEBIBYTE = 1 << 20, OTHER_USER = 54321 };
typedef struct {
    char text[PATH_BYTES];
} Path;

static Path root;

static void store(int key, size_t size) {
    Bytes binary = {0};
    memset(bytes_extend(&binary, size), key, size);
    disk_cache_write("chip", &(Bytes){.data = (char *)&key, .size = sizeof key}, &binary);
    bytes_free(&binary);
}

/* Ends the process if it is given what was not stored, as a child cannot fail a test. */
static bool is_found(int key) {
    Bytes binary = {0};
    const bool found =
        disk_cache_read("chip", &(Bytes){.data = (char *)&key, .size = sizeof key}, &binary);
    for (size_t i = 0; i < binary.size; i++)
        if (!found || binary.data[i] != (char)key) abort();
    bytes_free(&binary);
    return found;
}

static Path joined(Path folder, const char *name) {
    Path path;
    assert_true(snprintf(path.text, PATH_BYTES, "%s/%s", folder.text, name) < PATH_BYTES);
    return path;
}

static Path parent_of(Path path) {
    *strrchr(path.text, '/') = '\0';
    return path;
}

static glob_t find(const char *pattern) {
    glob_t found = {0};
    glob(joined(root, pattern).text, 0, NULL, &found);
    return found;
}

static Path only_entry(void) {
    glob_t found = find("*/*/*");
    assert_int_equal(found.gl_pathc, 1);
    Path path;
    snprintf(path.text, PATH_BYTES, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static struct stat status_of(Path path) {
    struct stat status = {0};
    lstat(path.text, &status);
    return status;
}

static void empty_root(void) {
    static const char *const LEVELS[] = {"*/*/*", "*/*", "*"};
    for (size_t level = 0; level < COUNT_OF(LEVELS); level++) {
        glob_t found = find(LEVELS[level]);
        for (size_t i = 0; i < found.gl_pathc; i++) assert_int_equal(remove(found.gl_pathv[i]), 0);
        globfree(&found);
    }
}

static int make_root(void **state) {
    (void)state;
    snprintf(root.text, PATH_BYTES, "disk-cache-XXXXXX");
    return !mkdtemp(root.text) || setenv("PLAIT_CACHE_DIR", root.text, 1) != 0;
}

static int remove_root(void **state) {
    (void)state;
    empty_root();
    return rmdir(root.text);
}

static void plant(Path path, off_t size, time_t modified) {
    assert_true(file_replace(path.text, "", 0));
    assert_int_equal(truncate(path.text, size), 0);
    assert_int_equal(utime(path.text, &(struct utimbuf){modified, modified}), 0);
}

static void a_shared_folder_gets_a_private_one(void **state) {
    (void)state;
    assert_int_equal(chmod(root.text, 0777), 0);
    const mode_t usual = umask(0);
    store(1, 100);
    umask(usual);
    assert_true(is_found(1) && !is_found(2));
    const Path entry = only_entry();
    assert_int_equal(status_of(entry).st_mode & 0777, 0600);
    assert_int_equal(status_of(parent_of(entry)).st_mode & 0777, 0700);
    assert_int_equal(status_of(parent_of(parent_of(entry))).st_mode & 0777, 0700);
}

static void what_others_could_write_is_not_read(void **state) {
    (void)state;
    store(1, 100);
    Path path = only_entry();
    for (int level = 0; level < 3; level++, path = parent_of(path)) {
        const mode_t own = status_of(path).st_mode & 0777;
        assert_true(chmod(path.text, own | S_IWGRP) == 0 && !is_found(1));
        assert_true(chmod(path.text, own | S_IWOTH) == 0 && !is_found(1));
        assert_true(chmod(path.text, own) == 0 && is_found(1));
        /* Only root can give a file away. */
        if (chown(path.text, OTHER_USER, (gid_t)-1) != 0) continue;
        assert_false(is_found(1));
        assert_true(chown(path.text, geteuid(), (gid_t)-1) == 0 && is_found(1));
    }
    assert_int_equal(chmod(parent_of(parent_of(only_entry())).text, 0777), 0);
    store(2, 100);
    only_entry();
}

static void links_and_pipes_are_not_read(void **state) {
    (void)state;
    store(1, 100);
    const Path entry = only_entry(), own_folder = parent_of(parent_of(entry));
    const Path moved = joined(root, "moved");
    assert_true(rename(own_folder.text, moved.text) == 0 && symlink("moved", own_folder.text) == 0);
    assert_false(is_found(1));
    assert_true(remove(own_folder.text) == 0 && rename(moved.text, own_folder.text) == 0);
    assert_true(rename(entry.text, moved.text) == 0 && symlink("../../moved", entry.text) == 0);
    assert_false(is_found(1));
    assert_true(remove(entry.text) == 0 && mkfifo(entry.text, 0600) == 0);
    assert_false(is_found(1));
    store(1, 100);
    assert_true(is_found(1));
}

static void every_damage_is_noticed(void **state) {
    (void)state;
    store(1, 37);
    const Path entry = only_entry();
    Bytes whole = {0};
    assert_true(file_read(entry.text, MEBIBYTE, &whole));
    for (size_t i = 0; i < whole.size; i++) {
        assert_true(file_replace(entry.text, whole.data, i) && !is_found(1));
        whole.data[i] ^= 0x10;
        assert_true(file_replace(entry.text, whole.data, whole.size) && !is_found(1));
        whole.data[i] ^= 0x10;
    }
    assert_true(file_replace(entry.text, whole.data, whole.size + 1) && !is_found(1));
    bytes_free(&whole);
    plant(entry, (off_t)4 * DISK_SHELF_BYTES, 1);
    assert_false(is_found(1));
    store(1, 37);
    assert_true(is_found(1));
}

/* Fills `keys` with some whose entries go on one shelf, and gives that shelf. */
static Path find_neighbours(int *keys, int count) {
    Path shelf = {""};
    for (int key = 0, found = 0; found < count; key++) {
        store(key, 1);
        const Path entry = only_entry();
        if (found == 0) shelf = parent_of(entry);
        if (strcmp(shelf.text, parent_of(entry).text) == 0) keys[found++] = key;
        assert_int_equal(remove(entry.text), 0);
    }
    return shelf;
}

static void the_least_recently_used_go_and_nothing_else(void **state) {
    (void)state;
    int keys[2];
    const Path shelf = find_neighbours(keys, 2);
    store(keys[0], 100);
    assert_int_equal(utime(only_entry().text, &(struct utimbuf){1, 1}), 0);
    const struct {
        const char *name;
        bool stays;
    } files[] = {{"notes.txt", true},
                 {"0123456789abcdef.kernels", true},
                 {"0123456789abcdeg.kernel", true},
                 {"0000000000000003.kernel.Ab12Cd", false},
                 {"0000000000000002.kernel", false},
                 {"0000000000000001.kernel", true},
                 {"0000000000000000.kernel", true}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        plant(joined(shelf, files[i].name), DISK_SHELF_BYTES / 3, 100 + (time_t)i);
    assert_true(is_found(keys[0]));
    store(keys[1], 100);
    assert_true(is_found(keys[0]) && is_found(keys[1]));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_int_equal(status_of(joined(shelf, files[i].name)).st_size > 0, files[i].stays);
    store(-1, DISK_SHELF_BYTES);
    assert_false(is_found(-1));
}

static void sixteen_processes_overfill_a_shelf(void **state) {
    (void)state;
    int keys[12];
    find_neighbours(keys, COUNT_OF(keys));
    empty_root();
    for (size_t child = 0; child < 16; child++) {
        if (fork() != 0) continue;
        for (size_t turn = 0; turn < 8; turn++) {
            const int key = keys[(5 * child + turn) % COUNT_OF(keys)];
            if (!is_found(key)) store(key, MEBIBYTE);
        }
        _exit(0);
    }
    for (int child = 0, status = -1; child < 16; child++) assert_true(wait(&status) > 0 && !status);
    glob_t found = find("*/*/*");
    size_t found_count = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) found_count += is_found(keys[i]);
    assert_int_equal(found.gl_pathc, found_count);
    assert_in_range(found_count, 1, DISK_SHELF_BYTES / MEBIBYTE - 1);
    globfree(&found);
}

#define IN_A_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {IN_A_NEW_FOLDER(a_shared_folder_gets_a_private_one),
                                       IN_A_NEW_FOLDER(what_others_could_write_is_not_read),
                                       IN_A_NEW_FOLDER(links_and_pipes_are_not_read),
                                       IN_A_NEW_FOLDER(every_damage_is_noticed),
                                       IN_A_NEW_FOLDER(the_least_recently_used_go_and_nothing_else),
                                       IN_A_NEW_FOLDER(sixteen_processes_overfill_a_shelf)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
