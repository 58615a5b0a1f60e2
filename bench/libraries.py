"""The peer libraries behind one interface. Each is imported only when it is used."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
import workloads
from expressions import (
    BETA1,
    BETA2,
    DECAY,
    EPSILON,
    RATE,
    Array,
    Network,
    adamw,
    convolutions_of,
    fft,
    fft_filter,
)

Call = Callable[[], Array]
Expression = Callable[[Any, Array, Array], Array]
Function = Callable[[Array, Array], Array]


class Unavailable(Exception):
    """The library cannot do this here, which is not a failure."""


class Library(Protocol):
    about: str

    def normal(self, count: int, seed: int) -> Array:
        """Standard normal f32, made on the device."""

    def to_host(self, x: Array) -> Array: ...

    def wait(self, latest: Array) -> None:
        """Waits for `latest` and everything started before it."""

    def bytes_in_use(self) -> int:
        """On a GPU. It also begins the span that peak_bytes() may look back on."""

    def peak_bytes(self, call: Call) -> int | None:
        """The most in use on a GPU while `call`, which was just made, runs. None if unknown."""

    def cast(self, x: Array, dtype: str) -> Array: ...

    def begin(self, dtype: str) -> None:
        """Comes before any work in this type."""

    def trim(self) -> None:
        """Leaves the memory that is not in use to other processes."""

    def bind(self, expression: Expression) -> Function: ...

    def train(self, network: Network) -> tuple[Call, int]:
        """A call that takes one step and gives its loss, and how many steps were taken already."""


class NumPy:
    def __init__(self) -> None:
        self.about = np.__version__

    def normal(self, count: int, seed: int) -> Array:
        return np.random.default_rng(seed).standard_normal(count, np.float32)

    def to_host(self, x: Array) -> Array:
        return np.asarray(x)

    def wait(self, latest: Array) -> None:
        pass

    def bytes_in_use(self) -> int:
        return 0

    def peak_bytes(self, call: Call) -> int | None:
        return None

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def begin(self, dtype: str) -> None:
        pass

    def trim(self) -> None:
        pass

    def bind(self, expression: Expression) -> Function:
        return partial(expression, np)

    def train(self, network: Network) -> tuple[Call, int]:
        raise Unavailable("NumPy has no gradients")


class SciPy(NumPy):
    """For its Fourier transforms, which unlike NumPy's use threads."""

    def __init__(self) -> None:
        self.scipy: Any = importlib.import_module("scipy")
        self.about = self.scipy.__version__

    def bind(self, expression: Expression) -> Function:
        if expression not in (fft, fft_filter):
            raise Unavailable("SciPy leaves this to NumPy")
        threads = int(os.environ.get("OMP_NUM_THREADS", "-1"))

        def call(a: Array, b: Array) -> Array:
            with self.scipy.fft.set_workers(threads):
                return expression(self.scipy, a, b)

        return call


class Torch:
    STEPS_BEFORE_CAPTURE = 3

    def __init__(self, on_gpu: bool, compiles: bool) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.on_gpu, self.compiles = on_gpu, compiles
        self.has_captured = False
        self.captured_steps: list[Call] = []
        self.device = "cuda" if on_gpu else "cpu"
        if on_gpu and not self.torch.cuda.is_available():
            raise Unavailable("PyTorch finds no CUDA device")
        self.torch.set_float32_matmul_precision("highest")
        self.torch.backends.cudnn.benchmark = True
        if compiles:  # One function is compiled for many shapes.
            importlib.import_module("torch._dynamo").config.recompile_limit = 64
        place = self.torch.cuda.get_device_name() if on_gpu else "the CPU"
        self.about = f"{self.torch.__version__} on {place}"

    def normal(self, count: int, seed: int) -> Array:
        self.torch.manual_seed(seed)
        return self.torch.randn(count, device=self.device)

    def to_host(self, x: Array) -> Array:
        return x.cpu().numpy()

    def wait(self, latest: Array) -> None:
        if self.on_gpu:
            self.torch.cuda.synchronize()

    def bytes_in_use(self) -> int:
        self.has_captured = False
        return int(self.torch.cuda.memory_allocated()) if self.on_gpu else 0

    def peak_bytes(self, call: Call) -> int | None:
        if not self.on_gpu:
            return None
        if not self.has_captured:  # A graph takes its memory as it is captured.
            self.torch.cuda.reset_peak_memory_stats()
            self.wait(call())
        return int(self.torch.cuda.max_memory_allocated())

    def prepare(self, function: Any) -> Any:
        if not self.compiles:
            return function
        return self.torch.compile(function, dynamic=False, fullgraph=True)

    def cast(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(self.torch, dtype))

    def begin(self, dtype: str) -> None:
        pass

    def trim(self) -> None:
        if self.on_gpu:
            self.torch.cuda.empty_cache()

    def bind(self, expression: Expression) -> Function:
        return partial(self.prepare(expression), self.torch)

    def train(self, network: Network) -> tuple[Call, int]:
        torch = self.torch
        on_device = partial(torch.tensor, device=self.device)
        parameters = [on_device(p, requires_grad=True) for p in network.parameters]
        images, labels = on_device(network.images), on_device(network.labels)
        optimiser = torch.optim.AdamW(
            parameters, RATE, (BETA1, BETA2), EPSILON, DECAY, fused=True, capturable=self.on_gpu
        )

        def cross_entropy(x: Array, y: Array, *given: Array) -> Array:
            functional = torch.nn.functional
            for weight, bias in convolutions_of(given):
                x = functional.max_pool2d(functional.conv2d(x, weight, bias, padding=1).relu(), 2)
            w1, b1, w2, b2 = given[-4:]
            logits = torch.addmm(b2, torch.relu(torch.addmm(b1, x.flatten(1), w1)), w2)
            return functional.cross_entropy(logits, y)

        forward = self.prepare(cross_entropy)

        def step() -> Array:
            optimiser.zero_grad(set_to_none=True)
            loss = forward(images, labels, *parameters)
            loss.backward()
            optimiser.step()
            return loss.detach()

        if not self.on_gpu:
            return step, 0
        torch.set_float32_matmul_precision("high" if network.allows_tf32 else "highest")
        try:
            return self.capture(step), self.STEPS_BEFORE_CAPTURE
        finally:
            torch.set_float32_matmul_precision("highest")

    def capture(self, step: Call) -> Call:
        """`step` as a CUDA graph, warmed up on the stream that captures it."""
        cuda = self.torch.cuda
        stream = cuda.Stream()
        cuda.synchronize()
        with cuda.stream(stream):
            for _ in range(self.STEPS_BEFORE_CAPTURE):
                step()
        cuda.synchronize()
        cuda.reset_peak_memory_stats()
        self.has_captured = True
        graph = cuda.CUDAGraph()
        with cuda.graph(graph, stream=stream):
            loss = step()
        # The graph uses the tensors that `step` holds, and does not keep them alive itself.
        self.captured_steps.append(step)

        def replay() -> Array:
            graph.replay()
            return loss

        return replay


class Jax:
    def __init__(self, on_gpu: bool) -> None:
        self.jax: Any = importlib.import_module("jax")
        self.earlier_peak = 0
        if not on_gpu:
            self.jax.config.update("jax_platforms", "cpu")
        elif self.jax.default_backend() == "cpu":
            raise Unavailable("JAX finds no GPU")
        self.jax.config.update("jax_default_matmul_precision", "highest")
        self.about = f"{self.jax.__version__} on {self.jax.devices()[0].device_kind}"

    def normal(self, count: int, seed: int) -> Array:
        return self.jax.random.normal(self.jax.random.key(seed), (count,), np.float32)

    def to_host(self, x: Array) -> Array:
        return np.asarray(x)

    def wait(self, latest: Array) -> None:
        self.jax.block_until_ready(latest)

    def memory(self, name: str) -> int:
        return int((self.jax.devices()[0].memory_stats() or {}).get(name, 0))

    def bytes_in_use(self) -> int:
        self.earlier_peak = self.memory("peak_bytes_in_use")
        return self.memory("bytes_in_use")

    def peak_bytes(self, call: Call) -> int | None:
        peak = self.memory("peak_bytes_in_use")
        return peak if peak > self.earlier_peak else None

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def begin(self, dtype: str) -> None:
        self.jax.config.update("jax_enable_x64", dtype == "float64")

    def trim(self) -> None:
        pass

    def bind(self, expression: Expression) -> Function:
        compiled: Function = self.jax.jit(partial(expression, self.jax.numpy))
        return compiled

    def train(self, network: Network) -> tuple[Call, int]:
        jax, xp = self.jax, self.jax.numpy

        def cross_entropy(parameters: list[Array], x: Array, y: Array) -> Array:
            w1, b1, w2, b2 = parameters[-4:]
            with jax.default_matmul_precision("high" if network.allows_tf32 else "highest"):
                for weight, bias in convolutions_of(parameters):
                    x = jax.nn.relu(jax.lax.conv(x, weight, (1, 1), "SAME") + bias[:, None, None])
                    window = (1, 1, 2, 2)
                    x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, window, "VALID")
                logits = jax.nn.relu(x.reshape(len(x), -1) @ w1 + b1) @ w2 + b2
            return -xp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()

        def update(states: list[list[Array]], number: Array, x: Array, y: Array) -> Any:
            loss, gradients = jax.value_and_grad(cross_entropy)([s[0] for s in states], x, y)
            pairs = zip(states, gradients, strict=True)
            return [adamw(xp, s, g, number) for s, g in pairs], number + 1, loss

        compiled = jax.jit(update, donate_argnums=(0, 1))
        states = [[xp.array(p), xp.zeros(p.shape), xp.zeros(p.shape)] for p in network.parameters]
        number = xp.ones((), np.float32)
        images, labels = xp.array(network.images), xp.array(network.labels)

        def step() -> Array:
            nonlocal states, number
            states, number, loss = compiled(states, number, images, labels)
            return loss

        return step, 0


def load(name: str, on_gpu: bool) -> Library:
    if name == workloads.NUMPY:
        return NumPy()
    if name == workloads.SCIPY:
        return SciPy()
    if name == workloads.JAX:
        return Jax(on_gpu)
    return Torch(on_gpu, compiles=name == workloads.COMPILED)
