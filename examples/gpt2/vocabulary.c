#include "vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_SPELLING = 4095 };

/* The files spell a byte as the Latin-1 character, if that is visible. The others get the code
 * points from 256 up. Each is one or two bytes of UTF-8. */
static char byte_spellings[BYTE_VALUES][3];

static void spell_bytes(void) {
    int spare = BYTE_VALUES;
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        int code = is_visible ? byte : spare++;
        byte_spellings[byte][0] = (char)(code < 0x80 ? code : 0xC0 | code >> 6);
        byte_spellings[byte][1] = (char)(code < 0x80 ? 0 : 0x80 | (code & 0x3F));
    }
}

/* Reads one byte's spelling. What is not one, as in a token added by hand, stands for itself. */
static int next_byte(const char **spelling) {
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        size_t length = strlen(byte_spellings[byte]);
        if (strncmp(*spelling, byte_spellings[byte], length) != 0) continue;
        *spelling += length;
        return byte;
    }
    return (unsigned char)*(*spelling)++;
}

void vocabulary_print(const Vocabulary *vocabulary, int32_t token, FILE *file) {
    for (const char *rest = vocabulary->spellings[token]; rest && *rest;)
        putc(next_byte(&rest), file);
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->spelling, ((const Entry *)b)->spelling);
}

static int compare_merges(const void *first, const void *second) {
    const Merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

int32_t vocabulary_find(const Vocabulary *vocabulary, const char *spelling) {
    const Entry *entry = bsearch(&(Entry){spelling, 0}, vocabulary->entries,
                                 vocabulary->entry_count, sizeof(Entry), compare_entries);
    return entry ? entry->token : NO_TOKEN;
}

const Merge *vocabulary_merge(const Vocabulary *vocabulary, int32_t left, int32_t right) {
    return bsearch(&(Merge){.left = left, .right = right}, vocabulary->merges,
                   vocabulary->merge_count, sizeof(Merge), compare_merges);
}

static plait_status take_tokens(const char *path, const cJSON *tokens, int64_t size,
                                Vocabulary *vocabulary) {
    if (!cJSON_IsObject(tokens)) return FAIL("%s holds no byte-pair vocabulary", path);
    vocabulary->entries = calloc((size_t)cJSON_GetArraySize(tokens) + 1, sizeof(Entry));
    vocabulary->spellings = calloc((size_t)size, sizeof(char *));
    if (!vocabulary->entries || !vocabulary->spellings) return FAIL("out of memory");
    for (const cJSON *item = tokens->child; item; item = item->next) {
        const int32_t token = item->valueint;
        if (cJSON_GetNumberValue(item) != token || token < 0 || token >= size) {
            return FAIL("%s: \"%s\" must have a number below the model's vocab_size, %lld", path,
                        item->string, (long long)size);
        }
        vocabulary->entries[vocabulary->entry_count++] = (Entry){item->string, token};
        vocabulary->spellings[token] = item->string;
    }
    qsort(vocabulary->entries, vocabulary->entry_count, sizeof(Entry), compare_entries);
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        vocabulary->byte_tokens[byte] = vocabulary_find(vocabulary, byte_spellings[byte]);
        if (vocabulary->byte_tokens[byte] == NO_TOKEN)
            return FAIL("%s has no token for the byte %d", path, byte);
    }
    return PLAIT_OK;
}

static bool add_merge(Vocabulary *vocabulary, const char *left, const char *right) {
    char joined[LONGEST_SPELLING + 1];
    if (!left || !right || snprintf(joined, sizeof joined, "%s%s", left, right) > LONGEST_SPELLING)
        return false;
    const Merge merge = {vocabulary_find(vocabulary, left), vocabulary_find(vocabulary, right),
                         vocabulary_find(vocabulary, joined), (uint32_t)vocabulary->merge_count};
    vocabulary->merges[vocabulary->merge_count++] = merge;
    return merge.left != NO_TOKEN && merge.right != NO_TOKEN && merge.joined != NO_TOKEN;
}

/* A line is two spellings with a space between them. */
static bool add_line(Vocabulary *vocabulary, char *line, size_t length) {
    char *space = memchr(line, ' ', length);
    if (!space) return false;
    const char ending = line[length];
    *space = line[length] = '\0';
    const bool is_valid = add_merge(vocabulary, line, space + 1);
    line[length] = ending;
    return is_valid;
}

static plait_status take_merges(const char *path, Text text, Vocabulary *vocabulary) {
    static const char BLANKS[] = " \t\r\n";
    if (strlen(text.bytes) < text.length) return FAIL("%s is not text in UTF-8", path);
    if (strspn(text.bytes, BLANKS) == text.length) return FAIL("%s is empty", path);
    size_t spaces = 0;
    for (size_t i = 0; i < text.length; i++) spaces += text.bytes[i] == ' ';
    vocabulary->merges = calloc(spaces + 1, sizeof(Merge));
    if (!vocabulary->merges) return FAIL("out of memory");
    for (char *line = text.bytes; *(line += strspn(line, BLANKS));) {
        size_t length = strcspn(line, "\r\n");
        while (strchr(BLANKS, line[length - 1])) length--;
        if (strncmp(line, "#version", strlen("#version")) != 0 &&
            !add_line(vocabulary, line, length))
            return FAIL("%s, line %zu: not two tokens of vocab.json that make a third", path,
                        text_line_at(text, line));
        line += length;
    }
    return PLAIT_OK;
}

static plait_status read_two_files(const char *tokens, const char *merges, int64_t size,
                                   Vocabulary *vocabulary) {
    TRY(json_read_object(tokens, &vocabulary->json));
    TRY(take_tokens(tokens, vocabulary->json, size, vocabulary));
    Text text;
    plait_status status = text_read(merges, &text);
    if (status == PLAIT_OK) status = take_merges(merges, text, vocabulary);
    free(text.bytes);
    return status;
}

/* Recent versions of transformers save only tokenizer.json. Its merges are lines, or pairs. */
static plait_status read_one_file(const char *path, int64_t size, Vocabulary *vocabulary) {
    TRY(json_read_object(path, &vocabulary->json));
    const cJSON *model = cJSON_GetObjectItemCaseSensitive(vocabulary->json, "model");
    TRY(take_tokens(path, cJSON_GetObjectItemCaseSensitive(model, "vocab"), size, vocabulary));
    const cJSON *merges = cJSON_GetObjectItemCaseSensitive(model, "merges");
    if (!cJSON_IsArray(merges)) return FAIL("%s holds no merges", path);
    vocabulary->merges = calloc((size_t)cJSON_GetArraySize(merges) + 1, sizeof(Merge));
    if (!vocabulary->merges) return FAIL("out of memory");
    for (const cJSON *item = merges->child; item; item = item->next) {
        bool is_valid =
            cJSON_IsString(item)
                ? add_line(vocabulary, item->valuestring, strlen(item->valuestring))
                : add_merge(vocabulary, cJSON_GetStringValue(cJSON_GetArrayItem(item, 0)),
                            cJSON_GetStringValue(cJSON_GetArrayItem(item, 1)));
        if (!is_valid) return FAIL("%s has a merge that is not two tokens that make a third", path);
    }
    return PLAIT_OK;
}

plait_status vocabulary_read(const char *folder, int64_t size, Vocabulary *vocabulary) {
    const Path tokens = path_join(folder, "vocab.json"), merges = path_join(folder, "merges.txt");
    const Path both = path_join(folder, "tokenizer.json");
    spell_bytes();
    TRY(access(tokens.text, F_OK) != 0 && access(both.text, F_OK) == 0
            ? read_one_file(both.text, size, vocabulary)
            : read_two_files(tokens.text, merges.text, size, vocabulary));
    qsort(vocabulary->merges, vocabulary->merge_count, sizeof(Merge), compare_merges);
    return PLAIT_OK;
}

void vocabulary_free(Vocabulary *vocabulary) {
    cJSON_Delete(vocabulary->json);
    free(vocabulary->entries);
    free(vocabulary->spellings);
    free(vocabulary->merges);
}
