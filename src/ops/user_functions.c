/* A user's elementwise function becomes ordinary nodes, so it fuses and differentiates as they do.
 */
#include "ops/formula.h"

#include <stdlib.h>

/* The value type in which an `auto` parameter receives argument `index`. */
static plait_status value_type(Node *const *arguments, size_t count, size_t index,
                               plait_dtype *dtype) {
    Node *argument = arguments[index];
    *dtype = argument->is_weak ? settled_dtype(argument->dtype) : argument->dtype;
    size_t typed = 0;
    while (typed < count && arguments[typed]->is_weak) typed++;
    if (argument->is_weak && argument->dtype != PLAIT_BOOL && typed < count) {
        TRY(common_dtype((Node *[]){argument, arguments[typed]}, 2, dtype));
    }
    if (dtype_is_complex(*dtype))
        return FAIL(PLAIT_ERROR_DTYPE, "argument %zu is complex: pass its two parts", index);
    *dtype = dtype_computed(*dtype);
    return PLAIT_OK;
}

static plait_status find_formula(UserKernel *kernel, Node *const *arguments, size_t count,
                                 const Formula **formula) {
    if (kernel->interface.has_kernel)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the source has a `kernel`, which is for plait_launch");
    plait_dtype *dtypes = calloc(count + 1, sizeof *dtypes);
    if (!dtypes) return FAIL_HOST_MEMORY();
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < count && status == PLAIT_OK; i++)
        status = value_type(arguments, count, i, &dtypes[i]);
    if (status == PLAIT_OK) status = user_kernel_formula(kernel, dtypes, count, formula);
    free(dtypes);
    return status;
}

static Node *map(UserKernel *kernel, Node *const *arguments, size_t count) {
    const Formula *formula = NULL;
    Device *device = NULL;
    plait_shape shape;
    if (common_device(arguments, count, &device) != PLAIT_OK ||
        common_shape(arguments, count, &shape) != PLAIT_OK ||
        find_formula(kernel, arguments, count, &formula) != PLAIT_OK) {
        return NULL;
    }
    /* The function may ignore an argument, whose shape and device count all the same. */
    Node *result = follow_formula(formula, arguments, NULL);
    if (result && device) result = op_full(device, result->dtype, shape, result);
    if (!result || !kernel->gradient) return result;
    GradientRule rule = {kernel->gradient, kernel->gradient_context, count, 1, NULL};
    return attach_rule(rule, arguments, &result) == PLAIT_OK ? result : NULL;
}

plait_tensor plait_map(plait_kernel function, const plait_tensor *arguments,
                       size_t argument_count) {
    call_begin(__func__);
    UserKernel *kernel = handle_find(HANDLE_KERNEL, function.id);
    Node **nodes = kernel ? call_tensors(arguments, argument_count) : NULL;
    Node *result = nodes ? map(kernel, nodes, argument_count) : NULL;
    free(nodes);
    return call_return(result);
}
