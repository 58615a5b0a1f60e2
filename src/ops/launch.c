#include "ops/launch.h"

#include "kernel/compile.h"
#include "ops/split/courier.h"
#include "runtime/texture.h"
#include "schedule/evaluate.h"

#include <inttypes.h>
#include <string.h>

static Node *prepend(Node *list, Device *device, Node *argument, Role role) {
    if (!argument) return NULL;
    /* Computing the first contents straight into the result saves storing them and copying that. */
    if (role == ROLE_OUTPUT && node_is_fill(argument) && !argument->is_blank)
        argument = node_copy(argument);
    NodeSpec spec = {NODE_LIST,         (int)role,        PLAIT_BOOL, device,
                     &(plait_shape){0}, {argument, list}, 0,          false};
    return argument ? node_create(&spec) : NULL;
}

static Node *create_launch(Node *list) {
    if (!list) return NULL;
    return node_create(&(NodeSpec){
        NODE_LAUNCH, 0, PLAIT_BOOL, node_device(list), &(plait_shape){0}, {list}, 0, false});
}

static plait_status create_results(Node *launch, bool is_idle, Node **results) {
    uint32_t index = 0;
    for (Node *cell = launch->sources[0]; cell; cell = cell->sources[1], index++) {
        if (cell->op != ROLE_OUTPUT) continue;
        Node *first = cell->sources[0];
        plait_shape shape = node_shape(first);
        NodeSpec spec = {NODE_RESULT, 0, first->dtype, node_device(first), &shape,
                         {launch},    0, false};
        Node *result = is_idle ? first : node_create(&spec);
        TRY(status_of(result));
        if (!is_idle) result->argument = index;
        *results++ = result;
    }
    return PLAIT_OK;
}

static plait_status check_texture(const Declared *declared, const Node *image) {
    uint32_t rank = declared->texture_rank;
    if (image->rank == (int)rank + 1 && image->dims[rank] == declared->texture_channels &&
        image->count > 0)
        return texture_check(node_device(image), image->dtype, rank, image->dims);
    return FAIL(PLAIT_ERROR_SHAPE,
                "texture `%s` takes a %u-D image, not empty, with a last axis of %u channels, but "
                "its argument has shape %s",
                declared->name, rank, declared->texture_channels, node_shape_text(image).text);
}

plait_status check_launchable(const Device *device) {
    if (!device_is_group(device)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "a kernel runs on one device, not on %s: launch it on each plait_part, and "
                "join the results by plait_from_parts",
                device->selector);
}

plait_status launch_kernel(UserKernel *kernel, plait_grid grid, Node *const *arguments,
                           Node **results) {
    const size_t count = kernel->interface.declared.count;
    Device *device = NULL;
    for (size_t i = 0; i < count; i++) TRY(status_of(arguments[i]));
    TRY(common_device(arguments, count, &device));
    TRY(check_launchable(device));
    Node *list = NULL;
    for (size_t i = count; i-- > 0;) {
        const Declared *declared = &kernel->interface.declared.items[i];
        Node *argument = arguments[i];
        if (declared->texture_rank) TRY(check_texture(declared, argument));
        if (declared->role == ROLE_PARAM) argument = op_convert(argument, declared->dtype);
        list = prepend(list, device, argument, declared->role);
        TRY(status_of(list));
    }
    Node *launch = create_launch(list);
    TRY(status_of(launch));
    kernel->references++;
    launch->kernel = kernel;
    launch->groups[0] = (uint32_t)grid.x;
    launch->groups[1] = (uint32_t)grid.y;
    launch->groups[2] = (uint32_t)grid.z;
    return create_results(launch, grid.x == 0 || grid.y == 0 || grid.z == 0, results);
}

typedef struct {
    const char *file;
    const char *preludes[MOST_PRELUDES];
    UserKernel *kernel;
} Parsed;

static bool is_same_kernel(const Parsed *parsed, const LibraryKernel *wanted) {
    const UserSource *source = &parsed->kernel->source;
    if (source->constant_count != wanted->constant_count ||
        source->is_checked != wanted->is_checked || strcmp(parsed->file, wanted->file) != 0)
        return false;
    for (size_t i = 0; i < MOST_PRELUDES && parsed->preludes[i]; i++) {
        if (!wanted->preludes[i] || strcmp(parsed->preludes[i], wanted->preludes[i]) != 0)
            return false;
    }
    for (size_t i = 0; i < source->constant_count; i++) {
        if (strcmp(source->constants[i].value, wanted->constants[i].value) != 0 ||
            strcmp(source->constants[i].name, wanted->constants[i].name) != 0)
            return false;
    }
    return true;
}

/* The library has only so many variants, so each is parsed once and kept. */
static plait_status find_library_kernel(const LibraryKernel *wanted, UserKernel **kernel) {
    static LIST(Parsed) known;
    for (size_t i = 0; i < known.count; i++) {
        *kernel = known.items[i].kernel;
        if (is_same_kernel(&known.items[i], wanted)) return PLAIT_OK;
    }
    plait_kernel_options options = {.constants = wanted->constants,
                                    .constant_count = wanted->constant_count,
                                    .unchecked = !wanted->is_checked};
    Bytes text = {0};
    Parsed parsed = {.file = wanted->file};
    for (size_t i = 0; i < MOST_PRELUDES && wanted->preludes[i]; i++) {
        parsed.preludes[i] = wanted->preludes[i];
        bytes_print(&text, "%s", kernel_file(wanted->preludes[i]));
    }
    bytes_print(&text, "%s", kernel_file(wanted->file));
    plait_status status = bytes_status(&text);
    if (status == PLAIT_OK) status = user_kernel_create_trusted(text.data, &options, kernel);
    bytes_free(&text);
    TRY(status);
    parsed.kernel = *kernel;
    if (LIST_PUSH(known, parsed)) return PLAIT_OK;
    user_kernel_release(*kernel);
    return FAIL_HOST_MEMORY();
}

static plait_status fold_grid(int64_t group_count, const Device *device, plait_grid *grid) {
    int64_t rows = max_i64(ceil_div(group_count, device->target.max_groups[0]), 1);
    *grid = (plait_grid){ceil_div(group_count, rows), rows, 1};
    if (rows <= device->target.max_groups[1]) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "%" PRId64 " groups are more than %s allows", group_count,
                device->selector);
}

plait_status launch_library(const LibraryKernel *kernel, int64_t group_count,
                            Node *const *arguments, Node **results) {
    UserKernel *parsed = NULL;
    Device *device = NULL;
    plait_grid grid;
    TRY(find_library_kernel(kernel, &parsed));
    const size_t count = parsed->interface.declared.count;
    for (size_t i = 0; i < count; i++) TRY(status_of(arguments[i]));
    TRY(common_device(arguments, count, &device));
    TRY(fold_grid(group_count, device, &grid));
    return launch_kernel(parsed, grid, arguments, results);
}

plait_status launch_routine(const Routine *routine, Node *const *bindings, size_t binding_count,
                            Node **results, size_t result_count) {
    Node *list = NULL;
    for (size_t i = binding_count; i-- > 0;) {
        TRY(status_of(bindings[i]));
        Role role = i + result_count < binding_count ? ROLE_INPUT : ROLE_OUTPUT;
        list = prepend(list, node_device(bindings[i]), bindings[i], role);
        TRY(status_of(list));
    }
    Node *launch = create_launch(list);
    TRY(status_of(launch));
    *node_routine(launch) = *routine;
    return create_results(launch, false, results);
}

plait_status launch_start(Node *const *nodes, size_t count) {
    Node *roots[MAX_BINDINGS];
    size_t root_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (nodes[i] && !nodes[i]->is_symbolic) roots[root_count++] = nodes[i];
    }
    /* The temporaries would count as holders of the first contents, and prevent their reuse. */
    node_release_temporaries();
    return start_all(roots, root_count);
}

plait_status launch_hand_over(plait_status status, Node *const *nodes, plait_tensor *const *handles,
                              size_t count) {
    Node *wanted[MAX_BINDINGS] = {NULL};
    plait_tensor made[MAX_BINDINGS];
    size_t wanted_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!handles[i]) continue;
        if (status == PLAIT_OK) status = status_of(nodes[i]);
        wanted[wanted_count++] = status == PLAIT_OK ? nodes[i] : NULL;
    }
    status = hand_over(status, wanted, wanted_count, made);
    if (status == PLAIT_OK && wanted_count > 1) {
        status = launch_start(wanted, wanted_count);
        if (status != PLAIT_OK) take_back(made, wanted_count);
    }
    for (size_t i = count; i-- > 0;) {
        if (handles[i]) *handles[i] = made[--wanted_count];
    }
    return call_end(status);
}
