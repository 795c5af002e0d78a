"""Runs a TFLite model on either of LiteRT's paths."""

from ai_edge_litert.interpreter import Interpreter, OpResolverType

REFERENCE, XNNPACK = OpResolverType.BUILTIN_REF, OpResolverType.AUTO
# LiteRT's own optimised kernels, which know the newest versions of all operators.
BUILT_IN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class LiteRt:
    """A callable from arrays to a list of arrays, which keeps the model's state."""

    def __init__(self, content, path=REFERENCE):
        self.interpreter = Interpreter(
            model_content=content, experimental_op_resolver_type=path, num_threads=1
        )
        self.inputs = self.interpreter.get_input_details()
        self.outputs = self.interpreter.get_output_details()
        self.ready = False

    def __call__(self, *arrays):
        if not self.ready:
            for port, array in zip(self.inputs, arrays, strict=True):
                self.interpreter.resize_tensor_input(port["index"], array.shape)
            self.interpreter.allocate_tensors()
            self.ready = True
        for port, array in zip(self.inputs, arrays, strict=True):
            self.interpreter.set_tensor(port["index"], array)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.outputs]
