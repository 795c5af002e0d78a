"""Models of the operators that keep state, each with a NumPy function that keeps its own.

A case gives its graph and that function. The conformance tests check it against LiteRT.
"""

from functools import partial

import numpy as np
from tflite_writer import Graph, as_list, assert_same, scaling

BATCH, STEPS, FEATURES, UNITS = 2, 4, 3, 5


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class ByteMatrix:
    """Dynamic-range weights. A product with them first rounds each row to 256 levels."""

    def __init__(self, real):
        self.scale = np.float32(np.abs(real).max() / 127)
        self.bytes = np.int8(np.round(real / self.scale))

    def times(self, x):
        least, most = np.minimum(x.min(1), 0)[:, None], np.maximum(x.max(1), 0)[:, None]
        step = np.where(most > least, most - least, 1) / 255
        zero = np.round(-least / step)
        levels = np.clip(np.round(x / step) + zero, 0, 255)
        return (levels - zero) * step @ self.bytes.T * self.scale


def times(x, matrix):
    return matrix.times(x) if isinstance(matrix, ByteMatrix) else x @ matrix.T


def as_bytes(matrices):
    return [None if matrix is None else ByteMatrix(matrix) for matrix in matrices]


def constants(graph, cell):
    return [
        graph.constant(x.bytes, scaling=scaling(x.scale)) if isinstance(x, ByteMatrix) else x
        for x in cell.operands()
    ]


class Lstm:
    """One direction. `has` holds any of coupled, peepholes, projection, shift, norm and bytes."""

    def __init__(self, random, has, features):
        def noise(*shape, present=True):
            return random.standard_normal(shape, np.float32) if present else None

        def gates(*shape, present=True, count=4):
            first = noise(*shape, present=present and "coupled" not in has)
            return [first] + [noise(*shape, present=present) for _ in range(count - 1)]

        width = 3 if "projection" in has else UNITS
        self.weights, self.recurrent = gates(UNITS, features), gates(UNITS, width)
        self.peepholes = gates(UNITS, present="peepholes" in has, count=3)
        self.biases, self.norms = gates(UNITS), gates(UNITS, present="norm" in has)
        self.projection = noise(width, UNITS, present="projection" in has)
        self.shift = noise(width, present="shift" in has)
        self.h, self.c = np.zeros((BATCH, width)), np.zeros((BATCH, UNITS))
        self.options = {"activation": "TANH", "cell_clip": 1.2}
        self.options["projection_clip"] = 1.5 if "shift" in has else 0
        if "bytes" in has:
            self.weights, self.recurrent = as_bytes(self.weights), as_bytes(self.recurrent)
            (self.projection,) = as_bytes([self.projection])
            self.options["asymmetric"] = True

    def operands(self):
        blocks = self.weights + self.recurrent + self.peepholes + self.biases
        return [*blocks, self.projection, self.shift]

    def states(self):
        return [self.h, self.c]

    def gate(self, index, x, peephole=None):
        total = times(x, self.weights[index]) + times(self.h, self.recurrent[index])
        if peephole is not None:
            total = total + peephole * self.c
        if self.norms[index] is not None:
            total = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True)
            total = total * self.norms[index]
        return total + self.biases[index]

    def step(self, x):
        keep = sigmoid(self.gate(1, x, self.peepholes[1]))
        admit = 1 - keep if self.biases[0] is None else sigmoid(self.gate(0, x, self.peepholes[0]))
        self.c = np.clip(keep * self.c + admit * np.tanh(self.gate(2, x)), -1.2, 1.2)
        self.h = sigmoid(self.gate(3, x, self.peepholes[2])) * np.tanh(self.c)
        if self.projection is not None:
            self.h = times(self.h, self.projection)
        if self.shift is not None:
            self.h = np.clip(self.h + self.shift, -1.5, 1.5)
        return self.h


class Rnn:
    def __init__(self, random, has, features):
        shapes = (UNITS, features), (UNITS, UNITS), (UNITS,)
        self.parameters = [random.standard_normal(shape, np.float32) for shape in shapes]
        self.h, self.norms = np.zeros((BATCH, UNITS)), []
        self.options = {"activation": "RELU6"}
        if "bytes" in has:
            self.parameters[:2] = as_bytes(self.parameters[:2])
            self.options["asymmetric"] = True

    def operands(self):
        return self.parameters

    def states(self):
        return [self.h]

    def step(self, x):
        weights, recurrent, bias = self.parameters
        self.h = np.clip(times(x, weights) + times(self.h, recurrent) + bias, 0, 6)
        return self.h


def variables(graph, cell):
    return [graph.tensor(shape=state.shape, is_variable=True) for state in cell.states()]


def over_steps(cell, x, axis, way=1):
    steps = np.moveaxis(x, axis, 0)[::way]
    return np.stack([cell.step(step) for step in steps][::way], axis)


def single_step(kind, has=()):
    graph, cell = Graph(), kind(np.random.default_rng(1), has, FEATURES)
    x = graph.input(np.zeros((BATCH, FEATURES), np.float32))
    operands = [x, *constants(graph, cell), *variables(graph, cell), *cell.norms]
    graph.output(graph.add(kind.__name__.upper(), operands, (kind.__name__, cell.options)))
    return graph, cell.step


def sequence_input(graph, axis):
    shape = (BATCH, STEPS) if axis else (STEPS, BATCH)
    return graph.input(np.zeros((*shape, FEATURES), np.float32))


def sequence(kind, has=(), axis=1):
    graph, cell = Graph(), kind(np.random.default_rng(2), has, FEATURES)
    operands = [
        sequence_input(graph, axis),
        *constants(graph, cell),
        *variables(graph, cell),
        *cell.norms,
    ]
    options = (f"{kind.__name__}Sequence", cell.options | {"time_major": axis == 0})
    graph.output(graph.add(f"UNIDIRECTIONAL_SEQUENCE_{kind.__name__.upper()}", operands, options))
    return graph, lambda x: over_steps(cell, x, axis)


def both_ways(kind, has=(), axis=1, merge=False):
    graph, random = Graph(), np.random.default_rng(3)
    cells = [kind(random, has, FEATURES) for _ in range(2)]
    (first, second), (third, fourth) = [(constants(graph, c), variables(graph, c)) for c in cells]
    middle = first + third + second + fourth if kind is Lstm else first + second + third + fourth
    operands = [sequence_input(graph, axis), *middle, *[None] * (9 if kind is Lstm else 3)]
    options = cells[0].options | {"time_major": axis == 0, "merge": merge}
    code = f"BIDIRECTIONAL_SEQUENCE_{kind.__name__.upper()}"
    results = [graph.tensor() for _ in range(1 if merge else 2)]
    graph.output(*graph.operator(code, operands, results, (f"{kind.__name__}BothWays", options)))

    def compute(x):
        outputs = [over_steps(cells[0], x, axis), over_steps(cells[1], x, axis, -1)]
        return np.concatenate(outputs, -1) if merge else outputs

    return graph, compute


def svdf():
    graph, random = Graph(), np.random.default_rng(4)
    features, by_age, bias = (random.standard_normal(s, np.float32) for s in [(6, 4), (6, 2), 3])
    x = graph.input(np.zeros((BATCH, 4), np.float32))
    operands = [x, features, by_age, bias, graph.tensor(shape=(BATCH, 12), is_variable=True)]
    graph.output(graph.add("SVDF", operands, ("Svdf", {"rank": 2, "activation": "RELU"})))
    history = [np.zeros((BATCH, 6))]

    def compute(x):
        history.append(x @ features.T)
        weighted = np.stack(history[-2:], -1) * by_age
        return np.maximum(weighted.reshape(BATCH, 3, 4).sum(-1) + bias, 0)

    return graph, compute


RECURRENT_CASES = {
    "lstm step": partial(single_step, Lstm),
    "lstm step with norm": partial(single_step, Lstm, {"norm", "peepholes", "projection"}),
    "lstm": partial(sequence, Lstm),
    "lstm by time": partial(sequence, Lstm, {"coupled", "peepholes", "projection"}, axis=0),
    "lstm with shift": partial(sequence, Lstm, {"projection", "shift"}),
    "lstm coupled with norm": partial(sequence, Lstm, {"coupled", "norm"}),
    "lstm both ways": partial(both_ways, Lstm, {"peepholes"}, axis=0, merge=True),
    "lstm both ways with shift": partial(both_ways, Lstm, {"projection", "shift"}),
    "rnn step": partial(single_step, Rnn),
    "rnn": partial(sequence, Rnn, axis=0),
    "rnn both ways": partial(both_ways, Rnn),
    "svdf": svdf,
    "lstm of bytes": partial(sequence, Lstm, {"bytes"}),
    "lstm of bytes, coupled": partial(sequence, Lstm, {"bytes", "coupled", "projection"}, axis=0),
    "lstm of bytes with shift": partial(sequence, Lstm, {"bytes", "projection", "shift"}),
    "lstm of bytes both ways": partial(both_ways, Lstm, {"bytes"}),
    "rnn of bytes": partial(sequence, Rnn, {"bytes"}),
}


def assert_follows(call, graph, compute):
    """Three successive calls must give what `compute` gives."""
    random = np.random.default_rng(0)
    for _ in range(3):
        x = random.standard_normal(graph.feed[0].shape, np.float32)
        assert_same(as_list(call(x)), compute(x), 1e-4)
