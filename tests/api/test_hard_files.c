/* Files that other tensor libraries have misread or lost. The program runs itself as the process
 * that is killed. */
#include "support/inputs.h"
#include "test_files_support.h"

#include <limits.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern char **environ;

static char own_path[PATH_MAX];

/* What numpy.savez() and numpy.savez_compressed() write for x = uint8([1, 2, 3]). */
static const char STORED[] =
    "PK\3\4-\0\0\0\0\0\0\0!\0*\xe3\x8e\xb1\xff\xff\xff\xff\xff\xff\xff\xff\5\0\x14\0x.npy"
    "\1\0\x10\0\x83\0\0\0\0\0\0\0\x83\0\0\0\0\0\0\0"
    "\x93NUMPY\1\0v\0{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }"
    "                                                            \n\1\2\3"
    "PK\1\2-\3-\0\0\0\0\0\0\0!\0*\xe3\x8e\xb1\x83\0\0\0\x83\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0\x80\1"
    "\0\0\0\0x.npyPK\5\6\0\0\0\0\1\0\1\0\x33\0\0\0\xba\0\0\0\0\0";
static const char DEFLATED[] =
    "PK\3\4-\0\0\0\x08\0\0\0!\0*\xe3\x8e\xb1\xff\xff\xff\xff\xff\xff\xff\xff\5\0\x14\0x.npy"
    "\1\0\x10\0\x83\0\0\0\0\0\0\0G\0\0\0\0\0\0\0"
    "\x9b\xec\x17\xea\x1b\x10\xc9\xc8P\xc6P\xad\x9e\x92Z\x9c\\\xa4n\xa5\xa0^Sj\xa8\xae\xa3\xa0"
    "\x9e\x96_TR\x94\x98\x17\x9f_\x94\x92\n\x12wK\xcc)N\5\x8a\x17g$\x16\xa4\2\xf9\x1a\xc6:\x9a:\n"
    "\xb5\n\x14\0.F&f\0"
    "PK\1\2-\3-\0\0\0\x08\0\0\0!\0*\xe3\x8e\xb1G\0\0\0\x83\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0\x80\1"
    "\0\0\0\0x.npyPK\5\6\0\0\0\0\1\0\1\0\x33\0\0\0~\0\0\0\0\0";

static const char *const PATHS[] = {"file.npy", "file.npz", "file.safetensors"};

static plait_tensor load(const char *path) {
    plait_archive archive = {.size = sizeof archive};
    const plait_status status = plait_load(target.device, path, &archive);
    if (status != PLAIT_OK) return plait_error(status, plait_last_error());
    plait_tensor x =
        plait_reshape(archive.tensors[0].tensor, plait_shape_of(archive.tensors[0].tensor));
    plait_archive_release(&archive);
    return x;
}

static void every_form_of_npy_loads(void) {
    for (int version = 1; version <= 3; version++) {
        write_npy("file", version, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                  "\0\1\0\2\0\3\0\4\1\0\xFF\xFE", 12);
        CHECK_VALUES(part_of(input(load("file")), 1, 2), 2, 4, -2);
    }
    write_npy("file", 1, "{'descr': '|O', 'fortran_order': False, 'shape': (1,), }\n", "\x80\4N.",
              4);
    CHECK_ERROR(load("file"), PLAIT_ERROR_DTYPE);
    CHECK_MESSAGE("object array");
}

static void tiny_archives_have_zip64_fields(void) {
    write_bytes("file", "wb", STORED, sizeof STORED - 1);
    CHECK_VALUES(load("file"), 1, 2, 3);
    write_bytes("file", "wb", DEFLATED, sizeof DEFLATED - 1);
    CHECK_VALUES(load("file"), 1, 2, 3);
    for (plait_file_format format = PLAIT_FILE_NPZ; format <= PLAIT_FILE_NPZ_DEFLATED; format++) {
        CHECK_OK(save_as("file", format, F32(1, 2, 3)));
        CHECK_VALUES(load("file"), 1, 2, 3);
    }
}

static void check_refused_at_once(const char *path) {
    CHECK_OK(plait_device_trim(target.device));
    const plait_device_stats before = target_stats();
    CHECK_ERROR(load(path), PLAIT_ERROR_FILE);
    CHECK_EQUAL(target_stats().allocations, before.allocations);
    CHECK_EQUAL(target_stats().peak_bytes_in_use, before.peak_bytes_in_use);
}

static void short_files_allocate_nothing(void) {
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        CHECK_OK(save(PATHS[i], input(counting(PLAIT_I32, 100000))));
        assert_int_equal(truncate(PATHS[i], 399999), 0);
        check_refused_at_once(PATHS[i]);
    }
    write_npy("file", 1, "{'descr': '|u1', 'fortran_order': False, 'shape': (99999999,), }\n", "\1",
              1);
    check_refused_at_once("file");
    /* The archive is whole, but the header of its entry claims too much. */
    char archive[sizeof STORED];
    memcpy(archive, STORED, sizeof archive);
    char *shape = (char *)memchr(archive, '(', sizeof archive);
    memcpy(shape, "(99999999,), } ", 15); // NOLINT(bugprone-not-null-terminated-result)
    write_bytes("file", "wb", archive, sizeof archive - 1);
    check_refused_at_once("file");
    CHECK_MESSAGE("99999999");
    remove("file");
    append_framed("file", 8,
                  "{\"x\":{\"dtype\":\"U8\",\"shape\":[99999999],\"data_offsets\":[0,99999999]}}",
                  "\1", 1);
    check_refused_at_once("file");
}

static void saving_over_the_source_keeps_both(void) {
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        CHECK_OK(save(PATHS[i], input(counting(PLAIT_I32, 100000))));
        plait_tensor old = load(PATHS[i]);
        CHECK_OK(save(PATHS[i], input(plait_neg(old))));
        CHECK_VALUES(part_of(old, -2, PLAIT_OPEN), 99998, 99999);
        CHECK_VALUES(part_of(load(PATHS[i]), -2, PLAIT_OPEN), -99998, -99999);
    }
}

/* It is killed when the file is half written. No driver's cache of kernels is that large. */
static int child_saves(const char *selector, const char *path, bool is_lazy) {
    enum { COUNT = 1 << 22 };
    plait_tensor x = plait_arange(plait_device_open(selector), PLAIT_I32, 0, COUNT, 1);
    if (!is_lazy) plait_eval(x);
    signal(SIGXFSZ, die);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * COUNT, 2 * COUNT});
    return save(path, x);
}

/* Each child opens the device, which on a GPU is slow. */
static void a_killed_save_keeps_the_old_file(void) {
    for (size_t i = 0; i < (target.full || target_is_cpu() ? COUNT_OF(PATHS) : 1); i++) {
        CHECK_OK(save(PATHS[i], VECTOR(PLAIT_F32, 7)));
        char *arguments[] = {own_path, inputs_are_lazy ? "--lazy" : "--evaluated",
                             target.info.selector, (char *)PATHS[i], NULL};
        pid_t child = 0;
        int status = 0;
        assert_int_equal(posix_spawn(&child, own_path, NULL, NULL, arguments, environ), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status));
        CHECK_VALUES(load(PATHS[i]), 7);
        scratch_remove(".plait-*");
    }
}

static void files(void) {
    static const Test cases[] = {
        TEST(every_form_of_npy_loads), TEST(tiny_archives_have_zip64_fields),
        TEST(short_files_allocate_nothing), TEST(saving_over_the_source_keeps_both),
        TEST(a_killed_save_keeps_the_old_file)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(files)};
    if (argc == 4) return child_saves(argv[2], argv[3], strcmp(argv[1], "--lazy") == 0);
    if (!realpath(argv[0], own_path) || !scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests)));
}
