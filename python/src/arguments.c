/* Python values as the arguments of Plait's functions. */
#include "binding.h"

/* Consumes the reference, which may be NULL for an exception, and gives it back borrowed. */
static PyObject *frame_keep(Frame *frame, PyObject *object) {
    if (!object) return NULL;
    if (!frame->kept) frame->kept = PyList_New(0);
    bool is_kept = frame->kept && PyList_Append(frame->kept, object) == 0;
    Py_DECREF(object);
    return is_kept ? object : NULL;
}

void *frame_allocate(Frame *frame, size_t count, size_t item_size) {
    if (count > PY_SSIZE_T_MAX / item_size - 1) return PyErr_NoMemory();
    size_t bytes = (count + 1) * item_size;
    PyObject *block = frame_keep(frame, PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes));
    return block ? memset(PyByteArray_AsString(block), 0, bytes) : NULL;
}

/* A tuple of the items of `sequence` that lasts as long as the frame, or NULL. */
static PyObject *frame_tuple(Frame *frame, PyObject *sequence) {
    return PyTuple_Check(sequence) ? sequence : frame_keep(frame, PySequence_Tuple(sequence));
}

void frame_release_scalars(Frame *frame) {
    while (frame->scalar_count > 0) plait_release(frame->scalars[--frame->scalar_count]);
}

void frame_end(Frame *frame) {
    if (frame->scalar_count > 0) WITHOUT_GIL(frame_release_scalars(frame));
    Py_XDECREF(frame->kept);
    loans_collect();
}

static PyObject *find_peer(const Frame *frame) {
    for (Py_ssize_t i = 0; !frame->peer && i < frame->argument_count; i++) {
        if (is_array(frame->arguments[i])) return frame->arguments[i];
    }
    return frame->peer;
}

/* The dtype that was named, or else the last in plait_dtype's order among the arrays. */
static plait_dtype widest_dtype(const Frame *frame) {
    if (frame->dtype) return frame->dtype;
    plait_dtype widest = frame->peer ? ((Tensor *)frame->peer)->dtype : PLAIT_NO_DTYPE;
    for (Py_ssize_t i = 0; i < frame->argument_count; i++) {
        PyObject *object = frame->arguments[i];
        if (is_array(object) && ((Tensor *)object)->dtype > widest)
            widest = ((Tensor *)object)->dtype;
    }
    return widest;
}

typedef struct {
    plait_dtype dtype;
    int64_t integer;
    double real, imaginary;
} Number;

/* A weak integer has 64 bits and a sign. A larger one is a float beside floats, and a u64 beside
 * that. */
static bool read_integer(const Frame *frame, PyObject *object, Number *number) {
    int overflow = 0;
    *number = (Number){PLAIT_I64, PyLong_AsLongLongAndOverflow(object, &overflow), 0, 0};
    if (!overflow) return true;
    plait_dtype dtype = widest_dtype(frame);
    if (dtype < PLAIT_U64)
        PyErr_Format(PyExc_OverflowError, "the integer does not fit the dtype");
    else if (dtype > PLAIT_U64)
        *number = (Number){PLAIT_F64, 0, PyLong_AsDouble(object), 0};
    else
        *number = (Number){PLAIT_U64, (int64_t)PyLong_AsUnsignedLongLong(object), 0, 0};
    return !PyErr_Occurred();
}

static plait_tensor make_scalar(Number number) {
    if (number.dtype == PLAIT_F64) return plait_float(number.real);
    if (number.dtype == PLAIT_BOOL) return plait_bool(number.integer);
    if (number.dtype == PLAIT_COMPLEX128) return plait_complex(number.real, number.imaginary);
    plait_tensor weak = plait_int(number.integer);
    if (number.dtype == PLAIT_I64) return weak;
    plait_tensor large = plait_astype(weak, PLAIT_U64);
    plait_release(weak);
    return large;
}

static bool use_array(Frame *frame, PyObject *array, plait_tensor *tensor) {
    if (!array) return false;
    frame->peer = array;
    frame->has_device = true;
    *tensor = ((Tensor *)array)->handle;
    return true;
}

static bool use_number(Frame *frame, Number number, plait_tensor *tensor) {
    if (frame->scalar_count < FRAME_SCALARS) {
        WITHOUT_GIL(*tensor = make_scalar(number));
        frame->scalars[frame->scalar_count++] = *tensor;
        return true;
    }
    Claim claim;
    WITHOUT_GIL(claim = claim_result(make_scalar(number)));
    *tensor = claim.handle;
    return frame_keep(frame, array_from_claim(claim)) != NULL;
}

static bool use_foreign(Frame *frame, PyObject *object, bool is_index, plait_tensor *tensor) {
    PyObject *peer = find_peer(frame);
    plait_dtype dtype = widest_dtype(frame);
    PyObject *array = PyObject_CallFunctionObjArgs(
        is_index ? package.make_index : package.make_operand, object, peer ? peer : Py_None,
        dtype ? package.dtypes[dtype] : Py_None, NULL);
    return use_array(frame, frame_keep(frame, array), tensor);
}

static bool to_tensor(Frame *frame, PyObject *object, plait_tensor *tensor) {
    if (Py_TYPE(object) == package.array_type) return use_array(frame, object, tensor);
    Number number = {0};
    if (PyBool_Check(object)) {
        number = (Number){PLAIT_BOOL, object == Py_True, 0, 0};
    } else if (PyLong_Check(object)) {
        if (!read_integer(frame, object, &number)) return false;
    } else if (PyFloat_Check(object)) {
        number = (Number){PLAIT_F64, 0, PyFloat_AsDouble(object), 0};
    } else if (PyComplex_Check(object)) {
        number = (Number){PLAIT_COMPLEX128, 0, PyComplex_RealAsDouble(object),
                          PyComplex_ImagAsDouble(object)};
    } else {
        return use_foreign(frame, object, false, tensor);
    }
    return use_number(frame, number, tensor);
}

static bool to_optional_tensor(Frame *frame, PyObject *object, plait_tensor *tensor) {
    *tensor = PLAIT_NO_TENSOR;
    return object == Py_None || to_tensor(frame, object, tensor);
}

static bool to_integer(PyObject *object, int64_t *integer) {
    *integer = PyLong_AsLongLong(object);
    return *integer != -1 || !PyErr_Occurred();
}

static bool to_real(PyObject *object, double *real) {
    *real = PyFloat_AsDouble(object);
    return *real != -1 || !PyErr_Occurred();
}

static bool to_position(PyObject *object, int64_t *position) {
    *position = PyNumber_AsSsize_t(object, PyExc_IndexError);
    return *position != -1 || !PyErr_Occurred();
}

/* One integer, or a sequence. Of too many, the count is kept for Plait to refuse. */
static bool to_few_integers(Frame *frame, PyObject *object, int64_t *integers, size_t *count) {
    bool is_sequence = PyTuple_Check(object) || PyList_Check(object);
    if (!is_sequence && !PyLong_Check(object) && PySequence_Check(object)) {
        is_sequence = PySequence_Size(object) >= 0;
        PyErr_Clear();
    }
    *count = 1;
    if (!is_sequence) return to_integer(object, integers);
    PyObject *tuple = frame_tuple(frame, object);
    if (!tuple) return false;
    *count = (size_t)PyTuple_Size(tuple);
    for (size_t i = 0; i < *count && i < PLAIT_MAX_RANK; i++) {
        if (!to_integer(PyTuple_GetItem(tuple, (Py_ssize_t)i), &integers[i])) return false;
    }
    return true;
}

static bool to_range(PyObject *slice, plait_range *range) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0) return false;
    /* Python's least bound is not PLAIT_OPEN, which depends on the direction. */
    *range = (plait_range){start == PLAIT_OPEN ? start + 1 : start,
                           stop == PLAIT_OPEN ? stop + 1 : stop, step};
    return true;
}

static bool to_subscript(Frame *frame, PyObject *object, plait_subscript *subscript) {
    if (PySlice_Check(object)) return to_range(object, &subscript->range);
    if (object == Py_None || object == Py_Ellipsis) {
        subscript->kind = object == Py_None ? PLAIT_SUBSCRIPT_NEW_AXIS : PLAIT_SUBSCRIPT_REST;
        return true;
    }
    if (!PyBool_Check(object) && PyIndex_Check(object) && !PySequence_Check(object)) {
        subscript->kind = PLAIT_SUBSCRIPT_AT;
        return to_position(object, &subscript->range.start);
    }
    subscript->kind = PLAIT_SUBSCRIPT_TENSOR;
    if (is_array(object) && ((Tensor *)object)->dtype < PLAIT_F16) {
        subscript->tensor = ((Tensor *)object)->handle;
        return true;
    }
    return use_foreign(frame, object, true, &subscript->tensor);
}

static bool to_text(PyObject *object, const char **text) {
    if (PyBytes_Check(object)) return PyArg_Parse(object, "y", text);
    return PyArg_Parse(object, "z", text);
}

static bool to_list(Frame *frame, char letter, PyObject *object, Value *value) {
    size_t item_size = letter == 'S' ? sizeof(plait_subscript) : sizeof(uint64_t);
    bool is_single = letter == 'S' && !PyTuple_Check(object);
    PyObject *tuple = is_single ? object : frame_tuple(frame, object);
    if (!tuple) return false;
    size_t count = is_single ? 1 : (size_t)PyTuple_Size(tuple);
    void *items = frame_allocate(frame, count, item_size);
    bool is_valid = items != NULL;
    for (size_t i = 0; letter == 'T' && !frame->peer && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (is_array(item)) frame->peer = item;
    }
    for (size_t i = 0; is_valid && i < count; i++) {
        PyObject *item = is_single ? object : PyTuple_GetItem(tuple, (Py_ssize_t)i);
        is_valid = letter == 'S'   ? to_subscript(frame, item, (plait_subscript *)items + i)
                   : letter == 'L' ? to_integer(item, (int64_t *)items + i)
                   : letter == 'F' ? to_real(item, (double *)items + i)
                   : letter == 'Z' ? to_text(item, (const char **)items + i)
                   : letter == 'T' ? to_tensor(frame, item, (plait_tensor *)items + i)
                                   : to_optional_tensor(frame, item, (plait_tensor *)items + i);
    }
    value->list.items = items;
    value->list.count = count;
    return is_valid;
}

static bool to_handle(PyObject *object, uint64_t *handle) {
    *handle = PyLong_AsUnsignedLongLong(object);
    return *handle != UINT64_MAX || !PyErr_Occurred();
}

static bool to_device(Frame *frame, PyObject *object, plait_device *device) {
    PyObject *handle = PyObject_CallFunctionObjArgs(package.device_handle, object, NULL);
    frame->has_device = handle && to_handle(handle, &device->id);
    Py_XDECREF(handle);
    return frame->has_device;
}

static plait_dtype known_dtype(const PyObject *object) {
    for (int dtype = PLAIT_BOOL; dtype < DTYPE_LIMIT; dtype++) {
        if (object == package.dtypes[dtype]) return (plait_dtype)dtype;
    }
    return PLAIT_NO_DTYPE;
}

static bool to_dtype(Frame *frame, PyObject *object, plait_dtype *dtype) {
    *dtype = frame->dtype = known_dtype(object);
    if (*dtype) return true;
    PyObject *found = PyObject_CallFunctionObjArgs(package.find_dtype, object, NULL);
    *dtype = frame->dtype = known_dtype(found);
    Py_XDECREF(found);
    return found != NULL;
}

static bool to_shape_or_axes(Frame *frame, char letter, PyObject *object, Value *value) {
    int64_t integers[PLAIT_MAX_RANK];
    size_t count = 0;
    bool is_all = letter == 'a' && object == Py_None;
    if (!is_all && !to_few_integers(frame, object, integers, &count)) return false;
    if (letter == 's')
        value->shape = plait_shape_from(integers, count);
    else
        value->axes = is_all ? PLAIT_ALL_AXES : plait_axes_from(integers, count);
    return true;
}

bool frame_convert(Frame *frame, char letter, PyObject *object, Value *value) {
    switch (letter) {
    case 't': return to_tensor(frame, object, &value->tensor);
    case 'o': return to_optional_tensor(frame, object, &value->tensor);
    case 'd': return to_device(frame, object, &value->device);
    case 'y': return to_dtype(frame, object, &value->dtype);
    case 's':
    case 'a': return to_shape_or_axes(frame, letter, object, value);
    case 'l':
    case 'n': return to_integer(object, &value->integer);
    case 'i':
        if (!to_integer(object, &value->integer)) return false;
        if (value->integer == (int)value->integer) return true;
        PyErr_Format(PyExc_OverflowError, "%R does not fit in a C int", object);
        return false;
    case 'c':
        value->integer = PyNumber_AsSsize_t(object, NULL);
        return value->integer != -1 || !PyErr_Occurred();
    case 'h': return to_handle(object, &value->handle);
    case 'f': return to_real(object, &value->real);
    case 'b': value->integer = PyObject_IsTrue(object); return value->integer >= 0;
    case 'z': return to_text(object, &value->text);
    case 'O': return true;
    default: return to_list(frame, letter, object, value);
    }
}

bool frame_convert_all(Frame *frame, const char *letters, Value *values) {
    if ((size_t)frame->argument_count != strlen(letters)) {
        PyErr_Format(PyExc_TypeError, "expected %zu arguments", strlen(letters));
        return false;
    }
    for (Py_ssize_t i = 0; i < frame->argument_count; i++) {
        if (!frame_convert(frame, letters[i], frame->arguments[i], &values[i])) return false;
    }
    return true;
}

PyObject *frame_call(PyObject *(*body)(Frame *, const Value *), const char *letters,
                     PyObject *const *arguments, Py_ssize_t count) {
    Frame frame = {.arguments = arguments, .argument_count = count};
    Value values[MAX_ARGUMENTS];
    PyObject *result = frame_convert_all(&frame, letters, values) ? body(&frame, values) : NULL;
    frame_end(&frame);
    return result;
}
