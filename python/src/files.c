/* Tensor files. */
#include "binding.h"

static PyObject *names_of(const plait_archive *archive) {
    PyObject *names = PyList_New((Py_ssize_t)archive->tensor_count);
    for (size_t i = 0; names && i < archive->tensor_count; i++) {
        PyObject *name = PyUnicode_FromString(archive->tensors[i].name);
        if (name)
            PyList_SetItem(names, (Py_ssize_t)i, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *arrays_of(Frame *frame, const plait_archive *archive) {
    Claim *claims = frame_allocate(frame, archive->tensor_count, sizeof *claims);
    if (!claims) return NULL;
    for (size_t i = 0; i < archive->tensor_count; i++)
        WITHOUT_GIL(claims[i] = claim_borrowed(archive->tensors[i].tensor));
    return tuple_from_claims(claims, archive->tensor_count);
}

PyObject *metadata_of(const plait_archive *archive) {
    PyObject *notes = PyDict_New();
    for (size_t i = 0; notes && i < archive->metadata_count; i++) {
        PyObject *value = PyUnicode_FromString(archive->metadata[i].value);
        if (!value || PyDict_SetItemString(notes, archive->metadata[i].key, value) < 0)
            Py_CLEAR(notes);
        Py_XDECREF(value);
    }
    return notes;
}

/* Gives (format, names, arrays, metadata). */
MODULE_FUNCTION(load, "dz") {
    plait_archive archive = {.size = sizeof archive};
    plait_status status;
    WITHOUT_GIL(status = plait_load(v[0].device, v[1].text, &archive));
    if (status != PLAIT_OK) return raise_status(status);
    PyObject *names = names_of(&archive);
    PyObject *arrays = names ? arrays_of(frame, &archive) : NULL;
    PyObject *metadata = arrays ? metadata_of(&archive) : NULL;
    PyObject *result = Py_BuildValue("iNNN", (int)archive.format, names, arrays, metadata);
    WITHOUT_GIL(plait_archive_release(&archive));
    return result;
}

/* (path, format, names, arrays, the metadata's keys and values in turn) */
MODULE_FUNCTION(save, "ziZTZ") {
    const char *const *names = v[2].list.items;
    const plait_tensor *handles = v[3].list.items;
    size_t count = v[3].list.count;
    if (v[2].list.count != count) return PyErr_Format(PyExc_ValueError, "each array needs a name");
    plait_named_tensor *tensors = frame_allocate(frame, count, sizeof *tensors);
    if (!tensors) return NULL;
    for (size_t i = 0; i < count; i++) tensors[i] = (plait_named_tensor){names[i], handles[i]};
    plait_archive archive = {sizeof archive,  (plait_file_format)v[1].integer,
                             tensors,         count,
                             v[4].list.items, v[4].list.count / 2};
    plait_status status;
    WITHOUT_GIL(status = plait_save(v[0].text, &archive));
    return none_or_raise(status);
}

PyMethodDef FILE_METHODS[] = {METHOD(load), METHOD(save), {0}};
