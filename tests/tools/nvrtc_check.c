/* Compiles kernel-language programs all the way to CUDA machine code, with no GPU and no driver.
 *
 * Usage: nvrtc_check [--limit N] FOLDER...
 *
 * It takes each folder's *.pk files, such as those that the library writes to PLAIT_DUMP_DIR, or a
 * seeded sample of N of them, and the library's kernel for textures. It fails if one does not
 * compile, if there are none, or if NVRTC is missing. */
#include "backend/backend.h"
#include "backend/cuda/compiler.h"
#include "core/error.h"
#include "core/philox.h"
#include "core/system.h"
#include "kernel/compile.h"
#include "kernel/user.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHIP = 90, MAX_SOURCE_BYTES = 16 << 20, SAMPLE_SEED = 1 };

typedef LIST(char *) Paths;

static bool list_programs(const char *folder, Paths *paths) {
    DIR *listing = opendir(folder);
    bool is_listed = listing != NULL;
    while (is_listed) {
        const struct dirent *entry = readdir(listing);
        if (!entry) break;
        const char *extension = strrchr(entry->d_name, '.');
        if (!extension || strcmp(extension, ".pk") != 0) continue;
        Bytes path = {0};
        bytes_print(&path, "%s/%s", folder, entry->d_name);
        is_listed = !path.failed && LIST_PUSH(*paths, path.data);
        if (!is_listed) bytes_free(&path);
    }
    if (listing) closedir(listing);
    if (!is_listed) fprintf(stderr, "nvrtc_check: cannot list the folder %s\n", folder);
    return is_listed;
}

static bool parse_arguments(int count, char **arguments, Paths *paths, size_t *limit) {
    bool is_valid = count > 1;
    for (int i = 1; i < count && is_valid; i++) {
        if (strcmp(arguments[i], "--limit") == 0) {
            char *end = NULL;
            long value = ++i < count ? strtol(arguments[i], &end, 10) : 0;
            is_valid = value > 0 && *end == '\0';
            *limit = (size_t)value;
        } else if (!list_programs(arguments[i], paths)) {
            return false;
        }
    }
    if (!is_valid) fprintf(stderr, "usage: nvrtc_check [--limit N] FOLDER...\n");
    return is_valid;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Moves a sample to the front. Sorting first makes it independent of the file system's order. */
static void choose_sample(Paths *paths, size_t count) {
    qsort((void *)paths->items, paths->count, sizeof(char *), compare_paths);
    for (size_t i = 0; i < count; i++) {
        size_t chosen = i + philox_word(SAMPLE_SEED, i) % (paths->count - i);
        char *path = paths->items[chosen];
        paths->items[chosen] = paths->items[i];
        paths->items[i] = path;
    }
}

static Target chip_target(void) {
    return cuda_target(CHIP, UINT64_C(80) << 30);
}

/* Takes over an `ir` whose making ended with `status`. */
static bool assembles(const CudaCompiler *compiler, const char *name, plait_status status, Ir *ir) {
    const Target target = chip_target();
    Bytes code = {0};
    Bytes cubin = {0};
    if (status == PLAIT_OK) status = CUDA_BACKEND.generate(ir, &target, &code);
    if (status == PLAIT_OK) status = cuda_compile(compiler, ir->name, code.data, CHIP, &cubin);
    if (status != PLAIT_OK) fprintf(stderr, "%s: %s\n", name, error_detail());
    ir_free(ir);
    bytes_free(&cubin);
    bytes_free(&code);
    return status == PLAIT_OK;
}

static bool compiles(const CudaCompiler *compiler, const char *path) {
    const Target target = chip_target();
    Bytes source = {0};
    Ir ir = {0};
    plait_status status = file_read(path, MAX_SOURCE_BYTES, &source)
                              ? kernel_compile(source.data, &target, &ir)
                              : FAIL(PLAIT_ERROR_ARGUMENT, "cannot read the file");
    bytes_free(&source);
    return assembles(compiler, path, status, &ir);
}

/* No template has a texture, so no *.pk file does. */
static bool textures_compile(const CudaCompiler *compiler, const char *rank) {
    static const char NAME[] = "texture_sample.pk";
    const Target target = chip_target();
    const UserSource source = {kernel_file(NAME), &(plait_constant){"RANK", rank},
                               .constant_count = 1};
    Ir ir = {0};
    return assembles(compiler, NAME, user_compile(&source, &target, &ir), &ir);
}

static bool check_programs(Paths *paths, size_t limit) {
    if (!paths->count) {
        fprintf(stderr, "nvrtc_check: found no *.pk file\n");
        return false;
    }
    CudaCompiler compiler;
    if (!cuda_compiler_load(&compiler, CUDA_NEWEST_MAJOR)) {
        fprintf(stderr, "nvrtc_check: found no NVRTC of CUDA %d or later\n", CUDA_OLDEST_MAJOR);
        return false;
    }
    size_t count = limit < paths->count ? limit : paths->count;
    choose_sample(paths, count);
    size_t failures = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
    for (size_t i = 0; i < count; i++) failures += !compiles(&compiler, paths->items[i]);
    printf("NVRTC %d.%d, sm_%d: %zu compiled, %zu failed, %zu left out of the sample\n",
           compiler.major, compiler.minor, CHIP, count - failures, failures, paths->count - count);
    return failures == 0 && textures_compile(&compiler, "2") && textures_compile(&compiler, "3");
}

int main(int count, char **arguments) {
    Paths paths = {0};
    size_t limit = SIZE_MAX;
    bool has_passed =
        parse_arguments(count, arguments, &paths, &limit) && check_programs(&paths, limit);
    for (size_t i = 0; i < paths.count; i++) free(paths.items[i]);
    free((void *)paths.items);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
