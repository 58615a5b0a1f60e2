/* Reading text files line by line. */
#ifndef SPECTRUM_TEXT_H
#define SPECTRUM_TEXT_H

#include "../common/failure.h"

/* Takes one line, without its ending. It may change the text. */
typedef plait_status (*LineReader)(void *context, char *text);

/* Calls `reader` with each line that is not blank. A failure names the file and the line. */
plait_status read_text(const char *path, LineReader reader, void *context);

/* Whether `text` is a finite decimal number, with nothing but spaces around it. */
bool parse_number(const char *text, double *number);

/* `items` with room for one more than `count`, or else NULL. Only this may have allocated them. */
void *with_room(void *items, size_t count, size_t item_bytes);

#endif
