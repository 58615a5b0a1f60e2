/* A user of plait-io. It prints what examples/hello.c does, by way of a file. */
#include <plait/io.h>
#include <plait/plait.h>
#include <stdio.h>

int main(void) {
    float values[] = {5.674814F, 14.996790F}, loaded[2];
    plait_device device = plait_device_open("cpu");
    plait_named_tensor named = {"x", plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(2), values)};
    plait_archive archive = {sizeof archive, PLAIT_FILE_BY_NAME, &named, 1, NULL, 0};
    if (plait_save("x.npz", &archive) != PLAIT_OK ||
        plait_load(device, "x.npz", &archive) != PLAIT_OK ||
        plait_read(plait_archive_find(&archive, "x"), loaded, sizeof loaded) != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error());
        return 1;
    }
    printf("%f %f\n", loaded[0], loaded[1]);
    return 0;
}
