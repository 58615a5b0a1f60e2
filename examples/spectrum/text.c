#include "text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 4096 };

/* A line ends with LF, CRLF, CR or the end of the file. */
static plait_status read_line(FILE *file, char text[LONGEST_LINE + 1]) {
    size_t length = 0;
    int letter = getc_unlocked(file);
    for (; letter != EOF && letter != '\n' && letter != '\r'; letter = getc_unlocked(file)) {
        if (letter == 0) return FAIL("this is not plain text: unpack it, or save it as UTF-8");
        if (length == LONGEST_LINE) return FAIL("it is longer than %d characters", LONGEST_LINE);
        text[length++] = (char)letter;
    }
    if (letter == '\r' && (letter = getc_unlocked(file)) != '\n') ungetc(letter, file);
    text[length] = '\0';
    return ferror(file) ? FAIL("cannot read it: %s", strerror(errno)) : PLAIT_OK;
}

static plait_status pass_line(FILE *file, LineReader reader, void *context) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    char line[LONGEST_LINE + 1];
    TRY(read_line(file, line));
    char *text = line + (strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
    return strspn(text, " \t") == strlen(text) ? PLAIT_OK : reader(context, text);
}

plait_status read_text(const char *path, LineReader reader, void *context) {
    FILE *file = fopen(path, "rb");
    if (!file) return FAIL("cannot open %s: %s", path, strerror(errno));
    plait_status status = PLAIT_OK;
    size_t number = 0;
    for (; status == PLAIT_OK && !feof(file); number++) status = pass_line(file, reader, context);
    fclose(file);
    return status == PLAIT_OK ? status : FAIL("%s, line %zu: %s", path, number, plait_last_error());
}

bool parse_number(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && end[strspn(end, " \t")] == '\0' && isfinite(*number) &&
           !strpbrk(text, "xX");
}

void *with_room(void *items, size_t count, size_t item_bytes) {
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? realloc(items, (count ? 2 * count : 1) * item_bytes) : items;
}
