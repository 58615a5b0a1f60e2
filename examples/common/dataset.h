/* Loads Fashion-MNIST, or any data set in the same IDX files, gzipped or not. */
#ifndef EXAMPLES_DATASET_H
#define EXAMPLES_DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    DATASET_SIDE = 28,
    DATASET_PIXELS = DATASET_SIDE * DATASET_SIDE,
    DATASET_CLASSES = 10,
    DATASET_MAX_IMAGES = 1000000
};

typedef struct {
    int64_t count;   /* From 1 to DATASET_MAX_IMAGES. */
    uint8_t *images; /* [count][DATASET_PIXELS] */
    uint8_t *labels; /* [count], each below DATASET_CLASSES. */
} Dataset;

/* The folder in FASHION_MNIST_DIR, or else the one that Debian's package fills. */
const char *dataset_default_folder(void);

/* Loads `part`, "train" or "t10k". On failure prints the cause and the remedy on standard error,
 * and leaves `dataset` empty. */
bool dataset_load(Dataset *dataset, const char *folder, const char *part);

void dataset_free(Dataset *dataset);

#endif
