/* Gravity among a few thousand bodies: a tiled kernel of our own, inside a compiled time step. The
 * same source runs on every back end, and is checked against plain C. */
#include <plait/plait.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_OF_(token) #token
#define TEXT_OF(token) TEXT_OF_(token)
#define TILE 128

enum { BODIES = 2000, STEPS = 3 };
static const double TIME_STEP = 0.01, SOFTENING = 0.01, TOLERANCE = 1e-5;

/* A body is x, y, z and its mass. Each thread follows one, and its group brings the others into
 * shared memory a tile at a time. */
static const char SOURCE[] =
    "const u32 TILE = 64;\n"
    "const buffer f32 bodies;\n"
    "buffer f32 velocities;\n"
    "param f32 time_step, softening;\n"
    "shared f32 tile[4 * TILE];\n"
    "\n"
    "f32x4 body(u32 i) { return i < count(bodies) / 4 ? load(bodies, 4 * i, 4) : 0; }\n"
    "\n"
    "f32x4 pull(f32x4 own, f32x4 other) {\n"
    "    const f32x4 d = {other.x - own.x, other.y - own.y, other.z - own.z, 0};\n"
    "    const f32 square = d.x * d.x + d.y * d.y + d.z * d.z + softening;\n"
    "    return d * (other.w / (square * sqrt(square)));\n"
    "}\n"
    "\n"
    "kernel(TILE) void accelerate() {\n"
    "    const u32 n = count(bodies) / 4, i = group_id.x * TILE + thread_id;\n"
    "    const f32x4 own = body(i);\n"
    "    f32x4 sum = 0;\n"
    "    for (u32 first = 0; first < n; first += TILE) {\n"
    "        store(tile, 4 * thread_id, body(first + thread_id));\n"
    "        barrier();\n"
    "        for (u32 k = 0; k < 4 * TILE; k += 4) sum += pull(own, load(tile, k, 4));\n"
    "        barrier();\n"
    "    }\n"
    "    if (i < n) store(velocities, 4 * i, load(velocities, 4 * i, 4) + time_step * sum);\n"
    "}\n";

/* Takes the time step, then the state: bodies and velocities. Gives the new state. */
static plait_status step(void *kernel, const plait_tensor *inputs, plait_tensor *outputs) {
    const plait_tensor arguments[] = {inputs[1], inputs[2], inputs[0], plait_float(SOFTENING)};
    const plait_grid groups = {(BODIES + TILE - 1) / TILE, 1, 1};
    plait_status status =
        plait_launch(*(plait_kernel *)kernel, groups, arguments, 4, &outputs[1], 1);
    outputs[0] = plait_add(inputs[1], plait_mul(outputs[1], inputs[0]));
    return status;
}

static plait_status simulate(plait_device device, const float *bodies, float *velocities) {
    const plait_constant tile = {"TILE", TEXT_OF(TILE)};
    plait_kernel_options options = {
        .size = sizeof options, .constants = &tile, .constant_count = 1};
    plait_kernel kernel = plait_kernel_create(SOURCE, &options);
    plait_program program = plait_compile(step, &kernel, 1, 2, 0);
    plait_shape shape = PLAIT_SHAPE(BODIES, 4);
    plait_tensor time_step = plait_float(TIME_STEP);
    plait_tensor state[] = {plait_from_host(device, PLAIT_F32, shape, bodies),
                            plait_zeros(device, PLAIT_F32, shape)};

    plait_status status = PLAIT_OK;
    for (int i = 0; i < STEPS && status == PLAIT_OK; i++) {
        status = plait_run(program, &time_step, state, NULL);
    }
    if (status == PLAIT_OK) status = plait_read(state[1], velocities, sizeof(float[BODIES][4]));

    plait_release(state[0]);
    plait_release(state[1]);
    plait_release(time_step);
    plait_program_release(program);
    plait_kernel_release(kernel);
    return status;
}

static void reference_step(double bodies[BODIES][4], double velocities[BODIES][4]) {
    for (int i = 0; i < BODIES; i++) {
        for (int j = 0; j < BODIES; j++) {
            double d[3];
            for (int axis = 0; axis < 3; axis++) d[axis] = bodies[j][axis] - bodies[i][axis];
            double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING;
            double scale = TIME_STEP * bodies[j][3] / (square * sqrt(square));
            for (int axis = 0; axis < 3; axis++) velocities[i][axis] += scale * d[axis];
        }
    }
    for (int i = 0; i < BODIES; i++) {
        for (int axis = 0; axis < 3; axis++) bodies[i][axis] += TIME_STEP * velocities[i][axis];
    }
}

/* The largest error, relative to the largest velocity. NaN if there is one. */
static double error_of(const float *start, const float *found) {
    static double bodies[BODIES][4], velocities[BODIES][4];
    for (int i = 0; i < 4 * BODIES; i++) bodies[i / 4][i % 4] = start[i];
    for (int i = 0; i < STEPS; i++) reference_step(bodies, velocities);
    double largest = 0, error = 0;
    for (int i = 0; i < 4 * BODIES; i++) {
        if (isnan(found[i])) return NAN;
        largest = fmax(largest, fabs(velocities[i / 4][i % 4]));
        error = fmax(error, fabs(found[i] - velocities[i / 4][i % 4]));
    }
    return error / largest;
}

/* Spreads the bodies evenly through a cube, with a total mass of about 1. */
static void place_bodies(float *bodies) {
    static const double IRRATIONAL[] = {1.41421356237, 1.73205080757, 2.2360679775, 2.64575131106};
    for (int i = 0; i < BODIES; i++) {
        for (int k = 0; k < 4; k++) bodies[4 * i + k] = (float)fmod((i + 1) * IRRATIONAL[k], 1);
        bodies[4 * i + 3] *= 2.0F / BODIES;
    }
}

int main(int argc, char **argv) {
    if (argc != 1 && (argc != 3 || strcmp(argv[1], "--device") != 0)) {
        fputs("usage: nbody [--device DEVICE]\n", stderr);
        return 2;
    }
    static float bodies[4 * BODIES], velocities[4 * BODIES];
    place_bodies(bodies);

    plait_device device = plait_device_open(argc == 3 ? argv[2] : "auto");
    plait_device_info info = {.size = sizeof info};
    plait_status status = plait_device_describe(device, &info);
    if (status == PLAIT_OK) status = simulate(device, bodies, velocities);
    plait_device_close(device);
    if (status != PLAIT_OK) {
        fprintf(stderr, "nbody: %s: %s\n", plait_status_name(status), plait_last_error());
        return EXIT_FAILURE;
    }

    double error = error_of(bodies, velocities);
    bool is_right = error <= TOLERANCE;
    printf("%d bodies, %d steps on %s (%s): relative error %.1e, %s\n", BODIES, STEPS,
           info.selector, info.name, error, is_right ? "right" : "WRONG");
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
