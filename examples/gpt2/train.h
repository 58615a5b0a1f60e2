#ifndef GPT2_TRAIN_H
#define GPT2_TRAIN_H

#include "model.h"

/* An AdamW trainer that takes the model's weights away from it, and multiplies in `dtype`. Its
 * batch is one tensor of tokens, (sequences, length + 1), of which the last column is only a
 * target. `model` must outlast it. */
plait_status start_training(Model *model, plait_dtype dtype, plait_trainer *trainer);

#endif
