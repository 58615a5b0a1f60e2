/* Elements on their way between tensors and Python's buffers, text, or foreign memory. */
#include "binding.h"

MODULE_FUNCTION(alias, "t") {
    Claim claim;
    WITHOUT_GIL(claim = claim_borrowed(v[0].tensor));
    return array_from_claim(claim);
}

static void reverse_each(unsigned char *bytes, size_t size, size_t width) {
    for (size_t start = 0; start + width <= size; start += width) {
        for (size_t low = start, high = start + width - 1; low < high; low++, high--) {
            unsigned char byte = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = byte;
        }
    }
}

static bool has_size(const Py_buffer *view, plait_dtype dtype, const plait_shape *shape) {
    double bytes = (double)plait_dtype_size(dtype);
    for (int i = 0; i < shape->rank && i < PLAIT_MAX_RANK; i++) bytes *= (double)shape->dims[i];
    if (shape->rank > PLAIT_MAX_RANK || bytes == (double)view->len) return true;
    PyErr_Format(PyExc_ValueError, "%zd bytes do not fit the shape and dtype", view->len);
    return false;
}

static const void *in_native_order(Frame *frame, Py_buffer *view, size_t swapped_width) {
    if (!swapped_width && PyBuffer_IsContiguous(view, 'C')) return view->len ? view->buf : "";
    unsigned char *copy = frame_allocate(frame, (size_t)view->len, 1);
    if (!copy || PyBuffer_ToContiguous(copy, view, view->len, 'C') < 0) return NULL;
    if (swapped_width) reverse_each(copy, (size_t)view->len, swapped_width);
    return copy;
}

/* The last argument is the width of the numbers whose bytes must be reversed, or 0. */
MODULE_FUNCTION(from_buffer, "dysOh") {
    Py_buffer view;
    if (PyObject_GetBuffer(frame->arguments[3], &view, PyBUF_FULL_RO) < 0) return NULL;
    const void *data = has_size(&view, v[1].dtype, &v[2].shape)
                           ? in_native_order(frame, &view, v[4].handle)
                           : NULL;
    Claim claim = {0};
    if (data)
        WITHOUT_GIL(claim =
                        claim_result(plait_from_host(v[0].device, v[1].dtype, v[2].shape, data)));
    PyObject *array = data ? array_from_claim(claim) : NULL;
    PyBuffer_Release(&view);
    return array;
}

MODULE_FUNCTION(read_into, "tO") {
    Py_buffer view;
    if (PyObject_GetBuffer(frame->arguments[1], &view, PyBUF_WRITABLE) < 0) return NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_read(v[0].tensor, view.buf, (size_t)view.len));
    PyObject *result = none_or_raise(status);
    PyBuffer_Release(&view);
    return result;
}

MODULE_FUNCTION(format, "tiiliib") {
    plait_format_options options = {sizeof options, (int32_t)v[1].integer, (int32_t)v[2].integer,
                                    v[3].integer,   (int32_t)v[4].integer, (int32_t)v[5].integer,
                                    v[6].integer};
    for (size_t capacity = 1 << 14, length = 0;; capacity = length + 1) {
        char *text = frame_allocate(frame, capacity, 1);
        if (!text) return NULL;
        plait_status status;
        WITHOUT_GIL(status = plait_format(v[0].tensor, &options, text, capacity, &length));
        if (status != PLAIT_OK) return raise_status(status);
        if (length < capacity) return PyUnicode_FromStringAndSize(text, (Py_ssize_t)length);
    }
}

/* (device, dtype, shape, handle, offset, bytes, an owner to hold while Plait uses the memory,
 * strides, first) */
MODULE_FUNCTION(from_native, "dyshhhOLl") {
    if (v[7].list.count != (size_t)v[2].shape.rank)
        return PyErr_Format(PyExc_ValueError, "each axis needs a stride");
    plait_native_buffer buffer = {sizeof buffer, v[3].handle, v[4].handle, v[5].handle};
    Loan *loan = loan_create(frame->arguments[6]);
    if (!loan) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    plait_tensor tensor =
        plait_from_native_strided(v[0].device, v[1].dtype, v[2].shape, v[7].list.items,
                                  v[8].integer, &buffer, loan_end, loan);
    if (plait_dtype_of(tensor) == PLAIT_NO_DTYPE) loan_end(loan);
    Claim claim = claim_result(tensor);
    PyEval_RestoreThread(thread);
    return array_from_claim(claim);
}

/* Consumes `first`, which may be NULL for an exception. */
static PyObject *with_buffer(PyObject *first, const plait_native_buffer *buffer) {
    return Py_BuildValue("NKKK", first, (unsigned long long)buffer->handle,
                         (unsigned long long)buffer->offset, (unsigned long long)buffer->bytes);
}

MODULE_FUNCTION(to_native, "t") {
    plait_native_buffer buffer = {.size = sizeof buffer};
    Claim claim;
    WITHOUT_GIL(claim = claim_result(plait_to_native(v[0].tensor, &buffer)));
    return with_buffer(array_from_claim(claim), &buffer);
}

MODULE_FUNCTION(host_allocate, "dh") {
    plait_native_buffer buffer = {.size = sizeof buffer};
    void *pointer = NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_host_allocate(v[0].device, v[1].handle, &pointer, &buffer));
    if (status != PLAIT_OK) return raise_status(status);
    return with_buffer(PyLong_FromVoidPtr(pointer), &buffer);
}

STATUS_FUNCTION(host_free, "h", (void *)(uintptr_t)v[0].handle)

PyMethodDef MEMORY_METHODS[] = {METHOD(alias),         METHOD(from_buffer), METHOD(read_into),
                                METHOD(format),        METHOD(from_native), METHOD(to_native),
                                METHOD(host_allocate), METHOD(host_free),   {0}};
