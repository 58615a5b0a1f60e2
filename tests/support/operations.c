#include "operations.h"

#include "harness.h"
#include "reference.h"

#define UNARY_ROW(name, function, rule, ulp) {#function, 1, RULE_##rule, ulp},
#define BINARY_ROW(name, function, rule, ulp) {#function, 2, RULE_##rule, ulp},
#define OTHER_ROW(name, function, operands, ...) {#function, operands, RULE_ANY, 0},
const Operation operations[OP_COUNT] = {UNARY_OPERATIONS(UNARY_ROW) BINARY_OPERATIONS(BINARY_ROW)
                                            OTHER_OPERATIONS(OTHER_ROW)};

#define OTHER_CASE(name, function, operands, ...)                                                  \
    case OP_##name:                                                                                \
        return plait_##function(__VA_ARGS__);
#define UNARY_CASE(name, function, ...) OTHER_CASE(name, function, 1, x[0])
#define BINARY_CASE(name, function, ...) OTHER_CASE(name, function, 2, x[0], x[1])

plait_tensor call_on_device(const Call *call, const plait_tensor *x) {
    switch (call->op) {
        UNARY_OPERATIONS(UNARY_CASE)
        BINARY_OPERATIONS(BINARY_CASE)
        OTHER_OPERATIONS(OTHER_CASE)
    default: return NO_TENSOR;
    }
}

const Array *call_on_host(const Call *call, const Array *const *x) {
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (x[i] && x[i]->status != PLAIT_OK) return x[i];
    if (call->op <= OP_CLIP) return reference_elementwise(call, x);
    if (call->op == OP_MATMUL) return reference_matmul(x[0], x[1]);
    if (call->op < OP_MATMUL) return reference_reduction(call, x[0]);
    if (call->op <= OP_COPY) return reference_view(call, x[0]);
    return reference_indexing(call, x);
}

static void append(char *text, size_t capacity, const char *format, ...) PRINTF_LIKE(3);

static void append(char *text, size_t capacity, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

const char *call_text(const Call *call) {
    static char text[400];
    snprintf(text, sizeof text, "%s", operations[call->op].name);
    if (call->dtype) append(text, sizeof text, " %s", plait_dtype_name(call->dtype));
    if (call->axis) append(text, sizeof text, " axis %d", call->axis);
    if (call->length) append(text, sizeof text, " length %lld", (long long)call->length);
    if (call->shape.rank) append(text, sizeof text, " to %s", shape_text(call->shape));
    if (call->axes.all) append(text, sizeof text, " all axes");
    for (int i = 0; i < call->axes.count; i++)
        append(text, sizeof text, i ? ",%d" : " axes %d", call->axes.axes[i]);
    if (call->axes.keepdims) append(text, sizeof text, " keepdims");
    for (int i = 0; i < MOST_RANGES && call->ranges[i].step; i++) {
        plait_range range = call->ranges[i];
        append(text, sizeof text, " ");
        if (range.start != PLAIT_OPEN) append(text, sizeof text, "%lld", (long long)range.start);
        append(text, sizeof text, ":");
        if (range.stop != PLAIT_OPEN) append(text, sizeof text, "%lld", (long long)range.stop);
        append(text, sizeof text, ":%lld", (long long)range.step);
    }
    return text;
}

const char *const layout_names[LAYOUT_COUNT] = {"dense",    "lazy",       "offset",
                                                "reversed", "transposed", "strided"};

/* Puts each element at `first` + i * `step` among junk, and views those places. */
static plait_tensor upload_padded(const Array *array, plait_device device, int first, int step) {
    int64_t stop = first + array->size * step;
    Array *padded = array_random(array->dtype, PLAIT_SHAPE(stop + 2), VALUES_SPECIAL);
    for (int64_t i = 0; i < array->size; i++) padded->at[first + i * step] = array->at[i];
    plait_tensor base = array_upload(padded, device);
    return plait_reshape(plait_slice_axis(base, 0, first, stop, step), array->shape);
}

static plait_tensor upload_in_layout(const Array *array, plait_device device, Layout layout) {
    if (layout == LAYOUT_OFFSET) return upload_padded(array, device, 1, 1);
    if (layout == LAYOUT_STRIDED) return upload_padded(array, device, 3, 2);
    if (layout == LAYOUT_LAZY) {
        plait_tensor stored = array_upload(array, device);
        return plait_mul(stored, plait_ones(device, array->dtype, array->shape));
    }
    Call undoes_itself = {.op = layout == LAYOUT_REVERSED ? OP_FLIP : OP_PERMUTE,
                          .axes = PLAIT_ALL_AXES};
    plait_tensor stored[MOST_OPERANDS] = {array_upload(HOST_CALL(undoes_itself, array), device)};
    return call_on_device(&undoes_itself, stored);
}

plait_tensor array_upload_as(const Array *array, plait_device device, Layout layout) {
    if (array->weak || layout == LAYOUT_DENSE) return array_upload(array, device);
    plait_scope scope = plait_scope_begin();
    return plait_scope_return(scope, upload_in_layout(array, device, layout));
}

Twin twin_of(const Array *array, Layout layout) {
    return (Twin){array_upload_as(array, target.device, layout), array};
}

Twin twin_random(plait_dtype dtype, plait_shape shape, Values values) {
    return twin_of(array_random(dtype, shape, values), LAYOUT_DENSE);
}

Twin twin_float(double value) {
    return twin_of(array_weak(PLAIT_F64, value), LAYOUT_DENSE);
}

Twin twin_int(int64_t value) {
    return twin_of(array_weak(PLAIT_I64, (double)value), LAYOUT_DENSE);
}

Twin twin_call(Call call, const Twin *operands) {
    plait_tensor tensors[MOST_OPERANDS];
    const Array *arrays[MOST_OPERANDS];
    for (int i = 0; i < MOST_OPERANDS; i++) {
        tensors[i] = operands[i].tensor;
        arrays[i] = operands[i].array;
    }
    return (Twin){call_on_device(&call, tensors), call_on_host(&call, arrays)};
}

Twin twin_slice(Twin x, int axis, int64_t start, int64_t stop, int64_t step) {
    return TWIN_CALL(CALL(SLICE_AXIS, .axis = axis, .ranges = {{start, stop, step}}), x);
}

bool check_twin(const char *what, Twin twin) {
    return check_tensor(what, twin.tensor, twin.array);
}
