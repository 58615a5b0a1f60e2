/* The life of a module, and its weights. */
#include "nn/module.h"

#include "ops/launch.h"
#include "ops/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Module *module_create(const Module *contents, size_t weight_room) {
    if (weight_room > MOST_WEIGHTS) {
        (void)FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d weights", MOST_WEIGHTS);
        return NULL;
    }
    Module *module = malloc(sizeof *module);
    Weight *weights = calloc(weight_room + 1, sizeof *weights);
    if (!module || !weights) {
        free(module);
        free(weights);
        (void)FAIL_HOST_MEMORY();
        return NULL;
    }
    *module = *contents;
    module->references = module->layer_count = 1;
    module->depth = 1;
    module->weights = weights;
    return module;
}

plait_status module_add_weight(Module *module, const char *prefix, const char *name,
                               const Declaration *declaration) {
    char whole[LONGEST_NAME + 1];
    const int length =
        snprintf(whole, sizeof whole, "%s%s%s", prefix, *prefix && *name ? "." : "", name);
    if (length < 0 || length > LONGEST_NAME) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the name that starts \"%.32s\" is longer than %d bytes",
                    prefix, LONGEST_NAME);
    }
    char *joined = malloc((size_t)length + 1);
    if (!joined) return FAIL_HOST_MEMORY();
    memcpy(joined, whole, (size_t)length + 1);
    module->weights[module->weight_count++] = (Weight){joined, declaration};
    return PLAIT_OK;
}

/* The limit on nesting bounds the recursion. */
void module_release(Module *module) {
    if (!module || --module->references > 0) return;
    for (size_t i = 0; i < module->child_count; i++) module_release(module->children[i].module);
    for (size_t i = 0; i < module->weight_count; i++) free(module->weights[i].name);
    free(module->weights);
    free(module->declarations);
    free(module->children);
    free(module);
}

plait_module module_return(Module *module, plait_status status) {
    const uint64_t id =
        module && status == PLAIT_OK ? handle_create(HANDLE_MODULE, module) : error_latest();
    if (is_error_id(id)) module_release(module);
    call_end(PLAIT_OK);
    return (plait_module){id};
}

plait_status options_keep(void *ours, size_t size, const void *theirs) {
    TRY(struct_take(ours, size, theirs));
    memcpy(ours, &size, sizeof size);
    return PLAIT_OK;
}

plait_status plait_module_status(plait_module module) {
    RETURN_STATUS(status_of(call_module(module)));
}

plait_module plait_module_keep(plait_module module) {
    call_begin(__func__);
    Module *found = call_module(module);
    if (found) found->references++;
    return module_return(found, PLAIT_OK);
}

plait_status plait_module_release(plait_module module) {
    if (handle_owns_nothing(module.id)) return PLAIT_OK;
    call_begin(__func__);
    Module *found = call_module(module);
    const plait_status status = status_of(found);
    if (found) handle_destroy(module.id);
    module_release(found);
    return call_end(status);
}

size_t plait_module_weight_count(plait_module module) {
    call_begin(__func__);
    const Module *found = call_module(module);
    const size_t count = found ? found->weight_count : 0;
    call_end(PLAIT_OK);
    return count;
}

static plait_status describe(const Module *module, size_t index, plait_weight_info *info) {
    if (!module) return status_of(NULL);
    if (index >= module->weight_count) {
        return FAIL(PLAIT_ERROR_INDEX, "there is no weight %zu among %zu", index,
                    module->weight_count);
    }
    const Weight *weight = &module->weights[index];
    const plait_weight_info ours = {sizeof ours, weight->name, weight->declaration->shape,
                                    !weight->declaration->options.untrained};
    return struct_give(info, &ours, sizeof ours);
}

plait_status plait_module_weight_info(plait_module module, size_t index, plait_weight_info *info) {
    RETURN_STATUS(describe(call_module(module), index, info));
}

static Node *initial_value(const Declaration *weight, Device *device, plait_dtype dtype,
                           Node *key) {
    const plait_weight_options *options = &weight->options;
    Node *mean = weak_float(options->mean);
    if (options->deviation == 0) return op_full(device, dtype, weight->shape, mean);
    Node *drawn = op_draw(device, dtype, weight->shape, key, options->deviation, !options->uniform);
    return op_cast(op_add(drawn, mean), dtype);
}

static plait_status initialize(const Module *module, Device *device, plait_dtype dtype, Node *key,
                               Node **nodes) {
    if (!device || !key) return status_of(NULL);
    TRY(check_float_dtype(dtype));
    for (size_t i = 0; i < module->weight_count; i++) {
        nodes[i] = initial_value(module->weights[i].declaration, device, dtype,
                                 op_random_fold(key, weak_int((int64_t)i)));
        TRY(status_of(nodes[i]));
    }
    return PLAIT_OK;
}

plait_status plait_module_initialize(plait_module module, plait_device device, plait_dtype dtype,
                                     plait_tensor key, plait_tensor *weights) {
    call_begin(__func__);
    const Module *found = call_module(module);
    if (!found || (found->weight_count > 0 && REQUIRE(weights) != PLAIT_OK))
        return call_end(status_of(NULL));
    const size_t count = found->weight_count;
    Node **nodes = calloc(count + 1, sizeof(Node *));
    plait_status status = nodes ? initialize(found, call_device(device), dtype,
                                             as_key(call_tensor(key), "key"), nodes)
                                : FAIL_HOST_MEMORY();
    status = hand_over(status, nodes, count, weights);
    /* One at a time, they share a few kernels. Left lazy, each would be drawn again by its users.
     */
    for (size_t i = 0; nodes && i < count && status == PLAIT_OK; i++) {
        status = launch_start(nodes + i, 1);
        if (status != PLAIT_OK) take_back(weights, count);
    }
    free(nodes);
    return call_end(status);
}
