"""Writes legacy IR files, which no current tool can."""

from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

import forerun

PRECISIONS = {"float32": "FP32", "float16": "FP16", "int32": "I32", "uint8": "U8"}


class Port(NamedTuple):
    layer: int | None  # None for an input of a body, to which no edge leads.
    port: int
    shape: tuple


def spelled(attributes):
    """Lists get commas, and "__" in a name stands for "-"."""
    return {
        name.replace("__", "-"): ",".join(map(str, value))
        if isinstance(value, list | tuple)
        else str(value)
        for name, value in attributes.items()
    }


class Network:
    def __init__(self, version=7, dtype="float32", outer=None):
        self.root = Element("body") if outer else Element("net", name="test", version=str(version))
        self.layers, self.edges = SubElement(self.root, "layers"), SubElement(self.root, "edges")
        self.dtype = dtype
        self.weights = outer.weights if outer else bytearray()

    def add(self, kind, inputs, *shapes, name=None, dtype=None, blobs=None, **attributes):
        """Adds a layer with outputs of `shapes`, and gives the one output or a list of them."""
        index, dtype = len(self.layers), dtype or self.dtype
        header = {
            "id": index,
            "name": name or f"{kind}{index}",
            "type": kind,
            "precision": PRECISIONS[dtype],
        }
        layer = SubElement(self.layers, "layer", spelled(header))
        SubElement(layer, "data", spelled(attributes))
        outputs = [Port(index, len(inputs) + at, tuple(shape)) for at, shape in enumerate(shapes)]
        for side, ports, first in (("input", inputs, 0), ("output", outputs, len(inputs))):
            listed = SubElement(layer, side)
            for at, port in enumerate(ports, first):
                element = SubElement(listed, "port", id=str(at))
                for extent in port.shape:
                    SubElement(element, "dim").text = str(extent)
        for at, source in enumerate(inputs):
            if source.layer is not None:
                self.connect(source, Port(index, at, ()))
        listed = SubElement(layer, "blobs")
        for role, array in (blobs or {}).items():
            content = np.asarray(array, dtype).tobytes()
            SubElement(listed, role, offset=str(len(self.weights)), size=str(len(content)))
            self.weights += content
        return outputs[0] if len(outputs) == 1 else outputs

    def connect(self, source, target, within=None):
        ends = {
            "from-layer": source.layer,
            "from-port": source.port,
            "to-layer": target.layer,
            "to-port": target.port,
        }
        SubElement(self.edges if within is None else within, "edge", spelled(ends))

    def input(self, array, name=None):
        dtype = self.dtype if array.dtype == np.float32 else array.dtype.name
        return self.add("Input", [], array.shape, name=name, dtype=dtype)

    def constant(self, values, dtype="int32"):
        return self.add("Const", [], np.shape(values), dtype=dtype, blobs={"custom": values})

    def save(self, folder: Path, stem="model"):
        (folder / f"{stem}.xml").write_bytes(tostring(self.root).replace(b"><", b">\n<"))
        if self.weights:
            (folder / f"{stem}.bin").write_bytes(self.weights)
        return folder / f"{stem}.xml"

    def load(self, folder, **options):
        return forerun.load(self.save(folder), **options)
