/* Reading text files line by line, and failing as Plait's own functions do. */
#ifndef SPECTRUM_TEXT_H
#define SPECTRUM_TEXT_H

#include <plait/plait.h>

#include <stdio.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        plait_status tried = (call);                                                               \
        if (tried != PLAIT_OK) return tried;                                                       \
    } while (0)

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets plait_last_error(), and gives a status that is not PLAIT_OK. */
#define FAIL(...) (complain(__VA_ARGS__), PLAIT_ERROR_ARGUMENT)

/* Takes one line, without its ending. It may change the text. */
typedef plait_status (*LineReader)(void *context, char *text);

/* Calls `reader` with each line that is not blank. A failure names the file and the line. */
plait_status read_text(const char *path, LineReader reader, void *context);

/* Whether `text` is a finite decimal number, with nothing but spaces around it. */
bool parse_number(const char *text, double *number);

/* `items` with room for one more than `count`, or else NULL. Only this may have allocated them. */
void *with_room(void *items, size_t count, size_t item_bytes);

#endif
