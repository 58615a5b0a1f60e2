"""Operations among the processes that mpirun starts. MPI is loaded with the first communicator."""

from dataclasses import dataclass
from typing import Literal, NoReturn, Protocol, Self, TypeAlias

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import Device, device_object
from plait._errors import CommunicationError
from plait._typing import Operand, choose

if not hasattr(_core, "communicator_create"):
    raise ImportError("Plait was built without MPI: install libopenmpi-dev, and build it again")

__all__ = ["CommunicationError", "Communicator", "CommunicatorInfo", "is_launched"]

Reduction: TypeAlias = Literal["sum", "mean", "min", "max", "prod"]
_REDUCTIONS = {"sum": 0, "mean": 1, "min": 2, "max": 3, "prod": 4}
_TRANSPORTS = {"auto": 0, "mpi": 1, "nccl": 2}


class _Mpi4pyComm(Protocol):
    def py2f(self) -> int: ...


@dataclass(frozen=True)
class CommunicatorInfo:
    """The calls count those on arrays, and `reason` is why NCCL did not carry the latest."""

    rank: int
    size: int
    local_rank: int
    local_size: int
    timeout: float
    mpi_calls: int
    nccl_calls: int
    reason: str


def is_launched() -> bool:
    """Whether mpirun, mpiexec or srun started this process."""
    return _core.mpi_is_launched()


class Communicator:
    """All the job's processes, or those of an mpi4py communicator.

    Every rank must make the same calls in the same order, `close` among them, so the garbage
    collector never closes one. `timeout` is the longest wait for other ranks, in seconds.
    """

    rank: int
    size: int
    local_rank: int  # Among the ranks on this machine.
    local_size: int

    def __init__(
        self,
        comm: _Mpi4pyComm | None = None,
        /,
        *,
        transport: Literal["auto", "mpi", "nccl"] = "auto",
        timeout: float | None = None,
    ) -> None:
        if timeout == 0:
            raise ValueError("the timeout must be positive, not 0")
        handle = 0 if comm is None else comm.py2f()
        way = choose("transport", transport, _TRANSPORTS)
        self._handle = _core.communicator_create(comm is None, handle, way, timeout or 0)
        self._is_open = True
        info = self.info()
        self.rank, self.size = info.rank, info.size
        self.local_rank, self.local_size = info.local_rank, info.local_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except CommunicationError:
            # That this rank left early is then only the consequence.
            if error is None:
                raise

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Communicator cannot be copied or pickled")

    def close(self) -> None:
        """Waits for the other ranks to close theirs. Any that are in another call raise."""
        if self._is_open:
            self._is_open = False
            _core.communicator_release(self._handle)

    def info(self) -> CommunicatorInfo:
        """The ranks, and counts of the calls so far."""
        return CommunicatorInfo(*_core.communicator_describe(self._handle))

    def device(self, selector: str = "auto") -> Device:
        """This rank's device: the ranks of a machine take turns at a back end's best."""
        return device_object(_core.mpi_device_open(self._handle, selector))

    def all_reduce(self, x: Operand, /, op: Reduction = "sum") -> Array:
        """The elementwise reduction of every rank's `x`, with the same bits on each."""
        return _core.mpi_all_reduce(self._handle, asarray(x), choose("op", op, _REDUCTIONS))

    def all_gather(self, x: Operand, /, *, axis: int = 0) -> Array:
        """Every rank's `x`, joined along `axis`."""
        return _core.mpi_all_gather(self._handle, asarray(x), axis)

    def reduce_scatter(self, x: Operand, /, op: Reduction = "sum", *, axis: int = 0) -> Array:
        """This rank's equal part, along `axis`, of `all_reduce`."""
        reduction = choose("op", op, _REDUCTIONS)
        return _core.mpi_reduce_scatter(self._handle, asarray(x), reduction, axis)

    def broadcast(self, x: Operand, /, *, root: int = 0) -> Array:
        """The `x` of rank `root`. The others give any array of its shape and dtype."""
        return _core.mpi_broadcast(self._handle, asarray(x), root)

    def barrier(self) -> None:
        """Returns once every rank has called it."""
        _core.mpi_barrier(self._handle)
