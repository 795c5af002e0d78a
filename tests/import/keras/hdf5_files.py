"""Has h5py write arrays in each of the structures that HDF5 has for them."""

import json
import tempfile

import h5py
import numpy as np
from keras_files import layer, noise, sequential

VERSIONS = ["earliest", "v108", "v110", "v112", "v114", "latest"]
KERNEL = noise(23, 17)
DENSE = layer("Dense", "out", units=17, use_bias=False, batch_input_shape=[None, 23])


def creation(**settings):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name, arguments in settings.items():
        getattr(properties, f"set_{name}")(*arguments)
    return properties


def short_floats():
    """With 13 bits of mantissa, which start at bit 7."""
    kind = h5py.h5t.IEEE_F32BE.copy()
    kind.set_fields(26, 20, 6, 7, 13)
    kind.set_offset(7)
    kind.set_precision(20)
    kind.set_size(4)
    kind.set_ebias(31)
    return h5py.Datatype(kind)


def stored(convert=lambda array: array, **options):
    def write(group, array):
        settings = {key: value() if callable(value) else value for key, value in options.items()}
        group.create_dataset("w", data=convert(array), **settings)

    return write


def partly_written(**options):
    def write(group, array):
        dataset = group.create_dataset("w", array.shape, "f4", chunks=(1, 1), **options)
        dataset[-2:, 1:] = array[-2:, 1:]

    return write


def shrunk(group, array):
    dataset = group.create_dataset("w", data=np.pad(array, 9), chunks=(4, 5), maxshape=(None, 99))
    dataset.resize(array.shape)


def with_named_type(group, array):
    group["type"] = np.dtype("f8")
    group.create_dataset("w", data=array, dtype=group["type"])


def in_header(group, array):
    space, layout = h5py.h5s.create_simple(array.shape), creation(layout=[h5py.h5d.COMPACT])
    h5py.h5d.create(group.id, b"w", h5py.h5t.IEEE_F32LE, space, layout)
    group["w"][...] = array


def whole(array):
    return (array * 50).astype("i4")


# From HDF5 1.10 on, the chunks' index depends on how many there are and on how many axes may grow.
STORAGES = {
    "contiguous": stored(),
    "compact": in_header,
    "named type": with_named_type,
    "one chunk": stored(chunks=KERNEL.shape),
    "one filtered chunk": stored(chunks=KERNEL.shape, compression="gzip"),
    "chunks in a row": stored(
        chunks=(4, 5),
        maxshape=(30, 30),
        dcpl=lambda: creation(alloc_time=[h5py.h5d.ALLOC_TIME_EARLY]),
    ),
    "fixed": stored(chunks=(4, 5), maxshape=(40, 40), compression="gzip", shuffle=True),
    "growing rows": stored(chunks=(1, 1), maxshape=(None, 20)),
    "growing columns": stored(chunks=(2, 3), maxshape=(30, None), fletcher32=True),
    "growing both": stored(chunks=(1, 1), maxshape=(None, None)),
    "growing both, filtered": stored(chunks=(3, 2), maxshape=(None, None), compression="gzip"),
    "fixed pages": partly_written(maxshape=(200, 200), fillvalue=0.5),
    "growing pages": partly_written(maxshape=(None, 9000)),
    "shrunk": shrunk,
    "lzf": stored(np.round, chunks=(20, 10), compression="lzf"),
    "lzf that gives up": stored(chunks=(4, 4), compression="lzf"),
    "szip": stored(np.round, chunks=(20, 10), compression="szip"),
    "scaled floats": stored(chunks=(9, 9), scaleoffset=3),
    "scaled doubles": stored(dtype=">f8", chunks=(9, 9), scaleoffset=2, fillvalue=1),
    "offset integers": stored(whole, chunks=(9, 9), scaleoffset=0),
    "n-bit": stored(
        dtype=short_floats, chunks=(9, 9), dcpl=lambda: creation(filter=[h5py.h5z.FILTER_NBIT])
    ),
    **{kind: stored(dtype=kind) for kind in ["f2", "f8", ">f2", ">f4", np.dtype("g").str]},
    **{kind: stored(whole, dtype=kind) for kind in ["i1", "u2", ">i4", "i8"]},
    "booleans": stored(lambda array: array > 0),
}


def fill(file, write=STORAGES["contiguous"], members=0, model=None, array=KERNEL):
    """A model of one layer. `members` crowds the root, with as many attributes."""
    file.attrs.update(model_config=json.dumps(model or sequential(DENSE)), keras_version="2.4.0")
    file.attrs["layer_names"] = np.array(["out"], "S")
    file.create_group("out").attrs["weight_names"] = ["w"]
    write(file["out"], array)
    for index in range(members):
        file[f"{index:x}-" + "link" * 50] = h5py.SoftLink("/out")
        file.attrs[f"{index:x}-attribute"] = np.zeros(index % 50)


def content_of(version="earliest", file_options=None, **options):
    with tempfile.NamedTemporaryFile() as scratch:
        with h5py.File(scratch.name, "w", libver=(version, "latest"), **file_options or {}) as file:
            fill(file, **options)
        return scratch.read()


def seeds():
    """Small files with every structure, for the fuzzer and for `make damage`."""
    for version in ("earliest", "latest"):
        yield from (content_of(version, write=write) for write in STORAGES.values())
        yield content_of(version, {"track_order": True, "userblock_size": 512}, members=40)
