/* A user's source, shared by its handle and by the launches that are still in a graph. */
#ifndef PLAIT_GRAPH_USER_KERNEL_H
#define PLAIT_GRAPH_USER_KERNEL_H

#include "backend/backend.h"
#include "core/arena.h"
#include "kernel/user.h"

typedef struct {
    size_t references;
    Arena arena; /* Holds the strings of `source`. */
    UserSource source;
    Interface interface;
    Bytes key; /* Equal for equal kernels, so that making one again compiles nothing. */
    plait_function gradient;
    void *gradient_context;

    /* For a native kernel, whose `source` is its signature. */
    plait_language language;
    Bytes code;
    ForeignKernel foreign;

    /* For a function: its formula for the dtypes that it last met. */
    Formula formula;
    Bytes formula_dtypes;
} UserKernel;

/* With one reference. */
plait_status user_kernel_create(const char *text, const plait_kernel_options *options,
                                UserKernel **kernel);
plait_status user_kernel_create_trusted(const char *text, const plait_kernel_options *options,
                                        UserKernel **kernel);
plait_status user_kernel_create_native(const plait_native_source *source,
                                       plait_kernel_options options, UserKernel **kernel);
void user_kernel_release(UserKernel *kernel);

/* The formula for these dtypes, which lasts until the next call. */
plait_status user_kernel_formula(UserKernel *kernel, const plait_dtype *dtypes, size_t count,
                                 const Formula **formula);

#endif
