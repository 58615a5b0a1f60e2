#include "partition.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FIELDS = 64, MAX_COLUMNS = 4, STENCIL = 4 };

/* A CSV file with a header, of which the columns `names` are read as numbers. The first two are the
 * molecule and the isotopologue, and `take` gets the others. */
typedef struct {
    Partition *partition;
    const char *names[MAX_COLUMNS];
    plait_status (*take)(Species *species, const double *numbers);
    int columns[MAX_COLUMNS];
    char separator[2];
    int field_count; /* 0 before the header. */
} Table;

static char *trimmed(char *text) {
    text += strspn(text, " \t\"");
    for (char *end = text + strlen(text); end > text && strchr(" \t\"", end[-1]);) *--end = '\0';
    return text;
}

/* The end of the field at `text`. A separator within quotes does not end it. */
static char *field_end(char *text, const char *separators) {
    text += strspn(text, " ");
    for (char *closing; *text == '"' && (closing = strchr(text + 1, '"'));) text = closing + 1;
    return text + strcspn(text, separators);
}

static int split(char *text, const char *separator, char **fields) {
    int count = 0;
    for (bool has_more = true; has_more && count < MAX_FIELDS;) {
        char *end = field_end(text, separator);
        has_more = *end != '\0';
        *end = '\0';
        fields[count++] = trimmed(text);
        text = end + 1;
    }
    return count;
}

static plait_status take_header(Table *table, char **fields, int count) {
    for (int i = 0; i < MAX_COLUMNS && table->names[i]; i++) {
        int column = 0;
        while (column < count && strcasecmp(fields[column], table->names[i]) != 0) column++;
        if (column == count) return FAIL("expected a header with the column %s", table->names[i]);
        table->columns[i] = column;
    }
    table->field_count = count;
    return PLAIT_OK;
}

static plait_status take_row(void *context, char *text) {
    Table *table = context;
    if (strspn(text, ",; \t") == strlen(text)) return PLAIT_OK; /* A spreadsheet's empty row. */
    char *fields[MAX_FIELDS];
    if (table->field_count == 0) table->separator[0] = *field_end(text, ",;\t");
    int count = split(text, table->separator, fields);
    if (table->field_count == 0) return take_header(table, fields, count);
    if (count != table->field_count)
        return FAIL("it has %d fields, but the header has %d", count, table->field_count);
    double numbers[MAX_COLUMNS] = {0};
    for (int i = 0; i < MAX_COLUMNS && table->names[i]; i++) {
        const char *field = fields[table->columns[i]];
        if (parse_number(field, &numbers[i]) && numbers[i] > 0) continue;
        return FAIL("%s, '%s', is not a positive number%s", table->names[i], field,
                    strchr(field, ',') ? ": use a decimal point, and no commas" : "");
    }
    Partition *partition = table->partition;
    for (Species *each = partition->species; each < partition->species + partition->count; each++) {
        if (each->molecule == numbers[0] && each->isotopologue == numbers[1])
            return table->take(each, numbers + 2);
    }
    return PLAIT_OK;
}

static plait_status read_table(const char *folder, const char *name, Table table) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return read_text(path, take_row, &table);
}

static plait_status take_mass(Species *species, const double *numbers) {
    if (species->mass != 0) return FAIL("this isotopologue has a mass already");
    species->mass = numbers[0];
    return PLAIT_OK;
}

static plait_status take_sum(Species *species, const double *numbers) {
    PartitionRow row = {log(numbers[0]), log(numbers[1])};
    size_t count = species->row_count;
    if (count > 0 && row.log_temperature <= species->rows[count - 1].log_temperature)
        return FAIL("the temperatures of an isotopologue must rise");
    PartitionRow *rows = with_room(species->rows, count, sizeof row);
    if (!rows) return FAIL("out of memory");
    species->rows = rows;
    rows[species->row_count++] = row;
    return PLAIT_OK;
}

static plait_status read_sums(const char *folder, int molecule, Partition *partition) {
    char name[32];
    snprintf(name, sizeof name, "q_%02d.csv", molecule);
    return read_table(folder, name,
                      (Table){.partition = partition,
                              .names = {"molecule_id", "iso_id", "T_K", "Q"},
                              .take = take_sum});
}

plait_status partition_read(const char *folder, const LineList *list, Partition *partition) {
    *partition = (Partition){0};
    for (const Line *line = list->lines; line != list->lines + list->count; line++) {
        if (species_of(partition, line) >= 0) continue;
        if (partition->count == MAX_SPECIES) return FAIL("over %d isotopologues", MAX_SPECIES);
        partition->species[partition->count] =
            (Species){.molecule = line->molecule, .isotopologue = line->isotopologue};
        partition->numbers[line->molecule][line->isotopologue] = (uint16_t)++partition->count;
    }
    TRY(read_table(folder, "masses.csv",
                   (Table){.partition = partition,
                           .names = {"molecule_id", "iso_id", "mass_u"},
                           .take = take_mass}));
    bool is_read[MAX_MOLECULE + 1] = {false};
    for (Species *each = partition->species; each < partition->species + partition->count; each++) {
        if (!is_read[each->molecule]) TRY(read_sums(folder, each->molecule, partition));
        is_read[each->molecule] = true;
        if (each->mass != 0 && each->row_count != 0) continue;
        return FAIL("%s has no %s for isotopologue %d of molecule %d", folder,
                    each->mass == 0 ? "mass" : "partition sums", each->isotopologue,
                    each->molecule);
    }
    return PLAIT_OK;
}

void partition_free(Partition *partition) {
    for (int i = 0; i < partition->count; i++) free(partition->species[i].rows);
    partition->count = 0;
}

/* A cubic in ln T. A straight line between rows 10 K apart would be off by up to 1e-4. */
plait_status log_partition_sum(const Species *species, double temperature, double *log_sum) {
    const PartitionRow *rows = species->rows;
    const size_t count = species->row_count;
    const double x = log(temperature);
    if (x < rows[0].log_temperature - 1e-12 || x > rows[count - 1].log_temperature + 1e-12) {
        return FAIL(
            "the partition sums of isotopologue %d of molecule %d cover %g to %g K, not %g K",
            species->isotopologue, species->molecule, exp(rows[0].log_temperature),
            exp(rows[count - 1].log_temperature), temperature);
    }
    size_t first = 0;
    while (first + STENCIL < count && rows[first + STENCIL / 2].log_temperature < x) first++;
    const size_t end = first + STENCIL < count ? first + STENCIL : count;
    *log_sum = 0;
    for (size_t i = first; i < end; i++) {
        double term = rows[i].log_sum;
        for (size_t j = first; j < end; j++) {
            if (j == i) continue;
            term *=
                (x - rows[j].log_temperature) / (rows[i].log_temperature - rows[j].log_temperature);
        }
        *log_sum += term;
    }
    return PLAIT_OK;
}
