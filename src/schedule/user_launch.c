/* A launch of a whole kernel or of a routine: a group of its own, whose results are separate nodes.
 */
#include "schedule/emitter.h"

#include "core/dtype.h"
#include "runtime/texture.h"

#include <string.h>

static const Declared *declared_of(const Node *launch, size_t index) {
    return &launch->kernel->interface.declared.items[index];
}

/* What holds the argument of a list cell in memory. NULL for a scalar, an empty tensor or a blank.
 */
static Value *stored_argument(const Schedule *schedule, const Node *cell) {
    Value *value = schedule_in_order(schedule, cell->sources[0]);
    bool has_memory = node_device(value->node) && value->node->count > 0;
    return has_memory && !schedule_inlines(schedule, value->node) ? value : NULL;
}

Value *launch_base_of(const Schedule *schedule, const Node *result) {
    const Node *cell = result->sources[0]->sources[0];
    for (uint32_t i = 0; i < result->argument; i++) cell = cell->sources[1];
    return stored_argument(schedule, cell);
}

void draft_user_launch(const Schedule *schedule, Group *group) {
    Draft *draft = &group->draft;
    draft->launch = group->anchors[0]->node;
    /* An argument that is given twice is listed twice, and so is never overwritten. */
    for (const Node *cell = draft->launch->sources[0]; cell; cell = cell->sources[1]) {
        Value *argument = stored_argument(schedule, cell);
        if (argument) draft->bindings[draft->binding_count++] = argument;
    }
    draft->input_count = draft->binding_count;
}

static const Value *find_result(const Draft *draft, size_t argument) {
    for (int i = draft->input_count; i < draft->binding_count; i++) {
        if (draft->bindings[i]->node->argument == argument) return draft->bindings[i];
    }
    return NULL;
}

/* An empty buffer, and a result that nothing uses, get a slot for this step alone, unless the
 * result can have that of its first contents. */
static plait_status bind_buffer(Emitter *emitter, const Draft *draft, const Node *cell,
                                size_t index, Binding *binding, bool *is_borrowed) {
    const Value *argument = stored_argument(&emitter->plan->schedule, cell);
    binding->is_written = cell->op == ROLE_OUTPUT;
    const Value *held = binding->is_written ? find_result(draft, index) : argument;
    if (!held && argument && memory_may_spoil(&emitter->memory, draft, argument)) held = argument;
    *is_borrowed = !held;
    if (held) {
        binding->buffer = held->slot;
        return PLAIT_OK;
    }
    TRY(memory_borrow(&emitter->memory, node_bytes(cell->sources[0]) + !cell->sources[0]->count,
                      &binding->buffer));
    return argument ? emit_copy(emitter, argument->slot, binding->buffer) : PLAIT_OK;
}

static size_t param_bytes(const Node *scalar) {
    return plait_dtype_size(scalar->dtype) == 8 ? 8 : 4;
}

typedef struct {
    Emission emission;
    uint32_t words[MAX_PARAM_WORDS];
    bool is_borrowed[MAX_BINDINGS];
    TextureShape *images; /* In the plan's arena, if there are textures. */
    uint32_t sources;     /* The bindings whose contents the kernel can depend on. */
} UserEmission;

/* What the kernel is told of a buffer's extent. */
static uint64_t length_bits(const Declared *declared, const Node *argument) {
    if (!declared->texture_rank) return (uint64_t)argument->count;
    uint64_t bits = 0;
    for (uint32_t axis = 0; axis < declared->texture_rank; axis++)
        bits |= (uint64_t)argument->dims[axis] << (axis * TEXTURE_SIZE_BITS);
    return bits;
}

static plait_status note_texture(Plan *plan, const Declared *declared, const Node *image,
                                 UserEmission *user) {
    if (!user->images) user->images = ARENA_ARRAY(&plan->arena, TextureShape, MAX_BINDINGS);
    if (!user->images) return PLAIT_ERROR_MEMORY;
    user->images[declared->place] =
        texture_image(image->dtype, declared->texture_rank, image->dims);
    user->emission.usage.images = user->images;
    plan->batch.has_textures = true;
    return PLAIT_OK;
}

static plait_status bind_arguments(Emitter *emitter, const Draft *draft, UserEmission *user) {
    const Interface *interface = &draft->launch->kernel->interface;
    size_t index = 0;
    for (const Node *cell = draft->launch->sources[0]; cell; cell = cell->sources[1], index++) {
        const Node *argument = cell->sources[0];
        const Declared *declared = declared_of(draft->launch, index);
        size_t place = declared->place;
        if (declared->role == ROLE_PARAM) {
            uint64_t bits = scalar_kernel_bits(argument->scalar, argument->dtype);
            memcpy(&user->words[place], &bits, param_bytes(argument));
            continue;
        }
        TRY(bind_buffer(emitter, draft, cell, index, &user->emission.bindings[place],
                        &user->is_borrowed[place]));
        if (declared->texture_rank) TRY(note_texture(emitter->plan, declared, argument, user));
        if (!draft->launch->kernel->language) {
            uint64_t bits = length_bits(declared, argument);
            memcpy(&user->words[interface->lengths_word + 2 * place], &bits, sizeof bits);
        }
        if (stored_argument(&emitter->plan->schedule, cell)) user->sources |= 1U << place;
    }
    return PLAIT_OK;
}

static plait_status note_scalars(Emitter *emitter, const Node *launch) {
    size_t index = 0;
    for (const Node *cell = launch->sources[0]; cell; cell = cell->sources[1], index++) {
        const Declared *declared = declared_of(launch, index);
        if (declared->role != ROLE_PARAM) continue;
        Node *scalar = cell->sources[0];
        TRY(emit_scalar_use(emitter, scalar, declared->place * sizeof(uint32_t),
                            param_bytes(scalar)));
    }
    return PLAIT_OK;
}

static plait_status find_kernel(Device *device, const UserKernel *user, Kernel **kernel) {
    KernelKey key = {user->key.data, user->key.size};
    if (user->language)
        return kernel_cache_foreign(device, key, user->language, &user->foreign, kernel);
    return kernel_cache_user(device, key, &user->source, kernel);
}

static plait_status return_borrowed(Emitter *emitter, const UserEmission *user, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (user->is_borrowed[i])
            TRY(memory_vacate(&emitter->memory, user->emission.bindings[i].buffer));
    }
    return PLAIT_OK;
}

plait_status emit_routine(Emitter *emitter, const Draft *draft) {
    Routine *routine = node_routine((Node *)draft->launch);
    UserEmission user = {0};
    Emission *emission = &user.emission;
    uint32_t count = 0;
    for (const Node *cell = draft->launch->sources[0]; cell; cell = cell->sources[1], count++) {
        TRY(bind_buffer(emitter, draft, cell, count, &emission->bindings[count],
                        &user.is_borrowed[count]));
        if (stored_argument(&emitter->plan->schedule, cell)) user.sources |= 1U << count;
        if (cell->op == ROLE_OUTPUT) emission->bindings[count].sources = user.sources;
    }
    emission->command = (Command){.kind = COMMAND_ROUTINE,
                                  .binding_count = count,
                                  .argument_bytes = sizeof *routine,
                                  .arguments = routine};
    TRY(kernel_cache_routine(emitter->plan->schedule.device, routine_name(routine),
                             &emission->usage.kernel));
    TRY(emit(emitter, emission));
    return return_borrowed(emitter, &user, count);
}

plait_status emit_user_launch(Emitter *emitter, const Draft *draft) {
    const UserKernel *kernel = draft->launch->kernel;
    uint32_t buffer_count = kernel->interface.buffer_count;
    uint32_t word_count = kernel->language ? kernel->foreign.argument_bytes / 4
                                           : kernel->interface.lengths_word + 2 * buffer_count;
    bool is_checked = kernel->source.is_checked;
    UserEmission user = {.sources = is_checked ? OWN_CHECK : 0};
    Emission *emission = &user.emission;
    /* Compiling comes first: it refuses more bindings or parameters than there is room for here. */
    TRY(find_kernel(emitter->plan->schedule.device, kernel, &emission->usage.kernel));
    TRY(bind_arguments(emitter, draft, &user));
    for (uint32_t i = 0; i < buffer_count; i++) emission->bindings[i].sources = user.sources;
    if (is_checked) {
        emission->bindings[buffer_count] = (Binding){FAULT_TABLE, true, 0};
        emission->usage.check =
            (IndexCheck){.call = "plait_launch", .kernel = emission->usage.kernel->name};
        emission->fault_slot_at = word_count * sizeof(uint32_t);
    }
    emission->command = (Command){.kind = COMMAND_LAUNCH,
                                  .binding_count = buffer_count + is_checked,
                                  .argument_bytes = (word_count + is_checked) * sizeof(uint32_t),
                                  .arguments = user.words};
    memcpy(emission->command.groups, draft->launch->groups, sizeof emission->command.groups);
    TRY(emit(emitter, emission));
    TRY(return_borrowed(emitter, &user, buffer_count));
    return note_scalars(emitter, draft->launch);
}
