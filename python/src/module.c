/* The module itself, its errors, and references that are given up without the GIL. */
#include "binding.h"

#include <stdatomic.h>

Package package;

PyObject *raise_status(plait_status status) {
    if (PyErr_Occurred()) return NULL;
    const char *text = plait_last_error();
    PyObject *error = PyObject_CallFunction(package.make_error, "iy", (int)status, text);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *none_or_raise(plait_status status) {
    return status == PLAIT_OK ? Py_NewRef(Py_None) : raise_status(status);
}

struct Loan {
    PyObject *owner;
    Loan *next;
};

static _Atomic(Loan *) ended_loans;

Loan *loan_create(PyObject *owner) {
    Loan *loan = malloc(sizeof *loan);
    if (loan)
        *loan = (Loan){Py_NewRef(owner), NULL};
    else
        PyErr_NoMemory();
    return loan;
}

void loan_end(void *loan) {
    Loan *ended = loan;
    ended->next = atomic_load(&ended_loans);
    while (!atomic_compare_exchange_weak(&ended_loans, &ended->next, ended)) continue;
}

void loans_collect(void) {
    if (!atomic_load_explicit(&ended_loans, memory_order_relaxed)) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    for (Loan *loan = atomic_exchange(&ended_loans, NULL), *next; loan; loan = next) {
        next = loan->next;
        Py_DECREF(loan->owner);
        free(loan);
    }
    PyErr_Restore(type, error, traceback);
}

MODULE_FUNCTION(install, "OOOOOOOO") {
    PyObject *const *given = frame->arguments;
    if (!PyType_Check(given[0])) return PyErr_Format(PyExc_TypeError, "expected the array's type");
    for (int dtype = PLAIT_BOOL; dtype < DTYPE_LIMIT; dtype++) {
        package.dtypes[dtype] = PySequence_GetItem(given[1], dtype - PLAIT_BOOL);
        if (!package.dtypes[dtype]) return NULL;
    }
    package.array_type = (PyTypeObject *)Py_NewRef(given[0]);
    package.make_error = Py_NewRef(given[2]);
    package.make_operand = Py_NewRef(given[3]);
    package.device_handle = Py_NewRef(given[4]);
    package.device_object = Py_NewRef(given[5]);
    package.find_dtype = Py_NewRef(given[6]);
    package.make_index = Py_NewRef(given[7]);
    Py_RETURN_NONE;
}

MODULE_FUNCTION(version, "") {
    return PyUnicode_FromString(plait_version());
}

MODULE_FUNCTION(fft_fast_length, "l") {
    return PyLong_FromLongLong(plait_fft_fast_length(v[0].integer));
}

MODULE_FUNCTION(result_dtype, "T") {
    plait_dtype dtype;
    WITHOUT_GIL(dtype = plait_result_dtype(v[0].list.items, v[0].list.count));
    return dtype ? Py_NewRef(package.dtypes[dtype]) : raise_status(PLAIT_ERROR_DTYPE);
}

static PyMethodDef METHODS[] = {
    METHOD(install), METHOD(version), METHOD(fft_fast_length), METHOD(result_dtype), {0}};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "plait._core", .m_size = -1,
                             .m_methods = METHODS};

PyMODINIT_FUNC PyInit__core(void) {
    PyMethodDef *tables[] = {DEVICE_METHODS, DLPACK_METHODS, FILE_METHODS,     MEMORY_METHODS,
                             MODULE_METHODS, MPI_METHODS,    TRAINING_METHODS, TRANSFORM_METHODS};
    PyObject *module = PyModule_Create(&MODULE);
    PyObject *tensor_type = module ? tensor_type_create() : NULL;
    bool is_whole = tensor_type && PyModule_AddObjectRef(module, "Tensor", tensor_type) == 0 &&
                    PyModule_AddIntConstant(module, "ZERO", PLAIT_ZERO) == 0 &&
                    operations_add(module);
    for (size_t i = 0; is_whole && i < sizeof tables / sizeof tables[0]; i++)
        is_whole = PyModule_AddFunctions(module, tables[i]) == 0;
    Py_XDECREF(tensor_type);
    if (!is_whole) Py_CLEAR(module);
    return module;
}
