"""What each rank checks of plait.mpi. With an argument, the last rank raises instead."""

import sys
from pathlib import Path

import plait
from plait.training import Loader, Trainer


def has_loaded_mpi():
    maps = Path("/proc/self/maps")
    return maps.exists() and "libmpi" in maps.read_text()


def raises(kind, text, call):
    try:
        call()
    except kind as error:
        return text in str(error)
    return False


def check_collectives(world):
    x = plait.asarray([[1.0, 2.0]]) + world.rank
    assert world.all_reduce(x).tolist() == [[3, 5]]
    assert world.all_reduce(world.rank + 2, "prod").tolist() == 6
    assert world.all_gather(x, axis=-1).tolist() == [[1, 2, 2, 3]]
    assert world.reduce_scatter(x, "max", axis=1).tolist() == [[2 + world.rank]]
    assert world.broadcast(x, root=1).tolist() == [[2, 3]]
    gradient = plait.grad(lambda x: plait.sum(world.all_reduce(x * x)))(x)
    assert gradient.tolist() == (4 * x).tolist()
    assert raises(ValueError, "rank 1 has shape", lambda: world.all_reduce(x[:, world.rank :]))
    assert raises(ValueError, "op", lambda: world.all_reduce(x, "median"))
    world.barrier()
    info = world.info()
    assert (info.timeout, info.mpi_calls, info.nccl_calls) == (30, 7, 0)
    assert info.reason == "the tensor is not on a CUDA device"


def check_training(world):
    model = plait.nn.Linear(3, 1)
    x = plait.reshape(plait.sin(plait.arange(33.0)), (11, 3))

    def loss(weights, batch, forward):
        return plait.mean((model(weights, batch[0], **forward) - batch[0][:, :1]) ** 2)

    shared = Trainer(loss, model, plait.optim.SGD(), key=world.rank, communicator=world)
    alone = Trainer(loss, model, plait.optim.SGD(), key=0)
    share = Loader(x, batch_size=5, key=1, share=(world.rank, world.size))
    whole = Loader(x, batch_size=5, key=1)
    for _ in range(6):
        assert abs(shared.step_from(share, lr=0.1) - alone.step_from(whole, lr=0.1)) < 1e-6
    if world.rank == 0:
        shared.restore({**shared.state(), "trainer/step": plait.asarray(40, dtype=plait.int64)})
    shared.synchronize()
    assert shared.step_count == 40


def main():
    from plait import mpi

    assert mpi.is_launched() and not has_loaded_mpi()
    world = mpi.Communicator(timeout=30)
    assert (world.size, world.local_rank, world.local_size) == (2, world.rank, 2)
    plait.set_default_device(world.device("cpu"))
    if len(sys.argv) > 1:
        assert world.rank == 0, "the last rank raises"
        print("told:", raises(mpi.CommunicationError, "rank 1 has left", world.barrier), flush=True)
        return
    check_collectives(world)
    check_training(world)
    with mpi.Communicator(transport="nccl") as strict:
        assert raises(plait.UnsupportedError, "NCCL", lambda: strict.all_reduce(1.0))
    assert raises(RuntimeError, "released", strict.barrier)
    print("done")


main()
