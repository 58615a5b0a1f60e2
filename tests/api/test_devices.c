/* Listing, choosing, opening and closing devices, and the names of things. */
#include "support/harness.h"

#ifdef _WIN32
#define setenv(name, value, overwrite) _putenv_s(name, value)
#define unsetenv(name) _putenv_s(name, "")
#endif

static void names(void) {
    static const char *const dtypes[] = {"invalid", "bool", "i8",  "i16", "i32",  "i64", "u8",
                                         "u16",     "u32",  "u64", "f16", "bf16", "f32", "f64"};
    FOR_EACH_DTYPE(dtype) {
        assert_string_equal(plait_dtype_name(dtype), dtypes[dtype]);
        CHECK_EQUAL(8 * plait_dtype_size(dtype), dtype_bits(dtype));
    }
    assert_string_equal(plait_dtype_name((plait_dtype)99), "invalid");
    CHECK_EQUAL(plait_dtype_size(PLAIT_NO_DTYPE), 0);
    assert_string_equal(plait_version(), PLAIT_VERSION);
    assert_string_equal(plait_status_name(PLAIT_ERROR_MEMORY), "out of memory");
    assert_non_null(plait_status_name((plait_status)99));
    assert_string_equal(plait_feature_name(PLAIT_FEATURE_F64), "f64");
    for (uint64_t bit = 1; bit <= PLAIT_FEATURE_F32_TEXTURES; bit *= 2)
        assert_non_null(plait_feature_name(bit));
    assert_null(plait_feature_name(0));
    assert_null(plait_feature_name(1ULL << 62));
}

static void back_ends_are_present_or_explained(void) {
    size_t devices = 0;
    plait_backend_info backend = {.size = sizeof backend};
    for (size_t i = 0; i < plait_backend_count(); i++) {
        CHECK_OK(plait_backend_at(i, &backend));
        devices += backend.device_count;
        assert_true((backend.reason[0] != '\0') == (backend.device_count == 0));
        if (backend.device_count > 0) continue;
        assert_true(backend.remedy[0] != '\0');
        CHECK_STATUS(plait_device_status(plait_device_open(backend.name)), PLAIT_ERROR_NO_DEVICE);
        CHECK_MESSAGE(backend.reason);
    }
    CHECK_EQUAL(plait_device_count(), devices);
    CHECK_STATUS(plait_backend_at(plait_backend_count(), &backend), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_backend_at(0, NULL), PLAIT_ERROR_ARGUMENT);
}

static plait_device_info opened(const char *selector) {
    plait_device_info info = {.size = sizeof info};
    plait_device device = plait_device_open(selector);
    CHECK_OK(plait_device_describe(device, &info));
    CHECK_OK(plait_device_close(device));
    return info;
}

static void listed_devices_open(void) {
    plait_device_info listed = {.size = sizeof listed};
    for (size_t i = 0; i < plait_device_count(); i++) {
        CHECK_OK(plait_device_at(i, &listed));
        plait_device_info info = opened(listed.selector);
        assert_string_equal(info.name, listed.name);
        assert_string_equal(info.selector, listed.selector);
        CHECK_EQUAL(info.kind, listed.kind);
        assert_true(listed.name[0] && listed.memory_bytes > 0 && listed.max_tensor_bytes > 0);
    }
    CHECK_STATUS(plait_device_at(plait_device_count(), &listed), PLAIT_ERROR_ARGUMENT);
}

static void auto_takes_a_real_gpu_or_the_cpu(void) {
    bool has_gpu = false;
    plait_device_info info = {.size = sizeof info};
    for (size_t i = 0; i < plait_device_count(); i++) {
        CHECK_OK(plait_device_at(i, &info));
        has_gpu |=
            info.kind == PLAIT_DEVICE_DISCRETE_GPU || info.kind == PLAIT_DEVICE_INTEGRATED_GPU;
    }
    unsetenv("PLAIT_DEVICE");
    plait_device_kind kind = opened("auto").kind;
    assert_true(kind != PLAIT_DEVICE_SOFTWARE_GPU && (kind != PLAIT_DEVICE_CPU) == has_gpu);

    setenv("PLAIT_DEVICE", info.selector, 1);
    plait_device_info chosen = opened(NULL);
    assert_string_equal(chosen.selector, info.selector);
    setenv("PLAIT_DEVICE", "abacus", 1);
    CHECK_STATUS(plait_device_status(plait_device_open("auto")), PLAIT_ERROR_NO_DEVICE);
    CHECK_MESSAGE("abacus");
    CHECK_EQUAL(opened("cpu").kind, PLAIT_DEVICE_CPU);
    setenv("PLAIT_DEVICE", "auto", 1);
    CHECK_EQUAL(opened("auto").kind, kind);
    unsetenv("PLAIT_DEVICE");
}

static void missing_devices(void) {
    static const char *const selectors[] = {"abacus", "cuda:99",   "vulkan:99", "cpu:7",
                                            "cpu:",   "vulkan:-1", "cpu:0x",    "cp"};
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        plait_device device = plait_device_open(selectors[i]);
        check_status(selectors[i], plait_device_sync(device), PLAIT_ERROR_NO_DEVICE);
        CHECK_READ(sum_of(plait_ones(device, PLAIT_F32, PLAIT_SHAPE(2))), PLAIT_ERROR_NO_DEVICE);
        char backend[16];
        snprintf(backend, sizeof backend, "%.*s", (int)strcspn(selectors[i], ":"), selectors[i]);
        CHECK_MESSAGE(backend);
        CHECK_OK(plait_device_close(device));
    }
    CHECK_VALUES(sum_of(ONES(PLAIT_F32, 2)), 2);
}

static void blanks_around_selectors_are_ignored(void) {
    plait_device_info info = opened(" cpu:0\t+ cpu\r\n");
    assert_string_equal(info.selector, "cpu+cpu");
    setenv("PLAIT_DEVICE", "cpu + cpu ", 1);
    info = opened("auto+cpu");
    assert_string_equal(info.selector, "cpu+cpu+cpu");
    unsetenv("PLAIT_DEVICE");
    CHECK_STATUS(plait_device_status(plait_device_open("cpu+ ")), PLAIT_ERROR_NO_DEVICE);
}

static void selectors_have_limits(void) {
    char selector[1026] = "cpu+cpu:";
    memset(selector + 8, '0', 1016);
    CHECK_EQUAL(opened(selector).kind, PLAIT_DEVICE_GROUP);
    selector[1023] = 'x';
    CHECK_STATUS(plait_device_status(plait_device_open(selector)), PLAIT_ERROR_NO_DEVICE);
    selector[1024] = '0';
    CHECK_STATUS(plait_device_status(plait_device_open(selector)), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("at most 1024 characters");
    for (size_t i = 0; i <= PLAIT_MAX_MEMBERS; i++) memcpy(selector + 4 * i, "cpu+", 4);
    selector[4 * PLAIT_MAX_MEMBERS + 3] = '\0';
    CHECK_STATUS(plait_device_status(plait_device_open(selector)), PLAIT_ERROR_ARGUMENT);
    selector[4 * PLAIT_MAX_MEMBERS - 1] = '\0';
    CHECK_EQUAL(opened(selector).kind, PLAIT_DEVICE_GROUP);
}

static void handles_share_a_device_unless_options_differ(void) {
    plait_device_options options = {.size = sizeof options, .no_vendor_libraries = true};
    plait_device same = plait_device_open("cpu"), other = plait_device_open_with("cpu", &options);
    plait_tensor x = ONES(PLAIT_F32, 2), elsewhere = plait_ones(other, PLAIT_F32, PLAIT_SHAPE(2));
    CHECK_VALUES(plait_add(x, plait_ones(same, PLAIT_F32, PLAIT_SHAPE(2))), 2, 2);
    CHECK_ERROR(plait_add(x, elsewhere), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("device");
    CHECK_OK(plait_device_close(same));
    CHECK_STATUS(plait_device_close(same), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_ones(same, PLAIT_F32, PLAIT_SHAPE(2)), PLAIT_ERROR_HANDLE);
    CHECK_OK(plait_device_close((plait_device){0}));

    /* The tensor keeps its device alive. */
    CHECK_OK(plait_device_close(other));
    other = plait_device_of(elsewhere);
    CHECK_VALUES(plait_add(plait_to_device(x, other), elsewhere), 2, 2);
    CHECK_OK(plait_device_close(other));
}

static void structs_of_other_versions(void) {
    plait_device_stats older = {.size = offsetof(plait_device_stats, allocations),
                                .allocations = 77};
    CHECK_OK(plait_device_measure(target.device, &older));
    CHECK_EQUAL(older.allocations, 77);
    plait_device_options options = {.size = offsetof(plait_device_options, no_fusion),
                                    .portable_floor = true};
    plait_device plain = plait_device_open_with("cpu", &options);
    CHECK_VALUES(plait_add(ONES(PLAIT_F32, 1), plait_ones(plain, PLAIT_F32, PLAIT_SHAPE(1))), 2);
    CHECK_OK(plait_device_close(plain));
    CHECK_STATUS(plait_device_measure(target.device, &(plait_device_stats){0}),
                 PLAIT_ERROR_ARGUMENT);
}

int main(void) {
    static const Test tests[] = {TEST(names),
                                 TEST(back_ends_are_present_or_explained),
                                 TEST(listed_devices_open),
                                 TEST(auto_takes_a_real_gpu_or_the_cpu),
                                 TEST(missing_devices),
                                 TEST(blanks_around_selectors_are_ignored),
                                 TEST(selectors_have_limits),
                                 TEST(handles_share_a_device_unless_options_differ),
                                 TEST(structs_of_other_versions)};
    return run_on_host(tests, COUNT_OF(tests));
}
