"""A fluent tester of TFLite's binary operators.

    BinaryTester().shapes((2, 1, 3), (4, 1)).constant(1, "int8 per channel").test()

One model holds every operator with every fused activation that it can have, unless `only` narrows
them. The environment variable FORERUN_TEST_DEVICE names the device, which is "cpu" by default.
"""

import os

import numpy as np
from tflite_writer import Graph, scaling, write

import forerun

# Each operator's table of options, if it has a fused activation, and its meaning.
OPERATORS = {
    "ADD": ("Add", np.add),
    "SUB": ("Subtract", np.subtract),
    "MUL": ("Multiply", np.multiply),
    "DIV": ("Divide", np.divide),
    "MAXIMUM": (None, np.maximum),
    "MINIMUM": (None, np.minimum),
    "SQUARED_DIFFERENCE": (None, lambda a, b: (a - b) ** 2),
}
ACTIVATIONS = {
    "NONE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "TANH": np.tanh,
    "SIGN_BIT": lambda x: np.signbit(x).astype(float),
}
# How a constant may be stored, and the least rank that this needs.
STORAGES = {
    "float32": 0,
    "float16": 0,
    "int8": 0,
    "int8 per channel": 1,
    "sparse": 1,
    "block sparse": 1,
}


def store(graph, values, storage, random):
    """Adds a constant that is near `values`. Gives its tensor and its exact numbers."""
    shape = values.shape
    if storage == "float32":
        return graph.constant(values), values
    if storage == "float16":
        halves = values.astype(np.float16)
        return graph.add("DEQUANTIZE", [halves], shape=shape), halves
    if storage.startswith("int8"):
        axis = int(random.integers(len(shape))) if storage != "int8" else None
        each = [extent if index == axis else 1 for index, extent in enumerate(shape)]
        scale, zero = np.float32(random.uniform(0.04, 0.06, each)), random.integers(-9, 9, each)
        stored = np.asarray(np.round(values / scale) + zero, np.int8)
        tensor = graph.constant(stored, scaling=scaling(scale, zero.ravel(), axis or 0))
        return graph.add("DEQUANTIZE", [tensor], shape=shape), np.float32(stored - zero) * scale

    kept = random.random(shape) < 0.4
    kept.flat[0] = True
    values = np.where(kept, values, np.float32(0))
    blocks = {axis: 2 - shape[axis] % 2 for axis in range(len(shape))[-2:]}
    layout = {
        "order": random.permutation(len(shape)).tolist(),
        "blocks": blocks if storage == "block sparse" else None,
        "index_list": str(random.choice(["IntList", "ShortList"])),
    }
    return graph.sparse(values, **layout), values


class BinaryTester:
    def __init__(self, seed=0):
        self._random = np.random.default_rng(seed)
        self._shapes = [(), ()]
        self._storages = [None, None]
        self._operators, self._activations = list(OPERATORS), list(ACTIVATIONS)
        self._device = os.environ.get("FORERUN_TEST_DEVICE", "cpu")

    def shapes(self, first, second):
        self._shapes = [first, second]
        return self

    def constant(self, operand, storage="float32"):
        """Makes operand 0 or 1 a constant, stored in one of the `STORAGES`."""
        self._storages[operand] = storage
        return self

    def only(self, operators=OPERATORS, activations=ACTIVATIONS):
        self._operators, self._activations = list(operators), list(activations)
        return self

    def device(self, name):
        self._device = name
        return self

    def build(self):
        """The graph, and what each of its outputs must be, by a name for it."""
        graph, tensors, numbers, expected = Graph(), [], [], {}
        for shape, storage in zip(self._shapes, self._storages, strict=True):
            signs = self._random.choice([-1, 1], shape)
            values = np.asarray(self._random.uniform(0.25, 4.5, shape) * signs, np.float32)
            tensor, exact = (
                store(graph, values, storage, self._random)
                if storage
                else (graph.input(values), values)
            )
            tensors.append(tensor)
            numbers.append(np.asarray(exact, np.float64))
        for code in self._operators:
            table, function = OPERATORS[code]
            with np.errstate(divide="ignore"):
                result = function(*numbers)
            for activation in self._activations if table else ["NONE"]:
                options = (table, {"activation": activation}) if table else None
                graph.output(graph.add(code, tensors, options, shape=result.shape))
                expected[f"{code} {activation}"] = ACTIVATIONS[activation](result)
        return graph, expected

    def test(self):
        graph, expected = self.build()
        model = forerun.load(write(graph), device=self._device)
        feed = {info.name: x for info, x in zip(model.inputs, graph.feed, strict=True)}
        outputs = model.run(feed).values()
        if self._device != "cpu":
            assert all(step.device != "cpu" for step in model.profile(feed))
        for got, (name, wanted) in zip(outputs, expected.items(), strict=True):
            note = f"{name} of {self._shapes}, stored as {self._storages}"
            assert (got.shape, got.dtype) == (wanted.shape, np.float32), note
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6, err_msg=note)
