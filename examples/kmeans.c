/* Finds clusters by Lloyd's method: each centre moves to the mean of the points nearest to it.
 *
 *     kmeans [--device DEVICE]
 *
 * Nothing is compiled: the loop builds expressions, and reading one number runs them. */
#include <plait/plait.h>
#include <stdio.h>
#include <string.h>

enum { CLUSTERS = 4, POINTS_PER_DISC = 200, MOST_ROUNDS = 100 };

/* Discs that overlap, each filled evenly as a sunflower's head is. The shape is (points, 2). */
static plait_tensor make_points(plait_device device) {
    const float middles[CLUSTERS][2] = {{0, 0}, {1.7F, 0.3F}, {0.4F, 1.8F}, {2.3F, 2.1F}};
    const double golden_angle = 2.399963229728653;
    plait_tensor seeds = plait_arange(device, PLAIT_F32, 0, POINTS_PER_DISC, 1);
    plait_tensor radius = plait_sqrt(plait_div(seeds, plait_float(POINTS_PER_DISC)));
    plait_tensor angle = plait_mul(seeds, plait_float(golden_angle));
    plait_tensor xy[] = {plait_mul(radius, plait_cos(angle)), plait_mul(radius, plait_sin(angle))};
    plait_tensor discs =
        plait_add(plait_from_host(device, PLAIT_F32, PLAIT_SHAPE(CLUSTERS, 1, 2), middles),
                  plait_stack(xy, 2, -1));
    return plait_reshape(discs, PLAIT_SHAPE(-1, 2));
}

/* The mean of the points that are nearest to each centre. One that has no points stays. */
static plait_tensor move_centres(plait_tensor points, plait_tensor centres) {
    plait_tensor offsets = plait_sub(plait_expand_dims(points, 1), centres);
    plait_tensor distances = plait_sum(plait_square(offsets), PLAIT_AXES(2));
    plait_tensor nearest = plait_argmin(distances, PLAIT_AXES(1));
    plait_tensor members = plait_matrix_transpose(plait_one_hot(nearest, CLUSTERS, PLAIT_F32));
    plait_tensor counts = plait_sum(members, plait_keepdims(PLAIT_AXES(1)));
    return plait_where(counts, plait_div(plait_matmul(members, points), counts), centres);
}

int main(int argc, char **argv) {
    if (argc != 1 && (argc != 3 || strcmp(argv[1], "--device") != 0)) {
        fputs("usage: kmeans [--device DEVICE]\n", stderr);
        return 2;
    }
    plait_device device = plait_device_open(argc == 3 ? argv[2] : "auto");
    plait_scope scope = plait_scope_begin();

    plait_tensor points = make_points(device);
    /* Every round uses the points, so they are worth storing. */
    plait_status status = plait_eval(points);
    plait_tensor centres = plait_keep(plait_slice_axis(points, 0, 0, CLUSTERS, 1));

    int rounds = 0;
    for (double shift = 1; shift > 0 && rounds < MOST_ROUNDS && status == PLAIT_OK; rounds++) {
        plait_scope turn = plait_scope_begin();
        plait_tensor moved = move_centres(points, centres);
        plait_tensor largest = plait_max(plait_abs(plait_sub(moved, centres)), PLAIT_ALL_AXES);
        plait_assign(&centres, moved);
        status = plait_read_scalar(largest, &shift);
        plait_scope_end(turn);
    }

    float found[CLUSTERS][2];
    if (status == PLAIT_OK) status = plait_read(centres, found, sizeof found);
    if (status == PLAIT_OK) {
        printf("rounds %d\n", rounds);
        for (int i = 0; i < CLUSTERS; i++) printf("centre %.6f %.6f\n", found[i][0], found[i][1]);
    } else {
        fprintf(stderr, "kmeans: %s\n", plait_last_error());
    }
    plait_release(centres);
    plait_scope_end(scope);
    plait_device_close(device);
    return status != PLAIT_OK;
}
