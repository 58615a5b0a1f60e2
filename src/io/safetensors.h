/* The safetensors format: the length of a JSON header in 8 bytes, the header, and the elements. */
#ifndef IO_SAFETENSORS_H
#define IO_SAFETENSORS_H

#include "io.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

#define METADATA_KEY "__metadata__"

/* The largest integer that cJSON's doubles are sure to hold exactly. */
#define LARGEST_SIZE ((INT64_C(1) << 53) - 1)

/* In the order in which the safetensors package lays tensors out, which keeps each one aligned. */
static const struct {
    plait_dtype dtype;
    const char *name;
} SAFETENSORS_DTYPES[] = {{PLAIT_U64, "U64"},       {PLAIT_I64, "I64"},   {PLAIT_F64, "F64"},
                          {PLAIT_COMPLEX64, "C64"}, {PLAIT_F32, "F32"},   {PLAIT_U32, "U32"},
                          {PLAIT_I32, "I32"},       {PLAIT_BF16, "BF16"}, {PLAIT_F16, "F16"},
                          {PLAIT_U16, "U16"},       {PLAIT_I16, "I16"},   {PLAIT_I8, "I8"},
                          {PLAIT_U8, "U8"},         {PLAIT_BOOL, "BOOL"}};

static inline plait_status check_header_size(uint64_t bytes) {
    if (bytes <= PLAIT_SAFETENSORS_MAX_HEADER_BYTES) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "its header of %" PRIu64 " bytes is over the limit of %d",
                bytes, PLAIT_SAFETENSORS_MAX_HEADER_BYTES);
}

#endif
