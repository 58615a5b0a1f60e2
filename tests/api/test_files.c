/* Tensors survive each file format, on each device. */
#include "test_files_support.h"

static const plait_file_format FORMATS[] = {PLAIT_FILE_NPY, PLAIT_FILE_NPZ, PLAIT_FILE_NPZ_DEFLATED,
                                            PLAIT_FILE_SAFETENSORS};

static void check_same_bits(plait_tensor got, plait_tensor expected) {
    if (!CHECK_OK(plait_status_of(got))) return;
    CHECK_EQUAL(plait_dtype_of(got), plait_dtype_of(expected));
    CHECK_EQUAL(shape_equal(plait_shape_of(got), plait_shape_of(expected)), true);
    size_t bytes = (size_t)plait_size_of(expected) * plait_dtype_size(plait_dtype_of(expected));
    char *both = allocate_zeroed(2 * bytes + 1);
    CHECK_OK(plait_read(got, both, bytes));
    CHECK_OK(plait_read(expected, both + bytes, bytes));
    CHECK_EQUAL(memcmp(both, both + bytes, bytes), 0);
    free(both);
}

static void check_round_trip(plait_file_format format, plait_tensor x) {
    plait_archive archive = {.size = sizeof archive};
    if (!CHECK_OK(save_as("file", format, x)) ||
        !CHECK_OK(plait_load(target.device, "file", &archive)))
        return;
    CHECK_EQUAL(archive.format, format);
    CHECK_EQUAL(archive.tensor_count, 1);
    check_same_bits(plait_archive_find(&archive, format == PLAIT_FILE_NPY ? "" : "x"), x);
    plait_archive_release(&archive);
}

/* Random bits, so floats include NaNs with payloads. */
static plait_tensor noise(plait_dtype dtype, plait_shape shape) {
    size_t bytes = (size_t)shape_size(shape) * plait_dtype_size(dtype);
    unsigned char *data = allocate_zeroed(bytes + 1);
    for (size_t i = 0; i < bytes; i++) data[i] = random_word() & (dtype == PLAIT_BOOL ? 1 : 255);
    plait_tensor x = plait_from_host(target.device, dtype, shape, data);
    free(data);
    return x;
}

static void every_dtype_and_size(void) {
    static const plait_shape shapes[] = {{0}, DIMS(0), DIMS(3, 0, 2), DIMS(7), DIMS(257, 257)};
    for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_COMPLEX128; dtype++) {
        if (!target_has(dtype == PLAIT_COMPLEX128 ? PLAIT_F64 : dtype)) continue;
        for (size_t i = 0; i < COUNT_OF(FORMATS) * COUNT_OF(shapes); i++) {
            plait_file_format format = FORMATS[i % COUNT_OF(FORMATS)];
            plait_shape shape = shapes[i / COUNT_OF(FORMATS)];
            if (!case_sample(4, "%s %s in format %d", plait_dtype_name(dtype), shape_text(shape),
                             format))
                continue;
            if (dtype == (format == PLAIT_FILE_SAFETENSORS ? PLAIT_COMPLEX128 : PLAIT_BF16)) {
                CHECK_STATUS(save_as("file", format, noise(dtype, shape)), PLAIT_ERROR_DTYPE);
                CHECK_MESSAGE(plait_dtype_name(dtype));
            } else {
                check_round_trip(format, noise(dtype, shape));
            }
        }
    }
}

static void views_lazy_values_and_scalars(void) {
    plait_tensor x = plait_reshape(counting(PLAIT_F32, 40000), PLAIT_SHAPE(200, 200));
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        check_round_trip(FORMATS[i], plait_matrix_transpose(evaluated(x)));
        check_round_trip(FORMATS[i], part_of(evaluated(x), 50, 190));
        check_round_trip(FORMATS[i], ONES(PLAIT_F32, 200, 200));
    }
    CHECK_OK(plait_save_npy("file", plait_int(-7)));
    CHECK_VALUES(plait_load_npy(target.device, "file"), -7);
}

static void fortran_order_byte_order_and_versions(void) {
    for (int version = 1; version <= 3; version++) {
        write_npy("file", version, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                  "\0\1\0\2\0\3\0\4\1\0\xFF\xFE", 12);
        plait_tensor x = plait_load_npy(target.device, "file");
        CHECK_EQUAL(shape_equal(plait_shape_of(x), PLAIT_SHAPE(2, 3)), true);
        CHECK_VALUES(x, 1, 3, 256, 2, 4, -2);
    }
    write_npy("file", 1, "{\"shape\":(1L,),\"fortran_order\":False,\"descr\":\">c8\"}",
              "\x3F\x80\0\0\xC0\0\0\0", 8);
    const float parts[] = {1, -2};
    check_same_bits(plait_load_npy(target.device, "file"),
                    plait_from_host(target.device, PLAIT_COMPLEX64, PLAIT_SHAPE(1), parts));
}

static void names_and_metadata(void) {
    const plait_named_tensor tensors[] = {{"", VECTOR(PLAIT_U8, 1)},
                                          {"a/b \"\\\n", VECTOR(PLAIT_F32, 2)},
                                          {"\xCE\xBB\xF0\x9F\x98\x80.npy", VECTOR(PLAIT_I64, 3)}};
    const plait_metadata note = {"cl\xC3\xA9", "a\tb"};
    for (size_t notes = 0; notes <= 1; notes++) {
        const char *path = notes ? "file.SafeTensors" : "file.npz";
        plait_archive archive = {sizeof archive, PLAIT_FILE_BY_NAME, tensors, 3, &note, notes};
        CHECK_OK(plait_save(path, &archive));
        plait_scope scope = plait_scope_begin();
        CHECK_OK(plait_load(target.device, path, &archive));
        plait_scope_end(scope);
        for (size_t i = 0; i < COUNT_OF(tensors); i++)
            CHECK_VALUES(plait_archive_find(&archive, tensors[i].name), i + 1);
        CHECK_ERROR(plait_archive_find(&archive, "absent"), PLAIT_ERROR_ARGUMENT);
        CHECK_MESSAGE("absent");
        if (CHECK_EQUAL(archive.metadata_count, notes) && notes) {
            assert_string_equal(archive.metadata[0].key, note.key);
            assert_string_equal(archive.metadata[0].value, note.value);
        }
        plait_archive_release(&archive);
        CHECK_OK(plait_save(path, &archive));
        CHECK_OK(plait_load(target.device, path, &archive));
        CHECK_EQUAL(archive.tensor_count, 0);
        plait_archive_release(&archive);
    }
}

static void f64_is_never_narrowed(void) {
    CHECK_OK(plait_save_npy("file", plait_float(0.1)));
    plait_tensor x = plait_load_npy(target.device, "file");
    if (target_has(PLAIT_F64))
        CHECK_VALUES(x, 0.1);
    else if (CHECK_ERROR(x, PLAIT_ERROR_UNSUPPORTED))
        CHECK_MESSAGE("f64");
}

/* The second tensor begins past 2^32. */
static void files_past_four_gibibytes(void) {
    if (!target.full || !target_is_cpu() || target.variant != VARIANT_PLAIN ||
        target.info.memory_bytes < UINT64_C(16) << 30)
        skip();
    const int64_t count = (INT64_C(1) << 32) + 9;
    for (size_t i = 1; i < COUNT_OF(FORMATS); i++) {
        if (!case_begin("format %d", FORMATS[i])) continue;
        const plait_named_tensor tensors[] = {
            {"a", with_part(ZEROS(PLAIT_U8, count), count - 1, count, plait_int(5))},
            {"b", VECTOR(PLAIT_U8, 1, 2)}};
        plait_archive archive = {sizeof archive, FORMATS[i], tensors, 2, NULL, 0};
        CHECK_OK(plait_save("file", &archive));
        plait_release(tensors[0].tensor);
        CHECK_OK(plait_load(target.device, "file", &archive));
        CHECK_VALUES(part_of(plait_archive_find(&archive, "a"), count - 2, count), 0, 5);
        CHECK_VALUES(plait_archive_find(&archive, "b"), 1, 2);
        plait_archive_release(&archive);
        remove("file");
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(every_dtype_and_size),
                                 TEST(views_lazy_values_and_scalars),
                                 TEST(fortran_order_byte_order_and_versions),
                                 TEST(names_and_metadata),
                                 TEST(f64_is_never_narrowed),
                                 TEST(files_past_four_gibibytes)};
    if (!scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests)));
}
