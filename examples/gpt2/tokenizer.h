/* Byte-level byte-pair encoding: text is cut into words, and the bytes of each are merged. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include "vocabulary.h"

typedef struct {
    int32_t *items; /* Has room for at least one. The caller frees it, even after a failure. */
    int64_t count;
} Tokens;

/* Fails unless the text is UTF-8. */
plait_status tokenize(const Vocabulary *vocabulary, Text text, Tokens *tokens);

#endif
