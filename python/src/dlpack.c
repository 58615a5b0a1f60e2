/* DLPack capsules, of version 1 and of the legacy kind. The structs are those of its stable ABI. */
#include "binding.h"

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; /* In elements. NULL means row-major. */
    uint64_t byte_offset;
} Description;

typedef struct Legacy {
    Description description;
    void *context;
    void (*deleter)(struct Legacy *self);
} Legacy;

typedef struct Versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct Versioned *self);
    uint64_t flags;
    Description description;
} Versioned;

/* A capsule keeps the pointer to its name. A consumer renames it, and so takes over the deleting.
 */
static const char LEGACY[] = "dltensor", USED_LEGACY[] = "used_dltensor";
static const char VERSIONED[] = "dltensor_versioned", USED_VERSIONED[] = "used_dltensor_versioned";

static void delete_unused(PyObject *capsule) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        Versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        if (managed->deleter) managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        Legacy *managed = PyCapsule_GetPointer(capsule, LEGACY);
        if (managed->deleter) managed->deleter(managed);
    }
    PyErr_Restore(type, error, traceback);
}

typedef struct {
    Legacy legacy;
    Versioned versioned;
    Loan *loan;
    int64_t shape[PLAIT_MAX_RANK], strides[PLAIT_MAX_RANK];
} Export;

/* Any thread may get here, with or without the GIL, even after the interpreter has gone. */
static void end_export(Export *export) {
    loan_end(export->loan);
    free(export);
}

static void delete_legacy(Legacy *self) {
    end_export(self->context);
}

static void delete_versioned(Versioned *self) {
    end_export(self->context);
}

/* (owner, address, shape, device type, device id, type code, type bits, is versioned, flags) */
MODULE_FUNCTION(dlpack_give, "Ohsiiiibh") {
    int rank = v[2].shape.rank;
    if (rank > PLAIT_MAX_RANK) return PyErr_Format(PyExc_BufferError, "too many axes");
    Export *export = calloc(1, sizeof *export);
    if (!export) return PyErr_NoMemory();
    export->loan = loan_create(frame->arguments[0]);
    if (!export->loan) {
        free(export);
        return NULL;
    }
    uint64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        export->shape[i] = v[2].shape.dims[i];
        export->strides[i] = (int64_t)stride;
        if (export->shape[i] > 0) stride *= (uint64_t) export->shape[i];
    }
    Description description = {.data = (void *)(uintptr_t)v[1].handle,
                               .device_type = (int32_t)v[3].integer,
                               .device_id = (int32_t)v[4].integer,
                               .rank = rank,
                               .type_code = (uint8_t)v[5].integer,
                               .type_bits = (uint8_t)v[6].integer,
                               .type_lanes = 1,
                               .shape = export->shape,
                               .strides = export->strides};
    export->legacy = (Legacy){description, export, delete_legacy};
    export->versioned = (Versioned){1, 0, export, delete_versioned, v[8].handle, description};
    PyObject *capsule = v[7].integer ? PyCapsule_New(&export->versioned, VERSIONED, delete_unused)
                                     : PyCapsule_New(&export->legacy, LEGACY, delete_unused);
    if (!capsule) end_export(export);
    return capsule;
}

static PyObject *list_of(const int64_t *integers, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(integers[i]);
        if (item)
            PyList_SetItem(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* Uses up the capsule. Gives (owner, address, device, type, shape, strides, flags), where the owner
 * deletes the producer's tensor when it goes. */
MODULE_FUNCTION(dlpack_take, "O") {
    PyObject *capsule = frame->arguments[0];
    bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!is_versioned && !PyCapsule_IsValid(capsule, LEGACY))
        return PyErr_Format(PyExc_BufferError, "%R is not an unused DLPack capsule", capsule);
    const char *name = is_versioned ? VERSIONED : LEGACY;
    void *managed = PyCapsule_GetPointer(capsule, name);
    if (!managed) return NULL;
    const Versioned *versioned = is_versioned ? managed : NULL;
    if (versioned && versioned->major != 1)
        return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
    const Description *it = versioned ? &versioned->description : &((Legacy *)managed)->description;
    if (it->rank < 0 || it->rank > PLAIT_MAX_RANK)
        return PyErr_Format(PyExc_BufferError, "%d axes: the limit is %d", it->rank,
                            PLAIT_MAX_RANK);

    PyObject *owner = PyCapsule_New(managed, name, delete_unused);
    if (!owner) return NULL;
    PyCapsule_SetName(capsule, is_versioned ? USED_VERSIONED : USED_LEGACY);
    return Py_BuildValue("NK(ii)(iii)NNK", owner,
                         (unsigned long long)(uintptr_t)it->data + it->byte_offset, it->device_type,
                         it->device_id, it->type_code, it->type_bits, it->type_lanes,
                         list_of(it->shape, it->rank),
                         it->strides ? list_of(it->strides, it->rank) : Py_NewRef(Py_None),
                         (unsigned long long)(versioned ? versioned->flags : 0));
}

PyMethodDef DLPACK_METHODS[] = {METHOD(dlpack_give), METHOD(dlpack_take), {0}};
