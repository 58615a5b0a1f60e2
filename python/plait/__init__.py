"""Plait: arrays on the CPU, CUDA, Vulkan, OpenCL and WebGPU, as the Python array API has them."""

# The lists of names are filled lines, which the formatter and the sorter would each spread out.
# ruff: noqa: I001, RUF022
# fmt: off
from math import e, inf, nan, pi

from plait import _conversion, _core, _devices, _dlpack as _dlpack, _dtypes, _errors
from plait import _printing as _printing, fft, image, linalg, native, nn, optim, random, training
from plait._array import Array
from plait._binary import (
    add, allclose, atan2, bitwise_and, bitwise_left_shift, bitwise_or, bitwise_right_shift,
    bitwise_xor, clip, complex, copysign, divide, equal, floor_divide, gcd, greater, greater_equal,
    hypot, isclose, lcm, less, less_equal, logaddexp, logical_and, logical_or, logical_xor, maximum,
    minimum, multiply, nextafter, not_equal, pow, remainder, subtract, where,
)
from plait._conversion import asarray
from plait._creation import (
    arange, empty, empty_like, eye, full, full_like, linspace, meshgrid, ones, ones_like, tril,
    triu, zeros, zeros_like,
)
from plait._devices import (
    BackendInfo, Device, DeviceInfo, DeviceStats, KernelInfo, backends, default_device,
    device_group, devices, find_device, get_default_device, save_profile, set_default_device, sync,
)
from plait._dlpack import from_dlpack
from plait._dtypes import (
    DType, bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16,
    float32, float64, complex64, complex128, isdtype,
)
from plait._errors import AxisError, DeviceError, KernelError, TraceError, UnsupportedError
from plait._files import load, save
from plait._gradients import custom_gradient, grad, stop_gradient, value_and_grad, vjp
from plait._indexing import (
    index_add, index_update, nonzero, scatter, scatter_add, scatter_max, scatter_min, take,
    take_along_axis, window, window_update,
)
from plait._info import __array_namespace_info__
from plait._kernels import Elementwise, Kernel, NativeKernel
from plait._manipulation import (
    broadcast_arrays, broadcast_shapes, broadcast_to, concat, copy, diagonal, diff, expand_dims,
    flip, matrix_transpose, moveaxis, pad, permute_dims, repeat, reshape, roll, split, squeeze,
    stack, tile, unstack,
)
from plait._printing import array2string, get_printoptions, set_printoptions
from plait._products import csr_matmul, einsum, matmul, outer, tensordot, vecdot
from plait._programs import Compiled, compile, eval
from plait._promotion import astype, bitcast, can_cast, finfo, iinfo, result_type
from plait._reductions import (
    all, any, argmax, argmin, count_nonzero, cumulative_max, cumulative_min, cumulative_prod,
    cumulative_sum, log_softmax, max, mean, min, prod, reduce_by_key, scan_by_key, softmax, sum,
)
from plait._sorting import (
    argsort, isin, searchsorted, sort, sort_by_key, top_k, unique_all, unique_counts,
    unique_inverse, unique_values,
)
from plait._split import (
    Placement, from_parts, parts, place_like, placement, replicate, split_over,
)
from plait._statistics import (
    bincount, cov, histogram, kurtosis, median, mode, quantile, skew, std, var,
)
from plait._unary import (
    abs, acos, acosh, angle, asin, asinh, atan, atanh, bitwise_invert, cbrt, ceil, conj, cos, cosh,
    digamma, erf, erfc, exp, expm1, floor, gamma, imag, isfinite, isinf, isnan, lgamma, log, log10,
    log1p, log2, logical_not, negative, positive, real, reciprocal, relu, round, sigmoid, sign,
    signbit, sin, sinh, sqrt, square, tan, tanh, trunc,
)

__all__ = [
    "Array", "AxisError", "BackendInfo", "Compiled", "DType", "Device", "DeviceError", "DeviceInfo",
    "DeviceStats", "Elementwise", "Kernel", "KernelError", "KernelInfo", "NativeKernel",
    "Placement", "TraceError", "UnsupportedError", "__array_namespace_info__", "abs", "acos",
    "acosh", "add", "all", "allclose", "angle", "any", "arange", "argmax", "argmin", "argsort",
    "array2string", "asarray", "asin", "asinh", "astype", "atan", "atan2", "atanh", "backends",
    "bfloat16", "bincount", "bitcast", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool", "broadcast_arrays",
    "broadcast_shapes", "broadcast_to", "can_cast", "cbrt", "ceil", "clip", "compile", "complex",
    "complex128", "complex64", "concat", "conj", "copy", "copysign", "cos", "cosh", "count_nonzero",
    "cov", "csr_matmul", "cumulative_max", "cumulative_min", "cumulative_prod", "cumulative_sum",
    "custom_gradient", "default_device", "device_group", "devices", "diagonal", "diff", "digamma",
    "divide", "e", "einsum", "empty", "empty_like", "equal", "erf", "erfc", "eval", "exp",
    "expand_dims", "expm1", "eye", "fft", "find_device", "finfo", "flip", "float16", "float32",
    "float64", "floor", "floor_divide", "from_dlpack", "from_parts", "full", "full_like", "gamma",
    "gcd", "get_default_device", "get_printoptions", "grad", "greater", "greater_equal",
    "histogram", "hypot", "iinfo", "imag", "image", "index_add", "index_update", "inf", "int16",
    "int32", "int64", "int8", "isclose", "isdtype", "isfinite", "isin", "isinf", "isnan",
    "kurtosis", "lcm", "less", "less_equal", "lgamma", "linalg", "linspace", "load", "log", "log10",
    "log1p", "log2", "log_softmax", "logaddexp", "logical_and", "logical_not", "logical_or",
    "logical_xor", "matmul", "matrix_transpose", "max", "maximum", "mean", "median", "meshgrid",
    "min", "minimum", "mode", "moveaxis", "multiply", "nan", "native", "negative", "newaxis",
    "nextafter", "nn", "nonzero", "not_equal", "ones", "ones_like", "optim", "outer", "pad",
    "parts", "permute_dims", "pi", "place_like", "placement", "positive", "pow", "prod", "quantile",
    "random", "real", "reciprocal", "reduce_by_key", "relu", "remainder", "repeat", "replicate",
    "reshape", "result_type", "roll", "round", "save", "save_profile", "scan_by_key", "scatter",
    "scatter_add", "scatter_max", "scatter_min", "searchsorted", "set_default_device",
    "set_printoptions", "sigmoid", "sign", "signbit", "sin", "sinh", "skew", "softmax", "sort",
    "sort_by_key", "split", "split_over", "sqrt", "square", "squeeze", "stack", "std",
    "stop_gradient", "subtract", "sum", "sync", "take", "take_along_axis", "tan", "tanh",
    "tensordot", "tile", "top_k", "training", "tril", "triu", "trunc", "uint16", "uint32", "uint64",
    "uint8", "unique_all", "unique_counts", "unique_inverse", "unique_values", "unstack",
    "value_and_grad", "var", "vecdot", "vjp", "where", "window", "window_update", "zeros",
    "zeros_like",
]
# fmt: on

__version__ = _core.version()
__array_api_version__ = "2025.12"
newaxis = None

_core.install(
    Array,
    _dtypes.ALL,
    _errors.make_error,
    _conversion.make_operand,
    _devices.device_handle,
    _devices.device_object,
    _dtypes.find,
    _conversion.make_index,
)
