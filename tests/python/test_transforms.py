"""Gradients, compiled functions and custom kernels."""

import collections
import gc

import numpy as np
import pytest
from support import assert_close, assert_equal

import plait

Pair = collections.namedtuple("Pair", ["first", "second"])


def test_gradients_follow_the_arguments_structure(device):
    def loss(parameters, x, *, power):
        pair = parameters["pair"]
        return plait.sum(pair.first * x**power) + pair.second * parameters["count"]

    x = plait.asarray([1.0, 2.0])
    parameters = {"pair": Pair(x * 3, 0.5), "count": plait.asarray(7), "name": "model"}
    value, (tree, of_x) = plait.value_and_grad(loss, (0, 1))(parameters, x, power=2)
    assert (float(value), of_x.tolist()) == (30.5, [6, 24])
    assert (tree["pair"].first.tolist(), float(tree["pair"].second)) == ([1, 4], 7)
    assert tree["count"] is tree["name"] is None


def test_gradients_of_gradients(device):
    assert float(plait.grad(plait.grad(lambda x: x**3))(2.0)) == 12


def test_arrays_made_inside_outlive_the_call():
    seen = []

    def loss(x):
        x[0] = 0
        seen.extend([x, x * 2, plait.asarray([5.0])])
        return plait.sum(x * x), {"largest": float(plait.max(x)), "next": x + 1}

    x = plait.asarray([1.0, 2.0])
    gradient, extra = plait.grad(loss, has_aux=True)(x)
    assert (x.tolist(), gradient.tolist()) == ([1, 2], [0, 4])
    assert (extra["largest"], extra["next"].tolist()) == (2, [1, 3])
    assert [y.tolist() for y in seen] == [[0, 2], [0, 4], [5]]


def test_vjp_and_stop_gradient(device):
    def function(x, y):
        return {"product": x * plait.stop_gradient(y), "sum": x + y, "unused": y * y}

    x, y = plait.asarray([1.0, 2.0]), plait.asarray([3.0, 4.0])
    outputs, gradients = plait.vjp(function, (x, y), {"sum": 10, "unused": None, "product": x})
    assert outputs["product"].tolist() == [3, 8]
    assert [each.tolist() for each in gradients] == [[13, 18], [10, 10]]
    with pytest.raises(ValueError, match="structure"):
        plait.vjp(function, (x, y), x)


def test_custom_gradients():
    @plait.custom_gradient(lambda x, scale, value, cotangent: (cotangent * scale * value, None))
    def rounded(x, scale):
        return plait.round(x)

    def loss(x):
        y = rounded(x, 10)
        gc.collect()
        return plait.sum(y)

    x = plait.asarray([1.2, 2.7])
    assert plait.grad(loss)(x).tolist() == [10, 30]
    assert plait.compile(plait.grad(loss))(x).tolist() == [10, 30]


class Mine(BaseException):
    pass


def fail(*_):
    raise Mine("from the callback")


@pytest.mark.parametrize(
    "transformed",
    [
        plait.grad(fail),
        plait.compile(fail),
        plait.compile(plait.grad(plait.compile(fail))),
        plait.grad(plait.custom_gradient(fail)(plait.sin)),
        plait.grad(plait.Elementwise("f32 same(f32 x) { return x; }", gradient=fail)),
    ],
)
def test_an_exception_comes_out_intact(transformed):
    with pytest.raises(Mine, match="from the callback") as caught:
        transformed(plait.ones(()))
    assert caught.traceback[-1].name == "fail"


def test_misuse():
    x = plait.ones(2)
    with pytest.raises(ValueError, match="one element"):
        plait.grad(plait.sin)(x)
    with pytest.raises(TypeError, match="one float"):
        plait.grad(lambda y: None)(x)
    with pytest.raises(TypeError, match="argnums"):
        plait.grad(plait.sum, 1)(x)
    with pytest.raises(plait.TraceError):
        plait.compile(lambda y: y if y[0] > 0 else -y)(x)
    with pytest.raises(ValueError, match="twice"):
        plait.compile(lambda state: (state, None), state=[x, x])()
    with pytest.raises(TypeError, match="pair"):
        plait.grad(plait.sin, has_aux=True)(x)


def test_only_the_arrays_of_a_state_change():
    state = [plait.ones(2), 3]
    plait.compile(lambda state: ([state[0] * state[1], 3], None), state=state)()
    assert state[0].tolist() == [3, 3]
    with pytest.raises(TypeError, match="3 is not one"):
        plait.compile(lambda state: ([state[0], state[1] + 1], None), state=state)()


def test_compile_traces_once_for_each_shape(device):
    traces = []

    @plait.compile(static="axis")
    def function(inputs, scale, axis, label="none"):
        traces.append(repr(inputs))
        scale *= 2
        return {"sum": plait.sum(inputs["x"] * scale, axis=axis), "label": label}

    x = plait.asarray([[1.0, 2.0], [3.0, 4.0]])
    first, second = function({"x": x}, 0.5, 0), function({"x": x + 1}, 1.5, 0)
    assert (first["sum"].tolist(), second["sum"].tolist(), len(traces)) == ([4, 6], [18, 24], 1)
    assert function({"x": x}, 0.5, 1, label="rows")["label"] == "rows"
    assert function({"x": x[:1]}, 0.5, 0)["sum"].tolist() == [1, 2]
    assert len(traces) == 3


def test_compile_tells_static_zeros_apart():
    signed = plait.compile(lambda x, sign: plait.copysign(x, sign), static="sign")
    assert [float(signed(plait.ones(()), sign)) for sign in (0.0, -0.0)] == [1, -1]


def test_compile_with_many_outputs_or_a_scalar_one():
    spread = plait.compile(lambda x, n: [n + 1, *(x + i for i in range(20))])
    for n in range(2):
        count, *arrays = spread(plait.zeros(()), n)
        assert (int(count), [float(y) for y in arrays]) == (n + 1, list(range(20)))


def test_compile_updates_state_in_place(device):
    state = {"w": plait.zeros(3), "steps": plait.zeros((), dtype=plait.int32)}
    target, earlier = plait.asarray([1.0, 2.0, 3.0]), state["w"][:]

    @plait.compile(state=state)
    def step(state, rate):
        loss, gradient = plait.value_and_grad(lambda w: plait.sum((w - target) ** 2))(state["w"])
        return {"steps": state["steps"] + 1, "w": state["w"] - rate * gradient}, loss

    losses = [step(0.25), step(0.25)]
    before = device.stats()
    losses.append(step(0.5))
    assert device.stats().replays == before.replays + 1
    assert device.stats().kernels_built == before.kernels_built
    assert [float(loss) for loss in losses] == [14, 3.5, 0.875]
    assert (state["w"].tolist(), int(state["steps"])) == ([1, 2, 3], 3)
    assert earlier.tolist() == [0, 0, 0]


def test_compile_follows_the_devices():
    other = plait.Device("cpu", no_fusion=True)
    make = plait.compile(lambda value: plait.full(2, value))
    assert make(1.0).device != other
    with plait.default_device(other):
        assert make(1.0).device == other
    total = plait.zeros(2, device=other)
    plait.compile(lambda state, x: (state + x, None), state=total)(np.float32([1, 2]))
    assert total.tolist() == [1, 2]


def test_keys_and_windows_change_without_a_trace(device):
    @plait.compile
    def draw(key, start):
        return plait.window(plait.random.uniform(plait.random.fold_in(key, 1), 8), start, 2)

    for key, start in ((1, 0), (2, 5)):
        expected = plait.random.uniform(plait.random.fold_in(key, 1), 8)[start : start + 2]
        assert_equal(draw(key, start), np.asarray(expected))


def test_elementwise_functions(cases):
    source = "const f32 K = 1; f32 softplus(f32 x, f32 y) { return K * log1p(exp(x)) + y; }"
    softplus = plait.Elementwise(source, constants={"K": 2})
    x, a = cases.array("float32", (3, 5))
    assert_close(softplus(x, 1), 2 * np.log1p(np.exp(a)) + 1)
    assert_close(plait.grad(lambda y: plait.sum(softplus(y, 1)))(x), 2 / (1 + np.exp(-a)), ulps=8)
    with pytest.raises(plait.KernelError, match="1:"):
        plait.Elementwise("f32 broken(")


SCALE = """
const buffer f32 x; buffer f32 y; param f32 a;
kernel(64) void scale() {
    const u32 i = group_id.x * group_size + thread_id;
    if (i < count(x)) y[i] = a * x[i];
}"""


@pytest.mark.everywhere
def test_kernels(cases):
    scale = plait.Kernel(SCALE, gradient=lambda x, y, a, result, weight: (weight * a, None, None))
    x, a = cases.array("float32", (100,))
    assert_equal(scale(x, plait.empty(100), 2, groups=2), a * 2)
    gradient = plait.grad(lambda y: plait.sum(scale(y, plait.empty(100), 3, groups=2)))(x)
    assert gradient.tolist() == [3] * 100
    with pytest.raises(ValueError, match="argument"):
        scale(x, groups=2)


NATIVE = {
    "cuda": 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }',
    "opencl": "__kernel void twice(__global float *x) { x[get_global_id(0)] *= 2; }",
    "wgsl": """@group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(4)
        fn twice(@builtin(local_invocation_index) i: u32) { x[i] *= 2.0; }""",
}


@pytest.mark.everywhere
def test_native_kernels(device):
    language = {"cuda": "cuda", "opencl": "opencl"}.get(device.backend, "wgsl")
    twice = plait.NativeKernel(
        NATIVE[language], language=language, entry="twice", signature="buffer f32 x;", group_size=4
    )
    x = plait.asarray([1.0, 2.0, 3.0, 4.0])
    if device.backend in ("cpu", "vulkan"):
        with pytest.raises(plait.UnsupportedError):
            twice(x, groups=1)
    else:
        assert twice(x, groups=1).tolist() == [2, 4, 6, 8]
