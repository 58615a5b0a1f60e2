#include "backend/cpu/box.h"

/* The innermost axis is worth looping along once it is this long. */
enum { LONG_ENOUGH = 8 };

void box_init(Box *box, int rank, const int64_t *sizes) {
    box->rank = rank;
    box->sizes = sizes;
    box->count = 1;
    for (int axis = 0; axis < rank; axis++) {
        box->order[axis] = (uint8_t)axis;
        box->axes[axis].origin = 0;
        box->axes[axis].extent = box->axes[axis].side = 1;
    }
}

void box_grow(Box *box, int first, int end, int64_t capacity) {
    for (int i = end - 1; i >= first; i--) {
        int axis = box->order[i];
        int64_t room = box->count == 1 ? capacity : max_i64(capacity / box->count, 1);
        bool is_whole = box->sizes[axis] <= room;
        /* Blocks of whole chunks can be written straight to memory. */
        int64_t side = is_whole ? box->sizes[axis] : room < CHUNK ? room : room / CHUNK * CHUNK;
        box->axes[axis].extent = box->axes[axis].side = side;
        box->count *= side;
        if (!is_whole) return;
    }
}

static int64_t places_along(const Box *box, int axis) {
    int64_t side = box->axes[axis].side;
    return side == box->sizes[axis] ? 1 : ceil_div(box->sizes[axis], side);
}

int64_t box_places(const Box *box, int first, int end) {
    int64_t places = 1;
    for (int axis = first; axis < end; axis++) places *= places_along(box, axis);
    return places;
}

static void measure(Box *box) {
    int64_t count = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        int64_t extent = min_i64(box->axes[axis].side, box->sizes[axis] - box->axes[axis].origin);
        box->axes[axis].extent = extent;
        count *= extent;
    }
    box->count = count;
}

void box_seek(Box *box, int first, int end, int64_t place) {
    for (int axis = end - 1; axis >= first; axis--) {
        box->axes[axis].origin = 0;
        if (place == 0) continue;
        int64_t places = places_along(box, axis);
        box->axes[axis].origin = place % places * box->axes[axis].side;
        place /= places;
    }
    measure(box);
}

void box_advance(Box *box, int first, int end) {
    for (int axis = end - 1; axis >= first; axis--) {
        box->axes[axis].origin += box->axes[axis].side;
        if (box->axes[axis].origin < box->sizes[axis]) break;
        box->axes[axis].origin = 0;
    }
    measure(box);
}

void box_of_results(const Box *box, int kept_rank, Box *results) {
    box_init(results, box->rank, box->sizes);
    for (int axis = 0; axis < kept_rank; axis++) {
        results->axes[axis] = box->axes[axis];
        results->count *= box->axes[axis].extent;
    }
}

typedef struct {
    int64_t extent, in_block, in_memory;
} Side;

/* A box as a stack of planes: sides[0] is their columns, sides[1] their rows. */
typedef struct {
    int side_count;
    Side sides[FUSION_MAX_RANK];
    int64_t positions[FUSION_MAX_RANK];
    int64_t in_block, in_memory; /* Of the current plane. */
} Stack;

static void bring_longest_to(Stack *stack, int place) {
    for (int i = place + 1; i < stack->side_count; i++) {
        if (stack->sides[i].extent <= stack->sides[place].extent) continue;
        Side longer = stack->sides[i];
        stack->sides[i] = stack->sides[place];
        stack->sides[place] = longer;
    }
}

/* Returns the shape of the planes, for a move from memory to the block. */
static Plane stack_begin(Stack *stack, const Box *box, const int64_t *strides) {
    int count = 0;
    int64_t in_block = 1;
    stack->sides[0] = stack->sides[1] = (Side){1, 0, 0};
    for (int i = box->rank - 1; i >= 0; i--) {
        int axis = box->order[i];
        int64_t extent = box->axes[axis].extent;
        if (extent == 1) continue;
        stack->positions[count] = 0;
        stack->sides[count++] = (Side){extent, in_block, strides[axis]};
        in_block *= extent;
    }
    stack->side_count = count;
    stack->in_block = stack->in_memory = 0;
    if (count > 2) {
        if (stack->sides[0].extent < LONG_ENOUGH) bring_longest_to(stack, 0);
        bring_longest_to(stack, 1);
    }
    const Side *columns = &stack->sides[0];
    const Side *rows = &stack->sides[1];
    return (Plane){rows->extent,      columns->extent, rows->in_block,
                   columns->in_block, rows->in_memory, columns->in_memory};
}

static bool stack_next(Stack *stack) {
    for (int i = 2; i < stack->side_count; i++) {
        const Side *side = &stack->sides[i];
        bool wraps = stack->positions[i] + 1 == side->extent;
        int64_t move = wraps ? 1 - side->extent : 1;
        stack->positions[i] += move;
        stack->in_block += move * side->in_block;
        stack->in_memory += move * side->in_memory;
        if (!wraps) return true;
    }
    return false;
}

void box_read(const Box *box, const Loops *loops, int size, void *block, const void *memory,
              const int64_t *strides) {
    Stack stack;
    Plane plane = stack_begin(&stack, box, strides);
    do {
        loops->copy[size]((char *)block + stack.in_block * size,
                          (const char *)memory + stack.in_memory * size, &plane);
    } while (stack_next(&stack));
}

void box_write(const Box *box, const Loops *loops, int size, const void *block, void *memory,
               const int64_t *strides) {
    Stack stack;
    Plane in = stack_begin(&stack, box, strides);
    Plane out = {in.rows, in.columns, in.from_row, in.from_column, in.to_row, in.to_column};
    do {
        loops->copy[size]((char *)memory + stack.in_memory * size,
                          (const char *)block + stack.in_block * size, &out);
    } while (stack_next(&stack));
}

void box_addresses(const Box *box, const Loops *loops, int size, void *block,
                   const Access *access) {
    int64_t first = box_place(box, access).address;
    Stack stack;
    Plane plane = stack_begin(&stack, box, access->strides);
    do {
        int64_t address = first + stack.in_memory;
        loops->count[size]((char *)block + stack.in_block * size, &address, &plane);
    } while (stack_next(&stack));
}
