#include "graph/walk.h"

#include <stdlib.h>

enum { FEW_NODES = 24 };

static int by_serial(const void *a, const void *b) {
    uint64_t first = (*(Node *const *)a)->serial;
    uint64_t second = (*(Node *const *)b)->serial;
    return (first > second) - (first < second);
}

/* qsort() costs more than the rest of a short walk. */
static void sort_few(Node **nodes, size_t count) {
    for (size_t i = 1; i < count; i++) {
        Node *node = nodes[i];
        size_t place = i;
        for (; place > 0 && nodes[place - 1]->serial > node->serial; place--)
            nodes[place] = nodes[place - 1];
        nodes[place] = node;
    }
}

static bool add_once(NodeList *nodes, Node *node, uint64_t visit) {
    if (!node || node->visit == visit) return true;
    node->visit = visit;
    return LIST_PUSH(*nodes, node);
}

plait_status walk_graph(Node *const *roots, size_t root_count, bool (*descends)(const Node *),
                        NodeList *nodes) {
    static uint64_t last_visit;
    uint64_t visit = ++last_visit;
    for (size_t i = 0; i < root_count; i++) {
        if (!add_once(nodes, roots[i], visit)) return PLAIT_ERROR_MEMORY;
    }
    for (size_t next = 0; next < nodes->count; next++) {
        const Node *node = nodes->items[next];
        for (int i = 0; i < MAX_SOURCES && descends(node); i++) {
            if (!add_once(nodes, node->sources[i], visit)) return PLAIT_ERROR_MEMORY;
        }
    }
    if (nodes->count > FEW_NODES) {
        qsort(nodes->items, nodes->count, sizeof(Node *), by_serial);
    } else {
        sort_few(nodes->items, nodes->count);
    }
    for (size_t i = 0; i < nodes->count; i++) nodes->items[i]->index = i;
    return PLAIT_OK;
}
