/* Modules of modules, and running one. */
#include "nn/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static plait_tensor run(const Module *module, const plait_tensor *weights, plait_tensor x,
                        const plait_forward_options *options) {
    const plait_scope scope = plait_scope_begin();
    if (is_error_id(scope.id)) return (plait_tensor){scope.id};
    return plait_scope_return(scope, module->apply(module, weights, x, options));
}

static plait_tensor run_child(const Module *parent, size_t index, const plait_tensor *weights,
                              plait_tensor x, const plait_forward_options *options) {
    const Child *child = &parent->children[index];
    const bool has_key = child->module->uses_key && options->key.id;
    const plait_tensor place = has_key ? plait_int((int64_t)index) : (plait_tensor){0};
    plait_forward_options own = *options;
    own.key = has_key ? plait_random_fold(options->key, place) : (plait_tensor){0};
    if (own.updated) own.updated += child->first_weight;
    const plait_tensor result =
        run(child->module, weights ? weights + child->first_weight : NULL, x, &own);
    plait_release(place);
    plait_release(own.key);
    return result;
}

static plait_tensor apply_sequential(const Module *module, const plait_tensor *weights,
                                     plait_tensor x, const plait_forward_options *options) {
    for (size_t i = 0; i < module->child_count && !is_error_id(x.id); i++) {
        const plait_tensor next = run_child(module, i, weights, x, options);
        if (i > 0) plait_release(x);
        x = next;
    }
    return x;
}

static plait_tensor apply_custom(const Module *module, const plait_tensor *weights, plait_tensor x,
                                 const plait_forward_options *options) {
    /* The handle that it was made with may have gone to a container. */
    call_begin("plait_module_forward");
    Module *shared = (Module *)module;
    shared->references++;
    const plait_module lent = module_return(shared, PLAIT_OK);
    if (is_error_id(lent.id)) return (plait_tensor){lent.id};
    const plait_tensor result =
        module->custom.function(module->custom.context, lent, weights, x, options);
    plait_module_release(lent);
    return result.id ? result
                     : plait_error(PLAIT_ERROR_HANDLE, "a custom module's function gave no tensor");
}

static plait_status check_arguments(const Module *module, const plait_tensor *weights,
                                    plait_tensor x, const plait_forward_options *options) {
    if (!module->ignores_input) TRY(status_of(call_tensor(x)));
    if (module->weight_count > 0) TRY(REQUIRE(weights));
    if (options->dtype) TRY(check_float_dtype(options->dtype));
    for (size_t i = 0; i < module->weight_count; i++) {
        const Weight *weight = &module->weights[i];
        char role[LONGEST_NAME + 16];
        snprintf(role, sizeof role, "weight \"%s\"", weight->name);
        TRY(status_of(
            require_shape(call_floats(weights[i], role), weight->declaration->shape, role)));
    }
    return PLAIT_OK;
}

/* Ends a call by running the module, or its child number `*index`. */
static plait_tensor forward(Module *module, const size_t *index, const plait_tensor *weights,
                            plait_tensor x, const plait_forward_options *theirs) {
    plait_forward_options options;
    if (!module || struct_take(&options, sizeof options, theirs) != PLAIT_OK)
        return call_return(NULL);
    options.size = sizeof options;
    if (index && *index >= module->child_count) {
        return call_return(REFUSE(PLAIT_ERROR_INDEX, "there is no child %zu among %zu", *index,
                                  module->child_count));
    }
    const Child target = index ? module->children[*index] : (Child){module, 0};
    const plait_tensor *own = weights ? weights + target.first_weight : NULL;
    if (check_arguments(target.module, own, x, &options) != PLAIT_OK) return call_return(NULL);
    const char *name = call_name();
    module->references++;
    call_end(PLAIT_OK);
    const plait_tensor result =
        index ? run_child(module, *index, weights, x, &options) : run(module, weights, x, &options);
    call_begin(name);
    module_release(module);
    call_end(PLAIT_OK);
    return result;
}

plait_tensor plait_module_forward(plait_module module, const plait_tensor *weights, plait_tensor x,
                                  const plait_forward_options *options) {
    call_begin(__func__);
    return forward(call_module(module), NULL, weights, x, options);
}

plait_tensor plait_module_forward_child(plait_module module, size_t index,
                                        const plait_tensor *weights, plait_tensor x,
                                        const plait_forward_options *options) {
    call_begin(__func__);
    return forward(call_module(module), &index, weights, x, options);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Weight *)a)->name, ((const Weight *)b)->name);
}

static plait_status check_distinct_names(const Module *module) {
    Weight *sorted = calloc(module->weight_count + 1, sizeof *sorted);
    if (!sorted) return FAIL_HOST_MEMORY();
    memcpy(sorted, module->weights, module->weight_count * sizeof *sorted);
    qsort(sorted, module->weight_count, sizeof *sorted, compare_names);
    plait_status status = PLAIT_OK;
    for (size_t i = 1; i < module->weight_count && status == PLAIT_OK; i++) {
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            status = FAIL(PLAIT_ERROR_ARGUMENT, "two weights are named \"%s\"", sorted[i].name);
    }
    free(sorted);
    return status;
}

static plait_status adopt(Module *parent, Module *child, const char *name) {
    TRY(REQUIRE(name));
    if (child->depth >= DEEPEST_MODULE)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "modules nest at most %d deep", DEEPEST_MODULE);
    if (parent->layer_count + child->layer_count > MOST_LAYERS)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d layers", MOST_LAYERS);
    child->references++;
    parent->children[parent->child_count++] = (Child){child, parent->weight_count};
    parent->layer_count += child->layer_count;
    parent->uses_key |= child->uses_key;
    if (parent->depth <= child->depth) parent->depth = child->depth + 1;
    for (size_t i = 0; i < child->weight_count; i++)
        TRY(module_add_weight(parent, name, child->weights[i].name, child->weights[i].declaration));
    return PLAIT_OK;
}

static plait_status assemble(const Module *contents, const plait_module *children,
                             const char *const *names, size_t count, Module **made) {
    if (count > 0) TRY(REQUIRE(children));
    size_t weight_count = 0;
    for (size_t i = 0; i < count; i++) {
        const Module *child = call_module(children[i]);
        if (!child) return status_of(NULL);
        weight_count += child->weight_count;
    }
    Module *module = *made = module_create(contents, weight_count);
    if (!module) return status_of(NULL);
    module->children = calloc(count + 1, sizeof *module->children);
    if (!module->children) return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        TRY(adopt(module, call_module(children[i]), names ? names[i] : number));
    }
    return check_distinct_names(module);
}

/* A handle may be in the list several times. */
static void take_over(const plait_module *children, size_t count) {
    for (size_t i = 0; children && i < count; i++) {
        Module *child = handle_peek(HANDLE_MODULE, children[i].id);
        if (child) handle_destroy(children[i].id);
        module_release(child);
    }
}

plait_module plait_module_sequential(const plait_module *children, const char *const *names,
                                     size_t count) {
    call_begin(__func__);
    Module *module = NULL;
    const plait_status status =
        assemble(&(Module){.apply = apply_sequential}, children, names, count, &module);
    take_over(children, count);
    return module_return(module, status);
}

plait_module plait_module_custom(plait_forward_function function, void *context,
                                 const plait_module *children, const char *const *names,
                                 size_t count) {
    call_begin(__func__);
    const Module contents = {
        .apply = apply_custom, .uses_key = true, .custom = {function, context}};
    Module *module = NULL;
    plait_status status = REQUIRE(function);
    if (status == PLAIT_OK) status = assemble(&contents, children, names, count, &module);
    take_over(children, count);
    return module_return(module, status);
}
