"""A loader of batches, and a trainer that takes one compiled step a call and saves checkpoints."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict

from plait import _core
from plait._array import Array
from plait._dtypes import DType, float32
from plait._gradients import keeping_rules
from plait._typing import Operand, name_set
from plait.nn import Module
from plait.optim import AdamW, Optimizer, _flags
from plait.random import Key, _key, fold_in

if TYPE_CHECKING:
    from plait.mpi import Communicator

__all__ = ["Forward", "Loader", "Trainer"]


class _Owner:
    """Owns one handle, which no copy may share."""

    _handle = 0

    def __init__(self, handle: int, release: Callable[[int], None]) -> None:
        self._release = release
        self._handle = handle

    def __del__(self) -> None:
        if self._handle:
            self._release(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class Loader(_Owner):
    """Batches of the rows of `arrays`, which stay on their device.

    With a `key`, each epoch has an order of its own. Iterating gives the rest of the present epoch.
    With `share=(index, count)` it cuts each batch into `count` runs of rows, and gives one of them.
    """

    def __init__(
        self,
        *arrays: Operand,
        batch_size: int,
        key: Key | None = None,
        drop_last: bool = False,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        seed = None if key is None else _key(key)
        handle = _core.loader_create(arrays, batch_size, seed, drop_last, share[1], share[0])
        super().__init__(handle, _core.loader_release)
        self._array_count = len(arrays)

    def __len__(self) -> int:
        return _core.loader_batch_count(self._handle)

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        for _ in range(self.position % len(self), len(self)):
            yield _core.loader_next(self._handle, self._array_count)

    @property
    def position(self) -> int:
        """The number of batches given so far, in all epochs. Set it to resume."""
        return _core.loader_position(self._handle)

    @position.setter
    def position(self, position: int) -> None:
        _core.loader_seek(self._handle, position)


class Forward(TypedDict):
    """The keywords for a module's call. New values of untrained weights go in `updated`."""

    training: bool
    key: Array
    dtype: DType | None
    updated: dict[str, Array]


class Trainer(_Owner):
    """Trains `weights` to lower `loss(weights, batch, forward)`, which is traced once a shape.

    A module stands for new weights of its own, on the default device. The optimiser leaves those
    that `untrained` names. `precision`, bfloat16 or float16, is passed on in `forward`. With
    float16 the loss is scaled, and a step that overflows is skipped.

    With a `communicator`, every rank starts from the state of rank 0, and each step is that for all
    ranks' batches together.
    """

    def __init__(
        self,
        loss: Callable[[dict[str, Array], tuple[Array, ...], Forward], Array],
        weights: Mapping[str, Array] | Module,
        /,
        optimizer: Optimizer | None = None,
        *,
        key: Key = 0,
        untrained: Collection[str] = (),
        precision: DType | None = None,
        initial_scale: float = 65536.0,
        growth_interval: int = 2000,
        communicator: "Communicator | None" = None,
        bucket_bytes: int = 32 << 20,
    ) -> None:
        if isinstance(weights, Module):
            statistics = [name for name, info in weights.weights.items() if not info.trained]
            untrained = name_set(untrained).union(statistics)
            weights = weights.initialize(fold_in(key, -1))
        self._names = names = list(weights)
        options = (optimizer or AdamW())._options(names)
        scaling = precision or float32, initial_scale, growth_interval
        values, flags = list(weights.values()), _flags(untrained, names)
        team = 0 if communicator is None else communicator._handle, bucket_bytes
        handle = _core.trainer_create(options, names, values, _key(key), flags, *scaling, *team)
        super().__init__(handle, _core.trainer_release)
        self._device = self.weights[names[0]].device

        def call(*arrays: Array) -> list[Array | None]:
            forward = Forward(training=True, key=arrays[-1], dtype=precision, updated={})
            value = loss(dict(zip(names, arrays, strict=False)), arrays[len(names) : -1], forward)
            _flags(forward["updated"], names)
            return [value, *map(forward["updated"].get, names)]

        self._call = call

    def _step(self, count: int, loader: int, batch: tuple[Any, ...], lr: float) -> Array:
        size = len(self._names)
        callback = self._call, size + count + 1, size + 1
        with keeping_rules():
            return _core.trainer_step(callback, size, count, self._handle, loader, batch, lr)

    def step(self, *batch: Array | float, lr: float) -> Array:
        """Starts one step, and gives the loss before it."""
        return self._step(len(batch), 0, batch, lr)

    def step_from(self, loader: Loader, /, *, lr: float) -> Array:
        """`step` on the loader's next batch, which is gathered within the compiled step."""
        return self._step(loader._array_count, loader._handle, (), lr)

    def take_mean_loss(self) -> Array:
        """The mean loss of the steps since the last such call."""
        return _core.trainer_take_mean_loss(self._handle)

    @property
    def step_count(self) -> int:
        """The number of steps taken, skipped ones included."""
        return _core.trainer_step_count(self._handle)

    @property
    def weights(self) -> dict[str, Array]:
        """The present weights, which later steps do not change."""
        return dict(zip(self._names, _core.trainer_state(self._handle)[1], strict=False))

    def state(self) -> dict[str, Array]:
        """The weights, and all else that training changes under names that begin "trainer/"."""
        return dict(zip(*_core.trainer_state(self._handle), strict=True))

    def restore(self, state: Mapping[str, Array], /) -> None:
        """Goes back to a `state()`. If that does not fit, nothing changes."""
        _core.trainer_restore(self._handle, list(state), list(state.values()))

    def synchronize(self) -> None:
        """Gives every rank the state of rank 0, and so all must call it."""
        _core.trainer_synchronize(self._handle)

    def save(
        self, path: str | os.PathLike[str], /, *, metadata: Mapping[str, str] | None = None
    ) -> None:
        """Writes `state()` as a safetensors checkpoint, whole or not at all."""
        notes = [text for note in (metadata or {}).items() for text in note]
        _core.save_checkpoint(os.fsencode(path), self._handle, notes)

    def load(self, path: str | os.PathLike[str], /) -> dict[str, str]:
        """Restores a checkpoint, and gives the metadata that it was saved with."""
        notes = _core.restore_checkpoint(self._handle, self._device, os.fsencode(path))
        del notes["plait.checkpoint"]
        return notes
