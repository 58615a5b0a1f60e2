"""Seeded random programs over a pool of arrays, which can be run with any placement of them.

A step takes a `Run` and an array of real floats, and gives one or more arrays. Whatever compares or
rounds gets noise first, so that rounding errors do not decide.
"""

import math

import numpy as np

import plait as P
from plait import fft, image, linalg, nn

REFUSALS = (ValueError, TypeError, IndexError, P.UnsupportedError)


class Run:
    """One run of the program `seed`. `place` uploads a NumPy array, `disturb` sees each result."""

    def __init__(self, seed, dtype, place, disturb):
        self.rng = np.random.default_rng(seed)
        self.dtype, self.place, self.disturb = np.dtype(dtype), place, disturb
        self.pool, self.log = [], []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def int(self, low, high):
        return int(self.rng.integers(low, max(high, low) + 1))

    def size(self):
        return self.pick(1, 2, 3, 4, 5, 6, 6, 8, 9, 12, self.int(0, 40))

    def axis(self, x):
        return self.int(0, x.ndim - 1)

    def order(self, count):
        return tuple(self.rng.permutation(count).tolist())

    def axes(self, x):
        return self.order(x.ndim)[: self.int(1, x.ndim)]

    def new(self, *shape):
        return self.place(self.rng.uniform(-1, 1, shape).astype(self.dtype))

    def ints(self, limit, *shape):
        return self.place(self.rng.integers(0, max(limit, 1), shape).astype("int32"))

    def like(self, x):
        """Another array of the pool, or a new one, that broadcasts to `x`."""
        if self.int(0, 2):
            return self.same(x)
        return self.new(*[self.pick(size, size, 1) for size in x.shape[self.int(0, x.ndim) :]])

    def same(self, x):
        peers = [y for y in self.pool if y.size == x.size and y is not x]
        return self.pick(*peers).reshape(x.shape) if peers else self.new(*x.shape)

    def noisy(self, x):
        return x + self.new(*x.shape)

    def levels(self, x):
        return P.floor(self.noisy(x) * 2).astype(P.int32)

    def shaped(self, x, rank):
        """`x` itself if it has that rank, or else some reshape of it."""
        if x.ndim == rank and self.int(0, 3):
            return x
        shape, rest = [], x.size
        for _ in range(rank - 1):
            shape.append(self.pick(*[n for n in range(1, 13) if rest % n == 0]))
            rest //= shape[-1]
        return x.reshape([(*shape, rest)[i] for i in self.order(rank)])

    def range(self, size):
        ends = sorted(self.int(0, size) for _ in range(2))
        step = self.pick(1, 1, 1, 2, 3, -1, -1, -2)
        start, stop = (self.pick(None, end) for end in ends[:: 1 if step > 0 else -1])
        return slice(start, stop, step)

    def key(self, x):
        return tuple(
            self.pick(slice(None), self.range(size), self.range(size), self.int(0, size - 1))
            for size in x.shape
        )

    def resized(self, x, axis, size):
        return (*x.shape[:axis], size, *x.shape[axis + 1 :])

    def keep(self, name, value):
        self.log.append((name, value))
        if P.isdtype(value.dtype, "complex floating"):
            value = P.real(value) + P.imag(value) * 0.5
        value = value.astype(getattr(P, self.dtype.name))
        if name not in ARRANGING or self.int(0, 3) == 0:
            value = value / P.sqrt(1 + value * value * 0.25)
        if value.size <= 3000:
            self.pool.append(self.disturb(value))

    def run(self, inputs, names, length):
        self.pool += inputs
        for _ in range(length):
            name = self.pick(*names)
            x = self.pick(self.pool[-1], self.pool[-1], self.pick(*self.pool))
            try:
                results = STEPS[name](self, x if x.size > 1 or self.int(0, 3) == 0 else inputs[0])
            except REFUSALS as error:
                self.log.append((name, error))
                continue
            for value in results if isinstance(results, (tuple, list)) else [results]:
                self.keep(name, value)
        return sum(P.sum(value * self.new(*value.shape)) for value in self.pool[-3:])


def update(r, x):
    key = r.key(x)
    value = r.pick(r.same(x)[key], r.like(x[key]), 0.5)
    return r.pick(P.index_update, P.index_add)(x, key, value)


def concat(r, x):
    axis = r.axis(x)
    pieces = [
        r.pick(x, r.same(x), r.new(*r.resized(x, axis, r.int(0, 3))))
        for _ in range(r.pick(1, 2, 2, 3, 10))
    ]
    return P.concat(pieces, axis=axis)


def stencil(r, x):
    x = P.moveaxis(x, r.axis(x), 0)
    inner = x[:-2] - 2 * x[1:-1] + x[2:]
    return r.pick(inner, P.index_update(x, slice(1, -1), inner))


def reduction(*functions, prepare=lambda r, x: x):
    def step(r, x):
        axes = r.pick(None, r.axes(x), r.axes(x))
        return r.pick(*functions)(prepare(r, x), axis=axes, keepdims=r.pick(True, False))

    return step


def along(*functions, prepare=lambda r, x: x):
    return lambda r, x: r.pick(*functions)(prepare(r, x), axis=r.axis(x))


def product(r, x):
    x = r.shaped(x, r.int(1, 4))
    other = r.new(*x.shape[r.int(0, 2) : -2], x.shape[-1], r.size())
    return r.pick(x @ other, other.mT @ x.mT, x @ r.same(x).mT) if x.ndim > 1 else x @ other


def einsum(r, x):
    x = r.shaped(x, 3)
    result = "".join("abcd"[i] for i in r.order(4)[: r.int(0, 4)])
    return P.einsum(f"abc,cda->{result}", x, r.new(x.shape[2], r.int(1, 4), x.shape[0]))


def take(r, x):
    axis = r.axis(x)
    if r.int(0, 1):
        return P.take(x, r.ints(x.shape[axis], r.size()), axis=axis)
    return P.take_along_axis(x, r.ints(x.shape[axis], *r.resized(x, axis, r.size())), axis=axis)


def fancy(r, x):
    count = r.size()
    key = tuple(r.pick(r.range(size), r.ints(size, count)) for size in x.shape)
    return x[key], P.index_add(x, key, r.like(x[key]))


def masked(r, x):
    mask = r.new(*x.shape[: r.int(1, x.ndim)]) > 0
    return x[mask], P.index_update(x, mask, r.like(x[mask])), *P.nonzero(mask)


def scatter(r, x):
    axis = r.axis(x)
    values = r.pick(r.noisy(r.same(x)), r.new(*r.resized(x, axis, r.size())))
    function = r.pick(P.scatter_add, P.scatter_add, P.scatter_max, P.scatter_min)
    return function(x, r.ints(x.shape[axis], *values.shape), values, axis=axis)


def shuffle(r, x):
    axis = r.axis(x)
    return P.scatter(r.same(x), P.argsort(r.new(*x.shape), axis=axis), x, axis=axis)


def window(r, x):
    axis = r.axis(x)
    length = r.int(0, x.shape[axis])
    start = r.ints(x.shape[axis] - length + 1)
    return P.window_update(r.same(x), start, P.window(x, start, length, axis=axis), axis=axis)


def by_key(r, x):
    axis = r.axis(x)
    function = r.pick(P.scan_by_key, P.reduce_by_key)
    return function(r.ints(2, x.shape[axis]), r.noisy(x), axis=axis, op=r.pick("sum", "max"))


def fourier(r, x):
    z = P.complex(x, r.same(x))
    function, value = r.pick((fft.fft, z), (fft.ifft, x), (fft.rfft, x), (fft.irfft, z))
    function, value = r.pick((function, value), (function, value), (fft.dct, x))
    return function(value, n=r.pick(None, r.size() + 1), axis=r.axis(x))


def sparse(r, x):
    x = r.shaped(x, r.int(1, 2))
    starts = np.cumsum([0, *r.rng.integers(0, 4, r.size())]).astype("int32")
    count = int(starts[-1])
    return P.csr_matmul(r.place(starts), r.ints(x.shape[0], count), r.new(count) * P.mean(x), x)


def convolution(r, x):
    rank = r.int(1, 2)
    x, taps = r.shaped(x, rank + 2), [r.int(1, 3) for _ in range(rank)]
    options = {"stride": r.int(1, 2), "padding": r.int(0, 2), "dilation": r.int(1, 2)}
    filters, groups = r.int(1, 4), r.pick(1, x.shape[1] or 1)
    if r.int(0, 2):
        weight = r.new(filters * groups, x.shape[1] // groups, *taps) * P.mean(x)
        function = nn.conv1d if rank == 1 else nn.conv2d
    else:
        weight = r.new(x.shape[1], filters, *taps) * P.mean(x)
        function = nn.conv_transpose1d if rank == 1 else nn.conv_transpose2d
    return function(x, weight, r.new(filters * groups), groups=groups, **options)


def pooling(r, x):
    function = r.pick(nn.max_pool2d, nn.avg_pool2d)
    return function(r.noisy(r.shaped(x, 4)), r.int(2, 3), r.int(1, 2), r.int(0, 1))


def attention(r, x):
    x = r.shaped(x, r.int(2, 4))
    mask = r.pick(None, r.new(x.shape[-2], x.shape[-2]))
    return nn.attention(x, r.same(x), r.same(x), mask, causal=r.pick(False, True))


def norm(r, x):
    x = r.noisy(r.shaped(x, r.int(2, 3)))
    if r.int(0, 1):
        return r.pick(nn.layer_norm, nn.rms_norm)(x, r.new(x.shape[-1]), eps=0.01)
    mean, weight = r.new(x.shape[1]), r.new(x.shape[1])
    return nn.batch_norm(x, mean, mean + 2, weight, training=r.pick(True, False), eps=0.01)


def classify(r, x):
    x = r.shaped(x, 2)
    target, weight = r.ints(x.shape[1], x.shape[0]), r.pick(None, r.new(x.shape[1]) + 2)
    return nn.cross_entropy(x, target, weight, reduction=r.pick("sum", "none"))


def draw(r, x):
    key, where = r.int(0, 99), {"device": x.device}
    return (
        x + P.random.uniform(key, x.shape, dtype=x.dtype, **where),
        nn.dropout(x, key=key),
        P.random.permutation(key, x, axis=r.axis(x)),
        P.random.binomial(key, r.ints(9, *x.shape), 0.5),
    )


def algebra(r, x):
    x = r.shaped(x, 3)[:, :5, :6]
    steps = P.arange(1, x.shape[1] + 1, dtype=x.dtype, device=x.device)
    a = x @ x.mT * 0.05 + P.eye(x.shape[1], dtype=x.dtype, device=x.device) * steps
    functions = linalg.cholesky, linalg.inv, linalg.det, linalg.eigvalsh, linalg.svdvals
    return r.pick(*functions, lambda a: linalg.solve(a, x), lambda a: abs(linalg.qr(a)[1][:, 0]))(a)


def sample(r, x):
    x = r.shaped(x, r.int(3, 4))[..., :4]
    points = r.new(*x.shape[:-3], r.size(), r.int(1, 3), 2) * 6 + P.mean(x)
    address = r.pick("clamp", "repeat", "mirror", "border")
    return image.sample(x, points, filter=r.pick("linear", "nearest", "cubic"), address=address)


def resample(r, x):
    x = r.shaped(x, r.int(3, 4))[..., :4]
    sizes, address = (r.size(), r.size()), r.pick("clamp", "repeat", "mirror", "border")
    return r.pick(
        lambda: image.resize(x, sizes, filter=r.pick("linear", "nearest", "cubic")),
        lambda: image.gaussian_blur(x, 0.6, address=address),
        lambda: image.box_blur(x, 3, address=address),
        lambda: image.spline_filter(x, address=address),
        lambda: image.warp_affine(x, r.new(*x.shape[:-3], 2, 3), sizes, address=address),
    )()


def narrow(r, x):
    """Small whole numbers, whose sums are exact in any order."""
    small = (r.levels(x) % 3).astype(r.pick(P.float16, P.bfloat16, P.uint8, P.int16, P.bool))
    function = r.pick(P.sum, P.cumulative_sum, P.max, P.flip, P.sort)
    return function(small, axis=r.axis(x)).astype(P.float32)


PAD_MODES = "constant", "edge", "reflect", "wrap"
ARRANGING = {
    "index": lambda r, x: x[r.key(x)],
    "slice": lambda r, x: x[tuple(r.range(size) for size in x.shape)],
    "flip": lambda r, x: P.flip(x, axis=r.axes(x)),
    "permute": lambda r, x: P.permute_dims(x, r.order(x.ndim)),
    "reshape": lambda r, x: r.shaped(x, r.int(1, 4)),
    "expand": along(P.expand_dims),
    "broadcast": lambda r, x: P.broadcast_to(
        x, (*[r.int(1, 3)] * r.int(0, 1), *[r.size() if n == 1 else n for n in x.shape])
    ),
    "diagonal": lambda r, x: P.diagonal(x, offset=r.int(-2, 2)),
    "update": update,
    "concat": concat,
    "stack": lambda r, x: P.stack([x, r.same(x)], axis=r.int(0, x.ndim)),
    "pad": lambda r, x: P.pad(x, [(r.int(0, 2), r.int(0, 2)) for _ in x.shape], r.pick(*PAD_MODES)),
    "roll": lambda r, x: P.roll(x, r.int(-5, 5), axis=r.pick(None, r.axis(x))),
    "tile": lambda r, x: P.tile(x, [r.int(1, 2) for _ in x.shape]),
    "repeat": lambda r, x: P.repeat(x, r.int(0, 3), axis=r.axis(x)),
    "triangle": lambda r, x: r.pick(P.tril, P.triu)(x, k=r.int(-1, 1)),
    "arithmetic": lambda r, x: r.pick(P.add, P.subtract, P.multiply)(x, r.like(x)) * 0.5,
    "stencil": stencil,
}
COMPUTING = {
    "unary": lambda r, x: r.pick(P.sin, P.tanh, P.square, P.sigmoid, nn.gelu)(x),
    "where": lambda r, x: P.where(r.noisy(x) > 0, x, r.like(x)),
    "complex": lambda r, x: P.complex(x, r.like(x))[r.key(x)] ** 2,
    "complex sum": along(P.sum, P.cumulative_sum, prepare=lambda r, x: x * 1j + r.same(x)),
    "sum": reduction(P.sum, P.sum, P.mean, P.prod, P.var),
    "extreme": reduction(P.max, P.min, P.median, prepare=Run.noisy),
    "count": reduction(P.any, P.all, P.count_nonzero, P.mode, P.sum, prepare=Run.levels),
    "argmax": along(P.argmax, P.argmin, P.argsort, P.cumulative_min, prepare=Run.levels),
    "scan": along(P.cumulative_sum, P.cumulative_sum, P.softmax, P.log_softmax, P.diff),
    "running product": along(P.cumulative_prod, prepare=lambda r, x: 1 + P.sin(x) * 0.01),
    "order": along(P.sort, P.cumulative_max, prepare=Run.noisy),
    "top": lambda r, x: P.top_k(r.noisy(x), r.int(0, 3), axis=r.axis(x)),
    "unique": lambda r, x: P.unique_all(r.levels(x)),
    "search": lambda r, x: P.searchsorted(P.sort(r.new(r.size())), r.noisy(x)),
    "bincount": lambda r, x: P.bincount(r.ints(6, x.size), x.reshape(-1)),
    "loss": lambda r, x: r.pick(nn.mse_loss, nn.huber_loss)(x, r.same(x), reduction="sum"),
    "embedding": lambda r, x: nn.embedding(r.ints(len(x), r.size(), 2), x.reshape(len(x), -1)),
    "fftn": lambda r, x: r.pick(fft.fftn, fft.rfftn)(x, axes=r.axes(x), norm="ortho"),
}
LONGER = (
    *(product, einsum, take, fancy, masked, scatter, shuffle, window, by_key, fourier, sparse),
    *(convolution, pooling, attention, norm, classify, draw, algebra, sample, resample, narrow),
)
STEPS = ARRANGING | COMPUTING | {step.__name__: step for step in LONGER}


def run_program(seed, dtype, place, disturb=lambda x: x, length=8):
    """Each step's name with its result or refusal, and then some gradients of the last results."""
    r = Run(seed, dtype, place, disturb)
    shape = [r.size() for _ in range(r.int(1, 3))]
    inputs = [r.new(*shape), r.new(*shape) if math.prod(shape) else r.new(4, 3)]
    names = r.pick([*ARRANGING], [*STEPS], [*STEPS], [*ARRANGING, *[r.pick(*STEPS)] * 12])

    def loss(inputs):
        return r.run(inputs, names, length)

    def slope(inputs):
        return sum(P.sum(each * r.new(*each.shape)) for each in P.grad(loss)(inputs))

    function = r.pick(lambda x: [loss(x)], P.grad(loss), P.grad(loss), P.grad(slope))
    try:
        results = function(inputs)
    except REFUSALS as error:
        results = [error]
    return r.log + [("end", value) for value in results]
