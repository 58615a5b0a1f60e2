/* The `plait` command: picks what to run from the arguments. */
#include "commands.h"

#include <plait/plait.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "Usage: plait devices [--json]\n"
    "       plait check [--device SELECTOR]\n"
    "       plait --help | --version\n"
    "\n"
    "Commands:\n"
    "  devices    List each device's selector, name, memory and features, and for\n"
    "             each absent back end the reason and the remedy.\n"
    "  check      Compare each device's results with plain C, feature by feature, and\n"
    "             exit with 1 if any is wrong. Paste the output into a bug report.\n"
    "\n"
    "Options:\n"
    "  --json     Print JSON instead of text.\n"
    "  --device   Check only this device.\n"
    "  --help     Print this help.\n"
    "  --version  Print the library's version.\n"
    "\n"
    "A selector, such as cpu or vulkan:0, is what plait_device_open() takes. Programs\n"
    "that open \"auto\" get the one in PLAIT_DEVICE, else the best GPU, else the CPU.\n";

int command_refuse(const char *problem, const char *argument) {
    fprintf(stderr, "plait: %s '%s'\nTry 'plait --help'.\n", problem, argument);
    return EXIT_USAGE;
}

static int run(int count, char **arguments) {
    if (count < 1) {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    for (int i = 0; i < count; i++) {
        if (strcmp(arguments[i], "--help") == 0 || strcmp(arguments[i], "-h") == 0) {
            fputs(USAGE, stdout);
            return EXIT_SUCCESS;
        }
        if (strcmp(arguments[i], "--version") == 0) {
            printf("plait %s\n", plait_version());
            return EXIT_SUCCESS;
        }
    }
    const char *name = arguments[0];
    if (strcmp(name, "devices") == 0) return command_devices(count - 1, arguments + 1);
    if (strcmp(name, "check") == 0) return command_check(count - 1, arguments + 1);
    return command_refuse(name[0] == '-' ? "unknown option" : "unknown command", name);
}

int main(int argc, char **argv) {
    int status = run(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("plait: cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
