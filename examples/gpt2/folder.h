/* A model in a folder of Hugging Face's: config.json, model.safetensors, and the vocabulary. */
#ifndef GPT2_FOLDER_H
#define GPT2_FOLDER_H

#include "model.h"

plait_status folder_read_config(const char *folder, Config *config);

/* For a model that has its config and device. Release it even after a failure. */
plait_status folder_read_weights(const char *folder, Model *model);

/* Makes the folder if need be, and fails if it cannot be written. */
plait_status folder_prepare(const char *folder);

/* Saves a model that was read from `source`, which may be the same folder. */
plait_status folder_write(const char *folder, const char *source, const Model *model);

#endif
