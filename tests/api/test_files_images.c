/* PNG and JPEG files: round trips, damage and limits. The Python tests compare with Pillow. */
#include "test_files_support.h"

#define LOAD(...)                                                                                  \
    (&(plait_load_image_options){.size = sizeof(plait_load_image_options), __VA_ARGS__})
#define SAVE(...)                                                                                  \
    (&(plait_save_image_options){.size = sizeof(plait_save_image_options), __VA_ARGS__})

static plait_tensor load(const char *path) {
    return plait_load_image(target.device, path, NULL);
}

static void png_loses_nothing(void) {
    for (int channels = 1; channels <= 4; channels++) {
        for (plait_dtype dtype = PLAIT_U8; dtype <= PLAIT_U16; dtype++) {
            if (!case_begin("%d of %s", channels, plait_dtype_name(dtype))) continue;
            Array *image = array_random(dtype, PLAIT_SHAPE(97, 113, channels), VALUES_ORDINARY);
            CHECK_OK(plait_save_image("x.PNG", array_upload(image, target.device), NULL));
            check_tensor("pixels", load("x.PNG"), image);
        }
    }
    CHECK_OK(
        plait_save_image("x", TENSOR(PLAIT_U8, PLAIT_SHAPE(1, 2), 3, 4), SAVE(PLAIT_FILE_PNG)));
    CHECK_VALUES(plait_load_image(target.device, "x", LOAD(4)), 3, 3, 3, 255, 4, 4, 4, 255);
}

static void jpeg_loses_little(void) {
    Array *image = array_random(PLAIT_U8, PLAIT_SHAPE(190, 201, 1), VALUES_ORDINARY);
    CHECK_OK(plait_save_image("x.jpg", array_upload(image, target.device), SAVE(.quality = 100)));
    const Array *loaded = array_download(load("x.jpg"));
    assert_true(shape_equal(loaded->shape, image->shape));
    for (int64_t i = 0; i < image->size; i++)
        CHECK_RANGE(loaded->at[i].whole - image->at[i].whole, -2, 2);
}

/* Refused or not, no damage may crash, leak or print. */
static void damage_is_survived(void) {
    if (!target_is_cpu()) return;
    static const char *const PATHS[] = {"x.png", "x.jpeg"};
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        Array *image = array_random(PLAIT_U8, PLAIT_SHAPE(5, 9, 3), VALUES_ORDINARY);
        CHECK_OK(plait_save_image(PATHS[i], array_upload(image, target.device), NULL));
        unsigned char bytes[1024];
        const size_t size = read_whole(PATHS[i], bytes, sizeof bytes);
        for (size_t at = 0; at < size; at++) {
            remove("y");
            write_bytes("y", "ab", bytes, at);
            CHECK_ERROR(load("y"), PLAIT_ERROR_FILE);
            bytes[at] ^= 0x14;
            write_bytes("y", "ab", bytes + at, size - at);
            bytes[at] ^= 0x14;
            plait_tensor spoilt = load("y");
            const bool is_refused = plait_status_of(spoilt) == PLAIT_ERROR_FILE ||
                                    plait_status_of(spoilt) == PLAIT_ERROR_UNSUPPORTED;
            /* Only PNG has checksums. */
            assert_true(is_refused || (i == 1 && plait_status_of(spoilt) == PLAIT_OK));
            plait_release(spoilt);
        }
    }
}

static void mistakes_keep_the_old_file(void) {
    plait_tensor image = ONES(PLAIT_U8, 2, 2, 3);
    CHECK_OK(plait_save_image("x.jpg", image, NULL));
    CHECK_STATUS(plait_save_image("x.jpg", ONES(PLAIT_U16, 2, 2), NULL), PLAIT_ERROR_DTYPE);
    CHECK_STATUS(plait_save_image("x.png", ONES(PLAIT_F32, 2, 2), NULL), PLAIT_ERROR_DTYPE);
    CHECK_STATUS(plait_save_image("x.jpg", ONES(PLAIT_U8, 2, 2, 4), NULL), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("alpha");
    CHECK_STATUS(plait_save_image("x.jpg", ONES(PLAIT_U8, 2, 0), NULL), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_save_image("x.png", ONES(PLAIT_U8, 3, 2, 5), NULL), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_save_image("x.png", ONES(PLAIT_U8, 3), NULL), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_save_image("x.jpg", ONES(PLAIT_U8, 1, 65501), NULL),
                 PLAIT_ERROR_UNSUPPORTED);
    CHECK_STATUS(plait_save_image("x.png", ONES(PLAIT_U8, 16384, 16385), NULL),
                 PLAIT_ERROR_UNSUPPORTED);
    CHECK_STATUS(plait_save_image("x.jpg", image, SAVE(.quality = 101)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_save_image("x.npy", image, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_save_image("x.jpg", NO_TENSOR, NULL), PLAIT_ERROR_HANDLE);
    CHECK_VALUES(load("x.jpg"), 1);
    CHECK_ERROR(plait_load_image(target.device, "x.jpg", LOAD(5)), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_save_npy("x.npy", image));
    CHECK_ERROR(load("x.npy"), PLAIT_ERROR_FILE);
    CHECK_MESSAGE("not an image");
}

int main(int argc, char **argv) {
    static const Test TESTS[] = {TEST(png_loses_nothing), TEST(jpeg_loses_little),
                                 TEST(damage_is_survived), TEST(mistakes_keep_the_old_file)};
    if (!scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANT_PLAIN, TESTS, COUNT_OF(TESTS)));
}
