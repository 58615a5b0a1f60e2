/* Writes a wide picture whose every edge is as sharp as can be. */
#include <plait/io.h>
#include <plait/plait.h>

int main(int argc, char **argv) {
    enum { ROWS = 40, COLUMNS = 4001 };
    static unsigned char pixels[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i += 2) pixels[i] = 255;
    plait_device device = plait_device_open("cpu");
    plait_tensor picture = plait_from_host(device, PLAIT_U8, PLAIT_SHAPE(ROWS, COLUMNS), pixels);
    const bool is_saved = argc == 2 && plait_save_image(argv[1], picture, NULL) == PLAIT_OK;
    plait_release(picture);
    plait_device_close(device);
    return !is_saved;
}
