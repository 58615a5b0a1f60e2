/* For LD_AUDIT. Makes glibc's loader find no library but those that a program is known to link,
 * wherever it looks, as on a machine with no driver, toolkit or BLAS. */
#include <stdint.h>
#include <string.h>

unsigned la_version(unsigned version) {
    return version;
}

const char *la_objsearch(const char *path, const uintptr_t *cookie, unsigned flag) {
    static const char *const PRESENT[] = {"libplait.", "libcjson.",   "libc.",
                                          "libm.",     "libdl.",      "libgomp.",
                                          "libomp.",   "libpthread.", "ld-"};
    (void)cookie;
    (void)flag;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < sizeof PRESENT / sizeof *PRESENT; i++) {
        if (strncmp(name, PRESENT[i], strlen(PRESENT[i])) == 0) return path;
    }
    return NULL;
}
