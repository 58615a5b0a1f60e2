/* Compiles kernel-language programs all the way to CUDA machine code, with no GPU and no driver.
 *
 * Usage: nvrtc_check [--limit N] [--chip 90] [--toolkit 12] FOLDER...
 *
 * It takes each folder's *.pk and *.user files, such as those that the library writes to
 * PLAIT_DUMP_DIR, or a seeded sample of N of them, and the library's kernel for textures. It fails
 * if one does not compile, if there are none, or if NVRTC is missing. A *.user file has its
 * constants' defaults, and is passed over if the kernel language refuses it with those. */
#include "backend/backend.h"
#include "backend/cuda/compiler.h"
#include "core/error.h"
#include "core/philox.h"
#include "core/system.h"
#include "kernel/compile.h"
#include "kernel/user.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 16 << 20, SAMPLE_SEED = 1 };

typedef LIST(char *) Paths;

static long limit = LONG_MAX, chip = 90, toolkit = CUDA_NEWEST_MAJOR;

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, extension) == 0;
}

static bool list_programs(const char *folder, Paths *paths) {
    DIR *listing = opendir(folder);
    bool is_listed = listing != NULL;
    while (is_listed) {
        const struct dirent *entry = readdir(listing);
        if (!entry) break;
        if (!has_extension(entry->d_name, ".pk") && !has_extension(entry->d_name, ".user"))
            continue;
        Bytes path = {0};
        bytes_print(&path, "%s/%s", folder, entry->d_name);
        is_listed = !path.failed && LIST_PUSH(*paths, path.data);
        if (!is_listed) bytes_free(&path);
    }
    if (listing) closedir(listing);
    if (!is_listed) fprintf(stderr, "nvrtc_check: cannot list the folder %s\n", folder);
    return is_listed;
}

static long *find_option(const char *name) {
    if (strcmp(name, "--limit") == 0) return &limit;
    if (strcmp(name, "--chip") == 0) return &chip;
    return strcmp(name, "--toolkit") == 0 ? &toolkit : NULL;
}

static bool parse_arguments(int count, char **arguments, Paths *paths) {
    bool is_valid = count > 1;
    for (int i = 1; i < count && is_valid; i++) {
        long *option = find_option(arguments[i]);
        if (option) {
            char *end = NULL;
            *option = ++i < count ? strtol(arguments[i], &end, 10) : 0;
            is_valid = *option > 0 && *end == '\0';
        } else if (!list_programs(arguments[i], paths)) {
            return false;
        }
    }
    if (!is_valid)
        fprintf(stderr, "usage: nvrtc_check [--limit N] [--chip 90] [--toolkit 12] FOLDER...\n");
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
    return cuda_target((int)chip, UINT64_C(80) << 30);
}

/* Takes over an `ir` whose making ended with `status`. */
static bool assembles(const CudaCompiler *compiler, const char *name, plait_status status, Ir *ir) {
    const Target target = chip_target();
    Bytes code = {0};
    Bytes cubin = {0};
    if (status == PLAIT_OK) status = CUDA_BACKEND.generate(ir, &target, &code);
    if (status == PLAIT_OK) status = cuda_compile(compiler, ir->name, code.data, (int)chip, &cubin);
    if (status != PLAIT_OK) fprintf(stderr, "%s: %s\n", name, error_detail());
    ir_free(ir);
    bytes_free(&cubin);
    bytes_free(&code);
    return status == PLAIT_OK;
}

typedef enum { COMPILED, FAILED, PASSED_OVER, OUTCOME_COUNT } Outcome;

static Outcome compile_file(const CudaCompiler *compiler, const char *path) {
    const Target target = chip_target();
    const bool is_users = has_extension(path, ".user");
    Bytes text = {0};
    Ir ir = {0};
    plait_status status = file_read(path, MAX_SOURCE_BYTES, &text)
                              ? PLAIT_OK
                              : FAIL(PLAIT_ERROR_FILE, "cannot read the file");
    const UserSource source = {text.data, .is_checked = true, .is_trusted = true};
    if (status == PLAIT_OK)
        status = is_users ? user_compile(&source, &target, &ir)
                          : kernel_compile(text.data, &target, &ir);
    bytes_free(&text);
    if (is_users && (status == PLAIT_ERROR_KERNEL || status == PLAIT_ERROR_UNSUPPORTED))
        return PASSED_OVER;
    return assembles(compiler, path, status, &ir) ? COMPILED : FAILED;
}

/* No template has a texture, and a *.user file has one rank at most. */
static bool textures_compile(const CudaCompiler *compiler, const char *rank) {
    static const char NAME[] = "texture_sample.pk";
    const Target target = chip_target();
    const UserSource source = {kernel_file(NAME), &(plait_constant){"RANK", rank},
                               .constant_count = 1};
    Ir ir = {0};
    return assembles(compiler, NAME, user_compile(&source, &target, &ir), &ir);
}

static bool check_programs(Paths *paths) {
    if (!paths->count) {
        fprintf(stderr, "nvrtc_check: found no *.pk or *.user file\n");
        return false;
    }
    CudaCompiler compiler;
    if (!cuda_compiler_load(&compiler, (int)toolkit)) {
        fprintf(stderr, "nvrtc_check: found no NVRTC of CUDA %d or later\n", CUDA_OLDEST_MAJOR);
        return false;
    }
    size_t count = (size_t)min_i64(limit, (int64_t)paths->count);
    choose_sample(paths, count);
    size_t tally[OUTCOME_COUNT] = {0};
#pragma omp parallel for schedule(dynamic) reduction(+ : tally[:OUTCOME_COUNT])
    for (size_t i = 0; i < count; i++) tally[compile_file(&compiler, paths->items[i])]++;
    printf("NVRTC %d.%d, sm_%ld: %zu compiled, %zu failed, %zu passed over, %zu left out of the "
           "sample\n",
           compiler.major, compiler.minor, chip, tally[COMPILED], tally[FAILED], tally[PASSED_OVER],
           paths->count - count);
    return !tally[FAILED] && textures_compile(&compiler, "2") && textures_compile(&compiler, "3");
}

int main(int count, char **arguments) {
    Paths paths = {0};
    bool has_passed = parse_arguments(count, arguments, &paths) && check_programs(&paths);
    for (size_t i = 0; i < paths.count; i++) free(paths.items[i]);
    free((void *)paths.items);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
