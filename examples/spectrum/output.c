#include "output.h"

#include <plait/io.h>

#include <errno.h>
#include <string.h>
#include <strings.h>

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool output_is_known(const char *path) {
    return ends_in(path, ".npy") || ends_in(path, ".csv") || ends_in(path, ".svg");
}

static plait_status write_npy(const char *path, const Spectra *spectra) {
    const int64_t states = (int64_t)spectra->problem->state_count,
                  points = (int64_t)spectra->points;
    plait_shape shape = states > 1 ? PLAIT_SHAPE(states, points) : PLAIT_SHAPE(points);
    plait_device host = plait_device_open("cpu");
    plait_tensor values = plait_from_host(host, PLAIT_F32, shape, spectra->values);
    plait_status status = plait_save_npy(path, values);
    plait_release(values);
    plait_device_close(host);
    return status;
}

static void write_csv(FILE *file, const Spectra *spectra) {
    const Problem *problem = spectra->problem;
    fputs("wavenumber_per_cm", file);
    for (size_t state = 0; state < problem->state_count; state++) {
        fputs(problem->length ? ",transmittance" : ",absorption_per_cm", file);
        if (problem->state_count > 1) fprintf(file, "_%.10gK", problem->states[state].temperature);
    }
    for (size_t i = 0; i < spectra->points; i++) {
        fprintf(file, "\n%.14g", problem->low + (double)i * problem->step);
        for (size_t state = 0; state < problem->state_count; state++)
            fprintf(file, ",%.9g", spectra->values[state * spectra->points + i]);
    }
    fputc('\n', file);
}

plait_status output_write(const char *path, const Spectra *spectra) {
    if (ends_in(path, ".npy")) return write_npy(path, spectra);
    FILE *file = fopen(path, "w");
    if (file) {
        (ends_in(path, ".csv") ? write_csv : plot_write)(file, spectra);
        bool has_failed = ferror(file);
        if (fclose(file) == 0 && !has_failed) return PLAIT_OK;
    }
    return FAIL("cannot write %s: %s", path, strerror(errno));
}
