/* The mass and the partition sum Q(T) of each isotopologue in a line list. */
#ifndef SPECTRUM_PARTITION_H
#define SPECTRUM_PARTITION_H

#include "lines.h"

enum { MAX_SPECIES = 256, MAX_MOLECULE = 99, MAX_ISOTOPOLOGUE = 36 };

typedef struct {
    double log_temperature;
    double log_sum;
} PartitionRow;

typedef struct {
    int molecule;
    int isotopologue;
    double mass;        /* In atomic mass units. */
    PartitionRow *rows; /* By rising temperature. */
    size_t row_count;
} Species;

typedef struct {
    Species species[MAX_SPECIES];
    int count;
    uint16_t numbers[MAX_MOLECULE + 1][MAX_ISOTOPOLOGUE + 1]; /* Counting from 1. */
} Partition;

/* Reads masses.csv, and q_05.csv for molecule 5 and so on. partition_free() must follow. */
plait_status partition_read(const char *folder, const LineList *list, Partition *partition);
void partition_free(Partition *partition);

/* The place of the line's isotopologue among the species. */
static inline int species_of(const Partition *partition, const Line *line) {
    return partition->numbers[line->molecule][line->isotopologue] - 1;
}

/* ln Q. Fails outside the table. */
plait_status log_partition_sum(const Species *species, double temperature, double *log_sum);

#endif
