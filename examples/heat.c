/* Solves the heat equation u' = laplacian(u) on the unit square, whose edges are held at 0.
 *
 *     heat [--device DEVICE]
 *
 * One step of the five-point stencil is compiled, and replayed on the plate's own memory. */
#include <plait/plait.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 64, STEPS_PER_REPORT = 100, REPORTS = 4 };

static const double PI = 3.14159265358979323846;
/* The time step over the square of the spacing. The method is stable up to 1/4. */
static const double RATIO = 0.2;

/* sin(half_waves * pi * x) at the points between the edges. */
static plait_tensor wave(plait_device device, int half_waves) {
    plait_tensor points = plait_arange(device, PLAIT_F32, 1, CELLS, 1);
    return plait_sin(plait_mul(points, plait_float(half_waves * PI / CELLS)));
}

/* A view of the points between the edges, moved by so many rows and columns. */
static plait_tensor neighbours(plait_tensor plate, int rows, int columns) {
    const plait_range ranges[] = {{1 + rows, CELLS + rows, 1}, {1 + columns, CELLS + columns, 1}};
    return plait_slice(plate, ranges, 2);
}

static plait_status step(void *context, const plait_tensor *state, plait_tensor *new_state) {
    (void)context;
    plait_tensor u = state[0];
    plait_tensor plate =
        plait_pad(u, (const int64_t[]){1, 1, 1, 1}, 4, PLAIT_PAD_CONSTANT, plait_float(0));
    plait_tensor around = plait_add(plait_add(neighbours(plate, -1, 0), neighbours(plate, 1, 0)),
                                    plait_add(neighbours(plate, 0, -1), neighbours(plate, 0, 1)));
    plait_tensor laplacian = plait_sub(around, plait_mul(plait_float(4), u));
    new_state[0] = plait_add(u, plait_mul(plait_float(RATIO), laplacian));
    return PLAIT_OK;
}

static plait_status report(plait_tensor u, int steps) {
    plait_scope scope = plait_scope_begin();
    double peak = 0, mean = 0;
    plait_status status = plait_read_scalar(plait_max(u, PLAIT_ALL_AXES), &peak);
    if (status == PLAIT_OK) status = plait_read_scalar(plait_mean(u, PLAIT_ALL_AXES), &mean);
    if (status == PLAIT_OK) {
        printf("time %.6f peak %.6f mean %.6f\n", steps * RATIO / (CELLS * CELLS), peak, mean);
    }
    plait_scope_end(scope);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 1 && (argc != 3 || strcmp(argv[1], "--device") != 0)) {
        fputs("usage: heat [--device DEVICE]\n", stderr);
        return 2;
    }
    plait_device device = plait_device_open(argc == 3 ? argv[2] : "auto");
    plait_scope scope = plait_scope_begin();

    /* One broad hump, and ripples that die away sooner. */
    plait_tensor hump = plait_outer(wave(device, 1), wave(device, 1));
    plait_tensor ripples = plait_outer(wave(device, 3), wave(device, 2));
    plait_tensor u = plait_keep(plait_add(hump, plait_mul(plait_float(0.5), ripples)));

    plait_program program = plait_compile(step, NULL, 0, 1, 0);
    plait_status status = report(u, 0);
    for (int steps = 1; steps <= REPORTS * STEPS_PER_REPORT && status == PLAIT_OK; steps++) {
        status = plait_run(program, NULL, &u, NULL);
        if (status == PLAIT_OK && steps % STEPS_PER_REPORT == 0) status = report(u, steps);
    }

    if (status != PLAIT_OK) fprintf(stderr, "heat: %s\n", plait_last_error());
    plait_program_release(program);
    plait_release(u);
    plait_scope_end(scope);
    plait_device_close(device);
    return status != PLAIT_OK;
}
