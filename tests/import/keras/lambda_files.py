"""Models of one Lambda layer, whose functions each version of Python has compiled."""

import base64
import json
import lzma
from pathlib import Path

from keras_files import layer

FIXTURES = Path(__file__).parent / "fixtures/lambdas.json.xz"


def compiled():
    """For each Python and each name, [code, defaults, closure]."""
    return json.loads(lzma.decompress(FIXTURES.read_bytes()))


def as_text(function):
    """As Keras stored the code up to 2.0."""
    return [base64.b64decode(function[0]).decode("raw_unicode_escape"), *function[1:]]


def model_of(function, outputs=1, version="2.4.0", **config):
    """The JSON of a model that calls the function on the list of its two inputs."""
    inputs = [layer("InputLayer", name, batch_input_shape=[None, 3, 4]) for name in "ab"]
    call = layer("Lambda", "code", function=function, **{"function_type": "lambda"} | config)
    ports = [[name, 0, 0] for name in "ab"]
    architecture = {
        "layers": [*inputs, call | {"inbound_nodes": [ports]}],
        "input_layers": ports,
        "output_layers": [["code", 0, index] for index in range(outputs)],
    }
    model = {"class_name": "Model", "config": architecture, "keras_version": version}
    return json.dumps(model).encode()


def seeds():
    """For the fuzzer and `make damage`. As text, a changed byte is one of the code."""
    for version, functions in compiled().items():
        for name, function in functions.items():
            if name != "many_constants" and version not in ("3.7", "3.9"):
                yield model_of(as_text(function))
