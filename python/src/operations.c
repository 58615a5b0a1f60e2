/* Makes a function of the module from each line of operations.inc. */
#include "binding.h"

/* For the number of results: the last argument gives it, and they come as a tuple. */
enum { COUNTED = -1, MOST_FIXED_RESULTS = 4 };

typedef struct {
    PyMethodDef method;
    const char *letters;
    int result_count;
    plait_status (*run)(const Value *v, plait_tensor *out);
} Operation;

static plait_axes with_keepdims(plait_axes axes, bool keepdims) {
    axes.keepdims = keepdims;
    return axes;
}

static plait_status give(plait_tensor *out, plait_tensor result) {
    *out = result;
    return PLAIT_OK;
}

#define TENSOR(i) v[i].tensor
#define DEVICE(i) v[i].device
#define DTYPE(i) v[i].dtype
#define SHAPE(i) v[i].shape
#define AXES(i) v[i].axes
#define KEPT_AXES(i) with_keepdims(AXES(i), INTEGER((i) + 1))
#define INTEGER(i) v[i].integer
#define INT(i) (int)v[i].integer
#define REAL(i) v[i].real
#define TEXT(i) v[i].text
#define ITEMS(i) v[i].list.items
#define LIST(i) ITEMS(i), v[i].list.count
#define FFT_OPTIONS(i)                                                                             \
    (&(plait_fft_options){sizeof(plait_fft_options), v[i].list.count ? ITEMS(i) : NULL,            \
                          INT((i) + 1)})
#define SAMPLE_OPTIONS(i)                                                                          \
    OPTIONS(sample, INT(i), INT((i) + 1), INTEGER((i) + 2), INTEGER((i) + 3), REAL((i) + 4))
/* (reduction, weight, ignored class, classes last), from the third argument on. */
#define CLASS_OPTIONS(smoothing)                                                                   \
    OPTIONS(loss, INT(2), TENSOR(3), .label_smoothing = (smoothing),                               \
            .ignore_index = INTEGER(4) == -100 ? 0 : INTEGER(4),                                   \
            .has_ignore_index = INTEGER(4) != -100, .classes_last = INTEGER(5))

#define SINGLE(name, letters, ...) OPERATION(name, letters, 1, give(out, plait_##name(__VA_ARGS__)))
#define UNARY(name) SINGLE(name, "t", TENSOR(0))
#define BINARY(name) SINGLE(name, "tt", TENSOR(0), TENSOR(1))
#define REDUCTION(name) SINGLE(name, "tab", TENSOR(0), KEPT_AXES(1))
#define FOURIER(name) SINGLE(name, "taLi", TENSOR(0), AXES(1), FFT_OPTIONS(2))

/* <math.h> makes macros of these. */
#undef isnan
#undef isinf
#undef isfinite
#undef signbit

#define OPERATION(name, letters, result_count, call)                                               \
    static plait_status run_##name(const Value *v, plait_tensor *out) {                            \
        (void)out;                                                                                 \
        return call;                                                                               \
    }
#include "operations.inc"
#undef OPERATION

/* Scalars alone give a scalar, which Python code expects to be an array like any other. */
static PyObject *on_default_device(PyObject *scalar) {
    PyObject *array =
        PyObject_CallFunctionObjArgs(package.make_operand, scalar, Py_None, Py_None, NULL);
    Py_DECREF(scalar);
    return array;
}

static PyObject *perform(const Operation *operation, Frame *frame, const Value *values) {
    plait_tensor few_results[MOST_FIXED_RESULTS], *results = few_results;
    Claim few_claims[MOST_FIXED_RESULTS], *claims = few_claims;
    size_t count = (size_t)operation->result_count;
    if (operation->result_count == COUNTED) {
        count = (size_t)values[frame->argument_count - 1].integer;
        results = frame_allocate(frame, count, sizeof *results);
        claims = results ? frame_allocate(frame, count, sizeof *claims) : NULL;
        if (!claims) return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    plait_status status = operation->run(values, results);
    for (size_t i = 0; status == PLAIT_OK && i < count; i++) claims[i] = claim_result(results[i]);
    frame_release_scalars(frame);
    PyEval_RestoreThread(thread);

    if (status != PLAIT_OK || operation->result_count == 0) return none_or_raise(status);
    if (operation->result_count != 1) return tuple_from_claims(claims, count);
    PyObject *array = array_from_claim(claims[0]);
    return array && !frame->has_device ? on_default_device(array) : array;
}

static PyObject *call_operation(PyObject *address, PyObject *const *arguments, Py_ssize_t count) {
    const Operation *operation = PyLong_AsVoidPtr(address);
    Frame frame = {.arguments = arguments, .argument_count = count};
    Value values[MAX_ARGUMENTS];
    loans_collect();
    bool is_valid = frame_convert_all(&frame, operation->letters, values);
    PyObject *result = is_valid ? perform(operation, &frame, values) : NULL;
    frame_end(&frame);
    return result;
}

#define OPERATION(name, letters, result_count, call)                                               \
    {{#name, (PyCFunction)(void (*)(void))call_operation, METH_FASTCALL, NULL},                    \
     letters,                                                                                      \
     result_count,                                                                                 \
     run_##name},
static Operation OPERATIONS[] = {
#include "operations.inc"
};

bool operations_add(PyObject *module) {
    bool is_added = true;
    for (size_t i = 0; is_added && i < sizeof OPERATIONS / sizeof OPERATIONS[0]; i++) {
        PyMethodDef *method = &OPERATIONS[i].method;
        PyObject *address = PyLong_FromVoidPtr(&OPERATIONS[i]);
        PyObject *function = address ? PyCFunction_NewEx(method, address, NULL) : NULL;
        is_added = function && PyModule_AddObjectRef(module, method->ml_name, function) == 0;
        Py_XDECREF(function);
        Py_XDECREF(address);
    }
    return is_added;
}
