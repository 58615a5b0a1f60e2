/* Gradients, compiled programs and kernels: whatever calls back into Python.
 *
 * A callback is a tuple (function, input count, output count), which the package keeps alive for as
 * long as Plait may call it. */
#include "binding.h"

static size_t count_at(PyObject *callback, Py_ssize_t place) {
    return PyLong_AsSize_t(PyTuple_GetItem(callback, place));
}

bool check_callback(PyObject *callback) {
    PyObject *function;
    Py_ssize_t input_count, output_count;
    return PyArg_Parse(callback, "(Onn)", &function, &input_count, &output_count);
}

static PyObject *call_with_arrays(Frame *frame, PyObject *callback, const plait_tensor *inputs) {
    size_t count = count_at(callback, 1);
    Claim *claims = frame_allocate(frame, count, sizeof *claims);
    if (!claims) return NULL;
    WITHOUT_GIL(for (size_t i = 0; i < count; i++) claims[i] = claim_borrowed(inputs[i]));
    PyObject *arrays = tuple_from_claims(claims, count);
    PyObject *results = arrays ? PyObject_CallObject(PyTuple_GetItem(callback, 0), arrays) : NULL;
    Py_XDECREF(arrays);
    return results;
}

/* A handle that the callback's scope owns, and so outlives the Python object. */
static plait_tensor in_scope(plait_tensor tensor) {
    return plait_scope_return(plait_scope_begin(), tensor);
}

static bool set_outputs(Frame *frame, PyObject *results, size_t count, plait_tensor *outputs) {
    Value value;
    if (!frame_convert(frame, 'N', results, &value)) return false;
    if (value.list.count != count) {
        PyErr_Format(PyExc_ValueError, "the function gave %zu values, but must give %zu",
                     value.list.count, count);
        return false;
    }
    const plait_tensor *handles = value.list.items;
    WITHOUT_GIL(for (size_t i = 0; i < count; i++) outputs[i] = in_scope(handles[i]));
    return true;
}

/* An exception stays set on the thread until the call that led here returns to Python. */
plait_status call_python(void *callback, const plait_tensor *inputs, plait_tensor *outputs) {
    PyGILState_STATE gil = PyGILState_Ensure();
    callback_depth++;
    Frame frame = {0};
    PyObject *results = call_with_arrays(&frame, callback, inputs);
    bool is_done = results && set_outputs(&frame, results, count_at(callback, 2), outputs);
    frame_end(&frame);
    Py_XDECREF(results);
    callback_depth--;
    PyGILState_Release(gil);
    return is_done ? PLAIT_OK : PLAIT_ERROR_ARGUMENT;
}

PyObject *results_or_raise(Frame *frame, plait_status status, const plait_tensor *results,
                           size_t count) {
    if (status != PLAIT_OK) return raise_status(status);
    Claim *claims = frame_allocate(frame, count, sizeof *claims);
    if (!claims) {
        WITHOUT_GIL(for (size_t i = 0; i < count; i++) plait_release(results[i]));
        return NULL;
    }
    WITHOUT_GIL(for (size_t i = 0; i < count; i++) claims[i] = claim_result(results[i]));
    return tuple_from_claims(claims, count);
}

/* Gives the outputs, then the gradients. Without cotangents, the one output is a scalar. */
static PyObject *differentiate(Frame *frame, const Value *inputs, const Value *cotangents) {
    PyObject *callback = frame->arguments[0];
    size_t input_count = inputs->list.count, output_count = cotangents ? cotangents->list.count : 1;
    if (!check_callback(callback)) return NULL;
    plait_tensor *results = frame_allocate(frame, output_count + input_count, sizeof *results);
    if (!results) return NULL;
    plait_status status;
    WITHOUT_GIL(status = cotangents
                             ? plait_vjp(call_python, callback, inputs->list.items, input_count,
                                         cotangents->list.items, output_count, results,
                                         results + output_count)
                             : plait_value_and_grad(call_python, callback, inputs->list.items,
                                                    input_count, results, results + 1));
    return results_or_raise(frame, status, results, output_count + input_count);
}

MODULE_FUNCTION(value_and_grad, "OT") {
    return differentiate(frame, &v[1], NULL);
}

MODULE_FUNCTION(vjp, "OTN") {
    return differentiate(frame, &v[1], &v[2]);
}

MODULE_FUNCTION(custom_gradient, "OtT") {
    PyObject *callback = frame->arguments[0];
    if (!check_callback(callback)) return NULL;
    Claim claim;
    WITHOUT_GIL(claim = claim_result(plait_custom_gradient(
                    v[1].tensor, v[2].list.items, v[2].list.count, call_python, callback)));
    return array_from_claim(claim);
}

/* The callback's counts include the states. A failure shows when the program runs. */
MODULE_FUNCTION(compile, "Oh") {
    PyObject *callback = frame->arguments[0];
    if (!check_callback(callback)) return NULL;
    size_t state_count = v[1].handle;
    size_t input_count = count_at(callback, 1) - state_count;
    size_t output_count = count_at(callback, 2) - state_count;
    plait_program program;
    WITHOUT_GIL(program =
                    plait_compile(call_python, callback, input_count, state_count, output_count));
    return PyLong_FromUnsignedLongLong(program.id);
}

/* (program, a tuple of distinct arrays whose handles are replaced, inputs, output count) */
MODULE_FUNCTION(run, "hTTh") {
    PyObject *arrays = frame->arguments[1];
    plait_tensor *state = (plait_tensor *)v[1].list.items;
    for (size_t i = 0; i < v[1].list.count; i++) {
        PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)i);
        if (!array || !is_array(array)) return PyErr_Format(PyExc_TypeError, "a state is an array");
    }
    plait_tensor *outputs = frame_allocate(frame, v[3].handle, sizeof *outputs);
    if (!outputs) return NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_run((plait_program){v[0].handle}, v[2].list.items, state, outputs));
    for (size_t i = 0; i < v[1].list.count; i++)
        ((Tensor *)PyTuple_GetItem(arrays, (Py_ssize_t)i))->handle = state[i];
    return results_or_raise(frame, status, outputs, v[3].handle);
}

/* (gradient or None, the constants' names and values in turn, unchecked, code, language or 0,
 * entry, signature, group size) */
MODULE_FUNCTION(kernel_create, "OZbOizzs") {
    PyObject *callback = frame->arguments[0];
    char *code;
    Py_ssize_t code_bytes;
    if (callback != Py_None && !check_callback(callback)) return NULL;
    if (PyBytes_AsStringAndSize(frame->arguments[3], &code, &code_bytes) < 0) return NULL;
    plait_kernel_options options = {.size = sizeof options,
                                    .constants = v[1].list.items,
                                    .constant_count = v[1].list.count / 2,
                                    .gradient = callback == Py_None ? NULL : call_python,
                                    .gradient_context = callback,
                                    .unchecked = v[2].integer};
    plait_native_source source = {sizeof source,
                                  (plait_language)v[4].integer,
                                  code,
                                  (size_t)code_bytes,
                                  v[5].text,
                                  v[6].text,
                                  {0}};
    for (int i = 0; i < v[7].shape.rank && i < 3; i++)
        source.group_size[i] = (uint32_t)v[7].shape.dims[i];
    PyThreadState *thread = PyEval_SaveThread();
    plait_kernel kernel = source.language ? plait_kernel_create_native(&source, &options)
                                          : plait_kernel_create(code, &options);
    plait_status status = plait_kernel_status(kernel);
    PyEval_RestoreThread(thread);
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(kernel.id) : raise_status(status);
}

STATUS_FUNCTION(program_release, "h", (plait_program){v[0].handle})
STATUS_FUNCTION(kernel_release, "h", (plait_kernel){v[0].handle})

PyMethodDef TRANSFORM_METHODS[] = {METHOD(value_and_grad),
                                   METHOD(vjp),
                                   METHOD(custom_gradient),
                                   METHOD(compile),
                                   METHOD(run),
                                   METHOD(kernel_create),
                                   METHOD(program_release),
                                   METHOD(kernel_release),
                                   {0}};
