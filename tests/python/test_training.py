"""Optimisers, schedules and trainers against PyTorch, which works in float64 here."""

import copy
import dataclasses
import weakref

import numpy as np
import pytest
import safetensors.torch
import torch
from support import assert_close, assert_equal

import plait
from plait import nn, optim
from plait.training import Loader, Trainer

RULES = [
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.0, "betas": (0.0, 0.5), "eps": 1e-3}),
    ("Adam", {"weight_decay": 0.25}),
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.25, "weight_decay": 0.25}),
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("SGD", {"momentum": 0.9, "nesterov": 0}),
    ("RMSprop", {}),
    ("RMSprop", {"centered": np.False_}),
    ("RMSprop", {"alpha": 0.5, "momentum": 0.5, "centered": True, "weight_decay": 0.25}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.25, "initial_accumulator_value": 0.5, "weight_decay": 0.25}),
]


def twin_of(rule, options, parameters):
    """PyTorch's optimiser, which spares the last parameter the decay."""
    groups = [{"params": parameters[:-1]}, {"params": parameters[-1:], "weight_decay": 0}]
    return getattr(torch.optim, rule)(groups, lr=0.05, **options)


@pytest.mark.parametrize("clips", [False, True])
@pytest.mark.parametrize(("rule", "options"), RULES)
def test_optimizers(device, rng, rule, options, clips):
    def draw():
        return {"w": rng.normal(size=(3, 5)).astype("f"), "b": rng.normal(size=()).astype("f")}

    limits = {"max_norm": 3.5, "max_value": 1.0} if clips else {}
    ours = getattr(optim, rule)(no_decay=["b"], **options, **limits)
    start = draw()
    twins = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in start.values()]
    theirs = twin_of(rule, options, twins)
    weights = {name: plait.asarray(a) for name, a in start.items()}

    @plait.compile(state=(weights, ours.init(weights)))
    def step(state, gradients, lr):
        return ours.step(state[0], gradients, state[1], lr), None

    for _ in range(6):
        gradients = draw()
        step({name: plait.asarray(a) for name, a in gradients.items()}, 0.05)
        for twin, gradient in zip(twins, gradients.values(), strict=True):
            twin.grad = torch.tensor(gradient, dtype=torch.float64)
        if clips:
            torch.nn.utils.clip_grad_norm_(twins, 3.5)
            torch.nn.utils.clip_grad_value_(twins, 1.0)
        theirs.step()
    for got, twin in zip(weights.values(), twins, strict=True):
        assert_close(got, twin.detach().numpy(), "float32", ulps=8, scale=1)


def test_a_step_that_is_not_finite_changes_nothing(device):
    ours, weights = optim.Adam(skip_nonfinite=True), {"a": plait.ones(2), "b": plait.ones(1)}
    for bad in (np.inf, np.nan):
        gradients = {"a": plait.ones(2), "b": plait.full(1, bad)}
        new, state = ours.step(weights, gradients, ours.init(weights), lr=1.0)
        assert_equal(new["a"], np.ones(2, "f"))
        assert not any(plait.any(each != 0) for each in state)
    assert float(optim.global_norm({"a": plait.asarray([3.0, 4.0]), "b": None})) == pytest.approx(5)


def test_bad_options():
    weights = {"w": plait.ones(2, device="cpu")}
    for bad, message in [
        (optim.Adam(betas=(1.0, 0.5)), "beta1"),
        (optim.SGD(momentum=-1), "momentum"),
        (optim.AdamW(no_decay=["v"]), "no weight 'v'"),
        (optim.AdamW(max_norm=0), "max_norm"),
    ]:
        with pytest.raises(ValueError, match=message):
            bad.init(weights)
    with pytest.raises(ValueError, match="a state of 3"):
        optim.Adam().step(weights, weights, [], lr=1.0)
    with pytest.raises(ValueError, match="period"):
        optim.step_schedule(1, 1.0, period=0)


def rates_of(make_schedule, arguments):
    sgd = torch.optim.SGD([torch.zeros(1)], lr=2.0)
    schedule = make_schedule(sgd)
    for each in arguments:
        yield sgd.param_groups[0]["lr"]
        sgd.step()
        schedule.step(*each)


def test_schedules():
    lr = torch.optim.lr_scheduler

    def warm_cosine(sgd):
        parts = [lr.LinearLR(sgd, 1 / 4, total_iters=3), lr.CosineAnnealingLR(sgd, 7, 0.5)]
        return lr.SequentialLR(sgd, parts, [4])

    for ours, options, theirs in [
        (optim.step_schedule, {"period": 3}, lambda sgd: lr.StepLR(sgd, 3)),
        (optim.exponential_schedule, {"factor": 0.9}, lambda sgd: lr.ExponentialLR(sgd, 0.9)),
        (
            optim.cosine_schedule,
            {"total_steps": 11, "warmup_steps": 4, "final_lr": 0.5},
            warm_cosine,
        ),
    ]:
        expected = list(rates_of(theirs, [()] * 12))
        assert [ours(step, 2.0, **options) for step in range(12)] == pytest.approx(expected)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(("patience", "cooldown"), [(0, 0), (2, 3)])
def test_plateau(rng, maximize, absolute, patience, cooldown):
    values = (np.cumsum(rng.normal(size=60)) * 0.1 + 2).tolist()
    options = {
        "factor": 0.7,
        "patience": patience,
        "threshold": 0.05,
        "cooldown": cooldown,
        "min_lr": 0.1,
    }
    modes = {"mode": "max" if maximize else "min", "threshold_mode": "abs" if absolute else "rel"}
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau
    expected = rates_of(lambda sgd: theirs(sgd, **options, **modes), zip(values))
    ours = optim.Plateau(2.0, maximize=maximize, absolute=absolute, **options)
    for value, rate in zip(values, expected, strict=True):
        assert ours.lr == rate
        ours.update(value)
        ours = optim.Plateau(**dataclasses.asdict(ours))
    assert ours.lr < 2


def test_loader(device):
    loader = Loader(plait.arange(7), plait.arange(7) * 2, batch_size=3, key=1)
    epochs = [[(a.tolist(), b.tolist()) for a, b in loader] for _ in range(2)]
    for batches in epochs:
        assert [len(a) for a, _ in batches] == [3, 3, 1]
        assert sorted(x for a, _ in batches for x in a) == list(range(7))
        assert all(b == [2 * x for x in a] for a, b in batches)
    assert epochs[0] != epochs[1]
    loader.position = 4
    assert [(a.tolist(), b.tolist()) for a, b in loader] == epochs[1][1:]
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(loader)


def test_a_loader_does_not_see_later_changes_to_foreign_memory():
    source = np.arange(4.0)
    loader = Loader(plait.from_dlpack(source), batch_size=4)
    source[:] = 0
    assert_equal(next(iter(loader))[0], np.arange(4.0))


def classifier(rng, *last_layers, **options):
    model = nn.Sequential(nn.Linear(4, 6, False), nn.BatchNorm(6), nn.Linear(6, 3), *last_layers)
    x, y = rng.normal(size=(20, 4)).astype("f"), rng.integers(3, size=20)

    def loss(weights, batch, forward):
        return nn.cross_entropy(model(weights, batch[0], **forward), batch[1])

    def make(key):
        loader = Loader(plait.asarray(x), plait.asarray(y), batch_size=8, key=5)
        return Trainer(loss, model, key=key, **options), loader

    return make


def test_training_follows_pytorch_from_a_checkpoint(device, rng, tmp_path):
    trainer, loader = classifier(rng)(0)
    trainer.save(tmp_path / "start")
    twin = torch.nn.Sequential(
        torch.nn.Linear(4, 6, False), torch.nn.BatchNorm1d(6), torch.nn.Linear(6, 3)
    )
    saved = safetensors.torch.load_file(tmp_path / "start")
    twin.load_state_dict({name: a for name, a in saved.items() if not name.startswith("trainer/")})
    theirs = torch.optim.AdamW(twin.double().parameters(), lr=0.01)
    for x, y in [*loader, *loader]:
        scores = twin(torch.tensor(np.asarray(x)).double())
        expected = torch.nn.functional.cross_entropy(scores, torch.tensor(np.asarray(y)))
        theirs.zero_grad()
        expected.backward()
        theirs.step()
        assert float(trainer.step(x, y, lr=0.01)) == pytest.approx(expected.item(), abs=1e-5)
    for name, got in trainer.weights.items():
        assert_close(got, twin.state_dict()[name].numpy(), "float32", ulps=64, scale=1)


@pytest.mark.parametrize("precision", [None, plait.bfloat16, plait.float16], ids=str)
def test_a_resumed_run_is_the_unbroken_one(device, rng, tmp_path, precision):
    make = classifier(rng, nn.Dropout(0.25), precision=precision, growth_interval=2)
    (unbroken, loader), (resumed, its_loader) = make(1), make(2)
    first = unbroken.weights
    for step in range(9):
        if step == 4:
            unbroken.save(tmp_path / "file", metadata={"loader": str(loader.position)})
        unbroken.step_from(loader, lr=0.01)
    notes = resumed.load(tmp_path / "file")
    assert notes == {"loader": "4"}
    its_loader.position = int(notes["loader"])
    while resumed.step_count < 9:
        resumed.step_from(its_loader, lr=0.01)
    state = resumed.state()
    for name, expected in unbroken.state().items():
        assert_equal(state[name], np.asarray(expected))
    assert all(plait.any(state[name] != old) for name, old in first.items())
    assert np.isfinite(float(resumed.take_mean_loss()))


@pytest.mark.parametrize("kind", ["function", "kernel"])
def test_a_trainer_follows_custom_gradients(kind):
    def loss(weights, batch, forward):
        def rule(x, value, cotangent):
            return cotangent * 3

        if kind == "function":
            y = plait.custom_gradient(rule)(plait.round)(weights["w"])
        else:
            y = plait.Elementwise("f32 same(f32 x) { return x; }", gradient=rule)(weights["w"])
        alive = weakref.ref(rule)
        del rule
        assert alive() is not None
        return plait.sum(y)

    trainer = Trainer(loss, {"w": plait.ones(2)}, optim.SGD())
    trainer.step(lr=0.5)
    assert trainer.weights["w"].tolist() == [-0.5, -0.5]


def test_one_name_is_not_its_letters():
    model = nn.Linear(2, 1)
    trainer = Trainer(lambda w, batch, forward: model(w, batch[0]), model, untrained="bias")
    before = trainer.weights
    trainer.step(plait.ones(2), lr=1)
    changed = [name for name, w in trainer.weights.items() if plait.any(w != before[name])]
    assert changed == ["weight"]
    assert plait.find_device(kinds="cpu", features="f64").backend == "cpu"


def test_failures_leave_the_trainer_as_it_was():
    def loss(weights, batch, forward):
        if batch[0].shape == (3,):
            raise KeyError("from the loss")
        return weights["w"] * batch[0]

    one = plait.ones(1, device="cpu")
    trainer = Trainer(loss, {"w": one}, optim.SGD())
    with pytest.raises(KeyError, match="from the loss"):
        trainer.step(plait.ones(3, device="cpu"), lr=1)
    with pytest.raises(ValueError, match="one element"):
        trainer.step(plait.ones(2, device="cpu"), lr=1)
    with pytest.raises(plait.TraceError):
        plait.compile(lambda x: trainer.step(x, lr=1))(one)
    with pytest.raises(ValueError, match='nothing called "v"'):
        trainer.restore({**trainer.state(), "w": one * 9, "v": one})
    assert float(trainer.step(one, lr=0.25)) == 1
    assert (trainer.step_count, trainer.weights["w"].tolist(), one.tolist()) == (1, [0.75], [1])
