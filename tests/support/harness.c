#include "harness.h"

enum { EXIT_SKIPPED = 77, MOST_FAILURES_SHOWN = 60 };

Target target;

static struct {
    const Test *tests;
    size_t count;
    int variants;
    unsigned long shard, shard_count;
    int groups_run, failed;
} suite = {.shard_count = 1};

static struct {
    const char *test;
    char name[512];
    plait_scope scope;
    unsigned long cases;
    int thinning, failures;
} current;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = hash * 1000003 + (unsigned char)*text;
    return hash;
}

static void release_case(void) {
    if (current.scope.id) plait_scope_end(current.scope);
    current.scope = (plait_scope){0};
    arrays_release();
}

static void open_case(void) {
    release_case();
    current.scope = plait_scope_begin();
    random_seed(hash_text(hash_text(target.seed, current.test), current.name));
}

static bool start_case(int odds, const char *format, va_list arguments) {
    vsnprintf(current.name, sizeof current.name, format, arguments);
    const char *wanted = setting("PLAIT_TEST_CASE");
    if (!strstr(current.name, wanted)) return false;
    random_seed(hash_text(target.seed * 8 + target.variant, current.name));
    if (odds > 1) odds = current.thinning * (target.full ? 1 : odds);
    if (!target_is_cpu() && !*wanted && !random_one_in(odds)) return false;
    /* Starting each test at another shard spreads the short ones. */
    if ((current.cases++ + hash_text(0, current.test)) % suite.shard_count != suite.shard)
        return false;
    if (*setting("PLAIT_TEST_VERBOSE") == '1') fprintf(stderr, "case %s\n", current.name);
    open_case();
    return true;
}

bool case_begin(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool started = start_case(1, format, arguments);
    va_end(arguments);
    return started;
}

bool case_sample(int odds, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool started = start_case(odds, format, arguments);
    va_end(arguments);
    return started;
}

void cases_thin(int odds) {
    current.thinning = odds;
}

void case_fail(const char *format, ...) {
    if (current.failures++ >= MOST_FAILURES_SHOWN) return;
    fprintf(stderr, "FAILED %s [%s] on %s, seed %llu: ", current.test, current.name, target.label,
            (unsigned long long)target.seed);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

static void run_one(void **state) {
    const Test *test = *state;
    current.test = test->name;
    current.name[0] = '\0';
    current.cases = 0;
    current.thinning = 1;
    current.failures = 0;
    target.compared = target.unbounded = 0;
    open_case();
    test->run();
    if (current.failures) fail_msg("%d checks failed", current.failures);
}

static int clean_up(void **state) {
    (void)state;
    release_case();
    return 0;
}

static void run_group(void) {
    struct CMUnitTest *group = allocate_zeroed(suite.count * sizeof *group);
    for (size_t i = 0; i < suite.count; i++)
        group[i] = (struct CMUnitTest){.name = suite.tests[i].name,
                                       .test_func = run_one,
                                       .teardown_func = clean_up,
                                       .initial_state = (void *)&suite.tests[i]};
    suite.failed += _cmocka_run_group_tests(target.label, group, suite.count, NULL, NULL) != 0;
    free(group);
}

static void prepare(const Test *tests, size_t count) {
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    suite.tests = tests;
    suite.count = count;
    target.seed = strtoull(setting("PLAIT_TEST_SEED"), NULL, 10);
    target.full = *setting("PLAIT_TEST_FULL") == '1';
}

static plait_status run_variant(const char *selector, Variant variant) {
    target.variant = variant;
    target.options = (plait_device_options){.size = sizeof target.options,
                                            .portable_floor = variant == VARIANT_FLOOR,
                                            .no_vendor_libraries = variant == VARIANT_NO_VENDOR};
    target.device = plait_device_open_with(selector, &target.options);
    target.info = (plait_device_info){.size = sizeof target.info};
    plait_status status = plait_device_describe(target.device, &target.info);
    if (status != PLAIT_OK) return status;
    const char *suffix = variant == VARIANT_FLOOR ? " (portable floor)" : " (no vendor libraries)";
    snprintf(target.label, sizeof target.label, "%s%s", target.info.selector,
             variant == VARIANT_PLAIN ? "" : suffix);
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full &&
        *setting("PLAIT_TEST_HARDWARE_ONLY") == '1') {
        printf("SKIPPED %s: a software driver runs this only in a full run\n", target.label);
        return plait_device_close(target.device);
    }
    printf("Testing on %s: %s\n", target.label, target.info.name);
    suite.groups_run++;
    run_group();
    plait_device_stats stats = target_stats();
    printf("%llu kernels built on %s\n", (unsigned long long)stats.kernels_built, target.label);
    return plait_device_close(target.device);
}

/* False if there is no such device. */
static bool run_device(const char *selector) {
    bool found = false;
    for (int variant = VARIANT_PLAIN; variant <= VARIANT_NO_VENDOR; variant *= 2) {
        if (!(suite.variants & variant)) continue;
        plait_status status = run_variant(selector, (Variant)variant);
        if (status == PLAIT_ERROR_NO_DEVICE && !found) return false;
        if (status != PLAIT_OK) {
            fprintf(stderr, "FAILED to use %s: %s\n", selector, plait_last_error());
            suite.failed++;
        }
        found = true;
    }
    return true;
}

/* Copies the next entry of a comma-separated list that names `backend` or one of its devices. */
static bool next_entry(const char **list, const char *backend, char *entry, size_t capacity) {
    while (**list) {
        size_t length = strcspn(*list, ",");
        snprintf(entry, capacity, "%.*s", (int)length, *list);
        *list += length + ((*list)[length] == ',');
        size_t name_length = strcspn(entry, ":");
        if (name_length == strlen(backend) && !strncmp(entry, backend, name_length)) return true;
    }
    return false;
}

static void report_absent(const char *backend, const char *selector) {
    const char *list = setting("PLAIT_TEST_REQUIRE");
    char entry[64];
    bool required = next_entry(&list, backend, entry, sizeof entry);
    printf("%s %s: %s\n", required ? "FAILED to find required" : "SKIPPED", selector,
           plait_last_error());
    suite.failed += required;
}

/* Devices are opened by number, as listing them would load every other back end's driver too. */
static void run_backend(const char *backend) {
    const char *list = setting("PLAIT_TEST_DEVICES");
    char selector[64];
    if (*list) {
        bool named = false;
        for (; next_entry(&list, backend, selector, sizeof selector); named = true)
            if (!run_device(selector)) report_absent(backend, selector);
        if (!named) printf("SKIPPED %s: not in PLAIT_TEST_DEVICES\n", backend);
    } else if (strcmp(backend, "cpu") == 0) {
        if (!run_device(backend)) report_absent(backend, backend);
    } else {
        int index = 0;
        do snprintf(selector, sizeof selector, "%s:%d", backend, index++);
        while (run_device(selector));
        if (index == 1) report_absent(backend, backend);
    }
}

static bool parse_shard(const char *text) {
    char *rest = NULL;
    suite.shard = strtoul(text, &rest, 10) - 1;
    suite.shard_count = *rest == '/' ? strtoul(rest + 1, NULL, 10) : 0;
    return suite.shard < suite.shard_count;
}

int run_on_devices(int argc, char **argv, int variants, const Test *tests, size_t count) {
    prepare(tests, count);
    suite.variants = variants;
    if (argc > 3 || (argc == 3 && !parse_shard(argv[2]))) {
        fprintf(stderr, "usage: %s [BACKEND [SHARD/SHARDS]]\n", argv[0]);
        return 2;
    }
    if (argc > 1) run_backend(argv[1]);
    for (size_t i = 0; argc == 1 && i < plait_backend_count(); i++) {
        plait_backend_info backend = {.size = sizeof backend};
        if (plait_backend_at(i, &backend) != PLAIT_OK) return 1;
        run_backend(backend.name);
    }
    if (suite.failed) return 1;
    return suite.groups_run ? 0 : EXIT_SKIPPED;
}

int run_on_host(const Test *tests, size_t count) {
    prepare(tests, count);
    return run_variant("cpu", VARIANT_PLAIN) != PLAIT_OK || suite.failed;
}

bool target_is_cpu(void) {
    return target.info.kind == PLAIT_DEVICE_CPU;
}

bool target_has(plait_dtype dtype) {
    return dtype != PLAIT_F64 || (target.info.features & PLAIT_FEATURE_F64);
}

plait_device_stats target_stats(void) {
    plait_device_stats stats = {.size = sizeof stats};
    CHECK_OK(plait_device_measure(target.device, &stats));
    return stats;
}
