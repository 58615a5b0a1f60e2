#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char USAGE[] =
    "usage: gpt2 COMMAND --model DIR (--prompt TEXT | --text FILE) [OPTION...]\n"
    "\n"
    "DIR is a Hugging Face GPT-2 folder, such as a download of openai-community/gpt2.\n"
    "\n"
    "generate             prints the text and its continuation\n"
    "  --tokens N         at most so many new tokens (50)\n"
    "  --temperature T    0 always takes the likeliest token (1)\n"
    "  --top-k K          samples among the K likeliest, or 0 for all (50)\n"
    "  --seed S           (0)\n"
    "  --stats            also prints the counts of tokens and traces\n"
    "finetune             trains on the text with AdamW, and prints each step's loss\n"
    "  --output DIR       where to save the model\n"
    "  --steps N          (100)\n"
    "  --batch N          sequences in a step (4)\n"
    "  --length N         tokens in a sequence (64)\n"
    "  --rate R           the learning rate (5e-5)\n"
    "  --dtype f32|bf16   of the products; the weights stay f32 (f32)\n"
    "logits               writes the scores of what follows each token of the text\n"
    "  --output FILE.npy\n"
    "tokenize             prints the text's tokens, one a line\n"
    "\n"
    "  --device D         auto (the default), cpu, cuda, vulkan:1, ...\n";

static const char *const COMMANDS[HELP] = {"generate", "finetune", "logits", "tokenize"};

/* The options of all commands, then those of generate, then those of finetune. */
enum { MODEL, DEVICE, PROMPT, TEXT, OUTPUT, TOKENS, TEMPERATURE, TOP_K, SEED, STATS };
enum { STEPS = STATS + 1, BATCH, LENGTH, RATE, DTYPE, OPTIONS };

static const char *const NAMES[OPTIONS] = {"model",  "device",      "prompt", "text", "output",
                                           "tokens", "temperature", "top-k",  "seed", "stats",
                                           "steps",  "batch",       "length", "rate", "dtype"};

static bool belongs_to(int option, Command command) {
    if (option == OUTPUT) return command == FINETUNE || command == LOGITS;
    return option < OUTPUT || command == (option < STEPS ? GENERATE : FINETUNE);
}

static plait_status gather(int count, char **arguments, Command command, const char **values) {
    struct option known[OPTIONS + 1] = {{0}};
    for (int i = 0; i < OPTIONS; i++)
        known[i] = (struct option){NAMES[i], i == STATS ? no_argument : required_argument, NULL, i};
    for (int i = 0, at = 1; (i = getopt_long(count, arguments, "+:", known, NULL)) >= 0;
         at = optind) {
        if (i == ':') return FAIL("a value must follow %s", arguments[at]);
        if (i >= OPTIONS || !belongs_to(i, command))
            return FAIL("%s has no option %s", COMMANDS[command], arguments[at]);
        values[i] = i == STATS ? "" : optarg;
    }
    if (optind == count) return PLAIT_OK;
    return FAIL("'%s' is no option: put a prompt of several words in quotes", arguments[optind]);
}

static plait_status take_integer(const char **values, int option, int least, int64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoll(values[option], &end, 10);
    const long long most = option == SEED ? INT64_MAX : INT32_MAX;
    if (!errno && end != values[option] && !*end && *number >= least && *number <= most)
        return PLAIT_OK;
    return FAIL("--%s takes an integer from %d to %lld, not '%s'", NAMES[option], least, most,
                values[option]);
}

static plait_status take_real(const char **values, int option, double *number) {
    char *end = NULL;
    *number = strtod(values[option], &end);
    if (end != values[option] && !*end && isfinite(*number) && *number >= 0) return PLAIT_OK;
    return FAIL("--%s takes a number of at least 0, not '%s'", NAMES[option], values[option]);
}

static plait_status take_values(const char **values, Options *options) {
    options->model = values[MODEL];
    options->device = values[DEVICE];
    options->prompt = values[PROMPT];
    options->text = values[TEXT];
    options->output = values[OUTPUT];
    options->wants_stats = values[STATS] != NULL;
    options->dtype = strcmp(values[DTYPE], "bf16") == 0 ? PLAIT_BF16 : PLAIT_F32;
    if (!options->model) return FAIL("--model is missing");
    if (!options->prompt == !options->text) return FAIL("give either --prompt or --text");
    if (!options->output && belongs_to(OUTPUT, options->command))
        return FAIL("--output is missing");
    if (strcmp(values[DTYPE], plait_dtype_name(options->dtype)) != 0)
        return FAIL("--dtype is f32 or bf16, not '%s'", values[DTYPE]);
    TRY(take_integer(values, TOKENS, 0, &options->tokens));
    TRY(take_integer(values, TOP_K, 0, &options->top_k));
    TRY(take_integer(values, SEED, 0, &options->seed));
    TRY(take_integer(values, STEPS, 0, &options->steps));
    TRY(take_integer(values, BATCH, 1, &options->batch));
    TRY(take_integer(values, LENGTH, 1, &options->length));
    TRY(take_real(values, TEMPERATURE, &options->temperature));
    return take_real(values, RATE, &options->rate);
}

static bool asks_for_help(const char *argument) {
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

plait_status options_parse(int count, char **arguments, Options *options) {
    const char *values[OPTIONS] = {
        [DEVICE] = "auto", [TOKENS] = "50", [TEMPERATURE] = "1", [TOP_K] = "50",  [SEED] = "0",
        [STEPS] = "100",   [BATCH] = "4",   [LENGTH] = "64",     [RATE] = "5e-5", [DTYPE] = "f32"};
    if (count < 2) return FAIL("the command is missing");
    options->command = HELP;
    if (asks_for_help(arguments[1]) || asks_for_help(arguments[2])) return PLAIT_OK;
    for (Command command = GENERATE; command < HELP; command++) {
        if (strcmp(arguments[1], COMMANDS[command]) == 0) options->command = command;
    }
    if (options->command == HELP) return FAIL("there is no command '%s'", arguments[1]);
    TRY(gather(count - 1, arguments + 1, options->command, values));
    return take_values(values, options);
}
