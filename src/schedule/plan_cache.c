/* A key is the very bytes of a graph's nodes, with places in the walk for pointers. So whatever a
 * node tells the scheduler is in it, down to the counts of references that say what must be kept.
 */
#include "schedule/plan_cache.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NODES = 64,
    NODE_WORDS = offsetof(Node, visit) / sizeof(uint64_t),
    MOST_KEY_WORDS = 2 + MOST_NODES * (1 + NODE_WORDS + 1 + MAX_SOURCES + 2 * PLAIT_MAX_RANK),
};

typedef struct {
    size_t count;
    uint64_t words[MOST_KEY_WORDS];
} Key;

static void add_word(Key *key, uint64_t word) {
    key->words[key->count++] = word;
}

static void clear_field(uint64_t *words, size_t offset, size_t size) {
    memset((char *)words + offset, 0, size);
}

#define CLEAR_FIELD(words, field)                                                                  \
    clear_field(words, offsetof(Node, field), sizeof(((Node *)0)->field))

static void add_node(Key *key, const Node *node) {
    uint64_t *words = memcpy(key->words + key->count, node, NODE_WORDS * sizeof *words);
    key->count += NODE_WORDS;
    CLEAR_FIELD(words, serial);
    CLEAR_FIELD(words, sources);
    clear_field(words, offsetof(Node, buffer), sizeof(void *));
    clear_field(words, offsetof(Node, rule), sizeof(void *));
    add_word(key, node->buffer && buffer_is_private(node->buffer));
    for (int i = 0; i < MAX_SOURCES && !node->is_evaluated; i++)
        add_word(key, node->sources[i] ? node->sources[i]->index + 1 : 0);
    const bool has_strides = node->kind == NODE_VIEW || node->kind == NODE_UPDATE;
    for (int i = 0; i < node->rank << has_strides; i++) add_word(key, (uint64_t)node->dims[i]);
}

/* False if the graph is not one to keep. A launch or a convolution has more to it than its node. */
static bool write_key(Key *key, const PlanRequest *request, const NodeList *nodes) {
    if (nodes->count > MOST_NODES || request->root_count > MOST_NODES) return false;
    key->count = 0;
    add_word(key, request->device->pool.limit);
    add_word(key, request->root_count);
    for (size_t i = 0; i < request->root_count; i++) add_word(key, request->roots[i]->index);
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = nodes->items[i];
        if (node->kind == NODE_LAUNCH || (node->kind == NODE_CONVOLUTION && !node->is_evaluated))
            return false;
        add_node(key, node);
    }
    return true;
}

/* Only a rotation and a sum are in the loop, as it is half the cost of finding a plan. */
static uint64_t hash_of(const Key *key) {
    uint64_t hash = 0;
    for (size_t i = 0; i < key->count; i++) hash = (hash << 7 | hash >> 57) + key->words[i];
    return (hash ^ hash >> 32) * UINT64_C(0x9E3779B97F4A7C15);
}

static PlanShelf *shelf_of(Device *device, uint64_t hash) {
    return &device->plans[(hash >> 40) % COUNT_OF(device->plans)];
}

static void destroy(Plan *plan) {
    plan_free(plan);
    free(plan);
}

/* Takes over `nodes`. */
static void point_at(Plan *plan, NodeList nodes) {
    plan->schedule.nodes = nodes;
    for (size_t i = 0; i < nodes.count; i++) {
        Value *value = &plan->schedule.values[i];
        value->node = nodes.items[i];
        if (node_is_leaf(value->node) && value->slot != NO_SLOT)
            plan->slots.items[value->slot].input = value->node;
    }
}

static bool has_key(const Plan *plan, const Key *key) {
    return plan && plan->key_words == key->count &&
           memcmp(plan->key, key->words, key->count * sizeof key->words[0]) == 0;
}

plait_status plan_borrow(Node *const *roots, size_t count, Plan **plan) {
    /* Too large for a small thread's stack. The lock guards it. */
    static Key key;
    PlanRequest request = {.device = node_device(roots[0]), .roots = roots, .root_count = count};
    NodeList nodes = {0};
    plait_status status = walk_graph(roots, count, node_is_lazy, &nodes);
    const bool has_a_key = status == PLAIT_OK && write_key(&key, &request, &nodes);
    const uint64_t hash = has_a_key ? hash_of(&key) : 0;
    PlanShelf *shelf = shelf_of(request.device, hash);
    if (has_a_key && has_key(shelf->plan, &key)) {
        *plan = shelf->plan;
        shelf->plan = NULL;
        point_at(*plan, nodes);
        return PLAIT_OK;
    }
    *plan = status == PLAIT_OK ? calloc(1, sizeof **plan) : NULL;
    if (!*plan) {
        free(nodes.items);
        return FAIL_HOST_MEMORY();
    }
    (*plan)->schedule.nodes = nodes;
    TRY(plan_create(&request, *plan));
    if (!has_a_key) return PLAIT_OK;
    /* Most graphs that come once never come again, and would only push others out. */
    if (shelf->last_missed != hash) {
        shelf->last_missed = hash;
        return PLAIT_OK;
    }
    (*plan)->key = arena_copy(&(*plan)->arena, key.words, key.count * sizeof key.words[0]);
    (*plan)->key_words = key.count;
    (*plan)->key_hash = hash;
    return (*plan)->key ? PLAIT_OK : PLAIT_ERROR_MEMORY;
}

void plan_return(Plan *plan) {
    if (!plan) return;
    if (!plan->key) {
        destroy(plan);
        return;
    }
    plan_release_buffers(plan);
    free(plan->schedule.nodes.items);
    plan->schedule.nodes = (NodeList){0};
    PlanShelf *shelf = shelf_of(plan->batch.device, plan->key_hash);
    if (shelf->plan) destroy(shelf->plan);
    shelf->plan = plan;
    shelf->destroy = destroy;
}
