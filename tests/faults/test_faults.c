/* Whichever allocation or driver call fails, an error comes back or the result is right, nothing
 * leaks, and the device goes on working or closes cleanly. */
#include "support/scratch.h"
#include "sweep.h"

/* Each sweep opens the device, which takes a real GPU up to a second. */
static bool is_brief(void) {
    return !target_is_cpu() && target.info.kind != PLAIT_DEVICE_SOFTWARE_GPU && !target.full &&
           !getenv("PLAIT_TEST_CASE");
}

static bool is_chosen(const Scenario *scenario, const char *fault_name) {
    if (is_brief() && !strstr(scenario->name, "replaying")) return false;
    return case_sample(scenario->odds, "%s, %s", scenario->name, fault_name);
}

static void sweep_table(const Scenario *table, const char *name, Fault fault) {
    const uint64_t stride = table == OPERATION_SCENARIOS && !target.full ? 11 : 1;
    for (const Scenario *scenario = table; scenario->name; scenario++)
        if (is_chosen(scenario, name)) sweep(scenario, fault, stride);
}

static void sweep_tables(const Scenario *const *tables, const char *name, Fault fault) {
    /* It keeps the driver loaded while the target is closed. */
    plait_device other = plait_device_open_with(
        target.info.selector,
        &(plait_device_options){.size = sizeof(plait_device_options), .no_fusion = true});
    CHECK_OK(plait_device_close(target.device));
    for (; *tables; tables++) sweep_table(*tables, name, fault);
    target.device = plait_device_open_with(target.info.selector, &target.options);
    CHECK_OK(plait_device_close(other));
}

static void sweep_all(const char *name, Fault fault) {
    static const Scenario *const TABLES[] = {ARRAY_SCENARIOS, PROGRAM_SCENARIOS, FILE_SCENARIOS,
                                             NULL};
    if (is_brief() && !fault.lasts) skip();
    sweep_tables(TABLES, name, fault);
}

static void one_host_allocation_fails(void) {
    sweep_all("host once", (Fault){FAULT_HOST_MEMORY, false});
}

/* These test how graphs are built, which is much the same on every back end. */
static void one_fails_in_each_operation(void) {
    if (!target_is_cpu()) skip();
    sweep_tables((const Scenario *[]){OPERATION_SCENARIOS, NULL}, "operation",
                 (Fault){FAULT_HOST_MEMORY, false});
}

static void host_memory_runs_out(void) {
    sweep_all("host for good", (Fault){FAULT_HOST_MEMORY, true});
}

static void one_device_allocation_fails(void) {
    sweep_all("device once", (Fault){FAULT_DEVICE_MEMORY, false});
}

static void device_memory_runs_out(void) {
    sweep_all("device for good", (Fault){FAULT_DEVICE_MEMORY, true});
}

static void one_driver_call_fails(void) {
    sweep_all("driver once", (Fault){FAULT_DRIVER, false});
}

static void the_device_is_lost(void) {
    sweep_all("driver for good", (Fault){FAULT_DRIVER, true});
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(one_host_allocation_fails),   TEST(host_memory_runs_out),
                                 TEST(one_device_allocation_fails), TEST(device_memory_runs_out),
                                 TEST(one_driver_call_fails),       TEST(the_device_is_lost),
                                 TEST(one_fails_in_each_operation)};
    if (!scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests)));
}
