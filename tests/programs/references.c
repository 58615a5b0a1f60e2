/* Prints what the example heat, kmeans or classifier should, from plain C in double precision. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 64 };

/* A product of sines is an eigenvector of the stencil, so the steps have this exact solution. */
static double mode(int down, int across, int row, int column, int steps) {
    const double a = down * M_PI / CELLS, b = across * M_PI / CELLS;
    return pow(1 + 0.2 * (2 * cos(a) + 2 * cos(b) - 4), steps) * sin(a * row) * sin(b * column);
}

static void heat(void) {
    for (int steps = 0; steps <= 400; steps += 100) {
        double peak = 0, sum = 0;
        for (int row = 1; row < CELLS; row++) {
            for (int column = 1; column < CELLS; column++) {
                double u = mode(1, 1, row, column, steps) + mode(3, 2, row, column, steps) / 2;
                peak = fmax(peak, u);
                sum += u;
            }
        }
        printf("time %f peak %f mean %f\n", steps * 0.2 / CELLS / CELLS, peak,
               sum / (CELLS - 1) / (CELLS - 1));
    }
}

enum { CLUSTERS = 4, PER_DISC = 200 };

typedef struct Point {
    double x, y;
} Point;

static Point disc_point(int index) {
    static const Point MIDDLES[] = {{0, 0}, {1.7, 0.3}, {0.4, 1.8}, {2.3, 2.1}};
    const Point middle = MIDDLES[index / PER_DISC];
    const double seed = index % PER_DISC, radius = sqrt(seed / PER_DISC);
    const double angle = seed * M_PI * (3 - sqrt(5));
    return (Point){middle.x + radius * cos(angle), middle.y + radius * sin(angle)};
}

static double distance(Point a, Point b) {
    return hypot(a.x - b.x, a.y - b.y);
}

/* Tells whether any centre moved. */
static bool move_centres(Point *centres) {
    Point sums[CLUSTERS] = {{0}};
    int counts[CLUSTERS] = {0};
    for (int i = 0; i < CLUSTERS * PER_DISC; i++) {
        const Point point = disc_point(i);
        int nearest = 0;
        for (int k = 1; k < CLUSTERS; k++) {
            if (distance(point, centres[k]) < distance(point, centres[nearest])) nearest = k;
        }
        sums[nearest].x += point.x;
        sums[nearest].y += point.y;
        counts[nearest]++;
    }
    bool has_moved = false;
    for (int k = 0; k < CLUSTERS; k++) {
        const Point mean = {sums[k].x / counts[k], sums[k].y / counts[k]};
        has_moved |= distance(mean, centres[k]) > 0;
        centres[k] = mean;
    }
    return has_moved;
}

static void kmeans(void) {
    Point centres[CLUSTERS];
    for (int k = 0; k < CLUSTERS; k++) centres[k] = disc_point(k);
    int rounds = 1;
    while (move_centres(centres)) rounds++;
    printf("rounds %d\n", rounds);
    for (int k = 0; k < CLUSTERS; k++) printf("centre %f %f\n", centres[k].x, centres[k].y);
}

/* The last feature is 1, so that its weights are the bias. */
enum { ARMS = 3, SAMPLES = 300, SIDE = 8, FEATURES = SIDE * SIDE + 1 };

typedef struct Weights {
    double of[ARMS][FEATURES];
} Weights;

static void predict(const Weights *weights, int sample, double phase, double *features,
                    double *chances) {
    const double radius = (sample + phase) / SAMPLES;
    const double angle = sample % ARMS * 2 * M_PI / ARMS + 5 * radius;
    const Point point = {radius * cos(angle), radius * sin(angle)};
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            const Point place = {row * 2.0 / (SIDE - 1) - 1, column * 2.0 / (SIDE - 1) - 1};
            features[row * SIDE + column] = exp(-20 * pow(distance(point, place), 2));
        }
    }
    features[FEATURES - 1] = 1;
    double total = 0;
    for (int arm = 0; arm < ARMS; arm++) {
        double score = 0;
        for (int i = 0; i < FEATURES; i++) score += weights->of[arm][i] * features[i];
        total += chances[arm] = exp(score);
    }
    for (int arm = 0; arm < ARMS; arm++) chances[arm] /= total;
}

/* One step of gradient descent with momentum. Gives the loss before it. */
static double descend(Weights *weights, Weights *velocity) {
    double loss = 0, features[FEATURES], chances[ARMS];
    Weights gradient = {{{0}}};
    for (int sample = 0; sample < SAMPLES; sample++) {
        predict(weights, sample, 0, features, chances);
        loss -= log(chances[sample % ARMS]) / SAMPLES;
        chances[sample % ARMS] -= 1;
        for (int arm = 0; arm < ARMS; arm++) {
            for (int i = 0; i < FEATURES; i++) gradient.of[arm][i] += chances[arm] * features[i];
        }
    }
    for (int arm = 0; arm < ARMS; arm++) {
        for (int i = 0; i < FEATURES; i++) {
            velocity->of[arm][i] = 0.9 * velocity->of[arm][i] + gradient.of[arm][i] / SAMPLES;
            weights->of[arm][i] -= 2 * velocity->of[arm][i];
        }
    }
    return loss;
}

static void classifier(void) {
    Weights weights = {{{0}}}, velocity = {{{0}}};
    for (int step = 1; step <= 100; step++) {
        const double loss = descend(&weights, &velocity);
        if (step % 25 == 0) printf("step %d loss %f\n", step, loss);
    }
    int right = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        double features[FEATURES], chances[ARMS];
        predict(&weights, sample, 1.5, features, chances);
        right += chances[sample % ARMS] == fmax(chances[0], fmax(chances[1], chances[2]));
    }
    printf("right %d of %d new points\n", right, SAMPLES);
}

int main(int argc, char **argv) {
    const char *name = argc == 2 ? argv[1] : "";
    if (strcmp(name, "heat") == 0)
        heat();
    else if (strcmp(name, "kmeans") == 0)
        kmeans();
    else if (strcmp(name, "classifier") == 0)
        classifier();
    else
        return 2;
    return 0;
}
