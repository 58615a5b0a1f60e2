#include "core/hash.h"
#include "kernel/syntax.h"

#include <stdlib.h>

enum { FIRST_SLOT_COUNT = 64 };

Name name_of(const char *text) {
    return (Name){text, hash_bytes(0, text, strlen(text))};
}

static Node **find_slot(const Module *module, Name name) {
    size_t mask = module->slot_count - 1;
    size_t slot = name.hash & mask;
    while (module->slots[slot] && !name_equals(module->slots[slot]->name, name)) {
        slot = (slot + 1) & mask;
    }
    return &module->slots[slot];
}

static void grow_table(Module *module, Failure *failure) {
    size_t count = module->slot_count ? 4 * module->slot_count : FIRST_SLOT_COUNT;
    module->slots = failure_allocate(failure, &module->arena, count * sizeof(Node *));
    module->slot_count = count;
    for (size_t i = 0; i < module->declarations.count; i++) {
        Node *declaration = module->declarations.items[i];
        *find_slot(module, declaration->name) = declaration;
    }
}

void module_declare(Module *module, Failure *failure, Node *declaration) {
    if (2 * module->declarations.count >= module->slot_count) grow_table(module, failure);
    Node **slot = find_slot(module, declaration->name);
    if (*slot) {
        failure->position = declaration->position;
        REFUSE(failure, "'%s' is declared twice", declaration->name.text);
    }
    declaration->number = (uint32_t)module->declarations.count;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
    PUSH_OR_FAIL(failure, module->declarations, declaration);
    *slot = declaration;
}

Node *module_find(const Module *module, Name name) {
    return module->slots ? *find_slot(module, name) : NULL;
}

void module_free(Module *module) {
    free((void *)module->declarations.items);
    arena_free(&module->arena);
    *module = (Module){0};
}
