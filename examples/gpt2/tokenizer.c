#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <stdlib.h>
#include <string.h>

#define END_OF_TEXT "<|endoftext|>"

/* Unicode's white space. PCRE2's own \s has one character more, U+180E. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"

/* It matches at every character. A run of spaces leaves its last one to the word that follows. */
static const char WORD[] = "'(?:s|t|re|ve|m|ll|d)| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE "\\p{L}\\p{N}]+"
                           "|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";

/* A heap of places where a merge may apply. Each is the merge's rank, then its position. */
typedef struct {
    uint64_t *items;
    size_t count;
} Queue;

static void queue_push(Queue *queue, uint64_t item) {
    size_t at = queue->count++;
    for (; at > 0 && queue->items[(at - 1) / 2] > item; at = (at - 1) / 2)
        queue->items[at] = queue->items[(at - 1) / 2];
    queue->items[at] = item;
}

static uint64_t queue_pop(Queue *queue) {
    const uint64_t least = queue->items[0], last = queue->items[--queue->count];
    size_t at = 0;
    for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
        child += child + 1 < queue->count && queue->items[child + 1] < queue->items[child];
        if (queue->items[child] >= last) break;
        queue->items[at] = queue->items[child];
    }
    queue->items[at] = last;
    return least;
}

/* A token of a word, at the position of its first byte. */
typedef struct {
    int32_t token; /* NO_TOKEN once it is merged into the one before. */
    int32_t previous;
    int32_t next;
} Piece;

typedef struct {
    const Vocabulary *vocabulary;
    Piece *pieces;
    int32_t length;
    Queue queue;
} Word;

static const Merge *merge_at(const Word *word, int32_t at) {
    if (at < 0 || word->pieces[at].next == word->length) return NULL;
    const Piece *left = &word->pieces[at];
    return vocabulary_merge(word->vocabulary, left->token, word->pieces[left->next].token);
}

static void consider(Word *word, int32_t at) {
    const Merge *merge = merge_at(word, at);
    if (merge) queue_push(&word->queue, (uint64_t)merge->rank << 32 | (uint64_t)at);
}

static void apply_merges(Word *word) {
    for (int32_t at = 0; at < word->length; at++) consider(word, at);
    while (word->queue.count > 0) {
        const uint64_t item = queue_pop(&word->queue);
        const int32_t at = (int32_t)(item & UINT32_MAX);
        const Merge *merge = merge_at(word, at);
        if (!merge || merge->rank != item >> 32) continue; /* An earlier merge took a half. */
        Piece *left = &word->pieces[at], *right = &word->pieces[left->next];
        *left = (Piece){merge->joined, left->previous, right->next};
        right->token = NO_TOKEN;
        if (left->next < word->length) word->pieces[left->next].previous = at;
        consider(word, left->previous);
        consider(word, at);
    }
}

static plait_status add_word(const Vocabulary *vocabulary, const unsigned char *bytes,
                             size_t length, Tokens *tokens) {
    /* Each merge takes one item from the queue, and adds at most two. */
    Word word = {vocabulary,
                 calloc(length, sizeof(Piece)),
                 (int32_t)length,
                 {calloc(2 * length, sizeof(uint64_t)), 0}};
    const bool has_memory = word.pieces && word.queue.items;
    if (has_memory) {
        for (int32_t at = 0; at < word.length; at++)
            word.pieces[at] = (Piece){vocabulary->byte_tokens[bytes[at]], at - 1, at + 1};
        apply_merges(&word);
        for (int32_t at = 0; at < word.length; at = word.pieces[at].next)
            tokens->items[tokens->count++] = word.pieces[at].token;
    }
    free(word.pieces);
    free(word.queue.items);
    return has_memory ? PLAIT_OK : FAIL("out of memory");
}

/* The first END_OF_TEXT from `start` on, or the text's length. */
static size_t find_end(Text text, size_t start) {
    while (start < text.length &&
           strncmp(text.bytes + start, END_OF_TEXT, strlen(END_OF_TEXT)) != 0)
        start++;
    return start;
}

static plait_status refuse(int error, size_t position) {
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(error, message, sizeof message);
    bool is_encoding = error <= PCRE2_ERROR_UTF8_ERR1 && error >= PCRE2_ERROR_UTF8_ERR21;
    return FAIL("at byte %zu, %s%s", position, (const char *)message,
                is_encoding ? ": save the text as UTF-8" : "");
}

static plait_status add_words(const Vocabulary *vocabulary, Text text, const pcre2_code *pattern,
                              pcre2_match_data *match, Tokens *tokens) {
    const unsigned char *bytes = (const unsigned char *)text.bytes;
    const int32_t end_token = vocabulary_find(vocabulary, END_OF_TEXT);
    for (size_t start = 0; start < text.length; start += strlen(END_OF_TEXT)) {
        const size_t end = end_token == NO_TOKEN ? text.length : find_end(text, start);
        /* The first match checks the encoding of all that follows it. */
        for (uint32_t flags = 0; start < end; flags = PCRE2_NO_UTF_CHECK) {
            int result = pcre2_match(pattern, bytes + start, end - start, 0, flags, match, NULL);
            if (result < 0) return refuse(result, start + pcre2_get_startchar(match));
            const size_t length = pcre2_get_ovector_pointer(match)[1];
            TRY(add_word(vocabulary, bytes + start, length, tokens));
            start += length;
        }
        if (end < text.length) tokens->items[tokens->count++] = end_token;
    }
    return PLAIT_OK;
}

plait_status tokenize(const Vocabulary *vocabulary, Text text, Tokens *tokens) {
    int error = 0;
    PCRE2_SIZE error_position = 0;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)WORD, PCRE2_ZERO_TERMINATED,
                                        PCRE2_UTF | PCRE2_ANCHORED, &error, &error_position, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    *tokens = (Tokens){calloc(text.length + 1, sizeof(int32_t)), 0};
    plait_status status = pattern && match && tokens->items
                              ? add_words(vocabulary, text, pattern, match, tokens)
                              : FAIL("out of memory");
    pcre2_match_data_free(match);
    pcre2_code_free(pattern);
    return status;
}
