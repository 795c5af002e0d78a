"""Writes the benchmark's Keras networks as ONNX, in the form that suits the peers best.

That is the form which PyTorch exports: channels first, with whole LSTM, GRU, LayerNormalization,
Gelu and HardSigmoid operators.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper

Layer = Any


def channels_first(shape: Any) -> list[int]:
    return [shape[0], shape[3], shape[1], shape[2]] if len(shape) == 4 else list(shape)


def window_pads(layer: Layer, size: Any) -> list[int]:
    if layer.padding == "valid":
        return [0] * 4
    totals = [
        max((result - 1) * stride + reach - extent, 0)
        for extent, result, stride, reach in zip(
            layer.input_shape[1:3], layer.output_shape[1:3], layer.strides, size, strict=True
        )
    ]
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def call_operands(layer: Layer) -> list[Any]:
    call = layer.inbound_nodes[0]
    return tf.nest.flatten([call.call_args, call.call_kwargs])


class Writer:
    """A method for each class of layer takes the names of its operands and gives its results'."""

    def __init__(self, batch: int) -> None:
        self.batch = batch
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.lengths = ""  # Of the sequences, after a Masking layer.

    def name(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, op: str, *operands: Any, results: int = 1, **attributes: Any) -> Any:
        names = [f"{op}_{len(self.nodes)}_{index}" for index in range(results)]
        inputs = [self.name(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, names, names[0], **attributes))
        return names[0] if results == 1 else names

    def convolution(self, layer: Layer, x: str, kernel: Any, groups: int) -> str:
        pads = window_pads(layer, layer.kernel_size)
        bias = layer.get_weights()[1:]
        y = self.add("Conv", x, kernel, *bias, strides=layer.strides, pads=pads, group=groups)
        return self.Activation(layer, y)

    def Conv2D(self, layer: Layer, x: str) -> str:
        return self.convolution(layer, x, layer.get_weights()[0].transpose(3, 2, 0, 1), 1)

    def DepthwiseConv2D(self, layer: Layer, x: str) -> str:
        kernel = layer.get_weights()[0].transpose(2, 3, 0, 1)
        return self.convolution(layer, x, kernel, len(kernel))

    def Dense(self, layer: Layer, x: str) -> str:
        kernel, bias = layer.get_weights()
        if len(layer.input_shape) == 2:
            return self.Activation(layer, self.add("Gemm", x, kernel.T, bias, transB=1))
        return self.Activation(layer, self.add("Add", self.add("MatMul", x, kernel), bias))

    def Activation(self, layer: Layer, x: str) -> str:
        name = layer.activation.__name__
        if name == "swish":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return x if name == "linear" else self.add(name.capitalize(), x)

    def ReLU(self, layer: Layer, x: str) -> str:
        if layer.max_value is None:
            return self.add("Relu", x)
        return self.add("Clip", x, 0.0, float(layer.max_value))

    def BatchNormalization(self, layer: Layer, x: str) -> str:
        return self.add("BatchNormalization", x, *layer.get_weights(), epsilon=layer.epsilon)

    def LayerNormalization(self, layer: Layer, x: str) -> str:
        return self.add("LayerNormalization", x, *layer.get_weights(), epsilon=layer.epsilon)

    def Rescaling(self, layer: Layer, x: str) -> str:
        return self.add("Mul", x, float(layer.scale))

    def Normalization(self, layer: Layer, x: str) -> str:
        mean, variance = (np.reshape(w, (-1, 1, 1)) for w in (layer.mean, layer.variance))
        return self.add("Div", self.add("Sub", x, mean), np.sqrt(variance))

    def TFOpLambda(self, layer: Layer, x: str) -> str:
        constant = np.asarray(call_operands(layer)[1], np.float32)
        if layer.symbol == "math.multiply":
            # The only product with a constant ends MobileNetV3's relu6(x + 3) / 6.
            clip, shift = self.nodes.pop(), self.nodes.pop()
            assert (clip.op_type, shift.op_type) == ("Clip", "Add") and np.isclose(constant, 1 / 6)
            return self.add("HardSigmoid", shift.input[0], alpha=1 / 6)
        by_channel = len(layer.output_shape) == 4
        return self.add("Add", x, constant.reshape(-1, 1, 1) if by_channel else constant)

    def Add(self, _: Layer, x: str, y: str) -> str:
        return self.add("Add", x, y)

    def Multiply(self, _: Layer, x: str, y: str) -> str:
        return self.add("Mul", x, y)

    def Dropout(self, _: Layer, x: str) -> str:
        return x

    def Concatenate(self, _: Layer, *parts: str) -> str:
        return self.add("Concat", *parts, axis=1)

    def ZeroPadding2D(self, layer: Layer, x: str) -> str:
        (top, bottom), (left, right) = layer.padding
        return self.add("Pad", x, [0, 0, top, left, 0, 0, bottom, right])

    def UpSampling2D(self, layer: Layer, x: str) -> str:
        scales = np.array([1, 1, *layer.size], np.float32)
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.add("Resize", x, "", scales, results=1, **modes)

    def MaxPooling2D(self, layer: Layer, x: str) -> str:
        size, pads = layer.pool_size, window_pads(layer, layer.pool_size)
        return self.add("MaxPool", x, kernel_shape=size, strides=layer.strides, pads=pads)

    def GlobalAveragePooling2D(self, layer: Layer, x: str) -> str:
        y = self.add("GlobalAveragePool", x)
        return y if layer.keepdims else self.add("Flatten", y)

    def GlobalAveragePooling1D(self, _: Layer, x: str) -> str:
        return self.add("ReduceMean", x, [1], keepdims=0)

    def Reshape(self, layer: Layer, x: str) -> str:
        if len(layer.input_shape) == 4:
            x = self.add("Transpose", x, perm=[0, 2, 3, 1])
        return self.add("Reshape", x, channels_first([self.batch, *layer.output_shape[1:]]))

    Flatten = Reshape

    def Embedding(self, layer: Layer, x: str) -> str:
        return self.add("Gather", *layer.get_weights(), x)

    def MultiHeadAttention(self, layer: Layer, x: str, _: str) -> str:
        weights = layer.get_weights()
        width, heads, depth = weights[0].shape

        def project(x: str, index: int) -> str:
            kernel, bias = weights[2 * index : 2 * index + 2]
            return self.add("Add", self.add("MatMul", x, kernel.reshape(width, -1)), bias.ravel())

        def split(index: int, order: list[int]) -> str:
            y = self.add("Reshape", project(x, index), [self.batch, -1, heads, depth])
            return self.add("Transpose", y, perm=order)

        scores = self.add("MatMul", split(0, [0, 2, 1, 3]), split(1, [0, 2, 3, 1]))
        shares = self.add("Softmax", self.add("Div", scores, depth**0.5), axis=-1)
        y = self.add("MatMul", shares, split(2, [0, 2, 1, 3]))
        y = self.add("Transpose", y, perm=[0, 2, 1, 3])
        return project(self.add("Reshape", y, [self.batch, -1, width]), 3)

    def Masking(self, _: Layer, x: str) -> str:
        """ONNX has lengths in place of masks, which is the same where the zeros come last."""
        steps = self.add("Sign", self.add("ReduceL1", x, [2], keepdims=0))
        lengths = self.add("ReduceSum", steps, [1], keepdims=0)
        self.lengths = self.add("Cast", lengths, to=onnx.TensorProto.INT32)
        return x

    def recurrent(self, directions: list[Layer], x: str, *states: str) -> Any:
        op, units = type(directions[0]).__name__, directions[0].units
        gates = [0, 3, 1, 2] if op == "LSTM" else [0, 1, 2]
        columns = np.arange(len(gates) * units).reshape(-1, units)[gates].ravel()
        kernel, loop, bias = (
            np.stack([layer.get_weights()[index][..., columns] for layer in directions])
            for index in range(3)
        )
        bias = np.hstack([bias, 0 * bias]) if op == "LSTM" else bias.reshape(len(bias), -1)
        attributes: dict[str, Any] = {"linear_before_reset": 1} if op == "GRU" else {}
        y, *last_states = self.add(
            op,
            self.add("Transpose", x, perm=[1, 0, 2]),
            *(kernel.transpose(0, 2, 1), loop.transpose(0, 2, 1), bias, self.lengths),
            *(self.add("Unsqueeze", state, [0]) for state in states),
            results=len(gates) - 1,
            hidden_size=units,
            direction="forward" if len(directions) == 1 else "bidirectional",
            **attributes,
        )
        if states:
            hidden, cell = (self.add("Squeeze", state, [0]) for state in last_states)
            return [hidden, hidden, cell]
        return self.add("Reshape", self.add("Transpose", y, perm=[2, 0, 1, 3]), [0, 0, -1])

    def LSTM(self, layer: Layer, *operands: str) -> Any:
        return self.recurrent([layer], *operands)

    GRU = LSTM

    def Bidirectional(self, layer: Layer, x: str) -> Any:
        return self.recurrent([layer.forward_layer, layer.backward_layer], x)


def to_onnx(model: Any, batch: int) -> Any:
    writer = Writer(batch)
    names = {id(tensor): tensor.name for tensor in model.inputs}
    for layer in model.layers:
        if type(layer).__name__ != "InputLayer":
            operands = [names[id(x)] for x in call_operands(layer) if id(x) in names]
            results = getattr(writer, type(layer).__name__)(layer, *operands)
            tensors = tf.nest.flatten(layer.output)
            names |= zip(map(id, tensors), tf.nest.flatten(results), strict=True)

    def describe(tensor: Any) -> Any:
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype.name))
        shape = channels_first([batch, *tensor.shape[1:]])
        return helper.make_tensor_value_info(names[id(tensor)], dtype, shape)

    inputs, outputs = ([describe(x) for x in side] for side in (model.inputs, model.outputs))
    used = {name for node in writer.nodes for name in node.input}
    weights = [weight for weight in writer.weights if weight.name in used]
    graph = helper.make_graph(writer.nodes, model.name, inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
