/* The smallest whole program: one expression, one read and one check for errors. */
// clang-format off
#include <plait/plait.h>
#include <stdio.h>

int main(void) {
    const float data[] = {1, 2, 3, 4, 5, 6};
    float out[2];
    plait_device device = plait_device_open("auto");   /* or "cpu", "cuda:0", "vulkan:1", ... */
    plait_scope scope = plait_scope_begin();

    plait_tensor x = plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(2, 3), data);
    plait_tensor y = plait_sum(plait_mul(x, plait_tanh(x)), PLAIT_AXES(1));   /* one kernel */
    plait_status status = plait_read(y, out, sizeof out);

    if (status == PLAIT_OK) printf("%g %g\n", out[0], out[1]);
    else fprintf(stderr, "%s\n", plait_last_error());
    plait_scope_end(scope);
    plait_device_close(device);
    return status != PLAIT_OK;
}
