/* Stands in for plait_read() in a copy of the command, to imitate a faulty device. The read whose
 * number is in the variable SPOILT_READ gets one wrong bit in its last element. */
#undef plait_read
#include <plait/plait.h>

#include <stdio.h>
#include <stdlib.h>

plait_status spoilt_read(plait_tensor x, void *out, size_t bytes) {
    static long reads;
    const char *chosen = getenv("SPOILT_READ");
    plait_status status = plait_read(x, out, bytes);
    fprintf(stderr, "read %ld\n", ++reads);
    if (status != PLAIT_OK || !chosen || strtol(chosen, NULL, 10) != reads) return status;

    /* About a part in a hundred of an f32, and far less of an f64. A zero becomes a subnormal. */
    plait_dtype dtype = plait_dtype_of(x);
    size_t byte = dtype == PLAIT_F32 || dtype == PLAIT_F64 ? 2 : 0;
    ((unsigned char *)out)[bytes - plait_dtype_size(dtype) + byte] ^= 1;
    return status;
}
