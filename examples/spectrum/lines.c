#include "lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_LENGTH = 160 };

typedef struct {
    double low, high;
    size_t record_count;
    LineList *list;
} Reading;

/* Fortran may write an exponent with D, or leave the letter out, as in 2.700-164. */
static bool parse_fortran(const char *text, int width, double *number) {
    char plain[32];
    int length = 0;
    for (int i = 0; i < width; i++) {
        bool is_sign = text[i] == '-' || text[i] == '+';
        if (is_sign && i > 0 && text[i - 1] >= '0' && text[i - 1] <= '9') plain[length++] = 'E';
        plain[length++] = text[i] == 'D' || text[i] == 'd' ? 'E' : text[i];
    }
    plain[length] = '\0';
    return parse_number(plain, number);
}

/* Fields touch, so they are cut by column, counting from 1. */
static plait_status field(const char *record, int first, int last, const char *name, double least,
                          double *number) {
    const char *text = record + first - 1;
    int width = last - first + 1;
    bool is_number = parse_fortran(text, width, number);
    if (is_number && *number >= least) return PLAIT_OK;
    return FAIL("the %s in columns %d to %d, '%.*s', is %s", name, first, last, width, text,
                is_number ? "too low" : "not a number");
}

static plait_status parse_record(const char *record, Line *line) {
    static const char ISOTOPOLOGUES[] = "1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t length = strlen(record);
    while (length > RECORD_LENGTH && strchr(" \t", record[length - 1])) length--;
    if (length != RECORD_LENGTH)
        return FAIL("a HITRAN record has %d characters, not %zu", RECORD_LENGTH, length);

    double molecule = 0;
    TRY(field(record, 1, 2, "molecule", 1, &molecule));
    const char *code = strchr(ISOTOPOLOGUES, record[2]);
    if (!code) return FAIL("the isotopologue in column 3, '%c', is not 0-9 or A-Z", record[2]);
    *line = (Line){.molecule = (int)molecule, .isotopologue = (int)(code - ISOTOPOLOGUES) + 1};
    TRY(field(record, 4, 15, "position", 1e-11, &line->position));
    TRY(field(record, 16, 25, "intensity", 0, &line->intensity));
    TRY(field(record, 36, 40, "air-broadened width", 0, &line->air_width));
    TRY(field(record, 41, 45, "self-broadened width", 0, &line->self_width));
    TRY(field(record, 46, 55, "lower-state energy", -INFINITY, &line->energy));
    TRY(field(record, 56, 59, "temperature exponent", -INFINITY, &line->exponent));
    return field(record, 60, 67, "pressure shift", -INFINITY, &line->shift);
}

static plait_status take_record(void *context, char *record) {
    Reading *reading = context;
    LineList *list = reading->list;
    Line line;
    TRY(parse_record(record, &line));
    reading->record_count++;
    if (line.position < reading->low || line.position > reading->high) return PLAIT_OK;
    Line *lines = with_room(list->lines, list->count, sizeof line);
    if (!lines) return FAIL("out of memory");
    list->lines = lines;
    lines[list->count++] = line;
    return PLAIT_OK;
}

plait_status lines_read(const char *path, double low, double high, LineList *list) {
    *list = (LineList){0};
    Reading reading = {low, high, 0, list};
    TRY(read_text(path, take_record, &reading));
    return reading.record_count ? PLAIT_OK : FAIL("%s has no records", path);
}
