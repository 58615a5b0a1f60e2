/* An input that begins with "{" is a header up to its first line's end, and gets the right prefix
 * however it has changed. Any other is a whole file. */
#include "files.h"

#include <string.h>

void plant_seeds(void) {
    plant_files(PLAIT_FILE_NPY);
    PLANT_TEXTS("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\nabcdefghijkl",
                "{\"shape\":(1L,),\"descr\":\">c8\",\"fortran_order\":False}\nabcdefgh",
                "{'descr': '|b1', 'fortran_order': True, 'shape': (4294967296, 0, 7)}\n",
                "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}\n");
}

void try_input(const char *input, size_t size) {
    unsigned char prefix[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 2, 0, 0, 0, 0, 0};
    const uint32_t length = (uint32_t)strcspn(input, "\n") + 1;
    memcpy(prefix + sizeof prefix - sizeof length, &length, sizeof length);
    try_file(prefix, *input == '{' ? sizeof prefix : 0, input, size, NULL);
}
