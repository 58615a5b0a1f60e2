"""Functions that are traced once and then replayed."""

import functools
import inspect
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar, overload

from plait import _core
from plait._array import Array
from plait._devices import chosen_default
from plait._trees import constants_like, flatten, leaves_like, unflatten
from plait._typing import name_set

Result = TypeVar("Result")

MAX_PROGRAMS = 16
# Plait wants the number of outputs before the function has run, so there is room for some more.
_SPARE_OUTPUTS = 4


class _TooManyOutputs(Exception):
    def __init__(self, count: int) -> None:
        self.count = count


def _is_input(value: object) -> bool:
    if isinstance(value, (Array, float, complex)):
        return True
    return hasattr(value, "__array__") or (type(value) is int and -(2**63) <= value < 2**63)


def _next_state(structure: Any, tree: Any) -> list[Any]:
    for old, new in constants_like(structure, tree):
        if new is not old and (isinstance(new, Array) or new != old):
            raise TypeError(f"only the arrays of a state can change, and {old!r} is not one")
    return leaves_like(structure, tree)


class _Program:
    """A function for one structure of arguments, with their shapes and dtypes."""

    def __init__(
        self, function: Callable[..., Any], arguments: Any, state: Any, counts: tuple[int, int, int]
    ) -> None:
        input_count, state_count, self.room = counts
        # What the callback learns. It must not refer to this object, which would be a cycle.
        self.found = found = types.SimpleNamespace(structure=None)

        def call(*arrays: Array) -> list[Any]:
            leaves = iter(arrays)
            args, kwargs = unflatten(arguments, leaves)
            new_state = []
            if state is None:
                result = function(*args, **kwargs)
            else:
                pair = function(unflatten(state[0], leaves), *args, **kwargs)
                if not isinstance(pair, tuple) or len(pair) != 2:
                    raise TypeError("a function with state must give (new state, outputs)")
                new_state, result = _next_state(state[0], pair[0]), pair[1]
            outputs: list[Array] = []
            found.structure = flatten(result, outputs)
            if len(outputs) > counts[2]:
                raise _TooManyOutputs(len(outputs))
            return [*outputs, *[0] * (counts[2] - len(outputs)), *new_state]

        self.callback = (call, input_count + state_count, self.room + state_count)
        self.release = _core.program_release
        self.handle = _core.compile(self.callback, state_count)

    def __del__(self) -> None:
        self.release(self.handle)


class Compiled(Generic[Result]):
    """What `plait.compile` gives."""

    def __init__(self, function: Callable[..., Any], state: Any, static: Iterable[str]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._programs: dict[Hashable, _Program] = {}
        self._static_names = name_set(static)
        self._static_places: set[int] = set()
        if self._static_names:
            names = list(inspect.signature(function).parameters)[state is not None :]
            if unknown := self._static_names - set(names):
                raise ValueError(f"the function has no parameter {unknown.pop()!r}")
            self._static_places = {names.index(name) for name in self._static_names}
        self.state = state

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else types.MethodType(self, instance)

    def _take_apart(self, args: Any, kwargs: Any, inputs: list[Any]) -> Hashable:
        def part(value: object, is_static: bool) -> Hashable:
            return flatten(value, inputs) if is_static else flatten(value, inputs, _is_input)

        positional = tuple([part(arg, i in self._static_places) for i, arg in enumerate(args)])
        named = tuple([part(arg, name in self._static_names) for name, arg in kwargs.items()])
        return tuple, None, ((tuple, None, positional), (dict, tuple(kwargs), named))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        inputs: list[Any] = []
        arguments = self._take_apart(args, kwargs, inputs)
        states: list[Array] = []
        state = None if self.state is None else (flatten(self.state, states),)
        if len(set(map(id, states))) < len(states):
            raise ValueError("an array is in the state twice")
        kinds = [(getattr(x, "shape", None), getattr(x, "dtype", type(x))) for x in inputs + states]
        key = (arguments, state, chosen_default(), *kinds)
        program = self._programs.pop(key, None)
        room = len(inputs) + _SPARE_OUTPUTS
        while True:
            if program is None:
                counts = (len(inputs), len(states), room)
                program = _Program(self._function, arguments, state, counts)
            self._remember(key, program)
            try:
                outputs = _core.run(program.handle, tuple(states), inputs, program.room)
                break
            except _TooManyOutputs as error:
                program, room = None, error.count
        result: Result = unflatten(program.found.structure, iter(outputs))
        return result

    def _remember(self, key: Hashable, program: _Program) -> None:
        self._programs[key] = program
        if len(self._programs) > MAX_PROGRAMS:
            self._programs.pop(next(iter(self._programs.copy())), None)


@overload
def compile(
    function: Callable[..., Result], /, *, state: None = None, static: Iterable[str] = ()
) -> Compiled[Result]: ...
@overload
def compile(
    function: Callable[..., tuple[Any, Result]], /, *, state: Any, static: Iterable[str] = ()
) -> Compiled[Result]: ...
@overload
def compile(
    *, state: Any = None, static: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], Compiled[Any]]: ...
def compile(
    function: Callable[..., Any] | None = None, /, *, state: Any = None, static: Iterable[str] = ()
) -> Any:
    """A function that traces `function` once for each set of shapes and dtypes, and then replays.

    Arguments may be nested tuples, lists and dicts. Their arrays, ints, floats and complex numbers
    may change freely. Anything else, and the numbers in parameters that `static` names, is a
    constant of the trace and must be hashable.

    With `state`, a structure of arrays, `function(state, *args)` gives (new state, outputs). A call
    takes `args`, updates the arrays of `state` in place, and gives the outputs.
    """
    if function is None:
        return lambda decorated: Compiled(decorated, state, static)
    return Compiled(function, state, static)


def eval(*trees: Any) -> None:
    """Starts computing the arrays in `trees`, so that they share work, and does not wait."""
    arrays: list[Array] = []
    flatten(trees, arrays)
    _core.eval_all(arrays)
