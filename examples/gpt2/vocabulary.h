/* The tokens of vocab.json, and the rules of merges.txt that join two of them into a longer one. */
#ifndef GPT2_VOCABULARY_H
#define GPT2_VOCABULARY_H

#include "files.h"

enum { NO_TOKEN = -1, BYTE_VALUES = 256 };

typedef struct {
    int32_t left;
    int32_t right;
    int32_t joined;
    uint32_t rank; /* The lowest is applied first. */
} Merge;

typedef struct {
    const char *spelling; /* With a printable character for each byte. */
    int32_t token;
} Entry;

typedef struct {
    cJSON *json;    /* Holds the spellings. */
    Entry *entries; /* Sorted by spelling. */
    size_t entry_count;
    const char **spellings; /* By token. NULL for one that only pads the model. */
    Merge *merges;          /* Sorted by left and right. */
    size_t merge_count;
    int32_t byte_tokens[BYTE_VALUES];
} Vocabulary;

/* Tokens must be below `size`. `vocabulary` starts zeroed: free it even after a failure. */
plait_status vocabulary_read(const char *folder, int64_t size, Vocabulary *vocabulary);
void vocabulary_free(Vocabulary *vocabulary);

/* The token with this spelling, or NO_TOKEN. */
int32_t vocabulary_find(const Vocabulary *vocabulary, const char *spelling);

/* The rule for this pair, or NULL. */
const Merge *vocabulary_merge(const Vocabulary *vocabulary, int32_t left, int32_t right);

/* Writes the token's bytes, which may be only a part of a character. */
void vocabulary_print(const Vocabulary *vocabulary, int32_t token, FILE *file);

#endif
