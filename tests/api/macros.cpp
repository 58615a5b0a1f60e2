// The headers' macros from C++: with no arguments, and with integers of mixed types.
#include <plait/plait.h>

#include <cstdio>

int main() {
    const float value = 7;
    const size_t rows = 2;
    plait_device device = plait_device_open("cpu");
    plait_scope scope = plait_scope_begin();

    plait_tensor scalar = plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(), &value);
    plait_tensor matrix = plait_broadcast_to(scalar, PLAIT_SHAPE(rows, 3));
    plait_tensor unreduced = plait_sum(matrix, PLAIT_AXES());
    plait_tensor columns = plait_sum(unreduced, plait_keepdims(PLAIT_AXES(-2)));
    double total = 0;
    bool passed = plait_read_scalar(plait_sum(columns, PLAIT_ALL_AXES), &total) == PLAIT_OK &&
                  total == 42 && plait_shape_of(scalar).rank == 0 &&
                  plait_size_of(unreduced) == 6 && plait_shape_of(columns).dims[1] == 3;
    if (!passed) std::fprintf(stderr, "wrong shapes, or total %g: %s\n", total, plait_last_error());

    plait_scope_end(scope);
    plait_device_close(device);
    return passed ? 0 : 1;
}
