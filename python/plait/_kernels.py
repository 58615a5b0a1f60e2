"""Your own kernels and elementwise functions."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from plait import _core
from plait._array import Array
from plait._gradients import as_gradients, keep_rule
from plait._manipulation import integers
from plait._typing import Operand, Shape, choose

_LANGUAGES = {"cuda": 1, "opencl": 2, "wgsl": 3, "spirv": 4}
_PORTABLE = (0, None, None, ())


class _Source:
    """Parsed source. A rule's number of arguments is fixed, so each number has a handle."""

    def __init__(
        self,
        code: str | bytes,
        constants: Mapping[str, object] | None,
        gradient: Callable[..., Any] | None,
        unchecked: bool = False,
        native: tuple[int, str | None, str | None, Shape] = _PORTABLE,
    ) -> None:
        self._handles: dict[int | None, tuple[int, object]] = {}
        self._release = _core.kernel_release
        self._gradient = gradient
        self._code = code.encode() if isinstance(code, str) else bytes(code)
        self._constants = [
            text
            for name, value in (constants or {}).items()
            for text in (name, str(value).lower() if isinstance(value, bool) else str(value))
        ]
        self._unchecked = unchecked
        self._native = native
        self._handles[None] = (self._create(None), None)

    def __del__(self) -> None:
        for handle, _ in self._handles.values():
            self._release(handle)

    def _create(self, callback: Any) -> int:
        return _core.kernel_create(
            callback, self._constants, self._unchecked, self._code, *self._native
        )

    def _handle(self, argument_count: int, result_count: int) -> int:
        rule = self._gradient
        if rule is None:
            return self._handles[None][0]
        if argument_count not in self._handles:
            given = argument_count + 2 * result_count
            callback = (lambda *arrays: as_gradients(rule(*arrays)), given, argument_count)
            made = self._create(callback), callback
            # Another thread may have got here first, and be using its own.
            if self._handles.setdefault(argument_count, made) is not made:
                self._release(made[0])
        keep_rule(self)
        return self._handles[argument_count][0]


class Elementwise(_Source):
    """A function in the kernel language, applied to each element. It fuses as built-in ones do.

    `gradient(*args, value, cotangent)` gives a gradient or None for each argument. Without it, the
    function is differentiated through its operations.
    """

    def __init__(
        self,
        source: str,
        /,
        *,
        constants: Mapping[str, object] | None = None,
        gradient: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(source, constants, gradient)

    def __call__(self, *args: Operand) -> Array:
        return _core.map(self._handle(len(args), 1), args)


class Kernel(_Source):
    """A kernel in the kernel language. `results` is the number of its writable buffers.

    `gradient(*args, *results, *cotangents)` gives a gradient or None for each argument.
    """

    def __init__(
        self,
        source: str,
        /,
        *,
        results: int = 1,
        constants: Mapping[str, object] | None = None,
        gradient: Callable[..., Any] | None = None,
        unchecked: bool = False,
    ) -> None:
        super().__init__(source, constants, gradient, unchecked)
        self._results = results

    def __call__(self, *args: Operand, groups: Shape) -> Any:
        """Runs a grid of `groups`, of up to three axes, with an argument for each buffer and param.

        Gives the last contents of the writable buffer, or a tuple for several.
        """
        grid = integers(groups)
        if not 1 <= len(grid) <= 3:
            raise ValueError(f"a grid has one to three axes, not {len(grid)}")
        x, y, z = (*grid, 1, 1)[:3]
        results = _core.launch(self._handle(len(args), self._results), x, y, z, args, self._results)
        return results[0] if self._results == 1 else results


class NativeKernel(Kernel):
    """A kernel in one back end's own language. `signature` declares its buffers and params."""

    def __init__(
        self,
        code: str | bytes,
        /,
        *,
        language: Literal["cuda", "opencl", "wgsl", "spirv"],
        entry: str,
        signature: str,
        group_size: Shape = (),
        results: int = 1,
        constants: Mapping[str, object] | None = None,
        gradient: Callable[..., Any] | None = None,
    ) -> None:
        native = (choose("language", language, _LANGUAGES), entry, signature, group_size)
        _Source.__init__(self, code, constants, gradient, False, native)
        self._results = results
