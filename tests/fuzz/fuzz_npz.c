/* An input that begins with "PK" is a whole file. Any other is put into a sound archive, so that it
 * gets past the checksums: it is entries that end at ENTRY_END, each a line with a name and then
 * its bytes. */
#include "files.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { ENTRY_END = '~', DEFLATE_MARK = 'z' };

#define NPY(dtype) "\x93NUMPY\1#4#{'descr':'" dtype "','fortran_order':False,'shape':(2,),}\n"

void plant_seeds(void) {
    plant_files(PLAIT_FILE_NPZ);
    plant_files(PLAIT_FILE_NPZ_DEFLATED);
    PLANT_TEXTS("a.npy\n" NPY("|u1") "ab~folder/\n~b\n" NPY(">i2") "abcd",
                "z\xFC.npy\n" NPY("|b1") "ab");
}

/* "#" stands for a zero byte, which a seed's text cannot hold. libzip may refuse the entry. */
static void add_entry(zip_t *zip, char *entry, size_t size) {
    char *data = memchr(entry, '\n', size);
    if (!data) return;
    *data++ = '\0';
    for (char *at = data; at < entry + size; at++) {
        if (*at == '#') *at = '\0';
    }
    zip_source_t *source = zip_source_buffer(zip, data, (size_t)(entry + size - data), 0);
    const zip_int64_t index = zip_file_add(zip, entry, source, 0);
    if (index < 0)
        zip_source_free(source);
    else if (*entry != DEFLATE_MARK)
        zip_set_file_compression(zip, (uint64_t)index, ZIP_CM_STORE, 0);
}

static void write_archive(zip_source_t *file, const char *input, size_t size) {
    char *entries = malloc(size + 1);
    zip_t *zip = zip_open_from_source(file, ZIP_TRUNCATE, NULL);
    CHECK(entries && zip);
    zip_source_keep(file);
    memcpy(entries, input, size);
    entries[size] = ENTRY_END;
    for (char *at = entries, *end = NULL; at < entries + size; at = end + 1) {
        end = memchr(at, ENTRY_END, (size_t)(entries + size + 1 - at));
        add_entry(zip, at, (size_t)(end - at));
    }
    if (zip_close(zip) != 0) zip_discard(zip);
    free(entries);
}

void try_input(const char *input, size_t size) {
    static char archive[1 << 20];
    if (strncmp(input, "PK", 2) == 0) {
        try_file(NULL, 0, input, size, NULL);
        return;
    }
    zip_source_t *file = zip_source_buffer_create(NULL, 0, 0, NULL);
    write_archive(file, input, size);
    if (zip_source_open(file) == 0) {
        const zip_int64_t length = zip_source_read(file, archive, sizeof archive);
        CHECK(length >= 0 && zip_source_close(file) == 0);
        try_file(NULL, 0, archive, (size_t)length, NULL);
    }
    zip_source_free(file);
}
