/* What a user writes never reaches generated code, the name of a dump or a trace unchecked. */
#include "support/scratch.h"

#include <cjson/cJSON.h>

static const char *const ODD_NAMES[] = {"a\"b", "a\\b", "a\nb",  "../a",     "a*/b",
                                        "a b",  "%s%n", "a\x01", "\xc3\xa9", ""};

static void odd_names_are_refused(void) {
    for (size_t i = 0; i < COUNT_OF(ODD_NAMES); i++) {
        char source[128];
        snprintf(source, sizeof source, "buffer f32 y; kernel(1) void %s() {}", ODD_NAMES[i]);
        CHECK_STATUS(plait_kernel_status(plait_kernel_create(source, NULL)), PLAIT_ERROR_KERNEL);
        const plait_native_source native = {.size = sizeof native,
                                            .language = PLAIT_LANGUAGE_WGSL,
                                            .code = "",
                                            .entry = ODD_NAMES[i],
                                            .signature = "buffer f32 y;"};
        CHECK_STATUS(plait_kernel_status(plait_kernel_create_native(&native, NULL)),
                     PLAIT_ERROR_ARGUMENT);
        snprintf(source, sizeof source, "%s+%s%s", target.info.selector, target.info.selector,
                 *ODD_NAMES[i] ? ODD_NAMES[i] : "?");
        CHECK_STATUS(plait_device_status(plait_device_open(source)), PLAIT_ERROR_NO_DEVICE);
    }
}

static bool holds(const char *data, size_t size, const char *text) {
    for (size_t i = 0; i + strlen(text) <= size; i++)
        if (memcmp(data + i, text, strlen(text)) == 0) return true;
    return false;
}

static void check_trace(const char *kernel_name) {
    static const char PATH[] = "a \"%s\" trace";
    char text[4096] = "";
    CHECK_OK(plait_save_profile(PATH, &target.device, 1));
    FILE *file = fopen(PATH, "rb");
    assert_true(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    assert_int_equal(remove(PATH), 0);
    cJSON *trace = cJSON_Parse(text);
    const cJSON *event = NULL;
    int count = 0;
    cJSON_ArrayForEach(event, cJSON_GetObjectItem(trace, "traceEvents")) {
        count += strcmp(cJSON_GetStringValue(cJSON_GetObjectItem(event, "name")), kernel_name) == 0;
    }
    cJSON_Delete(trace);
    CHECK_EQUAL(count, 1);
    assert_null(strstr(text, "mine"));
}

/* The kernel's own name is an identifier, and is the only text that comes through. Here it is a
 * word that each driver's language has a use for. */
static void only_the_kernels_name_comes_through(void) {
    static const char SOURCE[] = "// mine \" \\\n"
                                 "/* mine\n#error mine */\n"
                                 "const i32 mine_constant = 1; typedef i32 mine_type;\n"
                                 "buffer mine_type mine_buffer; param i32 mine_param;\n"
                                 "shared i32 mine_shared[1];\n"
                                 "i32 mine_function(i32 mine_x) { return mine_x * mine_param; }\n"
                                 "kernel(1) void main() {\n"
                                 "    mine_shared[0] = mine_function(mine_constant);\n"
                                 "    mine_buffer[0] = mine_shared[0];\n"
                                 "}\n";
    const plait_kernel_options options = {
        .size = sizeof options,
        .constants = &(plait_constant){"mine_constant", "7 /* mine \"; } */"},
        .constant_count = 1};
    plait_kernel kernel = plait_kernel_create(SOURCE, &options);
    const plait_tensor arguments[] = {VECTOR(PLAIT_I32, 0), plait_int(6)};
    plait_tensor y = NO_TENSOR;
    setenv("PLAIT_DUMP_DIR", ".", 1);
    CHECK_OK(plait_device_profile(target.device, true));
    CHECK_OK(plait_launch(kernel, (plait_grid){1, 1, 1}, arguments, 2, &y, 1));
    CHECK_VALUES(y, 42);
    plait_kernel_release(kernel);

    plait_kernel_info info = {.size = sizeof info};
    CHECK_OK(plait_device_kernel(target.device, target_stats().kernels_built - 1, &info));
    assert_string_equal(info.name, "main");
    assert_true(target_is_cpu() || holds(info.code, info.code_bytes, "main"));
    assert_false(holds(info.code, info.code_bytes, "mine"));
    check_trace("main");
    CHECK_EQUAL(scratch_remove("main-????????????????.*"), target_is_cpu() ? 1 : 2);
    CHECK_EQUAL(scratch_remove("*"), 0);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(odd_names_are_refused),
                                 TEST(only_the_kernels_name_comes_through)};
    if (!scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests)));
}
