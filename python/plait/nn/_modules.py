"""Modules: descriptions of networks, whose weights are a dict that the user holds."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from plait import _core
from plait._array import Array
from plait._devices import DeviceLike
from plait._dtypes import DType, float32
from plait._typing import Operand, Shape
from plait.nn._convolution import Sizes, _pool_options, _slide_options
from plait.nn._layers import explicit
from plait.random import Key, _device, _key, fold_in


@dataclass(frozen=True)
class WeightInfo:
    """A weight's shape, and whether an optimiser may change it."""

    shape: tuple[int, ...]
    trained: bool


class Module:
    """A layer or a network. It holds no arrays, and never changes."""

    _handle = 0

    def __init__(self, handle: int, needs: object = None) -> None:
        self._release = _core.module_release
        self._handle = handle
        self._needs = needs  # The Python functions that the handle calls.

    def __del__(self) -> None:
        if self._handle:
            self._release(self._handle)

    def __copy__(self) -> "Module":
        return self

    def __deepcopy__(self, memo: object) -> "Module":
        return self

    def __getstate__(self) -> None:
        raise TypeError("a module cannot be pickled: save its weights")

    @functools.cached_property
    def weights(self) -> Mapping[str, WeightInfo]:
        """Each weight's description, by its name in PyTorch's `state_dict`."""
        described = _core.module_weights(self._handle)
        return {name: WeightInfo(shape, trained) for name, shape, trained in described}

    def initialize(
        self, key: Key, /, *, dtype: DType | None = None, device: DeviceLike = None
    ) -> dict[str, Array]:
        """New weights, drawn by PyTorch's default schemes."""
        arrays = _core.module_initialize(
            self._handle, _device(device, key), dtype or float32, _key(key), len(self.weights)
        )
        return dict(zip(self.weights, arrays, strict=True))

    def __call__(
        self,
        weights: Mapping[str, Array],
        x: Operand,
        /,
        *,
        training: bool = False,
        key: Key | None = None,
        dtype: DType | None = None,
        updated: MutableMapping[str, Array] | None = None,
    ) -> Array:
        """Applies the module. `dtype` is what products are computed in, for mixed precision.

        In training, dropout needs a `key`, and new running statistics are put in `updated`.
        """
        arrays = [weights[name] for name in self.weights]
        key = None if key is None else _key(key)
        result, *new = _core.module_forward(self._handle, -1, arrays, x, training, key, dtype)
        if updated is not None:
            updated.update((n, a) for n, a in zip(self.weights, new, strict=True) if a is not None)
        return result


def _spatial_rank(kernel_size: Sequence[int]) -> int:
    if not isinstance(kernel_size, Sized):
        raise TypeError("kernel_size needs a size for each spatial axis, such as (3,) or (3, 3)")
    return len(kernel_size)


class Linear(Module):
    """Applies `linear`, with "weight" of shape (out, in) and "bias" of (out,)."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__(_core.module_linear(in_features, out_features, bias))


class Conv(Module):
    """`kernel_size` has a size for each spatial axis, such as (3,) or (3, 3)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sequence[int],
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        options = _slide_options(_spatial_rank(kernel_size), groups, stride, padding, dilation, 0)
        super().__init__(_core.module_conv(in_channels, out_channels, kernel_size, bias, *options))


class ConvTranspose(Module):
    """The transpose of `Conv`, with "weight" of shape (in, out / groups, taps...)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sequence[int],
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        options = _slide_options(
            _spatial_rank(kernel_size), groups, stride, padding, dilation, output_padding
        )
        sizes = (in_channels, out_channels, kernel_size)
        super().__init__(_core.module_conv_transpose(*sizes, bias, *options))


class MaxPool(Module):
    """The largest element of each window. `kernel_size` has a size for each spatial axis."""

    def __init__(
        self,
        kernel_size: Sequence[int],
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> None:
        lists = _pool_options(_spatial_rank(kernel_size), kernel_size, stride, padding, dilation)
        super().__init__(_core.module_max_pool(*lists, ceil_mode, False))


class AvgPool(Module):
    """The mean of each window. `kernel_size` has a size for each spatial axis."""

    def __init__(
        self,
        kernel_size: Sequence[int],
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        lists = _pool_options(_spatial_rank(kernel_size), kernel_size, stride, padding, 1)
        super().__init__(_core.module_avg_pool(*lists, ceil_mode, not count_include_pad))


class BatchNorm(Module):
    """Applies `batch_norm`. Its weights "running_mean" and "running_var" are not trained."""

    def __init__(self, num_features: int, *, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__(_core.module_batch_norm(num_features, explicit(eps), explicit(momentum)))


class LayerNorm(Module):
    """Applies `layer_norm` to the last axes, which have `shape`."""

    def __init__(self, shape: Shape, *, eps: float = 1e-5, bias: bool = True) -> None:
        super().__init__(_core.module_layer_norm(shape, bias, explicit(eps)))


class RMSNorm(Module):
    """Applies `rms_norm` to the last axes, which have `shape`."""

    def __init__(self, shape: Shape, *, eps: float | None = None) -> None:
        super().__init__(_core.module_rms_norm(shape, explicit(eps)))


class Dropout(Module):
    """Applies `dropout` in training, and otherwise does nothing."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(_core.module_dropout(p))


class Embedding(Module):
    """Gives the rows of "weight" at its integer input."""

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        super().__init__(_core.module_embedding(num_embeddings, embedding_dim))


class LSTM(Module):
    """Starts from zeros, and gives the hidden state at every step."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        batch_first: bool = False,
    ) -> None:
        super().__init__(_core.module_lstm(input_size, hidden_size, num_layers, bias, batch_first))


class Attention(Module):
    """Multi-head self-attention over (..., time, size)."""

    def __init__(
        self, embed_dim: int, num_heads: int, *, bias: bool = True, causal: bool = False
    ) -> None:
        super().__init__(_core.module_attention(embed_dim, num_heads, bias, causal))


class SinusoidalEncoding(Module):
    """Adds the encoding of 0, 1, 2, ... to (..., time, size)."""

    def __init__(self, *, base: float = 10000.0, split_halves: bool = False) -> None:
        super().__init__(_core.module_sinusoidal_encoding(explicit(base), split_halves))


class Flatten(Module):
    """Joins every axis after the first."""

    def __init__(self) -> None:
        super().__init__(_core.module_flatten())


class Weight(Module):
    """A bare weight, as a child of `Custom`. It starts normal or uniform, with these moments."""

    def __init__(
        self,
        shape: Shape,
        *,
        mean: float = 0.0,
        std: float = 0.0,
        uniform: bool = False,
        trained: bool = True,
    ) -> None:
        super().__init__(_core.module_weight(shape, mean, std, uniform, not trained))


def _container(body: object, children: Mapping[str, Module]) -> tuple[int, object]:
    for name, child in children.items():
        if not isinstance(child, Module):
            raise TypeError(f"child {name!r} is not a module: put a function in nn.Function")
    handles = [child._handle for child in children.values()]
    needs = body, [child._needs for child in children.values()]
    return _core.module_container(body, handles, list(children)), needs


class Sequential(Module):
    """Applies each child in turn. They are named "0", "1", ..., or by their keywords."""

    def __init__(self, *children: Module, **named: Module) -> None:
        numbered = {str(place): child for place, child in enumerate(children)}
        if numbered.keys() & named.keys():
            raise ValueError("a child's name is the number of another")
        super().__init__(*_container(None, numbered | named))


@dataclass(frozen=True)
class Call:
    """What the function of a `Custom` module is given. It lasts until that returns."""

    training: bool
    dtype: DType | None
    key: Array | None
    _handle: int
    _places: Mapping[str, int]
    _weights: list[Array]
    _updated: list[Array | None]
    _turns: Counter[str]

    def __call__(self, name: str, x: Operand | None = None, /) -> Array:
        """Applies the child of that name. A `Weight` needs no `x`.

        A child that is applied again drops other elements, and goes on from its new statistics.
        """
        child, turn = self._places[name], self._turns[name]
        self._turns[name] += 1
        # Negative, since each child folds in its own place.
        key = fold_in(self.key, -turn) if turn and self.key is not None else self.key
        result, *new = _core.module_forward(
            self._handle, child, self._weights, x, self.training, key, self.dtype
        )
        for place, array in enumerate(new):
            if array is not None:
                self._weights[place] = self._updated[place] = array
        return result


class Custom(Module):
    """A module that `function(call, x)` computes from its children, by `call(name, x)`."""

    def __init__(self, function: Callable[[Call, Array], Array], /, **children: Module) -> None:
        places = {name: place for place, name in enumerate(children)}

        def body(handle: int, training: int, dtype: DType | None) -> Callable[..., Iterable[Any]]:
            def run(x: Array, key: Array | None, *weights: Array) -> Iterable[Any]:
                updated: list[Array | None] = [None] * len(weights)
                call = Call(
                    bool(training), dtype, key, handle, places, list(weights), updated, Counter()
                )
                return function(call, x), *updated

            return run

        super().__init__(*_container(body, children))


class Function(Custom):
    """A layer without weights, such as `Function(plait.relu)`."""

    def __init__(self, function: Callable[[Array], Array], /) -> None:
        super().__init__(lambda _, x: function(x))
