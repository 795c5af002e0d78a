"""Writes Keras files by hand, and computes in float64 what their layers should give."""

import io
import json
import zipfile
import zlib

import h5py
import numpy as np


def noise(*shape, seed=0):
    """The same for the same shape and seed."""
    rng = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())])
    return rng.normal(0, 0.5, shape).astype(np.float32)


def layer(class_name, name, **config):
    return {"class_name": class_name, "config": {"name": name, **config}}


def sequential(*layers):
    return {"class_name": "Sequential", "config": {"name": "model", "layers": list(layers)}}


def functional(shape, *calls):
    """A Keras 2 model on the input "x". Each call is a layer and the names of its sources."""
    entries = [layer("InputLayer", "x", batch_input_shape=shape) | {"inbound_nodes": []}]
    for entry, *sources in calls:
        entries.append(entry | {"inbound_nodes": [[[name, 0, 0, {}] for name in sources]]})
    config = {
        "layers": entries,
        "input_layers": [["x", 0, 0]],
        "output_layers": [[entries[-1]["config"]["name"], 0, 0]],
    }
    return {"class_name": "Model", "config": config}


def write_weights(group, weights, suffix=":0", **dataset_options):
    group.attrs["layer_names"] = np.array(list(weights), "S")
    for name, arrays in weights.items():
        names = [f"{name}/w{index}{suffix}" for index in range(len(arrays))]
        group.create_group(name).attrs["weight_names"] = [text.encode() for text in names]
        for path, array in zip(names, arrays, strict=True):
            group[name].create_dataset(path, data=array, **dataset_options)


def write_h5(path, model, weights=None, version="2.4.0", backend="tensorflow", **options):
    """`weights` has a list of arrays for each layer. Keras 1 states no back end."""
    with h5py.File(path, "w") as file:
        file.attrs["model_config"] = json.dumps(model)
        file.attrs["keras_version"] = version
        if not version.startswith("1"):
            file.attrs["backend"] = backend
        suffix = "" if backend == "theano" else ":0"
        write_weights(file.create_group("model_weights"), weights or {}, suffix, **options)
    return path


def archive_members(model, datasets, version="3.5.0"):
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        for path, array in datasets.items():
            file[path] = array
    return {
        "metadata.json": json.dumps({"keras_version": version}).encode(),
        "config.json": json.dumps(model).encode(),
        "model.weights.h5": weights.getvalue(),
    }


def write_zip(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def assert_near(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def old_hard_sigmoid(x):
    return np.clip(0.2 * x + 0.5, 0, 1)


def lstm(x, kernel, recurrent, bias, gate=sigmoid, mask=None):
    """All steps' outputs. The gates are i, f, c, o, and a masked step repeats the one before."""
    h = c = np.zeros((len(x), len(recurrent)))
    outputs = []
    for step in range(x.shape[1]):
        i, f, g, o = np.split(x[:, step] @ kernel + h @ recurrent + bias, 4, axis=-1)
        kept = True if mask is None else mask[:, step, None]
        c = np.where(kept, gate(f) * c + gate(i) * np.tanh(g), c)
        h = np.where(kept, gate(o) * np.tanh(c), h)
        outputs.append(h)
    return np.stack(outputs, 1)


def gru(x, kernel, recurrent, bias, recurrent_bias=None, gate=sigmoid):
    """The last output. With a `recurrent_bias` the reset comes after the product."""
    h = np.zeros((len(x), len(recurrent)))
    for step in range(x.shape[1]):
        xz, xr, xn = np.split(x[:, step] @ kernel + bias, 3, axis=-1)
        hz, hr, hn = np.split(
            h @ recurrent + (0 if recurrent_bias is None else recurrent_bias), 3, -1
        )
        z, r = gate(xz + hz), gate(xr + hr)
        memory = (r * h) @ np.split(recurrent, 3, -1)[2] if recurrent_bias is None else r * hn
        h = z * h + (1 - z) * np.tanh(xn + memory)
    return h


def correlate(x, kernel, pads=((0, 0), (0, 0)), stride=1):
    """Two-dimensional and channels last."""
    padded = np.pad(x.astype(np.float64), ((0, 0), *pads, (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], (1, 2))
    return np.einsum("nhwcij,ijco->nhwo", windows[:, ::stride, ::stride], kernel)
