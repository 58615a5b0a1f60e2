"""The element types."""

import builtins
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "bool", "signed integer", "unsigned integer", "real floating", "complex floating"
]


class DType:
    """An element type, such as `plait.float32`. There is one object for each."""

    __slots__ = ("_kind", "itemsize", "name")

    def __init__(self, name: str, kind: Kind, itemsize: int) -> None:
        self.name = name
        self.itemsize = itemsize
        self._kind = kind

    @property
    def __name__(self) -> str:
        """As NumPy's scalar types have, for code that labels dtypes by it."""
        return self.name

    def __repr__(self) -> str:
        return f"plait.{self.name}"

    def __reduce__(self) -> str:
        return self.name


bool = DType("bool", "bool", 1)
int8 = DType("int8", "signed integer", 1)
int16 = DType("int16", "signed integer", 2)
int32 = DType("int32", "signed integer", 4)
int64 = DType("int64", "signed integer", 8)
uint8 = DType("uint8", "unsigned integer", 1)
uint16 = DType("uint16", "unsigned integer", 2)
uint32 = DType("uint32", "unsigned integer", 4)
uint64 = DType("uint64", "unsigned integer", 8)
float16 = DType("float16", "real floating", 2)
bfloat16 = DType("bfloat16", "real floating", 2)
float32 = DType("float32", "real floating", 4)
float64 = DType("float64", "real floating", 8)
complex64 = DType("complex64", "complex floating", 8)
complex128 = DType("complex128", "complex floating", 16)

# In the order of plait_dtype.
ALL = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float16, bfloat16, float32, float64, complex64, complex128),
)
PARTS = {complex64: float32, complex128: float64}
HALVES = (float16, bfloat16)
DOUBLES = (float64, complex128)

_INTEGRAL = ("signed integer", "unsigned integer")
_KINDS: dict[str, tuple[str, ...]] = {
    **{dtype._kind: (dtype._kind,) for dtype in ALL},
    "integral": _INTEGRAL,
    "numeric": (*_INTEGRAL, "real floating", "complex floating"),
}


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is `kind`, a dtype or a name such as "real floating"; or one of several."""
    if not isinstance(dtype, DType):
        raise TypeError(f"{dtype!r} is not one of Plait's dtypes")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, DType):
        return dtype is kind
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is not a dtype or one of {', '.join(map(repr, _KINDS))}")
    return dtype._kind in _KINDS[kind]


_BY_NAME = {dtype.name: dtype for dtype in ALL} | {
    "int": int64,
    "float": float64,
    "complex": complex128,
}


def find(given: object) -> DType:
    """The dtype that NumPy would take `given` for: a Python or NumPy type, or a name."""
    if isinstance(given, DType):
        return given
    name = given.__name__ if isinstance(given, type) else str(given)
    if name not in _BY_NAME:
        raise TypeError(f"{given!r} is not a dtype, such as plait.float32")
    return _BY_NAME[name]


def kind_rank(dtype: DType) -> int:
    """0 for bool, 1 for integers, 2 for reals and 3 for complex numbers."""
    return {"bool": 0, "real floating": 2, "complex floating": 3}.get(dtype._kind, 1)


def of_scalar_type(scalar_type: type) -> DType | None:
    """The default dtype for a type of Python scalar."""
    for base, dtype in (
        (builtins.bool, bool),
        (int, int64),
        (float, float32),
        (complex, complex64),
    ):
        if issubclass(scalar_type, base):
            return dtype
    return None
