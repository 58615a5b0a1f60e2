"""Layers, losses and modules against PyTorch's values and gradients, which it takes in float64."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_close, assert_equal

import plait
from plait import nn


def twin(a):
    tensor = torch.from_numpy(np.array(a))
    return tensor.double().requires_grad_() if tensor.is_floating_point() else tensor


def assert_near(got, expected, dtype="float32", ulps=24):
    expected = expected.detach().numpy()
    assert_close(got, expected, dtype, ulps, np.abs(expected).max(initial=0))


def compare(cases, ours, theirs, *values, ulps=24):
    """The results, and the gradient of every float argument under random cotangents."""

    def listed(result):
        return list(result) if isinstance(result, (tuple, list)) else [result]

    twins = [twin(a) for a in values]
    expected = listed(theirs(*twins))
    weights = [cases.values("float32", tuple(each.shape)) for each in expected]
    sum((each * twin(w)).sum() for each, w in zip(expected, weights, strict=True)).backward()
    results, gradients = plait.vjp(
        lambda *arrays: listed(ours(*arrays)),
        [cases.upload(a) for a in values],
        [plait.asarray(w) for w in weights],
    )
    for got, wanted in zip(results, expected, strict=True):
        assert_near(got, wanted, ulps=ulps)
    for got, each in zip(gradients, twins, strict=True):
        if each.requires_grad:
            assert_near(got, each.grad, ulps=ulps)


def floats(cases, *shapes, low=-2, high=2):
    return [cases.values("float32", shape, low, high) for shape in shapes]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("leaky_relu", {"negative_slope": 0.2}),
        ("elu", {"alpha": 0.7}),
        ("gelu", {}),
        ("gelu", {"approximate": "tanh"}),
        ("silu", {}),
        ("mish", {}),
        ("softplus", {}),
    ],
)
def test_activations(cases, name, options):
    def ours(x):
        return getattr(nn, name)(x, **options)

    def theirs(x):
        return getattr(F, name)(x, **options)

    compare(cases, ours, theirs, np.float32([0, *np.linspace(-6, 6, 50)]), ulps=4)
    far = np.float32([-1e4, -100, -32, -20, 0.5, 32, 100])
    compare(cases, ours, theirs, far, ulps=4)
    compare(cases, ours, theirs, np.float32([-1e38, -1e15, 1e15, 1e38]), ulps=4)
    slope = plait.grad(lambda x: plait.sum(ours(x)))
    compare(cases, slope, lambda x: torch.autograd.grad(theirs(x).sum(), x, create_graph=True), far)
    half = cases.values("float16", (200,), 0, 4)
    assert_close(ours(plait.asarray(half)), theirs(twin(half)).detach(), "float16", 0.501)


@pytest.mark.parametrize("batch", [(), (0,), (3, 7)])
def test_linear(cases, batch):
    compare(cases, nn.linear, F.linear, *floats(cases, (*batch, 20), (9, 20), (9,)))


def test_embedding(cases):
    indices = cases.values("int64", (4, 6), 0, 5)
    compare(cases, nn.embedding, F.embedding, indices, *floats(cases, (5, 8)))


@pytest.mark.parametrize(("shape", "axes"), [((3, 5, 33), 1), ((4, 3, 6), 2), ((2, 17000), 1)])
def test_layer_and_rms_norm(cases, shape, axes):
    row = shape[-axes:]
    x, weight, bias = floats(cases, shape, row, row)
    compare(cases, nn.layer_norm, lambda x, w, b: F.layer_norm(x, row, w, b), x + 5, weight, bias)
    compare(cases, nn.rms_norm, lambda x, w: F.rms_norm(x, row, w, 2**-23), x, weight)
    compare(
        cases,
        lambda x: nn.layer_norm(x, eps=0.1, axis_count=axes),
        lambda x: F.layer_norm(x, row, eps=0.1),
        x,
    )


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("shape", [(6, 3), (4, 3, 5, 2)])
def test_batch_norm(cases, shape, training):
    running = floats(cases, (3,), (3,), low=0.5)
    expected = [twin(a).detach() for a in running]
    found = []

    def ours(x, weight, bias):
        result, *found[:] = nn.batch_norm(
            x, *map(plait.asarray, running), weight, bias, training=training, momentum=0.3
        )
        return result

    def theirs(x, weight, bias):
        return F.batch_norm(x, *expected, weight, bias, training, 0.3)

    compare(cases, ours, theirs, *floats(cases, shape, (3,), (3,)))
    for got, wanted in zip(found, expected, strict=True):
        assert_near(got, wanted)


def test_dropout(cases):
    x = floats(cases, (100, 100), low=1)[0]
    is_kept = np.asarray(nn.dropout(plait.asarray(x), 0.3, key=5)) != 0
    assert abs(is_kept.mean() - 0.7) < 0.02
    assert (is_kept != (np.asarray(nn.dropout(plait.asarray(x), 0.3, key=6)) != 0)).mean() > 0.35
    compare(cases, lambda x: nn.dropout(x, 0.3, key=5), lambda x: x * twin(is_kept) / 0.7, x)
    assert_equal(nn.dropout(plait.asarray(x), 1, key=5), np.zeros_like(x))


@pytest.mark.many_kernels
@pytest.mark.parametrize(("layers", "bias", "batch_first"), [(1, False, True), (2, True, False)])
def test_lstm(cases, layers, bias, batch_first):
    model = torch.nn.LSTM(5, 6, layers, bias, batch_first)
    names, shapes = zip(*((n, tuple(w.shape)) for n, w in model.named_parameters()), strict=True)
    width = len(names) // layers

    def ours(x, hidden, cell, *flat):
        weights = [flat[i : i + width] for i in range(0, len(flat), width)]
        result, state = nn.lstm(x, weights, (hidden, cell), batch_first=batch_first)
        return result, *state

    def theirs(x, hidden, cell, *flat):
        weights = dict(zip(names, flat, strict=True))
        result, state = torch.func.functional_call(model, weights, (x, (hidden, cell)))
        return result, *state

    state = (layers, 4 if batch_first else 3, 6)
    compare(cases, ours, theirs, *floats(cases, (4, 3, 5), state, state, *shapes, low=-1, high=1))


@pytest.mark.many_kernels
def test_attention_between_two_sequences(cases):
    seen = np.tri(5, 7, 1, dtype=bool)

    def ours(*arrays):
        return nn.multi_head_attention(*arrays, num_heads=3, mask=plait.asarray(seen))

    def theirs(q, k, v, weight, bias, out_weight, out_bias):
        inputs = (each.transpose(0, 1) for each in (q, k, v))
        weights = weight, bias, None, None, False, 0, out_weight, out_bias
        result, _ = F.multi_head_attention_forward(*inputs, 12, 3, *weights, attn_mask=~twin(seen))
        return result.transpose(0, 1)

    shapes = (2, 5, 12), (2, 7, 12), (2, 7, 12), (36, 12), (36,), (12, 12), (12,)
    compare(cases, ours, theirs, *floats(cases, *shapes, low=-1, high=1))


@pytest.mark.parametrize("split", [False, True])
def test_positional_encodings(cases, split):
    def join(first, second):
        return torch.stack([first, second], -2 if split else -1).flatten(-2)

    def angles(positions):
        return positions[..., None] * 100 ** (torch.arange(4).double() / -4)

    def rotate(x, positions):
        pairs = torch.complex(*(x.chunk(2, -1) if split else (x[..., ::2], x[..., 1::2])))
        turned = pairs * torch.exp(1j * angles(positions))
        return join(turned.real, turned.imag)

    options = {"base": 100, "split_halves": split}
    x, positions = floats(cases, (2, 3, 5, 8), (2, 1, 5))
    compare(cases, lambda x, p: nn.rotary_encoding(x, p, **options), rotate, x, positions)
    compare(
        cases, lambda x: nn.rotary_encoding(x, **options), lambda x: rotate(x, torch.arange(5)), x
    )
    table = angles(torch.arange(9))
    assert_near(
        nn.sinusoidal_encoding(plait.arange(9), 8, **options), join(table.sin(), table.cos())
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        (nn.mse_loss, F.mse_loss, {}),
        (nn.mse_loss, F.mse_loss, {"reduction": "none"}),
        (nn.huber_loss, F.huber_loss, {"delta": 0.7, "reduction": "sum"}),
        (nn.binary_cross_entropy_with_logits, F.binary_cross_entropy_with_logits, {}),
        (nn.kl_divergence, F.kl_div, {"reduction": "batchmean"}),
        (nn.kl_divergence, F.kl_div, {"reduction": "none", "log_target": True}),
    ],
)
def test_elementwise_losses(cases, ours, theirs, options):
    x, target = *floats(cases, (5, 7)), *floats(cases, (5, 7), low=0.01, high=1)
    x[0, :3] = 0, -200, 200
    compare(cases, lambda *a: ours(*a, **options), lambda *a: theirs(*a, **options), x, target)


def test_weighted_binary_cross_entropy(cases):
    x, (weight, boost) = floats(cases, (5, 7))[0], floats(cases, (5, 1), (7,), low=0.5)
    target = cases.values("bool", (5, 7))
    compare(
        cases,
        lambda x, t: nn.binary_cross_entropy_with_logits(
            x, t, plait.asarray(weight), pos_weight=plait.asarray(boost)
        ),
        lambda x, t: F.binary_cross_entropy_with_logits(
            x, t.double(), twin(weight).detach(), pos_weight=twin(boost).detach()
        ),
        x,
        target,
    )


@pytest.mark.parametrize("kind", ["classes", "smoothed", "probabilities", "nll"])
@pytest.mark.parametrize(
    ("shape", "is_weighted", "reduction"),
    [
        ((7,), False, "sum"),
        ((9, 10), False, "mean"),
        ((4, 5, 3), True, "mean"),
        ((3, 8192), True, "none"),
        ((3, 8193), False, "mean"),
        ((3, 12288), True, "sum"),
    ],
)
def test_losses_over_classes(cases, kind, shape, is_weighted, reduction):
    axis = min(1, len(shape) - 1)
    x = floats(cases, shape)[0] * 5 + 1000
    options = {"reduction": reduction}
    if kind == "probabilities":
        target = floats(cases, shape, low=0)[0]
    else:
        target = cases.values("int64", shape[:axis] + shape[axis + 1 :], 0, shape[axis])
        options["ignore_index"] = -100 if is_weighted else 3
        target.flat[1:2] = options["ignore_index"]
        target.flat[0] = shape[axis] - 1
    if kind == "smoothed" or (kind == "probabilities" and is_weighted):
        options["label_smoothing"] = 0.2
    if kind == "classes" and shape[axis] > 5000:
        x[0, :5000] = -np.inf
    weight = floats(cases, (shape[axis],), low=0.5)[0]
    name = "nll_loss" if kind == "nll" else "cross_entropy"
    weights = (plait.asarray(weight), twin(weight).detach()) if is_weighted else (None, None)
    compare(
        cases,
        lambda x, t: getattr(nn, name)(x, t, weights[0], **options),
        lambda x, t: getattr(F, name)(x, t, weights[1], **options),
        x,
        target,
    )


@pytest.mark.parametrize("normal", [False, True])
def test_initial_weights(normal):
    def reference(scheme, **options):
        fill = getattr(torch.nn.init, f"{scheme}_{'normal' if normal else 'uniform'}_")
        return fill(torch.empty(shape), **options).numpy()

    shape = (200, 50, 3)
    for ours, theirs in [
        (nn.kaiming(1, shape, normal=normal), reference("kaiming")),
        (nn.kaiming(1, shape, normal=normal, mode="fan_out"), reference("kaiming", mode="fan_out")),
        (nn.xavier(1, shape, normal=normal, gain=3), reference("xavier", gain=3)),
    ]:
        assert_same_distribution(np.asarray(ours), theirs)


def assert_same_distribution(got, expected):
    levels = [0.02, 0.25, 0.5, 0.75, 0.98]
    bound = 16 * expected.std() / math.sqrt(expected.size)
    assert np.abs(np.quantile(got, levels) - np.quantile(expected, levels)).max() <= bound


class Residual(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.full((size,), 0.5))
        self.norm = torch.nn.LayerNorm(size)
        self.attention = torch.nn.MultiheadAttention(size, 2, batch_first=True)
        self.lstm = torch.nn.LSTM(size, size, 2, batch_first=True)

    def forward(self, x):
        y = self.norm(x)
        hidden = torch.ones(x.shape[1], x.shape[1], dtype=bool).triu(1)
        return x + self.scale * self.lstm(self.attention(y, y, y, attn_mask=hidden)[0])[0]


def residual(size):
    return nn.Custom(
        lambda call, x: x + call("scale") * call("lstm", call("attention", call("norm", x))),
        scale=nn.Weight(size, mean=0.5),
        norm=nn.LayerNorm(size),
        attention=nn.Attention(size, 2, causal=True),
        lstm=nn.LSTM(size, size, 2, batch_first=True),
    )


def text_models(size):
    T = torch.nn
    return (
        nn.Sequential(nn.Embedding(9, size), residual(size), nn.RMSNorm(size, eps=0.1)),
        T.Sequential(T.Embedding(9, size), Residual(size), T.RMSNorm(size, eps=0.1)),
    )


def image_models(size):
    T = torch.nn
    ours = nn.Sequential(
        nn.Conv(2, size, (3, 3), padding=1, groups=2, bias=False),
        nn.Sequential(nn.Custom(lambda call, x: call("0", x), **{"0": nn.BatchNorm(size)})),
        nn.Function(nn.gelu),
        nn.MaxPool((2, 2)),
        nn.ConvTranspose(size, 3, (2, 2), stride=2),
        nn.AvgPool((3, 3), stride=2, padding=1, count_include_pad=False),
        nn.Flatten(),
        nn.Linear(27, size),
    )
    return ours, T.Sequential(
        T.Conv2d(2, size, 3, padding=1, groups=2, bias=False),
        T.Sequential(T.Sequential(T.BatchNorm2d(size))),
        T.GELU(),
        T.MaxPool2d(2),
        T.ConvTranspose2d(size, 3, 2, stride=2),
        T.AvgPool2d(3, 2, 1, count_include_pad=False),
        T.Flatten(),
        T.Linear(27, size),
    )


@pytest.mark.parametrize("models", [text_models, image_models])
def test_modules_name_and_draw_weights_as_pytorch_does(models):
    torch.manual_seed(0)
    ours, theirs = models(48)
    expected = {n: w.numpy() for n, w in theirs.state_dict().items() if w.is_floating_point()}
    trained = dict(theirs.named_parameters())
    described = [(name, nn.WeightInfo(w.shape, name in trained)) for name, w in expected.items()]
    assert list(ours.weights.items()) == described
    weights = ours.initialize(3)
    for name, weight in weights.items():
        assert_same_distribution(np.asarray(weight), expected[name])
    drawn = [np.asarray(w).flat[0] for n, w in weights.items() if expected[n].std() > 0]
    assert len(set(drawn)) == len(drawn)


@pytest.mark.many_kernels
@pytest.mark.parametrize(
    ("models", "training"), [(text_models, True), (image_models, True), (image_models, False)]
)
def test_modules_compute_as_pytorch_does(cases, models, training):
    ours, theirs = models(6)
    weights = ours.initialize(4)
    theirs.load_state_dict({name: twin(np.asarray(w)) for name, w in weights.items()})
    theirs.double().train(training)
    names = [name for name, info in ours.weights.items() if info.trained]
    x = cases.values("int64", (2, 4), 0, 9)
    if models is image_models:
        x = floats(cases, (3, 2, 6, 6))[0]
    updated = {}

    def run(x, *arrays):
        given = weights | dict(zip(names, arrays, strict=True))
        return ours(given, x, training=training, updated=updated)

    def reference(x, *tensors):
        return torch.func.functional_call(theirs, dict(zip(names, tensors, strict=True)), x)

    compare(cases, run, reference, x, *(np.asarray(weights[name]) for name in names), ulps=100)
    assert set(updated) == (set(weights) - set(names) if training else set())
    for name, got in updated.items():
        assert_near(got, theirs.state_dict()[name])


def test_a_child_that_is_applied_again(cases):
    def thrice(call, x):
        return plait.stack([call("child", x * factor) for factor in (1, 2, 3)])

    drop = nn.Custom(thrice, child=nn.Dropout())
    run = plait.compile(lambda x, key: drop({}, x, training=True, key=key))
    is_kept = np.asarray(run(plait.ones(4000), 1)) != 0
    assert abs(is_kept.all(0).mean() - 1 / 8) < 0.03

    x, updated = floats(cases, (5, 2))[0], {}
    ours, theirs = nn.Custom(thrice, child=nn.BatchNorm(2)), torch.nn.BatchNorm1d(2).double()
    ours(ours.initialize(0), plait.asarray(x), training=True, updated=updated)
    for factor in (1, 2, 3):
        theirs(twin(x) * factor)
    assert_near(updated["child.running_var"], theirs.running_var)


def test_mistakes_are_explained():
    x = plait.ones((2, 3))
    net = nn.Sequential(first=nn.Linear(3, 4), broken=nn.Function(lambda x: 1 // 0))
    weights = net.initialize(0)
    with pytest.raises(ZeroDivisionError):
        net(weights, x)
    with pytest.raises(ValueError, match=r'"first.bias" must have shape \(4,?\)'):
        net(weights | {"first.bias": x}, x)
    with pytest.raises(ValueError, match="reduction"):
        nn.mse_loss(x, x, reduction="average")
    with pytest.raises(ValueError, match="key"):
        nn.Dropout()({}, x, training=True)
    with pytest.raises(ValueError, match="groups"):
        nn.Conv(3, 4, (3,), groups=2)
    with pytest.raises(ValueError, match="positive"):
        nn.Conv(3, 4, (3,), stride=0)
    with pytest.raises(TypeError, match="each spatial axis"):
        nn.Conv(3, 4, 3)
    with pytest.raises(TypeError, match="not a module"):
        nn.Sequential(plait.relu)


def test_one_hot():
    labels = [[2, 0], [1, 2]]
    assert_equal(nn.one_hot(labels, 4), F.one_hot(torch.tensor(labels), 4).numpy())
    assert nn.one_hot(3, 2, dtype=plait.float32).tolist() == [0.0, 0.0]
