/* Damaged files, limits, and saves that fail. */
#include "test_files_support.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const char *const PATHS[] = {"file.npy", "file.npz", "file.safetensors"};
static const char EIGHT_BYTES[8] = {0};

typedef struct Refusal {
    const char *header;
    plait_status status;
    const char *cause;
} Refusal;

static void check_refused(const char *path, plait_status status, const char *cause) {
    plait_device_stats before = target_stats();
    plait_archive archive = {.size = sizeof archive};
    CHECK_STATUS(plait_load(target.device, path, &archive), status);
    CHECK_MESSAGE(path);
    CHECK_MESSAGE(cause);
    CHECK_EQUAL(archive.tensor_count, 0);
    CHECK_RANGE(target_stats().bytes_reserved, 0, before.bytes_reserved + (1 << 20));
    CHECK_EQUAL(target_stats().bytes_in_use, before.bytes_in_use);
}

#define NPY(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"

static void bad_npy_headers(void) {
    static const Refusal refusals[] = {
        {NPY("'|O'", "(1,)"), PLAIT_ERROR_DTYPE, "object array"},
        {NPY("'<U2'", "(1,)"), PLAIT_ERROR_DTYPE, "string array"},
        {NPY("[('a', '<f4')]", "(1,)"), PLAIT_ERROR_DTYPE, "structured array"},
        {NPY("'<V2'", "(1,)"), PLAIT_ERROR_DTYPE, "bf16"},
        {NPY("'<f4'", "(3,)"), PLAIT_ERROR_FILE, "takes 12 bytes, but only 8 remain"},
        {NPY("'<f4'", "(1000000000,)"), PLAIT_ERROR_FILE, "truncated"},
        {NPY("'<f4'", "(4294967296, 4294967296)"), PLAIT_ERROR_FILE, "overflows"},
        {NPY("'<f4'", "(99999999999999999999,)"), PLAIT_ERROR_FILE, "overflows"},
        {NPY("'<f4'", "(-1,)"), PLAIT_ERROR_FILE, "a size of 0 or more"},
        {NPY("'<f4'", "((1,),)"), PLAIT_ERROR_FILE, "a size of 0 or more"},
        {NPY("'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), PLAIT_ERROR_UNSUPPORTED, "16 axes"},
        {NPY("'<f4'", "(), 'shape': ()"), PLAIT_ERROR_FILE, "repeated key 'shape'"},
        {NPY("'<f4'", "()") "x", PLAIT_ERROR_FILE, "only spaces"},
        {"{'descr': '<f4', 'shape': ()}", PLAIT_ERROR_FILE, "lacks 'fortran_order'"},
        {"{'descr", PLAIT_ERROR_FILE, "the end of the string"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (!case_begin("%s", refusals[i].header)) continue;
        write_npy("file", 1, refusals[i].header, EIGHT_BYTES, 8);
        check_refused("file", refusals[i].status, refusals[i].cause);
    }
    write_npy("file", 4, NPY("'<f4'", "()"), EIGHT_BYTES, 8);
    check_refused("file", PLAIT_ERROR_FILE, "version 4.0");
}

/* Single quotes in `header` stand for double ones. */
static void write_safetensors(const char *header) {
    char *json = strdup(header);
    assert_non_null(json);
    for (char *at = strchr(json, '\''); at; at = strchr(at, '\'')) *at = '"';
    remove("file");
    append_framed("file", 8, json, EIGHT_BYTES, 8);
    free(json);
}

#define ENTRY(name, size, offsets)                                                                 \
    "'" name "':{'dtype':'U8','shape':[" size "],'data_offsets':[" offsets "]}"
#define WHOLE ENTRY("a", "8", "0,8")

static void bad_safetensors_headers(void) {
    static const Refusal refusals[] = {
        {"{" ENTRY("a", "4", "0,4") "}", PLAIT_ERROR_FILE, "4 bytes at its end"},
        {"{" ENTRY("a", "4", "4,8") "}", PLAIT_ERROR_FILE, "gap"},
        {"{" WHOLE "," ENTRY("b", "4", "4,8") "}", PLAIT_ERROR_FILE, "\"b\": its data overlap"},
        {"{" WHOLE "," ENTRY("a", "0", "8,8") "}", PLAIT_ERROR_FILE, "\"a\" comes twice"},
        {"{" ENTRY("a", "7", "0,8") "}", PLAIT_ERROR_FILE, "takes 7 bytes"},
        {"{" ENTRY("a", "8", "8,0") "}", PLAIT_ERROR_FILE, "span -8"},
        {"{" ENTRY("a", "4294967304", "0,4294967304") "}", PLAIT_ERROR_FILE, "takes 4294967304"},
        {"{" ENTRY("a", "4294967296,4294967296", "0,0") "}", PLAIT_ERROR_FILE, "overflows"},
        {"{" ENTRY("a", "8.5", "0,8") "}", PLAIT_ERROR_FILE, "whole numbers"},
        {"{" ENTRY("a", "8", "0,8,8") "}", PLAIT_ERROR_FILE, "not two"},
        {"{" ENTRY("\xFF", "8", "0,8") "}", PLAIT_ERROR_FILE, "UTF-8"},
        {"{" ENTRY("a\\u0000b", "8", "0,8") "}", PLAIT_ERROR_UNSUPPORTED, "zero character"},
        {"{'a':{'dtype':'F8_E5M2'}}", PLAIT_ERROR_DTYPE, "F8_E5M2"},
        {"{'a':[[[[[[[[]]]]]]]]}", PLAIT_ERROR_UNSUPPORTED, "nests deeper"},
        {"{'__metadata__':{'k':1}," WHOLE "}", PLAIT_ERROR_FILE, "not a string"},
        {"{" WHOLE "} x", PLAIT_ERROR_FILE, "not valid JSON"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (!case_begin("%s", refusals[i].header)) continue;
        write_safetensors(refusals[i].header);
        check_refused("file", refusals[i].status, refusals[i].cause);
    }
}

/* `start`, then `count` times `part`. The caller frees it. */
static char *repeated(const char *start, const char *part, size_t count) {
    char *text = allocate_zeroed(strlen(start) + count * strlen(part) + 1);
    char *end = stpcpy(text, start);
    for (size_t i = 0; i < count; i++) end = stpcpy(end, part);
    return text;
}

static void limits(void) {
    char *text = repeated(NPY("'<f4'", "()"), " ", PLAIT_NPY_MAX_HEADER_BYTES);
    write_npy("file", 2, text, EIGHT_BYTES, 8);
    check_refused("file", PLAIT_ERROR_UNSUPPORTED, "limit of 65535");
    text[PLAIT_NPY_MAX_HEADER_BYTES] = '\0';
    write_npy("file", 2, text, EIGHT_BYTES, 8);
    CHECK_VALUES(plait_load_npy(target.device, "file"), 0);
    free(text);

    write_safetensors(text = repeated("{", "'':0,", PLAIT_FILE_MAX_TENSORS + 1));
    check_refused("file", PLAIT_ERROR_UNSUPPORTED, "100000 tensors");
    free(text);
    write_safetensors(text = repeated("{'a':[", "0,", PLAIT_SAFETENSORS_MAX_VALUES));
    check_refused("file", PLAIT_ERROR_UNSUPPORTED, "2500000 values");
    free(text);
    write_bytes("file", "r+b", &(uint64_t){PLAIT_SAFETENSORS_MAX_HEADER_BYTES + 1}, 8);
    check_refused("file", PLAIT_ERROR_FILE, "the header takes 100000001 bytes");
    assert_int_equal(truncate("file", PLAIT_SAFETENSORS_MAX_HEADER_BYTES + 100), 0);
    check_refused("file", PLAIT_ERROR_UNSUPPORTED, "limit of 100000000");
}

static void every_truncation(void) {
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        char bytes[512];
        CHECK_OK(save(PATHS[i], VECTOR(PLAIT_F32, 1, 2, 3)));
        for (size_t size = read_whole(PATHS[i], bytes, sizeof bytes); size-- > 0;) {
            assert_int_equal(truncate(PATHS[i], (off_t)size), 0);
            check_refused(PATHS[i], PLAIT_ERROR_FILE, "plait_load");
        }
    }
}

/* Spoils a field of the directory record of an archive with one entry, called "x.npy". */
static void check_spoilt_zip(plait_file_format format, size_t offset, uint32_t value,
                             const char *cause) {
    enum { END_RECORD_BYTES = 22, DIRECTORY_OFFSET = 16 };
    CHECK_OK(save_as("file", format, ZEROS(PLAIT_F32, 20)));
    char bytes[512];
    size_t size = read_whole("file", bytes, sizeof bytes);
    uint32_t record;
    memcpy(&record, bytes + size - END_RECORD_BYTES + DIRECTORY_OFFSET, sizeof record);
    memcpy(bytes + record + offset, &value, sizeof value);
    write_bytes("file", "wb", bytes, size);
    check_refused("file", PLAIT_ERROR_FILE, cause);
}

static void bad_zip_entries(void) {
    enum { FLAGS = 8, METHOD = 10, CHECKSUM = 16, STORED_SIZE = 20, SIZE = 24 };
    for (plait_file_format format = PLAIT_FILE_NPZ; format <= PLAIT_FILE_NPZ_DEFLATED; format++) {
        check_spoilt_zip(format, SIZE, 4000000000, "claims 4000000000 bytes, more than");
        check_spoilt_zip(format, STORED_SIZE, 4000000000, "claims 4000000000 bytes of the file");
        check_spoilt_zip(format, CHECKSUM, 1, "CRC");
        check_spoilt_zip(format, METHOD, 12, "method 12");
        check_spoilt_zip(format, FLAGS, 1, "encrypted");
    }
}

/* Saves an array of end records, which each claim a directory of `claim` bytes. */
static void save_end_records(uint32_t claim) {
    static unsigned char records[2000][22];
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        memcpy(records[i], (const char[]){'P', 'K', 5, 6}, 4);
        memcpy(records[i] + 12, &claim, sizeof claim);
    }
    const plait_shape shape = PLAIT_SHAPE(sizeof records);
    CHECK_OK(save("file.npz", plait_from_host(target.device, PLAIT_U8, shape, records)));
}

static void many_zip_end_records(void) {
    save_end_records(40000);
    plait_archive archive = {.size = sizeof archive};
    CHECK_OK(plait_load(target.device, "file.npz", &archive));
    CHECK_EQUAL(archive.tensor_count, 1);
    plait_archive_release(&archive);
}

static void bad_arguments(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 1);
    check_refused("absent", PLAIT_ERROR_FILE, "No such file");
    check_refused(".", PLAIT_ERROR_FILE, "folder");
    write_bytes("pointer", "wb", "version https:", 14);
    check_refused("pointer", PLAIT_ERROR_FILE, "git lfs pull");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    check_refused("pipe", PLAIT_ERROR_FILE, "not a regular file");
    CHECK_STATUS(plait_save_npy("pipe", x), PLAIT_ERROR_FILE);
    CHECK_STATUS(plait_save_npy("absent/file", x), PLAIT_ERROR_FILE);
    CHECK_STATUS(plait_save_npy(NULL, x), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_save_npy("file", NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_load(target.device, "file", &(plait_archive){0}), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(save("file.txt", x), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(save_named("file.npz", PLAIT_FILE_BY_NAME, NULL, x), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(save_named("file.npz", PLAIT_FILE_BY_NAME, "\xC0\x80", x), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(save_named("file.safetensors", PLAIT_FILE_BY_NAME, "__metadata__", x),
                 PLAIT_ERROR_ARGUMENT);
    const plait_named_tensor twice[] = {{"x", x}, {"x", x}};
    plait_archive archive = {.size = sizeof archive, .tensors = twice, .tensor_count = 2};
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        CHECK_STATUS(plait_save(PATHS[i], &archive), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("\"x\" comes twice");
    CHECK_OK(save("file.npz", x));
    CHECK_ERROR(plait_load_npy(target.device, "file.npz"), PLAIT_ERROR_FILE);
    CHECK_MESSAGE("use plait_load");

    struct {
        plait_archive known;
        size_t added;
    } later = {.known = {.size = sizeof later, .tensors = twice, .tensor_count = 1}};
    CHECK_OK(plait_save("file.npz", &later.known));
    later.added = 1;
    CHECK_STATUS(plait_save("file.npz", &later.known), PLAIT_ERROR_UNSUPPORTED);
    CHECK_STATUS(plait_restore_checkpoint((plait_trainer){0}, &later.known),
                 PLAIT_ERROR_UNSUPPORTED);
}

static void check_holds(const char *path, double value) {
    plait_archive archive = {.size = sizeof archive};
    if (CHECK_OK(plait_load(target.device, path, &archive)))
        CHECK_VALUES(archive.tensors[0].tensor, value);
    plait_archive_release(&archive);
}

/* A limit on the size of files stands for a full disk. Passing it also raises a signal. */
static plait_status save_without_room(const char *path, plait_tensor x, void (*handler)(int)) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, handler);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
    plait_status status = save(path, x);
    setrlimit(RLIMIT_FSIZE, &limit);
    return status;
}

static void interrupted_saves_keep_the_old_file(void) {
    plait_tensor large = evaluated(counting(PLAIT_F32, 1000));
    plait_tensor faulty = plait_take(large, VECTOR(PLAIT_I32, 1000), 0);
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        CHECK_OK(save(PATHS[i], VECTOR(PLAIT_F32, 7)));
        CHECK_STATUS(save_without_room(PATHS[i], large, SIG_IGN), PLAIT_ERROR_FILE);
        CHECK_MESSAGE("File too large");
        CHECK_STATUS(save(PATHS[i], faulty), PLAIT_ERROR_INDEX);
        CHECK_EQUAL(scratch_remove(".plait-*"), 0);
        check_holds(PATHS[i], 7);

        pid_t child = fork();
        if (child == 0) _exit(save_without_room(PATHS[i], large, die));
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status));
        check_holds(PATHS[i], 7);
        scratch_remove(".plait-*");
    }
}

static unsigned mode_of(const char *path) {
    struct stat facts;
    assert_int_equal(lstat(path, &facts), 0);
    return facts.st_mode;
}

static void links_and_permissions(void) {
    umask(027);
    assert_int_equal(symlink("real", "link") | symlink("./link", "outer") | symlink("loop", "loop"),
                     0);
    CHECK_OK(plait_save_npy("outer", plait_int(1)));
    CHECK_EQUAL(mode_of("real"), S_IFREG | 0640);
    chmod("real", 0606);
    CHECK_OK(plait_save_npy("outer", plait_int(2)));
    CHECK_EQUAL(mode_of("real"), S_IFREG | 0606);
    assert_true(S_ISLNK(mode_of("outer")) && S_ISLNK(mode_of("link")));
    check_holds("real", 2);
    CHECK_STATUS(plait_save_npy("loop", plait_int(3)), PLAIT_ERROR_FILE);
    chmod("real", 0400);
    CHECK_STATUS(plait_save_npy("real", plait_int(4)), geteuid() ? PLAIT_ERROR_FILE : PLAIT_OK);
}

int main(void) {
    static const Test tests[] = {TEST(bad_npy_headers),
                                 TEST(bad_safetensors_headers),
                                 TEST(limits),
                                 TEST(every_truncation),
                                 TEST(bad_zip_entries),
                                 TEST(many_zip_end_records),
                                 TEST(bad_arguments),
                                 TEST(interrupted_saves_keep_the_old_file),
                                 TEST(links_and_permissions)};
    return scratch_enter() ? scratch_leave(run_on_host(tests, COUNT_OF(tests))) : 1;
}
