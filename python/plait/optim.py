"""Optimisers, and schedules of the learning rate. Their meaning and defaults are PyTorch's.

An optimiser holds only its options. `step` is a function from weights and state to new ones, so it
can be part of a compiled function, and `plait.training.Trainer` makes that function for you.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from plait import _core
from plait._array import Array
from plait._typing import name_set

__all__ = [
    "SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "Plateau", "RMSprop", "cosine_schedule",
    "exponential_schedule", "global_norm", "step_schedule",
]  # fmt: skip

# The last fields of plait_optimizer_options.
_FIELDS = (
    *("beta1", "beta2", "eps", "momentum", "dampening", "nesterov", "alpha", "centered"),
    *("lr_decay", "initial_accumulator_value"),
)


def _literal(name: str, value: Any) -> Any:
    """The value for a field of a C struct, in which zero would stand for the default."""
    if name in ("nesterov", "centered"):
        return bool(value)
    if value < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return value or _core.ZERO


def _flags(chosen: Collection[str], names: Collection[str]) -> bytes:
    known = name_set(chosen)
    if unknown := known.difference(names):
        raise ValueError(f"there is no weight {min(unknown)!r}")
    return bytes(name in known for name in names)


@dataclass(frozen=True, kw_only=True)
class Optimizer:
    """What all optimisers take.

    `no_decay` names the weights that are spared the decay. Gradients are clipped to the global norm
    `max_norm`, and then to `max_value`. With `skip_nonfinite`, a step whose gradients are not all
    finite changes nothing.
    """

    _kind: ClassVar[int]
    weight_decay: float = 0.0
    no_decay: Collection[str] = ()
    max_norm: float | None = None
    max_value: float | None = None
    skip_nonfinite: bool = False

    def _own_options(self) -> dict[str, Any]:
        return vars(self)

    def _options(self, names: Collection[str]) -> tuple[Any, ...]:
        limits = self.max_norm, self.max_value
        if any(limit is not None and limit <= 0 for limit in limits):
            raise ValueError("max_norm and max_value must be positive, or None")
        own = self._own_options()
        return (
            self._kind,
            _literal("weight_decay", self.weight_decay),
            _flags(self.no_decay, names),
            *(limit or 0 for limit in limits),
            self.skip_nonfinite,
            *(_literal(name, own[name]) if name in own else 0 for name in _FIELDS),
        )

    def init(self, weights: Mapping[str, Array], /) -> list[Array]:
        """The state before the first step. It begins with the count of steps."""
        return list(_core.optimizer_initialize(self._options(weights), list(weights.values())))

    def step(
        self,
        weights: Mapping[str, Array],
        gradients: Mapping[str, Array | None],
        state: Sequence[Array],
        /,
        lr: float | Array,
    ) -> tuple[dict[str, Array], list[Array]]:
        """The new weights and state. The weights are in the order that `init` was given.

        One whose gradient is None or absent is left alone.
        """
        _flags(gradients, weights)
        slopes = [gradients.get(name) for name in weights]
        options = self._options(weights)
        results = _core.optimizer_step(options, list(weights.values()), slopes, state, lr)
        return dict(zip(weights, results, strict=False)), list(results[len(weights) :])


@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Adam, with any decay added to the gradient."""

    _kind = 1
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def _own_options(self) -> dict[str, Any]:
        return {"beta1": self.betas[0], "beta2": self.betas[1], "eps": self.eps}


@dataclass(frozen=True, kw_only=True)
class AdamW(Adam):
    """Adam, with the decay applied to the weight itself."""

    _kind = 0
    weight_decay: float = 0.01


@dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    """Gradient descent, with momentum if that is not 0."""

    _kind = 2
    momentum: float = 0.0
    dampening: float = 0.0
    nesterov: bool = False


@dataclass(frozen=True, kw_only=True)
class RMSprop(Optimizer):
    """Divides each gradient by the root of a moving average of its square."""

    _kind = 3
    alpha: float = 0.99
    eps: float = 1e-8
    momentum: float = 0.0
    centered: bool = False


@dataclass(frozen=True, kw_only=True)
class Adagrad(Optimizer):
    """Divides each gradient by the root of the sum of its squares so far."""

    _kind = 4
    lr_decay: float = 0.0
    initial_accumulator_value: float = 0.0
    eps: float = 1e-10


def global_norm(arrays: Mapping[str, Array | None] | Iterable[Array | None], /) -> Array:
    """The square root of the sum of the squares of all elements."""
    return _core.global_norm(list(arrays.values() if isinstance(arrays, Mapping) else arrays))


def step_schedule(step: int, /, lr: float, *, period: int, factor: float = 0.1) -> float:
    """`lr`, multiplied by `factor` once every `period` steps."""
    return _core.step_schedule(step, lr, period, factor)


def exponential_schedule(step: int, /, lr: float, *, factor: float) -> float:
    """lr * factor ** step."""
    return _core.exponential_schedule(step, lr, factor)


def cosine_schedule(
    step: int, /, lr: float, *, total_steps: int, warmup_steps: int = 0, final_lr: float = 0.0
) -> float:
    """Rises evenly to `lr` in `warmup_steps`, and falls to `final_lr` at step `total_steps`."""
    return _core.cosine_schedule(step, lr, warmup_steps, total_steps, final_lr)


@dataclass
class Plateau:
    """Cuts `lr` when a value stops improving. `dataclasses.asdict` gives all of its state."""

    lr: float
    factor: float = 0.1
    patience: int = 10
    threshold: float = 1e-4
    absolute: bool = False
    maximize: bool = False
    cooldown: int = 0
    min_lr: float = 0.0
    best: float | None = None
    stalled_count: int = 0
    cooldown_left: int = 0

    def update(self, value: float | Array, /) -> float:
        """Takes note of `value`, such as a validation loss, and gives the rate to go on with."""
        has_best = self.best is not None
        state = self.lr, self.best or 0.0, has_best, self.stalled_count, self.cooldown_left
        options = [_literal(name, vars(self)[name]) for name in ("factor", "patience", "threshold")]
        options += [self.absolute, self.maximize, self.cooldown, self.min_lr]
        state = _core.plateau_update(state, float(value), *options)
        self.lr, best, has_best, self.stalled_count, self.cooldown_left = state
        self.best = best if has_best else None
        return self.lr
