#include "files.h"

#include "io/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void plant_files(plait_file_format format) {
    static const plait_shape SHAPES[] = {{0, {0}}, {1, {3}}, {2, {2, 0}}, {3, {2, 1, 3}}};
    static const plait_metadata NOTES[] = {{"by", "caf\xC3\xA9"}, {"\"\n", ""}};
    for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_COMPLEX128; dtype++) {
        const plait_named_tensor tensors[] = {
            {"x", plait_ones(cpu(), dtype, SHAPES[dtype % COUNT_OF(SHAPES)])},
            {"layer/\xC3\xBC", plait_ones(cpu(), PLAIT_U8, SHAPES[1])}};
        const plait_archive archive = {.size = sizeof archive,
                                       .format = format,
                                       .tensors = tensors,
                                       .tensor_count = format == PLAIT_FILE_NPY ? 1 : 1 + dtype % 2,
                                       .metadata = NOTES,
                                       .metadata_count =
                                           format == PLAIT_FILE_SAFETENSORS ? dtype % 3 : 0};
        const plait_status status = plait_save(seed_path(), &archive);
        CHECK(status == PLAIT_OK || status == PLAIT_ERROR_DTYPE);
    }
}

static Output emptied_file(void) {
    static int descriptor = -1;
    if (descriptor < 0) descriptor = (int)syscall(SYS_memfd_create, "input", 0);
    CHECK(ftruncate(descriptor, 0) == 0);
    return (Output){.descriptor = descriptor};
}

static plait_status load(const Output *file, plait_archive *archive) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->descriptor);
    *archive = (plait_archive){.size = sizeof *archive};
    return plait_load(cpu(), path, archive);
}

static void check_same_tensor(plait_tensor a, plait_tensor b) {
    const plait_shape shape = plait_shape_of(a), other = plait_shape_of(b);
    CHECK(plait_dtype_of(a) == plait_dtype_of(b) && shape.rank == other.rank);
    CHECK(memcmp(shape.dims, other.dims, (size_t)shape.rank * sizeof *shape.dims) == 0);
    Elements first, second;
    CHECK(elements_fetch(a, &first) == PLAIT_OK && elements_fetch(b, &second) == PLAIT_OK);
    CHECK(memcmp(first.data, second.data, first.bytes) == 0);
    elements_release(&first);
    elements_release(&second);
}

static plait_status save(Output *file, plait_archive archive) {
    if (archive.format == PLAIT_FILE_NPY) return npy_save(file, &archive);
    if (archive.format == PLAIT_FILE_SAFETENSORS) return safetensors_save(file, &archive);
    archive.format = PLAIT_FILE_NPZ; /* Deflating is slow. */
    return npz_save(file, &archive);
}

static void check_round_trip(const plait_archive *archive) {
    Output file = emptied_file();
    plait_archive again;
    CHECK(save(&file, *archive) == PLAIT_OK && load(&file, &again) == PLAIT_OK);
    CHECK(again.tensor_count == archive->tensor_count);
    for (size_t i = 0; i < again.tensor_count; i++) {
        const plait_named_tensor *named = &again.tensors[i];
        check_same_tensor(named->tensor, plait_archive_find(archive, named->name));
    }
    CHECK(again.metadata_count == archive->metadata_count);
    for (size_t i = 0; i < again.metadata_count; i++) {
        const char *value = plait_archive_note(archive, again.metadata[i].key);
        CHECK(value && strcmp(value, again.metadata[i].value) == 0);
    }
    plait_archive_release(&again);
}

void try_file(const void *prefix, size_t prefix_size, const void *rest, size_t size,
              void (*visit)(const plait_archive *archive)) {
    Output file = emptied_file();
    CHECK(output_write(&file, prefix, prefix_size) == PLAIT_OK);
    CHECK(output_write(&file, rest, size) == PLAIT_OK);
    plait_archive archive;
    const plait_status status = load(&file, &archive);
    if (status != PLAIT_OK) {
        check_refusal(status);
        CHECK(status != PLAIT_ERROR_MEMORY && !archive.tensors && !archive.metadata);
        return;
    }
    if (archive.format < PLAIT_FILE_PNG) check_round_trip(&archive);
    if (visit) visit(&archive);
    plait_archive_release(&archive);
}
