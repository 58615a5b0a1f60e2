/* Modules, which Python sees as integer handles. */
#include "binding.h"

static PyObject *handle_or_raise(plait_module module) {
    plait_status status;
    WITHOUT_GIL(status = plait_module_status(module));
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(module.id) : raise_status(status);
}

#define CONSTRUCTOR(name, letters, ...)                                                            \
    MODULE_FUNCTION(module_##name, letters) {                                                      \
        plait_module module;                                                                       \
        WITHOUT_GIL(module = plait_module_##name(__VA_ARGS__));                                    \
        return handle_or_raise(module);                                                            \
    }

#define CONV(name)                                                                                 \
    CONSTRUCTOR(name, "llsbssssl", v[0].integer, v[1].integer, v[2].shape, v[3].integer,           \
                CONV_OPTIONS(4))
#define POOL(name) CONSTRUCTOR(name, "ssssbb", v[0].shape, POOL_OPTIONS(1))

CONSTRUCTOR(linear, "llb", v[0].integer, v[1].integer, v[2].integer)
CONV(conv)
CONV(conv_transpose)
POOL(max_pool)
POOL(avg_pool)
CONSTRUCTOR(batch_norm, "lff", v[0].integer,
            OPTIONS(batch_norm, .epsilon = v[1].real, .momentum = v[2].real))
CONSTRUCTOR(layer_norm, "sbf", v[0].shape, v[1].integer, OPTIONS(norm, .epsilon = v[2].real))
CONSTRUCTOR(rms_norm, "sf", v[0].shape, OPTIONS(norm, .epsilon = v[1].real))
CONSTRUCTOR(dropout, "f", v[0].real)
CONSTRUCTOR(embedding, "ll", v[0].integer, v[1].integer)
CONSTRUCTOR(lstm, "lllbb", v[0].integer, v[1].integer, (size_t)v[2].integer, v[3].integer,
            OPTIONS(lstm, .batch_first = v[4].integer))
CONSTRUCTOR(attention, "llbb", v[0].integer, v[1].integer, v[2].integer,
            OPTIONS(attention, .causal = v[3].integer))
CONSTRUCTOR(sinusoidal_encoding, "fb", OPTIONS(encoding, v[0].real, v[1].integer))
CONSTRUCTOR(flatten, "", )
CONSTRUCTOR(weight, "sffbb", v[0].shape,
            OPTIONS(weight, v[1].real, v[2].real, v[3].integer, v[4].integer))

/* `body`, given the handle and the options, makes a function from (x, key, weights...) to (result,
 * new weights or None...). */
static bool run_body(Frame *frame, PyObject *body, plait_module module, const plait_tensor *weights,
                     const plait_forward_options *options, plait_tensor *x) {
    size_t count;
    WITHOUT_GIL(count = plait_module_weight_count(module));
    plait_tensor *inputs = frame_allocate(frame, 2 * count + 3, sizeof *inputs);
    if (!inputs) return false;
    plait_tensor *outputs = inputs + count + 2;
    inputs[0] = *x;
    inputs[1] = options->key;
    for (size_t i = 0; i < count; i++) inputs[2 + i] = weights[i];
    PyObject *dtype = options->dtype ? package.dtypes[options->dtype] : Py_None;
    PyObject *function =
        PyObject_CallFunction(body, "KiO", (unsigned long long)module.id, options->training, dtype);
    PyObject *callback =
        function ? Py_BuildValue("Nnn", function, (Py_ssize_t)count + 2, (Py_ssize_t)count + 1)
                 : NULL;
    const bool is_done = callback && call_python(callback, inputs, outputs) == PLAIT_OK;
    Py_XDECREF(callback);
    *x = outputs[0];
    PyThreadState *thread = PyEval_SaveThread();
    for (size_t i = 0; is_done && options->updated && i < count; i++) {
        if (outputs[1 + i].id) plait_assign(&options->updated[i], outputs[1 + i]);
    }
    PyEval_RestoreThread(thread);
    return is_done;
}

static plait_tensor forward_in_python(void *body, plait_module module, const plait_tensor *weights,
                                      plait_tensor x, const plait_forward_options *options) {
    PyGILState_STATE gil = PyGILState_Ensure();
    Frame frame = {0};
    const bool is_done = run_body(&frame, body, module, weights, options, &x);
    frame_end(&frame);
    PyGILState_Release(gil);
    return is_done ? x : plait_error(PLAIT_ERROR_ARGUMENT, "a module raised an exception");
}

/* (a body that the package keeps alive, or None for a sequence; children; their names) */
MODULE_FUNCTION(module_container, "OLZ") {
    PyObject *body = frame->arguments[0];
    plait_module *children = (plait_module *)v[1].list.items;
    const size_t count = v[1].list.count;
    if (v[2].list.count != count) return PyErr_Format(PyExc_ValueError, "each child needs a name");
    PyThreadState *thread = PyEval_SaveThread();
    for (size_t i = 0; i < count; i++) children[i] = plait_module_keep(children[i]);
    const plait_module module =
        body == Py_None
            ? plait_module_sequential(children, v[2].list.items, count)
            : plait_module_custom(forward_in_python, body, children, v[2].list.items, count);
    PyEval_RestoreThread(thread);
    return handle_or_raise(module);
}

/* A list of (name, shape, whether it is trained). */
MODULE_FUNCTION(module_weights, "h") {
    const plait_module module = {v[0].handle};
    size_t count;
    WITHOUT_GIL(count = plait_module_weight_count(module));
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        plait_weight_info info = {.size = sizeof info};
        WITHOUT_GIL(plait_module_weight_info(module, i, &info));
        PyObject *entry = Py_BuildValue("sNN", info.name, tuple_from_shape(&info.shape),
                                        PyBool_FromLong(info.trained));
        if (!entry || PyList_SetItem(list, (Py_ssize_t)i, entry) < 0) Py_CLEAR(list);
    }
    return list;
}

/* (module, a child or -1, weights, x, training, key, dtype or None). Gives the result, then each
 * new weight or None. */
MODULE_FUNCTION(module_forward, "hlToboO") {
    const plait_module module = {v[0].handle};
    const size_t count = v[2].list.count;
    Value dtype = {.dtype = PLAIT_NO_DTYPE};
    size_t expected;
    WITHOUT_GIL(expected = plait_module_weight_count(module));
    if (expected > count) return PyErr_Format(PyExc_ValueError, "expected %zu weights", expected);
    if (frame->arguments[6] != Py_None && !frame_convert(frame, 'y', frame->arguments[6], &dtype))
        return NULL;
    plait_tensor *updated = frame_allocate(frame, count, sizeof *updated);
    Claim *claims = updated ? frame_allocate(frame, count + 1, sizeof *claims) : NULL;
    if (!claims) return NULL;
    const plait_forward_options options = {sizeof options, v[4].integer, dtype.dtype, v[5].tensor,
                                           updated};
    PyThreadState *thread = PyEval_SaveThread();
    claims[0] = claim_result(
        v[1].integer < 0 ? plait_module_forward(module, v[2].list.items, v[3].tensor, &options)
                         : plait_module_forward_child(module, (size_t)v[1].integer, v[2].list.items,
                                                      v[3].tensor, &options));
    for (size_t i = 0; i < count; i++) {
        claims[1 + i] = claim_borrowed(updated[i]);
        plait_release(updated[i]);
    }
    PyEval_RestoreThread(thread);
    return tuple_from_claims(claims, count + 1);
}

STATUS_FUNCTION(module_release, "h", (plait_module){v[0].handle})

PyMethodDef MODULE_METHODS[] = {METHOD(module_linear),
                                METHOD(module_conv),
                                METHOD(module_conv_transpose),
                                METHOD(module_max_pool),
                                METHOD(module_avg_pool),
                                METHOD(module_batch_norm),
                                METHOD(module_layer_norm),
                                METHOD(module_rms_norm),
                                METHOD(module_dropout),
                                METHOD(module_embedding),
                                METHOD(module_lstm),
                                METHOD(module_attention),
                                METHOD(module_sinusoidal_encoding),
                                METHOD(module_flatten),
                                METHOD(module_weight),
                                METHOD(module_container),
                                METHOD(module_weights),
                                METHOD(module_forward),
                                METHOD(module_release),
                                {0}};
