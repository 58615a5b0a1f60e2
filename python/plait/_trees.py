"""Nested tuples, lists and dicts, taken apart into their leaves and put together again."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from plait._array import Array

# A structure is LEAF, (None, constant, its kind), or (container type, keys or None, children).
LEAF = None
Structure: TypeAlias = tuple[Any, Any, Any] | None


def is_array(value: object) -> bool:
    return isinstance(value, Array)


def flatten(
    tree: Any, leaves: list[Any], is_leaf: Callable[[object], bool] = is_array
) -> Structure:
    """Appends the leaves to `leaves`. Whatever else is no container stays in the structure."""
    if is_leaf(tree):
        leaves.append(tree)
        return LEAF
    if isinstance(tree, (tuple, list)):
        return type(tree), None, tuple([flatten(item, leaves, is_leaf) for item in tree])
    if isinstance(tree, dict):
        return dict, tuple(tree), tuple([flatten(item, leaves, is_leaf) for item in tree.values()])
    # Equal constants may still act differently: 1 and True, or 0.0 and -0.0.
    return None, tree, (type(tree), repr(tree) if isinstance(tree, (float, complex)) else None)


def unflatten(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is LEAF:
        return next(leaves)
    container, keys, children = structure
    if container is None:
        return keys
    items = [unflatten(child, leaves) for child in children]
    if container is dict:
        return dict(zip(keys, items, strict=True))
    return container(*items) if hasattr(container, "_fields") else container(items)


def _match(structure: Any, tree: Any) -> Iterator[tuple[Any, Any]]:
    """Each leaf or constant of `structure`, and what `tree` has there. A dict's order is free."""
    if structure is LEAF or structure[0] is None:
        yield structure, tree
        return
    container, keys, children = structure
    if container is dict and isinstance(tree, dict) and tree.keys() == set(keys):
        tree = [tree[key] for key in keys]
    elif container is dict or not isinstance(tree, (tuple, list)) or len(tree) != len(children):
        raise ValueError(f"expected a {container.__name__} of {keys or len(children)} here")
    for child, item in zip(children, tree, strict=True):
        yield from _match(child, item)


def leaves_like(structure: Any, tree: Any) -> list[Any]:
    """What `tree` has at the leaves of `structure`."""
    return [item for end, item in _match(structure, tree) if end is LEAF]


def constants_like(structure: Any, tree: Any) -> list[tuple[Any, Any]]:
    """Each constant of `structure`, and what `tree` has in its place."""
    return [(end[1], item) for end, item in _match(structure, tree) if end is not LEAF]
