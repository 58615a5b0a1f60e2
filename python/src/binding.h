/* The extension module plait._core. It passes values between Python and the public C API, and the
 * package above it gives them names, defaults and types.
 *
 * Every call into Plait is made without the GIL: any of them can wait for the library's lock. */
#ifndef PLAIT_PYTHON_BINDING_H
#define PLAIT_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <plait/io.h>
#include <plait/plait.h>

#include <stdlib.h>
#include <string.h>

/* The base of plait.Array. It owns one handle. */
typedef struct {
    PyObject_HEAD plait_tensor handle;
    plait_dtype dtype;
    PyObject *shape;  /* NULL until it is asked for. */
    PyObject *device; /* Likewise. */
} Tensor;

enum { DTYPE_LIMIT = PLAIT_COMPLEX128 + 1 };

/* What the package supplies when it is imported. */
typedef struct {
    PyTypeObject *array_type;
    PyObject *dtypes[DTYPE_LIMIT];
    PyObject *make_error;    /* (status, message) -> exception */
    PyObject *make_operand;  /* (value, an array beside it, the widest dtype) -> array */
    PyObject *make_index;    /* Likewise. */
    PyObject *device_handle; /* (device, selector or None) -> handle */
    PyObject *device_object; /* (handle, which it then owns) -> device */
    PyObject *find_dtype;    /* (a type or name) -> dtype */
} Package;

extern Package package;

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *saved_thread = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(saved_thread);                                                        \
    } while (0)

/* Raises the thread's latest error, unless a callback has left an exception. Returns NULL. */
PyObject *raise_status(plait_status status);
PyObject *none_or_raise(plait_status status);

/* A reference that code without the GIL, or under the library's lock, can give up. */
typedef struct Loan Loan;
Loan *loan_create(PyObject *owner);
void loan_end(void *loan);
/* Drops the references of the loans that have ended. Needs the GIL. */
void loans_collect(void);

/* A handle that the binding owns, or "none", or the status of an error. */
typedef struct {
    plait_tensor handle;
    plait_dtype dtype;
    plait_status status;
} Claim;

/* Callbacks under way on this thread. Each has a scope, which owns what Plait returns. */
extern _Thread_local int callback_depth;

/* Takes a handle that Plait has just returned, or makes one more. Both run without the GIL. */
Claim claim_result(plait_tensor result);
Claim claim_borrowed(plait_tensor borrowed);

/* These consume their claims. "None" becomes None. */
PyObject *array_from_claim(Claim claim);
PyObject *tuple_from_claims(const Claim *claims, size_t count);

PyObject *tuple_from_shape(const plait_shape *shape);
bool is_array(PyObject *object);
PyObject *tensor_type_create(void);

/* What the arguments of one call need kept until it returns. */
enum { FRAME_SCALARS = 6 };
typedef struct {
    PyObject *const *arguments;
    Py_ssize_t argument_count;
    PyObject *peer;    /* Borrowed: the latest array met, which gives other values a device. */
    plait_dtype dtype; /* Of the latest dtype argument. */
    bool has_device;   /* Whether an array or a device was among the arguments. */
    plait_tensor scalars[FRAME_SCALARS];
    size_t scalar_count;
    PyObject *kept; /* A list, or NULL. */
} Frame;

typedef union {
    plait_tensor tensor;
    plait_device device;
    plait_dtype dtype;
    plait_shape shape;
    plait_axes axes;
    int64_t integer;
    uint64_t handle;
    double real;
    const char *text;
    struct {
        const void *items;
        size_t count;
    } list;
} Value;

/* Converts `object` as `letter` says: operations.inc lists the letters. False with an exception. */
bool frame_convert(Frame *frame, char letter, PyObject *object, Value *value);
/* Converts the frame's arguments, one for each letter. */
bool frame_convert_all(Frame *frame, const char *letters, Value *values);
/* Zeroed memory that lasts as long as the frame, or NULL with an exception. */
void *frame_allocate(Frame *frame, size_t count, size_t item_size);
/* Runs without the GIL, and may be left out. */
void frame_release_scalars(Frame *frame);
void frame_end(Frame *frame);

/* Defines the module's function `name`, whose arguments `letters` describes, and begins its body.
 */
#define MODULE_FUNCTION(name, letters)                                                             \
    static PyObject *name##_body(Frame *frame, const Value *v);                                    \
    static PyObject *name##_entry(PyObject *module, PyObject *const *arguments,                    \
                                  Py_ssize_t count) {                                              \
        (void)module;                                                                              \
        return frame_call(name##_body, letters, arguments, count);                                 \
    }                                                                                              \
    static PyObject *name##_body(__attribute__((unused)) Frame *frame,                             \
                                 __attribute__((unused)) const Value *v)
/* The same for plait_`name`(), which gives only a status. */
#define STATUS_FUNCTION(name, letters, ...)                                                        \
    MODULE_FUNCTION(name, letters) {                                                               \
        plait_status status;                                                                       \
        loans_collect();                                                                           \
        WITHOUT_GIL(status = plait_##name(__VA_ARGS__));                                           \
        return none_or_raise(status);                                                              \
    }
#define METHOD(name)                                                                               \
    { #name, (PyCFunction)(void (*)(void))name##_entry, METH_FASTCALL, NULL }

enum { MAX_ARGUMENTS = 10 };
PyObject *frame_call(PyObject *(*body)(Frame *, const Value *), const char *letters,
                     PyObject *const *arguments, Py_ssize_t count);

/* A pointer to a plait_`name`_options with these fields after its size. */
#define OPTIONS(name, ...) (&(plait_##name##_options){sizeof(plait_##name##_options), __VA_ARGS__})
#define SPATIAL(i)                                                                                 \
    { v[i].shape.dims[0], v[i].shape.dims[1], v[i].shape.dims[2] }
#define CONV_OPTIONS(i)                                                                            \
    OPTIONS(conv, SPATIAL(i), SPATIAL((i) + 1), SPATIAL((i) + 2), SPATIAL((i) + 3),                \
            v[(i) + 4].integer)
#define POOL_OPTIONS(i)                                                                            \
    OPTIONS(pool, SPATIAL(i), SPATIAL((i) + 1), SPATIAL((i) + 2), v[(i) + 3].integer,              \
            v[(i) + 4].integer)

/* The plait_function for a callback: a tuple (function, input count, output count). */
plait_status call_python(void *callback, const plait_tensor *inputs, plait_tensor *outputs);

bool check_callback(PyObject *callback);
/* A tuple of what Plait has just returned, if `status` is no failure. */
PyObject *results_or_raise(Frame *frame, plait_status status, const plait_tensor *results,
                           size_t count);
/* A dict of the archive's notes. */
PyObject *metadata_of(const plait_archive *archive);

/* plait_mpi_replicas(), which fails in a build without MPI. */
plait_status replicas_of(uint64_t communicator, plait_replicas *replicas);

bool operations_add(PyObject *module);
extern PyMethodDef DEVICE_METHODS[], DLPACK_METHODS[], FILE_METHODS[], MEMORY_METHODS[],
    MODULE_METHODS[], MPI_METHODS[], TRAINING_METHODS[], TRANSFORM_METHODS[];

#endif
