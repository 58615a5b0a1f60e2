/* The object that owns a handle, and how results become such objects. */
#include "binding.h"

_Thread_local int callback_depth;

static PyTypeObject *tensor_type;

bool is_array(PyObject *object) {
    return Py_TYPE(object) == package.array_type || PyObject_TypeCheck(object, tensor_type);
}

static Claim claim_owned(plait_tensor owned) {
    plait_dtype dtype = owned.id ? plait_dtype_of(owned) : PLAIT_NO_DTYPE;
    return (Claim){owned, dtype, dtype || !owned.id ? PLAIT_OK : plait_status_of(owned)};
}

Claim claim_borrowed(plait_tensor borrowed) {
    return claim_owned(plait_keep(borrowed));
}

Claim claim_result(plait_tensor result) {
    if (callback_depth == 0) return claim_owned(result);
    Claim claim = claim_borrowed(result);
    plait_release(result);
    return claim;
}

PyObject *array_from_claim(Claim claim) {
    if (claim.status != PLAIT_OK) return raise_status(claim.status);
    if (!claim.handle.id) Py_RETURN_NONE;
    Tensor *tensor = (Tensor *)PyType_GenericAlloc(package.array_type, 0);
    if (!tensor) {
        WITHOUT_GIL(plait_release(claim.handle));
        return NULL;
    }
    tensor->handle = claim.handle;
    tensor->dtype = claim.dtype;
    return (PyObject *)tensor;
}

PyObject *tuple_from_claims(const Claim *claims, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (!tuple) {
            WITHOUT_GIL(plait_release(claims[i].handle));
            continue;
        }
        PyObject *array = array_from_claim(claims[i]);
        if (array)
            PyTuple_SetItem(tuple, (Py_ssize_t)i, array);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static void tensor_free(PyObject *self) {
    Tensor *tensor = (Tensor *)self;
    PyTypeObject *type = Py_TYPE(self);
    plait_tensor handle = tensor->handle;
    Py_XDECREF(tensor->shape);
    Py_XDECREF(tensor->device);
    if (PyType_GetFlags(type) & Py_TPFLAGS_HAVE_GC)
        PyObject_GC_Del(self);
    else
        PyObject_Free(self);
    Py_DECREF((PyObject *)type);
    WITHOUT_GIL(plait_release(handle));
    loans_collect();
}

static PyObject *get_dtype(PyObject *self, void *closure) {
    (void)closure;
    return Py_NewRef(package.dtypes[((Tensor *)self)->dtype]);
}

/* Another thread may have filled the place while this one was without the GIL. */
static PyObject *remember(PyObject **place, PyObject *value) {
    if (value && !*place) *place = Py_NewRef(value);
    return value;
}

PyObject *tuple_from_shape(const plait_shape *shape) {
    PyObject *tuple = PyTuple_New(shape->rank);
    for (int i = 0; tuple && i < shape->rank; i++) {
        PyObject *size = PyLong_FromLongLong(shape->dims[i]);
        if (size)
            PyTuple_SetItem(tuple, i, size);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *get_shape(PyObject *self, void *closure) {
    (void)closure;
    Tensor *tensor = (Tensor *)self;
    if (tensor->shape) return Py_NewRef(tensor->shape);
    plait_tensor handle = tensor->handle;
    plait_shape shape;
    WITHOUT_GIL(shape = plait_shape_of(handle));
    if (shape.rank < 0) return raise_status(PLAIT_ERROR_HANDLE);
    return remember(&tensor->shape, tuple_from_shape(&shape));
}

static PyObject *get_device(PyObject *self, void *closure) {
    (void)closure;
    Tensor *tensor = (Tensor *)self;
    if (tensor->device) return Py_NewRef(tensor->device);
    plait_tensor handle = tensor->handle;
    plait_device device;
    WITHOUT_GIL(device = plait_device_of(handle));
    if (!device.id) Py_RETURN_NONE;
    return remember(&tensor->device, PyObject_CallFunction(package.device_object, "K",
                                                           (unsigned long long)device.id));
}

/* Exchanges the values of two tensors of one shape and dtype. */
static PyObject *exchange(PyObject *self, PyObject *other) {
    if (!is_array(other)) return PyErr_Format(PyExc_TypeError, "expected an array");
    Tensor *a = (Tensor *)self, *b = (Tensor *)other;
    plait_tensor handle = a->handle;
    a->handle = b->handle;
    b->handle = handle;
    Py_RETURN_NONE;
}

PyObject *tensor_type_create(void) {
    static PyGetSetDef properties[] = {
        {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
        {"shape", get_shape, NULL, "The size of each axis.", NULL},
        {"_device", get_device, NULL, NULL, NULL},
        {0}};
    static PyMethodDef methods[] = {{"_exchange", exchange, METH_O, NULL}, {0}};
    /* Python's slots hold functions as object pointers, which ISO C does not promise. */
    PyType_Slot slots[] = {{Py_tp_dealloc, __extension__(void *) tensor_free},
                           {Py_tp_getset, properties},
                           {Py_tp_methods, methods},
                           {0}};
    PyType_Spec spec = {
        "plait._core.Tensor", sizeof(Tensor), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return Py_XNewRef((PyObject *)tensor_type);
}
