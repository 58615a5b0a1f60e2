#ifndef GPT2_GENERATE_H
#define GPT2_GENERATE_H

#include "model.h"
#include "options.h"
#include "tokenizer.h"

/* Prints the continuation of `prompt`, up to the token that ends a text. They must fit the context.
 */
plait_status generate(const Model *model, const Vocabulary *vocabulary, Tokens prompt,
                      const Options *options);

#endif
