/* Status codes, element types, shapes, axes and handles. */
#ifndef PLAIT_BASE_H
#define PLAIT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of these headers, as text and as its three numbers. */
#define PLAIT_VERSION "0.1.0"
#define PLAIT_VERSION_MAJOR 0
#define PLAIT_VERSION_MINOR 1
#define PLAIT_VERSION_PATCH 0

/** The most axes that a tensor can have. */
#define PLAIT_MAX_RANK 16

/** Asks for 0 in an option whose own 0 stands for another default, where the option says so. */
#define PLAIT_ZERO INT32_MIN

#if defined(_WIN32) && defined(PLAIT_BUILDING_LIBRARY)
#define PLAIT_VISIBLE __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define PLAIT_VISIBLE __attribute__((visibility("default")))
#else
#define PLAIT_VISIBLE
#endif

#ifdef __cplusplus
#define PLAIT_API extern "C" PLAIT_VISIBLE
#else
#define PLAIT_API extern PLAIT_VISIBLE
#endif

/** Why a call failed. Later versions may add causes. */
typedef enum plait_status {
    PLAIT_OK = 0,
    PLAIT_ERROR_ARGUMENT = 1,    /**< A value that no other cause covers, such as a null pointer. */
    PLAIT_ERROR_SHAPE = 2,       /**< Shapes or axes that do not fit. */
    PLAIT_ERROR_DTYPE = 3,       /**< An element type that the operation does not take. */
    PLAIT_ERROR_HANDLE = 4,      /**< A released, ended, zeroed or made-up handle. */
    PLAIT_ERROR_NO_DEVICE = 5,   /**< No such device, or its back end is absent. */
    PLAIT_ERROR_UNSUPPORTED = 6, /**< The device lacks a feature, or a stated limit is passed. */
    PLAIT_ERROR_MEMORY = 7,      /**< Host or device memory ran out, or the cap was reached. */
    PLAIT_ERROR_INDEX = 8,       /**< An index was out of range. */
    PLAIT_ERROR_DEVICE = 9,      /**< The driver failed, or the device was lost. */
    PLAIT_ERROR_KERNEL = 10,     /**< A kernel did not compile. */
    PLAIT_ERROR_TRACE = 11,      /**< A value was needed while a function was being compiled. */
    PLAIT_ERROR_FILE = 12,       /**< A file could not be read or written. */
    PLAIT_ERROR_MATRIX = 13,     /**< A matrix is singular or indefinite, or did not converge. */
    PLAIT_ERROR_COMMUNICATION = 14 /**< Another process left, or was not reached in time. */
} plait_status;

/** Element types. A bool is one byte. Later versions may add types. */
typedef enum plait_dtype {
    PLAIT_NO_DTYPE = 0, /**< What plait_dtype_of() gives for an error. No tensor has it. */
    PLAIT_BOOL = 1,
    PLAIT_I8 = 2,
    PLAIT_I16 = 3,
    PLAIT_I32 = 4,
    PLAIT_I64 = 5,
    PLAIT_U8 = 6,
    PLAIT_U16 = 7,
    PLAIT_U32 = 8,
    PLAIT_U64 = 9,
    PLAIT_F16 = 10,
    PLAIT_BF16 = 11,
    PLAIT_F32 = 12,
    PLAIT_F64 = 13,
    PLAIT_COMPLEX64 = 14, /**< Two f32. */
    PLAIT_COMPLEX128 = 15 /**< Two f64. */
} plait_dtype;

/* Structs hold enums, so an option such as -fshort-enums would move their fields. */
#ifdef __cplusplus
static_assert(sizeof(plait_dtype) == sizeof(int32_t), "Plait needs enums of 32 bits");
#else
_Static_assert(sizeof(plait_dtype) == sizeof(int32_t), "Plait needs enums of 32 bits");
#endif

/* Handles are small values, checked at every use. A zeroed handle means "none". An error handle
 * owns nothing: releasing it is allowed and not needed. */

/** An open device. */
typedef struct plait_device {
    uint64_t id;
} plait_device;

/** An immutable array on a device, or a scalar without one. */
typedef struct plait_tensor {
    uint64_t id;
} plait_tensor;

/** The tensor "none", for an argument that may be left out. */
#ifdef __cplusplus
#define PLAIT_NO_TENSOR (plait_tensor{0})
#else
#define PLAIT_NO_TENSOR ((plait_tensor){0})
#endif

/** The sizes of a tensor's axes, outermost first. */
typedef struct plait_shape {
    int32_t rank;
    int64_t dims[PLAIT_MAX_RANK];
} plait_shape;

/** A list of axes. Negative axes count from the last. An empty list is not "all axes". */
typedef struct plait_axes {
    int32_t count;
    bool all;      /**< Every axis, whatever the list holds. */
    bool keepdims; /**< A reduction keeps the reduced axes, with size 1. */
    int32_t axes[PLAIT_MAX_RANK];
} plait_axes;

/** The version of the library that is loaded, as a static string. */
PLAIT_API const char *plait_version(void);

/** Describes the calling thread's latest error, or is "" if there was none. When an error handle
 *  is passed on, the text is that of the call that first failed. The library owns the string,
 *  which lasts until this thread's next failure. */
PLAIT_API const char *plait_last_error(void);

/** A short static description of `status`, such as "out of memory". */
PLAIT_API const char *plait_status_name(plait_status status);

/** The static name of `dtype`, such as "f32", or "invalid". */
PLAIT_API const char *plait_dtype_name(plait_dtype dtype);

/** Bytes per element, or 0 if `dtype` is not an element type. */
PLAIT_API size_t plait_dtype_size(plait_dtype dtype);

/** A shape of `rank` sizes. With more than PLAIT_MAX_RANK, the call that receives it fails. */
PLAIT_API plait_shape plait_shape_from(const int64_t *dims, size_t rank);

/** A list of `count` axes. With more than PLAIT_MAX_RANK, the call that receives it fails. */
PLAIT_API plait_axes plait_axes_from(const int64_t *axes, size_t count);

/** Every axis of whichever tensor it is used with. */
PLAIT_API plait_axes plait_all_axes(void);

/** `axes` with the keepdims flag set. */
PLAIT_API plait_axes plait_keepdims(plait_axes axes);

/* PLAIT_SHAPE(2, 3) and PLAIT_AXES(0, -1) take any integer expressions, or none, and evaluate each
 * once. They call plait_shape_from() and plait_axes_from(). */
#ifdef __cplusplus
template <typename Result, typename... Integers>
inline Result plait_list_(Result (*from)(const int64_t *, size_t), Integers... values) {
    const int64_t list[] = {0, static_cast<int64_t>(values)...};
    return from(list + 1, sizeof...(values));
}
template <typename... Integers> inline plait_shape plait_shape_(Integers... dims) {
    return plait_list_(plait_shape_from, dims...);
}
template <typename... Integers> inline plait_axes plait_axes_(Integers... axes) {
    return plait_list_(plait_axes_from, axes...);
}
#define PLAIT_SHAPE(...) plait_shape_(__VA_ARGS__)
#define PLAIT_AXES(...) plait_axes_(__VA_ARGS__)
#else
/* The leading 0 keeps the array legal when the list is empty. */
#define PLAIT_LIST_(...)                                                                           \
    (const int64_t[]){0, __VA_ARGS__} + 1,                                                         \
        sizeof((const int64_t[]){0, __VA_ARGS__}) / sizeof(int64_t) - 1
#define PLAIT_SHAPE(...) plait_shape_from(PLAIT_LIST_(__VA_ARGS__))
#define PLAIT_AXES(...) plait_axes_from(PLAIT_LIST_(__VA_ARGS__))
#endif

/** plait_all_axes(). */
#define PLAIT_ALL_AXES plait_all_axes()

#endif
