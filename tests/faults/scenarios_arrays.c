/* Scenarios of devices and eager operations. */
#include "sweep.h"

static void opening(void) {
    plait_device_options options = target.options;
    options.deterministic = true;
    plait_device device = plait_device_open_with(target.info.selector, &options);
    plait_tensor x = plait_from_host(device, PLAIT_I32, PLAIT_SHAPE(2), (int32_t[]){1, 2});
    CHECK_OK(plait_device_close(device));
    NOTE(x);
}

static void building(void) {
    NOTE(plait_sum(plait_tanh(VARIED(2, 9)), PLAIT_AXES(1)));
}

/* The update may be made in the memory of its input, which a repeated read must not use twice. */
static void expressions(void) {
    plait_tensor x = VARIED(6, 40);
    plait_tensor next = plait_add(x, plait_int(1));
    plait_release(x);
    NOTE(plait_sub(next, plait_sum(plait_tanh(next), plait_keepdims(PLAIT_AXES(0)))));
    NOTE(next);
    NOTE(plait_abs(next));
}

static void products_and_scans(void) {
    plait_tensor x = VARIED(12, 20);
    NOTE(plait_softmax(plait_matmul(x, plait_matrix_transpose(x)), 1));
    NOTE(plait_cumulative_sum(x, 1, false));
    NOTE(plait_einsum("ij,kj,kl->il", (plait_tensor[]){x, x, x}, 3));
}

static void arranging(void) {
    plait_tensor x = VARIED(4, 6), parts[2];
    NOTE(plait_concat((plait_tensor[]){x, plait_flip(x, PLAIT_AXES(1))}, 2, 0));
    NOTE(plait_pad(x, (const int64_t[]){1, 1, 0, 2}, 4, PLAIT_PAD_REFLECT, NO_TENSOR));
    if (NOTE_STATUS(plait_split(x, 1, (const int64_t[]){2, 4}, 2, parts)))
        NOTE(plait_stack((plait_tensor[]){parts[1], parts[1]}, 2, 1));
    if (NOTE_STATUS(plait_meshgrid((plait_tensor[]){VARIED(2), VARIED(3)}, 2, true, parts)))
        NOTE(parts[0]);
}

static void indexing(void) {
    plait_tensor x = VARIED(8, 3), rows = INDICES(5, -1, 2);
    NOTE(plait_scatter_add(x, plait_expand_dims(rows, 1), plait_take(x, rows, 0), 0));
    float row[3];
    const plait_status status = plait_read(plait_take(x, INDICES(8), 0), row, sizeof row);
    if (status == PLAIT_OK) case_fail("an index out of range went unnoticed");
    if (status != PLAIT_ERROR_INDEX) NOTE_STATUS(status);
    NOTE(plait_take(x, INDICES(7), 0));
}

static void masks(void) {
    plait_tensor x = VARIED(8, 3);
    const plait_subscript mask = {.kind = PLAIT_SUBSCRIPT_TENSOR,
                                  .tensor = plait_greater(x, plait_int(0))};
    NOTE(plait_index(x, &mask, 1));
    NOTE(plait_index_update(x, &mask, 1, plait_int(2)));
}

static void sorting(void) {
    NOTE(plait_argsort(VARIED(3, 50), 1, false));
}

static void sets_and_statistics(void) {
    plait_tensor values, counts;
    if (NOTE_STATUS(plait_unique(INDICES(3, 1, 3, 2, 1), &values, NULL, NULL, &counts))) {
        NOTE(values);
        NOTE(counts);
    }
    if (NOTE_STATUS(plait_top_k(VARIED(40), 3, 0, true, &values, NULL))) NOTE(values);
    NOTE(plait_median(VARIED(9), PLAIT_ALL_AXES));
}

static void transforms(void) {
    NOTE(plait_rfft(VARIED(2, 24), PLAIT_AXES(1), NULL));
}

static void prime_transforms(void) {
    NOTE(plait_fft(VARIED(67), PLAIT_AXES(0), NULL));
    NOTE(plait_dct(VARIED(10), 2, PLAIT_AXES(0), NULL));
}

static void factorisations(void) {
    plait_tensor a = VARIED(4, 4), u, s, vh;
    NOTE(plait_solve(a, VARIED(4, 2)));
    if (NOTE_STATUS(plait_svd(a, false, &u, &s, &vh))) NOTE(s);
    if (NOTE_STATUS(plait_qr(a, false, &u, &vh))) NOTE(vh);
    if (NOTE_STATUS(plait_eigh(a, &s, &u))) NOTE(s);
}

static void sparse_and_random(void) {
    NOTE(plait_csr_matmul(INDICES(0, 1, 3), INDICES(2, 0, 1), VARIED(3), VARIED(3, 2)));
    NOTE(plait_random_normal(target.device, PLAIT_F32, PLAIT_SHAPE(9), plait_int(4)));
    NOTE(plait_random_binomial(target.device, PLAIT_I32, PLAIT_SHAPE(9), plait_int(4),
                               plait_int(20), plait_float(0.3)));
}

static void images(void) {
    plait_tensor image = VARIED(6, 7, 3);
    NOTE(plait_sample(image, VARIED(5, 2), NULL));
    NOTE(plait_resize(image, PLAIT_SHAPE(3, 9), NULL));
    NOTE(plait_gaussian_blur(image, (const double[]){1, 0}, 2, NULL));
    NOTE(plait_convert_color(image, PLAIT_COLOR_RGB, PLAIT_COLOR_YCBCR));
}

static void textures(void) {
    if (!(target.info.features & PLAIT_FEATURE_TEXTURES)) return;
    const plait_sample_options options = {.size = sizeof options, .texture_hardware = true};
    plait_tensor image = plait_astype(VARIED(6, 7, 1), PLAIT_F16);
    NOTE(plait_sample(image, VARIED(5, 2), &options));
    NOTE(plait_sample(image, VARIED(5, 2), &options));
}

static void formatting(void) {
    const plait_format_options options = {.size = sizeof options, .precision = 2, .threshold = 20};
    char text[1024];
    if (NOTE_STATUS(plait_format(VARIED(9, 9), &options, text, sizeof text, NULL))) NOTE_TEXT(text);
}

static void splitting(void) {
    plait_device host = plait_device_open("cpu");
    plait_device group = plait_device_group((plait_device[]){target.device, host}, 2);
    plait_tensor x = plait_split_over(VARIED(6, 4), group, 1, NULL);
    plait_tensor centred = plait_sub(x, plait_sum(x, plait_keepdims(PLAIT_AXES(1))));
    NOTE_STATUS(plait_eval(centred));
    NOTE(centred);
    NOTE(plait_to_device(plait_take(x, plait_to_device(INDICES(3, 0), group), 1), host));
    NOTE_STATUS(plait_device_sync(group));
    CHECK_OK(plait_device_close(group));
    CHECK_OK(plait_device_close(host));
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void native_memory(void) {
    plait_native_buffer buffer = {.size = sizeof buffer};
    plait_tensor held = plait_to_native(VARIED(64), &buffer);
    if (!NOTE(held)) return;
    int releases = 0;
    plait_tensor x = plait_from_native(target.device, PLAIT_F32, PLAIT_SHAPE(64), &buffer,
                                       count_release, &releases);
    const bool is_made = plait_status_of(x) == PLAIT_OK;
    NOTE(plait_abs(x));
    plait_release(x);
    CHECK_EQUAL(releases, is_made);

    void *pointer = NULL;
    const plait_status status = plait_host_allocate(target.device, 100, &pointer, NULL);
    if (status != PLAIT_ERROR_UNSUPPORTED && NOTE_STATUS(status))
        NOTE_STATUS(plait_host_free(pointer));
}

static void profiling(void) {
    NOTE_STATUS(plait_device_profile(target.device, true));
    NOTE(plait_abs(VARIED(5)));
    NOTE_STATUS(plait_save_profile("profile.json", &target.device, 1));
    NOTE_STATUS(plait_device_profile(target.device, false));
}

const Scenario ARRAY_SCENARIOS[] = {
    SCENARIO(opening, 1),
    {"building", building, 1, .rebuilds = true},
    SCENARIO(expressions, 1),
    SCENARIO(products_and_scans, 2),
    SCENARIO(arranging, 3),
    SCENARIO(indexing, 1),
    SCENARIO(masks, 3),
    SCENARIO(sorting, 1),
    SCENARIO(sets_and_statistics, 4),
    SCENARIO(transforms, 1),
    SCENARIO(prime_transforms, 4),
    SCENARIO(factorisations, 4),
    SCENARIO(sparse_and_random, 4),
    SCENARIO(images, 4),
    SCENARIO(textures, 1),
    SCENARIO(formatting, 1),
    SCENARIO(splitting, 1),
    SCENARIO(native_memory, 1),
    SCENARIO(profiling, 1),
    {0},
};
