/* Fetches the elements of a tensor that will show, and lays them out in brackets and lines. */
#include "ops/arrange.h"
#include "ops/format_elements.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 1 << 26, WIDEST_INDENT = 1 << 16 };

typedef struct {
    plait_format_options options;
    plait_shape shape;
    plait_shape shown; /* Smaller along the axes of which only the edges show. */
    Elements elements;
    int64_t next_position;
    Bytes text;
    Bytes word;
} Page;

static plait_status take_options(const plait_format_options *given, plait_format_options *options) {
    TRY(struct_take(options, sizeof *options, given));
    if (!options->precision) options->precision = 8;
    if (!options->threshold) options->threshold = 1000;
    if (options->precision == PLAIT_ZERO) options->precision = 0;
    if (options->threshold == PLAIT_ZERO) options->threshold = 0;
    if (options->precision < 0 || options->line_width < 0 || options->threshold < 0 ||
        options->edge_items < 0 || options->indent < 0)
        return FAIL(PLAIT_ERROR_ARGUMENT, "an option is negative");
    if (options->indent > WIDEST_INDENT)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the limit of the indent is %d", WIDEST_INDENT);
    if (!options->line_width) options->line_width = 75;
    if (!options->edge_items) options->edge_items = 3;
    return PLAIT_OK;
}

/* Narrows `region` to the edges, from `first` on, by making two axes of each that is cut. False if
 * that needs too many. */
static bool find_edges(const Page *page, int first, Region *region) {
    const Region whole = whole_region(page->shape);
    const int64_t edge = page->options.edge_items;
    for (int axis = first; axis < page->shape.rank; axis++) {
        const int64_t size = page->shape.dims[axis];
        const bool is_cut = page->shown.dims[axis] < size;
        if (size == 1) continue;
        if (region->shape.rank + is_cut >= PLAIT_MAX_RANK) return false;
        if (is_cut) {
            region->strides[region->shape.rank] = (size - edge) * whole.strides[axis];
            region->shape.dims[region->shape.rank++] = 2;
        }
        region->strides[region->shape.rank] = whole.strides[axis];
        region->shape.dims[region->shape.rank++] = is_cut ? edge : size;
    }
    return true;
}

/* Reads what shows of the block at `offset`, which has the axes from `axis` on. */
static plait_status fetch(const Page *page, Node *x, int axis, int64_t offset, char **out) {
    Region region = {.offset = offset};
    if (find_edges(page, axis, &region)) {
        Node *edges = op_slice(op_stop_gradient(x), &region);
        TRY(op_read(edges, *out));
        *out += node_bytes(edges);
        return PLAIT_OK;
    }
    const int64_t hidden = page->shape.dims[axis] - page->shown.dims[axis];
    for (int64_t i = 0; i < page->shown.dims[axis]; i++) {
        const int64_t index = i < page->options.edge_items ? i : i + hidden;
        TRY(fetch(page, x, axis + 1, offset + (index * size_between(x, axis + 1, x->rank)), out));
    }
    return PLAIT_OK;
}

static void end_line(Page *page, int count, int axis) {
    Bytes *text = &page->text;
    while (text->size > 0 && text->data[text->size - 1] == ' ') text->size--;
    for (int i = 0; i < count; i++) bytes_append(text, "\n", 1);
    bytes_print(text, "%*s", page->options.indent + axis + 1, "");
}

static int64_t item_count(const Page *page, int axis) {
    return page->shown.dims[axis] + (page->shown.dims[axis] < page->shape.dims[axis]);
}

static bool is_gap(const Page *page, int axis, int64_t item) {
    return page->shown.dims[axis] < page->shape.dims[axis] && item == page->options.edge_items;
}

/* Each line leaves room for all the closing brackets. */
static void write_row(Page *page, int axis) {
    const int64_t room = page->options.line_width - page->options.indent - (2 * (axis + 1));
    const char *separator = page->options.commas ? ", " : " ";
    int64_t used = 0;
    for (int64_t item = 0; item < item_count(page, axis); item++) {
        page->word.size = 0;
        if (is_gap(page, axis, item)) {
            bytes_print(&page->word, "...");
        } else {
            elements_write(&page->elements, page->next_position++, &page->word);
        }
        if (page->word.failed) return;
        if (item > 0) {
            bytes_print(&page->text, "%s", separator);
            used += (int64_t)strlen(separator);
        }
        if (item > 0 && used + (int64_t)page->word.size > room) {
            end_line(page, 1, axis);
            used = 0;
        }
        bytes_append(&page->text, page->word.data, page->word.size);
        used += (int64_t)page->word.size;
    }
}

static void write_block(Page *page, int axis) {
    const int inner_rank = page->shape.rank - 1 - axis;
    bytes_print(&page->text, "[");
    if (inner_rank == 0) write_row(page, axis);
    for (int64_t item = 0; inner_rank > 0 && item < item_count(page, axis); item++) {
        if (item > 0 && page->options.commas) bytes_print(&page->text, ",");
        if (item > 0) end_line(page, inner_rank, axis);
        if (is_gap(page, axis, item)) {
            bytes_print(&page->text, "...");
        } else {
            write_block(page, axis + 1);
        }
    }
    bytes_print(&page->text, "]");
}

static void write_page(Page *page, plait_dtype dtype, const char *data, int64_t count) {
    page->elements = elements_survey(dtype, data, count, page->options.precision);
    if (page->shape.rank > 0) {
        write_block(page, 0);
    } else if (page->options.commas && dtype != PLAIT_BOOL) {
        elements_write(&page->elements, 0, &page->text);
    } else {
        element_write_alone(dtype, data, &page->text);
    }
}

static plait_status format(Node *x, const plait_format_options *options, Page *page) {
    TRY(status_of(x));
    TRY(take_options(options, &page->options));
    if (x->count == 0) {
        bytes_print(&page->text, "[]");
        return bytes_status(&page->text);
    }
    page->shape = page->shown = node_shape(x);
    for (int axis = 0; axis < x->rank && x->count > page->options.threshold; axis++)
        page->shown.dims[axis] = min_i64(x->dims[axis], 2 * (int64_t)page->options.edge_items);
    int64_t count = 0;
    TRY(shape_count(&page->shown, &count));
    if (count > MOST_SHOWN)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "%" PRId64 " elements would show: the limit is 2^26",
                    count);
    char *data = malloc((size_t)count * plait_dtype_size(x->dtype));
    if (!data) return FAIL_HOST_MEMORY();
    char *out = data;
    plait_status status = count == x->count ? op_read(x, data) : fetch(page, x, 0, 0, &out);
    if (status == PLAIT_OK) write_page(page, x->dtype, data, count);
    free(data);
    TRY(status);
    TRY(bytes_status(&page->word));
    return bytes_status(&page->text);
}

plait_status plait_format(plait_tensor x, const plait_format_options *options, char *text,
                          size_t capacity, size_t *length) {
    call_begin(__func__);
    Page page = {0};
    plait_status status = capacity > 0 ? REQUIRE(text) : PLAIT_OK;
    if (status == PLAIT_OK) status = format(call_tensor(x), options, &page);
    const size_t size = status == PLAIT_OK ? page.text.size : 0;
    if (length) *length = size;
    if (text && capacity > 0) {
        const size_t kept = size < capacity ? size : capacity - 1;
        if (kept > 0) memcpy(text, page.text.data, kept);
        text[kept] = '\0';
    }
    bytes_free(&page.text);
    bytes_free(&page.word);
    return call_end(status);
}
