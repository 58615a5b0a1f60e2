#ifndef GPT2_OPTIONS_H
#define GPT2_OPTIONS_H

#include "../common/failure.h"

typedef enum { GENERATE, FINETUNE, LOGITS, TOKENIZE, HELP } Command;

typedef struct {
    Command command;
    const char *model;
    const char *device;
    const char *prompt; /* Exactly one of this and `text`, a file's path, is set. */
    const char *text;
    const char *output;
    plait_dtype dtype;
    bool wants_stats;

    int64_t tokens;
    double temperature;
    int64_t top_k; /* 0 for all. */
    int64_t seed;

    int64_t steps;
    int64_t batch;
    int64_t length;
    double rate;
} Options;

extern const char USAGE[];

plait_status options_parse(int count, char **arguments, Options *options);

#endif
