"""A case with TensorFlow's answer to it, and what cases are written with."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

v1, raw, nn, image = tf.compat.v1, tf.raw_ops, tf.nn, tf.image


@dataclass
class Case:
    name: str
    function: object
    inputs: tuple  # Arrays; a shape stands for seeded noise.
    frames: bool = False  # Whether control flow is spelt with Switch and Merge.
    needs_shapes: bool = False  # Whether Forerun refuses it where the file leaves shapes open.
    reference: object = None  # Gives the answers, where TensorFlow's CPU cannot run `function`.

    def arrays(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        return [
            rng.standard_normal(each, np.float32) if isinstance(each, tuple) else np.asarray(each)
            for each in self.inputs
        ]

    def graph(self, called=False, free_batch=False):
        """A GraphDef from x0, x1, ... to y0, y1, ..., and the number of outputs."""
        (v1.disable_control_flow_v2 if self.frames else v1.enable_control_flow_v2)()
        try:
            with tf.Graph().as_default() as graph:
                inputs = []
                for name, array in self.feed().items():
                    is_free = free_batch and array.ndim > 1
                    shape = [None, *array.shape[1:]] if is_free else array.shape
                    inputs.append(v1.placeholder(array.dtype, shape, name))
                function = tf.function(self.function, autograph=False) if called else self.function
                outputs = tf.nest.flatten(function(*inputs))
                for index, output in enumerate(outputs):
                    tf.identity(output, f"y{index}")
        finally:
            v1.enable_control_flow_v2()
        return graph.as_graph_def(), len(outputs)

    def feed(self):
        return {f"x{index}": array for index, array in enumerate(self.arrays())}

    def answers(self):
        graph_def, count = replace(self, function=self.reference or self.function).graph()
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            tf.import_graph_def(graph_def, name="")
            feed = {f"{name}:0": array for name, array in self.feed().items()}
            return [np.asarray(y) for y in session.run([f"y{i}:0" for i in range(count)], feed)]

    def files(self):
        """The graph as bytes, by how much it says of its inputs' shapes, and inside a function."""
        files = {"static": self.graph()[0].SerializeToString()}
        if not self.frames:
            files["called"] = self.graph(called=True)[0].SerializeToString()
        if self.needs_shapes:
            return files
        # TensorFlow writes a shape that it knows as a constant, so it must not know this one.
        graph_def, _ = self.graph(free_batch=True)
        files["batch"] = graph_def.SerializeToString()
        shapes = [node.attr["shape"].shape for node in graph_def.node if node.op == "Placeholder"]
        for shape in shapes:
            for dim in shape.dim:
                dim.size = -1
        files["free"] = graph_def.SerializeToString()
        for shape in shapes:
            del shape.dim[:]
            shape.unknown_rank = True
        return files | {"open": graph_def.SerializeToString()}


CASES = []


def case(name, function, *inputs, **options):
    CASES.append(Case(name, function, inputs, **options))


def flow(name, function, *inputs, **options):
    case(f"{name}-functional", function, *inputs, **options)
    case(f"{name}-frames", function, *inputs, frames=True, **options)


def weights(*shape, seed=0):
    rng = np.random.default_rng([seed, *shape])
    return (rng.integers(-8, 9, shape) / 16).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def longs(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def each(names, **attributes):
    """A function that gives the results of all the raw operators that are named."""
    return lambda *inputs: [call(name, *inputs, **attributes) for name in names.split()]


def call(name, *inputs, **attributes):
    keys = [
        argument.name.replace("reduction_indices", "axis")
        for argument in op_def_registry.get(name).input_arg
    ]
    return getattr(raw, name)(**dict(zip(keys, inputs, strict=True)), **attributes)


MATRIX, CUBE, PICTURE, VOLUME = (3, 4), (2, 3, 4), (2, 7, 6, 4), (1, 4, 5, 4, 2)
WHOLE = ints(-7, -3, 0, 2, 5, 12), ints(2, -2, 3, 7, -3, 4)
SPECIAL = floats(0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan)
