/* Initial weights. */
#include "nn/layers.h"
#include "ops/random.h"

Node *op_draw(Device *device, plait_dtype dtype, plait_shape shape, Node *key, double deviation,
              bool is_normal) {
    if (check_float_dtype(dtype) != PLAIT_OK) return NULL;
    if (is_normal) return times(op_normal(device, dtype_computed(dtype), shape, key), deviation);
    Node *unit = op_uniform(device, dtype_computed(dtype), shape, key);
    return times(op_sub(unit, weak_float(0.5)), deviation * sqrt(12));
}

static Node *scaled_by_fans(bool is_xavier, Device *device, plait_dtype dtype, plait_shape shape,
                            Node *key, const plait_init_options *theirs) {
    plait_init_options options;
    int64_t count = 0;
    if (!device || !key || struct_take(&options, sizeof options, theirs) != PLAIT_OK ||
        check_not_negative(or_default(options.gain, 0), "gain") != PLAIT_OK ||
        shape_count(&shape, &count) != PLAIT_OK)
        return NULL;
    if (shape.rank < 2) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the shape must be (out, in, taps...), not %s",
                      shape_text(&shape).text);
    }
    const double fan_in = (double)count / (double)shape.dims[0];
    const double fan_out = (double)count / (double)shape.dims[1];
    const double fan = is_xavier ? (fan_in + fan_out) / 2 : options.fan_out ? fan_out : fan_in;
    const double deviation = or_default(options.gain, is_xavier ? 1 : M_SQRT2) / sqrt(fan);
    return op_cast(op_draw(device, dtype, shape, key, deviation, options.normal), dtype);
}

plait_tensor plait_kaiming(plait_device device, plait_dtype dtype, plait_shape shape,
                           plait_tensor key, const plait_init_options *options) {
    RETURN_TENSOR(
        scaled_by_fans(false, call_device(device), dtype, shape, call_tensor(key), options));
}

plait_tensor plait_xavier(plait_device device, plait_dtype dtype, plait_shape shape,
                          plait_tensor key, const plait_init_options *options) {
    RETURN_TENSOR(
        scaled_by_fans(true, call_device(device), dtype, shape, call_tensor(key), options));
}
