"""Writes TensorFlow.js models as its converter lays them out."""

import base64
import json

import numpy as np


def quantize(array, stored):
    """The bytes of a weight, what its entry says of them, and the numbers that they stand for."""
    if stored is None:
        return array.tobytes(), {}, array
    if stored == "float16":
        halves = array.astype(np.float16)
        return halves.tobytes(), {"quantization": {"dtype": stored}}, halves.astype(array.dtype)
    least, scale = float(array.min()), float(np.ptp(array)) / np.iinfo(stored).max or 1.0
    levels = np.round((array - least) / scale).astype(stored)
    numbers = levels * scale + least
    numbers = (numbers if array.dtype.kind == "f" else np.round(numbers)).astype(array.dtype)
    entry = {"quantization": {"dtype": stored, "min": least, "scale": scale}}
    return levels.tobytes(), entry, numbers


def write(folder, topology, weights, stored=None, shard_size=1 << 22, **fields):
    """Gives the path of the model, and the weights as they are stored."""
    content, entries, exact = b"", [], {}
    for name, array in weights.items():
        data, entry, exact[name] = quantize(array, stored)
        content += data
        entries.append({"name": name, "shape": array.shape, "dtype": array.dtype.name} | entry)
    paths = []
    for start in range(0, len(content), shard_size):
        paths.append(f"group1-shard{len(paths) + 1}.bin")
        (folder / paths[-1]).write_bytes(content[start : start + shard_size])
    manifest = [{"paths": paths, "weights": entries}]
    model = {"modelTopology": topology, "weightsManifest": manifest} | fields
    (folder / "model.json").write_text(json.dumps(model))
    return folder / "model.json", exact


def text(value):
    return base64.b64encode(value.encode()).decode()


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "input": inputs, "attr": attributes}


def shape(*extents):
    return {"dim": [{"size": str(extent)} for extent in extents]}


def placeholder(name, *extents):
    return node(name, "Placeholder", dtype={"type": "DT_FLOAT"}, shape={"shape": shape(*extents)})


def constant(name, array, dtype="DT_FLOAT"):
    tensor = {"dtype": dtype, "tensorShape": shape(*array.shape)}
    return node(name, "Const", dtype={"type": dtype}, value={"tensor": tensor})


def function(name, arguments, results, *nodes):
    outputs = {f"y{index}": result for index, result in enumerate(results)}
    signature = {
        "name": name,
        "inputArg": [{"name": argument} for argument in arguments],
        "outputArg": [{"name": output} for output in outputs],
    }
    return {"signature": signature, "nodeDef": nodes, "ret": outputs}


def sample(stored):
    """The files of a small graph model."""
    slopes = np.float32([0.5, -2, 3])
    data, entry, _ = quantize(slopes, stored)
    listed = [{"name": "slopes", "shape": [3], "dtype": "float32"} | entry]
    nodes = [placeholder("x", -1, 3), constant("slopes", slopes), node("p", "Prelu", "x", "slopes")]
    nodes.append(node("y", "BiasAdd", "p", "slopes", data_format={"s": text("NHWC")}))
    manifest = [{"paths": ["weights"], "weights": listed}]
    model = {"modelTopology": {"node": nodes}, "weightsManifest": manifest}
    return {"model.json": json.dumps(model).encode(), "weights": data}
