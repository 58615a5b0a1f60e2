"""Differentiating functions of nested tuples, lists and dicts of arrays."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._manipulation import integers
from plait._trees import flatten, leaves_like, unflatten

# For each differentiation under way, the rules that it may still call.
_rules_in_use: dict[object, list[object]] = {}


def keep_rule(rule: object) -> None:
    for rules in list(_rules_in_use.values()):
        rules.append(rule)


@contextmanager
def keeping_rules() -> Iterator[None]:
    """Must be around every call that differentiates, since Plait holds no reference to a rule."""
    token = object()
    _rules_in_use[token] = []
    try:
        yield
    finally:
        del _rules_in_use[token]


def _is_differentiable(value: object) -> bool:
    return isinstance(value, (Array, float, complex)) or hasattr(value, "__array__")


def _inputs(tree: Any) -> tuple[Any, list[Array]]:
    """The structure, and the leaves as arrays. Python floats go where the arrays are."""
    leaves: list[Any] = []
    structure = flatten(tree, leaves, _is_differentiable)
    device = next((x._device for x in leaves if isinstance(x, Array) and x._device), None)
    return structure, [
        x if isinstance(x, Array) and x._device else asarray(x, device=device) for x in leaves
    ]


def _gradients(structure: Any, gradients: Sequence[Array | None]) -> Any:
    return unflatten(_without_constants(structure), iter(gradients))


def _without_constants(structure: Any) -> Any:
    if structure is None:
        return None
    container, keys, children = structure
    if container is None:
        return None, None, None
    return container, keys, tuple(map(_without_constants, children))


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the value of `function`, a float of one element, and its gradient.

    The gradient has the structure of the argument at `argnums`, or is a tuple for several, with
    None for whatever is not a float. With `has_aux`, the value is a pair whose second part is not
    differentiated.
    """

    @functools.wraps(function)
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= place < len(args) for place in integers(argnums)):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
        places = [place % len(args) for place in integers(argnums)]
        if len(set(places)) < len(places):
            raise ValueError(f"argnums {argnums} names an argument twice")
        structure, inputs = _inputs(tuple(args[place] for place in places))
        extras: list[Any] = []

        def call(*arrays: Array) -> tuple[Any]:
            replaced = dict(zip(places, unflatten(structure, iter(arrays)), strict=True))
            value = function(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)
            if has_aux:
                if not isinstance(value, (tuple, list)) or len(value) != 2:
                    raise TypeError("with has_aux, the function must give a pair")
                value, extra = value
                extras.append(extra)
            if not isinstance(value, (Array, float)):
                raise TypeError(f"the function must give one float, not a {type(value).__name__}")
            return (value,)

        with keeping_rules():
            value, *flat = _core.value_and_grad((call, len(inputs), 1), inputs)
        value, gradients = asarray(value), _gradients(structure, flat)
        return (
            (value, extras[0]) if has_aux else value,
            gradients if isinstance(argnums, Sequence) else gradients[0],
        )

    return differentiated


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """`value_and_grad` without the value. With `has_aux`, it gives the gradient and that part."""
    differentiated = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = differentiated(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(function: Callable[..., Any], primals: Sequence[Any], cotangents: Any) -> tuple[Any, Any]:
    """The outputs of `function(*primals)`, and a tuple of the gradient for each of `primals`.

    `cotangents` has the structure of the outputs, and weighs them. None leaves one out.
    """
    if not isinstance(primals, (tuple, list)):
        raise TypeError("`primals` is a tuple or list of the function's arguments")
    structure, inputs = _inputs(tuple(primals))
    weights: list[Any] = []
    shape = flatten(cotangents, weights, lambda value: not isinstance(value, (tuple, list, dict)))

    def call(*arrays: Array) -> list[Any]:
        outputs = leaves_like(shape, function(*unflatten(structure, iter(arrays))))
        if not all(isinstance(output, (Array, float)) for output in outputs):
            raise ValueError("the cotangents do not have the structure of the function's outputs")
        return outputs

    with keeping_rules():
        results = _core.vjp((call, len(inputs), len(weights)), inputs, weights)
    return unflatten(shape, iter(results)), _gradients(structure, results[len(weights) :])


def stop_gradient(x: Any, /) -> Any:
    """An array, or a structure of them, as a constant to every differentiation."""
    leaves: list[Array] = []
    structure = flatten(x, leaves)
    return unflatten(structure, map(_core.stop_gradient, leaves))


def as_gradients(given: Any) -> Sequence[Any]:
    """What a rule returned, which may be one gradient alone."""
    return given if isinstance(given, (tuple, list)) else (given,)


def custom_gradient(
    rule: Callable[..., Any], /
) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """A decorator that differentiates a function by `rule`, and not through its operations.

    `rule(*args, value, cotangent, **kwargs)` gives a gradient or None for each of `args`.
    """

    def decorate(function: Callable[..., Array]) -> Callable[..., Array]:
        @functools.wraps(function)
        def with_rule(*args: Any, **kwargs: Any) -> Array:
            inputs: list[Array] = []
            structure = flatten(args, inputs)

            def backward(*arrays: Array) -> list[Any]:
                given = rule(*unflatten(structure, iter(arrays)), *arrays[-2:], **kwargs)
                return leaves_like(structure, as_gradients(given))

            callback = (backward, len(inputs) + 2, len(inputs))
            keep_rule(callback)
            # Arrays of its own, since the function may update its arguments.
            value = function(*unflatten(structure, map(_core.alias, inputs)), **kwargs)
            return _core.custom_gradient(callback, value, inputs)

        return with_rule

    return decorate
