"""Seeded random graphs, against the CPU provider. $BENNU_MODELS sets how many."""

import os

import numpy as np
import pytest

from support import Model, noise, on_cpu, placed


class Chain:
    """Applies random operators to one value, whose shape it asks the CPU for."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.m = Model(self.pick(13, 22))
        self.x = self.m.Tanh(self.m.input(self.noise(*self.sizes(self.pick(2, 3, 4, 4), 13))))
        self.earlier = [self.x]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sizes(self, count, most):
        return self.random.integers(1, most + 1, count).tolist()

    def noise(self, *shape):
        return noise(*shape, seed=self.random.integers(1 << 30))

    def operand(self, array):
        return self.pick(lambda it: it, self.m.input)(array)

    def shape_of(self, name):
        return on_cpu(self.m.file(name)).run(None, self.m.feeds)[0].shape

    def grow(self):
        steps = [self.transpose, self.reshape, self.split, self.binary, self.residual]
        steps += [self.matmul, self.window, self.window, self.rows, self.mean]
        self.x = self.pick(*steps)(self.shape_of(self.x)) or self.x
        self.earlier.append(self.x)

    def transpose(self, shape):
        return self.m.Transpose(self.x, perm=self.random.permutation(len(shape)).tolist())

    def reshape(self, shape):
        lengths = self.random.permutation(shape).tolist()
        return self.m.Reshape(self.x, self.pick(lengths, [-1, *lengths[2:]], [1, *lengths]))

    def split(self, shape):
        axis = int(np.argmax(shape))
        parts = [shape[axis] // 3, shape[axis] - shape[axis] // 3]
        return parts[0] and self.pick(*self.m.Split(self.x, parts, axis=axis, outputs=2))

    def binary(self, shape):
        own = [self.pick(1, it) for it in shape][self.random.integers(len(shape) + 1) :]
        operands = [self.x, self.operand(self.noise(*own))][:: self.pick(1, -1)]
        return getattr(self.m, self.pick("Add", "Sub", "Mul", "Max"))(*operands)

    def residual(self, shape):
        other = self.pick(*(it for it in self.earlier if self.shape_of(it) == shape))
        return self.m.Add(self.m.Softsign(other) if self.pick(0, 1) else other, self.x)

    def matmul(self, shape):
        if len(shape) < 2:
            return None
        batch, columns = self.pick((), shape[:-2], shape[-3:-2]), self.sizes(1, 20)
        b = self.noise(*batch, shape[-1], *columns) / np.float32(shape[-1] ** 0.5)
        return self.m.Add(self.m.MatMul(self.x, self.operand(b)), self.noise(*columns))

    def window(self, shape):
        if len(shape) not in (3, 4):
            return None
        taps = [min(it, *self.sizes(1, 3)) for it in shape[2:]]
        attributes = {"kernel_shape": taps, "strides": self.sizes(len(taps), 2)}
        attributes["pads"] = [int(self.random.integers(it)) for it in taps * 2]
        if self.pick(0, 1):
            pool = self.pick(self.m.MaxPool, self.m.AveragePool)
            # Before set 22, ONNX infers another shape for it than ONNX Runtime computes.
            rounds_up = self.pick(0, int(self.m.opset >= 22))
            return pool(self.x, ceil_mode=rounds_up, **attributes)
        groups = self.pick(1, shape[1])
        w = self.noise(groups * self.sizes(1, 3)[0], shape[1] // groups, *taps)
        w /= np.float32(w[0].size ** 0.5)
        return self.m.Conv(self.x, self.operand(w), self.noise(len(w)), group=groups, **attributes)

    def rows(self, shape):
        axis = int(self.random.integers(-len(shape), 0))
        if self.m.opset < 17 or self.pick(0, 1):
            return self.m.Softmax(self.x, axis=axis)
        return self.m.LayerNormalization(self.x, self.noise(*shape[axis:]), axis=axis, epsilon=1.0)

    def mean(self, shape):
        axes = self.random.permutation(len(shape))[: self.pick(1, 2)].tolist()
        keeps = int(len(axes) == len(shape) or self.pick(0, 1))
        if self.m.opset >= 18:
            return self.m.ReduceMean(self.x, axes, keepdims=keeps)
        return self.m.ReduceMean(self.x, axes=axes, keepdims=keeps)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BENNU_MODELS", "24"))))
def test_a_random_graph_agrees(seed):
    chain = Chain(seed)
    for _ in range(6):
        chain.grow()
    # Errors add up along a chain, and do not shrink where values cancel.
    session = chain.m.check(*dict.fromkeys([chain.x, chain.earlier[3]]), bound=2**-4, least=0.5)
    assert set(placed(session, "cpu")) <= {"Softsign", "Reshape", "Transpose", "Split"}
