"""Names for the kinds of argument that many functions take."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, Union, get_args

if TYPE_CHECKING:
    from plait._array import Array


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


Scalar: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Union["Array", Scalar, Sequence[Any], SupportsArray]
Shape: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None

Key = TypeVar("Key")


def name_set(given: Iterable[str]) -> set[str]:
    """Several names, or one, which must not be taken for its letters."""
    return {given} if isinstance(given, str) else set(given)


def choose_literal(what: str, given: str, literal: object) -> int:
    """`choose` among the values of a Literal, which lists them in the order of their numbers."""
    return choose(what, given, {name: place for place, name in enumerate(get_args(literal))})


def choose(what: str, given: Key, choices: Mapping[Any, int]) -> int:
    """The number that the C API has for one of a few named options."""
    if given not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {given!r}")
    return choices[given]
